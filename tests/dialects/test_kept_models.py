"""Models inside R scripts, and runjags's one file."""

import pytest

from pybugs.errors import BugsWarning, ReadError, Source
from pybugs.read import extract, read

BODY = "{\n  y ~ dnorm(mu, 1);T(0, )\n  mu ~ dnorm(0, 1)\n}"
HELPERS = """
start <- function() { list(mu = rnorm(1)) }
fit_line <- function(d) {
  lm(
    y ~ log(x), data = d)
}
"""


def inputs_of(text, **options):
    return read(Source("m.R", text), **options)


def plain(values):
    return {name: datum.values.tolist() for name, datum in values.items()}


@pytest.mark.parametrize(
    "frame",
    [
        "trial <- function() BODY",
        "trial = function ()\nBODY",
        "function()BODY",
        "fit <- jags(d, model.file = function() BODY, n.iter = 9)",
        "nimbleCode(BODY)",
        "make <- function() {\n  code <- nimble::nimbleCode(code =\n BODY\n)\n}",
        "code <- quote(BODY)",
        'write <- function() { cat("model BODY", file = "m.txt") }',
    ],
)
def test_a_model_is_found_among_r_code(frame):
    program = inputs_of(HELPERS + frame.replace("BODY", BODY) + HELPERS, data={"y": 1}).program
    assert [statement.target.name for statement in program.statements] == ["y", "mu"]
    assert program.statements[0].bounds.kind == "T"
    assert (program.dialect == "nimble") == ("Code" in frame or "quote" in frame)


def test_several_models_are_listed_by_their_names():
    with pytest.raises(ReadError, match=r"(?s)2 models.*1: model at line 1: one <- function.*two <- nimbleCode"):
        inputs_of(f"one <- function() {BODY}\ntwo <- nimbleCode({BODY})")


def test_a_nimble_script_gives_its_constants_data_and_inits():
    script = f"code <- nimbleCode({BODY})\ninits <- list(mu = 2)\nconstants <- list(n = 3)\ndata <- list(y = 1)"
    inputs = inputs_of(script)
    assert (plain(inputs.data), list(map(plain, inputs.inits))) == ({"n": 3, "y": 1}, [{"mu": 2}])


@pytest.mark.parametrize("frame", ["m <- function() BODY", "m <- nimbleCode(BODY)", 'm <- "model BODY"'])
def test_extract_leaves_out_what_a_script_computes(frame, tmp_path):
    script = tmp_path / "fit.R"
    opening = f"y <- c(1, 2)\n{frame.replace('BODY', BODY)}\ninits <- function() list(mu = rnorm(1))\n"
    script.write_text(opening + "data <- list(y = 1)")
    with pytest.warns(BugsWarning, match="starting values are R code"):
        inputs = inputs_of(extract(script))
    assert (plain(inputs.data), inputs.inits, len(inputs.program.statements)) == ({"y": 1}, (), 2)
    assert (inputs.program.dialect == "nimble") == ("nimble" in frame)
    script.write_text(opening + "data <- list(y = y)")
    with pytest.warns(BugsWarning) as said:
        assert "DATA" not in extract(script)
    assert any("data are R code" in str(each.message) for each in said)


@pytest.mark.parametrize(
    "text",
    [
        'model BODY\ndata{\n"y" <- 1\n"x" <- c(1, 2)\n}\ninits{\n"mu" <- 3\n".RNG.seed" <- 1\n}\ninits{ "mu" <- 4 }',
        "model BODY\ndata {\n y <- 1\n x <- c(1, 2)\n}\ninits {\n mu <- 3\n}\n\ninits {\n mu <- 4\n}\n",
        'data{ "y" <- 1 }\nmodel BODY\ninits{ "mu" <- 3 }\ndata{ "x" <- c(1, 2) }\ninits{ "mu" <- 4 }',
    ],
)
def test_runjags_blocks(text):
    inputs = inputs_of(text.replace("BODY", BODY))
    assert (plain(inputs.data), list(map(plain, inputs.inits))) == ({"y": 1, "x": [1, 2]}, [{"mu": 3}, {"mu": 4}])
    assert inputs.forms == {"dump"}


@pytest.mark.parametrize("after", ["\nWords.\nmodel BODY", "list(mu = 1)\nmodel BODY", "z[]\n1\nEND\nmodel BODY"])
def test_a_table_with_no_end_is_named(after):
    with pytest.raises(ReadError, match=r"m.R:2:1: this table has no END"):
        inputs_of(f"DATA\nx[] y[]\n1 2\n3 4\n{after.replace('BODY', BODY)}")


@pytest.mark.parametrize(("opening", "row"), [("data <- ", [1, 3]), ("DATA\n", [1, 2])])
def test_a_list_that_r_evaluates_fills_by_column(opening, row, tmp_path):
    script = tmp_path / "fit.R"
    script.write_text(f"m <- nimbleCode({BODY})\n{opening}list(x = structure(.Data = 1:4, .Dim = c(2, 2)))")
    for text in (script.read_text(), extract(script)):
        assert plain(inputs_of(text).data)["x"][0] == row

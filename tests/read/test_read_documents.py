"""Choosing blocks among prose, in text files and .odc documents."""

import random
import warnings

import pytest
from reading import MODEL, odc_document, odc_fold, odc_picture, odc_view, plain, read_text

from pybugs.errors import BugsError, BugsWarning, ReadError, UsageError
from pybugs.read import extract, read

DATA = {"n": 2, "y": [1, 2]}
LIST = "list(n = 2, y = c(1, 2))\n"
PROSE = """The model {a, b} has y ~ N(mu, 1), and the data are below.
model with {braces} in prose
Model <0.05 is significant
List (a) the priors
n = 10
mu = 3
all = [2 72* 51];
"""
RESULTS = "\nnode mean sd\nbeta[1] 3.17 0.18\nbeta[2]\n3.1\ncoefs =\n  0.6\n"
DOCUMENT = odc_document(
    "Title \u2013 with a dash\n",
    odc_view(MODEL[:20], odc_picture(), MODEL[20:]),
    *odc_fold("INITS", "list(mu = 5)", collapsed=True),
    *odc_fold(LIST, "Data", collapsed=False),
)


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        (MODEL + LIST, []),
        (MODEL + "# initial weights\n" + LIST + "INITS\n# guessed from the data\nlist(mu = 1)", [1]),
        (MODEL + LIST + "Initial values for these data:\nlist(mu = 1)", [1]),
        (MODEL + LIST + "list(mu = 1)\nlist(mu = 2)", [1, 2]),
        (MODEL + "list(n = 2)\ny[]\n1\n2\nEND\nlist(mu = 1)", [1]),
        (MODEL + "list(n = 2)\ny[]\n1\n2\nEND\nInits list(mu = 1)", [1]),
        (PROSE + MODEL + "}\n# Initial values\nlist(mu = 1)\ndata1:\n" + LIST + RESULTS, [1]),
        (MODEL + "DATA\nlist(n = 2)\nlist(y = c(1, 2))\n" + LIST + "INITS NONE", []),
        ("Data\n" + LIST + MODEL + "INITS\nlist(list(mu = 1), list(mu = 2))", [1, 2]),
        (MODEL + "DATA\nn <- 2L\ny <-\nc(1, 2)\nINITS\nmu <- 1\n" + RESULTS, [1]),
        (MODEL + "# DATA\nn <- 2; y <- c(1, 2)\n# INITS\nmu <- 1", [1]),
        (f'm <- "{MODEL}"\nbugs.data <- {LIST}inits <- function() list(mu = 1)', [1]),
    ],
)
def test_blocks_are_found_and_labelled(text, starts):
    inputs = read_text(text)
    assert plain(inputs.data) == DATA
    assert [plain(chain) for chain in inputs.inits] == [{"mu": start} for start in starts]


def test_given_inits_replace_the_files():
    text = MODEL + LIST + "INITS list(mu = 1)"
    for given, starts in (([], [1]), (None, [1]), ({"mu": 2}, [2]), ([{"mu": 2}, {"mu": 3}], [2, 3])):
        assert [plain(chain)["mu"] for chain in read_text(text, inits=given).inits] == starts


def test_inits_for_another_version_of_the_model_are_passed_over():
    with pytest.warns(BugsWarning, match="sigma no distribution"):
        inputs = read_text(MODEL + LIST + "INITS list(mu = 1, sigma = 1) list(mu = 2)")
    assert [plain(chain) for chain in inputs.inits] == [{"mu": 2}]


def test_an_unlabelled_block_that_leaves_nothing_observed_gets_a_warning():
    with pytest.warns(BugsWarning, match="taken as starting values"):
        assert plain(read_text(MODEL + "list(n = 2)\nlist(y = c(1, 2))").data) == {"n": 2}


def test_one_file_can_serve_as_data_and_as_inits(tmp_path):
    both = tmp_path / "both.txt"
    both.write_text("list(n = 2)\n# initial weights\nlist(y = c(1, 2))\nINITS\nlist(mu = 1)")
    inputs = read_text(MODEL, data=both)
    assert plain(inputs.data) == DATA
    both.write_text("DATA\n" + LIST + "INITS\nlist(mu = 1)")
    assert plain(read_text(MODEL, inits=both).inits[0]) == {"mu": 1}


def test_r_code_around_a_model_needs_data_from_elsewhere():
    script = f'y <- read.csv("y.csv")$y\nm <- "{MODEL}"\nfit <- jags(data = list(y = y, n = length(y)))'
    with pytest.raises(ReadError, match="R code is not run"):
        read_text(script)
    assert plain(read_text(script, data=DATA).data) == DATA


def test_two_models_and_conflicting_data_are_listed_and_picked():
    text = MODEL + "model2{ z ~ dexp(1) }\nDATA\n" + LIST + "list(n = 3)"
    with pytest.raises(ReadError, match=r"(?s)2 models.*2: model at line 5.*--pick"):
        read_text(text)
    with pytest.raises(ReadError, match=r"(?s)n is 3 at m.bug:8:6, but 2 at m.bug:7:6.*4: \w+ at line 8.*--pick"):
        read_text(text, pick=[1])
    inputs = read_text(text, pick=[2, 4])
    assert (inputs.program.statements[0].target.name, plain(inputs.data)) == ("z", {"n": 3})
    with pytest.raises(UsageError, match="no block 5"):
        read_text(text, pick=[5])


@pytest.mark.parametrize(
    "text",
    [
        MODEL + "y[]\n1\nEND\n2\nEND",
        MODEL + "DATA\nlsit(n = 2)",
        MODEL + "DATA\n(n = 2)\nINITS\nlist(mu = 1)",
        MODEL + "DATA\nn = 2, y = 3\nINITS\nlist(mu = 1)",
        MODEL + "DATA\nlist(n 2)",
        MODEL + "DATA\ny x\n1 2\n3 4\nEND",
        MODEL + "list(n = 2)\ny[], x[]\n1 2\nEND",
        MODEL + "Observed:\ny <- c(1, 2)",
        MODEL + "list(n = 2) y = c(1, 2))",
        MODEL + "y[]\n1\n2\nINITS\nlist(mu = 1)",
        MODEL + "tau ~ dgamma(1, 1)\n" + LIST,
        MODEL + "data { for (i in 1:2) { x[i] <- 2 } }",
        "var y[n;\n" + MODEL,
        "var y[n];\nsome words\n" + MODEL,
        "data { n <- }\n" + MODEL,
        "y ~ dnorm(0, 1)",
        "",
    ],
)
def test_a_mistyped_block_is_never_taken_for_prose(text):
    with pytest.raises(ReadError, match=r"^m.bug:\d+:\d+: "):
        read_text(text)


def test_a_list_that_swallows_the_data_is_refused_even_if_it_is_not_needed():
    with pytest.raises(ReadError):
        read_text(MODEL + "INITS list(mu = 1\nDATA " + LIST, inits={"mu": 1})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    path = tmp_path / "m.bug"
    text = MODEL + "# caf\u00e9\nlist(n\u00a0= 2, y = c(\u20131, 2))"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    data = read(path).data
    assert plain(data) == {"n": 2, "y": [-1, 2]}
    assert (data["y"].place.line, data["y"].place.column) == (6, 13)


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    (tmp_path / "m.docx").write_bytes(b"PK\3\4\0\0")
    for name, words in (("absent.bug", "cannot open"), ("", "cannot open"), ("m.docx", "not plain text")):
        with pytest.raises(ReadError, match=words):
            read(tmp_path / name)
    monkeypatch.setattr("pybugs.read.files.MAX_FILE_BYTES", 5)
    with pytest.raises(ReadError, match="limit"):
        read(tmp_path / "m.docx")


def test_an_odc_document_and_its_extract_read_alike(tmp_path):
    path = tmp_path / "m.odc"
    path.write_bytes(DOCUMENT)
    assert extract(path) == f"{MODEL}\nDATA\n{LIST}\nINITS\nlist(mu = 5)\n"
    for inputs in (read(path), read_text(extract(path))):
        assert (plain(inputs.data), [plain(chain) for chain in inputs.inits]) == (DATA, [{"mu": 5}])


def test_a_truncated_or_overnested_odc_gets_a_message(tmp_path):
    path = tmp_path / "m.odc"
    nested = "text"
    for _ in range(200):
        nested = odc_view(nested)
    for content in [odc_document(nested), *(DOCUMENT[:size] for size in range(4, len(DOCUMENT), 7))]:
        path.write_bytes(content)
        with pytest.raises(ReadError, match="damaged"):
            read(path)


@pytest.mark.parametrize("sample", [DOCUMENT, (MODEL + "x[,1] z[]\n1 2\nEND\nDATA\nw <- 1:3\n" + LIST).encode()])
def test_damaged_files_end_in_a_result_or_a_message(tmp_path, sample):
    rng, path, refused = random.Random(1), tmp_path / "m", 0
    for _ in range(500):
        content = bytearray(sample)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 2)] = rng.choices(sample, k=rng.randint(0, 2))
        path.write_bytes(content)
        try:
            with warnings.catch_warnings(action="ignore", category=BugsWarning):
                read(path)
        except BugsError:
            refused += 1
    assert 0 < refused < 500

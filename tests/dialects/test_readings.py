"""Which reading a text with several gets, and what is said about it."""

import pickle
import warnings

import numpy as np
import pytest

import pybugs
from pybugs.errors import ModelError, collecting_warnings
from pybugs.runs.readings import ReadingNote

B = [1, 2, 4, 8, 16, 32]
LIST = "list(k = 2, b = c(1, 2, 4, 8, 16, 32))"
DUMP = "k <- 2\nb <- c(1, 2, 4, 8, 16, 32)\n"
BOTH = "s <- sum(b[k+1:3])"  # 4 in BUGS and 28 in JAGS


def loaded(body, data=None, after="", **options):
    """The model, and the notes on its reading."""
    with collecting_warnings() as said:
        model = pybugs.loads(f"model{{\n{body}\n}}\n{after}", data, **options)
    return model, [str(note) for note in said if isinstance(note, ReadingNote)]


def constant(model, name="s"):
    return model.dag.graph.lo[model.dag.variables[name].nodes].tolist()


@pytest.mark.parametrize(
    ("more", "after", "total", "reason"),
    [
        ("u = 1", "", 28, "only JAGS accepts '=' for '<-' (line 3)"),
        ("u <- k^2", "", 28, "accept '^'"),
        ("u <- ifelse(k, 1, 2)", "", 28, "'ifelse'"),
        ("u ~ dnorm(k / 2, 1)", "", 28, "an expression as an argument"),
        ("u ~ dnorm(-1, 1) C(0, )", "", 4, "only BUGS accepts C(,)"),
        ("u <- cut(k)", "", 4, "'cut'"),
        ("u ~ dnorm(0, sd = 1)", "", 4, "only NIMBLE accepts named arguments"),
        ("", f"DATA\n{LIST}", 4, "a BUGS list"),
        ("", f"DATA\n{DUMP}", 28, "an R dump"),
        ("u = 1", f"DATA\n{LIST}", 28, "'='"),
        ("u = cut(k)", f"DATA\n{LIST}", 4, "a BUGS list"),
    ],
)
def test_syntax_and_then_the_form_of_the_data_decide(more, after, total, reason):
    model, (note,) = loaded(f"{BOTH}\n{more}", None if after else {"k": 2, "b": B}, after)
    assert constant(model) == total
    assert note.startswith("<model>:2:12: read as ") and reason in note and "\n" not in note
    assert ("k+1:3 means (k+1):3" if total == 4 else "k+1:3 means k+(1:3)") in note


@pytest.mark.parametrize(("text", "total"), [(LIST, 4), (DUMP, 28)])
def test_the_form_of_a_separate_data_file_counts(text, total, tmp_path):
    (tmp_path / "data.txt").write_text(text)
    assert constant(loaded(BOTH, tmp_path / "data.txt")[0]) == total


@pytest.mark.parametrize("more", ["", "u = cut(k)"])
def test_with_no_evidence_both_readings_are_shown(more):
    with pytest.raises(ModelError, match=r"(?s)2:12: .*BUGS, k\+1:3 means \(k\+1\):3.*JAGS, k\+1:3 means k\+\(1:3\)"):
        loaded(f"{BOTH}\n{more}", {"k": 2, "b": B})


@pytest.mark.parametrize(
    ("body", "total", "dialect"),
    [
        ("s <- sum(b[1:k-1])", 1, "bugs"),
        ("s = sum(b[1:k-1])", 1, "jags3"),
        ("s <- sum(b[k*2+1:2])", 48, "jags"),
        ("s <- sum(1:3 + 4:6)", 21, "jags"),
    ],
)
def test_the_only_valid_reading_comes_before_all_evidence(body, total, dialect):
    model, (note,) = loaded(body, after=f"DATA\n{LIST}")
    assert (constant(model), model.inputs.program.dialect) == (total, dialect)
    assert "no other reading" in note


def test_if_no_reading_is_valid_the_fault_of_each_is_told():
    with pytest.raises(ModelError, match=r"(?s)is empty.*Read as JAGS, where .* it fails too: absent is neither"):
        loaded("s <- sum(b[k*2+1:2]) + absent", {"k": 2, "b": B})


def test_the_colon_is_judged_apart_from_the_meanings():
    model, _ = loaded("s = sum(b[1:k-1]) + 100 * equals(0.1 + 0.2, 0.3)", {"k": 2, "b": B})
    assert constant(model) == 101


def test_data_that_no_state_can_explain_rule_a_reading_out():
    body = "g ~ dbin(0.5, 40); h <- 40 - g; y ~ dhyper(g, h, 10, 1)"
    assert loaded(body, after="list(y = 7)")[0].inputs.program.dialect == "jags"
    with pytest.raises(ModelError, match=r"runs when read as JAGS.*--dialect jags"):
        loaded(body, {"y": 7}, dialect="bugs")[0].check()


def test_a_given_dialect_decides_in_silence_and_a_failure_names_the_other():
    for dialect, total in (("bugs", 4), ("jags", 28), ("jags3", 4)):
        model, notes = loaded(f"{BOTH}\nu = cut(k)", {"k": 2, "b": B}, dialect=dialect)
        assert (constant(model), notes) == (total, [])
    with pytest.raises(ModelError, match=r"runs when read as BUGS, where 1:k-1 means 1:\(k-1\): use --dialect bugs"):
        loaded("s <- sum(b[1:k-1])", {"k": 2, "b": B}, dialect="jags")
    with pytest.raises(ModelError) as caught:
        loaded("s <- sum(b[1:k+9])", {"k": 2, "b": B}, dialect="jags")
    assert "--dialect" not in str(caught.value)


@pytest.mark.parametrize(
    "body",
    [
        "s <- sum(b[1:(k+1)]) + sum(b[(k-1):k]) + sum(-1:k) + sum(1:k^2)",
        "z ~ dcat(b[]); s <- equals(z, 2) + equals(b[z] / 3, 0)",
        "for (i in 1:3) { u[i] ~ dnorm(0, 1) }; s <- equals(u[1], ranked(u[], 1))",
        "s <- equals(k / 4, 0.5)",
        "for (i in 1:49) { z[i] ~ dbern(0.5) }; s <- equals(mean(z[]), 1)",
        "s <- interp.lin(3, b[], b[])",
        "u ~ dunif(1, 32); s <- interp.lin(u, b[], b[])",
        "u ~ dnorm(0, 1) I(k, )",
        "m ~ dnorm(0, 1); u ~ dnorm(m, 1) I(k, )",
    ],
)
def test_a_text_that_means_one_thing_is_built_once_without_a_word(body, monkeypatch):
    builds, build = [], pybugs.runs.built.build
    monkeypatch.setattr(pybugs.runs.built, "build", lambda *given: builds.append(1) or build(*given))
    assert (loaded(body, {"k": 2, "b": B})[1], builds) == ([], [1])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("s <- equals(0.1 + 0.2, 0.3)", "allows for rounding"),
        ("z ~ dcat(b[]); s <- equals(z * 0.1, 0.3)", "allows for rounding"),
        ("s <- interp.lin(40, b[], b[])", "holds its end values"),
        ("u ~ dnorm(0, 1); s <- interp.lin(u, b[], b[])", "extrapolates"),
        ("u ~ dnorm(0, 1); v ~ dnorm(0, 1) I(u, )", "is renormalised"),
        ("u ~ dhyper(3, 4, 6, 1)", r"dhyper\(n1, n2, m, psi\)"),
    ],
)
def test_each_construct_with_two_meanings_needs_evidence(body, words):
    with pytest.raises(ModelError, match=f"(?s)more than one valid reading.*{words}"):
        loaded(body, {"b": B})
    assert loaded(f"{body}\nw = 1", {"b": B})[0].inputs.program.dialect == "jags"


@pytest.mark.parametrize(
    "body",
    [
        "u ~ dnorm(0, 1) I(, v); v ~ dnorm(0, 1) I(u, ); y ~ dnorm(v, 1)",
        "u ~ dnorm(0, 1); v ~ dnorm(0, 1) I(u, ); w ~ dnorm(v, 1) I(0, ); y ~ dnorm(w, 1)",
    ],
)
def test_bounds_that_jags_refuses_leave_the_bugs_reading(body):
    assert loaded(body, {"y": 1})[0].inputs.program.dialect == "bugs"


def test_only_the_warnings_of_the_reading_taken_are_given():
    with collecting_warnings() as said:
        pybugs.loads(f"model{{ {BOTH} }}\n{LIST}", {"idle": 1})
    assert ["never uses idle" in str(warning) for warning in said] == [False, True]


@pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
@pytest.mark.parametrize("body", [f"{BOTH}; u = 1", "s = sum(b[1:k-1]) + equals(0.1 + 0.2, 0.3)"])
def test_saved_runs_and_copies_keep_their_reading(body, tmp_path):
    model, _ = loaded(f"{body}; x ~ dnorm(s, 1)", {"k": 2, "b": B})
    model.sample(20, burnin=0, seed=1, save=tmp_path / "run")
    with warnings.catch_warnings():
        warnings.simplefilter("error", ReadingNote)
        assert constant(pickle.loads(pickle.dumps(model))) == constant(model)
        carried_on = pybugs.resume(tmp_path / "run").extend(20)
    assert np.array_equal(carried_on["x"], model.sample(40, burnin=0, seed=1)["x"])

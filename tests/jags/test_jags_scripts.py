"""pybugs-jags, on scripts of the kinds that runjags, R2jags and callers in other languages write."""

import io
from pathlib import Path

import numpy as np
import pytest

from pybugs.cli.jags import as_jags
from pybugs.read import read_values

MODEL = """model {
    for (i in 1:3) { y[i] ~ dnorm(mu, 1) }
    mu ~ dnorm(0, 1)
    for (j in 1:2) { for (k in 2:3) { b[j, k] ~ dnorm(10 * j + k, 1e6) } }
}"""
START = 'set seed 1; model in "model.bug"\ndata in data.R\ncompile, nchains(2)\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.bug").write_text(MODEL)
    Path("data.R").write_text('"y" <- c(1, 3, 4)\n')


def run(script):
    Path("script.cmd").write_text(script, newline="")
    return as_jags(["script.cmd"])


def coda(stem="CODA", chain=1):
    """By node: a row of iteration and value for each draw."""
    rows = np.loadtxt(f"{stem}chain{chain}.txt", ndmin=2)
    index = (line.split() for line in Path(f"{stem}index{'' if chain else 0}.txt").read_text().splitlines())
    return {name: rows[int(first) - 1 : int(last)] for name, first, last in index}


def table(name):
    return {row.split()[0]: float(row.split()[1]) for row in Path(name).read_text().splitlines()}


def test_a_whole_run(capsys):
    Path("sim.1").mkdir()
    script = f"""/* as runjags
        writes it */
        load dic
        set factory "base::Slice" off, type(sampler)
        {START}initialize
        adapt 100
        update 400, by(10)  # burn-in
        monitor b, thin(2); monitor set mu
        monitor mu, type(variance)
        monitor deviance, type(mean) thin(1)
        monitor pD
        update 5000
        coda deviance, stem("sim.1/deviance")
        coda *, stem(sim.1/CODA)
        samplers to sim.1/samplers.csv
        update 0
        model clear
        exit
        never reached"""
    assert run(script.replace("\n", "\r\n")) == 0
    log, warnings = capsys.readouterr()
    assert log.split()[3] == "4.3.1" and "Updating 0\nDeleting model" in log and not warnings
    draws = coda("sim.1/CODA", 2)
    assert list(draws) == ["b[1,2]", "b[2,2]", "b[1,3]", "b[2,3]", "mu"]
    assert [round(draws[name][0, 1]) for name in list(draws)[:4]] == [12, 22, 13, 23]
    assert draws["b[1,2]"][:, 0].tolist() == list(range(501, 5501, 2))
    assert draws["mu"][:, 1].mean() == pytest.approx(2, abs=5 * 0.5 / 5000**0.5)
    assert table("sim.1/CODAtable2.txt")["mu"] == pytest.approx(draws["mu"][:, 1].var(ddof=1))
    mu = np.concatenate([coda("sim.1/CODA", chain)["mu"][:, 1] for chain in (1, 2)])
    assert table("sim.1/deviancetable0.txt")["y[3]"] == pytest.approx(np.log(2 * np.pi) + np.mean((4 - mu) ** 2))
    assert coda("sim.1/CODA", 0)["pD"][:, 1].mean() == pytest.approx(3 / 4, abs=0.1)


def test_monitors_that_begin_and_thin_differently(monkeypatch):
    monkeypatch.setattr("pybugs.jags.chains.MOST_PASSING_VALUES", 6)
    script = "monitor mu, thin(2)\nmonitor mu, thin(2) type(mean)\nupdate 5\nmonitor b[1, 2], thin(3)\nupdate 1\n"
    assert run(f"{START}{script}update 10\nmonitor y\nmonitor clear y\nupdate 1\ncoda *") == 0
    draws = coda()
    assert {name: rows[:, 0].tolist() for name, rows in draws.items()} == {
        "mu": list(range(1, 18, 2)),
        "b[1,2]": [6, 9, 12, 15],
    }
    assert np.unique(draws["mu"][:, 1]).size == 9
    assert table("CODAtable1.txt")["mu"] == pytest.approx(draws["mu"][:, 1].mean())


def test_seeds_and_states():
    def first_draws(inits, more=""):
        Path("inits.R").write_text(inits)
        assert run(f"{START}parameters in inits.R\ninitialize\n{more}monitor mu\nupdate 3\ncoda *\ninits to end.R") == 0
        return set(coda()["mu"][:, 1])

    seeded = '".RNG.name" <- "base::Super-Duper"\n`.RNG.seed` <-\n7\n'
    assert first_draws(seeded) == first_draws(seeded) != first_draws(seeded.replace("7", "8"))
    earlier, state = first_draws(seeded), Path("end.R").read_text()
    assert np.round(read_values("end.R")["b"].values[:, 1:]).tolist() == [[12, 13], [22, 23]]
    assert read_values("end.R")["mu"].values.item() in earlier
    assert first_draws(state) == first_draws(state) != earlier


def test_standard_input_and_other_scripts(monkeypatch, capsys):
    Path("inner").mkdir()
    Path("start.cmd").write_text(START.replace('"model.bug"', '<"model.bug">'))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"run start.cmd\ncd inner\ndata to 'all data.R'\n")))
    assert as_jags([]) == 0
    assert read_values("all data.R")["y"].values.tolist() == [1, 3, 4]


def test_a_short_run_is_warned_of_once(capsys):
    assert run(f"{START}monitor mu\nmonitor nothing\nupdate 50\ncoda *\ncoda mu") == 0
    said = capsys.readouterr().err
    assert said.count("up to iteration 50") == 1 and "nothing cannot be monitored" in said


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("model in absent.bug", "script.cmd:1:1: "),
        ("update 10", "has not been compiled"),
        ("compile", "no model to compile"),
        (f"{START}updat 10", "script.cmd:4:1: syntax error"),
        (f"{START}update ten", "whole number, not ten"),
        (f"{START}monitor mu, thin(0)", "thin must be"),
        (f"{START}monitor mu, thing(2)", "no option thing"),
        (f"{START}monitor mu, thin(2", "syntax error"),
        (f"{START}parameters in data.R, chain(3)", "at most 2"),
        (f"{START}parameters to model.bug", "is read by this run"),
        (f"{START}monitor mu\nupdate 5\ncoda *, stem(absent/x)", "folder does not exist"),
        ("run script.cmd", "100 deep"),
        ("cd absent", "cannot go to absent"),
    ],
)
def test_faults(script, words, capsys):
    assert run(script) == 2
    log, said = capsys.readouterr()
    assert words in said and "error" in log and log.endswith("Deleting model\n")
    assert Path("model.bug").read_text() == MODEL

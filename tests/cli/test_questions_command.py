"""Expressions, ranks, further criteria and the file of draws, from the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

import pybugs as package

RUN = "run model.bug --seed 1 --iter 2000 --chains 2"


def test_a_saved_run_answers_as_if_it_had_monitored(pybugs):
    asked = "--monitor sd=pow(tau,-0.5),top=max(mu,10) --monitor both=c(sd,top) --ranks both --best highest"
    direct = pybugs(f"{RUN} {asked} --format json")
    pybugs(f"{RUN} --monitor mu --save a.run")
    saved = Path("a.run").read_bytes()
    later = pybugs(f"resume a.run {asked} --format json --draws a.csv")
    assert (direct.status, later.status, Path("a.run").read_bytes()) == (0, 0, saved)
    ours, theirs = json.loads(later.out), json.loads(direct.out)
    assert ours["summary"] == [pytest.approx(row) for row in theirs["summary"]]
    assert [row["rank1"] for row in ours["ranks"]] == [row["rank1"] for row in theirs["ranks"]] == [0, 1]
    assert Path("a.csv").read_text().startswith("chain,iteration,sd,top,both[1],both[2]\n1,1001,")
    top = np.loadtxt("a.csv", delimiter=",", skiprows=1)[:, 3]
    np.testing.assert_array_equal(top, np.maximum(package.resume("a.run")["mu"], 10).ravel())


def test_further_tables_and_the_report(pybugs):
    options = "--ranks mu,new --ranks y --penalties --leverage --loo --by c(1,1,2,2,3) --plot predictive=p.png"
    outcome = pybugs(f"{RUN} {options} --format json --report a.html")
    tables = json.loads(outcome.out)
    assert (outcome.status, list(tables)) == (0, ["summary", "ranks", "ranks2", "penalties", "leverage", "loo"])
    assert [row["median"] for row in tables["ranks2"]] == [2, 4, 1, 5, 3]
    assert tables["loo"][-1]["n"] == 3
    page = Path("a.html").read_text(encoding="utf-8")
    for part in ('id="ranks"', "Ranks of mu and new", "DIC under each penalty", "leverage", 'id="predictions"'):
        assert part in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--ranks mu", "ranks need from 2"),
        ("--ranks nu", "no node called nu"),
        ("--best highest", "--best needs --ranks"),
        ("--plot ranks=a.png", "needs --ranks"),
        ("--by i", "--by needs --waic or --loo"),
        ("--loo --by c(1,2)", "do not fit y"),
        ("--monitor a=exp(mu", "never closed"),
        ("--draws model.bug", "model.bug"),
    ],
)
def test_faults_are_found_before_sampling(pybugs, options, message):
    outcome = pybugs(f"{RUN} {options} --save a.run")
    assert (outcome.status, outcome.out, Path("a.run").exists()) == (2, "", False)
    assert message in outcome.err


def test_updates_count_the_moves_that_were_accepted(pybugs):
    Path("one.bug").write_text("model { x ~ dnorm(0, 1)  y ~ dlogis(x, 1) } list(y = 1)")
    first = pybugs("run one.bug --seed 1 --iter 2000 --sampler x=metropolis --updates --save a.run --format json")
    (row,) = json.loads(first.out)["updates"]
    moved = np.diff(package.resume("a.run")["x"]) != 0
    assert (row["nodes"], row["proposals"], row["divergences"]) == ("x", 2000, 0)
    assert row["acceptance"] == pytest.approx(moved.mean(), abs=0.03)
    assert pybugs("resume a.run --updates --format json").out == first.out

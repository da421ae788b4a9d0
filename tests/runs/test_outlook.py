"""What a default run shows of the node that it waits for, and of the time that is left."""

import re

import numpy as np
import pytest

import pybugs
from pybugs.runs import outlook, progress

RIDGE = """model { for (k in 1:2) { b[k] ~ dnorm(0, 1) }  y ~ dnorm(b[1] + b[2], 40)
                   quick ~ dnorm(0, 1)  constant <- 3  undefined <- log(-1 - abs(quick)) }"""
pytestmark = pytest.mark.filterwarnings("ignore:some draws of undefined")


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(outlook, "LEAST_GAP_SECONDS", 0)
    monkeypatch.setattr(outlook, "GAP_PER_LOOKING_TIME", 0)
    monkeypatch.setattr("pybugs.runs.ensemble.FIRST_ROUND_NANOSECONDS", 1e5)
    return pybugs.loads(RIDGE, {"y": 1})


def sample(model, **options):
    monitor = ["quick", "constant", "undefined", "b[2]"]
    return model.sample(**{"monitor": monitor, "sampler": {"b": "slice"}, "seed": 1} | options)


def test_the_slowest_node_is_shown_and_the_draws_are_the_same(model, capsys):
    shown = sample(model, progress=True)
    lines = capsys.readouterr().err.split("\r")
    named = re.findall(r"slowest (\S+), ESS \d+ of 1,000, about \d+ s left", "\n".join(lines))
    assert named[-1] == "b[2]" and not {"constant", "undefined"} & set(named)
    assert max(map(len, lines)) < 80 and not lines[-2].strip()
    np.testing.assert_array_equal(shown.values, sample(model, progress=False).values)
    assert not capsys.readouterr().err


def test_a_stopping_rule_shows_its_own_figure(model, capsys):
    bound = sample(model, monitor="b[2]", until_precise=0.1, progress=True).precision.bound
    assert re.search(rf"multivariate ESS [\d,]+ of {bound:,}, about", capsys.readouterr().err)


def test_a_run_of_fixed_length_waits_for_no_node(model, capsys):
    sample(model, iterations=50_000, progress=True)
    shown = capsys.readouterr().err
    assert "sampling to iteration 51,000" in shown and "slowest" not in shown


@pytest.mark.parametrize("size, cap, sweeps", [(600, 10**6, 1000), (110, 10**6, 15_000), (1, 9000, 7000)])
def test_the_time_left_covers_the_doublings_to_come_up_to_the_cap(model, monkeypatch, size, cap, sweeps):
    monkeypatch.setattr(outlook, "slowest", lambda values, aim: (0, size))
    run = model.start(seed=1, progress=False)
    run.watch(["quick"])
    run.burn(1000, goal=2000)
    run.sample(1000)
    assert outlook.Outlook(run, 1000, lambda: cap)(stage_seconds=10.0).seconds == pytest.approx(sweeps / 100)

"""Runs that choose their own length, and the warnings of those that do not."""

import numpy as np
import pytest
from run_models import HIERARCHY, NORMAL, ONE_AT_A_TIME, UNIDENTIFIED, Y

import pybugs
from pybugs.planning.chain import Chain
from pybugs.runs import length

pytestmark = pytest.mark.filterwarnings("error::pybugs.BugsWarning")


def test_a_regression_on_calendar_year_gets_the_right_slope():
    year = np.arange(1990.0, 2020)
    y = 0.61 * (year - 2000) + np.random.default_rng(0).normal(0, 2, 30)
    text = "model { for (i in 1:30) { y[i] ~ dnorm(a + b * year[i], 0.25) }  a ~ dflat()  b ~ dflat() }"
    samples = pybugs.loads(text, {"y": y, "year": year}).sample(seed=1)
    slope = samples.summary()["b"]
    assert samples.converged
    assert samples.chains == 4
    assert slope["MC error"] < 0.05 * slope["sd"]
    assert abs(slope["mean"] - np.polyfit(year, y, 1)[0]) < 4 * slope["MC error"]


def test_slow_chains_get_a_longer_burn_in_and_a_longer_run():
    model = pybugs.loads(UNIDENTIFIED.replace("1.0E-12", "0.01"))
    samples = model.sample(sampler=ONE_AT_A_TIME, seed=1)
    a = samples.summary()["a"]
    assert samples.start > 2000
    assert samples.length * samples.thin > 2500
    assert abs(a["mean"] - 0.5) < 4 * a["sd"] / np.sqrt(1000)
    assert abs(a["sd"] / np.sqrt(50.25) - 1) < 4 / np.sqrt(2 * 1000)
    given = model.sample(burnin=300, sampler=ONE_AT_A_TIME, seed=1)
    assert given.thin > 1
    assert given.start == 300 + given.thin


def test_the_cap_names_the_nodes():
    with pytest.warns(pybugs.ConvergenceWarning, match=r"\b[ab] \(R-hat"):
        samples = pybugs.loads(UNIDENTIFIED).sample(sampler=ONE_AT_A_TIME, max_iterations=30_000, seed=1)
    assert not samples.converged
    assert samples.iterations[-1] <= 30_000


def test_a_run_of_fixed_length_gets_the_same_diagnosis():
    with pytest.warns(pybugs.ConvergenceWarning, match="not converged"):
        samples = pybugs.loads(UNIDENTIFIED).sample(2000, sampler=ONE_AT_A_TIME, chains=2, seed=1)
    assert samples.length == 2000


@pytest.mark.parametrize("seed", range(3))
def test_starts_are_spread_so_that_both_modes_are_found(seed):
    model = pybugs.loads("model { y ~ dnorm(x * x, 100)  x ~ dnorm(0, 0.01) }", {"y": 25})
    with pytest.warns(pybugs.ConvergenceWarning, match="different places for x"):
        model.sample(sampler={"x": "metropolis"}, max_iterations=4000, seed=seed)


def test_a_mode_of_no_weight_raises_no_alarm():
    text = "model { y ~ dnorm(x * x, 1.0E4)  z ~ dnorm(x, 4)  x ~ dnorm(0, 0.01) }"
    assert pybugs.loads(text, {"y": 25, "z": 5}, inits=[{"x": 5}] * 4).sample(seed=1)["x"].min() > 0


def test_chains_that_never_move_are_not_taken_for_a_constant(monkeypatch):
    monkeypatch.setattr(Chain, "draw", lambda chain, out, thin: out.fill(3.0))
    with pytest.warns(pybugs.ConvergenceWarning, match="no chain ever moved for mu\n"):
        assert not pybugs.loads(NORMAL).sample(monitor=["mu", "y"], max_iterations=10_000).converged


def test_given_inits_go_to_the_first_chains():
    model = pybugs.loads(NORMAL, inits=[{"mu": 123}, {"mu": -45}])
    starts = np.ravel(model.start().starts)
    assert starts[:2].tolist() == [123, -45]
    assert len(set(starts)) == 4
    assert model.sample(2000).chains == 2


def test_constant_discrete_and_heavy_tailed_nodes_raise_no_alarm():
    text = "model { k <- 3  rare ~ dbern(0.001)  n ~ dpois(2)  c ~ dt(0, 1, 1)  g ~ dgamma(0.01, 0.01) }"
    samples = pybugs.loads(text).sample(monitor=["k", "rare", "n", "c", "g"], seed=1)
    assert samples.converged
    assert samples.length * samples.thin < 20_000


def test_the_stopping_rule_samples_until_its_bound():
    samples = pybugs.loads(HIERARCHY).sample(until_precise=0.05, monitor=["mu", "sigma", "b[1]"], seed=1)
    assert samples.precision.bound == 8123
    assert 8123 < samples.precision.ess < 2 * 8123
    assert "8123" in str(samples.summary())


def test_a_stopping_rule_that_meets_the_cap_is_a_problem():
    with pytest.warns(pybugs.ConvergenceWarning, match="has not reached the bound"):
        samples = pybugs.loads(NORMAL).sample(until_precise=0.01, max_iterations=5000, seed=1)
    assert abs(samples["mu"].mean() - Y.mean()) < 4 / np.sqrt(8 * samples["mu"].size)


@pytest.mark.parametrize("stiffness, burnt_again", [(3, False), (40, True)])
def test_a_short_first_record_is_kept_unless_it_mixes_badly(monkeypatch, stiffness, burnt_again):
    """Each draw is correlated with the last by (k / (k + 1)) ** 2, so one in 3.6 is effective, or one in 40."""
    monkeypatch.setattr(length, "FIRST_DRAWS", 2400)
    model = pybugs.loads(f"model {{ a ~ dnorm(0, 1)  b ~ dnorm(0, 1)  y ~ dnorm(a + b, {stiffness}) }}", {"y": 0})
    samples = model.sample(sampler={"a": "slice", "b": "slice"}, seed=1)
    assert samples.converged and samples.length > 600
    assert (samples.start > 1001) == burnt_again

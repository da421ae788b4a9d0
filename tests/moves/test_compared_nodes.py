"""Nodes that are only compared with a limit, and a change point in a regression, against exact answers."""

import numpy as np
import pytest
from monte_carlo import LIMIT, misses, moments
from scipy import stats
from test_joint_distribution import worst_gap

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
WORDS = "on each side"
W = (np.arange(400) + 0.5) / 400
SEARCHES = """model {{ w ~ dunif(0, 1)
  for (i in 1:3) {{ z[i] ~ dbern(0.6)
    for (j in 1:2) {{ t[i, j] ~ dexp(w)  missed[i, j] ~ dbern(z[i] * {test} + 1 - z[i]) }} }} {more} }}"""
DATA = {"t": [[np.nan, np.nan], [1.5, np.nan], [np.nan, np.nan]], "missed": [[1, 1], [0, 1], [1, 1]]}


@pytest.mark.parametrize("test", ["step(t[i, j] - 2)", "(1 - step(4 - 2 * t[i, j]))"])
def test_times_to_detection_are_exact(test):
    model = pybugs.loads(SEARCHES.format(test=test, more="late <- step(t[1, 1] - 3)"), DATA)
    assert any(WORDS in how for _, how in model.sampler().updates)
    samples = model.sample(20_000, burnin=400, chains=1, monitor=["w", "late"], seed=1)
    unseen = 0.4 + 0.6 * np.exp(-4 * W)
    logs = np.log(W) - 3.5 * W + 2 * np.log(unseen)
    late = moments(np.exp(-3 * W) * (0.4 + 0.6 * np.exp(-2 * W)) / unseen, logs)[0]
    gaps = misses(samples["w"], *moments(W, logs)), misses(samples["late"], late, np.sqrt(late * (1 - late)))
    assert max(gaps) < LIMIT


@pytest.mark.parametrize("more", ["y ~ dnorm(t[1, 1], 1)", "y ~ dbern(step(5 - t[1, 1]))"])
def test_a_time_that_matters_otherwise_is_declined(more):
    model = pybugs.loads(SEARCHES.format(test="step(t[i, j] - 2)", more=more), DATA | {"y": 1})
    assert not any(WORDS in how for _, how in model.sampler().updates)


def test_update_keeps_the_joint_distribution():
    text = """m ~ dnorm(0, 1)  c ~ dnorm(0, 4)
      for (i in 1:4) { t[i] ~ dnorm(m + x[i], 1)  y[i] ~ dnorm(step(c - t[i]), 1) }"""
    assert worst_gap(text, WORDS, draws=30_000) < LIMIT


def test_a_hinge_visits_each_of_its_change_points():
    x = np.arange(12.0)
    y = np.abs(x - 5.5) + np.random.default_rng(1).normal(0, 0.01, 12)
    text = """model { k ~ dcat(flat[])  a ~ dnorm(0, 0.01)  for (j in 1:2) { b[j] ~ dnorm(0, 0.01) }
      for (i in 1:12) { flat[i] <- 1  y[i] ~ dnorm(a + b[1 + step(i - k - 0.5)] * (x[i] - x[k]), 400) } }"""
    designs = [np.transpose([x * 0 + 1, np.minimum(x - at, 0), np.maximum(x - at, 0)]) for at in x]
    logs = [stats.multivariate_normal.logpdf(y, cov=100 * d @ d.T + np.eye(12) / 400) for d in designs]
    samples = pybugs.loads(text, {"x": x, "y": y}).sample(20_000, burnin=400, chains=1, monitor=["k"], seed=1)
    assert misses(samples["k"], *moments(x + 1, np.array(logs))) < LIMIT

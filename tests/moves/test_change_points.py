"""A change point in a regression, against its exact posterior."""

import numpy as np
import pytest
from monte_carlo import LIMIT, misses, moments
from scipy import stats

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


def test_a_hinge_visits_each_of_its_change_points():
    x = np.arange(12.0)
    y = np.abs(x - 5.5) + np.random.default_rng(1).normal(0, 0.01, 12)
    text = """model { k ~ dcat(flat[])  a ~ dnorm(0, 0.01)  for (j in 1:2) { b[j] ~ dnorm(0, 0.01) }
      for (i in 1:12) { flat[i] <- 1  y[i] ~ dnorm(a + b[1 + step(i - k - 0.5)] * (x[i] - x[k]), 400) } }"""
    designs = [np.transpose([x * 0 + 1, np.minimum(x - at, 0), np.maximum(x - at, 0)]) for at in x]
    logs = [stats.multivariate_normal.logpdf(y, cov=100 * d @ d.T + np.eye(12) / 400) for d in designs]
    samples = pybugs.loads(text, {"x": x, "y": y}).sample(20_000, burnin=400, chains=1, monitor=["k"], seed=1)
    assert misses(samples["k"], *moments(x + 1, np.array(logs))) < LIMIT

"""NUTS's metric, on posteriors that are known exactly."""

import numpy as np
from monte_carlo import LIMIT, misses

import pybugs
from pybugs.moves.kernels.tally import GRADIENTS, TRIES


def test_a_narrow_ridge_needs_no_long_paths():
    rng = np.random.default_rng(0)
    x, y = rng.normal(50, 1, (40, 6)) * 10.0 ** np.arange(-2, 4), rng.normal(size=40)
    text = "model { for (j in 1:6) { b[j] ~ dnorm(0, 0.01) } for (i in 1:40) { y[i] ~ dnorm(inprod(x[i, ], b[]), 1) } }"
    samples = pybugs.loads(text, {"x": x, "y": y}).sample(
        10_000, chains=1, monitor=["b"], sampler={"b": "nuts"}, seed=1
    )
    covariance = np.linalg.inv(x.T @ x + 0.01 * np.eye(6))
    for k, mean in enumerate(covariance @ x.T @ y):
        assert misses(samples["b"][0, :, k], mean, np.sqrt(covariance[k, k])) < LIMIT
    tally = samples.run.sampler.moves[0].tally.of(samples.run.ensemble.chains[0].memory)
    assert tally[GRADIENTS] < 12 * tally[TRIES]


def test_leaves_that_only_their_limits_hold():
    text = "model { for (j in 1:3) { u[j] ~ dunif(-0.001, 0.001)  y[j] ~ dnorm(u[j], 1.0E-6) } }"
    samples = pybugs.loads(text, {"y": [0, 0, 0]}).sample(
        20_000, chains=1, monitor=["u"], sampler={"u": "nuts"}, seed=1
    )
    assert misses(samples["u"][0, :, 0], 0, 0.002 / np.sqrt(12)) < LIMIT

"""Births, deaths and moves of units that share their observations, and regimes over continuous states."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from planned import is_planned
from scipy import stats

import pybugs
from pybugs.moves.births import Births

KIND = "births, deaths and moves"
UNITS = "q ~ dbeta(2, 3)  r ~ dgamma(4, 3) T(, 2.5)  for (a in 1:14) { z[a] ~ dbern(q) %s }"
CASES = {
    "a rate in each share": UNITS % "s[a] ~ dunif(-2, 2)"
    + " for (j in 1:3) { for (a in 1:14) { h[a, j] <- r * exp(-pow(s[a] - x[j], 2)) * z[a] }"
    + " y[j] ~ dpois(sum(h[, j]) / 2 + 0.1 * j) }",
    "two traits, with a scale": UNITS % "s[a] ~ dnorm(0, r)  w[a] ~ dgamma(3, 3)"
    + " for (j in 1:3) { for (a in 1:14) { h[a, j] <- z[a] * w[a] * ilogit(s[a] * x[j]) }"
    + " y[j] ~ dnorm(sum(h[, j]), 0.3) }",
    "shares that swamp all others": UNITS % "s[a] ~ dnorm(-30, 0.001)  h[a] <- z[a] * exp(s[a])"
    + " for (j in 1:2) { y[j] ~ dbern(1 - exp(-0.3 * j - r * sum(h))) }",
    "an exact zero that matters": UNITS % "s[a] ~ dexp(2)  for (j in 1:2) { h[a, j] <- z[a] * s[a] * j / 7 }"
    + " for (j in 1:2) { y[j] ~ dnorm(r * sum(h[, j]) - 2 * equals(sum(h[, j]), 0), 0.5) }",
}
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.mark.parametrize("name", CASES)
def test_births_keep_the_joint_distribution(name):
    assert worst_gap(CASES[name], KIND, draws=60_000) < LIMIT


def counted(share="r * exp(-pow(s[a] - j, 2)) * z[a]", more=""):
    return pybugs.loads(
        "model { q ~ dunif(0, 1)  r ~ dgamma(3, 2)  for (a in 1:14) { z[a] ~ dbern(q)  s[a] ~ dunif(0, 4)"
        f" for (j in 1:3) {{ h[a, j] <- {share} }} }}"
        f" for (j in 1:3) {{ y[j] ~ dpois(sum(h[, j])) }}  n <- sum(z) {more} }}",
        {"y": [5, 1, 0]},
        {"z": np.ones(14)},
    )


def test_unmarked_counts_match_likelihood_weighting():
    rng, size = np.random.default_rng(1), 300_000
    n, r, s = rng.integers(0, 15, size), rng.gamma(3, 0.5, size), rng.uniform(0, 4, (size, 14))
    means = [r * (np.exp(-np.square(s - j)) * (np.arange(14) < n[:, None])).sum(1) for j in (1, 2, 3)]
    logs = sum(stats.poisson.logpmf(y, mean) for y, mean in zip([5, 1, 0], means, strict=True))
    model = counted()
    (step,) = (step for step in model.sampler().plan.steps if isinstance(step, Births))
    assert step.units.carried.size == 1
    samples = model.sample(15_000, chains=1, monitor=["n", "r"], seed=1)
    assert max(misses(samples[name], *moments(x, logs)) for name, x in (("n", n), ("r", r))) < LIMIT


@pytest.mark.parametrize(
    "changes",
    [{"share": "exp(-pow(s[a] - j, 2)) * (z[a] + 0.1)"}, {"more": "o <- 1  o ~ dnorm(s[1] - s[2], 1)"}],
    ids=["faint", "seen"],
)
def test_a_trait_that_matters_in_an_absent_unit_is_declined(changes):
    assert not is_planned(counted(**changes), KIND)


def test_regimes_keep_the_joint_distribution():
    text = (
        "p ~ dgamma(6, 3)  for (k in 1:2) { go[k] ~ dbeta(k + 1, 2)  h[k] ~ dnorm(k - 1.5, 9) }"
        " z[1] ~ dbern(0.5)  s[1] ~ dnorm(0, 1)"
        " for (t in 2:14) { z[t] ~ dbern(go[z[t - 1] + 1])  s[t] ~ dnorm(h[z[t] + 1] + s[t - 1] / 2, p) }"
        " for (t in 1:14) { y[t] ~ dt(s[t], 1, 4) }"
    )
    assert worst_gap(text, "summed out for the parameters", draws=30_000) < LIMIT

"""The particle filter and the short steps of counts, against exact sums over an epidemic's paths, and by Geweke."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, grid_moments, misses
from planned import planned_draws
from scipy import stats

import pybugs
from pybugs.moves import particles

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
GRID = (np.arange(30) + 0.5) / 30
PEOPLE, Y = 36, [1, 2, 1, 3, 0, 2]
N = np.arange(PEOPLE + 1)
EPIDEMIC = """model {{ w ~ dbeta(3, 3)  S[1] <- 32  I[1] <- 4
  for (t in 1:6) {{
    caught[t] ~ dbin(1 - exp(-w * I[t] / 36), S[t])  gone[t] ~ dbin(0.4, I[t]) {limit}
    S[t + 1] <- S[t] - caught[t]  I[t + 1] <- I[t] + caught[t] - gone[t]  y[t] ~ {law} }} }}"""
# name: how removals are seen, with the chance of that, and a limit on them
SIGHTINGS = {
    "binomial": ("dbin(w, gone[t])", lambda y, w: stats.binom.pmf(y, N, w), ""),
    "poisson": ("dpois(w * gone[t] + 0.2)", lambda y, w: stats.poisson.pmf(y, w * N + 0.2), ""),
    "limited": ("dbin(w, gone[t])", lambda y, w: stats.binom.pmf(y, N, w) * (N <= 3), "I(, 3)"),
}


def exact(seen):
    """The moments of w and of the infectious at the start of the last day."""
    joint, removal = np.zeros((GRID.size, N.size)), stats.binom.pmf(N, N[:, None], 0.4)
    s, i, c = np.ogrid[: N.size, : N.size, : N.size]
    for k, w in enumerate(GRID):
        caught = stats.binom.pmf(c, s, -np.expm1(-w * i / PEOPLE))
        state = np.zeros((N.size, N.size))
        state[32, 4] = stats.beta.pdf(w, 3, 3)
        for y in Y[:-1]:
            left = np.where(N[:, None] >= N, (removal * seen(y, w))[N[:, None], N[:, None] - N], 0)
            flows, state = np.einsum("si,sic,il->csl", state, caught, left, optimize=True), state * 0
            for count, flow in enumerate(flows):
                state[: N.size - count, count:] += flow[count:, : N.size - count]
        joint[k] = state.sum(0) * (removal @ seen(Y[-1], w))
    return grid_moments(GRID, N, joint)


def check(sighting, words, style=None, draws=30_000):
    law, seen, limit = SIGHTINGS[sighting]
    model = pybugs.loads(EPIDEMIC.format(law=law, limit=limit), {"y": Y})
    chain, (rate, infectious) = planned_draws(model, words, ["w", "I[6]"], draws, style), exact(seen)
    assert max(misses(chain["w"], *rate), misses(chain["I[6]"], *infectious)) < LIMIT


@pytest.mark.parametrize("sighting", SIGHTINGS)
def test_a_filter_is_exact(sighting):
    check(sighting, "particle filter", draws=50_000)


def test_a_filter_is_exact_with_few_particles(monkeypatch):
    monkeypatch.setattr(particles, "FIRST", 3)
    monkeypatch.setattr(particles.CountTuner, "learn", lambda *_: None)
    check("poisson", "particle filter", draws=200_000)


@pytest.mark.parametrize("sighting", ["binomial", "limited"])
def test_short_steps_are_exact(sighting):
    check(sighting, "short steps", "plain updates", draws=15_000)


def test_a_filter_keeps_the_joint_distribution():
    text = """r ~ dgamma(8, 8)  all[1] <- 1
      for (t in 1:10) { n[t] ~ dpois(r * 4 / (3 + all[t]))  all[t + 1] <- all[t] + n[t] }
      for (k in 1:2) { y[k] ~ dnorm(all[5 * k + 1] / 3 - 2, 1) }"""
    assert worst_gap(text, "particle filter", draws=40_000) < LIMIT


def test_short_steps_keep_the_joint_distribution():
    text = """w ~ dbeta(4, 4)  a[1] ~ dpois(2)  b[1] ~ dpois(1)
      for (t in 2:4) { a[t] ~ dpois(w * b[t - 1] + 1)  b[t] ~ dbin(w, a[t - 1] + b[t - 1]) }
      for (t in 1:4) { y[t] ~ dnorm(a[t] + b[t] - 3, 0.3) }"""
    assert worst_gap(text, "short steps", {"w": "slice"}, draws=20_000) < LIMIT

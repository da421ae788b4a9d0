"""Large dependent counts in a Hamiltonian block, against exact sums over their paths, and by Geweke's test."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, grid_moments, misses
from planned import planned_draws
from scipy import stats

import pybugs
from pybugs.moves.tuning import relaxed

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
WORDS = "counts spread out"
GRID = (np.arange(50) + 0.5) / 50
SIZES = np.arange(61)

# The arrivals are binomial, which the forward algorithm declines.
ROOST = """model {{ w ~ dbeta(3, 3)  {first}
  for (t in 1:6) {{ young[t] ~ dbin(0.5, born[t])  y[t] ~ dnorm(N[t] + young[t], 0.2) }}
  for (t in 2:6) {{ N[t] ~ dbin(w, N[t - 1] + young[t - 1]) }} }}"""
BORN, Y = [20, 9, 18, 12, 16, 10], [21, 14, 17, 12, 16, 11]
FIRSTS = {
    "count": ("N[1] ~ dpois(10)", stats.poisson.pmf(SIZES, 10)),
    "category": ("N[1] ~ dcat(flat[])", (SIZES >= 3) & (SIZES <= 20)),
    "rounded": (
        "n ~ dnorm(10, 0.04) T(0.5, )  N[1] <- round(n)",
        np.append(0, np.diff(stats.norm.cdf(SIZES + 0.5, 10, 5))),
    ),
}


def exact_roost(first):
    joint = np.zeros((GRID.size, SIZES.size))
    for k, w in enumerate(GRID):
        sizes = first * stats.beta.pdf(w, 3, 3)
        for t in range(6):
            totals = np.convolve(sizes, stats.binom.pmf(SIZES, BORN[t], 0.5))[: SIZES.size]
            joint[k] = totals = totals * stats.norm.pdf(Y[t], SIZES, 0.2**-0.5)
            sizes = totals @ stats.binom.pmf(SIZES, SIZES[:, None], w)
    return grid_moments(GRID, SIZES, joint)


def check_roost(first, style=None):
    text, prior = FIRSTS[first]
    model = pybugs.loads(
        ROOST.format(first=text), {"born": BORN, "y": Y, "flat": np.isin(np.arange(1, 251), range(3, 21))}
    )
    draws, (rate, total) = planned_draws(model, WORDS, ["w", "N[6]", "young[6]"], 15_000, style), exact_roost(prior)
    assert max(misses(draws["w"], *rate), misses(draws["N[6]"] + draws["young[6]"], *total)) < LIMIT


@pytest.mark.parametrize("first", FIRSTS)
def test_posterior_is_exact(first):
    check_roost(first)


def test_it_is_exact_when_the_rates_carry_the_path():
    check_roost("category", "one Hamiltonian block")


def hold_every_third(monkeypatch):
    monkeypatch.setattr(relaxed.RelaxedTuner, "_choose", lambda self, *_: np.arange(self.counts.size) % 3 != 1)


def test_it_is_exact_with_some_counts_held(monkeypatch):
    hold_every_third(monkeypatch)
    check_roost("count")


@pytest.mark.parametrize("held", [False, True])
def test_running_totals_are_exact(held, monkeypatch):
    if held:
        hold_every_third(monkeypatch)
    text = """model { w ~ dbeta(2, 4)  left[1] <- 60
      for (t in 1:6) { gone[t] ~ dbin(w, left[t])  left[t + 1] <- left[t] - gone[t]  y[t] ~ dbin(0.4, gone[t]) } }"""
    y, gone = [6, 3, 4, 1, 2, 2], SIZES[:, None] - SIZES
    joint = np.zeros((GRID.size, SIZES.size))
    for k, w in enumerate(GRID):
        joint[k] = (SIZES == 60) * stats.beta.pdf(w, 2, 4)
        for seen in y:
            joint[k] = joint[k] @ (stats.binom.pmf(gone, SIZES[:, None], w) * stats.binom.pmf(seen, gone.clip(0), 0.4))
    draws = planned_draws(pybugs.loads(text, {"y": y}), WORDS, ["w", "left[7]"], 15_000)
    rate, left = grid_moments(GRID, SIZES, joint)
    assert max(misses(draws["w"], *rate), misses(draws["left[7]"], *left)) < LIMIT


def test_update_keeps_the_joint_distribution():
    text = """w ~ dbeta(6, 4)  s ~ dgamma(6, 2)  a[1] ~ dpois(6)  b[1] ~ dpois(5)
      for (t in 2:4) { e[t] ~ dnorm(0, 10 * s)  a[t] ~ dpois(exp(e[t]) * b[t - 1] / 2 + 1)
                       b[t] ~ dbin(w, a[t - 1] + b[t - 1]) }
      for (t in 1:4) { y[t] ~ dnorm((a[t] + b[t]) / 8 - 1, 1) }"""
    assert worst_gap(text, WORDS, draws=30_000) < LIMIT


def test_a_path_starts_near_its_data():
    text = """model { f ~ dunif(0, 20)  s ~ dunif(0, 1)  young[1] ~ dpois(400)  old[1] ~ dpois(600)
      for (t in 2:30) { young[t] ~ dpois(f * old[t - 1])  old[t] ~ dbin(s, young[t - 1] + old[t - 1]) }
      for (t in 1:30) { y[t] ~ dpois(young[t] + old[t]) } }"""
    model = pybugs.loads(text, {"y": np.full(30, 1000)})
    old = model.sample(1, burnin=0, chains=2, monitor=["old"], seed=1)["old"]
    assert ((old > 100) & (old < 2000)).all()

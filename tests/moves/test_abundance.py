"""Abundances that are summed out by a series or in closed form, against plain sums, and by Geweke's test."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from planned import is_planned
from scipy import stats
from scipy.special import gammaln, logsumexp

import pybugs
from pybugs.algebra import Expr, Graph
from pybugs.analysis import abundance
from pybugs.engine.evaluator import Evaluator
from pybugs.library.ecology import unseen

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
WORDS = "summed out by a series"
W = ((np.arange(200) + 0.5) / 200)[:, None]
N = np.arange(900)
SMALL, LARGE = np.array([[3, 1, 4], [0, 0, 0], [2, 2, 5]]), np.array([[130, 150, 141], [160, 139, 155], [120, 151, 9]])


def visits(chance):
    return lambda y: stats.binom.pmf(y[:, None, None], N, chance).prod(0)


# name: a site's statements, the data, its prior of N, and the chance of its data
CASES = {
    "small": ("N[i] ~ dpois(8)  for (j in 1:3) { y[i, j] ~ dbin(w, N[i]) }", SMALL, stats.poisson.pmf(N, 8), visits(W)),
    "hundreds": (
        "N[i] ~ dpois(400)  for (j in 1:2) { y[i, j] ~ dbin(0.3 + w / 8, N[i]) }",
        LARGE[:, :2],
        stats.poisson.pmf(N, 400),
        visits(0.3 + W / 8),
    ),
    "one visit": ("N[i] ~ dpois(9 * w)  y[i, 1] ~ dbin(w, N[i])", SMALL[:, :1], stats.poisson.pmf(N, 9 * W), visits(W)),
    "all seen": (
        "N[i] ~ dpois(9 * w)  y[i, 1] ~ dbin(min(2 * w, 1), N[i])",
        SMALL[:, :1],
        stats.poisson.pmf(N, 9 * W),
        visits(np.minimum(2 * W, 1)),
    ),
    "zero inflated": (
        "z[i] ~ dbern(w)  N[i] ~ dpois(4 * z[i])  for (j in 1:3) { y[i, j] ~ dbin(0.3, N[i]) }",
        SMALL,
        W * stats.poisson.pmf(N, 4) + (1 - W) * (N == 0),
        visits(0.3),
    ),
    "truncated": (
        "N[i] ~ dpois(8 * w) T(3, )  for (j in 1:3) { y[i, j] ~ dbin(0.4, N[i]) }",
        SMALL,
        stats.poisson.pmf(N, 8 * W) * (N >= 3) / stats.poisson.sf(2, 8 * W),
        visits(0.4),
    ),
    "times to detection": (
        "N[i] ~ dpois(3)  for (j in 1:3) { y[i, j] ~ dexp(w * N[i]) }",
        SMALL / 4 + 0.1,
        stats.poisson.pmf(N, 3),
        lambda y: (W * N) ** 3 * np.exp(-W * N * y.sum()),
    ),
    "away at times": (
        "N[i] ~ dpois(8)  for (j in 1:3) { here[i, j] ~ dbin(min(1.5 * w, 1), N[i])  y[i, j] ~ dbin(0.4, here[i, j]) }",
        SMALL,
        stats.poisson.pmf(N, 8),
        visits(0.4 * np.minimum(1.5 * W, 1)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_posterior_is_exact(name):
    text, y, prior, chance = CASES[name]
    model = pybugs.loads(f"model {{ w ~ dunif(0, 1)  for (i in 1:3) {{ {text} }} }}", {"y": y})
    assert all(WORDS in how for node, how in model.sampler().updates if node.startswith(("N", "here")))
    samples = model.sample(10_000, burnin=400, chains=1, monitor=["w", "N"], seed=1)
    sites = [np.broadcast_to(prior * chance(row), (W.size, N.size)) for row in y]
    with np.errstate(divide="ignore"):
        joint = np.log(sites[1] * (sites[0].sum(1) * sites[2].sum(1))[:, None])
    assert max(misses(samples["w"], *moments(W, joint)), misses(samples["N"][0, :, 1], *moments(N, joint))) < LIMIT


def test_a_share_of_a_summed_count_is_drawn_given_it():
    text = "model { M ~ dpois(20)  N ~ dbin(0.5, M)  y ~ dbin(0.4, N)  gone <- M - N }"
    samples = pybugs.loads(text, {"y": 3}).sample(10_000, chains=1, monitor=["N", "gone"], seed=1)
    assert max(misses(samples["N"], 9, 6**0.5), misses(samples["gone"], 10, 10**0.5)) < LIMIT


@pytest.mark.parametrize("seen", [[0, 0, 0], [2, 5, 3], [400, 380, 391], [30] * 12])
def test_series_has_all_its_digits(seen):
    shifts, powers = np.unique(max(seen) + 1.0 - np.array(seen), return_counts=True)
    shifts, powers = np.append(shifts, max(seen) + 1), np.append(-powers, len(seen) - 1.0)
    graph, slopes, k = Graph(), np.linspace(-25, 9, 69), np.arange(20_000.0)
    slope = Expr.of(graph, leaf := graph.leaves(1))
    row = abundance._rows(graph, np.zeros(shifts.size, np.int32), shifts, powers, 1)
    nodes = [unseen.on_row(f, slope, row).nodes(graph)[0] for f in (unseen.log_sum_unseen, unseen.mean_unseen)]
    logs = slopes[:, None] * k + (gammaln(k[:, None] + shifts) - gammaln(shifts)) @ powers
    sums = logsumexp(logs, 1)
    expected = np.transpose([sums, np.exp(logs - sums[:, None]) @ k])
    np.testing.assert_allclose(Evaluator(graph, nodes, leaf)(slopes[:, None]), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "N[i] ~ dpois(8) T(, 300)  y[i] ~ dbin(w, N[i])",
        "N[i] ~ dnegbin(w, 2)  y[i] ~ dbin(0.5, N[i])",
        "N[i] ~ dpois(8)  y[i] ~ dbin(1 - pow(w, N[i]), 5)",
        "N[i] ~ dpois(8)  y[i] ~ dbin(w, N[i] + N[1])",
    ],
)
def test_other_densities_are_declined(text):
    model = pybugs.loads(f"model {{ w ~ dunif(0, 1)  for (i in 1:3) {{ {text} }} }}", {"y": [3, 0, 2]})
    assert not is_planned(model, WORDS)


def test_update_keeps_the_joint_distribution():
    text = "r ~ dgamma(8, 2)  for (i in 1:4) { n[i] ~ dpois(r)  y[i] ~ dgamma(n[i] + 1, 3) }"
    assert worst_gap(text, WORDS, draws=30_000) < LIMIT

"""Small counts that depend on the last ones, against the forward algorithm on a grid, and by Geweke's test."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, grid_moments, misses
from planned import is_planned
from scipy import stats

import pybugs
from pybugs.algebra import Expr
from pybugs.algebra.calculus import gradient
from pybugs.engine.evaluator import Evaluator
from pybugs.moves import forward

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
WORDS = "forward algorithm"
SIZES = np.arange(45)
GRID = (np.arange(60) + 0.5) / 60
Y = np.array([[3, 1, 4, 2], [0, 0, 2, 0], [5, 6, 2, 3]])
N = SIZES[:, None]

# name: the turnover, and for a rate w its chance and mean at each size
TURNOVERS = {
    "steady": ("S[i, t] ~ dbin(w, N[i, t - 1])  G[i, t] ~ dpois(2)", lambda w: (w, 2.0)),
    "births": ("S[i, t] ~ dbin(0.4, N[i, t - 1])  G[i, t] ~ dpois(w * N[i, t - 1] + 1)", lambda w: (0.4, w * N + 1)),
    "crowding": (
        "S[i, t] ~ dbin(w / (1 + N[i, t - 1] / 20), N[i, t - 1])  G[i, t] ~ dpois(3 * exp(-N[i, t - 1] / 9))",
        lambda w: (w / (1 + N / 20), 3 * np.exp(-N / 9)),
    ),
    "trend": ("S[i, t] <- 0  G[i, t] ~ dpois(w * N[i, t - 1] + 2) ", lambda w: (0.0, w * N + 2)),
}
SIGHTINGS = {
    "binomial": ("dbin(0.3 + w / 3, N[i, t])", lambda y, w: stats.binom.pmf(y, SIZES, 0.3 + w / 3)),
    "poisson": ("dpois(w * N[i, t])", lambda y, w: stats.poisson.pmf(y, w * SIZES)),
    "presence": ("dbin(1 - pow(1 - w / 4, N[i, t]), 8)", lambda y, w: stats.binom.pmf(y, 8, 1 - (1 - w / 4) ** SIZES)),
    "normal": ("dnorm(N[i, t], w)", lambda y, w: stats.norm.pdf(y, SIZES, w**-0.5)),
}


def text_of(turnover, sighting, more="", first="dpois(5)"):
    return f"""model {{ w ~ dunif(0, 1)  {more}
      for (i in 1:3) {{ N[i, 1] ~ {first}
        for (t in 2:4) {{ {turnover}  N[i, t] <- S[i, t] + G[i, t] }}
        for (t in 1:4) {{ y[i, t] ~ {sighting} }} }} }}"""


def exact(rates, seen, first):
    """The moments of w and of the last site's first size."""
    joint = np.zeros((GRID.size, SIZES.size))
    for k, w in enumerate(GRID):
        chance, mean = rates(w)
        stay, come = stats.binom.pmf(SIZES, N, chance), stats.poisson.pmf(SIZES, mean + 0 * N)
        matrix = np.array([np.convolve(a, b)[: SIZES.size] for a, b in zip(stay, come, strict=True)])
        ahead = seen(Y[:, 3:], w)
        for t in (2, 1, 0):
            ahead = ahead @ matrix.T * seen(Y[:, t, None], w)
        ahead *= first(w)
        joint[k] = ahead[:2].sum(1).prod() * ahead[2]
    return grid_moments(GRID, SIZES, joint)


def check(turnover, sighting, draws=6000, first=("dpois(5)", lambda w: stats.poisson.pmf(SIZES, 5))):
    (text, rates), (law, seen) = TURNOVERS[turnover], SIGHTINGS[sighting]
    model = pybugs.loads(text_of(text, law, first=first[0]), {"y": Y})
    assert is_planned(model, WORDS)
    samples = model.sample(draws, burnin=400, chains=1, monitor=["w", "N"], seed=1)
    rate, size = exact(rates, seen, first[1])
    assert max(misses(samples["w"], *rate), misses(samples["N"][0, :, 2, 0], *size)) < LIMIT


@pytest.mark.parametrize(
    ("turnover", "sighting"),
    [("steady", "binomial"), ("births", "poisson"), ("crowding", "normal"), ("trend", "presence")],
)
def test_posterior_is_exact(turnover, sighting):
    check(turnover, sighting)


def test_a_first_size_may_have_any_prior():
    check("steady", "binomial", first=("dnegbin(0.4, 2 + w)", lambda w: stats.nbinom.pmf(SIZES, 2 + w, 0.4)))


@pytest.mark.parametrize(("turnover", "sighting"), [("steady", "normal"), ("births", "binomial"), ("trend", "poisson")])
def test_the_sums_have_their_gradient(turnover, sighting, monkeypatch):
    monkeypatch.setattr(forward, "MOST_FITTED", 0)
    text = text_of(TURNOVERS[turnover][0], SIGHTINGS[sighting][0], first="dpois(9 * w)")
    model = pybugs.loads(text.replace("dpois(2)", "dpois(3 * w)"), {"y": Y})
    plan = model.sampler().plan
    (rate, *_), (step,) = plan.steps, [step for step in plan.steps if isinstance(step, forward.Forward)]
    graph, terms = plan.graph, rate.terms
    height = (Expr.of(graph, terms.nodes) * terms.weights).sum().nodes(graph)
    nodes = np.append(height, gradient(graph, terms.nodes, terms.weights, rate.leaves))
    evaluate = Evaluator(graph, nodes, np.concatenate([rate.leaves, step.caps, step.leaves]))
    rest = np.append(np.full(step.caps.size, 30.0), graph.lo[step.leaves])
    below, here, above = (evaluate(np.append(0.3 + nudge, rest)) for nudge in (-1e-5, 0, 1e-5))
    assert here[1] == pytest.approx((above[0] - below[0]) / 2e-5, rel=1e-6)


def test_a_switch_on_the_first_size_is_exact():
    def chances(w):
        return w * stats.poisson.pmf(SIZES, 5) + (1 - w) * (SIZES == 0)

    check("steady", "binomial", first=("dpois(5 * z[i])  z[i] ~ dbern(w)", chances))


def test_it_is_exact_with_caps_that_are_often_passed(monkeypatch):
    def keep_low(self, memory, seen, window):
        memory[self.caps] = 9
        self.crossing.set_rate(memory, 1.0)

    monkeypatch.setattr(forward.CapTuner, "learn", keep_low)
    check("steady", "binomial", 20_000)


@pytest.mark.parametrize(
    ("turnover", "more"),
    [
        ("S[i, t] ~ dbin(w, N[i, t - 1])  G[i, t] ~ dpois(2) T(1, )", ""),
        ("S[i, t] ~ dbin(w, N[i, t - 1])  G[i, t] ~ dpois(N[i, 1])", ""),
        (TURNOVERS["steady"][0], "one <- 1  one ~ dbern(step(G[1, 2] - S[1, 2]))"),
        (TURNOVERS["steady"][0], "one <- 1  one ~ dpois(N[1, 2] + N[2, 2])"),
    ],
)
def test_other_dependence_is_declined(turnover, more):
    model = pybugs.loads(text_of(turnover, SIGHTINGS["binomial"][0], more), {"y": Y})
    assert not is_planned(model, WORDS)


def test_update_keeps_the_joint_distribution():
    text = """w ~ dbeta(3, 3)  g ~ dgamma(4, 4)  n[1] ~ dpois(2) T(1, )
      for (t in 2:3) { s[t] ~ dbin(w, m[t - 1])  n[t] ~ dpois(g)  m[t] <- s[t] + n[t] }  m[1] <- n[1]
      for (t in 1:3) { y[t] ~ dgamma(m[t] + 1, 1) }"""
    assert worst_gap(text, WORDS, draws=30_000) < LIMIT

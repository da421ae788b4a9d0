"""Variable selection, by Geweke's test and against enumeration of the models."""

import itertools

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from planned import is_planned
from scipy import stats

import pybugs

FLIPS = "flips with proposals"
TERMS = "g[1] * b[1] * x[i] + g[2] * b[2] * (i - 2.2) + g[3] * b[3] * x[i] * i / 3"
CASES = {
    "shared chance, scale and mean": (
        "q ~ dbeta(2, 3)  t ~ dgamma(4, 3)  m ~ dnorm(0.5, 4)  a ~ dnorm(0, 1)"
        " for (k in 1:3) { g[k] ~ dbern(q)  b[k] ~ dnorm(m, t) }"
        f" for (i in 1:4) {{ y[i] ~ dbin(ilogit(a + {TERMS}), 2) }}"
    ),
    "bounded and heavy priors": (
        "b[1] ~ dunif(-1, 2)  b[2] ~ dnorm(0, 1) T(0,)  b[3] ~ dt(0, 2, 3)  for (k in 1:3) { g[k] ~ dbern(0.4) }"
        f" for (i in 1:4) {{ y[i] ~ dt({TERMS}, 0.7, 4) }}"
    ),
    "spike and slab": (
        "for (k in 1:3) { g[k] ~ dbern(0.4)  b[k] ~ dnorm(g[k] / 2, 30 - 29 * g[k]) }"
        " for (i in 1:4) { y[i] ~ dpois(exp((b[1] + b[2] * x[i] + b[3] * (i - 2.2)) / 2)) }"
    ),
    "an interaction, and a scale that follows the count": (
        "for (k in 1:2) { g[k] ~ dbern(0.6) }  g[3] ~ dbern(g[1] * g[2] / 2)"
        " for (k in 1:3) { b[k] ~ dnorm(0, 1 + sum(g)) }"
        " for (i in 1:4) { y[i] ~ dnorm(g[1] * b[1] * x[i] + g[2] * b[2] * i / 2 + g[1] * g[2] * g[3] * b[3] * i, 1) }"
    ),
    "switches that also act without their coefficients": (
        "for (k in 1:6) { g[k] ~ dbern(0.4)  b[k] ~ dnorm(0, 1)  e[k] <- g[k] * b[k] / 2 }"
        " for (i in 1:4) { for (k in 1:6) { c[i, k] <- cos(i * k) }"
        " y[i] ~ dnorm(inprod(e, c[i, ]) + g[1] * i / 2 - g[6] * x[i], 0.7) }"
    ),
    "one switch for two, beside hidden states": (
        "g ~ dbern(0.5)  for (k in 1:2) { b[k] ~ ddexp(0, 1) }"
        " for (i in 1:4) { z[i] ~ dbern(ilogit(g * b[1] * x[i] + g * b[2] * (i - 2.2)))  y[i] ~ dnorm(z[i], 2) }"
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.mark.parametrize("name", CASES)
def test_flips_keep_the_joint_distribution(name):
    assert worst_gap(CASES[name], FLIPS, draws=40_000) < LIMIT


def regression(rows=30, columns=6):
    """The columns are far from centred, and the first two nearly equal."""
    rng = np.random.default_rng(5)
    x = rng.normal(3, 1, (rows, columns))
    x[:, 1] = x[:, 0] + rng.normal(0, 0.05, rows)
    return {"x": x, "y": 1 + x[:, 0] + 0.6 * x[:, 2] + rng.normal(0, 1, rows), "N": rows, "P": columns}


def selecting(effect="g[k] * b[k]", more=""):
    return (
        f"model {{ for (k in 1:P) {{ g[k] ~ dbern(0.5)  b[k] ~ dnorm(0, 0.01)  e[k] <- {effect} }}  a ~ dnorm(0, 0.01)"
        f" for (i in 1:N) {{ y[i] ~ dnorm(a + inprod(x[i, ], e), 1) }} {more} }}"
    )


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        (selecting(), lambda g: True),
        (selecting("ifelse(g[k] == 1, b[k], 0)"), lambda g: True),
        (selecting(more="one <- 1  one ~ dbern(equals(sum(g), 2))"), lambda g: sum(g) == 2),
    ],
    ids=["product", "ifelse", "exactly two"],
)
def test_inclusion_matches_enumeration_of_the_models(text, allowed):
    data = regression()
    models = np.array([g for g in itertools.product([0, 1], repeat=data["P"]) if allowed(g)])
    evidence = [
        stats.multivariate_normal(cov=np.eye(data["N"]) + 100 + 100 * (data["x"] * g) @ data["x"].T).logpdf(data["y"])
        for g in models
    ]
    model = pybugs.loads(text, data)
    assert FLIPS in dict(model.sampler().updates)["g[1] to g[6]"]
    draws = model.sample(20_000, chains=1, monitor=["g"], seed=1)["g"][0]
    assert max(misses(draws[:, k], *moments(models[:, k], np.array(evidence))) for k in (0, 1, 2)) < LIMIT


@pytest.mark.parametrize(
    "more",
    ["w <- 0.3  w ~ dnorm(b[1], 1)", "one <- 1  one ~ dbern(step(b[1]))", "one <- 1  one ~ dbern(step(b[1] - b[2]))"],
    ids=["seen", "bounded", "ordered"],
)
def test_a_coefficient_that_matters_while_it_is_off_is_declined(more):
    assert not is_planned(pybugs.loads(selecting(more=more), regression()), FLIPS)


def test_a_choice_between_two_models_with_pseudo_priors_is_summed_out():
    text = (
        "model { j ~ dbern(0.5)  a ~ dnorm(1, 0.01 + 9 * j)  b ~ dnorm(1, 9.01 - 9 * j)"
        " for (i in 1:N) { y[i] ~ dnorm(ifelse(j, b * x[i, 1], a * x[i, 2]), 1) } }"
    )
    assert not is_planned(pybugs.loads(text, regression()), FLIPS)


def test_a_very_vague_scale_may_leave_the_range_of_floats_while_its_coefficient_is_off():
    x, y = np.linspace(-1, 1, 8), np.array([-0.9, -1.4, 0.2, -0.6, 0.8, 0.1, 1.5, 1.0])
    text = (
        "model { g ~ dbern(0.9)  t ~ dgamma(0.001, 0.001)  b ~ dnorm(0, t)"
        " for (i in 1:8) { y[i] ~ dnorm(g * b * x[i], 1) } }"
    )
    u = np.arange(-60, 15, 0.01)
    precision = np.exp(u) + x @ x
    logs = (
        stats.gamma(0.001, scale=1000).logpdf(np.exp(u)) + 1.5 * u + ((x @ y) ** 2 / precision - np.log(precision)) / 2
    )
    odds = 9 * 0.01 * np.exp(logs).sum()
    samples = pybugs.loads(text, {"x": x, "y": y}).sample(60_000, chains=1, monitor=["g"], seed=1)
    assert not samples.run.plain
    assert misses(samples["g"], odds / (1 + odds), np.sqrt(odds) / (1 + odds)) < LIMIT


def test_a_distant_start_with_calendar_years_arrives():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(80, 3))
    text = (
        "model { for (k in 1:3) { g[k] ~ dbern(0.5)  b[k] ~ dnorm(0, 1.0E-6)  e[k] <- g[k] * b[k] }"
        " a ~ dnorm(0, 1.0E-6)  for (i in 1:80) { y[i] ~ dpois(exp(a + inprod(e, x[i, ]))) } }"
    )
    data = {"x": x * [1, 100, 10] + [2000, 500, 50], "y": rng.poisson(np.exp(4 + 0.5 * x[:, 0]))}
    model = pybugs.loads(text, data, {"g": [1, 1, 1], "b": [-0.05, 0.05, 1], "a": 20})
    assert abs(model.sample(200, burnin=200, chains=1, monitor=["e"], seed=1)["e"][0, :, 0].mean() - 0.5) < 0.06

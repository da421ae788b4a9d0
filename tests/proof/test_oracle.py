"""The oracle against SciPy and closed forms, and the judge against a fault."""

import numpy as np
import pytest
from scipy import stats

from . import judge, thresholds
from .laws import LAWS
from .oracle import Particles, effective_size
from .sketch import sketched

COUNT = 40_000
SCALARS = {
    "dnorm(1, 4)": stats.norm(1, 0.5),
    "dlnorm(0.5, 4)": stats.lognorm(0.5, scale=np.exp(0.5)),
    "dt(1, 4, 5)": stats.t(5, 1, 0.5),
    "dlogis(1, 4)": stats.logistic(1, 0.25),
    "ddexp(1, 4)": stats.laplace(1, 0.25),
    "dgamma(3, 2)": stats.gamma(3, scale=0.5),
    "dweib(2, 0.25)": stats.weibull_min(2, scale=2),
    "dexp(2)": stats.expon(scale=0.5),
    "dpar(3, 2)": stats.pareto(3, scale=2),
    "dnegbin(0.4, 2.5)": stats.nbinom(2.5, 0.4),
    "dbeta(2, 3)": stats.beta(2, 3),
    "dunif(-1, 3)": stats.uniform(-1, 4),
    "dbin(0.3, 9)": stats.binom(9, 0.3),
    "dpois(4)": stats.poisson(4),
}


def particles(lines, **data):
    return Particles(sketched(lines, **data), COUNT, np.random.default_rng(0))


def assert_mean(sample, values, exact):
    weights = sample.weights()
    mean = np.average(values, weights=weights)
    assert abs(mean - exact) < 4.5 * np.sqrt(np.square(weights * (values - mean)).sum()) / weights.sum()
    assert effective_size(weights) > COUNT / 20


@pytest.mark.parametrize("call", SCALARS)
def test_a_law_has_scipys_density_and_draws(call):
    exact, whole = SCALARS[call], LAWS[call.partition("(")[0]].whole
    middle, far = exact.ppf([0.4, 0.95])
    density = exact.logpmf if whole else exact.logpdf
    tail = exact.sf(far - whole)
    sample = particles(f"x ~ {call}; z ~ {call} T({far},); y ~ {call}; w ~ {call} T({far},)", y=middle, w=far)
    assert sample.log_weights[0, 0] == pytest.approx(density(middle) + density(far) - np.log(tail))
    assert_mean(sample, sample.values["x",] <= middle, exact.cdf(middle))
    assert_mean(sample, sample.values["z",] > exact.ppf(0.99), exact.sf(exact.ppf(0.99)) / tail)


def test_conjugate_vectors_and_matrices():
    r, y = np.array([[3.0, 1.0], [1.0, 4.0]]), np.array([1.0, -0.5])
    lines = "W[1:2, 1:2] ~ dwish(R[1:2, 1:2], 4); y[1:2] ~ dmnorm(o[1:2], W[1:2, 1:2])"
    sample = particles(lines, R=r, y=y, o=[0, 0])
    for (i, j), exact in np.ndenumerate(5 * np.linalg.inv(r + np.outer(y, y))):
        assert_mean(sample, sample.values["W", i + 1, j + 1], exact)
    lines = "p[1:3] ~ ddirch(a[1:3]); y[1:3] ~ dmulti(p[1:3], 3); w ~ dcat(p[1:3]); z ~ dcat(p[1:3]); q <- a[z]"
    sample = particles(lines, a=[1, 2, 3], y=[2, 0, 1], w=2)
    assert_mean(sample, sample.values["q",], (3 * 1 + 3 * 2 + 4 * 3) / 10)


def test_nothing_flows_back_through_a_cut():
    sample = particles("a ~ dnorm(0, 1); w ~ dnorm(a, 1); b ~ dnorm(0, 1); y ~ dnorm(cut(a) + b, 1)", w=1, y=-1)
    assert_mean(sample, sample.values["a",], 0.5)
    assert_mean(sample, sample.values["b",], -0.75)


def test_totals_and_censoring():
    sample = particles("a ~ dgamma(2, 1); b ~ dgamma(3, 1); y ~ dsum(a, b)", y=4)
    assert_mean(sample, sample.values["a",], 1.6)
    sample = particles("a ~ dpois(1); b ~ dpois(3); y ~ dsum(a, b)", y=4)
    assert_mean(sample, sample.values["a",], 1.0)
    sample = particles("r ~ dgamma(2, 1); t ~ dweib(1, r) I(0.5,); u ~ dweib(1, r); y ~ dinterval(u, 0.5)", y=1)
    assert_mean(sample, sample.values["r",], 1.0)


def test_the_judge_notices_a_mean_that_is_off_by_a_tenth_of_an_sd(monkeypatch):
    lines = "m ~ dnorm(0, 1); y ~ dnorm(m, 1)"
    assert judge.judge(sketched(lines, y=1)).outcome == "right"
    monkeypatch.setattr(judge, "Particles", lambda _, *rest: Particles(sketched(lines, y=1.14), *rest))
    assert judge.judge(sketched(lines, y=1)).outcome == "wrong"


@pytest.mark.parametrize("name", thresholds.THRESHOLDS)
def test_a_lowered_threshold_exists(name):
    assert thresholds.holders(name)

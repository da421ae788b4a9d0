"""Chains that all start in one labelling must be led to its mirror images, though no far-off start finds them."""

import numpy as np
import pytest
from scipy import stats
from test_modes import default_run, errors

import pybugs
from pybugs.runs import scouts

pytestmark = pytest.mark.filterwarnings("ignore:the posterior has separate modes for")
TIMES = np.geomspace(0.01, 300, 30)
NOISE = np.random.default_rng(2).normal(0, 0.02, 30)
THREE = "A * exp(-a * t[i]) + B * exp(-b * t[i]) + C * exp(-c * t[i])"


@pytest.fixture(autouse=True)
def no_far_starts(monkeypatch):
    monkeypatch.setattr(scouts, "far_starts", lambda *_: [])


def decays(priors, mean, truth, monitor, inits):
    text = f"{priors}  for (i in 1:30) {{ y[i] ~ dnorm({mean}, 2500) }}"
    return default_run(text, {"t": TIMES, "y": truth + NOISE}, monitor, [inits] * 4, seed=1)


@pytest.mark.parametrize(
    "priors, first, second",
    [
        ("a ~ dlnorm(0, 1)  b ~ dlnorm(0, 1)", stats.lognorm(1), stats.lognorm(1)),
        ("a ~ dlnorm(0, 1)  b ~ dunif(0, 3)", stats.lognorm(1), stats.uniform(0, 3)),
        ("a ~ dbeta(2, 1)  b ~ dexp(1)", stats.beta(2, 1), stats.expon()),
    ],
)
def test_two_rates_of_decay_are_weighed(priors, first, second):
    truth = np.exp(-0.7 * TIMES) + np.exp(-0.1 * TIMES)
    a, b = np.meshgrid(*[np.linspace(0.05, 1, 400)] * 2)
    misfit = np.square(np.exp(-a[..., None] * TIMES) + np.exp(-b[..., None] * TIMES) - truth - NOISE).sum(-1)
    weights = first.pdf(a) * second.pdf(b) * np.exp(-1250 * misfit)
    samples = decays(priors, "exp(-a * t[i]) + exp(-b * t[i])", truth, "a", {"a": 0.7, "b": 0.1})
    assert errors(samples, samples["a"] < 0.3, np.average(a < 0.3, weights=weights)) < 4.5


@pytest.mark.parametrize(
    "priors, sizes, inits",
    [
        ("A ~ dunif(0, 9)  B ~ dunif(0, 9)", ("A", "B"), {"A": 7, "B": 3}),
        ("p ~ dbeta(1, 1)", ("10 * p", "10 * (1 - p)"), {"p": 0.7}),
        ("one[1] <- 1  one[2] <- 1  p[1:2] ~ ddirch(one[])", ("10 * p[1]", "10 * p[2]"), {"p": [0.7, 0.3]}),
    ],
)
def test_sizes_change_places_with_their_rates(priors, sizes, inits):
    mean = "{} * exp(-a * t[i]) + {} * exp(-b * t[i])".format(*sizes)
    truth = 7 * np.exp(-TIMES) + 3 * np.exp(-0.1 * TIMES)
    samples = decays(f"a ~ dexp(1)  b ~ dexp(1)  {priors}", mean, truth, "a", inits | {"a": 1, "b": 0.1})
    assert errors(samples, samples["a"] < 0.3, 0.5) < 4.5


def test_a_mixture_of_counts_is_weighed():
    text = """for (k in 1:2) { m[k] ~ dgamma(1, 0.05) }  p ~ dbeta(2, 1)
              for (i in 1:30) { z[i] ~ dbern(p)  y[i] ~ dpois(m[z[i] + 1]) }"""
    inits = {"m": [3, 60], "z": [0] * 20 + [1] * 10}
    samples = default_run(text, {"y": [3] * 20 + [60] * 10}, "m", [inits] * 4, seed=1)
    assert errors(samples, samples["m[1]"] > 20, 21 / 32) < 4.5  # B(22, 11) against B(12, 21)


def test_the_hidden_weights_of_a_t_are_no_labels():
    text = "for (i in 1:30) { a[i] ~ dt(m, tau, 4)  y[i] ~ dnorm(a[i], 1) }  m ~ dnorm(0, 1)  tau ~ dgamma(2, 2)"
    samples = default_run(text, {"y": 80 * NOISE}, "m", seed=1)
    assert any(unknown.helper for unknown in samples.run.model.posterior.unknowns) and samples.converged


def three_decays(monitor, extra=""):
    priors = " ".join(f"{rate} ~ dlnorm(0, 0.1)  {rate.upper()} ~ dunif(0, 50)" for rate in "abc")
    truth = 30 * np.exp(-10 * TIMES) + 20 * np.exp(-0.5 * TIMES) + 10 * np.exp(-0.02 * TIMES)
    return decays(priors + extra, THREE, truth, monitor, {"a": 10, "b": 0.5, "c": 0.02, "A": 30, "B": 20, "C": 10})


def test_three_labels_are_reported():
    with pytest.warns(pybugs.ConvergenceWarning, match="could not be weighed"):
        assert not three_decays("a").converged


def test_labels_do_not_matter_to_a_node_that_they_leave_alone():
    assert three_decays("total", " total <- A + B + C").converged


def test_an_order_that_the_priors_fix_sends_no_scouts(monkeypatch):
    monkeypatch.setattr(scouts, "send", None)
    truth, mean = np.exp(-TIMES) + np.exp(-0.1 * TIMES), "exp(-a * t[i]) + exp(-b * t[i])"
    samples = decays("a ~ dexp(1) T(b,)  b ~ dexp(1)", mean, truth, "a", {"a": 1, "b": 0.1})
    assert samples.converged and samples["a"].min() > 0.5

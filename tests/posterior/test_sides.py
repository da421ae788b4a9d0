"""The factors of the density know prior from likelihood, and add up to the whole of each."""

import numpy as np
import pytest
from scipy import stats

import pybugs
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.parts import Side


def totals(text, data, state):
    posterior = pybugs.loads(f"model {{ {text} }}", data).posterior
    factors = Evaluator(posterior.graph, posterior.factors, posterior.leaves)(np.array(state, float))
    return [factors[posterior.sides() == side].sum() + posterior.constants[side] for side in Side]


def test_the_prior_has_its_jacobian_and_the_likelihood_its_censored_values():
    text = "rate ~ dgamma(3, 2)  for (i in 1:3) { t[i] ~ dweib(2, rate) C(c[i], ) }  n ~ dpois(4)"
    rate, data = 1.5, {"t": [1, 0.5, np.nan], "c": [0, 0, 2], "n": 3}
    times = stats.weibull_min(2, scale=rate**-0.5)
    prior = stats.gamma.logpdf(rate, 3, scale=0.5) + np.log(rate)
    likelihood = times.logpdf([1, 0.5]).sum() + times.logsf(2) + stats.poisson.logpmf(3, 4)
    assert totals(text, data, [np.log(rate)]) == pytest.approx([prior, likelihood, 0])


def test_the_remainder_of_an_observed_sum_is_likelihood():
    found = totals("a ~ dpois(2)  b ~ dpois(2)  y ~ dsum(a, b)", {"y": 5}, [1])
    assert found == pytest.approx([*stats.poisson.logpmf([1, 4], 2), 0])


def test_a_partly_observed_vector_is_both():
    found = totals("y[1:2] ~ dmnorm(c(0, 0), T)", {"y": [1, np.nan], "T": np.eye(2)}, [2])
    assert found == pytest.approx([0, 0, stats.norm.logpdf([1, 2]).sum()])

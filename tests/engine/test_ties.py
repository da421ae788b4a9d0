"""What a model compares or reports has the digits that its text gives, whether an input is data or a draw."""

import numpy as np
import pytest
from scipy import special

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
COUNTS = {"y": [1, 3, 0, 2], "E": [1.3, 2.1, 0.7, 1.9]}


def draws(statements, monitor, count=400, **data):
    samples = pybugs.loads(f"model {{\n{statements}\n}}", data).sample(count, burnin=100, monitor=monitor, seed=1)
    return [samples[name][0] for name in monitor]


@pytest.mark.parametrize(
    "discrepancy",
    [
        "(# - mu[i]) / sqrt(mu[i])",
        "pow(# - mu[i], 2) / (mu[i] + 0.5)",
        "pow(sqrt(#) - sqrt(mu[i]), 2)",
        "2 * (# * log(# / mu[i]) - (# - mu[i]))",
        "abs(# / E[i] - th) * 0.1 + pow(# / 3, th) / 7",
        "-2 * logdensity.pois(#, mu[i])",
        "deviance(y[i], #)",
    ],
)
def test_a_replicate_that_equals_the_data_has_their_discrepancy(discrepancy):
    model = f"""th ~ dgamma(1, 1)
    for (i in 1:4) {{
      mu[i] <- th * E[i]; y[i] ~ dpois(mu[i]); r[i] ~ dpois(mu[i])
      d[i] <- {discrepancy.replace("#", "y[i]")}; d.rep[i] <- {discrepancy.replace("#", "r[i]")}
      tie[i] <- equals(d.rep[i], d[i]) * step(d.rep[i] - d[i]) * step(d[i] - d.rep[i])
    }}
    fit <- sum(d[]); fit.rep <- sum(d.rep[])"""
    r, tie, fit, fit_rep = draws(model, ["r", "tie", "fit", "fit.rep"], 8000, **COUNTS)
    same = r == COUNTS["y"]
    assert tie[same].all() and same.all(1).sum() > 5
    np.testing.assert_array_equal(fit[same.all(1)], fit_rep[same.all(1)])


def test_a_long_sum_of_data_equals_the_sum_of_equal_draws():
    model = """for (i in 1:300) { one[i] ~ dbern(1); v[i] <- one[i] * x[i] }
    same <- equals(sum(v[]), sum(x[])) + equals(mean(v[]), mean(x[])) + equals(sd(v[]), sd(x[]))
            + equals(inprod(v[], x[]), inprod(x[], x[]))"""
    assert (draws(model, ["same"], 5, x=np.random.default_rng(0).normal(size=300))[0] == 4).all()


def test_treatments_that_are_switched_off_tie_for_best():
    model = """base ~ dunif(0.1, 0.9); w ~ dnorm(base, 9)
    for (k in 1:3) {
      on[k] ~ dbern(0.3); b[k] ~ dexp(1); seen[k] ~ dnorm(effect[k], 1)
      effect[k] <- (base * 0.3 + on[k] * b[k] + 0.7) / 3
      best[k] <- equals(effect[k], max(effect[])); place[k] <- rank(effect[], k)
    }
    null <- equals(effect[1], (base * 0.3 + 0.7) / 3)"""
    on, best, place, null = draws(model, ["on", "best", "place", "null"], w=0.4, seen=[0.1, 0.3, 0.2])
    none = ~on.any(1)
    assert none.sum() > 50 and best[none].all() and (place[none] == 3).all()
    np.testing.assert_array_equal(null, 1 - on[:, 0])


def test_reported_values_and_jumps_are_those_of_the_text():
    model = """k ~ dpois(20); x ~ dunif(2, 7); s ~ dgamma(2, 1); y ~ dnorm(x / 3 + trunc(k * 0.1 * 10), s)
    v <- (x - 0.3) * 0.7 / s + 0.1 * k - x / 3 + 1
    whole <- trunc(k * 0.7 / 0.7); near <- round(k * 0.1 + 0.2 - 0.2); picked <- q[trunc(k / 49 * 49) + 1]"""
    k, x, s, v, whole, near, picked = draws(
        model, ["k", "x", "s", "v", "whole", "near", "picked"], y=22, q=np.arange(200)
    )
    np.testing.assert_array_equal(v, (x - 0.3) * 0.7 / s + 0.1 * k - x / 3 + 1)
    np.testing.assert_array_equal(whole, np.trunc(k * 0.7 / 0.7))
    np.testing.assert_array_equal(near, np.floor(k * 0.1 + 0.2 - 0.2 + 0.5))
    np.testing.assert_array_equal(picked, np.trunc(k / 49 * 49))


def test_a_comparison_inside_a_distribution_sees_the_text():
    (k,) = draws("k ~ dcat(p[]); one ~ dbern((k * 0.1 + 0.2) / 3 == (m * 0.1 + 0.2) / 3)", ["k"], p=[1] * 9, m=7, one=1)
    assert (k == 7).all()


def test_a_reported_value_survives_overflow_and_underflow():
    model = """x ~ dnorm(0, 1.0E-6); e ~ dnorm(x, 1.0E-6); p <- exp(x) / (1 + exp(x)); back <- logit(ilogit(x))"""
    x, p, back = draws(model, ["x", "p", "back"], e=0)
    np.testing.assert_allclose(p, special.expit(x), atol=1e-15)
    far = np.abs(x) > 40
    assert np.abs(x).max() > 800
    np.testing.assert_allclose(back[far], x[far])


@pytest.mark.parametrize(
    "zero",
    ["pow(z * x, 1.5)", "pow(max(z - 0.5, 0), x)", "exp(x * log(z))", "ilogit(log(z * x))", "1 / (1 + x / z)"],
)
def test_a_formula_that_can_be_zero_is_not_taken_for_positive(zero):
    z, dry = draws(f"z ~ dbern(0.5); x ~ dgamma(2, 1); dry <- step(-{zero}); y ~ dnorm(dry, x)", ["z", "dry"], y=0.5)
    np.testing.assert_array_equal(dry, 1 - z)
    assert 0.3 < z.mean() < 0.7

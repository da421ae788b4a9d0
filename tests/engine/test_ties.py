"""What a model compares or reports has the digits that its text gives, whether an input is data or a draw."""

import numpy as np
import pytest
from scipy import special, stats

import pybugs
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import BugsError

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
COUNTS = {"y": [1, 3, 0, 2], "E": [1.3, 2.1, 0.7, 1.9]}


def draws(statements, monitor, count=400, **data):
    model = pybugs.loads(f"model {{\n{statements}\n}}", data, dialect="bugs")
    samples = model.sample(count, burnin=100, monitor=monitor, seed=1)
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


@pytest.mark.parametrize(
    ("statements", "odds"),
    [
        ("y ~ dnorm(0, z * 1.0E-6 + (1 - z) * 1.0E12)", 1e-9),
        ("y ~ dnorm(0, z * 0.01 + (-z + 1) * 1.0E16)", 1e-9),
        ("y ~ dnorm(0, 1); one <- 1; one ~ dbern(z * 1.0E-20 + (1 - z) * 0.5)", 2e-20),
        ("y ~ dpois(min(2 + (1 - z) * 1.0E20, 5))", np.exp(3)),
        ("y ~ dpois(2 * z + (1 - z) * 1.0E20 * equals(z, 1))", np.exp(-2)),
        ("x ~ dnorm(0, 1); y ~ dbern(ilogit(x + 1.0E20 * (z - 1)))", 0.5),
        ("x ~ dnorm(0, 1); y ~ dbern(1 - ilogit(x + 1.0E20 * z))", 2),
    ],
)
def test_a_switch_keeps_the_smaller_of_two_very_different_values(statements, odds):
    """Another observation makes the odds even."""
    (z,) = draws(f"z ~ dbern(0.5); w ~ dnorm(z, 1); {statements}", ["z"], 2000, y=0, w=0.5 - np.log(odds))
    assert abs(z.mean() - 0.5) < 4.5 * 0.5 / np.sqrt(z.size)


@pytest.mark.parametrize(
    "mean",
    [
        "sqrt(1 - min(exp(x), 99) / exp(x))",
        "pow(pow(3 * exp(x), 2) - pow(min(3 * exp(x), 99), 2), 1.5)",
        "max(0.3 * x + 0.1, -9) - (0.3 * x + 0.1)",
        "(abs(x * 0.3) - x * 0.3) * 0.7",
    ],
)
def test_a_difference_that_is_exactly_zero_is_not_rounded_below_it(mean):
    model = pybugs.loads(f"model {{ x ~ dunif(1, 2); m <- {mean}; y[1] ~ dpois(m); y[2] ~ dpois(x) }}", {"y": [0, 1]})
    posterior = model.posterior
    evaluate = Evaluator(posterior.graph, posterior.values["m"], posterior.leaves)
    assert not evaluate(np.linspace(-2, 2, 200)[:, None]).any()


def test_a_switched_off_root_is_left_out():
    model = (
        "t ~ dnorm(0, 1); z ~ dbern(0.5); m <- (1 - z) * sqrt(t) + exp(log((1 - z) * sqrt(t))); y ~ dnorm(m, 1.0E-9)"
    )
    z, m = draws(model, ["z", "m"], 4000, y=0)
    assert not m[z == 1].any()
    assert abs(z.mean() - 2 / 3) < 4.5 * stats.sem(z.reshape(40, -1).mean(1))


def test_an_unknown_subscript_is_forgiven_its_rounding_as_a_known_one_is():
    k, picked = draws(
        "k ~ dcat(q[]); picked <- q[k * 0.1 * 10]; y ~ dnorm(picked, 1)", ["k", "picked"], q=[1, 2, 3], y=3
    )
    assert (k == 3).mean() > 0.5
    np.testing.assert_array_equal(picked, k)
    with pytest.raises(BugsError, match="not always a whole number"):
        draws("k ~ dcat(q[]); y ~ dnorm(q[0.5 * (k - 1) + 1], 1)", ["k"], q=[1, 2, 3], y=3)


def test_an_infinite_density_does_not_outweigh_an_impossible_value():
    (on,) = draws("m ~ dnorm(0, 1); w ~ dgamma(6, 3); on ~ dbern(0.7); y ~ dunif(m - on * w, m + on * w)", ["on"], y=1)
    assert on.all()

"""Effects that are integrated out, and restated leaves, against quadrature."""

import numpy as np
import pytest
from monte_carlo import LIMIT, error_of
from planned import is_planned
from scipy import special, stats

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


def midpoints(lo, hi, count):
    return lo + (hi - lo) * (np.arange(count) + 0.5) / count


def sampled(text, data, words, monitor, draws=20_000):
    model = pybugs.loads(f"model {{ {text} }}", data)
    assert is_planned(model, words)
    return model.sample(draws, monitor=monitor, seed=1)


def assert_mean(draws, values, weights):
    draws = np.asarray(draws).reshape(-1)
    assert error_of(draws) < 0.03 * draws.std()
    assert abs(draws.mean() - (values * weights).sum() / weights.sum()) < LIMIT * error_of(draws)


@pytest.mark.parametrize("level", [0.0, 1e7])
def test_short_series_written_in_innovations(level):
    """Far from zero, a margin taken as a difference of sums of squares would lose every digit."""
    y = np.random.default_rng(1).normal(size=(6, 9)).cumsum(1)
    text = """for (k in 1:6) { x[k, 1] ~ dnorm(level, 1)  a[k] ~ dunif(0, 3)  b[k] ~ dunif(0, 3)
        for (t in 2:9) { e[k, t] ~ dnorm(0, pow(a[k], -2))  x[k, t] <- x[k, t - 1] + e[k, t] }
        for (t in 1:9) { y[k, t] ~ dnorm(x[k, t], pow(b[k], -2)) } }"""
    samples = sampled(text, {"y": y + level, "level": level}, "then a normal draw", ["a[2]", "b[2]", "x[2,9]"])
    a, b = np.meshgrid(midpoints(0, 3, 90), midpoints(0, 3, 90))
    states = 1 + a[..., None, None] ** 2 * np.minimum.outer(np.arange(9), np.arange(9))
    covariance = states + b[..., None, None] ** 2 * np.eye(9)
    solved = np.linalg.inv(covariance) @ y[1]
    weights = np.exp(-0.5 * solved @ y[1]) / np.sqrt(np.linalg.det(covariance))
    assert_mean(samples["a[2]"], a, weights)
    assert_mean(samples["b[2]"], b, weights)
    assert_mean(samples["x[2,9]"] - level, (states[..., -1, :] * solved).sum(-1), weights)


def test_a_switch_that_takes_an_effect_out_of_the_likelihood():
    y = np.array([0.1, 2.5, -0.4, 3.0, 0.0])
    text = """s ~ dunif(0, 2)  m ~ dunif(0, 4)  for (i in 1:5) { z[i] ~ dbern(0.3)  u[i] ~ dnorm(0, pow(s, -2))
        w[i] ~ dnorm(m, pow(s, -2))  y[i] ~ dnorm(u[i] + z[i] * w[i], 4) }"""
    samples = sampled(text, {"y": y}, "then a normal draw", ["s", "z[1]", "w[1]"])
    s, m = np.meshgrid(midpoints(0, 2, 200), midpoints(0, 4, 200))
    off = 0.7 * stats.norm.pdf(y[:, None, None], 0, np.sqrt(s**2 + 0.25))
    on = 0.3 * stats.norm.pdf(y[:, None, None], m, np.sqrt(2 * s**2 + 0.25))
    weights, chance = (off + on).prod(0), on[0] / (off + on)[0]
    assert_mean(samples["s"], s, weights)
    assert_mean(samples["z[1]"], chance, weights)
    assert_mean(samples["w[1]"], m + chance * s**2 / (2 * s**2 + 0.25) * (y[0] - m), weights)


def test_moving_limits_that_the_data_push_against():
    text = "a ~ dunif(0, 1)  c ~ dunif(-a, 1 - a) I(, 0.6)  y ~ dnorm(c - a / 2, 25)"
    samples = sampled(text, {"y": 0.8}, "share of its range", ["a", "c"])
    a, c = np.meshgrid(midpoints(0, 1, 1500), midpoints(-1, 0.6, 2400))
    weights = (c > -a) * np.clip((1 - a - c) * 1500 + 0.5, 0, 1) * stats.norm.pdf(0.8, c - a / 2, 0.2)
    assert_mean(samples["a"], a, weights)
    assert_mean(samples["c"], c, weights)


def test_limits_in_a_hierarchy_are_left_alone():
    text = "model { b ~ dgamma(2, 1)  for (i in 1:3) { c[i] ~ dunif(0, b)  y[i] ~ dnorm(c[i], 100) } }"
    assert not is_planned(pybugs.loads(text, {"y": [1, 2, 3]}), "restated")


def test_series_that_multiply_and_may_change_sign():
    y = np.tile([0.5, -0.3, 0.6], (6, 1))
    text = """for (k in 1:6) { x[k, 1] ~ dnorm(0, 1) T(0,)  s[k] ~ dunif(0.2, 2)
        for (t in 2:3) { f[k, t] ~ dnorm(1, 1)  x[k, t] <- x[k, t - 1] * f[k, t] }
        for (t in 1:3) { y[k, t] ~ dnorm(x[k, t], pow(s[k], -2)) } }"""
    samples = sampled(text, {"y": y}, "standardised steps", ["s[1]", "x[1,1]", "f[1,2]"])
    s, x, f = np.meshgrid(midpoints(0.2, 2, 60), midpoints(0, 4, 100), midpoints(-4, 6, 200))
    weights = stats.norm.pdf(x) * stats.norm.pdf(f, 1) * stats.norm.pdf(0.5, x, s) * stats.norm.pdf(-0.3, x * f, s)
    weights *= stats.norm.pdf(0.6, x * f, np.hypot(s, x * f))
    for name, values in (("s[1]", s), ("x[1,1]", x), ("f[1,2]", f)):
        assert_mean(samples[name], values, weights)


@pytest.mark.parametrize("scale", [1.0, 1e6])
def test_exponential_effects_that_may_be_nothing_beside_the_noise(scale):
    """On the large scale, the Gaussian's peak lies millions of sds beyond the limit."""
    y = np.random.default_rng(2).normal(0.7, 1, 12)
    text = "r ~ dgamma(2, 1)  for (i in 1:12) { u[i] ~ dexp(r)  y[i] ~ dnorm(u[i], pow(scale, -2)) }"
    samples = sampled(text, {"y": y * scale, "scale": scale}, "then a normal draw", ["r", "u[1]"])
    r, u = midpoints(0, 20, 2000), midpoints(0, 9, 4000)[:, None]
    weights = stats.gamma.pdf(r, 2)
    if scale == 1:
        weights *= stats.exponnorm.pdf(y[:, None], 1 / r).prod(0)
        given = np.exp(-r * u) * stats.norm.pdf(y[0], u)
        assert_mean(samples["u[1]"], (u * given).sum(0) / given.sum(0), weights)
    else:
        assert_mean(samples["u[1]"] * samples["r"], 1, weights)
    assert_mean(samples["r"], r, weights)


def test_rankings_with_a_noise_for_each_judge():
    """Given the middle one of three impressions, the other two are independent."""
    item = np.array([[1, 2, 3]] * 3 + [[2, 1, 3], [1, 3, 2], [3, 1, 2]])
    text = """worth[1] <- 0  worth[2] ~ dnorm(0, 1)  worth[3] <- 1  s ~ dunif(0, 3)
        for (i in 1:6) { for (k in 1:3) { x[i, k] ~ dnorm(worth[item[i, k]], pow(s * noise[i], -2)) }
        for (k in 2:3) { above[i, k] ~ dbern(step(x[i, k] - x[i, k - 1])) } }"""
    noise, above = np.array([0.1, 1, 1, 1, 2, 2]), np.tile([np.nan, 1, 1], (6, 1))
    samples = sampled(text, {"item": item, "above": above, "noise": noise}, "standardised steps", ["worth[2]", "s"])
    w, s = np.meshgrid(midpoints(-2, 3, 150), midpoints(0, 3, 90))
    worth, weights, z = [0 * w, w, 0 * w + 1], stats.norm.pdf(w), stats.norm.ppf(midpoints(0, 1, 100))[:, None, None]
    for (low, middle, high), sd in zip(item - 1, noise[:, None, None] * s, strict=True):
        below, beyond = z + (worth[middle] - worth[low]) / sd, (worth[high] - worth[middle]) / sd - z
        weights *= (special.ndtr(below) * special.ndtr(beyond)).mean(0)
    assert_mean(samples["worth[2]"], w, weights)
    assert_mean(samples["s"], s, weights)


def test_a_multiplier_that_a_switch_can_make_zero_is_left_alone():
    text = """model { z ~ dbern(0.5)  c ~ dexp(1)  t ~ dgamma(2, 2)
        for (j in 1:12) { u[j] ~ dnorm(0, t)  y[j] ~ dpois(exp(z * c * u[j])) } }"""
    assert not is_planned(pybugs.loads(text, {"y": np.arange(12) % 3}), "restated")


@pytest.mark.parametrize("prior", ["dnorm(0, 1)", "dunif(0, 3)"])
def test_a_multiplier_that_starts_at_zero(prior):
    y = np.array([3, 5, 9, 4, 6, 2])
    text = f"c ~ {prior}  t ~ dgamma(3, 3)  for (j in 1:6) {{ u[j] ~ dnorm(0, t)  y[j] ~ dbin(ilogit(c * u[j]), 10) }}"
    model = pybugs.loads(f"model {{ {text} }}", {"y": y}, [{"c": 0}])
    assert is_planned(model, "multiplier")
    samples = model.sample(20_000, monitor=["c", "u[3]"], seed=1)
    c, t = np.meshgrid(midpoints(0, 3 if "unif" in prior else 5, 150), midpoints(0, 6, 120))
    effect = np.linspace(-7, 7, 141)[:, None, None] * c / np.sqrt(t)
    masses = [stats.binom.pmf(k, 10, special.expit(effect)) * stats.norm.pdf(effect * np.sqrt(t) / c) for k in y]
    weights = np.prod(np.sum(masses, 1), 0) * stats.gamma.pdf(3 * t, 3) * (1 if "unif" in prior else stats.norm.pdf(c))
    assert_mean(abs(samples["c"]), c, weights)
    assert_mean(samples["c"] * samples["u[3]"], (masses[2] * effect).sum(0) / masses[2].sum(0), weights)


def test_a_plate_that_leans_on_its_limit_beside_states_that_are_summed_out():
    y = np.arange(12) % 3 * 2
    text = """c ~ dnorm(0, 1)  for (j in 1:12) { u[j] ~ dnorm(0, 1) T(, 0.2)  z[j] ~ dbern(0.7)
        y[j] ~ dbin(z[j] * ilogit(u[j] + c), 5) }"""
    samples = sampled(text, {"y": y}, "restated in logs", ["c", "u[3]", "z[1]"])
    c, u = midpoints(-5, 5, 300), midpoints(-6, 0.2, 600)[:, None]
    present = 0.7 * stats.binom.pmf(y[:, None, None], 5, special.expit(u + c)) * stats.norm.pdf(u)
    masses = present.sum(1) + 0.3 * (y == 0)[:, None] * stats.norm.pdf(u).sum()
    weights = masses.prod(0) * stats.norm.pdf(c)
    assert_mean(samples["c"], c, weights)
    assert_mean(samples["u[3]"], (present[2] * u).sum(0) / masses[2], weights)
    assert_mean(samples["z[1]"], present[0].sum(0) / masses[0], weights)


def test_the_long_ridge_on_which_every_study_is_biased():
    """There the data fix only m + shift. It holds a few percent of the mass, and much of the variance."""
    y = np.array([-1.0, -0.9, -0.2, -1.1, 0.1, -0.8, -1.2, -0.9])
    text = """m ~ dnorm(0, 0.01)  shift ~ dunif(0, 10)  q ~ dbeta(1, 1)  for (i in 1:8) { z[i] ~ dbern(q)
        u[i] ~ dnorm(m, 100)  w[i] ~ dnorm(shift, 100)  y[i] ~ dnorm(u[i] + z[i] * w[i], 25) }"""
    samples = sampled(text, {"y": y}, "Gaussian block", ["m"], 40_000)
    m, shift, q = np.meshgrid(midpoints(-12, 1, 325), midpoints(0, 10, 250), midpoints(0, 1, 40), sparse=True)
    weights = stats.norm.pdf(m, 0, 10)
    for datum in y:
        off, on = stats.norm.pdf(datum, m, 0.05**0.5), stats.norm.pdf(datum, m + shift, 0.06**0.5)
        weights = weights * ((1 - q) * off + q * on)
    assert_mean(samples["m"], m, weights)
    assert_mean(1.0 * (samples["m"] < -3), m < -3, weights)

"""Models that break what a move or a rewrite would like to assume, against exact answers."""

import itertools

import numpy as np
import pytest
from monte_carlo import LIMIT, misses, moments
from scipy import special, stats

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


def run(text, data, monitor, draws=40_000, **options):
    samples = pybugs.loads(f"model {{ {text} }}", data).sample(draws, monitor=monitor, seed=5, **options)
    assert not getattr(samples.run, "plain", False), "the audit had to step in"
    return samples


def grid(lo, hi, count=2000):
    return lo + (hi - lo) * (np.arange(count) + 0.5) / count


@pytest.mark.parametrize("slope", [-0.3, 0.0, 0.3])
def test_a_density_that_rises_falls_or_is_flat_between_limits(slope):
    text = "x ~ dunif(0, 10)  w ~ dgamma(4, 4)  m <- w * (4 + slope * x)  y ~ dpois(m)"
    x, w = grid(0, 10)[:, None], grid(0, 5)
    exact = moments(x, 3 * np.log(w) - 4 * w - w * (4 + slope * x))
    assert misses(run(text, {"y": 0, "slope": slope}, "x")["x"], *exact) < LIMIT


def test_the_sd_of_effects_about_a_bounded_mean():
    y = np.array([1.2, 0.4, 1.9, 0.1, 1.0, 1.6])
    text = """mu ~ dunif(-20, 0)  sd ~ dunif(0, 6)
              for (i in 1:6) { u[i] ~ dnorm(mu, pow(sd, -2))  y[i] ~ dnorm(u[i], 1) }"""
    mu, sd = grid(-20, 0)[:, None], grid(0, 6, 600)
    log_density = stats.norm.logpdf(y[:, None, None], mu, np.hypot(sd, 1)).sum(0)
    assert misses(run(text, {"y": y}, "sd")["sd"], *moments(sd, log_density)) < LIMIT


def test_a_uniform_coefficient_follows_its_prior_while_it_is_switched_off():
    x = np.linspace(-1, 1, 6)
    text = "b ~ dunif(-2, 4)  z ~ dbern(0.5)  for (i in 1:6) { y[i] ~ dnorm(z * b * x[i], 1) }"
    b, z = grid(-2, 4)[:, None], np.array([0, 1])
    log_density = -0.5 * np.square(0.5 - z * b) * (x @ x)
    samples = run(text, {"x": x, "y": 0.5 * x}, ["b", "z"])
    assert misses(samples["b"], *moments(b, log_density)) < LIMIT
    assert misses(samples["z"], *moments(z, log_density)) < LIMIT


def test_a_density_that_is_convex_between_limits():
    text = "x ~ dunif(-1, 2)  zero <- 0  cost <- 10 - x * x + x  zero ~ dpois(cost)"
    x = grid(-1, 2)
    assert misses(run(text, {}, "x")["x"], *moments(x, x * x - x)) < LIMIT


def _log_marginal(y, scales):
    """Of an AR(1) level with these innovation sds, seen with unit noise."""
    lags = np.subtract.outer(np.arange(y.size), np.arange(y.size))
    root = np.where(lags >= 0, 0.8 ** np.abs(lags), 0) * scales
    return stats.multivariate_normal(cov=root @ root.T + np.eye(y.size)).logpdf(y)


SERIES = """level[1] ~ dnorm(0, 1)  for (t in 1:50) { y[t] ~ dnorm(level[t], 1) }
            for (t in 2:50) { e[t] ~ dnorm(0, 1)  level[t] <- 0.8 * level[t - 1] + STEP }"""


def test_innovations_that_a_switch_turns_off():
    y = np.random.default_rng(2).normal(0, 1.1, 50)
    samples = run(SERIES.replace("STEP", "z * 0.2 * e[t]") + " z ~ dbern(0.5)", {"y": y}, "z", 20_000)
    log_density = np.array([_log_marginal(y, np.r_[1, np.full(49, 0.2 * z)]) for z in (0, 1)])
    assert misses(samples["z"], *moments(np.arange(2), log_density)) < LIMIT


def test_an_innovation_that_enters_its_step_twice():
    y, a = np.random.default_rng(2).normal(0, 1.3, 50), grid(0, 1, 100)
    text = SERIES.replace("STEP", "a * e[t] + b * e[t]") + " a ~ dunif(0, 1)  b <- a * a"
    log_density = np.array([_log_marginal(y, np.r_[1, np.full(49, x + x * x)]) for x in a])
    assert misses(run(text, {"y": y}, "a", 20_000)["a"], *moments(a, log_density)) < LIMIT


def test_a_dirichlet_under_a_constraint_on_one_log_ratio():
    text = "p[1:3] ~ ddirch(a[])  y[1:3] ~ dmulti(p[], 9)  one ~ dbern(step(log(p[2] / p[3]) - 0.2))"
    p, q = grid(0, 1, 1500)[:, None], grid(0, 1, 1500)  # p[1], and the share of the rest that is p[2]
    log_density = (
        stats.beta.logpdf(p, 4, 8) + stats.beta.logpdf(q, 2, 6) + np.where(special.logit(q) >= 0.2, 0, -np.inf)
    )
    samples = run(text, {"a": [1, 1, 1], "y": [3, 1, 5], "one": 1}, "p")
    assert misses(samples["p[2]"], *moments((1 - p) * q, log_density)) < LIMIT


@pytest.mark.parametrize(("score", "rate"), [(23, 2.0), (900, 60.0)])
def test_a_weighted_total_keeps_all_its_solutions(score, rate):
    text = "a ~ dpois(r)  b ~ dpois(r)  c ~ dpois(r)  pa <- 3 * a  pb <- 5 * b  pc <- 7 * c  s ~ dsum(pa, pb, pc)"
    a, b = np.arange(301)[:, None], np.arange(181)
    c, left = np.divmod(score - 3 * a - 5 * b, 7)
    log_density = sum(stats.poisson.logpmf(x, rate) for x in (a, b, c)) + np.where(left, -np.inf, 0)
    samples = run(text, {"s": score, "r": rate}, "a", 200_000)
    assert misses(samples["a"], *moments(a, log_density)) < LIMIT


@pytest.mark.parametrize("size", [1, 30])
def test_the_rows_of_a_table_with_known_column_totals(size):
    p, q, totals = [0.2, 0.3, 0.5], [0.6, 0.3, 0.1], size * np.array([5, 3, 4])
    text = "x[1:3] ~ dmulti(p[], n)  w[1:3] ~ dmulti(q[], m)  for (k in 1:3) { s[k] ~ dsum(x[k], w[k]) }"
    rows = np.array([(i, j, 7 * size - i - j) for i in range(totals[0] + 1) for j in range(totals[1] + 1)])
    rows = rows[(rows[:, 2] >= 0) & (rows[:, 2] <= totals[2])]
    log_density = stats.multinomial.logpmf(rows, 7 * size, p) + stats.multinomial.logpmf(totals - rows, 5 * size, q)
    samples = run(text, {"p": p, "q": q, "s": totals, "n": 7 * size, "m": 5 * size}, "x")
    assert misses(samples["x[1]"], *moments(rows[:, 0], log_density)) < LIMIT


def test_switches_of_which_exactly_four_are_on():
    odds = np.linspace(-2, 2, 16)
    text = "for (i in 1:16) { z[i] ~ dbern(ilogit(odds[i])) }  one ~ dbern(equals(sum(z[]), 4))"
    sets = np.array(list(itertools.combinations(range(16), 4)))
    samples = run(text, {"odds": odds, "one": 1}, "z[14]")
    assert misses(samples["z[14]"], *moments((sets == 13).any(1), odds[sets].sum(1))) < LIMIT


@pytest.mark.parametrize("width", [0.5, 0.03])
def test_no_impossible_state_is_stored_below_a_cut(width):
    text = """a ~ dnorm(0, 0.25)  w ~ dnorm(a, 0.25)  b ~ dflat()  true <- cut(a) + b
              for (i in 1:2) { y[i] ~ dunif(true - width, true + width) }"""
    true = run(text, {"w": 0, "y": [1, 1 + width], "width": width}, "true", 2000)["true"]
    assert true.min() >= 1 - 1e-9 and true.max() <= 1 + width + 1e-9
    assert misses(true, 1 + width / 2, width / 12**0.5) < LIMIT


@pytest.mark.parametrize("mean", ["1 + d", "1 + d * log(dose)", "2 - (1 - d)", "-e + w"])
def test_real_counts_that_are_all_zero_keep_a_mean_of_at_least_zero(mean):
    text = f"d ~ dnorm(0, 1)  e <- -d  w <- 1 + 1.0E-300 * d  m <- {mean}  for (i in 1:2) {{ y[i] ~ dpois(m) }}"
    d = grid(-1, 6)
    assert misses(run(text, {"y": [0, 0], "dose": np.e}, "d")["d"], *moments(d, -d * d / 2 - 2 * d)) < LIMIT


@pytest.mark.parametrize(
    ("statements", "data"),
    [
        ("y <- 0  y ~ dpois(2 * d)", {}),
        ("zeros ~ dpois(2 * d)", {"zeros": 0}),
        ("ll <- -2 * d  phi <- -ll  y ~ dpois(phi)", {"y": 0}),
        ("phi <- 3 - log(exp(-2 * d))  y ~ dpois(phi)", {"y": 0}),
    ],
)
def test_the_zeros_trick_may_have_a_negative_mean(statements, data):
    assert misses(run(f"d ~ dnorm(0, 1)  {statements}", data, "d")["d"], -2, 1) < LIMIT


@pytest.mark.parametrize(("mean", "chance"), [(40, 0.03), (700, 0.002)])
def test_a_count_crosses_the_gap_between_absent_and_abundant(mean, chance):
    text = """psi ~ dunif(0, 1)
              for (i in 1:12) { z[i] ~ dbern(psi)  n[i] ~ dpois(z[i] * mean)  y[i] ~ dbin(chance, n[i]) }"""
    y, psi = np.r_[np.zeros(8), 1, 2, 1, 3], grid(0, 1)
    log_density = 4 * np.log(psi) + 8 * np.log(1 - psi + psi * np.exp(-mean * chance))
    samples = run(text, {"y": y, "mean": mean, "chance": chance}, "psi", 60_000)
    assert misses(samples["psi"], *moments(psi, log_density)) < LIMIT


def test_a_cut_between_two_elements_of_one_array():
    text = """for (j in 1:2) { m[j] ~ dnorm(0, 1) }  y ~ dnorm(m[1], 1)  w ~ dnorm(m[2] + cut(m[1]), 2)
              total <- m[1] + m[2]"""
    # m[2] is 2 (w - m[1]) / 3, with variance 1 / 3.
    assert misses(run(text, {"y": 1, "w": -1}, "total")["total"], -0.5, (0.5 / 9 + 1 / 3) ** 0.5) < LIMIT


def test_a_count_below_a_cut_switch():
    text = "z ~ dbern(0.5)  w ~ dnorm(z, 1)  n ~ dpois(5 * cut(z))  y ~ dnorm(n, 0.1)"
    n = np.arange(40)
    on = stats.poisson.pmf(n, 5) * stats.norm.pdf(2, n, 10**0.5)
    exact = moments(n, np.log(on / on.sum() + (n == 0)))
    assert misses(run(text, {"y": 2, "w": 0.5}, "n", 10_000)["n"], *exact) < LIMIT


@pytest.mark.parametrize("sampler", [{}, {"a": "slice"}, {"a": "metropolis", "b": "metropolis"}])
def test_tied_counts_move_whatever_their_updates(sampler):
    text = "a ~ dpois(2)  b ~ dpois(6)  one ~ dbern(equals(a + b, 12))"
    assert misses(run(text, {"one": 1}, "a", sampler=sampler)["a"], 3, 1.5) < LIMIT


def test_switches_above_counts_that_are_too_entangled_to_sum_out():
    text = """for (i in 1:14) { z[i] ~ dbern(0.5)  n[i] ~ dpois(20 * z[i])  y[i] ~ dbin(0.02, n[i]) }
              on <- sum(z[])  w ~ dnorm(on, 0.05)"""
    on = np.arange(15)
    log_density = stats.binom.logpmf(on, 14, 0.5) - 0.4 * on - 0.025 * (on - 5) ** 2
    assert misses(run(text, {"y": np.zeros(14), "w": 5}, "on", 100_000)["on"], *moments(on, log_density)) < LIMIT


def test_a_precision_that_a_switch_would_make_infinite_is_impossible():
    text = "on ~ dbern(0.5)  for (j in 1:3) { u[j] ~ dnorm(0, pow(on * 2, -2))  y[j] ~ dnorm(u[j], 1) }"
    assert run(text, {"y": [0, 0, 0]}, "on", 2000, chains=4)["on"].min() == 1


@pytest.mark.parametrize("count", ["dpois(6 * z[s])", "dbin(0.015 * z[s], 400)"])
@pytest.mark.parametrize("sites", [1, 5])
def test_a_site_is_absent_though_all_its_counts_must_be_zero_at_once(count, sites):
    text = f"""for (s in 1:{sites}) {{ z[s] ~ dbern(0.5)
                 for (i in 1:4) {{ n[s, i] ~ {count}  y[s, i] ~ dbin(0.03, n[s, i]) }} }}"""
    samples = run(text, {"y": np.zeros((sites, 4))}, "z[1]")
    assert misses(samples["z[1]"], *moments(np.arange(2), np.array([0, -4 * 0.18]))) < LIMIT


@pytest.mark.parametrize(
    ("effect", "chance"),
    [("dnorm(0, 1 + 99 * z)", "ilogit(u[j])"), ("dbeta(2 + 48 * z, 2 + 48 * z)", "u[j]")],
)
def test_a_switch_on_the_spread_of_a_plate(effect, chance):
    """Each datum has even chances under both spreads."""
    text = f"z ~ dbern(0.3)  for (j in 1:20) {{ u[j] ~ {effect}  w[j] ~ dbern({chance}) }}"
    assert misses(run(text, {"w": np.resize([1, 0], 20)}, "z")["z"], 0.3, 0.21**0.5) < LIMIT


def test_a_switch_on_the_spread_of_effects_that_the_data_inform():
    y, u = np.resize([6, 10, 14, 11, 9, 12], 30), np.linspace(-6, 6, 2001)[:, None]
    text = "z ~ dbern(0.5)  for (j in 1:30) { u[j] ~ dnorm(0, 4 + 396 * z)  y[j] ~ dbin(ilogit(u[j]), 20) }"
    likelihood = stats.binom.pmf(y, 20, special.expit(u))
    log_density = np.array([np.log((likelihood * stats.norm.pdf(u, 0, sd)).sum(0)).sum() for sd in (0.5, 0.05)])
    assert misses(run(text, {"y": y}, "z", 200_000)["z"], *moments(np.arange(2), log_density)) < LIMIT


def test_a_total_that_is_not_observed_follows_its_terms():
    text, t = "a ~ dpois(2)  b ~ dpois(2)  t ~ dsum(a, b)  y ~ dnorm(t, 1)", np.arange(40)
    assert misses(run(text, {"y": 6}, "t")["t"], *moments(t, stats.poisson.logpmf(t, 4) - (t - 6) ** 2 / 2)) < LIMIT


def test_the_shelf_where_a_hierarchical_sd_vanishes_is_reached():
    y, log_sd = np.resize([2.1, -2.1], 8), grid(-60, 10, 7000)
    text = """ls ~ dunif(-60, 10)  low <- step(-3 - ls)
              for (j in 1:8) { u[j] ~ dnorm(0, exp(-2 * ls))  y[j] ~ dnorm(u[j], 1) }"""
    log_density = stats.norm.logpdf(y[:, None], 0, np.sqrt(1 + np.exp(2 * log_sd))).sum(0)
    assert misses(run(text, {"y": y}, "low", 100_000)["low"], *moments(log_sd < -3, log_density)) < LIMIT


def test_the_inverse_of_a_nearly_singular_covariance_cuts_no_tail_off():
    text = """range ~ dunif(3, 10)  P[1:11, 1:11] <- inverse(S[, ])  y[1:11] ~ dmnorm(zero[], P[, ])
              for (i in 1:11) { for (j in 1:11) {
                  S[i, j] <- 9 * exp(-0.5 * pow(2 * (i - j) / range, 2)) + 1.0E-10 * equals(i, j) } }"""
    lags, ranges = np.subtract.outer(np.arange(11), np.arange(11)), grid(3, 10, 500)
    roots = np.linalg.cholesky(9 * np.exp(-2 * np.square(lags / ranges[:, None, None])) + 1e-10 * np.eye(11))
    y = roots[400] @ np.random.default_rng(0).normal(size=11)
    whitened = np.linalg.solve(roots, np.broadcast_to(y[:, None], (500, 11, 1)))[..., 0]
    log_density = -np.log(np.diagonal(roots, 0, 1, 2)).sum(1) - np.square(whitened).sum(1) / 2
    samples = run(text, {"y": y, "zero": np.zeros(11)}, "range", 20_000)
    assert misses(samples["range"], *moments(ranges, log_density)) < LIMIT

"""The paths that only constant data take (batches, sufficient statistics, deferred draws), against exact answers."""

import itertools

import numpy as np
import pytest
from monte_carlo import LIMIT, misses, moments
from scipy import special, stats

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
DRAWS = 60_000


def run(text, data, monitor, inits=None, draws=DRAWS, **options):
    model = pybugs.loads(f"model {{ {text} }}", data, inits)
    return model.sample(draws, monitor=monitor, seed=3, **options), " ".join(how for _, how in model.sampler().updates)


@pytest.mark.parametrize("start", [{"a": 0, "b": 0}, {"a": 50, "b": 0.1}])
def test_logistic_regression_on_calendar_years_from_any_start(start):
    year, y = np.arange(2001, 2013), np.array([1, 2, 2, 4, 3, 5, 6, 5, 8, 7, 9, 9])
    text = "for (i in 1:12) { y[i] ~ dbin(p[i], 10)  logit(p[i]) <- a + b * year[i] } a ~ dflat()  b ~ dflat()"
    samples, plan = run(text, {"y": y, "year": year}, "b", start)
    level, slope = np.meshgrid(np.linspace(-2, 2, 300), np.linspace(-0.2, 1, 300))
    eta = level[..., None] + slope[..., None] * (year - 2006.5)
    assert "fitted t" in plan
    assert misses(samples["b"], *moments(slope, (y * eta - 10 * np.logaddexp(0, eta)).sum(-1))) < LIMIT


def test_random_effects_through_the_neck_of_a_funnel():
    y = np.random.default_rng(0).normal(1e6, 1, (6, 5))
    text = """for (j in 1:6) { u[j] ~ dnorm(m, t)  for (i in 1:5) { y[j, i] ~ dnorm(u[j], w) } }
              m ~ dflat()  t ~ dgamma(0.001, 0.001)  w ~ dgamma(0.001, 0.001)  lt <- log(t)  lw <- log(w)"""
    samples, plan = run(text, {"y": y}, ["lt", "lw"])
    lt, lw = np.meshgrid(np.linspace(-8, 11, 500), np.linspace(-3, 3, 300))
    variance, means = np.exp(-lt) + np.exp(-lw) / 5, y.mean(1)
    log_density = 12 * lw - np.exp(lw) * np.square(y - means[:, None]).sum() / 2 - 2.5 * np.log(variance)
    log_density += -3 * means.var() / variance + 0.001 * (lt + lw - np.exp(lt) - np.exp(lw))
    assert "carries" in plan
    assert misses(samples["lt"], *moments(lt, log_density)) < LIMIT
    assert misses(samples["lw"], *moments(lw, log_density)) < LIMIT


def test_regression_with_dummies_matches_least_squares():
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(300), rng.normal(50, 5, 300), rng.random((300, 3)) < 0.3])
    y = design @ [3, 0.2, 1, 0, -1] + rng.normal(size=300)
    text = (
        "for (i in 1:300) { y[i] ~ dnorm(inprod(X[i, ], b[]), exp(l)) } for (k in 1:5) { b[k] ~ dflat() } l ~ dflat()"
    )
    samples, _ = run(text, {"y": y, "X": design}, "b")
    fit, squares = np.linalg.lstsq(design, y)[:2]
    sds = np.sqrt(squares / 293 * np.linalg.inv(design.T @ design).diagonal())
    assert max(misses(samples["b"][..., k], fit[k], sds[k]) for k in range(5)) < LIMIT


def test_multivariate_normal_data_reduce_to_their_cross_products():
    y = np.random.default_rng(2).multivariate_normal([5, -3], [[1, 0.6], [0.6, 2]], 20)
    text = (
        "for (i in 1:20) { y[i, 1:2] ~ dmnorm(m[], W[,]) } m[1] ~ dflat()  m[2] ~ dflat()  W[1:2, 1:2] ~ dwish(R[,], 3)"
    )
    samples, _ = run(text, {"y": y, "R": np.eye(2)}, "W")
    exact = stats.wishart(22, np.linalg.inv(np.eye(2) + 19 * np.cov(y.T)))
    assert misses(samples["W[1,2]"], exact.mean()[0, 1], np.sqrt(exact.var()[0, 1])) < LIMIT


def test_a_long_hidden_chain_matches_the_forward_backward_recursions():
    y = np.random.default_rng(3).normal(np.repeat([0, 1.5, 0], 100))
    moves = np.array([[0.9, 0.1], [0.2, 0.8]])
    text = """z[1] ~ dcat(P[1, ])  for (t in 2:300) { z[t] ~ dcat(P[z[t - 1], ]) }
              for (t in 1:300) { y[t] ~ dnorm(1.5 * (z[t] - 1), 1) }"""
    samples, plan = run(text, {"y": y, "P": moves}, "z", draws=5000)
    seen, forward, backward = stats.norm.pdf(y[:, None], [0, 1.5]), np.empty((300, 2)), np.ones((300, 2))
    for t in range(300):
        forward[t] = seen[t] * (forward[t - 1] @ moves if t else moves[0])
        backward[299 - t] = moves @ (seen[300 - t] * backward[300 - t]) if t else 1
    second = (forward * backward)[:, 1] / (forward * backward).sum(1)
    times = np.flatnonzero(abs(second - 0.5) < 0.4)[::5]
    assert "summed out" in plan
    assert max(misses(samples["z"][..., t], 1 + second[t], np.sqrt(second[t] * (1 - second[t]))) for t in times) < LIMIT


def test_counts_capped_by_a_constraint_are_summed_out():
    counts = np.array([[2, 1], [0, 0], [4, 3], [1, 1]])
    text = """for (i in 1:4) { N[i] ~ dpois(r)  ok[i] <- 1  ok[i] ~ dbern(step(9 - N[i]))
              for (j in 1:2) { y[i, j] ~ dbin(0.4, N[i]) } } r ~ dgamma(3, 0.5)"""
    samples, plan = run(text, {"y": counts}, "r")
    r, n = np.linspace(0.01, 40, 4000), np.arange(10)
    sites = stats.poisson.pmf(n, r[:, None]) @ stats.binom.pmf(counts[..., None], n, 0.4).prod(1).T
    assert "summed out" in plan
    assert misses(samples["r"], *moments(r, np.log(sites).sum(1) + stats.gamma.logpdf(r, 3, scale=2))) < LIMIT


def test_variable_selection_matches_the_marginal_likelihoods():
    rng = np.random.default_rng(4)
    design = rng.normal(size=(15, 1)) + 0.4 * rng.normal(size=(15, 3))
    y = design[:, 0] + rng.normal(size=15)
    text = """for (k in 1:3) { g[k] ~ dbern(0.5)  a[k] ~ dnorm(0, 0.1)  b[k] <- g[k] * a[k] }
              for (i in 1:15) { y[i] ~ dnorm(inprod(X[i, ], b[]), 1) }"""
    samples, _ = run(text, {"y": y, "X": design}, "g")
    models = np.array(list(itertools.product([0, 1], repeat=3)))
    evidence = np.array(
        [stats.multivariate_normal(cov=np.eye(15) + 10 * (design * g) @ design.T).logpdf(y) for g in models]
    )
    assert max(misses(samples["g"][..., k], *moments(models[:, k], evidence)) for k in range(3)) < LIMIT


def test_a_limit_far_in_the_tail_of_a_conjugate_sd():
    y = np.array([8.0, -9, 11, -7])
    samples, plan = run("for (i in 1:4) { y[i] ~ dnorm(0, 1 / (s * s)) } s ~ dunif(0, 2)", {"y": y}, "s")
    s = np.linspace(1, 2, 20_001)[:-1] + 2.5e-5
    assert "conjugate gamma" in plan
    assert misses(samples["s"], *moments(s, stats.norm.logpdf(y, 0, s[:, None]).sum(1))) < LIMIT


def test_updates_below_a_cut_forget_their_last_value():
    text = (
        """m ~ dnorm(0, 1)  seen ~ dnorm(m, 1)  b ~ dlogis(0, 1)  for (i in 1:2) { z[i] ~ dnorm(3 * cut(m) + b, 25) }"""
    )
    samples, _ = run(text, {"seen": 2, "z": [1, 1]}, ["m", "b"], draws=8000)
    m, b = np.meshgrid(np.linspace(-3, 5, 400), np.linspace(-16, 12, 4000))
    given = stats.logistic.logpdf(b) - 25 * np.square(1 - 3 * m - b)
    log_density = given - special.logsumexp(given, 0) + stats.norm.logpdf(m, 1, 0.5**0.5)
    assert misses(samples["m"], 1, 0.5**0.5) < LIMIT
    assert misses(samples["b"], *moments(b, log_density)) < LIMIT
    assert misses(samples["b"] + 3 * samples["m"], *moments(b + 3 * m, log_density)) < LIMIT


def test_a_poisson_random_effects_model_matches_quadrature():
    y = np.random.default_rng(5).poisson(np.exp(1 + np.random.default_rng(6).normal(0, 0.5, 25)))
    text = """for (i in 1:25) { y[i] ~ dpois(exp(a + u[i]))  u[i] ~ dnorm(0, pow(s, -2)) }
              a ~ dnorm(0, 0.01)  s ~ dunif(0, 3)"""
    samples, plan = run(text, {"y": y}, ["a", "s"], {"a": 12, "s": 0.01}, draws=20_000)
    a, s = np.meshgrid(np.linspace(-0.5, 2.5, 90), np.arange(0.01, 2, 0.02))
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    means = np.exp(a[..., None] + s[..., None] * nodes)
    log_density = sum(np.log(stats.poisson.pmf(count, means) @ weights + 1e-300) for count in y) - 0.005 * a * a
    assert "Hamiltonian" in plan
    assert misses(samples["a"], *moments(a, log_density)) < LIMIT
    assert misses(samples["s"], *moments(s, log_density)) < LIMIT


@pytest.mark.parametrize("innovations", [False, True])
def test_a_random_walk_costs_the_same_for_each_step_at_any_length(innovations):
    step = "e[t] ~ dnorm(0, w)  x[t] <- x[t - 1] + e[t]" if innovations else "x[t] ~ dnorm(x[t - 1], w)"
    text = f"model {{ x[1] ~ dnorm(0, 1)  w ~ dgamma(1, 1)  for (t in 2:T) {{ {step}  y[t] ~ dpois(exp(x[t])) }} }}"
    short, long = (pybugs.loads(text, {"T": n, "y": np.arange(n) % 5}).sampler() for n in (300, 3000))
    assert long.cost < 12 * short.cost
    assert len(long.graph) < 12 * len(short.graph)


def test_one_seed_gives_the_same_draws_however_they_are_chunked():
    text = "model { p ~ dbeta(2, 2)  for (i in 1:5) { z[i] ~ dbern(p)  y[i] ~ dnorm(z[i], 1) } new ~ dnorm(p, 1) }"
    model = pybugs.loads(text, {"y": [0.1, 1.2, 0.7, -0.4, 2]})
    runs = [model.start(chains=1, seed=4) for _ in range(2)]
    for run_, pieces in zip(runs, ([100], [1, 7, 16, 29, 47]), strict=True):
        run_.burn(50)
        run_.watch(["z", "new", "p"])
        for piece in pieces:
            run_.sample(piece)
    assert np.array_equal(runs[0].values, runs[1].values)


def test_states_tied_by_probabilities_of_zero_and_one():
    text = "a ~ dbern(0.3)  b ~ dbern(a)  n ~ dbin(b, 3)  y ~ dnorm(n, 0.2)"
    samples, _ = run(text, {"y": 2}, "n")
    n = np.array([0, 3])
    assert misses(samples["n"], *moments(n, np.log([0.7, 0.3]) - 0.1 * np.square(2 - n))) < LIMIT


def test_a_count_on_a_ridge_with_its_probability():
    y, n = np.array([16, 18, 22, 25, 27]), np.arange(27, 501)
    text = "for (i in 1:5) { y[i] ~ dbin(p, n) } p ~ dbeta(1, 1)  n ~ dcat(w[])  shifted <- log(n - 26.5)"
    samples, _ = run(text, {"y": y, "w": np.ones(500)}, ["n", "shifted"])
    log_density = np.log(special.comb(n[:, None], y)).sum(1) + special.betaln(1 + y.sum(), 1 + 5 * n - y.sum())
    assert misses(samples["n"], *moments(n, log_density)) < LIMIT
    assert samples["shifted"] == pytest.approx(np.log(samples["n"] - 26.5))


def test_signs_of_latent_normals_give_a_probit_regression():
    x, y, b = np.linspace(-1, 2, 12), np.array([0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1, 1]), np.linspace(-3, 6, 2000)
    text = "for (i in 1:12) { y[i] ~ dbern(step(z[i]))  z[i] ~ dnorm(b * x[i], 1) } b ~ dnorm(0, 1)"
    samples, plan = run(text, {"x": x, "y": y}, "b")
    assert "integrated out" in plan
    assert misses(samples["b"], *moments(b, special.log_ndtr((2 * y - 1) * x * b[:, None]).sum(1) - b * b / 2)) < LIMIT


def test_huge_terms_that_cancel_make_no_false_mode():
    text = "for (i in 1:6) { y[i] ~ dbern(ilogit(v + i / 10)) } v ~ dlnorm(0, 0.1)  u <- log(v)"
    samples, _ = run(text, {"y": np.ones(6)}, "u", draws=300_000)
    u = np.linspace(-20, 25, 4000)
    log_density = special.log_expit(np.exp(u)[:, None] + np.arange(1, 7) / 10).sum(1) - 0.05 * u * u
    assert misses(samples["u"], *moments(u, log_density)) < LIMIT


def test_a_switch_that_shifts_a_mean_is_not_pinned_by_it():
    y = np.random.default_rng(7).normal(1, 0.1, 20)
    text = "for (i in 1:20) { y[i] ~ dnorm(m + 2 * z, 100) } m ~ dnorm(0, 1)  z ~ dbern(0.3)"
    samples, _ = run(text, {"y": y}, "z")
    z = np.array([0, 1])
    assert (
        misses(samples["z"], *moments(z, np.log([0.7, 0.3]) + stats.norm.logpdf(y.mean(), 2 * z, 1.0005**0.5))) < LIMIT
    )


def test_ties_survive_simplification():
    text = """for (k in 1:3) { d[k] ~ dnorm(0, 1)  gain[k] <- d[k] * 20000.1 - 300.1
              best[k] <- step(gain[k] - max(gain[])) }
              for (i in 1:49) { z[i] ~ dbern(0.99) } every <- equals(mean(z[]), 1)"""
    samples, _ = run(text, {}, ["best", "every"])
    assert (samples["best"].sum(-1) == 1).all()
    assert misses(samples["every"], 0.99**49, (0.99**49 * (1 - 0.99**49)) ** 0.5) < LIMIT


def test_a_flat_density_between_walls():
    text = "a ~ dunif(-1, 1)  b ~ dunif(-1, 1)  one <- 1  one ~ dbern(step(1 - abs(a) - abs(b)))"
    samples, _ = run(text, {}, "a")
    assert misses(samples["a"], 0, 6**-0.5) < LIMIT


def test_chains_that_start_where_the_likelihood_is_flat_find_the_curve():
    rng, x = np.random.default_rng(8), np.linspace(150, 1500, 8)
    y = rng.normal(200 / (1 + 8 * np.exp(-0.003 * x)), 5, (5, 8))
    text = """for (i in 1:5) { for (k in 1:3) { t[i, k] ~ dnorm(m[k], 100) }
              for (j in 1:8) { y[i, j] ~ dnorm(exp(t[i, 1]) / (1 + exp(t[i, 2] - exp(t[i, 3]) * x[j])), 0.04) } }
              for (k in 1:3) { m[k] ~ dnorm(0, 1.0E-6) }"""
    start = {"m": [3, 1, -1], "t": np.tile([3, 1, -1], (5, 1))}
    samples, _ = run(text, {"x": x, "y": y}, "m", [start] * 6, draws=200)
    assert (abs(samples["m[3]"].mean(1) - np.log(0.003)) < 0.3).all()

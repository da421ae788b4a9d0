"""Spatial models against their exact posteriors: Gaussian algebra, with a grid over what is not Gaussian."""

import numpy as np
import pytest
from maps import ISLAND, JOINED, MAPS, allowed, assert_moments, correlations, grid, laplacian, lists, mixture
from scipy import stats
from scipy.linalg import null_space

import pybugs

LOG_TAUS = np.linspace(-5, 4, 200)
OBSERVED = "for (i in 1:N) { y[i] ~ dnorm(alpha + b[i], 2) }\n alpha ~ dflat()\n"


def sample(model, data, monitor, iterations=10_000, inits=()):
    model = pybugs.loads(f"model {{\n{model}\n}}", data, list(inits))
    samples = model.sample(iterations, burnin=1000, chains=2, monitor=monitor, seed=1, progress=False)
    return np.concatenate([samples[name].reshape(2, iterations, -1) for name in monitor], 2)


def gaussian(prior, design, y, noise):
    """The log of the integral over coefficients with this prior precision, and their mean and covariance."""
    covariance = np.linalg.inv(prior + noise * design.T @ design)
    mean = covariance @ design.T @ y * noise
    return 0.5 * (np.linalg.slogdet(covariance)[1] + noise * y @ design @ mean), mean, covariance


@pytest.mark.parametrize("name", MAPS)
def test_intrinsic_normal_with_unknown_precision(name):
    w, basis = MAPS[name], allowed(MAPS[name])
    y, q = np.random.default_rng(1).normal(3, 1, len(w)), np.pad(basis.T @ laplacian(w) @ basis, (1, 0))
    design, shown = np.column_stack([np.ones(len(w)), basis]), np.pad(basis, (1, 0))
    shown[0, 0], rank, rows = 1, np.linalg.matrix_rank(laplacian(w)), []
    for u in LOG_TAUS:
        evidence, mean, covariance = gaussian(np.exp(u) * q, design, y, 2)
        weight = evidence + (rank / 2 + 2) * u - np.exp(u)
        rows.append((weight, [u, *shown @ mean], [0, *np.diag(shown @ covariance @ shown.T)]))
    model = OBSERVED + "b[1:N] ~ car.normal(adj[], weights[], num[], tau)\n tau ~ dgamma(2, 1)\n u <- log(tau)"
    draws = sample(model, lists(w) | {"N": len(w), "y": y}, ["u", "alpha", "b"], inits=[{"b": np.arange(len(w))}])
    assert abs(draws[..., 2:].sum(2)).max() < 1e-12
    assert_moments(draws, *mixture(*map(np.array, zip(*rows, strict=True))))


def test_each_lane_keeps_its_own_map():
    maps, y = [JOINED, JOINED[::-1, ::-1]], np.random.default_rng(2).normal(size=(2, 5))
    data = {name: np.stack([lists(w)[name] for w in maps]) for name in lists(JOINED)} | {"y": y}
    model = """for (k in 1:2) { b[k, 1:5] ~ car.normal(adj[k, ], weights[k, ], num[k, ], 3)
        for (i in 1:5) { y[k, i] ~ dnorm(b[k, i], 2) } }"""
    basis = allowed(JOINED)
    exact = [gaussian(3 * basis.T @ laplacian(w) @ basis, basis, row, 2) for w, row in zip(maps, y, strict=True)]
    means, variances = [basis @ m for _, m, _ in exact], [np.diag(basis @ c @ basis.T) for _, _, c in exact]
    assert_moments(sample(model, data, ["b"]), np.ravel(means), np.ravel(variances))


def test_a_long_series_loses_no_accuracy():
    """With a flat intercept, the fitted values are those of the unconstrained walk, which is banded."""
    from scipy.linalg import solveh_banded

    size, tau, at = 5000, 1e6, [0, 2000, 4999]
    y, steps = np.random.default_rng(3).normal(np.linspace(0, 1, size)), np.arange(1, size + 1)
    adj, num = np.stack([steps - 1, steps + 1], 1).ravel()[1:-1], 2 - (steps % size <= 1)
    band = np.stack([tau * num + 2, np.full(size, -tau)])
    solved = solveh_banded(band, np.column_stack([2 * y, *(steps == k + 1 for k in at)]), lower=True)[at]
    model = (
        OBSERVED + "b[1:N] ~ car.normal(adj[], weights[], num[], 1.0E6)\n for (k in 1:3) { m[k] <- alpha + b[at[k]] }"
    )
    data = {"N": size, "y": y, "adj": adj, "weights": np.ones(adj.size), "num": num, "at": np.add(at, 1)}
    assert_moments(sample(model, data, ["m"], 1000), solved[:, 0], np.diag(solved[:, 1:]))


@pytest.mark.parametrize("name", ["car.normal", "car.l1"])
def test_counts_on_three_areas(name):
    w, y, axis = 1 - np.eye(3), np.array([1, 6, 14]), np.linspace(-4, 4, 801)
    b = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2) @ allowed(w).T
    gaps = abs(b - np.roll(b, 1, 1))
    # tau ~ dgamma(2, 1) and the flat intercept are integrated out.
    prior = -4 * np.log1p(gaps.sum(1)) if name == "car.l1" else -3 * np.log1p(0.5 * np.square(gaps).sum(1))
    model = f"""for (i in 1:3) {{ y[i] ~ dpois(exp(alpha + b[i])) }}\n alpha ~ dflat()
        b[1:3] ~ {name}(adj[], weights[], num[], tau)\n tau ~ dgamma(2, 1)"""
    exact = mixture(prior + b @ y - y.sum() * np.log(np.exp(b).sum(1)), b, 0 * b)
    assert_moments(sample(model, lists(w) | {"y": y}, ["b"]), *exact)


@pytest.mark.parametrize(("name", "variance"), [("car.normal", 1 / 3), ("car.l1", 2 / 9)])
def test_with_no_data_the_steps_of_a_walk_are_independent(name, variance):
    model = f"b[1:8] ~ {name}(adj[], weights[], num[], 3)"
    assert_moments(np.diff(sample(model, lists(grid(1, 8)), ["b"], 40_000)), 0, variance)


def test_multivariate_effects():
    omega, y = np.array([[2.0, -1.2], [-1.2, 1.0]]), np.random.default_rng(4).normal(size=(2, 5))
    basis = np.kron(np.eye(2), allowed(ISLAND))
    _, mean, covariance = gaussian(basis.T @ np.kron(omega, laplacian(ISLAND)) @ basis, basis, y.ravel(), 2)
    model = """S[1:2, 1:5] ~ mv.car(adj[], weights[], num[], omega[, ])
        for (k in 1:2) { for (i in 1:5) { y[k, i] ~ dnorm(S[k, i], 2) } }"""
    draws = sample(model, lists(ISLAND) | {"y": y, "omega": omega}, ["S"], inits=[{"S": y}])
    assert_moments(draws, basis @ mean, np.diag(basis @ covariance @ basis.T))


def test_the_precision_of_multivariate_effects_is_wishart():
    s = np.random.default_rng(5).normal(size=(2, 3)) @ allowed(ISLAND).T
    exact = stats.wishart(3 + 3, np.linalg.inv(np.eye(2) + s @ laplacian(ISLAND) @ s.T))
    model = "S[1:2, 1:5] ~ mv.car(adj[], weights[], num[], omega[, ])\n omega[1:2, 1:2] ~ dwish(R[, ], 3)"
    draws = sample(model, lists(ISLAND) | {"S": s, "R": np.eye(2)}, ["omega"])
    assert_moments(draws, exact.mean().ravel(), exact.var().ravel())


def test_proper_effects_with_unknown_dependence():
    w, y = grid(3, 3), np.random.default_rng(6).normal(np.arange(9) / 3)
    c, rows = w / w.sum(1)[:, None], []
    for gamma in np.linspace(-1, 1, 2001)[1::2]:
        q = 1.5 * (np.diag(w.sum(1)) - gamma * w)
        evidence, mean, covariance = gaussian(q, np.eye(9), y - 0.5, 2)
        rows.append((evidence + np.linalg.slogdet(q)[1] / 2, [gamma, *mean + 0.5], [0, *np.diag(covariance)]))
    model = """for (i in 1:9) { y[i] ~ dnorm(S[i], 2)\n mu[i] <- 0.5\n M[i] <- 1 / num[i] }
        S[1:9] ~ car.proper(mu[], C[], adj[], num[], M[], 1.5, gamma)
        gamma ~ dunif(min.bound(C[], adj[], num[], M[]), max.bound(C[], adj[], num[], M[]))"""
    data = {"y": y, "C": c[w != 0], "adj": lists(w)["adj"], "num": lists(w)["num"]}
    assert_moments(sample(model, data, ["gamma", "S"]), *mixture(*map(np.array, zip(*rows, strict=True))))


@pytest.mark.parametrize("size", [6, 30])
@pytest.mark.parametrize("latent", [False, True])
@pytest.mark.parametrize(("name", "rest"), [("spatial.exp", (1.2,)), ("spatial.disc", ())])
def test_kriging(name, rest, latent, size):
    """The last predicted point is the first observed one."""
    rng, rows = np.random.default_rng(7), []
    points, z = rng.uniform(0, 3, (2, size + 3)), rng.normal(size=size)
    points[:, -1] = points[:, 0]
    for scale in np.linspace(0.5, 3, 401)[1::2]:
        k = correlations(name, points, points, scale, *rest) / 1.5 + 4
        seen = k[:size, :size] + latent * np.eye(size) / 2
        gain = np.linalg.solve(seen, k[:size, size:]).T
        mean, variance = gain @ z, np.diag(k[size:, size:] - gain @ k[:size, size:])
        rows.append((stats.multivariate_normal(cov=seen).logpdf(z), [scale, *mean, *mean], [0, *variance, *variance]))
    model = f"""for (i in 1:(N + 3)) {{ mu[i] <- beta }}\n beta ~ dnorm(0, 0.25)\n scale ~ dunif(0.5, 3)
        S[1:N] ~ {name}(mu[1:N], x[1:N], y[1:N], 1.5, {", ".join(["scale", *map(str, rest)])})
        for (j in 1:3) {{ each[j] ~ spatial.unipred(beta, x[N + j], y[N + j], S[]) }}
        joint[1:3] ~ spatial.pred(mu[(N + 1):(N + 3)], x[(N + 1):(N + 3)], y[(N + 1):(N + 3)], S[])
        {"for (i in 1:N) { z[i] ~ dnorm(S[i], 2) }" * latent}"""
    data = {"N": size, "x": points[0], "y": points[1], "z" if latent else "S": z}
    mean, variance = mixture(*map(np.array, zip(*rows, strict=True)))
    variance[[3, 6]] += 1e-10 / 1.5
    assert_moments(sample(model, data, ["scale", "each", "joint"], 5000), mean, variance)


def test_predictions_follow_their_own_field_and_missing_values_are_filled():
    points, s = np.array([[0, 1, 0.3, 0.6], [0, 0, 1, 0.4]]), np.array([[1.0, -1, np.nan], [2, 0.5, np.nan]])
    model = """for (t in 1:2) { S[t, 1:3] ~ spatial.exp(mu[], x[1:3], y[1:3], t, t / 2, 1)
        new[t] ~ spatial.unipred(0, x[4], y[4], S[t, ]) }"""
    means, variances = [], []
    for t in (1, 2):
        k = correlations("spatial.exp", points, points, t / 2, 1) / t
        gain = np.linalg.solve(k[:2, :2], k[:2, 2:]).T
        means += [*gain @ s[t - 1, :2]]
        variances += [*np.diag(k[2:, 2:] - gain @ k[:2, 2:])]
    data = {"S": s, "mu": np.zeros(3), "x": points[0], "y": points[1]}
    assert_moments(sample(model, data, ["S[1,3]", "new[1]", "S[2,3]", "new[2]"]), means, variances)


def test_the_deviance_of_a_field_leaves_out_its_missing_values():
    points = np.array([[0, 1, 0.3], [0, 0, 1]])
    data = {"S": [1, np.nan, -0.5], "mu": np.ones(3), "x": points[0], "y": points[1]}
    draws = sample("S[1:3] ~ spatial.disc(mu[], x[], y[], 2, 3)", data, ["deviance"], 100)
    exact = stats.multivariate_normal([1, 1], correlations("spatial.disc", points, points, 3)[::2, ::2] / 2)
    assert draws == pytest.approx(np.full(draws.shape, -2 * exact.logpdf([1, -0.5])))


def test_the_total_of_gamma_means_is_conjugate():
    model = "y ~ dpois.conv(mu[])\n for (j in 1:3) { mu[j] ~ dgamma(j, 2) }\n total <- sum(mu[])"
    assert_moments(sample(model, {"y": 7}, ["total"]), 13 / 3, 13 / 9)


@pytest.mark.parametrize(("c", "zero_mean"), [(-1, 0), (-1, 1), (3, 0)])
def test_nimbles_intrinsic_normal_frees_its_islands_and_its_level(c, zero_mean):
    y, basis = np.array([1, 2, 5, 3, 2.5]), null_space(np.full((1, 5), zero_mean))
    rank, rows = 5 - (2 if c < 0 else c), []
    for u in LOG_TAUS:
        evidence, mean, covariance = gaussian(np.exp(u) * basis.T @ laplacian(ISLAND) @ basis, basis, y, 2)
        weight = evidence + (rank / 2 + 2) * u - np.exp(u)
        rows.append((weight, [u, *basis @ mean], [0, *np.diag(basis @ covariance @ basis.T)]))
    model = f"""b[1:5] ~ dcar_normal(adj[], weights[], num[], tau, {c}, {zero_mean})
        for (i in 1:5) {{ y[i] ~ dnorm(b[i], 2) }}  tau ~ dgamma(2, 1)  u <- log(tau)"""
    draws = sample(model, lists(ISLAND) | {"y": y}, ["u", "b"])
    assert_moments(draws, *mixture(*map(np.array, zip(*rows, strict=True))))


@pytest.mark.parametrize("prior", ["drw1(3, 1:6)", "dcar_normal(adj, weights, num, 3, -1, 1)"])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_walk_that_adds_to_zero_with_and_without_data(prior, noise):
    line, y = grid(1, 6), np.array([5, 6, 9, 7, 4, 8])
    basis = allowed(line)
    _, mean, covariance = gaussian(3 * basis.T @ laplacian(line) @ basis, basis, y, noise)
    model = f"b[1:6] ~ {prior}" + " for (i in 1:6) { y[i] ~ dnorm(b[i], 2) }" * bool(noise)
    data = (lists(line) if "adj" in prior else {}) | ({"y": y} if noise else {})
    assert_moments(sample(model, data, ["b"]), basis @ mean, np.diag(basis @ covariance @ basis.T))


def test_nimbles_helpers_for_a_proper_autoregression():
    w = (JOINED > 0) * 1.0
    model = """C <- CAR_calcC(adj, num)  M <- CAR_calcM(num)  b[1:5] ~ dcar_proper(rep(0, 5), C, adj, num, M, 1, 0.5)
        found <- c(carBounds(C, adj, num, M), carMinBound(C, adj, num, M), CAR_calcNumIslands(adj, num))"""
    draws = sample(model, {name: lists(w)[name] for name in ("adj", "num")}, ["b", "found"])
    lowest = 1 / np.linalg.eigvals(w / w.sum(1)[:, None]).min()
    assert draws[0, 0, 5:] == pytest.approx([lowest, 1, lowest, 1])
    assert_moments(draws[..., :5], 0, np.diag(np.linalg.inv(np.diag(w.sum(1)) - 0.5 * w)))


@pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
def test_the_deviance_of_a_partly_observed_proper_autoregression_is_its_margins():
    w, y = (JOINED > 0) * 1.0, np.array([1, np.nan, np.nan, 0.5, -1])
    model = """y[1:5] ~ car.proper(c(1, 2, 0, 0, 0), CAR_calcC(adj, num), adj, num, CAR_calcM(num), tau, gamma)
        tau ~ dgamma(2, 1)  gamma ~ dunif(0, 1)"""
    data, seen = {name: lists(w)[name] for name in ("adj", "num")} | {"y": y}, ~np.isnan(y)
    for tau, gamma, deviance in sample(model, data, ["tau", "gamma", "deviance"], 3)[0]:
        covariance = np.linalg.inv(tau * (np.diag(w.sum(1)) - gamma * w))[np.ix_(seen, seen)]
        assert deviance == pytest.approx(-2 * stats.multivariate_normal([1, 0, 0], covariance).logpdf(y[seen]))

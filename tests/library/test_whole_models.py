"""Models that use the add-on distributions, against exact posteriors, with the moves and refusals that they get."""

import math
import re

import numpy as np
import pytest
from ecology_references import abundance, capture, dynamic_occupancy, hidden_markov, occupancy
from numpy import nan
from numpy.testing import assert_allclose
from scalar_references import Passage
from scipy import linalg, stats

import pybugs
from pybugs.library import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
GRID = (np.arange(100) + 0.5) / 100
CHAIN = {"init": [0.5, 0.5], "seen": np.array([[0.8, 0.2], [0.3, 0.7]])}
MOVES = "G[1, 1] <- u  G[1, 2] <- 1 - u  G[2, 1] <- 0.2  G[2, 2] <- 0.8"


def run(text, data, monitor, inits=None):
    model = pybugs.loads(f"model {{ {text} }}", data, inits)
    samples = model.sample(20_000, burnin=500, chains=1, monitor=monitor, seed=1, progress=False)
    return samples, " ".join(how for _, how in model.sampler().updates)


def assert_mean(draws, expected):
    """Within 5 errors of batch means, which are themselves small."""
    draws = draws.reshape(100, 200, -1)
    error = draws.mean(1).std(0, ddof=1) / 10
    assert (error <= 0.05 * draws.std((0, 1))).all()
    assert (abs(draws.mean((0, 1)) - np.ravel(expected)) <= 5 * error + 1e-12).all()


def assert_posterior(draws, values, weights):
    for power in (1, 2):
        assert_mean(draws**power, np.average(values**power, 0, weights))


def chain(x, u):
    return hidden_markov(np.array(x), *CHAIN.values(), [[u, 1 - u], [0.2, 0.8]])


LIKELIHOODS = {
    "y ~ dordered.logit(1, c(-1, 0, 4 * u))": (3, lambda u: stats.logistic(1).cdf(4 * u) - stats.logistic(1).cdf(0)),
    "y ~ dordered.probit(4 * u, c(-1, 1))": (2, lambda u: np.diff(stats.norm(4 * u).cdf([-1, 1]))[0]),
    "y ~ dnormmix(c(0, 3), c(1, 4), c(u, 1))": (0, lambda u: (u + 2 * math.exp(-18)) / (1 + u)),
    "y ~ dmstate(1, 2, u * Q)": (2, lambda u: linalg.expm(2 * u * np.array([[-1, 1], [2, -2]]))[0, 1]),
    "y ~ dwiener(1.5, 0.8 * u, 0.4, 1)": (-0.6, lambda u: max(Passage(1.5, 0.8 * u, 0.4, 1).pdf(-0.6), 0) * (u < 0.75)),
    "y ~ dzipf(1 + 3 * u)": (3, lambda u: stats.zipf.pmf(3, 1 + 3 * u)),
    "y ~ dtriang(0, u, 1)": (0.3, lambda u: stats.triang.pdf(0.3, u)),
    "y ~ dconstraint(u > 0.4)": (1, lambda u: u > 0.4),
    "y[1:3] ~ drw1(u, 1:3)": ([1, 2, 4], lambda u: u * math.exp(-2.5 * u)),
    "y[1:4] ~ dCJS_ss(u, 0.6, 4)": ([1, 1, 0, 0], lambda u: capture(np.array([1, 1, 0, 0]), u, 0.6, 4)),
    "y[1:3] ~ dOcc_s(u, 0.6, 3)": ([0, nan, 0], lambda u: occupancy(np.zeros(2), u, 0.6, 2)),
    "y[1:2] ~ dNmixture_s(9 * u, 0.5, -1, -1, 2)": ([2, 4], lambda u: abundance(np.array([2, 4]), 9 * u, 0.5)),
    "y[1:2] ~ dNmixture_s(6, u, -1, -1, 2)": ([nan, 4], lambda u: stats.poisson.pmf(4, 6 * u)),
    f"y[1:3] ~ dHMM(init, seen, G, 3, 1)  {MOVES}": ([1, nan, 2], lambda u: chain([1, 1, 2], u) + chain([1, 2, 2], u)),
    "y[1:2, 1:2] ~ dDynOcc_sss(0.5, u, 0.2, 0.7, c(1, 1), c(2, 1))": (
        [[1, 0], [0, nan]],
        lambda u: dynamic_occupancy(np.array([[1, 0], [0, 0]]), 0.5, u, 0.2, 0.7, [1, 1], [2, 1]),
    ),
}


@pytest.mark.parametrize("statement", LIKELIHOODS)
def test_the_posterior_of_one_parameter(statement):
    y, likelihood = LIKELIHOODS[statement]
    samples, _ = run(f"{statement}  u ~ dunif(0, 1)", CHAIN | {"y": y, "Q": [[-1, 1], [2, -2]]}, ["u"])
    assert_posterior(samples["u"], GRID, [likelihood(u) for u in GRID])


def test_a_missing_visit_is_imputed_and_left_out_of_the_deviance():
    samples, _ = run("y[1:3] ~ dOcc_s(0.5, 0.6, 3)", {"y": [0, nan, 0]}, ["y", "deviance"])
    margin = occupancy(np.zeros(2), 0.5, 0.6, 2)
    assert_mean(samples["y"][..., 1], occupancy(np.array([0, 1, 0]), 0.5, 0.6, 3) / margin)
    assert_allclose(samples["deviance"], -2 * math.log(margin))


def test_n_mixtures_with_random_effects_follow_their_gradient():
    """With one visit a count is Poisson, so each site's posterior is an integral in one dimension."""
    y, z = np.arange(12)[:, None] % 5, np.linspace(-6, 6, 400)
    text = "for (i in 1:12) { y[i, 1:1] ~ dNmixture_s(exp(b[i]), 0.5, -1, -1, 1) }  b[1:12] ~ dmnorm(zero, T)"
    precision = np.eye(12) + 1e-9
    samples, plan = run(text, {"y": y, "zero": np.zeros(12), "T": precision}, ["b"])
    weights = stats.poisson.pmf(y, 0.5 * np.exp(z)) * stats.norm.pdf(z)
    assert "Hamiltonian" in plan
    assert_mean(samples["b"], weights @ z / weights.sum(1))


def test_an_inverse_wishart_is_conjugate():
    y = np.array([[1, 2], [0.5, -1], [2, 1]])
    text = "for (i in 1:3) { y[i, 1:2] ~ dmnorm.vcov(c(0, 0), Sigma) }  Sigma ~ dinvwish(S, 8)"
    samples, plan = run(text, {"y": y, "S": np.eye(2)}, ["Sigma"], {"Sigma": np.eye(2)})
    assert "conjugate Wishart" in plan
    assert_mean(samples["Sigma"], stats.invwishart(11, np.eye(2) + y.T @ y).mean())


@pytest.mark.parametrize("prior", ["dinvgamma(0.001, 0.001)", "dhalfflat()"])
def test_vague_priors_on_a_variance_are_conjugate(prior):
    y, (shape, scale) = np.linspace(-3, 3, 12), (0.001, 0.001) if "gamma" in prior else (-1, 0)
    samples, plan = run(f"for (i in 1:12) {{ y[i] ~ dnorm(0, 1 / v) }}  v ~ {prior}", {"y": y}, ["v"])
    assert "conjugate gamma" in plan
    assert_mean(samples["v"], stats.invgamma(shape + 6, scale=scale + y @ y / 2).mean())


def test_a_scaled_wishart_is_conjugate_given_its_weights():
    y, s = np.array([[1, 0.5], [2, 1], [-1, 0]]), np.array([0.3, 5])
    text = "for (i in 1:3) { y[i, 1:2] ~ dmnorm(c(0, 0), W) }  W ~ dscaled.wishart(s, 3)"
    samples, plan = run(text, {"y": y, "s": s}, ["W"])
    a = np.exp(np.stack(np.meshgrid(*[np.arange(-12, 6, 0.2)] * 2), -1).reshape(-1, 2))
    rates = 6 * a[:, None] * np.eye(2) + y.T @ y
    weights = (a**3 * stats.gamma(0.5, scale=s**2).pdf(a)).prod(1) * np.linalg.det(rates) ** -3.5
    assert "conjugate Wishart" in plan and "conjugate gamma" in plan
    assert_mean(samples["W"], np.average(7 * np.linalg.inv(rates), 0, weights))


def test_a_correlation_under_an_lkj_prior():
    text = "U[1:3, 1:3] ~ dlkj_corr_cholesky(2, 3)  C <- t(U) %*% U  y ~ dmnorm.vcov(c(0, 0), C[2:3, 2:3])"
    samples, _ = run(text, {"y": [1.5, 1]}, ["C"], {"U": np.eye(3)})
    r = 2 * GRID - 1
    likelihood = [stats.multivariate_normal(cov=[[1, x], [x, 1]]).pdf([1.5, 1]) for x in r]
    assert_posterior(samples["C"][..., 1, 2], r, stats.beta(2.5, 2.5).pdf(GRID) * likelihood)


def test_an_observed_sum_of_arrays():
    terms = "for (i in 1:3) { a[i] ~ dpois(i)  b[i] ~ dpois(1) }"
    assert_mean(run(f"{terms}  y ~ sum(a, b[1], 2)", {"y": 16}, ["a"])[0]["a"], [2, 4, 6])
    assert_mean(run(f"{terms}  y[1:3] ~ dsum(a, b)", {"y": [4, nan, 8]}, ["a"])[0]["a"], [2, 2, 6])


@pytest.mark.parametrize(("statement", "y"), [("dbern(p)", 0), ("dcat(c(p, 1 - p))", 2), ("dOcc_s(1, p, 1)", 0)])
def test_a_probability_that_is_rounded_below_zero_keeps_its_state(statement, y):
    text = f"z ~ dbern(0.5)  w ~ dbern(0.5)  p <- 1 - 0.9 * z - 0.1 * w  y ~ {statement}"
    assert_mean(run(text, {"y": y}, ["w"])[0]["w"], 0.55)


def test_a_constant_that_is_rounded_below_zero_may_stand_in_a_matrix():
    text = "G[1, 1:2] <- c(1 - 0.9 - 0.1, 1)  G[2, 1:2] <- c(0, 1)  y[1:2] ~ dHMM(init, seen, G, 2, 1)"
    assert_mean(run(text, CHAIN, ["y"])[0]["y"], [1.45, 1.7])


def test_the_wiener_modules_functions():
    text = "f <- c(dwiener(0.6, 1, 0.2, 0.4, 1), exp(dlogwiener(-0.6, 1, 0.2, 0.4, 1)))  u ~ dunif(0, 1)"
    assert_allclose(run(text, {}, ["f"])[0]["f"][0, 0], Passage(1, 0.2, 0.4, 1).pdf([0.6, -0.6]))


@pytest.mark.parametrize("name", ["dlomax", "dbetabinom", "dOcc_s"])
def test_a_users_own_definition_replaces_an_add_on(name, monkeypatch):
    monkeypatch.setitem(DISTRIBUTIONS, name, DISTRIBUTIONS[name])
    pybugs.distribution(lambda x, mu: -0.5 * (x - mu) ** 2, name=name)
    assert_mean(run(f"x ~ {name}(3)", {}, ["x"])[0]["x"], 3)


@pytest.mark.parametrize(
    ("statement", "y", "message"),
    [
        ("y ~ dordered.logit(u, c(1, -1))", 1, "the cutpoints must be in increasing order"),
        ("y ~ dordered.logit(u, c(-1, 1))", 0, "add 1 to data that are coded from 0"),
        ("y ~ dnormmix(c(0, u), c(1, 1, 1), c(1, 1))", 0, "but they have 2, 3 and 2"),
        ("y ~ dmstate(1, u, seen)", 1, "each row of Q must add to 0"),
        ("y ~ dwiener(1, 0.5, 0.5, u)", 0.3, "A response time must be longer than tau"),
        ("y[1:3] ~ drw1(u, c(1, 2, 5))", [1, 2, 3], "times that go up in steps of 1"),
        ("y[1:3] ~ drw1(u, 1:3)", [1, nan, 3], "only partly observed, which drw1 does not allow"),
        ("y[1:2, 1:2] ~ dscaled.wishart(c(1, u), 2)", [[1, nan], [nan, 1]], "only partly observed"),
        ("y[1:2, 1:2] ~ dinvwish(u * seen %*% t(seen), 3)", [[1, nan], [nan, 1]], "only partly observed"),
        ("y[1:2, 1:2] ~ dlkj_corr_cholesky(u, 2)", [[1, 0.6], [0, nan]], "only partly observed"),
        ("y[1:2, 1:2] ~ dlkj_corr_cholesky(u, 3)", np.eye(2), "must be the number of rows, 2, but is 3"),
        ("y ~ dsum(c(u, 1))", 3, "To add up the elements of an array, write ~ sum(...)"),
        ("y[1:2] ~ sum(c(u, 1))", [1, 1], "To add arrays element by element, write dsum"),
        ("y[1:3] ~ dCJS_ss(u, 0.5, 3)", [0, 1, 0], "Start each history at its first capture"),
        ("y[1:3] ~ dCJS_ss(u, 0.5, 4)", [1, 1, 0], "len in dCJS_ss must be the number of elements, 3, but is 4"),
        ("y[1:3] ~ dCJS_sv(u, c(u, u), 3)", [1, 1, 0], "probCapture of dCJS_sv must be a vector of 3"),
        (f"y[1:2] ~ dHMM(init, t(seen), G, 2, 1)  {MOVES}", [1, 2], "each row of probObs must add to 1"),
        ("y[1:2] ~ dNmixture_s(9, u, 0, 10, 2)", [2, 14], "only gives values from 0 to 10"),
        ("y[1:2, 1:2] ~ dDynOcc_sss(u, u, u, u, c(1, 1), c(2, 3))", np.eye(2), "must be columns of x, from 1 to 2"),
    ],
)
def test_faults_are_named(statement, y, message):
    with pytest.raises(pybugs.ModelError, match=re.escape(message)):
        run(f"{statement}  u ~ dunif(0, 1)", CHAIN | {"y": y}, ["u"])

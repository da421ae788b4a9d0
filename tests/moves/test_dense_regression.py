"""Dense regressions with varying scales, by Geweke's test and against exact answers."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from scipy import stats

import pybugs
from pybugs.analysis import thresholds
from pybugs.moves import dense

DENSE = "dense regression"
COLUMNS = "for (i in 1:4) { for (j in 1:12) { w[i, j] <- sin(i * j + j) / 2 + 0.15 } }"
ETA = "a + inprod(w[i, ], b[])"
CASES = {
    "centred horseshoe": (
        "for (j in 1:12) { b[j] ~ dnorm(0, pow(t * l[j], -2) + 0.3)  l[j] ~ dt(0, 1, 1) T(0,) }  t ~ dgamma(3, 4)",
        f"y[i] ~ dbin(ilogit({ETA}), 3)",
    ),
    "non-centred, with limits": (
        "for (j in 1:12) { b[j] <- z[j] * l[j] * t  z[j] ~ dnorm(0.3, 1)  l[j] ~ dnorm(0, 1) T(0,) }  t ~ dunif(0, 1)",
        f"y[i] ~ dpois(exp(({ETA}) / 3))",
    ),
    "lasso": (
        "for (j in 1:12) { b[j] ~ dnorm(m, s / l[j])  l[j] ~ dexp(t) }  t ~ dgamma(6, 3)  s ~ dgamma(5, 5)"
        " m ~ dlogis(0, 3)",
        f"y[i] ~ dnorm({ETA}, s)",
    ),
    "two local scales": (
        "for (j in 1:12) { b[j] ~ dt(0, pow(l[j], -2), 5)  l[j] ~ dunif(0, 1.5) }",
        f"y[i] ~ dlogis({ETA}, 1.5)",
    ),
    "a scale that is a bare leaf": (
        "for (j in 1:12) { b[j] <- z[j] * l[j]  z[j] ~ dnorm(0, 1)  l[j] ~ dnorm(0, 1) T(0,) }",
        f"y[i] ~ dbin(ilogit({ETA}), 2)",
    ),
    "a mean and a log sd": (
        "for (j in 1:12) { b[j] <- z[j] * exp(-t * j / 6)  z[j] ~ dnorm(0, 1)  c[j] ~ dnorm(0, 4 + t) }"
        " t ~ dgamma(3, 3)",
        f"y[i] ~ dnorm({ETA}, exp(inprod(w[5 - i, ], c[])))",
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.fixture
def no_small_blocks(monkeypatch):
    monkeypatch.setattr(thresholds, "FEW_COEFFICIENTS", 0)


def text_of(name):
    priors, likelihood = CASES[name]
    return f"{COLUMNS} {priors}  a ~ dnorm(0, 3)  for (i in 1:4) {{ {likelihood} }}"


@pytest.mark.parametrize("name", CASES)
def test_the_whole_block_keeps_the_joint_distribution(name, monkeypatch, no_small_blocks):
    monkeypatch.setattr(dense, "_block_size", lambda found: found.coefficients.size)
    assert worst_gap(text_of(name), DENSE, draws=20_000) < LIMIT


@pytest.mark.parametrize("most", [3, 11])
@pytest.mark.parametrize("name", list(CASES)[:5])
def test_a_chosen_block_keeps_the_joint_distribution(name, most, monkeypatch, no_small_blocks):
    monkeypatch.setattr(thresholds, "MOST_DENSE", most)
    assert worst_gap(text_of(name), DENSE, draws=20_000) < LIMIT


def test_laplace_priors_keep_the_joint_distribution():
    text = "for (j in 1:16) { b[j] ~ ddexp(0.2, 3 * t) }  t ~ dgamma(6, 6)  a ~ dnorm(0, 3)"
    text += f" for (i in 1:4) {{ y[i] ~ dlogis({ETA}, t) }} " + COLUMNS.replace("1:12", "1:16")
    assert worst_gap(text, DENSE, draws=30_000) < LIMIT


def test_columns_far_from_centred_mix_as_well():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(30, 70))
    y = rng.poisson(np.exp(1 + x[:, 0] / 2))
    model = pybugs.loads(
        "model { for (j in 1:70) { b[j] ~ dnorm(0, pow(0.02 * l[j], -2))  l[j] ~ dt(0, 1, 1) T(0,) }  a ~ dflat()"
        " for (i in 1:30) { y[i] ~ dpois(exp(a + inprod(x[i, ], b[]))) } }",
        {"x": x + 100, "y": y},
    )
    draws = model.sample(4000, monitor=["b[70]"], chains=1, seed=1)["b[70]"].ravel()
    assert np.corrcoef(np.sign(draws[1:]), np.sign(draws[:-1]))[0, 1] < 0.8


def test_heights_without_the_widths_are_caught(monkeypatch, no_small_blocks):
    right = dense._priors
    monkeypatch.setattr(dense, "_priors", lambda found, x: right(found, x) | {"heights": found.heights})
    with pytest.raises(AssertionError):
        assert worst_gap(text_of("lasso"), DENSE, draws=10_000) < LIMIT


@pytest.mark.parametrize("prior", ["b[j] ~ dnorm(0, pow(t * l[j], -2))", "b[j] <- z[j] * t * l[j]  z[j] ~ dnorm(0, 1)"])
def test_a_horseshoe_agrees_with_weighted_draws_of_its_scales(prior):
    rng, rows, size = np.random.default_rng(3), 5, 80
    x = rng.normal(0.5, 1, (rows, size))
    y = 2 * x[:, 0] + rng.normal(size=rows)
    t = rng.gamma(2, 1 / 60, 40_000)
    variances = np.square(t[:, None] * rng.standard_cauchy((t.size, size)))
    covariances = np.einsum("ij,dj,kj->dik", x, variances, x, optimize=True) + np.eye(rows)
    solved = np.linalg.solve(covariances, y[:, None])[..., 0]
    log_weights = -0.5 * (solved @ y + np.linalg.slogdet(covariances)[1])
    model = pybugs.loads(
        f"model {{ for (j in 1:{size}) {{ {prior}  l[j] ~ dt(0, 1, 1) T(0,) }}  t ~ dgamma(2, 60)"
        f" for (i in 1:{rows}) {{ m[i] <- inprod(x[i, ], b[])  y[i] ~ dnorm(m[i], 1) }} }}",
        {"x": x, "y": y},
    )
    assert all(DENSE in how for _, how in model.sampler().updates)
    draws = model.sample(20_000, monitor=["t", "m[1]"], chains=1, seed=1)
    assert misses(draws["t"], *moments(t, log_weights)) < LIMIT
    # Given the scales, a fitted value is normal.
    mean, spread = moments(y[0] - solved[:, 0], log_weights)
    within = moments(1 - np.linalg.inv(covariances)[:, 0, 0], log_weights)[0]
    assert misses(draws["m[1]"], mean, np.sqrt(spread**2 + within)) < LIMIT


def test_basis_functions_agree_with_quadrature():
    at, order = np.linspace(0, 1, 25) ** 2, np.arange(1, 71)
    basis = np.sin(np.pi * at[:, None] * order)
    y = np.sin(6 * at) + np.random.default_rng(2).normal(0, 0.3, at.size)
    model = pybugs.loads(
        "model { for (j in 1:70) { z[j] ~ dnorm(0, 1)  b[j] <- z[j] * exp(-pow(j * reach, 2)) }  reach ~ dunif(0, 9)"
        " for (i in 1:25) { y[i] ~ dnorm(inprod(basis[i, ], b[]), 10) } }",
        {"basis": basis, "y": y},
    )
    assert all(DENSE in how for _, how in model.sampler().updates)
    grid = np.linspace(0.002, 2.002, 501)
    covariances = [(basis * np.exp(-2 * np.square(order * r))) @ basis.T + np.eye(25) / 10 for r in grid]
    heights = np.array([stats.multivariate_normal.logpdf(y, cov=c) for c in covariances])
    assert misses(model.sample(20_000, monitor=["reach"], chains=1, seed=1)["reach"], *moments(grid, heights)) < LIMIT


@pytest.mark.parametrize(
    "priors",
    [
        "b[j] ~ dnorm(0, t)",
        "b[j] ~ dnorm(0, t * l[j]) T(0,)  l[j] ~ dgamma(2, 2)",
        "b[j] <- pow(z[j], 3) * t  z[j] ~ dnorm(0, 1)",
    ],
)
def test_other_regressions_are_declined(priors):
    text = f"{COLUMNS} for (j in 1:12) {{ {priors} }} t ~ dgamma(2, 2)  a <- 0"
    text += f" for (i in 1:4) {{ y[i] ~ dlogis({ETA}, 1) }}"
    updates = pybugs.loads(f"model {{ {text} }}", {"y": [0.1, 1, -1, 2]}).sampler().updates
    assert not any(DENSE in how for _, how in updates)

"""Matrices that are large enough for LAPACK, against NumPy, SciPy and exact posteriors."""

import gc
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import pybugs
from pybugs.algebra import Expr, Graph
from pybugs.engine.evaluator import Evaluator
from pybugs.library import large, matrices
from pybugs.library.multivariate import MultivariateNormal, NormalByCovariance
from pybugs.native import lapack

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
N = large.MOST_ROWS + 5
RNG = np.random.default_rng(1)
SQUARE = RNG.normal(size=(2, N, N))
DEFINITE = SQUARE @ SQUARE.swapaxes(1, 2) / N + np.eye(N)
INDEFINITE = SQUARE + SQUARE.swapaxes(1, 2)


def evaluated(build, *arrays):
    graph = Graph()
    leaves = [graph.leaves(x.size).reshape(x.shape) for x in arrays]
    nodes = build(*(Expr.of(graph, own) for own in leaves)).nodes(graph)
    return Evaluator(graph, nodes, np.concatenate(leaves, None))(np.concatenate(arrays, None))


def symmetric(function):
    return lambda x: function(matrices.mirrored(x))


@pytest.mark.parametrize(
    ("ours", "theirs", "matrix"),
    [
        (matrices.cholesky, np.linalg.cholesky, DEFINITE),
        (symmetric(matrices.logdet), lambda x: np.linalg.slogdet(x)[1], DEFINITE),
        (symmetric(matrices.inverse), np.linalg.inv, DEFINITE),
        (symmetric(matrices.inverse), np.linalg.inv, INDEFINITE),
        (matrices.inverse, np.linalg.inv, SQUARE),
        (symmetric(matrices._eigenvalues), np.linalg.eigvalsh, INDEFINITE),
        (matrices.gram, lambda x: x @ x.swapaxes(1, 2), SQUARE[:, 3:]),
        (lambda x: matrices.product(x[:, :7], x[:, :, 2:]), lambda x: x[:, :7] @ x[:, :, 2:], SQUARE),
    ],
)
def test_functions_of_unknown_matrices(ours, theirs, matrix):
    assert_allclose(evaluated(ours, matrix), theirs(matrix), atol=1e-9)


def test_a_faulty_lane_is_nan_and_spoils_no_other():
    infinite = DEFINITE[1] + np.diag(np.r_[np.zeros(N - 1), np.inf])
    found = evaluated(symmetric(matrices.logdet), np.stack([INDEFINITE[0], DEFINITE[0], infinite]))
    assert_allclose(found, [np.nan, np.linalg.slogdet(DEFINITE[0])[1], np.nan])
    assert np.isnan(evaluated(matrices.inverse, np.zeros((1, N, N)))).all()


def test_a_product_with_a_diagonal_matrix_has_only_its_own_terms():
    size, sizes = 120, []
    s, r = RNG.normal(size=(1, size)), RNG.normal(size=(1, size, size))

    def build(s, r):
        result = matrices.matmul(s[:, None] * np.eye(size), r)
        sizes.append(len(result.graph))
        return result

    assert_array_equal(evaluated(build, s, r), s[:, :, None] * r)
    assert sizes[0] < 3 * size**2


@pytest.mark.parametrize("law", [MultivariateNormal(), NormalByCovariance()])
@pytest.mark.parametrize(("rows", "d"), [(1, N), (60, N), (900, 4)])
@pytest.mark.parametrize("mean", ["shared", "known", "regression", "groups", "own"])
def test_densities_of_rows_of_data(law, rows, d, mean):
    rng = np.random.default_rng(rows)
    y, b, offset = rng.normal(size=(rows, d)), rng.normal(size=(rows + 3, d)), rng.normal(size=(rows, d))
    x = np.column_stack([np.ones(rows), *[rng.normal(size=rows)] * 2])
    mu = {
        "shared": lambda b: b[:1],
        "known": lambda b: b[:rows] * 0 + offset,
        "regression": lambda b: sum(b[k : k + 1] * x[:, k : k + 1] for k in range(3)) + offset,
        "groups": lambda b: b[np.arange(rows) % 3],
        "own": lambda b: b[:rows],
    }[mean]
    matrix = DEFINITE[:1, :d, :d]
    covariance = matrix[0] if isinstance(law, NormalByCovariance) else np.linalg.inv(matrix[0])
    expected = stats.multivariate_normal(cov=covariance).logpdf(y - mu(b))

    def density(method):
        def build(b, matrix):
            centre = mu(b)
            return method(Expr(y), Expr.of(b.graph, centre.nodes(b.graph)), matrices.mirrored(matrix))

        return evaluated(build, b, matrix)

    assert_allclose(density(law.log_density), expected)
    assert_allclose(density(law.log_factors).sum(), expected.sum())


def assert_near(draws, mean, sd):
    """For independent draws."""
    assert abs((draws.mean(0) - mean) / sd).max() * np.sqrt(len(draws)) < 5


@pytest.mark.parametrize("rows", [0, 30])
def test_a_large_wishart(rows):
    y, text = RNG.normal(size=(rows, N)), "P[1:N, 1:N] ~ dwish(R[,], N + 3)"
    data = {"N": N, "R": DEFINITE[0]} | ({"y": y, "zero": np.zeros(N)} if rows else {})
    text += f"\nfor (i in 1:{rows}) {{ y[i, 1:N] ~ dmnorm(zero[], P[,]) }}" * bool(rows)
    draws = pybugs.loads(f"model {{ {text} }}", data).sample(500, burnin=0, monitor="P", seed=1)["P"][0]
    exact = stats.wishart(N + 3 + rows, np.linalg.inv(DEFINITE[0] + y.T @ y))
    assert_near(draws, exact.mean(), np.sqrt(exact.var()))


def regression(p=160, n=200):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(n, p)), rng.normal(size=n)
    text = "model { for (i in 1:n) { y[i] ~ dnorm(inprod(x[i,], b[]), 1) }  for (j in 1:p) { b[j] ~ dnorm(0, 2) } }"
    return pybugs.loads(text, {"n": n, "p": p, "x": x, "y": y}), x, y


def test_a_gaussian_block_with_a_full_factor():
    model, x, y = regression()
    b = model.sample(2000, burnin=0, monitor="b", seed=1)["b"][0]
    precision = x.T @ x + 2 * np.eye(x.shape[1])
    z = (b - np.linalg.solve(precision, x.T @ y)) @ np.linalg.cholesky(precision)
    assert_near(z, 0, 1)
    assert_near(z**2, 1, np.sqrt(2))


def test_draws_do_not_depend_on_the_threads_of_chains_or_of_blas():
    def draws(threads):
        gc.collect()
        with threadpool_limits(threads):
            text = "model { P[1:N, 1:N] ~ dwish(R[,], N + 3)  y[1:N] ~ dmnorm(zero[], P[,]) }"
            model = pybugs.loads(text, {"N": 140, "R": np.eye(140), "y": np.ones(140), "zero": np.zeros(140)})
            return model.sample(3, burnin=0, chains=2, monitor="P[140,]", seed=1, threads=threads)["P[140,]"]

    assert_array_equal(draws(1), draws(2))


def test_blas_gets_its_threads_back(monkeypatch):
    gc.collect()
    monkeypatch.setattr(lapack, "_holders", Counter())
    monkeypatch.setattr(lapack, "_threads", {})
    with threadpool_limits(2):
        before, table = threadpool_info(), lapack.routines()
        with lapack.one_thread(1e9):
            assert all(each["num_threads"] == 1 for each in threadpool_info() if each["user_api"] == "blas")
        del table
        assert threadpool_info() == before


def test_a_small_matrix_needs_no_scipy():
    code = """if True:
        import sys, numpy as np, pybugs
        text = "model { P[1:30, 1:30] ~ dwish(R[,], 31)  y[1:30] ~ dmnorm(m[], P[,]) }"
        run = pybugs.loads(text, {"R": np.eye(30), "y": np.ones(30), "m": np.zeros(30)}).start(chains=1, iterations=1)
        run.burn(2)
        sys.exit("scipy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

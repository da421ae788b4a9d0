"""The functions of the language, on constants and on unknowns, and the messages for calls that do not fit."""

import numpy as np
import pytest
from evaluating import evaluated, folded
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from pybugs.algebra import Expr, Graph
from pybugs.library import find_distribution, find_function, find_link
from pybugs.library.matrices import cholesky, inverse, logdet
from pybugs.library.registry import FUNCTIONS

both_ways = pytest.mark.parametrize("value_of", [evaluated, folded])
X, Y, P = np.array([-2.5, -0.3, 0.0, 1e-9, 2.5]), np.array([2.0, -0.3, 3.0, -1.0, 0.5]), np.array([1e-9, 0.3, 0.99])
V, M = np.array([3.0, 1.0, 3.0, 2.0]), np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
S = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.4], [0.1, -0.4, 3.0]])
CALLS = [
    ("+", (X, Y), X + Y),
    ("+", (M, 1), M + 1),
    ("-", ([2], M), 2 - M),
    ("*", (X, Y), X * Y),
    ("/", (X, Y), X / Y),
    ("^", (P, 2.5), P**2.5),
    ("pow", ([-2, 0], [3, 0]), [-8, 1]),
    ("%%", ([7, -7, 49], [3, 3, 49]), [1, 2, 0]),
    ("%/%", ([7, -7], 3), [2, -3]),
    ("neg", (X,), -X),
    ("<", (X, Y), X < Y),
    ("<=", (X, Y), X <= Y),
    (">", (X, Y), X > Y),
    (">=", (X, Y), X >= Y),
    ("==", (X, Y), X == Y),
    ("!=", (X, Y), X != Y),
    ("&&", ([0, 2, -1], [1, 3, 0]), [0, 1, 0]),
    ("||", ([0, 2, -1], [0, 3, 0]), [0, 1, 1]),
    ("!", (X,), X == 0),
    ("abs", (X,), abs(X)),
    ("arccos", (P,), np.arccos(P)),
    ("arccosh", (V,), np.arccosh(V)),
    ("arcsin", (P,), np.arcsin(P)),
    ("arcsinh", (X,), np.arcsinh(X)),
    ("arctan", (X,), np.arctan(X)),
    ("arctanh", (P,), np.arctanh(P)),
    ("cloglog", (P,), np.log(-np.log1p(-P))),
    ("cos", (X,), np.cos(X)),
    ("cosh", (X,), np.cosh(X)),
    ("digamma", (P,), special.digamma(P)),
    ("equals", (X, Y), X == Y),
    ("exp", (X,), np.exp(X)),
    ("gammap", (2.5, [0, 1, 9]), special.gammainc(2.5, [0, 1, 9])),
    ("icloglog", (X,), -np.expm1(-np.exp(X))),
    ("ifelse", (X, Y, 7), np.where(X, Y, 7)),
    ("ilogit", (X,), special.expit(X)),
    ("log", (P,), np.log(P)),
    ("logfact", (V,), np.log([6, 1, 6, 2])),
    ("loggam", (P,), special.gammaln(P)),
    ("logit", (P,), special.logit(P)),
    ("phi", (X,), special.ndtr(X)),
    ("probit", (P,), special.ndtri(P)),
    ("round", (X,), [-2, 0, 0, 0, 3]),
    ("sin", (X,), np.sin(X)),
    ("sinh", (X,), np.sinh(X)),
    ("sqrt", (P,), np.sqrt(P)),
    ("step", (X,), X >= 0),
    ("tan", (X,), np.tan(X)),
    ("tanh", (X,), np.tanh(X)),
    ("trigamma", (P,), special.polygamma(1, P)),
    ("trunc", (X,), np.trunc(X)),
    ("c", (7, M, [8, 9]), [7, 1, 4, 2, 5, 3, 6, 8, 9]),
    ("dim", (M,), [2, 3]),
    ("inprod", (X, Y), X @ Y),
    ("inprod", (2, [3]), 6),
    ("interp.lin", (2.5, [0, 1, 2, 4], V), 2.75),
    ("length", (M,), 6),
    ("max", (X, 1), 2.5),
    ("max", (1, 2), 2),
    ("mean", (M,), 3.5),
    ("min", (M,), 1),
    ("order", (V,), [2, 4, 1, 3]),
    ("prod", (M,), 720),
    ("prod", ([],), 1),
    ("rank", (V,), [3, 1, 4, 2]),
    ("rank", (V, 1), 4),
    ("ranked", (V, 2), 2),
    ("sd", (V,), V.std(ddof=1)),
    ("sort", (V,), [1, 2, 3, 3]),
    ("sum", (M, 4), 25),
    ("sum", ([],), 0),
    ("%*%", (M, S), M @ S),
    ("%*%", (M, P), M @ P),
    ("%*%", (P, S), P @ S),
    ("%*%", (X, Y), X @ Y),
    ("%*%", (P, [V]), np.outer(P, V)),
    ("t", (M,), M.T),
    ("t", (V,), [V]),
    ("eigen.vals", (S,), np.linalg.eigvalsh(S)),
    ("inverse", (S,), np.linalg.inv(S)),
    ("inverse", (4,), [[0.25]]),
    ("inverse", (np.tril(S),), np.linalg.inv(np.tril(S))),
    ("logdet", (S,), np.linalg.slogdet(S)[1]),
    ("logdet", (np.triu(S),), np.log(6)),
    ("mexp", (np.tril(S) * -3,), linalg.expm(np.tril(S) * -3)),
    ("dinterval", (2.5, [1, 2, 3]), 2),
    ("dround", ([0.5, 1.5, 2.5, -2.5, 2.6], 0), [0, 2, 2, -2, 3]),
    ("dsum", (X, Y, 1), X + Y + 1),
    ("dnorm", (X, 1, 4), stats.norm(1, 0.5).pdf(X)),
    ("pgamma", (X, 2, 3), stats.gamma(2, scale=1 / 3).cdf(X)),
    ("qt", (P, 0, 1, 4), stats.t(4).ppf(P)),
    ("qpois", ([0, 0.4, 1, 2], 3), [0, 2, np.inf, np.nan]),
    ("dbinom", ([-1, 0.5, 2, 4], 0.5, 3), [0, 0, 0.375, 0]),
    ("pnorm", (1, 0, -1), np.nan),
    ("pcat", (2, V), 4 / 9),
    ("logdensity.mnorm", (P, P, S), stats.multivariate_normal(P, np.linalg.inv(S)).logpdf(P)),
]


def lanes(*values):
    return [np.asarray(value, float)[None] for value in values]


@both_ways
@pytest.mark.parametrize(("name", "arguments", "expected"), CALLS, ids=[call[0] for call in CALLS])
def test_values(name, arguments, expected, value_of):
    found = value_of(find_function(name, len(arguments)), *lanes(*arguments))
    assert found.shape == (1, *np.shape(expected))
    assert_allclose(found[0], np.asarray(expected, float), rtol=1e-10, atol=1e-15)


def test_every_function_has_a_reference():
    defined = {entry.name for entries in FUNCTIONS.values() for entry in entries if entry.summary}
    on_maps = {"min.bound", "max.bound", "carBounds", "CAR_calcC", "CAR_calcM", "CAR_calcNumIslands"}
    assert defined - {name for name, _, _ in CALLS} == {"rep", "dlogwiener", *on_maps}


def test_rep():
    rep = find_function("rep", 2)
    assert evaluated(lambda x: rep(x, Expr([2])), [[1, 2]]).tolist() == [[1, 2, 1, 2]]
    assert folded(rep, [[1, 2]], [[3, 1]]).tolist() == [[1, 1, 1, 2]]


@both_ways
def test_lanes_are_independent(value_of):
    rng = np.random.default_rng(0)
    v, s = rng.integers(0, 30, (6, 100)), rng.integers(1, 101, 6)
    assert (value_of(find_function("order", 1), v) == v.argsort(1, kind="stable") + 1).all()
    assert (value_of(find_function("ranked", 2), v, s) == np.sort(v)[range(6), s - 1]).all()
    assert (value_of(find_function("rank", 2), v[:1], s) == (v[0] <= v[0, s - 1, None]).sum(1)).all()
    assert (value_of(find_function("+", 2), v, s) == v + s[:, None]).all()


@both_ways
def test_where_the_dialects_differ(value_of):
    x, grid, values = [-1, 0, 1, 1.5, 4, 6], [[0, 1, 2, 4]], [V]
    assert_allclose(value_of(find_function("interp.lin", 3, "bugs"), x, grid, values), [5, 3, 1, 2, 2, 1])
    assert_allclose(value_of(find_function("interp.lin", 3, "jags"), x, grid, values), [3, 3, 1, 2, 2, 2])
    for dialect, expected in (("bugs", [0, 0]), ("jags", [1, 0])):
        assert value_of(find_function("equals", 2, dialect), [0.1 + 0.2, 1 + 1e-12], [0.3, 1]).tolist() == expected


@pytest.mark.parametrize(("size", "band"), [(1, 1), (6, 6), (40, 40), (60, 1)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(cholesky, np.linalg.cholesky), (inverse, np.linalg.inv), (logdet, lambda a: np.linalg.slogdet(a)[1])],
)
def test_small_dense_and_sparse_matrices(size, band, ours, theirs):
    kept = abs(np.subtract.outer(range(size), range(size))) <= band
    noise = np.random.default_rng(0).normal(size=(2, size, size))
    matrices = (noise + noise.swapaxes(1, 2) + 5 * size * np.eye(size)) * kept
    found = evaluated(lambda a: ours((a + a.swapaxes(1, 2)) * (0.5 * kept)), matrices)
    assert_allclose(found, theirs(matrices), rtol=1e-10, atol=1e-14)


def test_an_inverse_that_needs_row_exchanges():
    matrix = np.array([[[0.0, 2.0, 1.0], [1.0, 0.0, 3.0], [4.0, 1.0, 0.0]]])
    assert_allclose(evaluated(lambda a: inverse(a * (matrix != 0)), matrix), np.linalg.inv(matrix))


def test_a_multiple_of_a_constant_matrix_costs_one_log():
    graph = Graph()
    scale, matrix = Expr.of(graph, graph.leaves(1, 0)), np.eye(50) + 1
    assert graph.cone(logdet(scale[:, None, None] * matrix).nodes(graph)).size <= 4
    assert_allclose(evaluated(lambda a: logdet(abs(a)[:, None, None] * matrix), [3]), np.linalg.slogdet(3 * matrix)[1])
    assert_allclose(evaluated(lambda a: inverse(abs(a)[:, None, None] * matrix), [3])[0], np.linalg.inv(3 * matrix))


@pytest.mark.parametrize("name", ["log", "logit", "probit", "cloglog"])
def test_links_are_undone(name):
    assert_allclose(folded(lambda p: find_link(name)(find_function(name, 1)(p)), P), P, rtol=1e-6)


@pytest.mark.parametrize(
    ("find", "arguments", "message"),
    [
        (find_distribution, ("dnrom", 2), "no distribution called dnrom. Did you mean dnorm?"),
        (find_distribution, ("Beta", 2), "Did you mean dbeta?"),
        (find_distribution, ("dnormal", 2), "Did you mean dnorm?"),
        (find_distribution, ("dnorm", 1), "dnorm takes 2 arguments, not 1: write dnorm(mu, tau)"),
        (find_distribution, ("df", 3), "df takes 2 or 4 arguments, not 3"),
        (find_distribution, ("inprod", 2), "inprod is a function, not a distribution"),
        (find_function, ("dnorm", 2), "dnorm is a distribution: write ~ in place of <-"),
        (find_function, ("sqr", 1), "Did you mean sqrt?"),
        (find_function, ("sum", 0), "sum takes at least 1 argument, not 0"),
        (find_link, ("sqrt",), "sqrt cannot stand on the left of <-"),
    ],
)
def test_calls_that_name_nothing(find, arguments, message):
    with pytest.raises(LookupError) as caught:
        find(*arguments)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("+", (X, V), "cannot combine a vector of 5 with a vector of 4"),
        ("inprod", (X, V), "not a vector of 5 and a vector of 4"),
        ("%*%", (M, M), "cannot multiply a 2 x 3 matrix by a 2 x 3 matrix"),
        ("inverse", (M,), "needs a square matrix"),
        ("sort", (M,), "must be a vector, not a 2 x 3 matrix"),
        ("ranked", (V, 5), "from 1 to 4, not 5"),
        ("interp.lin", (1, V, V), "increasing order"),
        ("rep", (1, 2.5), "whole numbers fixed by the data"),
        ("eigen.vals", (np.tril(S),), "symmetric"),
    ],
)
def test_arguments_that_do_not_fit(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        folded(find_function(name, len(arguments)), *lanes(*arguments))

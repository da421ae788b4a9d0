"""Ranks of many values, and the determinants of large maps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pybugs.algebra import Expr, Graph
from pybugs.engine.evaluator import Evaluator
from pybugs.library import find_function
from pybugs.library.spatial import spectrum
from pybugs.library.spatial.adjacency import Map


@pytest.mark.parametrize("n", [1, 2, 3, 13, 200])
@pytest.mark.parametrize("known", [False, True])
def test_ranks_with_ties_and_undefined_values(n, known):
    rng, graph = np.random.default_rng(n), Graph()
    x = rng.choice([np.nan, np.inf, -np.inf, *rng.normal(size=1 + n // 3)], n)
    leaves = graph.leaves(n)
    v = Expr(x[None]) if known else Expr.of(graph, leaves[None])

    def called(name, *arguments):
        return Evaluator(graph, find_function(name, len(arguments))(*arguments).nodes(graph), leaves)(x).reshape(-1)

    order = np.argsort(x, kind="stable")
    assert_array_equal(called("order", v), order + 1)
    assert_array_equal(called("rank", v), np.argsort(order) + 1)
    assert_array_equal(called("rank", v, Expr(np.arange(n) + 1)), np.where(x == x, (x <= x[:, None]).sum(1), np.nan))


def lattice(side):
    own = np.arange(side * side).reshape(side, side)
    return np.append(own[1:], own[:, 1:]), np.append(own[:-1], own[:, :-1])


@pytest.mark.parametrize("kind", ["lattice", "triangles", "pieces", "signed"])
def test_a_fitted_spectrum_gives_the_determinant(kind, monkeypatch):
    monkeypatch.setattr(spectrum, "MOST_DENSE", 10)
    rng, (first, second) = np.random.default_rng(1), lattice(18)
    if kind == "triangles":
        first, second = np.append(first, np.arange(19, 324)), np.append(second, np.arange(305))
    elif kind == "pieces":
        first, second = (x[::2] for x in (first, second))
    areas = Map(324, first, second, np.ones(first.size))
    neighbours = areas.totals(areas.weights)
    weights = rng.normal(size=first.size) if kind == "signed" else (neighbours[first] * neighbours[second]) ** -0.5
    exact, (values, counts) = areas.eigenvalues(np.zeros(324), weights), spectrum.spectrum(areas, weights)
    assert_allclose(values[[0, -1]], exact[[0, -1]], rtol=1e-12)
    gammas = np.outer(1 - np.geomspace(1e-7, 1, 200), 1 / exact[[0, -1]]).reshape(-1, 1)
    assert_allclose(np.log1p(-gammas * values) @ counts, np.log1p(-gammas * exact).sum(1), atol=1e-4)


@pytest.mark.parametrize("n", [*range(1, 20), 63, 64, 65, 128, 129])
def test_sorting_by_swaps(n):
    graph = Graph()
    leaves, x = graph.leaves(n), np.random.default_rng(n).integers(1 + n // 2, size=(300, n))
    v = Expr.of(graph, leaves[None])
    for found in (find_function("sort", 1)(v)[0], find_function("ranked", 2)(v, Expr(np.arange(n) + 1))):
        assert_array_equal(Evaluator(graph, found.nodes(graph), leaves)(x), np.sort(x))

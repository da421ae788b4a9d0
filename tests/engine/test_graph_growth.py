"""A model must load alike wherever the graph happens to outgrow its arrays."""

import numpy as np
import pytest

import pybugs
from pybugs.algebra import Expr, Graph, forks, storage, store
from pybugs.algebra.storage import EDGE_FIELDS, NODE_FIELDS
from pybugs.engine.evaluator import Evaluator

MODEL = """model {
  share ~ dunif(0, 1); top ~ dunif(2, 9); s ~ dgamma(2, 1) T(1, )
  for (i in 1:4) {
    z[i] ~ dbern(share)
    y[i] ~ dnorm(q[z[i] + 1] * top + ifelse(equals(z[i] + 1, 2) && top > 3, 1, 0), 1 / s^2)
  }
}"""
DATA = {"q": [0.1, 0.7], "y": [1.0, 0.2, 3.0, 2.5]}


@pytest.fixture
def moving_arrays(monkeypatch):
    """Every call that may add nodes moves the arrays, and leaves rubbish in the old ones."""
    reserve = Graph.reserve

    def move(graph, nodes, edges):
        old = [getattr(graph, name).array for name in NODE_FIELDS | EDGE_FIELDS]
        graph._counters[[store.NODE_ROOM, store.EDGE_ROOM]] = graph._capacity = 0
        reserve(graph, nodes, edges)
        for array in old:
            array[:] = 0

    return lambda: monkeypatch.setattr(Graph, "reserve", move)


def test_a_field_may_be_named_before_the_call_that_adds_the_node(moving_arrays):
    moving_arrays()
    graph = Graph()
    x = Expr.of(graph, graph.leaves(3, 0, 1))
    assert list(graph.hi[(x + 1).nodes(graph)]) == [2, 2, 2]


@pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
def test_the_draws_do_not_depend_on_when_the_graph_grows(moving_arrays):
    def draws():
        return pybugs.loads(MODEL, DATA).sample(20, burnin=20, chains=1, seed=1)["top"]

    expected = draws()
    moving_arrays()
    np.testing.assert_array_equal(draws(), expected)


@pytest.mark.parametrize("added", [3, 40_000])
def test_a_fork_that_shares_arrays_and_its_origin_grow_apart(monkeypatch, added):
    monkeypatch.setattr(forks, "FEWEST_EDGES_SHARED", 0)
    monkeypatch.setattr(storage, "LARGE", 0)
    origin, rng = Graph(), np.random.default_rng(0)
    leaves, table, x = origin.leaves(4), rng.normal(size=(100, 4)), rng.normal(size=4)
    old = (Expr.of(origin, leaves) * table).sum().nodes(origin)
    origin.freeze()
    (Expr.of(origin, old[:5]) + 1).nodes(origin)
    graphs = origin, forks.fork(origin), forks.fork(origin)
    assert [graph.arg.array is origin.arg.array for graph in graphs] == [True, True, False]
    assert len(graphs[1]) == len(graphs[2])
    scales = rng.normal(size=(3, added))
    new = [(Expr.of(g, old[np.arange(added) % 100]) * s + 2).nodes(g) for g, s in zip(graphs, scales, strict=True)]
    for graph, nodes, scale in zip(graphs, new, scales, strict=True):
        assert Evaluator(graph, nodes, leaves)(x) == pytest.approx((table @ x)[np.arange(added) % 100] * scale + 2)
        assert ((Expr.of(graph, leaves) * table).sum().nodes(graph) == old).all()


@pytest.mark.parametrize("by_ufunc", [False, True])
def test_a_fork_narrows_a_shared_leaf_for_itself_alone(monkeypatch, by_ufunc):
    monkeypatch.setattr(forks, "FEWEST_EDGES_SHARED", 0)
    origin = Graph()
    leaves = origin.leaves(2, -5, 5)
    origin.freeze()
    fork = forks.fork(origin)
    fork.leaves(3, 0, 1)
    assert fork.lo.array is origin.lo.array
    if by_ufunc:
        np.maximum.at(fork.lo, leaves[:1], 2)
    else:
        fork.lo[leaves[:1]] = 2
    lowest = [list((Expr.of(graph, leaves) + 1).interval()[0]) for graph in (origin, fork)]
    assert lowest == [[-4, -4], [3, -4]]


def test_a_fork_does_not_find_the_later_nodes_of_its_origin(monkeypatch):
    """They stand in the same arrays, and may be dropped at any time."""
    monkeypatch.setattr(forks, "FEWEST_EDGES_SHARED", 0)
    origin = Graph()
    leaves = origin.leaves(2)
    origin.freeze()
    fork = forks.fork(origin)
    with forks.scratch(origin):
        (Expr.of(origin, leaves) + 1).nodes(origin)
        nodes = (Expr.of(fork, leaves) + 1).nodes(fork)
    (Expr.of(origin, leaves) * 7).nodes(origin)
    assert list(Evaluator(fork, nodes, leaves)([1, 2])) == [2, 3]


@pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
def test_the_draws_do_not_depend_on_whether_arrays_are_shared(monkeypatch):
    expected = pybugs.loads(MODEL, DATA).sample(20, burnin=20, chains=1, seed=1)["top"]
    monkeypatch.setattr(forks, "FEWEST_EDGES_SHARED", 0)
    monkeypatch.setattr(storage, "LARGE", 0)
    np.testing.assert_array_equal(pybugs.loads(MODEL, DATA).sample(20, burnin=20, chains=1, seed=1)["top"], expected)

"""A model must load alike wherever the graph happens to outgrow its arrays."""

import numpy as np
import pytest

import pybugs
from pybugs.algebra import Expr, Graph, store
from pybugs.algebra.graph import EDGE_FIELDS, NODE_FIELDS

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
        graph._counters[[store.NODE_ROOM, store.EDGE_ROOM]] = 0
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

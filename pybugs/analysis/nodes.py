"""Small operations on arrays of nodes, which know nothing of densities."""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, Primitive, fold, maximum, scalars
from pybugs.algebra.graph import row_starts, spans

slopeless = Primitive(scalars.same, lambda out, x: (0,), vectorises=True, cost=0.4)
"""Its argument, through which no derivative passes."""


def positions_in(leaves: Nodes, nodes: Nodes) -> Nodes:
    """Where each node stands among the leaves, or -1."""
    position = np.full(max(leaves.max(initial=0), nodes.max(initial=0)) + 1, -1, np.int32)
    position[leaves] = np.arange(leaves.size)
    return position[nodes]


def edges_of(graph: Graph, nodes: Nodes) -> tuple[Nodes, Nodes]:
    """Each of the nodes' edges, and the position of its node."""
    widths = graph.widths(nodes)
    return spans(graph.start[nodes], widths), np.repeat(np.arange(nodes.size, dtype=np.int32), widths)


def arguments_of(graph: Graph, nodes: Nodes) -> Nodes:
    """Those of all the nodes, end to end."""
    return graph.arg[spans(graph.start[nodes], graph.widths(nodes))]


def highest_by(values: Expr, rows: Nodes, count: int) -> Expr:
    """The highest of the values in each row. None may be empty."""
    order, starts = np.argsort(rows, kind="stable"), row_starts(rows, count)
    columns = np.minimum(starts[:-1, None] + np.arange(np.diff(starts).max()), starts[1:, None] - 1)
    return fold(maximum, values[order[columns]])


def successors(before: Nodes) -> Nodes:
    """Given the place before each place, or -1: the one after it, or -1. Of several, it is the last."""
    after = np.full(before.size + 1, -1, np.int32)
    after[before] = np.arange(before.size)
    return after[:-1]

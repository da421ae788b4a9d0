"""Weighted sums as sparse rows, and the instructions that can add up any of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, row_starts
from pybugs.engine.instructions import Tape
from pybugs.native.jit import Floats, Ints, Memory, Own, fma, kernel

ROW_COST, EDGE_COST = 1.4, 0.4


def rows_cost(rows: Any, edges: Any) -> Any:
    return ROW_COST * rows + EDGE_COST * edges


class Rows(NamedTuple):
    """Sums, none of them empty: where each starts among the slots that they read, and the weights of those."""

    starts: Nodes
    sources: Nodes
    weights: NDArray[np.float64]

    @property
    def size(self) -> int:
        return self.starts.size - 1

    @property
    def cost(self) -> float:
        return float(rows_cost(self.size, self.sources.size))


@kernel
def by_rows(v: Memory, count: int, out: Own, starts: Ints, sources: Ints, weights: Floats) -> int:
    edge = int(starts[0])
    for row in range(count):
        end = starts[row + 1]
        a = b = c = d = 0.0
        while edge + 4 <= end:
            a = fma(weights[edge], v[sources[edge]], a)
            b = fma(weights[edge + 1], v[sources[edge + 1]], b)
            c = fma(weights[edge + 2], v[sources[edge + 2]], c)
            d = fma(weights[edge + 3], v[sources[edge + 3]], d)
            edge += 4
        if edge + 2 <= end:
            a = fma(weights[edge], v[sources[edge]], a)
            b = fma(weights[edge + 1], v[sources[edge + 1]], b)
            edge += 2
        if edge < end:
            c = fma(weights[edge], v[sources[edge]], c)
            edge += 1
        out[row] = (a + b) + (c + d)
    return 0


def adding(out: int, rows: Nodes, slots: Nodes) -> Tape:
    """Adds up the slots that have each row."""
    sums = Rows(row_starts(rows, 0), slots[np.argsort(rows, kind="stable")], np.ones(rows.size))
    return Tape.calling(by_rows, None, sums.size, out, *sums, cost=sums.cost)


@kernel
def in_order(v: Memory, count: int, out: Own, starts: Ints, sources: Ints, weights: Floats) -> int:
    """For sums as written: each product is rounded, and they are added from the left."""
    for row in range(count):
        total = 0.0
        for edge in range(starts[row], starts[row + 1]):
            total += weights[edge] * v[sources[edge]]
        out[row] = total
    return 0


def need_order(graph: Graph, nodes: Nodes) -> NDArray[np.bool_]:
    """Which nodes are sums as written. One product, a + b and a - b round alike in every layout, so do not count."""
    found = (graph.op[nodes] == store.LINEAR) & (graph.traits[nodes] & store.WRITTEN > 0)
    if found.any():
        first, widths = graph.start[nodes[found]], graph.widths(nodes[found])
        exact = [(np.abs(graph.weight[at]) == 1) | (graph.arg[at] == store.ONE) for at in (first, first + 1)]
        pair = (widths == 2) & exact[0] & exact[1] & (graph.arg[first] != graph.arg[first + 1])
        found[found] = (widths > 1) & ~pair
    return found


@kernel
def by_totals(v: Memory, count: int, out: Own, starts: Ints, sources: Ints, scales: Floats) -> int:
    """Rows with one weight each."""
    edge = 0
    for row in range(count):
        end = starts[row + 1]
        a = b = c = d = 0.0
        while edge + 4 <= end:
            a += v[sources[edge]]
            b += v[sources[edge + 1]]
            c += v[sources[edge + 2]]
            d += v[sources[edge + 3]]
            edge += 4
        while edge < end:
            a += v[sources[edge]]
            edge += 1
        out[row] = scales[row] * ((a + b) + (c + d))
    return 0

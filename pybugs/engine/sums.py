"""Instructions for weighted sums. Any sums can run by sparse rows; big regular ones get layouts that vectorise.

Those layouts pad with zero weights, which must not turn an infinite neighbour into NaN.
"""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, as_nodes, spans
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import ALWAYS_ZERO
from pybugs.native.jit import Floats, Ints, Memory, Own, choose, fma, kernel, reduction

ROW_COST, EDGE_COST = 1.4, 0.4
FEWEST_ROWS, FEWEST_EDGES = 32, 200
WIDEST_GAP = 8
STRIP = 1024  # rows that stay in the first cache while all columns are added
SAME, RUNNING, SCATTERED = range(3)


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
def _by_columns(v: Memory, count: int, out: Own, width: int, columns: Ints, sources: Ints, weights: Floats) -> int:
    """Each column has a kind, and a slot or the place of its list of slots."""
    for strip in range((count + STRIP - 1) // STRIP):
        first = strip * STRIP
        size, totals = min(STRIP, count - first), out + first
        for k in range(size):
            totals[k] = 0.0
        for column in range(width):
            kind, place, w = columns[2 * column], columns[2 * column + 1], weights + (column * count + first)
            if kind == SAME:
                value = v[place]
                for k in range(size):
                    totals[k] += choose(w[k] == 0.0, 0.0, w[k] * value)
            elif kind == RUNNING:
                values = v + (place + first)
                for k in range(size):
                    totals[k] = fma(w[k], values[k], totals[k])
            else:
                slots = sources + (place + first)
                for k in range(size):
                    totals[k] = fma(w[k], v[slots[k]], totals[k])
    return 0


@reduction
def _padded_dot(count: int, weights: Floats, values: Floats) -> float:
    total = 0.0
    for k in range(count):
        total += weights[k] * choose(weights[k] == 0.0, 0.0, values[k])
    return total


@kernel
def _by_runs(
    v: Memory, count: int, out: Own, row_starts: Ints, run_starts: Ints, sources: Ints, weights: Floats
) -> int:
    for row in range(count):
        total = 0.0
        for run in range(row_starts[row], row_starts[row + 1]):
            first = run_starts[run]
            total += _padded_dot(run_starts[run + 1] - first, weights + first, v + sources[run])
        out[row] = total
    return 0


def _runs(out: int, starts: Nodes, sources: Nodes, weights: NDArray[np.float64]) -> Tape | None:
    """For long rows whose sources mostly lie side by side."""
    steps = np.diff(sources, prepend=np.int32(0))
    breaks = (steps < 1) | (steps > WIDEST_GAP)
    breaks[starts[:-1]] = True
    steps[breaks] = 1
    firsts = np.flatnonzero(breaks)
    cost = 3.0 * firsts.size + 0.15 * int(steps.sum())
    if cost > EDGE_COST * sources.size:
        return None
    places = np.cumsum(steps, out=steps)
    if places[-1] > sources.size:
        weights, given = np.zeros(places[-1]), weights
        weights[places - 1] = given
    lists = np.searchsorted(firsts, starts), np.append(places[firsts] - 1, places[-1]), sources[firsts]
    return Tape.calling(_by_runs, None, starts.size - 1, out, *map(as_nodes, lists), weights, cost=cost)


def _columns(out: int, starts: Nodes, sources: Nodes, weights: NDArray[np.float64]) -> Tape | None:
    """For many short rows. A source that most of them share, such as a coefficient, gets a column to itself."""
    count, widths = starts.size - 1, np.diff(starts)
    sample = np.linspace(0, count - 1, min(count, 256)).astype(int)
    seen, times = np.unique(sources[spans(starts[sample], widths[sample])], return_counts=True)
    shared = seen[4 * times > sample.size]
    rows = np.repeat(np.arange(count, dtype=np.int32), widths)
    own = ~np.isin(sources, shared, kind="sort")
    own_rows = rows[own]
    own_widths = np.bincount(own_rows, minlength=count)
    width = int(own_widths.max())
    if (
        count * (0.25 * shared.size + 0.7 * width) + 5 * (shared.size + width)
        > ROW_COST * count + EDGE_COST * sources.size
    ):
        return None
    table = np.zeros((shared.size + width, count))
    for column, source in enumerate(shared):
        found = sources == source
        table[column, rows[found]] = weights[found]
    position, slots = spans(np.zeros(count, np.int32), own_widths), np.full((width, count), ALWAYS_ZERO, np.int32)
    table[shared.size + position, own_rows], slots[position, own_rows] = weights[own], sources[own]
    running = (np.diff(slots) == 1).all(1)
    kinds = np.append(np.full(shared.size, SAME), np.where(running, RUNNING, SCATTERED))
    places = np.append(shared, np.where(running, slots[:, 0], count * np.arange(width)))
    cost = count * (0.25 * kinds.size + 0.4 * (~running).sum()) + 5 * kinds.size
    return Tape.calling(
        _by_columns, None, count, out, kinds.size, as_nodes(np.stack([kinds, places], 1)), slots, table, cost=cost
    )


def fastest(out: int, starts: Nodes, sources: Nodes, weights: NDArray[np.float64]) -> Tape:
    """One instruction for these rows."""
    count = starts.size - 1
    tape = _runs(out, starts, sources, weights) if sources.size > 12 * count else None
    tape = tape or (_columns(out, starts, sources, weights) if count >= FEWEST_ROWS else None)
    cost = ROW_COST * count + EDGE_COST * sources.size
    return tape or Tape.calling(by_rows, None, count, out, starts, sources, weights, cost=cost)

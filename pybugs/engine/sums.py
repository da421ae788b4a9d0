"""Instructions for weighted sums. Any sums can run by sparse rows; big regular ones get layouts that vectorise.

Those layouts pad with zero weights, which must not turn an infinite neighbour into NaN.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, as_nodes, spans
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import ALWAYS_ZERO
from pybugs.engine.weights import Weights
from pybugs.native.jit import (
    Floats,
    Ints,
    Longs,
    Memory,
    Own,
    as_floats,
    choose,
    fma,
    inline,
    kernel,
    record,
    reduction,
    routine,
)

ROW_COST, EDGE_COST = 1.4, 0.4
FEWEST_ROWS, FEWEST_EDGES, TALL = 32, 200, 256
WIDEST_GAP = 8
SHORTEST_STEP = 16  # rows with one source, on average
RUNNING, SCATTERED, STEPPED = range(3)  # how the sources of a column lie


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
def _by_totals(v: Memory, count: int, out: Own, starts: Ints, sources: Ints, scales: Floats) -> int:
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


class Columns(NamedTuple):
    """First come those with one source for all rows, of which the first `level` have one weight too.

    A column's place is that source, or else the first of those that it runs through, or where its list starts.
    """

    level: int
    shared: int
    width: int
    places: Ints
    kinds: Ints
    lists: Ints
    addresses: Longs
    scales: Floats


@inline
def _column(v: Floats, c: Columns, at: int) -> tuple[float, Floats]:
    """A shared column's value and weights. Past the last, 0 times that."""
    there = min(at, c.shared - 1)
    return choose(at < c.shared, c.scales[there] * v[c.places[there]], 0.0), as_floats(c.addresses[there])


@routine
def _add_shared(v: Floats, count: int, out: Floats, c: Columns) -> None:
    """Several at once, since main memory is quicker with several streams."""
    at = c.level
    while at + 2 < c.shared:
        (a, wa), (b, wb), (d, wd) = _column(v, c, at), _column(v, c, at + 1), _column(v, c, at + 2)
        (e, we), (f, wf), (g, wg) = _column(v, c, at + 3), _column(v, c, at + 4), _column(v, c, at + 5)
        if not abs(a + b + d + e + f + g) < math.inf:
            break
        for k in range(count):
            total = fma(wd[k], d, fma(wb[k], b, fma(wa[k], a, out[k])))
            out[k] = fma(wg[k], g, fma(wf[k], f, fma(we[k], e, total)))
        at += 6
    for column in range(at, c.shared):
        value, w = _column(v, c, column)
        for k in range(count):
            out[k] = fma(w[k], choose(w[k] == 0.0, 0.0, value), out[k])


@kernel
def _by_columns(v: Memory, count: int, out: Own, c: Columns) -> int:
    base = 0.0
    for column in range(c.level):
        base = fma(c.scales[column], v[c.places[column]], base)
    for k in range(count):
        out[k] = base
    _add_shared(v, count, out, c)
    for column in range(c.shared, c.width):
        kind, scale, weighted = c.kinds[column], c.scales[column], c.addresses[column] != 0
        w, values, slots = as_floats(c.addresses[column]), v + c.places[column], c.lists + c.places[column]
        if kind == STEPPED:
            rest, left = out, count
            while left:
                size, value = slots[0], scale * v[slots[1]]
                for k in range(size):
                    rest[k] += value
                rest, left, slots = rest + size, left - size, slots + 2
        elif kind == RUNNING and weighted:
            for k in range(count):
                out[k] = fma(scale * w[k], values[k], out[k])
        elif kind == RUNNING:
            for k in range(count):
                out[k] = fma(scale, values[k], out[k])
        elif weighted:
            for k in range(count):
                out[k] = fma(scale * w[k], v[slots[k]], out[k])
        else:
            for k in range(count):
                out[k] = fma(scale, v[slots[k]], out[k])
    return 0


@reduction
def _padded_dot(count: int, weights: Floats, values: Floats) -> float:
    total = 0.0
    for k in range(count):
        total += weights[k] * choose(weights[k] == 0.0, 0.0, values[k])
    return total


@reduction
def _total(count: int, values: Floats) -> float:
    total = 0.0
    for k in range(count):
        total += values[k]
    return total


@kernel
def _by_runs(
    v: Memory, count: int, out: Own, starts: Ints, sizes: Ints, sources: Ints, addresses: Longs, scales: Floats
) -> int:
    for row in range(count):
        total = 0.0
        for run in range(starts[row], starts[row + 1]):
            size, values, w = int(sizes[run]), v + sources[run], as_floats(addresses[run])
            total += scales[run] * (_padded_dot(size, w, values) if addresses[run] else _total(size, values))
        out[row] = total
    return 0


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
        return ROW_COST * self.size + EDGE_COST * self.sources.size


def _runs(out: int, rows: Rows, pool: Weights) -> Tape | None:
    """For long rows whose sources mostly lie side by side."""
    starts, sources, weights = rows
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
    sizes = np.diff(np.append(places[firsts] - 1, places[-1]))
    lists = map(as_nodes, (np.searchsorted(firsts, starts), sizes, sources[firsts]))
    return Tape.calling(_by_runs, None, rows.size, out, *lists, *pool.add(weights, sizes), cost=cost)


def _sorted_runs(out: int, rows: Rows, pool: Weights) -> Tape | None:
    order = np.argsort((np.arange(rows.size).repeat(np.diff(rows.starts)) << 32) + rows.sources, kind="stable")
    return _runs(out, Rows(rows.starts, rows.sources[order], rows.weights[order]), pool)


@kernel
def _assign_columns(count: int, starts: Ints, sources: Ints, size: int, shared: Ints, column: Ints) -> int:
    """`shared` is sorted, and its columns come first. Returns how many others there are."""
    width = 0
    for row in range(count):
        own = at = 0
        for edge in range(starts[row], starts[row + 1]):
            if at >= size or shared[at] != sources[edge]:
                at, end = 0, size
                while at < end:
                    middle = (at + end) >> 1
                    at, end = (middle + 1, end) if shared[middle] < sources[edge] else (at, middle)
            if at < size and shared[at] == sources[edge]:
                column[edge], at = at, at + 1
            else:
                column[edge], own = size + own, own + 1
        width = max(width, own)
    return width


@kernel
def _fill_columns(
    count: int, starts: Ints, sources: Ints, weights: Floats, shared: int, column: Ints, table: Floats, slots: Ints
) -> int:
    """Returns whether all the weights are finite."""
    finite = True
    for row in range(count):
        for edge in range(starts[row], starts[row + 1]):
            table[column[edge] * count + row] += weights[edge]
            finite &= abs(weights[edge]) < math.inf
            if column[edge] >= shared:
                slots[(column[edge] - shared) * count + row] = sources[edge]
    return finite


def _own_columns(slots: Nodes, level: NDArray[np.bool_]) -> tuple[list[int], list[int], Nodes]:
    """The kinds, places and lists of columns with these sources. A `level` one has a single weight."""
    kinds, places, lists, used = [], [], [slots[:0, 0]], 0
    for column, steps, is_level in zip(slots, np.diff(slots), level, strict=True):
        if (steps == 1).all():
            kinds.append(RUNNING)
            places.append(column[0])
            continue
        stepped = is_level and SHORTEST_STEP * np.count_nonzero(steps) < column.size
        if stepped:
            ends = np.append(np.flatnonzero(steps), steps.size)
            column = np.stack([np.diff(ends, prepend=-1), column[ends]], 1).reshape(-1)
        kinds.append(STEPPED if stepped else SCATTERED)
        places.append(used)
        lists.append(column)
        used += column.size
    return kinds, places, as_nodes(np.concatenate(lists))


def _columns(out: int, rows: Rows, pool: Weights) -> Tape | None:
    """For many alike rows. A source that many of them share, such as a coefficient, gets a column to itself."""
    starts, sources, count = rows.starts, rows.sources, rows.size
    sample = np.arange(0, count, 1 + 2 * (count // 512))
    sampled = sources[spans(starts[sample], starts[sample + 1] - starts[sample])]
    seen, times = np.unique(sampled, return_counts=True)
    shared = seen[4 * times > sample.size]
    column = np.empty(sources.size, np.int32)
    width = _assign_columns(count, starts, sources, shared.size, shared, column)
    if count * (0.25 * shared.size + 0.7 * width) + 5 * (shared.size + width) > rows.cost:
        return None
    table, slots = np.zeros((shared.size + width, count)), np.full((width, count), ALWAYS_ZERO, np.int32)
    if not _fill_columns(count, *rows, shared.size, column, table, slots):
        return None
    addresses, scales = pool.add(table.reshape(-1), np.full(len(table), count))
    kinds, places, lists = _own_columns(slots, addresses[shared.size :] == 0)
    weighted = addresses[: shared.size] != 0
    order = np.append(np.argsort(weighted, kind="stable"), shared.size + np.arange(width))
    columns = record(
        Columns,
        level=shared.size - weighted.sum(),
        shared=shared.size,
        width=order.size,
        places=as_nodes(np.append(shared, places)[order]),
        kinds=as_nodes([0] * shared.size + kinds),
        lists=lists,
        addresses=addresses[order],
        scales=scales[order],
    )
    cost = count * (0.25 * order.size + 0.4 * kinds.count(SCATTERED)) + 5 * order.size
    return Tape.calling(_by_columns, None, count, out, columns, cost=cost)


def fastest(out: int, rows: Rows, pool: Weights) -> Tape:
    """One instruction for these rows. It needs the pool to be kept."""
    count, (starts, sources, weights) = rows.size, rows
    long, many = [_runs, _sorted_runs] * (sources.size > 12 * count), [_columns] * (count >= FEWEST_ROWS)
    # A tall table goes by columns, which the sums of its gradient can share.
    for layout in many + long if count >= TALL else long + many:
        if tape := layout(out, rows, pool):
            return tape
    scales = weights[starts[:-1]]
    if sources.size > 4 * count and (weights == np.repeat(scales, np.diff(starts))).all():
        return Tape.calling(_by_totals, None, count, out, starts, sources, scales, cost=rows.cost)
    return Tape.calling(by_rows, None, count, out, *rows, cost=rows.cost)

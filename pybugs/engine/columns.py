"""Many alike sums as a table, which vectorises down its columns. Gaps have the weight 0."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes, as_nodes, spans
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import ALWAYS_ZERO
from pybugs.engine.rows import Rows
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
    routine,
)

SHORTEST_STEP = 16  # rows with one source, on average
RUNNING, SCATTERED, STEPPED = range(3)  # how the sources of a column lie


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


def in_columns(out: int, rows: Rows, pool: Weights) -> Tape | None:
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

"""Chooses the instruction for big sums: by runs of neighbouring slots, by columns, or else by sparse rows.

The first two pad with zero weights, which must not turn an infinite neighbour into NaN.
"""

import numpy as np

from pybugs.algebra.graph import as_nodes
from pybugs.engine.columns import in_columns
from pybugs.engine.instructions import Tape
from pybugs.engine.rows import EDGE_COST, Rows, by_rows, by_totals
from pybugs.engine.weights import Weights
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, as_floats, choose, inline, kernel, reduction

FEWEST_ROWS, FEWEST_EDGES, TALL = 32, 200, 256
WIDEST_GAP, SHORTEST_TOGETHER = 8, 128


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


@reduction
def _dots(count: int, values: Floats, addresses: Longs, last: int, out: Floats) -> bool:
    """Up to six at once, which reads the values once. False where a zero weight may have met an infinite value."""
    wa, wb, wc = as_floats(addresses[0]), as_floats(addresses[1]), as_floats(addresses[2])
    wd, we, wf = as_floats(addresses[min(3, last)]), as_floats(addresses[min(4, last)]), as_floats(addresses[last])
    a = b = c = d = e = f = 0.0
    for k in range(count):
        x = values[k]
        a, b, c, d, e, f = a + wa[k] * x, b + wb[k] * x, c + wc[k] * x, d + wd[k] * x, e + we[k] * x, f + wf[k] * x
    out[0], out[1], out[2], out[min(3, last)], out[min(4, last)], out[last] = a, b, c, d, e, f
    return a == a and b == b and c == c and d == d and e == e and f == f


@inline
def _alike(rows: int, starts: Ints, sizes: Ints, sources: Ints, addresses: Longs) -> int:
    """How many of the first rows are each one weighted run through the same slots."""
    first = starts[0]
    for row in range(rows):
        run = first + row
        if (
            starts[row + 1] != run + 1
            or not addresses[run]
            or (sizes[run], sources[run]) != (sizes[first], sources[first])
        ):
            return row
    return rows


@kernel
def _by_runs(
    v: Memory, count: int, out: Own, starts: Ints, sizes: Ints, sources: Ints, addresses: Longs, scales: Floats
) -> int:
    row = 0
    while row < count:
        first = starts[row]
        if sizes[first] >= SHORTEST_TOGETHER:
            alike = _alike(min(6, count - row), starts + row, sizes, sources, addresses)
            if alike >= 3 and _dots(int(sizes[first]), v + sources[first], addresses + first, alike - 1, out + row):
                for k in range(alike):
                    out[row + k] *= scales[first + k]
                row += alike
                continue
        total = 0.0
        for run in range(first, starts[row + 1]):
            size, values, w = int(sizes[run]), v + sources[run], as_floats(addresses[run])
            total += scales[run] * (_padded_dot(size, w, values) if addresses[run] else _total(size, values))
        out[row], row = total, row + 1
    return 0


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


def fastest(out: int, rows: Rows, pool: Weights) -> Tape:
    """One instruction for these rows. It needs the pool to be kept."""
    count, (starts, sources, weights) = rows.size, rows
    long, many = [_runs, _sorted_runs] * (sources.size > 12 * count), [in_columns] * (count >= FEWEST_ROWS)
    # A tall table goes by columns, which the sums of its gradient can share.
    for layout in many + long if count >= TALL else long + many:
        if tape := layout(out, rows, pool):
            return tape
    scales = weights[starts[:-1]]
    if sources.size > 4 * count and (weights == np.repeat(scales, np.diff(starts))).all():
        return Tape.calling(by_totals, None, count, out, starts, sources, scales, cost=rows.cost)
    return Tape.calling(by_rows, None, count, out, *rows, cost=rows.cost)

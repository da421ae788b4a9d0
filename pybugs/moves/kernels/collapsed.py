"""The kernel of collapsed Gibbs sampling: labels are drawn with the rows that they count in integrated out."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, choose, floor, inline, kernel
from pybugs.native.random import log_gamma, uniform

HEADROOM = 1e290  # a product of shares starts here, so that it has twice as far to fall
FIRST_PASSES, ANCHOR = 4, 1e12  # a row with so many counts stays as it is
SHIFT = 0.95  # of the largest chance. With all of it, two equal options would alternate for ever


class Table(NamedTuple):
    """Counts and priors are for the cells, and then for the rows' totals.

    An option's entries are pairs of a cell and its total. Their `repeats` say how often it has had each already.
    """

    labels: int
    width: int
    rows: int
    cells: int
    repeated: int
    paired: int  # each option has two entries and no repeats, so that its loops can be unrolled
    label_slots: Ints
    lo: Floats
    starts: Ints
    entries: Ints
    repeats: Floats
    row_starts: Ints
    slots: Ints
    find_shares: Longs
    shares: Own
    begun: Own
    priors: Own
    weights: Own
    counts: Own
    running: Own


@inline
def _count(t: Table, paired: bool, option: int, change: float) -> None:
    first = 2 * option if paired else int(t.starts[option])
    for e in range(2 if paired else t.starts[option + 1] - first):
        t.counts[t.entries[2 * (first + e)]] += change
        t.counts[t.entries[2 * (first + e) + 1]] += change


@inline
def _shape(t: Table, entry: int) -> float:
    return t.counts[t.entries[entry]] + t.priors[t.entries[entry]]


@inline
def _chance(t: Table, paired: bool, option: int) -> float:
    if paired:
        e = 4 * option
        return t.weights[option] * _shape(t, e) * _shape(t, e + 2) / (_shape(t, e + 1) * _shape(t, e + 3))
    chance = HEADROOM * t.weights[option]
    for e in range(t.starts[option], t.starts[option + 1]):
        above, below = _shape(t, 2 * e), _shape(t, 2 * e + 1)
        if t.repeated:
            above, below = above + t.repeats[2 * e], below + t.repeats[2 * e + 1]
        chance *= above / below
    return chance


@inline
def _relabel(v: Memory, t: Table, paired: bool) -> None:
    """The options share a circle by their chances. A label turns round it, and so seldom stays (Suwa 2024)."""
    width = t.width
    for i in range(t.labels):
        _count(t, paired, i * width + int(v[t.label_slots[i]] - t.lo[i]), 1.0)
    for i in range(t.labels):
        chosen, total, largest = int(v[t.label_slots[i]] - t.lo[i]), 0.0, 0.0
        _count(t, paired, i * width + chosen, -1.0)
        t.running[0] = 0.0
        for k in range(width):
            chance = _chance(t, paired, i * width + k)
            total, largest = total + chance, choose(chance > largest, chance, largest)
            t.running[k + 1] = total
        if 0.0 < total < math.inf:
            target = t.running[chosen] + uniform(v) * (t.running[chosen + 1] - t.running[chosen]) + SHIFT * largest
            target, chosen = target - choose(target > total, total, 0.0), 0
            for k in range(1, width):
                chosen += t.running[k] < target
        _count(t, paired, i * width + chosen, 1.0)
        v[t.label_slots[i]] = t.lo[i] + chosen


@kernel
def update(v: Memory, t: Table) -> int:
    """A new chain first draws its labels given the rows, whose starting values choose among the modes."""
    for turn in range(0 if t.begun[0] else FIRST_PASSES, -1, -1):
        for k in range(t.cells + t.rows):
            t.counts[k] = 0.0
        if turn:
            run(v, t.find_shares)
            for k in range(t.cells + t.rows):
                t.counts[k] = floor(ANCHOR * (t.shares[k] if k < t.cells else 1.0))
        if t.paired:
            _relabel(v, t, True)
        else:
            _relabel(v, t, False)
    t.begun[0] = 1.0
    for row in range(t.rows):
        last = t.row_starts[row + 1] - 1
        base = log_gamma(v, t.counts[last] + t.priors[last])
        for cell in range(t.row_starts[row], last):
            v[t.slots[cell - row]] = log_gamma(v, t.counts[cell] + t.priors[cell]) - base
    return 0

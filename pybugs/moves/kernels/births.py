"""The kernel of births, deaths and moves. Every unit's offer is made and evaluated at once, and then weighed in turn.

An absent unit is offered a birth, with traits from their prior. A present one dies, walks, or jumps to such traits.
Some other leaves are carried along, by their slopes on the log of the number present.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.running import has_lost_digits
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.arrays import copy
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, inline, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, normal, uniform

NOTHING, BIRTH, DEATH, WALK, JUMP = range(5)
DEATHS, JUMPS = 0.5, 0.05  # of a present unit's offers
LOG_DEATHS = math.log(DEATHS)
UNCARRIED = 0.1  # of births and deaths, since a slope that burn-in has misjudged could rule them all out
ACCEPTANCE = 0.35


class Population(NamedTuple):
    """The units' values are their own terms, their priors, and then their entries in the sums."""

    units: int
    rows: int
    carried: int
    switch_slots: Ints
    absent: Floats
    trait_starts: Ints
    trait_slots: Ints
    lo: Floats
    hi: Floats
    spans: Floats
    carried_slots: Ints
    carried_lo: Floats
    carried_hi: Floats
    entry_starts: Ints
    entry_rows: Ints
    weights: Floats
    row_starts: Ints
    row_entries: Ints
    first: Longs
    draw: Longs
    units_body: Longs
    shared_body: Longs
    bases: Own
    draws: Own
    offered_values: Own
    offered_sums: Own
    offered_density: Own
    values: Own
    sums: Own
    traits: Own
    kinds: Own
    steps: Own
    slopes: Own
    held: Own  # the carried leaves
    tally: Own


@inline
def _offer(v: Memory, p: Population, unit: int) -> int:
    is_absent, luck = v[p.switch_slots[unit]] == p.absent[unit], uniform(v)
    kind = BIRTH if is_absent else DEATH if luck < DEATHS else JUMP if luck < DEATHS + JUMPS else WALK
    step = p.steps[unit] * exp(0.5 * normal(v)) if kind == WALK else 0.0
    for k in range(p.trait_starts[unit], p.trait_starts[unit + 1]):
        p.traits[k] = v[p.trait_slots[k]]
        x = p.traits[k] + step * p.spans[k] * normal(v) if step else p.draws[k]
        if p.lo[k] <= x <= p.hi[k]:
            v[p.trait_slots[k]] = x
        else:
            kind = NOTHING
    _turn(v, p, unit, kind)
    return kind


@inline
def _turn(v: Memory, p: Population, unit: int, kind: int) -> None:
    if kind in (BIRTH, DEATH):
        v[p.switch_slots[unit]] = 2.0 * p.absent[unit] + 1.0 - v[p.switch_slots[unit]]


@inline
def _carry(v: Memory, p: Population, number: int, change: int) -> bool:
    """Whether they stay within their limits."""
    shift, inside = log((number + change + 1.0) / (number + 1.0)) if change and p.carried else 0.0, True
    for k in range(p.carried):
        v[p.carried_slots[k]] = x = p.held[k] + shift * p.slopes[k]
        inside &= p.carried_lo[k] <= x <= p.carried_hi[k]
    return inside


@inline
def _keep(v: Memory, p: Population) -> None:
    copy(p.rows, p.sums, p.offered_sums)
    for k in range(p.carried):
        p.held[k] = v[p.carried_slots[k]]


@inline
def _add_up(p: Population, row: int, unit: int) -> None:
    total = p.bases[row]
    for k in range(p.row_starts[row], p.row_starts[row + 1]):
        e = p.row_entries[k]
        is_own = p.entry_starts[unit] <= e < p.entry_starts[unit + 1]
        total += p.weights[e] * (p.offered_values[2 * p.units + e] if is_own else p.values[2 * p.units + e])
    p.offered_sums[row] = total


@inline
def _density_with(v: Memory, p: Population, unit: int) -> float:
    old, new = p.values + 2 * p.units, p.offered_values + 2 * p.units
    copy(p.rows, p.offered_sums, p.sums)
    for e in range(p.entry_starts[unit], p.entry_starts[unit + 1]):
        p.offered_sums[p.entry_rows[e]] += p.weights[e] * (new[e] - old[e])
    for row in range(p.rows):
        if has_lost_digits(p.sums[row], p.offered_sums[row]):
            _add_up(p, row, unit)
    run(v, p.shared_body)
    return p.offered_density[0]


@routine
def _begin(v: Memory, p: Population) -> int:
    """Returns the number present."""
    run(v, p.first)
    run(v, p.units_body)
    entries, number = p.entry_starts[p.units], 0
    copy(2 * p.units + entries, p.values, p.offered_values)
    copy(p.rows, p.offered_sums, p.bases)
    for e in range(entries):
        p.offered_sums[p.entry_rows[e]] += p.weights[e] * p.values[2 * p.units + e]
    _keep(v, p)
    run(v, p.shared_body)
    for unit in range(p.units):
        number += v[p.switch_slots[unit]] != p.absent[unit]
    return number


@kernel
def update(v: Memory, p: Population) -> int:
    number = _begin(v, p)
    density = p.offered_density[0]
    run(v, p.draw)
    for unit in range(p.units):
        p.kinds[unit] = _offer(v, p, unit)
    run(v, p.units_body)
    for unit in range(p.units):
        kind = int(p.kinds[unit])
        change = int(kind == BIRTH) - int(kind == DEATH)
        rise = p.offered_values[unit] - p.values[unit] + change * LOG_DEATHS
        rise += p.offered_values[p.units + unit] - p.values[p.units + unit] if kind == WALK else 0.0
        carried = 0 if change and p.carried and uniform(v) < UNCARRIED else change
        offered = _density_with(v, p, unit) if kind != NOTHING and _carry(v, p, number, carried) else math.nan
        good = offered - density + rise > -exponential(v) and offered + p.offered_values[unit] < math.inf
        if good:
            _keep(v, p)
            for e in range(2 * p.units + p.entry_starts[unit], 2 * p.units + p.entry_starts[unit + 1]):
                p.values[e] = p.offered_values[e]
            density, number = offered, number + change
            p.tally[SUCCESSES] += 1.0
        else:
            _turn(v, p, unit, kind)
            for k in range(p.trait_starts[unit], p.trait_starts[unit + 1]):
                v[p.trait_slots[k]] = p.traits[k]
        if kind in (WALK, NOTHING):
            p.steps[unit] = min(max(p.steps[unit] * (1.0 + 0.5 * v[TUNING] * (good - ACCEPTANCE)), 1e-100), 1e100)
    _carry(v, p, number, 0)
    p.tally[TRIES] += p.units
    return 0

"""The kernels of the Metropolis update. A lane's fit is a multivariate t, with a mean and triangular axes.

A jump is drawn from the fit. A leap goes part of the way to such a draw, and is reversible with respect to the fit.
A walk is a plain random step along one axis. A try from afar sets one leaf at any distance from the fit, each doubling
being equally likely, and so crosses to a plateau and back. Counts have no fit, and jump as `distant.py` proposes.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.distant import distant_count, log_chance
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, choose, floor, inline, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, gamma, normal, uniform

# A block's controls: the rate of each kind for a sweep, the fractions that they carry over, and counts of their tries.
WALK, LEAP, AFAR, JUMP, KINDS = range(5)
OWED, TRIED = KINDS, 2 * KINDS
# While PROBING, tries from afar are only weighed, and FOUND adds up the chances of those that would have gone far.
AXIS, FAR_AXIS, FREEDOM, KNOWN, NEXT, PROBING, FOUND, CONTROLS = range(3 * KINDS, 3 * KINDS + 8)
LOG_REACH, FAR = 9.0, 8.0  # in sds
ACCEPTANCE = 0.3
BATCH = 16


class Block(NamedTuple):
    lanes: int
    width: int
    whole: int
    alone: int  # nothing else changes the density, so it is remembered between sweeps
    batched: int
    slots: Ints
    lo: Floats
    hi: Floats
    first: Longs
    body: Longs
    keep: Longs
    undo: Longs
    density: Own
    current: Own
    held: Own
    mean: Own
    axes: Own
    steps: Own
    reach: Own  # of a leap, as a share of a jump's
    fit: Own  # the fit's log density at the held point
    offered: Own  # and at the proposal
    accepted: Own
    work: Own
    control: Own
    tally: Own


@inline
def _standardise(b: Block, lane: int) -> float:
    """Puts the held point's coordinates along the axes in `work`, and returns its squared distance."""
    d, radius = b.width, 0.0
    axes = b.axes + lane * d * d
    for i in range(d):
        z = b.held[lane * d + i] - b.mean[lane * d + i]
        for j in range(i):
            z -= axes[i * d + j] * b.work[j]
        b.work[i] = z = z / axes[i * d + i]
        radius += z * z
    return radius


@inline
def _log_fit(freedom: float, width: int, radius: float) -> float:
    """Infinite degrees of freedom make the fit a normal."""
    return choose(freedom < math.inf, -0.5 * (freedom + width) * log(1.0 + radius / freedom), -0.5 * radius)


@inline
def _variance(v: Memory, shape: float, scale: float) -> float:
    """A t is a normal whose variance is drawn like this."""
    return 0.5 * scale / gamma(v, 0.5 * shape) if shape < math.inf else 1.0


@inline
def _scatter(v: Memory, b: Block, lane: int, slots: Ints, kept: float, spread: float) -> float:
    """Propose `kept` times the coordinates in `work`, plus noise. Returns the squared distance."""
    d, radius = b.width, 0.0
    axes = b.axes + lane * d * d
    for i in range(d):
        b.work[i] = z = spread * normal(v) + (kept * b.work[i] if kept else 0.0)
        radius += z * z
        x = b.mean[lane * d + i]
        for j in range(i + 1):
            x += axes[i * d + j] * b.work[j]
        v[slots[i]] = x
    return radius


@inline
def _walk(v: Memory, b: Block, lane: int, axis: int) -> None:
    """Steps avoid zero, which mixes faster than normal ones (Yang and Rodriguez 2013). Some are on other scales."""
    d, u = b.width, uniform(v)
    step = math.copysign(b.steps[lane * d + axis], u - 0.5) * (0.95 + 0.31 * normal(v))
    if abs(u - 0.5) < (0.15 if b.control[JUMP] else 0.03):
        far = b.control[JUMP] != 0.0 and abs(u - 0.5) > 0.1  # these get a chain out of a minor mode
        step *= exp(8.0 * uniform(v) if far else 1.5 * normal(v) - 0.5)
    if b.whole:
        step = math.copysign(max(1.0, floor(abs(step) + 0.5)), step)
    for i in range(d):
        v[b.slots[lane * d + i]] = b.held[lane * d + i] + step * b.axes[(lane * d + i) * d + axis]


@inline
def _distance(b: Block, lane: int, x: float) -> float:
    """From the fit's mean, in the leaf that is tried from afar."""
    at = lane * b.width + int(b.control[FAR_AXIS])
    return abs(x - b.mean[at]) / b.axes[at * b.width + int(b.control[FAR_AXIS])]


@inline
def _from_afar(v: Memory, b: Block, lane: int) -> None:
    d, axis = b.width, int(b.control[FAR_AXIS])
    for k in range(lane * d, lane * d + d):
        v[b.slots[k]] = b.held[k]
    at, reach = lane * d + axis, LOG_REACH * uniform(v)
    v[b.slots[at]] = b.mean[at] + math.copysign(b.axes[at * d + axis] * math.expm1(reach), uniform(v) - 0.5)
    present = log(1.0 + _distance(b, lane, b.held[at]))
    b.offered[lane], b.fit[lane] = -reach, -present if present <= LOG_REACH else -math.inf


@routine
def _propose(v: Memory, b: Block, kind: int, measured: bool) -> bool:
    """Returns whether any lane's proposal is within its limits."""
    d, freedom, possible = b.width, b.control[FREEDOM], False
    for lane in range(b.lanes):
        if kind == WALK:
            _walk(v, b, lane, int(b.control[AXIS]))
            b.offered[lane] = b.fit[lane] = 0.0
        elif kind == AFAR:
            _from_afar(v, b, lane)
        elif b.whole:
            v[b.slots[lane]] = distant_count(v, b.lo[lane], b.hi[lane])
            b.offered[lane] = log_chance(v[b.slots[lane]], b.lo[lane])
            b.fit[lane] = log_chance(b.held[lane], b.lo[lane])
        else:
            radius = 0.0 if kind == JUMP and measured else _standardise(b, lane)
            if not measured:
                b.fit[lane] = _log_fit(freedom, d, radius)
            share, shape, scale = 1.0, freedom, freedom
            if kind == LEAP:
                share, shape, scale = b.reach[lane] * (0.2 + 0.8 * uniform(v)), freedom + d, freedom + radius
            spread = share * math.sqrt(_variance(v, shape, scale))
            b.offered[lane] = _log_fit(
                freedom, d, _scatter(v, b, lane, b.slots + lane * d, math.sqrt(1.0 - share * share), spread)
            )
        for k in range(lane * d, lane * d + d):
            if not b.lo[k] <= v[b.slots[k]] <= b.hi[k]:
                v[b.slots[k]], b.offered[lane] = b.held[k], math.inf
        possible |= b.offered[lane] < math.inf
    return possible


@inline
def _due(control: Floats, kind: int) -> int:
    owed = control[OWED + kind] + control[kind]
    control[OWED + kind] = owed - int(owed)
    control[TRIED + kind] += int(owed)
    return int(owed)


@kernel
def update(v: Memory, b: Block) -> int:
    d, control, gain = b.width, b.control, v[TUNING]
    measured, kept = b.alone != 0 and control[KNOWN] == 2.0, True
    if not (b.alone and control[KNOWN]):
        run(v, b.first)
        for lane in range(b.lanes):
            b.current[lane] = b.density[lane]
        for k in range(b.lanes * d):
            b.held[k] = v[b.slots[k]]
    run(v, b.keep)
    for kind in range(JUMP if b.batched else JUMP + 1):
        for _ in range(_due(control, kind)):
            if _propose(v, b, kind, measured):
                run(v, b.body)
                kept = False
            measured, axis = kind != WALK and kind != AFAR, int(control[AXIS])
            b.tally[TRIES] += b.lanes
            for lane in range(b.lanes):
                rise = b.density[lane] - b.current[lane] + b.fit[lane] - b.offered[lane]
                good = rise > -exponential(v) and b.density[lane] < math.inf
                if kind == AFAR and control[PROBING]:
                    is_far = -b.offered[lane] > math.log1p(FAR) and rise > -math.inf
                    control[FOUND], good = control[FOUND] + (exp(min(rise, 0.0)) if is_far else 0.0), False
                if good:
                    b.current[lane], b.fit[lane], kept = b.density[lane], b.offered[lane], True
                    b.tally[SUCCESSES] += 1.0
                    for k in range(lane * d, lane * d + d):
                        b.held[k] = v[b.slots[k]]
                    run(v, b.keep)
                if gain:
                    change, at = 1.0 + gain * 0.8 * (good - ACCEPTANCE), lane * d + axis
                    if kind == WALK:
                        b.steps[at] = min(max(b.steps[at] * change, 0.5 * b.whole + 1e-100), 1e100)
                    elif kind == LEAP:
                        b.reach[lane] = min(max(b.reach[lane] * change, 1e-6), 1.0)
                    elif kind == JUMP:
                        b.accepted[lane] += good
            if kind == WALK:
                control[AXIS] = axis + 1 if axis + 1 < d else 0
            elif kind == AFAR:
                control[FAR_AXIS] = (control[FAR_AXIS] + 1.0) % d
    control[KNOWN] = 1.0 + measured
    for k in range(b.lanes * d):
        v[b.slots[k]] = b.held[k]
    if not kept:
        run(v, b.undo)
    return 0


@kernel
def jump_in_batches(v: Memory, b: Block, slots: Ints, tape: Longs, densities: Own, fits: Own, luck: Own) -> int:
    """Jumps do not depend on the state, so a lone lane's are made and weighed many at a time, in vector loops."""
    d, control, freedom = b.width, b.control, b.control[FREEDOM]
    if control[KNOWN] != 2.0:
        b.fit[0], control[KNOWN] = _log_fit(freedom, d, _standardise(b, 0)), 2.0
    due, first = _due(control, JUMP), int(control[NEXT])
    b.tally[TRIES] += due
    while due:
        if first == 0:
            for k in range(BATCH):
                fits[k] = _variance(v, freedom, freedom)
            for k in range(BATCH):
                fits[k] = _scatter(v, b, 0, slots + k * d, 0.0, math.sqrt(fits[k]))
                for i in range(d):
                    if not b.lo[i] <= v[slots[k * d + i]] <= b.hi[i]:
                        v[slots[k * d + i]], fits[k] = b.held[i], math.nan
                luck[k] = uniform(v)
            for k in range(BATCH):
                fits[k], luck[k] = _log_fit(freedom, d, fits[k]), log(luck[k])
            run(v, tape)
        last, chosen, weight, accepted = min(BATCH, first + due), -1, b.current[0] - b.fit[0], 0
        for k in range(first, last):
            offered = densities[k] - fits[k]
            good = (offered - weight > luck[k]) & (offered < math.inf)
            chosen, weight, accepted = choose(good, k, chosen), choose(good, offered, weight), accepted + good
        if accepted:
            b.current[0], b.fit[0] = densities[chosen], fits[chosen]
            b.accepted[0] += accepted
            b.tally[SUCCESSES] += accepted
            for i in range(d):
                v[b.slots[i]] = b.held[i] = v[slots[chosen * d + i]]
        due, first = due - (last - first), last % BATCH
    control[NEXT] = first
    return 0

"""The No-U-Turn sampler with multinomial draws (Hoffman and Gelman 2014; Betancourt 2017).

The leaves are a `scale` each times coordinates that are stretched along a few orthogonal `directions`.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.tally import DIVERGENCES, GRADIENTS, SUCCESSES, TRIES
from pybugs.native.arrays import dot
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, kernel, routine
from pybugs.native.maths import exp, logaddexp
from pybugs.native.random import exponential, normal, uniform

DEEPEST = 10
ACCEPTANCE = 0.8
LEAST_CAUTION, CAUTION, MOST_CAUTION = 0.01, 12.0, 0.6  # shares of paths, and the multiple of the share that diverge
DIVERGENT = 1000.0
# Rows of the work space. Each end of the path has three: position, momentum and gradient.
ENDS, CHOSEN, OFFERED, SUM, NEW_SUM, VELOCITY, MARKS = 0, 6, 7, 8, 9, 10, 11
ROWS = MARKS + 2 * DEEPEST


class Tree(NamedTuple):
    size: int
    slots: Ints
    lo: Floats
    hi: Floats
    prelude: Longs
    body: Longs
    density: Own
    gradient: Own
    scale: Own
    rank: Own
    directions: Own
    stretches: Own  # less 1
    seen: Own  # the leaves and their gradient at the start of the last path
    step: Own
    age: Own  # of the metric, in paths of burn-in
    troubles: Own  # the share of burn-in's paths that diverged, once their step had settled
    work: Own
    tally: Own


@routine
def _add(n: int, target: Floats, keep: float, source: Floats) -> None:
    for k in range(n):
        target[k] = source[k] + (target[k] if keep else 0.0)


@routine
def _stretch(p: Tree, x: Floats) -> None:
    n = p.size
    for a in range(int(p.rank[0])):
        direction = p.directions + a * n
        amount = p.stretches[a] * dot(n, direction, x)
        for k in range(n):
            x[k] += amount * direction[k]


@routine
def _leap(v: Memory, p: Tree, end: Floats, step: float) -> float:
    """One leapfrog step of an end of the path. Returns minus the energy, or NaN beyond a limit."""
    n, inside, velocity = p.size, True, p.work + VELOCITY * p.size
    for k in range(n):
        velocity[k] = end[n + k] = end[n + k] + 0.5 * step * end[2 * n + k]
    _stretch(p, velocity)
    for k in range(n):
        v[p.slots[k]] = end[k] = end[k] + step * p.scale[k] * velocity[k]
        inside &= (p.lo[k] <= end[k]) & (end[k] <= p.hi[k])
    if not inside:
        return math.nan
    run(v, p.body)
    for k in range(n):
        end[2 * n + k] = p.scale[k] * p.gradient[k]
    _stretch(p, end + 2 * n)
    for k in range(n):
        end[n + k] += 0.5 * step * end[2 * n + k]
    return p.density[0] - 0.5 * dot(n, end + n, end + n)


@routine
def _turned_within(p: Tree, momentum: Floats, taken: int) -> bool:
    """Whether a subtree that ends at this step has turned. Each subtree's first momentum and prior sum are kept."""
    n, total = p.size, p.work + NEW_SUM * p.size
    mark, bits = 0, taken >> 1
    while bits:
        mark, bits = mark + (bits & 1), bits >> 1
    if not taken & 1:
        _add(n, p.work + (MARKS + 2 * mark) * n, 0.0, momentum)
        _add(n, p.work + (MARKS + 2 * mark + 1) * n, 0.0, total)
    _add(n, total, 1.0, momentum)
    while taken & 1:
        first, before = p.work + (MARKS + 2 * mark) * n, p.work + (MARKS + 2 * mark + 1) * n
        if dot(n, total, first) <= dot(n, before, first) or dot(n, total, momentum) <= dot(n, before, momentum):
            return True
        mark, taken = mark - 1, taken >> 1
    return False


@kernel
def update(v: Memory, p: Tree) -> int:
    n, work = p.size, p.work
    chosen, offered, total, new_total = work + CHOSEN * n, work + OFFERED * n, work + SUM * n, work + NEW_SUM * n
    run(v, p.prelude)
    for k in range(n):
        chosen[k] = work[k] = v[p.slots[k]]
        total[k] = work[n + k] = normal(v)
        work[2 * n + k] = 0.0
    start = _leap(v, p, work, 0.0)
    _add(n, p.seen, 0.0, work)
    _add(n, p.seen + n, 0.0, p.gradient)
    _add(3 * n, work + 3 * n, 0.0, work)
    # Paths of short steps get into and out of corners that are stiffer than the metric.
    cautious = uniform(v) < min(LEAST_CAUTION + CAUTION * p.troubles[0], MOST_CAUTION)
    size = p.step[0] * (exp(-0.5 - 2.0 * uniform(v)) if cautious else 0.8 + 0.4 * uniform(v))
    diverged = p.tally[DIVERGENCES]
    weight, chances, counted, stopped, depth = 0.0, 0.0, 0, False, 0
    while depth < DEEPEST and not stopped:
        forward = uniform(v) < 0.5
        end, new_weight = work + 3 * n * forward, -math.inf
        for k in range(n):
            new_total[k] = 0.0
        for taken in range(1 << depth):
            rise = _leap(v, p, end, size if forward else -size) - start
            # A wall met late in a path says nothing against the step size.
            if abs(rise) < math.inf or not depth:
                chances, counted = chances + (exp(min(rise, 0.0)) if abs(rise) < math.inf else 0.0), counted + 1
            p.tally[GRADIENTS] += 1.0
            p.tally[DIVERGENCES] += rise <= -DIVERGENT
            stopped = not -DIVERGENT < rise < math.inf or _turned_within(p, end + n, taken)
            if stopped:
                break
            new_weight = logaddexp(new_weight, rise)
            if rise - new_weight > -exponential(v):
                _add(n, offered, 0.0, end)
        if not stopped:
            if new_weight - weight > -exponential(v):
                _add(n, chosen, 0.0, offered)
            weight, depth = logaddexp(weight, new_weight), depth + 1
            _add(n, total, 1.0, new_total)
            stopped = dot(n, total, work + n) <= 0.0 or dot(n, total, work + 4 * n) <= 0.0
    for k in range(n):
        v[p.slots[k]] = chosen[k]
    p.tally[TRIES] += 1.0
    p.tally[SUCCESSES] += chances / counted
    if v[TUNING] and not cautious:
        if p.age[0] > 5.0 and v[TUNING] < 1.0:
            p.troubles[0] += 0.006 * (p.tally[DIVERGENCES] - diverged - p.troubles[0])
        p.age[0] += 1.0
        gain = max(v[TUNING] * v[TUNING] * v[TUNING] * 2.0, 3.0 / (p.age[0] + 2.0))
        p.step[0] = min(p.step[0] * exp(gain * (chances / counted - ACCEPTANCE)), 1e10)
    return 0

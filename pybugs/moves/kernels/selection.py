"""The kernel of variable selection. Coefficient k adds `slope[k] * b[k]` times its column to the predictors.

A try flips one switch, two or none, and draws a small block of coefficients from a Gaussian approximation under the
new switches: those that turn on, and the nearest of those that stay on. The approximation has the likelihood's present
gradient and a curvature that burn-in has measured. A coefficient with slope 0 is integrated out, and never read.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.running import has_lost_digits
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.arrays import copy, dot
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, inline, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, normal, uniform

NEIGHBOURS = 8
LEAST_LOG_CHANCE = -4.5  # of weighing a flip, however poor the approximation says that it is
SWAPS, WALKS, ALONE = 0.3, 0.15, 0.25  # for each switch; for each coefficient that is on; of the tries
ACCEPTANCE = 0.35
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
# A prior is a constant and then these rows. With its switches, it is the sum of pull * b - precision * b^2 / 2.
SLOPE, PULL, PRECISION, PRIOR_ROWS = range(4)


class Regression(NamedTuple):
    size: int
    rows: int
    switches: int
    room: int  # for a block
    slots: Ints
    lo: Floats
    hi: Floats
    switch_slots: Ints
    ends: Floats  # each switch's two values, added
    lead: Ints  # a coefficient of each switch
    switch_of: Ints  # a switch of each coefficient, or -1
    columns: Floats
    first: Longs
    priors: Longs
    body: Longs
    bases: Own
    offered_prior: Own
    offered_sums: Own
    offered_density: Own
    offered_slopes: Own  # of the likelihood, in the sums
    prior: Own
    sums: Own
    density: Own
    slopes: Own
    pulls: Own  # the likelihood's slope along each column, or NaN until it is needed
    curvature: Own
    nearest: Own  # for each coefficient, all of them from the most correlated on
    steps: Own
    members: Own
    before: Own
    after: Own
    linear: Own
    factors: Own  # two of them, each followed by its solution
    tally: Own


@inline
def _at(r: Regression, prior: Floats, row: int, k: int) -> float:
    return prior[1 + row * r.size + k]


@inline
def _effect(r: Regression, prior: Floats, k: int, b: float) -> float:
    return _at(r, prior, SLOPE, k) * b if _at(r, prior, SLOPE, k) else 0.0


@routine
def _change_effect(r: Regression, k: int, old: float, new: float) -> None:
    """In this order, a row that holds one effect alone stays exact."""
    sums, column = r.offered_sums, r.columns + k * r.rows
    for row in range(r.rows if old != new else 0):
        sums[row] = (sums[row] - old * column[row]) + new * column[row]


@routine
def _add_up(v: Memory, r: Regression, prior: Floats) -> None:
    copy(r.rows, r.offered_sums, r.bases)
    for k in range(r.size):
        _change_effect(r, k, 0.0, _effect(r, prior, k, v[r.slots[k]]))


@routine
def _keep(r: Regression) -> None:
    copy(r.rows, r.sums, r.offered_sums)
    copy(r.rows, r.slopes, r.offered_slopes)
    r.density[0] = r.offered_density[0]
    for k in range(r.size):
        r.pulls[k] = math.nan


@kernel
def refresh(v: Memory, r: Regression) -> int:
    run(v, r.first)
    run(v, r.priors)
    copy(1 + PRIOR_ROWS * r.size, r.prior, r.offered_prior)
    _add_up(v, r, r.prior)
    run(v, r.body)
    _keep(r)
    return 0


@routine
def _gather(v: Memory, r: Regression, centre: int, new: Floats) -> int:
    """The block's size, or -1 if it is too large. It is the same for the reverse of the try."""
    count = 0
    for k in range(r.size):
        if _at(r, r.prior, SLOPE, k) != _at(r, new, SLOPE, k):
            if count == r.room - NEIGHBOURS:
                return -1
            r.members[count], count = k, count + 1
    most = count + (1 if uniform(v) < ALONE else NEIGHBOURS)
    for rank in range(r.size):
        k = int(r.nearest[centre * r.size + rank])
        if _at(r, r.prior, SLOPE, k) == _at(r, new, SLOPE, k) != 0.0:
            r.members[count], count = k, count + 1
            if count == most:
                break
    for i in range(count):
        r.before[i] = v[r.slots[int(r.members[i])]]
    return count


@routine
def _factorise(r: Regression, count: int, prior: Floats, factor: Floats) -> float:
    """The Cholesky factor of the block's precision. Returns the log of its Gaussian's integral, or NaN."""
    determinant, on = 1.0, 0
    for i in range(count):
        k = int(r.members[i])
        slope, row = _at(r, prior, SLOPE, k), factor + i * count
        for j in range(i + 1):
            other = int(r.members[j])
            x = slope * r.curvature[k * r.size + other] * _at(r, prior, SLOPE, other)
            for m in range(j):
                x -= row[m] * factor[j * count + m]
            if j < i:
                row[j] = x * factor[j * count + j]
            else:  # the diagonal is kept inverted
                row[i] = 1.0 / math.sqrt(x + _at(r, prior, PRECISION, k)) if slope else 1.0
        determinant, on = determinant * row[i], on + (slope != 0.0)
    return log(determinant) + on * HALF_LOG_TWO_PI if 0.0 < determinant < math.inf else math.nan


@routine
def _expand(r: Regression, count: int, prior: Floats, values: Floats) -> None:
    """From the likelihood's slopes at these values, which `linear` holds, to its approximation's slopes at 0."""
    for j in range(count):
        other = int(r.members[j])
        effect = _effect(r, prior, other, values[j])
        for i in range(count):
            r.linear[i] += r.curvature[other * r.size + int(r.members[i])] * effect


@routine
def _solve(r: Regression, count: int, prior: Floats, factor: Floats) -> float:
    """Puts the standardised mean after the factor, and returns half of its square."""
    solution, total = factor + count * count, 0.0
    for i in range(count):
        k = int(r.members[i])
        x = _at(r, prior, SLOPE, k) * r.linear[i] + _at(r, prior, PULL, k) if _at(r, prior, SLOPE, k) else 0.0
        for j in range(i):
            x -= factor[i * count + j] * solution[j]
        solution[i] = x * factor[i * count + i]
        total += solution[i] * solution[i]
    return 0.5 * total


@inline
def _log_prior(r: Regression, prior: Floats, k: int, b: float) -> float:
    return b * (_at(r, prior, PULL, k) - 0.5 * _at(r, prior, PRECISION, k) * b) if _at(r, prior, SLOPE, k) else 0.0


@routine
def _change_outside(v: Memory, r: Regression, count: int, new: Floats) -> float:
    """In the log prior of the switches, and of the coefficients that stay as they are."""
    for i in range(count):
        v[r.slots[int(r.members[i])]] = 0.0
    total = new[0] - r.prior[0]
    for k in range(r.size):
        if _at(r, new, SLOPE, k):
            total += _log_prior(r, new, k, v[r.slots[k]]) - _log_prior(r, r.prior, k, v[r.slots[k]])
    _place(v, r, count, r.before)
    return total


@inline
def _place(v: Memory, r: Regression, count: int, values: Floats) -> None:
    for i in range(count):
        v[r.slots[int(r.members[i])]] = values[i]


@inline
def _log_chance(gain: float) -> float:
    return min(gain, 0.0) if gain > LEAST_LOG_CHANCE else LEAST_LOG_CHANCE


@routine
def _draw(v: Memory, r: Regression, count: int, prior: Floats, factor: Floats) -> float:
    """Fills `after`. Returns half the squared noise, or NaN for a value beyond its limits."""
    total = 0.0
    for i in range(count - 1, -1, -1):
        k = int(r.members[i])
        r.after[i] = r.before[i]
        if _at(r, prior, SLOPE, k):
            noise = normal(v)
            x, total = factor[count * count + i] + noise, total + 0.5 * noise * noise
            for j in range(i + 1, count):
                x -= factor[j * count + i] * r.after[j] if factor[j * count + i] else 0.0
            r.after[i] = x * factor[i * count + i]
            if not r.lo[k] <= r.after[i] <= r.hi[k]:
                return math.nan
    return total


@routine
def _noise_of_return(r: Regression, count: int, factor: Floats) -> float:
    total = 0.0
    for i in range(count):
        if _at(r, r.prior, SLOPE, int(r.members[i])):
            x = r.before[i] / factor[i * count + i] - factor[count * count + i]
            for j in range(i + 1, count):
                x += factor[j * count + i] * r.before[j] if factor[j * count + i] else 0.0
            total += 0.5 * x * x
    return total


@routine
def _rise(v: Memory, r: Regression, count: int, new: Floats) -> float:
    """Of the true density, once the block is set to `after`."""
    _place(v, r, count, r.after)
    copy(r.rows, r.offered_sums, r.sums)
    for i in range(count):
        k = int(r.members[i])
        _change_effect(r, k, _effect(r, r.prior, k, r.before[i]), _effect(r, new, k, r.after[i]))
    lost = 0
    for row in range(r.rows):
        lost += has_lost_digits(r.sums[row], r.offered_sums[row])
    if lost:
        _add_up(v, r, new)
    run(v, r.body)
    return r.offered_density[0] - r.density[0] if r.offered_density[0] < math.inf else math.nan


@routine
def _try(v: Memory, r: Regression, centre: int, flipped: bool) -> bool:
    new = r.offered_prior if flipped else r.prior
    count = _gather(v, r, centre, new)
    if count < 0:
        return False
    there = r.factors
    here = there + count * (count + 1) if flipped else there
    for i in range(count):
        k = int(r.members[i])
        if r.pulls[k] != r.pulls[k]:
            r.pulls[k] = dot(r.rows, r.columns + k * r.rows, r.slopes)
        r.linear[i] = r.pulls[k]
    _expand(r, count, r.prior, r.before)
    widening = _factorise(r, count, new, there)
    widening -= _factorise(r, count, r.prior, here) if flipped else widening
    gain, forth, outside = _solve(r, count, new, there), 0.0, 0.0
    if flipped:
        outside = _change_outside(v, r, count, new) + widening
        forth = _log_chance(outside + gain - _solve(r, count, r.prior, here))
    if widening != widening or forth < -exponential(v):
        return False
    odds = _draw(v, r, count, new, there)
    if odds != odds:
        return False
    r.tally[TRIES] += 1.0
    odds += _rise(v, r, count, new) + widening - forth
    for i in range(count):
        r.linear[i] = dot(r.rows, r.columns + int(r.members[i]) * r.rows, r.offered_slopes)
    _expand(r, count, new, r.after)
    gain = _solve(r, count, r.prior, here)
    odds -= _noise_of_return(r, count, here)
    if flipped:
        odds += _log_chance(gain - _solve(r, count, new, there) - outside)
    if not odds > -exponential(v):
        _place(v, r, count, r.before)
        return False
    r.tally[SUCCESSES] += 1.0
    _keep(r)
    return True


@inline
def _turn(v: Memory, r: Regression, switch: int) -> None:
    if switch >= 0:
        v[r.switch_slots[switch]] = r.ends[switch] - v[r.switch_slots[switch]]


@routine
def _flip(v: Memory, r: Regression, switch: int, partner: int) -> None:
    _turn(v, r, switch)
    _turn(v, r, partner)
    run(v, r.priors)
    if _try(v, r, int(r.lead[switch]), True):
        copy(1 + PRIOR_ROWS * r.size, r.prior, r.offered_prior)
    else:
        _turn(v, r, switch)
        _turn(v, r, partner)


@routine
def _walk(v: Memory, r: Regression, k: int) -> None:
    """This gets a coefficient out of a tail, where the approximation is no use."""
    r.members[0], r.before[0] = k, v[r.slots[k]]
    r.after[0] = r.before[0] + r.steps[k] * normal(v) * exp(normal(v))
    good = r.lo[k] <= r.after[0] <= r.hi[k] and _rise(v, r, 1, r.prior) > -exponential(v)
    if good:
        _keep(r)
    else:
        v[r.slots[k]] = r.before[0]
    r.steps[k] = min(max(r.steps[k] * (1.0 + 0.8 * v[TUNING] * (good - ACCEPTANCE)), 1e-100), 1e100)


@kernel
def update(v: Memory, r: Regression) -> int:
    """It follows `refresh`."""
    for switch in range(r.switches):
        _flip(v, r, switch, -1)
        if uniform(v) < SWAPS:  # of two columns that are alike, either may do where both are too many
            rank = int(exp(uniform(v) * log(float(r.size))))
            partner = r.switch_of[int(r.nearest[r.lead[switch] * r.size + rank])] if rank < r.size else -1
            if partner >= 0 and v[r.switch_slots[partner]] != v[r.switch_slots[switch]]:
                _flip(v, r, switch, int(partner))
    for k in range(r.size):
        if _at(r, r.prior, SLOPE, k):
            if uniform(v) < 2.0 / min(r.size, NEIGHBOURS):
                _try(v, r, k, False)
            if uniform(v) < WALKS + v[TUNING] * v[TUNING]:
                _walk(v, r, k)
    return 0

"""The forward algorithm for a population that is its survivors plus its arrivals, over the sizes from 0 to a cap.

Each stage is a node that fills a vector, so equal stages are computed once. A vector of weights holds the log of its
scale, its count and then the weights. A matrix holds its order, and then a row of chances for each last size.
"""

import math

from pybugs.algebra import Expr, Primitive, stack
from pybugs.library.discrete import Binomial, Poisson
from pybugs.library.distribution import Distribution
from pybugs.native.arrays import add_multiple, dot
from pybugs.native.jit import Floats, Result, Vector, choose, fma, inline, length, local_floats, routine
from pybugs.native.maths import exp, log

SCALE, COUNT, HEAD = range(3)
MOST_SIZES = 256
TINY = 1e-150  # of the total weight, which is dropped, since products of less would be subnormal and slow


def is_survivors(distribution: Distribution) -> bool:
    """Its arguments are a chance and a number."""
    return type(distribution) is Binomial


def is_arrivals(distribution: Distribution) -> bool:
    """Its argument is a mean."""
    return type(distribution) is Poisson


def count_moments(distribution: Distribution, *parameters: Expr) -> Expr | None:
    """A row of means and one of variances, for survivors and arrivals."""
    if is_survivors(distribution):
        chance, number = parameters
        return stack([chance * number, chance * number * (1 - chance)], 0)
    return stack([*parameters, *parameters], 0) if is_arrivals(distribution) else None


@inline
def _arrivals(mean: float, count: int, out: Floats) -> None:
    mass = exp(-mean) if 0.0 <= mean < math.inf else 0.0
    for k in range(count):
        out[k] = mass
        mass = mass * (mean / (k + 1.0)) if mass > 1e-290 else 0.0


@inline
def _survivors(chance: float, size: int, out: Floats) -> None:
    """From the likelier end, whose chance cannot underflow."""
    rarer = min(chance, 1.0 - chance)
    mass, odds = exp(size * math.log1p(-rarer)) if rarer >= 0.0 else 0.0, rarer / (1.0 - rarer)
    for k in range(size + 1):
        out[k if chance <= 0.5 else size - k] = mass
        mass = mass * (odds * (size - k) / (k + 1.0)) if mass > 1e-290 else 0.0


@inline
def _add(count: int, mass: float, row: Floats, total: Floats) -> None:
    if mass > TINY:
        add_multiple(count, total, mass, row)


@routine
def _steady(chance: float, mean: float, cap: float, out: Result) -> None:
    """The matrix for rates that do not depend on the size. Each row is the one before, with one more animal."""
    count = int(cap) + 1
    out[0], row = count, out + 1
    _arrivals(mean if 0.0 <= chance <= 1.0 else math.nan, count, row)
    chance = chance if 0.0 <= chance <= 1.0 else 0.0
    for _ in range(count - 1):
        below = row + count
        below[0] = (1.0 - chance) * row[0]
        for k in range(count - 1):
            below[k + 1] = fma(chance, row[k], (1.0 - chance) * row[k + 1])
        row = below


@routine
def _by_sizes(chances: Floats, means: Floats, cap: float, out: Floats) -> None:
    """The matrix for a chance and a mean at each size."""
    count, stay, come = int(cap) + 1, local_floats(MOST_SIZES), local_floats(MOST_SIZES)
    out[0] = count
    for size in range(count):
        row = out + (1 + size * count)
        _survivors(chances[size], size, stay)
        _arrivals(means[size], count, come)
        for k in range(count):
            row[k] = 0.0
        for kept in range(size + 1):
            _add(count - kept, stay[kept], come, row + kept)


@routine
def _breeding(chance: float, mean: float, births: float, cap: float, out: Result) -> None:
    """The matrix where the mean rises by `births` for each animal."""
    chances, means = local_floats(MOST_SIZES), local_floats(MOST_SIZES)
    for size in range(int(cap) + 1):
        chances[size], means[size] = chance, mean + (births * size if size else 0.0)
    _by_sizes(chances, means, cap, out)


@routine
def _crowded(chances: Vector, means: Vector, cap: float, out: Result) -> None:
    _by_sizes(chances, means, cap, out)


@routine
def _weigh(table: Vector, slope: float, second: Vector, factor: float, cap: float, out: Result) -> None:
    """exp(table[n] + slope n + factor second[n]). The second table may be left with one element, if unused."""
    count, weights, peak = int(cap) + 1, out + HEAD, -math.inf
    for n in range(count):
        weights[n] = fma(slope, float(n), table[n])
    weights[0] = table[0]  # zero times anything is zero
    for n in range(count if length(second) > 1 else 0):
        weights[n] += choose((second[n] == 0.0) | (factor == 0.0), 0.0, factor * second[n])
    for n in range(count):
        peak = choose((weights[n] > peak) & (weights[n] < math.inf), weights[n], peak)
    for n in range(count):
        weights[n] = choose((weights[n] <= peak) & (weights[n] > peak - 340.0), exp(weights[n] - peak), 0.0)
    out[SCALE], out[COUNT] = peak, count


@routine
def _advance(before: Vector, matrix: Vector, seen: Vector, out: Result) -> None:
    count, order, weights, total = int(seen[COUNT]), int(matrix[0]), out + HEAD, 0.0
    for n in range(count):
        weights[n] = 0.0
    for size in range(count):
        _add(count, before[HEAD + size], matrix + (1 + size * order), weights)
    for n in range(count):
        weights[n] *= seen[HEAD + n]
        total += weights[n]
    inverse = 1.0 / total if total > 1e-300 else 0.0
    for n in range(count):
        weights[n] *= inverse
    out[SCALE], out[COUNT] = before[SCALE] + seen[SCALE] + log(total), count


@routine
def _log_total(weights: Vector) -> float:
    total = 0.0
    for n in range(int(weights[COUNT])):
        total += weights[HEAD + n]
    return weights[SCALE] + log(total)


@inline
def _pick(u: float, count: int, weights: Floats) -> float:
    """Counted from 0. NaN if all are 0."""
    total = 0.0
    for k in range(count):
        total += weights[k]
    target, running, chosen = u * total, 0.0, 0
    for k in range(count - 1):
        running += weights[k]
        chosen += running < target
    return float(chosen) if total > 0.0 else math.nan


@routine
def _last_size(u: float, weights: Vector) -> float:
    return _pick(u, int(weights[COUNT]), weights + HEAD)


@routine
def _size_before(u: float, before: Vector, matrix: Vector, after: float) -> float:
    if not after >= 0.0:
        return math.nan
    count, order, weights = int(before[COUNT]), int(matrix[0]), local_floats(MOST_SIZES)
    for size in range(count):
        mass = before[HEAD + size]
        weights[size] = mass * matrix[1 + size * order + int(after)] if mass > TINY else 0.0
    return _pick(u, count, weights)


@routine
def _stayed(u: float, before: float, after: float, chance: float, mean: float) -> float:
    """The survivors, given both sizes."""
    if not (0.0 <= before < MOST_SIZES and 0.0 <= after < MOST_SIZES):
        return math.nan
    stay, come, count = local_floats(MOST_SIZES), local_floats(MOST_SIZES), int(min(before, after)) + 1
    _survivors(chance, int(before), stay)
    _arrivals(mean, int(after) + 1, come)
    for k in range(count):
        stay[k] *= come[int(after) - k]
    return _pick(u, count, stay)


@routine
def _retreat(before: Vector, matrix: Vector, seen: Vector, ahead: Vector, out: Result) -> None:
    """The weights of all later data at each last size, from those `ahead` of this one.

    Its head has the slopes of the log total in the mean arrivals, and in the arrivals for each animal.
    """
    count, order, weights = int(seen[COUNT]), int(matrix[0]), local_floats(MOST_SIZES)
    for n in range(count):
        weights[n] = seen[HEAD + n] * ahead[HEAD + n]
    total, in_mean, in_births, peak = 0.0, 0.0, 0.0, 1e-300
    for size in range(count):
        row, mass, chance = matrix + (1 + size * order), before[HEAD + size], 0.0
        if mass > TINY:
            chance = dot(count, row, weights)
            gain = mass * (dot(count - 1, row, weights + 1) - chance)
            total, in_mean, in_births = total + mass * chance, in_mean + gain, in_births + size * gain
        out[HEAD + size], peak = chance, max(peak, chance)
    for size in range(count):
        out[HEAD + size] *= 1.0 / peak
    out[0], out[1] = in_mean / total, in_births / total


@routine
def _expected(filtered: Vector, ahead: Vector, table: Vector) -> float:
    """Given all the data."""
    total, moment = 0.0, 0.0
    for n in range(min(int(filtered[COUNT]), length(table))):
        mass = filtered[HEAD + n] * ahead[HEAD + n]
        total, moment = total + mass, moment + choose(mass > 0.0, mass * table[n], 0.0)
    return moment / total


@routine
def _entry(vector: Vector, place: float) -> float:
    return vector[int(place)]


@inline
def _nothing(x: float, slope: float) -> float:
    return 0.0


# No gradient passes through these. `sloping` is 0, and gives the sum that it is added to a slope in x.
steady = Primitive(_steady, flat=True, cost=300)
breeding = Primitive(_breeding, flat=True, cost=6000)
crowded = Primitive(_crowded, cost=6000)
weigh = Primitive(_weigh, flat=True, cost=70)
advance = Primitive(_advance, flat=True, cost=130)
retreat = Primitive(_retreat, flat=True, cost=250)
log_total = Primitive(_log_total, flat=True, cost=25)
expected = Primitive(_expected, flat=True, cost=30)
entry = Primitive(_entry, flat=True, cost=1)
sloping = Primitive(_nothing, lambda out, x, slope: (slope, 0), vectorises=True, cost=0.4)
last_size = Primitive(_last_size, cost=40)
size_before = Primitive(_size_before, cost=65)
stayed = Primitive(_stayed, cost=65)

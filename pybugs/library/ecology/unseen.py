"""Sums over the number k of animals that were not seen, whose weights are exp(slope k) times ratios of factorials.

A row describes the factorials: the first ratios of successive weights, and then a shift and a power for each
factor gamma(k + shift). The ratios must fall towards 0. A wide sum equals its integral, which a few points give.
"""

import math

import numpy as np

from pybugs.algebra import Expr, Primitive, stack
from pybugs.library.special import LARGEST_SHAPE, scalar_lgamma
from pybugs.native.jit import Vector, choose, floor, inline, length, local_floats, routine
from pybugs.native.maths import exp, log

TABLED, DISTANT = 96, 40  # ratios; and a mode from which the sum is not worth making term by term
NEGLIGIBLE, HUGE = 1e-15, 1e100
POINTS, CENTRE, SPACING = 24, 11, 0.75  # of the trapezoid rule, in sds. Its error is about 1e-13
LEAST_SD, CLEARANCE = 1.5, 6.0  # for that rule; and the sds from the mode to 0
MOST_STEPS = 60
UNLIKELY = 50.0  # a log of the sum, beyond which 0 is no place to start


@inline
def _log_ratio(row: Vector, k: float) -> tuple[float, float]:
    """Of the weights of k + 1 and k at a slope of 0, and how fast that falls."""
    total, fall = 0.0, 0.0
    for at in range(TABLED, length(row), 2):
        total += row[at + 1] * log(k + row[at])
        fall -= row[at + 1] / (k + row[at])
    return total, fall


@inline
def _ratio(row: Vector, k: int) -> float:
    if k < TABLED:
        return row[k]
    ratio = 1.0
    for at in range(TABLED, length(row), 2):
        factor = k + row[at] if row[at + 1] > 0.0 else 1.0 / (k + row[at])
        for _ in range(int(abs(row[at + 1]))):
            ratio *= factor
    return ratio


@routine
def _log_weight(slope: float, row: Vector, k: float) -> float:
    total = slope * k
    for at in range(TABLED, length(row), 2):
        total += row[at + 1] * (scalar_lgamma(k + row[at]) - scalar_lgamma(row[at]))
    return total


@routine
def _distant_mode(slope: float, row: Vector) -> tuple[float, float]:
    """With the sd there, by Newton's method in log k. It is NaN if too large for a density."""
    k, fall = float(DISTANT), 1.0
    for _ in range(MOST_STEPS):
        rise, fall = _log_ratio(row, k)
        step = (slope + rise) / (fall * k)
        k = max(k * exp(max(min(step, 2.0), -1.0)), DISTANT - 1.0)
        if abs(slope + rise) < 0.1 * math.sqrt(fall):
            return k + 0.5 if k < LARGEST_SHAPE else math.nan, 1.0 / math.sqrt(fall)
    return math.nan, math.nan


@routine
def _integral(slope: float, row: Vector, mode: float, sd: float) -> tuple[float, float]:
    places, logs = local_floats(POINTS), local_floats(POINTS)
    for j in range(POINTS):
        places[j] = mode + (j - CENTRE) * SPACING * sd
        logs[j] = slope * places[j]
    offset = 0.0
    for at in range(TABLED, length(row), 2):
        shift, power = row[at], row[at + 1]
        offset -= power * scalar_lgamma(shift)
        for j in range(POINTS):
            logs[j] += power * scalar_lgamma(abs(places[j]) + shift)
    peak, total, moment = logs[CENTRE], 0.0, 0.0
    for j in range(POINTS):
        logs[j] = choose(places[j] >= 0.0, exp(logs[j] - peak), 0.0)
    for j in range(POINTS):
        total, moment = total + logs[j], moment + logs[j] * places[j]
    return peak + offset + log(total * SPACING * sd), moment / total


@routine
def _summed(slope: float, row: Vector) -> tuple[float, float]:
    """The log of the sum, where the weight of 0 is 1, and the mean."""
    rate = exp(slope)
    if not rate * row[DISTANT - 1] <= 1.0:
        mode, sd = _distant_mode(slope, row)
        if not mode < math.inf:
            return math.nan, math.nan
        if sd > LEAST_SD and mode > CLEARANCE * sd:
            return _integral(slope, row, mode, sd)
    k, term, total, moment, taken_out = 0, 1.0, 1.0, 0.0, 0.0
    while term > NEGLIGIBLE * total:
        term *= rate * _ratio(row, k)
        k += 1
        total, moment = total + term, moment + k * term
        if total > HUGE:
            term, moment, taken_out, total = term / total, moment / total, taken_out + log(total), 1.0
    return taken_out + log(total), moment / total


@routine
def _log_sum(slope: float, row: Vector) -> float:
    return _summed(slope, row)[0]


@routine
def _mean(slope: float, row: Vector) -> float:
    return _summed(slope, row)[1]


@routine
def _draw(u: float, log_sum: float, slope: float, row: Vector) -> float:
    """By inversion, from 0 or else outwards from the mode."""
    if not log_sum < math.inf:
        return math.nan
    rate, start = exp(slope), 0.0
    if rate * row[DISTANT - 1] > 1.0:
        start = floor(_distant_mode(slope, row)[0])
    elif log_sum > UNLIKELY:
        while rate * row[int(start)] > 1.0:
            start += 1.0
    low = high = last = int(start)
    left = exp((_log_weight(slope, row, start) if start else 0.0) - log_sum)
    right, u = left, u - left
    while u > 0.0 and max(left * (low > 0), right) > 1e-40:
        if low > 0 and left > right:
            low -= 1
            left /= rate * _ratio(row, low)
            last, u = low, u - left
        else:
            right *= rate * _ratio(row, high)
            high += 1
            last, u = high, u - right
    return float(last) if u <= 0.0 else start


def on_row(primitive: Primitive, *arguments: Expr) -> Expr:
    """The last argument is a row that is already one node, which a plain call would pack a second time."""
    graph = arguments[-1].graph
    assert graph is not None
    return Expr.of(graph, graph.add_rows(primitive.op, stack(arguments).nodes(graph)))


def first_ratios(rows: np.ndarray, shifts: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """For each of the rows, from the factors that they list."""
    logs = powers[:, None] * np.log(np.arange(TABLED) + shifts[:, None])
    return np.exp(np.add.reduceat(logs, np.flatnonzero(np.diff(rows, prepend=-1))))


mean_unseen = Primitive(_mean, lo=0, cost=120)
log_sum_unseen = Primitive(_log_sum, lambda out, slope, row: (on_row(mean_unseen, slope, row), None), cost=120)
draw_unseen = Primitive(_draw, lo=0, whole=True, cost=65)

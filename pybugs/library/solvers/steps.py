"""Single steps through a system of differential equations, explicit and linearly implicit.

`w` is the solver's room, in rows of n numbers. A step starts from the rows PRESENT and SLOPE, and leaves the new
state in the registers and its estimated error in ERROR.
"""

import math

import numpy as np

from pybugs.engine.subroutines import STATE, TIME, execute
from pybugs.native.jit import Floats, Longs, fma, inline, routine

PRESENT, PEAK, ERROR, DRIFT, PIVOTS, SLOPE, STAGES = range(7)  # the explicit stages count SLOPE as their first
MATRICES = STAGES + 6  # the Jacobian, and then its factors
NUDGE = 1.5e-8

# Dormand and Prince (1980), of order 5 with an error estimate of order 4.
TIMES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
ERRORS = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])

# Hairer and Wanner's (1996) Rosenbrock method RODAS, which is L-stable, of order 4 with an estimate of order 3.
GAMMA = 0.25
STIFF_TIMES = np.array([0, 0.386, 0.21, 0.63, 1, 1])
STIFF_DRIFTS = np.array([0.25, -0.1043, 0.1035, -0.0362, 0, 0])
STIFF_WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0],
        [1.544, 0, 0, 0, 0],
        [0.9466785280815826, 0.2557011698983284, 0, 0, 0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0],
        [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 0],
        [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 1],
    ]
)
STIFF_COUPLINGS = np.array(
    [
        [0, 0, 0, 0, 0],
        [-5.6688, 0, 0, 0, 0],
        [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616, 0],
        [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
    ]
)


@routine
def rates(code: Longs, results: Longs, n: int, r: Floats, time: float, out: Floats) -> None:
    """At the state in the registers."""
    r[TIME] = time
    execute(code, r)
    for i in range(n):
        out[i] = r[results[i]]


@inline
def _largest(n: int, x: Floats) -> float:
    largest = 0.0
    for i in range(n):
        largest = max(largest, abs(x[i]))
    return largest


@inline
def _size(n: int, r: Floats, w: Floats, i: int, largest: float) -> float:
    """Errors are relative, since models take logs of small amounts, until a state is lost beside the largest."""
    return max(abs(w[i]), abs(r[STATE + i])) + 1e-15 * max(w[PEAK * n + i], largest)


@inline
def _stage(code: Longs, results: Longs, n: int, r: Floats, w: Floats, time: float, h: float, stage: int) -> None:
    k = w + SLOPE * n
    for i in range(n):
        total = 0.0
        for j in range(stage):
            total = fma(WEIGHTS[stage, j], k[j * n + i], total)
        r[STATE + i] = fma(h, total, w[i])
    rates(code, results, n, r, time, k + stage * n)


@routine
def explicit_step(code: Longs, results: Longs, n: int, r: Floats, w: Floats, t: float, end: float) -> float:
    """The last stage is the slope at the end. Returns the square of the step times the fastest rate of decay."""
    h, k, error = end - t, w + SLOPE * n, w + ERROR * n
    # Written out, so that each stage's weights become constants.
    _stage(code, results, n, r, w, t + TIMES[1] * h, h, 1)
    _stage(code, results, n, r, w, t + TIMES[2] * h, h, 2)
    _stage(code, results, n, r, w, t + TIMES[3] * h, h, 3)
    _stage(code, results, n, r, w, t + TIMES[4] * h, h, 4)
    _stage(code, results, n, r, w, end, h, 5)
    for i in range(n):
        error[i] = r[STATE + i]
    _stage(code, results, n, r, w, end, h, 6)
    rise, run, largest = 0.0, 0.0, _largest(n, r + STATE)
    for i in range(n):
        # On the scale of the error control, since a state too small to see can still hold the steps back.
        scale, total = 1.0 / (_size(n, r, w, i, largest) + 1e-300), 0.0
        apart, steeper = scale * (r[STATE + i] - error[i]), scale * h * (k[6 * n + i] - k[5 * n + i])
        run, rise = run + apart * apart, rise + steeper * steeper
        for j in range(7):
            total = fma(ERRORS[j], k[j * n + i], total)
        error[i] = h * total
    return rise / run if run > 0.0 else 0.0


@routine
def linearise(code: Longs, results: Longs, n: int, r: Floats, w: Floats, t: float, end: float) -> float:
    """The slope, and its derivatives by differences. Returns a bound on the fastest rate."""
    slope, nudged, jacobian, largest, bound = w + SLOPE * n, w + DRIFT * n, w + MATRICES * n, 0.0, 0.0
    for i in range(n):
        r[STATE + i], largest = w[i], max(largest, abs(w[i]))
    rates(code, results, n, r, t, slope)
    for j in range(n):
        r[STATE + j] = w[j] + NUDGE * max(abs(w[j]), NUDGE * largest, 1e-200)
        rates(code, results, n, r, t, nudged)
        scale, total = 1.0 / (r[STATE + j] - w[j]), 0.0
        for i in range(n):
            jacobian[i * n + j] = (nudged[i] - slope[i]) * scale
            total += abs(jacobian[i * n + j])
        r[STATE + j], bound = w[j], max(bound, total)
    later = min(end, t + max(10 * NUDGE * (end - t), 1e-13 * abs(t)))
    rates(code, results, n, r, later, nudged)
    for i in range(n):
        nudged[i] = (nudged[i] - slope[i]) / (later - t)
    return bound


@routine
def _factorise(n: int, a: Floats, pivots: Floats) -> None:
    """LU with row exchanges, in place. The diagonal is left inverted."""
    for j in range(n):
        best = j
        for i in range(j + 1, n):
            if abs(a[i * n + j]) > abs(a[best * n + j]):
                best = i
        pivots[j] = best
        for k in range(n if best != j else 0):
            a[j * n + k], a[best * n + k] = a[best * n + k], a[j * n + k]
        inverse = a[j * n + j] = 1.0 / a[j * n + j]
        for i in range(j + 1, n):
            factor = a[i * n + j] = a[i * n + j] * inverse
            for k in range(j + 1, n if factor != 0.0 else 0):
                a[i * n + k] -= factor * a[j * n + k]


@routine
def _solve(n: int, a: Floats, pivots: Floats, x: Floats) -> None:
    for i in range(n):
        other = int(pivots[i])
        total, x[other] = x[other], x[i]
        for j in range(i):
            total = fma(-a[i * n + j], x[j], total)
        x[i] = total
    for i in range(n - 1, -1, -1):
        total = x[i]
        for j in range(n - 1, i, -1):
            total = fma(-a[i * n + j], x[j], total)
        x[i] = total * a[i * n + i]


@routine
def implicit_step(code: Longs, results: Longs, n: int, r: Floats, w: Floats, t: float, end: float) -> None:
    """After `linearise`."""
    h, k, jacobian, factors = end - t, w + STAGES * n, w + MATRICES * n, w + (MATRICES + n) * n
    per_step = 1.0 / h
    for i in range(n * n):
        factors[i] = -jacobian[i]
    for i in range(n):
        factors[i * n + i] += per_step / GAMMA
        k[i] = w[SLOPE * n + i] + h * STIFF_DRIFTS[0] * w[DRIFT * n + i]
    _factorise(n, factors, w + PIVOTS * n)
    _solve(n, factors, w + PIVOTS * n, k)
    for stage in range(1, 6):
        own, carried = k + stage * n, w + ERROR * n
        for i in range(n):
            state, coupling = w[i], 0.0
            for j in range(stage):
                state = fma(STIFF_WEIGHTS[stage, j], k[j * n + i], state)
                coupling = fma(STIFF_COUPLINGS[stage, j], k[j * n + i], coupling)
            r[STATE + i], carried[i] = state, coupling * per_step + h * STIFF_DRIFTS[stage] * w[DRIFT * n + i]
        rates(code, results, n, r, min(end, t + STIFF_TIMES[stage] * h), own)
        for i in range(n):
            own[i] += carried[i]
        _solve(n, factors, w + PIVOTS * n, own)
    for i in range(n):
        w[ERROR * n + i] = k[5 * n + i]
        r[STATE + i] += k[5 * n + i]


@routine
def error_ratio(n: int, r: Floats, w: Floats, relative: float, absolute: float, of_peak: float) -> float:
    """The largest error, as a multiple of what is allowed. No state counts as less than `of_peak` of its peak."""
    largest, worst = _largest(n, r + STATE), 0.0
    for i in range(n):
        size = _size(n, r, w, i, largest) + of_peak * w[PEAK * n + i]
        ratio = abs(w[ERROR * n + i]) / (relative * size + absolute + 1e-300)
        if not ratio + abs(r[STATE + i]) < math.inf:
            return math.inf
        worst = max(worst, ratio)
    return worst

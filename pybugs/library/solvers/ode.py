"""Solves a system of differential equations on a grid, choosing the size of each step and the method."""

import math

from pybugs.engine.extraction import Solver
from pybugs.engine.pulses import begin_survey, next_stretch
from pybugs.engine.subroutines import BLOCK, STATE, Subroutine, value_at
from pybugs.library.solvers.edges import allow_slack, bring_inside, touched_edge
from pybugs.library.solvers.steps import (
    MATRICES,
    PEAK,
    SLOPE,
    error_ratio,
    explicit_step,
    implicit_step,
    linearise,
    rates,
)
from pybugs.native.jit import Floats, Kernel, local_floats, routine

MOST_STEPS, STEPS_PER_TIME = 50_000, 20
LARGEST_STIFF = 200  # equations; the implicit method's matrices are dense
MARGIN, FINEST = 0.1, 1e-13  # steps keep well within the tolerance, since their errors add up
SHORTEST = 1e-200  # reached quickly where the rates are not finite
JUST_AFTER_ZERO = 1e-180
SAME_TIME = 1e-12  # a time on the grid that is this near to an origin, relatively, is at it
SEEN = 0.5  # every step looks at both of its ends
AT_EDGE = (
    1e-3  # no step meets a relative tolerance where a state runs out, so errors there count against this of its peak
)
PATIENCE = 5  # steps that must favour the other method before it takes over
# What one solution carries from step to step. FRESH says that SLOPE is up to date.
RELATIVE, ABSOLUTE, STEP, STEPS_LEFT, STIFF, DOUBT, FRESH, CONTROLS = range(8)


@routine
def _advance(s: Subroutine, r: Floats, w: Floats, c: Floats, t: float, stop: float) -> bool:
    """Through a stretch in which the rates are smooth in time."""
    code, results, n = s.code, s.results, s.size
    dearer = 2.0 + n / 4 + n * n / 200  # an implicit step, in explicit ones
    tiny, bound = FINEST * max(abs(t), abs(stop)), 0.0
    while t < stop:
        c[STEPS_LEFT] -= 1
        h, left = c[STEP] if c[STEP] > 0.0 else 0.25 * (stop - t), stop - t
        end = stop if left <= max(1.1 * h, 0.01 * tiny) else t + min(h, 0.5 * left)
        if c[STEPS_LEFT] < 0 or end == t:
            return False
        taken = end - t
        if c[STIFF]:
            if not (c[FRESH] and bound):
                bound = linearise(code, results, n, r, w, t, end)
            implicit_step(code, results, n, r, w, t, end)
            stiffness = taken * bound
            favours_other = stiffness < dearer or not bound < math.inf
        else:
            if not c[FRESH]:
                for i in range(n):
                    r[STATE + i] = w[i]
                rates(code, results, n, r, t, w + SLOPE * n)
            stiffness = math.sqrt(explicit_step(code, results, n, r, w, t, end))
            favours_other = stiffness > 2.0 and left > dearer * taken and n <= LARGEST_STIFF
        at_edge = touched_edge(s, r, taken <= tiny)
        if at_edge and n <= LARGEST_STIFF:  # the chord of a root is steep
            favours_other = not c[STIFF]
        ratio = error_ratio(n, r, w, c[RELATIVE], c[ABSOLUTE], AT_EDGE if at_edge else 0.0)
        growth = min(5.0, max(0.1, 0.85 / math.sqrt(math.sqrt(ratio))))
        # No step meets a relative tolerance where a state leaves zero abruptly, but a tiny one does no harm.
        if ratio > 1.0 and taken <= tiny and stiffness < 0.5 and ratio < math.inf:
            ratio, growth = 1.0, 1.0
        c[FRESH] = 1.0
        if ratio > 1.0:
            c[STEP] = taken * growth
            if c[STEP] < SHORTEST:
                return False
            continue
        c[STEP] = max(taken * growth, c[STEP] if growth >= 1.0 else 0.0)
        largest = 0.0
        for i in range(n):
            w[i], w[SLOPE * n + i] = r[STATE + i], w[(SLOPE + 6) * n + i]
            w[PEAK * n + i] = max(w[PEAK * n + i], abs(w[i]))
            largest = max(largest, w[PEAK * n + i])
        allow_slack(s, r, c[RELATIVE], c[ABSOLUTE] + 1e-16 * largest)
        t, c[FRESH] = end, 1.0 - c[STIFF]
        c[DOUBT] = c[DOUBT] + 1.0 if favours_other else max(0.0, c[DOUBT] - 0.5)
        if c[DOUBT] >= PATIENCE:
            c[STIFF], c[DOUBT], c[FRESH] = 1.0 - c[STIFF], 0.0, 0.0
    return True


@routine
def _leave_pole(s: Subroutine, r: Floats, w: Floats, c: Floats, end: float) -> float:
    """Where the rates are not finite at the time 0, as a falling Weibull hazard is not, start just after it.

    Returns the time reached, or NaN.
    """
    n, t = s.size, JUST_AFTER_ZERO
    for i in range(n):
        r[STATE + i] = w[i]
    rates(s.code, s.results, n, r, 0.0, w + SLOPE * n)
    if _total_slope(n, w) < math.inf:
        return 0.0
    rates(s.code, s.results, n, r, t, w + SLOPE * n)
    if not t * _total_slope(n, w) < 0.01 * c[RELATIVE]:
        return math.nan
    while t < 1e-6 * end:
        if not _advance(s, r, w, c, t, 1e3 * t):
            return math.nan
        t *= 1e3
    return t


@routine
def _total_slope(n: int, w: Floats) -> float:
    total = 0.0
    for i in range(n):
        total += abs(w[SLOPE * n + i])
    return total


@routine
def _change_block(s: Subroutine, r: Floats, w: Floats, time: float, block: int) -> None:
    """Add the jumps that begin a block, numbered from 0. They are formulas of the state just before."""
    n = s.size
    if block * n <= s.jump_count:
        for i in range(n):
            r[STATE + i] = w[i]
        value_at(s.jump_code, 0, r, time)
        for i in range(n):
            w[i] += r[s.jumps[(block - 1) * n + i]]
    r[BLOCK] = block + 1


def solve_system(s: Subroutine, r: Floats, given: Floats, out: Floats) -> int:
    """`given` is two tolerances, the numbers of origins and of times, the first state, the origins and the times."""
    n, blocks, times, w, c = s.size, int(given[2]), int(given[3]), r + s.registers, local_floats(CONTROLS)
    first, origins, grid = given + 4, given + (4 + n), given + (4 + n + blocks)
    for i in range(times * n):
        out[i] = math.nan
    valid = given[0] > 0.0 and given[1] >= 0.0 and abs(origins[0]) < math.inf
    for block in range(1, blocks):
        valid &= origins[block] >= origins[block - 1]
    c[RELATIVE], c[ABSOLUTE] = max(MARGIN * min(given[0], 0.01), FINEST), MARGIN * given[1]
    t, block, last = math.inf, 0, origins[0]
    for row in range(times):
        last = grid[row] if last < grid[row] < math.inf else last
    for row in range(times if valid else 0):
        goal = grid[row]
        if not origins[0] <= goal < math.inf:
            continue
        if goal < t:
            t, block, r[BLOCK], c[STEPS_LEFT] = origins[0], 1, 1.0, MOST_STEPS
            c[STEP] = c[STIFF] = c[DOUBT] = c[FRESH] = 0.0
            for i in range(n):
                w[i], w[PEAK * n + i] = first[i], 0.0
            begin_survey(s, r, t, last)
        c[STEPS_LEFT] += STEPS_PER_TIME
        while True:
            changing = block < blocks and origins[block] <= goal + SAME_TIME * abs(goal)
            end = min(origins[block], goal) if changing else goal
            t = _leave_pole(s, r, w, c, end) if t == 0.0 < end else t
            stop, resume = next_stretch(s, r, t, end, SEEN)
            c[STEPS_LEFT] -= 1
            if t != t or c[STEPS_LEFT] < 0 or not _advance(s, r, w, c, t, stop):
                return 0
            t, c[FRESH] = resume, c[FRESH] if resume == stop else 0.0
            if t < end:
                continue
            if not changing:
                break
            _change_block(s, r, w, t, block)
            begin_survey(s, r, t, last)
            block, c[FRESH], c[STEPS_LEFT] = block + 1, 0.0, c[STEPS_LEFT] + STEPS_PER_TIME
        for i in range(n):
            out[row * n + i] = w[i]
        bring_inside(s, r, w, t, out + row * n)
    return 0


_KERNEL = Kernel(solve_system, rare=True)


def system_solver(equations: int, times: int) -> Solver:
    matrices = 2 * equations**2 if equations <= LARGEST_STIFF else 0
    return Solver(_KERNEL, room=MATRICES * equations + matrices, calls=8 * (times + 30))

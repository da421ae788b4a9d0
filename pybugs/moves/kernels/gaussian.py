"""The kernels that draw a Gaussian block: one leaf at a time, all together, or together with its variances."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.library.draws import scalar_normal_between as normal_between
from pybugs.moves.kernels.field import LOG_DET, SOUND, Space, locate
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, kernel, routine
from pybugs.native.random import draw_on_slope, exponential, normal

SINGLY, BLOCK, CARRIED, WAYS = range(4)
OWED = 2  # how many places after its rate a way's fraction is carried over
TRIES_WITHIN_BOUNDS = 3
FAR_OUT = 1e4  # in sds. Beyond this, a mean plus a deviation would lose the digits that matter


class Rows(NamedTuple):
    size: int
    slots: Ints
    lo: Floats
    hi: Floats
    q: Own
    b: Own
    diagonal: Ints
    starts: Ints
    neighbours: Ints  # slots
    entries: Ints


@routine
def _step_on_tangent(v: Memory, x: float, pull: float, q: float, lo: float, hi: float) -> float:
    """A Metropolis step for exp(pull x - q x^2 / 2) where that is no bell between the limits. Exact if q is 0."""
    touch = min(max(pull / q if q > 0.0 else 0.0, lo), hi)
    offered = draw_on_slope(v, pull - q * touch, lo, hi)
    if not abs(offered) < math.inf:  # it has no integral, and a chain that wanders shows that
        offered = x + normal(v)
        return offered if lo <= offered <= hi and q == 0.0 and pull == 0.0 else x
    fall = 0.5 * q * (offered - x) * (offered + x - 2.0 * touch)
    return min(max(offered, lo), hi) if fall < exponential(v) else x


@kernel
def draw_singly(v: Memory, r: Rows) -> int:
    for i in range(r.size):
        pull, q, lo, hi = r.b[i], r.q[r.diagonal[i]], r.lo[i], r.hi[i]
        for k in range(r.starts[i], r.starts[i + 1]):
            pull -= r.q[r.entries[k]] * v[r.neighbours[k]]
        variance = 1.0 / q
        mean, sd = pull * variance, math.sqrt(abs(variance))
        if 0.0 < variance < math.inf and max(lo - mean, mean - hi) < FAR_OUT * sd and sd < FAR_OUT * (hi - lo):
            x = mean + sd * normal(v)
            if not lo <= x <= hi:
                x = mean + sd * normal_between(v, (lo - mean) / sd, (hi - mean) / sd)
            if abs(x) < math.inf:
                v[r.slots[i]] = min(max(x, lo), hi)
        else:
            v[r.slots[i]] = _step_on_tangent(v, v[r.slots[i]], pull, q, lo, hi)
    return 0


@routine
def _draw_together(v: Memory, s: Space) -> bool:
    """Whether a draw fell within bounds. That depends on the variances, but not on the block's present values."""
    for _ in range(TRIES_WITHIN_BOUNDS if s.status[SOUND] else 0):
        for j in range(s.factor.size):
            s.z[j] = normal(v)
        if locate(s):
            for j in range(s.factor.size):
                v[s.slots[j]] = s.factor.work[j]
            s.penalty[0] = s.status[LOG_DET]
            return True
    return False


@kernel
def draw_block(v: Memory, s: Space, refactor: Longs, singly: Longs, measure: Longs, carry: Longs, rates: Own) -> int:
    """rates[BLOCK] and rates[CARRIED] are shares of the sweeps."""
    rates[BLOCK + OWED] += rates[BLOCK]
    rates[CARRIED + OWED] += rates[CARRIED]
    if rates[BLOCK + OWED] < 1.0:
        run(v, singly)
        return 0
    rates[BLOCK + OWED] -= 1.0
    run(v, refactor)
    drawn = _draw_together(v, s)
    if not drawn:
        run(v, singly)
    # The variances move whether or not the draw succeeded, or they would linger where it tends to fail.
    if rates[CARRIED + OWED] >= 1.0:
        rates[CARRIED + OWED] %= 1.0
        if abs(s.status[LOG_DET]) < math.inf:  # no move ends where this fails
            if not drawn:
                run(v, measure)
            run(v, carry)
    return 0

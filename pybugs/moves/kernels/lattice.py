"""The kernel of short steps among counts. Factorials come from a table, and only other terms rerun any tape."""

import math
from typing import NamedTuple

import numpy as np

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.library.special import LARGEST_SHAPE, scalar_lgamma
from pybugs.moves.kernels.sites import Sites, set_site
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.jit import Floats, Ints, Memory, Own, floor, inline, kernel, routine
from pybugs.native.random import exponential, uniform

TABLED = 512
LOG_GAMMAS = np.array([0.0, *map(math.lgamma, range(1, TABLED))])
ACCEPTANCE, LONG_SHARE = 0.4, 1 / 32


class Steps(NamedTuple):
    """Each step changes some sums, and has some terms of the rest. Each sum has some factorials."""

    size: int
    change_starts: Ints
    changed: Ints
    changes: Floats
    term_starts: Ints
    terms: Ints
    factorial_starts: Ints
    signs: Floats
    shifts: Floats
    powers: Floats
    slopes: Own
    widths: Own
    tally: Own


@routine
def _far_log_gamma(x: float) -> float:
    return scalar_lgamma(x) if x <= LARGEST_SHAPE else math.nan


@inline
def _log_gamma(x: float) -> float:
    return LOG_GAMMAS[int(x)] if 0.0 <= x < TABLED else _far_log_gamma(x)


@inline
def _known_rise(v: Memory, p: Sites, s: Steps, step: int, length: float) -> float:
    """Of the slopes and the factorials."""
    rise = 0.0
    for k in range(s.change_starts[step], s.change_starts[step + 1]):
        at, change = s.changed[k], length * s.changes[k]
        x = v[p.slots[at]]
        if not p.lo[at] <= x + change <= p.hi[at]:
            return -math.inf
        rise += s.slopes[at] * change
        for j in range(s.factorial_starts[at], s.factorial_starts[at + 1]):
            before = s.signs[j] * x + s.shifts[j]
            after = before + s.signs[j] * change
            if after < 1.0:
                return -math.inf
            rise += s.powers[j] * (_log_gamma(after) - _log_gamma(before))
    return rise


@inline
def _take(v: Memory, p: Sites, s: Steps, step: int, length: float) -> None:
    for k in range(s.change_starts[step], s.change_starts[step + 1]):
        set_site(v, p, int(s.changed[k]), v[p.slots[s.changed[k]]] + length * s.changes[k])


@inline
def _rest(v: Memory, s: Steps, step: int) -> float:
    total = 0.0
    for k in range(s.term_starts[step], s.term_starts[step + 1]):
        total += v[s.terms[k]]
    return total


@kernel
def update(v: Memory, p: Sites, s: Steps) -> int:
    run(v, p.prelude)
    run(v, p.body)
    gain, accepted = v[TUNING], 0
    for step in range(s.size):
        u = 2.0 * uniform(v) - 1.0
        length = 1.0 + floor(abs(u) * s.widths[step])
        length = math.copysign(floor(length / uniform(v)) if abs(u) < LONG_SHARE else length, u)
        rise, good = _known_rise(v, p, s, step, length), False
        if abs(rise) < math.inf:
            if s.term_starts[step] == s.term_starts[step + 1]:
                good = rise > -exponential(v)
                if good:
                    _take(v, p, s, step, length)
            else:
                before = _rest(v, s, step)
                _take(v, p, s, step, length)
                after = _rest(v, s, step)
                good = after < math.inf and rise + after - before > -exponential(v)
                if not good:
                    _take(v, p, s, step, -length)
        accepted += good
        if gain:
            s.widths[step] = min(max(s.widths[step] * (1.0 + gain * 0.5 * (good - ACCEPTANCE)), 1.0), 1e9)
    s.tally[TRIES] += s.size
    s.tally[SUCCESSES] += accepted
    return 0

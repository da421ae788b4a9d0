"""The kernels that factorise a block's precision, and pass between its leaves x and their standardised form z."""

import math
from typing import NamedTuple

from pybugs.engine.cholesky import Factor, below_diagonal, factorise, solve_lower
from pybugs.native.jit import Floats, Ints, Memory, Own, kernel, routine

LOG_DET, SOUND, STATUS = range(3)


class Space(NamedTuple):
    """Vectors are in the order of elimination."""

    factor: Factor
    slots: Ints
    lo: Floats
    hi: Floats
    rank: Ints
    given: int
    places: Ints
    exact: Own  # the given entries of Q, then b
    approximate: int
    learned: Own  # to be added to Q, in L's pattern, then to b
    centre: Own  # L^-1 b
    status: Own
    z: Own
    penalty: Own  # a leaf: log det L, or infinity when x is out of bounds


@kernel
def refactor(s: Space) -> int:
    f = s.factor
    entries = f.starts[f.size]
    for k in range(entries):
        f.values[k] = s.learned[k] if s.approximate else 0.0
    for k in range(s.given):
        f.values[s.places[k]] += s.exact[k]
    for k in range(f.size):
        s.centre[s.rank[k]] = s.exact[s.given + k] + (s.learned[entries + s.rank[k]] if s.approximate else 0.0)
    s.status[LOG_DET], s.status[SOUND] = factorise(f)
    solve_lower(f, s.centre)
    return 0


@kernel
def standardise(v: Memory, s: Space) -> int:
    """From x to z."""
    f = s.factor
    for j in range(f.size - 1, -1, -1):
        f.work[j] = x = v[s.slots[j]]
        s.z[j] = x / f.values[f.starts[j]] + below_diagonal(f, j, f.work) - s.centre[j]
    s.penalty[0] = s.status[LOG_DET]
    return 0


@routine
def locate(s: Space) -> bool:
    """From z to x, in the factor's work space. Returns whether x is within bounds."""
    f, inside = s.factor, True
    for j in range(f.size - 1, -1, -1):
        f.work[j] = x = (s.z[j] + s.centre[j] - below_diagonal(f, j, f.work)) * f.values[f.starts[j]]
        inside &= (s.lo[j] <= x) & (x <= s.hi[j])
    return inside


@kernel
def place(v: Memory, s: Space) -> int:
    s.penalty[0] = s.status[LOG_DET] if locate(s) else math.inf
    for j in range(s.factor.size):
        v[s.slots[j]] = min(max(s.factor.work[j], s.lo[j]), s.hi[j])
    return 0

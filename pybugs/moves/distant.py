"""Proposals for a count that owe nothing to its present value, so that it can cross a gap between two modes.

Each doubling of the distance from the lowest value is equally likely.
"""

import math

from pybugs.native.jit import Memory, bits_of, floor, inline
from pybugs.native.random import uniform

MOST_DOUBLINGS = 20


@inline
def _doublings(size: float) -> int:
    return (bits_of(size) >> 52) - 1023


@inline
def distant_count(v: Memory, lo: float, hi: float) -> float:
    """It may lie above `hi`."""
    doublings = int(uniform(v) * (min(_doublings(hi - lo + 1.0), MOST_DOUBLINGS) + 1))
    return lo - 1.0 + floor((1 << doublings) * (1.0 + uniform(v)))


@inline
def log_chance(count: float, lo: float) -> float:
    """Of its being proposed, up to a constant."""
    doublings = _doublings(count - lo + 1.0)
    return -math.log(2.0) * doublings if doublings <= MOST_DOUBLINGS else -math.inf

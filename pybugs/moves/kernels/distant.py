"""Proposals for a count that owe nothing to its present value, so that it can cross a gap between two modes.

Each doubling of the distance from the lowest value is equally likely, but that the first few are favoured.
"""

import math

from pybugs.native.jit import Memory, bits_of, floor, inline
from pybugs.native.random import uniform

MOST_DOUBLINGS = 20
FAVOURED, FAVOUR = 8, 4  # how many, and by how many times


@inline
def _doublings(size: float) -> int:
    return (bits_of(size) >> 52) - 1023


@inline
def distant_count(v: Memory, lo: float, hi: float) -> float:
    """It may lie above `hi`."""
    choices = min(_doublings(hi - lo + 1.0), MOST_DOUBLINGS) + 1
    favoured = min(choices, FAVOURED)
    doublings = int(uniform(v) * (choices + (FAVOUR - 1) * favoured))
    doublings = doublings if doublings < choices else (doublings - choices) % favoured
    return lo - 1.0 + floor((1 << doublings) * (1.0 + uniform(v)))


@inline
def log_chance(count: float, lo: float) -> float:
    """Of its being proposed, up to a constant."""
    doublings = _doublings(count - lo + 1.0)
    if doublings > MOST_DOUBLINGS:
        return -math.inf
    return math.log(FAVOUR) * (doublings < FAVOURED) - math.log(2.0) * doublings

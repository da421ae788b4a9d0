"""The draw from a log density that is a straight line, which is what a gamma or a normal leaves when its rate is 0."""

import math

from pybugs.native.jit import Memory, routine
from pybugs.native.random import uniform


@routine
def draw_on_slope(v: Memory, slope: float, lo: float, hi: float) -> float:
    """From exp(slope x) on [lo, hi]. The result is not finite if that has no integral."""
    if abs(slope) * (hi - lo) < 1e-100 or slope == 0.0:
        return lo + uniform(v) * (hi - lo)
    fall = math.log1p(uniform(v) * math.expm1(-abs(slope) * (hi - lo)))
    return (hi if slope > 0.0 else lo) + fall / slope

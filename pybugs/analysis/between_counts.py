"""What a spread count needs between whole numbers: a log gamma with no pole, and a density over a unit interval."""

import math

import numpy as np

from pybugs.algebra import Primitive
from pybugs.library import special
from pybugs.native import maths
from pybugs.native.jit import choose, inline

STEEPEST = 4.0  # lean
KNEE, KNEE_CURVATURE = 0.5, math.pi**2 / 2  # below which the log gamma goes on as a parabola, and has no pole
POLE = 0.98
KNEE_SLOPE = -np.euler_gamma - 2 * math.log(2)
_digamma = special.digamma.kernel.function


@inline
def _soft_lgamma(x: float, exactness: float) -> float:
    """With no exactness it has a pole where a count is 0, so that no negative one can gain from a tiny rate."""
    below = choose(exactness == 0.0, POLE, choose(x < KNEE, x - KNEE, 0.0))
    return special.scalar_lgamma(x - below) + exactness * below * (KNEE_SLOPE + 0.5 * KNEE_CURVATURE * below)


@inline
def _soft_digamma(x: float, exactness: float) -> float:
    below = choose(exactness == 0.0, POLE, choose(x < KNEE, x - KNEE, 0.0))
    return _digamma(x - below) + exactness * KNEE_CURVATURE * below


@inline
def _lean(slope: float) -> float:
    """Limited, and never quite 0."""
    size = choose(abs(slope) > 1e-4, choose(abs(slope) < STEEPEST, abs(slope), STEEPEST), 1e-4)
    return choose(slope < 0.0, -size, size)


@inline
def _log_share(offset: float, slope: float) -> float:
    """The log density of an offset between -1/2 and 1/2."""
    lean = _lean(slope)
    return lean * (offset + 0.5) + maths.log(lean / (maths.exp(lean) - 1.0))


@inline
def _offset(u: float, slope: float) -> float:
    """Its quantile, kept clear of the edges so that rounding gives the count back."""
    lean = _lean(slope)
    offset = maths.log(1.0 + u * (maths.exp(lean) - 1.0)) / lean - 0.5
    return choose(abs(offset) < 0.4999999, offset, 0.0)


_SOFT_DIGAMMA = Primitive(_soft_digamma, vectorises=True, cost=4)
SOFT_LGAMMA = Primitive(
    _soft_lgamma, lambda out, x, exactness: (_SOFT_DIGAMMA(x, exactness), 0), vectorises=True, cost=5
)
LOG_SHARE = Primitive(_log_share, vectorises=True, cost=5)
OFFSET = Primitive(_offset, vectorises=True, cost=5)

"""When a sum that is kept up to date must be added up afresh."""

from pybugs.native.jit import inline

LEAST_SHARE = 1e-5


@inline
def has_lost_digits(before: float, after: float) -> bool:
    """It has if a summand that swamped the others has left it, also where the result should be exactly 0."""
    return not abs(after) >= LEAST_SHARE * abs(before)

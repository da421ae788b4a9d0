"""A root between two points, by Chandrupatla's (1997) mix of bisection and inverse quadratic interpolation."""

import math

from pybugs.engine.extraction import Solver
from pybugs.engine.subroutines import EPSILON, Subroutine, value_at
from pybugs.native.jit import Floats, Kernel

MOST_STEPS = 300
MARGIN = 1e-3  # the last digits cost a step or two, and make the root a smooth function of the parameters


def find_root(s: Subroutine, r: Floats, given: Floats, out: Floats) -> int:
    """`given` is the two ends and the tolerance. The root stays between a, the latest point, and b."""
    a, b, tolerance, result = given[0], given[1], given[2], s.results[0]
    fa, fb = value_at(s.code, result, r, a), value_at(s.code, result, r, b)
    out[0] = a if fa == 0.0 else b if fb == 0.0 else math.nan
    if not ((fa < 0.0 < fb or fb < 0.0 < fa) and tolerance > 0.0):
        return 0
    largest, share = max(abs(fa), abs(fb)), 0.5
    for _ in range(MOST_STEPS):
        x = a + share * (b - a)
        fx = value_at(s.code, result, r, x)
        if fx != fx:
            return 0
        if (fx < 0.0) == (fa < 0.0):
            c, fc = a, fa
        else:
            c, fc, b, fb = b, fb, a, fa
        a, fa = x, fx
        best = a if abs(fa) < abs(fb) else b
        least = (MARGIN * tolerance * min(1.0, abs(best) + 1e-30) + 2 * EPSILON * abs(best)) / abs(b - a)
        if fa == 0.0 or least > 0.5:
            # A function also changes sign at a pole, but grows on the way there.
            out[0] = math.nan if min(abs(fa), abs(fb)) > largest and abs(fa) > abs(fc) else best
            return 0
        position, height, share = (a - b) / (c - b), (fa - fb) / (fc - fb), 0.5
        if height * height < position and (1 - height) * (1 - height) < 1 - position:
            share = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        share = min(max(share, least), 1 - least)
    return 0


ROOT = Solver(Kernel(find_root, rare=True), room=0, calls=12)

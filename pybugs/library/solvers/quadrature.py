"""Adaptive quadrature: the 15-point Gauss-Kronrod rule, halving the panel with the largest error."""

import math

import numpy as np

from pybugs.engine.extraction import Solver
from pybugs.engine.pulses import begin_survey, next_stretch
from pybugs.engine.subroutines import Subroutine, value_at
from pybugs.native.jit import Floats, Kernel, Longs, local_floats, routine

# A point of [0, 1], with its Kronrod and Gauss weights. The centre's are halved, since each point is mirrored.
RULE = np.array(
    [
        (0.991455371120812639, 0.022935322010529225, 0.0),
        (0.949107912342758525, 0.063092092629978553, 0.129484966168869693),
        (0.864864423359769073, 0.104790010322250184, 0.0),
        (0.741531185599394440, 0.140653259715525919, 0.279705391489276668),
        (0.586087235467691130, 0.169004726639267903, 0.0),
        (0.405845151377397167, 0.190350578064785410, 0.381830050505118945),
        (0.207784955007898468, 0.204432940075298892, 0.0),
        (0.0, 0.209482141084727828 / 2, 0.417959183673469388 / 2),
    ]
)
LOWER, UPPER, AREA, UNSIGNED, ERROR, FIELDS = range(6)
MOST_PANELS, MOST_STRETCHES = 1000, 50_000
BATCH = 100  # stretches that are refined together
ROOM = MOST_PANELS * FIELDS
SEARCHED = 32  # panels that must all be zero before the integral is believed to be
MARGIN, FINEST = 0.1, 1e-14


@routine
def _measure(code: Longs, result: int, r: Floats, panel: Floats, lower: float, upper: float) -> None:
    centre, half = 0.5 * (lower + upper), 0.5 * (upper - lower)
    fine = coarse = unsigned = 0.0
    for k in range(8):
        left = value_at(code, result, r, centre - half * RULE[k, 0])
        right = value_at(code, result, r, centre + half * RULE[k, 0]) if k < 7 else left
        fine += RULE[k, 1] * (left + right)
        coarse += RULE[k, 2] * (left + right)
        unsigned += RULE[k, 1] * (abs(left) + abs(right))
    panel[LOWER], panel[UPPER] = lower, upper
    panel[AREA], panel[UNSIGNED], panel[ERROR] = half * fine, half * unsigned, half * abs(fine - coarse)


@routine
def _refined(code: Longs, result: int, r: Floats, panels: Floats, measured: int, tolerance: float) -> float:
    for count in range(measured, MOST_PANELS):
        area, unsigned, error, worst = 0.0, 0.0, 0.0, panels
        for k in range(count):
            panel = panels + k * FIELDS
            area, unsigned, error = area + panel[AREA], unsigned + panel[UNSIGNED], error + panel[ERROR]
            wider = panel[UPPER] - panel[LOWER] > worst[UPPER] - worst[LOWER]
            if panel[ERROR] > worst[ERROR] or (panel[ERROR] == worst[ERROR] and wider):
                worst = panel
        if not unsigned < math.inf:
            break
        if error <= tolerance * unsigned and (unsigned > 0.0 or count >= SEARCHED):
            return area
        middle = 0.5 * (worst[LOWER] + worst[UPPER])
        _measure(code, result, r, panels + count * FIELDS, middle, worst[UPPER])
        _measure(code, result, r, worst, worst[LOWER], middle)
    return math.nan


def integrate(s: Subroutine, r: Floats, given: Floats, out: Floats) -> int:
    """`given` is the two limits and the tolerance."""
    out[0] = math.nan
    if not (abs(given[1] - given[0]) < math.inf and given[2] > 0.0):
        return 0
    x, end, total = min(given[0], given[1]), max(given[0], given[1]), 0.0
    tolerance = max(MARGIN * min(given[2], 0.01), FINEST)
    panels, count = local_floats(ROOM), 0
    begin_survey(s, r, x, end)
    for _ in range(MOST_STRETCHES):
        # The rule never looks at the ends of a panel.
        stop, resume = next_stretch(s, r, x, end, tolerance)
        if stop > x:
            _measure(s.code, s.results[0], r, panels + count * FIELDS, x, stop)
            count += 1
        x = resume
        if count == BATCH or (count and x >= end):
            total, count = total + _refined(s.code, s.results[0], r, panels, count, tolerance), 0
        if x >= end or total != total:
            out[0] = total if given[0] <= given[1] else -total
            break
    return 0


INTEGRAL = Solver(Kernel(integrate, rare=True), room=0, calls=30)

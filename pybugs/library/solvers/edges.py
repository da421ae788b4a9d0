"""States that reach the edge of what their rates allow, as the level h of a tank does under sqrt(h).

A step is bound to overshoot a little, so the RAW argument of a root, power or log may be negative by up to SLACK.
A log then takes it as 0. A root is infinitely steep there, which no method can follow. So once it has been OVERSHOT,
it is replaced below STRAIGHT by its chord from 0: the root of INSIDE, times SHARE.
"""

from pybugs.engine.subroutines import HIGHEST, LINGERED, OVERSHOT, RAW, SLACK, STATE, STRAIGHT, Subroutine, value_at
from pybugs.library.solvers.steps import NUDGE, PEAK
from pybugs.native.jit import Floats, routine

MOST_LINGERING = 500  # steps, which is more than a smooth decay takes to vanish
SHORTEST_CHORD = 1e-7  # of the argument's highest value, and well above the nudges that give the Jacobian


@routine
def allow_slack(s: Subroutine, r: Floats, relative: float, absolute: float) -> None:
    """After the rates have been worked out at an accepted state."""
    for k in range(s.edge_count):
        edge = r + s.edges[k]
        if edge[RAW] > edge[HIGHEST]:
            edge[HIGHEST] = edge[RAW]
        edge[STRAIGHT] = max(relative, SHORTEST_CHORD) * edge[HIGHEST] + absolute
        edge[SLACK] = 10.0 * edge[STRAIGHT]


@routine
def touched_edge(s: Subroutine, r: Floats, stuck: bool) -> bool:
    """After each step: whether the state is at an edge that it has overshot, or that holds its steps back."""
    touched = False
    for k in range(s.edge_count):
        edge = r + s.edges[k]
        touched |= edge[OVERSHOT] != 0.0
        if edge[RAW] > edge[SLACK]:
            edge[OVERSHOT] = edge[LINGERED] = 0.0
        elif edge[RAW] > 0.0:
            edge[LINGERED] += 1.0
            if stuck or edge[LINGERED] > MOST_LINGERING:
                edge[OVERSHOT] = 1.0
    return touched


@routine
def bring_inside(s: Subroutine, r: Floats, w: Floats, time: float, state: Floats) -> None:
    """Undo each overshoot in a result, since the model may go on to take the root of the level too."""
    n = s.size
    for k in range(s.edge_count):
        for i in range(n):
            r[STATE + i] = state[i]
        raw, lever, steepest = value_at(s.code, s.edges[k] + RAW, r, time), 0, 0.0
        if not -r[s.edges[k] + SLACK] <= raw < 0.0:
            continue
        for i in range(n):
            r[STATE + i] += NUDGE * w[PEAK * n + i]
            rise = value_at(s.code, s.edges[k] + RAW, r, time) - raw
            r[STATE + i] = state[i]
            if abs(rise) > abs(steepest):
                lever, steepest = i, rise
        if steepest != 0.0:
            state[lever] -= 1.001 * raw / steepest * NUDGE * w[PEAK * n + lever]

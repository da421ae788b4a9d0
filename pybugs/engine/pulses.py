"""Finds stretches of time in which a solver's formulas hold no surprise, so that it cannot stride over a pulse.

Each part of the formulas that depends on time alone is enclosed by interval arithmetic. A stretch is halved until no
part can go far beyond its values at the two ends, or make a large change in a small share of the stretch.
"""

import math

from pybugs.engine.subroutines import END, Subroutine, smooth_until, value_at
from pybugs.native.jit import Floats, Longs, floor, inline, jump, local_floats, local_longs, routine

# A part is these words, and then three registers for each operand: its least and greatest values, and its weight.
METHOD, ROLE, VALUE, CELLS, COUNT, OPERANDS = range(6)
BY_ENDS, BY_TERMS = 1, 2  # methods of enclosing. Any other is the address of a kernel with scalar operands
STRAIGHT, CURVED, SHARP, PERIODIC = range(4)  # roles
MOST_OPERANDS = 3
# A part's cells. RANGE is its enclosure's width over all of the time, and PEAK its largest size so far.
LEAST, GREATEST, FIRST, LAST, EARLY, LATE, RANGE, PEAK, CELL_COUNT = range(9)
REACH, SPAN, SURVEY_CELLS = range(3)  # the survey's own cells: the next length to try, and all of the time
NEGLIGIBLE = 1e-9
WIDEST_PHASE = 2.0  # radians, so that a stretch holds at most one turn of a sine
LEAST_INSIDE = 0.01  # the share of a large change that must lie to each side of two points within the stretch


@inline
def _next(part: Longs) -> Longs:
    return part + (OPERANDS + 3 * part[COUNT])


@routine
def _sample(s: Subroutine, r: Floats, time: float, cell: int) -> None:
    value_at(s.survey_code, 0, r, time)
    part = s.parts
    while part[METHOD] != END:
        r[part[CELLS] + cell] = r[part[VALUE]]
        part = _next(part)


@routine
def _extremes(lo: float, hi: float, periodic: bool, points: Floats) -> int:
    """The points of an interval at which an operation can be least or greatest. Returns their number."""
    points[0], points[1] = lo, hi
    count, point = 2 if lo < hi else 1, (floor(lo / (0.5 * math.pi)) + 1.0) * 0.5 * math.pi if periodic else 0.0
    while lo < point < hi and count < (6 if periodic else 3):
        points[count], count, point = point, count + 1, point + 0.5 * math.pi
    return count


@routine
def _enclose(part: Longs, r: Floats) -> None:
    """NaN is passed over."""
    cells, operands = r + part[CELLS], part + OPERANDS
    lo, hi = min(cells[FIRST], cells[LAST]), max(cells[FIRST], cells[LAST])
    if part[METHOD] == BY_TERMS:
        lo = hi = 0.0
        for k in range(part[COUNT]):
            weight = r[operands[3 * k + 2]]
            a, b = weight * r[operands[3 * k]], weight * r[operands[3 * k + 1]]
            lo, hi = lo + min(a, b), hi + max(a, b)
    elif part[METHOD] != BY_ENDS:
        points, counts, values, words, corners = local_floats(18), local_longs(3), local_floats(4), local_longs(5), 1
        words[0], words[1] = 1, 0
        for k in range(part[COUNT]):
            counts[k] = _extremes(r[operands[3 * k]], r[operands[3 * k + 1]], part[ROLE] == PERIODIC, points + 6 * k)
            words[k + 2], corners = k + 1, corners * counts[k]
        for corner in range(corners):
            rest = corner
            for k in range(part[COUNT]):
                values[k + 1], rest = points[6 * k + rest % counts[k]], rest // counts[k]
            jump(part[METHOD], values, words)
            if values[0] == values[0]:
                lo, hi = lo if lo <= values[0] else values[0], hi if hi >= values[0] else values[0]
    cells[LEAST], cells[GREATEST] = lo, hi


@inline
def _beyond_ends(cells: Floats) -> float:
    return max(cells[GREATEST] - max(cells[FIRST], cells[LAST]), min(cells[FIRST], cells[LAST]) - cells[LEAST])


@routine
def _tighten(part: Longs, r: Floats) -> None:
    """Terms that rise and fall together, as in a log(t) - b t, leave the sum's chord only as far as they bend."""
    cells, operands, bend = r + part[CELLS], part + OPERANDS, 0.0
    for k in range(part[COUNT]):
        if operands[3 * k] != operands[3 * k + 1]:
            term = r + (operands[3 * k] - LEAST)
            third = (term[LAST] - term[FIRST]) / 3
            off_chord = max(abs(term[EARLY] - term[FIRST] - third), abs(term[LAST] - term[LATE] - third))
            bend += abs(r[operands[3 * k + 2]]) * (3.0 * off_chord + _beyond_ends(term))
    if bend < _beyond_ends(cells):
        cells[LEAST] = max(cells[LEAST], min(cells[FIRST], cells[LAST]) - bend)
        cells[GREATEST] = min(cells[GREATEST], max(cells[FIRST], cells[LAST]) + bend)


@routine
def _sample_inside(s: Subroutine, r: Floats, start: float, end: float) -> bool:
    _sample(s, r, start + (end - start) / 3, EARLY)
    _sample(s, r, end - (end - start) / 3, LATE)
    return True


@routine
def _is_plain(s: Subroutine, r: Floats, start: float, end: float, seen: float) -> bool:
    _sample(s, r, start, FIRST)
    _sample(s, r, end, LAST)
    part, sampled = s.parts, False
    while part[METHOD] != END:
        _enclose(part, r)
        cells, role = r + part[CELLS], part[ROLE]
        if abs(cells[FIRST]) < math.inf:
            cells[PEAK] = max(cells[PEAK], abs(cells[FIRST]))
        noise, width = NEGLIGIBLE * cells[PEAK], cells[GREATEST] - cells[LEAST]
        if part[METHOD] == BY_TERMS and _beyond_ends(cells) > noise:
            sampled = sampled or _sample_inside(s, r, start, end)
            _tighten(part, r)
        margin = 0.0 if role == SHARP else 0.1 * max(abs(cells[FIRST]), abs(cells[LAST]))
        if role != STRAIGHT and _beyond_ends(cells) > 2.0 * abs(cells[LAST] - cells[FIRST]) + margin + noise:
            return False
        if role == PERIODIC and r[part[OPERANDS + 1]] - r[part[OPERANDS]] > WIDEST_PHASE:
            return False
        if role == CURVED and width > seen * cells[RANGE] + noise:
            sampled = sampled or _sample_inside(s, r, start, end)
            low, high = min(cells[EARLY], cells[LATE]), max(cells[EARLY], cells[LATE])
            if min(low - cells[LEAST], cells[GREATEST] - high) < LEAST_INSIDE * width:
                return False
        part = _next(part)
    return True


@routine
def begin_survey(s: Subroutine, r: Floats, start: float, end: float) -> None:
    part = s.parts
    if part[METHOD] == END:
        return
    r[s.survey + REACH] = r[s.survey + SPAN] = end - start
    _sample(s, r, start, FIRST)
    _sample(s, r, end, LAST)
    while part[METHOD] != END:
        _enclose(part, r)
        cells = r + part[CELLS]
        cells[RANGE], cells[PEAK] = cells[GREATEST] - cells[LEAST], 0.0
        part = _next(part)


@routine
def next_stretch(s: Subroutine, r: Floats, start: float, end: float, seen: float) -> tuple[float, float]:
    """Where it stops, and where the next one starts: a hair later if the formulas have a step or a kink there.

    A part may make the share `seen` of all its change at the very end of a stretch, and the solver will notice.
    """
    if s.parts[METHOD] == END:
        return smooth_until(s.regime_code, s.regime, r, start, end)
    own = r + s.survey
    shortest, growth = 1e-12 * own[SPAN] + NEGLIGIBLE * abs(start), 2.0
    while True:
        reach = max(own[REACH], shortest)
        trial = start + reach if end - start > 1.2 * reach else end
        stop, resume = smooth_until(s.regime_code, s.regime, r, start, trial)
        if not stop - start > 1.5 * shortest or _is_plain(s, r, start, stop, seen):
            own[REACH] = max(reach, growth * (stop - start))
            return stop, resume
        own[REACH], growth = 0.5 * (stop - start), 1.0

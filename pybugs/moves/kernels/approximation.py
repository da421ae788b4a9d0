"""The kernels that fit a field's Gaussian approximation: the mean slope and curvature of its other terms."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.moves.kernels.field import SOUND, Space
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, inline, kernel, routine

# The rows of the two work arrays: for the state in hand, and then the sums over states.
X, SLOPE, NUDGE, MEAN_X, MEAN_SLOPE, MEAN_STIFFNESS, LEAF_ROWS = range(7)
EXACT, HESSIAN, MEAN_MATRIX, ENTRY_ROWS = range(4)
LEAST_DAMPING, DAMPINGS = 1e-9, 14  # none at first, and then each ten times the last


class Colouring(NamedTuple):
    """Leaves that share no row of the Hessian have one colour. Each entry is found by nudging its `column`."""

    colours: int
    member_starts: Ints
    members: Ints
    entry_starts: Ints
    entries: Ints
    rows: Ints
    columns: Ints


class Fit(NamedTuple):
    """(i, j) are the `entries` of the Hessian's lower half. Vectors are in the order of the leaves."""

    space: Space
    colouring: Colouring
    entries: int
    i: Ints
    j: Ints
    diagonal: Ints
    exact_places: Ints  # among (i, j)
    places: Ints  # among the factor's entries
    slots: Ints
    state_size: int
    state: Ints
    prepare: Longs
    slope_tape: Longs
    refactor: Longs
    gradient: Own
    stiffness: Own


@routine
def _add_product(f: Fit, out: Floats, matrix: Floats, x: Floats) -> None:
    for k in range(f.entries):
        out[f.i[k]] += matrix[k] * x[f.j[k]]
        if f.i[k] != f.j[k]:
            out[f.j[k]] += matrix[k] * x[f.i[k]]


@routine
def _exact_terms(f: Fit, exact: Floats, x: Floats, pull: Floats) -> None:
    """Their entries as last assembled, and minus their slope at x."""
    s = f.space
    for k in range(s.given):
        exact[f.exact_places[k]] = s.exact[k]
    for k in range(s.factor.size):
        pull[k] = -s.exact[s.given + k]
    _add_product(f, pull, exact, x)


@inline
def _arrive(v: Memory, f: Fit, state: Floats, by_leaf: Floats, by_entry: Floats) -> None:
    n = f.space.factor.size
    x, slope, nudges = by_leaf + X * n, by_leaf + SLOPE * n, by_leaf + NUDGE * n
    for k in range(f.state_size):
        v[f.state[k]] = state[k]
    run(v, f.prepare)
    run(v, f.slope_tape)
    for k in range(n):
        x[k] = v[f.slots[k]]
        nudge = 1e-4 / math.sqrt(f.stiffness[k] + 1e-2) if f.stiffness[k] > 0 else 1e-6
        nudges[k] = (x[k] + max(nudge, 1e-11 * abs(x[k]))) - x[k]  # which the floats can represent exactly
    _exact_terms(f, by_entry + EXACT * f.entries, x, slope)
    for k in range(n):
        slope[k] += f.gradient[k]


@inline
def _differences(v: Memory, f: Fit, colour: int, x: Floats, nudges: Floats, hessian: Floats) -> None:
    c = f.colouring
    for side in range(3):
        sign = 1.0 if side == 0 else -1.0 if side == 1 else 0.0
        for k in range(c.member_starts[colour], c.member_starts[colour + 1]):
            v[f.slots[c.members[k]]] = x[c.members[k]] + sign * nudges[c.members[k]]
        if sign:
            run(v, f.slope_tape)
            for k in range(c.entry_starts[colour], c.entry_starts[colour + 1]):
                entry = c.entries[k]
                change = sign * f.gradient[c.rows[entry]] / (2.0 * nudges[c.columns[entry]])
                hessian[entry] = (hessian[entry] if side else 0.0) - change


@inline
def _add_to_sums(f: Fit, by_leaf: Floats, by_entry: Floats) -> bool:
    n, m, finite = f.space.factor.size, f.entries, True
    for k in range(n):
        finite &= abs(by_leaf[SLOPE * n + k]) < math.inf
    for k in range(m):
        finite &= abs(by_entry[HESSIAN * m + k]) < math.inf
    if finite:
        for k in range(n):
            by_leaf[MEAN_X * n + k] += by_leaf[X * n + k]
            by_leaf[MEAN_SLOPE * n + k] += by_leaf[SLOPE * n + k]
            by_leaf[MEAN_STIFFNESS * n + k] += abs(by_entry[HESSIAN * m + f.diagonal[k]])
        for k in range(m):
            by_entry[MEAN_MATRIX * m + k] += by_entry[HESSIAN * m + k] - by_entry[EXACT * m + k]
    return finite


@kernel
def measure(v: Memory, f: Fit, states: Floats, first: int, last: int, by_leaf: Floats, by_entry: Floats) -> int:
    """Some of the steps, of which each state has one for each colour. Returns how many states joined the sums."""
    n, colours, added = f.space.factor.size, f.colouring.colours, 0
    for step in range(first, last):
        colour = step % colours
        if colour == 0:
            _arrive(v, f, states + step // colours * f.state_size, by_leaf, by_entry)
        _differences(v, f, colour, by_leaf + X * n, by_leaf + NUDGE * n, by_entry + HESSIAN * f.entries)
        if colour == colours - 1:
            added += _add_to_sums(f, by_leaf, by_entry)
    return added


@inline
def _held_by_limits(lo: float, hi: float, x: float, slope: float) -> float:
    """The least precision of a leaf. With less, one that only its limits hold would be centred far outside."""
    pushed = min(abs(slope) / (hi - x if slope > 0 else x - lo), slope * slope)
    least = max(pushed, 12 / ((hi - lo) * (hi - lo))) if pushed == pushed else 0.0
    return least if least < math.inf else 0.0


@inline
def _take_means(f: Fit, count: int, by_leaf: Floats, by_entry: Floats) -> None:
    """Leaves along which the terms are convex get no curvature from them."""
    s, n, m = f.space, f.space.factor.size, f.entries
    x, slope, matrix = by_leaf + MEAN_X * n, by_leaf + MEAN_SLOPE * n, by_entry + MEAN_MATRIX * m
    exact, pull = by_entry + EXACT * m, by_leaf + SLOPE * n
    for k in range(n):
        x[k], slope[k], f.stiffness[k] = x[k] / count, slope[k] / count, by_leaf[MEAN_STIFFNESS * n + k] / count
    for k in range(m):
        convex = matrix[f.diagonal[f.i[k]]] < 0 or matrix[f.diagonal[f.j[k]]] < 0
        if f.i[k] != f.j[k]:
            matrix[k] = 0.0 if convex else matrix[k] / count
    _exact_terms(f, exact, x, pull)
    for k in range(n):
        at, least = f.diagonal[k], _held_by_limits(s.lo[s.rank[k]], s.hi[s.rank[k]], x[k], slope[k] - pull[k])
        matrix[at] = max(matrix[at] / count, 0.0, least - exact[at] if least > 0 else 0.0)


@kernel
def adopt(v: Memory, f: Fit, count: int, here: Floats, by_leaf: Floats, by_entry: Floats) -> int:
    """Return to the state `here`, and factorise with the means of `count` states, damped as little as will do."""
    s, n, m = f.space, f.space.factor.size, f.entries
    x, slope, matrix = by_leaf + MEAN_X * n, by_leaf + MEAN_SLOPE * n, by_entry + MEAN_MATRIX * m
    damped, pull, damping = by_entry + HESSIAN * m, by_leaf + SLOPE * n, 0.0
    for k in range(f.state_size):
        v[f.state[k]] = here[k]
    run(v, f.prepare)
    if count:
        _take_means(f, count, by_leaf, by_entry)
    else:
        for k in range(n):
            x[k], matrix[f.diagonal[k]] = v[f.slots[k]], 1.0
    for _ in range(DAMPINGS):
        for k in range(m):
            damped[k] = matrix[k] + (damping * (f.stiffness[f.i[k]] + 1e-3) if f.i[k] == f.j[k] else 0.0)
            s.learned[f.places[k]] = damped[k]
        for k in range(n):
            pull[k] = slope[k]
        _add_product(f, pull, damped, x)
        for k in range(n):
            s.learned[s.factor.starts[n] + s.rank[k]] = pull[k]
        run(v, f.refactor)
        if s.status[SOUND]:
            break
        damping = max(10 * damping, LEAST_DAMPING)
    return 0

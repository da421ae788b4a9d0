"""The kernel of a Hamiltonian path. The Gaussian's own dynamics are a rotation, and need no small steps."""

import math
from typing import NamedTuple

from pybugs.engine.cholesky import dot, solve_lower
from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.field import Space, locate
from pybugs.moves.kernels.tally import DIVERGENCES, GRADIENTS, SUCCESSES, TRIES
from pybugs.native.jit import Floats, Longs, Memory, Own, inline, kernel
from pybugs.native.maths import exp
from pybugs.native.random import normal, uniform

# The controls: a step, a path and the longest path, as angles, and counts for the present window of burn-in.
STEP, ANGLE, LONGEST, TRIED, ACCEPTED, STEPS_TAKEN, CONTROLS = range(7)
ACCEPTANCE, WALL_SHARE = 0.86, 0.2
QUARTER_TURN = math.pi / 2
MOST_STEPS = 64
DIVERGENT = 1000.0


class Flight(NamedTuple):
    place: Longs
    density_tape: Longs
    gradient_tape: Longs
    density: Own
    gradient: Own
    current: Own
    momentum: Own
    start: Own
    control: Own
    tally: Own


@inline
def _rotate(n: int, z: Floats, p: Floats, cosine: float, sine: float) -> None:
    for k in range(n):
        z[k], p[k] = cosine * z[k] + sine * p[k], cosine * p[k] - sine * z[k]


@kernel
def fly(v: Memory, s: Space, t: Flight) -> int:
    f, n, p, control = s.factor, s.factor.size, t.momentum, t.control
    for k in range(n):
        p[k], t.start[k] = normal(v), s.z[k]
    energy = 0.5 * dot(n, p, p) - t.current[0]
    # A rare run of short steps gets out of corners that are stiffer than the approximation.
    longest = control[STEP] * (0.25 if uniform(v) < 0.04 else 1.0)
    angle = min(control[ANGLE], MOST_STEPS * longest) * (0.75 + 0.7 * uniform(v))
    steps = int(angle / longest) + 1
    step = angle / steps
    cosine, sine = math.cos(step / 2), math.sin(step / 2)
    for _ in range(steps):
        _rotate(n, s.z, p, cosine, sine)
        locate(s)
        for k in range(n):
            v[s.slots[k]] = f.work[k]
        run(v, t.gradient_tape)
        for k in range(n):
            f.work[s.rank[k]] = t.gradient[k]
        solve_lower(f, f.work)
        for k in range(n):
            p[k] += step * (f.work[k] + s.z[k])
        _rotate(n, s.z, p, cosine, sine)
    run(v, t.place)
    run(v, t.density_tape)
    fall = energy - 0.5 * dot(n, p, p) + t.density[0]
    possible = abs(fall) < math.inf
    chance = exp(min(fall, 0.0)) if possible else 0.0
    if uniform(v) >= chance:
        for k in range(n):
            s.z[k] = t.start[k]
        run(v, t.place)
    t.tally[TRIES] += 1.0
    t.tally[SUCCESSES] += chance
    t.tally[DIVERGENCES] += possible and fall < -DIVERGENT
    t.tally[GRADIENTS] += steps
    if v[TUNING]:
        # Smaller steps do not help a path that ends beyond a wall, but a shorter path does.
        control[ANGLE] = min(control[ANGLE] * exp(0.3 * v[TUNING] * (WALL_SHARE - (not possible))), control[LONGEST])
        if possible:
            control[STEP] = min(control[STEP] * exp(0.4 * v[TUNING] * (chance - ACCEPTANCE)), 1.5 * QUARTER_TURN)
        control[TRIED] += 1.0
        control[ACCEPTED] += chance * angle / control[LONGEST]
        control[STEPS_TAKEN] += steps * QUARTER_TURN / control[LONGEST]
    return 0

"""The kernel of a Hamiltonian path. The Gaussian's own dynamics are a rotation, and need no small steps."""

import math
from typing import NamedTuple

from pybugs.engine.cholesky import solve_lower
from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.field import Space, locate
from pybugs.moves.kernels.tally import DIVERGENCES, GRADIENTS, SUCCESSES, TRIES
from pybugs.native.arrays import copy, dot
from pybugs.native.jit import Floats, Longs, Memory, Own, inline, kernel, routine
from pybugs.native.maths import exp
from pybugs.native.random import normal, uniform

# The controls: a step, a path and the longest path, as angles, and counts for the present window of burn-in.
# A rough density refuses a share of paths however small their steps, the NOISE, and rules out a share, the SPILL.
STEP, ANGLE, LONGEST, TRIED, ACCEPTED, STEPS_TAKEN, NOISE, SPILL, CONTROLS = range(9)
ACCEPTANCE, WALL_SHARE = 0.86, 0.2
QUARTER_TURN = math.pi / 2
MOST_STEPS = 64
SHORT = 1.0  # about the variance of a plain leapfrog's error in energy, times 30
LOST, DIVERGENT = 3.0, 1000.0  # errors in energy
FINER, RARE = 4, 0.02


class Flight(NamedTuple):
    place: Longs
    density_tape: Longs
    gradient_tape: Longs
    density: Own
    gradient: Own
    current: Own
    momentum: Own
    force: Own
    first_momentum: Own
    start: Own
    end: Own
    control: Own
    tally: Own


@inline
def _rotate(n: int, z: Floats, p: Floats, cosine: float, sine: float, pull: float) -> None:
    for k in range(n):
        z[k], p[k] = cosine * z[k] + sine * p[k], cosine * p[k] - pull * sine * z[k]


@inline
def _kick(n: int, p: Floats, force: Floats, z: Floats, time: float, pull: float) -> None:
    for k in range(n):
        p[k] += time * (force[k] + pull * z[k])


@inline
def _first_beyond(s: Space) -> int:
    for k in range(s.factor.size):
        if s.factor.work[k] < s.lo[k] or s.factor.work[k] > s.hi[k]:
            return k
    return -1


@routine
def _bounce(s: Space, p: Floats, leaf: int) -> None:
    """Mirror the momentum in a leaf's limit. That depends on the position alone, so the path stays reversible."""
    f = s.factor
    for k in range(f.size):
        f.work[k] = k == leaf
    solve_lower(f, f.work)
    across = 2.0 * dot(f.size, p, f.work) / dot(f.size, f.work, f.work)
    for k in range(f.size):
        p[k] -= across * f.work[k]


@inline
def _reverse(n: int, momentum: Floats) -> None:
    for k in range(n):
        momentum[k] = -momentum[k]


@routine
def _path(v: Memory, s: Space, t: Flight, steps: int, step: float) -> float:
    """Moves z and the momentum on, and gives the log density of the two at the end."""
    f, n, p = s.factor, s.factor.size, t.momentum
    # Steps this short need no help from the Gaussian, whose pull does harm where the chain has left it behind.
    pull = 1.0 * (n * step**4 > SHORT)
    cosine, sine = (math.cos(step / 2), math.sin(step / 2)) if pull else (1.0, step / 2)
    for _ in range(steps):
        _rotate(n, s.z, p, cosine, sine, pull)
        beyond = -1 if locate(s) else _first_beyond(s)
        for k in range(n):
            v[s.slots[k]] = min(max(f.work[k], s.lo[k]), s.hi[k])
        run(v, t.gradient_tape)
        for k in range(n):
            t.force[s.rank[k]] = t.gradient[k]
        solve_lower(f, t.force)
        if beyond >= 0:
            _kick(n, p, t.force, s.z, step / 2, pull)
            _bounce(s, p, beyond)
        _kick(n, p, t.force, s.z, step / 2 if beyond >= 0 else step, pull)
        _rotate(n, s.z, p, cosine, sine, pull)
    run(v, t.place)
    run(v, t.density_tape)
    t.tally[GRADIENTS] += steps
    return t.density[0] - 0.5 * dot(n, p, p)


@inline
def _chance_to_retry(fall: float) -> float:
    """That a path is refused and was lost, which one that merely ends beyond a wall is not."""
    return 1.0 - exp(fall) if -math.inf < fall < -LOST else 1.0 * (fall != fall)


@routine
def _retry(v: Memory, s: Space, t: Flight, steps: int, step: float, height: float, retried: float) -> None:
    """Delayed rejection with shorter steps, out of a corner that is stiffer than the approximation.

    The way back must have been retried too (Modi, Barnett and Carpenter 2023). Leaves the result at `t.start`.
    """
    n = s.factor.size
    copy(n, s.z, t.start)
    copy(n, t.momentum, t.first_momentum)
    there = _path(v, s, t, FINER * steps, step / FINER)
    needed = uniform(v) * retried * exp(height - there)
    if needed < 1.0 and there < math.inf:
        copy(n, t.end, s.z)
        _reverse(n, t.momentum)
        if needed < _chance_to_retry(_path(v, s, t, steps, step) - there):
            copy(n, t.start, t.end)


@kernel
def fly(v: Memory, s: Space, t: Flight) -> int:
    n, p, control = s.factor.size, t.momentum, t.control
    for k in range(n):
        t.first_momentum[k] = p[k] = normal(v)
    copy(n, t.start, s.z)
    height = t.current[0] - 0.5 * dot(n, p, p)
    # With a retry, a rare run of short steps gets out of still stiffer corners.
    longest = control[STEP] / (FINER if uniform(v) < RARE else 1)
    angle = min(control[ANGLE], MOST_STEPS * longest) * (0.75 + 0.7 * uniform(v))
    steps = int(angle / longest) + 1
    fall = _path(v, s, t, steps, angle / steps) - height
    possible = abs(fall) < math.inf
    chance = exp(min(fall, 0.0)) if possible else 0.0
    if uniform(v) >= chance:
        retried = _chance_to_retry(fall)
        if retried and not control[NOISE] and steps <= MOST_STEPS // 2:
            _retry(v, s, t, steps, angle / steps, height, retried)
        copy(n, s.z, t.start)
        run(v, t.place)
    t.tally[TRIES] += 1.0
    t.tally[SUCCESSES] += chance
    t.tally[DIVERGENCES] += possible and fall < -DIVERGENT
    if v[TUNING]:
        # Smaller steps do not help a path that ends beyond a wall, but a shorter path does.
        spare = WALL_SHARE + control[SPILL] - (not possible)
        control[ANGLE] = min(control[ANGLE] * exp(0.3 * v[TUNING] * spare), control[LONGEST])
        if possible:
            excess = chance - ACCEPTANCE * (1.0 - control[NOISE])
            control[STEP] = min(control[STEP] * exp(0.4 * v[TUNING] * excess), 1.5 * QUARTER_TURN)
        control[TRIED] += 1.0
        control[ACCEPTED] += chance * angle / (control[LONGEST] * (1.0 - control[NOISE]) * (1.0 - control[SPILL]))
        control[STEPS_TAKEN] += steps * QUARTER_TURN / control[LONGEST]
    return 0

"""Jumps drawn from a multivariate t and thinned by rejection, so that they follow a polynomial fitted to the density.

What passes is a draw from the t times its chance of passing, which is all that Metropolis needs (Tierney 1994).
Candidates are made and screened a batch at a time, in vector loops. Arrays have a row of a batch for each leaf.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.moves.kernels.proposals import KNOWN, Block
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.jit import Floats, Ints, Memory, Own, fma, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, normal, uniform

# The controls. LEFT counts a batch's candidates, PRESENT is the fit at `point`, and LEVEL the density's usual excess.
RATE, OWED, LEFT, PRESENT, JACOBIAN, LEVEL, TRIED, ACCEPTED, CONTROLS = range(9)
BATCH, FREEDOM = 64, 4.0
SQUASH = 5.0  # for each leaf, the squared distance at which the polynomial's arguments level off
STEPS, STUCK = 6, 4.5  # for each jump, all tried where the density is exp of this above the fit
REACH = 2.5  # the screen multiplies the t by at most exp of this, and divides it by no more


class Screen(NamedTuple):
    """Monomials come before those that they extend, each as its degree, its last variable, and whether any extend it.

    Their coefficients are followed by a constant, and by the multiple of the t's own log density.
    """

    terms: int
    monomials: Ints
    coefficients: Own
    logged: Own  # 1 for each leaf that is fitted on the log scale
    mean: Own
    axes: Own
    control: Own
    point: Own
    batch: Own  # the candidates along the axes, their log chances of passing, and their fits
    single: Own
    squashed: Own
    sums: Own  # a row for each degree


@routine
def _assess(s: Screen, d: int, count: int, z: Floats) -> None:
    chances, fits, shrink = z + d * BATCH, z + (d + 1) * BATCH, z + d * BATCH
    for k in range(count):
        fits[k] = 0.0
    for i in range(d):
        for k in range(count):
            fits[k] += z[i * BATCH + k] * z[i * BATCH + k]
    for k in range(count):
        shrink[k] = 1.0 / math.sqrt(1.0 + fits[k] / (SQUASH * d))
        fits[k] = -0.5 * (FREEDOM + d) * log(1.0 + fits[k] / FREEDOM)
    for i in range(d):
        for k in range(count):
            s.squashed[i * BATCH + k] = z[i * BATCH + k] * shrink[k]
    for term in range(s.terms):  # Horner's rule
        own, y = s.sums + s.monomials[3 * term] * BATCH, s.squashed + s.monomials[3 * term + 1] * BATCH
        above, coefficient = own + -BATCH, s.coefficients[term]
        if s.monomials[3 * term + 2]:
            for k in range(count):
                above[k], own[k] = fma(y[k], own[k] + coefficient, above[k]), 0.0
        else:
            for k in range(count):
                above[k] = fma(y[k], coefficient, above[k])
    constant, multiple = s.coefficients[s.terms], s.coefficients[s.terms + 1]
    for k in range(count):
        chances[k], s.sums[k] = min(max(s.sums[k] + constant + multiple * fits[k], -REACH), REACH) - REACH, 0.0
        fits[k] += chances[k]


@routine
def _next(v: Memory, s: Screen, d: int) -> int:
    """The place in the batch of a candidate that has passed."""
    left = int(s.control[LEFT])
    while True:
        if not left:
            for k in range(BATCH):
                spread = math.sqrt(2.0 / (exponential(v) + exponential(v)))  # of four degrees of freedom
                for i in range(d):
                    s.batch[i * BATCH + k] = spread * normal(v)
            _assess(s, d, BATCH, s.batch)
            left = BATCH
        left -= 1
        if s.batch[d * BATCH + left] > -exponential(v):
            s.control[LEFT] = left
            return left


@routine
def _locate(b: Block, s: Screen, z: Floats) -> float:
    """The present state along the axes. Returns the log of the Jacobian."""
    d, jacobian = b.width, 0.0
    for i in range(d):
        x = log(b.held[i]) if s.logged[i] else b.held[i]
        left, jacobian = x - s.mean[i], jacobian + s.logged[i] * x
        for j in range(i):
            left -= s.axes[i * d + j] * z[j * BATCH]
        z[i * BATCH] = left / s.axes[i * d + i]
    return jacobian


@routine
def _assess_present(b: Block, s: Screen) -> None:
    moved = False
    for i in range(b.width):
        moved |= b.held[i] != s.point[i]
        s.point[i] = b.held[i]
    if moved:
        s.control[JACOBIAN] = _locate(b, s, s.single)
        _assess(s, b.width, 1, s.single)
        s.control[PRESENT] = s.single[(b.width + 1) * BATCH] - s.control[JACOBIAN]


@routine
def _log_urge(s: Screen, log_weight: float) -> float:
    """The log of the chance of trying a step, which is high only where the jumps have missed some of the density."""
    return min(log_weight - s.control[LEVEL] - STUCK, 0.0)


@routine
def _try(v: Memory, b: Block, s: Screen, z: Floats, is_step: bool) -> bool:
    d, inside, jacobian = b.width, True, 0.0
    for i in range(d):
        x = s.mean[i]
        for j in range(i + 1):
            x += s.axes[i * d + j] * z[j * BATCH]
        jacobian += s.logged[i] * x
        v[b.slots[i]] = x = exp(x) if s.logged[i] else x
        inside &= (b.lo[i] <= x) & (x <= b.hi[i])
    if inside:
        run(v, b.body)
    offered = z[(d + 1) * BATCH] - jacobian
    there, here = b.density[0] - offered, b.current[0] - s.control[PRESENT]
    rise = there - here
    if is_step:
        rise = b.density[0] + jacobian + _log_urge(s, there) - b.current[0] - s.control[JACOBIAN] - _log_urge(s, here)
    good = inside and -exponential(v) < rise < math.inf
    if good:
        b.current[0], b.control[KNOWN] = b.density[0], 1.0
        s.control[PRESENT], s.control[JACOBIAN] = offered, jacobian
    for i in range(d):
        v[b.slots[i]] = s.point[i] = b.held[i] = v[b.slots[i]] if good else b.held[i]
    b.tally[TRIES] += 1.0
    b.tally[SUCCESSES] += good
    return good


@kernel
def screened_jumps(v: Memory, b: Block, s: Screen) -> int:
    """After the block's own update, which leaves its state in `held` and its density in `current`.

    Random steps get a chain out of a tail in which jumps are refused. Their ratio counts the chance of trying each way.
    """
    d = b.width
    s.control[OWED] += s.control[RATE]
    while s.control[OWED] >= 1.0:
        s.control[OWED] -= 1.0
        _assess_present(b, s)
        s.control[TRIED] += 1.0
        s.control[ACCEPTED] += _try(v, b, s, s.batch + _next(v, s, d), False)
        for _ in range(STEPS):
            if _log_urge(s, b.current[0] - s.control[PRESENT]) > -exponential(v):
                _locate(b, s, s.single)
                length = (0.5 + 3.5 * uniform(v)) / math.sqrt(d)
                for i in range(d):
                    s.single[i * BATCH] += length * normal(v)
                _assess(s, d, 1, s.single)
                _try(v, b, s, s.single, True)
    return 0

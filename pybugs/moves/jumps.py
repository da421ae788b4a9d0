"""Metropolis jumps among the parts of a mixture, which weigh distant places in proportion to their mass.

A jump picks a part by its share. It then makes a fresh draw from that part, or keeps the standardised position
that the state has in its own part, which works in many dimensions if the places are alike in shape. Either way it is
accepted by the ratio of the posterior to the mixture.
"""

import math
from typing import NamedTuple

import numpy as np

from pybugs.algebra.graph import as_nodes
from pybugs.analysis.landscape import Landscape
from pybugs.analysis.priors import LARGEST
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout
from pybugs.moves.mixture import FREEDOM, Mixture
from pybugs.native.jit import Floats, Ints, Longs, Memory, as_longs, kernel, record, routine
from pybugs.native.maths import exp, log, logaddexp
from pybugs.native.random import STATE_SIZE, exponential, gamma, next_bits, normal, uniform

MOST_FRESH = 16  # leaves, beyond which fresh draws are seldom accepted
MOST_TRIES, FEWEST_TRIES, CHEAP = 4.0, 0.05, 1000.0  # for each sweep, and nanoseconds that any sweep can spare


class Jumps(NamedTuple):
    """`own` is a memory in which the tapes run. It holds nothing from one sweep to the next."""

    own: Floats
    density_tape: Longs
    redraw_tape: Longs
    density: int
    live: int
    sources: Ints  # where the chain keeps the live leaves
    targets: Ints  # and where `own` does
    remembered: int
    remembered_slots: Ints
    width: int
    slots: Ints
    lo: Floats
    hi: Floats
    parts: int
    full: int
    fresh: int
    shares: Floats
    peaks: Floats
    means: Floats
    axes: Floats
    tries: Floats
    held: Floats
    z: Floats  # the held point along each part's axes, then the offered one
    logs: Floats  # each part's log density there, likewise


@routine
def _measure(j: Jumps, z: Floats, logs: Floats) -> float:
    """The mixture's log density at the point in `own`."""
    d, total = j.width, -math.inf
    for part in range(j.parts):
        radius = 0.0
        for i in range(d):
            rest = j.own[j.slots[i]] - j.means[part * d + i]
            row = j.axes + (part * d + i) * (d if j.full else 1)
            for k in range(i if j.full else 0):
                rest -= row[k] * z[part * d + k]
            z[part * d + i] = rest = rest / row[i if j.full else 0]
            radius += rest * rest
        logs[part] = j.peaks[part] - 0.5 * (FREEDOM + d) * log(1.0 + radius / FREEDOM)
        total = logaddexp(total, logs[part])
    return total


@routine
def _offer(v: Memory, j: Jumps, fit: float, fresh: bool) -> bool:
    """Put a proposal in `own`. False if it is out of bounds, or is the held point itself."""
    d, part, left = j.width, 0, uniform(v) - j.shares[0]
    while left > 0.0 and part + 1 < j.parts:
        part, left = part + 1, left - j.shares[part + 1]
    z = j.z + j.parts * d
    if fresh:
        spread = math.sqrt(0.5 * FREEDOM / gamma(v, 0.5 * FREEDOM))
        for i in range(d):
            z[i] = spread * normal(v)
    else:
        home, left = 0, uniform(v) - exp(j.logs[0] - fit)
        while left > 0.0 and home + 1 < j.parts:
            home, left = home + 1, left - exp(j.logs[home + 1] - fit)
        if home == part:
            return False
        z = j.z + home * d
    for i in range(d):
        row = j.axes + (part * d + i) * (d if j.full else 1)
        x = j.means[part * d + i] + row[i if j.full else 0] * z[i]
        for k in range(i if j.full else 0):
            x += row[k] * z[k]
        if not (j.lo[i] <= x <= j.hi[i] and abs(x) < LARGEST):
            return False
        j.own[j.slots[i]] = x
    return True


@kernel
def _jump(v: Memory, j: Jumps) -> int:
    own, d, tries, moved = j.own, j.width, int(j.tries[0] + uniform(v)), False
    if not tries:
        return 0
    for k in range(j.live):
        own[j.targets[k]] = v[j.sources[k]]
    for i in range(d):
        j.held[i] = own[j.slots[i]]
        if abs(j.held[i]) >= LARGEST:  # a draw that is held at this limit stands for all the mass beyond it
            return 0
    run(own, j.density_tape)
    height, fit = own[j.density], _measure(j, j.z, j.logs)
    for _ in range(tries):
        if _offer(v, j, fit, j.fresh != 0 and uniform(v) < 0.7):
            run(own, j.density_tape)
            offered = _measure(j, j.z + j.parts * d, j.logs + j.parts)
            if own[j.density] - offered > height - fit - exponential(v) and own[j.density] - offered < math.inf:
                height, fit, moved = own[j.density], offered, True
                for i in range(d):
                    j.held[i] = own[j.slots[i]]
                for k in range(j.parts * d):
                    j.z[k] = j.z[j.parts * d + k]
                for k in range(j.parts):
                    j.logs[k] = j.logs[j.parts + k]
    if moved:
        for i in range(d):
            own[j.slots[i]] = j.held[i]
        stream = as_longs(own)
        for k in range(STATE_SIZE):
            stream[k] = next_bits(v)
        run(own, j.redraw_tape)
        for k in range(j.live):
            v[j.sources[k]] = own[j.targets[k]]
        for k in range(j.remembered):
            v[j.remembered_slots[k]] = 0.0
    return 0


def jumps(landscape: Landscape, mixture: Mixture, remembered: np.ndarray, sweep_cost: float) -> Tape:
    """A tape for one chain, which takes about as long as a sweep. It clears the `remembered` slots after a jump."""
    layout, smooth = Layout(landscape.graph), landscape.smooth
    targets, (parts, width) = layout.slots(landscape.live), mixture.means.shape
    with landscape.nodes() as (height, summed, draws):
        compiled = compile_tapes(layout, [height])
        density, redraw = compiled.body, assignment(layout, summed, draws) if summed.size else Tape()
    own = layout.new_memory()
    Tape.joining(*layout.setup)(own)
    try_cost = density.cost + 30 * parts + mixture.axes.size
    tries = np.clip((sweep_cost + CHEAP) / try_cost, 1.0 if width <= MOST_FRESH else FEWEST_TRIES, MOST_TRIES)
    plan = record(
        Jumps,
        own=own,
        density_tape=density.words,
        redraw_tape=redraw.words,
        density=compiled.offsets[0],
        live=targets.size,
        sources=landscape.slots,
        targets=targets,
        remembered=remembered.size,
        remembered_slots=as_nodes(remembered),
        width=width,
        slots=targets[smooth],
        lo=landscape.lo[smooth],
        hi=landscape.hi[smooth],
        parts=parts,
        full=mixture.axes.ndim == 3,
        fresh=width <= MOST_FRESH,
        shares=np.ascontiguousarray(mixture.shares),
        peaks=np.log(mixture.shares) - mixture.log_volumes,
        means=np.ascontiguousarray(mixture.means),
        axes=np.ascontiguousarray(mixture.axes),
        tries=np.array([tries]),
        held=np.empty(width),
        z=np.empty(2 * parts * width),
        logs=np.empty(2 * parts),
    )
    return Tape.calling(_jump, None, plan, kept=(density, redraw), cost=(1 + tries) * try_cost)

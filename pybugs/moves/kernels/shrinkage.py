"""Updates of a regression's scales that carry its coefficients along.

As its own scale changes, a coefficient keeps its distance from its centre, counted in widths. So one that the data say
nothing about is non-centred, and one that they fix stays where it is (Papaspiliopoulos, Roberts and Sköld 2007).
As a shared scale changes, those outside the dense block are non-centred, and the block makes up for them.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.dense import (
    CHOSEN,
    Model,
    add_columns,
    choose_block,
    column,
    factorise,
    place,
    predict,
    weigh,
    whiten,
)
from pybugs.native.arrays import copy, dot
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, choose, inline, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, normal, uniform

LOCATION, SPREAD, FIT = range(3)  # the mean of a plate's local scales, and their mean distance from it
WALKS, LEAST_SPREAD, LONGEST_WALK, REACH = 0.3, 0.2, 2.0, 2.0
VAGUE = 0.5  # the prior's share of a coefficient's precision, above which it is drawn afresh with its scale
# Twice the expected loss of log likelihood: of an offer that is judged alone, and of a batch of smaller ones.
LARGE, BATCH = 0.3, 0.6
CLOSEST = 0.1  # squared sine, within which columns count as equally alike

LEAST_SCALE = 1e-100  # far below it a square is 0, which would make a false mode under a prior with a still smaller sd


class Scales(NamedTuple):
    """Leaves in sets, of which the `logged` are positive and move on the log scale."""

    sets: int
    starts: Ints
    logged: Ints
    slots: Ints
    lo: Floats
    hi: Floats
    held: Own


class Offers(NamedTuple):
    """For each local scale of one set: its coefficient, and what is known of the offer to the two."""

    units: Ints
    fit: Own
    gain: Own
    change: Own  # of its column's multiplier
    tilt: Own
    batch: Own


@inline
def _centre(m: Model, j: int) -> float:
    return m.precision[j] * m.mean[j] * m.width[j] * m.width[j]


@inline
def _is_vague(m: Model, j: int) -> bool:
    return m.precision[j] * m.width[j] * m.width[j] > VAGUE


@routine
def _draw_offers(v: Memory, count: int, here: Floats, o: Offers) -> None:
    """Replace each by its offer: a step, or a draw from a tail far heavier than any prior's.

    That tries many columns as the next large one, and so makes it as much easier for a large one to go.
    """
    location, spread, total, distance = o.fit[LOCATION], o.fit[SPREAD], 0.0, 0.0
    step, reach, kinds, uniforms = min(2.0 * spread, LONGEST_WALK), REACH * spread, o.change, o.tilt
    for k in range(count):
        kinds[k], uniforms[k] = uniform(v) - 0.5, uniform(v)
        total, distance = total + here[k], distance + abs(here[k] - location)
    for k in range(count):
        walks, jump = abs(kinds[k]) < 0.5 * WALKS, reach * (1.0 / math.sqrt(uniforms[k]) - 1.0)
        o.gain[k] = choose(walks, 0.0, 3.0 * log((reach + jump) / (reach + abs(here[k] - location))))
        walk = here[k] + step * math.copysign(0.3 + 1.4 * uniforms[k], kinds[k])
        here[k] = choose(walks, walk, location + math.copysign(jump, kinds[k]))
    rate = 0.2 * v[TUNING] * min(1.0, 0.02 * count)
    if rate and distance < math.inf:
        o.fit[LOCATION] += rate * (total / count - location)
        o.fit[SPREAD] = max(spread + rate * (distance / count - spread), LEAST_SPREAD)


@routine
def _offer_scales(v: Memory, m: Model, s: Scales, o: Offers) -> None:
    count, offered = s.starts[1], o.batch
    for k in range(count):
        s.held[k] = offered[k] = v[s.slots[k]]
    for k in range(count if s.logged[0] else 0):
        offered[k] = log(offered[k])
    _draw_offers(v, count, offered, o)
    for k in range(count if s.logged[0] else 0):
        o.gain[k] += offered[k] - log(s.held[k])
        offered[k] = exp(offered[k])
    for k in range(count):
        j, new = o.units[k], offered[k]
        x = m.held[j] = v[m.slots[j]]
        o.change[k], o.tilt[k], o.batch[k] = -m.scale[j] * x, -m.tilt[j] * x, _is_vague(m, j)
        m.distance[j] = (x - _centre(m, j)) / m.width[j]
        # Last, since a scale or a precision may be this very leaf.
        inside = (s.lo[k] < new) & (new < s.hi[k])
        v[s.slots[k]], o.gain[k] = (new, o.gain[k] - m.heights[j]) if inside else (s.held[k], -math.inf)


@routine
def _offer_coefficients(v: Memory, m: Model, count: int, o: Offers) -> None:
    for k in range(count):
        j = o.units[k]
        old = m.distance[j]
        new = normal(v) if o.batch[k] and _is_vague(m, j) else old
        x = v[m.slots[j]] = _centre(m, j) + m.width[j] * new
        o.gain[k] += 0.5 * (new * new - old * old) if (m.lo[j] <= x) & (x <= m.hi[j]) else -math.inf
        o.change[k] += m.scale[j] * x
        o.tilt[k] += m.tilt[j] * x


@inline
def _refuse(v: Memory, m: Model, s: Scales, o: Offers, k: int) -> None:
    v[s.slots[k]], v[m.slots[o.units[k]]] = s.held[k], m.held[o.units[k]]


@routine
def _judge(v: Memory, m: Model, s: Scales, o: Offers, count: int, gain: float, height: float) -> float:
    """Take or refuse the offers in the batch together. Returns the likelihood that this leaves."""
    copy(m.rows, m.saved, m.predictor)
    for a in range(count):
        k = int(o.batch[a])
        m.work[a], m.momentum[a], gain = o.change[k], o.units[k], gain + o.tilt[k]
    add_columns(m, count, m.work, m.momentum)
    run(v, m.value_tape)
    if -exponential(v) < gain + m.likelihood[0] - height < math.inf:
        return m.likelihood[0]
    copy(m.rows, m.predictor, m.saved)
    for a in range(count):
        _refuse(v, m, s, o, int(o.batch[a]))
    return height


@kernel
def move_locals(v: Memory, m: Model, s: Scales, o: Offers) -> int:
    """An offer to each local scale with its coefficient.

    Most hardly change the predictors. These are screened by their priors, and those that pass are judged in batches
    by the likelihood (Christen and Fox 2005). The size that sorts an offer is the same for the way back.
    What `prior_tape` gives is out of date afterwards.
    """
    count, waiting, load = s.starts[1], 0, 0.0
    run(v, m.heights_tape)
    _offer_scales(v, m, s, o)
    run(v, m.prior_tape)
    _offer_coefficients(v, m, count, o)
    run(v, m.heights_tape)
    run(v, m.value_tape)
    height = m.likelihood[0]
    for k in range(count):
        size = m.information[o.units[k]] * o.change[k] * o.change[k]
        if size <= LARGE:
            j, gain = o.units[k], o.gain[k] + m.heights[o.units[k]]
            passes = (-exponential(v) < gain) & (gain < math.inf)
            v[s.slots[k]] = choose(passes, v[s.slots[k]], s.held[k])
            v[m.slots[j]] = choose(passes, v[m.slots[j]], m.held[j])
            o.batch[waiting], waiting, load = k, waiting + passes, load + size
        if load > BATCH or k == count - 1:
            height, waiting, load = _judge(v, m, s, o, waiting, 0.0, height), 0, 0.0
    for k in range(count):
        if not m.information[o.units[k]] * o.change[k] * o.change[k] <= LARGE:
            o.batch[0] = k
            height = _judge(v, m, s, o, 1, o.gain[k] + m.heights[o.units[k]], height)
    return 0


@routine
def _likeness(m: Model, count: int, o: Offers, own: int) -> float:
    """Weighs each other column by how well it could stand in for this one, signed as their cosine. Returns the sum."""
    weighted, total = weigh(m, o.units[own]), 0.0
    for k in range(count):
        o.change[k], o.tilt[k] = dot(m.stride, weighted, column(m, o.units[k])), m.squares[o.units[k]]
    scale, o.tilt[own] = m.squares[o.units[own]], 0.0
    for k in range(count):
        near = 1.0 / max(1.0 - o.change[k] * o.change[k] / (scale * o.tilt[k] + 1e-300), CLOSEST)
        near = choose(o.tilt[k] > 0.0, near * near * near * near, 0.0)
        o.change[k] = math.copysign(near * near, o.change[k])
    for k in range(count):
        total += abs(o.change[k])
    return total


@routine
def _pick(v: Memory, count: int, weights: Floats, total: float) -> int:
    left, k = uniform(v) * total - abs(weights[0]), 0
    while left > 0.0 and k < count - 1:
        k += 1
        left -= abs(weights[k])
    return k


@inline
def _own_height(v: Memory, m: Model, j: int) -> float:
    """Of a coefficient's column multiplier, and its local scales."""
    return m.heights[j] + m.tilt[j] * v[m.slots[j]] - log(m.width[j] * abs(m.scale[j]))


@kernel
def swap(v: Memory, m: Model, s: Scales, o: Offers) -> int:
    """Offers a large effect, with its local scale, to a column like its own. Each is a mode, where columns are alike.

    An effect is picked by its size, which the swap keeps. What `prior_tape` gives is out of date afterwards.
    """
    count, total = s.starts[1], 0.0
    for k in range(count):
        effect = m.scale[o.units[k]] * v[m.slots[o.units[k]]]
        o.gain[k] = m.squares[o.units[k]] * effect * effect
        total += o.gain[k]
    a = _pick(v, count, o.gain, total)
    forward = _likeness(m, count, o, a)
    b = _pick(v, count, o.change, forward)
    i, j, first, second = o.units[a], o.units[b], v[s.slots[a]], v[s.slots[b]]
    if not (o.change[b] and s.lo[a] < second < s.hi[a] and s.lo[b] < first < s.hi[b]):
        return 0
    ratio = math.copysign(math.sqrt(m.squares[i] / m.squares[j]), o.change[b])
    run(v, m.heights_tape)
    run(v, m.value_tape)
    gain = log(forward / _likeness(m, count, o, b)) - _own_height(v, m, i) - _own_height(v, m, j)
    s.held[a], s.held[b], m.held[i], m.held[j] = first, second, v[m.slots[i]], v[m.slots[j]]
    given, taken = m.scale[i] * m.held[i], m.scale[j] * m.held[j]
    v[s.slots[a]], v[s.slots[b]] = second, first
    run(v, m.prior_tape)
    x, y = taken / ratio / m.scale[i], given * ratio / m.scale[j]
    inside = (m.lo[i] <= x <= m.hi[i]) & (m.lo[j] <= y <= m.hi[j])
    v[m.slots[i]], v[m.slots[j]] = x, y
    run(v, m.heights_tape)
    gain += _own_height(v, m, i) + _own_height(v, m, j) if inside else -math.inf
    o.batch[0], o.change[a], o.tilt[a] = a, taken / ratio - given, 0.0
    o.batch[1], o.change[b], o.tilt[b] = b, given * ratio - taken, 0.0
    _judge(v, m, s, o, 2, gain, m.likelihood[0])
    return 0


@routine
def _density(v: Memory, m: Model, s: Scales, levels: Floats) -> float:
    """Of the levels, with the dense block counted in its widths, and the other coefficients in their priors' sds."""
    shares = m.work
    for j in range(m.size):
        shares[j] = log((m.precision[j] + m.least[j]) * m.width[j] * m.width[j])
    for a in range(int(m.control[CHOSEN])):
        shares[int(m.chosen[a])] = 0.0
    run(v, m.heights_tape)
    run(v, m.value_tape)
    height = m.likelihood[0] + m.heights[m.size]
    for j in range(m.size):
        height += m.heights[j] + m.tilt[j] * v[m.slots[j]] - 0.5 * shares[j]
    for a in range(s.sets):
        height += s.logged[a] * (s.starts[a + 1] - s.starts[a]) * levels[a]
    return height


@routine
def _shift(v: Memory, m: Model, s: Scales, levels: Floats, weights_tape: Longs) -> bool:
    inside = True
    for a in range(s.sets):
        for k in range(s.starts[a], s.starts[a + 1]):
            x = exp(levels[a] + s.held[k]) if s.logged[a] else levels[a] + s.held[k]
            v[s.slots[k]] = min(max(x, s.lo[k]), s.hi[k])
            inside &= v[s.slots[k]] == x and (not s.logged[a] or LEAST_SCALE < x < 1.0 / LEAST_SCALE)
    run(v, weights_tape)
    run(v, m.prior_tape)
    return inside


@kernel
def hold(v: Memory, m: Model, s: Scales, levels: Own, density: Own, weights_tape: Longs, usual: Own) -> int:
    """Does what `prepare` does, and finds each set's level: its mean, from which its leaves keep their distances.

    The dense block is chosen at the `usual` levels, so that the way back has the same one.
    """
    for a in range(s.sets):
        first, last, total = s.starts[a], s.starts[a + 1], 0.0
        for k in range(first, last):
            s.held[k] = log(v[s.slots[k]]) if s.logged[a] else v[s.slots[k]]
            total += s.held[k]
        levels[a] = total / (last - first)
        for k in range(first, last):
            s.held[k] -= levels[a]
        usual[a] += 0.3 * v[TUNING] * v[TUNING] * (levels[a] - usual[a])
    if m.size > m.most:
        _shift(v, m, s, usual, weights_tape)
        choose_block(v, m)
    _shift(v, m, s, levels, weights_tape)
    predict(v, m)
    if m.size > m.most:
        for j in range(m.size):
            m.distance[j] = (v[m.slots[j]] - m.mean[j]) * math.sqrt(m.precision[j] + m.least[j])
    density[0] = _density(v, m, s, levels) + factorise(v, m)
    whiten(v, m)
    return 0


@kernel
def carry(v: Memory, m: Model, s: Scales, levels: Own, density: Own, weights_tape: Longs) -> int:
    inside = _shift(v, m, s, levels, weights_tape)
    if m.size > m.most:
        for j in range(m.size):
            v[m.slots[j]] = m.mean[j] + m.distance[j] / math.sqrt(m.precision[j] + m.least[j])
        for a in range(int(m.control[CHOSEN])):
            v[m.slots[int(m.chosen[a])]] = 0.0
        predict(v, m)
    volume = factorise(v, m)
    place(v, m)
    for j in range(m.size):
        inside &= (m.lo[j] <= v[m.slots[j]]) & (v[m.slots[j]] <= m.hi[j])
    density[0] = _density(v, m, s, levels) + volume if inside else -math.inf
    return 0


@kernel
def keep(v: Memory, m: Model) -> int:
    copy(m.rows, m.saved, m.predictor)
    for j in range(m.size):
        m.held[j] = v[m.slots[j]]
    return 0


@kernel
def undo(v: Memory, m: Model, s: Scales, levels: Own, weights_tape: Longs) -> int:
    _shift(v, m, s, levels, weights_tape)
    copy(m.rows, m.predictor, m.saved)
    for j in range(m.size):
        v[m.slots[j]] = m.held[j]
    return 0

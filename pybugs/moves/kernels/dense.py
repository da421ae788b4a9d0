"""A regression's coefficients, seen through the Gaussian that their priors and a weight for each row make.

The Gaussian only shapes the proposals: every one is judged by the density itself.
"""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.tally import GRADIENTS, SUCCESSES, TRIES
from pybugs.native.arrays import add_multiple, copy, dot
from pybugs.native.jit import Bytes, Floats, Ints, Longs, Memory, Own, fma, inline, kernel, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import normal, uniform

# The controls. RATIO is that of the weights to the `known` ones, and CHOSEN the size of the dense block.
STEP, ANGLE, RATIO, CHOSEN, LESSONS, CONTROLS = range(6)
ACCEPTANCE, WALL_SHARE, QUARTER_TURN, MOST_STEPS = 0.82, 0.4, math.pi / 2, 16
SMALLEST_PIVOT, SAME_RATIO, NUDGE = 1e-13, 1e-12, 1e-5
INFORMED = 0.8  # the prior's share of a coefficient's precision, below which it joins the dense block
OUT_OF_LINE = 8.0  # times a row's usual curvature
LESSONS_APART = 16  # sweeps, once the chain has arrived: each change of the weights costs a product of matrices


class Model(NamedTuple):
    """`prior_tape` gives the precisions, means, scales, tilts and widths, and `heights_tape` then the heights.

    A width is a coefficient's sd given all others, under the Gaussian. A height includes its log.
    """

    rows: int
    stride: int  # the rows, padded with zeros so that vector loops need no remainder
    size: int
    most: int  # coefficients in the dense block
    columns: Floats
    every: Floats  # the columns' numbers
    has_own_scale: Bytes
    slots: Ints
    lo: Floats
    hi: Floats
    least: Floats  # the precision that its limits give a coefficient, whatever else does
    prior_tape: Longs
    heights_tape: Longs
    value_tape: Longs
    gradient_tape: Longs
    precision: Own
    mean: Own
    scale: Own
    tilt: Own
    width: Own
    heights: Own
    offset: Own
    weight: Own
    pull: Own
    predictor: Own
    likelihood: Own
    gradient: Own
    information: Own  # on each column's multiplier
    control: Own
    tally: Own
    known: Own
    base: Own  # the predictors without the dense block
    residual: Own
    saved: Own
    chosen: Own
    squares: Own  # of each column, under the known weights
    gram: Own
    factor: Own  # by rows, with the reciprocals of its diagonal
    centre: Own
    white: Own
    distance: Own  # that each coefficient keeps from its centre while a scale changes
    held: Own
    momentum: Own
    work: Own


@inline
def column(m: Model, j: int) -> Floats:
    return m.columns + j * m.stride


@routine
def add_columns(m: Model, count: int, multiples: Floats, which: Floats) -> None:
    """To the predictors, four at a time, which spares most of the loads and stores."""
    target = m.predictor
    for k in range(0, count - 3, 4):
        a, b, c, d = multiples[k], multiples[k + 1], multiples[k + 2], multiples[k + 3]
        w, x = column(m, int(which[k])), column(m, int(which[k + 1]))
        y, z = column(m, int(which[k + 2])), column(m, int(which[k + 3]))
        for r in range(m.stride):
            target[r] = fma(a, w[r], fma(b, x[r], fma(c, y[r], fma(d, z[r], target[r]))))
    for k in range(count - count % 4, count):
        add_multiple(m.stride, target, multiples[k], column(m, int(which[k])))


@routine
def weigh(m: Model, j: int) -> Floats:
    weighted, known, source = m.residual, m.known, column(m, j)
    for r in range(m.rows):
        weighted[r] = known[r] * source[r]
    return weighted


@routine
def _multiply_out(m: Model) -> None:
    count = int(m.control[CHOSEN])
    for a in range(count):
        weighted = weigh(m, int(m.chosen[a]))
        for b in range(a + 1):
            m.gram[a * count + b] = dot(m.stride, weighted, column(m, int(m.chosen[b])))


@kernel
def take_weights(m: Model) -> int:
    """Weights that have all changed by one factor, as with one unknown precision, need no new products."""
    largest, same = 0, True
    for r in range(m.rows):
        largest = r if m.known[r] > m.known[largest] else largest
    ratio = m.weight[largest] / m.known[largest]
    for r in range(m.rows):
        same &= abs(m.weight[r] - ratio * m.known[r]) <= SAME_RATIO * m.weight[r]
    unit = m.squares
    if not (same and 1e-30 < ratio < 1e30):
        ratio = 1.0
        copy(m.rows, m.known, m.weight)
        _multiply_out(m)
        for j in range(m.size):
            unit[j] = m.gram[j * m.size + j] if m.size <= m.most else dot(m.stride, weigh(m, j), column(m, j))
    m.control[RATIO] = ratio
    for j in range(m.size):
        m.information[j] = ratio * unit[j]
    return 0


@routine
def predict(v: Memory, m: Model) -> None:
    for j in range(m.size):
        m.work[j] = m.scale[j] * v[m.slots[j]]
    copy(m.rows, m.predictor, m.offset)
    add_columns(m, m.size, m.work, m.every)


@kernel
def prepare(v: Memory, m: Model) -> int:
    run(v, m.prior_tape)
    predict(v, m)
    return 0


@kernel
def learn_weights(v: Memory, m: Model, means: Own) -> int:
    """In burn-in, follow the mean of each row's curvature, slope and predictor.

    Nudges of random sign find the curvature even where a term joins several rows.
    """
    n, gain, lessons = m.rows, v[TUNING], m.control[LESSONS] + 1.0
    if not gain:
        return 0
    m.control[LESSONS], rate = lessons, max(1.0 / lessons, 0.3 if gain == 1.0 else 0.04 * gain)
    run(v, m.gradient_tape)
    for r in range(n):
        m.base[r], m.residual[r] = m.predictor[r], m.gradient[r]
        m.predictor[r] += math.copysign(NUDGE * (1.0 + NUDGE * abs(m.base[r])), uniform(v) - 0.5)
    run(v, m.gradient_tape)
    for r in range(n):
        curvature = (m.residual[r] - m.gradient[r]) / (m.predictor[r] - m.base[r])
        m.predictor[r] = m.base[r]
        if abs(curvature) < math.inf:
            # Beside a pole they have no mean, so a lesson that is far out of line counts only in part.
            usual = abs(means[r]) + 1e-6 if gain < 1.0 and lessons > 1.0 else math.inf
            share = rate * min(1.0, OUT_OF_LINE * usual / (abs(curvature) + 1e-300))
            means[r] += share * (curvature - means[r])
            means[n + r] += share * (m.residual[r] - means[n + r])
            means[2 * n + r] += rate * (m.base[r] - means[2 * n + r])
        if gain == 1.0 or lessons < LESSONS_APART or not lessons % LESSONS_APART:
            m.weight[r] = max(means[r], 1e-12)
            m.pull[r] = means[n + r] + m.weight[r] * means[2 * n + r]
    return 0


@routine
def _solve_lower(count: int, factor: Floats, x: Floats) -> None:
    for a in range(count):
        x[a] = (x[a] - dot(a, factor + a * count, x)) * factor[a * count + a]


@routine
def factorise(v: Memory, m: Model) -> float:
    """Returns the log of the block's volume, as a multiple of the product of its widths."""
    count, factor, ratio, scales, volume = int(m.control[CHOSEN]), m.factor, m.control[RATIO], m.work, 0.0
    copy(m.rows, m.base, m.offset if count == m.size else m.predictor)
    for a in range(0 if count == m.size else count):
        j = int(m.chosen[a])
        add_multiple(m.rows, m.base, -m.scale[j] * v[m.slots[j]], column(m, j))
    for r in range(m.rows):
        m.residual[r] = m.pull[r] - m.weight[r] * m.base[r]
    for a in range(count):
        j = int(m.chosen[a])
        scales[a], row, products = m.scale[j], factor + a * count, m.gram + a * count
        m.centre[a] = m.precision[j] * m.mean[j] + m.tilt[j] + scales[a] * dot(m.stride, column(m, j), m.residual)
        own = ratio * scales[a]
        for b in range(a + 1):
            row[b] = own * scales[b] * products[b]
        row[a] += m.precision[j] + m.least[j]
    for b in range(count):
        row = factor + b * count
        inverse = row[b] = 1.0 / math.sqrt(max(row[b] - dot(b, row, row), SMALLEST_PIVOT * row[b]))
        volume += log(inverse / m.width[int(m.chosen[b])])
        for a in range(b + 1, count):
            factor[a * count + b] = (factor[a * count + b] - dot(b, factor + a * count, row)) * inverse
    _solve_lower(count, factor, m.centre)
    return volume


@routine
def whiten(v: Memory, m: Model) -> None:
    count = int(m.control[CHOSEN])
    for a in range(count):
        x, row = v[m.slots[int(m.chosen[a])]], m.factor + a * count
        m.white[a] = x / row[a] - m.centre[a]
        add_multiple(a, m.white, x, row)


@routine
def place(v: Memory, m: Model) -> bool:
    """Set the block and the predictors from its white coordinates. Returns whether it is within its limits."""
    count, work, inside = int(m.control[CHOSEN]), m.work, True
    for a in range(count):
        work[a] = m.white[a] + m.centre[a]
    copy(m.rows, m.predictor, m.base)
    for a in range(count - 1, -1, -1):
        j, row = int(m.chosen[a]), m.factor + a * count
        x = v[m.slots[j]] = work[a] * row[a]
        work[a] = m.scale[j] * x
        inside &= (m.lo[j] <= x) & (x <= m.hi[j])
        add_multiple(a, work, -x, row)
    add_columns(m, count, work, m.chosen)
    return inside


@routine
def choose_block(v: Memory, m: Model) -> None:
    """All but those that the data say little about, which move with their own scales. No coefficient's value counts."""
    first, count = int(uniform(v) * m.size), 0
    for j in range(m.size):
        if not m.has_own_scale[j] and count < m.most - 1:
            m.chosen[count], count = j, count + 1
    last = m.chosen[count - 1] if count else -1.0
    for k in range(first, first + m.size):
        j = k - m.size if k >= m.size else k
        wanted = not m.precision[j] * m.width[j] * m.width[j] > INFORMED if m.has_own_scale[j] else j > last
        if wanted and count < m.most:
            m.chosen[count], count = j, count + 1
    m.control[CHOSEN] = count
    _multiply_out(m)


@routine
def _height(v: Memory, m: Model) -> float:
    run(v, m.value_tape)
    height = m.likelihood[0]
    for a in range(int(m.control[CHOSEN])):
        j = int(m.chosen[a])
        x = v[m.slots[j]]
        height += m.tilt[j] * x - 0.5 * m.precision[j] * (x - m.mean[j]) * (x - m.mean[j])
    return height


@routine
def _turn(count: int, x: Floats, p: Floats, cosine: float, sine: float) -> None:
    for a in range(count):
        x[a], p[a] = cosine * x[a] + sine * p[a], cosine * p[a] - sine * x[a]


@routine
def _path(v: Memory, m: Model, height: float) -> float:
    """One Hamiltonian path, on which the Gaussian's own dynamics are a rotation. Returns the height that it leaves."""
    count, p, work = int(m.control[CHOSEN]), m.momentum, m.work
    whiten(v, m)
    copy(m.rows, m.saved, m.predictor)
    for a in range(count):
        p[a], m.held[a] = normal(v), v[m.slots[int(m.chosen[a])]]
    energy = 0.5 * dot(count, p, p) - height
    # A rare run of short steps gets out of corners that are stiffer than the Gaussian.
    longest = m.control[STEP] * (exp(-4.0 * uniform(v)) if uniform(v) < 0.04 else 1.0)
    angle = min(m.control[ANGLE] * (0.8 + 0.5 * uniform(v)), MOST_STEPS * longest)
    steps = int(angle / longest) + 1
    step = angle / steps
    cosine, sine = math.cos(step / 2), math.sin(step / 2)
    for _ in range(steps):
        _turn(count, m.white, p, cosine, sine)
        place(v, m)
        run(v, m.gradient_tape)
        copy(m.rows, m.residual, m.gradient)
        for a in range(count):
            j = int(m.chosen[a])
            own = m.tilt[j] - m.precision[j] * (v[m.slots[j]] - m.mean[j])
            work[a] = own + m.scale[j] * dot(m.stride, column(m, j), m.residual)
        _solve_lower(count, m.factor, work)
        for a in range(count):
            p[a] += step * (work[a] + m.white[a])
        _turn(count, m.white, p, cosine, sine)
    reached = _height(v, m) if place(v, m) else math.nan
    fall = energy + reached - 0.5 * dot(count, p, p)
    chance = exp(min(fall, 0.0)) if abs(fall) < math.inf else 0.0
    m.tally[TRIES] += 1.0
    m.tally[SUCCESSES] += chance
    m.tally[GRADIENTS] += steps
    # Shorter steps do not help a path that ends beyond a wall, but a shorter path does.
    gain, walled = 0.4 * v[TUNING], not abs(fall) < math.inf
    m.control[ANGLE] = min(max(m.control[ANGLE] * exp(gain * (WALL_SHARE - walled)), 1e-4), QUARTER_TURN)
    if not walled:
        m.control[STEP] = min(max(m.control[STEP] * exp(gain * (chance - ACCEPTANCE)), 1e-4), 2 * QUARTER_TURN)
    if uniform(v) < chance:
        return reached
    copy(m.rows, m.predictor, m.saved)
    for a in range(count):
        v[m.slots[int(m.chosen[a])]] = m.held[a]
    return height


@kernel
def fly(v: Memory, m: Model, paths: int) -> int:
    if m.size > m.most:
        choose_block(v, m)
    factorise(v, m)
    height = _height(v, m)
    for _ in range(paths):
        height = _path(v, m, height)
    return 0

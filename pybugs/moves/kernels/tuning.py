"""The arithmetic of tuning. It is done after every window of every chain, mostly on arrays too small for NumPy."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.moves.kernels.proposals import FREEDOM, Block
from pybugs.native.arrays import dot
from pybugs.native.jit import Floats, Memory, inline, kernel, local_floats

BEST_STEP = 2.3  # in conditional sds
MOST_TO_SCORE = 2000  # draws
CHOICES = 5  # of the degrees of freedom
BATCH_DOUBT = 0.6  # batch means are noisy, so they count only where they are clearly the larger


class Tails(NamedTuple):
    """The degrees of freedom to choose from, and the log of each t's constant."""

    freedoms: Floats
    constants: Floats
    unsettled: float  # the choice until there are draws to judge by
    boxed: int


@kernel
def column_times(seen: Floats, rows: int, columns: int, work: Floats, times: Floats) -> int:
    """`work` has four rows of zeros. The loops run along rows, as the draws lie."""
    mean, squares, products, batches = work, work + columns, work + 2 * columns, work + 3 * columns
    size = int(math.sqrt(rows))
    for row in range(rows):
        for k in range(columns):
            mean[k] += seen[row * columns + k]
    for k in range(columns):
        mean[k], times[k] = mean[k] / rows, 0.0
    for row in range(rows):
        for k in range(columns):
            x = seen[row * columns + k] - mean[k]
            squares[k] += x * x
            products[k] += x * (seen[(row - 1) * columns + k] - mean[k]) if row else 0.0
            times[k] += x
        if (row + 1) % size == 0:
            for k in range(columns):
                batches[k], times[k] = batches[k] + times[k] * times[k], 0.0
    for k in range(columns):
        first = products[k] / (rows - 1) / (squares[k] / rows)
        by_lag, by_batch = (1 + first) / (1 - first), batches[k] / (rows // size * size) / (squares[k] / rows)
        known = by_lag == by_lag and by_batch == by_batch
        times[k] = min(max(by_lag, BATCH_DOUBT * by_batch, 1.0), rows) if known else rows
    return 0


@kernel
def column_jumps(seen: Floats, rows: int, columns: int, work: Floats) -> int:
    """`work` has three rows of zeros, which get the mean squared jumps, the times that they imply, and scrap."""
    jumps, squares, sums = work, work + columns, work + 2 * columns
    for row in range(1, rows):
        for k in range(columns):
            x, jump = seen[row * columns + k] - seen[k], seen[row * columns + k] - seen[(row - 1) * columns + k]
            jumps[k], squares[k], sums[k] = jumps[k] + jump * jump, squares[k] + x * x, sums[k] + x
    for k in range(columns):
        jumps[k] /= rows - 1
        time = 4 * (squares[k] - sums[k] * sums[k] / rows) / rows / jumps[k] - 1
        squares[k] = time if time < math.inf else 0.0
    return 0


@kernel
def heights_at(v: Memory, b: Block, count: int, points: Floats, heights: Floats) -> int:
    """The density of a lone lane, or NaN beyond its limits. The state is left as it was."""
    d = b.width
    for i in range(d):
        b.work[i] = v[b.slots[i]]
    for k in range(count):
        inside = True
        for i in range(d):
            v[b.slots[i]] = x = points[k * d + i]
            inside &= b.lo[i] <= x <= b.hi[i]
        if inside:
            run(v, b.body)
        heights[k] = b.density[0] if inside else math.nan
    for i in range(d):
        v[b.slots[i]] = b.work[i]
    return 0


@inline
def _solve(d: int, lower: Floats, count: int, z: Floats) -> None:
    """Each of the `count` columns of z becomes `lower`^-1 times itself."""
    for i in range(d):
        for j in range(i):
            times = lower[i * d + j]
            for k in range(count):
                z[i * count + k] -= times * z[j * count + k]
        times = 1.0 / lower[i * d + i]
        for k in range(count):
            z[i * count + k] *= times


@kernel
def take_moments(v: Memory, b: Block, count: int, settled: int, z: Floats, centres: Floats, turns: Floats) -> int:
    """The draws z, of shape (lanes, width, count), are centred and taken along the old axes, where a narrow ridge is
    already nearly round. `turns` get the factors of their covariances. Returns 0 if there are none."""
    d = b.width
    weight = 0.2 * count if settled else d + 2.0
    for lane in range(b.lanes):
        own, turn = z + lane * d * count, turns + lane * d * d
        for i in range(d):
            total = 0.0
            for k in range(count):
                total += own[i * count + k]
            centres[lane * d + i] = total = total / count
            for k in range(count):
                own[i * count + k] -= total
        _solve(d, b.axes + lane * d * d, count, own)
        for i in range(d):
            # The step sizes tell the conditional sds even where few proposals have yet been accepted.
            guess = 1.0 if settled else b.steps[lane * d + i] / BEST_STEP
            for j in range(i + 1):
                entry = dot(count, own + i * count, own + j * count) + (weight * guess * guess if i == j else 0.0)
                entry = entry / (count + weight) - dot(j, turn + i * d, turn + j * d)
                if i == j and not entry > 0:
                    return 0
                turn[i * d + j] = math.sqrt(entry) if i == j else entry / turn[j * d + j]
    return 1


@inline
def _tails(b: Block, t: Tails, count: int, z: Floats, turns: Floats) -> tuple[float, float]:
    """The degrees of freedom that suit the draws, and a factor to widen the fit by."""
    d, gap = b.width, 1 + count * b.lanes // MOST_TO_SCORE
    scores, total, squares, used, best = local_floats(CHOICES), 0.0, 0.0, 0, 0
    for choice in range(CHOICES):
        scores[choice] = 0.0
    for lane in range(b.lanes):
        for k in range((count - 1) // gap + 1):
            for i in range(d):
                b.work[i] = z[(lane * d + i) * count + k * gap]
            _solve(d, turns + lane * d * d, 1, b.work)
            radius = dot(d, b.work, b.work)
            total, squares, used = total + radius, squares + radius * radius, used + 1
            for choice in range(CHOICES):
                scores[choice] += math.log1p(radius / (t.freedoms[choice] - 2))
    for choice in range(CHOICES):
        scores[choice] = t.constants[choice] - (t.freedoms[choice] + d) / 2 * scores[choice] / used
        best = choice if scores[choice] > scores[best] else best
    # One step heavier than the best fit, since a light tail makes an independence sampler stick.
    freedom = t.freedoms[max(best - 1, 0)]
    if (squares - total * total / used) / used >= d:
        return freedom, 1.0
    # A flat-topped density, whose shoulders the fit must cover. In a box a normal will do, and is quicker to draw.
    return math.inf if t.boxed else freedom, 1 + 0.4 / d


@kernel
def adopt_fit(
    v: Memory, b: Block, t: Tails, count: int, settled: int, z: Floats, centres: Floats, turns: Floats
) -> int:
    """Make the moments each lane's fit, unless any lane's axes would then be of no use."""
    d = b.width
    freedom, widening = _tails(b, t, count, z, turns) if settled else (t.unsettled, 1.0)
    if not t.boxed:  # burn-in may have missed a long tail, as vague priors give to variances
        freedom = min(freedom, 2.0 + 2 * d)
    widening *= math.sqrt(1 - 1 / freedom)
    for lane in range(b.lanes):
        axes, turn = b.axes + lane * d * d, turns + lane * d * d
        for i in range(d - 1, -1, -1):  # the new axes take the place of the turn, from its last row up
            for j in range(i + 1):
                entry = 0.0
                for k in range(j, i + 1):
                    entry += axes[i * d + k] * turn[k * d + j]
                turn[i * d + j] = entry = entry * widening
                if not abs(entry) < math.inf or (i == j and entry <= 1e-150):
                    return 0
    for at in range(b.lanes * d):
        diagonal = at * d + at % d
        b.steps[at] = min(b.steps[at] * b.axes[diagonal] / turns[diagonal], BEST_STEP * (1.5 if d == 1 else 1.0))
        b.mean[at] = centres[at]
        for k in range(at * d, diagonal + 1):
            b.axes[k] = turns[k]
    b.control[FREEDOM] = freedom
    return 1

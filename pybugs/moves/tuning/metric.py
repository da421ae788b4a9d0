"""Learns NUTS's coordinates from draws and their gradients (Seyboldt, Carlson and Carpenter 2026).

In the right coordinates the two have one covariance. For a Gaussian that holds exactly in any sample, however short,
so a few draws tell more than many would alone.
"""

from typing import NamedTuple

import numpy as np

from pybugs.engine.layout import Slots
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window

FEWEST_TO_SCALE, FEWEST_TO_TURN, MOST_TO_TURN = 5, 20, 150  # draws
WORTH_STRETCHING, RIDGE = 1.5, 2e-2  # a ratio of sds; and a variance that stands in for the directions not seen


class Metric(NamedTuple):
    scale: Slots
    rank: Slots
    directions: Slots
    stretches: Slots
    seen: Slots
    step: Slots
    age: Slots


def _power(matrix: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-15 * values[-1]) ** power @ vectors.T)


def _directions(draws: Array, slopes: Array) -> tuple[Array, Array]:
    """Rows, with their sds, of the S for which S cov(slopes) S = cov(draws), within the span of the two samples."""
    basis = np.linalg.qr(np.vstack([draws, slopes]).T)[0]
    x, g = (y.T @ y / len(y) + RIDGE * np.eye(y.shape[1]) for y in (draws @ basis, slopes @ basis))
    root, inverse_root = _power(g, 0.5), _power(g, -0.5)
    variances, vectors = np.linalg.eigh(inverse_root @ _power(root @ x @ root, 0.5) @ inverse_root)
    return (basis @ vectors).T, np.sqrt(variances)


class MetricTuner(Tuner):
    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.traced = metric.seen.offset + np.arange(metric.seen.shape[0], dtype=np.int32)

    def _stiffness(self, memory: Array, slopes: Array) -> float:
        """The fourth root of the sum of the squared curvatures, against which the step must be short."""
        rank = int(self.metric.rank.of(memory)[0])
        directions, stretches = self.metric.directions.of(memory)[:rank], self.metric.stretches.of(memory)[:rank]
        slopes = slopes * self.metric.scale.of(memory)
        slopes += (slopes @ directions.T) * stretches @ directions
        return float(np.square((slopes @ slopes.T)[np.triu_indices(len(slopes), 1)]).mean() ** 0.25)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        recent = seen[len(seen) // 4 :]
        if window.phase == Phase.CHECKING or len(recent) < FEWEST_TO_SCALE:
            return
        scale, rank, directions, stretches, _, step, age = (slots.of(memory) for slots in self.metric)
        draws, slopes = np.hsplit(recent - recent.mean(0), 2)
        spread = draws.std(0)
        if not (np.isfinite(np.square(slopes).sum() + spread.sum()) and spread.all()):
            return
        # A density that is flat between limits has no gradient to say that they are there.
        fitted = np.minimum(np.sqrt(spread / slopes.std(0)), 3 * spread)
        draws, slopes = (x[:: -(-len(x) // MOST_TO_TURN)] for x in (draws, slopes))
        before = self._stiffness(memory, slopes)
        scale[:], rank[:], age[:] = fitted, 0, 0
        if len(draws) >= FEWEST_TO_TURN and window.phase >= Phase.ARRIVED:
            found, sds = _directions(draws / scale, slopes * scale)
            sizes = np.nan_to_num(np.abs(np.log(sds)), posinf=0.0)
            kept = np.argsort(-sizes)[: min(len(directions), np.count_nonzero(sizes > np.log(WORTH_STRETCHING)))]
            rank[:], directions[: kept.size], stretches[: kept.size] = kept.size, found[kept], sds[kept] - 1
        if np.isfinite(change := np.divide(before, self._stiffness(memory, slopes))) and change:
            step[:] = min(step[0] * change, 1.0)

"""Fits a lone block of more leaves than its own draws can serve, from the values of its density alone.

Newton steps by differences find the summit and its curvature, and importance sampling then corrects the moments.
"""

import numpy as np

from pybugs.engine.layout import Slots
from pybugs.moves.kernels.proposals import FREEDOM, KNOWN
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window
from pybugs.native.random import STATE_SIZE

NUDGE, FASTEST_GROWTH = 0.3, 3.0  # in lengths of the axes, for each step
MOST_STEPS, SETTLED = 12, 0.05  # in a window; and a rise too small to go on for
LENGTHS = 2.0 ** np.arange(2, -8, -1)
TAILS, POINTS_FOR_LEAF, TEMPERING = 8.0, 60, 0.7


def generator(memory: Array) -> np.random.Generator:
    return np.random.default_rng(memory[:STATE_SIZE].view(np.uint64))


def t_points(rng: np.random.Generator, count: int, width: int, freedom: float) -> tuple[Array, Array]:
    """Draws from a standard t, and its log density at each."""
    z = rng.standard_normal((count, width)) * np.sqrt(freedom / rng.chisquare(freedom, (count, 1)))
    return z, -0.5 * (freedom + width) * np.log1p(np.square(z).sum(1) / freedom)


def recentre(mean: Array, axes: Array, z: Array, ratios: Array) -> float:
    """Move a fit toward the moments of points with these log weights. Returns their effective number."""
    d, weights = mean.size, np.exp(TEMPERING * (ratios - ratios.max()))
    weights /= weights.sum()
    trust = 1 / (1 + max(3, d) * d / 2 * weights @ weights)
    shift = trust * weights @ z
    covariance = trust * ((z - shift).T * weights) @ (z - shift) + (1 - trust) * np.eye(d)
    mean += axes @ shift
    axes[:] = axes @ np.linalg.cholesky(covariance)
    return float(1 / (weights @ weights))


class ClimbingTuner(Tuner):
    """It runs after the `block`'s own tuner, and puts its fit in the place of that one's."""

    def __init__(self, block: FitTuner, mean: Slots, axes: Slots) -> None:
        self.block, self.mean, self.axes = block, mean, axes

    def _step(self, memory: Array, x: Array, axes: Array) -> float:
        """One Newton step, which changes the point and its axes. Returns the rise, which is NaN beside a limit."""
        d = x.size
        i, j = np.tril_indices(d, -1)
        offsets = NUDGE * np.vstack([np.zeros(d), np.eye(d), np.eye(d)[i] + np.eye(d)[j]]) @ axes.T
        ahead, behind = (self.block.heights_at(memory, x + side) for side in (offsets, -offsets))
        falls, slope = (2 * ahead[0] - ahead - behind) / NUDGE**2, (ahead - behind)[1 : d + 1] / (2 * NUDGE)
        if not np.isfinite(falls).all():
            axes /= 2
            return np.nan
        precision = np.diag(falls[1 : d + 1])
        precision[i, j] = (falls[d + 1 :] - falls[1 + i] - falls[1 + j]) / 2
        values, vectors = np.linalg.eigh(precision)
        turn = vectors / np.sqrt(np.maximum(np.abs(values), FASTEST_GROWTH**-2))
        tried = x + LENGTHS[:, None] * (axes @ turn @ (slope @ turn))
        rises = np.nan_to_num(self.block.heights_at(memory, tried) - ahead[0], nan=-np.inf, posinf=-np.inf)
        triangle = np.linalg.qr((axes @ turn).T)[1].T
        axes[:] = triangle * np.sign(triangle.diagonal())
        if rises.max() > 0:
            x[:] = tried[rises.argmax()]
        return float(rises.max())

    def _climb(self, memory: Array) -> bool:
        mean, axes, state = self.mean.of(memory), self.axes.of(memory), memory[self.block.traced]
        if not axes.any():
            axes[:] = self.block.state.axes.of(memory)[0]
        here, summit = self.block.heights_at(memory, np.stack([state, mean]))
        if not summit > here or not mean.any():
            mean[:] = state
        for _ in range(MOST_STEPS):
            if (rise := self._step(memory, mean, axes)) < SETTLED:
                break
        if self.block.heights_at(memory, mean[None])[0] - here > 2 * mean.size:  # further below than a draw would be
            memory[self.block.traced] = mean
        return bool(np.isfinite(rise))

    def _weigh(self, memory: Array) -> bool:
        mean, axes = self.mean.of(memory), self.axes.of(memory)
        z, fits = t_points(generator(memory), POINTS_FOR_LEAF * mean.size, mean.size, TAILS)
        ratios = self.block.heights_at(memory, mean + z @ axes.T) - fits
        possible = np.isfinite(ratios)
        return bool(possible.any()) and recentre(mean, axes, z[possible], ratios[possible]) > mean.size

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase == Phase.CHECKING:
            return
        control, _, mean, axes, steps = (slots.of(memory) for slots in self.block.state)
        arriving = window.phase <= Phase.ARRIVED or not self.axes.of(memory).any()
        if self._climb(memory) if arriving else self._weigh(memory):
            mean[:], axes[:], steps[:], control[FREEDOM] = self.mean.of(memory), self.axes.of(memory), 2.0, TAILS
        control[KNOWN] = 0

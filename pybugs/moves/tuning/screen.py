"""Fits a screen's polynomial to the density's own values, which say far more of its shape than a chain's draws do."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pybugs.engine.layout import Slots
from pybugs.moves.kernels.proposals import JUMP, LEAP, WALK
from pybugs.moves.kernels.screen import ACCEPTED, FREEDOM, LEVEL, RATE, REACH, SQUASH, TRIED
from pybugs.moves.tuning.climbing import TEMPERING, generator, recentre, t_points
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window

HIGHEST_DEGREE, MOST_TERMS, COST_OF_TERM = 6, 850, 15.0  # nanoseconds of a try that justify each term
FEWEST_SWEEPS = 100  # in the last window: whoever asks for fewer will not wait for a survey
ROUNDS, POINTS_IN_ROUND, POINTS_FOR_TERM = 2, 300, 4
HEAVIEST, LIGHTEST = 5.0, 3e-4  # of the points' weights, so that no few of them decide
DEEPEST = -8.0  # log ratio to the t, below which the polynomial need not follow the density
CLEAR_OF_ZERO = 3.0  # sds
WORTH_KEEPING = 0.35  # share of screened jumps accepted

Monomials = list[tuple[int, ...]]


class ScreenState(NamedTuple):
    coefficients: Slots
    logged: Slots
    mean: Slots
    axes: Slots
    control: Slots
    point: Slots


def monomials(width: int, try_cost: float) -> Monomials:
    """Up to the highest affordable degree, each before those that it extends. Empty if even a quadratic is too dear."""
    most = min(MOST_TERMS, try_cost / COST_OF_TERM)
    degree = max((k for k in range(2, HIGHEST_DEGREE + 1) if math.comb(width + k, k) <= most), default=0)
    every = (term for k in range(1, degree + 1) for term in combinations_with_replacement(range(width), k))
    return sorted(every, reverse=True)


class ScreenTuner(Tuner):
    def __init__(self, block: FitTuner, state: ScreenState, terms: Monomials) -> None:
        self.block, self.state, self.terms = block, state, terms

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        control, rates = self.state.control.of(memory), self.block.state.control
        if window.phase == Phase.LAST_FIT:
            # The block leaps only while its plain jumps fit poorly.
            wanted = rates.of(memory)[LEAP] and window.sweeps >= FEWEST_SWEEPS and not window.thrifty
            control[:], self.state.point.of(memory)[:] = 0, np.nan
            control[RATE] = bool(wanted) and self._fit(memory)
        elif window.phase == Phase.CHECKING and control[TRIED]:
            share = control[ACCEPTED] / control[TRIED]
            control[RATE] = max(1.0, 0.7 / share) if share >= WORTH_KEEPING else 0.0
            if control[RATE]:  # the rest insure against a corner that the survey has missed
                insurance = min(max(0.25 * self.block.width * (1 - share) ** 2, 0.06), 1.0)
                rates.of(memory)[[WALK, LEAP, JUMP]] = control[RATE] * insurance / 3

    def _survey(self, memory: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        """Possible points from the t, along its axes; its log density; and the log of the posterior's ratio to that."""
        d, mean, axes = self.block.width, self.state.mean.of(memory), self.state.axes.of(memory)
        z, fits = t_points(rng, count, d, FREEDOM)
        points, logged = mean + z @ axes.T, self.state.logged.of(memory)
        heights = self.block.heights_at(memory, np.where(logged, np.exp(points), points)) + points @ logged
        z, fits, heights = (x[np.isfinite(heights)] for x in (z, fits, heights))
        level = np.logaddexp.reduce(heights - fits) - np.log(count)
        self.state.control.of(memory)[LEVEL] = level + REACH
        return z, fits, heights - fits - level

    def _features(self, z: Array, fits: Array) -> Array:
        y = (z / np.sqrt(1 + np.square(z).sum(1, keepdims=True) / (SQUASH * z.shape[1]))).T.copy()
        rows: dict[tuple[int, ...], Array] = {(): np.ones(len(z))}
        for term in self.terms[::-1]:
            rows[term] = rows[term[:-1]] * y[term[-1]]
        return np.array([*(rows[term] for term in self.terms), rows[()], fits])

    def _fit(self, memory: Array) -> bool:
        state, rng = self.state, generator(memory)
        mean, axes = self.block.state.mean.of(memory)[0], self.block.state.axes.of(memory)[0]
        # Positive leaves tend to act through products, whose ridges are straight on the log scale.
        logged = (self.block.block.lo >= 0) & (mean > CLEAR_OF_ZERO * np.linalg.norm(axes, axis=1))
        logged &= self.block.block.hi == np.inf
        state.logged.of(memory)[:], state.mean.of(memory)[:] = logged, np.where(logged, np.log(mean), mean)
        state.axes.of(memory)[:] = axes / np.where(logged, mean, 1.0)[:, None]
        for _ in range(ROUNDS):
            z, fits, ratios = self._survey(memory, rng, POINTS_IN_ROUND)
            if 4 * len(z) < POINTS_IN_ROUND:
                return False
            recentre(state.mean.of(memory), state.axes.of(memory), z, ratios)
        z, fits, ratios = self._survey(memory, rng, POINTS_IN_ROUND + POINTS_FOR_TERM * len(self.terms))
        if len(z) < 2 * len(self.terms):
            return False
        roots = np.sqrt(np.minimum(np.exp(TEMPERING * ratios), HEAVIEST) + LIGHTEST)
        features = self._features(z, fits) * roots
        products = features @ features.T
        products[np.diag_indices_from(products)] *= 1 + 1e-6
        fitted = np.linalg.solve(products, features @ (roots * np.maximum(ratios, DEEPEST)))
        state.coefficients.of(memory)[:] = fitted
        return bool(np.isfinite(fitted).all())

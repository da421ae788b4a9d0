"""Fits a mixture to a posterior of few dimensions by importance sampling, which sees mass that chains rarely visit.

Each round refits the parts, and adds one where the mixture falls furthest short (Raftery and Bao 2010). That follows
a curved ridge out into its tail.
"""

from typing import NamedTuple

import numpy as np

from pybugs.analysis.landscape import Landscape
from pybugs.moves.mixture import FREEDOM, Mixture, log_total
from pybugs.runs.ensemble import Floats

MOST_ROUNDS, FEWEST_ROUNDS, MOST_PARTS = 14, 3, 12
POINTS, POINTS_FOR_EACH_LEAF = 600, 200
HEAVY = 12.0  # times the mean weight, which shows that the mixture lacks a part
MOST_SEEN, LOST_SHARE, LOST_WEIGHT = 200, 0.05, np.log(0.25)
SPREAD_SHARE = 0.3  # of the draws, shared equally so that no part is starved
DOUBTFUL, NEGLECTED = 1.2, 2.0  # by how much the log posterior may exceed that of one fitted t


class Survey(NamedTuple):
    mixture: Mixture
    points: Floats
    heights: Floats
    weights: Floats  # they add to 1


def _excess(fit: Mixture, points: Floats, heights: Floats) -> Floats:
    return heights - fit.log_parts(fit.standardised(points))[0]


class OneFit:
    """One t fitted to the chains' states, as their proposals are. Where the posterior is far above it, they stick."""

    def __init__(self, landscape: Landscape, states: Floats) -> None:
        points = states[:, landscape.smooth]
        self.fit = Mixture.around(points)
        excess = np.sort(_excess(self.fit, points, landscape.heights(states)))
        self.usual = excess[excess.size // 2]
        self.doubtful = bool(excess[-1 - excess.size // 300] - self.usual > DOUBTFUL)

    def neglected_share(self, found: Survey) -> float:
        return float(found.weights[_excess(self.fit, found.points, found.heights) - self.usual > NEGLECTED].sum())


def _refitted(mixture: Mixture, z: Floats, claims: Floats) -> Mixture:
    """One step of EM, along each part's old axes. `claims` are the weights that each part has of each point."""
    width, masses = z.shape[-1], claims.sum(1)
    # No few points may decide a part, which holds to its old shape as far as they leave it in doubt.
    claims = np.minimum(claims, np.sort(claims, 1)[:, [-2 * width - 4]] + 1e-300)
    claims /= claims.sum(1, keepdims=True) + 1e-300
    trust = 1 / (1 + (width + 2) * np.square(claims).sum(1)) * (claims.sum(1) > 0.5)
    pulls = claims * (FREEDOM + width) / (FREEDOM + np.einsum("kij,kij->ki", z, z)) + 1e-300
    shifts = np.einsum("ki,kij->kj", pulls, z) / pulls.sum(1)[:, None]
    rest = z - shifts[:, None]
    scatter = (rest * pulls[..., None]).swapaxes(1, 2) @ rest / pulls.sum(1)[:, None, None]
    turns = np.linalg.cholesky(trust[:, None, None] * scatter + (1.001 - trust)[:, None, None] * np.eye(width))
    means = mixture.means + np.einsum("kij,kj->ki", mixture.axes, trust[:, None] * shifts)
    return Mixture((1 - SPREAD_SHARE) * masses + SPREAD_SHARE / masses.size, means, mixture.axes @ turns)


def survey(landscape: Landscape, mixture: Mixture, seen: Floats, rng: np.random.Generator) -> Survey | None:
    """The states `seen` by chains must stay covered. The last gives the other leaves. None if no point was possible."""
    count, calm = POINTS + POINTS_FOR_EACH_LEAF * landscape.smooth.size, 0
    states, seen = np.tile(seen[-1], (count, 1)), seen[:: 1 + len(seen) // MOST_SEEN]
    seen_points, seen_heights = seen[:, landscape.smooth], landscape.heights(seen)
    for _ in range(MOST_ROUNDS):
        states[:, landscape.smooth] = points = mixture.draw(rng, count)
        z = mixture.standardised(points)
        parts = mixture.log_parts(z)
        fit = log_total(parts)
        heights = landscape.heights(states)
        weights = heights - fit
        if not np.isfinite(weights.max()):
            return None
        total = log_total(weights)
        weights = np.exp(weights - total)
        heaviest, old = int(weights.argmax()), mixture
        mixture = _refitted(mixture, z, weights * np.exp(parts - fit))
        # Where one point would have so much of the weight, there may well be none.
        lost = seen_heights - log_total(mixture.log_parts(mixture.standardised(seen_points))) - total > LOST_WEIGHT
        if lost.mean() > LOST_SHARE and np.ptp(seen_points[lost], axis=0).all():
            mixture, calm = Mixture.joining([mixture, Mixture.around(seen_points[lost])]), 0
        elif count * weights[heaviest] > HEAVY and mixture.shares.size < MOST_PARTS:
            axes = old.axes[[parts[:, heaviest].argmax()]]
            mixture, calm = Mixture.joining([mixture, Mixture(np.full(1, 0.1), points[[heaviest]], axes)]), 0
        elif (calm := calm + 1) == FEWEST_ROUNDS:
            break
    return Survey(mixture, points, heights, weights)

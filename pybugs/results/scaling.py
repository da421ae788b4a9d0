"""How a posterior responds as a factor of its density is raised to a power near 1 (Kallioinen and others 2023).

The response of any probability is its covariance with the log of the factor, so no importance weights are needed.
ArviZ's finite step would add the Monte Carlo noise of that covariance to its size, which grows with the data.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pybugs.results.blocks import Array

BATCHES, LEVELS = 16, 400
LEAST_SHARE = 0.05  # of the precision. Below this the prior's width cannot be told from its skew


class Response(NamedTuple):
    """For each factor and each doubling of its power.

    `distance` is the cumulative Jensen-Shannon distance, less the `noise` in it. `shift` is that of the mean, in sds.
    """

    distance: Array
    noise: Array
    shift: Array


class Scaling:
    """`logs` are (factors, draws), with the draws in the order of their chains."""

    def __init__(self, logs: Array) -> None:
        count = logs.shape[1]
        self._logs, self._batch = logs - logs.mean(1, keepdims=True), np.arange(count) * BATCHES // count
        # Distribution functions are compared at ranks that crowd into the tails, where a few draws span a long way.
        normal = NormalDist()
        scores = np.linspace(-1, 1, LEVELS) * normal.inv_cdf(1 - 0.5 / count)
        self._ranks = (count * np.array([normal.cdf(score) for score in scores.tolist()])).astype(int)

    def _running_totals(self, cells: np.ndarray, size: int, weights: Array | None) -> Array:
        """(batches, edges): over each batch's draws at or below each edge, as a share of a batch."""
        totals = np.bincount(cells, weights, BATCHES * size).reshape(BATCHES, size)
        return np.asarray(totals.cumsum(1) * BATCHES / cells.size)

    def response(self, draws: Array) -> Response:
        edges = np.unique(np.sort(draws)[self._ranks])
        if not np.isfinite(draws).all() or edges.size < 2:
            return Response(*np.full((3, len(self._logs)), 0.0 if np.isfinite(draws).all() else np.nan))
        cells = self._batch * edges.size + np.searchsorted(edges, draws).clip(max=edges.size - 1)
        below = self._running_totals(cells, edges.size, None).mean(0)[:-1]
        pulls = np.array([self._running_totals(cells, edges.size, log) for log in self._logs])
        pulls = pulls[..., :-1] - below * pulls[..., -1:]
        widths, tails = np.diff(edges / np.abs(edges).max()), np.array([below, 1 - below])
        weights = (math.log(2) / 8 * widths / tails / (tails @ widths)[:, None]).T
        noise = pulls.var(1, ddof=1) / BATCHES @ weights
        squares = np.square(pulls.mean(1)) @ weights - noise
        larger = np.arange(len(squares)), squares.argmax(1)
        scaled = draws / np.abs(edges).max()
        shift = math.log(2) * self._logs @ (scaled - scaled.mean()) / (scaled.std() * draws.size)
        return Response(np.sqrt(squares[larger].clip(0)), np.sqrt(noise[larger]), shift)


def disagreement(draws: Array, log_priors: Array) -> Array:
    """For each column of (draws, unknowns): how far apart its prior and the data put it, in sds of their difference.

    Both are taken as normal, with the prior's shape read from a parabola through its log over the posterior.
    """
    z = ((draws - draws.mean(0)) / (draws.std(0) + 1e-300)).T
    basis = np.stack([np.ones(z.shape), z, -0.5 * z * z], -1)
    _, pull, share = (np.linalg.pinv(basis) @ log_priors.T[..., None])[..., 0].T
    return np.asarray(np.abs(pull) / np.sqrt(np.maximum(share * (1 - share), LEAST_SHARE)))

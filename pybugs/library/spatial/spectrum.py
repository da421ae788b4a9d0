"""log det(I - gamma W) for any gamma, as sum(counts * log(1 - gamma * values)), where W is a map's symmetric weights.

On a small map the values are W's eigenvalues. On a large one those take too long. But with gamma's range mapped to
the whole line by a logit, each eigenvalue's term is one smooth curve, shifted. So a grid of such curves, fitted to
sparse determinants, gives their sum to about ten digits.
"""

import math
from typing import NamedTuple

import numpy as np

from pybugs.engine.cholesky import Determinants, Pattern
from pybugs.library.spatial.adjacency import MOST_DENSE, Array, Map
from pybugs.system.interrupts import give_way

MOST_ENTRIES = 200_000_000  # of the factor
HALVINGS = 46
SHIFTS, LOGITS = np.linspace(-18, 18, 61), np.linspace(-22, 22, 101)
NEAR = 1e-6  # to a limit, as a share of the range, where rounding begins to show in a determinant


class Spectrum(NamedTuple):
    """The values increase, and the first and last are W's extreme eigenvalues."""

    values: Array
    counts: Array


def _limit(log_det: Determinants, weights: Array, inside: float, outside: float) -> float:
    """Where I - gamma W ceases to be positive definite."""
    for _ in range(HALVINGS):
        give_way()
        middle = 0.5 * (inside + outside)
        inside, outside = (inside, middle) if math.isnan(log_det(1.0, -middle * weights)) else (middle, outside)
    return outside


def spectrum(areas: Map, weights: Array) -> Spectrum:
    pattern = Pattern.of(areas.size, areas.first, areas.second, MOST_ENTRIES) if areas.size > MOST_DENSE else None
    if pattern is None:
        return Spectrum(areas.eigenvalues(np.zeros(areas.size), weights), np.ones(areas.size))
    log_det = Determinants(pattern, areas.first, areas.second)
    inside, outside = 1 / areas.totals(abs(weights)).max(), 1 / abs(weights).max()
    lowest, highest = (_limit(log_det, weights, sign * inside, sign * outside) for sign in (-1, 1))
    shares = 1 / (1 + np.exp(-LOGITS))
    gammas, heights = lowest + (highest - lowest) * shares, []
    for gamma in gammas:
        give_way()
        heights.append(log_det(1.0, -gamma * weights))
    # Such a value's term is softplus(logit - shift), less softplus(logit) and a constant.
    values = np.r_[1 / lowest, -np.expm1(-SHIFTS) / (highest - lowest * np.exp(-SHIFTS)), 1 / highest]
    trust = np.minimum(shares * (1 - shares) / NEAR, 1.0)
    counts = np.linalg.lstsq(np.log1p(-np.outer(gammas, values)) * trust[:, None], heights * trust, rcond=1e-15)[0]
    return Spectrum(values, counts)

"""A normalised mixture of Gaussians, as rich as draws that it was not fitted to will bear."""

import math
from typing import NamedTuple

import numpy as np

from pybugs.moves.mixture import log_total
from pybugs.runs.ensemble import Floats

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
SHRINKAGES = (1e-9, 0.02, 0.2, 1.0)
MOST_PARTS, EM_STEPS, POINTS_FOR_EACH_PARAMETER, MOST_POINTS = 12, 15, 3, 4000
WORTHWHILE = 0.01  # a gain in the mean log density


class Gaussians(NamedTuple):
    """`roots` are lower triangular roots of the covariances."""

    shares: Floats
    means: Floats
    roots: Floats

    def log_parts(self, points: Floats) -> Floats:
        z = (points - self.means[:, None]) @ np.linalg.inv(self.roots).swapaxes(1, 2)
        peaks = np.log(self.shares) - (np.log(np.diagonal(self.roots, 0, 1, 2)) + LOG_ROOT_2PI).sum(1)
        return np.asarray(peaks[:, None] - 0.5 * np.einsum("kij,kij->ki", z, z))

    def log_density(self, points: Floats) -> Floats:
        return log_total(self.log_parts(points))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        parts = zip(rng.multinomial(count, self.shares), self.means, self.roots, strict=True)
        return np.concatenate([mean + rng.standard_normal((own, mean.size)) @ root.T for own, mean, root in parts])


def log_volume(points: Floats) -> float:
    """Of a Gaussian fitted to them, up to a constant."""
    return float(np.log(_single(points, SHRINKAGES[0]).roots[0].diagonal()).sum())


def _single(points: Floats, shrinkage: float) -> Gaussians:
    rest = points - points.mean(0)
    covariance = rest.T @ rest / len(rest)
    covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal() + 1e-300)
    return Gaussians(np.ones(1), points.mean(0)[None], np.linalg.cholesky(covariance)[None])


def _mixture(points: Floats, whole: Gaussians, parts: int, rng: np.random.Generator) -> Gaussians:
    """By EM, from the cells around some of the points. Each part is drawn a little towards the parts' mean shape."""
    centres = points[rng.choice(len(points), parts, replace=False)]
    fit = Gaussians(np.full(parts, 1 / parts), centres, np.repeat(whole.roots / 2, parts, 0))
    doubt, floor = 1 + points.shape[1] / 2, 1e-6 * whole.roots[0] @ whole.roots[0].T
    for _ in range(EM_STEPS):
        logs = fit.log_parts(points)
        claims = np.exp(logs - log_total(logs)) + 1e-12
        masses = claims.sum(1)
        means = claims @ points / masses[:, None]
        rest = points - means[:, None]
        scatter = (rest * claims[..., None]).swapaxes(1, 2) @ rest
        covariances = (scatter + doubt * scatter.sum(0) / len(points)) / (masses + doubt)[:, None, None]
        fit = Gaussians(masses / masses.sum(), means, np.linalg.cholesky(covariances + floor))
    return fit


def fit_gaussians(points: Floats, rng: np.random.Generator) -> Gaussians:
    """The points are in the order of their chains, so that those held out are not neighbours of the rest."""
    width, held = points.shape[1], np.arange(len(points)) * 20 // len(points) % 5 == 0
    rest = points[~held]

    def score(fit: Gaussians) -> float:
        """A bridge is not harmed by a few points far out, so they must not decide."""
        logs = fit.log_density(points[held])
        return float(np.maximum(logs, np.sort(logs)[len(logs) // 50]).mean())

    shrinkage = max(SHRINKAGES, key=lambda shrinkage: score(_single(rest, shrinkage)))
    best = whole = _single(rest, shrinkage)
    some = rest[:: -(-len(rest) // MOST_POINTS)]
    for parts in (3, 6, MOST_PARTS):
        if len(some) < POINTS_FOR_EACH_PARAMETER * parts * width * (width + 3) / 2:
            break
        if score(richer := _mixture(some, whole, parts, rng)) < score(best) + WORTHWHILE:
            break
        best = richer
    return _single(points, shrinkage) if best is whole else best

"""A mixture of multivariate t distributions, with a part for each place where the posterior has mass."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybugs.moves.move import Array

FREEDOM = 4.0
MOST_CORRELATED = 200  # leaves. Beyond this, a part has only an sd for each


class Mixture(NamedTuple):
    """`axes` has a lower triangular root of each part's covariance, or only its diagonal."""

    shares: Array
    means: Array
    axes: Array

    @staticmethod
    def joining(parts: Sequence["Mixture"]) -> "Mixture":
        shares, means, axes = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Mixture(shares / shares.sum(), means, axes)

    @staticmethod
    def around(points: Array) -> "Mixture":
        """One part. Its correlations are shrunk by as much as so few points leave them in doubt."""
        count, width = points.shape
        mean = points.mean(0)
        sd = np.maximum(points.std(0), 1e-12 * (1 + np.abs(mean)))
        if width > MOST_CORRELATED:
            return Mixture(np.ones(1), mean[None], sd[None])
        z, doubt = (points - mean) / sd, min(1.0, max(1e-9, (width / count) ** 2))
        correlation = (1 - doubt) * (z.T @ z) / count
        np.fill_diagonal(correlation, 1.0)
        return Mixture(np.ones(1), mean[None], (sd[:, None] * np.linalg.cholesky(correlation))[None])

    def fits(self, width: int) -> bool:
        """Whether arrays from a file are a sound mixture for so many leaves."""
        if not all(x.dtype == np.float64 and np.isfinite(x).all() for x in self):
            return False
        parts = self.shares.size
        shapes = (parts,), (parts, width), (parts, width) if width > MOST_CORRELATED else (parts, width, width)
        if tuple(x.shape for x in self) != shapes or not (parts and (self.shares > 0).all()):
            return False
        with np.errstate(all="ignore"):
            return bool(abs(self.shares.sum() - 1) < 1e-9 and np.isfinite(self.log_volumes).all())

    @property
    def log_volumes(self) -> Array:
        return np.log(self.axes if self.axes.ndim == 2 else np.diagonal(self.axes, 0, 1, 2)).sum(1)

    def standardised(self, points: Array) -> Array:
        """(parts, points, leaves), for a mixture with full axes."""
        return (points - self.means[:, None]) @ np.linalg.inv(self.axes).swapaxes(1, 2)

    def log_parts(self, standardised: Array) -> Array:
        """(parts, points): each part's share times its density, up to one constant."""
        radii = np.einsum("kij,kij->ki", standardised, standardised)
        peaks = np.log(self.shares) - self.log_volumes
        return peaks[:, None] - 0.5 * (FREEDOM + self.means.shape[1]) * np.log1p(radii / FREEDOM)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        parts = rng.choice(self.shares.size, count, p=self.shares)
        z = rng.standard_normal((count, self.means.shape[1])) / np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        return self.means[parts] + np.einsum("ijk,ik->ij", self.axes[parts], z)


def log_total(logs: Array, axis: int = 0) -> Array:
    peak = np.nan_to_num(logs.max(axis, keepdims=True), neginf=-math.ulp(0), posinf=0.0)
    return (peak + np.log(np.exp(logs - peak).sum(axis, keepdims=True))).squeeze(axis)

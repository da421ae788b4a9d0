"""Takes the skew out of each column of some points, by a power (Yeo and Johnson 2000)."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from pybugs.runs.ensemble import Floats

BEND, MOST_BEND = 0.54, 0.6  # the change in the power for each unit of skewness, and its limit
AGREEMENT = 5.0  # standard errors
NODES, WEIGHTS = hermegauss(12)


def _shrunk(estimates: Floats, noise: float) -> Floats:
    """Towards their mean, by as much of their spread as is noise."""
    rest = estimates - estimates.mean()
    return np.asarray(estimates.mean() + rest * max(0.0, 1 - noise / (rest.var() + 1e-300)))


class Unskewing:
    """Maps columns with these moments to nearly standard normal ones."""

    def __init__(self, mean: Floats, sd: Floats, skewness: Floats) -> None:
        self._bend = np.clip(-BEND * skewness, -MOST_BEND, MOST_BEND)
        skewed, weights = self._skewed(NODES[:, None]), WEIGHTS / WEIGHTS.sum()
        self._scale = sd / np.sqrt(weights @ np.square(skewed - weights @ skewed))
        self._centre = mean - self._scale * (weights @ skewed)

    @staticmethod
    def of(points: Floats) -> "Unskewing":
        mean, sd = points.mean(0), points.std(0) + 1e-300
        z = (points - mean) / sd
        return Unskewing(mean, sd, _shrunk((z * z * z).mean(0), 12 / len(z)))

    @staticmethod
    def of_nearly_standard(z: Floats, slopes: Floats) -> "Unskewing":
        """With the `slopes` of the log density, Stein's identities give moments that have almost no noise.

        A wall breaks them, so they are used only where they agree with the plain moments.
        """
        rest, squares = slopes + z, z * z
        mean = rest.mean(0)
        by_slopes = np.array([mean, 1 + (z * rest).mean(0), 3 * mean + ((squares - 1) * rest).mean(0)])
        plain = np.array([z.mean(0), squares.mean(0), (squares * z).mean(0)])
        agree = (np.abs(by_slopes - plain) < AGREEMENT * np.sqrt(np.array([[1], [2], [15]]) / len(z))).all(0)
        mean, second, third = np.where(agree & (rest.var(0) < 1), by_slopes, plain)
        variance = np.maximum(second - mean**2, 1e-6)
        return Unskewing(mean, np.sqrt(variance), (third - 3 * mean * variance - mean**3) / variance**1.5)

    def _skewed(self, normal: Floats) -> Floats:
        power = 1 + self._bend * np.sign(normal)
        return np.asarray(np.sign(normal) * np.expm1(np.log1p(power * np.abs(normal)) / power))

    def apply(self, points: Floats) -> tuple[Floats, Floats]:
        """And the log of the Jacobian."""
        z = (points - self._centre) / self._scale
        bend, logs = self._bend * np.sign(z), np.log1p(np.abs(z))
        return np.sign(z) * np.expm1((1 + bend) * logs) / (1 + bend), (bend * logs).sum(1) - np.log(self._scale).sum()

    def undo(self, normal: Floats) -> Floats:
        return np.asarray(self._centre + self._scale * self._skewed(normal))

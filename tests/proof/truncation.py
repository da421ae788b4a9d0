"""The oracle's T(,). Normals are worked in logs, since a small sd puts their bounds far out in a tail."""

import numpy as np
from scipy import special

from .laws import LAWS

REDRAWS, HALVINGS, FARTHEST = 6, 45, 1e4


def _normal_tails(lower, upper, mean, precision):
    """The log probabilities below both bounds, mirrored if that makes them smaller, and the mirror's sign."""
    a, b = (lower - mean) * np.sqrt(precision), (upper - mean) * np.sqrt(precision)
    sign = np.where(a > 0, -1.0, 1.0)
    return special.log_ndtr(np.minimum(sign * a, sign * b)), special.log_ndtr(np.maximum(sign * a, sign * b)), sign


def _tails(law, lower, upper, arguments):
    below = law.cdf(np.ceil(lower) - 1 if law.whole else lower, *arguments) if np.isfinite(lower).any() else 0.0
    return below, law.cdf(np.floor(upper) if law.whole else upper, *arguments) if np.isfinite(upper).any() else 1.0


def log_mass_between(law, lower, upper, arguments):
    if law is LAWS["dnorm"]:
        low, high, _ = _normal_tails(lower, upper, *arguments)
        return high + np.log(-np.expm1(low - high))
    low, high = _tails(law, lower, upper, arguments)
    return np.log(high - low)


def _by_inversion(law, u, lower, upper, arguments):
    if law is LAWS["dnorm"]:
        low, high, sign = _normal_tails(lower, upper, *arguments)
        z = special.ndtri_exp(np.logaddexp(low + np.log(u), high + np.log1p(-u)))
        return np.clip(arguments[0] + sign * z / np.sqrt(arguments[1]), lower, upper)
    low, high = _tails(law, lower, upper, arguments)
    level, left, right = low + u * (high - low), np.maximum(lower, -FARTHEST), np.minimum(upper, FARTHEST)
    for _ in range(HALVINGS):
        middle = (left + right) / 2
        enough = law.cdf(np.floor(middle) if law.whole else middle, *arguments) >= level
        left, right = np.where(enough, left, middle), np.where(enough, middle, right)
    return np.round(right) if law.whole else right


def redrawn_between(law, rng, x, lower, upper, arguments):
    """Draws that fell outside are made again, and the few that keep doing so by inversion."""
    for attempt in range(REDRAWS + 1):
        if not (outside := np.flatnonzero((x < lower) | (x > upper))).size:
            break
        low, high, *some = (a[outside] if np.ndim(a) else a for a in (lower, upper, *arguments))
        if attempt < REDRAWS:
            x[outside] = law.draw(rng, outside.size, *some)
        else:
            x[outside] = _by_inversion(law, rng.random(outside.size), low, high, some)
    return x

"""Bridge sampling (Meng and Wong 1996), with the error of Frühwirth-Schnatter (2004)."""

import math
from typing import NamedTuple

import numpy as np

from pybugs.results.diagnostics import rank_diagnostics
from pybugs.runs.ensemble import Floats

MOST_STEPS = 200
LEAST_OVERLAP = 30.0  # effective draws that could have come from either side. With fewer, the error is itself unsure
MOST_RHAT, FEWEST_EFFECTIVE, MOST_JUDGED = 1.05, 100, 40


class Estimate(NamedTuple):
    """The log of an integral. An infinite `error` means that `value` is worthless."""

    value: float
    error: float
    method: str = "bridge sampling"


FAILED = Estimate(math.nan, math.inf)


class Bridge(NamedTuple):
    """The log ratio of two integrals. Its error is that of the mean of `upper` plus the mean of `lower`."""

    value: float
    upper: Floats
    lower: Floats


def effective_draws(values: Floats) -> float:
    """Of (chains, draws)."""
    return float(min(rank_diagnostics(values[None]).ess_bulk[0], values.size))


def variance_of_mean(values: Floats) -> float:
    """Of (chains, draws), or of a row of independent draws."""
    return float(values.var() / (values.size if values.ndim == 1 else effective_draws(values)))


def have_mixed(draws: Floats) -> bool:
    """For (chains, draws, leaves), judged by the leaves that move most slowly."""
    with np.errstate(all="ignore"):
        pace = np.square(np.diff(draws, axis=1)).mean((0, 1)) / draws.var((0, 1))
    slowest = np.moveaxis(draws[..., np.argsort(pace)[:MOST_JUDGED]], -1, 0)
    figures = rank_diagnostics(np.ascontiguousarray(slowest))
    return bool((figures.rhat < MOST_RHAT).all() and (figures.ess_bulk > FEWEST_EFFECTIVE).all())


def _logistic(x: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0.0, -x)))


def bridge(upper: Floats, lower: Floats) -> Bridge | None:
    """From the log of one density over another, at draws from the first and from the second.

    None if the two hardly overlap.
    """
    if not np.isfinite(upper).all():
        return None
    counts = [x.size if x.ndim == 1 else effective_draws(x) for x in (upper, lower)]
    value, odds = float(np.median(upper)), math.log(counts[0] / counts[1])
    for _ in range(MOST_STEPS):
        down, up = _logistic(value - upper - odds), _logistic(lower - value + odds)
        overlaps = counts[0] * down.mean(), counts[1] * up.mean()
        if not min(overlaps) > 0:
            return None
        value += (step := math.log(overlaps[1] / overlaps[0]))
        if abs(step) < 1e-6:
            break
    return Bridge(value, -down / down.mean(), up / up.mean()) if min(overlaps) > LEAST_OVERLAP else None


def error_of(span: Bridge) -> float:
    return math.sqrt(variance_of_mean(span.upper) + variance_of_mean(span.lower))

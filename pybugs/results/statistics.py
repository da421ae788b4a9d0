"""The figures of the table, by OpenBUGS's definitions, for a block of shape (nodes, chains, draws)."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pybugs.errors import UsageError
from pybugs.results.blocks import Array

SAFE_TO_SQUARE = 1e140


@lru_cache(maxsize=2)
def _batches(draws: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and sizes of batches of floor(sqrt(draws)). The last few take one more each, to leave none over."""
    size = math.isqrt(draws)
    count = draws // size
    batch = np.arange(count)
    starts = batch * size + np.maximum(batch - (count - draws % size), 0)
    return starts, np.diff(starts, append=draws)


def _moments(block: Array) -> Array:
    nodes, chains, draws = block.shape
    total, (starts, sizes) = chains * draws, _batches(draws)
    # Measured from one of its own draws, a constant node has an sd of exactly 0.
    origin = np.where(np.isfinite(block[:, 0, 0]), block[:, 0, 0], 0.0)
    centred = block - origin[:, None, None]
    sums = np.add.reduceat(centred, starts, axis=2)
    mean = sums.sum(axis=(1, 2)) / total
    spread = ((sums / sizes - mean[:, None, None]) ** 2).sum(axis=(1, 2))
    error = np.sqrt(math.isqrt(draws) * spread / (chains * len(starts) - 1) / total)
    pooled = centred.reshape(nodes, total)
    pooled -= mean[:, None]
    return np.array([origin + mean, np.sqrt(np.einsum("ij,ij->i", pooled, pooled) / total), error])


def moments(block: Array) -> Array:
    """Rows of means, sds (dividing by the number of draws) and batch-means Monte Carlo errors."""
    with np.errstate(all="ignore"):
        found = _moments(block)
        extreme = ~((found[1] > 1 / SAFE_TO_SQUARE) & (found[1] < SAFE_TO_SQUARE))
        if extreme.any():
            scale = np.ldexp(0.5, np.frexp(np.abs(block[extreme]).max(axis=(1, 2)))[1])
            found[:, extreme] = _moments(block[extreme] / scale[:, None, None]) * scale
    return found


def _position(count: int, percent: float) -> int:
    # Rounding first keeps a product such as 1000 * 32.3 / 100 from falling just short of a whole number.
    return min(math.floor(round(count * percent / 100, 6)), count - 1)


def _select(pooled: Array, positions: list[int]) -> None:
    """Partition about each position. NumPy uses SIMD only when it is given one at a time."""
    if positions:
        middle = len(positions) // 2
        at = positions[middle]
        pooled.partition(at, axis=1)
        _select(pooled[:, :at], positions[:middle])
        _select(pooled[:, at + 1 :], [p - at - 1 for p in positions[middle + 1 :]])


def _shortest(ordered: Array, level: float) -> list[Array]:
    count = ordered.shape[1]
    span = _position(count, level)
    lower, upper = ordered[:, : count - span], ordered[:, span:]
    with np.errstate(invalid="ignore", over="ignore"):
        best = np.where(upper == lower, 0.0, upper - lower).argmin(axis=1)
    return [end[np.arange(len(ordered)), best] for end in (lower, upper)]


def order_statistics(block: Array, percents: Sequence[float], hpd_levels: Sequence[float] = ()) -> Array:
    """A row for each percentile, then two for the ends of each shortest interval. The block is reordered."""
    pooled = block.reshape(len(block), -1)
    undefined = np.isnan(pooled.min(axis=1))
    positions = [_position(pooled.shape[1], percent) for percent in percents]
    if hpd_levels:
        pooled.sort(axis=1)
    else:
        _select(pooled, sorted(set(positions)))
    rows = [pooled[:, at] for at in positions] + [end for level in hpd_levels for end in _shortest(pooled, level)]
    return np.where(undefined, np.nan, np.reshape(rows, (len(rows), len(block))))


def percentages(given: float | Sequence[float] | None, what: str, level: bool = False) -> list[float]:
    """Checked percentiles or, with `level`, the levels of credible sets."""
    try:
        numbers = [] if given is None else [float(p) for p in np.atleast_1d(given)]
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be given in percent, as numbers, not as {given!r}") from None
    for number in numbers:
        if not (0 < number < 100 if level else 0 <= number <= 100):
            raise UsageError(f"{what} must lie between 0 and 100 percent, and {number:g} does not")
    if numbers and 0 < max(numbers) < 1 and (level or max(numbers) >= 0.5):
        raise UsageError(
            f"{what} must be given in percent, and {max(numbers):g} looks like a fraction",
            advice=f"Write {100 * max(numbers):g} for {max(numbers):.4g} of the draws.",
        )
    return list(dict.fromkeys(numbers))


def set_ends(level: float, kind: str) -> tuple[list[float], list[float]]:
    """The arguments with which `order_statistics` gives the ends of a credible set."""
    if kind not in ("equal", "hpd"):
        raise UsageError(f'the kind of a credible set is "equal" or "hpd", not {kind!r}')
    (level,) = percentages([level], "the level of a credible set", level=True)
    return ([], [level]) if kind == "hpd" else ([50 - level / 2, 50 + level / 2], [])

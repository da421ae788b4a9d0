"""Rank-normalised split R-hat, and bulk and tail effective sample sizes (Vehtari et al. 2021)."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pybugs.native.jit import Floats, Longs, as_longs, inline, kernel, reduction
from pybugs.results.blocks import Array, blocks

FEWEST_DRAWS = 4
TAIL = 0.05
# Beyond this many lags, a Fourier transform costs less than summing each lag.
DIRECT_LAGS = 96
# Scores differ by far more than this, so a smaller variance is the rounding error of a mean.
ROUNDING = 1e-22
MOST_CACHED = 100_000  # draws


class Diagnostics(NamedTuple):
    rhat: Array
    ess_bulk: Array
    ess_tail: Array


@cache
def _normal_curve() -> tuple[Array, Array]:
    z = np.linspace(-7, 0, 4096)
    return np.array([math.erfc(-x * math.sqrt(0.5)) / 2 for x in z.tolist()]), z


def _normal_scores(count: int) -> Array:
    """Blom's scores of the ranks 1, 1.5, 2, ... count, to about six decimals."""
    lower = np.interp((np.arange(count) / 2 + 0.625) / (count + 0.25), *_normal_curve())
    return np.concatenate([lower, -lower[-2::-1]])


_few_normal_scores = lru_cache(maxsize=2)(_normal_scores)


@inline
def _distance(x: float, median: float) -> float:
    return 0.0 if x == median else abs(x - median)


@inline
def _spread_scores(out: Floats, keys: Floats, order: Longs, count: int, scores: Floats) -> None:
    """Give each draw the score of its rank, which tied draws share. `keys` are sorted."""
    first = 0
    for last in range(count):
        if last == count - 1 or keys[last + 1] != keys[last]:
            for k in range(first, last + 1):
                out[order[k]] = scores[first + last]
            first = last + 1


@reduction
def _lagged_product(x: Floats, chains: int, length: int, lag: int) -> float:
    total = 0.0
    for chain in range(chains):
        early, late = x + chain * length, x + (chain * length + lag)
        for k in range(length - lag):
            total += early[k] * late[k]
    return total / (chains * length)


@reduction
def _mean_above(x: Floats, length: int, origin: float) -> float:
    total = 0.0
    for k in range(length):
        total += x[k] - origin
    return total / length


@inline
def _centre(x: Floats, chains: int, length: int, means: Floats) -> tuple[float, float]:
    """Takes each chain's mean from it. Returns the variance within chains, and that of all the draws."""
    for chain in range(chains):
        own = x + chain * length
        means[chain] = mean = own[0] + _mean_above(own, length, own[0])
        for k in range(length):
            own[k] -= mean
    middle, between = means[0] + _mean_above(means, chains, means[0]), 0.0
    for chain in range(chains):
        between += (means[chain] - middle) * (means[chain] - middle)
    square = _lagged_product(x, chains, length, 0)
    within, total = square * length / (length - 1), square + between / (chains - 1)
    return within if within > ROUNDING else 0.0, total if total > ROUNDING else 0.0


@inline
def _transform(
    out: Floats, draws: Floats, orders: Longs, nodes: int, count: int, scores: Floats, work: Floats, merged: Longs
) -> None:
    """Four series for each node: its normal scores, two tail indicators, and the scores of |x - median|."""
    stride, keys, distances = nodes * count, work, work + count
    for node in range(nodes):
        x, order, bulk = draws + node * count, orders + node * count, out + node * count
        for k in range(count):
            keys[k] = x[order[k]]
        _spread_scores(bulk, keys, order, count, scores)
        low, high = keys[int((count - 1) * TAIL)], keys[int((count - 1) * (1 - TAIL))]
        for k in range(count):
            bulk[stride + k] = 1.0 if x[k] <= low else 0.0
            bulk[2 * stride + k] = 1.0 if x[k] <= high else 0.0
        # Walking outwards from the median sorts the distances from it.
        left, right = count // 2 - 1, count // 2
        median = keys[left] / 2 + keys[right] / 2
        median = median if median == median else 0.0
        for k in range(count):
            below, above = _distance(keys[max(left, 0)], median), _distance(keys[min(right, count - 1)], median)
            down = int((right >= count) | ((left >= 0) & (below <= above)))
            distances[k] = below if down else above
            merged[k] = order[right + down * (left - right)]
            left, right = left - down, right + 1 - down
        _spread_scores(bulk + 3 * stride, distances, merged, count, scores)


@kernel
def _centred_series(
    out: Floats,
    draws: Floats,
    orders: Longs,
    nodes: int,
    chains: int,
    length: int,
    scores: Floats,
    work: Floats,
    variances: Floats,
) -> int:
    """`variances` gets a row within chains and a row over all. `work` has three values for each draw of a node."""
    count, rows = chains * length, 4 * nodes
    _transform(out, draws, orders, nodes, count, scores, work, as_longs(work + 2 * count))
    for row in range(rows):
        variances[row], variances[rows + row] = _centre(out + row * count, chains, length, work)
    return 0


@kernel
def _autocorrelation_times(
    times: Floats,
    series: Floats,
    rows: int,
    chains: int,
    length: int,
    within: Floats,
    total: Floats,
    known: Floats,
    lags: int,
) -> int:
    """Geyer's initial monotone sequence estimate, or NaN where it needs over DIRECT_LAGS lags.

    Each row of `known` holds the first `lags` autocovariances: none of them, or all.
    """
    for row in range(rows):
        x, covariances = series + row * chains * length, known + row * lags
        time, ceiling, lag = -1.0, math.inf, 0
        while total[row] > 0:
            if lag >= DIRECT_LAGS and not lags:
                time = math.nan
                break
            even = covariances[lag] if lags else _lagged_product(x, chains, length, lag)
            odd = covariances[lag + 1] if lags else _lagged_product(x, chains, length, lag + 1)
            even = 1 - (within[row] - even) / total[row] if lag else 1.0
            pair = even + 1 - (within[row] - odd) / total[row]
            if pair <= 0 or lag >= length - 4:
                time += even if even > 0 or pair >= 0 else 0.0
                break
            ceiling = min(ceiling, pair)
            time, lag = time + 2 * ceiling, lag + 2
        times[row] = time if total[row] > 0 else 1.0
    return 0


def autocovariances(centred: Array) -> Array:
    """At every lag, averaged over the chains of (..., chains, draws)."""
    length = centred.shape[-1]
    step = 1 << max(length.bit_length() - 2, 0)
    size = step * next(k for k in (4, 5, 6, 8) if k * step >= 2 * length)
    spectrum = np.fft.rfft(centred, size)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=-2), size)[..., :length] / length


def _diagnose_block(halves: Array, scores: Array) -> Array:
    nodes, chains, length = halves.shape
    count = chains * length
    pooled = halves.reshape(nodes, count)
    series = np.empty((4 * nodes, chains, length))
    order = pooled.argsort(axis=1).astype(np.int64, copy=False)
    within, total = variances = np.empty((2, 4 * nodes))
    _centred_series(series, pooled, order, nodes, chains, length, scores, np.empty(3 * count), variances)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.where(total > 0, np.sqrt(total / within), 1.0).reshape(4, nodes)
    times = np.empty(3 * nodes)
    _autocorrelation_times(times, series, len(times), chains, length, within, total, times, 0)
    slow = np.flatnonzero(np.isnan(times))
    if len(slow):
        known, found = np.ascontiguousarray(autocovariances(series[slow])), np.empty(len(slow))
        _autocorrelation_times(found, series, len(slow), chains, length, within[slow], total[slow], known, length)
        times[slow] = found
    bulk, low, high = count / np.maximum(times, 1 / math.log10(count)).reshape(3, nodes)
    figures = [np.maximum(rhat[0], rhat[3]), bulk, np.minimum(low, high)]
    return np.where(np.isnan(pooled.min(axis=1)), np.nan, figures)


def rank_diagnostics(values: Array, rows: Sequence[int] | None = None) -> Diagnostics:
    """R-hat and effective sample sizes of the rows of (nodes, chains, draws).

    A constant node has R-hat 1 and as many effective draws as draws. A node with a NaN draw gets NaN, as do all
    nodes when chains are shorter than four draws.
    """
    nodes, chains, length = values.shape
    figures = np.full((3, nodes if rows is None else len(rows)), np.nan)
    if length >= FEWEST_DRAWS:
        half = length // 2
        scores = (_few_normal_scores if chains * length <= MOST_CACHED else _normal_scores)(2 * chains * half)
        for at, block in blocks(values, rows):
            even = np.delete(block, half, axis=2) if length % 2 else block
            figures[:, at] = _diagnose_block(np.ascontiguousarray(even).reshape(-1, 2 * chains, half), scores)
    return Diagnostics(*figures)

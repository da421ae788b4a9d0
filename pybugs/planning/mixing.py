"""How fast draws mix, on a scale that several samplers of one posterior share."""

from collections.abc import Sequence

import numpy as np

from pybugs.moves.move import Array

OFTEN = 40  # changes of value
NARROW = 4.0  # times less variance than another sampler found, which shows one that has not left its start


def effective_draws(seen: Array) -> Array:
    """For each column, by the sum of its autocorrelations while pairs of them fall and are positive (Geyer 1992)."""
    count = len(seen)
    power = np.square(np.abs(np.fft.rfft(seen - seen.mean(0), 2 * count, axis=0)))
    covariances = np.fft.irfft(power, axis=0)[: count // 2 * 2]
    pairs = (covariances / (covariances[0] + 1e-300)).reshape(count // 2, 2, -1).sum(1)
    times = 2 * np.minimum.accumulate(pairs).clip(min=0).sum(0) - 1
    return np.asarray(count / np.maximum(np.nan_to_num(times, nan=count), 1.0))  # NaN if a chain has overflowed


def compared(samples: Sequence[Array]) -> list[Array]:
    """Each sample's effective draws of each column. Where no sample varies, that is infinite."""
    quartiles = np.array([np.sort(seen, 0)[np.array([1, 2, 3]) * len(seen) // 4] for seen in samples])
    middle, width = np.median(quartiles[:, 1], 0), (quartiles[:, 2] - quartiles[:, 0]).max(0)
    # A bounded function, so that a heavy tail does not decide.
    bounded = [np.nan_to_num(np.tanh((seen - middle) / np.where(width > 0, 2 * width, 1.0))) for seen in samples]
    variances = np.array([seen.var(0) for seen in bounded])
    widest = variances.max(0)
    # A rare value may simply not have come up, unless another sampler met it often.
    changes = np.max([(seen[1:] != seen[:-1]).sum(0) for seen in samples], 0)
    sizes = []
    for seen, variance in zip(bounded, variances, strict=True):
        stuck = (NARROW * variance < widest) & ((width > 0) | (changes >= OFTEN))
        sizes.append(np.where(stuck, 1.0, np.where(variance > 1e-20, effective_draws(seen), np.inf)))
    return sizes

"""The course of a burn-in, and what a tuner is told of it."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pybugs.system.records import read_only

Array = NDArray[np.float64]


class Phase(IntEnum):
    ARRIVING = 0  # the chain may still be far from the posterior
    ARRIVED = 1
    FIRST_TRIAL = 2  # a move with several ways to work tries the cheapest
    SECOND_TRIAL = 3
    SETTLING = 4
    LAST_FIT = 5
    CHECKING = 6  # nothing is refitted after it, though rates may be set from what it shows


# Each window's phase, its share of the sweeps, and how fast kernels adapt in it.
Schedule = tuple[tuple[Phase, float, float], ...]
FIRST_SCHEDULE: Schedule = (
    *((Phase.ARRIVING, share, 1.0) for share in (0.01, 0.02, 0.03, 0.04)),
    (Phase.ARRIVED, 0.06, 0.85),
    (Phase.FIRST_TRIAL, 0.09, 0.7),
    (Phase.SECOND_TRIAL, 0.15, 0.55),
    (Phase.SETTLING, 0.2, 0.4),
    (Phase.LAST_FIT, 0.3, 0.25),
    (Phase.CHECKING, 0.1, 0.1),
)
# For a later burn-in, or one too short for the first.
SHORT_SCHEDULE: Schedule = (
    (Phase.SECOND_TRIAL, 0.1, 0.55),
    (Phase.SETTLING, 0.25, 0.4),
    (Phase.LAST_FIT, 0.5, 0.25),
    (Phase.CHECKING, 0.15, 0.1),
)
SHORTEST_FIRST = 200


@read_only
class Window:
    """A stretch of burn-in that has just ended."""

    sweeps: int
    phase: Phase
    cost: float  # of a whole sweep


class Tuner:
    """`traced` are the slots that it wants to see."""

    traced: NDArray[np.int32] = np.empty(0, np.int32)

    def begin(self, memory: Array) -> None:
        """Before the first sweep."""

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        """After each window, with a row of the traced slots for each of its sweeps, or every few."""


def autocorrelation_times(seen: Array) -> Array:
    """For each column, by batch means, and at least what its first autocorrelation implies."""
    centred = seen - seen.mean(0)
    variance = np.square(centred).mean(0)
    size = max(1, int(np.sqrt(len(seen))))
    batches = centred[: len(seen) // size * size].reshape(-1, size, seen.shape[1]).mean(1)
    with np.errstate(all="ignore"):
        first = (centred[1:] * centred[:-1]).mean(0) / variance
        # Batch means are noisy, so they count only where they are clearly the larger.
        times = np.maximum((1 + first) / (1 - first), 0.6 * size * np.square(batches).mean(0) / variance)
    return np.clip(np.nan_to_num(times, nan=len(seen)), 1.0, len(seen))

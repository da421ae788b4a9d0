"""The course of a burn-in, and what a tuner is told of it."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from pybugs.moves.kernels.tuning import column_jumps, column_times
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
    thrifty: bool = False  # burn-in is a large part of the job, so its sweeps should cost no more than later ones


class Tuner:
    """`traced` are the slots that it wants to see."""

    traced: NDArray[np.int32] = np.empty(0, np.int32)

    def begin(self, memory: Array) -> None:
        """Before the first sweep."""

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        """After each window, with a row of the traced slots for each of its sweeps, or every few."""


def autocorrelation_times(seen: Array) -> Array:
    """For each column, by batch means, and at least what its first autocorrelation implies."""
    rows, columns = seen.shape
    times = np.empty(columns)
    column_times(np.ascontiguousarray(seen, np.float64), rows, columns, np.zeros((4, columns)), times)
    return times


def squared_jumps(seen: Array) -> tuple[Array, Array]:
    """For each column, its mean, and the autocorrelation time that it implies, or 0 if the column never moved."""
    work = np.zeros((3, seen.shape[1]))
    column_jumps(np.ascontiguousarray(seen, np.float64), *seen.shape, work)
    return work[0], work[1]

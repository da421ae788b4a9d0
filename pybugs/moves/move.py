"""What every move has. A move is shared by all chains, so all that it learns lives in their memories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes
from pybugs.engine.instructions import Tape, at_rate
from pybugs.engine.layout import Layout

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Window:
    """A stretch of burn-in. After the last one, with none `remaining`, a move should not refit."""

    sweeps: int
    remaining: int
    cost: float  # of a whole sweep


class Move:
    """A tape that leaves the posterior as it is. `inner` are the moves whose tapes it runs.

    A `fresh` move draws its leaves from their conditional distribution, whatever their present values.
    """

    NOTHING = Tape()
    learns = fresh = False

    def __init__(self, leaves: Nodes, how: str, tape: Tape, inner: tuple["Move", ...] = ()) -> None:
        self.leaves, self.how, self.tape, self.inner = leaves, how, tape, inner
        self.traced = np.empty(0, np.int32)  # the slots that `learn` wants to see
        self.remembered: list[int] = []  # the slots to clear if anything but the sweep changes the leaves

    def begin(self, memory: Array) -> None:
        """Before the first sweep."""

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        """After each window of burn-in, with a row of the traced slots for each of its sweeps, or every few."""

    def family(self) -> list["Move"]:
        """This move and all inside it, innermost first."""
        return [*(member for move in self.inner for member in move.family()), self]


class Paced(Move):
    """Moves that run some number of times a sweep, which may be a fraction."""

    def __init__(self, layout: Layout, moves: list[Move], rate: float) -> None:
        self.once = Tape.joining(*(move.tape for move in moves))
        self.pace = layout.reserve(2, [rate, 0.0])
        tape = Tape.calling(at_rate, None, self.pace, self.once.words, kept=(self.once,), cost=rate * self.once.cost)
        super().__init__(np.empty(0, np.int32), "", tape, tuple(moves))

    def set_rate(self, memory: Array, rate: float) -> None:
        memory[self.pace] = rate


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

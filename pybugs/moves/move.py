"""A compiled step. It is shared by all chains, so all that it learns and counts lives in their memories."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes
from pybugs.engine.instructions import Tape, at_rate
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.tuning.phases import Tuner

Array = NDArray[np.float64]


class Move:
    """A tape that leaves the posterior as it is. `inner` are the moves whose tapes it runs.

    It `adapts` if its kernel changes its own steps during burn-in. A `tuner` does so between windows of it.
    """

    NOTHING = Tape()
    kind = ""
    adapts = False
    fitting_cost = 0.0  # rough nanoseconds that tuning it takes in a first burn-in, besides the sweeps
    tuner: Tuner | None = None
    tally: Slots | None = None

    def __init__(self, leaves: Nodes, tape: Tape, inner: tuple["Move", ...] = ()) -> None:
        self.leaves, self.tape, self.inner = leaves, tape, inner
        self.remembered: list[int] = []  # the slots to clear if anything but the sweep changes the leaves

    def work(self, memory: Array) -> float:
        """Nanoseconds for each sweep, as it is now tuned. They are counted, never timed."""
        return self.tape.cost

    def share_leaves(self, carried: bool) -> None:
        """Another move changes them too, so that nothing can be remembered from one sweep to the next.

        If they are all `carried`, that one takes a block along with them, and does most of the work.
        """

    def family(self) -> list["Move"]:
        """This move and all inside it, innermost first."""
        return [*(member for move in self.inner for member in move.family()), self]


class Enclosing(Move):
    """Its tape runs each of its inner moves once, and its work follows their tuning."""

    def work(self, memory: Array) -> float:
        return self.tape.cost + sum(move.work(memory) - move.tape.cost for move in self.inner)


class Paced(Move):
    """Moves that run some number of times a sweep, which may be a fraction."""

    def __init__(self, layout: Layout, moves: list[Move], rate: float) -> None:
        self.once = Tape.joining(*(move.tape for move in moves))
        self.pace = layout.reserve(2, [rate, 0.0])
        tape = Tape.calling(at_rate, None, self.pace, self.once.words, kept=(self.once,), cost=rate * self.once.cost)
        super().__init__(np.empty(0, np.int32), tape, tuple(moves))

    def rate(self, memory: Array) -> float:
        return float(memory[self.pace])

    def set_rate(self, memory: Array, rate: float) -> None:
        memory[self.pace] = rate

    def work(self, memory: Array) -> float:
        return self.rate(memory) * sum(move.work(memory) for move in self.inner)

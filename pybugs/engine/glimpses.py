"""A chain's whole state at some evenly spaced draws, for the checks that need more than the monitored nodes.

They are kept in the chain's own memory. When the room is full, every other one is dropped and the gap doubles.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes
from pybugs.engine.layout import Layout
from pybugs.native.jit import Ints, Memory, Own, Record, inline, record

WAITED, GAP, KEPT, COUNTS = range(4)
MOST_GLIMPSES, FEWEST_GLIMPSES, MOST_VALUES = 512, 4, 100_000


class Album(NamedTuple):
    room: int
    size: int
    slots: Ints
    counts: Own
    rows: Own


@inline
def count_draw(v: Memory, a: Album) -> None:
    a.counts[WAITED] += 1.0
    if a.counts[WAITED] >= a.counts[GAP]:
        kept = int(a.counts[KEPT])
        for k in range(a.size):
            a.rows[kept * a.size + k] = v[a.slots[k]]
        a.counts[WAITED], a.counts[KEPT] = 0.0, kept + 1
        if kept + 1 == a.room:
            for row in range(a.room // 2):
                for k in range(a.size):
                    a.rows[row * a.size + k] = a.rows[(2 * row + 1) * a.size + k]
            a.counts[GAP], a.counts[KEPT] = 2.0 * a.counts[GAP], a.room // 2


class Glimpses:
    def __init__(self, layout: Layout, leaves: Nodes) -> None:
        self.slots = layout.slots(leaves)
        room = 2 * (min(max(MOST_VALUES // max(leaves.size, 1), FEWEST_GLIMPSES), MOST_GLIMPSES) // 2)
        self._counts, self._rows = layout.reserve(COUNTS, [0, 1, 0]), layout.reserve(room * leaves.size)
        fields = {"room": room, "size": leaves.size, "slots": self.slots, "counts": self._counts, "rows": self._rows}
        self.album = Record(record(Album, **fields))

    def of(self, memory: NDArray[np.float64]) -> NDArray[np.float64]:
        """A view, with a row for each glimpse."""
        kept = int(memory[self._counts + KEPT])
        return memory[self._rows : self._rows + kept * self.slots.size].reshape(kept, self.slots.size)

    def forget(self, memory: NDArray[np.float64]) -> None:
        memory[self._counts : self._counts + COUNTS] = 0, 1, 0

"""The plan of a chain's memory: one float64 array that holds its whole state."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, as_nodes
from pybugs.algebra.storage import untouched
from pybugs.engine.instructions import Tape
from pybugs.engine.weights import LINE, Shelf, aligned_zeros
from pybugs.native.random import STATE_SIZE

if TYPE_CHECKING:
    from pybugs.engine.crew import Crew

TUNING = STATE_SIZE  # the slot for how fast moves may adapt: at most 1, and 0 after burn-in
ALWAYS_ZERO = TUNING + 1
VECTOR_WIDTH = 4  # blocks are padded to this, so that vector loops need no remainder


class Slots(NamedTuple):
    """A named stretch of a chain's memory."""

    offset: int
    shape: tuple[int, ...]

    def of(self, memory: np.ndarray) -> np.ndarray:
        """A view."""
        return memory[self.offset : self.offset + math.prod(self.shape)].reshape(self.shape)


class Layout:
    is_one_strand = False

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.size = STATE_SIZE + VECTOR_WIDTH
        self.setup: list[Tape] = []  # run once on new memory, after the fixed leaves are set
        self.fixed = np.empty(0, np.int32)  # leaves that keep one value throughout a run
        self.crew: Crew | None = None  # for its tapes that run in tiles, if it has any
        self._contents: list[tuple[slice | Nodes, ArrayLike]] = []
        self._slot = np.empty(0, np.int32)

    def changing(self, nodes: ArrayLike) -> Nodes:
        """The leaves below some nodes that may change during a run."""
        leaves = self.graph.leaves_of(nodes)
        return leaves[~np.isin(leaves, self.fixed)] if self.fixed.size else leaves

    def reserve(self, size: int, contents: ArrayLike | None = None) -> int:
        offset = -(-self.size // LINE) * LINE if size >= 4 * LINE else self.size
        self.size = offset + -(-int(size) // VECTOR_WIDTH) * VECTOR_WIDTH + VECTOR_WIDTH
        if contents is not None:
            self.preset(slice(offset, offset + size), contents)
        return offset

    def shelf(self) -> Shelf:
        """For the weights of some tapes. It lasts as long as they do."""
        return Shelf()

    def named(self, *shape: int, contents: ArrayLike | None = None) -> Slots:
        return Slots(self.reserve(math.prod(shape), contents), shape)

    def preset(self, slots: slice | Nodes, contents: ArrayLike) -> None:
        self._contents.append((slots, contents))

    def slots(self, leaves: ArrayLike) -> Nodes:
        """Where leaves live. Those that have no place yet are put side by side."""
        leaves = np.asarray(leaves, np.int32)
        if (size := int(leaves.max(initial=-1)) + 1) > self._slot.size:
            known, self._slot = self._slot, untouched(2 * size, np.int32)
            self._slot[: known.size] = known
        if (new := as_nodes(leaves[self._slot[leaves] == 0])).size:
            self._slot[new] = self.reserve(new.size) + np.arange(new.size)
        return self._slot[leaves]

    def new_memory(self) -> np.ndarray:
        memory = aligned_zeros(self.size + VECTOR_WIDTH)
        for slots, contents in self._contents:
            memory[slots] = contents
        return memory


class StrandLayout(Layout):
    """For tapes that one thread runs, compiled from an excerpt of another layout's graph and working in its memory.

    `originals` has that graph's node for each of the excerpt's.
    """

    is_one_strand = True

    def __init__(self, excerpt: Graph, whole: Layout, originals: Nodes, shelf: Shelf) -> None:
        super().__init__(excerpt)
        self._whole, self._shelf, self.setup, self.crew = whole, shelf, whole.setup, whole.crew
        leaves = as_nodes(np.flatnonzero(excerpt.op[: originals.size] == store.LEAF))
        self._slot = np.zeros(originals.size, np.int32)
        self._slot[leaves] = whole.slots(originals[leaves])
        self.fixed = leaves[np.isin(originals[leaves], whole.fixed)]

    def reserve(self, size: int, contents: ArrayLike | None = None) -> int:
        return self._whole.reserve(size, contents)

    def preset(self, slots: slice | Nodes, contents: ArrayLike) -> None:
        self._whole.preset(slots, contents)

    def shelf(self) -> Shelf:
        return self._shelf

"""Evaluating nodes from Python, for starting values, checks and results."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra.graph import Graph, as_nodes
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, kernel
from pybugs.native.random import seed_memory


@kernel
def _evaluate(
    v: Memory, tape: Longs, rows: int, given: int, slots: Ints, values: Floats, wanted: int, results: Own, out: Floats
) -> int:
    for row in range(rows):
        for k in range(given):
            v[slots[k]] = values[row * given + k]
        run(v, tape)
        for k in range(wanted):
            out[row * wanted + k] = results[k]
    return 0


class Evaluator:
    """Nodes as a function of some leaves, compiled once. It belongs to one thread."""

    def __init__(
        self, graph: Graph, nodes: ArrayLike, leaves: ArrayLike = (), seed: np.random.SeedSequence | None = None
    ):
        layout = Layout(graph)
        self.shape = np.shape(nodes)
        self._slots = layout.slots(as_nodes(leaves))
        compiled = compile_tapes(layout, [nodes])
        self._tape, self._offset = compiled.body, compiled.offsets[0]
        self.cost = self._tape.cost
        self._memory = layout.new_memory()
        self.reseed(seed or np.random.SeedSequence(0))
        Tape.joining(*layout.setup)(self._memory)

    def reseed(self, seed: np.random.SeedSequence) -> None:
        seed_memory(self._memory, seed)

    def __call__(self, values: ArrayLike = ()) -> NDArray[np.float64]:
        """The leaves' values lie along the last axis. Any axes before it come first in the result too."""
        values = np.ascontiguousarray(values, np.float64)
        if values.shape[-1] != self._slots.size:
            raise ValueError(f"{self._slots.size} values are needed, not {values.shape[-1]}")
        rows, wanted = (math.prod(shape) for shape in (values.shape[:-1], self.shape))
        out = np.empty((*values.shape[:-1], *self.shape))
        _evaluate(
            self._memory, self._tape.words, rows, self._slots.size, self._slots, values, wanted, self._offset, out
        )
        return out

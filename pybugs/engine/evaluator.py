"""Evaluating nodes from Python, for starting values, checks and results."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra.expr import Expr
from pybugs.algebra.forks import excerpt
from pybugs.algebra.graph import Graph, Nodes, as_nodes
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout, StrandLayout
from pybugs.engine.rows import adding
from pybugs.engine.weights import Shelf
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, kernel
from pybugs.native.random import seed_memory

FEWEST_TO_SLICE = 200_000  # terms of a total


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
        self._tape, self._offset = self._compile(layout, nodes)
        self.cost = self._tape.cost
        self._memory = layout.new_memory()
        self.reseed(seed or np.random.SeedSequence(0))
        Tape.joining(*layout.setup)(self._memory)

    def _compile(self, layout: Layout, nodes: ArrayLike) -> tuple[Tape, int]:
        compiled = compile_tapes(layout, [nodes])
        return compiled.body, compiled.offsets[0]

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


class Total(Evaluator):
    """The sum of a vector. A long one is compiled a slice at a time, which takes far less memory."""

    def __init__(self, graph: Graph, summands: Expr, leaves: ArrayLike) -> None:
        self._strands: list[Nodes] = []
        if summands.size >= FEWEST_TO_SLICE and len(summands.terms) == 1:
            from pybugs.engine.tiles import roots_in_strands

            ((weights, nodes),), shape = summands.terms, summands.shape
            self._weights, self._nodes = np.broadcast_to(weights, shape), np.broadcast_to(nodes, shape)
            self._strands = roots_in_strands(graph, self._nodes)
        if self._strands:
            others = np.delete(np.arange(summands.size), np.concatenate(self._strands))
            rest = (Expr.of(graph, self._nodes[others]) * self._weights[others]).sum()
            rest += np.broadcast_to(summands.offset, summands.shape).sum()
        else:
            rest = summands.sum()
        super().__init__(graph, rest.nodes(graph), leaves)

    def _compile(self, layout: Layout, nodes: ArrayLike) -> tuple[Tape, int]:
        parts, shelf = [super()._compile(layout, nodes)], Shelf()
        if not self._strands:
            return parts[0]
        layout.graph.rest()
        while self._strands:
            places = self._strands.pop(0)
            graph, originals = excerpt(layout.graph, self._nodes[places])
            share = (Expr.of(graph, np.searchsorted(originals, self._nodes[places])) * self._weights[places]).sum()
            parts.append(super()._compile(StrandLayout(graph, layout, originals, shelf), share.nodes(graph)))
        (tapes, slots), out = zip(*parts, strict=True), layout.reserve(1)
        return Tape.joining(*tapes, adding(out, np.zeros(len(slots), np.int32), as_nodes(slots))), out

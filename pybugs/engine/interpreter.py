"""Evaluates nodes one by one, straight from the graph. For a few values of a large graph, that beats compiling it."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, Operations
from pybugs.algebra.storage import untouched
from pybugs.algebra.store import Store
from pybugs.native.jit import Bytes, Floats, jump, kernel, local_floats, local_longs


@kernel
def _interpret(g: Store, count: int, wanted: Bytes, values: Floats) -> int:
    operands, words = local_floats(16), local_longs(16)
    for node in range(count):
        if not wanted[node] or g.op[node] == store.LEAF:
            continue
        first, end = g.start[node], g.start[node + 1]
        if g.op[node] == store.CONSTANT:
            values[node] = g.lo[node]
        elif g.op[node] == store.LINEAR:
            total = 0.0
            for edge in range(first, end):
                total += g.weight[edge] * values[g.arg[edge]]
            values[node] = total
        else:
            words[0], words[1] = 1, 0
            for k in range(end - first):
                operands[k + 1], words[k + 2] = values[g.arg[first + k]], k + 1
            jump(g.kernels[g.op[node]], operands, words)
            values[node] = operands[0]
    return 0


class Interpreter:
    """Nodes as a function of some leaves. It is `able` if they need only sums and functions of single numbers."""

    def __init__(self, graph: Graph, nodes: Nodes, leaves: Nodes) -> None:
        self._graph, self._nodes, self._leaves, self._wanted = graph, nodes, leaves, graph.below(nodes)
        present = np.zeros(Operations.kernels.size, bool)
        present[graph.op[: self._wanted.size][self._wanted.view(bool)]] = True
        self._ops = [op for op in np.flatnonzero(present).tolist() if op > store.LINEAR]
        self.able = bool((Operations.treatment[self._ops] == store.FOLDS).all())

    def __call__(self, state: NDArray[np.float64]) -> NDArray[np.float64]:
        for op in self._ops:
            Operations.load(op)
        values = untouched(self._wanted.size, np.float64)
        values[self._leaves] = state
        _interpret(self._graph.store, values.size, self._wanted, values)
        return values[self._nodes]

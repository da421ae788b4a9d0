"""When each node is computed: once a run, once an update, or with every value that a move tries; and in what order."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import MOST_OPERATIONS, Nodes, as_nodes
from pybugs.algebra.storage import untouched
from pybugs.algebra.store import Store
from pybugs.engine.layout import Layout
from pybugs.native.jit import Bytes, Ints, kernel

SETUP, PRELUDE, SHARED, OWN = range(4)  # the stages; output k's own is OWN + k


@kernel
def spread(g: Store, count: int, cone: Ints, stage: Bytes, users: Bytes, height: Ints) -> int:
    """Spread stages up from the leaves, and heights and the bits of the outputs that use each node down."""
    for k in range(count):
        node = cone[k]
        latest = SHARED if g.treatment[g.op[node]] == store.RANDOM else stage[node]
        for edge in range(g.start[node], g.start[node + 1]):
            latest = max(latest, stage[g.arg[edge]])
        stage[node] = latest
    for k in range(count - 1, -1, -1):
        node = cone[k]
        for edge in range(g.start[node], g.start[node + 1]):
            below = g.arg[edge]
            height[below] = max(height[below], height[node] + 1)
            users[below] |= users[node]
        if stage[node] == SHARED and g.op[node] != store.LEAF:
            for output in range(8):
                if users[node] == 1 << output:
                    stage[node] = OWN + output
    return 0


@kernel
def _find_forms(g: Store, count: int, nodes: Ints, form: Bytes) -> int:
    """A hash of each node's formula, whatever its leaves and constants, and however many alike terms a sum has."""
    for k in range(count):
        node = nodes[k]
        mixed, lowest, highest = 0, 255, 0
        for edge in range(g.start[node], g.start[node + 1]):
            below = form[g.arg[edge]]
            if below:
                mixed, lowest, highest = (mixed * 31 + below) & 0xFFFFFF, min(lowest, below), max(highest, below)
        if g.op[node] == store.LINEAR or g.op[node] == store.PACK:
            mixed = 256 * lowest + highest
        form[node] = 1 + (((mixed * 257 + g.op[node]) * 2654435761) >> 7) % 255
    return 0


class Schedule:
    """`nodes` are those that need an instruction. `stage`, `height` and `slot` are indexed by node."""

    def __init__(self, layout: Layout, outputs: list[Nodes], varying: ArrayLike | None, singly: bool = False) -> None:
        graph = layout.graph
        self.layout, self.outputs, self.stages = layout, outputs, OWN + len(outputs)
        cone = graph.cone(np.concatenate(outputs))
        if 2 * cone.size > len(graph):
            graph.rest()
        op = graph.op[cone]
        leaves, constants = cone[op == store.LEAF], cone[op == store.CONSTANT]
        self.stage, users = np.zeros((2, len(graph)), np.uint8)
        self.stage[leaves] = SHARED if varying is None else PRELUDE
        self.stage[layout.fixed] = SETUP
        self.stage[as_nodes(() if varying is None else varying)] = SHARED
        for k, nodes in enumerate(outputs):
            users[nodes] |= 1 << k
        self.height = untouched(len(graph), np.int32)
        spread(graph.store, cone.size, cone, self.stage, users, self.height)
        if singly:
            self.height[cone] = np.arange(cone.size, 0, -1)
        self.top = int(self.height.max()) + 1
        self.nodes, self.shelf = cone[op > store.LEAF], layout.shelf()
        self.slot = untouched(len(graph), np.int32)
        self.slot[leaves] = layout.slots(leaves)
        self.slot[constants] = layout.reserve(constants.size, graph.lo[constants]) + np.arange(constants.size)

    @cached_property
    def form(self) -> NDArray[np.uint8]:
        """By node. Those of one form mostly come from one plate, and find their operands side by side."""
        graph = self.layout.graph
        form = (graph.op[: len(graph)] == store.LEAF).view(np.uint8)
        _find_forms(graph.store, self.nodes.size, self.nodes, form)
        return form

    def key(self, stage: ArrayLike, height: ArrayLike) -> NDArray[np.int64]:
        """With its operation added, this orders an instruction: by stage, and then by falling height."""
        return (np.asarray(stage, np.int64) * (self.top + 2) + (self.top - np.asarray(height))) * MOST_OPERATIONS

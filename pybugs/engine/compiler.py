"""Compiles nodes to tapes. Nodes with one operation and one distance from the outputs become one instruction.

The work is split by how often it changes: once a run, once an update, or with every value that a move tries.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import MOST_OPERATIONS, Graph, Nodes, Operations, as_nodes, spans
from pybugs.algebra.store import Store
from pybugs.engine import instructions, sums
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import VECTOR_WIDTH, Layout
from pybugs.native.jit import Bytes, Ints, Kernel, address_of, kernel

SETUP, PRELUDE, SHARED, OWN = range(4)  # the stages; output k's own is OWN + k
IN_ORDER = store.LEAF  # stands for the sums that are added in order. A leaf has no instruction, so its number is free
DISPATCH_COST, EDGE_COST = 4.0, 0.6
MOST_EDGES_AT_ONCE = 500_000  # keeps temporary arrays small


@dataclass
class Compiled:
    """After `prelude`, `shared` and `own[k]` have run, output k stands at `offsets[k]`.

    Until a leaf outside the varying ones changes, the prelude need not run again.
    """

    prelude: Tape
    shared: Tape
    own: list[Tape]
    offsets: list[int]

    @property
    def body(self) -> Tape:
        return Tape.joining(self.shared, *self.own)


@kernel
def _schedule(g: Store, count: int, cone: Ints, stage: Bytes, users: Bytes, height: Ints) -> int:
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


def heights(graph: Graph, cone: Nodes) -> Nodes:
    """Indexed by node: the longest path up to a root of the cone."""
    height = np.zeros(len(graph), np.int32)
    _schedule(graph.store, cone.size, cone, *np.zeros((2, len(graph)), np.uint8), height)
    return height


def _runs(keys: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal keys starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]])) if keys.size else np.zeros(1, int)
    return edges[:-1], np.diff(edges)


def _padded(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.where(sizes > 1, -(-sizes // VECTOR_WIDTH) * VECTOR_WIDTH, sizes)


class _Compilation:
    """Instructions are collected as rows of words with a sort key: stage, then falling height, then operation."""

    def __init__(self, layout: Layout, outputs: list[Nodes], varying: ArrayLike | None, singly: bool = False) -> None:
        self.layout, self.graph = layout, layout.graph
        graph = self.graph
        cone = graph.cone(np.concatenate(outputs))
        op = graph.op[cone]
        leaves, constants = cone[op == store.LEAF], cone[op == store.CONSTANT]
        self.stage, users = np.zeros((2, len(graph)), np.uint8)
        self.stage[leaves] = SHARED if varying is None else PRELUDE
        self.stage[layout.fixed] = SETUP
        self.stage[as_nodes(() if varying is None else varying)] = SHARED
        for k, nodes in enumerate(outputs):
            users[nodes] |= 1 << k
        height = np.zeros(len(graph), np.int32)
        _schedule(graph.store, cone.size, cone, self.stage, users, height)
        if singly:
            height[cone] = np.arange(cone.size, 0, -1)
        self.top = int(height.max()) + 1

        nodes = cone[op > store.LEAF]
        keys = self._key(self.stage[nodes], height[nodes])
        keys += np.where(sums.need_order(graph, nodes), IN_ORDER, graph.op[nodes])
        order = np.argsort(keys, kind="stable")
        self.nodes, keys = nodes[order], keys[order]
        self.firsts, self.sizes = _runs(keys)
        self.keys = keys[self.firsts]
        self.ops = self.keys % MOST_OPERATIONS
        self.outs = self._reserve(_padded(self.sizes))
        self.slot = np.zeros(len(graph), np.int32)
        self.slot[self.nodes] = spans(self.outs, self.sizes)
        self.slot[leaves] = layout.slots(leaves)
        self.slot[constants] = layout.reserve(constants.size, graph.lo[constants]) + np.arange(constants.size)
        self.rows: list[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]] = []
        self.copies: list[tuple[NDArray[np.int64], Nodes, Nodes]] = []
        self.kept: list[object] = []
        self.placed: tuple[np.ndarray, ...] = ()  # each instruction's key, and its first word

    def _key(self, stage: ArrayLike, height: ArrayLike) -> NDArray[np.int64]:
        return (np.asarray(stage, np.int64) * (self.top + 2) + (self.top - np.asarray(height))) * MOST_OPERATIONS

    def _reserve(self, sizes: NDArray[np.intp]) -> NDArray[np.intp]:
        ends = np.cumsum(sizes)
        return self.layout.reserve(ends[-1] if ends.size else 0) + ends - sizes

    def _emit(self, keys: NDArray[np.int64], costs: ArrayLike, address: ArrayLike, *words: ArrayLike) -> None:
        rows = np.empty((keys.size, len(words) + 2), np.int64)
        for k, word in enumerate((address, len(words) + 2, *words)):
            rows[:, k] = word
        self.rows.append((keys, rows, DISPATCH_COST + np.asarray(costs, float)))

    def _copy(self, keys: NDArray[np.int64], targets: Nodes, sources: Nodes) -> None:
        """Copy just before the instructions with these keys, or earlier where the source is known earlier."""
        constant = self.graph.op[sources] == store.CONSTANT
        self.layout.preset(targets[constant], self.graph.lo[sources[constant]])
        keys, targets, sources = keys[~constant], targets[~constant], sources[~constant]
        stage = self.stage[sources]
        hoisted = self._key(stage, -1)
        keys = np.where((stage < SHARED) & (hoisted < keys), hoisted, keys - keys % MOST_OPERATIONS)
        self.copies.append((keys, targets, self.slot[sources]))

    def _members(self, groups: NDArray[np.intp]) -> Nodes:
        return self.nodes[spans(self.firsts[groups], self.sizes[groups])]

    def _side_by_side(self, keys: NDArray[np.int64], sizes: NDArray[np.intp], nodes: Nodes) -> NDArray[np.intp]:
        """An offset for each run of nodes: where it stands already, or else where it is copied to."""
        slots, firsts = self.slot[nodes], np.cumsum(sizes) - sizes
        offsets = slots[firsts].astype(np.intp)
        scattered = np.logical_or.reduceat(slots != spans(offsets, sizes), firsts)
        if scattered.any():
            counts = sizes[scattered]
            offsets[scattered] = self._reserve(_padded(counts))
            sources = nodes[np.repeat(scattered, sizes)]
            self._copy(np.repeat(keys[scattered], counts), spans(offsets[scattered], counts), sources)
        return offsets

    def _vectors(self, nodes: Nodes, lengths: NDArray[np.intp]) -> NDArray[np.intp]:
        """A vector node's value is the offset of its elements, which follow their count."""
        offsets = self._reserve(lengths + 1) + 1
        self.layout.preset(np.concatenate([self.slot[nodes], offsets - 1]), np.concatenate([offsets, lengths]))
        return offsets

    def emit_nodes(self) -> None:
        self._emit_packs()
        self._emit_sums()
        self._emit_rows(np.flatnonzero(self.ops == IN_ORDER), sums.in_order)
        self._emit_primitives()

    def _emit_packs(self) -> None:
        if (groups := np.flatnonzero(self.ops == store.PACK)).size:
            nodes = self._members(groups)
            widths = self.graph.widths(nodes).astype(np.intp)
            keys = np.repeat(np.repeat(self.keys[groups], self.sizes[groups]), widths)
            sources = self.graph.arg[spans(self.graph.start[nodes], widths)]
            self._copy(keys, spans(self._vectors(nodes, widths), widths), sources)

    def _sparse_rows(self, nodes: Nodes) -> tuple[Nodes, Nodes, NDArray[np.float64]]:
        widths = self.graph.widths(nodes)
        edges = spans(self.graph.start[nodes], widths)
        return as_nodes(np.append(0, np.cumsum(widths))), self.slot[self.graph.arg[edges]], self.graph.weight[edges]

    def _emit_sums(self) -> None:
        if not (groups := np.flatnonzero(self.ops == store.LINEAR)).size:
            return
        edge_counts = np.add.reduceat(self.graph.widths(self.nodes), self.firsts)
        plain = np.ones(self.ops.size, bool)
        for k in groups[edge_counts[groups] >= sums.FEWEST_EDGES]:
            nodes = self.nodes[self.firsts[k] :][: self.sizes[k]]
            cuts = np.flatnonzero(np.diff(np.cumsum(self.graph.widths(nodes)) // MOST_EDGES_AT_ONCE)) + 1
            for first, some in zip([0, *cuts], np.split(nodes, cuts), strict=True):
                tape = sums.fastest(self.outs[k] + first, *self._sparse_rows(some))
                self.kept.append(tape)
                self._emit(self.keys[[k]], [tape.cost], tape.words[0], *tape.words[2:-1])
            plain[k] = False
        self._emit_rows(groups[plain[groups]], sums.by_rows)

    def _emit_rows(self, groups: NDArray[np.intp], adder: Kernel) -> None:
        if groups.size:
            sizes, (starts, sources, weights) = self.sizes[groups], self._sparse_rows(self._members(groups))
            self.kept += [starts, sources, weights]
            firsts = np.cumsum(sizes) - sizes
            costs = sums.ROW_COST * sizes + sums.EDGE_COST * (starts[firsts + sizes] - starts[firsts])
            arrays = address_of(starts) + starts.itemsize * firsts, address_of(sources), address_of(weights)
            self._emit(self.keys[groups], costs, adder.address, sizes, self.outs[groups], *arrays)

    def _emit_primitives(self) -> None:
        graph = self.graph
        for op in sorted(set(self.ops[self.ops > store.PACK].tolist())):
            primitive, groups = Operations.primitives[op], np.flatnonzero(self.ops == op)
            nodes, sizes, keys = self._members(groups), self.sizes[groups], self.keys[groups]
            arity = len(primitive.operands)
            if primitive.fills:
                self._vectors(nodes, graph.lo[graph.argument(nodes, arity)].astype(np.intp))
            operands = [self._side_by_side(keys, sizes, graph.argument(nodes, k)) for k in range(arity)]
            counts = _padded(sizes) if primitive.vectorises else sizes
            costs = primitive.cost * np.maximum(counts, VECTOR_WIDTH if primitive.vectorises else 1)
            if primitive.link:
                self.kept.append(link := primitive.link(graph, nodes, self.layout.reserve))
                costs, operands = link.cost * counts, [*operands, *link.words[:-1]]
            self._emit(keys, costs, primitive.kernel.address, counts, self.outs[groups], *operands)

    def place_output(self, number: int, nodes: Nodes) -> int:
        if not nodes.size:
            return 0
        return int(self._side_by_side(self._key([OWN + number], -1), np.array([nodes.size]), nodes)[0])

    def _emit_copies(self) -> None:
        if self.copies:
            keys, targets, sources = (np.concatenate(parts) for parts in zip(*self.copies, strict=True))
            order = np.argsort(keys, kind="stable")
            pairs = np.stack([targets[order], sources[order]], 1).astype(np.int32)
            firsts, sizes = _runs(keys[order])
            self.kept.append(pairs)
            where = address_of(pairs) + 2 * pairs.itemsize * firsts
            self._emit(keys[order[firsts]], EDGE_COST * sizes, instructions.copy.address, sizes, where)

    def tapes(self, stages: int) -> list[Tape]:
        self._emit_copies()
        if not self.rows:
            return [Tape()] * stages
        keys, costs = (np.concatenate([part[k] for part in self.rows]) for k in (0, 2))
        words = np.concatenate([rows.reshape(-1) for _, rows, _ in self.rows])
        lengths = np.concatenate([rows[:, 1] for _, rows, _ in self.rows])
        order = np.argsort(keys, kind="stable")
        words = words[spans((np.cumsum(lengths) - lengths)[order], lengths[order])]
        self.placed = keys[order], np.cumsum(lengths[order]) - lengths[order]
        cuts = np.searchsorted(keys[order], self._key(np.arange(stages + 1), self.top))
        word_cuts, cost_cuts = (np.concatenate([[0], np.cumsum(x[order])])[cuts].tolist() for x in (lengths, costs))
        kept = tuple(self.kept)
        return [
            Tape(words[word_cuts[k] : word_cuts[k + 1]], kept, cost_cuts[k + 1] - cost_cuts[k]) for k in range(stages)
        ]


def compile_tapes(layout: Layout, outputs: Sequence[ArrayLike], varying: ArrayLike | None = None) -> Compiled:
    """Tapes for up to eight arrays of nodes. With `varying` None, every leaf varies and the prelude is empty."""
    flat = [as_nodes(nodes) for nodes in outputs]
    compilation = _Compilation(layout, flat, varying)
    compilation.emit_nodes()
    offsets = [compilation.place_output(k, nodes) for k, nodes in enumerate(flat)]
    setup, prelude, shared, *own = compilation.tapes(OWN + len(flat))
    layout.setup.append(setup)
    return Compiled(prelude, shared, own, offsets)


def compile_singly(layout: Layout, roots: Nodes, varying: Nodes) -> tuple[Tape, Tape, Nodes, Nodes, Nodes]:
    """An instruction for each node, so that a move can rerun only those that one leaf affects.

    Returns the prelude, the body, the body's nodes, the word at which each one's instruction starts, and the
    slots of the roots.
    """
    compilation = _Compilation(layout, [roots], varying, singly=True)
    compilation.emit_nodes()
    setup, prelude, _, body = compilation.tapes(OWN + 1)
    layout.setup.append(setup)
    keys, starts = compilation.placed
    in_body = compilation.stage[compilation.nodes] == OWN
    own_keys = compilation.keys[in_body]
    starts = starts[np.searchsorted(keys, own_keys - own_keys % MOST_OPERATIONS)]
    before = setup.words.size + prelude.words.size - 2
    return prelude, body, compilation.nodes[in_body], as_nodes(starts - before), compilation.slot[roots]


def assignment(layout: Layout, leaves: ArrayLike, values: ArrayLike) -> Tape:
    """A tape that computes all the values and then stores them in the leaves."""
    compiled, targets = compile_tapes(layout, [values]), layout.slots(as_nodes(leaves))
    pairs = np.stack([targets, compiled.offsets[0] + np.arange(targets.size)], 1).astype(np.int32)
    cost = DISPATCH_COST + EDGE_COST * targets.size
    return compiled.body + Tape.calling(instructions.copy, None, targets.size, pairs, cost=cost)

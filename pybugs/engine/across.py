"""A tape that computes many draws at once, with each node's values side by side.

A long recursion, such as a cohort's trace, has few nodes at each step, so an ordinary tape spends its time in gathering
them. Across draws there is nothing to gather, and every sum is still added from the left.
"""

import numpy as np

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, Operations, as_nodes, spans
from pybugs.algebra.scalars import multiply
from pybugs.engine import instructions
from pybugs.engine.compiler import heights
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.native.jit import Floats, Ints, Memory, Own, address_of, kernel, local_floats

DRAWS = 16
MOST_HELD = 100_000  # inputs, results and elements of vectors, each of which takes room for every draw
MOST_NODES = 1_000_000
SHALLOWEST = 24  # in a shallower graph the plates are long enough by themselves
LEAST_GAIN = 4  # edges for each of those
INSTRUCTION_COST, EDGE_COST = 4.0, 1.5
KEPT = 1 << 30  # uses, for a place that is never taken over


@kernel
def _add(v: Memory, out: Own, count: int, pairs: Ints, weights: Floats) -> int:
    """Each term is a weight times the product of a pair."""
    totals = local_floats(16)
    for draw in range(DRAWS):
        totals[draw] = 0.0
    for k in range(count):
        a, b, weight = v + pairs[2 * k], v + pairs[2 * k + 1], weights[k]
        for draw in range(DRAWS):
            totals[draw] += weight * multiply(a[draw], b[draw])
    for draw in range(DRAWS):
        out[draw] = totals[draw]
    return 0


@kernel
def _allot(count: int, nodes: Ints, starts: Ints, operands: Ints, uses: Ints, free: Ints, place: Ints) -> int:
    """Each node takes a place that no later one needs, if there is any. Returns the number of places."""
    places = spare = 0
    for k in range(count):
        if spare:
            spare -= 1
            place[nodes[k]] = free[spare]
        else:
            place[nodes[k]], places = places, places + 1
        for at in range(starts[k], starts[k + 1]):
            uses[operands[at]] -= 1
            if not uses[operands[at]]:
                free[spare], spare = place[operands[at]], spare + 1
    return places


class Across:
    """The `inputs` are the leaves, the random nodes and what those need, as far as the results read them."""

    def __init__(self, graph: Graph, results: Nodes, noise: Nodes) -> None:
        self.graph, self.results = graph, results
        cone, early = graph.cone(results), graph.cone(noise)
        is_own = np.zeros(len(graph), bool)
        is_own[cone[graph.op[cone] > store.LEAF]], is_own[early] = True, False
        self.nodes = cone[is_own[cone]]
        self.uses = np.bincount(np.append(self._arguments(self.nodes), results), minlength=len(graph))
        read = cone[(self.uses[cone] > 0) & ~is_own[cone]]
        self.inputs, self.constants = read[graph.op[read] != store.CONSTANT], read[graph.op[read] == store.CONSTANT]
        ops = graph.op[self.nodes]
        self.kinds = {
            op: Operations.primitives[op] for op in np.flatnonzero(np.bincount(ops)).tolist() if op > store.PACK
        }
        self.lengths = np.where(ops == store.PACK, graph.widths(self.nodes), 0)
        for op, primitive in self.kinds.items():
            if primitive.fills:
                self.lengths[ops == op] = graph.lo[graph.argument(self.nodes[ops == op], len(primitive.operands))]
        self.is_vector = (ops == store.PACK) | (self.lengths > 0)
        self._held = early.size + self.inputs.size + results.size + int(self.lengths.sum())

    def _arguments(self, nodes: Nodes) -> Nodes:
        return np.asarray(self.graph.arg[spans(self.graph.start[nodes], self.graph.widths(nodes))])

    @property
    def pays(self) -> bool:
        small = self._held <= MOST_HELD and self.nodes.size <= MOST_NODES and self.inputs.size > 0
        plain = not any(primitive.link for primitive in self.kinds.values())
        return small and plain and int(self.graph.widths(self.nodes).sum()) > LEAST_GAIN * self._held

    def _in_order(self) -> tuple[Nodes, Nodes, Nodes]:
        """The nodes that get an instruction, where the edges of each start, and a pair of operands for each edge.

        A product that only one sum uses is that pair. Any other argument is paired with 1.
        """
        graph, nodes = self.graph, self.nodes
        terms, merged = self._arguments(nodes[graph.op[nodes] == store.LINEAR]), np.zeros(len(graph), bool)
        merged[nodes] = (graph.op[nodes] == store.MULTIPLY) & (self.uses[nodes] == 1)
        merged &= np.bincount(terms, minlength=len(graph)) > 0
        nodes = nodes[~merged[nodes]]
        nodes = nodes[np.argsort(-heights(graph, self.nodes)[nodes], kind="stable")]
        pairs = np.stack([arguments := self._arguments(nodes), np.full(arguments.size, store.ONE, np.int32)], 1)
        pairs[merged[arguments]] = self._arguments(arguments[merged[arguments]]).reshape(-1, 2)
        return nodes, as_nodes(np.append(0, np.cumsum(graph.widths(nodes)))), pairs

    def _slots(self, layout: Layout, given: int, nodes: Nodes, starts: Nodes, pairs: Nodes) -> Nodes:
        graph, vectors, constants = self.graph, self.nodes[self.is_vector], np.append(self.constants, store.ONE)
        uses, slot = as_nodes(np.bincount(pairs.reshape(-1), minlength=len(graph))), np.zeros(len(graph), np.int32)
        uses[np.concatenate([self.results, self.inputs, constants, vectors])] = KEPT
        room = _allot(nodes.size, nodes, 2 * starts, pairs, uses, np.empty(nodes.size, np.int32), slot)
        slot[nodes] = layout.reserve(room * DRAWS) + slot[nodes] * DRAWS
        slot[self.inputs] = given + DRAWS * np.arange(self.inputs.size)
        slot[constants] = layout.reserve(constants.size * DRAWS, graph.lo[constants].repeat(DRAWS))
        slot[constants] += DRAWS * np.arange(constants.size, dtype=np.int32)
        return slot

    def _vectors(self, layout: Layout, slot: Nodes) -> dict[int, np.ndarray]:
        """Gives each vector node its own slots, which hold the offsets of its elements in each draw."""
        vectors, lengths = self.nodes[self.is_vector], self.lengths[self.is_vector].repeat(DRAWS)
        ends = np.cumsum(lengths + 1)
        offsets = layout.reserve(ends[-1] if ends.size else 0) + ends - lengths
        layout.preset(as_nodes(offsets - 1), lengths)
        slot[vectors] = layout.reserve(offsets.size, offsets) + DRAWS * np.arange(vectors.size)
        return dict(zip(vectors.tolist(), offsets.reshape(-1, DRAWS), strict=True))

    def compile(self, layout: Layout, given: int) -> tuple[Tape, int]:
        """From the inputs, as (inputs, draws) at `given`, to the results, as (draws, results) at a new offset."""
        graph, draws = self.graph, np.arange(DRAWS)
        nodes, starts, pairs = self._in_order()
        slot = self._slots(layout, given, nodes, starts, pairs)
        vectors, ops, widths = self._vectors(layout, slot), graph.op[nodes], np.diff(starts)
        pairs, weights = slot[pairs], graph.weight[spans(graph.start[nodes], widths)]
        kept, cost = [pairs, weights], INSTRUCTION_COST * nodes.size + EDGE_COST * weights.size
        arity = max([3, *(len(primitive.operands) for primitive in self.kinds.values())])
        words = np.zeros((nodes.size, 4 + arity), np.int64)
        firsts = starts[:-1].astype(np.int64)
        lists = address_of(pairs) + 2 * pairs.itemsize * firsts, address_of(weights) + weights.itemsize * firsts
        words[:, 0], words[:, 1], words[:, 2:6] = _add.address, 4 + arity, np.stack([slot[nodes], widths, *lists], 1)
        for op, primitive in self.kinds.items():
            own, count = np.flatnonzero(ops == op), len(primitive.operands)
            words[own, 0], words[own, 2], words[own, 3] = primitive.kernel.address, DRAWS, slot[nodes[own]]
            words[own, 4 : 4 + count] = pairs[firsts[own, None] + np.arange(count), 0]
            cost += primitive.cost * DRAWS * own.size
        for k in np.flatnonzero(ops == store.PACK):
            sources = pairs[starts[k] : starts[k + 1], :1] + draws
            kept.append(moved := _moves(vectors[nodes[k]] + np.arange(widths[k])[:, None], sources))
            words[k, :4] = instructions.copy.address, 4 + arity, sources.size, address_of(moved)
        first, count = layout.reserve(DRAWS * self.results.size), DRAWS * self.results.size
        moved = _moves(first + np.arange(count), slot[self.results] + draws[:, None])
        storing = Tape.calling(instructions.copy, None, count, moved, cost=0.6 * count)
        return Tape(words.reshape(-1), tuple(kept), cost) + storing, first


def across(graph: Graph, results: Nodes, noise: Nodes) -> Across | None:
    """None where an ordinary tape does as well."""
    found = Across(graph, results, noise) if graph.depth[results].max(initial=0) >= SHALLOWEST else None
    return found if found and found.pays else None


def _moves(targets: np.ndarray, sources: np.ndarray) -> Nodes:
    return as_nodes(np.stack([targets.reshape(-1), sources.reshape(-1)], 1))

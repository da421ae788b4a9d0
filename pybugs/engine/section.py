"""The instructions for some nodes: one for all those with one operation and one distance from the outputs."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import MOST_OPERATIONS, Nodes, Operations, as_nodes, distinct, spans
from pybugs.engine import instructions, sums
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import VECTOR_WIDTH
from pybugs.engine.rows import Rows, by_rows, in_order, need_order, rows_cost
from pybugs.engine.schedule import OWN, SHARED, Schedule
from pybugs.engine.weights import Weights
from pybugs.native.jit import Kernel, address_of

IN_ORDER = store.LEAF  # stands for the sums that are added in order. A leaf has no instruction, so its number is free
DISPATCH_COST, EDGE_COST, STRETCH_COST = 4.0, 0.6, 0.15
FEWEST_TO_STRETCH, SHORTEST_STRETCH = 100, 15
FEWEST_OF_A_FORM, LONG, MOST_FORMS = 96, 200, 4


def runs_of(keys: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal keys starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]])) if keys.size else np.zeros(1, int)
    return edges[:-1], np.diff(edges)


def padded(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.where(sizes > 1, -(-sizes // VECTOR_WIDTH) * VECTOR_WIDTH, sizes)


def starts_of(widths: NDArray[np.integer]) -> Nodes:
    return as_nodes(np.append(0, np.cumsum(widths)))


def reserved(reserve: Callable[[int], int], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    ends = np.cumsum(sizes)
    return reserve(ends[-1] if ends.size else 0) + ends - sizes


def _few(changes: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Their places, unless there are too many to give each form an instruction."""
    return (places := np.flatnonzero(changes))[: places.size * (places.size < MOST_FORMS)]


class Section:
    """Instructions are collected as rows of words with a sort key. What the nodes read must have its slot by now."""

    most_edges = 1 << 17  # of the sums in one instruction, which keeps temporary arrays small

    def __init__(self, schedule: Schedule, nodes: Nodes) -> None:
        self.schedule, self.layout, self.graph = schedule, schedule.layout, schedule.layout.graph
        self.stage, self.slot = schedule.stage, schedule.slot
        keys = schedule.key(self.stage[nodes], schedule.height[nodes])
        keys += np.where(need_order(self.graph, nodes), IN_ORDER, self.graph.op[nodes])
        order = np.argsort(keys, kind="stable")
        self.nodes, keys = nodes[order], keys[order]
        self.firsts, self.sizes = runs_of(keys)
        if self.sizes.max(initial=0) > FEWEST_OF_A_FORM:
            self._sort_by_form()
        self.keys = keys[self.firsts]
        self.ops = self.keys % MOST_OPERATIONS
        self.outs = self._room_for_results()
        self.slot[self.nodes] = spans(self.outs, self.sizes)
        self.rows: list[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]] = []
        self.copies: list[tuple[NDArray[np.int64], Nodes, Nodes]] = []
        self.kept: list[object] = [schedule.shelf]
        self.weights = Weights(schedule.shelf)
        self.placed: tuple[np.ndarray, ...] = ()  # each instruction's key, and its first word
        self._emit_nodes()

    def _sort_by_form(self) -> None:
        """Each form that many nodes of an instruction have gets an instruction to itself."""
        firsts = [self.firsts]
        for k in np.flatnonzero(self.sizes > FEWEST_OF_A_FORM):
            nodes = self.nodes[self.firsts[k] :][: self.sizes[k]]
            if (counts := np.bincount(forms := self.schedule.form[nodes])).max() < nodes.size:
                forms *= counts[forms] >= FEWEST_OF_A_FORM
                nodes[:] = nodes[np.argsort(forms, kind="stable")]
                firsts.append(self.firsts[k] + np.cumsum(np.bincount(forms))[:-1])
        self.firsts = distinct(np.concatenate(firsts))
        self.sizes = np.diff(self.firsts, append=self.nodes.size)

    def _room_for_results(self) -> NDArray[np.intp]:
        return reserved(self.layout.reserve, padded(self.sizes))

    def _room_for_copies(self, counts: NDArray[np.intp], sources: Nodes) -> NDArray[np.intp]:
        return reserved(self.layout.reserve, padded(counts))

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
        hoisted = self.schedule.key(stage, -1)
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
            sources = nodes[np.repeat(scattered, sizes)]
            offsets[scattered] = self._room_for_copies(counts, sources)
            self._copy(np.repeat(keys[scattered], counts), spans(offsets[scattered], counts), sources)
        return offsets

    def _vectors(self, nodes: Nodes, lengths: NDArray[np.intp]) -> NDArray[np.intp]:
        """A vector node's value is the offset of its elements, which follow their count."""
        offsets = reserved(self.layout.reserve, lengths + 1) + 1
        self.layout.preset(np.concatenate([self.slot[nodes], offsets - 1]), np.concatenate([offsets, lengths]))
        return offsets

    def _emit_nodes(self) -> None:
        self._emit_packs()
        self._emit_sums()
        self._emit_rows(np.flatnonzero(self.ops == IN_ORDER), in_order, self._rows_in_graph)
        self._emit_primitives()

    def _emit_packs(self) -> None:
        if (groups := np.flatnonzero(self.ops == store.PACK)).size:
            nodes = self._members(groups)
            widths = self.graph.widths(nodes).astype(np.intp)
            keys = np.repeat(np.repeat(self.keys[groups], self.sizes[groups]), widths)
            sources = self.graph.arg[spans(self.graph.start[nodes], widths)]
            self._copy(keys, spans(self._vectors(nodes, widths), widths), sources)

    def _widths(self, nodes: Nodes) -> Nodes:
        return self.graph.widths(nodes)

    def _rows(self, nodes: Nodes) -> Rows:
        return self._rows_in_graph(nodes)

    def _rows_in_graph(self, nodes: Nodes) -> Rows:
        widths = self.graph.widths(nodes)
        edges = spans(self.graph.start[nodes], widths)
        return Rows(starts_of(widths), self.slot[self.graph.arg[edges]], self.graph.weight[edges])

    def _emit_tape(self, key: int, tape: Tape) -> None:
        """One of a single instruction."""
        self.kept.append(tape)
        self._emit(np.array([key]), [tape.cost], tape.words[0], *tape.words[2:-1])

    def _emit_pieces(self, key: int, pieces: list[Tape]) -> None:
        """Instructions that do not depend on one another."""
        for piece in pieces:
            self._emit_tape(key, piece)

    def _pieces(self, nodes: Nodes, widths: NDArray[np.integer]) -> Iterable[tuple[int, int]]:
        """Many sums, cut where they differ in form: the long from the short, and those of different statements."""
        ends, cuts = np.cumsum(widths), []
        if ends[-1] >= self.most_edges:
            cuts.append(np.flatnonzero(np.diff(ends // self.most_edges)))
        if (longest := widths.max()) >= LONG:
            cuts.append(_few(np.diff(4 * widths > longest)))
        return pairwise([0, *sorted({int(cut) + 1 for some in cuts for cut in some}), nodes.size])

    def _emit_sums(self) -> None:
        if not (groups := np.flatnonzero(self.ops == store.LINEAR)).size:
            return
        sizes, widths = self.sizes[groups], self._widths(self._members(groups))
        firsts = np.cumsum(sizes) - sizes
        big = np.add.reduceat(widths, firsts) >= sums.FEWEST_EDGES
        for k, start in zip(groups[big], firsts[big], strict=True):
            nodes = self.nodes[self.firsts[k] :][: self.sizes[k]]
            pieces = [
                sums.fastest(self.outs[k] + first, self._rows(nodes[first:end]), self.weights)
                for first, end in self._pieces(nodes, widths[start:][: nodes.size])
            ]
            self._emit_pieces(self.keys[k], pieces)
        self._emit_rows(groups[~big], by_rows, self._rows)

    def _emit_rows(self, groups: NDArray[np.intp], adder: Kernel, rows_of: Callable[[Nodes], Rows]) -> None:
        if groups.size:
            sizes, (starts, sources, weights) = self.sizes[groups], rows_of(self._members(groups))
            self.kept += [starts, sources, weights]
            firsts = np.cumsum(sizes) - sizes
            costs = rows_cost(sizes, starts[firsts + sizes] - starts[firsts])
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
            counts = padded(sizes) if primitive.vectorises else sizes
            costs = primitive.cost * np.maximum(counts, VECTOR_WIDTH if primitive.vectorises else 1)
            if primitive.link:
                self.kept.append(link := primitive.link(graph, nodes, self.layout.reserve))
                costs, operands = link.cost * counts, [*operands, *link.words[:-1]]
            self._emit(keys, costs, primitive.kernel.address, counts, self.outs[groups], *operands)

    def place_outputs(self) -> list[int]:
        """Where each stands, with its nodes side by side."""
        return [
            int(self._side_by_side(self.schedule.key([OWN + k], -1), np.array([nodes.size]), nodes)[0])
            if nodes.size
            else 0
            for k, nodes in enumerate(self.schedule.outputs)
        ]

    def _emit_list(self, kernel: Kernel, keys: NDArray[np.int64], entries: list[np.ndarray], costs: np.ndarray) -> None:
        """For each run of keys, an instruction that takes a count and so many rows of these columns."""
        table, (firsts, sizes) = np.stack(entries, 1).astype(np.int32), runs_of(keys)
        self.kept.append(table)
        where = address_of(table) + table.strides[0] * firsts
        self._emit(keys[firsts], np.add.reduceat(costs, firsts), kernel.address, sizes, where)

    def _emit_stretches(self, keys: NDArray[np.int64], targets: Nodes, sources: Nodes) -> NDArray[np.bool_]:
        """Copies to neighbouring slots, from one slot or from neighbouring ones. Returns which copies remain."""
        steps, remaining = np.diff(sources), np.ones(keys.size, bool)
        steps[(np.diff(targets) != 1) | (keys[1:] != keys[:-1]) | (steps > 1) | (steps < 0)] = -1
        firsts, sizes = runs_of(steps)
        if (long := (sizes >= SHORTEST_STRETCH) & (steps[firsts] >= 0)).any():
            firsts, sizes = firsts[long], sizes[long] + 1
            entries: list[np.ndarray] = [targets[firsts], sources[firsts], sizes, steps[firsts]]
            self._emit_list(instructions.copy_stretches, keys[firsts], entries, DISPATCH_COST + STRETCH_COST * sizes)
            remaining[spans(firsts, sizes)] = False
        return remaining

    def _emit_copies(self) -> None:
        if self.copies:
            keys, targets, sources = (np.concatenate(parts) for parts in zip(*self.copies, strict=True))
            chosen = np.argsort(keys, kind="stable")
            if keys.size >= FEWEST_TO_STRETCH:
                chosen = chosen[self._emit_stretches(keys[chosen], targets[chosen], sources[chosen])]
            if chosen.size:
                costs = np.full(chosen.size, EDGE_COST)
                self._emit_list(instructions.copy, keys[chosen], [targets[chosen], sources[chosen]], costs)

    def tapes(self) -> list[Tape]:
        """One for each stage."""
        stages = self.schedule.stages
        self._emit_copies()
        if not self.rows:
            return [Tape()] * stages
        keys, costs = (np.concatenate([part[k] for part in self.rows]) for k in (0, 2))
        words = np.concatenate([rows.reshape(-1) for _, rows, _ in self.rows])
        lengths = np.concatenate([rows[:, 1] for _, rows, _ in self.rows])
        order = np.argsort(keys, kind="stable")
        words = words[spans((np.cumsum(lengths) - lengths)[order], lengths[order])]
        self.placed = keys[order], np.cumsum(lengths[order]) - lengths[order]
        cuts = np.searchsorted(keys[order], self.schedule.key(np.arange(stages + 1), self.schedule.top))
        word_cuts, cost_cuts = (np.concatenate([[0], np.cumsum(x[order])])[cuts].tolist() for x in (lengths, costs))
        kept = tuple(self.kept)
        return [
            Tape(words[word_cuts[k] : word_cuts[k + 1]], kept, cost_cuts[k + 1] - cost_cuts[k]) for k in range(stages)
        ]

"""The expression graph as Python sees it: whole arrays of nodes are added, read and rewritten at once."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pybugs.algebra import store, traversal
from pybugs.algebra.storage import LARGE, MOST_OPERATIONS, Operations, Storage, untouched
from pybugs.native.jit import Kernel

__all__ = [
    "MOST_OPERATIONS",
    "CycleError",
    "Graph",
    "Nodes",
    "Operations",
    "as_nodes",
    "distinct",
    "listed",
    "row_starts",
    "spans",
]

Nodes = NDArray[np.int32]
STEPS_FOR_EACH_NODE = 40


class CycleError(Exception):
    """Leaves that are defined in terms of one another. Each depends on the next, and the last on the first."""

    def __init__(self, leaves: Nodes) -> None:
        self.leaves = leaves


def as_nodes(nodes: ArrayLike) -> Nodes:
    return np.ascontiguousarray(nodes, np.int32).reshape(-1)


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Sorted, without repeats. Plain `np.unique` is slower, and imports the whole of `numpy.ma`."""
    values = np.sort(values, axis=None)
    return values[np.append(True, values[1:] != values[:-1])[: values.size]]


def listed(marks: NDArray[np.uint8]) -> Nodes:
    """The places that are marked. `np.flatnonzero` would need three times the memory."""
    if marks.size <= LARGE:
        return np.flatnonzero(marks.view(bool)).astype(np.int32)
    nodes = untouched(int(np.count_nonzero(marks)) + 1, np.int32)
    traversal.list_marked(marks.size, marks, nodes)
    return nodes[:-1]


def spans(starts: NDArray[Any], counts: NDArray[Any], dtype: DTypeLike = np.int32) -> NDArray[Any]:
    """The ranges start, ..., start + count - 1, end to end."""
    shifts = (starts - (np.cumsum(counts) - counts)).astype(dtype)
    positions = np.repeat(shifts, counts)
    positions += np.arange(positions.size, dtype=dtype)
    return positions


def row_starts(rows: np.ndarray, count: int) -> Nodes:
    """Where each row's entries start, once they are sorted by row."""
    return as_nodes(np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=count))]))


class Graph(Storage):
    """Equal expressions are one node. While `writing` is set, new nodes keep the rounding of their operations."""

    def __init__(self) -> None:
        super().__init__()
        self.writing = False
        self.origin: Graph | None = None  # of a fork
        self.reserve(1 << 12, 1 << 14)
        self.constants(1.0)

    def freeze(self) -> None:
        self.frozen = len(self)

    @property
    def affordable_steps(self) -> int:
        """For a search that should take time in proportion to the graph."""
        return STEPS_FOR_EACH_NODE * len(self)

    def attempt(self, kernel: Kernel, *arguments: Any) -> int | None:
        """Run a kernel that adds nodes. None means that it lacked something, now supplied, and must run again."""
        if not self._counters[store.NODE_ROOM]:
            self.reserve(0, 0)
        result = kernel(self.store, *arguments)
        need = int(self._counters[store.NEEDS])
        if not need:
            return result
        self._counters[store.NEEDS] = 0
        if need == store.ROOM:
            nodes, _, node_room, edge_room = self._counters[:4].tolist()
            self.reserve(*((8, 0) if nodes + 2 > node_room else (0, edge_room - int(self._counters[store.EDGES]))))
        else:
            Operations.load(need)
        return None

    def add(self, op: int, starts: ArrayLike, args: ArrayLike, weights: ArrayLike = 1.0) -> Nodes:
        """One node for each row of arguments. Only CONSTANT, which has none, and LINEAR use the weights."""
        starts, args = as_nodes(starts), as_nodes(args)
        out = np.empty(starts.size - 1, np.int32)
        weights = np.ascontiguousarray(weights, np.float64)
        self.reserve(out.size, args.size)
        request = op + store.AS_WRITTEN * self.writing
        while self.attempt(traversal.add_rows, request, out.size, starts, args, weights, out) is None:
            pass
        return out

    def add_running(self, terms: Nodes) -> Nodes:
        """The running totals along the last axis."""
        flat, request = as_nodes(terms), store.LINEAR + store.AS_WRITTEN * self.writing
        out = np.empty_like(flat)
        self.reserve(out.size, 3 * out.size)
        while self.attempt(traversal.add_running, request, out.size, terms.shape[-1], flat, out) is None:
            pass
        return out.reshape(terms.shape)

    @contextmanager
    def as_written(self, writing: bool = True) -> Iterator[None]:
        """A sum becomes a node only when it is needed, so ask for an expression's nodes before leaving."""
        before, self.writing = self.writing, writing
        try:
            yield
        finally:
            self.writing = before

    def relax(self, roots: Nodes) -> Nodes:
        """The roots in the form that suits a density. What comparisons and subscripts see stays as written."""
        if not (self.traits[roots] & store.ABOVE_WRITTEN).any():
            return roots
        flat, stack = as_nodes(roots), np.empty(2 * len(self) + 2, np.int32)
        out, args = np.empty_like(flat), np.empty(self._counters[store.EDGES], np.int32)
        while self.attempt(traversal.relax, flat.size, flat, out, stack, args) is None:
            pass
        return out.reshape(roots.shape)

    def add_rows(self, op: int, args: NDArray[Any], weights: ArrayLike = 1.0) -> Nodes:
        """The same, for arguments along the last axis of an array."""
        count, width = math.prod(args.shape[:-1]), args.shape[-1]
        return self.add(op, np.arange(count + 1, dtype=np.int32) * width, args, weights).reshape(args.shape[:-1])

    def constants(self, values: ArrayLike) -> Nodes:
        values = np.asarray(values, np.float64)
        return self.add_rows(store.CONSTANT, np.empty((*values.shape, 0), np.int32), values)

    def leaves(
        self, count: int, lo: ArrayLike = -math.inf, hi: ArrayLike = math.inf, whole: ArrayLike = store.NOT_WHOLE
    ) -> Nodes:
        """New unknowns. Rules take the interval on trust, so whoever sets their values must keep to it."""
        self.reserve(count, 0)
        new = slice(len(self), len(self) + count)
        self.op[new], self.whole[new], self.lo[new], self.hi[new] = store.LEAF, whole, lo, hi
        # A leaf that may be whole stands in for a formula of which nothing is known.
        self.traits[new] = np.where(np.equal(whole, store.MAYBE_WHOLE), store.INFINITE, 0)
        self.start[new.start + 1 : new.stop + 1] = self._counters[store.EDGES]
        self._counters[store.NODES] += count
        return np.arange(new.start, new.stop, dtype=np.int32)

    def argument(self, nodes: Nodes, position: int) -> Nodes:
        return self.arg[self.start[nodes] + position]

    def widths(self, nodes: Nodes) -> Nodes:
        return self.start[nodes + 1] - self.start[nodes]

    def is_lumpy(self, nodes: Nodes) -> NDArray[np.bool_]:
        counts = (self.op[nodes] == store.LEAF) & (self.whole[nodes] == store.WHOLE)
        return np.asarray(counts | (self.traits[nodes] & store.LUMPY > 0))

    def substitute(self, roots: ArrayLike, old: ArrayLike, new: ArrayLike, linked: bool = False) -> Nodes:
        """The roots with `old` nodes replaced, simplified afresh.

        With `linked`, the replacements are rewritten too, so that old leaves may be defined by one another.
        """
        flat, size = as_nodes(roots), len(self)
        out, stack = np.empty_like(flat), np.empty(2 * size + 2, np.int32)
        args = np.empty(self._counters[store.EDGES], np.int32)
        while True:
            image, link = np.full(size, traversal.UNSEEN, np.int32), np.full(size if linked else 1, -1, np.int32)
            (link if linked else image)[as_nodes(old)] = as_nodes(new)
            cycle = self.attempt(traversal.rewrite, flat.size, flat, out, image, linked, link, stack, args)
            if cycle:
                path = stack[: 2 * cycle : 2]
                path = path[np.argmax(path == path[-1]) : -1]
                raise CycleError(path[link[path] >= 0])
            if cycle is not None:
                return out.reshape(np.shape(roots))

    def replicate(self, roots: Nodes, leaves: Nodes, copies: int, noise: ArrayLike = ()) -> tuple[Nodes, Nodes]:
        """A row of new leaves, and of the roots, for each copy. The random nodes in `noise` are made anew too."""
        lo, hi, whole = (np.tile(field[leaves], copies) for field in (self.lo, self.hi, self.whole))
        new, noise = self.leaves(copies * leaves.size, lo, hi, whole).reshape(copies, -1), as_nodes(noise)
        fresh = np.empty((copies, noise.size), np.int32)
        for op in distinct(ops := self.op[noise]):
            alike = noise[ops == op]
            args = self.arg[spans(self.start[alike], self.widths(alike))].reshape(alike.size, -1)
            fresh[:, ops == op] = self.add_rows(op, np.broadcast_to(args, (copies, *args.shape)))
        old = np.append(leaves, noise)
        return new, np.stack([self.substitute(roots, old, row) for row in np.hstack([new, fresh])])

    def marks(self, nodes: ArrayLike) -> NDArray[np.uint8]:
        """Indexed by node: 1 for these."""
        marked = np.zeros(len(self), np.uint8)
        marked[as_nodes(nodes)] = 1
        return marked

    def below(self, roots: ArrayLike) -> NDArray[np.uint8]:
        """Marks for the roots and all that they depend on."""
        traversal.reach(self.store, reached := self.marks(roots))
        return reached

    def between(self, roots: ArrayLike, nodes: ArrayLike) -> NDArray[np.uint8]:
        """Marks for what is both at or below the roots and at or above any of the nodes."""
        traversal.keep_above(self.store, marked := self.below(roots), self.marks(nodes))
        return marked

    def cone(self, roots: ArrayLike) -> Nodes:
        """The roots and all that they depend on, in order."""
        return listed(self.below(roots))

    def leaves_of(self, roots: ArrayLike) -> Nodes:
        return listed(self.below(roots) & (self.op[: len(self)] == store.LEAF))

    def highest(self, cone: Nodes, nodes: ArrayLike, labels: ArrayLike) -> Nodes:
        """Indexed by node: the highest label at or below each node of a cone, or -1."""
        label = np.full(len(self), -1, np.int32)
        label[as_nodes(nodes)] = labels
        traversal.raise_labels(self.store, cone.size, cone, label)
        return label

    def depends(self, roots: ArrayLike, nodes: ArrayLike) -> NDArray[np.bool_]:
        """Which roots depend on any of the nodes."""
        return self.between(roots, nodes)[np.asarray(roots, np.int32)] > 0

    def incidence(self, roots: Nodes, targets: Nodes, budget: float = math.inf) -> tuple[Nodes, Nodes] | None:
        """Each pair of a root and a target below it, as positions in the two arrays, ordered by root.

        None if finding them takes more than `budget` steps, as it may under a long recursion.
        """
        position = self.highest(self.cone(roots), targets, np.arange(targets.size))
        is_target = self.marks(targets)
        starts, stack, room = np.empty(roots.size + 1, np.int32), np.empty(len(self), np.int32), 8 * roots.size + 64
        while True:
            found, stamps = np.empty(room, np.int32), untouched(len(self), np.int32)
            steps = int(min(budget, 2**31 - 1))
            room = traversal.find_targets(
                self.store, roots.size, as_nodes(roots), position, is_target, stamps, stack, starts, found, room, steps
            )
            if room < 0:
                return None
            if room <= found.size:
                del position, stamps
                return np.repeat(np.arange(roots.size, dtype=np.int32), np.diff(starts)), found[:room]

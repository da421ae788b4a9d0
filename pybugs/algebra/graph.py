"""The expression graph as Python sees it: whole arrays of nodes are added, read and rewritten at once."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pybugs.algebra import interning, store, traversal
from pybugs.algebra.simplify import simplify
from pybugs.algebra.store import Store
from pybugs.native.jit import Kernel, Record
from pybugs.system.room import ALWAYS_FITS, BYTES_PER_NODE, require

Nodes = NDArray[np.int32]
MOST_OPERATIONS = 256
STEPS_FOR_EACH_NODE = 40
NODE_FIELDS = {
    "op": "u1",
    "whole": "u1",
    "wild": "u1",
    "traits": "u1",
    "start": "i4",
    "depth": "i4",
    "digest": "i4",
    "seen": "i4",
    "relaxed": "i4",
    "lo": "f8",
    "hi": "f8",
}
EDGE_FIELDS = {"arg": "i4", "weight": "f8"}


class Operations:
    """What the graph's kernels know of each operation. `Primitive` fills it in."""

    primitives: dict[int, Any] = {}  # noqa: RUF012
    kernels = np.zeros(MOST_OPERATIONS, np.int64)
    treatment = np.full(MOST_OPERATIONS, store.KEPT, np.uint8)
    whole = np.zeros(MOST_OPERATIONS, np.uint8)
    flat = np.zeros(MOST_OPERATIONS, np.uint8)
    lo = np.full(MOST_OPERATIONS, -math.inf)
    hi = np.full(MOST_OPERATIONS, math.inf)

    @classmethod
    def load(cls, op: int) -> None:
        cls.kernels[op] = cls.primitives[op].kernel.address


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


def spans(starts: NDArray[Any], counts: NDArray[Any], dtype: DTypeLike = np.int32) -> NDArray[Any]:
    """The ranges start, ..., start + count - 1, end to end."""
    shifts = (starts - (np.cumsum(counts) - counts)).astype(dtype)
    positions = np.repeat(shifts, counts)
    positions += np.arange(positions.size, dtype=dtype)
    return positions


def row_starts(rows: np.ndarray, count: int) -> Nodes:
    """Where each row's entries start, once they are sorted by row."""
    return as_nodes(np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=count))]))


class Column:
    """A field of every node or edge. Its array is replaced as the graph grows, so it is looked up at each use.

    In `graph.op[x.nodes(graph)]`, Python reads `graph.op` before the call that may add nodes.
    """

    __slots__ = ("array",)

    def __init__(self, dtype: str) -> None:
        self.array: NDArray[Any] = np.zeros(2, dtype)

    def __getitem__(self, index: Any) -> Any:
        return self.array[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        self.array[index] = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(x.array if isinstance(x, Column) else x for x in inputs), **options)


class Graph:
    """Equal expressions are one node. While `writing` is set, new nodes keep the rounding of their operations."""

    _checked_bytes = ALWAYS_FITS
    op: Column
    whole: Column
    wild: Column
    traits: Column
    start: Column
    depth: Column
    relaxed: Column
    lo: Column
    hi: Column
    arg: Column
    weight: Column

    def __init__(self) -> None:
        self._counters = np.array([1, 0, 0, 0, 0], np.int64)
        self.writing = False
        self.frozen = 0  # the nodes that forks copy, which nothing changes
        self.origin: Graph | None = None  # of a fork
        self.has_lent = False
        for name, dtype in (NODE_FIELDS | EDGE_FIELDS).items():
            setattr(self, name, Column(dtype))
        self.whole[store.ZERO] = store.WHOLE
        self.reserve(1 << 12, 1 << 14)
        self.constants(1.0)

    def __len__(self) -> int:
        return int(self._counters[store.NODES])

    def reserve(self, nodes: int, edges: int) -> None:
        """Make room for this many more."""
        used_nodes, used_edges, node_room, edge_room = self._counters[:4].tolist()
        self._check_memory(used_nodes + nodes, used_edges + edges)
        more_nodes, more_edges = used_nodes + nodes + 2 > node_room, used_edges + edges + 2 > edge_room
        if more_nodes:
            self._grow(NODE_FIELDS, store.NODE_ROOM, used_nodes + 1, used_nodes + nodes + 2)
            self._table = np.zeros(2 * self._counters[store.NODE_ROOM], np.int32)
        if more_edges:
            self._grow(EDGE_FIELDS, store.EDGE_ROOM, used_edges, used_edges + edges + 2)
        if more_nodes or more_edges:
            self._describe()
        if more_nodes:
            interning.rehash(self.store)

    def _describe(self) -> None:
        """To kernels."""
        arrays = [getattr(self, name).array for name in NODE_FIELDS | EDGE_FIELDS]
        known = [getattr(Operations, name) for name in ("kernels", "treatment", "whole", "flat", "lo", "hi")]
        fields: list[Any] = [
            0,
            interning.insert.address,
            simplify.address,
            self._counters,
            *arrays,
            self._table,
            *known,
        ]
        self.store = Record(Store(*fields))
        self.store.words[0] = self.store.address

    def lend_edges(self, other: "Graph") -> int:
        """Share the arrays of edges, which never change once written. Returns where the other's new ones may start.

        Each graph has room of its own in them, and moves to a copy if it outgrows that.
        """
        used = int(self._counters[store.EDGES])
        if self._counters[store.EDGE_ROOM] < 2.25 * used:
            self._grow(EDGE_FIELDS, store.EDGE_ROOM, used, used + used // 8)
        for name in EDGE_FIELDS:
            getattr(other, name).array = getattr(self, name).array
        room, own_room = self._counters[store.EDGE_ROOM], used + used // 4
        self._counters[store.EDGE_ROOM], other._counters[store.EDGE_ROOM], self.has_lent = own_room, room, True
        self._describe()
        other._describe()
        return own_room + 2

    def freeze(self) -> None:
        self.frozen = len(self)

    def end_at(self, size: int, rehash: bool = False) -> None:
        """Drop all later nodes. They entered the table last, so no search for an earlier one passes through them."""
        if size == len(self) and not rehash:
            return
        for name in NODE_FIELDS.keys() - {"start"}:
            getattr(self, name)[size : len(self)] = 0
        self._counters[[store.NODES, store.EDGES]] = size, self.start[size]
        relaxed = self.relaxed[:size]
        relaxed[relaxed > size] = 0
        self._table[self._table >= (0 if rehash else size)] = 0
        if rehash:
            interning.rehash(self.store)

    @property
    def affordable_steps(self) -> int:
        """For a search that should take time in proportion to the graph."""
        return STEPS_FOR_EACH_NODE * len(self)

    def _check_memory(self, nodes: int, edges: int) -> None:
        """Each time that a large graph has grown by an eighth, see that there is room for the work on it."""
        if (needed := BYTES_PER_NODE * (nodes + edges // 4)) > self._checked_bytes:
            require(needed)
            self._checked_bytes = needed * 1.125

    def _grow(self, fields: dict[str, str], counter: int, used: int, needed: int) -> None:
        if needed > 1 << 30:
            raise MemoryError("the expression graph outgrew its 32-bit indexes")
        # Untouched pages cost nothing, while a late copy would double the peak.
        self._counters[counter] = room = 1 << min(needed.bit_length() + (fields is EDGE_FIELDS), 30)
        self.__dict__.pop("store", None)  # so that each old array is freed as soon as it is copied
        for name, dtype in fields.items():
            column, larger = getattr(self, name), np.zeros(room + 2, dtype)
            if column[:used].any():
                larger[:used] = column[:used]
            column.array = larger

    def attempt(self, kernel: Kernel, *arguments: Any) -> int | None:
        """Run a kernel that adds nodes. None means that it lacked something, now supplied, and must run again."""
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
        out, stack, args = np.empty_like(flat), np.empty(2 * size + 2, np.int32), np.empty(size + 1, np.int32)
        widest = int(np.diff(self.start[: size + 1]).max())
        args = args if widest <= size else np.empty(widest, np.int32)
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

    def cone(self, roots: ArrayLike) -> Nodes:
        """The roots and all that they depend on, in order."""
        reached = np.zeros(len(self), np.uint8)
        reached[as_nodes(roots)] = 1
        traversal.reach(self.store, reached)
        return np.flatnonzero(reached.view(bool)).astype(np.int32)

    def leaves_of(self, roots: ArrayLike) -> Nodes:
        cone = self.cone(roots)
        return cone[self.op[cone] == store.LEAF]

    def highest(self, cone: Nodes, nodes: ArrayLike, labels: ArrayLike) -> Nodes:
        """Indexed by node: the highest label at or below each node of a cone, or -1."""
        label = np.full(len(self), -1, np.int32)
        label[as_nodes(nodes)] = labels
        traversal.raise_labels(self.store, cone.size, cone, label)
        return label

    def depends(self, roots: ArrayLike, nodes: ArrayLike) -> NDArray[np.bool_]:
        """Which roots depend on any of the nodes."""
        return self.highest(self.cone(roots), nodes, 0)[np.asarray(roots, np.int32)] == 0

    def incidence(self, roots: Nodes, targets: Nodes, budget: float = math.inf) -> tuple[Nodes, Nodes] | None:
        """Each pair of a root and a target below it, as positions in the two arrays, ordered by root.

        None if finding them takes more than `budget` steps, as it may under a long recursion.
        """
        position = self.highest(self.cone(roots), targets, np.arange(targets.size))
        is_target = np.zeros(len(self), np.uint8)
        is_target[targets] = 1
        starts, stack, room = np.empty(roots.size + 1, np.int32), np.empty(len(self), np.int32), 8 * roots.size + 64
        while True:
            found, stamps = np.empty(room, np.int32), np.zeros(len(self), np.int32)
            steps = int(min(budget, 2**31 - 1))
            room = traversal.find_targets(
                self.store, roots.size, as_nodes(roots), position, is_target, stamps, stack, starts, found, room, steps
            )
            if room < 0:
                return None
            if room <= found.size:
                return np.repeat(np.arange(roots.size, dtype=np.int32), np.diff(starts)), found[:room]

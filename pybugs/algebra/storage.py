"""The arrays that hold a graph: how they grow, and how a large graph shares them with a fork."""

import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pybugs.algebra import interning, store
from pybugs.algebra.simplify import simplify
from pybugs.algebra.store import Store
from pybugs.native.jit import Record
from pybugs.system.room import ALWAYS_FITS, BYTES_PER_NODE, require

MOST_OPERATIONS = 256
LARGE = 1 << 18  # nodes, from which memory matters more than the time to index them again
BEYOND_THE_HEAP = 1 << 25  # bytes. The C library may take less from its heap, which it then fills with zeros and keeps
NODE_FIELDS = {
    "op": "u1",
    "whole": "u1",
    "wild": "u1",
    "traits": "u1",
    "start": "i4",
    "depth": "i4",
    "relaxed": "i4",
    "lo": "f8",
    "hi": "f8",
}
EDGE_FIELDS = {"arg": "i4", "weight": "f8"}
_NOTHING = np.zeros(1, np.int32)


def untouched(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that, if they are many, take memory only where they are written, and give it back when they are dropped."""
    if size <= LARGE:
        return np.zeros(size, dtype)
    return np.zeros(max(size, BEYOND_THE_HEAP // np.dtype(dtype).itemsize), dtype)[:size]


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


class Column:
    """A field of every node or edge. Its array is replaced as the graph grows, so it is looked up at each use.

    In `graph.op[x.nodes(graph)]`, Python reads `graph.op` before the call that may add nodes.
    """

    __slots__ = ("array", "borrower")

    def __init__(self, dtype: str) -> None:
        self.array: NDArray[Any] = np.zeros(2, dtype)
        self.borrower: Storage | None = None  # its graph, while the array is another's

    def __getitem__(self, index: Any) -> Any:
        return self.array[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        if self.borrower is not None:
            self.borrower.before_writing(self, index)
        self.array[index] = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" and inputs[0] is self and self.borrower is not None:
            self.borrower.before_writing(self, inputs[1])
        return getattr(ufunc, method)(*(x.array if isinstance(x, Column) else x for x in inputs), **options)

    def move(self, used: int, size: int) -> None:
        moved = untouched(size, self.array.dtype)
        if self.array[:used].any():
            moved[:used] = self.array[:used]
        self.array, self.borrower = moved, None


class Storage:
    """Besides its columns it has an index, by which equal nodes are found. That is made again whenever it is full."""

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
        self._counters = np.zeros(store.COUNTERS, np.int64)
        self._counters[store.NODES] = 1
        self._capacity = 0  # how many nodes its own part of the columns can take
        self._gaps: list[tuple[int, int]] = []  # numbers that are kept for the graphs that it was forked from
        self._seen = self._table = _NOTHING
        self._has_lent = False
        self.frozen = 0  # the nodes that forks start from, which nothing changes
        for name, dtype in (NODE_FIELDS | EDGE_FIELDS).items():
            setattr(self, name, Column(dtype))
        self.whole[store.ZERO] = store.WHOLE

    def __len__(self) -> int:
        return int(self._counters[store.NODES])

    def reserve(self, nodes: int, edges: int) -> None:
        """Make room for this many more."""
        used_nodes, used_edges, node_room, edge_room = self._counters[:4].tolist()
        self._check_memory(used_nodes + nodes, used_edges + edges)
        nodes, edges = used_nodes + nodes + 2, used_edges + edges + 2
        if nodes > node_room:
            self._seen = self._table = _NOTHING
        if edges > edge_room:
            self._counters[store.EDGE_ROOM] = self._grow(EDGE_FIELDS, used_edges, edges)
        if nodes > self._capacity:
            self._capacity = self._grow(NODE_FIELDS, used_nodes + 1, nodes)
        if nodes > node_room:
            # A large graph that has been at rest is mostly complete.
            self._index(min(self._capacity, nodes + nodes // (8 if nodes > LARGE and not node_room else 1)))
        elif edges > edge_room:
            self._describe()

    def rest(self) -> None:
        """A large graph gives up its index until it next adds a node."""
        if len(self) > LARGE:
            self._drop_index()

    def _drop_index(self) -> None:
        self._seen = self._table = _NOTHING
        self._counters[store.NODE_ROOM] = 0
        self._describe()

    def _index(self, room: int) -> None:
        self.__dict__.pop("store", None)
        self._seen, self._table = untouched(room + 2, np.int32), untouched(room + room // 2 + 16, np.int32)
        self._counters[store.NODE_ROOM], self._counters[store.PLACES] = room, self._table.size
        self._counters[store.NODE_BITS] = (1 << room.bit_length()) - 1
        self._describe()
        first = store.ONE
        for end, resumed in (*self._gaps, (len(self), 0)):
            interning.rehash(self.store, first, end)
            first = resumed

    def _describe(self) -> None:
        """To kernels."""
        arrays = [getattr(self, name).array for name in NODE_FIELDS | EDGE_FIELDS]
        known = [getattr(Operations, name) for name in ("kernels", "treatment", "whole", "flat", "lo", "hi")]
        addresses = 0, interning.insert.address, simplify.address
        fields: list[Any] = [*addresses, self._counters, *arrays, self._seen, self._table, *known]
        self.store = Record(Store(*fields))
        self.store.words[0] = self.store.address

    def _check_memory(self, nodes: int, edges: int) -> None:
        """Each time that a large graph has grown by an eighth, see that there is room for the work on it."""
        if (needed := BYTES_PER_NODE * (nodes + edges // 4)) > self._checked_bytes:
            require(needed)
            self._checked_bytes = needed * 1.125

    def _grow(self, fields: dict[str, str], used: int, needed: int) -> int:
        """Returns the new room. Untouched pages cost nothing, while a late copy would double the peak."""
        if needed > 1 << 30:
            raise MemoryError("the expression graph outgrew its 32-bit indexes")
        room = 1 << min(needed.bit_length() + (fields is EDGE_FIELDS or needed > LARGE), 30)
        self.__dict__.pop("store", None)  # so that each old array is freed as soon as it is copied
        for name in fields:
            getattr(self, name).move(used, room + 2)
        return room

    def end_at(self, size: int) -> None:
        """Drop all later nodes. They entered the index last, so no search for an earlier one passes through them."""
        self.rest()
        if size == len(self):
            return
        for name in NODE_FIELDS.keys() - {"start"}:
            if (dropped := getattr(self, name)[size : len(self)]).any():
                dropped[:] = 0
        self._counters[[store.NODES, store.EDGES]] = size, self.start[size]
        relaxed = self.relaxed[:size]
        if relaxed.any():
            relaxed[relaxed > size] = 0
        self._table[self._table & int(self._counters[store.NODE_BITS]) >= size] = 0

    def take_frozen(self, origin: "Storage", with_gap: bool) -> None:
        """Start from another graph's frozen nodes, which keep their numbers.

        A gap follows them if asked for, so that the two graphs can share their arrays, each adding to a part of its
        own. One that outgrows its part moves to a copy.
        """
        self.frozen = nodes = origin.frozen
        first_node, first_edge = nodes, (edges := int(origin.start[nodes]))
        self._gaps = list(origin._gaps)
        if with_gap:
            first_node, first_edge = nodes + nodes // 16 + 64, edges + edges // 4 + 256
            self._gaps.append((nodes, first_node))
            origin.rest()
        if with_gap and origin._can_lend(first_node, first_edge):
            origin._lend(self, first_node, first_edge)
        else:
            sizes = dict.fromkeys(NODE_FIELDS, nodes) | dict.fromkeys(EDGE_FIELDS, edges) | {"start": nodes + 1}
            self.fill(first_node, {name: getattr(origin, name)[: sizes[name]] for name in sizes.keys() - {"relaxed"}})
        if (relaxed := origin.relaxed[:nodes]).any():
            self.relaxed[:nodes] = np.where(relaxed > nodes, 0, relaxed)

    def fill(self, nodes: int, fields: dict[str, NDArray[Any]]) -> None:
        """Make a new graph one of so many nodes, whose columns begin with these values."""
        edges = fields["arg"].size
        if nodes + 2 > self._capacity:
            self._capacity = self._grow(NODE_FIELDS, 0, nodes + 2)
        if edges + 2 > self._counters[store.EDGE_ROOM]:
            self._counters[store.EDGE_ROOM] = self._grow(EDGE_FIELDS, 0, edges + 2)
        for name, values in fields.items():
            getattr(self, name)[: values.size] = values
        self._end_with(nodes, edges)

    def _end_with(self, nodes: int, edges: int) -> None:
        self.start.array[nodes] = edges
        self._counters[[store.NODES, store.EDGES]] = nodes, edges
        self._drop_index()

    def _can_lend(self, first_node: int, first_edge: int) -> bool:
        return not self._has_lent and len(self) + 4 <= first_node and self._counters[store.EDGES] + 4 <= first_edge

    def _lend(self, other: "Storage", first_node: int, first_edge: int) -> None:
        if self._capacity < 1.25 * first_node:
            self._capacity = self._grow(NODE_FIELDS, len(self) + 1, first_node + first_node // 4)
        if self._counters[store.EDGE_ROOM] < 1.25 * first_edge:
            self._counters[store.EDGE_ROOM] = self._grow(EDGE_FIELDS, int(self._counters[store.EDGES]), first_edge)
        for name in (NODE_FIELDS | EDGE_FIELDS).keys() - {"relaxed"}:
            column = getattr(other, name)
            column.array, column.borrower = getattr(self, name).array, weakref.proxy(other)
        other.relaxed.move(0, self._capacity + 2)
        other._capacity, other._counters[store.EDGE_ROOM] = self._capacity, self._counters[store.EDGE_ROOM]
        self._capacity, self._counters[store.EDGE_ROOM], self._has_lent = first_node - 2, first_edge - 2, True
        self._drop_index()
        other._end_with(first_node, first_edge)

    def before_writing(self, column: Column, index: Any) -> None:
        """A fork that changes a frozen node, as by narrowing a leaf's interval, needs that column to itself."""
        first = index.start or 0 if isinstance(index, slice) else np.min(index, initial=len(self))
        if first < self._gaps[-1][1]:
            column.move(len(self) + 1, self._capacity + 2)
            self._describe()

"""A variable while the model is being unrolled: which of its cells are defined, by what, and their values so far."""

import math

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.errors import ModelError
from pybugs.graph.dag import UNDEFINED, Variable
from pybugs.graph.lanes import Integers, Lanes
from pybugs.graph.outline import Relation
from pybugs.graph.wording import element
from pybugs.read.syntax import Datum, Stochastic
from pybugs.system.records import read_only

Index = tuple[Integers, ...]
"""Cells of a table, from 0: an array for each axis. They broadcast to (lanes, ...the value's own axes)."""


class NotYet(Exception):
    """A shape or a constant is needed before its statement has been taken. `error` applies if it never can be."""

    def __init__(self, error: ModelError) -> None:
        self.error = error


@read_only
class Claim:
    """The cells that some lanes of a statement define. Each array of the index has the full shape."""

    relation: Relation
    lanes: Lanes
    index: Index

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index[0].shape

    @property
    def stochastic(self) -> bool:
        return isinstance(self.relation.statement, Stochastic)

    def take(self, rows: Integers | None) -> "Claim":
        if rows is None:
            return self
        return Claim(self.relation, self.lanes.take(rows), tuple(axis[rows] for axis in self.index))


class Table:
    """Values stay floats until a cell is not a constant, and are nodes from then on. A scalar has the shape (1,).

    A cell that is read before its statement has given it a value gets a stand-in: a leaf that is replaced later.
    """

    def __init__(self, graph: Graph, name: str, datum: Datum | None = None) -> None:
        self.graph, self.name, self.datum = graph, name, datum
        self.rank: int | None = None  # the number of subscripts, once known
        self.declared = False
        self.unplaced = 0  # statements whose cells are not yet known
        self.claims: list[Claim] = []
        self.values = np.empty(0)
        self.nodes: Nodes | None = None
        self.stand_ins: Nodes | None = None
        self.ready = self.logical = self.stochastic = np.zeros(0, bool)
        self.reach = [0]  # along each axis, the highest subscript in use
        if datum is not None:
            self.shape_as(datum.values.shape, datum.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ready.shape

    @property
    def fixed(self) -> bool:
        """Whether the shape is given, and not the smallest that holds the left-hand sides."""
        return self.declared or self.datum is not None

    def shape_as(self, shape: tuple[int, ...], values: NDArray[np.float64] | None = None) -> None:
        self.rank, shape = len(shape), shape or (1,)
        self.values = np.full(shape, math.nan) if values is None else values.reshape(shape)
        self.ready = self.values == self.values
        self.logical = np.zeros(shape, bool)
        self.stochastic = np.zeros(shape, bool)
        self.reach = [0] * len(shape)

    def grow(self, shape: tuple[int, ...]) -> None:
        old = tuple(map(slice, self.shape))
        blanks = {"values": math.nan, "nodes": UNDEFINED, "stand_ins": UNDEFINED}
        for name, blank in (blanks | dict.fromkeys(("ready", "logical", "stochastic"), False)).items():
            if (array := getattr(self, name)) is not None:
                setattr(self, name, np.full(shape, blank, array.dtype))
                getattr(self, name)[old] = array

    def element(self, cell: tuple[int, ...]) -> str:
        return element(self.name, cell if self.rank else ())

    def cell(self, index: Index, at: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(axis[at]) for axis in np.broadcast_arrays(*index))

    def positions(self, index: Index) -> Integers:
        """Places in the flattened table."""
        return index[0] if len(index) == 1 else np.asarray(np.ravel_multi_index(index, self.shape))

    def definitions(self, cell: tuple[int, ...]) -> list[tuple[Claim, int]]:
        """The claims that define a cell, each with the first two lanes in which it does."""
        position = np.ravel_multi_index(cell, self.shape)
        hits = ((claim, np.nonzero(self.positions(claim.index) == position)[0]) for claim in self.claims)
        return [(claim, int(lane)) for claim, lanes in hits for lane in lanes[:2]]

    def defined(self, index: Index) -> NDArray[np.bool_]:
        return self.ready[index] | self.logical[index] | self.stochastic[index]

    def as_nodes(self) -> Nodes:
        if self.nodes is None:
            self.nodes = np.full(self.shape, UNDEFINED, np.int32)
            if self.ready.any():
                self.nodes[self.ready] = self.graph.constants(self.values[self.ready])
        return self.nodes

    def read_ready(self, index: Index) -> Expr | None:
        """The cells' values, or None unless all of them have one."""
        if not self.ready[index].all():
            return None
        return Expr(self.values[index]) if self.nodes is None else Expr.of(self.graph, self.nodes[index])

    def read(self, index: Index) -> Expr:
        """The cells' values, with stand-ins for those still to come and NaN for those that nothing defines."""
        ready = self.ready[index]
        awaited = ~ready & self.defined(index)
        if self.nodes is None and not awaited.any():
            return Expr(self.values[index])
        nodes = np.where(ready, self.as_nodes()[index], self.graph.constants(math.nan))
        if awaited.any():
            if self.stand_ins is None:
                self.stand_ins = np.full(self.shape, UNDEFINED, np.int32)
            stand_ins = self.stand_ins.reshape(-1)
            positions = self.positions(index)[awaited]
            new = np.unique(positions[stand_ins[positions] == UNDEFINED])
            stand_ins[new] = self.graph.leaves(new.size, whole=store.MAYBE_WHOLE)
            nodes[awaited] = stand_ins[positions]
        return Expr.of(self.graph, nodes)

    def write(self, index: Index, value: Expr) -> None:
        if self.nodes is None and value.is_constant:
            if self.datum is not None and np.may_share_memory(self.values, self.datum.values):
                self.values = self.values.copy()
            self.values[index] = value.offset
        else:
            self.as_nodes()[index] = value.nodes(self.graph)
        self.ready[index] = True

    def variable(self) -> Variable:
        shape = self.shape if self.rank else ()
        return Variable(self.name, *(a.reshape(shape) for a in (self.as_nodes(), self.stochastic, self.logical)))  # type: ignore[arg-type]

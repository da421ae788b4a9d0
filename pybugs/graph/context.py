"""What a model's expressions are read against. `lowering.py` adds the reading itself, form by form."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes
from pybugs.algebra.graph import spans
from pybugs.errors import Place
from pybugs.graph import faults
from pybugs.graph.dummies import Dummies
from pybugs.graph.lanes import OUTSIDE_LOOPS, Integers, Lanes, Uneven, grouped
from pybugs.graph.predictive import Query, Replicate
from pybugs.graph.table import NotYet, Table
from pybugs.graph.wording import check_limit, check_size, written
from pybugs.read.syntax import Dialect, Expression, Loop, Name, Number, Range

ROUNDING = 1e-9  # 0.1 * 30 is a fair way to write the subscript 3
LARGEST_WHOLE = 2.0**53


def with_own_shape(value: Expr, shape: tuple[int, ...]) -> Expr:
    return value if value.shape[1:] == shape else value.reshape(value.shape[0], *shape)


class Context(ABC):
    """The tables and the graph, and what special forms leave to be finished when the plates exist."""

    def __init__(self, dialect: Dialect) -> None:
        self.graph, self.dialect = Graph(), dialect
        self.tables: dict[str, Table] = {}
        self.unfinished: list[Table] = []
        self.dummies = Dummies(self.graph)
        self.cut_leaves: Nodes = np.empty(0, np.int32)
        self.cut_sources: Nodes = np.empty(0, np.int32)
        self.queries: list[Query] = []
        self.replicates: list[Replicate] = []
        self.choices: list[tuple[Name, int, int, Nodes]] = []  # an array, an axis, its size, and unknown subscripts
        self.as_written: set[int] = set()  # the ids of the statements that keep the text's own rounding
        self.doubts: list[tuple[Place, Nodes]] = []  # calls, with nodes that are 0 where the dialects agree
        self._lanes: dict[int, Lanes] = {}

    def table(self, name: Name) -> Table:
        table = self.tables.get(name.name)
        if table is None:
            raise faults.unknown_name(name, self.tables)
        return table

    def lanes(self, loops: tuple[Loop, ...]) -> Lanes:
        lanes = OUTSIDE_LOOPS
        for loop in loops:
            if id(loop) not in self._lanes:
                self._lanes[id(loop)] = self._enter(loop, lanes) if lanes.count else lanes
            lanes = self._lanes[id(loop)]
        return lanes

    def _enter(self, loop: Loop, lanes: Lanes) -> Lanes:
        subject = f"the loop over {loop.counter}"
        if isinstance(loop.over, Range):
            first, counts = (np.broadcast_to(a, lanes.count) for a in self.extent(loop.over, lanes, "a loop bound"))
            check_size(counts.sum(dtype=float), subject, loop.over.place)
            return lanes.nested(counts, {loop.counter: spans(first, counts, np.intp)})
        counts, parts = np.empty(lanes.count, np.intp), []
        for rows, values in grouped(partial(self.integers, loop.over, role="a loop's range"), lanes):
            rows = np.arange(lanes.count) if rows is None else rows
            counts[rows] = values[0].size
            parts.append((rows, values.reshape(len(values), -1, order="F")))
        check_size(counts.sum(dtype=float), subject, loop.over.place)
        counter = np.empty(counts.sum(), np.intp)
        starts = np.cumsum(counts) - counts
        for rows, values in parts:
            counter[starts[rows, None] + np.arange(values.shape[1])] = values
        return lanes.nested(counts, {loop.counter: counter})

    @abstractmethod
    def value(self, node: Expression, lanes: Lanes) -> Expr:
        """An expression's value, with a leading axis of lanes."""

    def scalar(self, node: Expression, lanes: Lanes, role: str) -> Expr:
        value = self.value(node, lanes)
        if math.prod(value.shape[1:]) != 1:
            raise faults.not_single(node, value.shape[1:], role)
        return with_own_shape(value, ())

    def integers(self, node: Expression, lanes: Lanes, role: str, value: Expr | None = None) -> Integers:
        """The value of an expression that must be whole and known before sampling."""
        value = self.value(node, lanes) if value is None else value
        if not value.is_constant:
            nodes = value.nodes(self.graph)
            if self.graph.op[nodes].any():
                error = faults.not_constant(node, lanes, self.graph.op[nodes] != 0, role)
                raise NotYet(error) if self.awaits(nodes) else error
        known: NDArray[np.float64] = value.known()
        whole = np.rint(known)
        if np.abs(whole).max(initial=0) < LARGEST_WHOLE and (whole == known).all():
            return whole.astype(np.intp)
        with np.errstate(invalid="ignore"):
            faulty = ~(np.abs(known - whole) <= ROUNDING)
        if faulty.any():
            raise faults.not_whole(node, lanes, known, faulty, role)
        if np.abs(whole).max() >= LARGEST_WHOLE:
            check_limit(np.abs(whole).max(), f"{written(node)}, as {role},", node.place)
        return whole.astype(np.intp)

    def awaits(self, nodes: Nodes) -> bool:
        waiting = [table.stand_ins[table.stand_ins >= 0] for table in self.unfinished if table.stand_ins is not None]
        return bool(waiting) and bool(self.graph.depends(nodes, np.concatenate(waiting)).any())

    def extent(self, node: Range, lanes: Lanes, role: str = "the end of a range") -> tuple[Integers, Integers]:
        """A range's first value and its length, which is 0 if it runs backwards."""
        first, last = (self._end(end, lanes, role) for end in (node.first, node.last))
        return first, np.maximum(last - first + 1, 0)

    def _end(self, node: Expression, lanes: Lanes, role: str) -> Integers:
        if isinstance(node, Number) and node.value.is_integer() and abs(node.value) < LARGEST_WHOLE:
            return np.array([node.value], np.intp)
        return self.integers(node, lanes, role, self.scalar(node, lanes, role))

    def sequence(self, node: Range, lanes: Lanes) -> Integers:
        first, counts = self.extent(node, lanes)
        if counts.size > 1 and (counts != counts[0]).any():
            raise Uneven(counts)
        if first.size > 1 and (first == first[0]).all():
            first = first[:1]
        check_size(float(counts[0]) * first.size, "this range", node.place)
        return first[:, None] + np.arange(counts[0])

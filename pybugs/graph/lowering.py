"""Turns an expression of the model into an `Expr` with a leading axis of lanes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pybugs import library
from pybugs.algebra import Expr, Graph, Nodes
from pybugs.errors import Place
from pybugs.graph import faults
from pybugs.graph.dummies import Dummies
from pybugs.graph.forms import RANDOM_FORMS, SPECIAL_FORMS
from pybugs.graph.lanes import OUTSIDE_LOOPS, Integers, Lanes, Uneven, grouped, of_rows, rejoined, runs
from pybugs.graph.outline import walk
from pybugs.graph.subscripts import ROUNDING, reference
from pybugs.graph.sums import ragged_sum
from pybugs.graph.table import NotYet, Table
from pybugs.graph.wording import check_limit, check_size, written
from pybugs.library.differences import FUNCTION_MEANINGS, may_differ
from pybugs.read.syntax import Call, Chain, Dialect, Expression, Loop, Name, Number, Range

if TYPE_CHECKING:
    from pybugs.graph.predictive import Query, Replicate

LARGEST_WHOLE = 2.0**53
LONGEST_LAZY_SUM = 2000
FEWEST_SHARING = 200  # lanes, below which repeating work is cheaper than finding the repeats


def from_library(find: Callable[..., Any], place: Place, *key: Any) -> Any:
    try:
        return find(*key)
    except LookupError as error:
        raise faults.relayed(error, place) from None


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def with_own_shape(value: Expr, shape: tuple[int, ...]) -> Expr:
    return value if value.shape[1:] == shape else value.reshape(value.shape[0], *shape)


class Lowering:
    """What expressions are read against, and what special forms leave to be finished when the plates exist."""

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
            return lanes.nested(counts, {loop.counter: runs(first, counts)})
        counts, parts = np.empty(lanes.count, np.intp), []
        for rows, values in grouped(partial(self.integers, loop.over, role="a loop's range"), lanes):
            rows = np.arange(lanes.count) if rows is None else rows
            counts[rows] = values[0].size
            parts.append((rows, values.reshape(len(values), -1, order="F")))
        check_size(counts.sum(dtype=float), subject, loop.over.place)
        counter, starts = np.empty(counts.sum(), np.intp), np.cumsum(counts) - counts
        for rows, values in parts:
            counter[starts[rows, None] + np.arange(values.shape[1])] = values
        return lanes.nested(counts, {loop.counter: counter})

    def value(self, node: Expression, lanes: Lanes) -> Expr:
        if isinstance(node, Name):
            if node.subscripts is None and node.name in lanes.counters:
                return Expr(lanes.counters[node.name])
            if node.name in self.dummies.times:
                return self.dummies.time(node)
            try:
                return reference(self, node, lanes)
            except Uneven as uneven:
                return rejoined(partial(reference, self, node), lanes, uneven.keys)
        if isinstance(node, Number):
            return Expr([node.value])
        if isinstance(node, Chain):
            total = self.value(node.first, lanes)
            for sign, operand in node.rest:
                total = self.apply(sign, [total, self.value(operand, lanes)], operand.place)
                if len(total.terms) > LONGEST_LAZY_SUM:
                    total.nodes(self.graph)
            return total
        if isinstance(node, Range):
            return Expr(self.sequence(node, lanes))
        return self._shared_call(node, lanes)

    def _shared_call(self, call: Call, lanes: Lanes) -> Expr:
        """Work out mean(x[, j]) once for each j, whatever other loops it is in."""
        if lanes.count >= FEWEST_SHARING and len(lanes.counters) > 1:
            parts = list(walk([call]))
            names = [part for part in parts if isinstance(part, Name)]
            used = [counter for counter in lanes.counters if any(name.name == counter for name in names)]
            slices = any(s is None or isinstance(s, Range) for name in names for s in name.subscripts or ())
            random = any(isinstance(part, Call) and part.function in RANDOM_FORMS for part in parts)
            if slices and not random and 0 < len(used) < len(lanes.counters):
                fewer, which = lanes.distinct(used)
                try:
                    return of_rows(self._even_call(call, fewer), which)
                except Uneven as uneven:
                    raise Uneven(uneven.keys[which]) from None
        return self._even_call(call, lanes)

    def _even_call(self, call: Call, lanes: Lanes) -> Expr:
        try:
            return self._call(call, lanes)
        except Uneven as uneven:
            keys = uneven.keys
        total = ragged_sum(self, call, lanes)
        return rejoined(partial(self._call, call), lanes, keys) if total is None else total

    def _call(self, call: Call, lanes: Lanes) -> Expr:
        if call.function in SPECIAL_FORMS:
            return SPECIAL_FORMS[call.function](self, call, lanes)
        # An unknown function is reported before any fault in its arguments.
        from_library(library.find_function, call.place, call.function, len(call.arguments), self.dialect)
        return self.apply(call.function, [self.value(argument, lanes) for argument in call.arguments], call.place)

    def apply(self, name: str, arguments: list[Expr], place: Place) -> Expr:
        function = from_library(library.find_function, place, name, len(arguments), self.dialect)
        try:
            value = function(*arguments)
            if function.dialect and name in FUNCTION_MEANINGS:
                self.doubts.append((place, may_differ(function, arguments).nodes(self.graph).reshape(-1)))
            return value
        except ValueError as error:
            raise faults.relayed(error, place) from None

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

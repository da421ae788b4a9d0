"""Sums, products and extremes over ranges whose lengths differ from lane to lane, without a group for each length.

Long ranges that overlap share their work, so that all of sum(x[1:t]) cost little more than the longest.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from pybugs import library
from pybugs.algebra import Expr, maximum, minimum, stack, where
from pybugs.algebra.graph import spans
from pybugs.errors import ModelError
from pybugs.graph.context import Context
from pybugs.graph.forms import SPECIAL_FORMS
from pybugs.graph.lanes import Integers, Lanes, Uneven
from pybugs.graph.table import NotYet
from pybugs.graph.wording import check_size
from pybugs.read.syntax import Call, Chain, Expression, Name, Number, Range

Pairing = Callable[[Expr, Expr], Expr]
ARGUMENTS = {"sum": 1, "mean": 1, "inprod": 2, "prod": 1, "max": 1, "min": 1}
FOLDS: dict[str, tuple[Pairing, float]] = {
    "prod": (operator.mul, 1.0),
    "max": (maximum, -math.inf),
    "min": (minimum, math.inf),
}
# The mean lengths above which ranges share their work: as running totals, and in an order other than the text's.
LONGEST_APART, LONGEST_IN_ORDER = 32, 64
LEAST_OVERLAP = 4


class _Unsuited(Exception):
    """The general path takes the call, and words any message."""


class _Element:
    """One element of a call's arguments: each of their `ranges` is a counter. `others` are their remaining parts."""

    def __init__(self, low: Context, call: Call) -> None:
        self.low = low
        self.ranges: list[Range] = []
        self.others: list[Expression] = []
        factors = []
        for argument in call.arguments:
            before = len(self.ranges)
            factors.append(self._rewritten(argument))
            if len(self.ranges) == before:
                raise _Unsuited
        self.formula = Chain(call.place, factors[0], tuple(("*", factor) for factor in factors[1:]))

    def _rewritten(self, node: Expression) -> Expression:
        if isinstance(node, Chain):
            first = self._rewritten(node.first)
            return Chain(node.place, first, tuple((sign, self._rewritten(each)) for sign, each in node.rest))
        if isinstance(node, Call) and self._is_elementwise(node):
            return replace(node, arguments=tuple(map(self._rewritten, node.arguments)))
        if isinstance(node, Number):
            return node
        if not isinstance(node, Name) or any(part is None for part in node.subscripts or ()):
            raise _Unsuited
        parts = [part for part in node.subscripts or () if part is not None]
        spanning = [axis for axis, part in enumerate(parts) if isinstance(part, Range)]
        if not spanning:
            self.others.append(node)
            return node
        axis = spanning[0]
        span = parts.pop(axis)
        assert isinstance(span, Range)
        self.others += parts
        self.ranges.append(span)
        counter = Name(node.place, f"#{len(self.ranges) - 1}")
        return replace(node, subscripts=(*parts[:axis], counter, *parts[axis:]))

    def _is_elementwise(self, call: Call) -> bool:
        try:
            function = library.find_function(call.function, len(call.arguments), self.low.dialect)
        except LookupError:
            return False
        return function.axes is None and call.function not in SPECIAL_FORMS

    def keys(self, lanes: Lanes) -> list[np.ndarray]:
        """Lanes with equal keys draw their elements from one sequence."""
        values = [self.low.value(other, lanes) for other in self.others]
        if any(value.ndim > 1 for value in values):
            raise _Unsuited
        return [value.offset if value.is_constant else value.nodes(self.low.graph) for value in values]

    def at(self, lanes: Lanes, counts: Integers, places: list[Integers]) -> Expr:
        """So many elements for each lane, end to end, at these places in each range."""
        inner = lanes.nested(counts, {f"#{k}": own for k, own in enumerate(places)})
        return self.low.value(self.formula, inner).broadcast_to((inner.count,))


def over_ranges(low: Context, call: Call, lanes: Lanes) -> Expr | None:
    """None if the call is of another kind or is faulty."""
    if ARGUMENTS.get(call.function) != len(call.arguments):
        return None
    try:
        element = _Element(low, call)
        extents = np.array([[np.broadcast_to(x, lanes.count) for x in low.extent(s, lanes)] for s in element.ranges])
        firsts, counts, keys = extents[:, 0], extents[0, 1], element.keys(lanes)
    except (_Unsuited, ModelError, Uneven):
        return None
    if not counts.all() or (extents[:, 1] != counts).any():
        return None
    total = _shared(element, call.function, lanes, firsts, counts, keys) if counts.mean() > LONGEST_APART else None
    if total is None:
        if call.function in FOLDS:
            return None
        check_size(counts.sum(dtype=float), f"this use of {call.function}", call.place)
        try:
            terms = element.at(lanes, counts, [spans(first, counts, np.intp) for first in firsts])
        except (ModelError, Uneven):
            return None
        total = terms.sum_by(np.repeat(np.arange(lanes.count), counts), lanes.count)
    return total / counts if call.function == "mean" else total


def _shared(
    element: _Element, function: str, lanes: Lanes, firsts: Integers, counts: Integers, keys: list[np.ndarray]
) -> Expr | None:
    """From a row of elements for each sequence. None if the ranges hardly overlap, or something lies between them."""
    columns = np.stack(np.broadcast_arrays(*keys, *(firsts - firsts[0])), 1)
    _, leaders, row = np.unique(columns, axis=0, return_index=True, return_inverse=True)
    row, lowest, widths = row.reshape(-1), firsts[0, leaders], np.zeros(leaders.size, np.intp)
    np.minimum.at(lowest, row, firsts[0])
    start = firsts[0] - lowest[row]
    stop = start + counts
    np.maximum.at(widths, row, stop)
    width, adds = int(widths.max()), function not in FOLDS
    forward = adds and not start.any()
    if counts.sum() < LEAST_OVERLAP * leaders.size * width or (
        adds and not forward and counts.mean() <= LONGEST_IN_ORDER
    ):
        return None
    steps = np.minimum(np.arange(width), widths[:, None] - 1)  # a short row repeats its last element
    places = [((first - start)[leaders, None] + steps).reshape(-1) for first in firsts]
    try:
        rows = element.at(lanes.take(leaders), np.full(leaders.size, width), places).reshape(-1, width)
    except (ModelError, Uneven, NotYet):
        return None
    if forward:
        return rows.cumsum()[row, stop - 1]
    if adds and (stop == widths[row]).all():
        return rows[np.arange(leaders.size)[:, None], widths[:, None] - 1 - steps].cumsum()[row, counts - 1]
    return _from_blocks(rows, row, start, stop, function)


def _from_blocks(blocks: Expr, row: Integers, start: Integers, stop: Integers, function: str) -> Expr:
    """Each range from aligned blocks of 1, 2, 4, ... elements, of which it needs at most two of each size."""
    pair, neutral = FOLDS.get(function, (operator.add, 0.0))
    picks, last = [], blocks.shape[1] - 1
    while (open_ := start < stop).any():
        for edge, place in ((start, start), (stop, stop - 1)):
            picks.append(where(open_ & (edge % 2 == 1), blocks[row, place.clip(0, last)], neutral))
        start, stop, last = (start + 1) // 2, stop // 2, (last - 1) // 2
        blocks = pair(blocks[:, 0:-1:2], blocks[:, 1::2])
    return reduce(pair, picks) if function in FOLDS else stack(picks).sum()

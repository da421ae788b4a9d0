"""Turns an expression of the model into an `Expr` with a leading axis of lanes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pybugs import library
from pybugs.algebra import Expr
from pybugs.errors import Place
from pybugs.graph import faults
from pybugs.graph.context import Context
from pybugs.graph.forms import RANDOM_FORMS, SPECIAL_FORMS
from pybugs.graph.lanes import Lanes, Uneven, of_rows, rejoined
from pybugs.graph.outline import walk
from pybugs.graph.subscripts import reference
from pybugs.graph.sums import over_ranges
from pybugs.library.differences import FUNCTION_MEANINGS, may_differ
from pybugs.read.syntax import Call, Chain, Expression, Name, Number, Range

LONGEST_LAZY_SUM = 2000
FEWEST_SHARING = 200  # lanes, below which repeating work is cheaper than finding the repeats


def from_library(find: Callable[..., Any], place: Place, *key: Any) -> Any:
    try:
        return find(*key)
    except LookupError as error:
        raise faults.relayed(error, place) from None


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


class Lowering(Context):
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
        total = over_ranges(self, call, lanes)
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

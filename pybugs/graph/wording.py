"""The phrases that messages are made of: expressions as text, elements, shapes and near-miss names."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import ModelError, Place
from pybugs.limits import MAX_NODES
from pybugs.read.syntax import BLANK, PART, POSITIVE, Call, Chain, Expression, Name, Number, Range
from pybugs.system import room

LONGEST_EXPRESSION = 70
LONGEST_LIST = 8


def number(value: float) -> str:
    return "not a number" if math.isnan(value) else f"{value:.15g}"


def written(node: Expression, counters: Mapping[str, int] | None = None) -> str:
    """An expression as a user would type it, with the values of any counters that are given in their place."""
    text = _spell(node, counters or {})
    return text if len(text) <= LONGEST_EXPRESSION else f"{text[:LONGEST_EXPRESSION]}..."


def _spell(node: Expression | None, counters: Mapping[str, int]) -> str:
    def operand(part: Expression) -> str:
        loose = isinstance(part, Chain | Range) or (isinstance(part, Call) and not part.function[0].isalpha())
        return f"({_spell(part, counters)})" if loose else _spell(part, counters)

    match node:
        case Number():
            return number(node.value)
        case Name(subscripts=None):
            return str(counters.get(node.name, node.name))
        case Name():
            return f"{node.name}[{','.join(_spell(part, counters) for part in node.subscripts or ())}]"
        case Range():
            return f"{operand(node.first)}:{operand(node.last)}"
        case Chain():
            return " ".join([operand(node.first), *(f"{sign} {operand(part)}" for sign, part in node.rest)])
        case Call() if node.function == PART:
            return f"{operand(node.arguments[0])}[{','.join(_spell(part, counters) for part in node.arguments[1:])}]"
        case Call() if node.function in (BLANK, POSITIVE):
            return "".join(_spell(part, counters) for part in node.arguments)
        case Call(function="neg" | "!"):
            return node.function.replace("neg", "-") + operand(node.arguments[0])
        case Call() if node.function[0].isalpha():
            return f"{node.function}({', '.join(_spell(part, counters) for part in node.arguments)})"
        case Call():
            return f" {node.function} ".join(map(operand, node.arguments))
    return ""


def element(name: str, cell: Iterable[Any]) -> str:
    """`b[1,2]`, from subscripts that count from 0."""
    subscripts = ",".join(str(k + 1) for k in cell)
    return f"{name}[{subscripts}]" if subscripts else name


def sized(shape: tuple[int, ...]) -> str:
    """What follows "is": "a single value", "a vector of 3 values", "a 2 by 3 matrix"."""
    if math.prod(shape) == 1:
        return "a single value"
    if len(shape) == 1:
        return f"a vector of {shape[0]} values"
    return f"a {' by '.join(map(str, shape))} {'matrix' if len(shape) == 2 else 'array'}"


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def when(counters: Mapping[str, int]) -> str:
    return f" when {', '.join(f'{name} = {value}' for name, value in counters.items())}" if counters else ""


def first_of(faulty: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(faulty), faulty.shape)))


def and_others(count: Any) -> str:
    """The end of a message about the first of `count` faults that have one cause."""
    return f" (and {count - 1:,} more like it)" if count > 1 else ""


def listed(items: Sequence[str], most: int = LONGEST_LIST) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def near_miss(name: str, known: Iterable[str]) -> str:
    """A question that offers the closest of the known names, ready for another sentence to follow, or nothing."""
    from difflib import get_close_matches

    plain = {other.lower().replace("_", "."): other for other in known if other != name}
    close = get_close_matches(name.lower().replace("_", "."), plain, 1, 0.7)
    return f"Did you mean {plain[close[0]]}? " if close else ""


def check_limit(count: float, subject: str, place: Place) -> None:
    if not count <= MAX_NODES:
        raise ModelError(
            f"{subject} needs {count:,.0f} elements, and the limit is {MAX_NODES:,}",
            place,
            "Check the loop bounds and subscripts here, and the data that they come from.",
        )


def check_size(count: float, subject: str, place: Place) -> None:
    """Refuse elements that are about to be made, if they are past the limit or would not fit in memory."""
    check_limit(count, subject, place)
    if (needed := count * room.BYTES_PER_ELEMENT) > room.ALWAYS_FITS:
        less = "Check the loop bounds and subscripts here, or fit part of the data"
        with room.building(place, f"{subject}, with {count:,.0f} elements,", less):
            room.require(needed)

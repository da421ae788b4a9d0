"""Works out the few R forms in which data are written: c, structure, matrix, rep and their like. Nothing is run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pybugs.errors import Place, ReadError
from pybugs.read.arrays import Array, Group, Unusable, check_size, measured, merge
from pybugs.read.parsing import Word
from pybugs.read.syntax import Values


class Argument(NamedTuple):
    tag: Word | None
    value: RValue

    @property
    def name(self) -> str:
        return "".join(self.tag.value.split()).strip("\"'`") if self.tag else ""


class RCall(NamedTuple):
    function: str
    arguments: list[Argument]
    word: Word | None = None


RValue = Array | Word | RCall

_CONVERSIONS = ("as.numeric", "as.double", "as.integer")
_DESCRIPTIVE = {".Dimnames", "dimnames", ".Names", "names", ".Label", "levels", "class", ".Tsp", "tsp", "label"}


class _TextError(Exception):
    """A value is a string."""


def _members(value: RValue) -> list[Argument] | None:
    """The members of a list, or the columns of a data frame."""
    if isinstance(value, RCall) and value.function == "structure" and value.arguments:
        return _members(value.arguments[0].value)
    return value.arguments if isinstance(value, RCall) and value.function == "list" else None


class RInterpreter:
    """Evaluates the entries of one block, counting the values that they make against the limit."""

    def __init__(self, in_list: bool) -> None:
        self.in_list = in_list
        self.made = 0

    def entry(self, entry: Argument) -> Values:
        assert entry.tag
        return self.named(entry.name, entry.value, entry.tag.place)

    def named(self, name: str, value: RValue, place: Place) -> Values:
        self.name, self.place = name, place
        if self.name.startswith(".RNG.") or (isinstance(value, Word) and value.value == "NULL"):
            return {}
        if (members := _members(value)) is not None:
            outer, self.in_list = self.in_list, True
            found = merge(
                self.named(member.name or str(number), member.value, member.tag.place if member.tag else place)
                for number, member in enumerate(members, 1)
            )
            self.in_list = outer
            is_table = isinstance(value, RCall) and any(each.name == "row.names" for each in value.arguments)
            return {name: Group.of(name, found, place, is_table)}
        try:
            values = self._evaluate(value)
        except _TextError:
            return {self.name: Unusable.because(f"{self.name} holds text, not numbers", self.place)}
        self.made += values.size
        return {self.name: measured(values, self.place)}

    def _error(self, cause: str, advice: str | None = None, word: Word | None = None) -> ReadError:
        return ReadError(cause, word.place if word else self.place, advice)

    def _reserve(self, count: float) -> None:
        check_size([self.made + count], f"with {self.name}, this block", self.place)

    def _evaluate(self, value: RValue) -> Array:
        if isinstance(value, np.ndarray):
            return value
        if isinstance(value, Word):
            if value.type == "STRING" or value.value == "NA_character_":
                raise _TextError
            if value.value in ("T", "F"):
                return np.array(float(value.value == "T"))
            advice = "Data hold numbers only, with NA in capitals for a missing one."
            raise self._error(f"{value} in {self.name} is not a number", advice, value)
        if value.function == "character":
            raise _TextError
        forms: dict[str, Callable[[RCall], Array]] = {
            "c": self._combine,
            ":": self._sequence,
            "structure": self._structure,
            "matrix": self._matrix,
            "array": self._array,
            "rep": self._repeat,
            **dict.fromkeys(("numeric", "integer", "logical"), self._zeros),
            **dict.fromkeys(_CONVERSIONS, self._convert),
        }
        if value.function not in forms:
            advice = "Write the numbers out, in c(...) or structure(.Data = c(...), .Dim = c(...))."
            raise self._error(f"{self.name} uses {value.function}( ), which data cannot hold", advice, value.word)
        return forms[value.function](value)

    def _bind(self, call: RCall, *names: str, required: int = 1, aliases: dict[str, str] | None = None) -> dict:
        """A call's arguments by name, matched as R does: named ones first, the others by position."""
        bound: dict[str, Array] = {}
        for argument in sorted(call.arguments, key=lambda argument: not argument.tag):
            if argument.name in _DESCRIPTIVE:
                continue
            name = argument.name or next((name for name in names if name not in bound), "")
            name = (aliases or {}).get(name, name)
            if name in bound or name not in names:
                what = f"'{argument.name}'" if argument.tag else "so many arguments"
                advice = f"It takes {', '.join(names)}. Check that its brackets close where they should."
                raise self._error(f"{call.function}( ) in {self.name} cannot take {what}", advice, argument.tag)
            bound[name] = self._evaluate(argument.value)
        if missing := [name for name in names[:required] if name not in bound]:
            raise self._error(f"{call.function}( ) in {self.name} lacks its {missing[0]}", word=call.word)
        return bound

    def _counts(self, values: Array) -> list[int]:
        counts = values.ravel().tolist()
        if not counts or not all(count >= 0 and count.is_integer() for count in counts):
            raise self._error(f"the sizes of {self.name} must be whole numbers, 0 or more")
        return [int(count) for count in counts]

    def _count(self, values: Array) -> int:
        if values.size != 1:
            raise self._error(f"{self.name} has {values.size} numbers where one size is needed")
        return self._counts(values)[0]

    def _combine(self, call: RCall) -> Array:
        pieces, made_before = [], self.made
        for argument in call.arguments:
            pieces.append(self._evaluate(argument.value).ravel("F"))
            self._reserve(pieces[-1].size)
            self.made += pieces[-1].size
        self.made = made_before
        return np.concatenate(pieces)

    def _sequence(self, call: RCall) -> Array:
        first, last = (float(self._evaluate(argument.value)) for argument in call.arguments)
        if not math.isfinite(last - first):
            raise self._error(f"a range in {self.name} needs a number at each end")
        self._reserve(abs(last - first))
        return first + math.copysign(1, last - first) * np.arange(int(abs(last - first)) + 1)

    def _shape(self, values: Array, shape: list[int], by_row: bool, recycle: bool = False) -> Array:
        check_size(shape, self.name, self.place)
        if recycle and values.size == 1:
            self._reserve(math.prod(shape))
            return np.full(shape, values.item())
        if values.size != math.prod(shape):
            raise self._error(
                f"{self.name} has {values.size} values, but its dimensions "
                f"{' x '.join(map(str, shape))} need {math.prod(shape)}",
                "Look for a value that was left out or typed twice, and write NA for any that is missing.",
            )
        return values.ravel("F").reshape(shape, order="C" if by_row else "F").copy()

    def _structure(self, call: RCall) -> Array:
        tags = {argument.name for argument in call.arguments}
        if ".Dim" not in tags and ".Data" not in tags:  # R's own output may carry any attribute
            kept = [argument for argument in call.arguments if argument.name.lower() in ("", "dim", ".dim")]
            call = call._replace(arguments=kept)
        bound = self._bind(call, ".Data", ".Dim", aliases={"dim": ".Dim"})
        if ".Dim" not in bound:
            return bound[".Data"]
        return self._shape(bound[".Data"], self._counts(bound[".Dim"]), by_row=self.in_list and ".Data" in tags)

    def _matrix(self, call: RCall) -> Array:
        bound = self._bind(call, "data", "nrow", "ncol", "byrow")
        size = bound["data"].size
        rows, columns = (self._count(bound[name]) if name in bound else None for name in ("nrow", "ncol"))
        rows = -(-size // (columns or 1)) if rows is None else rows
        columns = -(-size // (rows or 1)) if columns is None else columns
        return self._shape(bound["data"], [rows, columns], bool(np.any(bound.get("byrow"))), recycle=True)

    def _array(self, call: RCall) -> Array:
        bound = self._bind(call, "data", "dim", required=2)
        return self._shape(bound["data"], self._counts(bound["dim"]), by_row=False, recycle=True)

    def _repeat(self, call: RCall) -> Array:
        named_each = ["each"] if any(argument.name == "each" for argument in call.arguments) else []
        bound = self._bind(call, "x", "times", *named_each)
        each, times = self._count(bound.get("each", np.ones(1))), self._counts(bound.get("times", np.ones(1)))
        size = bound["x"].size * each
        self._reserve(max(each, size, *times, size * times[0] if len(times) == 1 else sum(times)))
        values = np.repeat(bound["x"].ravel("F"), each)
        if len(times) not in (1, size):
            raise self._error(f"rep( ) in {self.name} has {size} values but {len(times)} counts")
        return np.tile(values, times[0]) if len(times) == 1 else np.repeat(values, times)

    def _zeros(self, call: RCall) -> Array:
        length = self._count(self._bind(call, "length")["length"])
        self._reserve(length)
        return np.zeros(length)

    def _convert(self, call: RCall) -> Array:
        values = self._bind(call, "x")["x"]
        values = values.ravel("F") if values.ndim else values
        return np.asarray(np.trunc(values)) if call.function == "as.integer" else values

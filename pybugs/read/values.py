"""Turns a BUGS list, R's dump or dput output, or a rectangular table into arrays."""

from __future__ import annotations

import contextlib
import re
from functools import cache
from typing import Any

import lark
import numpy as np

from pybugs.errors import ReadError, Source
from pybugs.read.arrays import Array, from_columns, measured, merge, ungrouped
from pybugs.read.parsing import Snag, Word, load_grammar, parse
from pybugs.read.rvalues import Argument, RCall, RInterpreter, RValue
from pybugs.read.syntax import Values
from pybugs.read.text import Text

_SPELLINGS = (("_real_", ""), ("_integer_", ""), ("NA", "nan"), ("TRUE", "1"), ("FALSE", "0"), ("L", ""))
_ITEM = re.compile(r"\s*+([-+]?)\s*+((?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?L?|NA|Inf|TRUE|FALSE|T|F)?\s*+")
_SHORT_RUN = 100
_PIECE = 30_000  # characters converted at once: few enough to stay in the processor's cache


def _respell(numbers: str) -> str:
    for r_spelling, ours in _SPELLINGS:
        if r_spelling[0] in numbers:
            numbers = numbers.replace(r_spelling, ours)
    return numbers


def _leading_numbers(start: Word) -> Array:
    """The numbers of a token such as `c(1, 2, 3,`, of which the grammar has checked only the characters."""
    pieces, offset = [np.empty(0)], start.value.index("(") + 1
    while offset < len(start.value):
        end = start.value.find(",", offset + _PIECE) + 1 or len(start.value)
        pieces.append(_numbers(start, offset, end))
        offset = end
    return np.concatenate(pieces)


def _numbers(start: Word, offset: int, end: int) -> Array:
    """By NumPy if it can; else one at a time, which also finds the place of a slip."""
    run = plain = start.value[offset:end]
    if len(run) > _SHORT_RUN:
        for r_spelling, ours in (("\n", " "), ("NA", "nan"), ("L,", ",")):
            plain = plain.replace(r_spelling, ours) if r_spelling[0] in plain else plain
        with contextlib.suppress(ValueError):
            return np.loadtxt([plain[:-1]], delimiter=",", comments=None, ndmin=1)
    numbers = []
    for item in run.split(",")[:-1]:
        found = _ITEM.match(item)
        assert found
        if found.end() < len(item) or not found[2]:
            raise _bad_item(start, start.offset + offset, found)
        numbers.append(float(found[1] + _respell({"T": "1", "F": "0"}.get(found[2], found[2]))))
        offset += len(item) + 1
    return np.array(numbers)


def _bad_item(start: Word, offset: int, found: re.Match[str]) -> ReadError:
    item, place = found.string, start.text.place
    if not item.strip():
        return ReadError("a value is missing here", place(offset + len(item)), "Write NA, or remove the extra comma.")
    if found[2] and item[found.end() - 1].isspace():
        cause = f"a comma is missing after {found[2][:40]}"
        return ReadError(cause, place(offset + found.end()), "Add it. Arithmetic belongs in the model.")
    advice = "Write numbers as 12, -0.5 or 1.0E-3, with commas between them, and NA in capitals for a missing value."
    return ReadError(f"'{item.split()[0][:40]}' is not a number", place(offset + found.start(1)), advice)


def _check_rows(rows: Word, width: int) -> None:
    """Rows may wrap over lines, but a line among whole rows that is short or long would shift all that follows."""
    lines = rows.value.split("\n")
    counts = np.array([len(line.split()) for line in lines])
    uneven = counts % width != 0
    ends = np.cumsum(counts)
    wrapped = counts.max() < width and np.count_nonzero(ends[uneven] % width == 0) * width == ends[-1]
    if uneven.any() and not wrapped:
        line = int(uneven.argmax())
        raise ReadError(
            f"this row has {counts[line]} values, but the table has {width} columns",
            rows.text.place(rows.offset + sum(len(text) + 1 for text in lines[:line])),
            "Give every row one value for each heading, with NA where one is missing.",
        )


class _Builder:
    """One method for each rule of grammars/values.lark."""

    def bugs_list(self, parts: list[Any]) -> Values:
        keyword, *entries = parts
        if keyword.value.lower() != "list":
            raise ReadError(f"{keyword} should be 'list'", keyword.place, "Write list(n = 3, y = c(1, 2, 3)).")
        return merge(map(RInterpreter(in_list=True).entry, entries))

    def dump(self, parts: list[Any]) -> Values:
        return merge(map(RInterpreter(in_list=False).entry, parts))

    def bare(self, parts: list[Any]) -> Values:
        return RInterpreter(in_list=False).named("", parts[0], parts[0].word.place)

    def table(self, parts: list[Any]) -> Values:
        headings = [word for word in parts if word.type == "HEADING"]
        rows = parts[len(headings)]
        _check_rows(rows, len(headings))
        columns = np.fromstring(_respell(rows.value), sep=" ").reshape(-1, len(headings)).T.copy()
        return from_columns(
            (word.value, measured(column, word.place)) for word, column in zip(headings, columns, strict=True)
        )

    def argument(self, parts: list[Any]) -> Argument:
        return Argument(*parts)

    entry = argument

    def range(self, parts: list[Any]) -> RCall:
        return RCall(":", [Argument(None, part) for part in parts])

    def vector(self, parts: list[Any]) -> RCall:
        start, *rest = parts
        numbers = _leading_numbers(start)
        if numbers.size and not rest:
            comma = start.text.place(start.offset + len(start.value) - 1)
            raise ReadError("a value is missing after this comma", comma, "Write NA for it, or remove the comma.")
        return RCall("c", [Argument(None, numbers), *rest], start)

    def call(self, parts: list[Any]) -> RCall:
        return RCall(parts[0].value, parts[1:], parts[0])

    def number(self, parts: list[Any]) -> RValue:
        sign, digits = parts
        return np.array(float((sign.value if sign else "") + _respell(digits.value)))

    def word(self, parts: list[Any]) -> RValue:
        return parts[0]

    string = word


@cache
def _parser() -> lark.Lark:
    return load_grammar("values", _Builder())


def _explain(snag: Snag) -> ReadError:
    from pybugs.read.slips import explain_values

    return explain_values(snag)


def parse_values(text: Text, span: tuple[int, int]) -> Values:
    return ungrouped(parse(_parser(), text, span, _explain))


def _inert(string: re.Match[str]) -> str:
    return '"' + re.sub(r"[^\w. ]", "_", string[1]) + '"'


def parse_r_output(source: Source) -> Values:
    """The objects in a text that is all from dump or dput. The one object that dput writes has the name ""."""
    # Strings are never values, and a # or a quotation mark in one must not be taken for R's own.
    text = Text(Source(source.name, re.sub(r'"((?:[^"\\\n]|\\.)*+)"', _inert, source.text)))

    def retype(word: Word, before: list[Word], depth: int) -> None:
        if not before and word.value in ("list", "structure"):
            word.type = "OBJECT"

    return parse(_parser(), text, (0, len(text.code)), _explain, retype)

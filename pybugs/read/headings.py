"""Finds a table's headings and its delimiter: those that give the most of the model's names."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import NamedTuple

from pybugs.errors import Place, ReadError, Source
from pybugs.read.cells import cleaned, counts_up, is_value
from pybugs.read.files import DataFile

ALIGNED = "aligned"
"""In place of a delimiter: any run of spaces and tabs."""
DELIMITERS = (";", "\t", "|", ",", ALIGNED)
_SEARCHED_LINES, _SEARCHED_CHARACTERS = 200, 100_000
_NAME = re.compile(r"([^\W\d_][\w.]*+)\s*+(?:\[[0-9,\s]*+\])?")

Row = tuple[int, list[str]]
"""A line number and the cells that start on it."""


class Header(NamedTuple):
    """`line` is 0 for an array with no headings. An empty heading leaves its column out."""

    line: int
    headings: list[str]
    delimiter: str


def split_rows(source: Source, lines: Sequence[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    if delimiter == ALIGNED:  # R's write.table puts a backslash before a quotation mark
        lines = [line.strip().replace("\t", " ").replace("\xa0", " ").replace('\\"', '""') + "\n" for line in lines]
    character = " " if delimiter == ALIGNED else delimiter
    reader = csv.reader(lines, delimiter=character, skipinitialspace=delimiter != " ", strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        advice = "Look for a quotation mark that is not closed."
        raise ReadError(f"this row cannot be split into cells: {error}", Place(source, line, 1), advice) from None


def name_in(heading: str, names: Set[str] | None) -> str | None:
    """The model's name that a heading such as `x` or `x[,2]` gives values to."""
    found = _NAME.fullmatch(heading)
    return found[1] if found and (not is_value(heading.upper()) if names is None else found[1] in names) else None


def _headings(cells: list[str], delimiter: str, names: Set[str] | None) -> list[str]:
    """Without the # that numpy.savetxt puts first. An unquoted `x[,1]` is rejoined, and R's `x.1` means that too."""
    joined: list[str] = []
    for cell in cleaned(cells):
        if joined and re.fullmatch(r"[#\w. ]++\[[0-9, ]{0,100}", joined[-1]):
            joined[-1] += cell if delimiter == ALIGNED else f",{cell}"
        else:
            joined.append(cell)
    if joined[0].startswith("#"):
        joined[0] = joined[0].lstrip("# ")
        joined = joined[1:] if delimiter == ALIGNED and not joined[0] else joined
    matrices = {name for name in names or () if f"{name}.1" not in (names or ())}.difference(joined)
    parts = (cell.rpartition(".") for cell in joined)
    return [f"{x}[,{k}]" if x in matrices and re.fullmatch("[1-9][0-9]*", k) else x + dot + k for x, dot, k in parts]


class _Candidate(NamedTuple):
    header: Header
    named: set[str]
    words: int
    values: int
    remark: bool

    @property
    def merit(self) -> tuple[int, ...]:
        """Spaces come last, since they also part the words of a heading."""
        named, spaced = len(self.named), self.header.delimiter == ALIGNED
        return named > 0, not self.values, named, not self.remark, len(self.header.headings) > 1, not spaced, self.words

    def has_phrase(self, names: Set[str] | None) -> bool:
        """Whether the delimiter is plain to see, and a heading such as `Group b` must not be split at its space."""
        _, headings, delimiter = self.header
        phrases = (heading.split() for heading in headings if " " in heading)
        is_plain = len(headings) > 1 and (self.named or delimiter == "\t") and delimiter != ALIGNED
        return bool(is_plain) and any(not name_in(word, names or set()) for words in phrases for word in words)


def _candidates(rows: list[Row], delimiter: str, names: Set[str] | None) -> Iterator[_Candidate]:
    for k, (line, cells) in enumerate(rows):
        headings = _headings(cells, delimiter, names)
        under = (cells for _, cells in rows[k + 1 : k + 20] if any(map(is_value, cleaned(cells))))
        named = {name for cell in headings if (name := name_in(cell, names))}
        values = sum(is_value(cell) and cell not in named for cell in headings if cell)
        words = sum(map(bool, headings)) - values
        if delimiter == ALIGNED and words and not any(len(cells) - len(headings) in (0, 1) for cells in under):
            continue  # a sentence
        yield _Candidate(Header(line, headings, delimiter), named, words, values, cells[0].startswith("#"))


def _possible(candidates: list[_Candidate]) -> Iterator[_Candidate]:
    """A heading may be a number, such as a year, but a row with numbers under a row of words is an observation."""
    widest = 0
    for each in candidates:
        if not each.values or (each.named and each.words + each.values > widest):
            yield each
        widest = widest if each.values else max(widest, each.words)


def _check_above(source: Source, best: _Candidate, candidates: list[_Candidate], file: DataFile) -> None:
    """What stands above the headings is passed over, so it must not be a part of the data."""
    for each in takewhile(lambda each: each.header.line < best.header.line, candidates):
        other_headings = each.named - best.named and not each.values
        if not each.remark and (other_headings or (not each.words and each.values >= max(best.words, 2))):
            cause = f"this row looks like part of a table, but it is above the headings on line {best.header.line}"
            advice = f"Keep to one table in a file. To start there, add {file.option('header_row', best.header.line)}."
            raise ReadError(cause, Place(source, each.header.line, 1), advice)


def _as_array(candidate: _Candidate, name: str) -> Header:
    line, headings, delimiter = candidate.header
    # pandas heads a plain array's columns 0, 1, 2, and its index with nothing.
    if not candidate.words and not (len(headings) > 1 and headings[:2] == ["", "0"] and counts_up(headings[1:])):
        line, headings = 0, [name] * len(headings)
    numbers = list(accumulate(map(bool, headings), initial=0))[1:]
    columns = (f"{name}[,{k}]" if numbers[-1] > 1 else name for k in numbers)
    return Header(line, [heading and column for heading, column in zip(headings, columns, strict=True)], delimiter)


def find_header(
    source: Source, lines: list[str], names: Set[str] | None, file: DataFile, delimiters: Sequence[str]
) -> Header:
    first = (file.header_row or 1) - 1
    sizes = accumulate(map(len, lines[first : first + _SEARCHED_LINES]))
    head = lines[: first + 2 + sum(size < _SEARCHED_CHARACTERS for size in sizes)]
    found: dict[str, list[_Candidate]] = {}
    for delimiter in delimiters:
        with suppress(ReadError):  # a wrong delimiter may make a cell too long
            rows = [row for row in split_rows(source, head, delimiter, strict=False) if any(cleaned(row[1]))]
            rows = [row for row in rows if row[0] > first and row[0] not in file.skip_rows]
            found[delimiter] = list(_candidates(rows, delimiter, names))
    phrases = {each.header.line for group in found.values() for each in group if each.has_phrase(names)}
    found[ALIGNED] = [each for each in found.get(ALIGNED, ()) if each.header.line not in phrases]
    if file.header_row:
        possible = [each for group in found.values() for each in group if each.header.line == file.header_row]
    else:
        possible = [each for group in found.values() for each in _possible(group)]
    best = max(possible, key=lambda each: each.merit, default=None)
    if not file.header_row and (file.array or not (best and best.named)):
        tops = [each for group in found.values() for each in group if not each.remark]
        top = min(tops, key=lambda each: (each.header.line, bool(each.words), -len(each.header.headings)), default=None)
        if top and not top.words:
            return _as_array(top, file.array_name(names, Place(source, top.header.line, 1)))
    if best is None:
        advice = "Put a row above the numbers with the names that the model uses, such as y, x[,1], x[,2]."
        raise ReadError("this table has no headings", Place(source, first + 1, 1), advice)
    unnamed = not best.named and all(re.fullmatch(r"V[0-9]+|x|", cell) for cell in best.header.headings)  # as from R
    if file.array or (unnamed and file.stem in (names or ())):
        return _as_array(best, file.array_name(names))
    if best.named and names is not None:
        _check_above(source, best, found[best.header.delimiter], file)
    return best.header

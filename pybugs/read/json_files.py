"""Reads JSON: an object of names and arrays, or a table in any of the layouts of pandas and R's jsonlite."""

from __future__ import annotations

import json
from collections.abc import Set
from contextlib import suppress
from typing import Any

from pybugs.errors import Place, ReadError, Source
from pybugs.read.arrays import Group, Unusable, check_size, from_columns, merge
from pybugs.read.cells import CELL_WORDS
from pybugs.read.headings import name_in
from pybugs.read.objects import to_datum
from pybugs.read.syntax import Datum, Values
from pybugs.read.text import Text

_SHAPE = 'Write one object of names and values: {"n": 3, "y": [1.5, null, 2]}.'


def _respell(value: Any) -> Any:
    """R's jsonlite writes missing and infinite numbers as strings, and some programs write all numbers so."""
    if isinstance(value, list):
        return [_respell(item) for item in value]
    if isinstance(value, str) and "_" not in value:
        with suppress(ValueError):
            return float(CELL_WORDS.get(value.strip().lower(), value))
    return value


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _in_order(labels: list[str]) -> list[str]:
    """Rows come in the file's order, unless a program has sorted their numbers as text: 0, 1, 10, 2."""
    return sorted(labels, key=len) if all(map(str.isdecimal, labels)) and labels == sorted(labels) else labels


class _Json:
    def __init__(self, source: Source, names: Set[str] | None) -> None:
        self.text, self.names = Text(source), names
        self.start, self._searched = self.text.place(0), 0

    def _unique(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if found.setdefault(name.strip(), value) is not value and found[name.strip()] != value:
                raise ReadError(f"{name} is given twice, with different values", self.start, "Remove one of them.")
        return found

    def content(self) -> Any:
        decoder, text = json.JSONDecoder(object_pairs_hook=self._unique, parse_int=float), self.text.source.text
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        if len(lines) > 1 and all(line[0] + line[-1] == "{}" for line in lines):  # one row on each line
            text = "[" + text.rstrip().replace("}\n", "},\n") + "]"
        return decoder.decode(text)

    def _datum(self, name: str, value: Any) -> Datum:
        found = self.text.plain.find(f'"{name}"', self._searched)
        self._searched = len(self.text.plain) if found < 0 else found
        place = self.start if found < 0 else self.text.place(found)
        first_try = to_datum(name or "this file", value, place)
        return to_datum(name or "this file", _respell(value), place) if isinstance(first_try, Unusable) else first_try

    def _rows(self, rows: list[dict[str, Any]]) -> Values:
        names = dict.fromkeys(name for row in rows for name in row)
        check_size([len(names), len(rows)], self.text.source.name, self.start)
        return from_columns((name, self._datum(name, [row.get(name) for row in rows])) for name in names)

    def _uses(self, keys: Any) -> bool:
        return any(name_in(key, self.names) for key in keys)

    def _members(self, content: dict[str, Any]) -> Values:
        """A column is an object that maps the labels of rows to values. The labels line the columns up."""
        columns = {name: x for name, x in content.items() if isinstance(x, dict) and name_in(name, self.names)}
        labels = _in_order(list(next(iter(columns.values()), ())))
        if odd := [name for name, column in columns.items() if column.keys() != set(labels)]:
            raise ReadError(f"{odd[0]} and {next(iter(columns))} have different rows", self.start, _SHAPE)
        content = content | {name: [column[label] for label in labels] for name, column in columns.items()}
        values = {name: self._datum(name, value) for name, value in content.items()}
        parts = [name for name in values if "[" in name and name_in(name, self.names)]
        joined = from_columns([(name, values.pop(name)) for name in parts])
        return merge([values, joined])

    def values(self, content: Any, chains: bool) -> Values:
        if _all_are(dict, content):
            if chains:
                return {"": Group.of("", {str(k): Group.of("", self._members(x)) for k, x in enumerate(content, 1)})}
            return self._rows(content)
        if not isinstance(content, dict):
            return {"": self._datum("", content)}
        if content.keys() == {"schema", "data"} and _all_are(dict, content["data"]):
            return self._rows(content["data"])
        if content.keys() - {"index"} == {"columns", "data"} and _all_are(list, [content["columns"], content["data"]]):
            headings, rows = list(map(str, content["columns"])), content["data"]
            if _all_are(list, rows) and all(len(row) == len(headings) for row in rows):
                return self._rows([self._unique(list(zip(headings, row, strict=True))) for row in rows])
        if content and not self._uses(content):
            rows = [content[label] for label in _in_order(list(content))]
            numbered = all(map(str.isdecimal, content))
            if _all_are(dict, rows) and (numbered or rows[1:]) and all(row.keys() == rows[0].keys() for row in rows):
                if self._uses(rows[0]):
                    return self.values(rows, chains)
            elif numbered:  # a Series
                return {"": self._datum("", rows)}
        return self._members(content)


def read_json(source: Source, names: Set[str] | None, chains: bool) -> Values:
    """With `chains`, a list of objects holds each chain's starting values, and otherwise the rows of a table."""
    reader = _Json(source, names)
    try:
        return reader.values(reader.content(), chains)
    except json.JSONDecodeError as error:
        place = Place(reader.text.source, error.lineno, error.colno)
        advice = f"{_SHAPE} JSON allows no comments, single quotes or comma before a closing bracket."
        raise ReadError(f"this is not valid JSON: {error.msg.removesuffix(' at')}", place, advice) from None
    except RecursionError:
        raise ReadError("this JSON is nested too deeply", reader.start, _SHAPE) from None

"""The ways of giving many data sets, all turned into one lazy stream of names and data."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pybugs.errors import ReadError, UsageError
from pybugs.graph.outline import relations
from pybugs.read import Template
from pybugs.read.files import DataFile, read_source
from pybugs.read.objects import from_frame
from pybugs.read.sheets import Table
from pybugs.read.sources import FORMATS
from pybugs.read.syntax import Chain, Datum, Expression, Name, Range, Values
from pybugs.system import FilePath

DATA_ENDINGS = {*FORMATS, ".txt", ".dat", ".data", ".r", ".dump", ".odc"}
_FORMS = "Give a list or generator of data sets, a mapping from names to data sets, a folder, or a pattern like *.csv."


class DataSets(NamedTuple):
    """Each item is a name, and the data or a function that reads them. `total` is None for a generator."""

    items: Iterator[tuple[object, Any]]
    total: int | None


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _naturally(path: str) -> list[Any]:
    """Puts sim2 before sim10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", path))]


def _matches(given: FilePath) -> list[str]:
    name = os.path.expanduser(given)
    if os.path.isdir(name):
        files = [
            path for path in glob.glob(os.path.join(glob.escape(name), "*")) if not Path(path).name.startswith("~$")
        ]
        found = [path for path in files if Path(path).suffix.lower() in DATA_ENDINGS]
    elif os.path.exists(name) or not re.search(r"[*?\[]", name):
        return [name]
    else:
        found = glob.glob(name, recursive=True)
    if not (found := list(filter(os.path.isfile, found))):
        advice = f"In a folder, the files that end in {', '.join(sorted(DATA_ENDINGS))} are read."
        raise ReadError(f"there are no data files in {name}", advice=advice if os.path.isdir(name) else None)
    return sorted(found, key=_naturally)


def data_files(given: Iterable[FilePath], others: Iterable[Any] = ()) -> list[Any]:
    """The files that paths, folders and patterns stand for, each once, but for `others`, which have another use."""
    taken = {os.path.realpath(path) for path in others if _is_path(path)}
    paths = (replace(item, path=x) if isinstance(item, DataFile) else x for item in given for x in _matches(item))
    files = {os.path.abspath(path): path for path in paths}.values()
    return [path for path in files if os.path.realpath(path) not in taken]


def _from_files(files: list[FilePath]) -> DataSets:
    """A file is named from the folder that holds them all, so that its seed does not depend on where that is."""
    paths = [Path(os.path.abspath(file)) for file in files]
    with contextlib.suppress(ValueError):  # no files, or several drives
        root = os.path.commonpath([path.parent for path in paths])
        paths = [path.relative_to(root) for path in paths]
    return DataSets(zip(map(Path.as_posix, paths), files, strict=True), len(files))


def _named(number: int, item: Any) -> tuple[object, Any]:
    if isinstance(item, tuple) and len(item) == 2:
        return item
    return (Path(item).as_posix() if _is_path(item) else number), item


def _single_numbers(bound: Expression) -> Iterator[str]:
    if isinstance(bound, Chain):
        for operand in (bound.first, *(operand for _, operand in bound.rest)):
            yield from _single_numbers(operand)
    elif isinstance(bound, Name) and bound.subscripts is None:
        yield bound.name


class _Splitter:
    """Makes a data set of the rows of a long table that share a label."""

    def __init__(self, template: Template, by: str, rows: str | None) -> None:
        self.by, self.rows, self.names = by, rows, template.document.names
        loops = (loop.over for each in relations(template.document.program.statements) for loop in each.loops)
        ends = (end for over in loops if isinstance(over, Range) for end in (over.first, over.last))
        self.scalars = {by, *(name for end in ends for name in _single_numbers(end))}

    def values(self, read: Any, part: Sized) -> Values:
        values: Values = read(part)
        if self.by not in self.names:
            values.pop(self.by, None)
        for name in self.scalars.intersection(values):
            column = values[name].values
            if column.ndim == 1 and column.size and (column == column[0]).all():
                values[name] = Datum(column[0, ...])
        if self.rows in values:
            raise UsageError(f"{self.rows} is a column, so it cannot also be the number of rows")
        return values | ({self.rows: Datum(np.array(float(len(part))))} if self.rows else {})

    def split(self, table: Any) -> DataSets:
        if hasattr(table, "groupby"):
            if self.by not in table.columns:
                advice = f"Its columns are {', '.join(map(str, table.columns[:30]))}."
                raise ReadError(f"the table has no column {self.by}", advice=advice)
            if table[self.by].isna().any():
                raise ReadError(f"some rows have no {self.by}", advice="Fill it in on every row.")
            groups = table.groupby(self.by, sort=False, observed=True)
            return DataSets(((key, partial(self.values, from_frame, part)) for key, part in groups), groups.ngroups)
        if not (_is_path(table) and Path(table).suffix.lower() in (".csv", ".tsv", ".txt", ".dat")):
            raise UsageError(f"only one CSV file, or a DataFrame, can be split by the column {self.by}")
        sheet = Table(read_source(os.path.expanduser(table)), self.names, DataFile.of(table))
        parts = sheet.parts(self.by)
        return DataSets(((key, partial(self.values, sheet.values_at, at)) for key, at in parts.items()), len(parts))


def gather(given: Any, template: Template, by: str | None, rows: str | None, others: Sequence[Any]) -> DataSets:
    """`others` are the batch's other files, which a folder or a pattern may take in by accident."""
    if by is not None:
        return _Splitter(template, by, rows).split(given[0] if isinstance(given, list) and len(given) == 1 else given)
    if rows is not None:
        raise UsageError("the number of rows can be named only when a table is split by a column")
    if hasattr(given, "columns") and hasattr(given, "items"):
        raise UsageError("a DataFrame is one table", advice='Name the column that tells the data sets apart: by="sim".')
    if _is_path(given):
        return _from_files(data_files([given], others))
    if isinstance(given, Mapping):
        first = next(iter(given.values()), None)
        if isinstance(first[0] if isinstance(first, list) and first else first, int | float | np.ndarray):
            raise UsageError("this mapping is one data set, not many", advice=_FORMS)
        return DataSets(iter(given.items()), len(given))
    if not isinstance(given, Iterable):
        raise UsageError(f"data sets cannot be read from a {type(given).__name__}", advice=_FORMS)
    if isinstance(given, list | tuple | set) and all(map(_is_path, given)):
        return _from_files(data_files(given, others))
    items = (_named(number, item) for number, item in enumerate(given, 1))
    return DataSets(items, len(given) if isinstance(given, Sized) else None)

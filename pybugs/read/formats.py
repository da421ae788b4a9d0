"""Reads values from the file formats of other programs, chosen by the ending of the file's name."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from pybugs.errors import BugsError, ReadError, Source
from pybugs.read.arrays import check_size, merge
from pybugs.read.cells import is_value
from pybugs.read.files import DataFile, check_bytes, decode
from pybugs.read.headings import name_in
from pybugs.read.json_files import read_json
from pybugs.read.objects import to_datum
from pybugs.read.r_files import read_r_file
from pybugs.read.sheets import Table
from pybugs.read.syntax import Values
from pybugs.read.text import make_plain
from pybugs.system.extras import need


@contextmanager
def _library(name: str, kind: str) -> Iterator[None]:
    """The libraries report damage by exceptions of every type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except BugsError:
        raise
    except Exception as error:
        advice = "Save it again, with only the values that the model needs."
        raise ReadError(f"{name} cannot be read as {kind}: {str(error) or 'it is damaged'}", advice=advice) from None


def _archive(content: bytes, name: str) -> io.BytesIO:
    """A zipped file within the size limit."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), name)
    return io.BytesIO(content)


def _read_numpy(content: bytes, file: DataFile) -> Values:
    name = str(file)
    with _library(name, "NumPy arrays of numbers"):
        if file.ending == ".npy":
            array = np.load(io.BytesIO(content), allow_pickle=False)
            return {key: to_datum(key or name, array[key] if key else array) for key in array.dtype.names or [""]}
        with np.load(_archive(content, name), allow_pickle=False) as arrays:
            keys = {"": "arr_0"} if arrays.files == ["arr_0"] else {key: key for key in arrays.files}
            return {key: to_datum(stored, arrays[stored]) for key, stored in keys.items()}


def _cells(sheet: Any, name: str) -> list[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record a wrong size
    rows, width = [], 1
    for row in sheet.iter_rows(values_only=True):
        rows.append(row)
        width = max(width, len(row))
        check_size([len(rows), width], name, None)
    return [(*row, *[None] * (width - len(row))) for row in rows]


def _read_excel(content: bytes, file: DataFile, names: Set[str] | None) -> Values:
    """Every visible sheet that holds numbers under one of the model's names is a table."""
    openpyxl, name = need("openpyxl", "tables"), str(file)
    sheets = []
    with _library(name, "an Excel workbook"):
        book = _archive(content, name)
        results, formulas = (openpyxl.load_workbook(book, read_only=True, data_only=flag) for flag in (True, False))
        for sheet in (sheet for sheet in results.worksheets if sheet.sheet_state == "visible"):
            rows = _cells(sheet, name)
            if not (settings := results.calculation) or not settings.calcId or settings.fullCalcOnLoad:
                _check_calculated(rows, formulas[sheet.title], name)
            text = io.StringIO()
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
                row if row != (None,) else () for row in rows
            )
            cells = {cell for row in rows for cell in row}
            named = any(isinstance(cell, str) and name_in(make_plain(cell).strip(), names) for cell in cells)
            numeric = any(cell is not None and is_value(str(cell)) for cell in cells)
            sheets.append((numeric + (numeric and named), Source(f"{name}[{sheet.title}]", text.getvalue())))
    used = [source for merit, source in sheets if merit == 2]
    if len(used) > 1 and any(not isinstance(row, str) for row in (*file.skip_rows, *file.keep_rows)):
        cause = f"{name} has {len(used)} tables, so the number of a row does not say which is meant"
        raise ReadError(cause, advice="Give rows by their labels, or save each sheet as a file of its own.")
    used = used or [source for _, source in sorted(sheets, key=lambda sheet: -sheet[0])[:1]]
    values = merge(Table(source, names, file, "\t").values() for source in used)
    for source in (source for merit, source in sheets if merit and source not in used):
        with suppress(ReadError):  # its names are only for the messages about unused and misspelt data
            others = Table(source, None, DataFile(name), "\t").values()
            values = {key: datum for key, datum in others.items() if key not in (names or ())} | values
    return values


def _check_calculated(rows: list[tuple[Any, ...]], formulas: Any, name: str) -> None:
    """A workbook written by a program may hold formulas without results, which would pass for missing values."""
    if all(None not in row for row in rows):
        return
    for number, (row, written) in enumerate(zip(rows, _cells(formulas, name), strict=True), 1):
        if any(cell is not None and row[column] is None for column, cell in enumerate(written)):
            cause = f"row {number} of {name}[{formulas.title}] has a formula that was never calculated"
            raise ReadError(cause, advice="Open the workbook in a spreadsheet program and save it.")


def read_format(content: bytes, file: DataFile, names: Set[str] | None, role: str) -> Values:
    """What the file holds without a name of its own has the name ""."""
    name = str(file)
    if file.ending in (".json", ".jsonl"):
        return read_json(decode(content, name), names, chains=role == "inits")
    if file.ending in (".npz", ".npy"):
        return _read_numpy(content, file)
    if file.ending in (".rds", ".rda", ".rdata"):
        with _library(name, "R's objects"):
            return read_r_file(content, name)
    if file.ending in (".xlsx", ".xlsm"):
        return _read_excel(content, file, names)
    return Table(decode(content, name), names, file).values()

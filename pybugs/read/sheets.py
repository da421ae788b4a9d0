"""Reads a table of delimited text: each column is a vector, and `x[,1]` headings make matrices."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import cached_property

import numpy as np

from pybugs.errors import Place, ReadError, Source
from pybugs.read import cells as spelling
from pybugs.read.arrays import Array, Unusable, check_size, from_columns, measured
from pybugs.read.files import DataFile
from pybugs.read.headings import ALIGNED, DELIMITERS, Row, find_header, name_in
from pybugs.read.rows import Body
from pybugs.read.summaries import doubtful_rows, ends_in_summary
from pybugs.read.syntax import Datum, Values
from pybugs.read.text import Text


class Table:
    """`names` are the model's, if it is known."""

    def __init__(self, source: Source, names: Set[str] | None, file: DataFile, delimiter: str | None = None) -> None:
        self.source = source = Text(source).source
        self.file, self.lines = file, io.StringIO(source.text).readlines()
        if declared := re.match(r"sep=([^\"\n ])\n", source.text):  # Excel's way to name the delimiter
            delimiter, self.lines[0] = declared[1], "\n"
        self.header = find_header(source, self.lines, names, file, [delimiter] if delimiter else DELIMITERS)
        self.headings = self.header.headings
        check_size([len(self.lines), len(self.headings)], source.name, None)
        self.used = [k for k, heading in enumerate(self.headings) if name_in(heading, None if file.array else names)]

    def _plain_numbers(self) -> Array | None:
        """The columns at NumPy's speed, if they hold only numbers and leave nothing in doubt."""
        line, headings, delimiter = self.header
        rows = self.lines[line:]
        while rows and rows[-1] == "\n":
            rows.pop()
        body = "".join(rows)
        may_be_headings = not line and re.match(r"0\s*+[,;|]?\s*+1\b", body)
        plain_points = delimiter == "," or "." not in body or re.search(r"\.(?![0-9]{3}\b)[0-9]|\b0\.", body)
        has_options = self.file.skip_rows or self.file.keep_rows or self.file.decimal == ","
        if body.strip() and plain_points and not has_options and not may_be_headings:
            with suppress(ValueError):
                rows = [row.replace("NA", "nan") for row in rows] if "NA" in body else rows
                character = None if delimiter == ALIGNED else delimiter
                numbers = np.loadtxt(rows, delimiter=character, comments=None, ndmin=2)
                columns = numbers.T.copy()
                if numbers.shape == (len(rows), len(headings)) and not ends_in_summary(columns[self.used].T):
                    return columns
        return None

    @cached_property
    def body(self) -> Body:
        return Body(self.source, self.lines, self.header, self.used, self.file)

    @cached_property
    def _marks(self) -> set[str]:
        return spelling.decimal_marks(spelling.cleaned(cell for _, cells in self.body.rows for cell in cells))

    def _place(self, index: int) -> Place:
        return Place(self.source, self.header.line or 1, 1 + self._offsets[index])

    @cached_property
    def _offsets(self) -> list[int]:
        return np.cumsum([0, *(len(heading) + 1 for heading in self.headings)]).tolist()

    def _column(self, index: int, rows: Sequence[Row]) -> Datum:
        def fault(number: int, cause: str, advice: str) -> Unusable:
            line, cells = rows[number]
            cause = f"'{cells[index].strip()[:40]}' in column {self.headings[index]} {cause}"
            return Unusable.because(cause, self.body.place(line, cells[:index]), advice)

        cells, file = [cells[index] for _, cells in rows], self.file
        delimiter = self.header.delimiter if len(self.headings) > 1 else ALIGNED
        values, has_points = spelling.floats(cells), file.decimal == "." if file.decimal else delimiter == ","
        if values is not None and (has_points or "." not in "".join(cells)):
            return measured(values, self._place(index))
        cells = spelling.cleaned(cells)
        mark = file.decimal or spelling.mark_of_grouped(cells)
        if not mark and (doubted := spelling.first_in_doubt(cells, lambda: self._marks, delimiter)) is not None:
            advice = (
                f"Say which is the decimal mark: add {file.option('decimal', '.')},\nor {file.option('decimal', ',')}."
            )
            return fault(doubted, "may have a decimal mark or a thousands separator", advice)
        cells = spelling.respelled(cells, mark, delimiter != ALIGNED)
        if (values := spelling.floats(cells)) is not None:
            return measured(values, self._place(index))
        number = next(number for number, cell in enumerate(cells) if spelling.floats([cell]) is None)
        if file.decimal and (other := spelling.decimal_marks([rows[number][1][index].strip()]) - {file.decimal}):
            advice = f"If the file has this one throughout, give it {file.option('decimal', other.pop())}."
            return fault(number, "does not have the decimal mark that was given", advice)
        advice = "Use plain numbers, without units; 1, 2, 3 for categories; NA if missing.\n"
        advice += f"If the row is not an observation, add {file.option('skip_rows', [rows[number][0]])}."
        return fault(number, "is not a number", advice)

    @cached_property
    def _columns(self) -> dict[int, Datum]:
        body, rows = self.body, self.body.rows
        columns = {index: self._column(index, rows) for index, heading in enumerate(self.headings) if heading}
        if numeric := {k: columns[k].values for k in self.used if not isinstance(columns[k], Unusable)}:
            others = {k: [cells[k].strip() for _, cells in rows] for k in range(body.width) if k not in numeric}
            doubted = doubtful_rows(numeric, others)
            body.refuse([rows[number] for number in doubted], "this row looks like a total, a summary or a note")
        if not self.header.line and spelling.counts_up(rows[0][1]) and rows[0][1][0] == "0":
            body.refuse([row for row in rows[:1] if row[0] == 1], "this row may be the headings that pandas writes")
        return columns

    def _arrays(self, columns: dict[int, Datum]) -> Values:
        """Only the headings that the model uses have to make sense."""
        with suppress(ReadError):
            return from_columns((self.headings[index], column) for index, column in columns.items())
        return from_columns((self.headings[index], columns[index]) for index in self.used)

    def values(self) -> Values:
        if (numbers := self._plain_numbers()) is None:
            values = self._arrays(self._columns)
        else:
            values = self._arrays({k: measured(numbers[k], self._place(k)) for k, h in enumerate(self.headings) if h})
        if self.header.line:
            return values
        # One line of numbers is a vector.
        return {k: Datum(x.values[0], x.place) if x.values.shape[:-1] == (1,) else x for k, x in values.items()}

    def parts(self, by: str) -> dict[str, list[int]]:
        """The numbers of the rows that have each value of a column, as it is written."""
        if by not in self.headings:
            advice = f"Its columns are {', '.join(self.headings[:30])}."
            raise ReadError(f"this table has no column {by}", self._place(0), advice)
        index = self.headings.index(by)
        self._columns  # noqa: B018  a total is refused before it can become a data set
        parts: dict[str, list[int]] = {}
        for number, (line, cells) in enumerate(self.body.rows):
            if not (label := cells[index].strip()):
                raise ReadError(
                    f"this row has no {by}", self.body.place(line, cells[:index]), "Fill it in on every row."
                )
            parts.setdefault(label, []).append(number)
        return parts

    def values_at(self, numbers: list[int]) -> Values:
        """The table of these rows alone, which a cell that is no number in another row does not spoil."""
        rows = [self.body.rows[number] for number in numbers]
        return self._arrays(
            {
                index: self._column(index, rows) if isinstance(column, Unusable) else Datum(column.values[numbers])
                for index, column in self._columns.items()
            }
        )

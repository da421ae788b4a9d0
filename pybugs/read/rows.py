"""The rows under a table's headings, one cell for each heading, without remarks, gaps and the names of rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from pybugs.errors import Place, ReadError, Source
from pybugs.read.cells import cleaned, counts_up, is_value
from pybugs.read.files import DataFile
from pybugs.read.headings import ALIGNED, Header, Row, split_rows


def _is_among(row: Row, given: Collection[int | str]) -> bool:
    return bool(given) and (row[0] in given or any(cell.strip() in given for cell in row[1]))


def _are_words(cells: Sequence[str]) -> bool:
    return any(cells) and not any(map(is_value, filter(None, cells)))


class Body:
    """`used` holds the numbers of the columns that the model uses."""

    def __init__(self, source: Source, lines: list[str], header: Header, used: Sequence[int], file: DataFile) -> None:
        self.source, self.lines, self.header, self.used, self.file = source, lines, header, used, file
        self.width = len(header.headings)
        rows = [row for row in self._split() if not _is_among(row, file.skip_rows)]
        rows = [row for row in rows if not self._is_remark(row[1]) or _is_among(row, file.keep_rows)]
        while rows and "".join(rows[-1][1]).strip() in ("", "END") and not self._is_missing_value(rows[-1]):
            rows.pop()
        if not rows:
            raise ReadError("this table has no rows under its headings", self.place(header.line), "Add its rows.")
        self.has_row_names = self._take_row_names([row for row in rows if "".join(row[1]).strip()])
        self.rows = self._without_gaps(rows)
        self._check_widths()
        self._check_switched_off()

    def place(self, line: int, before: Sequence[str] = ()) -> Place:
        return Place(self.source, max(line, 1), 1 + sum(len(cell) + 1 for cell in before))

    def refuse(self, rows: Sequence[Row], cause: str) -> None:
        """Stop at rows that may or may not be observations, unless the user has said which."""
        if rows := [row for row in rows if not _is_among(row, self.file.keep_rows)]:
            lines = [line for line, _ in rows[:50]]
            cause += f" (as on line{'s' * (len(lines) > 2)} {', '.join(map(str, lines[1:]))})" if lines[1:] else ""
            advice = f"If it is not an observation, delete it, or add {self.file.option('skip_rows', lines)}.\n"
            advice += f"If it is one, add {self.file.option('keep_rows', lines)}."
            raise ReadError(cause, self.place(lines[0]), advice)

    def _split(self) -> list[Row]:
        line, _, delimiter = self.header
        lines = [*["\n"] * (line - 1), *self.lines[max(line - 1, 0) :]]  # a title may hold a stray quotation mark
        if self.width == 1 and line and delimiter == ";":  # one heading shows no delimiter, but named rows do
            named = re.match(r'"[^"]*"([,\t ])\S|\S+(\t)\S|[01]( ) *\S', "".join(lines[line : line + 1]))
            delimiter = "".join(named.groups("")).replace(" ", ALIGNED) if named else delimiter
        if delimiter == ALIGNED and line:  # pandas parts cells by one space, so that two are a missing value
            headings, *rows = (row for row in split_rows(self.source, lines, " ", strict=False) if row[1])
            if all(headings[1][1:]) and len(headings[1]) - self.width == (not headings[1][0]):
                extra = len(headings[1]) - self.width
                if all(len(cells) == len(headings[1]) for _, cells in rows):
                    return [(number, cells[extra:]) for number, cells in rows]
        return [row for row in split_rows(self.source, lines, delimiter) if row[0] > line]

    def _is_remark(self, cells: list[str]) -> bool:
        if not cells or not re.match(r"```|#++(?:\s|$)|#[^\d\s]\S*\s", cells[0]):
            return False
        fits = len(cells) == self.width and all(is_value(cleaned(cells)[k]) for k in self.used)
        return not fits or cells[0].startswith("`")

    def _is_missing_value(self, row: Row) -> bool:
        """In a single column, pandas writes "" for one."""
        is_quoted = self.width == 1 and self.lines[row[0] - 1].strip() == '""'
        return is_quoted or _is_among(row, self.file.keep_rows)

    def _take_row_names(self, rows: list[Row]) -> bool:
        """R writes no heading over the names of rows. But a decimal comma, too, makes a row one cell too long."""
        if not rows or not self.header.line or any(len(cells) != self.width + 1 for _, cells in rows):
            return False
        names = cleaned(cells[0] for _, cells in rows)
        quoted = all(self.lines[line - 1].startswith('"') for line, _ in rows)
        numbered = all(map(str.isdecimal, names)) and (
            self.header.delimiter == "\t"
            or self.lines[self.header.line - 1].startswith(" ")
            or (names == sorted(names, key=float) if self.width > 1 else counts_up(names))
        )
        plain = self.header.delimiter != "," and (numbered or _are_words(names))
        if len(set(names)) < len(names) or not (quoted or plain) or not any(cells[-1].strip() for _, cells in rows):
            return False
        for _, cells in rows:
            cells.append(cells.pop(0))  # now a last column, with no heading
        self.width += 1
        return True

    def _without_gaps(self, rows: list[Row]) -> list[Row]:
        """An empty row may be an observation that is wholly missing, unless the others have labels."""
        empty = [row for row in rows if not "".join(row[1]).strip()]
        if not empty:
            return rows
        kept = {row[0] for row in empty if self._is_missing_value(row)}
        gaps = {line for line, _ in empty} - kept
        filled = [(line, [""] * self.width if line in kept else cells) for line, cells in rows if line not in gaps]
        first = cleaned(cells[0] for line, cells in filled if line not in kept)
        if not first or not (self.has_row_names or counts_up(first) or _are_words(first)) or self.width == 1:
            doubtful = [row for row in empty if row[0] in gaps and (len(row[1]) > 1 or self.width == 1)]
            self.refuse(doubtful, "this empty row may be a gap, or an observation that is missing")
        return filled

    def _check_widths(self) -> None:
        needed = max((k + 1 for k, heading in enumerate(self.header.headings) if heading), default=0)
        for line, cells in (row for row in self.rows if len(row[1]) != self.width):
            if len(cells) < needed or "".join(cells[self.width :]).strip():
                cause = f"this row has {len(cells)} cells, but the table has {needed} columns"
                advice = "Give each row one cell for each heading."
                if len(cells) > self.width and self.header.delimiter == ",":
                    advice = "If numbers have decimal commas, use points, or separate the cells with semicolons."
                advice += f"\nIf the row is a note, delete it, or add {self.file.option('skip_rows', [line])}."
                raise ReadError(cause, self.place(line), advice)
            cells += [""] * (self.width - len(cells))

    def _check_switched_off(self) -> None:
        """A # may start a label, or switch a row off."""
        marked = [row for row in self.rows if row[1][0].startswith("#") and not is_value(row[1][0])]
        if 0 < len(marked) < len(self.rows):
            numbered = all(is_value(cells[0]) for _, cells in self.rows if not cells[0].startswith("#"))
            doubtful = [row for row in marked if numbered or re.match(r"#++(\s|$)", row[1][0])]
            self.refuse(doubtful, "this row starts with #, so it may be a remark")

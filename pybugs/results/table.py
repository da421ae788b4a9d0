"""Named rows of figures, shown as aligned text, a script log, CSV, JSON, HTML or a DataFrame."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pybugs.results.names import UnknownName, without_spaces
from pybugs.system.extras import need


def format_number(value: float, digits: int = 4) -> str:
    """A number as BUGS prints it: `2.004E-4`, `0.001`, `1200.0`, `1.2E+4`."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0.0"
    # BUGS rounds a half upwards, and Python to the even digit.
    size = math.nextafter(abs(value), 1.7976931348623157e308) if digits < 15 else abs(value)
    mantissa, _, power = f"{size:.{digits - 1}e}".partition("e")
    figures, exponent, sign = mantissa.replace(".", "").rstrip("0"), int(power), "-" if value < 0 else ""
    if not -3 <= exponent <= len(figures) + 1:
        return f"{sign}{figures[0]}.{figures[1:] or 0}E{exponent:+d}"
    if exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{figures}"
    return f"{sign}{figures[: exponent + 1].ljust(exponent + 1, '0')}.{figures[exponent + 1 :] or 0}"


class Table:
    """`table["mu"]` is a row as a dict, `table["mu", "sd"]` one figure, and `table.column("sd")` an array."""

    label = "node"
    title = section = ""  # in a report: its own heading, and any that it shares with other tables
    fixed_decimals: Mapping[str, int] = {}

    def __init__(self, names: Sequence[str], columns: Mapping[str, Any], notes: Sequence[str] = ()) -> None:
        self.names = tuple(names)
        self.columns = {heading: np.asarray(figures) for heading, figures in columns.items()}
        self.notes = tuple(notes)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {without_spaces(name): row for row, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return without_spaces(name) in self._row_of

    def __getitem__(self, key: str | tuple[str, str]) -> Any:
        name, heading = key if isinstance(key, tuple) else (key, None)
        if name not in self:
            raise UnknownName.among(f"the table has no row {name}", str(name), self.names)
        row = self._row_of[without_spaces(name)]
        if heading is not None:
            return self.column(heading)[row].item()
        return {heading: figures[row].item() for heading, figures in self.columns.items()}

    def column(self, heading: str) -> np.ndarray:
        if heading not in self.columns:
            raise UnknownName.among(f"the table has no column {heading}", heading, self.columns)
        return self.columns[heading]

    def _formatted(self, heading: str, digits: int) -> list[str]:
        figures = self.column(heading)
        if figures.dtype.kind != "f":
            return [str(figure) for figure in figures.tolist()]
        decimals = self.fixed_decimals.get(heading)
        return [
            f"{x:.{decimals}f}" if decimals is not None and abs(x) < 1e15 else format_number(x, digits)
            for x in figures.tolist()
        ]

    def _cells(self, headings: Iterable[str], digits: int) -> list[tuple[str, ...]]:
        return list(zip(self.names, *(self._formatted(heading, digits) for heading in headings), strict=True))

    def _records(self) -> Iterator[tuple[Any, ...]]:
        return zip(self.names, *(figures.tolist() for figures in self.columns.values()), strict=True)

    def _shown(self) -> tuple[Sequence[str], Sequence[str]]:
        """The headings and notes of the forms that people read."""
        return list(self.columns), self.notes

    def to_text(self, digits: int = 4) -> str:
        headings, notes = self._shown()
        rows = [(self.label, *headings), *self._cells(headings, digits)]
        layout = "  ".join(f"{{:<{max(map(len, column))}}}" for column in zip(*rows, strict=True))
        return "\n".join([*(layout.format(*row).rstrip() for row in rows), *notes])

    def __str__(self) -> str:
        return self.to_text()

    __repr__ = __str__

    def to_csv(self) -> str:
        """Every figure at full precision. The text ends with a newline."""
        import csv

        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([(self.label, *self.columns), *self._records()])
        return text.getvalue()

    def to_json(self) -> str:
        """A list with an object for each row. JSON has no NaN or infinity, so those are null."""
        import json

        def strict(figure: Any) -> Any:
            return None if isinstance(figure, float) and not math.isfinite(figure) else figure

        keys = (self.label, *self.columns)
        rows = (json.dumps(dict(zip(keys, map(strict, record), strict=True))) for record in self._records())
        return "[\n" + ",\n".join(rows) + "\n]\n"

    def to_pandas(self) -> Any:
        pandas = need("pandas", "tables")
        return pandas.DataFrame(self.columns, index=pandas.Index(self.names, name=self.label))

    def _repr_html_(self) -> str:
        from html import escape

        headings, notes = self._shown()
        head = "".join(f"<th>{escape(heading)}</th>" for heading in (self.label, *headings))
        body = "\n".join(
            f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
            for name, *cells in self._cells(headings, 4)
        )
        remarks = "".join(f"<p>{escape(note)}</p>" for note in notes)
        return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>{remarks}"

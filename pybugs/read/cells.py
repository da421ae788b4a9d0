"""Turns the text of a table's cells into numbers, whichever decimal mark they have."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pybugs.read.arrays import Array
from pybugs.read.text import make_plain

MISSING = ("", "na", "nan", "n/a", "#n/a", "<na>", "null", ".")
CELL_WORDS = dict.fromkeys(MISSING, "nan") | {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*+(?:[eE][-+]?[0-9]+)?")
_EITHER = r"[-+]?[1-9][0-9]{0,2}[%s][0-9]{3}"  # 1.250 may be 1250
_DECIMAL = rf"(?m)^(?!{_EITHER % '.,'}$)[-+]?[0-9]*+([.,])[0-9]++(?:[eE][-+]?[0-9]+)?$"
_GROUPED = r"[-+]?[1-9][0-9]{0,2}(?:[%s '][0-9]{3})++(?:[%s][0-9]*+)?"
_SPACED = re.compile(_GROUPED % ("", ".,"))
_OTHER = {".": ",", ",": "."}


def cleaned(cells: Iterable[str]) -> list[str]:
    return [make_plain(cell).strip() for cell in cells]


def is_value(cell: str) -> bool:
    """Whether a cleaned cell is a number or a missing value."""
    return cell.lower() in CELL_WORDS or bool(_NUMBER.fullmatch(cell))


def counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells number their rows."""
    first = int(cells[0]) if re.fullmatch("[0-9]{1,9}", cells[0]) else 0
    return all(cell == str(number) for number, cell in enumerate(cells, first))


def floats(cells: Sequence[str]) -> Array | None:
    try:
        return None if "_" in "".join(cells) else np.array(cells, np.float64)
    except ValueError:
        return None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell shows to be decimal ones: 1,5 and 0.125 do, but 1,250 does not."""
    return set(re.findall(_DECIMAL, "\n".join(cells)))


def mark_of_grouped(cells: Sequence[str]) -> str | None:
    """The decimal mark, if a cell such as 1.234,5 or 1,234,567 leaves no doubt of it."""
    text = "\n".join(cells)
    for mark, other in _OTHER.items():
        found = re.findall(rf"(?m)^(?=.*[{other}].*[.,]){_GROUPED % (other, mark)}$", text) if other in text else ()
        if found and other not in decimal_marks(cells):
            return mark
    return None


def first_in_doubt(cells: Sequence[str], table_marks: Callable[[], set[str]], delimiter: str) -> int | None:
    """The first cell whose mark may separate thousands, given the decimal marks of the whole table."""
    either = re.compile(_EITHER % ".,")
    suspects = [number for number, cell in enumerate(cells) if either.fullmatch(cell)]
    if not suspects:
        return None
    marks = decimal_marks(cells) or table_marks()
    # No program that writes 600 as it is adds zeros to 1.2.
    padded = any(map(str.isdecimal, cells)) and any(cells[number].endswith("0") for number in suspects)
    points_may_group = delimiter != "," and ("," in marks if marks else padded or delimiter == ";")
    doubts = {".": points_may_group, ",": marks != {","}}
    return next((number for number in suspects if doubts[cells[number][-4]]), None)


def respelled(cells: Sequence[str], mark: str | None, delimited: bool) -> list[str]:
    """As Python writes numbers. With no `mark`, both marks are decimal ones, and only a delimiter frees the space."""
    cells = [CELL_WORDS.get(cell.lower(), cell) for cell in cells]
    if mark is None:
        if delimited and re.search("[ ']", "".join(cells)):
            cells = [re.sub("[ ']", "", cell) if _SPACED.fullmatch(cell) else cell for cell in cells]
        return [cell.replace(",", ".") for cell in cells]
    other = _OTHER[mark]
    grouped, separators = re.compile(_GROUPED % (other, mark)), str.maketrans("", "", f"{other} '")
    cells = [cell.translate(separators) if grouped.fullmatch(cell) else cell for cell in cells]
    return ["no number" if other in cell else cell.replace(",", ".") for cell in cells]

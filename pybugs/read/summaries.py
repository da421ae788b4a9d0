"""Finds the rows of a table that look like totals, means or notes, and so may not be observations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pybugs.read.arrays import Array
from pybugs.read.cells import is_value

_TOTALS = (
    r"(?:sub\W?)?total(?:s|es?|t|i)?|totaal|totaux|sum(?:s|mary|me|ma|a)?|somme|means?|averages?|avg|median|overall"
    r"|(?:ins)?gesamt\w*|zwischensumme|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|合计|总计|合計|平均|итого"
)
_STATISTICS = (
    r"n|count|all|pooled|combined|s\.?[de]\.?m?|std?\.? ?(?:dev|err)?\w*\.?|standard \w+|var|variance|cv|m[eé]dia"
    r"|min|max|minimum|maximum|range|mode|iqr|q[13]|[0-9.]+ ?%(?: ?ci)?"
)
_AFTER = r"\W*+(?:(?<=[(\[])[^\n]*+|n ?= ?[0-9]+)?"
_PLAINLY = re.compile(rf"(?i)\W*+(?:(?:grand|overall|sample|column|group|sous)\W)?(?:{_TOTALS}){_AFTER}")
_MENTIONED = re.compile(rf"(?i)(?<![^\W_])(?:{_TOTALS}|all)(?![^\W_])")
_AT_THE_FOOT = re.compile(rf"(?i)(?:{_STATISTICS}){_AFTER}")


def _sums_up(row: Array, above: Array, means_too: bool = True) -> bool:
    """Whether most of a row's numbers are the sums, or the rounded means, of those above."""
    counts, sums = np.count_nonzero(~np.isnan(above), axis=0), np.nansum(above, axis=0)
    agree = np.isclose(row, sums, rtol=1e-6, atol=0)
    if means_too:
        digits = np.array([len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in row])
        agree |= np.abs(row - sums / np.maximum(counts, 1)) <= np.where(digits, 0.51 * 10.0**-digits, 0)
    agree &= (counts > 1) & (row != 0)
    return bool(agree.any() and 2 * agree.sum() >= np.count_nonzero(~np.isnan(row)))


def ends_in_total(numbers: Array) -> bool:
    """With no label to go by, the sum must be too large for chance, since small counts often add up."""
    last, above = numbers[-1], numbers[:-1]
    telling = (np.count_nonzero(np.nan_to_num(above), axis=0) >= 3) & ((last >= 50) | (last != np.round(last)))
    return _sums_up(np.where(telling, last, last * 0), above, means_too=False)


def _at_the_foot(labels: Sequence[str], numbers: Array, doubted: set[int]) -> Iterator[int]:
    """Words such as SD and Max also name states and dogs, so they count only in the last rows, and only once."""
    counts = Counter(labels)
    for k in reversed(range(1, len(labels))):
        label = labels[k]
        if k in doubted or not label:
            continue
        is_code = len(label) <= 3 and all(len(other) == len(label) and other.isupper() for other in counts)
        is_percentage = label.endswith("%") and labels[0].endswith("%")
        is_statistic = _AT_THE_FOOT.fullmatch(label) and not is_code and not is_percentage
        is_total = _MENTIONED.search(label) and not _MENTIONED.search(labels[0])
        is_note = np.isnan(numbers[k]).all() and (": " in label or label.count(" ") > labels[0].count(" ") + 1)
        if counts[label] > 1 or not (is_statistic or is_total or is_note):
            return
        yield k


def doubtful_rows(others: Sequence[Sequence[str]], numbers: Array) -> list[int]:
    """`numbers` has the columns that the model uses, and `others` the cells of each other column, from the left."""
    doubted = {len(numbers) - 1} if ends_in_total(numbers) else set()
    odd: set[int] = set()
    for column, cells in enumerate(others):
        words = {cell for cell in set(cells) if not is_value(cell)}
        unusual = set(filter(_MENTIONED.search, words))
        totals = set(filter(_PLAINLY.fullmatch, unusual))
        if column == 0 and 2 * cells.count("") < len(cells):
            unusual.add("")
        if column == 0 and 2 * sum(cell in words for cell in cells) < len(cells):
            unusual |= words  # among numbered rows
        doubted.update(k for k, cell in enumerate(cells) if cell in totals)
        odd.update(k for k, cell in enumerate(cells) if cell in unusual)
        if words:
            doubted.update(list(_at_the_foot(cells, numbers, doubted)))
    start = 0
    for k in sorted(odd | doubted):
        if k in doubted or _sums_up(numbers[k], numbers[start:k]):
            doubted.add(k)
        start = k + 1
    if len(numbers) - 1 in odd and _sums_up(numbers[-1], np.delete(numbers, [*doubted, len(numbers) - 1], axis=0)):
        doubted.add(len(numbers) - 1)
    return sorted(doubted)

"""Finds the rows of a table that look like totals, means or notes, and so may not be observations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from pybugs.read.arrays import Array
from pybugs.read.cells import counts_up, is_value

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
_MENTIONED = re.compile(rf"(?i)(?:(?<![^\W_])(?:{_TOTALS})|^all)(?![^\W_])")
_AT_THE_FOOT = re.compile(rf"(?i)(?:{_STATISTICS}){_AFTER}")
_MOST_TESTED = 200


def _decimals(row: Array) -> Array:
    return np.array([len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in row], float)


def _are_sums(row: Array, above: Array) -> NDArray[np.bool_]:
    return np.isclose(row, np.nansum(above, axis=0), rtol=1e-6, atol=0)


def _are_means(row: Array, above: Array) -> NDArray[np.bool_]:
    """To the decimals that the row shows."""
    means = np.nansum(above, axis=0) / np.maximum(np.count_nonzero(~np.isnan(above), axis=0), 1)
    decimals = _decimals(row)
    return np.abs(row - means) <= np.where(decimals, 0.51 * 10**-decimals, 0)


def _nonzero(above: Array) -> Array:
    return np.count_nonzero((above != 0) & ~np.isnan(above), axis=0)


@np.errstate(all="ignore")
def _sums_up(row: Array, above: Array) -> bool:
    """Whether half of a row's numbers are the sums or the means of those above."""
    varied = ((above != row) & ~np.isnan(above)).any(axis=0)
    agree = (_are_sums(row, above) | _are_means(row, above)) & varied & (_nonzero(above) > 1)
    return bool(agree.any() and 2 * agree.sum() >= np.count_nonzero(~np.isnan(row)))


@np.errstate(all="ignore")
def ends_in_summary(numbers: Array) -> bool:
    """With no label to go by, every column must agree, and by more than chance: small counts often add up."""
    last, above = numbers[-1], numbers[:-1]
    telling, missing, decimals = _nonzero(above) >= 3, np.isnan(last), _decimals(last)
    if (_are_sums(last, above) | missing).all():
        return bool((telling & ((last >= 50) | (decimals > 0))).any())
    if not (_are_means(last, above) | missing).all():
        return False
    scaled = above * 10 ** (decimals - 1)
    coarser = np.isclose(scaled, np.round(scaled), rtol=0, atol=1e-6, equal_nan=True).all(axis=0)
    return bool((telling & coarser & (decimals > 1)).any())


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


def _called_totals(cells: Sequence[str]) -> Iterator[int]:
    totals = set(filter(_PLAINLY.fullmatch, set(cells)))
    totals -= {"average", "Average"} if cells.count("Average") != 1 else {"average"}  # between good and poor
    return (k for k, cell in enumerate(cells if totals else ()) if cell in totals)


def _adding_up(labels: Sequence[str], numbers: Array, doubted: set[int]) -> list[int]:
    """Rows with an odd label that sum up those above, unless most such rows do not, and so it is chance."""
    words = {label for label in set(labels) if not is_value(label)}
    unusual = set(filter(_MENTIONED.search, words)) | ({""} if 2 * labels.count("") < len(labels) else set())
    if 2 * sum(label in words for label in labels) < len(labels):  # among numbered rows
        unusual |= words
    odd = [k for k, label in enumerate(labels) if label in unusual or k in doubted][:_MOST_TESTED]
    found = [k for j, k in zip([-1, *odd], odd, strict=False) if _sums_up(numbers[k], numbers[j + 1 : k])]
    found = found if 2 * len(doubted.union(found)) >= len(odd) else []
    last = len(labels) - 1
    if labels[last] in unusual and _sums_up(numbers[last], np.delete(numbers, [*doubted, *found, last], axis=0)):
        found.append(last)
    return found


def doubtful_rows(used: Mapping[int, Array], others: Mapping[int, Sequence[str]]) -> list[int]:
    """From the numbers in the columns that the model uses, and the cells of the others, by the column's position."""
    numbers = np.column_stack(list(used.values()))
    doubted = {k for cells in others.values() for k in _called_totals(cells)}
    # A column on the right with gaps in it holds comments, not labels.
    columns = [cells for index, cells in others.items() if index < min(used) or all(cells[:-1])]
    labelling = [cells for cells in columns if not counts_up(cells)]
    labels = [next(filter(None, cells), "") for cells in zip(*labelling, strict=True)]
    if labels:
        doubted.update(list(_at_the_foot(labels, numbers, doubted)))
        doubted.update(_adding_up(labelling[0], numbers, doubted))
    labelled_alike = len(labels) > 1 and not is_value(labels[-1]) and len(labels[-1]) == len(labels[-2])
    if len(labelling) == len(columns) and not labelled_alike and ends_in_summary(numbers):
        doubted.add(len(numbers) - 1)
    return sorted(doubted)

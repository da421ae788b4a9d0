"""Named arrays of values: their size limits, putting columns together, and merging element by element."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import Place, ReadError
from pybugs.limits import MAX_DIMENSIONS, MAX_NODES
from pybugs.read.syntax import Datum, Values
from pybugs.system.records import read_only

Array = NDArray[np.float64]

R_INTEGER_NA = -(2.0**31)


class ConflictError(ReadError):
    """Two sources give one element different values."""


@read_only
class Unusable(Datum):
    """A column of text or dates. Tables often have them, so it is an error only if the model uses its name."""

    cause: str = ""
    advice: str | None = None

    @classmethod
    def because(cls, cause: str, place: Place | None, advice: str | None = None) -> Unusable:
        return cls(np.empty(0), place, cause, advice)

    def error(self) -> ReadError:
        usual = "Use plain numbers, without units or thousands separators; 1, 2, 3 for categories; NA if missing."
        return ReadError(self.cause, self.place, self.advice or usual)


@read_only
class Group(Unusable):
    """One of R's lists or data frames. Members that have no names are numbered from 1."""

    members: Values = field(default_factory=dict)
    is_table: bool = False

    @classmethod
    def of(cls, name: str, members: Values, place: Place | None = None, is_table: bool = False) -> Group:
        advice = "Make it a vector or matrix, with unlist() or as.matrix() in R."
        return cls(np.empty(0), place, f"{name} is a list or a data frame, not an array", advice, members, is_table)


def measured(values: Array, place: Place | None = None) -> Datum:
    """Every reader's numbers pass through here, as R's integer NA leaks into other programs as a number."""
    leaked = values == R_INTEGER_NA
    return Datum(np.where(leaked, np.nan, values) if leaked.any() else values, place)


def ungrouped(values: Values) -> Values:
    """With the members of data frames and lists under their own names. Two that differ are never blended.

    A list beside other values may hold anything, such as a simulation's true parameters, so its name must vouch for it.
    """
    groups = {name: datum for name, datum in values.items() if isinstance(datum, Group)}
    found = {name: datum for name, datum in values.items() if name not in groups}
    homes = dict.fromkeys(found, "on its own")
    alone = len(groups) == 1 and all(isinstance(datum, Unusable) for datum in found.values())
    closed: Values = {}
    for home, group in groups.items():
        is_open = alone or group.is_table or re.search(r"(?i)dat|const|init", home)
        for name, datum in ungrouped(group.members).items():
            if name.isdecimal():
                continue
            if not is_open:
                cause = f"{name} is inside the list {home}, which may or may not be meant for the model"
                advice = "Save the values as one list, or each on its own, without any that are not meant."
                closed[name] = Unusable.because(cause, datum.place, advice)
                continue
            old = found.setdefault(name, datum)
            homes.setdefault(name, f"in {home}")
            if old is not datum and not np.array_equal(old.values, datum.values, equal_nan=True):
                cause = f"{name} is given {homes[name]} and in {home}, with different values"
                found[name] = Unusable.because(cause, datum.place, "Save only the one that is meant.")
    return {name: group for name, group in groups.items() if name} | closed | found


def check_size(shape: Sequence[float], what: str, place: Place | None) -> None:
    if len(shape) > MAX_DIMENSIONS:
        raise ReadError(f"{what} has more than {MAX_DIMENSIONS} dimensions, which is the limit", place)
    if math.prod(max(size, 1) for size in shape) > MAX_NODES:
        raise ReadError(f"{what} would hold more than {MAX_NODES:,} values, which is the limit", place)


def _where(datum: Datum) -> str:
    return f"at {datum.place}" if datum.place else "in the values passed in"


def _padded(values: Array, shape: tuple[int, ...]) -> Array:
    padded = np.full(shape, np.nan)
    padded[tuple(slice(size) for size in values.shape)] = values
    return padded


def _merge_two(name: str, old: Datum, new: Datum) -> Datum:
    if isinstance(old, Unusable) or isinstance(new, Unusable):
        return old if isinstance(old, Unusable) else new
    first, second, place = old.values, new.values, new.place or old.place
    if first.size == second.size == 1:
        first, second = np.broadcast_arrays(first, second)
    if first.ndim != second.ndim:
        raise ConflictError(
            f"{name} has {second.ndim} dimensions {_where(new)}, but {first.ndim} {_where(old)}",
            place,
            "Remove or rename one of them.",
        )
    shape = tuple(map(max, first.shape, second.shape))
    check_size(shape, name, place)
    first, second = _padded(first, shape), _padded(second, shape)
    clashes = (first != second) & ~np.isnan(first) & ~np.isnan(second)
    if clashes.any():
        index = np.unravel_index(clashes.argmax(), shape)
        element = f"{name}[{','.join(str(i + 1) for i in index)}]" if shape else name
        raise ConflictError(
            f"{element} is {second[index]:.15g} {_where(new)}, but {first[index]:.15g} {_where(old)}",
            place,
            "Remove or correct one of them.",
        )
    np.copyto(first, second, where=np.isnan(first))
    return Datum(first, old.place or new.place)


def merge(sets: Iterable[Values]) -> Values:
    """All the values together. An element may be given twice if the two agree; NA gives way to a number."""
    merged: Values = {}
    for values in sets:
        for name, datum in values.items():
            merged[name] = _merge_two(name, merged[name], datum) if name in merged else datum
    return merged


def _split_heading(heading: str, place: Place | None) -> tuple[str, list[int | None]]:
    """`x[,2]` is x with the slots [None, 2], where None runs down the rows. A bare name is a vector."""
    found = re.fullmatch(r"([\w.]+)\s*\[([0-9,\s]*)\]", heading)
    if not found:
        return heading, [None]
    slots = [slot.strip() for slot in found[2].split(",")]
    if slots.count("") != 1 or not all(re.fullmatch("(0*[1-9][0-9]{0,8})?", slot) for slot in slots):
        advice = "Leave one subscript empty, for the rows, and count the others from 1: y[], x[,1], x[,2]."
        raise ReadError(f"{heading} is not the heading of a column", place, advice)
    return found[1], [int(slot) if slot else None for slot in slots]


def from_columns(columns: Iterable[tuple[str, Datum]]) -> Values:
    """The arrays of a table, from its headings and columns: `y` or `y[]` is a vector, `x[,1]` part of a matrix."""
    groups: dict[str, dict[tuple[int | None, ...], Datum]] = {}
    for heading, column in columns:
        name, slots = _split_heading(heading, column.place)
        group = groups.setdefault(name, {})
        pattern = [slot is None for slot in slots]
        if group and pattern != [slot is None for slot in next(iter(group))]:
            raise ReadError(f"{heading} does not match the other headings of {name}", column.place)
        if tuple(slots) in group:
            raise ReadError(f"two columns are headed {heading}", column.place, "Rename or remove one of them.")
        group[tuple(slots)] = column
    return {name: _join_columns(name, group) for name, group in groups.items()}


def _join_columns(name: str, group: dict[tuple[int | None, ...], Datum]) -> Datum:
    first = next((column for column in group.values() if isinstance(column, Unusable)), next(iter(group.values())))
    if (None,) in group or isinstance(first, Unusable):
        return first
    if any(column.values.shape != first.values.shape[:1] or not column.values.ndim for column in group.values()):
        raise ReadError(f"the columns of {name} are not vectors of one length", first.place)
    shape = [max(slot or len(first.values) for slot in axis) for axis in zip(*group, strict=True)]
    check_size(shape, name, first.place)
    values = np.full(shape, np.nan)
    for slots, column in group.items():
        values[tuple(slice(None) if slot is None else slot - 1 for slot in slots)] = column.values
    return Datum(values, first.place)

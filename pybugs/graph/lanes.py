"""Loops flattened to lanes, one for each pass through a statement, and the regrouping of lanes that differ."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, concatenate
from pybugs.system.records import read_only

Integers = NDArray[np.intp]
Result = TypeVar("Result")


@read_only
class Lanes:
    """The value of each loop counter in each lane."""

    count: int
    counters: dict[str, Integers]

    def take(self, rows: Integers) -> "Lanes":
        return Lanes(rows.size, {name: values[rows] for name, values in self.counters.items()})

    def nested(self, counts: Integers, counters: dict[str, Integers]) -> "Lanes":
        """Each lane repeated so many times, with the counters of an inner loop."""
        outer = {name: np.repeat(values, counts) for name, values in self.counters.items()}
        return Lanes(int(counts.sum()), outer | counters)

    def at(self, lane: int) -> dict[str, int]:
        return {name: int(values[lane]) for name, values in self.counters.items()}

    def distinct(self, names: list[str]) -> tuple["Lanes", Integers]:
        """A lane for each combination of some of the counters, and which of those each of these lanes has."""
        which = np.zeros(self.count, np.intp)
        for name in names:
            codes = np.unique(self.counters[name], return_inverse=True)[1]
            _, first, which = np.unique(which * self.count + codes, return_index=True, return_inverse=True)
        return Lanes(first.size, {name: self.counters[name][first] for name in names}), which


OUTSIDE_LOOPS = Lanes(1, {})


class Uneven(Exception):
    """The lanes cannot be one array. Those with equal `keys` can, as far as is yet known."""

    def __init__(self, keys: NDArray[Any]) -> None:
        self.keys = keys


def grouped(work: Callable[[Lanes], Result], lanes: Lanes) -> Iterator[tuple[Integers | None, Result]]:
    """The work's result on each group of lanes that it can take together, with their rows: None for all."""
    try:
        result = work(lanes)
    except Uneven as uneven:
        keys = uneven.keys
    else:
        yield None, result
        return
    yield from split(work, lanes, keys)


def split(work: Callable[[Lanes], Result], lanes: Lanes, keys: NDArray[Any]) -> Iterator[tuple[Integers, Result]]:
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1):
        for inner, result in grouped(work, lanes.take(rows)):
            yield (rows if inner is None else rows[inner]), result


def rejoined(work: Callable[[Lanes], Expr], lanes: Lanes, keys: NDArray[Any]) -> Expr:
    """Work on groups of lanes, as one array again. If the results differ in shape, the caller must split too."""
    places, parts = [], []
    for rows, part in split(work, lanes, keys):
        places.append(rows)
        parts.append(part.broadcast_to((rows.size, *part.shape[1:])))
        if part.shape[1:] != parts[0].shape[1:]:
            raise Uneven(keys)
    return concatenate(parts, 0)[np.argsort(np.concatenate(places))]


def of_rows(value: Expr, rows: Integers) -> Expr:
    """Some lanes of a value, which keeps its single lane if it has one for all."""
    return value if value.shape[0] == 1 else value[rows]

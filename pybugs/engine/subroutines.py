"""Subroutines: formulas that a solver evaluates many times, as scalar code over a small block of registers.

A tape's instructions suit whole plates, and would spend most of their time on dispatch for one system's few numbers.
The registers follow the conventions of a chain's memory, so the code can still call any primitive's kernel.
"""

import math
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pybugs.algebra import Graph, Nodes, Primitive
from pybugs.engine.instructions import Tape
from pybugs.native.jit import (
    Floats,
    Longs,
    Memory,
    Own,
    Record,
    Result,
    Vector,
    as_longs,
    bits_of,
    fma,
    inline,
    invoke,
    jump,
    kernel,
    routine,
)

TIME, BLOCK, STATE = range(3)  # the first registers. An integral's or a root's variable counts as time.
# SUM, target, count, and three factors for each term; QUOTIENT, target, a, b; EDGE, target, a, and whether it
# is for a power; ONE_SIDE, target, a; or else an instruction of a tape.
END, SUM, QUOTIENT, EDGE, ONE_SIDE = range(5)
# The registers from an EDGE's target on, which `library/solvers/edges.py` explains.
INSIDE, SHARE, RAW, SLACK, STRAIGHT, OVERSHOT, LINGERED, HIGHEST, EDGE_CELLS = range(9)
EPSILON = 2.0**-52


class Subroutine(NamedTuple):
    """Each piece of code comes with the registers in which it leaves its results."""

    solver: int  # the address of a kernel (Subroutine, registers, given, out). Its own room follows the registers.
    registers: int
    size: int
    code: Longs
    results: Longs
    jump_count: int
    jump_code: Longs
    jumps: Longs
    regime_code: Longs  # gives a number that changes wherever the formulas have a step or a kink in time
    regime: int
    survey_code: Longs  # works out the parts of the formulas that depend on time alone; see `pulses.py`
    parts: Longs
    survey: int
    edge_count: int
    edges: Longs


@inline
def execute(code: Longs, r: Floats) -> None:
    while code[0] != END:
        if code[0] == SUM:
            terms, count, total = code + 3, code[2], 0.0
            for k in range(count):
                total = fma(r[terms[3 * k]] * r[terms[3 * k + 1]], r[terms[3 * k + 2]], total)
            r[code[1]] = total if total == total else _careful_sum(terms, count, r)
            code = terms + 3 * count
        elif code[0] == QUOTIENT:
            r[code[1]] = r[code[2]] / r[code[3]]
            code = code + 4
        elif code[0] == ONE_SIDE:  # a, or NaN if its sign is not that of its first value, in the next register
            x, side = r[code[2]], r + (code[1] + 1)
            side[0] = side[0] if side[0] != 0.0 else x
            r[code[1]] = math.nan if x * side[0] < 0.0 else x
            code = code + 3
        elif code[0] == EDGE:
            _guard(r + code[1], r[code[2]], code[3] != 0)
            code = code + 4
        else:
            jump(code[0], r, code + 2)
            code = code + code[1]


@inline
def _guard(edge: Floats, x: float, for_power: bool) -> None:
    edge[RAW], edge[INSIDE], edge[SHARE] = x, x, 1.0
    if -edge[SLACK] <= x < (edge[STRAIGHT] if edge[OVERSHOT] and for_power else 0.0):
        edge[OVERSHOT], edge[INSIDE], edge[SHARE] = 1.0, edge[STRAIGHT] if for_power else 0.0, x / edge[STRAIGHT]


@routine
def _careful_sum(terms: Longs, count: int, r: Floats) -> float:
    """Zero times anything is zero."""
    total = 0.0
    for k in range(count):
        a, b, c = r[terms[3 * k]], r[terms[3 * k + 1]], r[terms[3 * k + 2]]
        if a != 0.0 and b != 0.0 and c != 0.0:
            total += a * b * c
    return total


@routine
def value_at(code: Longs, result: int, r: Floats, time: float) -> float:
    r[TIME] = time
    execute(code, r)
    return r[result]


@routine
def smooth_until(code: Longs, regime: int, r: Floats, start: float, end: float) -> tuple[float, float]:
    """The times just before and just after the first change of regime, or the end twice.

    Error control alone would stride over a short pulse without seeing it.
    """
    if code[0] == END:
        return end, end
    first = bits_of(value_at(code, regime, r, start))
    if bits_of(value_at(code, regime, r, end)) == first:
        return end, end
    for _ in range(64):
        middle = 0.5 * (start + end)
        if not start < middle < end:
            break
        if bits_of(value_at(code, regime, r, middle)) == first:
            start = middle
        else:
            end = middle
    return start, end


@kernel
def _solve_each(
    v: Memory, count: int, outs: Own, numbers: Own, images: Own, given: Own, directory: Longs, r: Own
) -> int:
    for k in range(count):
        address, image = directory[int(numbers[k])], v + int(images[k])
        for j in range(int(image[-1])):
            r[j] = image[j]
        invoke(as_longs(address)[0], (address, r, v + int(given[k]), v + int(outs[k])))
    return 0


class Directory:
    """A graph's subroutines. Nodes refer to them by number, since memory outlives the process and its addresses."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._entries: list[tuple[Record, int, float]] = []
        self._addresses: dict[int, np.ndarray] = {}

    def number(self, fields: tuple[object, ...], room: int, cost: float) -> int:
        """`fields` are a Subroutine's, with tuples for arrays. `room` includes the registers."""
        if fields not in self._numbers:
            self._numbers[fields] = len(self._entries)
            arrays: list = [np.array(f, np.int64) if isinstance(f, tuple) else f for f in fields]  # type: ignore[type-arg]
            self._entries.append((Record(Subroutine(*arrays)), room, cost))
        return self._numbers[fields]

    def link(self, numbers: list[int], reserve: Callable[[int], int]) -> Tape:
        count = max(numbers) + 1
        if count not in self._addresses:
            self._addresses[count] = np.array([entry[0].address for entry in self._entries[:count]], np.int64)
        _, rooms, costs = zip(*(self._entries[number] for number in numbers), strict=True)
        words = [self._addresses[count].ctypes.data, reserve(max(rooms))]
        return Tape(words, (self,), sum(costs) / len(costs))


_directories: WeakKeyDictionary[Graph, Directory] = WeakKeyDictionary()


def directory_of(graph: Graph) -> Directory:
    return _directories.setdefault(graph.origin or graph, Directory())


def _solved(number: float, image: Vector, given: Vector, out: Result) -> None:
    """The operands of SOLVE: a subroutine, the first contents of its registers, and its solver's own arguments."""


def _link(graph: Graph, nodes: Nodes, reserve: Callable[[int], int]) -> Tape:
    return directory_of(graph).link(graph.lo[graph.argument(nodes, 0)].astype(int).tolist(), reserve)


SOLVE = Primitive(_solved)
SOLVE.kernel, SOLVE.link = _solve_each, _link

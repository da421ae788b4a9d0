"""Sparse Hessians from a few differences of the gradient: leaves that share no row are nudged together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes, as_nodes, row_starts
from pybugs.analysis.structure import colouring
from pybugs.engine.instructions import Tape, run
from pybugs.moves.tuning.phases import Array
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, Record, kernel, record
from pybugs.system.interrupts import give_way

STRETCH_NANOSECONDS = 5e7  # between chances for Ctrl-C


class Colouring(NamedTuple):
    slots: Ints
    member_starts: Ints
    members: Ints
    entry_starts: Ints
    entries: Ints
    rows: Ints
    columns: Ints
    tape: Longs
    gradient: Own


@kernel
def _differences(v: Memory, p: Colouring, first: int, last: int, x: Floats, nudges: Floats, out: Floats) -> int:
    for colour in range(first, last):
        for side in range(3):
            sign = 1.0 if side == 0 else -1.0 if side == 1 else 0.0
            for k in range(p.member_starts[colour], p.member_starts[colour + 1]):
                v[p.slots[p.members[k]]] = x[p.members[k]] + sign * nudges[p.members[k]]
            if sign:
                run(v, p.tape)
                for k in range(p.entry_starts[colour], p.entry_starts[colour + 1]):
                    entry = p.entries[k]
                    out[entry] -= sign * p.gradient[p.rows[entry]] / (2.0 * nudges[p.columns[entry]])
    return 0


def _colours(n: int, i: NDArray[np.int64], j: NDArray[np.int64]) -> tuple[Nodes, NDArray[np.bool_]]:
    """Hubs get a colour each. By symmetry their rows need no other, so the rest may ignore them."""
    degree = np.bincount(i, minlength=n) + np.bincount(j, minlength=n)

    def needed(limit: float) -> int:
        plain = (degree[i] <= limit) & (degree[j] <= limit)
        return int((degree > limit).sum() + np.bincount(np.append(i[plain], j[plain])).max(initial=0))

    falling = np.sort(degree)[::-1]
    drops = np.argsort(falling[1:] / falling[:-1])[:4] + 1
    hub = degree > min([falling[0], 0, *falling[drops]], key=needed)
    plain = ~(hub[i] | hub[j])
    rows, members = np.append(i[plain], j[plain]), np.append(j[plain], i[plain])
    order = np.argsort(rows, kind="stable")
    colour = colouring(as_nodes(rows[order]), as_nodes(members[order]), n, as_nodes(np.flatnonzero(~hub)))
    colour[hub] = colour.max() + 1 + np.arange(hub.sum())
    return colour, hub


class Curvature:
    """Minus the Hessian at the entries (i, j), which must include the whole diagonal."""

    def __init__(self, slots: Nodes, i: NDArray[np.int64], j: NDArray[np.int64], gradient: Tape, offset: int) -> None:
        self.slots, self.size, self.kept = slots, i.size, gradient
        colour, hub = _colours(slots.size, i, j)
        rows, columns = np.where(hub[i], j, i), np.where(hub[i], i, j)
        self.colours = count = int(colour.max()) + 1
        self.cost = 2 * count * gradient.cost
        plan = record(
            Colouring,
            slots=slots,
            member_starts=row_starts(colour, count),
            members=as_nodes(np.argsort(colour, kind="stable")),
            entry_starts=row_starts(colour[columns], count),
            entries=as_nodes(np.argsort(colour[columns], kind="stable")),
            rows=as_nodes(rows),
            columns=as_nodes(columns),
            tape=gradient.words,
            gradient=offset,
        )
        self.plan = Record(plan)

    def __call__(self, memory: Array, nudges: Array) -> Array:
        x, out = memory[self.slots], np.zeros(self.size)
        # Nudges that the floats can represent exactly.
        nudges = (x + np.maximum(nudges, 1e-11 * abs(x))) - x
        stride = max(1, int(self.colours * STRETCH_NANOSECONDS / (self.cost + 1)))
        for first in range(0, self.colours, stride):
            give_way()
            _differences(memory, self.plan, first, min(first + stride, self.colours), x, nudges, out)
        return out

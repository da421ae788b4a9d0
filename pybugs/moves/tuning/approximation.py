"""Learns the Gaussian approximation of a field's other terms, and uses it to bring a distant start to the posterior."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.quadratic import Entries
from pybugs.engine.cholesky import Pattern
from pybugs.engine.compiler import Compiled
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.approximation import ENTRY_ROWS, LEAF_ROWS, Fit, adopt, measure
from pybugs.moves.tuning.curvature import coloured
from pybugs.moves.tuning.phases import Array
from pybugs.native.jit import Record, record
from pybugs.native.random import STATE_SIZE
from pybugs.system.interrupts import give_way

MOST_NEWTON_STEPS, ARRIVALS = 50, 2
FLAT, DIRECTIONS, DISTANCES = 16.0, 24, (-8, -5, -3, 3, 5, 8)
STRETCH_NANOSECONDS = 5e7  # between chances for Ctrl-C


def _generator(memory: Array) -> np.random.Generator:
    return np.random.default_rng(memory[:STATE_SIZE].view(np.uint64))


class Factored(Protocol):
    """What is needed of a `field.Field`."""

    layout: Layout
    leaves: Nodes
    pattern: Pattern
    space: Any
    refactor: Tape
    standardise: Tape
    place: Tape


class Approximation:
    """`compiled` gives the density and its gradient, `state` are the slots of all leaves in them, and (i, j) is the
    pattern of the Hessian. `assemble` computes the field's exact `entries`."""

    def __init__(
        self,
        field: Factored,
        entries: Entries,
        assemble: Tape,
        compiled: Compiled,
        state: Nodes,
        i: NDArray[np.int64],
        j: NDArray[np.int64],
    ) -> None:
        layout, n = field.layout, field.leaves.size
        self.field, self.state, self.slots, self._entries = field, state, layout.slots(field.leaves), i.size
        self.density, self.slope = (compiled.shared + own for own in compiled.own)
        self.density_at, self.slope_at = compiled.offsets
        self.prepare = compiled.prelude + assemble
        self.height_here, self.height_there = field.standardise + self.density, field.place + self.density
        colouring = coloured(n, i, j)
        self._colours, self.cost = colouring.colours, 2 * colouring.colours * self.slope.cost  # for each state
        plan = record(
            Fit,
            space=field.space,
            colouring=colouring,
            entries=i.size,
            i=as_nodes(i),
            j=as_nodes(j),
            diagonal=as_nodes(np.flatnonzero(i == j)),
            exact_places=as_nodes(np.searchsorted(i * n + j, entries.rows * n + entries.columns)),
            places=field.pattern.places(i, j),
            slots=self.slots,
            state_size=state.size,
            state=state,
            prepare=self.prepare.words,
            slope_tape=self.slope.words,
            refactor=field.refactor.words,
            gradient=self.slope_at,
            stiffness=layout.reserve(n),
        )
        self._plan = Record(plan)

    def fit(self, memory: Array, states: Array | None = None) -> None:
        """Match the mean curvature and the mean slope, over some states or the present one."""
        here = memory[self.state]
        states = here[None] if states is None else np.ascontiguousarray(states)
        work = np.zeros((LEAF_ROWS, self.slots.size)), np.zeros((ENTRY_ROWS, self._entries))
        steps, count = len(states) * self._colours, 0
        stride = max(1, int(self._colours * STRETCH_NANOSECONDS / (self.cost + 1)))
        for first in range(0, steps, stride):
            give_way()
            count += measure(memory, self._plan, states, first, min(first + stride, steps), *work)
        adopt(memory, self._plan, count, here, *work)

    def _height(self, memory: Array, z: Array | None = None) -> float:
        """The log density at a standardised point, which becomes the state, or else where the state is."""
        if z is not None:
            memory[self.field.space.z : self.field.space.z + z.size] = z
        (self.height_here if z is None else self.height_there)(memory)
        return float(memory[self.density_at])

    def _trusted(self, memory: Array, x: Array) -> float:
        """The multiple of the move from x that is safe. A long leap can end on a plateau, beyond all return."""
        return float(((2 + abs(x)) / abs(memory[self.slots] - x)).min())

    def climb(self, memory: Array) -> bool:
        """Newton steps, for as long as the state is much further from the mode than a draw would be."""
        n, z = self.slots.size, self.field.space.z
        for taken in range(MOST_NEWTON_STEPS):
            self.fit(memory)
            best, best_length = self._height(memory), 0.0
            x, start = memory[self.slots], memory[z : z + n].copy()
            length = longest = 0.0
            if 2 * n + 30 < start @ start < math.inf:
                self._height(memory, 0 * start)
                longest = min(self._trusted(memory, x), 100.0)
                length = min(longest, 1.0)
            while 1e-12 < length <= longest:
                if best < (height := self._height(memory, start * (1 - length))) < math.inf:
                    best, best_length, length = height, length, 2 * length if length >= 1 else 0.0
                else:
                    length = 0.0 if best_length else length / 4
            if not best_length:
                memory[self.slots] = x
                return taken > 0
            self._height(memory, start * (1 - best_length))
        return True

    def leave_plateau(self, memory: Array) -> bool:
        """Where only a vague prior shapes the density, look nearby for higher ground before a long move loses it."""
        rng, x = _generator(memory), memory[self.slots]
        best, best_x = self._height(memory) + 1, x
        start = memory[self.field.space.z :][: x.size].copy()
        for _ in range(DIRECTIONS):
            self._height(memory, start + (step := rng.standard_normal(x.size)))
            if not (reach := abs(memory[self.slots] - x).max()) > FLAT:
                break
            for distance in DISTANCES:
                if best < (height := self._height(memory, start + step * (distance / reach))) < math.inf:
                    best, best_x = height, memory[self.slots]
        memory[self.slots] = best_x
        return best_x is not x

    def settle(self, memory: Array) -> None:
        """Refit on opposite draws from the approximation, and move to one. The very mode is no typical state."""
        n, rng = self.slots.size, _generator(memory)
        for turn in range(ARRIVALS + 1):
            x, lowest, z, pair = memory[self.slots], self._height(memory) - n - 10, rng.standard_normal(n), []
            for side in (z, -z):
                if not (lowest < self._height(memory, side) < math.inf and self._trusted(memory, x) >= 0.5):
                    memory[self.slots] = x
                    return
                pair.append(memory[self.state])
            if turn < ARRIVALS:
                self.fit(memory, np.array(pair))

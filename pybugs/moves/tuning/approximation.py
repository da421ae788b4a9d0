"""Learns the Gaussian approximation of a field's other terms, and uses it to bring a distant start to the posterior."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.analysis.quadratic import Entries
from pybugs.engine.cholesky import Pattern
from pybugs.engine.compiler import Compiled
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.field import SOUND
from pybugs.moves.tuning.curvature import Curvature
from pybugs.moves.tuning.phases import Array
from pybugs.native.random import STATE_SIZE

MOST_NEWTON_STEPS, ARRIVALS = 50, 2
FLAT, DIRECTIONS, DISTANCES = 16.0, 24, (-8, -5, -3, 3, 5, 8)
DAMPINGS = (0.0, *10.0 ** np.arange(-9, 4))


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
        self.field, self.state, self.i, self.j, self.slots = field, state, i, j, layout.slots(field.leaves)
        self.density, self.slope = (compiled.shared + own for own in compiled.own)
        self.density_at, self.slope_at = compiled.offsets
        self.prepare = compiled.prelude + assemble
        self.survey = self.prepare + self.slope
        self.height_here, self.height_there = field.standardise + self.density, field.place + self.density
        self.curvature = Curvature(self.slots, i, j, self.slope, self.slope_at)
        self.exact_places = np.searchsorted(i * n + j, entries.rows * n + entries.columns)
        self.places, self.stiffness = field.pattern.places(i, j), layout.reserve(n)

    def _times(self, matrix: Array, x: Array) -> np.ndarray:
        below = np.where(self.i == self.j, 0.0, matrix)
        return np.bincount(self.i, matrix * x[self.j], x.size) + np.bincount(self.j, below * x[self.i], x.size)

    def _held_by_limits(self, x: Array, slope: Array) -> Array:
        """The least precision of each leaf. With less, one that only its limits hold would be centred far outside."""
        lo, hi = (ends[self.field.leaves] for ends in (self.field.layout.graph.lo, self.field.layout.graph.hi))
        with np.errstate(all="ignore"):
            pushed = np.minimum(abs(slope) / np.where(slope > 0, hi - x, x - lo), slope**2)
            return np.asarray(np.nan_to_num(np.maximum(pushed, 12 / (hi - lo) ** 2), posinf=0.0))

    def fit(self, memory: Array, states: Array | None = None) -> None:
        """Match the mean curvature and the mean slope, over some states or the present one."""
        n, space, here, diagonal = self.slots.size, self.field.space, memory[self.state], self.i == self.j
        stiffness, samples = memory[self.stiffness : self.stiffness + n], []
        for state in [here] if states is None else states:
            memory[self.state] = state
            self.survey(memory)
            x, exact = memory[self.slots], np.zeros(self.i.size)
            exact[self.exact_places] = memory[space.exact : space.exact + space.given]
            b = memory[space.exact + space.given :][:n]
            slope = memory[self.slope_at : self.slope_at + n] - b + self._times(exact, x)
            hessian = self.curvature(memory, np.where(stiffness > 0, 1e-4 / np.sqrt(stiffness + 1e-2), 1e-6))
            if np.isfinite(hessian).all() and np.isfinite(slope).all():
                samples.append((x, slope, hessian - exact, abs(hessian[diagonal])))
        memory[self.state] = here
        self.prepare(memory)
        if samples:
            x, slope, matrix, stiffness[:] = (np.mean(column, 0) for column in zip(*samples, strict=True))
        else:
            x, slope, matrix = memory[self.slots], np.zeros(n), diagonal * 1.0
        convex = matrix[diagonal] < 0
        matrix[convex[self.i] | convex[self.j]] = 0.0
        if samples:
            wanted = self._held_by_limits(x, slope + b - self._times(exact, x))
            matrix[diagonal] = np.maximum(matrix[diagonal], np.where(wanted > 0, wanted - exact[diagonal], 0.0))
        for damping in DAMPINGS:
            damped = matrix + diagonal * damping * (stiffness + 1e-3)[self.i]
            memory[space.learned + self.places] = damped
            memory[space.learned + self.field.pattern.keys.size + space.rank] = slope + self._times(damped, x)
            self.field.refactor(memory)
            if memory[space.status + SOUND]:
                break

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

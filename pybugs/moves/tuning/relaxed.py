"""Tunes a block of spread counts: runs the block's own tuner on the smooth density, and chooses the counts to hold."""

import math

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.analysis.relaxing import Relaxation
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.hamiltonian import ANGLE, NOISE, SPILL
from pybugs.moves.tuning.hamiltonian import ShapeTuner
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window

Mask = NDArray[np.bool_]
MOST_AT_WALLS, MOSTLY = 5.0, 0.6  # free counts on average, each of which ends one path in seven; and any one count
USUAL_SPILL, MOST_NOISE = 0.45, 0.7  # a long path that is often ruled out goes further than a short one
LEAST_ANGLE = 0.8  # a stay among small counts shortens paths, which would then crawl everywhere else
FAR_START = 3.0  # in log density for each leaf, below the mode
RETREATS, SPREADS, MOST_STATES, REFITTED = 12, 16, 50, 30


class _Reading:
    def __init__(self, layout: Layout, nodes: Nodes) -> None:
        self.compiled, self.size = compile_tapes(layout, [nodes]), nodes.size

    def __call__(self, memory: Array) -> Array:
        self.compiled.body(memory)
        return memory[self.compiled.offsets[0] :][: self.size].copy()


class RelaxedTuner(Tuner):
    """`moved` are all the leaves that the block moves."""

    def __init__(self, layout: Layout, found: Relaxation, inner: ShapeTuner, moved: Nodes) -> None:
        walls = found.walls
        self.found, self.inner = found, inner
        self.counts, self.free, self.exactness, self.moved = (
            layout.slots(leaves) for leaves in (found.counts, found.free, found.exactness, moved)
        )
        self.traced = np.append(inner.traced, self.counts)
        self.spread = assignment(layout, np.append(found.reals, found.held), found.drawn)
        height = found.terms.values.sum().nodes(layout.graph)
        self.height, self.values, self.gap = (_Reading(layout, x) for x in (height, found.spread, found.gap))
        # To keep off the wall of a running total, every count in it would have to be held.
        self.of_totals = np.bincount(walls.rows, np.append(found.before, -1)[walls.atoms] >= 0) > 2

    def _room(self, counts: Array) -> np.ndarray:
        """From each wall."""
        walls = self.found.walls
        return np.bincount(walls.rows, walls.weights * np.append(counts, 1.0)[walls.atoms])

    def _behind(self, walls: Mask) -> Mask:
        """The counts in some walls."""
        places = self.found.walls.atoms[walls[self.found.walls.rows]]
        return np.bincount(places[places >= 0], minlength=self.counts.size) > 0

    def _choose(self, states: Array) -> Mask:
        """The free counts. Walls are let in from the furthest, while few counts in all would stand against them."""
        states, (lo, hi), count = states[:: 1 + len(states) // MOST_STATES], self.found.ends, self.counts.size
        own = np.where(self.found.boxed, np.inf, np.minimum(states - lo, hi - states))
        room = np.hstack([own, [self._room(state) for state in states]])
        trust = len(states) / (len(states) + 10)
        touching = trust * (room == 0).mean(0) + (1 - trust) * np.exp(-0.7 * room.mean(0))
        touching[count:][self.of_totals] = 0
        order, near = np.argsort(touching, kind="stable"), np.zeros(touching.size, bool)
        near[order] = np.cumsum(touching[order]) > MOST_AT_WALLS
        near |= touching > MOSTLY
        return ~(near[:count] | self._behind(near[count:]))

    def _round(self, memory: Array, before: Array) -> None:
        """Round whatever the tuner has made of the reals. Counts that would pass a wall go less far."""
        counts = memory[self.counts]
        steps = np.clip(self.values(memory), *self.found.ends) - counts
        for _ in range(RETREATS):
            if not (passed := self._room(np.round(counts + steps)) < 0).any():
                break
            steps[self._behind(passed)] *= 0.7
        memory[self.counts], memory[self.exactness] = np.round(counts + steps), 1
        self.spread(memory)
        if not np.isfinite(self.height(memory)).all():
            memory[self.counts], memory[self.moved] = counts, before

    def _allow_for_noise(self, memory: Array) -> None:
        """The exact density is rough within the counts' intervals, which no smaller step would mend."""
        gaps = np.empty(SPREADS)
        for k in range(SPREADS):
            self.spread(memory)
            gaps[k] = self.gap(memory)[0]
        # Paths change the counts as well, which about doubles the variance.
        sd = gaps[np.isfinite(gaps)].std() if np.isfinite(gaps).sum() > 1 else math.inf
        self.inner.control.of(memory)[NOISE] = min(0.05 + math.erf(sd / math.sqrt(2)), MOST_NOISE)

    def begin(self, memory: Array) -> None:
        """Newton's method brings a distant path to the data. The very mode is a poor start, as it shuns all noise."""
        memory[self.exactness], self.inner.control.of(memory)[SPILL] = 0, USUAL_SPILL
        self.spread(memory)
        before, start = memory[self.moved], self.height(memory)[0]
        self.inner.begin(memory)
        if not self.height(memory)[0] - start > FAR_START * before.size:
            memory[self.moved] = before
        self._round(memory, before)
        memory[self.free] = self._choose(memory[None, self.counts])
        self._allow_for_noise(memory)
        self.inner.fit.fit(memory)

    def _hold(self, memory: Array, seen: Array, free: Mask) -> None:
        """Make the states that were seen agree with a new choice."""
        slots, here = self.inner.traced, memory[self.traced]
        for state in seen:
            memory[slots], memory[self.free] = state, free
            self.spread(memory)
            state[:] = memory[slots]
        memory[self.traced], memory[self.free] = here, free

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        seen, counts = np.split(seen, [self.inner.traced.size], axis=1)
        free = memory[self.free] > 0
        if window.phase <= Phase.SETTLING:
            free = self._choose(counts[len(counts) // 3 :])
        if changed := (free != memory[self.free]).any():
            self._hold(memory, seen, free)
        self._allow_for_noise(memory)
        before = memory[self.moved]
        self.inner.learn(memory, seen, window)
        control = self.inner.control.of(memory)
        control[ANGLE] = max(control[ANGLE], LEAST_ANGLE)
        if changed or (memory[self.moved] != before).any():  # a block that struggles goes to the mode
            memory[self.moved] = before
            self.inner.fit.fit(memory, seen[len(seen) // 3 :: 1 + len(seen) // REFITTED])

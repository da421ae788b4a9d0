"""Refits a Hamiltonian block's approximation, and sets how much the slice sampler behind it works."""

from typing import Protocol

import numpy as np

from pybugs.algebra.graph import as_nodes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Slots
from pybugs.moves.kernels.hamiltonian import ACCEPTED, ANGLE, STEP, STEPS_TAKEN, TRIED
from pybugs.moves.tuning.approximation import Approximation
from pybugs.moves.tuning.paths import PathLength
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window, autocorrelation_times

# A block struggles if its paths turn by less than this share of a quarter, or take more steps than this.
LEAST_PROGRESS, MOST_STEPS = 0.3, 30
SLOW, FEWEST_TO_JUDGE = 15.0, 100  # an autocorrelation time, and the draws to measure it
# The slice sampler's time, as a multiple of the block's.
WHILE_STRUGGLING, WHILE_SLOW, WHILE_ARRIVING, AS_INSURANCE = 10.0, 1.0, 0.3, 0.02
FEW_SWEEPS, MOST_SAMPLES = 15, 40
GOOD_STEP = 1.2  # which shows an approximation that needs no refit
SHARE_FOR_FITS, FIT_OVERHEAD = 0.3, 100_000
RESTART_STEP, RESTART_ANGLE = 0.3, 0.2


class Fallback(Protocol):
    """Moves that run at some rate, such as `move.Paced`."""

    once: Tape

    def rate(self, memory: Array) -> float: ...
    def set_rate(self, memory: Array, rate: float) -> None: ...


class ShapeTuner(Tuner):
    """`cost` is that of the block's own update."""

    def __init__(
        self,
        fit: Approximation,
        control: Slots,
        fallback: Fallback | None,
        cost: float,
        carried: int,
        length: PathLength,
    ) -> None:
        self.length = length
        # Many steps may still cost less than one round of slices.
        self.most_steps = max(MOST_STEPS, fallback.once.cost / fit.slope.cost if fallback else 0)
        self.fit, self.control, self.fallback, self.cost = fit, control, fallback, cost
        self.traced, self.own = fit.state, np.isin(fit.state, fit.slots)
        # While other leaves still stand at their starts, the mode given them means little.
        self.patient = fit.state.size > 2 * fit.slots.size + carried

    def begin(self, memory: Array) -> None:
        if self.patient and self.fallback:
            self.fit.fit(memory)
            return
        self.fit.climb(memory)
        if self.fit.leave_plateau(memory):
            self.fit.climb(memory)
        self.fit.settle(memory)

    def _pace(self, fallback: Fallback, memory: Array, seen: Array, phase: Phase, struggling: bool) -> None:
        # Steps of one size cannot follow a funnel, though they may be accepted well enough at its mouth.
        late = phase >= Phase.LAST_FIT and len(seen) >= FEWEST_TO_JUDGE
        if struggling:
            share = WHILE_STRUGGLING
        elif late and autocorrelation_times(seen[:, self.own]).max() > SLOW:
            share = WHILE_SLOW
        else:
            share = WHILE_ARRIVING if phase == Phase.ARRIVING else AS_INSURANCE
        rate = min(1.0, share * self.cost / fallback.once.cost)
        fallback.set_rate(memory, max(rate, fallback.rate(memory)) if phase == Phase.CHECKING else rate)

    def _refit(self, memory: Array, seen: Array, window: Window) -> None:
        affordable = SHARE_FOR_FITS * window.sweeps * self.cost / (self.fit.cost + FIT_OVERHEAD)
        recent = seen[len(seen) // 2 :] if window.phase < Phase.SETTLING else seen
        count = min(int(max(affordable, 4 + window.sweeps // 25)), len(recent), MOST_SAMPLES)
        self.fit.fit(memory, recent[as_nodes(np.linspace(len(recent) - 1, 0, count))])

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        control = self.control.of(memory)
        progress = control[ACCEPTED] / max(control[TRIED], 1)
        struggling = progress < LEAST_PROGRESS or control[STEPS_TAKEN] > self.most_steps * control[TRIED]
        control[[TRIED, ACCEPTED, STEPS_TAKEN]] = 0
        if window.phase > Phase.ARRIVED:
            self.length.learn(memory, seen[:, self.own], window, struggling)
        if self.fallback:
            self._pace(self.fallback, memory, seen, window.phase, struggling)
        if window.phase == Phase.CHECKING:
            if struggling and self.fallback:  # long paths of tiny steps would only waste its time
                control[ANGLE] = min(control[ANGLE], 4 * control[STEP])
            return
        has_states = window.sweeps >= FEW_SWEEPS or self.patient
        if struggling and (self.fit.climb(memory) or window.sweeps < FEW_SWEEPS):
            self.fit.settle(memory)
        elif has_states and (control[STEP] < GOOD_STEP or window.phase == Phase.LAST_FIT):
            self._refit(memory, seen, window)
        if struggling:
            control[STEP], control[ANGLE] = max(control[STEP], RESTART_STEP), max(control[ANGLE], RESTART_ANGLE)

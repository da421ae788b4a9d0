"""Lengthens a Hamiltonian block's paths where a curved ridge is much longer than its mean curvature says."""

import math

import numpy as np

from pybugs.engine.layout import Layout, Slots
from pybugs.moves.kernels.hamiltonian import ANGLE, LONGEST, QUARTER_TURN
from pybugs.moves.tuning.phases import Array, Phase, Window, squared_jumps

FEWEST_TO_JUDGE = 40  # draws
# Autocorrelation times. A long path leaves the squares of well-fitted leaves one of 3, so less is no aim.
WORTH_LENGTHENING, AIM = 4.5, 2.0
FEW_LEAVES = 100  # for the slowest of which those allow
MOST_AT_ONCE, MOST_TURNS = 3.0, 12.0
LEAST_GAIN = 0.8  # the power of the length by which squared jumps must grow. It is 2 while paths are too short


class PathLength:
    """Each lengthening is a trial. It is undone if the slowest leaves jump no further, as when others hold them."""

    def __init__(self, layout: Layout, control: Slots, leaves: int) -> None:
        self.control = control
        self.factor, self.jumps = layout.named(1, contents=1.0), layout.named(leaves)

    def _scale(self, memory: Array, factor: float) -> None:
        self.control.of(memory)[[ANGLE, LONGEST]] *= factor

    def learn(self, memory: Array, seen: Array, window: Window, struggling: bool) -> None:
        factor, before = self.factor.of(memory), self.jumps.of(memory)
        turns = self.control.of(memory)[LONGEST] / QUARTER_TURN
        tried, factor[0] = float(factor[0]), 1.0
        if struggling:
            self._scale(memory, 1 / turns)
            return
        if len(seen) < FEWEST_TO_JUDGE:
            return
        jumps, times = squared_jumps(seen)
        if tried > 1 and not np.log(jumps[before > 0] / before[before > 0]).mean() > LEAST_GAIN * math.log(tried):
            self._scale(memory, 1 / tried)
            return
        # Among thousands of leaves some always look slow. The log of a time has an sd of 2 / sqrt(draws).
        luck = math.sqrt(2 * math.log(max(times.size, FEW_LEAVES))) - math.sqrt(2 * math.log(FEW_LEAVES))
        times *= math.exp(-2 * luck / math.sqrt(len(seen)))
        if window.phase < Phase.CHECKING and (slowest := times.max()) > WORTH_LENGTHENING:
            factor[0] = min(math.sqrt(slowest / AIM), MOST_AT_ONCE, MOST_TURNS / turns)
            before[:] = np.where(times > slowest / 2, jumps, 0.0)
            self._scale(memory, factor[0])

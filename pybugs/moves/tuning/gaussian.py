"""Burn-in tries each way of drawing a Gaussian block, and the cheapest that mixes well then does most of the work."""

import math

import numpy as np

from pybugs.algebra import Nodes
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.kernels.gaussian import BLOCK, CARRIED, SINGLY, WAYS
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window, autocorrelation_times, squared_jumps

WAY_AFTER = {Phase.ARRIVED: SINGLY, Phase.FIRST_TRIAL: BLOCK}
FEWEST_FOR_A_TRIAL = 50  # a shorter burn-in is too precious for trials
SHARE_OF_STRONGER, HIGHEST_RATE = 0.1, 0.9  # of the time, kept as insurance against a trap that burn-in never met
SLOWEST_CHEAP = 4.0  # the autocorrelation time up to which a cheaper way is considered
RECORDING_COST = 30


class WayTuner(Tuner):
    """`costs` has each way's. `carriers` are the tuners of the variances' moves, which make a third way."""

    def __init__(self, layout: Layout, traced: Nodes, rates: Slots, costs: Array, carriers: list[Tuner | None]) -> None:
        self.traced, self.rates, self.costs, self.carriers = traced, rates, costs, carriers
        self.strongest = CARRIED if carriers else BLOCK
        self.times, self.jumps = layout.named(WAYS, contents=math.inf), layout.named(WAYS, traced.size)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase in (Phase.ARRIVING, Phase.CHECKING):
            return
        rates, long_enough = self.rates.of(memory), len(seen) >= FEWEST_FOR_A_TRIAL
        tried = CARRIED if rates[CARRIED] == 1 else BLOCK if rates[BLOCK] == 1 else SINGLY
        if long_enough and window.phase != Phase.SETTLING:
            self.times.of(memory)[tried] = autocorrelation_times(seen).max()
            self.jumps.of(memory)[tried] = squared_jumps(seen)[0] * len(seen) / window.sweeps
        way = WAY_AFTER.get(window.phase, self.strongest) if long_enough else self.strongest
        rates[BLOCK], rates[CARRIED] = way >= BLOCK, way == CARRIED
        # Only the strongest way can reach a plateau in a variance.
        far = any(isinstance(tuner, FitTuner) and tuner.sees_far_mass(memory) for tuner in self.carriers)
        if window.phase == Phase.LAST_FIT and not far:
            self._choose(memory, seen, window)

    def _choose(self, memory: Array, seen: Array, window: Window) -> None:
        times, strongest = self.times.of(memory), self.strongest
        totals = self.costs + window.cost - self.costs[CARRIED] + RECORDING_COST
        # A trial may never have met the neck of a funnel. The strongest way has shown how far there is to go.
        slowest = np.maximum(times, (4 * seen.var(0) / self.jumps.of(memory) - 1).max(1) / 1.5)
        price = np.where(slowest <= SLOWEST_CHEAP, times * totals, math.inf)
        price[strongest] = min(times[strongest], 1e9) * totals[strongest]
        best = int(np.argmin(price[: strongest + 1]))
        for way in range(best + 1, strongest + 1):
            self.rates.of(memory)[way] = min(HIGHEST_RATE, SHARE_OF_STRONGER * totals[best] / self.costs[way])

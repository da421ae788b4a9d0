"""Updates below a cut. One inexact step does not reach the cut distribution (Plummer 2015), so they are repeated."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.analysis.component import Component
from pybugs.engine.layout import Layout
from pybugs.engine.recorder import trace
from pybugs.moves.move import Array, Move, Paced
from pybugs.moves.recovery import recovery
from pybugs.moves.step import Repeated, Step, compiled
from pybugs.moves.tuning.phases import Phase, Tuner, Window, autocorrelation_times
from pybugs.system.records import read_only

FIRST_REPEATS, MOST_REPEATS = 20, 2000
TIMES_TO_FORGET, TIMES_TO_CROSS = 5, 4  # autocorrelation times, the second for each sd
STILL_SWEEPS, MOST_TRACED = 500, 2000


class RepeatsTuner(Tuner):
    def __init__(self, move: Paced, traced: Nodes) -> None:
        self.move, self.traced = move, traced

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        """Repeats must outlast the autocorrelation, and cross the distance that the cut's values move the target."""
        if window.phase >= Phase.SECOND_TRIAL:
            still = np.empty((STILL_SWEEPS, self.traced.size))
            trace(memory, self.move.once.words, 1, self.traced.size, self.traced, len(still), still)
            distance = np.nan_to_num(seen.std(0) / still.std(0), nan=1, posinf=1)
            repeats = autocorrelation_times(still) * (TIMES_TO_FORGET + TIMES_TO_CROSS * np.maximum(distance - 1, 0))
            self.move.set_rate(memory, np.ceil(min(repeats.max(), MOST_REPEATS)))


@read_only
class UntilForgotten(Repeated):
    def compile(self, layout: Layout) -> Move:
        move = Paced(layout, compiled(self.steps, layout), self.rate)
        move.tuner = RepeatsTuner(move, layout.slots(self.leaves[:: 1 + self.leaves.size // MOST_TRACED]))
        return move


def below_cuts(component: Component, steps: list[Step], cuts: Nodes) -> list[Step]:
    """The steps of one stage, made fit to follow cuts that have just changed."""
    if not component.terms.touch(cuts).any() or (len(steps) == 1 and steps[0].exact):
        return steps
    reason = "one inexact step would not reach the cut distribution"
    basics = Step.basics(component, "repeated below the cut", reason, component.leaves)
    return [*recovery(component, cuts), UntilForgotten(*basics, tuple(steps), FIRST_REPEATS)]

"""One Metropolis block for more leaves than usual, where they have no gradient and each evaluation is dear.

Its fit starts from the summit, so it is not for a hierarchy, whose summit may be in the neck of a funnel.
"""

import numpy as np

from pybugs.analysis.component import Component
from pybugs.engine.layout import Layout
from pybugs.moves.metropolis import Metropolis, MetropolisBlock, lane_density
from pybugs.moves.move import Array, Move
from pybugs.moves.screen import screened
from pybugs.moves.step import Step
from pybugs.moves.tuning.climbing import ClimbingTuner
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.system.records import read_only


class Climbing(Move):
    def __init__(self, plain: Move, tuner: ClimbingTuner) -> None:
        super().__init__(np.empty(0, np.int32), plain.tape, (plain,))
        self.tuner = tuner

    def work(self, memory: Array) -> float:
        return self.inner[0].work(memory)


@read_only
class ClimbingBlock(MetropolisBlock):
    def compile(self, layout: Layout) -> Move:
        leaves, d = self.leaves[None], self.width
        move = Metropolis(layout, leaves, lane_density(layout, self.terms, leaves))
        if not (isinstance(fit := move.tuner, FitTuner) and fit.lone):
            return move
        move.kind = self.kind
        return screened(layout, Climbing(move, ClimbingTuner(fit, layout.named(d), layout.named(d, d))), fit)


def climbing_block(component: Component, reason: str) -> Step:
    leaves = component.leaves
    kind = f"Metropolis with a t fitted from the summit, in blocks of {leaves.size}"
    return ClimbingBlock(*Step.basics(component, kind, reason, leaves), leaves.size, True)

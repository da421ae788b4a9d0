"""NUTS needs only gradients, so it takes the smooth blocks whose Hessian is too full to factorise."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.calculus import gradient
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Terms, total
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.kernels.nuts import ROWS, Tree, update
from pybugs.moves.kernels.tally import GRADIENTS, TALLY, TRIES
from pybugs.moves.move import Array, Move
from pybugs.moves.step import Step
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.native.jit import record
from pybugs.system.records import read_only

FIRST_STEP, USUAL_GRADIENTS, LEAF_COST = 0.1, 30, 5
FEWEST_TO_FIT, PRIOR_DRAWS = 15, 2


class MetricTuner(Tuner):
    def __init__(self, traced: Nodes, scale: Slots, step: Slots) -> None:
        self.traced, self.scale, self.step = traced, scale, step

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase < Phase.CHECKING and len(seen) >= FEWEST_TO_FIT:
            scale, step, recent = self.scale.of(memory), self.step.of(memory), seen[len(seen) // 4 :]
            squares = len(recent) * recent.var(0) + PRIOR_DRAWS * np.square(step * scale)
            fitted = np.sqrt(squares / (len(recent) + PRIOR_DRAWS))
            step[:] = min(step[0] * np.quantile(scale / fitted, 0.1), 1.0)
            scale[:] = fitted


class Nuts(Move):
    tally: Slots

    def __init__(self, layout: Layout, terms: Terms, leaves: Nodes) -> None:
        graph, n = terms.graph, leaves.size
        outputs = [total(terms.parts(leaves)).nodes(graph), gradient(graph, terms.nodes, terms.weights, leaves)]
        compiled = compile_tapes(layout, outputs, varying=leaves)
        body, scale, step = compiled.body, layout.named(n, contents=1.0), layout.named(1, contents=FIRST_STEP)
        self.tally, self.tuner = layout.named(TALLY), MetricTuner(layout.slots(leaves), scale, step)
        tree = record(
            Tree,
            size=n,
            slots=layout.slots(leaves),
            lo=graph.lo[leaves],
            hi=graph.hi[leaves],
            prelude=compiled.prelude.words,
            body=body.words,
            density=compiled.offsets[0],
            gradient=compiled.offsets[1],
            scale=scale.offset,
            step=step.offset,
            work=layout.reserve(ROWS * n),
            tally=self.tally.offset,
        )
        self._fixed_cost, self._step_cost = compiled.prelude.cost, body.cost + LEAF_COST * n
        cost = self._fixed_cost + USUAL_GRADIENTS * self._step_cost
        super().__init__(leaves, Tape.calling(update, None, tree, kept=(body, compiled.prelude), cost=cost))

    def work(self, memory: Array) -> float:
        tally = self.tally.of(memory)
        steps = 1 + tally[GRADIENTS] / tally[TRIES] if tally[TRIES] else USUAL_GRADIENTS
        return float(self._fixed_cost + steps * self._step_cost)


@read_only
class NutsBlock(Step):
    passes = 2.0 * USUAL_GRADIENTS

    def compile(self, layout: Layout) -> Move:
        return Nuts(layout, self.terms, self.leaves)


def nuts(component: Component, leaves: Nodes, reason: str) -> Step:
    return NutsBlock(*Step.basics(component, f"NUTS on a block of {leaves.size}", reason, leaves))

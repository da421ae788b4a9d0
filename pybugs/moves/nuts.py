"""NUTS needs only gradients, so it takes the smooth blocks whose Hessian is too full to factorise."""

from pybugs.algebra import Nodes
from pybugs.algebra.calculus import gradient
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Terms, total
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout, Slots
from pybugs.moves import hamiltonian
from pybugs.moves.kernels.nuts import ROWS, Tree, update
from pybugs.moves.kernels.tally import GRADIENTS, TALLY, TRIES
from pybugs.moves.move import Array, Move
from pybugs.moves.step import Step
from pybugs.moves.tuning.metric import Metric, MetricTuner
from pybugs.native.jit import record
from pybugs.system.records import read_only

FIRST_STEP, USUAL_GRADIENTS, LEAF_COST = 0.1, 30, 5
MOST_DIRECTIONS, DIRECTION_COST = 48, 0.4  # nanoseconds for each leaf


class Nuts(Move):
    tally: Slots

    def __init__(self, layout: Layout, terms: Terms, leaves: Nodes) -> None:
        graph, n = terms.graph, leaves.size
        rows: list[Terms] = []
        if len(terms) >= hamiltonian.FEWEST_TO_SLICE:
            from pybugs.moves.slices import sliced, with_slices

            rows, terms = sliced(terms, leaves, leaves[:0])
        outputs = [total(terms.parts(leaves)).nodes(graph), gradient(graph, terms.nodes, terms.weights, leaves)]
        compiled = compile_tapes(layout, outputs, varying=leaves)
        if rows:
            compiled = with_slices(layout, compiled, rows, leaves, leaves[:0])
        body = compiled.body
        self._step_cost, self._direction_cost = body.cost + LEAF_COST * n, LEAF_COST + DIRECTION_COST * n
        # The directions may cost as much as the rest of a step.
        most = int(min(n, MOST_DIRECTIONS, self._step_cost / self._direction_cost))
        metric = Metric(
            scale=layout.named(n, contents=1.0),
            rank=layout.named(1),
            directions=layout.named(most, n),
            stretches=layout.named(most),
            seen=layout.named(2 * n),
            step=layout.named(1, contents=FIRST_STEP),
            age=layout.named(1),
        )
        self.tally, self.tuner, self._rank = layout.named(TALLY), MetricTuner(metric), metric.rank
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
            **{name: slots.offset for name, slots in metric._asdict().items()},
            troubles=layout.reserve(1),
            work=layout.reserve(ROWS * n),
            tally=self.tally.offset,
        )
        self._fixed_cost = compiled.prelude.cost
        cost = self._fixed_cost + USUAL_GRADIENTS * self._step_cost
        super().__init__(leaves, Tape.calling(update, None, tree, kept=(body, compiled.prelude), cost=cost))

    def work(self, memory: Array) -> float:
        tally = self.tally.of(memory)
        steps = 1 + tally[GRADIENTS] / tally[TRIES] if tally[TRIES] else USUAL_GRADIENTS
        return float(self._fixed_cost + steps * (self._step_cost + self._rank.of(memory)[0] * self._direction_cost))


@read_only
class NutsBlock(Step):
    passes = 2.0 * USUAL_GRADIENTS

    def compile(self, layout: Layout) -> Move:
        return Nuts(layout, self.terms, self.leaves)


def nuts(component: Component, leaves: Nodes, reason: str) -> Step:
    return NutsBlock(*Step.basics(component, f"NUTS on a block of {leaves.size}", reason, leaves))

"""Variable selection: a switch flips together with a proposal for its coefficients, and costs one column."""

import numpy as np

from pybugs.algebra import Expr, concatenate, maximum
from pybugs.algebra.calculus import gradient
from pybugs.analysis.selection import MOST_OWN, Regression
from pybugs.analysis.terms import guarded
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import selection
from pybugs.moves.kernels.tally import TALLY
from pybugs.moves.move import Move
from pybugs.moves.step import Step
from pybugs.moves.tuning.selection import CurvatureTuner
from pybugs.native.jit import Record, record
from pybugs.system.records import read_only

FIRST_STEP = 0.5
TRY_COST, COLUMN_COST = 400, 0.25  # nanoseconds, the second for each row


def _approximate_priors(regression: Regression) -> Expr:
    """As the kernel reads them: the parabolas through three points, which are exact for normal priors."""
    graph, leaves, others = regression.terms.graph, regression.effects.coefficients, regression.others
    priors = regression.priors.nodes(graph)

    def at(value: float) -> Expr:
        return Expr.of(graph, graph.substitute(priors, leaves, graph.constants(np.full(leaves.size, value))))

    below, middle, above = at(-1.0), at(0.0), at(1.0)
    constant = middle.sum() + others.values.sum()
    return concatenate([constant[None], regression.slopes, (above - below) / 2, maximum(2 * middle - above - below, 0)])


@read_only
class Selection(Step):
    regression: Regression
    passes = 4.0

    def compile(self, layout: Layout) -> Move:
        graph, regression = layout.graph, self.regression
        effects, sums, others = regression.effects, regression.likelihood, regression.others
        leaves, switches, (size, rows) = effects.coefficients, effects.switches, regression.columns.shape
        offered_sums = layout.slots(sums.leaves)[0]
        parts = [Expr.of(graph, sums.root), regression.priors, others.values]
        outputs = guarded(concatenate(parts)).sum().nodes(graph), gradient(graph, sums.root, 1.0, sums.leaves)
        density = compile_tapes(layout, outputs, np.append(self.leaves, sums.leaves))
        priors = compile_tapes(layout, [_approximate_priors(regression).nodes(graph)], switches)
        bases = compile_tapes(layout, [sums.bases])
        first, body, prior_body = bases.body + density.prelude + priors.prelude, density.body, priors.body
        room, tally = min(size, 2 * MOST_OWN) + selection.NEIGHBOURS, layout.named(TALLY)
        fields = record(
            selection.Regression,
            size=size,
            rows=rows,
            switches=switches.size,
            room=room,
            slots=layout.slots(leaves),
            lo=graph.lo[leaves],
            hi=graph.hi[leaves],
            switch_slots=layout.slots(switches),
            ends=graph.lo[switches] + graph.hi[switches],
            lead=effects.lead,
            switch_of=effects.switch_of,
            columns=regression.columns,
            first=first.words,
            priors=prior_body.words,
            body=body.words,
            bases=bases.offsets[0],
            offered_prior=priors.offsets[0],
            offered_sums=offered_sums,
            offered_density=density.offsets[0],
            offered_slopes=density.offsets[1],
            prior=layout.reserve(1 + selection.PRIOR_ROWS * size),
            density=layout.reserve(1),
            pulls=layout.reserve(size),
            curvature=layout.reserve(size * size, np.eye(size).ravel()),
            nearest=layout.reserve(size * size, (np.add.outer(np.arange(size), np.arange(size)) % size).ravel()),
            steps=layout.reserve(size, FIRST_STEP),
            factors=layout.reserve(2 * room * (room + 1)),
            tally=tally.offset,
            **{name: layout.reserve(rows) for name in ("sums", "slopes")},
            **{name: layout.reserve(room) for name in ("members", "before", "after", "linear")},
        )
        words, weighing = Record(fields), body.cost + 2 * min(size, selection.NEIGHBOURS) * COLUMN_COST * rows
        cost = switches.size * (prior_body.cost + TRY_COST + COLUMN_COST * rows + 2 * size) + (2 + size / 6) * weighing
        refresh = Tape.calling(
            selection.refresh, None, words, kept=(first, body, prior_body), cost=first.cost + weighing
        )
        move = Move(self.leaves, refresh + Tape.calling(selection.update, None, words, cost=cost))
        move.adapts, move.tally, move.tuner = True, tally, CurvatureTuner(fields, refresh, body)
        return move

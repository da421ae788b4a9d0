"""Short steps of one or two counts, such as one more survivor for one arrival fewer, or an infection a day later."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes, row_starts
from pybugs.analysis.component import Component
from pybugs.analysis.lattice import Lattice, Sparse, lattice
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import lattice as kernels
from pybugs.moves.kernels.tally import TALLY
from pybugs.moves.move import Move
from pybugs.moves.sites import Wiring
from pybugs.moves.step import Step
from pybugs.native.jit import record
from pybugs.system.records import read_only

STEP_COST, CHANGE_COST, RERUN_SHARE = 12.0, 3.0, 0.7


@read_only
class ShortSteps(Step):
    found: Lattice
    passes = 5.0

    def compile(self, layout: Layout) -> Move:
        found, steps, size = self.found, self.found.steps, self.found.sums.size
        wiring, slopes = Wiring.of(layout, found.rest, found.sums), compile_tapes(layout, [found.slopes])
        sites, count, (places, signs, shifts, powers) = wiring.sites, int(steps.rows[-1]) + 1, found.factorials
        site_of_term = np.repeat(np.arange(size), np.diff(np.asarray(sites.term_starts)))
        own = Sparse(as_nodes(site_of_term), wiring.terms, np.ones(site_of_term.size))
        terms = Sparse(steps.rows, steps.columns, np.abs(steps.values)).times(own, size)
        slot_of_term = np.zeros(found.rest.size, np.int32)
        slot_of_term[wiring.terms] = np.asarray(sites.terms)
        tally = layout.named(TALLY)
        plan = record(
            kernels.Steps,
            size=count,
            change_starts=row_starts(steps.rows, count),
            changed=steps.columns,
            changes=steps.values,
            term_starts=row_starts(terms.rows, count),
            terms=slot_of_term[terms.columns],
            factorial_starts=row_starts(places, size),
            signs=signs,
            shifts=shifts,
            powers=powers,
            slopes=slopes.offsets[0],
            widths=layout.reserve(count, 1.0),
            tally=tally.offset,
        )
        cost = wiring.cost + STEP_COST * count + CHANGE_COST * steps.rows.size
        cost += RERUN_SHARE * float((wiring.work - wiring.work.min())[steps.columns].sum())
        tape = assignment(layout, found.sums, found.totals) + slopes.body
        tape += Tape.calling(kernels.update, None, sites, plan, kept=(wiring,), cost=cost)
        move = Move(self.leaves, tape + assignment(layout, self.leaves, found.sums[: self.leaves.size]))
        move.adapts, move.tally = True, tally
        return move


def short_steps(component: Component, leaves: Nodes) -> Step:
    basics = Step.basics(component, "short steps of one or two counts", "they depend on one another", leaves)
    return ShortSteps(*basics, lattice(component.terms, leaves))

"""Steps of several discrete leaves at once, for those that limit one another, as under an observed total.

Such leaves may be unable to move alone.
"""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes, distinct, row_starts
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.counts import has_wide_populations
from pybugs.analysis.terms import leaves_of, products
from pybugs.analysis.ties import in_equations
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import tied
from pybugs.moves.kernels.tally import TALLY
from pybugs.moves.move import Move, Paced
from pybugs.moves.sites import Wiring
from pybugs.moves.step import Rest, Step
from pybugs.native.jit import record
from pybugs.system.records import read_only

TRIES_FOR_EACH = 3
BESIDE_SHORT_STEPS = 0.2  # of the usual time, since those already move counts in pairs
SITES_IN_A_TRY, TRY_COST = 3, 40


@read_only
class Tied(Step):
    """Limit `limits[k]` has leaf number `members[k]`. No other move may be able to change the `rigid` leaves."""

    limits: Nodes
    members: Nodes
    rigid: Nodes
    share: float
    passes = 10.0

    def compile(self, layout: Layout) -> Move:
        leaves = self.leaves
        wiring = Wiring.of(layout, products(self.terms.parts(leaves)).nodes(layout.graph), leaves)
        ties = record(
            tied.Ties,
            own_starts=row_starts(self.members, leaves.size),
            own=self.limits[np.argsort(self.members, kind="stable")],
            member_starts=row_starts(self.limits, 0),
            members=self.members,
            terms=wiring.terms,
            counted=layout.reserve(int(wiring.terms.max()) + 1),
        )
        cost = wiring.cost + TRIES_FOR_EACH * (SITES_IN_A_TRY * wiring.work.sum() + TRY_COST * leaves.size)
        tally, tries = layout.named(TALLY), TRIES_FOR_EACH * leaves.size
        tape = Tape.calling(tied.update, None, wiring.sites, ties, tries, tally.offset, kept=(wiring,), cost=cost)
        move = Move(leaves, tape)
        move.tally, move.kind = tally, self.kind
        spare = thresholds.TIE_PASSES * self.terms.cost + thresholds.TIE_NANOSECONDS
        return Paced(layout, [move], 1.0 if self.rigid.size else min(1.0, self.share * spare / cost))


def _joint_steps(component: Component, leaves: Nodes) -> list[Step]:
    graph, terms = component.graph, component.terms
    leaves = leaves[graph.lo[leaves] < graph.hi[leaves]]
    if leaves.size < 2 or not (limits := terms[terms.limiting()].nodes).size:
        return []
    if (found := graph.incidence(limits, leaves, thresholds.MOST_STEPS_TO_TIE)) is None:
        return []
    shared = np.bincount(found[0])[found[0]] > 1
    sites = distinct(found[1][shared])
    if not sites.size or graph.incidence(terms.nodes, leaves[sites], thresholds.MOST_STEPS_TO_TIE) is None:
        return []
    basics = Step.basics(component, "steps of several tied nodes at once", "they limit one another", leaves[sites])
    members = as_nodes(np.searchsorted(sites, found[1][shared]))
    share = BESIDE_SHORT_STEPS if has_wide_populations(component) else 1.0
    return [Tied(*basics, found[0][shared], members, in_equations(terms, leaves[sites]), share)]


def tied_leaves(component: Component, rest: Rest) -> list[Step] | None:
    """These steps are besides the leaves' own."""
    steps = _joint_steps(component, np.append(component.asked_whole, leaves_of(component.discrete)))
    return rest(component) + steps if steps else None

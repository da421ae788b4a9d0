"""The update that suits any leaf: one at a time, by slice sampling or enumeration."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes, row_starts
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import products
from pybugs.engine.compiler import compile_singly
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.sites import Sites, update
from pybugs.moves.move import Move
from pybugs.moves.step import Rest, Step
from pybugs.native.jit import record
from pybugs.system.records import read_only

FIRST_WIDTH, FIRST_WIDTH_OF_COUNT = 1.0, 4.0
EVALUATIONS = 6  # in a slice update


class Wiring(NamedTuple):
    """How to rerun what each site affects. `terms` numbers the sites' terms, and `work` is a rerun's cost by site."""

    sites: Sites
    nodes: Nodes
    terms: Nodes
    work: np.ndarray
    prelude: Tape
    body: Tape

    @property
    def cost(self) -> float:
        """Of bringing every term up to date."""
        return self.prelude.cost + self.body.cost

    @staticmethod
    def of(layout: Layout, roots: Nodes, leaves: Nodes, private: tuple[Nodes, Nodes] | None = None) -> "Wiring":
        """`private` pairs leaves with roots for them alone."""
        graph = layout.graph
        shared = graph.incidence(roots, leaves)
        assert shared
        term, term_site = shared
        if private is not None:
            term = np.append(term, roots.size + np.arange(private[1].size))
            term_site = np.append(term_site, np.argmax(private[0][:, None] == leaves, 1))
            roots = np.append(roots, private[1])
        prelude, body, nodes, words, root_slots = compile_singly(layout, as_nodes(roots), leaves)
        affected = graph.incidence(nodes, leaves)
        assert affected
        step, step_site = affected
        terms = as_nodes(term[np.argsort(term_site, kind="stable")])
        wired = record(
            Sites,
            size=leaves.size,
            slots=layout.slots(leaves),
            lo=graph.lo[leaves],
            hi=graph.hi[leaves],
            whole=as_nodes(graph.whole[leaves] == store.WHOLE),
            prelude=prelude.words,
            body=body.words,
            step_starts=row_starts(step_site, leaves.size),
            steps=words[step[np.argsort(step_site, kind="stable")]],
            term_starts=row_starts(term_site, leaves.size),
            terms=root_slots[terms],
        )
        work = np.bincount(step_site, 8 + graph.widths(nodes)[step], leaves.size) + 10
        return Wiring(wired, nodes, terms, work, prelude, body)


@read_only
class Singly(Step):
    """The leaves with `few` values are enumerated."""

    few: NDArray[np.bool_]
    private: tuple[Nodes, Nodes] | None
    passes = 30.0

    def compile(self, layout: Layout) -> Move:
        graph, leaves = layout.graph, self.leaves
        wiring = Wiring.of(layout, products(self.terms.parts(leaves)).nodes(graph), leaves, self.private)
        whole = graph.whole[leaves] == store.WHOLE
        widths = layout.reserve(leaves.size, np.where(whole, FIRST_WIDTH_OF_COUNT, FIRST_WIDTH))
        evaluations = np.where(self.few, graph.hi[leaves] - graph.lo[leaves] + 1, EVALUATIONS + whole)
        cost = wiring.cost + float(wiring.work @ evaluations)
        tape = Tape.calling(update, None, wiring.sites, as_nodes(self.few), widths, kept=(wiring,), cost=cost)
        move = Move(leaves, tape)
        move.adapts = True
        return move


def singly(component: Component, leaves: Nodes, reason: str, private: tuple[Nodes, Nodes] | None = None) -> Singly:
    graph = component.graph
    few, spread = graph.whole[leaves] == store.WHOLE, graph.hi[leaves] - graph.lo[leaves]
    if (few & (spread >= thresholds.MOST_ORDERED)).any():
        cone = graph.cone(np.append(component.terms.nodes, private[1] if private else leaves[:0]))
        is_index = np.isin(leaves, graph.cone(graph.argument(cone[graph.op[cone] == store.LOOKUP], 0)))
        few &= spread < np.where(is_index, thresholds.MOST_CATEGORIES, thresholds.MOST_ORDERED)
    kind = "enumeration" if few.all() else "slice sampling or enumeration" if few.any() else "slice sampling"
    return Singly(*Step.basics(component, kind, reason, leaves), few, private)


def one_at_a_time(component: Component, rest: Rest) -> list[Step] | None:
    return [singly(component, component.leaves, "no other update fits")] if component.groups else []

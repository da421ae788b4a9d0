"""The whole density of a sweep's live leaves, for searches and moves that look beyond any one block."""

from functools import cached_property

import numpy as np

from pybugs.algebra import Expr, Nodes, store
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.layout import Layout
from pybugs.moves.discrete import MOST_VALUES, eliminate, value_counts
from pybugs.moves.move import Array
from pybugs.moves.terms import Terms, guarded

MOST_STATES_SUMMED = 5000


class Landscape:
    """States are rows of the live leaves. `smooth` are the columns of the continuous ones that can change.

    The `summed` discrete leaves have no part in the density, and `redrawn` gives their values. Others are `pinned`.
    """

    def __init__(self, layout: Layout, density: list[Terms], live: Nodes) -> None:
        self.graph = graph = layout.graph
        self.live, self.slots, self.lo, self.hi = live, layout.slots(live), graph.lo[live], graph.hi[live]
        changing, whole = ~np.isin(live, layout.fixed), graph.whole[live] == store.WHOLE
        self.smooth, discrete = np.flatnonzero(changing & ~whole), live[changing & whole]
        terms = Terms(graph, *(np.concatenate([getattr(t, name) for t in density]) for name in ("nodes", "weights")))
        self.summed = self.redrawn = live[:0]
        with np.errstate(all="ignore"):
            states = discrete[value_counts(graph, discrete) <= MOST_VALUES]
            if 0 < states.size <= MOST_STATES_SUMMED and (found := eliminate(terms, states)):
                terms, self.summed = found.terms, found.leaves
                self.redrawn = graph.substitute(found.leaves, found.leaves, found.draws, linked=True)
            self.density = guarded(Expr.of(graph, terms.nodes) * terms.weights).sum().nodes(graph)
        self.pinned = np.flatnonzero(changing & whole & ~np.isin(live, self.summed))

    @cached_property
    def _evaluate(self) -> Evaluator:
        return Evaluator(self.graph, self.density, self.live)

    @property
    def cost(self) -> float:
        """Of one height, in nanoseconds."""
        return self._evaluate.cost + 5.0 * self.live.size

    def heights(self, states: Array) -> Array:
        """The log density, which is -inf for an impossible state."""
        inside = ((self.lo <= states) & (states <= self.hi)).all(-1)
        heights = np.full(inside.shape, -np.inf)
        heights[inside] = self._evaluate(states[inside])
        return np.where(heights < np.inf, heights, -np.inf)

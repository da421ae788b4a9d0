"""The whole density of a sweep's live leaves, for searches and moves that look beyond any one block."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pybugs.algebra import Expr, Nodes, store
from pybugs.algebra.forks import scratch
from pybugs.analysis import thresholds
from pybugs.analysis.elimination import eliminate
from pybugs.analysis.terms import Terms, guarded, value_counts
from pybugs.engine.evaluator import Evaluator, Total
from pybugs.engine.layout import Layout
from pybugs.posterior.parts import Array, gathered

MOST_STATES_SUMMED = 5000


class Landscape:
    """States are rows of the live leaves. `smooth` are the columns of the continuous ones that can change.

    Discrete leaves are summed out of the density where they can be. The others are `pinned`.
    """

    def __init__(self, layout: Layout, densities: list[Terms], live: Nodes) -> None:
        self.graph = graph = layout.graph
        self.live, self.slots, self.lo, self.hi = live, layout.slots(live), graph.lo[live], graph.hi[live]
        changing, whole = ~np.isin(live, layout.fixed), graph.whole[live] == store.WHOLE
        self.smooth, discrete = np.flatnonzero(changing & ~whole), live[changing & whole]
        self._states = discrete[value_counts(graph, discrete) <= thresholds.MOST_VALUES]
        nodes, weights = (
            gathered(terms.nodes for terms in densities),
            [np.empty(0), *(terms.weights for terms in densities)],
        )
        self._terms = Terms(graph, nodes, np.concatenate(weights))
        with self._summands() as (summands, summed, _):
            self._evaluate = Total(graph, summands, live)
            self.pinned = np.flatnonzero(changing & whole & ~np.isin(live, summed))

    @contextmanager
    def nodes(self) -> Iterator[tuple[Nodes, Nodes, Nodes]]:
        """The density, the leaves that are summed out of it, and their draws. They last only while it is open."""
        with self._summands() as (summands, summed, draws):
            yield summands.sum().nodes(self.graph), summed, draws

    @contextmanager
    def _summands(self) -> Iterator[tuple[Expr, Nodes, Nodes]]:
        graph, terms, summed, draws = self.graph, self._terms, self.live[:0], self.live[:0]
        with scratch(graph), np.errstate(all="ignore"):
            if 0 < self._states.size <= MOST_STATES_SUMMED and (found := eliminate(terms, self._states)):
                terms, summed = found.terms, found.leaves
                draws = graph.substitute(summed, summed, found.draws, linked=True)
            nodes, weights, wild = terms.nodes.copy(), terms.weights.copy(), graph.wild[terms.nodes] > 0
            if wild.any():  # only these need new nodes
                nodes[wild], weights[wild] = guarded(Expr.of(graph, nodes[wild]) * weights[wild]).nodes(graph), 1.0
            yield Expr.of(graph, nodes) * weights, summed, draws

    def redrawn(self, states: Array, seed: np.random.SeedSequence) -> Array:
        """With the leaves that are summed out drawn anew, to suit the others."""
        states = states.copy()
        with self._summands() as (_, summed, draws):
            columns = np.argsort(self.live)[np.searchsorted(np.sort(self.live), summed)]
            states[:, columns] = Evaluator(self.graph, draws, self.live, seed)(states)
        return states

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

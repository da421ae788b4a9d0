"""The joint density of data and unknowns with all its constants, and with discrete states summed out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.algebra.calculus import linear_parts
from pybugs.algebra.forks import fork, grafted
from pybugs.analysis import thresholds
from pybugs.analysis.elimination import eliminate, tighten
from pybugs.analysis.restating import absorb_walls
from pybugs.analysis.terms import Terms, guarded, value_counts
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.density import log_density
from pybugs.posterior.parts import Role, gathered
from pybugs.posterior.target import Posterior
from pybugs.runs.ensemble import Floats

FEWEST_WINDOWED = 4  # fewer counts than this are no harder than continuous leaves
LEAST_MARGIN, MOST_BEYOND = 5, 0.001  # values, and a share of the draws


def _constant_in(graph: Graph, nodes: Nodes, weights: ArrayLike = 1.0) -> float:
    opened = linear_parts(graph, nodes.reshape(-1), None, weights, offsets=True)
    return float(opened.weights[opened.atoms == store.ONE].sum())


@dataclass(frozen=True)
class WholeTerms(Terms):
    """Terms that keep count of the constants which they drop."""

    constant: float = 0.0

    @staticmethod
    def of(graph: Graph, nodes: Nodes, weights: ArrayLike = 1.0, constant: float = 0.0) -> "WholeTerms":
        terms = Terms.adding(graph, nodes, weights)
        return WholeTerms(graph, terms.nodes, terms.weights, constant + _constant_in(graph, nodes, weights))

    def replacing(self, leaves: ArrayLike, marginal: Expr) -> "WholeTerms":
        graph, terms = self.graph, super().replacing(leaves, marginal)
        opened = self[self.touch(leaves)].parts(leaves, offsets=True)
        added = gathered(x.nodes(graph) for x in (opened[opened.atoms == store.ONE].coefficients, marginal))
        return WholeTerms(graph, terms.nodes, terms.weights, self.constant + _constant_in(graph, added))


def _joint_density(posterior: Posterior) -> Nodes:
    """The distributions as they were stated, so that a t has no mixing weights to be integrated over."""
    graph = posterior.graph
    helpers = gathered(unknown.coordinates.leaves for unknown in posterior.unknowns if unknown.helper)
    walls = posterior.factors[graph.op[posterior.factors] == store.REQUIRE]
    terms = [(log_density(x), x.lanes) for x in posterior.parts if x.role not in (Role.FORWARD, Role.ABSORBED)]
    terms += [(x.coordinates.log_jacobian, x.lanes) for x in posterior.unknowns if not x.helper]
    each = (np.broadcast_to(term.nodes(graph), lanes.size) for term, lanes in terms)  # lanes may share one node
    return gathered([walls[~graph.depends(walls, helpers)], *each])


def _windows(graph: Graph, counts: Nodes, seen: Floats) -> Nodes | None:
    """Leaves for the counts that reach well past all the values `seen`, if that leaves each few enough to sum."""
    least, most = seen.min(0), seen.max(0)
    margin = np.ceil((most - least) / 2) + LEAST_MARGIN
    lo, hi = np.maximum(graph.lo[counts], least - margin), np.minimum(graph.hi[counts], most + margin)
    return graph.leaves(counts.size, lo, hi, store.WHOLE) if (hi - lo < thresholds.MOST_VALUES).all() else None


def _summed(terms: WholeTerms, states: Nodes) -> WholeTerms | None:
    found = eliminate(terms, states) if states.size else None
    return found.terms if found and isinstance(found.terms, WholeTerms) else None


class Integrand:
    """States are rows of `leaves`, the unknowns that are left. `draws_of` gives rows of any of the posterior's leaves.

    The `terms` are in a `graph` of their own, forked from the posterior's.
    """

    def __init__(self, posterior: Posterior, draws_of: Callable[[Nodes], Floats]) -> None:
        self.posterior, self.graph = posterior, (graph := fork(posterior.graph))
        leaves = gathered(unknown.coordinates.leaves for unknown in posterior.unknowns if not unknown.helper)
        discrete = leaves[graph.whole[leaves] == store.WHOLE]
        whole = WholeTerms.of(graph, grafted(graph, _joint_density(posterior)))
        tighten(whole, discrete)
        open_terms = absorb_walls(whole, np.setdiff1d(leaves, discrete))
        whole = replace(whole, nodes=open_terms.nodes, weights=open_terms.weights)
        counts = discrete[value_counts(graph, discrete) > thresholds.MOST_VALUES]
        states, terms, gone = np.setdiff1d(discrete, counts), None, discrete
        self._windowed: tuple[Nodes, Nodes] | None = None
        if counts.size >= FEWEST_WINDOWED and (windows := _windows(graph, counts, draws_of(counts))) is not None:
            within = WholeTerms.of(graph, graph.substitute(whole.nodes, counts, windows), whole.weights, whole.constant)
            terms = _summed(within, np.append(states, windows))
            self._windowed = (counts, windows) if terms is not None else None
        if terms is None:
            terms, gone = _summed(whole, states), states
        if terms is None:
            terms, gone = whole, leaves[:0]
        self.terms, self.leaves = terms, leaves[~np.isin(leaves, gone)]
        self.lo, self.hi = graph.lo[self.leaves], graph.hi[self.leaves]
        self.whole = graph.whole[self.leaves] == store.WHOLE
        self.smooth = np.flatnonzero(~self.whole)

    def covers(self, draws_of: Callable[[Nodes], Floats]) -> bool:
        """Whether later draws of the counts are also within the windows that they are summed over."""
        if self._windowed is None:
            return True
        seen, windows = draws_of(self._windowed[0]), self._windowed[1]
        beyond = (seen < self.graph.lo[windows]) | (seen > self.graph.hi[windows])
        return bool(beyond.any(1).mean() < MOST_BEYOND)

    def columns(self, leaves: Nodes) -> np.ndarray:
        """Where leaves are in a state, or -1."""
        column = np.full(len(self.graph), -1)
        column[self.leaves] = np.arange(self.leaves.size)
        return column[leaves]

    @cached_property
    def _evaluate(self) -> Evaluator:
        summands = guarded(Expr.of(self.graph, self.terms.nodes) * self.terms.weights)
        return Evaluator(self.graph, summands.sum().nodes(self.graph), self.leaves)

    def heights(self, states: Floats) -> Floats:
        """The log density, which is -inf for an impossible state."""
        inside = ((self.lo <= states) & (states <= self.hi) & np.isfinite(states)).all(-1)
        heights = np.full(inside.shape, -np.inf)
        heights[inside] = self._evaluate(states[inside]) + self.terms.constant
        return np.where(heights < np.inf, heights, -np.inf)

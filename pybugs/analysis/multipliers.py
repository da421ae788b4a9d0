"""Moves a multiplier of random effects out of the likelihood and into their prior, where it is one more scale.

With an unknown sd beside it, a multiplier bends the block's ridges, and the data say little or nothing about it.
"""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, log, store
from pybugs.algebra.graph import distinct, spans
from pybugs.analysis import thresholds
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.restating import Restatement, innovations_as_states
from pybugs.analysis.terms import Group, Terms, leaves_of


def _products(graph: Graph, roots: Nodes, effects: Nodes) -> tuple[Nodes, Nodes, Nodes]:
    """The products of some effects, or a sum of them, with something else. Then those two sides."""
    cone = graph.cone(roots)
    products = cone[graph.op[cone] == store.MULTIPLY]
    varies = graph.highest(cone, effects, 0) == 0
    left, right = graph.argument(products, 0), graph.argument(products, 1)
    own, other = np.where(varies[left], left, right), np.where(varies[left], right, left)
    found = (varies[left] != varies[right]) & (graph.op[own] <= store.LINEAR)
    return products[found], own[found], other[found]


def _absorbed(terms: Terms, rest: Nodes, effects: Nodes) -> Restatement | None:
    """Each product becomes a leaf. An effect must reach the `rest` of the terms through its one product alone."""
    graph = terms.graph
    products, old, multipliers = _products(graph, rest, effects)
    cone = graph.cone(rest)
    uses = np.bincount(graph.arg[spans(graph.start[cone], graph.widths(cone))], minlength=len(graph))
    if (graph.op[old] != store.LEAF).any() or (uses[old] > 1).any():
        return None
    new, by = graph.leaves(old.size), Expr.of(graph, multipliers)
    solved = (Expr.of(graph, new) / by).nodes(graph)
    # In logs, the ridge of a multiplier and a precision is straight.
    linear = distinct(multipliers[(graph.op[multipliers] == store.LEAF) & (graph.lo[multipliers] >= 0)])
    logs = graph.leaves(linear.size, np.log(graph.lo[linear]), np.log(graph.hi[linear]))
    kept, raised = terms.plus(-log(abs(by))).plus(Expr.of(graph, logs)), exp(Expr.of(graph, logs)).nodes(graph)
    images = graph.substitute(
        kept.nodes, np.concatenate([products, old, linear]), np.concatenate([new, solved, raised]), linked=True
    )
    starts = np.append(products, log(Expr.of(graph, linear)).nodes(graph))
    restated = Terms.adding(graph, images, kept.weights)
    return Restatement(restated, np.append(old, linear), np.append(solved, raised), starts, np.append(new, logs))


def _as_predictors(terms: Terms, plates: list[Group]) -> Restatement | None:
    """If each predictor has an effect of its own, it can take that one's place."""
    if not (found := innovations_as_states(terms, plates, depth=0)):
        return None
    effects = found.moved(leaves_of(plates))
    rest = Quadratic(found.terms.parts(effects), effects).rest
    return None if _products(terms.graph, rest, effects)[0].size else found


def multipliers_as_scales(terms: Terms, groups: list[Group]) -> Restatement | None:
    """For a few multipliers, which can never be exactly 0, of effects whose own precision is unknown."""
    graph = terms.graph
    plates = [g for g in groups if g.size >= thresholds.PLATE and g.form != "discrete"]
    plates = [g for g in plates if np.isinf(graph.lo[g.flat]).all() and np.isinf(graph.hi[g.flat]).all()]
    spread = [g for g in plates if not all(x.is_constant for x in g.unknown.part.parameters[1:])]
    if not spread or not _products(graph, terms.nodes, effects := leaves_of(spread))[0].size:
        return None
    quadratic = Quadratic(terms.parts(effects), effects)
    products, _, multipliers = _products(graph, quadratic.rest, effects)
    below = graph.leaves_of(multipliers)
    if not (products.size >= thresholds.PLATE * below.size > 0 and quadratic.covers and quadratic.scale_leaves.size):
        return None
    if below.size > thresholds.SMALL or graph.whole[below].any() or graph.is_lumpy(multipliers).any():
        return None
    return _absorbed(terms, quadratic.rest, effects) or _as_predictors(terms, plates)

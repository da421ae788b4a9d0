"""Moves a multiplier of random effects out of the likelihood and into their prior, where it is one more scale.

With an unknown sd beside it, a multiplier bends the block's ridges, and the data say little or nothing about it.
"""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, log, store, where
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.nodes import arguments_of
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.restating import Restatement, innovations_as_states
from pybugs.analysis.terms import Group, Terms, leaves_of, unbounded


def _products(graph: Graph, roots: Nodes, effects: Nodes) -> tuple[Nodes, Nodes, Nodes]:
    """The products of some effects, or a sum of them, with something else. Then those two sides."""
    cone = graph.cone(roots)
    products = cone[graph.op[cone] == store.MULTIPLY]
    varies = graph.highest(cone, effects, 0) == 0
    left, right = graph.argument(products, 0), graph.argument(products, 1)
    own, other = np.where(varies[left], left, right), np.where(varies[left], right, left)
    found = (varies[left] != varies[right]) & (graph.op[own] <= store.LINEAR)
    return products[found], own[found], other[found]


def _off_zero(graph: Graph, leaves: Nodes) -> tuple[Nodes, Nodes, Expr, Nodes]:
    """New leaves for multipliers, the old in terms of them, the log Jacobians, and starts that are not 0.

    Those that are positive are taken in logs, where their ridge with a precision is straight.
    """
    lo, hi, x = graph.lo[leaves], graph.hi[leaves], Expr.of(graph, leaves)
    positive, x = lo >= 0, where(x == 0, np.where(hi > 0, np.minimum(hi, 1), np.maximum(lo, -1)) / 10, x)
    new = graph.leaves(leaves.size, np.where(positive, np.log(lo), lo), np.where(positive, np.log(hi), hi))
    u = Expr.of(graph, new)
    return new, where(positive, exp(u), u).nodes(graph), u * positive, where(positive, log(x), x).nodes(graph)


def _absorbed(terms: Terms, rest: Nodes, effects: Nodes) -> Restatement | None:
    """Each product becomes a leaf. Effects and multipliers must reach the `rest` of the terms by no other way."""
    graph = terms.graph
    products, old, multipliers = _products(graph, rest, effects)
    cone = graph.cone(rest)
    if np.isin(graph.leaves_of(multipliers), graph.cone(graph.substitute(rest, products, old))).any():
        return None
    uses = np.bincount(arguments_of(graph, cone), minlength=len(graph))
    if (graph.op[old] != store.LEAF).any() or (uses[old] > 1).any():
        return None
    factors = distinct(multipliers)
    linear = factors[graph.op[factors] == store.LEAF]
    if not ((graph.op[factors] == store.LEAF) | (graph.lo[factors] > 0)).all():
        return None
    new, by = graph.leaves(old.size), Expr.of(graph, multipliers)
    own, values, slopes, own_starts = _off_zero(graph, linear)
    replaced, solved = np.append(old, linear), np.append((Expr.of(graph, new) / by).nodes(graph), values)
    kept = terms.plus(-log(abs(by))).plus(slopes)
    restated = kept.substituted(np.append(products, replaced), np.append(new, solved), linked=True)
    starts = graph.substitute(products, linear, graph.substitute(values, own, own_starts))
    return Restatement(restated, replaced, solved, np.append(starts, own_starts), np.append(new, own))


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
    plates = [g for g in plates if unbounded(graph, g.flat).all()]
    spread = [g for g in plates if not all(x.is_constant for x in g.unknown.part.parameters[1:])]
    if not spread or not _products(graph, terms.nodes, effects := leaves_of(spread))[0].size:
        return None
    quadratic = Quadratic(terms.parts(effects), effects)
    products, _, multipliers = _products(graph, quadratic.rest, effects)
    below = graph.leaves_of(multipliers)
    if not (products.size >= thresholds.PLATE * below.size > 0 and quadratic.covers and quadratic.scale_leaves.size):
        return None
    if quadratic.holds_data:  # which fix the effects' scale, as for a covariate that is measured with error
        return None
    if below.size > thresholds.SMALL or graph.whole[below].any() or graph.is_lumpy(multipliers).any():
        return None
    return _absorbed(terms, quadratic.rest, effects) or _as_predictors(terms, plates)

"""Integrates out continuous nodes that the rest of the model only compares with a limit, such as unseen times."""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, log1mexp, maximum, minimum, store, where
from pybugs.algebra.calculus import linear_parts
from pybugs.analysis.elimination import Scores
from pybugs.analysis.populations import stated_prior
from pybugs.analysis.priors import LARGEST, Priors, can_draw
from pybugs.analysis.terms import Group, Terms, owners
from pybugs.posterior.likelihood import drawn


def _limits(graph: Graph, tests: Nodes, values: Expr, leaves: Nodes) -> tuple[Expr, np.ndarray] | None:
    """The value at which each test changes, and whether it holds above that."""
    nodes = values.nodes(graph)
    margins = (Expr.of(graph, graph.argument(tests, 1)) - Expr.of(graph, graph.argument(tests, 0))).nodes(graph)
    stand_ins = graph.leaves(leaves.size)
    parts = linear_parts(graph, graph.substitute(margins, nodes, stand_ins), stand_ins, offsets=True)
    slopes, offsets = parts[parts.atoms != store.ONE], parts[parts.atoms == store.ONE]
    if not np.array_equal(slopes.atoms, stand_ins) or (slopes.factors != store.ONE).any():
        return None
    limits = offsets.coefficients.sum_by(offsets.rows, leaves.size) * (-1 / slopes.weights)
    return None if graph.depends(limits.nodes(graph), leaves).any() else (limits, slopes.weights > 0)


def integrate_sides(terms: Terms, group: Group, tests: Nodes) -> tuple[Terms, Nodes] | None:
    """The terms without the group, and its draws. Each of its leaves must be in one of the tests, and in no more."""
    graph, leaves, distribution = terms.graph, group.flat, group.unknown.part.distribution
    if not (can_draw(graph, group) and distribution.has_tails) or group.unknown.part.bounded:
        return None
    lane, alone = owners(graph, tests, leaves)
    tests, alone, lane = tests[lane >= 0], alone[lane >= 0], lane[lane >= 0]
    if not (alone.all() and np.array_equal(np.sort(lane), np.arange(leaves.size))):
        return None
    tests, part, priors = tests[np.argsort(lane)], stated_prior(graph, group), Priors(graph, [group])
    if np.isin(priors.parents, leaves).any() or not (found := _limits(graph, tests, part.value, leaves)):
        return None
    if (rest := priors.removed_from(terms)) is None:
        return None
    (limit, holds_above), sides = found, graph.leaves(leaves.size, 0, 1, store.WHOLE)
    above = Expr.of(graph, sides)
    nodes = graph.substitute(rest.nodes, tests, where(holds_above, above, 1 - above).nodes(graph))
    rest = Terms.adding(graph, nodes, rest.weights)
    if rest.touch(leaves).any():
        return None
    log_above = distribution.log_tail(True, limit, *part.parameters)
    rest = rest.plus(where(above, log_above, log1mexp(log_above)))
    if not owners(graph, rest.parts(sides).atoms, sides)[1].all():
        return None
    scores, coordinates = Scores(rest, sides), group.unknown.coordinates
    side = Expr.of(graph, scores.draw())
    values = np.full(len(coordinates.leaves), store.ONE, np.int32)  # the map takes all of the unknown's lanes
    values[group.rows] = drawn(graph, part, (where(side, limit, -math.inf), where(side, math.inf, limit)))
    new = coordinates.free(Expr.of(graph, values))[group.rows, 0]
    new = minimum(maximum(new, np.maximum(graph.lo[leaves], -LARGEST)), np.minimum(graph.hi[leaves], LARGEST))
    return rest.replacing(sides, scores.total()), new.nodes(graph)

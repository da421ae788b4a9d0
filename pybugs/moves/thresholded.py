"""A value that matters only by the side of a threshold that it is on, as a censored time does, is integrated out."""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, store, where
from pybugs.algebra.calculus import linear_parts
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.elimination import eliminate
from pybugs.analysis.priors import Priors, can_draw
from pybugs.analysis.terms import Group, Terms, owners
from pybugs.moves.step import Integrated, Rest, Step


def _first_tests(graph: Graph, tests: Nodes, leaves: Nodes) -> Nodes | None:
    """For each leaf, the one test of it that reads no other. None if any leaf has more, or none, or shares it."""
    tests = tests[graph.depends(tests, leaves)]
    tests = tests[~graph.depends(np.stack([graph.argument(tests, 0), graph.argument(tests, 1)]), tests).any(0)]
    lane, alone = owners(graph, tests, leaves)
    return tests[np.argsort(lane)] if alone.all() and np.array_equal(np.sort(lane), np.arange(leaves.size)) else None


def _edges(graph: Graph, tests: Nodes, leaves: Nodes, values: Nodes) -> tuple[Expr, np.ndarray] | None:
    """Where each test changes as its value rises, and whether to true. None unless it is linear in the value."""
    margins = Expr.of(graph, graph.argument(tests, 1)) - Expr.of(graph, graph.argument(tests, 0))
    parts = linear_parts(graph, margins.nodes(graph), leaves, offsets=True, stops=values)
    slopes, offsets = parts[parts.atoms != store.ONE], parts[parts.atoms == store.ONE]
    if not np.array_equal(slopes.atoms, values) or (slopes.factors != store.ONE).any():
        return None
    return offsets.coefficients.sum_by(offsets.rows, tests.size) * (-1 / slopes.weights), slopes.weights > 0


def _integral(terms: Terms, group: Group, tests: Nodes) -> tuple[Terms, Nodes] | None:
    """The terms without the leaves, and their draws. Each leaf must be in nothing but its test and its prior."""
    graph, priors = terms.graph, Priors(terms.graph, [group])
    (part,), leaves = priors.parts, group.flat
    if np.isin(priors.parents, leaves).any() or not (found := _edges(graph, tests, leaves, part.value.nodes(graph))):
        return None
    if (rest := priors.removed_from(terms)) is None:
        return None
    (edges, rising), sides = found, graph.leaves(leaves.size, 0, 1, store.WHOLE)
    is_above = Expr.of(graph, sides)
    nodes = graph.substitute(rest.nodes, tests, where(rising, is_above, ~is_above).nodes(graph))
    if graph.depends(nodes, leaves).any():
        return None
    chances = where(is_above, *(part.distribution.log_tail(upper, edges, *part.parameters) for upper in (True, False)))
    if not (summed := eliminate(Terms(graph, nodes, rest.weights).plus(chances), sides)):
        return None
    draws = priors.draws((where(is_above, edges, -math.inf), where(is_above, math.inf, edges))).nodes(graph)
    return summed.terms, graph.substitute(draws, summed.leaves, summed.draws, linked=True)


def values_behind_thresholds(component: Component, rest: Rest) -> list[Step] | None:
    """They would pin the states that share their terms, and give a block walls."""
    graph, terms = component.graph, component.terms
    plates = [group for group in component.smooth if group.size >= thresholds.PLATE]
    if not (plates and component.intact and component.style.integrates):
        return None
    cone = graph.cone(terms.nodes)
    tests = cone[(graph.op[cone] == store.AT_MOST) | (graph.op[cone] == store.LESS)]
    for group in component.among(plates, graph.leaves_of(tests)) if tests.size >= thresholds.PLATE else ():
        part = group.unknown.part
        if part.bounded or not (part.distribution.has_tails and can_draw(graph, group)):
            continue
        own = _first_tests(graph, tests, group.flat)
        if own is not None and (found := _integral(terms, group, own)):
            kind, reason = "integrated out, then drawn on its side", "it matters only by the side of a threshold"
            without, draws = found
            draw = Integrated(*Step.basics(component, kind, reason, group.flat), draws, for_record=component.may_defer)
            reduced = component.rewritten(without, [g for g in component.groups if g is not group], known={})
            return [*(values_behind_thresholds(reduced, rest) or rest(reduced)), draw]
    return None

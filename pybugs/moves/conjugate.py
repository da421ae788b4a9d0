"""Matchers for nodes whose density is that of a gamma, a beta, a Dirichlet or a Wishart."""

import numpy as np

from pybugs.algebra import Expr
from pybugs.algebra.graph import as_nodes
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, Terms, leaves_of
from pybugs.moves.step import Draw, Integrated, Rest, Step


def _ties_few(component: Component, group: Group, marginal: Expr) -> bool:
    graph, others = component.graph, leaves_of([g for g in component.groups if g is not group])
    if others.size <= thresholds.MOST_SHARED:
        return True
    found = graph.incidence(Terms.adding(graph, marginal.nodes(graph)).nodes, others, graph.affordable_steps)
    return found is not None and bool(np.bincount(found[0]).max(initial=0) <= thresholds.MOST_SHARED // 2)


def linchpins(component: Component, rest: Rest) -> list[Step] | None:
    """Conjugate nodes are integrated out of the update of those that are not."""
    if not (component.is_smooth_and_intact and component.style.integrates):
        return None
    scales = component.scales
    if all((c := component.conditional(group)).exact or c.gaussian for group in component.groups):
        return None
    draws: list[Step] = []
    for group in [g for g in component.groups if g not in scales]:
        exact = component.conditional(group).exact if len(component.groups) > 1 else None
        if exact and exact.marginal and _ties_few(component, group, marginal := exact.marginal()):
            kind, reason = f"integrated out, then a {exact.family} draw", "it is conjugate, and its neighbours are not"
            values = as_nodes(exact.draw().nodes(component.graph))
            draws.append(
                Integrated(*Step.basics(component, kind, reason, group.flat), values, True, component.may_defer)
            )
            others = [g for g in component.groups if g is not group]
            component = component.rewritten(component.terms.replacing(group.flat, marginal), others)
    return rest(component) + draws[::-1] if draws else None


def conjugate_draws(component: Component, rest: Rest) -> list[Step] | None:
    steps: list[Step] = []
    done = []
    for group in component.smooth:
        if exact := component.conditional(group).exact:
            reason = f"its density is linear in the statistics of a {exact.family}"
            basics = Step.basics(component, f"conjugate {exact.family} draw", reason, group.flat)
            steps.append(Draw(*basics, exact.draw().nodes(component.graph), exact.fresh))
            done.append(group)
    return steps + rest(component.without(done)) if done else None

"""Gaps in covariates take turns with the coefficients, which then fall into separate regressions."""

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, leaves_of
from pybugs.moves.step import Rest, Step

MOST_MISSING = 0.4  # of a statement's nodes. The more are missing, the more slowly the two sides alternate


def _fills_gaps(component: Component, group: Group) -> bool:
    stated = group.unknown.plate.value
    return group.leaves.shape[1] == 1 and (component.graph.op[stated] != store.CONSTANT).mean() <= MOST_MISSING


def _multiply(component: Component, gaps: Nodes, coefficients: Nodes) -> bool:
    """Whether some function of gaps alone multiplies a coefficient."""
    graph, leaves = component.graph, component.leaves
    cone = graph.cone(component.terms.nodes)
    products = cone[graph.op[cone] == store.MULTIPLY]
    sides = np.stack([graph.argument(products, 0), graph.argument(products, 1)])
    of_gaps = graph.highest(cone, leaves, ~np.isin(leaves, gaps))[sides] == 0
    return bool((of_gaps & np.isin(sides[::-1], coefficients)).any())


def imputed_covariates(component: Component, rest: Rest) -> list[Step] | None:
    """In one block their products with the coefficients would bend it, and join regressions that are cheap apart."""
    style = component.style
    if not (component.intact and style.block == style.carries == "judged"):
        return None
    gaps = [group for group in component.groups if _fills_gaps(component, group)]
    others = [group for group in component.groups if group not in gaps]
    if not (gaps and others) or component.leaves.size <= thresholds.SMALL:
        return None
    if not _multiply(component, leaves_of(gaps), leaves_of([group for group in others if group.form != "discrete"])):
        return None
    sides = (component.only(groups, intact=True, may_defer=False, known={}) for groups in (others, gaps))
    return [step for side in sides for step in rest(side)]

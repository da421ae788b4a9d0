"""A nonlinear series or a ranking moves in standardised steps. Its parameters also move with it held still.

Each of the two views is quick where the other is slow (Yu and Meng 2011).
"""

from dataclasses import replace

import numpy as np

from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.guiding import impressions_in_order, steps_from_their_guides
from pybugs.analysis.restating import Restatement
from pybugs.analysis.structure import components
from pybugs.analysis.terms import Group
from pybugs.moves.restated import Restated
from pybugs.moves.step import Rest, Step
from pybugs.moves.views import SecondView, plainly


def _falls_apart(component: Component) -> bool:
    """Into independent series that are short enough for a fitted proposal each."""
    leaves = component.leaves
    label = components(component.graph, component.terms.nodes, leaves)
    return bool(np.bincount(label).max() <= (thresholds.LONGEST_FITTED if label.any() else thresholds.SMALL))


def _restatable(component: Component) -> list[Group]:
    """Those whose updates the user has not chosen, if any may be restated."""
    if not component.style.restates or component.private[0].size or component.discrete:
        return []
    return [group for group in component.groups if group.unknown.name not in component.chosen]


def _in_both_views(component: Component, rest: Rest, found: Restatement, held: list[Group], reason: str) -> list[Step]:
    # The second view reads every leaf, so no later matcher may replace any.
    style = replace(component.style, restates=False)
    others = [group for group in _restatable(component) if group not in held]
    component = replace(component, may_defer=False, density=found.terms)
    if style.block == "judged":
        style = replace(style, block="fitted" if _falls_apart(component) else "hamiltonian")
    restated = component.rewritten(found.terms, [found.group(group) for group in component.groups], style=style)
    parameters = component.rewritten(component.terms, others, style=plainly(style))
    return [
        Restated(*Step.basics(restated, "restated as standardised steps", reason, found.new), found),
        *rest(restated),
        SecondView(*Step.basics(restated, "", "", restated.leaves), found, tuple(rest(parameters))),
    ]


def nonlinear_series(component: Component, rest: Rest) -> list[Step] | None:
    if not (groups := _restatable(component)):
        return None
    series = max(groups, key=lambda group: group.size)
    if not (found := steps_from_their_guides(component.terms, series, groups)):
        return None
    reason = "each step is Gaussian given its past, and in those units neither sd makes a funnel"
    return _in_both_views(component, rest, found, [series], reason)


def ranked_impressions(component: Component, rest: Rest) -> list[Step] | None:
    if not (groups := _restatable(component)) or not (found := impressions_in_order(component.terms, groups)):
        return None
    reason = "they must stay in order, and each is Gaussian above the one before"
    return _in_both_views(component, rest, found, component.among(groups, found.old), reason)

"""A matcher for dense regressions whose coefficients have scales that vary: shrinkage priors, and basis functions."""

import numpy as np

from pybugs.algebra import store
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.moves.step import Rest, Step


def _has_wide_sums(component: Component) -> bool:
    graph = component.graph
    cone = graph.cone(component.terms.nodes)
    sums = cone[graph.op[cone] == store.LINEAR]
    return bool(np.count_nonzero(graph.widths(sums) >= thresholds.WIDE) > 1)


def dense_regressions(component: Component, rest: Rest) -> list[Step] | None:
    style = component.style
    if not (component.is_smooth_and_intact and style.block == "judged" and style.carries == "judged"):
        return None
    if all(group.size < thresholds.WIDE for group in component.groups) or not _has_wide_sums(component):
        return None
    from pybugs.moves.dense import regression_steps

    return regression_steps(component, rest)

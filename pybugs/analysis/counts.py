"""Tells counts from states, and finds those that depend on other counts."""

from pybugs.algebra.forks import adopted
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, leaves_of, value_counts
from pybugs.posterior.parts import gathered


def _is_size(component: Component, group: Group) -> bool:
    """A first size is often given a flat prior over categories."""
    part, values = group.unknown.part, value_counts(component.graph, group.flat).max()
    chances = [x for x in part.parameters if x.ndim > 1]
    if part.distribution.ndim or not chances:
        return bool(values > 2)
    return chances[0].is_constant and values > thresholds.MOST_ORDERED


def sizes_of(component: Component) -> list[Group]:
    """The discrete groups that are rather counts than states."""
    return [group for group in component.discrete if _is_size(component, group)]


def _follows_counts(component: Component, group: Group) -> bool:
    graph, part = component.graph, group.unknown.part
    if part.distribution.ndim or graph.hi[group.flat].max() <= 1 or any(x.ndim > 1 for x in part.parameters):
        return False
    arguments = gathered(adopted(graph, x) for x in part.parameters if not x.is_constant)
    return bool(arguments.size and graph.depends(arguments, leaves_of(sizes_of(component))).any())


def any_follow_counts(component: Component, groups: list[Group]) -> bool:
    """Whether any of them is a count that has counts among its arguments."""
    return any(_follows_counts(component, group) for group in groups)


def has_wide_populations(component: Component) -> bool:
    """Whether some counts follow others, with too many pairs of values for a table."""
    graph = component.graph
    wide = [g for g in component.discrete if value_counts(graph, g.flat).max() ** 2 > thresholds.LARGEST_TABLE]
    return any_follow_counts(component, wide)

"""Matchers for wide counts, and for those that depend on other counts."""

from dataclasses import replace

from pybugs.algebra.forks import adopted
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.restating import counts_as_reals
from pybugs.analysis.terms import Group, leaves_of, value_counts
from pybugs.moves.restated import restated
from pybugs.moves.step import Rest, Step
from pybugs.posterior.parts import gathered

MOST_FILTERED = 600  # counts, since a filter's work grows as their square


def _follows_counts(component: Component, group: Group) -> bool:
    """Whether it is a count, and other counts are among its arguments."""
    graph, part = component.graph, group.unknown.part
    if part.distribution.ndim or graph.hi[group.flat].max() <= 1 or any(x.ndim > 1 for x in part.parameters):
        return False
    arguments = gathered(adopted(graph, x) for x in part.parameters if not x.is_constant)
    sizes = leaves_of([other for other in component.discrete if is_size(component, other)])
    return bool(arguments.size and graph.depends(arguments, sizes).any())


def has_wide_populations(component: Component) -> bool:
    """Whether some counts follow others, with too many pairs of values for a table."""
    wide = [
        g for g in component.discrete if value_counts(component.graph, g.flat).max() ** 2 > thresholds.LARGEST_TABLE
    ]
    return any(_follows_counts(component, group) for group in wide)


def is_size(component: Component, group: Group) -> bool:
    """Whether it is rather a count than a state. A first size is often given a flat prior over categories."""
    chances, values = (
        [x for x in group.unknown.part.parameters if x.ndim > 1],
        value_counts(component.graph, group.flat),
    )
    if group.unknown.part.distribution.ndim or not chances:
        return bool(values.max() > 2)
    return chances[0].is_constant and values.max() > thresholds.MOST_ORDERED


def counts_made_continuous(component: Component, rest: Rest) -> list[Step] | None:
    if leaves_of(component.discrete).size > thresholds.MOST_COUNTS and has_wide_populations(component):
        return None
    reason = "a few wide counts can then join the other parameters"

    def in_one_block(changed: Component) -> list[Step]:
        """Their density moves in steps, so it has no gradient to follow."""
        style = changed.style
        large = style.block == "judged" and changed.leaves.size > thresholds.SMALL
        return rest(replace(changed, style=replace(style, block="fitted")) if large else changed)

    return restated(component, in_one_block, counts_as_reals, "restated as continuous", reason)


def small_populations(component: Component, rest: Rest) -> list[Step] | None:
    if component.style.sums == "never":
        return None
    counts = [group for group in component.discrete if is_size(component, group)]
    if not any(_follows_counts(component, group) for group in counts):
        return None
    from pybugs.moves.forward import summed_forward

    return summed_forward(component, counts, rest)


def series_of_counts(component: Component, rest: Rest) -> list[Step] | None:
    if component.style.sums == "never" or component.style.block != "judged" or component.private[0].size:
        return None
    counts = [group for group in component.discrete if is_size(component, group)]
    if not (0 < leaves_of(component.smooth).size <= thresholds.SMALL and leaves_of(counts).size <= MOST_FILTERED):
        return None
    if not any(_follows_counts(component, group) for group in counts):
        return None
    from pybugs.moves.particles import particle_block

    return particle_block(component, counts, rest)


def large_populations(component: Component, rest: Rest) -> list[Step] | None:
    style = component.style
    if style.only_slices or style.block not in ("judged", "hamiltonian") or component.private[0].size:
        return None
    if not any(_follows_counts(component, group) for group in component.discrete):
        return None
    from pybugs.moves.relaxed import relaxed_block

    return relaxed_block(component, rest)


def dependent_counts(component: Component, rest: Rest) -> list[Step] | None:
    counts = [group for group in component.discrete if is_size(component, group)]
    if component.style.only_slices or not any(_follows_counts(component, group) for group in counts):
        return None
    graph, leaves = component.graph, leaves_of(counts)
    if graph.incidence(component.terms.nodes, leaves, thresholds.MOST_STEPS_TO_TIE) is None:
        return None
    from pybugs.moves.lattice import short_steps

    return [short_steps(component, leaves), *rest(component.without(counts))]

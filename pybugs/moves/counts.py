"""Matchers for wide counts, and for those that depend on other counts."""

from dataclasses import replace

from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.counts import any_follow_counts, has_wide_populations, sizes_of
from pybugs.analysis.restating import counts_as_reals
from pybugs.analysis.terms import leaves_of
from pybugs.moves.restated import restated
from pybugs.moves.step import Rest, Step

MOST_FILTERED = 600  # counts, since a filter's work grows as their square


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
    counts = sizes_of(component)
    if not any_follow_counts(component, counts):
        return None
    from pybugs.moves.forward import summed_forward

    return summed_forward(component, counts, rest)


def series_of_counts(component: Component, rest: Rest) -> list[Step] | None:
    if component.style.sums == "never" or component.style.block != "judged" or component.private[0].size:
        return None
    counts = sizes_of(component)
    if not (0 < leaves_of(component.smooth).size <= thresholds.SMALL and leaves_of(counts).size <= MOST_FILTERED):
        return None
    if not any_follow_counts(component, counts):
        return None
    from pybugs.moves.particles import particle_block

    return particle_block(component, counts, rest)


def large_populations(component: Component, rest: Rest) -> list[Step] | None:
    style = component.style
    if style.only_slices or style.block not in ("judged", "hamiltonian") or component.private[0].size:
        return None
    # A block that is tuned for one value of a cut may hardly move at another, and so not forget its last state.
    if component.below_cut or not any_follow_counts(component, component.discrete):
        return None
    from pybugs.moves.relaxed import relaxed_block

    return relaxed_block(component, rest)


def dependent_counts(component: Component, rest: Rest) -> list[Step] | None:
    counts = sizes_of(component)
    if component.style.only_slices or not any_follow_counts(component, counts):
        return None
    graph, leaves = component.graph, leaves_of(counts)
    if graph.incidence(component.terms.nodes, leaves, thresholds.MOST_STEPS_TO_TIE) is None:
        return None
    from pybugs.moves.lattice import short_steps

    return [short_steps(component, leaves), *rest(component.without(counts))]

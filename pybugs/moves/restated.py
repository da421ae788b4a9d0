"""Matchers that change the leaves before any move is chosen."""

from collections.abc import Callable

from pybugs.analysis.component import Component
from pybugs.analysis.multipliers import multipliers_as_scales
from pybugs.analysis.ranges import as_shares_of_their_ranges
from pybugs.analysis.restating import Restatement, innovations_as_states
from pybugs.analysis.terms import Group, Terms
from pybugs.engine.layout import Layout
from pybugs.moves.move import Move
from pybugs.moves.step import Rest, Step
from pybugs.system.records import read_only


@read_only
class Restated(Step):
    """It takes no time in a sweep. The sampler gives the new leaves their starting values."""

    restatement: Restatement
    passes = 0.0

    def compile(self, layout: Layout) -> Move:
        return Move(self.leaves[:0], Move.NOTHING)


def restated(
    component: Component,
    rest: Rest,
    restate: Callable[[Terms, list[Group]], Restatement | None],
    kind: str,
    reason: str,
) -> list[Step] | None:
    if not component.style.restates or component.private[0].size:
        return None
    found = restate(component.terms, [g for g in component.groups if g.unknown.name not in component.chosen])
    if found is None:
        return None
    changed = component.rewritten(found.terms, [found.group(g) for g in component.groups], density=found.terms)
    return [Restated(*Step.basics(changed, kind, reason, found.new), found), *rest(changed)]


def recursion_in_its_states(component: Component, rest: Rest) -> list[Step] | None:
    reason = "each innovation reaches every later term, and each state only its neighbours"
    return restated(component, rest, innovations_as_states, "restated as states", reason)


def redundant_multipliers(component: Component, rest: Rest) -> list[Step] | None:
    reason = "a multiplier of effects that have their own sd is one more scale of them"
    return restated(component, rest, multipliers_as_scales, "restated with its multiplier", reason)


def within_moving_limits(component: Component, rest: Rest) -> list[Step] | None:
    reason = "its limits move with other nodes, and would stand in their way"
    return restated(component, rest, as_shares_of_their_ranges, "restated as a share of its range", reason)

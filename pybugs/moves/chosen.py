"""Matchers for the updates that are not for pybugs to choose."""

import numpy as np

from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, leaves_of
from pybugs.errors import UsageError
from pybugs.moves.metropolis import block, in_lanes
from pybugs.moves.nuts import nuts
from pybugs.moves.sites import singly
from pybugs.moves.step import Rest, Step

KINDS = ("slice", "metropolis", "nuts")
ASKED = "it was asked for"


def full_conditionals(component: Component, rest: Rest) -> list[Step] | None:
    leaves, factors = component.private
    in_cycle = component.among(component.groups, leaves) if leaves.size else []
    if not in_cycle:
        return None
    own = np.isin(leaves, leaves_of(in_cycle))
    reason = "its statement is read as a full conditional"
    step = singly(component, leaves_of(in_cycle), reason, (leaves[own], factors[own]))
    return [step, *rest(component.without(in_cycle, intact=True, may_defer=False))]


def _as_asked(component: Component, kind: str, groups: list[Group]) -> list[Step]:
    if kind == "slice":
        return [singly(component, leaves_of(groups), ASKED)]
    if kind == "nuts":
        if counts := [group.unknown.name for group in groups if group.form == "discrete"]:
            raise UsageError(f"nuts needs a gradient, and {counts[0]} is discrete", advice="Try slice or metropolis.")
        return [nuts(component, leaves_of(groups), ASKED)]
    steps: list[Step] = []
    for group in groups:
        lanes = in_lanes(component, group.leaves, ASKED, fitting=False)
        steps += lanes or [block(component, group.flat[None], ASKED, fitting=False)]
    return steps


def users_choices(component: Component, rest: Rest) -> list[Step] | None:
    chosen = [group for group in component.groups if group.unknown.name in component.chosen]
    if not chosen:
        return None
    by_kind = {kind: [g for g in chosen if component.chosen[g.unknown.name] == kind] for kind in KINDS}
    steps = [step for kind, groups in by_kind.items() if groups for step in _as_asked(component, kind, groups)]
    whole = leaves_of([group for group in chosen if group.form == "discrete"])
    return steps + rest(component.without(chosen, intact=True, may_defer=False, asked_whole=whole))


def only_slices(component: Component, rest: Rest) -> list[Step] | None:
    if not component.style.only_slices:
        return None
    return [singly(component, component.leaves, "it assumes nothing")]

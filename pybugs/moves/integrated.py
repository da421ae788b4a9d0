"""Matchers that integrate out Gaussian effects which are private to their units: studies, subjects, short series."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import distinct
from pybugs.analysis import margins, thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.elimination import Elimination
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.ranges import as_values
from pybugs.analysis.structure import components
from pybugs.analysis.terms import Group, Terms, leaves_of, owners, value_counts
from pybugs.moves.step import Integrated, Rest, Step
from pybugs.moves.summed import states_summed_out
from pybugs.moves.views import SecondView, plainly


def _in_small_units(component: Component, leaves: Nodes, atoms: Nodes) -> bool:
    sizes = np.bincount(components(component.graph, atoms, leaves))
    return bool(np.count_nonzero(sizes) >= thresholds.PLATE and sizes.max() <= thresholds.MOST_STAGES)


def _private_effects(component: Component) -> tuple[list[Group], Quadratic] | None:
    """The largest Gaussian plate, and those that stay Gaussian and in small units together with it."""
    chosen: list[Group] = []
    quadratic = None
    for group in sorted(component.smooth, key=lambda group: -group.size):
        if group.size < thresholds.PLATE or group.unknown.name in component.chosen:
            continue
        if (conditional := component.conditional(group)).bounded or not conditional.gaussian:
            continue
        leaves = leaves_of([*chosen, group])
        parts = component.terms.parts(leaves) if chosen else conditional.parts
        if not _in_small_units(component, leaves, parts.atoms):
            continue
        if not (joint := Quadratic(parts, leaves) if chosen else conditional.quadratic).rest.size:
            chosen, quadratic = [*chosen, group], joint
    return (chosen, quadratic) if quadratic and quadratic.pair_count <= thresholds.MOST_SCORE_NODES else None


def _without(component: Component, groups: list[Group], found: Elimination, reason: str) -> tuple[Component, Step]:
    basics = Step.basics(component, "integrated out, then a normal draw", reason, found.leaves)
    reduced = component.rewritten(found.terms, [group for group in component.groups if group not in groups], known={})
    return reduced, Integrated(*basics, found.draws, for_record=component.may_defer)


def _is_flat_above_zero(group: Group) -> bool:
    """Its leaves are then the logs of its values."""
    part, coordinates = group.unknown.part, group.unknown.coordinates
    if group.form != "scalar" or not part.distribution.limited_by_parameters or (graph := part.value.graph) is None:
        return False
    own = (group.leaves == coordinates.leaves[group.rows]).all()
    return bool(own and (graph.op[part.value.nodes(graph)] == store.EXP).all())


def _means_given_switches(component: Component, rest: Rest, effects: list[Group], density: Terms) -> Step | None:
    """One Gaussian draw of the effects with their shared means, if there are any.

    With all the switches on, the data may fix only a sum of those means. No path would cross so long a ridge.
    """
    component = replace(component, may_defer=False, density=density)
    shared = [g for g in component.smooth if g.size <= thresholds.SMALL and g not in effects]
    shared = [g for g in shared if g.unknown.name not in component.chosen]
    values = as_values(component.terms, leaves_of([group for group in shared if _is_flat_above_zero(group)]))
    inverse = replace(values, old=values.new, new=values.old)
    view = component.rewritten(values.terms, [inverse.group(group) for group in shared], known={})
    means = [group for group in view.groups if view.conditional(group).gaussian]
    if not means:
        return None
    steps = rest(replace(view, groups=effects + means, style=plainly(component.style)))
    return SecondView(*Step.basics(component, "", "", values.new), values, tuple(steps))


def effects_under_switches(component: Component, rest: Rest) -> list[Step] | None:
    """Each unit's effects would pin its switch. Without them, the switch can be summed out."""
    style, states = component.style, leaves_of(component.discrete)
    if style.margins == "never" or style.sums == "never" or states.size < thresholds.PLATE:
        return None
    if value_counts(component.graph, states).max() > thresholds.FEW_VALUES:
        return None
    if not (private := _private_effects(component)):
        return None
    effects, quadratic = private
    own = component.terms[component.terms.touch(quadratic.leaves)]
    if np.isin(states, component.graph.leaves_of(own.nodes)).sum() < thresholds.PLATE:
        return None
    if not (found := margins.integrate(component.terms, effects, quadratic)):
        return None
    reduced, draw = _without(component, effects, found, "they are Gaussian, and would pin their units' switches")
    # The second view reads the leaves, so none may be replaced.
    steps = states_summed_out(replace(reduced, style=replace(style, sums="always", restates=False)), rest)
    if steps is None:
        return None
    steps.append(draw)
    density = next((step.density for step in steps if not step.deferred), None)
    if not density or not (means := _means_given_switches(component, rest, effects, density)):
        return steps
    # What is drawn only for the record must then be drawn for that view too.
    needed = [step for step in steps if isinstance(step, Integrated) and step.deferred]
    return [*steps, *(replace(step, kind="", density=density, for_record=False) for step in needed), means]


def effects_with_many_scales(component: Component, rest: Rest) -> list[Step] | None:
    """A few scales do better to carry the effects along, which leaves them their conjugate draws."""
    style = component.style
    if not component.is_smooth_and_intact or style.margins == "never":
        return None
    if not (private := _private_effects(component)):
        return None
    effects, quadratic = private
    if len(effects) == len(component.groups):
        return None
    count = quadratic.leaves.size
    scales = leaves_of(component.among(component.groups, quadratic.scale_leaves)).size
    # Other plates do better in one block with these effects, which keeps their priors Gaussian.
    others = component.leaves.size - count - scales
    if style.margins == "judged" and (scales <= thresholds.FEW_SCALES or 2 * others > count):
        return None
    if scales > thresholds.MOST_SCALES or not (found := margins.integrate(component.terms, effects, quadratic)):
        return None
    reason = "they are Gaussian in small units, and many others set their scale"
    reduced, draw = _without(component, effects, found, reason)
    return [*rest(reduced), draw]


def one_sided_effects(component: Component, rest: Rest) -> list[Step] | None:
    """Such as each firm's inefficiency, or the latent value of a probit."""
    if not (component.is_smooth_and_intact and component.groups) or component.style.margins == "never":
        return None
    group = max(component.groups, key=lambda group: group.size)
    if component.size_of([group]) <= thresholds.SMALL or len(component.groups) == 1 or group.form != "scalar":
        return None
    graph, conditional = component.graph, component.conditional(group)
    if conditional.bounded:
        integrate = margins.integrate_to_one_side if conditional.gaussian else None
    else:
        ops = set(distinct(graph.op[conditional.parts.atoms]).tolist())
        integrate = margins.integrate_exponentials if ops == {store.LEAF, store.EXP, store.SQUARE} else None
    if not integrate or not owners(graph, conditional.parts.atoms, group.leaves)[1].all():
        return None
    if not (found := integrate(component.terms, group.flat)):
        return None
    reduced, draw = _without(component, [group], found, "each is Gaussian on one side of a limit, and meets no other")
    return [*rest(reduced), draw]

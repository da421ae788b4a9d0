"""Matchers for switches that share their observations, and so cannot be summed out one at a time."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.component import Component
from pybugs.analysis.conjugacy import Conditional
from pybugs.analysis.terms import Terms, lanes_among, leaves_of, value_counts
from pybugs.moves.step import Draw, Integrated, Rest, Step
from pybugs.moves.summed import states_summed_out
from pybugs.moves.tied import tied_leaves


def _switches_of(component: Component) -> Nodes:
    """The leaves with two values, if a matcher may take some of them and leave the rest as a whole."""
    style = component.style
    if not (component.intact and style.integrates and style.sums == style.block == "judged"):
        return np.empty(0, np.int32)
    leaves = leaves_of([group for group in component.discrete if group.leaves.shape[1] == 1])
    return leaves[value_counts(component.graph, leaves) == 2]


def _without_chances(component: Component, switches: Nodes) -> tuple[Component, list[Step]]:
    """Integrates out each beta leaf that only switches depend on, since it would pin their number."""
    graph = component.graph
    draws: list[Step] = []
    for group in [g for g in component.smooth if g.size == 1 and g.form == "scalar"]:
        own = component.terms[component.terms.touch(group.flat)]
        others = np.setdiff1d(graph.leaves_of(own.nodes), group.flat, assume_unique=True)
        if not (others.size > 1 and np.isin(others, switches).all()):
            continue
        if (exact := Conditional(own, group).exact) and exact.marginal:
            kind = f"integrated out, then a {exact.family} draw"
            basics = Step.basics(component, kind, "it would pin the number of switches that are on", group.flat)
            draws.append(Integrated(*basics, as_nodes(exact.draw().nodes(graph))))
            terms = component.terms.replacing(group.flat, exact.marginal())
            groups = [g for g in component.groups if g is not group]
            component = replace(component, terms=terms, groups=groups, known={})
    return component, draws


def _beside(component: Component, terms: Terms, taken: Nodes) -> Component:
    """The other leaves, for later matchers to judge as a whole."""
    groups = lanes_among(component.groups, taken, invert=True)
    return replace(component, terms=terms, groups=groups, may_defer=False, known={})


def _redraw(component: Component, leaves: Nodes, values: Nodes) -> Step:
    basics = Step.basics(component, "drawn from its prior while off", "nothing then depends on it", leaves)
    return Draw(*basics, values, fresh=False)


def _joint_steps(component: Component, switches: Nodes, own: Nodes) -> list[Step]:
    """Switches that limit one another, whatever their `own` leaves are, may be unable to flip alone."""
    terms = component.terms
    if not terms[terms.touch(switches) & ~terms.touch(own)].limiting().any():
        return []
    return tied_leaves(component.only(lanes_among(component.groups, switches)), lambda _: []) or []


def variable_selection(component: Component, rest: Rest) -> list[Step] | None:
    if not (component.smooth and (candidates := _switches_of(component)).size):
        return None
    from pybugs.analysis.selection import as_regression, find_effects

    if (effects := find_effects(component, candidates)) is None:
        return None
    switches = lanes_among(component.groups, effects.switches)
    declined = False

    def selecting(others: Component) -> list[Step]:
        nonlocal declined
        whole, chances = _without_chances(replace(others, groups=others.groups + switches), effects.switches)
        if (regression := as_regression(whole.terms, whole.groups, effects)) is None:
            declined = True
            return []
        from pybugs.moves.selection import Selection

        found = regression.effects
        kind, reason = "flips with proposals for the coefficients", "switches choose the terms of a linear predictor"
        leaves = np.append(found.switches, found.coefficients)
        steps: list[Step] = [Selection(kind, reason, leaves, regression.terms, whole.density, regression)]
        taken = np.append(found.switches, found.coefficients[found.switch_of >= 0])
        steps += rest(_beside(whole, regression.terms, taken))
        if regression.gated.size:
            steps.append(_redraw(whole, regression.gated, regression.redrawn))
        return steps + _joint_steps(whole, found.switches, found.coefficients) + chances

    others = replace(component, groups=lanes_among(component.groups, effects.switches, invert=True), known={})
    steps = states_summed_out(others, selecting) or selecting(others)
    return None if declined else steps


def births_and_deaths(component: Component, rest: Rest) -> list[Step] | None:
    if not (component.smooth and (candidates := _switches_of(component)).size):
        return None
    from pybugs.analysis.units import as_units, find_traits

    if (found := find_traits(component.terms, component.smooth, candidates)) is None:
        return None
    traits, their_switches = found
    whole, chances = _without_chances(component, their_switches)
    if (units := as_units(whole.terms, whole.smooth, traits, their_switches)) is None:
        return None
    from pybugs.moves.births import Births

    kind, reason = "births, deaths and moves", "units that may be absent add to shared sums"
    own = np.append(units.switches, units.traits)
    births = Births(kind, reason, np.append(own, units.carried), units.terms, whole.density, units)
    return [
        births,
        *rest(_beside(whole, units.terms, own)),
        _redraw(whole, units.traits, units.redrawn),
        *_joint_steps(whole, units.switches, units.traits),
        *chances,
    ]

"""Matchers for discrete leaves with few values, or few likely ones: summed out of the density, or enumerated."""

import numpy as np

from pybugs.algebra import store
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component, alike_components
from pybugs.analysis.conjugacy import Conditional
from pybugs.analysis.counts import has_wide_populations, sizes_of
from pybugs.analysis.elimination import Elimination, Scores, eliminate, split_by_cases, sum_within_window
from pybugs.analysis.structure import independent_sets
from pybugs.analysis.terms import Group, leaves_of, value_counts
from pybugs.moves.step import Draw, Integrated, Rest, Step


def _pick_gaussians(component: Component, states: list[Group], touched: np.ndarray) -> bool:
    """Whether the states each pick a Gaussian for their own parameter, which summing would leave multimodal."""
    graph, leaves = component.graph, leaves_of(states)
    own = component.terms[component.terms.touch(leaves)]
    atoms = split_by_cases(own, leaves, touched).parts(touched).atoms
    products = atoms[graph.op[atoms] == store.MULTIPLY]
    factors = np.concatenate([atoms, graph.argument(products, 0), graph.argument(products, 1)])
    return bool((graph.op[factors] == store.SQUARE).any())


def _pick_regressions(component: Component, leaves: np.ndarray) -> bool:
    """Whether each value, such as a change point's, gives a Gaussian regression.

    Their sum may have a mode for each, while a state that carries the coefficients along moves freely.
    """
    cases = split_by_cases(component.terms, leaves, leaves_of(component.smooth))
    conditionals = [Conditional(cases, group) for group in component.smooth]
    coefficients = sum(group.size for group, c in zip(component.smooth, conditionals, strict=True) if c.gaussian)
    return coefficients > 2 and all(c.gaussian or c.exact for c in conditionals)


def _reason_to_sum(component: Component, states: list[Group]) -> str | None:
    """Summing out frees the parameters from the states, but costs them their conjugacy."""
    graph, terms, leaves = component.graph, component.terms, leaves_of(states)
    if component.style.sums != "judged":
        return "that frees the parameters from them" if component.style.sums == "always" else None
    counts = leaves_of([group for group in component.discrete if not component.is_finite(group)])
    own, parameters = terms[terms.touch(leaves)], leaves_of(component.smooth)
    if counts.size and own.touch(counts).any():
        return "a switch on a count's mean could otherwise turn off only when the count is 0"
    touched = parameters[np.isin(parameters, graph.leaves_of(own.nodes))]
    if value_counts(graph, leaves).max() > thresholds.FEW_VALUES:
        if leaves.size < thresholds.PLATE and touched.size <= thresholds.SMALL and _pick_regressions(component, leaves):
            return None
        return "few parameters depend on them" if touched.size <= thresholds.FEW_PARAMETERS else None
    if 2 * touched.size < leaves.size:
        return "they outnumber their parameters, which they would pin"
    if parameters.size <= thresholds.SMALL:
        # Conjugate parameters do well beside enumerated states, which can carry a Gaussian block with them.
        cases = split_by_cases(terms, leaves, parameters)
        conditionals = [Conditional(cases, group) for group in component.smooth]
        return None if all(c.gaussian or c.exact for c in conditionals) else "their parameters are not conjugate anyway"
    return None if _pick_gaussians(component, states, touched) else "that frees the parameters from them"


def _summable(component: Component, states: list[Group]) -> tuple[list[Group], str, Elimination] | None:
    """All of the states, or else the first set of them that the others do not entangle."""
    if not (reason := _reason_to_sum(component, states)):
        return None
    if found := eliminate(component.terms, leaves_of(states)):
        return states, reason, found
    sets = alike_components(component.terms, states)
    for groups, _ in sets if len(sets) > 1 else ():
        if (reason := _reason_to_sum(component, groups)) and (found := eliminate(component.terms, leaves_of(groups))):
            return groups, reason, found
    return None


def states_summed_out(component: Component, rest: Rest) -> list[Step] | None:
    states = [group for group in component.groups if component.is_finite(group)]
    if states and component.style.sums == "judged" and has_wide_populations(component):
        # Sums over a size, or over a switch on one, would hide the structure that moves populations.
        sizes = leaves_of(sizes_of(component))
        beside = component.among(states, component.graph.leaves_of(component.terms[component.terms.touch(sizes)].nodes))
        states = [group for group in states if group not in beside]
    if not states or not (summable := _summable(component, states)):
        return None
    _, reason, found = summable
    left = [group[~np.isin(group.leaves[:, 0], found.leaves)] for group in component.discrete]
    reduced = component.rewritten(found.terms, component.smooth + [group for group in left if group.size])
    basics = Step.basics(component, "summed out, then drawn exactly", reason, found.leaves)
    draw = Integrated(*basics, found.draws, for_record=component.may_defer)
    return [*(states_summed_out(reduced, rest) or rest(reduced)), draw]


def abundances_summed_out(component: Component, rest: Rest) -> list[Step] | None:
    """The last statement goes first, since a count that is a share of another must be summed before it."""
    if component.style.sums == "never" or component.private[0].size:
        return None
    for group in component.discrete[::-1]:
        if component.is_finite(group) or group.unknown.name in component.chosen:
            continue
        from pybugs.analysis.abundance import sum_unseen

        if found := sum_unseen(component.terms, group.flat):
            terms, draws = found
            reason = "its density is factorials times a power, and it would pin its parameters"
            basics = Step.basics(component, "summed out by a series, then drawn exactly", reason, group.flat)
            reduced = component.rewritten(terms, [other for other in component.groups if other is not group])
            draw = Integrated(*basics, draws, for_record=component.may_defer)
            return [*(abundances_summed_out(reduced, rest) or rest(reduced)), draw]
    return None


def counts_in_a_window(component: Component, rest: Rest) -> list[Step] | None:
    counts = component.discrete
    if component.style.sums == "never" or not (counts and component.smooth) or any(map(component.is_finite, counts)):
        return None
    if not (found := sum_within_window(component.terms, leaves_of(counts), component.style.window)):
        return None
    terms, values = found
    kind, reason = "summed out over its likely values, then drawn", "each lies a little above what was seen of it"
    draw = Draw(*Step.basics(component, kind, reason, leaves_of(counts)), values, fresh=False)
    parameters = component.rewritten(terms, component.smooth, may_defer=False, density=component.density)
    return [*rest(parameters), draw, *rest(component.only(counts))]


def _enumerations(component: Component, group: Group) -> list[Step]:
    graph, atoms = component.graph, component.terms.parts(group.flat).atoms
    if value_counts(graph, group.flat).max() * atoms.size > thresholds.MOST_SCORE_NODES:
        return []
    steps: list[Step] = []
    for lanes in independent_sets(graph, atoms, group.leaves, thresholds.MOST_COLOURS) or ():
        basics = Step.basics(component, "enumeration", "it has few values", group.flat[lanes])
        steps.append(Draw(*basics, Scores(component.terms, group.flat[lanes]).draw()))
    return steps


def enumerated_states(component: Component, rest: Rest) -> list[Step] | None:
    steps = {group: _enumerations(component, group) for group in component.groups if component.is_finite(group)}
    if not (done := [group for group in steps if steps[group]]):
        return None
    return [step for group in done for step in steps[group]] + rest(component.without(done))

"""The matcher that hands the continuous leaves to later ones, in the sets that are independent given the discrete."""

from pybugs.analysis import thresholds
from pybugs.analysis.component import Component, alike_components
from pybugs.analysis.elimination import split_by_cases
from pybugs.analysis.sufficient import compressed
from pybugs.analysis.terms import leaves_of, value_counts
from pybugs.moves.step import Rest, Step


def continuous_sets(component: Component, rest: Rest) -> list[Step] | None:
    if not (component.intact and component.smooth):
        return None
    graph, terms, discrete = component.graph, component.terms, component.discrete
    switches = component.changing_whole()
    switches = switches[value_counts(graph, switches) <= thresholds.MOST_VALUES]
    terms = compressed(split_by_cases(terms, switches, leaves_of(component.smooth)) if switches.size else terms)
    states = leaves_of([group for group in discrete if component.is_finite(group)])
    given = component.only([], may_defer=component.may_defer and not discrete, intact=True, states=states)
    steps = []
    sets = alike_components(terms, component.smooth)
    for groups, labels in sets:
        own = terms.touch(leaves_of(groups))
        groups = sorted(groups, key=lambda group: -group.size)
        steps += rest(given.rewritten(terms[own], groups, labels=labels, outside=terms[~own]))
    return steps + rest(component.only(discrete))

"""A hidden chain of regimes over continuous states: summed out for the parameters, and then drawn for the states."""

from collections import Counter
from dataclasses import replace

from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.elimination import eliminate
from pybugs.analysis.terms import Group, leaves_of, owners
from pybugs.moves.step import Integrated, Rest, Step


def _is_common_scale(component: Component, group: Group) -> bool:
    """Such a one is pinned by the states more than by the regimes, so it stays with them and carries them."""
    exact = component.conditional(group).exact if len(group.leaves) == 1 else None
    return exact is not None and exact.family in ("gamma", "Wishart")


def switching_regimes(component: Component, rest: Rest) -> list[Step] | None:
    """The regimes would pin their transition chances. Summed out for the states too, they would fill their Hessian."""
    graph, terms = component.graph, component.terms
    chain = [group for group in component.groups if component.is_finite(group)]
    regimes = leaves_of(chain)
    if not (regimes.size > thresholds.SMALL and component.intact and component.style.sums == "judged"):
        return None
    own = terms.nodes[terms.touch(regimes)]
    if owners(graph, own, regimes)[1].all():
        return None
    sizes: Counter[str] = Counter()
    for group in component.smooth:
        sizes[group.unknown.name] += group.size
    beside = component.among(component.smooth, graph.leaves_of(own))
    few = [group for group in beside if sizes[group.unknown.name] <= thresholds.SMALL]
    if len(few) == len(beside):
        return None
    few = [group for group in few if not _is_common_scale(component, group)]
    if not 0 < leaves_of(few).size <= thresholds.FEW_PARAMETERS or not (found := eliminate(terms, regimes)):
        return None
    kind, reason = "summed out for the parameters, then drawn", "they are a chain of regimes over continuous states"
    draw = Integrated(*Step.basics(component, kind, reason, found.leaves), found.draws)
    held = replace(component, may_defer=False)
    states = [group for group in component.groups if group not in few and group not in chain]
    return [*rest(held.rewritten(found.terms, few, known={})), draw, *rest(held.rewritten(terms, states, known={}))]

"""Chooses a sweep's moves from the structure of the density: first the user's choices, then the discrete leaves."""

from collections.abc import Mapping

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.errors import UsageError
from pybugs.moves import continuous
from pybugs.moves.builder import MOST_COLOURS, Builder
from pybugs.moves.conjugate import Conditional
from pybugs.moves.discrete import (
    MOST_SCORE_NODES,
    MOST_VALUES,
    Scores,
    eliminate,
    split_by_cases,
    sum_within_window,
    value_counts,
)
from pybugs.moves.nuts import Nuts
from pybugs.moves.sites import Sites
from pybugs.moves.structure import independent_sets
from pybugs.moves.terms import Group, Terms, leaves_of

KINDS = ("slice", "metropolis", "nuts")
FEW_VALUES, SOME_VALUES = 3, 8
WELL_FED = 30  # states for each parameter, with which its marginal posterior is close to Gaussian
FEW_PARAMETERS = 16


def plan_chosen(builder: Builder, terms: Terms, groups: list[Group], overrides: Mapping[str, str]) -> None:
    for kind in KINDS:
        chosen = [g for g in groups if overrides[g.unknown.name] == kind]
        if chosen and kind == "slice":
            builder.add(Sites.of(builder.layout, terms, leaves_of(chosen)))
        elif chosen and kind == "nuts":
            if counts := [g.unknown.name for g in chosen if g.form == "discrete"]:
                raise UsageError(
                    f"nuts needs a gradient, and {counts[0]} is discrete", advice="Try slice or metropolis."
                )
            builder.add(Nuts(builder.layout, terms, leaves_of(chosen)))
        for group in chosen if kind == "metropolis" else ():
            if not builder.lanes(terms, group.leaves, fitting=False):
                builder.block(terms, group.flat[None], fitting=False)


def _worth_summing(terms: Terms, discrete: Nodes, smooth: list[Group]) -> bool:
    """Summing out frees the parameters from the states, but costs them their conjugacy."""
    graph, own, parameters = terms.graph, terms[terms.touch(discrete)], leaves_of(smooth)
    touched = parameters[np.isin(parameters, graph.leaves_of(own.nodes))]
    most = value_counts(graph, discrete).max()
    if most > FEW_VALUES:
        return touched.size <= FEW_PARAMETERS or (most <= SOME_VALUES and discrete.size >= WELL_FED * touched.size)
    if 2 * touched.size < discrete.size:
        return True
    if parameters.size <= continuous.SMALL:
        # Conjugate parameters do well beside enumerated states, which can carry a Gaussian block with them.
        cases = split_by_cases(terms, discrete, parameters)
        return not all((c := Conditional(cases, g)).gaussian or c.exact for g in smooth)
    # States that each pick a Gaussian for their own parameter would leave it multimodal.
    atoms = split_by_cases(own, discrete, touched).parts(touched).atoms
    products = atoms[graph.op[atoms] == store.MULTIPLY]
    return not (
        graph.op[np.concatenate([atoms, graph.argument(products, 0), graph.argument(products, 1)])] == store.SQUARE
    ).any()


def _enumerate(builder: Builder, terms: Terms, group: Group) -> bool:
    graph, parts = terms.graph, terms.parts(group.flat)
    if value_counts(graph, group.flat).max() * parts.atoms.size > MOST_SCORE_NODES:
        return False
    sets = independent_sets(graph, parts.atoms, group.leaves, MOST_COLOURS)
    for lanes in sets or ():
        builder.assign(group.flat[lanes], Scores(terms, group.flat[lanes]).draw(), "enumeration")
    return sets is not None


def plan(builder: Builder, terms: Terms, groups: list[Group], chosen: Nodes) -> None:
    """`chosen` are discrete leaves that already have the user's choice of move."""
    graph = terms.graph
    discrete, smooth = [g for g in groups if g.form == "discrete"], [g for g in groups if g.form != "discrete"]
    few = {g: value_counts(graph, g.flat) <= MOST_VALUES for g in discrete}
    finite, counts = [g[few[g]] for g in discrete if few[g].any()], [g[~few[g]] for g in discrete if not few[g].all()]
    states, parameters = leaves_of(finite), leaves_of(smooth)
    with builder.integrating() as integrate:
        # A switch on a count's mean can turn off only when the count is 0, which may be never.
        gates = bool(counts) and bool((terms.touch(states) & terms.touch(leaves_of(counts))).any())
        if states.size and (gates or _worth_summing(terms, states, smooth)) and (summed := eliminate(terms, states)):
            integrate(summed.leaves, summed.draws, "summed out, then drawn exactly")
            terms, finite = summed.terms, []
            if builder.may_defer:
                builder.density = [terms]
        builder.may_defer &= not (finite or counts)
        if smooth:
            windowed = sum_within_window(terms, leaves_of(counts)) if counts and not finite else None
            cases, others = windowed[0] if windowed else terms, builder.layout.changing(terms.nodes)
            others = others[(graph.whole[others] == store.WHOLE) & (value_counts(graph, others) <= MOST_VALUES)]
            cases = split_by_cases(cases, others, parameters) if others.size else cases
            continuous.plan(builder, cases, smooth, leaves_of(finite))
            if windowed:
                builder.assign(leaves_of(counts), windowed[1], "summed out over its likely values, then drawn")
        if singly := [g for g in finite if not _enumerate(builder, terms, g)]:
            builder.add(Sites.of(builder.layout, terms, leaves_of(singly)))
        builder.generic(terms, counts)
        builder.tie(terms, np.append(chosen, leaves_of(finite + counts)))

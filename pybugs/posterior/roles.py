"""Decides what each stochastic node is to the posterior, from where the evidence and the cycles lie."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from pybugs.algebra import CycleError, Expr, Graph, Nodes, maximum, minimum
from pybugs.errors import ModelError
from pybugs.graph.dag import Dag, Plate
from pybugs.library.distribution import Distribution
from pybugs.posterior.ancestry import NO_LINK, Links, bundle
from pybugs.posterior.implications import Implications
from pybugs.posterior.parts import Mask, Part, Role, by_lane, closed, gathered, groups, is_constant, node_name, pick
from pybugs.system.records import read_only

LONGEST_LISTED_CYCLE = 12
ORDERED, PRIVATE, TOLD, ROLE_BITS = 8, 16, 32, 7  # lanes are grouped by their role plus these flags


@dataclass
class _Latent:
    """A plate with unobserved elements. The masks have one entry for each lane."""

    plate: Plate
    open: Mask
    parents: Nodes
    ordered: Mask
    private: Mask

    def loops(self, component: Nodes, parents: Nodes) -> Mask:
        inside = component[by_lane(self.plate.value)] == component[parents][:, None]
        return inside.any(1) & (parents != NO_LINK)


@read_only
class Roles:
    """`component` numbers the cycles of full conditionals, by node. `live_cuts` have evidence below them."""

    parts: list[Part]
    live_cuts: Mask
    component: Nodes


def _arguments(plate: Plate) -> tuple[list[Expr | None], list[Expr | None]]:
    """The arguments that only limit the value, and the others."""
    bounds = [plate.lower, plate.upper]
    if plate.distribution.limited_by_parameters:
        return [*bounds, *plate.parameters], []
    return bounds, [*plate.parameters]


def links_of(dag: Dag, plates: list[Plate], parents: list[Nodes]) -> Links:
    links = Links(dag)
    for plate, nodes in zip(plates, parents, strict=True):
        links.add(plate, nodes)
    return links


def _refuse_cycle(dag: Dag, links: Links) -> NoReturn:
    leaves, parents = links.pairs()
    try:
        dag.graph.substitute(leaves, leaves, parents, linked=True)
    except CycleError as cycle:
        members = cycle.leaves[~np.isin(cycle.leaves, dag.cut_leaves)]
    else:
        raise AssertionError("the cycle has vanished")
    owners = [
        (plate, int(lane))
        for leaf in members[:LONGEST_LISTED_CYCLE]
        for plate in dag.plates
        for lane in np.flatnonzero((by_lane(plate.value) == leaf).any(1))
    ]
    if not owners:
        raise ModelError("a cut() is defined in terms of itself", dag.program.place)
    names = [node_name(*owner) for owner in owners]
    names += [f"{members.size - len(owners)} more nodes in turn"] if members.size > len(owners) else []
    raise ModelError(
        f"the model has a cycle: {names[0]} depends on {', which depends on '.join([*names[1:], names[0]])}",
        owners[0][0].statement.place,
        "No node may be its own ancestor. If each of these statements is meant as the node's distribution given "
        "all the others, use --full-conditionals.",
    )


def _mark_cycles(dag: Dag, latents: list[_Latent], links: Links, full_conditionals: bool) -> Nodes:
    component = links.components()
    if not any(latent.loops(component, latent.parents).any() for latent in latents):
        return component
    graph, plates = dag.graph, [latent.plate for latent in latents]
    limits = [bundle(graph, _arguments(latent.plate)[0], latent.open) for latent in latents]
    component = links_of(dag, plates, limits).components()
    remaining = []
    for latent, limit in zip(latents, limits, strict=True):
        latent.ordered = latent.loops(component, limit)
        others = bundle(graph, _arguments(latent.plate)[1], latent.ordered)
        remaining.append(np.where(latent.ordered, others, latent.parents))
    links = links_of(dag, plates, remaining)
    component = links.components()
    for latent, parents in zip(latents, remaining, strict=True):
        latent.private = latent.loops(component, parents)
        if latent.private.any() and not full_conditionals:
            _refuse_cycle(dag, links)
    return component


def _has_limit(bound: Expr | None, lanes: int) -> Mask:
    if bound is None:
        return np.zeros(lanes, bool)
    return np.broadcast_to(~by_lane(np.isinf(bound.known())).all(1), lanes)


def _can_integrate(distribution: Distribution) -> bool:
    return distribution.has_tails and distribution.proper


def _censored(plate: Plate) -> Mask:
    """Lanes whose own bounds are evidence. An improper density needs both to have a finite mass."""
    lanes = len(plate.value)
    if plate.bounds is None or (plate.bounds == "T" and _can_integrate(plate.distribution)):
        return np.zeros(lanes, bool)
    below, above = _has_limit(plate.lower, lanes), _has_limit(plate.upper, lanes)
    return below | above if plate.distribution.proper else below & above


def _parts(graph: Graph, plate: Plate, keys: np.ndarray, told: tuple[Expr, Expr] | None) -> list[Part]:
    parts = []
    for key, chosen in groups(keys):
        lower, upper = (None if x is None else pick(x, chosen) for x in (plate.lower, plate.upper))
        renormalised = plate.bounds == "T" and plate.distribution.proper and not key & ORDERED
        truncation = closed(lower, upper) if renormalised and (lower is not None or upper is not None) else None
        if told and key & TOLD:
            lower = told[0][chosen] if lower is None else maximum(lower, told[0][chosen])
            upper = told[1][chosen] if upper is None else minimum(upper, told[1][chosen])
        value, lanes = Expr.of(graph, plate.value[chosen]), np.arange(keys.size)[chosen]
        entire = isinstance(chosen, slice)
        parameters = plate.parameters if entire else tuple(pick(x, chosen) for x in plate.parameters)
        flags = bool(key & ORDERED), bool(key & PRIVATE), bool(key & TOLD) or plate.bounds == "C"
        parts.append(Part(plate, lanes, Role(key & ROLE_BITS), value, parameters, lower, upper, truncation, *flags))
    return parts


def assign_roles(dag: Dag, implied: Implications, full_conditionals: bool, held: Collection[str] = ()) -> Roles:
    graph, latents = dag.graph, {}
    plates = [plate for plate in dag.plates if plate.value.size]
    observed = [by_lane(is_constant(graph, plate.value)) for plate in plates]
    for number, plate in enumerate(plates):
        if (unobserved := np.atleast_1d(~observed[number].all(1))).any():
            parents = bundle(graph, [*plate.parameters, plate.lower, plate.upper], unobserved)
            latents[number] = _Latent(plate, unobserved, parents, *np.zeros((2, unobserved.size), bool))
    links = links_of(dag, [x.plate for x in latents.values()], [x.parents for x in latents.values()])
    component = _mark_cycles(dag, list(latents.values()), links, full_conditionals)

    seeds, censored, told = [implied.seeds], {}, {}
    for number, plate in enumerate(plates):
        latent = latents.get(number)
        if latent is None or not latent.open.all():
            lanes = slice(None) if latent is None else ~latent.open
            lanes = (
                lanes if id(plate) not in implied.censoring else ~implied.absorbed[id(plate)] & observed[number][:, 0]
            )
            arguments = [
                x for x in (*plate.parameters, plate.lower, plate.upper) if x is not None and not x.is_constant
            ]
            seeds += [
                nodes[lanes] if len(nodes) == len(plate.value) else nodes
                for nodes in (x.nodes(graph) for x in arguments)
            ]
        if latent is not None:
            told[number] = implied.bounds(plate)
            censored[number] = _censored(plate) | (told[number] is not None and implied.is_bounded(plate))
            sampled = latent.ordered | latent.private | (observed[number].any(1) & latent.open)
            if not _can_integrate(plate.distribution):
                sampled = sampled | censored[number]
            if plate.variable.name in held or (plate.distribution.proper and not plate.distribution.can_draw):
                sampled = latent.open
            seeds += [plate.value[sampled], latent.parents[censored[number]]]
    reached = links.components(gathered(seeds)) > 0

    parts = []
    for number, plate in enumerate(plates):
        keys = np.full(len(plate.value), Role.OBSERVED.value, np.uint8)
        if id(plate) in implied.absorbed:
            keys[implied.absorbed[id(plate)]] = Role.ABSORBED
        if (latent := latents.get(number)) is not None:
            own = np.where(by_lane(reached[plate.value]).any(1), Role.SAMPLED.value, censored[number])
            if plate.distribution.deterministic and plate.bounds is None and plate.variable.name not in held:
                own[:] = Role.FORWARD  # it is a formula of its parents, and could not change by itself
            if implied.leaves.size:
                own[by_lane(np.isin(plate.value, implied.leaves)).any(1)] = Role.DETERMINED
            own += ORDERED * latent.ordered + PRIVATE * (latent.private & (own != Role.DETERMINED))
            own += 0 if told[number] is None else TOLD * implied.is_bounded(plate)
            keys = np.where(latent.open, own, keys)
        parts += _parts(graph, plate, keys, told.get(number))
    return Roles(parts, reached[dag.cut_leaves], component)

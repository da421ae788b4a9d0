"""A switch changes together with the unknowns whose prior it sets, which are drawn afresh from that prior.

Alone it may never change: a site is not absent until all of its counts are 0, nor a plate's spread small until all
of its effects are.
"""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes, floor, store, where
from pybugs.algebra.forks import adopted
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.priors import stated_prior
from pybugs.analysis.terms import Group, leaves_of, owners, totals, value_counts
from pybugs.library.draws import Random
from pybugs.moves.step import Draw, Rest, Step
from pybugs.posterior.ancestry import bundle
from pybugs.posterior.parts import gathered


def _may_follow(component: Component, group: Group) -> bool:
    part = group.unknown.part
    if part.distribution.ndim or not part.distribution.can_draw or component.is_finite(group):
        return False
    restated = (group.flat != group.unknown.coordinates.leaves[group.rows, 0]).any()
    return not (restated or all(x.is_constant for x in part.parameters))


def _followers(component: Component, gates: Nodes) -> list[tuple[Group, Nodes]]:
    """The lanes whose arguments depend on one gate and on no other follower, each with the number of that gate."""
    graph, found = component.graph, []
    for group in [g for g in component.groups if _may_follow(component, g)]:
        arguments = bundle(graph, [*stated_prior(graph, group).parameters], np.ones(len(group.leaves), bool))
        gate, only = owners(graph, arguments, gates)
        if (kept := only & (gate >= 0)).any():
            found.append((group[kept], gate[kept], arguments[kept]))
    every = leaves_of([group for group, _, _ in found])
    free = [~graph.depends(arguments, every) for _, _, arguments in found]
    return [(group[kept], gate[kept]) for (group, gate, _), kept in zip(found, free, strict=True) if kept.any()]


def _redrawn(component: Component, group: Group, gates: Nodes, offered: Nodes) -> tuple[Expr, Expr, Expr]:
    """New leaves given the offered gates, whether they are within limits, and the present ones' log prior."""
    graph, coordinates = component.graph, group.unknown.coordinates
    part = stated_prior(graph, group)
    jacobian = Expr.of(graph, adopted(graph, coordinates.log_jacobian[group.rows]))
    prior = part.distribution.log_density(part.value, *part.parameters) + jacobian
    arguments = (Expr.of(graph, graph.substitute(x.nodes(graph), gates, offered)) for x in part.parameters)
    values = part.distribution.draw(Random(graph, group.flat.shape), *arguments).broadcast_to(group.flat.shape)
    # The coordinates' map takes all of the unknown's lanes.
    nodes = np.full(len(coordinates.leaves), store.ONE, np.int32)
    nodes[group.rows] = values.nodes(graph)
    new = coordinates.free(Expr.of(graph, nodes))[group.rows, 0]
    inside = (new >= np.maximum(graph.lo[group.flat], -1e300)) & (new <= np.minimum(graph.hi[group.flat], 1e300))
    return where(inside, new, Expr.of(graph, group.flat)), inside, prior


def _flip(component: Component, gates: Nodes, followers: list[tuple[Group, Nodes]]) -> Step | None:
    """None unless the gates, each with its followers, share no term."""
    graph, count = component.graph, gates.size
    leaves = np.append(gates, leaves_of([group for group, _ in followers]))
    lane = gathered([np.arange(count), *(gate for _, gate in followers)])
    parts = component.terms.parts(leaves)
    cone = graph.cone(parts.atoms)
    last, first = (graph.highest(cone, leaves, labels)[parts.atoms] for labels in (lane, count - 1 - lane))
    if (last != count - 1 - first).any():
        return None
    rng, current = Random(graph, (count,)), Expr.of(graph, gates)
    other = floor(rng.uniform() * (value_counts(graph, gates) - 1)) + graph.lo[gates]
    offered = (other + (other >= current)).nodes(graph)
    new, inside, priors = zip(*(_redrawn(component, group, gates, offered) for group, _ in followers), strict=True)
    weight, outside = totals(parts, last, count), Expr(np.zeros(count))
    for (_, gate), fits, prior in zip(followers, inside, priors, strict=True):
        weight = weight - prior.broadcast_to(gate.shape).sum_by(gate, count)
        outside = outside + (~fits).broadcast_to(gate.shape).sum_by(gate, count)
    proposal = gathered([offered, *(x.nodes(graph) for x in new)])
    gain = Expr.of(graph, graph.substitute(weight.nodes(graph), leaves, proposal)) - weight
    accepted = (outside <= 0) & (gain > -rng.exponential()) & (gain < np.inf)
    kind, reason = "flipped with its children drawn afresh", "a switch sets the prior of counts or of a plate"
    chosen = where(accepted[lane], Expr.of(graph, proposal), Expr.of(graph, leaves))
    return Draw(*Step.basics(component, kind, reason, leaves), chosen.nodes(graph), fresh=False)


def _flips(component: Component, group: Group) -> list[Step]:
    gates = group.flat[value_counts(component.graph, group.flat) > 1]
    followers = _followers(component, gates) if gates.size else []
    # A few continuous children do not pin their switch.
    sizes = [np.bincount(gate, minlength=gates.size) for _, gate in followers]
    has_counts = any(follower.form == "discrete" for follower, _ in followers)
    if not followers or not (has_counts or np.sum(sizes, 0).max() > thresholds.SMALL):
        return []
    used = distinct(gathered(gate for _, gate in followers))
    step = _flip(
        component, gates[used], [(follower, as_nodes(np.searchsorted(used, gate))) for follower, gate in followers]
    )
    return [step] if step else []


def _is_switch(component: Component, group: Group) -> bool:
    """A count is none: its children can follow it by small steps."""
    part = group.unknown.part
    if not component.is_finite(group) or part.distribution.ndim:
        return False
    is_category = any(x.ndim > 1 for x in part.parameters)
    most = thresholds.MOST_ORDERED if is_category else thresholds.FEW_VALUES
    return bool(value_counts(component.graph, group.flat).max() <= most)


def gates_with_their_children(component: Component, rest: Rest) -> list[Step] | None:
    """These steps are besides the leaves' own, which must then be held in the chain as they are."""
    if component.private[0].size or not any(_may_follow(component, group) for group in component.groups):
        return None
    states = [group for group in component.groups if _is_switch(component, group)]
    if not (steps := [step for group in states for step in _flips(component, group)]):
        return None
    return rest(replace(component, may_defer=False, style=replace(component.style, restates=False))) + steps

"""Puts counts in an order in which each can be drawn from its prior, and each observation is weighed soon after."""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, require, store
from pybugs.algebra.graph import Operations, as_nodes, distinct, row_starts
from pybugs.analysis import thresholds
from pybugs.analysis.abundance import sum_unseen
from pybugs.analysis.priors import stated_prior
from pybugs.analysis.structure import components
from pybugs.analysis.terms import Group, Terms, leaves_of, owners
from pybugs.library.draws import Random
from pybugs.posterior.parts import Part, gathered
from pybugs.system.records import read_only


@read_only
class Filtering:
    """Each of the `leaves` is drawn as its node in `draws`, and then weighed by its node in `weights`.

    `others` is the rest of the density. The leaves fall into some independent `series`, and one has `most_parents`.
    """

    leaves: Nodes
    draws: Nodes
    weights: Nodes
    others: Nodes
    series: int
    most_parents: int


def of_particles(graph: Graph, roots: Nodes, leaves: Nodes) -> Nodes:
    """The nodes of a cone that differ from one particle to the next."""
    cone = graph.cone(roots)
    return cone[graph.depends(cone, np.append(leaves, cone[Operations.treatment[graph.op[cone]] == store.RANDOM]))]


def _runs_in_blocks(graph: Graph, nodes: Nodes) -> bool:
    primitives = (Operations.primitives.get(op) for op in distinct(graph.op[nodes]).tolist() if op > store.LINEAR)
    shallow = graph.depth[nodes].max() <= thresholds.DEEP
    return shallow and all(primitive and not (primitive.fills or primitive.link) for primitive in primitives)


def _order(graph: Graph, leaves: Nodes, parents: list[Nodes], terms: Nodes, series: Nodes) -> Nodes | None:
    """Each term in turn calls for the leaves that it lacks. None if they depend on one another in a cycle."""
    level, ancestors = np.zeros(leaves.size, int), np.eye(leaves.size, dtype=bool)
    waiting = list(range(leaves.size))
    while waiting:
        before = len(waiting)
        for k in list(waiting):
            if level[parents[k]].all():
                level[k] = 1 + level[parents[k]].max(initial=0)
                ancestors[k] |= ancestors[parents[k]].any(0)
                waiting.remove(k)
        if len(waiting) == before:
            return None
    rank = np.argsort(np.lexsort((level, series)))
    found = graph.incidence(terms, leaves)
    assert found
    latest, turn = np.zeros(terms.size, int), np.full(leaves.size, leaves.size)
    np.maximum.at(latest, found[0], rank[found[1]])
    np.minimum.at(turn, found[1], latest[found[0]])
    return as_nodes(np.lexsort((rank, np.where(ancestors, turn[:, None], leaves.size).min(0))))


def _adapted(graph: Graph, seen: Nodes, part: Part, own: Nodes) -> tuple[Nodes, Nodes] | None:
    """The chance of what is `seen` of each leaf alone, given its parents; and draws given both."""
    if any(x.ndim > 1 for x in part.parameters):
        return None
    # Stand-ins keep apart each leaf's own value and its part in the arguments of later ones.
    values = graph.leaves(own.size, graph.lo[own], np.inf, store.WHOLE)
    given = np.stack([x.broadcast_to(own.shape).nodes(graph) for x in part.parameters], 1)
    flat = given.reshape(-1)
    names = graph.leaves(flat.size, graph.lo[flat], graph.hi[flat], graph.whole[flat]).reshape(given.shape)
    prior = part.distribution.log_density(Expr.of(graph, values), *(Expr.of(graph, x) for x in names.T))
    if not (found := sum_unseen(Terms.adding(graph, graph.substitute(seen, own, values)).plus(prior), values)):
        return None
    summed, draws = found
    lane = owners(graph, summed.nodes, names)[0] + 1
    chances = summed.values.sum_by(lane, own.size + 1).nodes(graph)
    return graph.substitute(chances, names, given), graph.substitute(draws, names, given)


def filtering(terms: Terms, groups: list[Group], likelihood: Nodes) -> Filtering | None:
    """The parts of each factor of the `likelihood` are weighed together, since one alone may lead far astray."""
    graph, leaves = terms.graph, leaves_of(groups)
    if any(law.ndim or not law.can_draw for law in (group.unknown.part.distribution for group in groups)):
        return None
    parts = [stated_prior(graph, group) for group in groups]
    priors = gathered(part.distribution.log_density(part.value, *part.parameters).nodes(graph) for part in parts)
    seen = likelihood[graph.depends(likelihood, leaves)]
    if not terms.still_have(graph.leaves_of(gathered([priors, seen, leaves]))):
        return None
    tops = gathered(require(p.value <= p.distribution.support(*p.parameters)[1]).nodes(graph) for p in parts)
    seen = seen[graph.op[seen] != store.REQUIRE]
    rest = terms.plus(-Expr.of(graph, np.append(priors, seen)))
    rest = rest[~(rest.touch(leaves) & np.isin(rest.nodes, tops))]
    group_draws = []
    for group, part in zip(groups, parts, strict=True):
        direct = graph.depends(seen, group.flat) & owners(graph, seen, leaves)[1]
        if direct.any() and (adapted := _adapted(graph, seen[direct], part, group.flat)):
            seen = np.append(seen[~direct], adapted[0])
            group_draws.append(adapted[1])
        else:
            group_draws.append(part.distribution.draw(Random(graph, group.flat.shape), *part.parameters).nodes(graph))
    rest = Terms(graph, np.append(rest.nodes, seen), np.append(rest.weights, np.ones(seen.size)))
    draws, own = gathered(group_draws), rest.touch(leaves)
    others, rest = rest[~own], rest[own]
    if not _runs_in_blocks(graph, of_particles(graph, np.append(draws, rest.nodes), leaves)):
        return None
    found = graph.incidence(draws, leaves)
    assert found
    parents = np.split(found[1], row_starts(found[0], leaves.size)[1:-1])
    series = components(graph, terms.nodes, leaves)
    if (order := _order(graph, leaves, parents, rest.nodes, series)) is None:
        return None
    weights = rest.values.sum_by(owners(graph, rest.nodes, leaves[order])[0], leaves.size)
    total = others.values.sum().nodes(graph)
    return Filtering(
        leaves[order], draws[order], weights.nodes(graph), total, distinct(series).size, max(map(len, parents))
    )

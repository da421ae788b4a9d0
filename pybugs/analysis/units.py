"""Finds units that may be present or absent, and that add to shared sums when present, as unmarked animals do."""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, store, where
from pybugs.algebra.forks import adopted
from pybugs.algebra.graph import Operations, as_nodes, distinct
from pybugs.analysis.nodes import arguments_of, edges_of, positions_in
from pybugs.analysis.priors import Priors, can_draw
from pybugs.analysis.running_sums import RunningSums, running_sums
from pybugs.analysis.terms import Group, Terms, guarded, lanes_among, leaves_of, owners
from pybugs.system.records import read_only

FEWEST_UNITS = 3
FEWEST_SHARING = 6  # switches in one term: fewer are cheap to sum out
SPARSEST = 16  # sums for each that a unit adds to: beyond this they are many separate populations
MOST_CARRIED, MOST_FACTORS = 4, 6


@read_only
class Units:
    """Unit k is absent while `switches[k]` is at its lower value. Nothing then reads its `traits` but their prior.

    `terms` are the density with those integrated out, and `redrawn` restores it. By unit, `priors` has the traits' and
    `own` the terms that no other unit bears on. The rest is `shared`, which alone reads the `carried` leaves.
    """

    switches: Nodes
    traits: Nodes
    trait_units: Nodes
    priors: Expr
    own: Expr
    shared: RunningSums
    entry_units: Nodes
    carried: Nodes
    terms: Terms
    draws: Nodes
    redrawn: Nodes


def find_traits(terms: Terms, groups: list[Group], switches: Nodes) -> tuple[Nodes, Nodes] | None:
    """The smooth leaves that are multiplied by one switch only, and their switches."""
    graph = terms.graph
    shared = terms.nodes[~owners(graph, terms.nodes, switches)[1] & terms.touch(switches)]
    if not (shared.size and (pairs := graph.incidence(shared, switches, graph.affordable_steps))):
        return None
    cone = graph.cone(shared[np.bincount(pairs[0]) >= FEWEST_SHARING])
    products = cone[np.isin(graph.op[cone], (store.MULTIPLY, store.WHERE))]
    if not products.size:
        return None
    switch, alone = owners(graph, products, switches)
    products, switch = products[alone & (switch >= 0)], switch[alone & (switch >= 0)]
    leaves = leaves_of([group for group in groups if can_draw(graph, group)])
    if not (products.size and leaves.size and (pairs := graph.incidence(products, leaves, graph.affordable_steps))):
        return None
    trait, switch = np.divmod(distinct(pairs[1].astype(np.int64) * switches.size + switch[pairs[0]]), switches.size)
    private = np.bincount(trait)[trait] == 1
    if distinct(switch[private]).size < FEWEST_UNITS:
        return None
    return leaves[trait[private]], switches[switch[private]]


def _with_factor_outside(terms: Terms, factor: int, switches: Nodes) -> Terms:
    """Where every summand of a wide sum is a multiple of this node, the sum is instead."""
    graph = terms.graph
    cone = graph.cone(terms.nodes)
    holds = graph.highest(cone, [factor], 0) == 0
    nodes = cone[holds[cone] & np.isin(graph.op[cone], (store.MULTIPLY, store.LINEAR))]
    is_sum, is_multiple = graph.op[nodes] == store.LINEAR, np.arange(len(graph)) == factor
    edges, owner = edges_of(graph, nodes)
    arguments, widths = graph.arg[edges], graph.widths(nodes)
    needed = np.where(is_sum, widths, 1)
    possible = np.bincount(owner, holds[arguments], nodes.size) == needed
    for _ in range(MOST_FACTORS):
        is_multiple[nodes] = possible & (np.bincount(owner, is_multiple[arguments], nodes.size) == needed)
    sums = nodes[is_multiple[nodes] & (widths >= FEWEST_UNITS) & (graph.traits[nodes] & store.ABOVE_WRITTEN == 0)]
    if not sums.size:
        return terms
    opened, kept = terms[is_multiple[terms.nodes]], terms[~is_multiple[terms.nodes]]  # as a Poisson's mean is
    by_unit = opened.values.sum_by(owners(graph, opened.nodes, switches)[0] + 1, switches.size + 1)
    plain = graph.substitute(np.append(sums, by_unit.sum().nodes(graph)), [factor], [store.ONE])
    new = (Expr.of(graph, plain) * Expr.of(graph, [factor])).nodes(graph)
    return Terms(graph, np.append(graph.substitute(kept.nodes, sums, new[:-1]), new[-1]), np.append(kept.weights, 1.0))


def _unit_of_nodes(graph: Graph, cone: Nodes, leaves: Nodes, units: Nodes) -> Nodes:
    """Indexed by node: the one unit that it depends on, or else -1. So too for a vector, and all above one."""
    top = int(units.max())
    last, first = graph.highest(cone, leaves, units), top - graph.highest(cone, leaves, top - units)
    fills = [op for op, primitive in Operations.primitives.items() if primitive.fills]
    vectors = cone[np.isin(graph.op[cone], [store.PACK, *fills])]
    # A vector that is only read within its unit does no harm.
    shared = cone[(last[cone] > first[cone]) & (graph.op[cone] != store.LINEAR)]
    vectors = vectors[np.isin(vectors, arguments_of(graph, shared)) & (last[vectors] >= 0)]
    return as_nodes(np.where((last == first) & (graph.highest(cone, vectors, 0) < 0), last, -1))


def as_units(terms: Terms, groups: list[Group], traits: Nodes, their_switches: Nodes) -> Units | None:
    graph, priors = terms.graph, Priors(terms.graph, lanes_among(groups, traits))
    switches, unit = np.unique(their_switches[positions_in(traits, priors.leaves)], return_inverse=True)
    traits, count = priors.leaves, switches.size
    leaves = np.append(switches, traits)
    if np.isin(priors.parents, leaves).any() or (rest := priors.removed_from(terms)) is None:
        return None
    singles = [group for group in groups if group.size == 1 and group.form == "scalar"]
    for group in singles[: 2 * MOST_CARRIED]:  # such as a rate that each unit's share is multiplied by
        rest = _with_factor_outside(rest, int(adopted(graph, group.unknown.coordinates.value)[group.rows[0]]), switches)
    cone, few = graph.cone(rest.nodes), leaves_of(singles)
    unit_of = _unit_of_nodes(graph, cone, leaves, as_nodes(np.append(np.arange(count), unit)))
    lower, is_own = cone[unit_of[cone] >= 0], unit_of[rest.nodes] >= 0
    few = few[np.isin(few, graph.leaves_of(rest.nodes[rest.touch(leaves)]))]
    carried = few[~np.isin(few, np.append(graph.leaves_of(lower), priors.parents))][:MOST_CARRIED]
    values = guarded(rest.values)
    total = values[~is_own & rest.touch(np.append(leaves, carried))].sum()
    shared = running_sums(graph, as_nodes(total.nodes(graph)), lower, carried)
    own = values[is_own].sum_by(unit_of[rest.nodes[is_own]], count)
    absent = graph.substitute(np.append(shared.atoms, own.nodes(graph)), switches, graph.constants(graph.lo[switches]))
    if graph.depends(absent, traits).any() or count * shared.leaves.size > SPARSEST * shared.atoms.size:
        return None
    present = (Expr.of(graph, switches) - graph.lo[switches])[unit]
    draws = priors.draws()
    return Units(
        switches,
        traits,
        as_nodes(unit),
        priors.logs.sum_by(unit, count),
        own,
        shared,
        unit_of[shared.atoms],
        carried,
        rest.plus(present * priors.logs),
        draws.nodes(graph),
        where(present, Expr.of(graph, traits), draws).nodes(graph),
    )

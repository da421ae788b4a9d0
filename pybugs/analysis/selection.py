"""Finds the coefficients that switches turn on and off, or shrink, in the linear predictors of any likelihood."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, store, where
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis.component import Component
from pybugs.analysis.nodes import arguments_of, positions_in
from pybugs.analysis.priors import Priors, can_draw, has_prior
from pybugs.analysis.running_sums import RunningSums, running_sums
from pybugs.analysis.terms import Group, Terms, guarded, lanes_among, leaves_of
from pybugs.system.records import read_only

FEWEST_ROWS = 3  # of a column: with fewer, its switch labels an observation
EASILY_SUMMED = 5  # switches
MOST_FACTORS = 4  # switches in a product, as for an interaction
MOST_OWN, MOST_FIXED, MOST_COEFFICIENTS = 24, 30, 1500  # of one switch, with no switch, and in all
SPARSEST, MOST_ENTRIES = 16, 20_000_000  # of the columns: for each that is not 0, and in all


@read_only
class Effects:
    """The likelihood reads coefficient k only in `nodes[k]`, its multiple by a function of switches."""

    coefficients: Nodes
    nodes: Nodes
    switches: Nodes
    lead: Nodes  # for each switch, the position of a coefficient that it bears on
    switch_of: Nodes  # the reverse, or -1


@read_only
class Regression:
    """`terms` are the density with each coefficient integrated out while its slope is 0, and `redrawn` restores it."""

    effects: Effects
    slopes: Expr
    priors: Expr
    terms: Terms
    likelihood: RunningSums
    others: Terms  # those of the switches that no coefficient bears on
    columns: NDArray[np.float64]
    gated: Nodes
    redrawn: Nodes


def _gated(graph: Graph, cone: Nodes, switches: Nodes, smooth: Nodes) -> Nodes:
    """Indexed by node: the smooth leaf that it is a multiple of, by nothing but switches, or -1."""
    leaves = cone[graph.op[cone] == store.LEAF]
    pure = graph.highest(cone, leaves, ~np.isin(leaves, switches)) == 0
    owner = np.full(len(graph), -1, np.int32)
    owner[smooth] = smooth
    products, choices = cone[graph.op[cone] == store.MULTIPLY], cone[graph.op[cone] == store.WHERE]
    a, b = graph.argument(products, 0), graph.argument(products, 1)
    test, yes, no = (graph.argument(choices, k) for k in range(3))
    kept = np.append(pure[a] | pure[b], pure[test] & (np.minimum(yes, no) == store.ZERO))
    nodes, inner = np.append(products, choices)[kept], np.append(np.where(pure[a], b, a), np.maximum(yes, no))[kept]
    for _ in range(MOST_FACTORS):
        owner[nodes] = owner[inner]
    return owner


def _with_switched_scales(graph: Graph, groups: list[Group], switches: Nodes) -> list[Group]:
    """A switch on a prior's first argument alone is a covariate, or the label of a cluster."""
    origin = graph.origin or graph
    found = []
    for group in groups:
        arguments = [x.nodes(origin).reshape(-1) for x in group.unknown.part.parameters[1:] if not x.is_constant]
        if arguments and origin.depends(np.concatenate(arguments), switches).any():
            found.append(group)
    return found


def find_effects(component: Component, switches: Nodes) -> Effects | None:
    """A quick look, which `as_regression` must confirm."""
    graph = component.graph
    groups = [group for group in component.smooth if has_prior(group)]
    cone = graph.cone(component.terms.nodes)
    owner, sums = _gated(graph, cone, switches, leaves_of(groups)), cone[graph.op[cone] == store.LINEAR]
    uses = np.bincount(arguments_of(graph, sums), minlength=len(graph))
    nodes = cone[(owner[cone] >= 0) & (uses[cone] >= FEWEST_ROWS)]
    gated = nodes[graph.op[nodes] != store.LEAF]
    gated = gated[(np.bincount(owner[gated])[owner[gated]] == 1) & (uses[owner[gated]] < FEWEST_ROWS)]
    bare = nodes[(graph.op[nodes] == store.LEAF) & ~np.isin(nodes, owner[gated])]
    shrunk = lanes_among(_with_switched_scales(graph, component.among(groups, bare), switches), bare)
    if not 0 < gated.size + leaves_of(shrunk).size <= MOST_COEFFICIENTS:
        return None
    nodes, readers = np.append(gated, leaves_of(shrunk)), gated
    if shrunk:
        readers = np.append(gated, Priors(graph, shrunk).logs.nodes(graph))
    pairs = graph.incidence(readers, switches)
    assert pairs
    positions, owners = (side[np.bincount(pairs[1])[pairs[1]] <= MOST_OWN] for side in pairs)
    if not positions.size:
        return None
    kept, position = np.unique(positions, return_inverse=True)
    used, switch = np.unique(owners, return_inverse=True)
    # Coefficients that are always there, such as the intercept, make room for those that come and go.
    fixed = leaves_of(sorted((g for g in lanes_among(groups, bare) if g.size <= MOST_FIXED), key=lambda g: g.size))
    nodes = as_nodes(np.append(nodes[kept], fixed[~np.isin(fixed, nodes)][:MOST_FIXED]))
    lead, switch_of = np.empty(used.size, np.int32), np.full(nodes.size, -1, np.int32)
    lead[switch[::-1]], switch_of[position] = position[::-1], switch
    return Effects(owner[nodes], nodes, switches[used], lead, switch_of)


def _without(effects: Effects, leaves: Nodes) -> Effects | None:
    """None if any of them has a switch. The others come last, so no position changes."""
    kept = ~np.isin(effects.coefficients, leaves)
    if (effects.switch_of[~kept] >= 0).any():
        return None
    coefficients, nodes, switch_of = (x[kept] for x in (effects.coefficients, effects.nodes, effects.switch_of))
    return Effects(coefficients, nodes, effects.switches, effects.lead, switch_of)


def _too_sparse(sums: RunningSums, columns: int) -> bool:
    """Every try weighs all rows, which many separate regressions repay only if each has many switches to sum out."""
    rows, entries = sums.leaves.size, sums.atoms.size
    usual, in_each_row = SPARSEST * entries, entries // rows
    return columns * rows > max(usual, min(usual * in_each_row, MOST_ENTRIES))


def as_regression(terms: Terms, groups: list[Group], found: Effects) -> Regression | None:
    """No coefficient may be in another's prior, nor reach the likelihood but by its effect."""
    graph = terms.graph
    hyperparameters = Priors(graph, lanes_among(groups, found.coefficients)).parents
    if (effects := _without(found, hyperparameters)) is None:
        return None
    leaves, nodes = effects.coefficients, effects.nodes
    gated = lanes_among(groups, leaves[leaves != nodes])
    priors = Priors(graph, lanes_among(groups, leaves))
    if not all(can_draw(graph, group) for group in gated) or (rest := priors.removed_from(terms)) is None:
        return None
    reached = rest.touch(leaves)
    total = guarded(rest[reached].values).sum()
    sums = running_sums(graph, as_nodes(total.nodes(graph)), nodes, effects.switches)
    if graph.depends(np.append(sums.root, sums.bases), leaves).any() or distinct(sums.atoms).size < nodes.size:
        return None
    # The proposals cannot foresee what else a switch does to the likelihood, as when it chooses between two models.
    if effects.switches.size <= EASILY_SUMMED and graph.depends(sums.root, effects.switches).any():
        return None
    if _too_sparse(sums, leaves.size):
        return None
    columns = np.zeros((leaves.size, sums.leaves.size))
    np.add.at(columns, (positions_in(nodes, sums.atoms), sums.rows), sums.weights)
    slopes = Expr.of(graph, graph.substitute(nodes, leaves, np.full(leaves.size, store.ONE)))
    on = slopes != 0
    logs = on * priors.logs[positions_in(priors.leaves, leaves)]
    idle, redrawn = leaves_of(gated), leaves[:0]
    if gated:
        redrawn = where(on[positions_in(leaves, idle)], Expr.of(graph, idle), Priors(graph, gated).draws()).nodes(graph)
    others = rest[~reached & rest.touch(effects.switches)]
    return Regression(effects, slopes, logs, rest.plus(logs), sums, others, columns, idle, redrawn)

"""A density cut at the sums through which some atoms reach it, so that a move can keep those up to date."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.algebra.calculus import rough_nodes
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis.nodes import edges_of
from pybugs.system.records import read_only


@read_only
class RunningSums:
    """`root` reads the atoms only through `leaves`, which the move must set.

    Leaf `rows[k]` is its base, which depends on no atom, plus `weights[k] * atoms[k]` for each such k.
    A sum that falls to a small share of itself has lost its digits, and the move must add it up afresh.
    """

    root: Nodes
    leaves: Nodes
    bases: Nodes
    rows: Nodes
    atoms: Nodes
    weights: NDArray[np.float64]


def _stand_ins(graph: Graph, sums: Nodes) -> Nodes:
    leaves = graph.leaves(sums.size, graph.lo[sums], graph.hi[sums], (graph.whole[sums] == store.WHOLE) * store.WHOLE)
    graph.traits[leaves], graph.wild[leaves] = graph.traits[sums] & (store.LUMPY | store.IRREGULAR), graph.wild[sums]
    return leaves


def running_sums(graph: Graph, root: Nodes, lower: Nodes, varying: Nodes) -> RunningSums:
    """The atoms are those of the `lower` nodes that the root, or some other node above them, takes as an argument.

    No base depends on the `varying` leaves, which the move changes too.
    """
    cone = graph.cone(root)
    is_lower = np.zeros(len(graph), bool)
    is_lower[lower] = True
    is_upper = (graph.highest(cone, np.append(lower, varying), 0) == 0) & ~is_lower
    upper = cone[is_upper[cone]]
    # A running sum misses an exact 0 by a rounding error, which a comparison would see.
    compared = np.zeros(len(graph), bool)
    compared[graph.cone(rough_nodes(graph, upper, jumps=True))] = True
    tests = upper[np.isin(graph.op[upper], (store.AT_MOST, store.LESS, store.EQUAL, store.REQUIRE))]
    compared[graph.cone(tests)] = True
    runs = (graph.op[upper] == store.LINEAR) & (~compared[upper] | (graph.whole[upper] == store.WHOLE))
    edges, owner = edges_of(graph, upper)
    reads = is_lower[graph.arg[edges]]
    sums = upper[runs & (np.bincount(owner, reads, upper.size) > 0)]
    direct = distinct(np.append(graph.arg[edges[reads & ~runs[owner]]], root[is_lower[root]]))

    edges, rows = edges_of(graph, sums)
    arguments, weights = graph.arg[edges], graph.weight[edges]
    own, above = is_lower[arguments], is_upper[arguments]

    def added(chosen: NDArray[np.bool_]) -> Expr:
        starts = np.append(0, np.cumsum(np.bincount(rows[chosen], minlength=sums.size)))
        return Expr.of(graph, graph.add(store.LINEAR, starts, arguments[chosen], weights[chosen]))

    leaves = _stand_ins(graph, np.append(added(~above).nodes(graph), direct))
    new = np.append((Expr.of(graph, leaves[: sums.size]) + added(above)).nodes(graph), leaves[sums.size :])
    return RunningSums(
        graph.substitute(root, np.append(sums, direct), new, linked=True),
        leaves,
        as_nodes(np.append(added(~own & ~above).nodes(graph), np.full(direct.size, store.ZERO))),
        as_nodes(np.append(rows[own], sums.size + np.arange(direct.size))),
        as_nodes(np.append(arguments[own], direct)),
        np.append(weights[own], np.ones(direct.size)),
    )

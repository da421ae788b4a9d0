"""Restates leaves that have limits as leaves that have none."""

import numpy as np

from pybugs.algebra import Expr, Nodes, exp, ilogit, log, maximum, minimum, require, softplus, store
from pybugs.algebra.forks import adopted
from pybugs.analysis.restating import Restatement
from pybugs.analysis.terms import Group, Terms, leaves_of

LEAST_SHARE = 1e-12  # for a start that stands on a limit


def _has_moving_limits(group: Group) -> bool:
    """Its value is then its leaf. Ordered nodes limit one another, so neither comes first."""
    part = group.unknown.part
    if not part.distribution.limited_by_parameters or part.ordered or part.private:
        return False
    if all(limit.is_constant for limit in part.parameters) or (graph := part.value.graph) is None:
        return False
    return bool((part.value.nodes(graph)[group.rows] == group.flat).all())


def as_shares_of_their_ranges(terms: Terms, groups: list[Group]) -> Restatement | None:
    """For nodes that are uniform between other unknowns. Limits that jump with a discrete leaf are left as they are.

    So are limits that meet the node in no other term, as in a hierarchy: the data may then fix the node itself.
    """
    if not (hemmed := [group for group in groups if _has_moving_limits(group)]):
        return None
    graph, old = terms.graph, leaves_of(hemmed)
    ends = np.empty((2, 0), np.int32)
    for group in hemmed:
        part = group.unknown.part
        limits = [np.broadcast_to(adopted(graph, x), part.lanes.shape)[group.rows] for x in part.parameters]
        ends = np.hstack([ends, limits])
    below = graph.leaves_of(ends)
    if (graph.whole[below] == store.WHOLE).any() or not terms.still_have(below):
        return None
    x, own_lo, own_hi = Expr.of(graph, old), Expr.of(graph, ends[0]), Expr.of(graph, ends[1])
    walls = np.append(require(own_lo <= x).nodes(graph), require(x <= own_hi).nodes(graph))
    terms = terms[~np.isin(terms.nodes, walls)]
    if not (terms.touch(old) & terms.touch(below)).any():
        return None
    lo, hi = maximum(own_lo, graph.lo[old]), minimum(own_hi, graph.hi[old])
    new = graph.leaves(old.size)
    u, width = Expr.of(graph, new), hi - lo
    solved = minimum(lo + width * ilogit(u), hi).nodes(graph)
    kept = terms.plus(log(width) + u - 2 * softplus(u)).plus(require(lo < hi))
    restated = kept.substituted(old, solved, linked=True)
    share = minimum(maximum((x - lo) / width, LEAST_SHARE), 1 - LEAST_SHARE)
    return Restatement(restated, old, solved, (log(share) - log(1 - share)).nodes(graph), new)


def as_logs(terms: Terms, leaves: Nodes) -> Restatement:
    """Those with just one limit become the logs of their distances from it."""
    graph = terms.graph
    old = leaves[np.isfinite(graph.lo[leaves]) != np.isfinite(graph.hi[leaves])]
    floored = np.isfinite(graph.lo[old])
    edge, sign, new = np.where(floored, graph.lo[old], graph.hi[old]), np.where(floored, 1, -1), graph.leaves(old.size)
    solved = (edge + exp(u := Expr.of(graph, new)) * sign).nodes(graph)
    restated = terms.substituted(old, solved).plus(u)
    starts = log(maximum((Expr.of(graph, old) - edge) * sign, store.EXTREME))
    return Restatement(restated, old, solved, starts.nodes(graph), new)


def as_values(terms: Terms, logs: Nodes) -> Restatement:
    """For leaves that are logs. They are its new leaves, and its `terms` are in its old ones, the values."""
    graph, u = terms.graph, Expr.of(terms.graph, logs)
    lo, hi = graph.lo[logs], graph.hi[logs]
    values = graph.leaves(logs.size, np.exp(lo), np.exp(hi))
    back = log(x := Expr.of(graph, values))
    stated = terms.substituted(logs, back.nodes(graph)).plus(-back)
    starts = minimum(maximum(log(maximum(x, store.EXTREME)), lo), hi)
    return Restatement(stated, values, exp(u).nodes(graph), starts.nodes(graph), logs)

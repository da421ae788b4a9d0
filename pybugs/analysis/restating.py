"""Changes of leaves that leave the posterior as it is, but give the moves more to work with."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, floor, log, minimum, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import spans
from pybugs.analysis import thresholds
from pybugs.analysis.nodes import positions_in
from pybugs.analysis.terms import Group, Terms, leaves_of, value_counts
from pybugs.analysis.ties import in_equations
from pybugs.engine.compiler import heights
from pybugs.system.records import read_only

ORDERS = store.AT_MOST, store.LESS

NO_NODES = np.empty(0, np.int32)
MOST_REACH = 20  # steps for each node in finding the leaves of all terms, beyond which a recursion is left in them


@read_only
class Restatement:
    """Leaf `old[k]` is now the formula `solved[k]`, and `starts[k]` gives the leaf `new[k]` from the old ones.

    If `exact`, that node is the new leaf itself, and is best read from it: replaying a recursion magnifies rounding.
    So too each of the nodes `passed[0]` is best computed as `passed[1]`.
    """

    terms: Terms
    old: Nodes
    solved: Nodes
    starts: Nodes
    new: Nodes
    exact: bool = False
    passed: tuple[Nodes, Nodes] = (NO_NODES, NO_NODES)

    def applied(self, nodes: Nodes) -> Nodes:
        old, new = self.old, self.solved
        if self.exact:
            old, new = np.r_[old, self.starts, self.passed[0]], np.r_[new, self.new, self.passed[1]]
        return self.terms.graph.substitute(nodes, old, new, linked=True)

    def moved(self, leaves: Nodes) -> Nodes:
        place = positions_in(self.old, leaves)
        return np.where(place < 0, leaves, self.new[place]) if self.new.size else leaves

    def group(self, group: Group) -> Group:
        leaves = self.moved(group.leaves)
        return group if (leaves == group.leaves).all() else replace(group, leaves=leaves, form="scalar")


def linear_walls(terms: Terms) -> tuple[np.ndarray, Summands, np.ndarray]:
    """The places of the terms that require a sum to be at least 0, with those sums' slopes and constants."""
    graph = terms.graph
    walls = np.flatnonzero(graph.op[terms.nodes] == store.REQUIRE)
    condition = graph.argument(terms.nodes[walls], 0)
    inner, op = graph.argument(condition, 0), graph.op[condition]
    # A test is negated as 1 - test, or as test <= 0.
    denied = (op == store.AT_MOST) & (graph.argument(condition, 1) == store.ZERO) & np.isin(graph.op[inner], ORDERS)
    negated = denied | (op == store.LINEAR)
    tests = np.where(negated, inner, condition)
    plain = np.isin(graph.op[tests], ORDERS) & (terms.weights[walls] > 0)
    plain &= ~negated | denied | (condition == (1 - Expr.of(graph, tests)).nodes(graph))
    walls, tests, sign = walls[plain], tests[plain], np.where(negated[plain], -1.0, 1.0)
    margin = (Expr.of(graph, graph.argument(tests, 1)) - Expr.of(graph, graph.argument(tests, 0))) * sign
    parts = linear_parts(graph, margin.nodes(graph), None, offsets=True)
    slopes, offsets = parts[parts.atoms != store.ONE], parts[parts.atoms == store.ONE]
    return walls, slopes, np.bincount(offsets.rows, offsets.weights, walls.size)


def absorb_walls(terms: Terms, leaves: Nodes) -> Terms:
    """Turn requirements that bound a single continuous leaf into its interval, as in y ~ dbern(step(z))."""
    graph = terms.graph
    if not (graph.op[terms.nodes] == store.REQUIRE).any():
        return terms
    walls, slopes, constants = linear_walls(terms)
    slopes = slopes[(np.bincount(slopes.rows, minlength=walls.size) == 1)[slopes.rows] & np.isin(slopes.atoms, leaves)]
    edges, rising = -constants[slopes.rows] / slopes.weights, slopes.weights > 0
    # Just inside, since the edge itself may be on either side of the test.
    edges += np.sign(slopes.weights) * np.maximum(4e-16 * abs(edges), 1e-300)
    np.maximum.at(graph.lo, slopes.atoms[rising], edges[rising])
    np.minimum.at(graph.hi, slopes.atoms[~rising], edges[~rising])
    return terms[np.delete(np.arange(len(terms)), walls[slopes.rows])]


def counts_as_reals(terms: Terms, groups: list[Group]) -> Restatement | None:
    """A few wide counts become the whole parts of continuous leaves, which can join the other parameters' block.

    Counts that an equation ties to others stay as they are, since they must move by whole steps together.
    """
    graph = terms.graph
    counts = [
        g for g in groups if g.form == "discrete" and (value_counts(graph, g.flat) > thresholds.MOST_VALUES).all()
    ]
    old = leaves_of(counts)
    lo, hi = graph.lo[old], graph.hi[old]
    others = leaves_of([g for g in groups if g.form != "discrete"])
    most = thresholds.MOST_LARGE_COUNTS if (lo >= thresholds.LARGE_COUNT).all() else thresholds.MOST_COUNTS
    if not (0 < old.size <= most and others.size <= thresholds.MOST_BESIDE_COUNTS and np.isfinite(lo).all()):
        return None
    leaves = graph.leaves_of(terms.nodes)
    if np.isin(old, in_equations(terms, leaves[graph.whole[leaves] == store.WHOLE])).any():
        return None
    new = graph.leaves(old.size, 0.0, np.log(hi + 2 - lo))
    u = Expr.of(graph, new)
    solved = minimum(floor(exp(u)) + (lo - 1), hi).nodes(graph)
    restated = terms.substituted(old, solved).plus(u)
    return Restatement(restated, old, solved, log(Expr.of(graph, old) + (1.5 - lo)).nodes(graph), new)


def _never_zero(graph: Graph, nodes: Nodes) -> np.ndarray:
    """Whether each is sure to be positive. A continuous leaf has no chance of standing on its limit."""
    continuous = (graph.op[nodes] == store.LEAF) & (graph.whole[nodes] == store.NOT_WHOLE)
    return (graph.lo[nodes] > 0) | (continuous & (graph.lo[nodes] == 0))


def innovations_as_states(terms: Terms, groups: list[Group], depth: int | None = None) -> Restatement | None:
    """In x[t] <- f(x[t-1]) + e[t], each innovation reaches every later term.

    With the states as the leaves, each term involves two or three, so the Hessian is banded and a sweep is linear.
    An innovation must be unbounded, and any multiplier of it positive: otherwise it stays as it is.
    """
    graph, least = terms.graph, thresholds.LONG if depth is None else depth
    if graph.depth[terms.nodes].max(initial=0) < least:
        return None
    free = leaves_of([g for g in groups if g.form != "discrete"])
    free, long = free[(graph.lo[free] == -np.inf) & (graph.hi[free] == np.inf)], _long_sums(terms, least)
    found = _as_states(terms, free, long, least)
    if found and depth is None and _is_entangled(found.terms, found.moved(free)):
        return _once_more(found, free, long) or found
    return found


def _long_sums(terms: Terms, depth: int) -> Nodes:
    graph = terms.graph
    cone = graph.cone(terms.nodes)
    return np.asarray(
        cone[(graph.op[cone] == store.LINEAR) & (graph.depth[cone] + heights(graph, cone)[cone] >= depth)]
    )


def _is_entangled(terms: Terms, leaves: Nodes) -> bool:
    graph = terms.graph
    if graph.depth[terms.nodes].max(initial=0) < thresholds.LONG:
        return False
    return graph.incidence(terms.nodes, leaves, MOST_REACH * graph.cone(terms.nodes).size) is None


def _once_more(first: Restatement, free: Nodes, long: Nodes) -> Restatement | None:
    """In a smooth trend the first states are slopes, which add up in their turn."""
    images, sums = first.applied(long), _long_sums(first.terms, thresholds.LONG)
    # The last are preferred. Each innovation that is left then gives way to a level, beside the slopes.
    leaves = np.append(first.new, free[~np.isin(free, first.old)])
    second = _as_states(first.terms, leaves, sums[np.isin(sums, images)], thresholds.LONG)
    if second is None or _is_entangled(second.terms, second.moved(leaves)):
        return None
    starts, again = long[positions_in(images, second.starts)], np.isin(first.new, second.old)
    fresh, place = ~np.isin(second.old, first.new), positions_in(second.old, first.new)
    return Restatement(
        second.terms,
        np.append(first.old, second.old[fresh]),
        np.append(second.applied(first.solved), second.applied(second.old[fresh])),
        np.append(np.where(again, starts[place], first.starts), starts[fresh]),
        np.append(second.moved(first.new), second.new[fresh]),
        exact=True,
        passed=(first.starts[again], second.applied(first.new[again])),
    )


def _as_states(terms: Terms, free: Nodes, long: Nodes, depth: int) -> Restatement | None:
    graph = terms.graph
    below = graph.cone(long)
    widths = graph.widths(below)
    edges, users = spans(graph.start[below], widths)[::-1], np.repeat(below, widths)[::-1]
    first_user, first_edge = np.zeros((2, len(graph)), np.int32)
    first_user[graph.arg[edges]], first_edge[graph.arg[edges]] = users, edges
    later = edges != first_edge[graph.arg[edges]]
    second_user = np.full(len(graph), len(graph), np.int32)
    second_user[graph.arg[edges[later]]] = users[later]
    leaves = free[first_user[free] > 0]
    scaled = graph.op[first_user[leaves]] == store.MULTIPLY
    entry = np.where(scaled, first_user[leaves], leaves)
    scale = np.where(scaled, graph.argument(entry, 0) + graph.argument(entry, 1) - leaves, store.ONE)
    # The change is triangular if each innovation reaches its own state by one route, before it reaches anything else.
    alone = np.minimum(second_user[leaves], second_user[entry]) > first_user[entry]
    usable = np.flatnonzero(np.isin(first_user[entry], long) & alone & _never_zero(graph, scale))[::-1]
    sums, chosen = np.unique(first_user[entry[usable]], return_index=True)
    if sums.size < max(depth / 3, 1):
        return None
    leaves, entry, scale = (x[usable[chosen]] for x in (leaves, entry, scale))
    widths, states = graph.widths(sums), graph.leaves(sums.size)
    edges, owner = spans(graph.start[sums], widths), np.repeat(np.arange(sums.size), widths)
    others = edges != first_edge[entry][owner]
    rest = (Expr.of(graph, graph.arg[edges[others]]) * graph.weight[edges[others]]).sum_by(owner[others], sums.size)
    step = (Expr.of(graph, states) - rest) * (1 / graph.weight[first_edge[entry]])
    solved = (step / Expr.of(graph, scale)).nodes(graph)
    roots = np.concatenate([terms.nodes, (-log(Expr.of(graph, scale))).nodes(graph)])
    images = graph.substitute(roots, np.append(leaves, sums), np.append(solved, states), linked=True)
    return Restatement(
        Terms.adding(graph, images, np.append(terms.weights, np.ones(sums.size))),
        leaves,
        solved,
        sums,
        states,
        exact=True,
    )

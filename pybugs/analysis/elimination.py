"""Discrete leaves with few values: drawn by enumeration, or summed out of the density altogether.

Summing out is variable elimination. Each round removes leaves that share no term, leaving sums that still depend on
their neighbours. Drawing the rounds in reverse is then exact; on a chain, this is forward filtering and backward
sampling.
"""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, Primitive, exp, fold, log, logaddexp, stack, store, where
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis import thresholds
from pybugs.analysis.structure import colouring, independent_sets, pairs_within
from pybugs.analysis.terms import Terms, guarded, owners, totals, value_counts
from pybugs.library.draws import Random
from pybugs.native import maths
from pybugs.native.jit import choose, inline
from pybugs.system.records import read_only

MOST_NEIGHBOURS = 12  # in one term. Even of two values each, more would pass the largest table
SPARE_NODES, NODES_FOR_EACH_TERM = 200_000, 100  # that the sums may add to the graph
MOST_CASES, MOST_CASE_SETS = 2_000_000, 3


@inline
def _higher(a: float, b: float) -> float:
    return choose((a > b) | (b != b), a, b)


@inline
def _share(score: float, peak: float) -> float:
    return choose((score <= peak) & (score > -math.inf), maths.exp(score - peak), 0.0)


@inline
def _total_of_three(a: float, b: float, c: float) -> float:
    peak = _higher(_higher(a, b), c)
    return peak + maths.log(_share(a, peak) + _share(b, peak) + _share(c, peak))


# A NaN score is an impossible value. The peak cancels from every result, so no derivative need pass through it.
_HIGHER = Primitive(_higher, lambda out, a, b: (0, 0), vectorises=True, cost=0.4)
_SHARE = Primitive(_share, lambda out, score, peak: (out, 0), lo=0, hi=1, vectorises=True, cost=1.6)
_TOTAL_OF_THREE = Primitive(
    _total_of_three, lambda out, *scores: [_SHARE(x, out) for x in scores], vectorises=True, cost=7
)


def tighten(terms: Terms, leaves: Nodes) -> None:
    """Lower the upper limits of counts that some term rules out beyond a small value."""
    graph = terms.graph
    open_ended = leaves[(value_counts(graph, leaves) > thresholds.MOST_VALUES) & np.isfinite(graph.lo[leaves])]
    if not open_ended.size:
        return
    walls = terms[(graph.op[terms.nodes] == store.REQUIRE) & (terms.weights > 0)].nodes
    lane, only = owners(graph, walls, open_ended)
    walls, lane = walls[only & (lane >= 0)], lane[only & (lane >= 0)]
    possible, beyond = graph.lo[open_ended], graph.lo[open_ended] + thresholds.MOST_VALUES
    for attempt in range(thresholds.MOST_VALUES.bit_length() if walls.size else 0):
        trial = np.ceil((possible + beyond) / 2) if attempt else beyond
        images = graph.substitute(walls, open_ended, graph.leaves(open_ended.size, trial, math.inf, store.WHOLE))
        shut = np.bincount(lane, graph.hi[images] == -math.inf, open_ended.size) > 0
        if not attempt and not (closed := shut).any():
            return
        possible, beyond = np.where(shut, possible, trial), np.where(shut, trial, beyond)
    if walls.size:
        graph.hi[open_ended[closed]] = beyond[closed] - 1


class Scores:
    """The log density of each value of each of some leaves that share no term, or of their lowest `count` values."""

    def __init__(self, terms: Terms, leaves: Nodes, count: int | None = None) -> None:
        self.graph = graph = terms.graph
        parts, self.lo, hi = terms.parts(leaves), graph.lo[leaves], graph.hi[leaves]
        lane, coefficients, scores = owners(graph, parts.atoms, leaves)[0], parts.coefficients, []
        for k in range(count or int(value_counts(graph, leaves).max())):
            atoms = graph.substitute(parts.atoms, leaves, graph.constants(np.minimum(self.lo + k, hi)))
            total = guarded(coefficients * Expr.of(graph, atoms)).sum_by(lane, leaves.size)
            scores.append(total + np.where(self.lo + k > hi, -math.inf, 0.0))
        self.scores = stack(scores)

    def _shares(self) -> tuple[Expr, Expr]:
        peak = fold(_HIGHER, self.scores)
        return peak, _SHARE(self.scores, peak[:, None])

    def total(self) -> Expr:
        if self.scores.shape[1] <= 2:
            return fold(logaddexp, self.scores)
        if self.scores.shape[1] == 3:
            return _TOTAL_OF_THREE(*(self.scores[:, k] for k in range(3)))
        peak, shares = self._shares()
        return peak + log(shares.sum())

    def draw(self) -> Nodes:
        rng = Random(self.graph, self.lo.shape)
        if self.scores.shape[1] == 2:
            chosen = rng.uniform() < exp(self.scores[:, 1] - self.total())
        else:
            chosen = rng.categorical(self._shares()[1]) - 1
        return (chosen + self.lo).nodes(self.graph)


def _next_to_eliminate(graph: Graph, terms: Terms, leaves: Nodes) -> np.ndarray | None:
    """Positions of leaves that share no term and have small tables."""
    n, found = leaves.size, graph.incidence(terms.nodes, leaves, graph.affordable_steps)
    if found is None or np.bincount(found[0]).max(initial=0) > MOST_NEIGHBOURS:
        return None
    rows, members = found
    a, b = (members[side].astype(np.int64) for side in pairs_within(rows))
    own, other = np.divmod(distinct(np.concatenate([a * n + b, b * n + a, np.arange(n) * (n + 1)])), n)
    log_counts = np.log(value_counts(graph, leaves))
    log_table = np.bincount(own, log_counts[other], n)
    reach = log_table - log_counts
    order = np.argsort(reach, kind="stable")
    # The ends of a long chain are cheapest, but taking only those would need a round for every step.
    order = order[
        (reach[order] <= reach[order[n // 16]] + 1e-9) & (log_table[order] <= math.log(thresholds.LARGEST_TABLE))
    ]
    return np.flatnonzero(colouring(rows, members, n, as_nodes(order)) == 0) if order.size else None


@read_only
class Elimination:
    """`draws` may depend on one another's leaves, but not in a cycle."""

    terms: Terms
    leaves: Nodes
    draws: Nodes


def eliminate(terms: Terms, leaves: Nodes) -> Elimination | None:
    """None where the sums would be far larger than the model."""
    graph = terms.graph
    rounds: list[tuple[Nodes, Nodes]] = []
    own = terms[terms.touch(leaves)]
    limit = len(graph) + SPARE_NODES + min(NODES_FOR_EACH_TERM * len(own), 2 * thresholds.MOST_SCORE_NODES)
    while leaves.size:
        chosen = _next_to_eliminate(graph, terms, leaves)
        if chosen is None or len(rounds) == thresholds.MOST_ROUNDS:
            return None
        if len(graph) + value_counts(graph, leaves[chosen]).max() * terms.touch(leaves[chosen]).sum() > limit:
            return None
        scores = Scores(terms, leaves[chosen])
        rounds.append((leaves[chosen], scores.draw()))
        terms, leaves = terms.replacing(leaves[chosen], scores.total()), np.delete(leaves, chosen)
    return Elimination(terms, *(np.concatenate(column) for column in zip(*rounds, strict=True)))


def sum_within_window(terms: Terms, leaves: Nodes, widening: int = 1) -> tuple[Terms, Nodes] | None:
    """Terms and draws for unbounded counts that lie a little above what was seen of them, such as abundances.

    Each is summed over a window of low values if it lies there, and held still if not. Both keep it on its side of
    the window's edge, so this is exact however poor the window; a random walk must cross the edge.
    """
    graph, lo = terms.graph, terms.graph.lo[leaves]
    if not np.isfinite(lo).all():
        return None
    parts, seen = terms.parts(leaves), np.sort(lo)[int(0.9 * lo.size)]
    count = widening * int(thresholds.WINDOW_SPAN * seen + thresholds.WINDOW_MARGIN)
    lane, alone = owners(graph, parts.atoms, leaves)
    # A count that is measured with normal error may be of any size.
    measured = lo.max() <= 0 and (graph.op[parts.atoms] == store.SQUARE).any()
    if measured or not (
        alone.all()
        and 0 < count <= thresholds.WIDEST_WINDOW
        and count * parts.atoms.size <= thresholds.MOST_SCORE_NODES
    ):
        return None
    scores, current = Scores(terms, leaves, count), Expr.of(graph, leaves)
    inside = current < lo + count
    marginal = where(inside, scores.total(), totals(parts, lane, leaves.size))
    return terms.replacing(leaves, marginal), where(inside, Expr.of(graph, scores.draw()), current).nodes(graph)


def split_by_cases(terms: Terms, discrete: Nodes, continuous: Nodes) -> Terms:
    """Write f(z, x) as the sum over k of [z = k] f(k, x), so that a mixture's conjugacy shows."""
    graph = terms.graph
    mixed = terms.touch(discrete) & terms.touch(continuous)
    cone = graph.cone(terms.nodes[mixed])
    hiding = cone[np.isin(graph.op[cone], (store.LOOKUP, store.WHERE, store.LOG))]
    hiding = hiding[graph.depends(hiding, discrete) & graph.depends(hiding, continuous)]
    mixed &= terms.touch(hiding)
    own = terms[mixed]
    discrete = discrete[np.isin(discrete, graph.leaves_of(own.nodes))]
    sets = independent_sets(graph, own.nodes, discrete[:, None], MOST_CASE_SETS) if discrete.size else None
    for lanes in sets or ():
        leaves = discrete[lanes]
        count, lane = value_counts(graph, leaves).max(), owners(graph, own.nodes, leaves)[0]
        if count * len(own) > MOST_CASES:
            return terms
        cases, split, lane = [], own[lane >= 0], lane[lane >= 0]
        for k in range(int(count)):
            value = graph.lo[leaves] + k
            images = graph.substitute(split.nodes, leaves, graph.constants(np.minimum(value, graph.hi[leaves])))
            cases.append((Expr.of(graph, leaves) == value)[lane] * Expr.of(graph, images) * split.weights)
        own = own[~own.touch(leaves)].plus(stack(cases))
    return terms[~mixed].plus(own.values) if sets else terms

"""Integrates plates of small Gaussian blocks out of a density, by an L D L' factorisation written in the graph.

Blocks with one precision matrix then share its factor, and what is left has a gradient like any other formula.
"""

import numpy as np

from pybugs.algebra import (
    Expr,
    Graph,
    Nodes,
    concatenate,
    log,
    maximum,
    minimum,
    sqrt,
    square,
    store,
    where,
)
from pybugs.algebra.graph import distinct, row_starts, spans
from pybugs.analysis import thresholds
from pybugs.analysis.elimination import Elimination
from pybugs.analysis.nodes import slopeless
from pybugs.analysis.quadratic import Entries, Quadratic
from pybugs.analysis.ranges import as_values
from pybugs.analysis.restating import innovations_as_states
from pybugs.analysis.structure import pairs_within
from pybugs.analysis.terms import Group, Terms
from pybugs.engine.cholesky import Pattern
from pybugs.library.draws import Random
from pybugs.library.special import log_phi

BANDED = 3  # entries of a precision matrix for each leaf
FAR_OUT = 3000.0  # sds, beyond which a normal tail is exponential to 7 digits


def _at_peak(terms: Terms, leaves: Nodes, peak: Expr) -> Terms:
    """The density is level at its peak, so no derivative need pass through where that lies."""
    return terms.substituted(leaves, slopeless(peak).nodes(terms.graph))


def _rounds(rows: np.ndarray, columns: np.ndarray, n: int) -> list[np.ndarray] | None:
    """The columns of a factor, in sets that need only earlier sets."""
    below = (rows > columns) & (rows < n)
    rows, columns, waiting = rows[below], columns[below], np.ones(n, bool)
    rounds: list[np.ndarray] = []
    while waiting.any():
        if len(rounds) == thresholds.MOST_STAGES:
            return None
        ready = waiting & (np.bincount(rows[waiting[columns]], minlength=n) == 0)
        rounds.append(np.flatnonzero(ready))
        waiting &= ~ready
    return rounds


def _factorised(graph: Graph, entries: Entries, pattern: Pattern) -> tuple[np.ndarray, np.ndarray, Nodes] | None:
    """The rows, columns and nodes of D on the diagonal and L below it. Row n holds D^-1 L^-1 b."""
    n, rank = pattern.rank.size, pattern.rank
    keys = np.sort(np.append(pattern.keys + pattern.keys // n, np.arange(n) * (n + 1) + n))
    columns, rows = np.divmod(keys, n + 1)
    if (rounds := _rounds(rows, columns, n)) is None:
        return None

    def places(a: np.ndarray, b: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(keys, np.minimum(a, b) * (n + 1) + np.maximum(a, b))

    values, starts = np.full(keys.size, store.ZERO, np.int32), row_starts(columns, n)
    given = np.append(places(rank[entries.rows], rank[entries.columns]), places(rank, n))
    values[given] = concatenate([entries.q, entries.b]).nodes(graph)
    for ready in rounds:
        below = spans(starts[ready] + 1, np.diff(starts)[ready] - 1)
        raw = Expr.of(graph, values[below])
        ratios = raw * (1 / Expr.of(graph, values[starts[columns[below]]]))
        values[below] = ratios.nodes(graph)
        first, second = pairs_within(columns[below])
        first, second = (side[rows[below[first]] < n] for side in (first, second))
        if first.size:
            targets = places(rows[below[first]], rows[below[second]])
            changed = distinct(targets)
            change = (ratios[first] * raw[second]).sum_by(np.searchsorted(changed, targets), changed.size)
            values[changed] = (Expr.of(graph, values[changed]) - change).nodes(graph)
    return rows, columns, values


def _integrate(terms: Terms, leaves: Nodes, entries: Entries) -> Elimination | None:
    """The terms are taken at the peak, which loses no digits where the precisions are far apart."""
    graph, n = terms.graph, leaves.size
    pattern = Pattern.of(n, entries.rows, entries.columns, thresholds.MOST_SCORE_NODES)
    if pattern is None or pattern.operations > thresholds.OPERATIONS_FOR_EACH_INTEGRATED * n:
        return None
    if (factor := _factorised(graph, entries, pattern)) is None:
        return None
    rows, columns, values = factor
    leaves, below = leaves[np.argsort(pattern.rank)], rows > columns
    later = concatenate([-Expr.of(graph, leaves), [1.0]])
    means = (Expr.of(graph, values[below]) * later[rows[below]]).sum_by(columns[below], n)
    pivots = Expr.of(graph, values[~below])
    peak = Expr.of(graph, graph.substitute(leaves, leaves, means.nodes(graph), linked=True))
    at_peak = _at_peak(terms, leaves, peak)
    draws = means + Random(graph, (n,)).normal() / sqrt(pivots)
    return Elimination(at_peak.plus(-0.5 * log(pivots)), leaves, draws.nodes(graph))


def integrate(terms: Terms, groups: list[Group], quadratic: Quadratic) -> Elimination | None:
    """The groups must be unbounded and jointly Gaussian. None if their factor is too deep or too full.

    The innovations of short series are integrated out as states, whose precision is banded.
    """
    graph, leaves, entries = terms.graph, quadratic.leaves, quadratic.entries()
    is_full = entries.rows.size > BANDED * leaves.size
    if is_full and (states := innovations_as_states(terms, groups, depth=0)):
        moved = states.moved(leaves)
        banded = Quadratic(states.terms.parts(moved), moved)
        fewer = None if banded.rest.size else banded.entries()
        if fewer and fewer.rows.size < entries.rows.size and (found := _integrate(states.terms, moved, fewer)):
            draws = graph.substitute(states.applied(leaves), found.leaves, found.draws, linked=True)
            return Elimination(found.terms, leaves, draws)
    return _integrate(terms, leaves, entries)


def _scaled_log_mass(inside: Expr) -> Expr:
    """log Phi(a) + min(a, 0)^2 / 2. Far out the two would cancel, and their sum is -log(-a) and a constant."""
    near = maximum(inside, -FAR_OUT)
    return log_phi(near) + 0.5 * square(minimum(near, 0)) - log(maximum(-inside, FAR_OUT))


def integrate_to_one_side(terms: Terms, leaves: Nodes) -> Elimination | None:
    """The leaves must each have one limit, share no term, and be Gaussian with a precision that cannot be 0."""
    graph, quadratic = terms.graph, Quadratic(terms.parts(leaves), leaves)
    lo, hi = graph.lo[leaves], graph.hi[leaves]
    if quadratic.rest.size or not quadratic.covers or (np.isfinite(lo) == np.isfinite(hi)).any():
        return None
    entries = quadratic.entries()
    if not entries.is_positive_diagonal:
        return None
    edge, sign = np.where(np.isfinite(lo), lo, hi), np.where(np.isfinite(lo), 1.0, -1.0)
    root = sqrt(entries.q)
    inside, step = (entries.b / root - root * edge) * sign, sign / root  # the mean's distance, in sds; and one sd
    at_peak = _at_peak(terms, leaves, edge + maximum(inside, 0) * step)
    marginal = at_peak.plus(_scaled_log_mass(inside) - log(root))
    rng = Random(graph, leaves.shape)
    gap = where(inside < -FAR_OUT, rng.exponential() / -inside, inside + rng.normal_between(-inside, np.inf))
    return Elimination(marginal, leaves, (edge + maximum(gap, store.EXTREME) * step).nodes(graph))


def integrate_exponentials(terms: Terms, leaves: Nodes) -> Elimination | None:
    """The same for nodes that are exp of their leaves, as those with an exponential prior are."""
    values = as_values(terms, leaves)
    if not (found := integrate_to_one_side(values.terms, values.old)):
        return None
    return Elimination(found.terms, leaves, terms.graph.substitute(values.starts, values.old, found.draws))

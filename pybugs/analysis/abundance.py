"""Sums out a plate of counts whose density is factorials times a power: an abundance, seen with imperfect detection.

One factorial is a Poisson's sum, and one from each end a binomial's. Others take a series, however large the counts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, exp, logaddexp, require, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import row_starts
from pybugs.analysis.terms import Terms, owners, products
from pybugs.library.draws import Random
from pybugs.library.ecology import unseen
from pybugs.library.special import LARGEST_SHAPE, lgamma, limited_loggam
from pybugs.system.records import read_only

Array = NDArray[np.float64]
MOST_POWERS = 60  # of all factorials of one count, so that no ratio of weights overflows


@read_only
class _Reading:
    """Each of the `parts` is a function of `sign * leaves[lane] + rest`. Those that are `linear` have a `slope`."""

    parts: Summands
    lane: Nodes
    sign: Array
    rest: Nodes
    linear: NDArray[np.bool_]
    slope: Expr


def _read(parts: Summands, leaves: Nodes) -> _Reading | None:
    graph, atoms = parts.graph, parts.atoms
    ops, (lane, alone) = graph.op[atoms], owners(graph, atoms, leaves)
    if not (alone.all() and np.isin(ops, (store.LEAF, store.MULTIPLY, store.LOG, limited_loggam.op)).all()):
        return None
    # A product stays closed if its factor may be infinite.
    product, linear = ops == store.MULTIPLY, (ops == store.LEAF) | (ops == store.MULTIPLY)
    inner = np.where(ops == store.LEAF, atoms, graph.argument(atoms, 0))
    other = np.where(product, graph.argument(atoms, 1), store.ONE)
    inner, other = np.where(graph.depends(other, leaves), [other, inner], [inner, other])
    forms = linear_parts(graph, inner, leaves, offsets=True)
    own = forms[forms.atoms != store.ONE]
    if graph.depends(other, leaves).any() or own.rows.size != atoms.size:
        return None
    if (graph.op[own.atoms] != store.LEAF).any() or (own.factors != store.ONE).any():
        return None
    if ((np.abs(own.weights) != 1) | (parts.factors != store.ONE))[~linear].any():
        return None
    offsets = forms[forms.atoms == store.ONE]
    rest = offsets.coefficients.sum_by(offsets.rows, atoms.size).nodes(graph)
    return _Reading(parts, lane, own.weights, rest, linear, parts.coefficients * Expr.of(graph, other) * own.weights)


def _factorials(read: _Reading, chosen: NDArray[np.bool_]) -> tuple[Nodes, Array, Array]:
    """The lane, shift and power of each gamma(count + shift), in that order. A log is the ratio of two."""
    graph, parts = read.parts.graph, read.parts[chosen]
    lane, shift, is_log = read.lane[chosen], graph.lo[read.rest[chosen]], graph.op[parts.atoms] == store.LOG
    keys = np.array([np.append(lane, lane[is_log]), np.append(shift + is_log, shift[is_log])])
    keys, which = np.unique(keys, axis=1, return_inverse=True)
    powers = np.bincount(which.reshape(-1), np.append(parts.weights, -parts.weights[is_log]))
    return keys[0, powers != 0].astype(np.int32), keys[1, powers != 0], powers[powers != 0]


def _falls_to_zero(lane: Nodes, powers: Array, count: int) -> bool:
    """Whether each ratio of successive weights does, as it must if each factor above has a smaller one below."""
    totals = np.bincount(lane, powers, count)
    running = np.cumsum(powers) - (np.cumsum(totals) - totals)[lane]
    tame = (powers == np.round(powers)).all() and np.bincount(lane, np.abs(powers), count).max() <= MOST_POWERS
    return bool(tame and (running <= 0).all() and (totals < 0).all())


def _test_only_sign(walls: Summands, leaves: Nodes, least: Array) -> bool:
    """Whether each asks that a multiple of a count be positive, and so is the same for all counts above 0."""
    graph, tests = walls.graph, walls.graph.argument(walls.atoms, 0)
    if not tests.size or least.min() < 1:
        return not tests.size
    if not ((graph.op[tests] == store.LESS) & (graph.argument(tests, 0) == store.ZERO)).all():
        return False
    parts = linear_parts(graph, graph.argument(tests, 1), leaves, offsets=True)
    return parts.rows.size == tests.size and bool(np.isin(parts.atoms, leaves).all())


def _rows(graph: Graph, lane: Nodes, shifts: Array, powers: Array, count: int) -> Expr:
    starts = 2 * row_starts(lane, count) + unseen.TABLED * np.arange(count + 1)
    values, tabled = np.empty(starts[-1]), starts[:-1, None] + np.arange(unseen.TABLED)
    values[tabled] = unseen.first_ratios(lane, shifts, powers)
    values[np.delete(np.arange(values.size), tabled.reshape(-1))] = np.stack([shifts, powers], 1).reshape(-1)
    return Expr.of(graph, graph.add(store.PACK, starts, graph.constants(values)))


def _binomial(read: _Reading, leaves: Nodes, least: Array, slope: Expr, walls: Nodes) -> tuple[Expr, Expr] | None:
    """For counts with a top: the log of the sum of the falling parts and the unseen ones' factorial, and draws."""
    graph, count, falling = read.parts.graph, leaves.size, read.sign < 0
    tops = np.flatnonzero(falling & ~read.linear)
    tops = tops[np.argsort(read.lane[tops])]
    if not np.array_equal(read.lane[tops], np.arange(count)) or (read.parts.weights[tops] != -1).any():
        return None
    top, x = Expr.of(graph, read.rest[tops]) - 1, Expr.of(graph, leaves)
    if (graph.op[read.parts.atoms[tops]] == store.LOG).any() or (graph.hi[leaves] < top.interval()[1]).any():
        return None
    if not (top.is_whole() and np.isin(walls, require(x <= top).nodes(graph)).all()):
        return None
    linear = falling & read.linear
    at_top = graph.substitute(products(read.parts[linear]).nodes(graph), leaves, top.nodes(graph))
    missed, trials = (-read.slope[linear]).sum_by(read.lane[linear], count), top - least
    either = logaddexp(slope, missed)
    total = Expr.of(graph, at_top).sum() + (trials * either - lgamma(trials + 1)).sum()
    return total, Random(graph, (count,)).binomial(trials, exp(slope - either))


def sum_unseen(terms: Terms, leaves: Nodes) -> tuple[Terms, Nodes] | None:
    """The terms without these counts, and their draws."""
    graph, count, parts = terms.graph, leaves.size, terms.parts(leaves)
    is_wall = graph.op[parts.atoms] == store.REQUIRE
    if not np.isfinite(graph.lo[leaves]).all() or not (read := _read(parts[~is_wall], leaves)):
        return None
    rising = read.sign > 0
    curved = rising & ~read.linear
    if not curved.any() or (graph.op[read.rest[curved]] != store.CONSTANT).any():
        return None
    lane, shifts, powers = _factorials(read, curved)
    least = graph.lo[leaves].copy()
    np.maximum.at(least, lane, np.floor(-shifts) + 1)
    crosses_zero = (shifts != np.round(shifts)) & (graph.lo[leaves][lane] + shifts < 0)
    if crosses_zero.any() or not _falls_to_zero(lane, powers, count):
        return None
    shifts, has_top = shifts + least[lane], (~rising & ~read.linear).any()
    is_plain = lane.size == count and (shifts == 1).all() and (powers == -1).all()
    below = rising | (not has_top)
    linear = below & read.linear
    slope = read.slope[linear].sum_by(read.lane[linear], count)
    at_least = np.append(products(read.parts[below]).nodes(graph), parts.atoms[is_wall & (not has_top)])
    at_least = graph.substitute(at_least, leaves, graph.constants(least))
    if has_top:
        if not (is_plain and (found := _binomial(read, leaves, least, slope, parts.atoms[is_wall]))):
            return None
        total, draws = found
    elif np.isfinite(graph.hi[leaves]).any() or not _test_only_sign(parts[is_wall], leaves, least):
        return None
    elif is_plain:
        total = (exp(slope) + require(slope < math.log(LARGEST_SHAPE))).sum()
        draws = Random(graph, (count,)).poisson(exp(slope))
    else:
        rows = _rows(graph, lane, shifts, powers, count)
        log_sums = unseen.on_row(unseen.log_sum_unseen, slope, rows)
        total = log_sums.sum()
        draws = unseen.on_row(unseen.draw_unseen, Random(graph, (count,)).uniform(), log_sums, slope, rows)
    return terms.replacing(leaves, Expr.of(graph, at_least).sum() + total), (draws + least).nodes(graph)

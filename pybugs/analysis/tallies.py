"""Labels whose only effect on some Dirichlet or beta rows is to add to their counts."""

import math

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, exp, ilogit, softplus, stack, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.forks import adopted
from pybugs.algebra.graph import as_nodes, spans
from pybugs.analysis import thresholds
from pybugs.analysis.nodes import positions_in
from pybugs.analysis.terms import Group, Terms, leaves_of, owners, unbounded, value_counts
from pybugs.system.records import read_only

LONGEST_PRODUCT = 450.0  # minus the log of a typical product of one option's shares, which must not underflow


def normalisers(graph: Graph, group: Group) -> Nodes | None:
    """For each lane, minus the log of its last share. None unless the lanes are shares, with no limits."""
    coordinates, leaves = group.unknown.coordinates, group.flat
    if not unbounded(graph, leaves).all():
        return None
    if coordinates.normaliser is not None and group.form == "simplex":
        return adopted(graph, coordinates.normaliser).reshape(-1)[group.rows]
    if group.form != "scalar" or coordinates.form != "scalar":  # a restated vector has scalar leaves
        return None
    values = adopted(graph, coordinates.value)[group.rows]
    if (graph.op[values] != store.ILOGIT).any():
        return None
    u = Expr.of(graph, leaves)
    return softplus(u).nodes(graph) if (values == ilogit(u).nodes(graph)).all() else None


@read_only
class Tallies:
    """Row r has the cells from `row_starts[r]` on. All but its last have a leaf, which is their log odds against that.

    Option k of label i is number i * `width` + k, and adds 1 to `cells[e]` for each e at which it is in `options`.
    `priors` are the cells' other counts, and `scores` the rest of each option's log density.
    """

    labels: Nodes
    width: int
    leaves: Nodes
    row_starts: Nodes
    options: Nodes
    cells: Nodes
    shares: Expr
    priors: Expr
    scores: Expr


class _Cells:
    """The log of a share is its leaf less its row's normaliser, so a density gives counts in terms of those."""

    def __init__(self, rows: list[tuple[Group, Nodes]]) -> None:
        self.leaves = leaves_of([group for group, _ in rows])
        self.normalisers = np.concatenate([nodes for _, nodes in rows])
        sizes = np.concatenate([np.full(nodes.size, group.leaves.shape[1]) for group, nodes in rows])
        self.starts = as_nodes(np.append(0, np.cumsum(sizes + 1)))
        self.count, lasts = int(self.starts[-1]), self.starts[1:] - 1
        self._statistics = np.append(self.leaves, self.normalisers)
        self._own = np.append(spans(self.starts[:-1], sizes), lasts)
        self._last = np.append(np.repeat(lasts, sizes), lasts)

    def shares(self, graph: Graph) -> Expr:
        odds = np.full(self.count, store.ZERO)
        odds[self._own[: self.leaves.size]] = self.leaves
        return exp(Expr.of(graph, odds) - Expr.of(graph, np.repeat(self.normalisers, np.diff(self.starts))))

    def of(self, parts: Summands) -> tuple[NDArray[np.intp], Nodes, NDArray[np.float64]] | None:
        """Which parts add to which cells, and with which sign. None if any is not a statistic of the rows."""
        place = positions_in(self._statistics, parts.atoms)
        if (place < 0).any():
            return None
        odds = np.flatnonzero(place < self.leaves.size)
        signs = np.append(np.full(place.size, -1.0), np.ones(odds.size))
        return np.append(np.arange(place.size), odds), np.append(self._last[place], self._own[place[odds]]), signs


def as_tallies(terms: Terms, labels: Nodes, rows: list[tuple[Group, Nodes]]) -> Tallies | None:
    """No term may have two labels, and each label must add whole numbers that are known beforehand."""
    graph, table, width = terms.graph, _Cells(rows), int(value_counts(terms.graph, labels).max())
    label, alone = owners(graph, terms.nodes, labels)
    own, fixed = terms[label >= 0], terms[label < 0].parts(table.leaves, stops=table.normalisers)
    if not alone[label >= 0].all() or width * len(own) > 4 * thresholds.MOST_SCORE_NODES:
        return None
    if (found := table.of(fixed)) is None:
        return None
    which, cell, signs = found
    priors = (fixed[which].coefficients * signs).sum_by(cell, table.count)
    label, lo, hi = label[label >= 0], graph.lo[labels], graph.hi[labels]
    options, cells, scores = [], [], []
    for k in range(width):
        images = graph.substitute(own.nodes, labels, graph.constants(np.minimum(lo + k, hi)))
        parts = linear_parts(graph, images, table.leaves, offsets=True, stops=table.normalisers)
        others, parts = parts[parts.atoms == store.ONE], parts[parts.atoms != store.ONE]
        if (found := table.of(parts)) is None or (parts.factors != store.ONE).any():
            return None
        which, cell, signs = found
        parts = parts[which]
        keys, key = np.unique(label[parts.rows].astype(np.int64) * table.count + cell, return_inverse=True)
        counts = np.bincount(key, parts.weights * own.weights[parts.rows] * signs)
        if not ((counts >= 0) & (counts <= LONGEST_PRODUCT) & (counts == np.round(counts))).all():
            return None
        owner, cell = np.divmod(np.repeat(keys, counts.astype(np.intp)), table.count)
        options.append(as_nodes(owner * width + k))
        cells.append(as_nodes(cell))
        score = (others.coefficients * own.weights[others.rows]).sum_by(label[others.rows], labels.size)
        scores.append(score + np.where(lo + k > hi, -math.inf, 0.0))
    option, cell, sizes = np.concatenate(options), np.concatenate(cells), np.diff(table.starts)
    if np.bincount(option, np.repeat(np.log(sizes), sizes)[cell]).max(initial=0) > LONGEST_PRODUCT:
        return None
    order = np.argsort(option, kind="stable")
    return Tallies(
        labels,
        width,
        table.leaves,
        table.starts,
        option[order],
        cell[order],
        table.shares(graph),
        priors,
        stack(scores),
    )

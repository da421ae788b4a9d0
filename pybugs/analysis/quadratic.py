"""Finds the part of a log density that is Gaussian in some leaves."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Nodes, concatenate, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import distinct, row_starts, spans
from pybugs.analysis.full_blocks import FullBlock, full_blocks
from pybugs.analysis.nodes import positions_in
from pybugs.system.records import read_only

FEW_ROWS, MANY_TIMES = 6, 4
MOST_PAIRS_AT_ONCE = 2_000_000


@read_only
class Entries:
    """The log density is b'x - x'Qx / 2. Q is given by its entries on and below the diagonal."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    q: Expr
    b: Expr

    @property
    def is_positive_diagonal(self) -> bool:
        """Whether the leaves are independent, with precisions that cannot be 0. The quadratic must cover them."""
        return self.rows.size <= self.b.shape[0] and bool((self.q.interval()[0] > 0).all())


class Quadratic:
    """Splits parts into those that are linear in the leaves or products of two linear forms, and the `rest`."""

    def __init__(self, parts: Summands, leaves: Nodes) -> None:
        graph = parts.graph
        self.graph, self.leaves = graph, leaves
        ops = graph.op[parts.atoms]
        candidates = np.flatnonzero((ops == store.SQUARE) | (ops == store.MULTIPLY))
        atoms = parts.atoms[candidates]
        sides = np.stack([graph.argument(atoms, 0), graph.arg[graph.start[atoms + 1] - 1]])
        forms, which = np.unique(sides, return_inverse=True)
        self._forms = linear_parts(graph, forms, leaves, offsets=True) if forms.size else parts[:0]
        curved = np.zeros(forms.size, bool)
        curved[self._forms.rows[graph.op[self._forms.atoms] > store.LEAF]] = True
        which = which.reshape(2, -1)
        straight = ~curved[which].any(0)
        self._form_count, self._sides = forms.size, which[:, straight]
        self._products, self._linear = parts[candidates[straight]], parts[ops == store.LEAF]
        others = ops != store.LEAF
        others[candidates[straight]] = False
        self.rest = parts.atoms[others]

    @property
    def curves(self) -> bool:
        return self._products.atoms.size > 0

    @property
    def covers(self) -> bool:
        """Whether every leaf stands in some square, and so has an entry on Q's diagonal."""
        squared = np.zeros(self._form_count, bool)
        squared[self._sides[0, self._sides[0] == self._sides[1]]] = True
        return bool((positions_in(self._forms.atoms[squared[self._forms.rows]], self.leaves) >= 0).all())

    @property
    def holds_data(self) -> bool:
        """Whether the forms have more different constants than a few priors would give them."""
        constants = self._forms[(self._forms.atoms == store.ONE) & (self._forms.factors == store.ONE)]
        return distinct(constants.weights).size > FEW_ROWS

    @cached_property
    def _slopes(self) -> Summands:
        used = np.zeros(self._form_count, bool)
        used[self._sides] = True
        return self._forms[used[self._forms.rows] & (self._forms.atoms != store.ONE)]

    @cached_property
    def scale_leaves(self) -> Nodes:
        """The other leaves that Q depends on."""
        return self.graph.leaves_of(np.concatenate([self._products.factors, self._slopes.factors]))

    @cached_property
    def strong_scale_leaves(self) -> Nodes:
        """Without those that only set a slope in a few of many rows, as a missing covariate does."""
        slopes = self._slopes
        if (slopes.factors == store.ONE).all():
            return self.scale_leaves
        rows, own_rows = np.bincount(slopes.atoms)[slopes.atoms], np.bincount(slopes.factors)[slopes.factors]
        weak = (own_rows <= FEW_ROWS) & (rows > MANY_TIMES * own_rows)
        return self.graph.leaves_of(np.concatenate([self._products.factors, slopes.factors[~weak]]))

    @cached_property
    def _blocks(self) -> tuple[list[FullBlock], NDArray[np.intp]]:
        """And the products that are in none."""
        starts = row_starts(self._forms.rows, self._form_count)
        blocks, apart = (
            full_blocks(self._products.factors, self._sides, self._forms, starts),
            np.ones(self._sides.shape[1], bool),
        )
        for block in blocks:
            apart[block.chosen] = False
        return blocks, np.flatnonzero(apart)

    @property
    def slope_count(self) -> int:
        return self._forms.rows.size

    @property
    def pair_count(self) -> int:
        blocks, apart = self._blocks
        left, right = np.bincount(self._forms.rows, minlength=self._form_count)[self._sides[:, apart]]
        return int(left @ right) + sum(block.columns.size**2 for block in blocks)

    def _pairs(self) -> Iterator[tuple[np.ndarray, ...]]:
        """Two terms of the forms, whose atoms and factors are multiplied, with a weight and a further factor."""
        forms, (blocks, apart) = self._forms, self._blocks
        for block in blocks:
            i, j, weights = block.multiplied(self._products.weights)
            yield i, j, weights, np.full(i.size, self._products.factors[block.chosen[0]])
        starts = row_starts(forms.rows, self._form_count)
        widths = np.diff(starts)[self._sides]
        ends = np.cumsum(widths[0, apart].astype(np.int64) * widths[1, apart])
        for chunk in np.split(apart, np.flatnonzero(np.diff(ends // MOST_PAIRS_AT_ONCE)) + 1):
            left, right = self._sides[:, chunk]
            owner = np.repeat(np.arange(chunk.size), widths[0, chunk])
            i, counts = spans(starts[left], widths[0, chunk]), widths[1, chunk][owner]
            i, j, owner = np.repeat(i, counts), spans(starts[right][owner], counts), np.repeat(owner, counts)
            mirrored = (left == right)[owner]
            kept = ~(mirrored & (i > j))
            i, j, product = i[kept], j[kept], self._products[chunk[owner[kept]]]
            weights = product.weights * forms.weights[i] * forms.weights[j] * np.where(mirrored[kept] & (i < j), 2, 1)
            yield i, j, weights, product.factors

    def entries(self) -> Entries:
        """An offset is taken as the slope of one more leaf, which is always 1."""
        graph, forms, n = self.graph, self._forms, self.leaves.size
        place = positions_in(self.leaves, forms.atoms).astype(np.int64)
        place[place < 0] = n
        keys = [n * (n + 1) + positions_in(self.leaves, self._linear.atoms).astype(np.int64)]
        values = [self._linear.coefficients]
        for pairs in self._pairs():
            kept = np.minimum(place[pairs[0]], place[pairs[1]]) < n
            i, j, weights, nodes = (each[kept] for each in pairs)
            factors = Expr.of(graph, nodes)
            if (forms.factors != store.ONE).any():
                factors = factors * (Expr.of(graph, forms.factors[i]) * Expr.of(graph, forms.factors[j]))
            key, group = np.unique(
                np.maximum(place[i], place[j]) * (n + 1) + np.minimum(place[i], place[j]), return_inverse=True
            )
            keys.append(key)
            values.append((factors * weights).sum_by(group, key.size))
        key, group = np.unique(np.concatenate(keys), return_inverse=True)
        sums, rows, columns = concatenate(values).sum_by(group, key.size), *np.divmod(key, n + 1)
        in_q = (rows < n) & ((rows == columns) | (sums.known() != 0))
        q = sums[in_q] * np.where(rows == columns, -2.0, -1.0)[in_q]
        return Entries(rows[in_q], columns[in_q], q, sums[rows == n].sum_by(columns[rows == n], n))

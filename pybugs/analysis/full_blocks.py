"""Sums of many products of long linear forms, multiplied out as matrices and not pair by pair."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.algebra.calculus import Summands
from pybugs.algebra.graph import distinct, spans
from pybugs.native.lapack import one_thread

FEWEST_PAIRS = 50_000  # in a block, below which pair by pair takes a few milliseconds
LEAST_SAVING = 4  # pairs for each entry of its matrix
MOST_WASTE = 500  # multiplications in BLAS, which cost about as much as one pair
MOST_CELLS_AT_ONCE = 4_000_000


class FullBlock:
    """The `chosen` products share a factor. Their forms' terms have few distinct atoms with factors: the columns."""

    def __init__(self, chosen: NDArray[np.intp], sides: NDArray[np.intp], forms: Summands, starts: Nodes) -> None:
        self.chosen, self._sides, self._forms, self._starts = chosen, sides[:, chosen], forms, starts
        terms = self._terms(distinct(self._sides))[0]
        self._keys, firsts = np.unique(self._key(terms), return_index=True)
        self.columns = terms[firsts]  # a term of the forms that stands for each

    def _terms(self, rows: NDArray[np.intp]) -> tuple[Nodes, NDArray[np.intp]]:
        widths = self._starts[rows + 1] - self._starts[rows]
        return spans(self._starts[rows], widths), np.repeat(np.arange(rows.size), widths)

    def _key(self, terms: Nodes) -> NDArray[np.int64]:
        return np.asarray(self._forms.atoms[terms].astype(np.int64) << 32 | self._forms.factors[terms])

    def _matrix(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        (terms, owner), matrix = self._terms(rows), np.zeros((rows.size, self._keys.size))
        matrix[owner, np.searchsorted(self._keys, self._key(terms))] = self._forms.weights[terms]
        return matrix

    def multiplied(self, weights: NDArray[np.float64]) -> tuple[Nodes, Nodes, NDArray[np.float64]]:
        """The pairs of columns that meet, each once, and their weights in the sum of the products."""
        size = self.columns.size
        total, step = np.zeros((size, size)), max(size, MOST_CELLS_AT_ONCE // size)
        with one_thread(self.chosen.size * size**2):
            for first in range(0, self.chosen.size, step):
                left, right = self._sides[:, first : first + step]
                matrix = self._matrix(left)
                other = matrix if (left == right).all() else self._matrix(right)
                total += matrix.T @ (other * weights[self.chosen[first : first + step], None])
        total = np.tril(total) + np.tril(total.T, -1)
        i, j = np.nonzero(total)
        return self.columns[i], self.columns[j], total[i, j]


def full_blocks(factors: Nodes, sides: NDArray[np.intp], forms: Summands, starts: Nodes) -> list[FullBlock]:
    """Product k is `factors[k]` times the two forms `sides[:, k]`, whose terms begin at `starts`."""
    pairs = np.diff(starts).astype(float)[sides].prod(0)
    if pairs.sum() < FEWEST_PAIRS or not np.isfinite(forms.weights).all():
        return []
    group, blocks = np.unique(factors, return_inverse=True)[1], []
    long = pairs > LEAST_SAVING
    for number in np.flatnonzero((counts := np.bincount(group, pairs * long)) >= FEWEST_PAIRS):
        block = FullBlock(np.flatnonzero((group == number) & long), sides, forms, starts)
        if block.columns.size**2 * max(LEAST_SAVING, block.chosen.size / MOST_WASTE) < counts[number]:
            blocks.append(block)
    return blocks

"""The sums of squares and products of many rows of residuals, from a few rows: their sufficient statistics."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, store
from pybugs.algebra.calculus import linear_parts
from pybugs.native.lapack import one_thread

Array = NDArray[np.float64]
MOST_COLUMNS = 200
LEAST_SAVING = 2.0


def _design(mean: Expr) -> tuple[Array, Expr, Array] | None:
    """Means (rows, d) as X B + C, for constant X and C and with few columns in X. None if they are not that."""
    graph, (rows, d) = mean.graph, mean.shape
    assert graph is not None
    parts = linear_parts(graph, mean.nodes(graph), None, offsets=True)
    weights, known = parts.coefficients.offset, parts.atoms == store.ONE
    offsets = np.bincount(parts.rows[known], weights[known], rows * d).reshape(rows, d).astype(float)
    (row, element), weights = np.divmod(parts.rows[~known].astype(np.int64), d), weights[~known]
    keys, owner = np.unique(element << 32 | parts.atoms[~known], return_inverse=True)
    marks, column = np.unique(np.bincount(owner, weights * np.sin(np.square(row + 1.0))), return_inverse=True)
    if marks.size > min(MOST_COLUMNS, rows / LEAST_SAVING):
        return None
    design = np.zeros((rows, marks.size))
    design[row, column[owner]] = weights
    # Columns that differ could have one mark.
    if (design[row, column[owner]] != weights).any() or (np.bincount(owner) != (design != 0).sum(0)[column]).any():
        return None
    coefficients = Expr.of(graph, keys & 0xFFFFFFFF).sum_by(column * d + (keys >> 32), marks.size * d)
    return design, coefficients.reshape(marks.size, d), offsets


def scatter(x: Array, mean: Expr) -> tuple[Array, Expr] | None:
    """For r = x - mean, of (rows, d): a constant S and a few rows q with r'r = S + q'q. None if it gains little."""
    with one_thread(x.size * x.shape[1]):
        return _scatter(x, mean)


def _scatter(x: Array, mean: Expr) -> tuple[Array, Expr] | None:
    rows = len(x)
    if mean.is_constant:
        residuals = x - mean.offset
        return residuals.T @ residuals, Expr(x[:0])
    found = (np.ones((rows, 1)), mean, np.zeros(())) if mean.shape[0] == 1 else _design(mean)
    if found is None:
        return None
    design, coefficients, offsets = found
    basis, upper = np.linalg.qr(design)
    upper[abs(upper) < 1e-14 * np.linalg.norm(upper, axis=0)] = 0.0
    if LEAST_SAVING * np.square((upper != 0).sum(1)).sum() > np.square((design != 0).sum(1)).sum():
        return None
    fitted = basis.T @ (x - offsets)
    residuals = x - offsets - basis @ fitted
    return residuals.T @ residuals, fitted - (coefficients.swapaxes(0, 1) * upper[:, None]).sum()

"""Solving by a dense Cholesky factor, which turns correlated residuals into independent ones."""

import numpy as np

from pybugs.algebra import Expr, Primitive, log, store
from pybugs.algebra.calculus import linear_parts
from pybugs.library import large
from pybugs.library.matrices import cholesky, diagonal, is_large
from pybugs.native.jit import Result, Vector, length, reduction

MOST_COLUMNS = 12


@reduction
def _substitute(out: Result, rows: Vector, b: Vector) -> None:
    """`rows` are those of a lower triangle, end to end."""
    start = 0
    for i in range(length(b)):
        total = 0.0
        for k in range(i):
            total += rows[start + k] * out[k]
        out[i] = (b[i] - total) / rows[start + i]
        start += i + 1


_SUBSTITUTE = Primitive(_substitute, cost=2000)


class Lower:
    """Lanes of lower triangular matrices, with what `large.Root` offers for factors that LAPACK holds."""

    def __init__(self, lower: Expr) -> None:
        self.lower, self.size = lower, lower.shape[1]

    @property
    def log_diagonal(self) -> Expr:
        return log(diagonal(self.lower))

    def solve(self, b: Expr) -> Expr:
        """The z with L z = b, for b of (lanes, columns, n)."""
        i, j = np.tril_indices(self.size)
        return _SUBSTITUTE(self.lower[:, None, i, j], b, size=self.size)


def root_of(matrix: Expr) -> Lower | large.Root:
    """The Cholesky factor."""
    return large.Root(matrix) if is_large(matrix) else Lower(cholesky(matrix))


def regression_form(r: Expr) -> tuple[Expr, Expr] | None:
    """Residuals (lanes, n) as a few unknowns (lanes, k) times constant columns (lanes, k, n), if they are that."""
    graph, (lanes, n) = r.graph, r.shape
    if graph is None:
        return Expr(np.ones((1, 1))), r[:, None]
    parts = linear_parts(graph, r.nodes(graph), None, offsets=True)
    lane, site = np.divmod(parts.rows.astype(np.int64), n)
    keys, which = np.unique(lane << 32 | parts.atoms, return_inverse=True)
    column = np.arange(keys.size) - np.searchsorted(keys >> 32, keys >> 32)
    if (width := column.max() + 1) > min(MOST_COLUMNS, n - 1):
        return None
    unknowns, columns = np.full((lanes, width), store.ZERO), np.zeros((lanes, width, n))
    unknowns[keys >> 32, column] = keys & 0xFFFFFFFF
    np.add.at(columns, (lane, column[which], site), parts.coefficients.offset)
    return Expr.of(graph, unknowns), Expr(columns)


def whitened(root: Lower | large.Root, r: Expr) -> Expr:
    """L^-1 r. Where it can, it stays a sum over the unknowns in r, so that they keep their Gaussian updates."""
    unknowns, columns = regression_form(r) or (Expr(np.ones((1, 1))), r[:, None])
    return (unknowns[:, :, None] * root.solve(columns)).sum(1)

"""Sparse Cholesky factors whose pattern is worked out once, and whose numbers live in a chain's memory."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra.graph import Graph, Nodes, as_nodes, row_starts
from pybugs.engine.layout import Layout
from pybugs.native import lapack
from pybugs.native.arrays import dot
from pybugs.native.jit import (
    Floats,
    Ints,
    Kernel,
    Longs,
    Memory,
    Own,
    Record,
    fma,
    inline,
    invoke,
    kernel,
    local_ints,
    record,
    routine,
)
from pybugs.native.lapack import LOWER, POTRF
from pybugs.system.records import read_only

WORTH_REORDERING = 300_000  # operations, below which importing SciPy costs more than a better order saves
SMALLEST_PIVOT = 1e-14  # relative to its diagonal entry
LONG = 8
LEAST_CORNER = 150  # rows, below which LAPACK saves less than its import costs
OPERATION_COST, IN_LAPACK = 0.25, 0.04  # nanoseconds


class Factor(NamedTuple):
    """L by columns, each led by the reciprocal of its diagonal. The entries left of each diagonal are listed too."""

    size: int
    starts: Ints
    rows: Ints
    left_starts: Ints
    left_entries: Ints
    left_ends: Ints  # the end of each such entry's column
    left_kinds: Ints  # entries of one kind come together, and their columns have the same rows from there down
    values: Own
    work: Own
    corner: int  # the first column of a large and full last corner, which goes to LAPACK; or else the size
    square: Own  # room for that corner
    lapack: Longs


@kernel
def _fill(
    n: int, starts: Ints, columns: Ints, parent: Ints, mark: Ints, rows: Ints, found: Ints, room: int, most: int
) -> int:
    """The pattern of L, row by row, by walking the elimination tree. Returns its size, or -1 beyond `most`."""
    total = 0
    for i in range(n):
        parent[i], mark[i] = -1, i
        for k in range(starts[i], starts[i + 1]):
            j = columns[k]
            while mark[j] != i:
                if total < room:
                    rows[total], found[total] = i, j
                total += 1
                mark[j] = i
                if parent[j] < 0:
                    parent[j] = i
                j = parent[j]
        if total > most:
            return -1
    return total


@read_only
class Pattern:
    """`rank` is each variable's place in the order of elimination. `keys` are L's entries as column * n + row."""

    rank: NDArray[np.int64]
    keys: NDArray[np.int64]
    operations: float

    @staticmethod
    def ordered(rank: NDArray[np.int64], i: NDArray[np.int64], j: NDArray[np.int64], most: int) -> "Pattern | None":
        n, below, above = rank.size, np.maximum(rank[i], rank[j]), np.minimum(rank[i], rank[j])
        given, room = (row_starts(as_nodes(below), n), as_nodes(above[np.argsort(below)])), 2 * i.size
        while True:
            rows, columns = np.empty((2, room), np.int32)
            total = _fill(n, *given, *np.empty((2, n), np.int32), rows, columns, room, most)
            if total < 0:
                return None
            if total <= room:
                break
            room = total
        keys = np.sort(np.concatenate([columns[:total].astype(np.int64) * n + rows[:total], np.arange(n) * (n + 1)]))
        return Pattern(rank, keys, float(np.square(np.bincount(keys // n), dtype=float).sum() / 2))

    @staticmethod
    def of(n: int, i: NDArray[np.int64], j: NDArray[np.int64], most: int) -> "Pattern | None":
        """For a symmetric matrix with distinct entries (i, j). None if L would have over `most` entries.

        Taking the least connected first leaves no fill in nested models; other shapes get a minimum-degree order.
        """
        degree = np.bincount(i, minlength=n) + np.bincount(j, minlength=n)
        simple = Pattern.ordered(np.argsort(np.argsort(degree, kind="stable")), i, j, most)
        if simple and (simple.operations < WORTH_REORDERING or simple.keys.size < 1.5 * i.size + n):
            return simple
        better = Pattern.ordered(_minimum_degree(n, as_nodes(i).tobytes(), as_nodes(j).tobytes()), i, j, most)
        return min((p for p in (simple, better) if p), key=lambda p: p.operations, default=None)

    def places(self, i: NDArray[np.int64], j: NDArray[np.int64]) -> Nodes:
        """Where entries of the matrix stand among L's."""
        a, b = self.rank[i], self.rank[j]
        return as_nodes(np.searchsorted(self.keys, np.minimum(a, b) * self.rank.size + np.maximum(a, b)))

    @property
    def corner_size(self) -> int:
        """The rows of L's full last corner, if it is large."""
        n = self.rank.size
        if self.keys.size < LEAST_CORNER**2 / 2:
            return 0
        gaps = np.flatnonzero(np.diff(np.searchsorted(self.keys, np.arange(n + 1) * n)) < n - np.arange(n))
        size = n - 1 - int(gaps.max(initial=-1))
        return size if size >= LEAST_CORNER else 0

    @property
    def cost(self) -> float:
        """Rough nanoseconds for the operations."""
        return OPERATION_COST * self.operations - (OPERATION_COST - IN_LAPACK) * self.corner_size**3 / 6

    def arrays(self, reserve: Callable[[int], int] | None = None) -> dict[str, object]:
        """The fields of a `Factor`, but for `values` and `work`. With room to `reserve`, it can use LAPACK."""
        n, wide = self.rank.size, self.corner_size if reserve else 0
        columns, rows = (as_nodes(x) for x in np.divmod(self.keys, n))
        starts, off = row_starts(columns, n), np.flatnonzero(rows != columns)
        # A column that is its predecessor but for one row is of its kind, as are all that go on to the last row.
        counts = np.diff(starts)
        follows = (counts[1:] == counts[:-1] - 1) & (rows[starts[:-2] + 1] == np.arange(1, n))
        own, ends = columns[off], starts[columns[off] + 1]
        is_full = (ends - off == n - rows[off]) & (own < n - wide)
        kinds = np.where(is_full, 0, np.cumsum(np.append(True, ~follows))[own])
        order = np.argsort(rows[off].astype(np.int64) * (n + 1) + kinds, kind="stable")
        left: dict[str, np.ndarray] = {"left_entries": off, "left_ends": ends, "left_kinds": kinds}
        lists = {"left_starts": row_starts(rows[off], n)} | {
            name: as_nodes(np.take(x, order)) for name, x in left.items()
        }
        square, table = (reserve(wide**2), lapack.routines()) if reserve and wide else (0, np.empty(0, np.int64))
        return {
            "size": n,
            "starts": starts,
            "rows": rows,
            "corner": n - wide,
            "square": square,
            "lapack": table,
        } | lists


@lru_cache(maxsize=2)  # an audition's candidates ask for the same order again and again
def _minimum_degree(n: int, rows: bytes, columns: bytes) -> NDArray[np.int64]:
    """SuperLU's order. Variables that meet most others go last, since they would slow the search."""
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import spilu

    i, j = np.frombuffer(rows, np.int32), np.frombuffer(columns, np.int32)
    degree = np.bincount(i, minlength=n) + np.bincount(j, minlength=n)
    hub = degree > max(64, 10 * math.sqrt(n))
    kept = ~(hub[i] | hub[j])
    half = csc_array((np.ones(kept.sum()), (i[kept], j[kept])), (n, n))
    matrix = csc_array(half + half.T + diags_array(4.0 * degree + 1))
    options = {"SymmetricMode": True}
    rank = spilu(matrix, drop_tol=1.0, fill_factor=1, permc_spec="MMD_AT_PLUS_A", options=options).perm_c
    return np.argsort(np.argsort(rank + n * hub))


@routine
def _subtract(count: int, target: Floats, source: Floats, times: float) -> None:
    for k in range(count):
        target[k] -= times * source[k]


@inline
def _subtract_column(f: Factor, target: Floats, first: int, end: int, times: float) -> None:
    if end - first >= LONG and f.rows[end - 1] - f.rows[first] == end - 1 - first:
        _subtract(end - first, target + f.rows[first], f.values + first, times)
    else:
        for k in range(first, end):
            target[f.rows[k]] -= times * f.values[k]


@inline
def _subtract_four(f: Factor, target: Floats, left: int) -> None:
    """Columns of one kind."""
    entries, count = f.left_entries + left, f.left_ends[left] - f.left_entries[left]
    a, b, c, d = f.values + entries[0], f.values + entries[1], f.values + entries[2], f.values + entries[3]
    p, q, r, s, rows = a[0], b[0], c[0], d[0], f.rows + entries[0]
    if count >= LONG and rows[count - 1] - rows[0] == count - 1:
        run = target + rows[0]
        for k in range(count):
            run[k] -= fma(p, a[k], q * b[k]) + fma(r, c[k], s * d[k])
    else:
        for k in range(count):
            target[rows[k]] -= fma(p, a[k], q * b[k]) + fma(r, c[k], s * d[k])


@inline
def _subtract_left(f: Factor, target: Floats, j: int, before: int) -> None:
    """What the columns that stand `before` some entry take from column j."""
    left, end = int(f.left_starts[j]), f.left_starts[j + 1]
    while left < end and f.left_entries[left] < before:
        if left + 3 < end and f.left_kinds[left] == f.left_kinds[left + 3]:
            _subtract_four(f, target, left)
            left += 4
        else:
            entry = f.left_entries[left]
            _subtract_column(f, target, entry, f.left_ends[left], f.values[entry])
            left += 1


@routine
def _potrf(n: int, matrix: Floats, table: Longs) -> bool:
    info = local_ints(1)
    invoke(table[POTRF], (LOWER, n, matrix, n, info))
    return info[0] == 0


@routine
def _factorise_corner(f: Factor) -> bool:
    """The columns from `corner` on. Unless they are positive definite, they are left as they were."""
    wide, begins = f.size - f.corner, f.starts[f.corner]
    for j in range(f.corner, f.size):
        column, first = f.square + ((j - f.corner) * wide - f.corner), f.starts[j]
        for i in range(j, f.size):
            column[i] = f.values[first + i - j]
        _subtract_left(f, column, j, begins)
    if not _potrf(wide, f.square, f.lapack):
        return False
    for k in range(wide):
        root, diagonal = f.square[k * (wide + 1)], f.values[f.starts[f.corner + k]]
        pivot = root * root
        if not SMALLEST_PIVOT * abs(diagonal) < pivot < math.inf:
            return False
    for k in range(wide):
        target, source = f.values + f.starts[f.corner + k], f.square + k * (wide + 1)
        target[0] = 1.0 / source[0]
        for i in range(1, wide - k):
            target[i] = source[i]
    return True


@inline
def factorise(f: Factor) -> tuple[float, bool]:
    """In place. Returns log det L, and whether the matrix was positive definite. If not, L is of a stiffer one."""
    product, log_det, sound = 1.0, 0.0, True
    for j in range(f.size):
        if j == f.corner and _factorise_corner(f):
            for k in range(j, f.size):
                log_det -= math.log(f.values[f.starts[k]])
            break
        first, end = f.starts[j], f.starts[j + 1]
        pivot = diagonal = f.values[first]
        column = f.values
        if f.left_starts[j] < f.left_starts[j + 1]:
            for k in range(first, end):
                f.work[f.rows[k]] = column[k]
            _subtract_left(f, f.work, j, first)
            pivot = f.work[j]
            for k in range(first + 1, end):
                column[k] = f.work[f.rows[k]]
        if not SMALLEST_PIVOT * abs(diagonal) < pivot < math.inf:
            pivot, sound = abs(pivot) + 0.01 * abs(diagonal) + 1e-12, False
        column[first] = scale = 1.0 / math.sqrt(pivot)
        for k in range(first + 1, end):
            column[k] *= scale
        product *= scale
        if not 1e-100 < product < 1e100:
            product, log_det = 1.0, log_det - math.log(product)
    return log_det - math.log(product), sound


@inline
def solve_lower(f: Factor, x: Floats) -> None:
    """x becomes L^-1 x."""
    for j in range(f.size):
        x[j] = value = x[j] * f.values[f.starts[j]]
        _subtract_column(f, x, f.starts[j] + 1, f.starts[j + 1], value)


@inline
def below_diagonal(f: Factor, j: int, x: Floats) -> float:
    """Column j of L, without its diagonal, times x."""
    first, end = f.starts[j] + 1, f.starts[j + 1]
    if end - first >= LONG and f.rows[end - 1] - f.rows[first] == end - 1 - first:
        return dot(end - first, f.values + first, x + f.rows[first])
    total = 0.0
    for k in range(end - 1, first - 1, -1):
        total += f.values[k] * x[f.rows[k]]
    return total


def _log_determinant(v: Memory, f: Factor, out: Floats) -> int:
    out[0], sound = factorise(f)
    return sound


_LOG_DETERMINANT = Kernel(_log_determinant, rare=True)


class Determinants:
    """Of constant symmetric matrices that have one pattern: a full diagonal, and the entries (i, j) on one side."""

    def __init__(self, pattern: Pattern, i: NDArray[np.int64], j: NDArray[np.int64]) -> None:
        layout, own = Layout(Graph()), np.arange(pattern.rank.size)
        self._values, self._diagonal, self._others = (
            layout.named(pattern.keys.size),
            pattern.places(own, own),
            pattern.places(i, j),
        )
        room = {"values": self._values.offset, "work": layout.reserve(own.size)}
        self._factor = Record(record(Factor, **pattern.arrays(layout.reserve), **room))
        self._memory = layout.new_memory()

    def __call__(self, diagonal: ArrayLike, others: ArrayLike) -> float:
        """The log of the determinant, or NaN unless the matrix is positive definite."""
        values, out = self._values.of(self._memory), np.empty(1)
        values[:] = 0.0
        values[self._diagonal], values[self._others] = diagonal, others
        return 2 * float(out[0]) if _LOG_DETERMINANT(self._memory, self._factor, out) else math.nan

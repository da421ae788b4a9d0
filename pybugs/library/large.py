"""Large dense matrices, by LAPACK. Each operation is one node, with no derivative.

Matrices are stored row by row, so LAPACK sees their transposes. A symmetric one is given as its lower triangle.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, Primitive, log
from pybugs.algebra.expr import Filled
from pybugs.engine.instructions import Tape
from pybugs.native import lapack
from pybugs.native.jit import (
    Floats,
    Kernel,
    Longs,
    Memory,
    Own,
    Result,
    Vector,
    address_of,
    invoke,
    length,
    local_ints,
    routine,
)
from pybugs.native.lapack import GEMM, GETRF, GETRI, LEFT, PLAIN, POTRF, POTRI, SYEV, TRANSPOSED, TRSM, UPPER

MOST_ROWS = 48  # of a matrix that is worked without LAPACK, which takes a quarter of a second to import
WORK_ROWS = 34  # of scratch, which lets LAPACK go by blocks
PER_MULTIPLICATION, PER_ELEMENT = 0.04, 1.0  # nanoseconds
FACTORISE, INVERT_SYMMETRIC, INVERT, EIGENVALUES, SOLVE, MULTIPLY = range(6)


@routine
def _unpack(out: Floats, triangle: Vector, n: int) -> None:
    start = 0
    for i in range(n):
        for j in range(i + 1):
            out[i * n + j] = triangle[start + j]
        start += i + 1


@routine
def _copy(out: Floats, source: Vector) -> None:
    for k in range(length(source)):
        out[k] = source[k]


@routine
def _spoil(out: Floats, count: int) -> None:
    for k in range(count):
        out[k] = math.nan


@routine
def _is_finite(values: Vector) -> bool:
    """LAPACK promises nothing for other numbers."""
    others = 0
    for k in range(length(values)):
        others += not abs(values[k]) < math.inf
    return others == 0


@routine
def _invert_in_place(out: Floats, n: int, table: Longs) -> None:
    info, pivots = local_ints(1), out + n * n
    invoke(table[GETRF], (n, n, out, n, pivots, info))
    if not info[0]:
        invoke(table[GETRI], (n, out, n, pivots, pivots + n, n * (WORK_ROWS - 1), info))
    _spoil(out, n * n if info[0] else 0)


@routine
def _factorise(out: Floats, triangle: Vector, n: int, table: Longs) -> None:
    info = local_ints(1)
    info[0] = 1
    if _is_finite(triangle):
        _unpack(out, triangle, n)
        invoke(table[POTRF], (UPPER, n, out, n, info))
    _spoil(out, n * n if info[0] else 0)


@routine
def _invert_symmetric(out: Floats, triangle: Vector, factor: Vector, n: int, table: Longs) -> None:
    if factor[0] > 0.0:
        _copy(out, factor)
        invoke(table[POTRI], (UPPER, n, out, n, local_ints(1)))
    elif _is_finite(triangle):
        _unpack(out, triangle, n)
        for i in range(n):
            for j in range(i):
                out[j * n + i] = out[i * n + j]
        _invert_in_place(out, n, table)
    else:
        _spoil(out, n * n)


@routine
def _invert(out: Floats, matrix: Vector, n: int, table: Longs) -> None:
    if _is_finite(matrix):
        _copy(out, matrix)
        _invert_in_place(out, n, table)
    else:
        _spoil(out, n * n)


@routine
def _eigenvalues(out: Floats, triangle: Vector, n: int, table: Longs) -> None:
    info, matrix = local_ints(1), out + n
    info[0] = 1
    if _is_finite(triangle):
        _unpack(matrix, triangle, n)
        invoke(table[SYEV], (PLAIN, UPPER, n, matrix, n, out, matrix + n * n, n * (WORK_ROWS - 1), info))
    _spoil(out, n if info[0] else 0)


@routine
def _solve(out: Floats, factor: Vector, rows: Vector, n: int, table: Longs) -> None:
    _copy(out, rows)
    invoke(table[TRSM], (LEFT, UPPER, TRANSPOSED, PLAIN, n, length(rows) // n, 1.0, factor, n, out, n))


@routine
def _multiply(out: Floats, a: Vector, b: Vector, inner: int, table: Longs) -> None:
    rows, columns = length(a) // inner, length(b) // inner
    invoke(table[GEMM], (PLAIN, PLAIN, columns, rows, inner, 1.0, b, columns, a, inner, 0.0, out, columns))


def _each(v: Memory, count: int, outs: Own, firsts: Own, seconds: Own, sizes: Own, operation: int, table: Longs) -> int:
    """One kernel for all, since each compilation takes a second."""
    at: Any = v
    for k in range(count):
        out, a, b, n = at + int(outs[k]), at + int(firsts[k]), at + int(seconds[k]), int(sizes[k])
        if operation == FACTORISE:
            _factorise(out, a, n, table)
        elif operation == INVERT_SYMMETRIC:
            _invert_symmetric(out, a, b, n, table)
        elif operation == INVERT:
            _invert(out, a, n, table)
        elif operation == EIGENVALUES:
            _eigenvalues(out, a, n, table)
        elif operation == SOLVE:
            _solve(out, a, b, n, table)
        else:
            _multiply(out, a, b, n, table)
    return 0


_EACH = Kernel(_each, rare=True)


def _operands(out: Result, a: Vector, b: Vector, n: float) -> None:
    """What each operation takes."""


def _primitive(operation: int, share: float) -> Primitive:
    """It takes `share` times n multiplications for each element of its result."""
    primitive = Primitive(_operands)

    def link(graph: Graph, nodes: Nodes, reserve: Callable[[int], int]) -> Tape:
        table, (n, size) = lapack.routines(), (graph.lo[graph.argument(nodes, k)] for k in (2, 3))
        cost = float(np.mean(size * (PER_ELEMENT + share * PER_MULTIPLICATION * n)))
        return Tape([operation, address_of(table)], (table,), cost)

    primitive.kernel, primitive.link = _EACH, link
    return primitive


_FACTORISE, _INVERT_SYMMETRIC = _primitive(FACTORISE, 1 / 6), _primitive(INVERT_SYMMETRIC, 1 / 2)
_INVERT, _EIGENVALUES = _primitive(INVERT, 2), _primitive(EIGENVALUES, 4)
_SOLVE, _MULTIPLY = _primitive(SOLVE, 2), _primitive(MULTIPLY, 1)
_NOTHING = np.zeros(1)


def _flat(x: Expr) -> Expr:
    return x.reshape(x.shape[0], -1)


def _triangle(matrix: Expr) -> Expr:
    return matrix[:, np.tri(matrix.shape[1], dtype=bool)]


def _lower(filled: Filled, n: int) -> Expr:
    """The lower triangle, with zeros above it."""
    lower, nodes = np.tri(n, dtype=bool), np.zeros((len(filled.nodes), n, n), np.int32)
    nodes[:, lower] = filled.at(np.flatnonzero(lower)).nodes(filled.graph)
    return Expr.of(filled.graph, nodes)


class Root:
    """The Cholesky factors L of lanes of symmetric matrices. One that is not positive definite gives NaN.

    Elements become nodes only when they are asked for.
    """

    def __init__(self, matrix: Expr) -> None:
        self.size, self._triangle = matrix.shape[1], _triangle(matrix)
        self._factor = _FACTORISE.filled(self._triangle, _NOTHING, self.size, size=self.size**2)

    @property
    def lower(self) -> Expr:
        return _lower(self._factor, self.size)

    @property
    def log_diagonal(self) -> Expr:
        return log(self._factor.at(np.arange(self.size) * (self.size + 1)))

    def solve(self, b: Expr) -> Expr:
        """The z with L z = b, for b of (lanes, columns, n)."""
        solved = _SOLVE(self._factor, _flat(b), self.size, size=b.shape[1] * self.size)
        return solved.reshape(-1, *b.shape[1:])

    def lower_inverse(self) -> Expr:
        """The lower triangle of the matrix's inverse, for which it need not be positive definite."""
        n = self.size
        return _lower(_INVERT_SYMMETRIC.filled(self._triangle, self._factor, n, size=n * (n + WORK_ROWS)), n)


def inverse(matrix: Expr) -> Expr:
    n = matrix.shape[1]
    return _INVERT.filled(_flat(matrix), _NOTHING, n, size=n * (n + WORK_ROWS)).at(np.arange(n * n)).reshape(-1, n, n)


def eigenvalues(matrix: Expr) -> Expr:
    """Of a symmetric matrix, in increasing order."""
    n = matrix.shape[1]
    if matrix.is_constant:
        with lapack.one_thread(n**3):
            return Expr(np.linalg.eigvalsh(matrix.offset))
    return _EIGENVALUES.filled(_triangle(matrix), _NOTHING, n, size=n * (n + WORK_ROWS)).at(np.arange(n))


def product(a: Expr, b: Expr) -> Expr:
    shape = a.shape[1], b.shape[2]
    return _MULTIPLY(_flat(a), _flat(b), a.shape[2], size=math.prod(shape)).reshape(-1, *shape)

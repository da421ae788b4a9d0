"""Linear algebra on lanes of matrices.

Constants go to NumPy. Small or sparse matrices are worked symbolically, so that zeros vanish and derivatives exist.
Dense ones go to a kernel, and large dense ones to LAPACK.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, concatenate, hold, log, sqrt, square, store, where
from pybugs.algebra.graph import row_starts, spans
from pybugs.library import large, small
from pybugs.library.elementwise import define
from pybugs.library.function import ANY, MATRIX, describe_shape, limit_size
from pybugs.library.vectors import sort
from pybugs.limits import MAX_NODES
from pybugs.native.lapack import one_thread

SYMBOLIC_WORK, SYMBOLIC_WORK_PER_ROW = 3000, 50  # in multiplications
SYMMETRY_TOLERANCE = 1e-6
MOST_IN_ORDER = 1e6  # multiplications. BLAS adds in its own order, so data would not tie with equal draws
MOST_PRODUCTS = 2e6  # of two unknowns in one %*%, as nodes. Beyond this, derivatives are not worth their memory
Inverses = WeakKeyDictionary[Graph, dict[bytes, Nodes]]
_INVERSES: Inverses = WeakKeyDictionary()
_INVERTED: Inverses = WeakKeyDictionary()


def diagonal(matrix: Expr) -> Expr:
    return matrix.rearranged(lambda a: a.diagonal(0, -2, -1))


def mirrored(matrix: Expr) -> Expr:
    """The symmetric matrix that has this one's lower triangle."""
    return matrix.rearranged(lambda a: np.where(np.tri(a.shape[-1], dtype=bool), a, a.swapaxes(-1, -2)))


def _elements(matrix: Expr) -> NDArray[Any]:
    """Values or nodes. Either way, equal entries are equal elements and 0 is zero."""
    return matrix.offset if matrix.graph is None else matrix.nodes(matrix.graph)


def pattern(matrix: Expr) -> NDArray[np.bool_]:
    """Which elements are other than zero in some lane."""
    return np.asarray((_elements(matrix) != 0).any(0))


def is_symmetric(matrix: Expr) -> Expr:
    """0 or 1 for each lane, allowing for rounding."""
    elements = _elements(matrix)
    i, j = np.nonzero(np.tril((elements != elements.swapaxes(1, 2)).any(0)))
    if (
        i.size > matrix.shape[1]
        and not matrix.is_constant
        and (parts := _common_factor(matrix))
        and parts[1].is_constant
    ):
        return is_symmetric(parts[1]) | (parts[0] == 0)
    scale = SYMMETRY_TOLERANCE**2 * abs(matrix[:, i, i] * matrix[:, j, j])
    return (square(matrix[:, i, j] - matrix[:, j, i]) > scale).sum() == 0


def _surely_symmetric(matrix: Expr) -> bool:
    return bool((is_symmetric(matrix).known() == 1).all())


def _distinct(matrix: Expr) -> Expr:
    """One lane, if all are alike."""
    elements = _elements(matrix)
    return matrix[:1] if len(elements) > 1 and (elements == elements[0]).all() else matrix


def _by_numpy(function: Callable[[NDArray[Any]], NDArray[Any]], matrices: NDArray[Any]) -> Expr:
    """A lane on which the function fails is NaN."""
    with one_thread(matrices.shape[-1] ** 3):
        with contextlib.suppress(np.linalg.LinAlgError):
            return Expr(function(matrices))
        results = np.full(matrices.shape, math.nan)
        for k, matrix in enumerate(matrices):
            with contextlib.suppress(np.linalg.LinAlgError):
                results[k] = function(matrix)
        return Expr(results)


def _by_kernel(primitive: Any, matrix: Expr, *more: float, scratch: int = 0) -> Expr:
    lanes, n, _ = matrix.shape
    return primitive(matrix.reshape(lanes, n * n), *more, size=n * n + scratch)[:, : n * n].reshape(lanes, n, n)


def _pivot_plan(matrix: Expr, both_sides: bool) -> list[NDArray[np.intp]] | None:
    """The rows that each pivot alters, or None if a kernel would do better."""
    filled = pattern(matrix)
    filled, plan, work = filled | filled.T, [], 0
    for j in range(len(filled)):
        rows = np.flatnonzero(filled[j])
        plan.append(rows := rows[rows != j if both_sides else rows > j])
        work += rows.size**2
        if work > max(SYMBOLIC_WORK, SYMBOLIC_WORK_PER_ROW * len(filled)):
            return None
        filled[rows[:, None], rows] = True
    return plan


def _pivot(graph: Graph, nodes: Nodes, j: int, rows: NDArray[np.intp]) -> None:
    """Take row and column j out of the others. The product comes first, so that equal elements stay one node."""
    if rows.size:
        a, block = Expr.of(graph, nodes[:, j, j, None, None]), (slice(None), rows[:, None], rows)
        outer = Expr.of(graph, nodes[:, rows, j, None]) * Expr.of(graph, nodes[:, None, j, rows])
        nodes[block] = (Expr.of(graph, nodes[block]) - outer / a).nodes(graph)


def is_large(matrix: Expr) -> bool:
    """Whether it is for LAPACK to factorise."""
    return matrix.shape[1] > large.MOST_ROWS and not matrix.is_constant and _pivot_plan(matrix, False) is None


def _eliminated(matrix: Expr) -> Expr:
    """U of the factors L U, where L has a unit diagonal."""
    graph, plan = matrix.graph, _pivot_plan(matrix, False)
    if graph is None or plan is None:
        return _by_kernel(small.eliminate, matrix, _surely_symmetric(matrix)).rearranged(np.triu)
    nodes = matrix.nodes(graph).copy()
    for j, rows in enumerate(plan):
        _pivot(graph, nodes, j, rows)
    return Expr.of(graph, np.triu(nodes))


def cholesky(matrix: Expr) -> Expr:
    """The lower triangular L with L L' = matrix. It holds NaN if the matrix is not positive definite."""
    matrix = mirrored(_distinct(matrix))
    if matrix.is_constant:
        return _by_numpy(np.linalg.cholesky, matrix.offset)
    if is_large(matrix):
        return large.Root(matrix).lower
    upper = _eliminated(matrix)
    roots = sqrt(diagonal(upper))[:, None]
    return where(np.eye(matrix.shape[1]), roots, upper.swapaxes(1, 2) / roots)


def _common_factor(matrix: Expr) -> tuple[Expr, Expr] | None:
    """A matrix as one unknown number times a constant matrix, or as a number times a matrix of held elements."""
    graph, nodes = matrix.graph, _elements(matrix)
    assert graph is not None
    scaled = (graph.op[nodes] == store.LINEAR) & (graph.widths(nodes) == 1)
    inner = np.where(scaled, graph.argument(nodes, 0), nodes)
    weights = np.where(scaled, graph.weight[graph.start[nodes]], nodes != store.ZERO)
    corner = inner[:, :1, :1]
    if ((inner == corner) | (nodes == store.ZERO)).all() and (graph.lo[corner] >= 0).all():
        return Expr.of(graph, corner[:, 0, 0]), Expr(weights)
    if (weights == weights[:, :1, :1]).all() and (weights > 0).all():
        if scaled.all():
            return Expr(weights[:, 0, 0]), Expr.of(graph, inner)
        if (graph.op[nodes] == store.MULTIPLY).all():
            left, right = graph.argument(nodes, 0), graph.argument(nodes, 1)
            for factor in (left[:, :1, :1], right[:, :1, :1]):
                if ((left == factor) | (right == factor)).all() and (graph.lo[factor] >= 0).all():
                    return Expr.of(graph, factor[:, 0, 0]), Expr.of(graph, np.where(left == factor, right, left))
    return None


def declare_inverse(matrix: Expr) -> Expr:
    """The inverse, noted so that inverting it gives back this very matrix, in which a density may be conjugate."""
    graph, result = matrix.graph, hold(inverse(matrix))
    assert graph is not None
    pairs = zip(result.nodes(graph), matrix.nodes(graph), strict=True)
    _INVERSES.setdefault(graph, {}).update((key.tobytes(), nodes) for key, nodes in pairs)
    return result


def _looked_up(inverses: Inverses, matrix: Expr) -> Expr | None:
    if (graph := matrix.graph) is None or not (declared := inverses.get(graph)):
        return None
    found = [declared[key] for lane in matrix.nodes(graph) if (key := lane.tobytes()) in declared]
    return Expr.of(graph, np.stack(found)) if len(found) == matrix.shape[0] else None


def logdet(matrix: Expr) -> Expr:
    """NaN unless the matrix is positive definite. It is a held node, apart from any factor common to all elements."""
    matrix = _distinct(matrix)
    if matrix.is_constant:
        if _surely_symmetric(matrix):
            return 2 * log(diagonal(cholesky(matrix))).sum()
        sign, size = np.linalg.slogdet(matrix.offset)
        return Expr(np.where(sign > 0, size, math.nan))
    if (original := _looked_up(_INVERSES, matrix)) is not None:
        return -logdet(original)
    if matrix.shape[1] > 1 and (parts := _common_factor(matrix)):
        return matrix.shape[1] * log(parts[0]) + logdet(parts[1])
    if is_large(matrix) and _surely_symmetric(matrix):
        return hold(2 * large.Root(matrix).log_diagonal.sum())
    pivots = diagonal(_eliminated(matrix))
    is_diagonal = matrix.shape[1] > 1 and not np.tril(pattern(matrix), -1).any()
    return log(pivots).sum() if is_diagonal else hold(log(pivots).sum())


def inverse(matrix: Expr) -> Expr:
    matrix = _distinct(matrix)
    if (original := _looked_up(_INVERSES, matrix)) is not None:
        return original
    symmetric, graph = _surely_symmetric(matrix), matrix.graph
    if graph is None:
        result = _by_numpy(np.linalg.inv, matrix.offset)
    elif matrix.shape[1] > 1 and (parts := _common_factor(matrix)):
        return inverse(parts[1]) * (1 / parts[0])[:, None, None]
    elif (plan := _pivot_plan(matrix, True)) is None or not diagonal(matrix).nodes(graph).all():
        if matrix.shape[1] > large.MOST_ROWS:
            result = large.Root(matrix).lower_inverse() if symmetric else large.inverse(matrix)
        else:
            result = _by_kernel(small.invert, matrix, scratch=matrix.shape[1])
    else:
        result = _swept(graph, matrix.nodes(graph).copy(), plan)
    result = mirrored(result) if symmetric else result
    if graph is not None and result.graph is not None:
        pairs = zip(result.nodes(graph), matrix.nodes(graph), strict=True)
        _INVERTED.setdefault(graph, {}).update((key.tobytes(), nodes) for key, nodes in pairs)
    return result


def inverted(matrix: Expr) -> Expr | None:
    """The matrix of unknowns that this one was computed as the inverse of."""
    return _looked_up(_INVERTED, matrix)


def scaled_root(matrix: Expr) -> tuple[Expr, large.Root] | None:
    """A large symmetric matrix as a number times L L'. None where `inverse` needs no factorising, or a small one."""
    matrix, scale = _distinct(matrix), Expr(np.ones(1))
    if not is_large(matrix) or _looked_up(_INVERSES, matrix) is not None:
        return None
    while not matrix.is_constant and (parts := _common_factor(matrix)):
        scale, matrix = scale * parts[0], parts[1]
    return None if matrix.is_constant else (scale, large.Root(matrix))


def _swept(graph: Graph, nodes: Nodes, plan: list[NDArray[np.intp]]) -> Expr:
    """Sweeping every pivot leaves minus the inverse (Goodnight 1979)."""
    for j, rows in enumerate(plan):
        _pivot(graph, nodes, j, rows)
        reciprocal = 1 / Expr.of(graph, nodes[:, j, j, None])
        nodes[:, j, rows] = (Expr.of(graph, nodes[:, j, rows]) * reciprocal).nodes(graph)
        nodes[:, rows, j] = (Expr.of(graph, nodes[:, rows, j]) * reciprocal).nodes(graph)
        nodes[:, j, j, None] = (-reciprocal).nodes(graph)
    return -Expr.of(graph, nodes)


def solve_transposed(lower: Expr, b: Expr) -> Expr:
    """The x with L' x = b. The unknowns lie along the last axis, and L broadcasts with the axes before it."""
    x = b[..., -1:] / lower[..., -1:, -1]
    for i in reversed(range(b.shape[-1] - 1)):
        solved = (b[..., i] - (lower[..., i + 1 :, i] * x).sum()) / lower[..., i, i]
        x = concatenate([solved[..., None], x])
    return x


def matmul(a: Expr, b: Expr) -> Expr:
    """A vector is a row on the left and a column on the right."""
    left = a.reshape(a.shape[0], 1, math.prod(a.shape[1:])) if a.ndim < 3 else a
    right = b.reshape(b.shape[0], math.prod(b.shape[1:]), 1) if b.ndim < 3 else b
    if a.ndim == 2 and b.ndim == 3 and b.shape[1] == 1:
        left = left.swapaxes(1, 2)
    if left.ndim > 3 or right.ndim > 3 or left.shape[2] != right.shape[1]:
        raise ValueError(f"%*% cannot multiply {describe_shape(a.shape[1:])} by {describe_shape(b.shape[1:])}")
    result = _multiplied(left, right)
    return result[:, 0 if a.ndim < 3 and left.shape[1] == 1 else slice(None), 0 if b.ndim < 3 else slice(None)]


def _multiplied(a: Expr, b: Expr) -> Expr:
    lanes, (rows, inner), columns = max(a.shape[0], b.shape[0]), a.shape[1:], b.shape[2]
    limit_size("%*%", cells := lanes * rows * columns)
    if cells * inner > MOST_IN_ORDER:
        if a.is_constant and b.is_constant:
            with one_thread(cells * inner):
                return Expr(a.offset @ b.offset)
        products = lanes * int(pattern(a).sum(0) @ pattern(b).sum(1))
        if 4 * products < cells * inner and products <= MAX_NODES:
            return _sparse_product(a, b, lanes)
        most = MAX_NODES if a.is_constant or b.is_constant else MOST_PRODUCTS
        if cells * inner > most and min(rows, inner, columns) > large.MOST_ROWS:
            return large.product(a, b)
    limit_size("%*%", cells * inner)
    return (a[:, :, None, :] * b.swapaxes(1, 2)[:, None]).sum()


def _sparse_product(a: Expr, b: Expr, lanes: int) -> Expr:
    """Without the terms that are 0, as most are in diag(s) %*% R."""
    (i, k), (inner, j), shape = np.nonzero(pattern(a)), np.nonzero(pattern(b)), (lanes, a.shape[1], b.shape[2])
    starts = row_starts(inner, b.shape[1])
    counts = np.diff(starts)[k]
    i, k, j = i.repeat(counts), k.repeat(counts), j[spans(starts[k], counts)]
    cells = np.ravel_multi_index((np.arange(lanes)[:, None], i, j), shape)
    return (a[:, i, k] * b[:, k, j]).reshape(-1).sum_by(cells.reshape(-1), math.prod(shape)).reshape(shape)


def product(a: Expr, b: Expr) -> Expr:
    """As `matmul`, for lanes of matrices whose product nothing will look into or differentiate."""
    is_small = a.shape[2] <= large.MOST_ROWS or (a.is_constant and b.is_constant)
    return matmul(a, b) if is_small else large.product(a, b)


def gram(a: Expr) -> Expr:
    """a a'. A large one has no derivatives, as its determinant has none."""
    return mirrored(product(a, a.swapaxes(1, 2)))


def exponential(matrix: Expr) -> Expr:
    return _by_kernel(small.exponentiate, matrix, scratch=matrix[0].size)


def _eigenvalues(matrix: Expr) -> Expr:
    symmetric = is_symmetric(matrix)
    if (symmetric.known() == 0).any():
        raise ValueError("eigen.vals needs a symmetric matrix")
    if matrix.shape[1] <= large.MOST_ROWS:
        values = sort(diagonal(_by_kernel(small.diagonalise, mirrored(matrix))))
    else:
        values = large.eigenvalues(matrix)
    return where(symmetric[:, None], values, math.nan)


def _define_on_square(name: str, body: Callable[[Expr], Expr], summary: str) -> None:
    def checked(matrix: Expr) -> Expr:
        if matrix.shape[1] != matrix.shape[2]:
            raise ValueError(f"{name} needs a square matrix, not {describe_shape(matrix.shape[1:])}")
        return body(matrix)

    define(name, "A", checked, summary, axes=(MATRIX,))


define("%*%", "A B", matmul, "the matrix product", axes=(ANY, ANY))
define("t", "A", lambda a: a.swapaxes(1, 2), "the transpose; a vector becomes a row", axes=(MATRIX,))
_define_on_square("eigen.vals", _eigenvalues, "the eigenvalues of a symmetric matrix, in increasing order")
_define_on_square("inverse", inverse, "the inverse")
_define_on_square("logdet", logdet, "the log of the determinant of a positive definite matrix")
_define_on_square("mexp", exponential, "the matrix exponential")

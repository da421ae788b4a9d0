"""The functions that NIMBLE takes from R or adds. A user's own function of the same name comes before one of these."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pybugs.algebra import Expr, concatenate, exp, floor, log, maximum, minimum, square, where
from pybugs.library.function import ANY, MATRIX, SCALAR, VECTOR, Function, describe_shape, limit_size
from pybugs.library.matrices import cholesky, diagonal, gram, inverse, matmul, solve_transposed
from pybugs.library.registry import FUNCTIONS, R_FUNCTIONS, add
from pybugs.library.special import log1p, loggam
from pybugs.library.vectors import combine

ROUNDING = 1e-10  # by which the last step of seq may overshoot, as in R


def _define(names: str, parameters: str, body: Callable[..., Any], **traits: Any) -> None:
    name, *aliases = names.split()
    add(R_FUNCTIONS, Function(name, tuple(parameters.split()), body, "", aliases=tuple(aliases), **traits))


def _fixed(name: str, x: Expr) -> np.ndarray:
    """One lane's values of an argument that decides a shape."""
    known = x.known()
    if not (known == known[0]).all() or not np.isfinite(known).all():
        raise ValueError(f"the size of what {name} gives must be fixed by the data, and the same throughout a loop")
    return np.asarray(known[0])


def _size(name: str, *counts: Expr) -> list[int]:
    sizes = [float(_fixed(name, count)) for count in counts]
    if wrong := [size for size in sizes if size < 1 or size % 1]:
        raise ValueError(f"a size in {name} must be a whole number, at least 1, not {wrong[0]:g}")
    limit_size(name, math.prod(sizes))
    return [int(size) for size in sizes]


def _recycled(x: Expr, count: int) -> Expr:
    x = combine(x)
    if not x.shape[1]:
        raise ValueError("there are no values to repeat")
    return x[:, np.arange(count) % x.shape[1]]


def _matrix(x: Expr, nrow: Expr, ncol: Expr) -> Expr:
    rows, columns = _size("matrix", nrow, ncol)
    return _recycled(x, rows * columns).reshape(x.shape[0], columns, rows).swapaxes(1, 2)


def _seq(first: Expr, last: Expr, by: Expr) -> Expr:
    (count,) = _size("seq", floor((last - first) / by + ROUNDING) + 1)
    return first[:, None] + by[:, None] * np.arange(count)


def _diag(x: Expr) -> Expr:
    if x.ndim > 3:
        raise ValueError(f"diag cannot take {describe_shape(x.shape[1:])}")
    if x.ndim == 3:
        return diagonal(x)
    if math.prod(x.shape[1:]) == 1:
        (count,) = _size("diag", x.reshape(-1))
        x = Expr(np.ones((1, count)))
    limit_size("diag", x.size * x.shape[1])
    return x[:, None, :] * np.eye(x.shape[1])


def _square(name: str, matrix: Expr) -> Expr:
    if matrix.shape[1] != matrix.shape[2]:
        raise ValueError(f"{name} needs a square matrix, not {describe_shape(matrix.shape[1:])}")
    return matrix


def _from_cholesky(upper: Expr) -> Expr:
    return gram(_square("cholesky =", upper).rearranged(np.triu).swapaxes(1, 2))


def _backsolve(upper: Expr, b: Expr) -> Expr:
    if b.ndim not in (2, 3) or b.shape[1] != _square("a triangular system", upper).shape[1]:
        raise ValueError(f"{describe_shape(upper.shape[1:])} cannot be solved for {describe_shape(b.shape[1:])}")
    lower = upper.swapaxes(1, 2)
    return (
        solve_transposed(lower, b) if b.ndim == 2 else solve_transposed(lower[:, None], b.swapaxes(1, 2)).swapaxes(1, 2)
    )


def _forwardsolve(lower: Expr, b: Expr) -> Expr:
    """With the unknowns in reverse order, the system is upper triangular."""
    return _backsolve(lower[:, ::-1, ::-1], b[:, ::-1] if b.ndim > 1 else b)[:, ::-1]


def _round(x: Expr) -> Expr:
    """NIMBLE has R round constants, with halves to the even number, and C round the rest, away from 0."""
    return Expr(np.rint(x.offset)) if x.is_constant else where(x >= 0, floor(x + 0.5), -floor(0.5 - x))


def _stick_breaking(z: Expr) -> Expr:
    left, pieces = Expr(np.ones((1, 1))), []
    for k in range(z.shape[1]):
        pieces.append(z[:, k : k + 1] * left)
        left = left * (1 - z[:, k : k + 1])
    return concatenate([*pieces, left])


def _alias(names: str, builtin: str) -> None:
    R_FUNCTIONS.update(dict.fromkeys(names.split(), FUNCTIONS[builtin]))


_alias("expit", "ilogit")
_alias("iprobit", "phi")
_alias("lgamma", "loggam")
_alias("lfactorial", "logfact")
_alias("pow_int", "pow")
_alias("nimStep", "step")
_alias("nimC", "c")
_define("nimEquals", "x y", operator.eq)
_define("nimRound", "x", _round)
_define("cube", "x", lambda x: x * x * x)
_define("floor", "x", floor)
_define("ceiling", "x", lambda x: -floor(-x))
_define("log1p", "x", log1p)
_define("gamma", "x", lambda x: exp(loggam(x)))
_define("factorial", "x", lambda x: exp(loggam(x + 1)))
_define("log10", "x", lambda x: log(x) / math.log(10))
_define("pmin", "x y", minimum)
_define("pmax", "x y", maximum)
_define("any", "x", lambda x: (combine(x) != 0).sum() > 0, axes=(ANY,))
_define("all", "x", lambda x: (combine(x) == 0).sum() == 0, axes=(ANY,))
_define("var", "x", lambda x: square(FUNCTIONS["sd"][0](x)), axes=(ANY,))
_define("rep_len", "x length.out", lambda x, count: _recycled(x, *_size("rep", count)), axes=(ANY, SCALAR))
_define("seq", "from to by", _seq, axes=(SCALAR, SCALAR, SCALAR))
_define("matrix", "value nrow ncol", _matrix, axes=(ANY, SCALAR, SCALAR))
_define("diag", "x", _diag, axes=(ANY,))
_define("identityMatrix", "d", _diag, axes=(SCALAR,))
_define("asRow", "x", lambda x: x[:, None, :], axes=(VECTOR,))
_define("asCol", "x", lambda x: x[:, :, None], axes=(VECTOR,))
_define("chol", "A", lambda a: cholesky(_square("chol", a).swapaxes(1, 2)).swapaxes(1, 2), axes=(MATRIX,))
_define("from_cholesky", "cholesky", _from_cholesky, axes=(MATRIX,))
_define("solve", "A", lambda a: inverse(_square("solve", a)), axes=(MATRIX,))
_define("solve", "A b", lambda a, b: matmul(inverse(_square("solve", a)), b), axes=(MATRIX, ANY))
_define("backsolve", "U b", _backsolve, axes=(MATRIX, ANY))
_define("forwardsolve", "L b", _forwardsolve, axes=(MATRIX, ANY))
_define("stick_breaking", "z", _stick_breaking, axes=(VECTOR,))

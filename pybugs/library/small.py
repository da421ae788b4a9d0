"""Small dense matrices, by kernels. Each takes a square one row by row, and may use its result's end as scratch."""

import math

from pybugs.algebra import Primitive
from pybugs.native.jit import Floats, Result, Vector, length, routine

TAYLOR_TERMS = 14


@routine
def _load(out: Floats, matrix: Vector) -> int:
    """Copy the matrix, and give its order."""
    for k in range(length(matrix)):
        out[k] = matrix[k]
    return int(math.sqrt(length(matrix)) + 0.5)


@routine
def _add_multiple(target: Floats, factor: float, source: Floats, count: int) -> None:
    if factor != 0.0:
        for k in range(count):
            target[k] += factor * source[k]


@routine
def _eliminate(out: Result, matrix: Vector, symmetric: float) -> None:
    """Gaussian elimination in the given order, which leaves its answer on and above the diagonal."""
    n = _load(out, matrix)
    for j in range(n):
        for i in range(j + 1, n):
            first = i if symmetric else j + 1
            factor = out[j * n + i if symmetric else i * n + j] / out[j * n + j]
            _add_multiple(out + (i * n + first), -factor, out + (j * n + first), n - first)


@routine
def _swap(a: Floats, b: Floats, stride: int, count: int) -> None:
    for k in range(count):
        a[k * stride], b[k * stride] = b[k * stride], a[k * stride]


@routine
def _invert(out: Result, matrix: Vector) -> None:
    """Gauss-Jordan elimination with row exchanges, which take one row of scratch."""
    n = _load(out, matrix)
    for j in range(n):
        best = j
        for i in range(j + 1, n):
            if abs(out[i * n + j]) > abs(out[best * n + j]):
                best = i
        out[n * n + j] = best
        row = out + j * n
        _swap(row, out + best * n, 1, n)
        scale, row[j] = 1.0 / row[j], 1.0
        for k in range(n):
            row[k] *= scale
        for i in range(n):
            if i != j:
                factor, out[i * n + j] = out[i * n + j], 0.0
                _add_multiple(out + i * n, -factor, row, n)
    for j in range(n - 1, -1, -1):
        _swap(out + j, out + int(out[n * n + j]), n, n)


@routine
def _multiply(out: Floats, scale: float, a: Floats, b: Floats, scratch: Floats, n: int) -> None:
    for k in range(n * n):
        scratch[k] = 0.0
    for i in range(n):
        for j in range(n):
            _add_multiple(scratch + i * n, scale * a[i * n + j], b + j * n, n)
    for k in range(n * n):
        out[k] = scratch[k]


@routine
def _exponentiate(out: Result, matrix: Vector) -> None:
    """Taylor's series of a fraction of the matrix, then repeated squaring. It takes one matrix of scratch."""
    n, size = _load(out, matrix), 0.0
    for k in range(n * n):
        size += abs(matrix[k])
        out[k] = 1.0 if k % (n + 1) == 0 else 0.0
    scale, squarings = 1.0, 0
    while 0.5 < size * scale < math.inf:
        scale, squarings = 0.5 * scale, squarings + 1
    for term in range(TAYLOR_TERMS, 0, -1):
        _multiply(out, scale / term, matrix, out, out + n * n, n)
        for k in range(n):
            out[k * (n + 1)] += 1.0
    for _ in range(squarings):
        _multiply(out, 1.0, out, out, out + n * n, n)


@routine
def _rotate(a: Floats, b: Floats, stride: int, count: int, cosine: float, sine: float) -> None:
    for k in range(count):
        x, y = a[k * stride], b[k * stride]
        a[k * stride], b[k * stride] = cosine * x - sine * y, sine * x + cosine * y


@routine
def _diagonalise(out: Result, matrix: Vector) -> None:
    """Jacobi's rotations of a symmetric matrix."""
    n = _load(out, matrix)
    for _ in range(60):
        settled = True
        for i in range(n):
            for j in range(i):
                first, second, between = out[i * n + i], out[j * n + j], out[i * n + j]
                if abs(between) > 1e-17 * (abs(first) + abs(second)):
                    settled, ratio = False, 0.5 * (second - first) / between
                    tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1.0 + ratio * ratio))
                    cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                    _rotate(out + i * n, out + j * n, 1, n, cosine, tangent * cosine)
                    _rotate(out + i, out + j, n, n, cosine, tangent * cosine)
                    out[i * n + j] = out[j * n + i] = 0.0
        if settled:
            break


eliminate = Primitive(_eliminate, cost=20_000)
invert = Primitive(_invert, cost=60_000)
exponentiate = Primitive(_exponentiate, cost=2000)
diagonalise = Primitive(_diagonalise, cost=2000)

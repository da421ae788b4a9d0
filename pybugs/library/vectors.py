"""The functions of whole vectors and arrays."""

import math
import operator
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Primitive, fold, joined, lookup, maximum, minimum, sqrt, square
from pybugs.library.distribution import clip
from pybugs.library.elementwise import define
from pybugs.library.function import ANY, SCALAR, VECTOR, describe_shape, limit_size
from pybugs.native.jit import Floats, Result, Vector, choose, length, routine

ORDER, RANKS, AT_MOST, RUNS = 0, 1, 2, 4
ALWAYS_SWAPPED, MOST_SWAPPED = 8, 128  # elements of each lane, or of all
MOST_COUNTED = 64  # elements, and calls, below which counting for each call is quicker than one sort


@routine
def _merge(out: Floats, keys_out: Floats, places: Floats, keys: Floats, first: int, middle: int, end: int) -> None:
    left, right = first, middle
    for k in range(first, end):
        if left < middle and right < end:
            later = (keys[right] < keys[left]) | ((keys[left] != keys[left]) & (keys[right] == keys[right]))
        else:
            later = left >= middle
        at = choose(later, right, left)
        out[k], keys_out[k] = places[at], keys[at]
        left, right = left + 1 - later, right + later


@routine
def _order(out: Result, values: Vector) -> None:
    """Four runs: ORDER, RANKS, AT_MOST and scratch. A merge sort keeps ties in their order, and puts NaN last."""
    n, width = length(values), 1
    places, keys, spare, spare_keys = out + 0, out + 3 * n, out + n, out + 2 * n
    for k in range(n):
        places[k], keys[k] = k + 1.0, values[k]
    while width < n:
        for pair in range((n + 2 * width - 1) // (2 * width)):
            first = 2 * width * pair
            _merge(spare, spare_keys, places, keys, first, min(first + width, n), min(first + 2 * width, n))
        places, keys, spare, spare_keys, width = spare, spare_keys, places, keys, 2 * width
    for k in range(n):
        out[k], out[3 * n + k] = places[k], keys[k]
    count, keys = float(n), out + 3 * n
    for k in range(n - 1, -1, -1):
        if k < n - 1 and keys[k] != keys[k + 1]:
            count = k + 1.0
        out[RANKS * n + int(out[k]) - 1] = k + 1.0
        out[AT_MOST * n + int(out[k]) - 1] = count if keys[k] == keys[k] else math.nan


@routine
def _count_at_most(x: float, values: Vector) -> float:
    total = 0
    for k in range(length(values)):
        total += values[k] <= x
    return float(total) if x == x else math.nan


@routine
def _segment(x: float, grid: Vector) -> float:
    """Which stretch of an increasing grid holds x, counting from 1. The first and last have no outer end."""
    low, high = 1, length(grid) - 1
    while low < high:
        middle = (low + high) >> 1
        if x < grid[middle]:
            high = middle
        else:
            low = middle + 1
    return float(low)


_ORDER = Primitive(_order, lo=1, whole=True, flat=True, cost=300)
_COUNT_AT_MOST = Primitive(_count_at_most, lo=0, whole=True, flat=True)
_SEGMENT = Primitive(_segment, lo=1, whole=True, flat=True)


def pick(index: Expr, table: Expr) -> Expr:
    """As `lookup`, for one index in each lane. Constant indexes leave the rest of the table untouched."""
    if not index.is_constant or not np.isin(index.offset, np.arange(1, table.shape[-1] + 1)).all():
        return lookup(index, table)
    return table[np.arange(table.shape[0]), index.offset.astype(np.intp) - 1]


def _flat(x: Expr) -> Expr:
    """Each lane's elements, with the first index fastest as in R."""
    if x.ndim == 2:
        return x
    return x.rearranged(lambda a: a.transpose(0, *range(a.ndim - 1, 0, -1)).reshape(len(a), math.prod(a.shape[1:])))


def combine(*arrays: Expr) -> Expr:
    parts = [_flat(x) for x in arrays]
    lanes = max(x.shape[0] for x in parts)
    return joined(lambda flats: np.concatenate([np.broadcast_to(a, (lanes, a.shape[1])) for a in flats], 1), parts)


def _reduction(pair: Callable[[Expr, Expr], Expr], empty: float) -> Callable[..., Expr]:
    def reduce(*arrays: Expr) -> Expr:
        x = combine(*arrays)
        return fold(pair, x) if x.shape[1] else Expr([empty])

    return reduce


def _sum(*arrays: Expr) -> Expr:
    return sum((_flat(x).sum() for x in arrays[1:]), _flat(arrays[0]).sum())


def _mean(x: Expr) -> Expr:
    return _sum(x) / math.prod(x.shape[1:])


def _sd(x: Expr) -> Expr:
    x = _flat(x)
    if x.shape[1] < 2:
        raise ValueError("sd needs at least two values")
    return sqrt(square(x - _mean(x)[:, None]).sum() / (x.shape[1] - 1))


def _inprod(x: Expr, y: Expr) -> Expr:
    if [n for n in x.shape[1:] if n != 1] != [n for n in y.shape[1:] if n != 1]:
        first, second = describe_shape(x.shape[1:]), describe_shape(y.shape[1:])
        raise ValueError(f"inprod needs two arguments of one length, not {first} and {second}")
    return (_flat(x) * _flat(y)).sum()


def _sorting(v: Expr, run: int, positions: NDArray[np.intp] | None = None) -> Expr:
    """One run of what `_order` gives: all of it, or the `positions` of (lanes, 1), counting from 0."""
    n = v.shape[1]
    places = run * n + (np.arange(n) if positions is None else positions)
    if v.is_constant:
        return _ORDER(v, size=RUNS * n)[np.arange(v.shape[0])[:, None], places]
    if v.shape[0] > 1 and v.graph and ((nodes := v.nodes(v.graph)) == nodes[0]).all():
        v = v[:1]
    return _ORDER.filled(v, size=RUNS * n).at(places)


def _order_of(v: Expr) -> Expr:
    return Expr(np.argsort(v.offset, axis=1, kind="stable") + 1) if v.is_constant else _sorting(v, ORDER)


def ranks(v: Expr) -> Expr:
    return _order_of(_order_of(v)) if v.is_constant else _sorting(v, RANKS)


def _by_swaps(v: Expr) -> bool:
    """Swaps have derivatives, so ordered thresholds can join a gradient's block."""
    return not v.is_constant and (v.shape[1] <= ALWAYS_SWAPPED or v.size <= MOST_SWAPPED)


def _swaps(n: int) -> Iterator[tuple[NDArray[np.intp], int]]:
    """The rounds of Batcher's merge exchange: the first of each pair, and the distance to the second."""
    top, places = 1 << (n - 1).bit_length() >> 1, np.arange(n)
    for p in (top >> k for k in range(top.bit_length())):
        q, bit, distance = top, 0, p
        while True:
            yield places[(places < n - distance) & (places & p == bit)], distance
            if q == p:
                break
            q, bit, distance = q // 2, p, q - p


def sort(v: Expr) -> Expr:
    if not _by_swaps(v):
        return Expr(np.sort(v.offset, axis=1)) if v.is_constant else lookup(_order_of(v), v[:, None])
    assert v.graph is not None
    graph, nodes = v.graph, v.nodes(v.graph).copy()
    for first, distance in _swaps(v.shape[1]):
        pair = Expr.of(graph, nodes[:, first]), Expr.of(graph, nodes[:, first + distance])
        nodes[:, first], nodes[:, first + distance] = minimum(*pair).nodes(graph), maximum(*pair).nodes(graph)
    return Expr.of(graph, nodes)


def _check_position(name: str, v: Expr, s: Expr) -> None:
    known = s.known()
    wrong = known[~np.isnan(known) & ~np.isin(known, np.arange(1, v.shape[1] + 1))]
    if wrong.size:
        raise ValueError(
            f"the second argument of {name} must be a whole number from 1 to {v.shape[1]}, not {wrong[0]:g}"
        )


def _rank(v: Expr, s: Expr) -> Expr:
    _check_position("rank", v, s)
    if s.is_constant and min(v.shape[1], s.shape[0]) > MOST_COUNTED and not np.isnan(s.offset).any():
        return _sorting(v, AT_MOST, s.offset[:, None].astype(np.intp) - 1)[:, 0]
    return _COUNT_AT_MOST(pick(s, v), v)


def _ranked(v: Expr, s: Expr) -> Expr:
    _check_position("ranked", v, s)
    if v.shape[0] == 1 and s.is_constant and _by_swaps(v):
        return pick(s, sort(v))
    return lookup(pick(s, _order_of(v)), v)


def _interpolate(x: Expr, grid: Expr, values: Expr) -> Expr:
    if grid.shape[1] != values.shape[1] or grid.shape[1] < 2:
        sizes = f"{grid.shape[1]} and {values.shape[1]}"
        raise ValueError(f"interp.lin needs two vectors of one length, at least 2, not {sizes}")
    if (np.diff(grid.known()) < 0).any():
        raise ValueError("the second argument of interp.lin must be in increasing order")
    at = _SEGMENT(x, grid)
    slopes = (values[:, 1:] - values[:, :-1]) / (grid[:, 1:] - grid[:, :-1])
    return pick(at, values) + (x - pick(at, grid)) * pick(at, slopes)


def _rep(x: Expr, times: Expr) -> Expr:
    counts = times.known()
    if not ((counts == counts[0]) & (counts >= 0) & (counts % 1 == 0)).all():
        raise ValueError(
            "the second argument of rep must be whole numbers fixed by the data, the same throughout a loop"
        )
    limit_size("rep", counts[0].mean() * x.size)
    x, repeats = _flat(x), counts[0].astype(np.intp)
    if repeats.size == 1:
        return x.rearranged(lambda a: np.tile(a, (1, repeats[0])))
    if repeats.size != x.shape[1]:
        raise ValueError(f"rep needs one count, or one for each of the {x.shape[1]} values, not {repeats.size}")
    return x.rearranged(lambda a: np.repeat(a, repeats, 1))


define("c", "x", combine, "all the elements as one vector", axes=(ANY,), variadic=True)
define("dim", "x", lambda x: Expr([x.shape[1:] or (1,)]), "the length of each dimension", axes=(ANY,))
define("inprod inprod2", "x y", _inprod, "the sum of x * y", axes=(ANY, ANY))
define(
    "interp.lin",
    "x grid values",
    _interpolate,
    "linear interpolation in an increasing grid, whose end lines continue outside it",
    axes=(SCALAR, VECTOR, VECTOR),
    dialect="bugs",
)
define(
    "interp.lin",
    "x grid values",
    lambda x, grid, values: _interpolate(clip(x, grid[:, 0], grid[:, -1]), grid, values),
    "linear interpolation in an increasing grid, whose end values hold outside it",
    axes=(SCALAR, VECTOR, VECTOR),
    dialect="jags",
)
define("length", "x", lambda x: math.prod(x.shape[1:]), "the number of elements", axes=(ANY,))
define("max", "x", _reduction(maximum, -math.inf), "the largest of all the elements", axes=(ANY,), variadic=True)
define("mean", "x", _mean, "the mean of the elements", axes=(ANY,))
define("min", "x", _reduction(minimum, math.inf), "the smallest of all the elements", axes=(ANY,), variadic=True)
define("order", "v", _order_of, "the positions that sort v", axes=(VECTOR,))
define("prod", "x", _reduction(operator.mul, 1), "the product of all the elements", axes=(ANY,), variadic=True)
define("rank", "v", ranks, "each element's rank; ties go by position", axes=(VECTOR,))
define("rank", "v s", _rank, "how many elements are at most v[s]", axes=(VECTOR, SCALAR))
define("ranked", "v s", _ranked, "the s-th smallest element", axes=(VECTOR, SCALAR))
define("rep", "x times", _rep, "x repeated whole, or each element by its own count", axes=(ANY, VECTOR))
define("sd", "x", _sd, "the standard deviation, dividing by n - 1", axes=(ANY,))
define("sort", "v", sort, "v in increasing order", axes=(VECTOR,))
define("sum", "x", _sum, "the sum of all the elements", axes=(ANY,), variadic=True)

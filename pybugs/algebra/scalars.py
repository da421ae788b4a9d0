"""The scalar bodies of the arithmetic primitives."""

import math

from pybugs.algebra.store import EXTREME
from pybugs.native import jit
from pybugs.native.jit import Vector, choose, inline, length
from pybugs.native.maths import exp


@inline
def multiply(a: float, b: float) -> float:
    return choose((a == 0.0) | (b == 0.0), 0.0, a * b)


@inline
def divide(a: float, b: float) -> float:
    return a / b


@inline
def square(x: float) -> float:
    return x * x


@inline
def sqrt(x: float) -> float:
    return math.sqrt(x)


@inline
def power(a: float, b: float) -> float:
    """Squares and roots get the same digits as from their own operations."""
    return a * a if b == 2.0 else math.sqrt(a) if b == 0.5 else math.pow(a, b)


@inline
def absolute(x: float) -> float:
    return abs(x)


@inline
def floor(x: float) -> float:
    return jit.floor(x)


@inline
def minimum(a: float, b: float) -> float:
    return choose((a < b) | (a != a), a, b)


@inline
def maximum(a: float, b: float) -> float:
    return choose((a > b) | (a != a), a, b)


@inline
def at_most(a: float, b: float) -> float:
    return choose(a <= b, 1.0, 0.0)


@inline
def less(a: float, b: float) -> float:
    return choose(a < b, 1.0, 0.0)


@inline
def equal(a: float, b: float) -> float:
    return choose(a == b, 1.0, 0.0)


@inline
def where(condition: float, a: float, b: float) -> float:
    return choose(condition != 0.0, a, b)


@inline
def require(condition: float) -> float:
    return choose(condition > 0.0, 0.0, -math.inf)


@inline
def same(x: float) -> float:
    return x


@inline
def share(part: float, total: float) -> float:
    """A mixture's component over its total, from their logs. One that is NaN is impossible, and has no share."""
    return choose(part == part, exp(part - total), 0.0)


@inline
def rescue(x: float, plain: float, fused: float) -> float:
    return choose((x > EXTREME) & (x < math.inf), plain, fused)


@inline
def lookup(index: float, table: Vector) -> float:
    return table[int(index) - 1] if 1.0 <= index <= length(table) and index == jit.floor(index) else math.nan

"""A kernel that writes doubles in BUGS's number format, with digits enough to read each one back exactly.

It takes about 80 ns a line. At full precision Python's `%` takes 280 to 390 and `np.savetxt` 1,200, which would make
writing the draws of a simple model cost more than sampling them.
"""

import math
from functools import cache

import numpy as np

from pybugs.native.jit import Bytes, Floats, bits_of, float_of, floor, inline, kernel, routine
from pybugs.results.blocks import Array

FULL_PRECISION = 17
LONGEST_LINE = 48
LOWEST_EXPONENT, HIGHEST_EXPONENT = -325, 309
TAB, CR, LF, PLUS, MINUS, POINT, ZERO, LETTER_E = b"\t\r\n+-.0E"
NAN, INFINITY = (int.from_bytes(word, "little") for word in (b"NaN", b"Inf"))


@cache
def powers_of_ten() -> Array:
    """For each exponent e, (s, high, low) with s (high + low) = 10^(16 - e). The power of two s averts overflow."""
    rows = []
    for exponent in range(LOWEST_EXPONENT, HIGHEST_EXPONENT + 1):
        shift = -2 * exponent
        top = 10 ** max(16 - exponent, 0) << max(-shift, 0)
        bottom = 10 ** max(exponent - 16, 0) << max(shift, 0)
        high = top / bottom
        high_top, high_bottom = high.as_integer_ratio()
        rows.append((2.0**shift, high, (top * high_bottom - high_top * bottom) / (bottom * high_bottom)))
    return np.array(rows)


@inline
def _upper_half(x: float) -> float:
    return float_of((bits_of(x) + (1 << 26)) & -(1 << 27))


@routine
def _scaled(x: float, power: Floats) -> tuple[int, float]:
    """The nearest integer to x times a power of ten, and the remainder, by Dekker's exact product."""
    a, b = x * power[0], power[1]
    a1, b1 = _upper_half(a), _upper_half(b)
    product = a * b
    rest = ((a1 * b1 - product) + a1 * (b - b1) + (a - a1) * b1) + (a - a1) * (b - b1) + a * power[2]
    nearest = floor(rest + 0.5)
    return int(product) + int(nearest), rest - nearest


@routine
def _decimal(x: float, digits: int, powers: Floats) -> tuple[int, int]:
    """A positive x as an integer of 17 digits, of which `digits` are significant, and its decimal exponent."""
    exponent = int(floor(math.log10(x) + 1e-10))
    whole, rest = _scaled(x, powers + 3 * (exponent - LOWEST_EXPONENT))
    if whole < 10**16 + 4 and (whole < 10**16 or rest < -0.04):
        below, below_rest = _scaled(x, powers + 3 * (exponent - 1 - LOWEST_EXPONENT))
        if below < 10**17:
            exponent, whole, rest = exponent - 1, below, below_rest
    unit = 100
    if digits < FULL_PRECISION:
        unit = 1
        for _ in range(FULL_PRECISION - digits):
            unit *= 10
    rounded = (whole + unit // 2) // unit * unit
    # 15 digits are used where they name the same double, so that 0.1 is written as 0.1.
    half_gap = 0.499 * (x - float_of(bits_of(x) - 1)) / x * whole if x > 1e-300 else 0.0
    if digits < FULL_PRECISION or abs(whole - rounded + rest) < half_gap:
        whole = rounded
    return (whole // 10, exponent + 1) if whole >= 10**17 else (whole, exponent)


@routine
def _put_integer(out: Bytes, at: int, number: int, width: int) -> int:
    """Write at least `width` digits, and return the position after them."""
    count, limit = 1, 10
    while count < width or number >= limit:
        count, limit = count + 1, limit * 10
    left = np.uint64(number)
    for k in range(count):
        out[at + count - 1 - k] = ZERO + int(left % np.uint64(10))
        left //= np.uint64(10)
    return at + count


@routine
def put_number(out: Bytes, at: int, x: float, digits: int, powers: Floats) -> int:
    if x < 0:
        out[at] = MINUS
        at, x = at + 1, -x
    if not x < math.inf:
        for k in range(3):
            out[at + k] = ((INFINITY if x == x else NAN) >> 8 * k) & 255
        return at + 3
    whole, exponent = _decimal(x, digits, powers) if x > 0 else (0, 0)
    # The digits go one place to the right, which leaves room for the point.
    _put_integer(out, at + 1, whole // 10**9, 8)
    _put_integer(out, at + 9, whole % 10**9, 9)
    out[at + 18] = out[at + 19] = ZERO
    count = FULL_PRECISION
    while count > 1 and out[at + count] == ZERO:
        count -= 1
    if -3 <= exponent < 0:
        for k in range(count, 0, -1):
            out[at + k - exponent] = out[at + k]
        for k in range(1 - exponent):
            out[at + k] = POINT if k == 1 else ZERO
        return at + 1 + count - exponent
    fixed = 0 <= exponent <= count + 1
    before = exponent + 1 if fixed else 1
    for k in range(before):
        out[at + k] = out[at + k + 1]
    out[at + before], out[at + 20] = POINT, ZERO
    at += 1 + max(count, before + 1)
    if fixed:
        return at
    out[at], out[at + 1] = LETTER_E, MINUS if exponent < 0 else PLUS
    return _put_integer(out, at + 2, abs(exponent), 1)


@kernel
def write_lines(
    out: Bytes, values: Floats, nodes: int, draws: int, start: int, thin: int, digits: int, crlf: int, powers: Floats
) -> int:
    """A line of iteration, tab and value for each of (nodes, draws). Returns the number of bytes."""
    at = 0
    for node in range(nodes):
        for draw in range(draws):
            at = _put_integer(out, at, start + draw * thin, 1)
            out[at] = TAB
            at = put_number(out, at + 1, values[node * draws + draw], digits, powers)
            out[at], out[at + crlf] = CR, LF
            at += 1 + crlf
    return at

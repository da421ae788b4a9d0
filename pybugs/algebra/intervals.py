"""What is known of a node's values when it is made.

Each node carries an interval that holds all its values, which lets needless checks fold away. It says nothing of NaN.
The interval of a node that is WRITTEN holds the rounded values, and any other the exact ones: ilogit(40) is below 1.
"""

import math

from pybugs.algebra.store import (
    ABOVE_WRITTEN,
    ABS,
    BELOW_ONE,
    CONSTANT,
    DIVIDE,
    EXP,
    EXTREME,
    FIRST_FREE,
    FLOOR,
    HOLD,
    ILOGIT,
    INFINITE,
    LEAF,
    LINEAR,
    LOG,
    LOG1MEXP,
    LOOKUP,
    LUMPY,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    NOT_WHOLE,
    PACK,
    PHI,
    POWER,
    REQUIRE,
    RESCUE,
    SQRT,
    SQUARE,
    TAME,
    TINY,
    UNDEFINED,
    WHERE,
    WHOLE,
    WRITTEN,
    ZERO,
    Store,
)
from pybugs.native.jit import (
    Floats,
    Ints,
    floor,
    inline,
    routine,
)
from pybugs.native.maths import ilogit, log, positive_exp


@inline
def _times(a: float, b: float) -> float:
    if a == 0.0 or b == 0.0:
        return 0.0
    product = a * b
    return product if product != 0.0 else math.copysign(TINY, product)


@routine
def _product_range(alo: float, ahi: float, blo: float, bhi: float) -> tuple[float, float]:
    p, q, r, s = _times(alo, blo), _times(alo, bhi), _times(ahi, blo), _times(ahi, bhi)
    return min(min(p, q), min(r, s)), max(max(p, q), max(r, s))


@routine
def _monotone(op: int, x: float) -> float:
    if op == EXP:
        return max(positive_exp(x), TINY)
    if op == ILOGIT:
        return min(max(ilogit(x), TINY), BELOW_ONE)
    if op == FLOOR:
        return floor(x)
    return log(max(x, 0.0)) if op == LOG else math.sqrt(max(x, 0.0))


@routine
def _quotient_range(alo: float, ahi: float, blo: float, bhi: float) -> tuple[float, float]:
    """For a divisor that is not negative. These are true divisions, since 49 * (1 / 49) falls short of 1."""
    lo = alo / abs(blo) if alo < 0.0 else max(alo / bhi, TINY) if alo > 0.0 else 0.0
    hi = ahi / abs(blo) if ahi > 0.0 else min(ahi / bhi, -TINY) if ahi < 0.0 else 0.0
    return lo, hi


@inline
def _passed_on(g: Store, node: int) -> int:
    return (g.traits[node] & ~WRITTEN) | (LUMPY if g.op[node] == LEAF and g.whole[node] != NOT_WHOLE else 0)


@routine
def _traits(g: Store, op: int, n: int, args: Ints, weights: Floats) -> int:
    if op == CONSTANT:
        return 0 if abs(weights[0]) < math.inf else INFINITE if weights[0] == weights[0] else UNDEFINED
    traits = LUMPY if g.op_whole[op] == WHOLE or op in (WHERE, MINIMUM, MAXIMUM, ABS) else 0
    for k in range(n):
        traits |= _passed_on(g, int(args[k]))
    if op in (LINEAR, PACK) or n == 0:
        return traits
    if g.op_flat[op] and op not in (FLOOR, REQUIRE):
        return LUMPY  # which is all that a comparison passes on
    a, b = int(args[0]), int(args[n - 1])
    pole = b if op == DIVIDE else a
    at_zero = g.lo[pole] <= 0.0 <= g.hi[pole] and (_passed_on(g, pole) & LUMPY != 0 or pole == ZERO)
    if op == REQUIRE or (at_zero and (op in (LOG, DIVIDE, LOG1MEXP) or (op == POWER and g.lo[b] < 0.0))):
        traits |= INFINITE
    if op >= FIRST_FREE and traits & LUMPY and g.op_lo[op] == -math.inf:
        traits |= INFINITE
    if op == LOOKUP:
        size = g.start[b + 1] - g.start[b] if g.op[b] == PACK else math.inf
        traits |= 0 if g.whole[a] == WHOLE and g.lo[a] >= 1.0 and g.hi[a] <= size else UNDEFINED
    elif g.lo[a] < 0.0 and (op in (LOG, SQRT) or (op == POWER and g.whole[b] != WHOLE)):
        traits |= UNDEFINED
    return traits


@routine
def describe(g: Store, node: int, op: int, written: bool, n: int, args: Ints, weights: Floats) -> None:
    """Work out a new node's interval, its traits, and whether its values are whole numbers."""
    traits = _traits(g, op, n, args, weights) | (WRITTEN | ABOVE_WRITTEN if written else 0)
    lo, hi, whole = g.op_lo[op], g.op_hi[op], int(g.op_whole[op])
    a, b = (args[0], args[n - 1]) if n else (ZERO, ZERO)
    alo, ahi, blo, bhi = g.lo[a], g.hi[a], g.lo[b], g.hi[b]
    both = min(g.whole[a], g.whole[b])
    if op == CONSTANT:
        lo = hi = weights[0]
        whole = WHOLE if lo == floor(lo) else NOT_WHOLE
    elif op == LINEAR:
        lo, hi, whole = 0.0, 0.0, WHOLE
        for k in range(n):
            w, term = weights[k], args[k]
            lo += _times(w, g.lo[term] if w > 0 else g.hi[term])
            hi += _times(w, g.hi[term] if w > 0 else g.lo[term])
            whole = min(whole, g.whole[term]) if w == floor(w) else NOT_WHOLE
    elif op in (PACK, WHERE, RESCUE):
        lo, hi, whole = math.inf, -math.inf, WHOLE
        for k in range(0 if op == PACK else 1, n):
            lo, hi, whole = min(lo, g.lo[args[k]]), max(hi, g.hi[args[k]]), min(whole, g.whole[args[k]])
    elif op in (LOOKUP, HOLD):
        lo, hi, whole = blo, bhi, int(g.whole[b])
    elif op == MULTIPLY:
        lo, hi = _product_range(alo, ahi, blo, bhi)
        whole = both
    elif op == DIVIDE and blo >= 0.0 and bhi > 0.0:
        lo, hi = _quotient_range(alo, ahi, blo, bhi)
    elif op in (SQUARE, ABS):
        lo, hi, whole = max(0.0, max(alo, -ahi)), max(-alo, ahi), both
        if op == SQUARE:
            lo, hi = _times(lo, lo), _times(hi, hi)
    elif op == POWER and alo >= 0.0:
        lo = TINY if alo > 0.0 else 0.0
        hi = 1.0 if ahi <= 1.0 and blo >= 0.0 else math.inf
    elif op == MINIMUM:
        lo, hi, whole = min(alo, blo), min(ahi, bhi), both
    elif op == MAXIMUM:
        lo, hi, whole = max(alo, blo), max(ahi, bhi), both
    elif op in (EXP, ILOGIT, FLOOR, LOG, SQRT):
        lo, hi = _monotone(op, 0.0 if op == LOG and alo < EXTREME else alo), _monotone(op, ahi)
    if written or ((g.traits[a] | g.traits[b]) & INFINITE and op in (EXP, ILOGIT, PHI, DIVIDE, POWER)):
        # Limits that are only approached are reached, by rounding or at infinity.
        lo, hi = 0.0 if 0.0 < lo < EXTREME else lo, 0.0 if -EXTREME < hi < 0.0 else 1.0 if hi == BELOW_ONE else hi
    if op != CONSTANT and not lo <= hi:
        lo, hi = -math.inf, math.inf
    wild = op in (EXP, POWER) or (op == DIVIDE and blo < 1.0 / TAME)
    for k in range(n if op != LOG else 0):
        wild |= g.wild[args[k]] != 0
    g.lo[node], g.hi[node], g.whole[node], g.wild[node] = lo, hi, whole, wild and max(-lo, hi) > TAME
    g.traits[node] = traits

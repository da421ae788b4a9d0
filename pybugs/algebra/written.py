"""The rules for nodes that keep the rounding of the model's text. None changes a digit of a value."""

import math

from pybugs.algebra import store
from pybugs.algebra.shapes import absorbs, affine, is_count
from pybugs.algebra.store import (
    AS_WRITTEN,
    CONSTANT,
    DIVIDE,
    EXP,
    ILOGIT,
    LINEAR,
    LOG,
    MULTIPLY,
    ONE,
    POWER,
    SQRT,
    SQUARE,
    ZERO,
    Store,
    constant,
    operation,
    scaled_as_written,
    simplified,
    stored,
)
from pybugs.native.jit import Floats, Ints, routine


@routine
def sum_as_written(g: Store, n: int, args: Ints, weights: Floats) -> int:
    """Each product is rounded, and they are added from the left. A constant stays in its place, as a weight of ONE."""
    free = g.counters[store.EDGES]
    if free + n + 1 > g.counters[store.EDGE_ROOM]:
        g.counters[store.NEEDS] = store.ROOM
        return ONE
    terms, scales, count, offset = g.arg + free, g.weight + free, 0, 0.0
    for k in range(n):
        term, scale = int(args[k]), weights[k]
        if scale == 0.0 or term == ZERO:
            continue
        if g.op[term] == CONSTANT:
            term, scale = ONE, scale * g.lo[term]
            offset += scale
        if count == 1 and terms[0] == term and (term == ONE or scales[0] == -scale):
            scales[0] += scale
            count = int(scales[0] != 0.0)
        else:
            terms[count], scales[count] = term, scale
            count += 1
    if count == 0 or absorbs(g, offset, count, terms) or (count == 1 and terms[0] == ONE):
        return constant(g.handle, offset if count else 0.0)
    if count == 1 and scales[0] == 1.0:
        return terms[0]
    # The first two commute, and other rules expect a constant to come last.
    if count > 1 and terms[1] != ONE and (terms[0] == ONE or terms[0] > terms[1]):
        terms[0], terms[1], scales[0], scales[1] = terms[1], terms[0], scales[1], scales[0]
    return stored(g.handle, LINEAR + AS_WRITTEN, count, terms, scales)


@routine
def operation_as_written(g: Store, op: int, n: int, args: Ints, weights: Floats) -> int:
    """Where the text's own value would be lost to overflow or underflow, the fused form takes over."""
    h, a, b = g.handle, int(args[0]), int(args[n - 1])
    if op == MULTIPLY:
        if is_count(g, a) and is_count(g, b):
            return operation(h, op, a, b, -1, 0)
        if g.op[a] == CONSTANT or (g.op[b] != CONSTANT and a > b):
            return operation(h, op + AS_WRITTEN, b, a, -1, 0)
        if g.op[b] == CONSTANT and abs(g.lo[b]) < math.inf:
            return scaled_as_written(h, g.lo[b], a)
    if (op == MULTIPLY and a == b) or (op == POWER and g.op[b] == CONSTANT and g.lo[b] in (2.0, 0.5)):
        return operation(h, (SQRT if op == POWER and g.lo[b] == 0.5 else SQUARE) + AS_WRITTEN, a, -1, -1, 0)
    if op in (DIVIDE, POWER) and b == ONE:
        return a
    if op == POWER and b == ZERO:
        return ONE
    scale, inner, offset = affine(g, b)
    fuses = g.op[inner] == EXP and op == DIVIDE and a == inner and scale == offset == 1.0
    if op == LOG and (g.op[inner] == EXP or g.op[inner] == ILOGIT or g.op[inner] == store.PHI):
        fuses = (scale > 0.0 and offset >= 0.0 and (offset == 0.0 or g.op[inner] == EXP)) or offset == -scale > 0.0
    if not fuses:
        return stored(h, op + AS_WRITTEN, n, args, weights)
    held, fused = operation(h, store.HOLD, b, -1, -1, 0), simplified(h, op, n, args, weights, 0)
    plain = operation(h, op + AS_WRITTEN, held if op == LOG else a, -1 if op == LOG else held, -1, 0)
    return operation(h, store.RESCUE, b, plain, fused, 0)

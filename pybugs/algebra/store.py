"""The expression graph as flat arrays, and the kernel that adds a node unless an equal one exists.

A node is an operation and its arguments. Arguments are older than their users, so ids are in topological order.
Each node carries an interval that holds all its values, which lets needless checks fold away. It says nothing of NaN.
The interval of a node that is WRITTEN holds the rounded values, and any other the exact ones: ilogit(40) is below 1.
"""

import math
from typing import NamedTuple

from pybugs.native.jit import (
    Bytes,
    Floats,
    Ints,
    Longs,
    as_longs,
    bits_of,
    floor,
    inline,
    invoke,
    kernel,
    local_floats,
    local_ints,
    routine,
    shift_right,
    wrapping_multiply,
)
from pybugs.native.maths import ilogit, log, positive_exp

# The operations that rules know by name. Other primitives are numbered from FIRST_FREE as they are defined.
CONSTANT, LEAF, LINEAR, PACK, LOOKUP, MULTIPLY, DIVIDE, SQUARE, SQRT, POWER, EXP, LOG = range(12)
SOFTPLUS, ILOGIT, LOG1MEXP, LOGADDEXP, PHI, LOG_PHI, WHERE, REQUIRE, AT_MOST, LESS, EQUAL = range(12, 23)
MINIMUM, MAXIMUM, ABS, FLOOR, HOLD, RESCUE, FIRST_FREE = range(23, 30)
AS_WRITTEN = 256  # added to an operation, this asks for a node that is WRITTEN

ZERO, ONE = 0, 1  # the first two nodes. A LINEAR node's constant is the weight of ONE, its last argument.
NODES, EDGES, NODE_ROOM, EDGE_ROOM, NEEDS = range(5)  # the counters
ROOM = -1  # in NEEDS, which otherwise holds an operation whose kernel must be loaded
NOT_WHOLE, MAYBE_WHOLE, WHOLE = range(3)
FOLDS, KEPT, RANDOM = range(3)  # a KEPT operation is shared but never evaluated here; a RANDOM one is not shared
TINY, TAME = 5e-324, 1e8
EXTREME = 1e-300  # below this, a number has underflowed or is about to
BELOW_ONE = 1.0 - 2.0**-53

# A node's traits. All but the first pass to the nodes that use it.
WRITTEN = 1  # it is rounded as the model's text says, and no rule that would change its last digit applies
ABOVE_WRITTEN = 2
LUMPY = 4  # it can take one exact value, such as 0, with a probability above zero
INFINITE = 8  # with such a probability it can be exactly infinite, as the log of a switch is
UNDEFINED = 16  # it can be NaN, as the root of a difference can
IRREGULAR = INFINITE | UNDEFINED


class Store(NamedTuple):
    handle: int  # the address of these words
    insert_at: int
    simplify_at: int
    counters: Longs
    op: Bytes
    whole: Bytes
    wild: Bytes  # it can be exponentially large, and so swamp whatever it is added to
    traits: Bytes
    start: Ints
    depth: Ints
    digest: Ints
    seen: Ints  # scratch, all zero between calls
    relaxed: Ints  # 1 more than the node that takes its place in densities, or 0 until that is known
    lo: Floats  # also the value of a constant
    hi: Floats
    arg: Ints
    weight: Floats
    table: Ints  # twice NODE_ROOM entries; 0 is empty
    kernels: Longs
    treatment: Bytes
    op_whole: Bytes
    op_flat: Bytes
    op_lo: Floats
    op_hi: Floats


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
def can_cancel(g: Store, node: int) -> bool:
    """Whether a node is a sum such as 1 - z or max(a, b) - a, which is often exactly 0 if left whole."""
    adds = takes = False
    for edge in range(g.start[node], g.start[node + 1] if g.op[node] == LINEAR and g.traits[node] & LUMPY else 0):
        adds, takes = adds or g.weight[edge] > 0.0, takes or g.weight[edge] < 0.0
    return adds and takes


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
def _describe(g: Store, node: int, op: int, written: bool, n: int, args: Ints, weights: Floats) -> None:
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


@inline
def _mix(digest: int, bits: int) -> int:
    mixed = wrapping_multiply(digest ^ bits, 0x2545F4914F6CDD1D)
    return mixed ^ shift_right(mixed, 32)


@inline
def request_of(g: Store, node: int) -> int:
    """The node's operation, as it was asked for."""
    return g.op[node] + (AS_WRITTEN if g.traits[node] & WRITTEN else 0)


@inline
def _matches(g: Store, node: int, request: int, n: int, args: Ints, weights: Floats) -> bool:
    first, op = g.start[node], g.op[node]
    if request_of(g, node) != request or g.start[node + 1] - first != n:
        return False
    for k in range(n):
        if g.arg[first + k] != args[k] or (op == LINEAR and g.weight[first + k] != weights[k]):
            return False
    return op != CONSTANT or bits_of(g.lo[node]) == bits_of(weights[0])


@kernel
def insert(g: Store, request: int, n: int, args: Ints, weights: Floats) -> int:
    """When there is no room this notes the need and returns ONE. Python then grows the arrays and starts again."""
    op = request & (AS_WRITTEN - 1)
    if op == CONSTANT and weights[0] == 0.0:
        return ZERO
    digest = _mix(request, bits_of(weights[0]) if op == CONSTANT else n)
    for k in range(n):
        digest = _mix(_mix(digest, args[k]), bits_of(weights[k]) if op == LINEAR else 0)
    digest = _mix(digest, 0) & 0x7FFFFFFF
    mask = 2 * g.counters[NODE_ROOM] - 1
    at = digest & mask
    while g.table[at]:
        if g.digest[g.table[at]] == digest and _matches(g, g.table[at], request, n, args, weights):
            return g.table[at]
        at = (at + 1) & mask
    node, first = g.counters[NODES], g.counters[EDGES]
    if node + 2 > g.counters[NODE_ROOM] or first + n > g.counters[EDGE_ROOM]:
        g.counters[NEEDS] = ROOM
        return ONE
    _describe(g, node, op, request != op, n, args, weights)
    depth = 0
    for k in range(n):
        depth = max(depth, g.depth[args[k]] + 1)
        g.arg[first + k] = args[k]
        g.weight[first + k] = weights[k] if op == LINEAR else 1.0
    g.op[node], g.depth[node], g.digest[node], g.start[node + 1] = op, depth, digest, first + n
    g.counters[NODES], g.counters[EDGES] = node + 1, first + n
    if g.treatment[op] != RANDOM:
        g.table[at] = node
    return node


@kernel
def rehash(g: Store) -> int:
    mask = 2 * g.counters[NODE_ROOM] - 1
    for node in range(1, g.counters[NODES]):
        if g.op[node] != LEAF and g.treatment[g.op[node]] != RANDOM:
            at = g.digest[node] & mask
            while g.table[at]:
                at = (at + 1) & mask
            g.table[at] = node
    return 0


# These reach `insert` and `simplify` by address, so that each is compiled once and the rules can recurse.
# `h` is a store's handle, and `nesting` counts the rules under way.


@routine
def stored(h: int, op: int, n: int, args: Ints, weights: Floats) -> int:
    return invoke(as_longs(h)[1], (h, op, n, args, weights))


@routine
def simplified(h: int, op: int, n: int, args: Ints, weights: Floats, nesting: int) -> int:
    return invoke(as_longs(h)[2], (h, op, n, args, weights, nesting))


@routine
def constant(h: int, value: float) -> int:
    weights = local_floats(1)
    weights[0] = value
    return stored(h, CONSTANT, 0, local_ints(1), weights)


@routine
def operation(h: int, op: int, a: int, b: int, c: int, nesting: int) -> int:
    """Arguments that the operation lacks are -1."""
    args = local_ints(3)
    args[0], args[1], args[2] = a, b, c
    return simplified(h, op, 1 + (b >= 0) + (c >= 0), args, local_floats(1), nesting)


@routine
def scaled_as_written(h: int, weight: float, a: int) -> int:
    args, weights = local_ints(1), local_floats(1)
    args[0], weights[0] = a, weight
    return simplified(h, LINEAR + AS_WRITTEN, 1, args, weights, 0)


@routine
def combination(h: int, wa: float, a: int, wb: float, b: int) -> int:
    args, weights = local_ints(2), local_floats(2)
    args[0], args[1], weights[0], weights[1] = a, b, wa, wb
    return simplified(h, LINEAR, 2, args, weights, 0)

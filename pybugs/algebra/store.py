"""The expression graph as flat arrays, and the ways in which kernels add nodes to it.

A node is an operation and its arguments. Arguments are older than their users, so ids are in topological order.
"""

from typing import NamedTuple

from pybugs.native.jit import (
    Bytes,
    Floats,
    Ints,
    Longs,
    as_longs,
    inline,
    invoke,
    local_floats,
    local_ints,
    routine,
)

# The operations that rules know by name. Other primitives are numbered from FIRST_FREE as they are defined.
CONSTANT, LEAF, LINEAR, PACK, LOOKUP, MULTIPLY, DIVIDE, SQUARE, SQRT, POWER, EXP, LOG = range(12)
SOFTPLUS, ILOGIT, LOG1MEXP, LOGADDEXP, PHI, LOG_PHI, WHERE, REQUIRE, AT_MOST, LESS, EQUAL = range(12, 23)
MINIMUM, MAXIMUM, ABS, FLOOR, HOLD, RESCUE, FIRST_FREE = range(23, 30)
AS_WRITTEN = 256  # added to an operation, this asks for a node that is WRITTEN

ZERO, ONE = 0, 1  # the first two nodes. A LINEAR node's constant is the weight of ONE, its last argument.
NODES, EDGES, NODE_ROOM, EDGE_ROOM, NEEDS, PLACES, NODE_BITS, COUNTERS = range(8)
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
    relaxed: Ints  # 1 more than the node that takes its place in densities, or 0 until that is known
    lo: Floats  # also the value of a constant
    hi: Floats
    arg: Ints
    weight: Floats
    seen: Ints  # scratch, all zero between calls
    table: Ints  # of so many PLACES, each 0 or else a node in its NODE_BITS and some of its digest in the others
    kernels: Longs
    treatment: Bytes
    op_whole: Bytes
    op_flat: Bytes
    op_lo: Floats
    op_hi: Floats


@inline
def request_of(g: Store, node: int) -> int:
    """The node's operation, as it was asked for."""
    return g.op[node] + (AS_WRITTEN if g.traits[node] & WRITTEN else 0)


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

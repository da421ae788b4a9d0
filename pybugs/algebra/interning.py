"""Adds a node to the graph unless an equal one exists."""

from pybugs.algebra.intervals import describe
from pybugs.algebra.store import (
    AS_WRITTEN,
    CONSTANT,
    EDGE_ROOM,
    EDGES,
    LEAF,
    LINEAR,
    NEEDS,
    NODE_ROOM,
    NODES,
    ONE,
    RANDOM,
    ROOM,
    ZERO,
    Store,
    request_of,
)
from pybugs.native.jit import (
    Floats,
    Ints,
    bits_of,
    inline,
    kernel,
    shift_right,
    wrapping_multiply,
)


@inline
def _mix(digest: int, bits: int) -> int:
    mixed = wrapping_multiply(digest ^ bits, 0x2545F4914F6CDD1D)
    return mixed ^ shift_right(mixed, 32)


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
    # Functions of neighbouring nodes get neighbouring places, so a large plate seldom waits for main memory.
    near = args[0] & 7 if 0 < n <= 2 else 0
    for k in range(n):
        digest = _mix(_mix(digest, args[k] - (0 if k else near)), bits_of(weights[k]) if op == LINEAR else 0)
    digest = (_mix(digest, 0) + near) & 0x7FFFFFFF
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
    describe(g, node, op, request != op, n, args, weights)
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

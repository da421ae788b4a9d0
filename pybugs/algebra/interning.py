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
    NODE_BITS,
    NODE_ROOM,
    NODES,
    ONE,
    PLACES,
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
def _digest(g: Store, request: int, n: int, args: Ints, weights: Floats) -> tuple[int, int]:
    """The place in the table at which to start looking, and the bits that stand there beside the node."""
    op = request & (AS_WRITTEN - 1)
    digest = _mix(request, bits_of(weights[0]) if op == CONSTANT else n)
    # Functions of neighbouring nodes get neighbouring places, so a large plate seldom waits for main memory.
    near = args[0] & 7 if 0 < n <= 2 else 0
    for k in range(n):
        digest = _mix(_mix(digest, args[k] - (0 if k else near)), bits_of(weights[k]) if op == LINEAR else 0)
    digest = _mix(digest, 0)
    place = ((digest & 0x7FFFFFFF) * (g.counters[PLACES] - 8) >> 31) + near
    return place, (shift_right(digest, 33) ^ (near << 28)) & ~g.counters[NODE_BITS]


@inline
def _after(g: Store, place: int) -> int:
    return place + 1 if place + 1 < g.counters[PLACES] else 0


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
    at, tag = _digest(g, request, n, args, weights)
    while g.table[at]:
        node = g.table[at] ^ tag
        if node <= g.counters[NODE_BITS] and _matches(g, node, request, n, args, weights):
            return node
        at = _after(g, at)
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
    g.op[node], g.depth[node], g.start[node + 1] = op, depth, first + n
    g.counters[NODES], g.counters[EDGES] = node + 1, first + n
    if g.treatment[op] != RANDOM:
        g.table[at] = node | tag
    return node


@kernel
def rehash(g: Store, first: int, end: int) -> int:
    """Enter some nodes in the table."""
    for node in range(first, end):
        if g.op[node] != LEAF and g.treatment[g.op[node]] != RANDOM:
            edge = g.start[node]
            weights = g.lo + node if g.op[node] == CONSTANT else g.weight + edge
            at, tag = _digest(g, request_of(g, node), g.start[node + 1] - edge, g.arg + edge, weights)
            while g.table[at]:
                at = _after(g, at)
            g.table[at] = node | tag
    return 0

"""Kernels that walk the expression graph. `Graph` is their interface."""

from pybugs.algebra import store
from pybugs.algebra.shapes import can_cancel
from pybugs.algebra.store import Store, request_of, simplified
from pybugs.native.jit import Bytes, Floats, Ints, inline, kernel, local_floats, local_ints

UNSEEN, OPEN = -1, -2


@kernel
def add_rows(g: Store, request: int, count: int, starts: Ints, args: Ints, weights: Floats, out: Ints) -> int:
    op = request & (store.AS_WRITTEN - 1)
    for row in range(count):
        first = starts[row]
        own = weights + (first if op == store.LINEAR else row if op == store.CONSTANT else 0)
        out[row] = simplified(g.handle, request, starts[row + 1] - first, args + first, own, 0)
        if g.counters[store.NEEDS]:
            break
    return 0


@kernel
def add_running(g: Store, request: int, count: int, width: int, terms: Ints, out: Ints) -> int:
    """Each total is the one before it in its row, plus one term."""
    args, weights = local_ints(2), local_floats(2)
    weights[0] = weights[1] = 1.0
    for k in range(count):
        args[0], args[1] = out[k - 1] if k % width else store.ZERO, terms[k]
        out[k] = simplified(g.handle, request, 2, args, weights, 0)
        if g.counters[store.NEEDS]:
            break
    return 0


@kernel
def rewrite(
    g: Store, count: int, roots: Ints, out: Ints, image: Ints, linked: int, link: Ints, stack: Ints, args: Ints
) -> int:
    """Depth first, with pairs of node and next argument on the stack. On a cycle, returns the stack's height."""
    for row in range(count):
        height = 0
        if image[roots[row]] == UNSEEN:
            stack[0], stack[1], height = roots[row], 0, 1
        while height:
            node, done = stack[2 * height - 2], stack[2 * height - 1]
            image[node] = OPEN
            first = g.start[node]
            follows = linked != 0 and link[node] >= 0
            width = 1 if follows else g.start[node + 1] - first
            if done < width:
                below = link[node] if follows else g.arg[first + done]
                stack[2 * height - 1] = done + 1
                if image[below] < 0:
                    stack[2 * height], stack[2 * height + 1] = below, 0
                    height += 1
                    if image[below] == OPEN:
                        return height
                continue
            height -= 1
            if follows:
                image[node] = image[link[node]]
                continue
            changed = False
            for k in range(width):
                args[k] = image[g.arg[first + k]]
                changed |= args[k] != g.arg[first + k]
            request = request_of(g, node)
            image[node] = simplified(g.handle, request, width, args, g.weight + first, 0) if changed else node
            if g.counters[store.NEEDS]:
                return 0
        out[row] = image[roots[row]]
    return 0


@inline
def _relaxed(g: Store, node: int) -> int:
    """-1 until it is known."""
    return g.relaxed[node] - 1 if g.traits[node] & store.ABOVE_WRITTEN else node


@inline
def _kept(g: Store, op: int, first: int, width: int) -> int:
    """How many of an operation's first arguments stay as written."""
    if op == store.SQRT or (op == store.POWER and g.whole[g.arg[first + 1]] != store.WHOLE):
        return 1 if g.traits[g.arg[first]] & store.LUMPY and g.lo[g.arg[first]] < 0.0 else 0
    if g.op_flat[op]:
        return width
    return 2 if op == store.RESCUE else 1 if op in (store.WHERE, store.LOOKUP) else 0


@kernel
def relax(g: Store, count: int, roots: Ints, out: Ints, stack: Ints, args: Ints) -> int:
    """Apply all the rules to what was kept as written, except where it decides a jump or can cancel to 0."""
    for row in range(count):
        stack[0], stack[1], height = roots[row], 0, 1 if _relaxed(g, roots[row]) < 0 else 0
        while height:
            node, done = stack[2 * height - 2], stack[2 * height - 1]
            op, first = int(g.op[node]), g.start[node]
            width = g.start[node + 1] - first
            kept = _kept(g, op, first, width)
            done = max(done, kept)
            if done < width:
                stack[2 * height - 1] = done + 1
                if _relaxed(g, g.arg[first + done]) < 0:
                    stack[2 * height], stack[2 * height + 1] = g.arg[first + done], 0
                    height += 1
                continue
            for k in range(width):
                args[k] = g.arg[first + k] if k < kept else _relaxed(g, g.arg[first + k])
            request = request_of(g, node) if can_cancel(g, node) else op
            image = args[2] if op == store.RESCUE else simplified(g.handle, request, width, args, g.weight + first, 0)
            if g.counters[store.NEEDS]:
                return 0
            g.relaxed[node], height = image + 1, height - 1
        out[row] = _relaxed(g, roots[row])
    return 0


@kernel
def reach(g: Store, reached: Bytes) -> int:
    """Mark all below the marked nodes."""
    for node in range(g.counters[store.NODES] - 1, -1, -1):
        if reached[node]:
            for edge in range(g.start[node], g.start[node + 1]):
                reached[g.arg[edge]] = 1
    return 0


@kernel
def list_marked(size: int, marked: Bytes, nodes: Ints) -> int:
    """`nodes` needs one place to spare."""
    count = 0
    for node in range(size):
        nodes[count] = node
        count += marked[node] != 0
    return 0


@kernel
def keep_above(g: Store, marked: Bytes, sources: Bytes) -> int:
    """Unmark the nodes that are not at or above a source. All below a marked node must be marked."""
    for node in range(g.counters[store.NODES]):
        if marked[node] and not sources[node]:
            above = 0
            for edge in range(g.start[node], g.start[node + 1]):
                above |= marked[g.arg[edge]]
            marked[node] = above
    return 0


@kernel
def raise_labels(g: Store, count: int, cone: Ints, label: Ints) -> int:
    for k in range(count):
        node = cone[k]
        best = label[node]
        for edge in range(g.start[node], g.start[node + 1]):
            best = max(best, label[g.arg[edge]])
        label[node] = best
    return 0


@kernel
def find_targets(
    g: Store,
    count: int,
    roots: Ints,
    position: Ints,
    is_target: Bytes,
    stamps: Ints,
    stack: Ints,
    starts: Ints,
    found: Ints,
    room: int,
    steps: int,
) -> int:
    """Returns the number of pairs, of which only the first `room` are kept, or -1 when the steps run out."""
    total = 0
    for row in range(count):
        starts[row] = total
        stack[0], height = roots[row], 1
        while height:
            height -= 1
            node = stack[height]
            if is_target[node]:
                if total < room:
                    found[total] = position[node]
                total += 1
            steps -= 1 + g.start[node + 1] - g.start[node]
            for edge in range(g.start[node], g.start[node + 1]):
                below = g.arg[edge]
                if position[below] >= 0 and stamps[below] <= row:
                    stamps[below], stack[height] = row + 1, below
                    height += 1
        if steps < 0:
            return -1
    starts[count] = total
    return total

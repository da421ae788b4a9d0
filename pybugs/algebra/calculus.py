"""Reverse accumulation: gradients, and the reading of expressions as linear in their parts.

Both push a multiplier down from the roots. A gradient passes through every smooth operation; a linear reading passes
only through sums, and through products with something that does not vary.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pybugs.algebra import store
from pybugs.algebra.expr import Expr, as_expr
from pybugs.algebra.graph import Graph, Nodes, Operations, as_nodes, listed, spans
from pybugs.algebra.shapes import can_cancel
from pybugs.algebra.storage import LARGE, untouched
from pybugs.algebra.store import ONE, ZERO, Store, operation, simplified
from pybugs.native.jit import Bytes, Floats, Ints, Longs, kernel, routine
from pybugs.system.records import read_only

IDLE, VARIES, STOPS = range(3)
MOST_PARTIALS = 4
DEEPEST = 1 << 30
HEAVIEST_OPENED = 1e6  # 1e20 * (1 - z) is 0 when z is 1, but its two terms would swamp all others
WIDEST_SHARED = 400  # terms of a sum, and users of it
# A big sum is differentiated in pieces to save memory, unless it is deep and the pieces would share much work.
MOST_ROOTS_AT_ONCE, SHALLOW = 200_000, 20


@read_only
class Summands:
    """Row `rows[k]` holds `weights[k] * factors[k] * atoms[k]`. What does not vary is a multiple of the atom ONE."""

    graph: Graph
    rows: Nodes
    atoms: Nodes
    weights: NDArray[np.float64]
    factors: Nodes

    def __getitem__(self, index: Any) -> "Summands":
        return Summands(self.graph, self.rows[index], self.atoms[index], self.weights[index], self.factors[index])

    @property
    def coefficients(self) -> Expr:
        return Expr.of(self.graph, self.factors) * self.weights


class Work(NamedTuple):
    """Each waiting node heads a list of what has been pushed to it."""

    role: Bytes
    partial_row: Ints  # from 1, or 0 for a node that has no partials
    partials: Ints
    head: Ints
    following: Ints
    weights: Floats
    factors: Ints
    heap: Longs  # heap[0] is its size
    used: Longs  # how many entries, and the first of a list of those that are free again


class Found(NamedTuple):
    room: int
    rows: Ints
    atoms: Ints
    weights: Floats
    factors: Ints


@routine
def _push(work: Work, depth: int, node: int, weight: float, factor: int) -> None:
    latest = work.head[node]
    if latest and work.factors[latest] == factor:
        work.weights[latest] += weight
        return
    entry = work.used[1]
    if entry:
        work.used[1] = work.following[entry]
    else:
        entry = work.used[0] = work.used[0] + 1
    work.following[entry], work.weights[entry], work.factors[entry], work.head[node] = latest, weight, factor, entry
    if not latest:
        # Deepest first, then by age, so that new nodes come in the order of those that they derive from.
        heap, key = work.heap, ((DEEPEST - depth) << 32) | node
        at = heap[0] = heap[0] + 1
        while at > 1 and heap[at // 2] > key:
            heap[at], at = heap[at // 2], at // 2
        heap[at] = key


@routine
def _pop(heap: Longs) -> int:
    node, key = heap[1] & 0xFFFFFFFF, heap[heap[0]]
    size = heap[0] = heap[0] - 1
    at = 1
    while 2 * at <= size:
        child = 2 * at + (2 * at < size and heap[2 * at + 1] < heap[2 * at])
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key
    return node


@routine
def _send(g: Store, work: Work, node: int, weight: float, factor: int, times: int, offsets: int) -> None:
    if work.role[node] == IDLE:
        if not offsets:
            return
        node, times = ONE, node
    if times != ONE:
        factor = times if factor == ONE else operation(g.handle, store.MULTIPLY, factor, times, -1, 0)
    if g.op[factor] == store.CONSTANT and abs(g.lo[factor]) < np.inf:
        weight, factor = weight * g.lo[factor], ONE
    elif g.op[factor] == store.LINEAR and g.start[factor + 1] - g.start[factor] == 1:
        weight, factor = weight * g.weight[g.start[factor]], int(g.arg[g.start[factor]])
    if weight != 0.0:
        _push(work, g.depth[node], node, weight, factor)


@kernel
def _accumulate(
    g: Store,
    work: Work,
    count: int,
    roots: Ints,
    seeds: Floats,
    per_row: int,
    offsets: int,
    args: Ints,
    scales: Floats,
    found: Found,
) -> int:
    """Returns the number of parts, of which as many are kept as there is room for."""
    total = 0
    for row in range(count):
        work.used[0] = work.used[1] = 0
        for k in range(row * per_row, (row + 1) * per_row):
            _send(g, work, int(roots[k]), seeds[k], ONE, ONE, offsets)
        while work.heap[0]:
            node = _pop(work.heap)
            entry = first_entry = last_entry = work.head[node]
            weight, factor = work.weights[entry], int(work.factors[entry])
            work.head[node], heaviest = 0, abs(weight)
            if work.following[entry]:
                width, at = 0, entry
                while at:
                    width, heaviest, at = width + 1, max(heaviest, abs(work.weights[at])), work.following[at]
                for k in range(width - 1, -1, -1):
                    args[k], scales[k] = work.factors[entry], work.weights[entry]
                    last_entry, entry = entry, work.following[entry]
                weight, factor = 1.0, simplified(g.handle, store.LINEAR, width, args, scales, 0)
            work.following[last_entry], work.used[1] = work.used[1], first_entry
            first, partial_row = g.start[node], work.partial_row[node] - 1
            if weight == 0.0 or factor == ZERO:
                continue
            fragile = heaviest > HEAVIEST_OPENED and g.whole[node] == store.WHOLE and can_cancel(g, node)
            if work.role[node] == VARIES and not fragile and (g.op[node] == store.LINEAR or partial_row >= 0):
                for edge in range(first, g.start[node + 1]):
                    times = work.partials[MOST_PARTIALS * partial_row + edge - first] if partial_row >= 0 else ONE
                    if times != ZERO:
                        _send(g, work, int(g.arg[edge]), weight * g.weight[edge], factor, int(times), offsets)
            else:
                if total < found.room:
                    found.atoms[total], found.weights[total], found.factors[total] = node, weight, factor
                    if row:
                        found.rows[total] = row
                total += 1
        if g.counters[store.NEEDS]:
            break
    return total


@kernel
def _edges_of(g: Store, size: int, marked: Bytes) -> int:
    count = 0
    for node in range(size):
        count += (g.start[node + 1] - g.start[node]) * (marked[node] != 0)
    return count


class _Reverse:
    """`role` starts as marks for the nodes that vary."""

    def __init__(self, graph: Graph, roots: ArrayLike, leaves: ArrayLike | None) -> None:
        self.graph, self.roots = graph, as_nodes(roots)
        if leaves is None:
            self.role = graph.below(self.roots) & (graph.op[: len(graph)] != store.CONSTANT)
        else:
            self.role = graph.between(self.roots, leaves)
        self.passed: list[tuple[Nodes, Nodes]] = []

    def varying(self, op: int) -> Nodes:
        return listed(self.role & (self.graph.op[: self.role.size] == op))

    def passing(self, nodes: Nodes, partials: list[Any]) -> None:
        table = np.zeros((nodes.size, MOST_PARTIALS), np.int32)
        for k, partial in enumerate(partials):
            table[:, k] = partial
        self.passed.append((nodes, table))

    def run(self, seeds: ArrayLike | None, offsets: bool) -> Summands:
        """With seeds the roots are one weighted sum, and without them each is a row."""
        graph, roots, size = self.graph, self.roots, self.role.size
        partial_row, partials = untouched(size, np.int32), np.zeros((0, MOST_PARTIALS), np.int32)
        if self.passed:
            nodes, partials = (np.concatenate(column) for column in zip(*self.passed, strict=True))
            partial_row[nodes] = np.arange(1, nodes.size + 1)
        varying, pushes = int(np.count_nonzero(self.role)), _edges_of(graph.store, size, self.role) + roots.size + 2
        rows, per_row = (roots.size, 1) if seeds is None else (1, roots.size)
        seeds = np.ascontiguousarray(np.broadcast_to(1.0 if seeds is None else seeds, roots.size), np.float64)
        room = varying + 1 if rows == 1 else pushes
        while True:
            lists = untouched(size, np.int32), *(_blank(pushes, kind) for kind in (np.int32, np.float64, np.int32))
            heap, used = untouched(varying + 3, np.int64), np.zeros(2, np.int64)
            columns = untouched(room, np.int32), *(_blank(room, kind) for kind in (np.int32, np.float64, np.int32))
            work: list[Any] = [self.role, partial_row, partials, *lists, heap, used]
            found: list[Any] = [room, *columns]
            scratch = _blank(pushes, np.int32), _blank(pushes, np.float64)
            total = graph.attempt(
                _accumulate, Work(*work), rows, roots, seeds, per_row, offsets, *scratch, Found(*found)
            )
            if total is not None and total <= room:
                return Summands(graph, *(x[:total] if total > LARGE else x[:total].copy() for x in columns))
            room = max(room, total or 0)


def _blank(size: int, dtype: DTypeLike) -> NDArray[Any]:
    return np.empty(size, dtype) if size <= LARGE else untouched(size, dtype)


def _may_be_infinite(graph: Graph, nodes: Nodes) -> NDArray[np.bool_]:
    """Sums and products of smooth functions are finite. Most of what remains is the log of an exact zero."""
    cone = graph.cone(nodes)
    ops, first = graph.op[cone], graph.argument(cone, 0)
    poles = (ops == store.REQUIRE) | ((ops == store.CONSTANT) & np.isinf(graph.lo[cone])) | (ops == store.DIVIDE)
    poles |= ((ops == store.LOG) & (graph.lo[first] <= 0)) | ((ops == store.LOG1MEXP) & (graph.hi[first] >= 0))
    return graph.highest(cone, cone[poles | (ops >= store.FIRST_FREE)], 0)[nodes] == 0


def _distributes(graph: Graph, factor: Nodes, other: Nodes, discrete: bool) -> NDArray[np.bool_]:
    """(1 - z) * f is 0 when z is 1, but f - z * f is not if f is infinite or NaN. A huge f cancels as badly."""
    irregular = graph.traits[factor] & store.IRREGULAR > 0
    if discrete:
        return (graph.op[other] == store.LEAF) | ~(
            irregular | _may_be_infinite(graph, factor) | (graph.wild[factor] > 0)
        )
    opens = np.isin(graph.op[other], (store.LINEAR, store.MULTIPLY, store.DIVIDE))
    vanishes = (graph.traits[other] & store.LUMPY > 0) & (graph.lo[other] <= 0) & (graph.hi[other] >= 0)
    return ~(irregular & opens & vanishes)


def _much_shared(graph: Graph, cone: Nodes) -> Nodes:
    """Long sums with many users, such as the mean in u[i] - mean(u[]). Opened for each, they would fill the memory."""
    widths = graph.widths(cone)
    wide = cone[(widths > WIDEST_SHARED) & (graph.op[cone] == store.LINEAR)]
    if not wide.size:
        return wide
    narrow = cone[widths <= WIDEST_SHARED]
    below = graph.arg[spans(graph.start[narrow], graph.widths(narrow))]
    direct = np.bincount(below, minlength=len(graph))
    users = np.bincount(below, np.maximum(direct[narrow], 1).repeat(graph.widths(narrow)), len(graph))
    return wide[users[wide] > WIDEST_SHARED]


def linear_parts(
    graph: Graph,
    roots: ArrayLike,
    leaves: ArrayLike | None,
    seeds: ArrayLike | None = None,
    offsets: bool = False,
    stops: ArrayLike = (),
) -> Summands:
    """Each root, or their sum with weights `seeds`, as atoms that depend on the leaves times factors that do not.

    With `leaves` None, only sums are opened. `stops` are kept as atoms, as is a long sum that many
    roots share.
    """
    reverse = _Reverse(graph, roots, leaves)
    role = reverse.role
    if leaves is not None:
        products, quotients = reverse.varying(store.MULTIPLY), reverse.varying(store.DIVIDE)
        if products.size:
            a, b = graph.argument(products, 0), graph.argument(products, 1)
            scaled = role[a] != role[b]
            factor, other = np.where(role[a], b, a), np.where(role[a], a, b)
            scaled &= _distributes(graph, factor, other, bool(graph.whole[as_nodes(leaves)].any()))
            reverse.passing(products[scaled], [(b * role[a])[scaled], (a * role[b])[scaled]])
        if quotients.size and (quotients := quotients[role[graph.argument(quotients, 1)] == IDLE]).size:
            reverse.passing(quotients, [(1 / Expr.of(graph, graph.argument(quotients, 1))).nodes(graph)])
    if seeds is None and reverse.roots.size > WIDEST_SHARED:
        role[_much_shared(graph, listed(role))] = STOPS
    role[as_nodes(stops)] = STOPS * (role[as_nodes(stops)] > IDLE)
    return reverse.run(seeds, offsets)


def rough_nodes(graph: Graph, cone: Nodes, jumps: bool) -> Nodes:
    """The nodes of a cone whose derivatives are not known and, if asked, those that jump."""
    ops = graph.op[cone]
    smooth = np.ones(256, bool)
    for op in np.flatnonzero(np.bincount(ops, minlength=store.PACK)[store.PACK :]) + store.PACK:
        primitive = Operations.primitives.get(int(op))
        smooth[op] = _has_partials(primitive) or bool(primitive and primitive.flat and not jumps)
    smooth[store.FLOOR] = False
    rough = [graph.argument(cone[(ops == store.WHERE) & jumps], 0), cone[~smooth[ops]]]
    for op in np.flatnonzero(smooth[store.FIRST_FREE :] & (np.bincount(ops, minlength=256)[store.FIRST_FREE :] > 0)):
        nodes = cone[ops == op + store.FIRST_FREE]
        if _has_partials(Operations.primitives[int(op) + store.FIRST_FREE]):
            rough += [
                graph.argument(nodes, k) for k, partial in enumerate(_partials(graph, nodes[:1])) if partial is None
            ]
    return np.concatenate(rough)


def _has_partials(primitive: Any) -> bool:
    return bool(primitive and primitive.partials and not primitive.fills and len(primitive.operands) <= MOST_PARTIALS)


def _partials(graph: Graph, nodes: Nodes) -> Any:
    primitive = Operations.primitives[graph.op[nodes[0]]]
    arguments = [Expr.of(graph, graph.argument(nodes, k)) for k in range(len(primitive.operands))]
    return primitive.partials(Expr.of(graph, nodes), *arguments)


def gradient(graph: Graph, roots: Nodes, weights: ArrayLike, leaves: Nodes) -> Nodes:
    """The derivatives of a weighted sum. Nothing passes through a rough node."""
    if roots.size > MOST_ROOTS_AT_ONCE and graph.depth[roots].max() < SHALLOW:
        pieces = np.array_split(np.arange(roots.size), 1 + roots.size // MOST_ROOTS_AT_ONCE)
        slopes = [gradient(graph, roots[k], np.broadcast_to(weights, roots.shape)[k], leaves) for k in pieces]
        return Expr.of(graph, slopes).sum(0).nodes(graph)
    reverse = _Reverse(graph, roots, leaves)
    varying = listed(reverse.role)
    ops = graph.op[varying]
    for op in np.flatnonzero(np.bincount(ops)):
        primitive = Operations.primitives.get(int(op))
        if primitive and _has_partials(primitive):
            nodes = varying[ops == op]
            needed = [reverse.role[graph.argument(nodes, k)].any() for k in range(len(primitive.operands))]
            partials = zip(_partials(graph, nodes), needed, strict=True)
            reverse.passing(nodes, [as_expr(p).nodes(graph) if use and p is not None else ZERO for p, use in partials])
    del varying, ops
    parts = reverse.run(weights, offsets=False)
    parts = parts[graph.op[parts.atoms] == store.LEAF]
    result = untouched(reverse.role.size, np.int32)
    result[parts.atoms] = parts.coefficients.nodes(graph)
    return result[leaves]

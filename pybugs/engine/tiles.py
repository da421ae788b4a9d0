"""Cuts a large set of nodes into tiles, each of which goes through all of its instructions while it is in the cache.

In front of the tiles come the nodes that many rows use, with all below them. Behind come the nodes that would join
too many rows, with all above them. The rest falls into small clusters, which are packed into tiles in order. Any such
division gives right answers, so the sizes here bear only on speed.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, Operations, as_nodes, distinct, listed
from pybugs.algebra.storage import untouched
from pybugs.algebra.store import Store
from pybugs.engine.rows import need_order
from pybugs.native.arrays import root_of
from pybugs.native.jit import Bytes, Ints, Longs, inline, kernel, record, routine

# A tile is full at so many nodes and terms of sums, which fit the second cache, and enough nodes for long vectors.
TILE_SIZE, FEWEST_NODES, LARGEST_CLUSTER = 98304, 2048, 1024
FEWEST_USERS = (32, 5)  # of a node that goes in front: the second is tried if the first leaves too little to tile
FEWEST_TILES = 3
MOST_TILES = 5  # of a strand that is compiled on its own, which bounds the memory for that
MOST_REPEATED = 1 / 8  # of the work in tiles, that strands which each do their own front may add
T = TypeVar("T")
OUTSIDE, TILED, COUNTED, FRONT, BACK = range(5)


class Clusters(NamedTuple):
    """By node: `link` leads towards the first of its cluster, which has the cluster's size in `size`."""

    length: int
    nodes: Ints
    role: Bytes
    link: Ints
    size: Ints


@inline
def _width(g: Store, node: int) -> int:
    return g.start[node + 1] - g.start[node]


@kernel
def _find_front(g: Store, c: Clusters, fewest: int) -> int:
    """A user counts unless it has more arguments than the node has users: it is then better put behind."""
    users, counted = c.link, c.size
    for k in range(c.length):
        node = c.nodes[k]
        c.role[node], users[node], counted[node] = TILED, 0, 0
        for edge in range(g.start[node], g.start[node + 1]):
            if c.role[g.arg[edge]]:
                users[g.arg[edge]] += 1
    for k in range(c.length - 1, -1, -1):
        node = c.nodes[k]
        if counted[node] >= fewest:
            c.role[node] = FRONT
        for edge in range(g.start[node], g.start[node + 1]):
            below = g.arg[edge]
            if c.role[below] and c.role[node] == FRONT:
                c.role[below] = FRONT
            elif c.role[below] and _width(g, node) <= max(users[below], 2 * fewest):
                counted[below] += 1
    return 0


@routine
def _join(g: Store, c: Clusters, node: int, largest: int) -> bool:
    """Make one cluster of a node and those of its arguments, if that is small enough."""
    size, first, args, seen, fits = 1, node, g.arg + g.start[node], 0, True
    while fits and seen < _width(g, node):
        role = c.role[args[seen]]
        if role in (TILED, COUNTED):
            other = root_of(c.link, args[seen])
            if c.role[other] == TILED:
                c.role[other], size, first = COUNTED, size + c.size[other], min(first, other)
        fits, seen = role != BACK and size <= largest, seen + 1
    for k in range(seen):
        if c.role[args[k]] in (TILED, COUNTED):
            other = root_of(c.link, args[k])
            c.role[other], c.link[other] = TILED, first if fits else other
    if fits:
        c.link[node], c.size[first] = first, size
    return fits


@kernel
def _find_clusters(g: Store, c: Clusters, barred: Bytes, largest: int, totals: Longs) -> int:
    """Adds up their nodes and their edges."""
    for k in range(c.length):
        node = c.nodes[k]
        if c.role[node] == TILED:
            if barred[g.op[node]] or not _join(g, c, node, largest):
                c.role[node] = BACK
            else:
                totals[0] += 1
                totals[1] += _width(g, node)
    return 0


@kernel
def _pack(c: Clusters, full: int) -> int:
    """Replace each link by the number of the node's tile, from 1, or by 0. Returns the last."""
    tile, size = 1, 0
    for k in range(c.length):
        node = c.nodes[k]
        if c.role[node] != TILED:
            c.link[node] = 0
        elif c.link[node] != node:
            c.link[node] = c.link[c.link[node]]
        else:
            if size >= full:
                tile, size = tile + 1, 0
            c.link[node], size = tile, size + c.size[node]
    return tile


@kernel
def _mark_arguments(g: Store, count: int, nodes: Ints, marked: Bytes) -> int:
    for k in range(count):
        for edge in range(g.start[nodes[k]], g.start[nodes[k] + 1]):
            marked[g.arg[edge]] = 1
    return 0


@kernel
def _deal_nodes(count: int, nodes: Ints, tile: Ints, places: Longs, keep: int, dealt: Ints) -> int:
    """Count the nodes by their tile, from `places` on, and if asked `keep` each at its count."""
    for k in range(count):
        if keep:
            dealt[places[tile[nodes[k]]]] = nodes[k]
        places[tile[nodes[k]]] += 1
    return 0


@kernel
def _deal_edges(g: Store, count: int, nodes: Ints, tile: Ints, places: Longs, keep: int, edges: Ints) -> int:
    """The same for the nodes' edges, by the tile that they lead to."""
    for k in range(count):
        for edge in range(g.start[nodes[k]], g.start[nodes[k] + 1]):
            to = tile[g.arg[edge]]
            if keep:
                edges[places[to]] = edge
            places[to] += 1
    return 0


def _dealt(deal: Callable[..., int], tiles: int, size: int) -> list[Nodes]:
    """What belongs to no tile, and then what belongs to each."""
    places, dealt = np.zeros(tiles + 2, np.int64), np.empty(size, np.int32)
    deal(places[1:], False, dealt)
    deal(np.cumsum(places, out=places), True, dealt)
    return np.split(dealt, places[:tiles])


class Tile(NamedTuple):
    """`edges` lead to its nodes from the sums behind the tiles, in the order of those."""

    nodes: Nodes
    edges: Nodes


class Division(NamedTuple):
    """`sums` are the nodes of the `back` whose terms may be added in any order, and `edges` theirs that lead to no
    tile. `exported` marks, by node, what others than those read from the tiles."""

    front: Nodes
    tiles: list[Tile]
    back: Nodes
    sums: Nodes
    edges: Nodes
    exported: NDArray[np.uint8]


def is_large(graph: Graph, nodes: Nodes) -> bool:
    return nodes.size >= FEWEST_TILES * FEWEST_NODES and (
        nodes.size >= FEWEST_TILES * TILE_SIZE or nodes.size + graph.widths(nodes).sum() >= FEWEST_TILES * TILE_SIZE
    )


def _barred() -> NDArray[np.uint8]:
    """Random numbers come from one stream, in order, and solvers keep counts in a place that they share."""
    barred = (Operations.treatment == store.RANDOM).astype(np.uint8)
    barred[[op for op, primitive in Operations.primitives.items() if primitive.link]] = 1
    return barred


def _numbered(graph: Graph, nodes: Nodes) -> tuple[NDArray[np.uint8], Nodes, int, int] | None:
    """The nodes' roles; by node, the number of its tile; how many tiles there are; and how many edges they have."""
    role, (link, size) = np.zeros(len(graph), np.uint8), (untouched(len(graph), np.int32) for _ in range(2))
    clusters = record(Clusters, length=nodes.size, nodes=nodes, role=role, link=link, size=size)
    for fewest in FEWEST_USERS:
        _find_front(graph.store, clusters, fewest)
        _find_clusters(graph.store, clusters, _barred(), LARGEST_CLUSTER, totals := np.zeros(2, np.int64))
        if 2 * totals[0] > nodes.size:
            count = _pack(clusters, max(FEWEST_NODES, TILE_SIZE * totals[0] // totals.sum()))
            return role[nodes], link, count, int(totals[1])
    return None


def in_strands(tiles: Sequence[T]) -> list[Sequence[T]]:
    """They get shorter, so that threads which take them in turn finish together. Each starts with cold scratch."""
    count = math.isqrt(2 * len(tiles))
    cuts = np.rint(len(tiles) * (1 - np.linspace(1, 0, count + 1) ** 1.7)).astype(int)
    return [tiles[first:end] for first, end in pairwise(cuts) if end > first]


def roots_in_strands(graph: Graph, roots: Nodes) -> list[Nodes]:
    """Places among the roots, in sets that have little below them in common. Some roots, or all, may be in none."""
    nodes = listed(graph.below(roots) & (graph.op[: len(graph)] > store.LEAF))
    if not is_large(graph, nodes) or (found := _numbered(graph, nodes)) is None:
        return []
    roles, tile, count, tiled_edges = found
    front, numbers = nodes[roles == FRONT], tile[roots]
    strands = [
        some[k : k + MOST_TILES] for some in in_strands(range(1, count + 1)) for k in range(0, len(some), MOST_TILES)
    ]
    # What a function of a vector costs, such as a matrix's inverse, does not show in the size of the graph.
    ops = [op for op in distinct(graph.op[front]).tolist() if op > store.LOOKUP]
    if len(strands) < 2 or not all(Operations.primitives[op].scalar for op in ops):
        return []
    if len(strands) * graph.widths(front).sum() > MOST_REPEATED * tiled_edges:
        return []
    places = (as_nodes(np.flatnonzero((strand[0] <= numbers) & (numbers <= strand[-1]))) for strand in strands)
    return [own for own in places if own.size]


def divided(graph: Graph, nodes: Nodes, later: Nodes, outputs: Sequence[Nodes]) -> Division | None:
    """None unless most of the nodes go into tiles. They may be read by the `later` nodes, or be outputs."""
    if (found := _numbered(graph, nodes)) is None:
        return None
    roles, tile, count, _ = found
    front, back = (nodes[roles == role] for role in (FRONT, BACK))
    _, *members = _dealt(partial(_deal_nodes, nodes.size, nodes, tile), count, nodes.size)

    free = (graph.op[back] == store.LINEAR) & ~need_order(graph, back)
    sums, exported = back[free], np.zeros(len(graph), np.uint8)
    for readers in (back[~free], later):
        _mark_arguments(graph.store, readers.size, readers, exported)
    for output in outputs:
        exported[output] = 1

    untiled, *dealt = _dealt(partial(_deal_edges, graph.store, sums.size, sums, tile), count, graph.widths(sums).sum())
    return Division(front, list(map(Tile, members, dealt)), back, sums, untiled, exported)

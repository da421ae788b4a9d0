"""Working on a frozen graph without changing it: on a copy, or on nodes that are removed again."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pybugs.algebra import store
from pybugs.algebra.expr import Expr
from pybugs.algebra.graph import Graph, Nodes, as_nodes, spans
from pybugs.algebra.storage import NODE_FIELDS, untouched
from pybugs.algebra.store import Store, stored
from pybugs.native.jit import Floats, Ints, kernel

FEWEST_EDGES_SHARED = 1_000_000


def fork(graph: Graph) -> Graph:
    """A copy of the graph as it was when it was frozen. Those nodes keep their numbers."""
    other = Graph()
    other.take_frozen(graph, with_gap=graph.start[graph.frozen] >= FEWEST_EDGES_SHARED)
    other.origin = graph
    return other


def excerpt(graph: Graph, roots: Nodes) -> tuple[Graph, Nodes]:
    """A new graph of the roots and all below them, in the same order, and the node that each of its own copies."""
    other, nodes = Graph(), graph.cone(np.append(roots, [store.ZERO, store.ONE]))
    widths, image = graph.widths(nodes), untouched(len(graph), np.int32)
    edges, image[nodes] = spans(graph.start[nodes], widths), np.arange(nodes.size)
    fields = {name: getattr(graph, name)[nodes] for name in NODE_FIELDS.keys() - {"start", "relaxed"}}
    starts = np.append(0, np.cumsum(widths))
    other.fill(nodes.size, fields | {"start": starts, "arg": image[graph.arg[edges]], "weight": graph.weight[edges]})
    return other, nodes


@contextmanager
def scratch(graph: Graph) -> Iterator[None]:
    """For compiling tapes, which outlive their nodes. What is built later then does not depend on this."""
    size = len(graph)
    try:
        yield
    finally:
        graph.end_at(size)


@kernel
def _graft(g: Store, source: Store, count: int, nodes: Ints, image: Ints, args: Ints, weights: Floats) -> int:
    for k in range(count):
        node = nodes[k]
        first, width = source.start[node], source.start[node + 1] - source.start[node]
        weights[0] = source.lo[node]
        for edge in range(width):
            args[edge], weights[edge] = image[source.arg[first + edge]], source.weight[first + edge]
        written = source.traits[node] & store.WRITTEN != 0 and source.op[node] != store.CONSTANT
        image[node] = stored(g.handle, source.op[node] + store.AS_WRITTEN * written, width, args, weights)
    return 0


def grafted(graph: Graph, roots: Nodes) -> Nodes:
    """Nodes of the graph that this one was forked from, which may be later ones, as nodes of the fork."""
    source = graph.origin
    if source is None or roots.max(initial=0) < graph.frozen:
        return roots
    later = (cone := source.cone(roots))[cone >= graph.frozen]
    assert not (source.op[later] == store.LEAF).any()
    widths, image = source.widths(later), np.arange(len(source), dtype=np.int32)
    graph.reserve(later.size, int(widths.sum()))
    room = int(widths.max()) + 1
    _graft(graph.store, source.store, later.size, as_nodes(later), image, np.empty(room, np.int32), np.empty(room))
    return np.asarray(image[roots])


def adopted(graph: Graph, x: Expr) -> Nodes:
    """An expression of the graph that this one was forked from, as nodes of the fork."""
    return grafted(graph, x.nodes(graph.origin or graph))

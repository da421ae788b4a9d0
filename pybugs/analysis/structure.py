"""Which unknowns meet in a term: connected components, and colourings into sets that never meet."""

import numpy as np

from pybugs.algebra.graph import Graph, Nodes, as_nodes, listed, row_starts, spans
from pybugs.algebra.store import Store
from pybugs.native.arrays import root_of
from pybugs.native.jit import Ints, kernel

MOST_ROWS_AT_ONCE = 1 << 15


@kernel
def _connect(g: Store, count: int, cone: Ints, label: Ints, lanes: int, parent: Ints) -> int:
    for k in range(count):
        node = cone[k]
        for edge in range(g.start[node], g.start[node + 1]):
            below = label[g.arg[edge]]
            if below >= 0 and label[node] < 0:
                label[node] = below
            elif below >= 0:
                a, b = root_of(parent, int(below)), root_of(parent, int(label[node]))
                parent[max(a, b)] = min(a, b)
    for lane in range(lanes):
        parent[lane] = parent[parent[lane]]
    return 0


def components(graph: Graph, roots: Nodes, leaves: Nodes, lanes: Nodes | None = None) -> Nodes:
    """For each lane, the first lane that a path of shared roots joins it to. Without `lanes`, each leaf is one."""
    lanes = np.arange(leaves.size, dtype=np.int32) if lanes is None else lanes
    cone, label = graph.cone(roots), np.full(len(graph), -1, np.int32)
    label[leaves] = lanes
    parent = np.arange(lanes.max(initial=-1) + 1, dtype=np.int32)
    _connect(graph.store, cone.size, cone, label, parent.size, parent)
    return parent


@kernel
def _colour(
    count: int, order: Ints, starts: Ints, members: Ints, own_starts: Ints, own_rows: Ints, taken: Ints, colour: Ints
) -> int:
    for turn in range(count):
        item = order[turn]
        for k in range(own_starts[item], own_starts[item + 1]):
            for j in range(starts[own_rows[k]], starts[own_rows[k] + 1]):
                if colour[members[j]] >= 0:
                    taken[colour[members[j]]] = turn + 1
        free = 0
        while taken[free] == turn + 1:
            free += 1
        colour[item] = free
    return 0


def colouring(rows: Nodes, members: Nodes, count: int, order: Nodes | None = None) -> Nodes:
    """Greedy colours for the items in `order`, distinct within each row; -1 for others. Rows must be sorted."""
    order = np.arange(count, dtype=np.int32) if order is None else as_nodes(order)
    colour, taken = np.full(count, -1, np.int32), np.zeros(count + 1, np.int32)
    by_item = as_nodes(rows[np.argsort(members, kind="stable")])
    _colour(
        order.size, order, row_starts(rows, 0), as_nodes(members), row_starts(members, count), by_item, taken, colour
    )
    return colour


def independent_sets(graph: Graph, roots: Nodes, leaves: Nodes, most: int) -> list[np.ndarray] | None:
    """The lanes (rows of `leaves`) in at most `most` sets, each with no root in common; None if more are needed."""
    if len(leaves) == 1:
        return [np.zeros(1, np.intp)]
    found = graph.incidence(roots, as_nodes(leaves), graph.affordable_steps)
    if found is None:
        return None
    rows, lanes = found[0], found[1] // leaves.shape[1]
    widest = np.bincount(rows).max(initial=0)
    if widest <= 1:
        return [np.arange(len(leaves))]
    if widest > most * leaves.shape[1]:
        return None
    colour = colouring(rows, lanes, len(leaves))
    return [np.flatnonzero(colour == c) for c in range(colour.max() + 1)] if colour.max() < most else None


def pairs_within(rows: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of positions i <= j that lie in one row. Rows must be sorted."""
    positions = np.arange(rows.size)
    counts = row_starts(rows, 0)[rows + 1] - positions
    return np.repeat(positions, counts), spans(positions, counts)


def row_digests(rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """For each run of equal rows, 64 bits that stand for its set of members: the sum of their scrambled values."""
    starts = np.flatnonzero(np.concatenate([[True], rows[1:] != rows[:-1], [True]]))
    digests = np.empty(starts.size - 1, np.uint64)
    for first in range(0, digests.size, MOST_ROWS_AT_ONCE):
        own = starts[first : first + MOST_ROWS_AT_ONCE + 1]
        scrambled = members[own[0] : own[-1]].astype(np.uint64) + np.uint64(1)
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            scrambled *= np.uint64(multiplier)
            scrambled ^= scrambled >> np.uint64(31)
        digests[first : first + MOST_ROWS_AT_ONCE] = np.add.reduceat(scrambled, own[:-1] - own[0])
    return digests


def distinct_rows(rows: Nodes, members: Nodes) -> tuple[Nodes, Nodes]:
    """One row for each set of members."""
    if not rows.size:
        return rows, members
    kept = np.zeros(rows[-1] + 1, bool)
    kept[rows] = True
    firsts = listed(kept.view(np.uint8))[np.unique(row_digests(rows, members), return_index=True)[1]]
    kept[:] = False
    kept[firsts] = True
    return rows[kept[rows]], members[kept[rows]]

"""Coordinates for effects that add to zero: a flow along each edge of a tree over the areas.

An area's effect is what flows in less what flows out. So the total is zero whatever the flows, and each effect
involves only a few of them, which keeps precision matrices sparse.
"""

from functools import lru_cache

import numpy as np

from pybugs.algebra import Expr, Graph, concatenate
from pybugs.engine.cholesky import Pattern
from pybugs.library.distribution import Coordinates
from pybugs.library.spatial.adjacency import Areas, Map

MOST_BRANCHES = 4
STRIDE = 16


class Tree:
    """It spans the areas that are not islands. `order` starts at the root, and has each area after its parent."""

    def __init__(self, areas: Map) -> None:
        self.size = areas.size
        self._branches: list[list[int]] = [[] for _ in range(areas.size)]
        self._leader = list(range(areas.size))
        for a, b in _local_pairs_first(areas).tolist():
            self._join(a, b)
        linked = areas.linked.tolist()
        self.components = 1 + sum(map(self._join, linked, linked[1:]))
        self._hang(linked[-1])

    def _find(self, area: int) -> int:
        leader = self._leader
        while leader[area] != area:
            leader[area] = leader[leader[area]]
            area = leader[area]
        return area

    def _join(self, a: int, b: int) -> bool:
        """Kruskal's step. Returns whether the areas were in different pieces."""
        if self._find(a) == self._find(b):
            return False
        self._leader[self._find(a)] = self._find(b)
        a, b = self._with_room(a), self._with_room(b)
        self._branches[a].append(b)
        self._branches[b].append(a)
        return True

    def _with_room(self, area: int) -> int:
        """The area, or one near it in the tree if it is full. A branch need not join neighbours on the map."""
        previous = -1
        while len(branches := self._branches[area]) >= MOST_BRANCHES:
            branches.append(branches.pop(0))
            previous, area = area, branches[-1] if branches[-1] != previous else branches[-2]
        return area

    def _hang(self, root: int) -> None:
        """Long unbranched runs, as in a time series, get short cuts: rounding errors grow with the tree's height."""
        order, parents, waiting = [], [], [(root, [-1])]
        while waiting:
            area, run = waiting.pop()
            steps = len(run) - 1
            order.append(area)
            parents.append(run[steps - (steps & -steps) + 1] if steps and steps % STRIDE == 0 else run[-1])
            children = [other for other in self._branches[area] if other != run[-1]]
            run.append(area)
            waiting += [(child, run if len(children) == 1 else [area]) for child in children]
        self.order, self.parents = np.array(order), np.array(parents)

    def effects(self, flows: Expr) -> Expr:
        """From (rows, edges) to (rows, areas). Edge k runs into order[k + 1] from its parent."""
        rows, ends = flows.shape[0], np.concatenate([self.order[1:], self.parents[1:]])
        cells = (np.arange(rows)[:, None] * self.size + ends).reshape(-1)
        return concatenate([flows, -flows]).reshape(-1).sum_by(cells, rows * self.size).reshape(rows, self.size)

    def flows(self, effects: Expr) -> Expr:
        """The inverse, for numbers. They are centred first."""
        below = effects.offset.T - effects.offset[:, self.order].mean(1)
        for area, parent in zip(self.order[:0:-1], self.parents[:0:-1], strict=True):
            below[parent] += below[area]
        return Expr(below[self.order[1:]].T)


def _local_pairs_first(areas: Map) -> Areas:
    """Pairs in the order that a sparse factorisation finishes with them.

    A tree grown so seldom crosses the factorisation's separators. On maps of 10,000 areas its factor takes about 1.5
    times the work of the unconstrained one, where a breadth-first tree takes 5 to 8 times.
    """
    each = np.arange(areas.size)
    pattern = Pattern.of(areas.size, np.append(areas.first, each), np.append(areas.second, each), 20_000_000)
    rank, pairs = pattern.rank if pattern else each, np.stack([areas.first, areas.second], 1)
    return pairs[np.argsort(rank[pairs].max(1), kind="stable")]


spanning_tree = lru_cache(maxsize=8)(Tree)


def summing_to_zero(graph: Graph, areas: Map, shape: tuple[int, ...]) -> Coordinates:
    """For values whose last axis runs over the areas."""
    tree, lanes = spanning_tree(areas), shape[0]
    edges = tree.order.size - 1
    leaves = graph.leaves(int(np.prod(shape[:-1])) * edges).reshape(lanes, -1)
    value = tree.effects(Expr.of(graph, leaves.reshape(-1, edges))).reshape(shape)

    def free(effects: Expr) -> Expr:
        return tree.flows(effects.reshape(-1, areas.size)).reshape(effects.shape[0], -1)

    return Coordinates("flows", leaves, value, Expr(np.zeros(lanes)), free)

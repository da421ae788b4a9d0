"""The forward algorithm over small populations, as nodes of the graph: their sums, slopes and draws."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra import Expr, Graph, Nodes, Primitive, log, store
from pybugs.algebra.calculus import linear_parts
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.nodes import successors
from pybugs.analysis.populations import Populations, suggested
from pybugs.engine.evaluator import Evaluator
from pybugs.library.draws import Random
from pybugs.library.ecology import turnover

Array = NDArray[np.float64]
LARGEST_SEEN = 60  # by nine populations in ten. Larger counts are nearly continuous, and a matrix is dear
ROOM_SPAN, ROOM_MARGIN = 5, 50  # times the most seen, and more: the highest that a cap can be
LEAST_SPAN = 2
MOST_ENTRIES = 8_000_000  # of all matrices, which is 64 MB for each tape of each chain
MOST_TABLED = 500_000  # formulas, at each size


def _call(graph: Graph, primitive: Primitive, *arguments: Nodes, size: int = 0) -> Nodes:
    """Vectors pass from stage to stage as single nodes."""
    columns = [*arguments, *[graph.constants(size)] * primitive.fills]
    return graph.add_rows(primitive.op, np.stack(np.broadcast_arrays(*columns), -1))


def _levels(before: Nodes) -> list[Nodes]:
    """The places of all first sizes, of all second ones, and so on."""
    after = successors(before)
    levels = [as_nodes(np.flatnonzero(before < 0))]
    while ((following := after[levels[-1]]) >= 0).any():
        levels.append(following[following >= 0])
    return levels


def _most_seen(found: Populations) -> Array | None:
    """For each size, a count that the data suggest. None if some term measures a size in a way that hides that."""
    seen, graph = found.seen, found.seen.graph
    if np.isnan(data := suggested(graph, seen.atoms, seen.weights)).any():
        return None
    most = np.zeros(found.sizes.size)
    np.maximum.at(most, seen.rows, data)
    np.maximum.at(most, found.size_of, graph.lo[found.leaves])
    return np.ceil(most)


class ForwardSums:
    """Each size belongs to a `site`, of which `seen` is the most that the data suggest. Vectors have `room` for more.

    The last of the `caps` is the highest of the sites' own. Use `of`, which declines what cannot be afforded.
    """

    def __init__(self, found: Populations, levels: list[Nodes], most: Array, widening: int) -> None:
        self.found, self.levels, self.count = found, levels, levels[0].size
        self.graph = graph = found.seen.graph
        self.site, self.seen = np.zeros(found.sizes.size, np.int32), np.zeros(self.count)
        self.site[levels[0]] = np.arange(self.count)
        for level in levels[1:]:
            self.site[level] = self.site[found.before[level]]
        np.maximum.at(self.seen, self.site, most)
        # With one leaf for all sizes, equal formulas are one node.
        self._size = graph.leaves(1, 0.0, np.inf, store.WHOLE)
        rates = self._in_one_size(np.array([found.chance, found.mean])) * (found.before >= 0)
        self._rates, kind = np.unique(rates, axis=1, return_inverse=True)
        self._kind, room = kind.reshape(-1), widening * (ROOM_SPAN * self.seen.max() + ROOM_MARGIN)
        self.room = int(min(room, turnover.MOST_SIZES, np.sqrt(MOST_ENTRIES / self._rates.shape[1])))
        self.caps = graph.leaves(self.count + 1, 0.0, self.room - 1.0)
        self.is_smooth = True

    @staticmethod
    def of(found: Populations, widening: int) -> "ForwardSums | None":
        levels = _levels(found.before)
        if (most := _most_seen(found)) is None or sum(level.size for level in levels) < found.sizes.size:
            return None
        sums = ForwardSums(found, levels, most, widening)
        if not 0 < np.sort(sums.seen)[int(0.9 * sums.count)] <= min(LARGEST_SEEN, sums.room / LEAST_SPAN):
            return None
        if not (sums._weigh() and sums._find_matrices()):
            return None
        sums._filter()
        return sums

    def _in_one_size(self, nodes: Nodes) -> Nodes:
        return self.graph.substitute(nodes, self.found.sizes, np.repeat(self._size, self.found.sizes.size))

    def _tables(self, formulas: Nodes) -> Nodes | None:
        """Of formulas that hold unknowns beside the size. No gradient passes through them."""
        graph, (formulas, place) = self.graph, np.unique(formulas, return_inverse=True)
        if formulas.size * self.room > MOST_TABLED:
            return None
        self.is_smooth = False
        values = [graph.substitute(formulas, self._size, graph.constants([n])) for n in range(self.room)]
        return graph.add_rows(store.PACK, np.stack(values, -1))[place]

    def _known_tables(self, formulas: Nodes) -> Array:
        formulas, place = np.unique(formulas, return_inverse=True)
        return Evaluator(self.graph, formulas, self._size)(np.arange(self.room)[:, None]).T[place]

    def _weigh(self) -> bool:
        """What is seen of each size: a known table, a slope, and a factor times a second table."""
        graph, found, seen, count = self.graph, self.found, self.found.seen, self.found.sizes.size
        linear = graph.op[seen.atoms] == store.LEAF
        self._slopes = seen[linear].coefficients.sum_by(seen.rows[linear], count).nodes(graph)
        seen = replace(seen, atoms=self._in_one_size(seen.atoms))[~linear]
        unknowns = np.setdiff1d(graph.leaves_of(seen.atoms), self._size)
        mixed, varies = graph.depends(seen.atoms, unknowns), seen.factors != store.ONE
        self._factors = np.zeros(count, np.int32)
        self._factors[seen.rows[varies]] = seen.factors[varies]
        tabled = np.bincount(seen.rows, mixed | (varies & (self._factors[seen.rows] != seen.factors)), count) > 0
        self._factors[tabled] = store.ONE
        terms = Expr.of(graph, np.where(tabled[seen.rows], seen.factors, store.ONE)) * Expr.of(graph, seen.atoms)
        first, second = (
            (terms * seen.weights).sum_by(seen.rows + count * (mixed | varies), 2 * count).nodes(graph).reshape(2, -1)
        )

        known, sizes = self._known_tables(first), np.arange(self.room)
        alone = np.bincount(found.size_of)[found.size_of] == 1
        lo, hi = (ends[found.leaves[alone]][:, None] for ends in (graph.lo, graph.hi))
        known[found.size_of[alone]] += np.where((lo <= sizes) & (sizes <= hi), 0.0, -np.inf)
        self._second = np.full(count, self._packed([0]))
        if (scaled := (self._factors > 0) & ~tabled).any():
            self._second[scaled] = self._packed(self._known_tables(second[scaled]))
        if tabled.any():
            if (tables := self._tables(second[tabled])) is None:
                return False
            self._second[tabled] = tables
        arguments = self._packed(known), self._slopes, self._second, self._factors, self.caps[self.site]
        self._weights = _call(graph, turnover.weigh, *arguments, size=turnover.HEAD + self.room)
        return True

    def _packed(self, values: ArrayLike) -> Nodes:
        return self.graph.add_rows(store.PACK, self.graph.constants(np.asarray(values, float)))

    def _find_matrices(self) -> bool:
        """One that a population has to itself needs only that one's cap."""
        graph, (chance, mean), kind, size = self.graph, self._rates, self._kind, 1 + self.room**2
        user = np.zeros(chance.size, np.int32)
        user[kind] = self.site
        user[kind[user[kind] != self.site]] = self.count
        parts, caps = linear_parts(graph, mean, self._size, offsets=True), self.caps[user]
        self._base, self._births = (
            parts[chosen].coefficients.sum_by(parts.rows[chosen], mean.size).nodes(graph)
            for chosen in (parts.atoms == store.ONE, parts.atoms == self._size)
        )
        curved = np.bincount(parts.rows, graph.op[parts.atoms] > store.LEAF, mean.size) > 0
        crowded = graph.depends(chance, self._size) | curved
        steady = _call(graph, turnover.steady, chance, self._base, caps, size=size)
        breeding = _call(graph, turnover.breeding, chance, self._base, self._births, caps, size=size)
        matrices = np.where(self._births == store.ZERO, steady, breeding)
        if crowded.any():
            if (tables := self._tables(self._rates[:, crowded].reshape(-1))) is None:
                return False
            matrices[crowded] = _call(graph, turnover.crowded, *tables.reshape(2, -1), caps[crowded], size=size)
        self._matrices = matrices[kind]
        return True

    def _filter(self) -> None:
        self._filtered, last = self._weights.copy(), self.levels[0].copy()
        for level in self.levels[1:]:
            arguments = self._filtered[self.found.before[level]], self._matrices[level], self._weights[level]
            self._filtered[level] = _call(self.graph, turnover.advance, *arguments, size=turnover.HEAD + self.room)
            last[self.site[level]] = level
        self.totals = Expr.of(self.graph, _call(self.graph, turnover.log_total, self._filtered[last]))

    def slopes(self) -> Expr:
        """Zeros that give each site's total its gradient, which is the mean of that of its paths."""
        graph, before, follows = self.graph, self.found.before, self.found.before >= 0
        ahead = np.full(before.size, self._packed(np.ones(turnover.HEAD + self.room)))
        for level in self.levels[:0:-1]:
            arguments = self._filtered[before[level]], self._matrices[level], self._weights[level], ahead[level]
            ahead[before[level]] = _call(graph, turnover.retreat, *arguments, size=turnover.HEAD + self.room)
        size, second = (
            Expr.of(graph, _call(graph, turnover.expected, self._filtered, ahead, table))
            for table in (self._packed(np.arange(self.room)), self._second)
        )
        in_base, in_births = (
            Expr.of(graph, _call(graph, turnover.entry, ahead[before], k)) for k in graph.constants([[0], [1]])
        )
        chance, base, births = (Expr.of(graph, x[self._kind]) for x in (self._rates[0], self._base, self._births))
        stayed = size - base * (in_base + 1) - births * (in_births + size[before])
        pairs = [
            (Expr.of(graph, self._slopes), size, True),
            (Expr.of(graph, self._factors), second, True),
            (base, in_base, follows),
            (births, in_births, follows),
            (log(chance), stayed, follows),
            (log(1 - chance), size[before] - stayed, follows),
        ]
        zeros = (turnover.sloping(x, slope) * (np.isnan(x.known()) & used) for x, slope, used in pairs)
        return sum(zeros, Expr(np.zeros(before.size))).sum_by(self.site, self.count)

    def draws(self) -> Expr:
        """New counts, which are NaN if no path is possible."""
        graph, found, before = self.graph, self.found, self.found.before
        luck, split = Random(graph, (2, before.size)).uniform().nodes(graph)
        sizes = _call(graph, turnover.last_size, luck, self._filtered)
        for level in self.levels[:0:-1]:
            arguments = self._filtered[before[level]], self._matrices[level], sizes[level]
            sizes[before[level]] = _call(graph, turnover.size_before, luck[before[level]], *arguments)
        rates = graph.substitute([found.chance, found.mean], found.sizes, sizes)
        stayed = Expr.of(graph, _call(graph, turnover.stayed, split, sizes[before], sizes, *rates))[found.size_of]
        joined = np.bincount(found.size_of)[found.size_of] == 2
        whole = Expr.of(graph, sizes[found.size_of])
        return whole * ~(joined & found.survives) + stayed * (joined * np.where(found.survives, 1.0, -1.0))

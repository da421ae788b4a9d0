"""Compiles a large set of nodes tile by tile.

A tile's own results go to scratch, which the next tile of its strand uses again. It adds up its share of each long
sum, and the shares are added in order behind the tiles. Neither tiles nor strands depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.graph import Nodes, Operations, distinct, row_starts, spans
from pybugs.engine import sums
from pybugs.engine.crew import Crew
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.engine.rows import Rows
from pybugs.engine.schedule import OWN, PRELUDE, SETUP, SHARED, Schedule
from pybugs.engine.section import Section, padded, reserved, runs_of, starts_of
from pybugs.engine.tiles import Division, Tile, divided, in_strands, is_large
from pybugs.engine.weights import LINE

FEWEST_TERMS = 4  # of a sum behind the tiles, that one tile adds up for it
FEWEST_IN_A_STRAND = 100  # nodes that are tiled there, since other strands will push them out of the cache


class _Scratch:
    """A strand's blocks. Its tiles are mostly alike, and so ask for much the same sizes in the same order."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._all: list[tuple[int, int]] = []
        self._free: list[tuple[int, int]] = []

    def clear(self) -> None:
        self._free = sorted(self._all)

    def reserve(self, size: int) -> int:
        for block in self._free:
            if block[0] >= size:
                self._free.remove(block)
                return block[1]
        size += size // 8
        self._all.append((size, offset := self._layout.reserve(size)))
        return offset


class _Terms(NamedTuple):
    """Of the sums behind the tiles, by their places among those. A source is a node, or else minus a slot."""

    rows: NDArray[np.intp]
    sources: Nodes
    weights: NDArray[np.float64]


def _terms_of(schedule: Schedule, owners: Nodes, edges: Nodes) -> _Terms:
    """`owners` has the first edge of each sum."""
    graph = schedule.layout.graph
    return _Terms(np.searchsorted(owners, edges, "right") - 1, graph.arg[edges], graph.weight[edges])


class _TileSection(Section):
    """`handed_on` are the terms that the sums behind the tiles get from this one."""

    most_edges = 1 << 30

    def __init__(self, schedule: Schedule, division: Division, owners: Nodes, tile: Tile, scratch: _Scratch) -> None:
        terms = _terms_of(schedule, owners, tile.edges)
        firsts, widths = runs_of(terms.rows)
        few = widths < FEWEST_TERMS
        alone = spans(firsts[few], widths[few])
        single, firsts, widths = _Terms(*(column[alone] for column in terms)), firsts[~few], widths[~few]
        division.exported[single.sources] = 1
        self._exported, self._scratch = division.exported, scratch
        self._earliest = min(schedule.stage[tile.nodes[0]], SHARED)
        scratch.clear()
        super().__init__(schedule, tile.nodes)
        self.handed_on = [single]
        # The long shares mostly run through all the rows, and then have a quicker layout.
        kinds = 2 * self.stage[division.sums[terms.rows[firsts]]] + (4 * widths > widths.max(initial=0))
        for kind in distinct(kinds):
            self._emit_shares(kind // 2, terms, firsts[kinds == kind], widths[kinds == kind])

    def _emit_shares(self, stage: int, terms: _Terms, firsts: NDArray[np.intp], widths: NDArray[np.intp]) -> None:
        chosen, out = spans(firsts, widths, np.intp), self.layout.reserve(firsts.size)
        rows = Rows(starts_of(widths), self.slot[terms.sources[chosen]], terms.weights[chosen])
        self._emit_tape(int(self.schedule.key(stage, -1)) + store.LINEAR, sums.fastest(out, rows, self.weights))
        slots = np.arange(out, out + firsts.size, dtype=np.int32)
        self.handed_on.append(_Terms(terms.rows[firsts], -slots, np.ones(firsts.size)))

    def _room(self, sizes: NDArray[np.intp], lasting: NDArray[np.bool_]) -> NDArray[np.intp]:
        offsets, sizes = np.empty_like(sizes), -(-padded(sizes) // LINE) * LINE
        for chosen, reserve in ((lasting, self.layout.reserve), (~lasting, self._scratch.reserve)):
            if chosen.any():
                offsets[chosen] = reserved(reserve, sizes[chosen])
        return offsets

    def _room_for_results(self) -> NDArray[np.intp]:
        """The value of a vector node is set once, in new memory."""
        vectors = [
            op == store.PACK or (op > store.PACK and Operations.primitives[op].fills) for op in self.ops.tolist()
        ]
        return self._room(self.sizes, np.logical_or.reduceat(self._exported[self.nodes], self.firsts) | vectors)

    def _room_for_copies(self, counts: NDArray[np.intp], sources: Nodes) -> NDArray[np.intp]:
        """What is known at an earlier stage is copied then."""
        early = self.stage[sources] < self._earliest
        return self._room(counts, np.logical_or.reduceat(early, np.cumsum(counts) - counts))


class _BackSection(Section):
    def __init__(self, schedule: Schedule, division: Division, terms: list[_Terms], crew: Crew) -> None:
        rows, sources, weights = (np.concatenate(column) for column in zip(*terms, strict=True))
        terms.clear()
        order = np.argsort(rows, kind="stable")
        self._sums, self._starts, self._crew = division.sums, row_starts(rows, division.sums.size), crew
        self._sources, self._weights = sources[order], weights[order]
        super().__init__(schedule, division.back)

    def _widths(self, nodes: Nodes) -> Nodes:
        at = np.searchsorted(self._sums, nodes)
        return self._starts[at + 1] - self._starts[at]

    def _rows(self, nodes: Nodes) -> Rows:
        widths = self._widths(nodes)
        chosen = spans(self._starts[np.searchsorted(self._sums, nodes)], widths)
        sources = self._sources[chosen]
        slots = np.where(sources < 0, -sources, self.slot[np.maximum(sources, 0)])
        return Rows(starts_of(widths), slots, self._weights[chosen])

    def _emit_pieces(self, key: int, pieces: list[Tape]) -> None:
        self._emit_tape(key, pieces[0] if len(pieces) == 1 else self._crew.sharing(pieces))


class _Phase:
    """The nodes of the prelude, or of the body. Their copies of what is known earlier belong to earlier stages."""

    def __init__(self, schedule: Schedule, nodes: Nodes, later: Nodes | None) -> None:
        """`later` are the nodes of the phase after this one. The last places the outputs."""
        layout = self._layout = schedule.layout
        self._front, self._strands = [Tape()] * schedule.stages, list[list[list[Tape]]]()
        division = None
        if nodes.size >= FEWEST_IN_A_STRAND if layout.is_one_strand else is_large(layout.graph, nodes):
            division = divided(layout.graph, nodes, nodes[:0] if later is None else later, schedule.outputs)
        back = Section(schedule, nodes) if division is None else self._tiled(schedule, division)
        self.offsets = back.place_outputs() if later is None else []
        self._back = back.tapes()

    def _tiled(self, schedule: Schedule, division: Division) -> Section:
        layout = self._layout
        self._front, owners = Section(schedule, division.front).tapes(), layout.graph.start[division.sums]
        terms = [_terms_of(schedule, owners, division.edges)]
        for tiles in [division.tiles] if layout.is_one_strand else in_strands(division.tiles):
            scratch = _Scratch(layout)
            self._strands.append([])
            for tile in tiles:
                section = _TileSection(schedule, division, owners, tile, scratch)
                terms += section.handed_on
                self._strands[-1].append(section.tapes())
        layout.crew = layout.crew or Crew()
        return _BackSection(schedule, division, terms, layout.crew)

    def tape(self, *stages: int) -> Tape:
        strands = [Tape.joining(*(tile[k] for tile in strand for k in stages)) for strand in self._strands]
        tiles = self._layout.crew.sharing(strands) if self._layout.crew else Tape()
        return Tape.joining(*(self._front[k] for k in stages), tiles, *(self._back[k] for k in stages))


def in_tiles(schedule: Schedule) -> tuple[Tape, Tape, Tape, list[Tape], list[int]]:
    """The setup, the prelude, the body, a whole tape for each output alone, and the outputs' offsets."""
    nodes, stage, own = schedule.nodes, schedule.stage[schedule.nodes], range(OWN, schedule.stages)
    varying = nodes if stage.min(initial=SHARED) >= SHARED else nodes[stage >= SHARED]
    setup = Section(schedule, nodes[stage == SETUP]).tapes()[SETUP]
    early, late = _Phase(schedule, nodes[stage == PRELUDE], varying), _Phase(schedule, varying, None)
    return (
        Tape.joining(setup, early.tape(SETUP), late.tape(SETUP)),
        early.tape(PRELUDE) + late.tape(PRELUDE),
        late.tape(SHARED, *own),
        [late.tape(SHARED, k) for k in own],
        late.offsets,
    )

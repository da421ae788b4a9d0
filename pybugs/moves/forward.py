"""Small counts that depend on the last ones, summed out along each population by the forward algorithm.

A population is summed over the sizes up to its cap if it keeps within that, and held still if not. Both leave it on
its side of the cap, so this is exact however poor the cap, and plain updates cross it. Burn-in sets the caps.
"""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, Primitive, fold, maximum, store, where
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.component import Component
from pybugs.analysis.populations import Populations, is_part_of_a_size, populations, suggested
from pybugs.analysis.terms import totals
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.library.draws import Random
from pybugs.library.ecology import turnover
from pybugs.moves.move import Array, Move, Paced
from pybugs.moves.step import Rest, Step, compiled
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.system.records import read_only

LARGEST_SEEN = 60  # by nine populations in ten. Larger counts are nearly continuous, and a matrix is dear
ROOM_SPAN, ROOM_MARGIN = 5, 50  # times the most seen, and more: the highest that a cap can be
FIRST_SPAN, FIRST_MARGIN = 2, 15
MOST_ENTRIES = 8_000_000  # of all matrices, which is 64 MB for each tape of each chain
MOST_RATE_NODES = 500_000
CROSSING_RATE = 0.05  # of the plain updates, while every population keeps within its cap


class CapTuner(Tuner):
    """`tops` are the slots of each population's highest size. `redraw` puts every population within its cap."""

    def __init__(self, tops: Nodes, caps: Nodes, highest: int, redraw: Tape, crossing: Paced) -> None:
        self.traced, self.caps, self.highest, self.redraw, self.crossing = tops, caps, highest, redraw, crossing

    def begin(self, memory: Array) -> None:
        self.redraw(memory)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        top, caps = seen.max(0), memory[self.caps[:-1]]
        wanted = np.ceil(top + np.sqrt(top) + 1)
        if window.phase < Phase.SETTLING:
            wanted = np.maximum(caps, np.where(top >= caps, 1.5 * top // 1, wanted))
        caps = np.minimum(wanted, self.highest)
        memory[self.caps] = np.append(caps, caps.max())
        self.crossing.set_rate(memory, 1.0 if (top >= self.highest).any() else CROSSING_RATE)


@read_only
class Forward(Step):
    """`drawn` are new counts within the caps, and `values` those or the present ones, as each population lies.

    The last of the `caps` is the highest of the others.
    """

    values: Nodes
    drawn: Nodes
    tops: Nodes
    caps: Nodes
    first_caps: Array
    crossing: tuple[Step, ...]
    passes = 10.0

    @property
    def inner(self) -> tuple[Step, ...]:
        return self.crossing

    def compile(self, layout: Layout) -> Move:
        caps, tops = layout.slots(self.caps), compile_tapes(layout, [self.tops])
        layout.preset(caps, self.first_caps)
        crossing = Paced(layout, compiled(self.crossing, layout), CROSSING_RATE)
        tape = assignment(layout, self.leaves, self.values) + crossing.tape + tops.body
        move, highest = Move(self.leaves, tape, (crossing,)), int(layout.graph.hi[self.caps[0]])
        traced = as_nodes(tops.offsets[0] + np.arange(self.tops.size))
        move.tuner = CapTuner(traced, caps, highest, assignment(layout, self.leaves, self.drawn), crossing)
        return move


def _call(graph: Graph, primitive: Primitive, *arguments: Nodes, size: int = 0) -> Nodes:
    """Vectors pass from stage to stage as single nodes."""
    columns = [*arguments, *[graph.constants(size)] * primitive.fills]
    return graph.add_rows(primitive.op, np.stack(np.broadcast_arrays(*columns), -1))


def _levels(before: Nodes) -> list[Nodes]:
    """The places of all first sizes, of all second ones, and so on."""
    after = np.full(before.size + 1, -1, np.int32)
    after[before] = np.arange(before.size)
    levels = [as_nodes(np.flatnonzero(before < 0))]
    while (following := (found := after[levels[-1]])[found >= 0]).size:
        levels.append(following)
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


def _weights(found: Populations, caps: Nodes, room: int) -> Nodes | None:
    """Of what is seen of each size. Beside the size itself, one factor for each may be unknown."""
    seen, graph, count = found.seen, found.seen.graph, found.sizes.size
    linear = graph.op[seen.atoms] == store.LEAF
    slopes = seen[linear].coefficients.sum_by(seen.rows[linear], count).nodes(graph)
    seen, factors = seen[~linear], np.zeros(count, np.int32)
    varies = seen.factors != store.ONE
    factors[seen.rows[varies]] = seen.factors[varies]
    if (factors[seen.rows[varies]] != seen.factors[varies]).any():
        return None
    sizes = np.arange(room, dtype=float)
    sums = (Expr.of(graph, seen.atoms) * seen.weights).sum_by(seen.rows + count * varies, 2 * count).nodes(graph)
    # With one leaf for all sizes, equal data give one table.
    size = graph.leaves(1, 0.0, np.inf, store.WHOLE)
    sums, place = np.unique(graph.substitute(sums, found.sizes, np.repeat(size, count)), return_inverse=True)
    known, unknown = Evaluator(graph, sums, size)(sizes[:, None]).T[place].reshape(2, count, room)
    alone = np.bincount(found.size_of)[found.size_of] == 1
    lo, hi = (ends[found.leaves[alone]][:, None] for ends in (graph.lo, graph.hi))
    known[found.size_of[alone]] += np.where((lo <= sizes) & (sizes <= hi), 0.0, -np.inf)
    second = np.full(count, graph.add_rows(store.PACK, np.zeros((1, 1), np.int32))[0])
    second[factors > 0] = graph.add_rows(store.PACK, graph.constants(unknown[factors > 0]))
    tables = graph.add_rows(store.PACK, graph.constants(known))
    return _call(graph, turnover.weigh, tables, slopes, second, factors, caps, size=turnover.HEAD + room)


def _kinds_of_turnover(found: Populations) -> tuple[Nodes, Nodes, Nodes]:
    """A leaf for the last size; the distinct pairs of a chance and a mean in terms of it; and each size's pair."""
    graph, size = found.seen.graph, found.seen.graph.leaves(1, 0.0, np.inf, store.WHOLE)
    rates = graph.substitute([found.chance, found.mean], found.sizes, np.repeat(size, found.sizes.size))
    keys, kind = np.unique((rates[0].astype(np.int64) << 32 | rates[1]) * (found.before >= 0), return_inverse=True)
    return size, np.array([keys >> 32, keys & 0xFFFFFFFF], np.int32), as_nodes(kind)


def _matrices(graph: Graph, size: Nodes, rates: Nodes, caps: Nodes, room: int) -> Nodes:
    matrices = _call(graph, turnover.steady, *rates, caps, size=1 + room * room)
    if (crowded := graph.depends(rates, size).any(0)).any():
        tables = [graph.substitute(rates[:, crowded], size, graph.constants([n])) for n in range(room)]
        vectors = graph.add_rows(store.PACK, np.stack(tables, -1))
        matrices[crowded] = _call(graph, turnover.crowded, *vectors, caps[crowded], size=1 + room * room)
    return matrices


def _backward(found: Populations, levels: list[Nodes], filtered: Nodes, matrices: Nodes) -> Expr:
    """New counts, which are NaN if no path is possible."""
    graph, before, count = found.seen.graph, found.before, found.sizes.size
    luck, split = Random(graph, (2, count)).uniform().nodes(graph)
    sizes = _call(graph, turnover.last_size, luck, filtered)
    for level in levels[:0:-1]:
        last = before[level]
        sizes[last] = _call(graph, turnover.size_before, luck[last], filtered[last], matrices[level], sizes[level])
    rates = graph.substitute([found.chance, found.mean], found.sizes, sizes)
    stayed = Expr.of(graph, _call(graph, turnover.stayed, split, sizes[before], sizes, *rates))[found.size_of]
    joined = np.bincount(found.size_of)[found.size_of] == 2
    whole = Expr.of(graph, sizes[found.size_of])
    return whole * ~(joined & found.survives) + stayed * (joined * np.where(found.survives, 1.0, -1.0))


def _highest(values: Expr, rows: Nodes, count: int, graph: Graph) -> Expr:
    """In each row, of values that are at least 0."""
    order, widths = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=count)
    table = np.zeros((count, widths.max()), np.int32)
    table[np.arange(widths.max()) < widths[:, None]] = values.nodes(graph)[order]
    return fold(maximum, Expr.of(graph, table))


def summed_forward(component: Component, rest: Rest) -> list[Step] | None:
    counts = [group for group in component.discrete if is_part_of_a_size(group)]
    if not counts or (found := populations(component.terms, counts)) is None:
        return None
    graph, leaves, levels = component.graph, found.leaves, _levels(found.before)
    if (most := _most_seen(found)) is None or sum(level.size for level in levels) < found.sizes.size:
        return None
    count, site = levels[0].size, np.zeros(found.sizes.size, np.int32)
    site[levels[0]] = np.arange(count)
    for level in levels[1:]:
        site[level] = site[found.before[level]]
    seen = np.zeros(count)
    np.maximum.at(seen, site, most)
    size, rates, kind = _kinds_of_turnover(found)
    usual = np.sort(seen)[int(0.9 * count)]
    room = component.style.window * (ROOM_SPAN * seen.max() + ROOM_MARGIN)
    room = int(min(room, turnover.MOST_SIZES, np.sqrt(MOST_ENTRIES / rates.shape[1])))
    if not 0 < usual <= min(LARGEST_SEEN, room / FIRST_SPAN):
        return None
    if graph.depends(rates, size).sum() * room > MOST_RATE_NODES:
        return None
    caps = graph.leaves(count + 1, 0.0, room - 1.0)
    if (filtered := _weights(found, caps[site], room)) is None:
        return None

    # A matrix that one population has to itself needs only that one's cap.
    user = np.zeros(rates.shape[1], np.int32)
    user[kind] = site
    user[kind[user[kind] != site]] = count
    matrices = _matrices(graph, size, rates, caps[user], room)[kind]
    last = np.zeros(count, np.int32)
    last[site[levels[0]]] = levels[0]
    for level in levels[1:]:
        earlier = filtered[found.before[level]]
        filtered[level] = _call(
            graph, turnover.advance, earlier, matrices[level], filtered[level], size=turnover.HEAD + room
        )
        last[site[level]] = level
    total = Expr.of(graph, _call(graph, turnover.log_total, filtered[last]))

    current, lane = Expr.of(graph, leaves), site[found.size_of]
    tops = _highest(current.sum_by(found.size_of, site.size), site, count, graph)
    inside = tops <= Expr.of(graph, caps[:-1])
    parts = found.seen
    atoms = graph.substitute(parts.atoms, found.sizes, current.sum_by(found.size_of, site.size).nodes(graph))
    held = totals(replace(parts, atoms=atoms), site[parts.rows], count) + found.turnover.sum_by(site, count)
    terms = found.others.plus(where(inside, total, held))

    drawn, possible = _backward(found, levels, filtered, matrices), total > -np.inf
    values, anew = (where(test[lane], drawn, current).nodes(graph) for test in (possible & inside, possible))
    first_caps = np.minimum(FIRST_SPAN * seen + FIRST_MARGIN, room - 1)
    kind_of_step, reason = (
        "summed out by the forward algorithm, then drawn",
        "each is survivors plus arrivals, and small",
    )
    step = Forward(
        *Step.basics(component, kind_of_step, reason, leaves),
        values,
        anew,
        tops.nodes(graph),
        caps,
        np.append(first_caps, first_caps.max()),
        tuple(rest(component.only(counts, may_defer=False, style=replace(component.style, restates=False)))),
    )
    others = [group for group in component.groups if group not in counts]
    style = replace(component.style, block="fitted") if component.style.block == "judged" else component.style
    return [*rest(component.rewritten(terms, others, may_defer=False, density=component.density, style=style)), step]

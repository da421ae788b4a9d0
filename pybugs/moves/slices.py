"""A density of many rows and its gradient, built and compiled a slice of rows at a time.

Each slice is copied to a small graph of its own, which is dropped once it has its tapes. So the gradient's nodes,
which take as much memory as the density's, never all exist. A slice runs as one strand.
"""

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.calculus import gradient
from pybugs.algebra.forks import excerpt
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.terms import Terms, total
from pybugs.engine.compiler import Compiled, compile_tapes
from pybugs.engine.crew import Crew
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout, StrandLayout
from pybugs.engine.rows import adding
from pybugs.engine.tiles import roots_in_strands
from pybugs.engine.weights import Shelf
from pybugs.native.jit import Ints, Longs, Memory, Own, bits_of, kernel

MOST_SHARED = 1 / 16  # of the nodes, that the slices and the other terms would both compute


@kernel
def _unless_unchanged(v: Memory, count: int, slots: Ints, last: Own, tape: Longs) -> int:
    """`last` has the slots' values at the tape's last run, and then whether there has been one."""
    same = last[count] != 0.0
    for k in range(count):
        same &= bits_of(last[k]) == bits_of(v[slots[k]])
        last[k] = v[slots[k]]
    last[count] = 1.0
    if not same:
        run(v, tape)
    return 0


def _operations(terms: Terms) -> int:
    return int((terms.graph.op[terms.graph.cone(terms.nodes)] > store.LEAF).sum())


def sliced(terms: Terms, leaves: Nodes, scales: Nodes) -> tuple[list[Terms], Terms]:
    """Slices of the terms that depend on the leaves, and the other terms. There are none unless they share little.

    If the terms that depend on the scales are few, they stay out, and a change of the scales alone costs little.
    """
    chosen = terms.touch(leaves)
    if scales.size and 2 * (free := chosen & ~terms.touch(scales)).sum() > chosen.sum():
        chosen = free
    candidates = np.flatnonzero(chosen).astype(np.int32)
    strands = [candidates[places] for places in roots_in_strands(terms.graph, terms.nodes[candidates])]
    if not strands:
        return [], terms
    taken = np.zeros(len(terms), bool)
    taken[np.concatenate(strands)] = True
    rest = terms[~taken]
    if _operations(terms[taken]) + _operations(rest) > (1 + MOST_SHARED) * _operations(terms):
        return [], terms
    return [terms[places] for places in strands], rest


def _compile_slice(layout: Layout, shelf: Shelf, terms: Terms, leaves: Nodes, scales: Nodes) -> tuple[Compiled, Nodes]:
    """With the places among the leaves of those that its gradient is for."""
    graph, originals = excerpt(terms.graph, terms.nodes)

    def found(nodes: Nodes) -> tuple[Nodes, Nodes]:
        at = np.minimum(np.searchsorted(originals, nodes), originals.size - 1)
        present = np.flatnonzero(originals[at] == nodes)
        return as_nodes(present), as_nodes(at[present])

    terms, (places, leaves), scales = (
        Terms(graph, found(terms.nodes)[1], terms.weights),
        found(leaves),
        found(scales)[1],
    )
    own = StrandLayout(graph, layout, originals, shelf)
    height = total(terms.parts(leaves, offsets=scales.size > 0)).nodes(graph)
    return compile_tapes(
        own, [height, gradient(graph, terms.nodes, terms.weights, leaves)], np.append(leaves, scales)
    ), places


def with_slices(layout: Layout, rest: Compiled, slices: list[Terms], leaves: Nodes, scales: Nodes) -> Compiled:
    """Tapes for the density and its gradient, from those of the other terms. The list of slices is emptied.

    Where the slices depend on the leaves alone, their density is not worked out again until one of those changes.
    """
    crew = layout.crew = layout.crew or Crew()
    below = layout.changing(np.concatenate([terms.nodes for terms in slices]))
    layout.slots(leaves)
    layout.graph.rest()
    shelf, parts, rows = Shelf(), list[Compiled](), [np.arange(leaves.size, dtype=np.int32)]
    while slices:
        part, places = _compile_slice(layout, shelf, slices.pop(0), leaves, scales)
        parts.append(part)
        rows.append(places)

    def one_total(out: int, slots: list[int]) -> Tape:
        return adding(out, np.zeros(len(slots), np.int32), as_nodes(slots))

    in_slices, height, slope = layout.reserve(1), layout.reserve(1), layout.reserve(leaves.size)
    slots = [
        part.offsets[1] + np.arange(own.size, dtype=np.int32) for part, own in zip([rest, *parts], rows, strict=True)
    ]
    add_slopes = adding(slope, np.concatenate(rows), np.concatenate(slots))
    heights = [part.offsets[0] for part in parts]
    densities, slopes = (crew.sharing([part.shared + part.own[k] for part in parts]) for k in range(2))
    densities += one_total(in_slices, heights)
    if np.isin(below, leaves).all():
        watched = below.size, layout.slots(below), layout.reserve(below.size + 1)
        densities = Tape.calling(_unless_unchanged, None, *watched, densities.words, cost=densities.cost)
    own = [
        densities + rest.shared + rest.own[0] + one_total(height, [in_slices, rest.offsets[0]]),
        slopes + rest.shared + rest.own[1] + add_slopes,
    ]
    body = crew.sharing([part.body for part in parts]) + rest.body + add_slopes
    prelude = crew.sharing([part.prelude for part in parts]) + rest.prelude
    return Compiled(prelude, Tape(), own, body + one_total(height, [*heights, rest.offsets[0]]), [height, slope])

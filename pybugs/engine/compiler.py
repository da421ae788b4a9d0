"""Compiles nodes to tapes, split by how often the work changes: once a run, once an update, or with every try."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pybugs.algebra.graph import MOST_OPERATIONS, Graph, Nodes, as_nodes
from pybugs.engine import instructions
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.engine.schedule import OWN, Schedule, spread
from pybugs.engine.section import DISPATCH_COST, EDGE_COST, Section

FEWEST_TO_TILE = 12_000  # nodes


@dataclass
class Compiled:
    """After `prelude`, and then `shared + own[k]`, output k stands at `offsets[k]`. `body` gives all the outputs.

    Until a leaf outside the varying ones changes, the prelude need not run again.
    """

    prelude: Tape
    shared: Tape
    own: list[Tape]
    body: Tape
    offsets: list[int]


def heights(graph: Graph, cone: Nodes) -> Nodes:
    """Indexed by node: the longest path up to a root of the cone."""
    height = np.zeros(len(graph), np.int32)
    spread(graph.store, cone.size, cone, *np.zeros((2, len(graph)), np.uint8), height)
    return height


def compile_tapes(layout: Layout, outputs: Sequence[ArrayLike], varying: ArrayLike | None = None) -> Compiled:
    """Tapes for up to eight arrays of nodes. With `varying` None, every leaf varies and the prelude is empty."""
    schedule = Schedule(layout, [as_nodes(nodes) for nodes in outputs], varying)
    if schedule.nodes.size >= FEWEST_TO_TILE or layout.is_one_strand:
        from pybugs.engine.tiling import in_tiles

        setup, prelude, body, own, offsets = in_tiles(schedule)
        shared = Tape()
    else:
        section = Section(schedule, schedule.nodes)
        offsets = section.place_outputs()
        setup, prelude, shared, *own = section.tapes()
        body = Tape.joining(shared, *own)
    layout.setup.append(setup)
    return Compiled(prelude, shared, own, body, offsets)


def compile_singly(layout: Layout, roots: Nodes, varying: Nodes) -> tuple[Tape, Tape, Nodes, Nodes, Nodes]:
    """An instruction for each node, so that a move can rerun only those that one leaf affects.

    Returns the prelude, the body, the body's nodes, the word at which each one's instruction starts, and the
    slots of the roots.
    """
    schedule = Schedule(layout, [roots], varying, singly=True)
    section = Section(schedule, schedule.nodes)
    setup, prelude, _, body = section.tapes()
    layout.setup.append(setup)
    keys, starts = section.placed
    in_body = section.stage[section.nodes] == OWN
    own_keys = section.keys[in_body]
    starts = starts[np.searchsorted(keys, own_keys - own_keys % MOST_OPERATIONS)]
    before = setup.words.size + prelude.words.size - 2
    return prelude, body, section.nodes[in_body], as_nodes(starts - before), section.slot[roots]


def assignment(layout: Layout, leaves: ArrayLike, values: ArrayLike) -> Tape:
    """A tape that computes all the values and then stores them in the leaves."""
    compiled, targets = compile_tapes(layout, [values]), layout.slots(as_nodes(leaves))
    pairs = np.stack([targets, compiled.offsets[0] + np.arange(targets.size)], 1).astype(np.int32)
    cost = DISPATCH_COST + EDGE_COST * targets.size
    return compiled.body + Tape.calling(instructions.copy, None, targets.size, pairs, cost=cost)

"""Computes the monitored nodes from a chain's state, in a memory and with a random stream of its own."""

import copy
from typing import NamedTuple

import numpy as np

from pybugs.algebra import store
from pybugs.algebra.graph import Graph, Nodes, Operations, as_nodes, spans
from pybugs.engine.across import DRAWS, across
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.glimpses import Album, count_draw
from pybugs.engine.instructions import run
from pybugs.engine.layout import Layout
from pybugs.native.jit import Floats, Ints, Longs, Memory, Record, as_floats, as_longs, kernel, local_longs, record
from pybugs.native.random import STATE_SIZE

PHASE = STATE_SIZE  # the slot that counts the draws already taken from the present batch
BATCH = DRAWS
LARGEST_BATCHED = 400  # nodes


class Recording(NamedTuple):
    """A draw's rows are `size` of the tape's `width` results from `first` on, and then `raw` slots of the chain."""

    batch: int
    given: int
    sources: Ints
    targets: Ints
    tape: Longs
    first: int
    size: int
    width: int
    raw: int
    raw_slots: Ints


def random_nodes(graph: Graph, roots: Nodes) -> Nodes:
    cone = graph.cone(roots)
    return cone[Operations.treatment[graph.op[cone]] == store.RANDOM]


class Recorder:
    """Small recorders serve a batch of draws at once, so that their instructions are long enough to vectorise.
    Larger ones do so `across` the draws.

    `noise` are random nodes below the nodes, whose values a replay can ask for.
    """

    def __init__(self, chain_layout: Layout, nodes: Nodes, noise: Nodes) -> None:
        graph = chain_layout.graph
        self.layout, self.size, self.noise = Layout(graph), nodes.size, noise
        cone, all_noise, results = graph.cone(nodes), random_nodes(graph, nodes), np.append(nodes, noise)
        leaves = copies = cone[graph.op[cone] == store.LEAF]
        # A batch is rerun when a chunk ends inside it, so its random numbers must not depend on the states.
        steady = not graph.op[graph.arg[spans(graph.start[all_noise], graph.widths(all_noise))]].any()
        small = 0 < (graph.op[cone] > store.LEAF).sum() <= LARGEST_BATCHED and leaves.size <= 4 * LARGEST_BATCHED
        deep = across(graph, results, all_noise) if steady and not small else None
        batch = BATCH if (steady and small) or deep else 1
        if batch > 1:
            copies, results = graph.replicate(deep.inputs if deep else results, leaves, batch, all_noise)
        targets = self.layout.slots(as_nodes(copies))
        compiled = compile_tapes(self.layout, [results.T if deep else results])
        self.tape, first = compiled.body, compiled.offsets[0]
        if deep:
            rest, first = deep.compile(self.layout, first)
            self.tape += rest
        self.cost = self.tape.cost / batch + 2 * self.size
        self._plan = record(
            Recording,
            batch=batch,
            given=leaves.size,
            sources=chain_layout.slots(leaves),
            targets=targets,
            tape=self.tape.words,
            first=first,
            size=self.size,
            width=self.size + noise.size,
            raw=0,
            raw_slots=targets[:0],
        )
        self.plan = Record(self._plan)

    def retracing(self, slots: Nodes) -> "Recorder":
        """One that runs the same tape, but stores its noise and then these slots of the chain."""
        other, plan = copy.copy(self), self._plan
        other.size = self.noise.size + slots.size
        rows = {"first": plan.first + self.size, "size": self.noise.size, "raw": slots.size, "raw_slots": slots}
        other.plan = Record(plan._replace(**rows))
        return other


@kernel
def store_draws(
    v: Memory, sweep: Longs, thin: int, album: Album, own: Floats, p: Recording, draws: int, address: int, stride: int
) -> int:
    out, stream, saved, done = as_floats(address), as_longs(own), local_longs(4), 0
    first = int(own[PHASE]) % p.batch
    while done < draws:
        last = min(p.batch, first + draws - done)
        for draw in range(first, last):
            for _ in range(thin):
                run(v, sweep)
            if thin:
                count_draw(v, album)
            for k in range(p.given):
                own[p.targets[draw * p.given + k]] = v[p.sources[k]]
            for k in range(p.raw):
                out[(p.size + k) * stride + done + draw - first] = v[p.raw_slots[k]]
        for k in range(STATE_SIZE):
            saved[k] = stream[k]
        run(own, p.tape)
        for k in range(p.size):
            for draw in range(first, last):
                out[k * stride + done + draw - first] = own[p.first + draw * p.width + k]
        done, first = done + last - first, last if last < p.batch else 0
        for k in range(STATE_SIZE if first else 0):
            stream[k] = saved[k]
    own[PHASE] = first
    return 0


@kernel
def trace(v: Memory, sweep: Longs, thin: int, size: int, slots: Ints, draws: int, out: Floats) -> int:
    """Raw slots, a row for each draw."""
    for draw in range(draws):
        for _ in range(thin):
            run(v, sweep)
        for k in range(size):
            out[draw * size + k] = v[slots[k]]
    return 0

"""A few rates are updated with a particle filter's estimate of their likelihood, and bring its path with them.

This is exact (Andrieu, Doucet and Holenstein 2010). Each sweep starts with a filter that keeps the present path among
its particles, so nothing is remembered from the last, and other moves may change the path in between.
"""

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import Operations, as_nodes, distinct
from pybugs.analysis.component import Component
from pybugs.analysis.filtering import Filtering, filtering, of_particles
from pybugs.analysis.nodes import arguments_of
from pybugs.analysis.terms import Group, leaves_of
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, copy
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import particles
from pybugs.moves.kernels.particles import COUNT, ESTIMATE, LOG_WEIGHTS, MOST
from pybugs.moves.metropolis import Density, Metropolis
from pybugs.moves.move import Array, Move, Paced
from pybugs.moves.step import Rest, Step
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.system.records import read_only

FEWEST, FIRST = 16, 96  # particles
VARIANCE, TRIALS = 0.6, 16  # of the log of the estimate that is aimed at; and the filters that measure it
RATES_FOR_EVERY_SWEEP = 8  # fewer are tuned sooner, so a burn-in need not pay for a filter in each of its sweeps
MOST_SERIES, LONG_MEMORY = 4, 8
FILL_COST, EDGE_COST, WEIGH_COST, CARRY_COST = 0.2, 0.25, 8.0, 0.4  # for each particle


class _Program:
    """The filter's tape. Each stage computes its nodes from the leaves, in blocks that the next one uses again."""

    def __init__(self, layout: Layout, found: Filtering) -> None:
        self.graph = graph = layout.graph
        leaves, roots = found.leaves, np.stack([found.draws, found.weights], 1)
        nodes = of_particles(graph, roots.reshape(-1), leaves)
        shared = distinct(np.setdiff1d(arguments_of(graph, nodes), nodes))
        self.prelude = compile_tapes(layout, [np.append(shared, found.others)])
        self.others = self.prelude.offsets[0] + shared.size
        self._sources = dict(zip(shared.tolist(), range(self.prelude.offsets[0], self.others), strict=True))
        self.state = layout.reserve(LOG_WEIGHTS + MOST, np.append(FIRST, np.zeros(LOG_WEIGHTS + MOST - 1)))
        self.paths, self._layout = layout.reserve(leaves.size * MOST), layout
        self._own = {leaf: self.paths + k * MOST for k, leaf in enumerate(leaves.tolist())}
        self._pool: list[int] = []
        self._tapes: list[Tape] = []
        for k, (leaf, slot) in enumerate(zip(leaves.tolist(), layout.slots(leaves), strict=True)):
            drawn, limits = self._block(int(found.draws[k]), {}), (graph.lo[leaf], graph.hi[leaf])
            self._call(particles.settle, 0, self._own[leaf], drawn, slot, *limits, self.state, cost=FILL_COST)
            if found.weights[k] != store.ZERO:
                arguments = self._block(int(found.weights[k]), {}), self.paths, k + 1, self.state
                self._call(particles.weigh, None, 0, *arguments, cost=WEIGH_COST + CARRY_COST * k)
        self.tape = Tape.joining(*self._tapes)

    def filter(self, path: int, keeps_path: bool) -> Tape:
        """One run of it, which leaves a particle's counts at `path`."""
        arguments = self.tape.words, keeps_path, self.state, self.others, self.paths, len(self._own), path
        return self.prelude.body + Tape.calling(particles.run_filter, None, *arguments, cost=FIRST * self.tape.cost)

    def _call(self, *arguments: object, cost: float) -> None:
        self._tapes.append(Tape.calling(*arguments, cost=cost))  # type: ignore[arg-type]

    def _block(self, node: int, done: dict[int, int]) -> int:
        """Where the node stands, once the instructions so far have run."""
        if node in self._own or node in done:
            return self._own.get(node) or done[node]
        graph, edges = self.graph, slice(self.graph.start[node], self.graph.start[node + 1])
        blocks = [] if node in self._sources else [self._block(arg, done) for arg in graph.arg[edges].tolist()]
        if len(done) == len(self._pool):
            self._pool.append(self._layout.reserve(MOST))
        done[node] = out = self._pool[len(done)]
        if node in self._sources:
            self._call(particles.fill, 0, out, self._sources[node], cost=FILL_COST)
        elif graph.op[node] == store.LINEAR:
            arguments = len(blocks), as_nodes(blocks), graph.weight[edges].copy()
            self._call(particles.combine, None, 0, out, *arguments, cost=EDGE_COST * len(blocks))
        else:
            primitive = Operations.primitives[graph.op[node]]
            self._tapes.append(Tape([primitive.kernel.address, 4 + len(blocks), 0, out, *blocks], cost=primitive.cost))
        return out


class CountTuner(Tuner):
    """Sets the number of particles by the noise of the estimate where the chain stands."""

    def __init__(self, state: int, fresh: Tape) -> None:
        self.state, self.fresh = state, fresh

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase == Phase.CHECKING:
            return
        estimates = np.empty(TRIALS)
        for k in range(TRIALS):
            self.fresh(memory)
            estimates[k] = memory[self.state + ESTIMATE]
        noise = np.maximum(estimates - estimates.max(), -6.0).var() if estimates.max() > -np.inf else np.inf
        wanted = memory[self.state + COUNT] * np.clip(np.sqrt(noise / VARIANCE), 0.6, 2.0)
        memory[self.state + COUNT] = np.clip(8 * round(wanted / 8), FEWEST, MOST)


class Filtered(Move):
    def __init__(self, layout: Layout, found: Filtering, rates: Nodes) -> None:
        program, size = _Program(layout, found), found.leaves.size
        path, self.state = layout.reserve(size), program.state
        slots = np.stack([layout.slots(found.leaves), path + np.arange(size)], 1).astype(np.int32)
        keep = Tape.calling(copy, None, size, slots)
        fresh, conditional = program.filter(path, keeps_path=False), program.filter(path, keeps_path=True)
        conditional = Tape.calling(copy, None, size, slots[:, ::-1].copy()) + conditional  # in case it finds none
        inner = Metropolis(layout, rates[None], Density(conditional, fresh, program.state + ESTIMATE, keep))
        super().__init__(found.leaves, inner.tape, (inner,))
        self.tuner, self.tally = CountTuner(program.state, fresh), inner.tally

    def work(self, memory: Array) -> float:
        return float(self.inner[0].work(memory) * memory[self.state + COUNT] / FIRST)


@read_only
class ParticleBlock(Step):
    found: Filtering
    rates: Nodes
    passes = 2.0 * FIRST

    def compile(self, layout: Layout) -> Move:
        move = Filtered(layout, self.found, self.rates)
        move.kind = self.kind
        return Paced(layout, [move], min(1.0, self.rates.size / RATES_FOR_EVERY_SWEEP))


def particle_block(component: Component, counts: list[Group], rest: Rest) -> list[Step] | None:
    """It is the first choice only where each count depends on all before it, as in an epidemic."""
    if (found := filtering(component.terms, counts, component.likelihood())) is None or found.series > MOST_SERIES:
        return None
    remembers_most = found.most_parents >= max(LONG_MEMORY, found.leaves.size / (2 * found.series))
    if not (remembers_most or component.style.sums == "always"):
        return None
    rates = leaves_of(component.smooth)
    kind, reason = "Metropolis with a particle filter", "the counts form a series, and would pin their few rates"
    step = ParticleBlock(*Step.basics(component, kind, reason, np.append(rates, found.leaves)), found, rates)
    return [step, *rest(component.without(counts + component.smooth, may_defer=False))]

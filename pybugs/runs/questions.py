"""New questions of old draws: any node or expression of the model, at each stored draw.

Monitored nodes are read from the record. Others are worked out from the unknowns, and from the same random numbers
as the record's own forward draws, so that everything pairs draw by draw.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.recorder import random_nodes
from pybugs.errors import UsageError
from pybugs.graph.dag import UNDEFINED
from pybugs.posterior.parts import gathered
from pybugs.posterior.target import Posterior
from pybugs.results.draws import Draws
from pybugs.results.names import ABSENT
from pybugs.runs.ensemble import Floats
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import Monitors, name_monitors, one_quantity
from pybugs.runs.run import BLOCK_VALUES, PREDICTIONS, Run

# Branches of the stream for predictions: the model's own forward nodes, and replicates that an expression asks for.
FORWARD, ASKED = range(2)


class _Stored(Mapping[str, Nodes]):
    """The variables' nodes, with a new leaf for each element that has draws: `leaves[k]` for row `rows[k]`."""

    def __init__(self, posterior: Posterior, draws: Draws) -> None:
        self._posterior, self._draws = posterior, draws
        self._made: dict[str, Nodes] = {}
        self.leaves, self.rows = np.empty(0, np.int32), np.empty(0, np.intp)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._posterior.values, *self._named()]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _named(self) -> list[str]:
        return [name for name in self._draws if name not in self._posterior.dag.data]

    def __contains__(self, name: object) -> bool:
        return name in self._posterior.values or name in self._named()

    def __getitem__(self, name: str) -> Nodes:
        graph, values = self._posterior.graph, self._posterior.values
        if name not in self._named():
            return values[name]
        if name not in self._made:
            rows = self._draws.locate(name)
            nodes, held = np.full(rows.shape, UNDEFINED, np.int32), np.asarray(rows != ABSENT)
            if name in self._posterior.dag.variables:
                nodes[...] = values[name]
                held &= graph.op[nodes] != store.CONSTANT  # so that it can still be the end of a range
            nodes[held] = new = graph.leaves(int(held.sum()), whole=store.MAYBE_WHOLE)
            self._made[name] = nodes
            self.leaves, self.rows = np.append(self.leaves, new), np.append(self.rows, rows[held])
        return self._made[name]


def _forward_noise(posterior: Posterior, nodes: Nodes) -> Nodes:
    """All the random nodes of the model's variables, if these nodes use any."""
    graph = posterior.graph
    if not (own := random_nodes(graph, nodes)).size:
        return own
    every = gathered(posterior.values[name] for name in posterior.dag.variables)
    noise = random_nodes(graph, every[every != UNDEFINED])
    return noise if np.isin(own, noise).any() else own[:0]


def _unknowns(run: Run, draws: Draws, wanted: Nodes, width: int) -> Iterator[Floats]:
    if not wanted.size:
        size = max(1, BLOCK_VALUES // (draws.chains * width))
        return (np.empty((draws.chains, min(size, draws.length - at), 0)) for at in range(0, draws.length, size))
    if (draws.start, draws.thin, draws.length) != (run.before + run.thin, run.thin, run.draws):
        advice = "Ask before the chains go on, or make a new pybugs.Samples(run)."
        raise UsageError("this needs nodes that were not monitored, and the run has since moved on", advice=advice)
    return run.unknowns(width, wanted)


def _values(run: Run, draws: Draws, stored: _Stored, nodes: Nodes) -> Floats:
    """As (nodes, chains, draws). Evaluators take a draw of every chain at a time, so blocks leave no mark."""
    posterior, graph = run.model.posterior, run.model.posterior.graph
    noise = _forward_noise(posterior, nodes)
    given = graph.leaves(noise.size, graph.lo[noise], graph.hi[noise], graph.whole[noise])
    replayed = np.isin(noise, random_nodes(graph, run.recorded))
    cuts = posterior.cut_leaves
    sources = posterior.without_cuts(cuts)
    nodes = graph.substitute(nodes, np.append(cuts, noise), np.append(sources, given))
    # Forward nodes that the record lacks are drawn all together, so that each is the same whatever is asked.
    fresh = ~replayed & np.isin(given[~replayed], graph.leaves_of(nodes)).any()
    redrawn = graph.substitute(noise[fresh], np.append(cuts, noise[replayed]), np.append(sources, given[replayed]))
    used = graph.leaves_of(np.append(nodes, redrawn))
    leaves, replayed = posterior.leaves[np.isin(posterior.leaves, used)], replayed & np.isin(given, used)
    known, read = np.append(leaves, given[replayed]), np.isin(stored.leaves, used)
    draw = Evaluator(graph, redrawn, known, run.seed_for(PREDICTIONS, FORWARD)) if fresh.any() else None
    inputs = np.concatenate([known, given[fresh], stored.leaves[read]])
    evaluate = Evaluator(graph, nodes, inputs, run.seed_for(PREDICTIONS, ASKED))
    out, first = allocate(nodes.size, draws.chains, draws.length, "Ask for fewer nodes at a time."), 0
    for block in _unknowns(run, draws, np.append(leaves, noise[replayed]), nodes.size + inputs.size + noise.size):
        unknowns, span = block.swapaxes(0, 1), slice(first, first + block.shape[1])
        columns = [unknowns, *([draw(unknowns)] if draw else []), draws.values[stored.rows[read], :, span].T]
        out[:, :, span], first = evaluate(np.concatenate(columns, axis=2)).T, span.stop
    return out


def check(posterior: Posterior, draws: Draws, texts: Sequence[str]) -> Monitors:
    """What some monitors name, without working it out."""
    return name_monitors(posterior, texts, _Stored(posterior, draws))


def draws_of(run: Run, draws: Draws, texts: Sequence[str]) -> Draws:
    """What a run with these monitors would have stored."""
    stored = _Stored(run.model.posterior, draws)
    asked = name_monitors(run.model.posterior, texts, stored)
    return Draws(asked.names, _values(run, draws, stored, asked.nodes), asked.shapes, draws.start, draws.thin)


def evaluate(run: Run, draws: Draws, text: str) -> Floats:
    """As (chains, draws, *shape), with NaN for elements of a variable that the model does not define."""
    stored = _Stored(run.model.posterior, draws)
    nodes = one_quantity(run.model.posterior, text, stored)
    flat = np.where(nodes == UNDEFINED, run.model.posterior.graph.constants(np.nan), nodes).reshape(-1)
    return np.moveaxis(_values(run, draws, stored, flat), 0, 2).reshape(draws.chains, draws.length, *nodes.shape)

"""A compiled plan: a posterior's whole sweep, shared by all of its chains."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.forks import grafted, scratch
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.landscape import Landscape
from pybugs.engine.compiler import assignment
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.glimpses import Glimpses
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.engine.recorder import Recorder, random_nodes
from pybugs.moves.field import CARRYING
from pybugs.moves.jumps import jumps
from pybugs.moves.metropolis import MetropolisBlock
from pybugs.moves.mixture import Mixture
from pybugs.moves.move import Array
from pybugs.moves.step import Integrated, Repeated, Step, compiled
from pybugs.moves.tied import Tied
from pybugs.planning.plan import Choice, Plan, make_plan
from pybugs.posterior.parts import gathered
from pybugs.posterior.target import Posterior, Unknown

NUDGE = 1e-9
SWEEP_COST = 10
WATCHED_OF_EACH, MOST_WATCHED = 8, 200


class Update(NamedTuple):
    """An unknown, or part of one, with the steps that it gets."""

    name: str
    steps: list[Step]


def name_of(unknown: Unknown) -> str:
    plate = unknown.plate
    ends = [plate.variable.element(int(p)) for p in plate.positions[unknown.lanes].reshape(-1)[[0, -1]]]
    return " to ".join(dict.fromkeys(ends)) if unknown.name == plate.variable.name else unknown.name


def watched_places(posterior: Posterior) -> np.ndarray:
    """A few leaves of each statement, by which to judge mixing, as places among the posterior's leaves."""
    places, start = [np.empty(0, np.intp)], 0
    for unknown in posterior.unknowns:
        size = unknown.coordinates.leaves.size
        if not unknown.helper and unknown.name not in posterior.held:
            places.append(start + np.arange(0, size, -(-size // WATCHED_OF_EACH)))
        start += size
    found = np.concatenate(places)
    return found[:: 1 + found.size // MOST_WATCHED]


class Sampler:
    """The `live` leaves are those that a chain's memory holds. All other unknowns are computed or drawn from them."""

    def __init__(
        self,
        posterior: Posterior,
        overrides: Mapping[str, str] | None = None,
        choices: Sequence[Choice] = (),
        plan: Plan | None = None,
    ) -> None:
        self.posterior, self.overrides, self.choices = posterior, dict(overrides or {}), tuple(choices)
        self.plan = plan = plan or make_plan(posterior, self.overrides, choices)
        self.graph, self.layout = plan.graph, Layout(plan.graph)
        self.size = int(self.graph.cone(posterior.factors).size)
        self.leaf_slots, self.layout.fixed = self.layout.slots(posterior.leaves), plan.fixed
        self._restatements = plan.restatements
        self._deferred = [step for step in plan.all_steps() if isinstance(step, Integrated) and step.deferred]
        self._integrated = gathered(step.leaves for step in self._deferred)
        leaves = self.restated(posterior.leaves)
        self.live_places = np.flatnonzero(~np.isin(leaves, self._integrated))  # among the posterior's leaves
        self.live = leaves[self.live_places]
        self._recorders: dict[bytes, Recorder] = {}
        with np.errstate(all="ignore"):
            self._compile()
        self.graph.rest()

    def _compile(self) -> None:
        layout = self.layout
        self._top = compiled(self.plan.steps, layout)
        starts = [assignment(layout, each.new, each.starts) for each in self._restatements]
        starts += [move.tape for move in compiled(self.plan.start, layout)]
        self.sweep, self.setup = Tape.joining(*(m.tape for m in self._top)), Tape.joining(*layout.setup, *starts)
        self.cost = self.sweep.cost + SWEEP_COST
        self.moves = [member for move in self._top for member in move.family()]
        self.tuners = [move.tuner for move in self.moves if move.tuner]
        self.adapts = bool(self.tuners) or any(move.adapts for move in self.moves)
        self.remembered = as_nodes([slot for move in self.moves for slot in move.remembered])
        self.glimpses = Glimpses(layout, self.live)
        self.watched_slots = layout.slots(self.live[np.isin(self.live_places, watched_places(self.posterior))])
        moved = gathered([layout.fixed, *(move.leaves for move in self.moves)])
        movers = np.bincount(moved, minlength=self.live.max(initial=0) + 1)
        assert movers[self.live].all(), "the plan leaves an unknown without a move"
        carried = gathered(move.leaves for move in self.moves if move.kind == CARRYING)
        for move in self.moves:
            if (movers[move.leaves] > 1).any():
                move.share_leaves(move.kind != CARRYING and bool(np.isin(move.leaves, carried).all()))

    def work(self, memory: Array) -> float:
        """Nanoseconds for each sweep of a chain, as it is now tuned."""
        return SWEEP_COST + sum(move.work(memory) for move in self._top)

    def begin_record(self, memory: Array) -> None:
        self.glimpses.forget(memory)
        for move in self.moves:
            if move.tally:
                move.tally.of(memory)[:] = 0

    def inside(self, start: Array) -> Array:
        """A start, moved off any limit that it stands on. Planning may have made a limit of a constraint."""
        graph, leaves = self.graph, self.posterior.leaves
        lo, hi = graph.lo[leaves], graph.hi[leaves]
        if not (edge := (start <= lo) | (start >= hi)).any():
            return start
        edge &= (graph.whole[leaves] != store.WHOLE) & ~np.isin(leaves, self.layout.fixed)
        margin = NUDGE * np.minimum(hi - lo, 1 + np.abs(start))
        return np.where(edge, np.clip(start, lo + margin, hi - margin), start)

    def restated(self, leaves: Nodes) -> Nodes:
        """The leaves that stand for these in the sweep."""
        for restatement in self._restatements:
            leaves = restatement.moved(leaves)
        return leaves

    def completed(self, nodes: Nodes) -> Nodes:
        """Nodes of the posterior's graph as nodes of this one's, in terms of the live leaves.

        Draws stand in place of the leaves that the sweep integrates out.
        """
        nodes, draws = grafted(self.graph, nodes), gathered(step.values for step in self._deferred)
        for restatement in self._restatements:
            nodes, draws = np.split(restatement.applied(np.append(nodes, draws)), [nodes.size])
        if self._deferred:
            nodes = self.graph.substitute(nodes, self._integrated, draws, linked=True)
        return nodes

    def _behind(self, nodes: Nodes, with_leaves: bool) -> tuple[Nodes, Nodes, Nodes]:
        """The nodes, and what lies behind them, both completed; and the random nodes that the two share.

        Behind them are the posterior's leaves, if asked for, and then the forward draws below the nodes.
        """
        leaves, forward = self.posterior.leaves if with_leaves else nodes[:0], random_nodes(self.posterior.graph, nodes)
        nodes, behind = np.split(self.completed(np.concatenate([nodes, leaves, forward])), [nodes.size])
        own = random_nodes(self.graph, nodes)
        return nodes, behind, own[np.isin(own, random_nodes(self.graph, behind))]

    def _draws_for(self, nodes: Nodes) -> bool:
        """A restated leaf is a formula of others, which may be integrated out."""
        graph, integrated = self.posterior.graph, self._integrated
        return bool(integrated.size and (self._restatements or graph.depends(nodes, integrated).any()))

    def recorder(self, nodes: Nodes) -> Recorder:
        nodes = as_nodes(nodes)
        if (key := nodes.tobytes()) not in self._recorders:
            with scratch(self.graph):
                completed, _, shared = self._behind(nodes, self._draws_for(nodes))
                self._recorders[key] = Recorder(self.layout, completed, shared)
        return self._recorders[key]

    def replayer(self, nodes: Nodes, seed: np.random.SeedSequence) -> tuple[Recorder, Evaluator]:
        """A recorder with the random numbers of that for these nodes, and the posterior's leaves from its rows.

        So leaves that were drawn for the stored nodes get the same values again, and the rest are drawn given them.
        After the leaves come the random nodes below the stored ones.
        """
        graph, recorder = self.graph, self.recorder(nodes)
        with scratch(graph):
            _, leaves, shared = self._behind(as_nodes(nodes), with_leaves=True)
            given = graph.leaves(shared.size, graph.lo[shared], graph.hi[shared], graph.whole[shared])
            evaluate = Evaluator(graph, graph.substitute(leaves, shared, given), np.append(given, self.live), seed)
        return recorder.retracing(self.layout.slots(self.live)), evaluate

    @cached_property
    def landscape(self) -> Landscape | None:
        """None where there is no one density: under a cut, or with full conditionals."""
        if self.posterior.cut_leaves.size or self.posterior.private_leaves.size:
            return None
        moving = [step for step in self.plan.all_steps() if step.passes and not isinstance(step, Repeated)]
        densities = {id(step.density): step.density for step in moving if not step.deferred}
        return Landscape(self.layout, list(densities.values()), self.live)

    def jumps(self, mixture: Mixture) -> Tape:
        """For one chain alone."""
        assert self.landscape
        return jumps(self.landscape, mixture, self.remembered, self.cost)

    @property
    def has_fitted_proposals(self) -> bool:
        return any(isinstance(step, MetropolisBlock) and step.fits_a_t for step in self.plan.all_steps())

    @property
    def rigid(self) -> Nodes:
        """The discrete leaves that equations tie to one another."""
        return gathered(step.rigid for step in self.plan.all_steps() if isinstance(step, Tied))

    @property
    def states(self) -> list[tuple[Nodes, Nodes]]:
        """For each restated recursion: its states in terms of the posterior's leaves, and the live leaves for them."""
        return [(restatement.starts, restatement.new) for restatement in self._restatements if restatement.exact]

    @cached_property
    def signature(self) -> str:
        """Samplers with one signature read a chain's memory in the same way."""
        facts = self.plan.outline(), self.layout.size, self.sweep.words.size, self.cost
        return hashlib.sha256(repr(facts).encode() + self.layout.new_memory().tobytes()).hexdigest()

    def updates_by_unknown(self) -> list[Update]:
        steps, rows = [step for step in self.plan.all_steps() if step.kind], []
        for unknown in self.posterior.unknowns:
            own = unknown.coordinates.leaves
            leaves = np.append(own, self.restated(own))
            rows.append(Update(name_of(unknown), [step for step in steps if np.isin(leaves, step.leaves).any()]))
        return rows

    @property
    def updates(self) -> list[tuple[str, str]]:
        """Each unknown's name, with the kinds of its steps."""
        rows = [(name, dict.fromkeys(step.kind for step in steps)) for name, steps in self.updates_by_unknown()]
        return [(name, "; ".join(kinds) or "fixed by the data") for name, kinds in rows]

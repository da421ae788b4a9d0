"""A posterior's whole sweep, shared by all of its chains."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes
from pybugs.engine.compiler import assignment
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.glimpses import Glimpses
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.engine.recorder import Recorder, random_nodes
from pybugs.errors import UsageError
from pybugs.moves.builder import Builder
from pybugs.moves.cuts import UntilForgotten, stages
from pybugs.moves.discrete import tighten
from pybugs.moves.jumps import jumps
from pybugs.moves.landscape import Landscape
from pybugs.moves.metropolis import Metropolis
from pybugs.moves.mixture import Mixture
from pybugs.moves.move import Array, Paced
from pybugs.moves.planner import KINDS, plan, plan_chosen
from pybugs.moves.recovery import recovery
from pybugs.moves.restating import Restatement, absorb_walls, counts_as_reals, innovations_as_states
from pybugs.moves.sites import Sites
from pybugs.moves.terms import Group, Terms, leaves_of
from pybugs.moves.tied import Tied
from pybugs.posterior.parts import gathered
from pybugs.posterior.target import Posterior

__all__ = ["KINDS", "Sampler"]
NUDGE = 1e-9


class Sampler:
    """The `live` leaves are those that a chain's memory holds. All other unknowns are computed or drawn from them."""

    def __init__(self, posterior: Posterior, overrides: Mapping[str, str] | None = None) -> None:
        self.posterior, self.graph, self.overrides = posterior, posterior.graph, dict(overrides or {})
        self._check_overrides()
        self.size = int(self.graph.cone(posterior.factors).size)
        self.layout = Layout(self.graph)
        self.leaf_slots = self.layout.slots(posterior.leaves)
        self._builder = builder = Builder(self.layout)
        groups = [Group.whole(unknown) for unknown in posterior.unknowns if unknown.coordinates.leaves.size]
        self.layout.fixed = leaves_of([g for g in groups if g.unknown.name in posterior.held])
        groups = [g for g in groups if g.unknown.name not in posterior.held]
        self._recorders: dict[bytes, tuple[Recorder, Nodes]] = {}
        self._restatements: list[Restatement] = []
        with np.errstate(all="ignore"):
            terms = Terms.adding(self.graph, posterior.factors)
            tighten(terms, leaves_of([g for g in groups if g.form == "discrete"]))
            terms = absorb_walls(terms, leaves_of([g for g in groups if g.form != "discrete"]))
            copying = (self._plan_stages if posterior.cut_leaves.size else self._plan_restated)(terms, groups)
        self.sweep = Tape.joining(*(move.tape for move in builder.moves))
        self.setup = Tape.joining(*self.layout.setup, copying)
        self.cost = self.sweep.cost + 10
        self._moves = [member for move in builder.moves for member in move.family()]
        self.learners = [move for move in self._moves if move.learns]
        self.remembered = as_nodes([slot for move in self._moves for slot in move.remembered])
        integrated = gathered(entry[0] for entry in builder.integrated)
        leaves = self.restated(posterior.leaves)
        self.live_places = np.flatnonzero(~np.isin(leaves, integrated))  # among the posterior's leaves
        self.live = leaves[self.live_places]
        self.glimpses = Glimpses(self.layout, self.live)
        self._check_movers()

    def _check_movers(self) -> None:
        moves = [move for move in self._moves if not isinstance(move, Paced)]
        movers = np.bincount(gathered([self.layout.fixed, *(move.leaves for move in moves)]), minlength=len(self.graph))
        assert movers[self.live].all(), "the plan leaves an unknown without a move"
        for move in moves:
            if isinstance(move, Metropolis) and (movers[move.leaves] > 1).any():
                move.share_leaves()

    def inside(self, start: Array) -> Array:
        """A start, moved off any limit that it stands on. Planning may have made a limit of a constraint."""
        graph, leaves = self.graph, self.posterior.leaves
        lo, hi = graph.lo[leaves], graph.hi[leaves]
        if not (edge := (start <= lo) | (start >= hi)).any():
            return start
        edge &= (graph.whole[leaves] != store.WHOLE) & ~np.isin(leaves, self.layout.fixed)
        margin = NUDGE * np.minimum(hi - lo, 1 + np.abs(start))
        return np.where(edge, np.clip(start, lo + margin, hi - margin), start)

    def _check_overrides(self) -> None:
        names = sorted({unknown.name for unknown in self.posterior.unknowns})
        for name, kind in self.overrides.items():
            if kind not in KINDS:
                raise UsageError(f"there is no sampler called {kind}", advice=f"The kinds are {', '.join(KINDS)}.")
            if name not in names:
                advice = f"The variables that are sampled are {', '.join(names[:30])}." if names else None
                raise UsageError(f"{name} is not a variable that needs a sampler", advice=advice)

    def _plan_restated(self, terms: Terms, groups: list[Group]) -> Tape:
        """Returns the tape that gives the new leaves their starting values."""
        for restate in () if self.posterior.private_leaves.size else (innovations_as_states, counts_as_reals):
            if restated := restate(terms, [g for g in groups if g.unknown.name not in self.overrides]):
                self._restatements.append(restated)
                terms, groups = restated.terms, [restated.group(g) for g in groups]
        self._builder.density = [terms]
        self._plan(terms, groups)
        return Tape.joining(*(assignment(self.layout, r.new, r.starts) for r in self._restatements))

    def _plan(self, terms: Terms, groups: list[Group]) -> None:
        builder, private = self._builder, (self.posterior.private_leaves, self.posterior.private_factors)
        chosen = [g for g in groups if g.unknown.name in self.overrides]
        in_cycle = [g for g in groups if private[0].size and np.isin(g.flat, private[0]).any()]
        builder.may_defer &= not (chosen or in_cycle)
        plan_chosen(builder, terms, [g for g in chosen if g not in in_cycle], self.overrides)
        if in_cycle:
            own = np.isin(private[0], leaves_of(in_cycle))
            builder.add(Sites.of(self.layout, terms, leaves_of(in_cycle), (private[0][own], private[1][own])))
        others = leaves_of([g for g in chosen if g.form == "discrete" and g not in in_cycle])
        plan(builder, terms, [g for g in groups if g not in chosen and g not in in_cycle], others)

    def _plan_stages(self, terms: Terms, groups: list[Group]) -> Tape:
        """Returns the tape that gives the cuts their values."""
        builder, cuts = self._builder, self.posterior.cut_leaves
        sources = self.graph.substitute(cuts, cuts, self.posterior.cut_sources, linked=True)
        builder.may_defer = False
        for stage in stages(terms, groups, cuts, self.posterior.cut_sources) if groups else [[]]:
            first, own = len(builder.moves), terms[terms.touch(leaves_of(stage))]
            self._plan(own, stage)
            moves = builder.moves[first:]
            if own.touch(cuts).any() and not (len(moves) == 1 and moves[0].fresh):
                back = recovery(self.layout, own, leaves_of(stage), cuts)
                builder.moves[first:] = [
                    *([back] if back else []),
                    UntilForgotten(self.layout, moves, leaves_of(stage)),
                ]
            builder.assign(cuts, sources, "")
        return builder.moves[-1].tape

    def restated(self, leaves: Nodes) -> Nodes:
        """The leaves that stand for these in the sweep."""
        for restatement in self._restatements:
            leaves = restatement.moved(leaves)
        return leaves

    def completed(self, nodes: Nodes) -> Nodes:
        """The nodes in terms of the live leaves, with draws in place of those that the sweep integrates out."""
        for restatement in self._restatements:
            nodes = restatement.applied(nodes)
        if integrated := self._builder.integrated:
            leaves, draws = (np.concatenate([entry[k] for entry in integrated]) for k in (0, 1))
            nodes = self.graph.substitute(nodes, leaves, draws, linked=True)
        return nodes

    def _watch(self, nodes: Nodes) -> tuple[Recorder, Nodes]:
        """The recorder, and the posterior's leaves in terms of the same random numbers, if it draws any of them."""
        if (key := as_nodes(nodes).tobytes()) not in self._recorders:
            graph, leaves, nodes = self.graph, self.posterior.leaves, as_nodes(nodes)
            integrated = gathered(entry[0] for entry in self._builder.integrated)
            # A restated leaf is a formula of others, which may be integrated out.
            if integrated.size and (self._restatements or graph.depends(nodes, integrated).any()):
                nodes, whole = np.split(self.completed(np.append(nodes, leaves)), [nodes.size])
                shared = np.intersect1d(random_nodes(graph, nodes), random_nodes(graph, whole))
            else:
                nodes, whole, shared = self.completed(nodes), leaves[:0], leaves[:0]
            self._recorders[key] = Recorder(self.layout, nodes, shared), whole
        return self._recorders[key]

    def recorder(self, nodes: Nodes) -> Recorder:
        return self._watch(nodes)[0]

    def replayer(self, nodes: Nodes, seed: np.random.SeedSequence) -> tuple[Recorder, Evaluator]:
        """A recorder with the random numbers of that for these nodes, and the posterior's leaves from its rows.

        So leaves that were drawn for the stored nodes get the same values again, and the rest are drawn given them.
        """
        (recorder, whole), graph = self._watch(nodes), self.graph
        whole, noise = whole if whole.size else self.completed(self.posterior.leaves), recorder.noise
        given = graph.leaves(noise.size, graph.lo[noise], graph.hi[noise], graph.whole[noise])
        evaluate = Evaluator(graph, graph.substitute(whole, noise, given), np.append(given, self.live), seed)
        return recorder.retracing(self.layout.slots(self.live)), evaluate

    @cached_property
    def landscape(self) -> Landscape | None:
        """None where there is no one density: under a cut, or with full conditionals."""
        if self.posterior.cut_leaves.size or self.posterior.private_leaves.size:
            return None
        return Landscape(self.layout, self._builder.density, self.live)

    def jumps(self, mixture: Mixture) -> Tape:
        """For one chain alone."""
        assert self.landscape
        return jumps(self.landscape, mixture, self.remembered, self.cost)

    @property
    def has_fitted_proposals(self) -> bool:
        return any(isinstance(move, Metropolis) and move.fitting for move in self._builder.moves)

    @property
    def rigid(self) -> Nodes:
        """The discrete leaves that equations tie to one another."""
        return gathered(move.rigid for move in self._moves if isinstance(move, Tied))

    @property
    def states(self) -> list[tuple[Nodes, Nodes]]:
        """For each restated recursion: its states in terms of the posterior's leaves, and the live leaves for them."""
        return [(restatement.starts, restatement.new) for restatement in self._restatements if restatement.exact]

    @cached_property
    def signature(self) -> str:
        """Samplers with one signature read a chain's memory in the same way."""
        kernels = [move.how for move in self._moves], self.layout.size, self.sweep.words.size, self.cost
        return hashlib.sha256(repr(kernels).encode() + self.layout.new_memory().tobytes()).hexdigest()

    @property
    def updates(self) -> list[tuple[str, str]]:
        """Each unknown, or part of one, with the moves that it gets."""
        steps = [(m.leaves, m.how) for m in reversed(self._moves) if m.how] + [
            (e[0], e[2]) for e in self._builder.integrated
        ]
        rows = []
        for unknown in self.posterior.unknowns:
            leaves = self.restated(unknown.coordinates.leaves)
            hows = dict.fromkeys(how for moved, how in steps if np.isin(leaves, moved).any())
            plate = unknown.plate
            ends = [plate.variable.element(int(p)) for p in plate.positions[unknown.lanes].reshape(-1)[[0, -1]]]
            name = " to ".join(dict.fromkeys(ends)) if unknown.name == plate.variable.name else unknown.name
            rows.append((name, "; ".join(hows) or "fixed by the data"))
        return rows

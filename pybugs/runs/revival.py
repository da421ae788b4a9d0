"""A run brought back from its checkpoint.

A stored state reaches the kernels only under this user's seal. Otherwise the chains are run again from the seed, if
that is quick, or start anew from the values at which they stood, which are checked as any starting values are.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pybugs.algebra import Nodes
from pybugs.analysis import thresholds
from pybugs.errors import ReadError, collecting_warnings, warn
from pybugs.moves.mixture import Mixture
from pybugs.read.syntax import Inputs
from pybugs.runs import length
from pybugs.runs.built import BuiltModel
from pybugs.runs.checkpoint import Checkpoint, damaged
from pybugs.runs.ensemble import Floats, State
from pybugs.runs.recovery import NotHeld, Recovery, lie_around, possible
from pybugs.runs.run import BLOCK_VALUES, Run
from pybugs.runs.settings import DEFAULT_BURNIN

QUICK_NANOSECONDS = 1e10
# Chains that already stand in the posterior need only tune their moves.
LONGEST_NEW_BURNIN = 10_000


def _model_of(stored: Checkpoint) -> BuiltModel:
    if stored.model:
        return stored.model
    if stored.later_format:
        cause = f"{stored.name} was written by a later release of pybugs, so this one can only open its draws"
        raise ReadError(cause, advice="Upgrade pybugs to carry the run on.")
    inputs = Inputs(stored.program(), stored.data, stored.inits)
    return stored.model_class.rebuilt(
        stored.definitions, inputs, stored.full_conditionals, stored.pick, stored.data_seed
    )


def _alike(ours: Sequence[State], theirs: Sequence[State]) -> bool:
    def plain(states: Sequence[State]) -> list[dict[str, bytes]]:
        return [{name: array.tobytes() for name, array in state.items()} for state in states]

    return plain(ours) == plain(theirs)


class _Arrived(Exception):
    pass


class _Rerun(Run):
    """Takes the course that a stored run took, as far as some number of sweeps into its record."""

    def follow(self, before: int, sweeps: int) -> None:
        self._record, self._stop = before, sweeps
        with suppress(_Arrived):
            length.plan(self)
            length.complete(self)
            self.sample(sweeps - self.sweeps)  # the run was extended

    def sample(self, iterations: int) -> None:
        if self.before >= self._record and self.sweeps + iterations >= self._stop:
            super().sample(self._stop - self.sweeps)
            raise _Arrived
        super().sample(iterations)


class Revived(Run):
    """At first it has the model and the draws, which is all that results need. `wake` brings back the chains."""

    def __init__(self, stored: Checkpoint, threads: int | None, progress: bool | None) -> None:
        model = _model_of(stored)
        with collecting_warnings():
            super().__init__(model, stored.settings, threads, progress)
        if stored.course["plain"]:
            self.use_plain_updates()
        elif stored.choices:
            self.use_choices(stored.choices)
        self._stored: Checkpoint | None = stored
        self._same_engine = self.sampler.signature == stored.signature
        self._take_draws(stored)
        self._take_course(stored)
        if not self.burnt:
            self._stored = None
        elif self._same_engine and stored.sealed:
            self._take_chains(stored.states("state"), stored.states("origin"))

    def _take_draws(self, stored: Checkpoint) -> None:
        keep = bool(len(stored.unknowns)) or stored.settings.keep_unknowns
        self.watch(self.settings.monitor, self.settings.thin, keep_unknowns=keep)
        if self.monitors.names != stored.names:
            self.watch(stored.names, self.settings.thin, keep_unknowns=keep)
            self.monitors = replace(self.monitors, left_out=stored.left_out)
        if self.monitors.names != stored.names:
            raise damaged(stored.name)
        if not self._fit_unknowns(stored):
            self.watch(self.monitors, self.settings.thin, keep_unknowns=False)
        kept = self.recorded.size > len(stored.names)
        self.buffer = np.concatenate([stored.values, stored.unknowns]) if kept else stored.values

    def _fit_unknowns(self, stored: Checkpoint) -> bool:
        others = self.recorded[len(stored.names) :]
        if len(others) != len(stored.unknowns):
            return False
        trivial = self._same_engine or not stored.unknowns.size
        return trivial or lie_around(self.model.posterior, others, stored.unknowns, stored.positions)

    def _take_course(self, stored: Checkpoint) -> None:
        vars(self).update(stored.course, thin=stored.thin)
        self.ensemble.sweeps = stored.sweeps

    def _take_chains(self, states: list[State], origin: list[State] | None) -> None:
        self.ensemble.restore(states)
        self.origin, self._stored = origin, None

    def _rerun(self, stored: Checkpoint, sweeps: int) -> Run | None:
        """The stored run at this point, if it comes about again here."""
        if not (self._same_engine and stored.sweeps):
            return None
        with collecting_warnings():
            again = _Rerun(self.model, stored.settings, self.threads, False)
            again.progress = self.progress
            again.follow(self.before, sweeps)
        return again if _alike(again.origin or [], stored.states("origin")) else None

    def wake(self) -> None:
        if not (stored := self._stored):
            return
        quick = self.sampler.cost * (self.before + self.sweeps) * self.settings.chains <= QUICK_NANOSECONDS
        again = self._rerun(stored, stored.sweeps) if quick else None
        if again and _alike(states := again.ensemble.states(), stored.states("state")):
            self._take_chains(states, again.origin)
            return
        warn(
            f"{stored.name} was written by another release of pybugs, or another user or machine",
            advice="The chains go on from where they stood, after a new burn-in. The draws are valid, "
            "but are not those of an unbroken run.",
        )
        buffer, self.auditions = self.buffer, thresholds.MOST_AUDITIONS
        try:
            with collecting_warnings():
                self.restart(stored.positions, self.before + self.sweeps)
            self.burn(min(max(self.settings.burnin or 0, DEFAULT_BURNIN), LONGEST_NEW_BURNIN))
        finally:
            self._take_course(stored)
            self.buffer = buffer
        self.origin = self._stored = None
        self._take_jumps(stored.states("state")[0])

    def _take_jumps(self, state: State) -> None:
        """Jumps by any mixture of the right shape keep the posterior, so this needs no seal."""
        landscape = self.sampler.landscape if set(Mixture._fields) <= state.keys() else None
        if landscape and (mixture := Mixture(*(state[name] for name in Mixture._fields))).fits(landscape.smooth.size):
            for chain in self.ensemble.chains:
                chain.take_jumps(mixture)
        else:
            self.searches = 0

    def unknowns(self, width: int = 0, wanted: Nodes | None = None) -> Iterator[Floats]:
        """Draws from a file may have been altered, so those of leaves are checked before a kernel sees them."""
        posterior = self.model.posterior
        rows = np.flatnonzero(np.isin(self.recorded, posterior.leaves))
        if not possible(posterior, self.recorded[rows], (self.buffer[row, :, : self.draws] for row in rows)):
            raise NotHeld("some of the stored draws are impossible under the model", advice="The file is damaged.")
        if not (self.origin or np.isin(posterior.leaves if wanted is None else wanted, self.recorded[rows]).all()):
            recovery = Recovery(posterior, self.monitors.names)
            if wanted is None and recovery.suffices:  # enough for criteria and predictions
                return self._recovered(recovery, width)
            if wanted is not None and np.isin(wanted, posterior.leaves[recovery.known]).all():
                order = np.argsort(posterior.leaves)
                at = order[np.searchsorted(posterior.leaves, wanted, sorter=order)]
                return (block[..., at] for block in self._recovered(recovery, width))
            if not (self._stored and (again := self._rerun(self._stored, 1))):
                cause = "this needs unknowns that were not stored, and chains from another release or machine "
                raise NotHeld(cause + "cannot be replayed", advice="Run the model again.")
            self.origin = again.origin
        return super().unknowns(width, wanted)

    def _recovered(self, recovery: Recovery, width: int) -> Iterator[Floats]:
        widest = max(self.starts[0].size, len(self.values), width)
        block = max(1, BLOCK_VALUES // (self.settings.chains * widest))
        for first in range(0, self.draws, block):
            yield recovery(np.moveaxis(self.values[:, :, first : first + block], 0, -1), self.starts[0])

"""A live run: its chains, and the draws recorded so far. How long it goes on is decided in `length.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pybugs.algebra import Nodes
from pybugs.analysis import thresholds
from pybugs.engine.recorder import Recorder, random_nodes
from pybugs.errors import ModelError, UsageError, warn
from pybugs.planning import Sampler
from pybugs.planning.audition import Audition, slow_components
from pybugs.planning.plan import Choice
from pybugs.planning.styles import STYLES
from pybugs.read.syntax import Values
from pybugs.runs.built import BuiltModel
from pybugs.runs.ensemble import Ensemble, Floats, State
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import Monitors
from pybugs.runs.progress import Progress
from pybugs.runs.settings import Settings, whole
from pybugs.runs.threads import uninterrupted
from pybugs.runs.verdict import continuous_rows
from pybugs.system.cores import available_cores
from pybugs.system.room import building, require
from pybugs.version import __version__

MOST_KEPT_UNKNOWNS = 25_000_000
LARGE_GRAPH = 1_000_000
USUAL_DRAWS = 10_000
BLOCK_VALUES = 2_000_000
# The parts of a run that have random streams of their own. Chain k's is (CHAINS, k), whatever the number of chains.
STARTS, CHAINS, PREDICTIONS, PRIOR, SCOUTS, REPLAY, AUDIT, SURVEY, AUDITION = range(9)


class Run:
    """Call `watch`, then `burn` and `sample` in any order. `watch` may be called again, to record other nodes.

    `before` counts the iterations that came before the present record, and `sweeps` those within it. `goal` is
    the value of `sweeps` that the run is heading for; while `choosing`, the run may yet move it.
    """

    def __init__(
        self,
        model: BuiltModel,
        settings: Settings,
        threads: int | None = None,
        progress: bool | None = None,
        inits: Sequence[Values] | None = None,
    ) -> None:
        self.model, self.settings = model, settings
        self.inits = model.inputs.inits if inits is None else tuple(inits)
        self.threads = available_cores() if threads is None else whole("the number of threads", threads, 1)
        self.progress = Progress(progress)
        try:
            with building(model.inputs.program.place):
                self.starts = self._find_starts()
            if len(model.posterior.graph) > LARGE_GRAPH:
                del model.starter  # its memory is better spent on the sampler
            self.sampler = model.sampler(settings.sampler)
        except ModelError as error:
            raise model.explained(error, self.inits) from None
        self.plain, self.begun_by = False, __version__
        self.searches = self.auditions = 0
        # Reasons not to trust the record that its monitored draws do not show, as lists of a Problem's fields.
        self.unweighed: list[Sequence[Any]] = []
        self.findings: list[Sequence[Any]] = []
        self.ensemble = self._new_ensemble()
        self.before = self.goal = 0
        self.burnt = False
        self.choosing = self.chose_length = settings.iterations is None
        self.thin = settings.thin
        self.monitors = Monitors([], np.empty(0, np.int32), {})
        self.recorded, self.continuous = self.monitors.nodes, np.empty(0, np.intp)
        self.recorder: Recorder
        self.buffer = np.empty((0, settings.chains, 0))
        self.origin: list[State] | None = None
        """The chains as they were when the record began, from which it can be replayed."""
        self.after_round: Callable[[], None] = lambda: None

    def seed_for(self, *purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.settings.seed, spawn_key=purpose)

    def _chains(self, sampler: Sampler, starts: Sequence[Floats], *branch: int) -> Ensemble:
        seeds = [self.seed_for(CHAINS, index, *branch) for index in range(self.settings.chains)]
        with building(None, f"a run of {self.settings.chains:,} chains", "Run fewer chains"):
            require(2 * 8 * self.settings.chains * sampler.layout.size)  # each state has a copy in `origin`
            return Ensemble(sampler, starts, seeds, self.threads)

    def _new_ensemble(self, *branch: int) -> Ensemble:
        return self._chains(self.sampler, self.starts, *branch)

    def restart(self, positions: Sequence[Values], branch: int) -> None:
        """Make new chains at these starting values, on streams that the run has not used."""
        self.starts = [self.model.starter.start(position, self.seed_for(STARTS)) for position in positions]
        self.ensemble = self._new_ensemble(branch)
        self.ensemble.watch(self.recorder)

    def use_choices(self, choices: Sequence[Choice]) -> None:
        """Begin with the plan that an audition chose, or might choose, and hold no other."""
        self.sampler, self.auditions = self.model.sampler(self.settings.sampler, choices), thresholds.MOST_AUDITIONS
        self.ensemble = self._new_ensemble()

    def use_plain_updates(self) -> None:
        """Begin again from the starting values, with one leaf at a time and no rewrite of the density."""
        posterior = self.model.posterior
        self.plain, self.sampler = True, self.model.sampler({unknown.name: "slice" for unknown in posterior.unknowns})
        self.ensemble = self._new_ensemble()
        self.before, self.searches, self.unweighed, self.burnt, self.origin = 0, 0, [], False, None
        self.choosing = self.chose_length

    def _find_starts(self) -> list[Floats]:
        given, chains = self.inits, self.settings.chains
        if len(given) > chains:
            warn(f"there are {len(given)} sets of starting values, so those after number {chains} are not used")
        # A burn-in that cannot be extended is not asked to come back from the very ends of the range.
        reach = 1.0 if self.settings.iterations is None and self.settings.burnin is None else 0.5
        free = chains - len(given)
        spreads = np.linspace(-reach, reach, free).tolist() if free > 1 else [0.0] * free
        origins = [*((inits, 0.0) for inits in given[:chains]), *((None, spread) for spread in spreads)]
        return [self.model.starter.start(inits, self.seed_for(STARTS), spread) for inits, spread in origins]

    @property
    def sweeps(self) -> int:
        return self.ensemble.sweeps

    @property
    def draws(self) -> int:
        """How many each chain has stored."""
        return self.sweeps // self.thin

    @property
    def finished(self) -> bool:
        return not self.choosing and self.sweeps >= self.goal

    @property
    def values(self) -> Floats:
        """The monitored nodes' draws, as a view: (nodes, chains, draws)."""
        return self.buffer[: len(self.monitors.names), :, : self.draws]

    @property
    def glimpses(self) -> Floats:
        """The live leaves at some evenly spaced draws of the record: (chains, glimpses, leaves)."""
        return np.array([self.sampler.glimpses.of(chain.memory) for chain in self.ensemble.chains])

    def watch(
        self,
        monitor: Sequence[str] | Monitors = (),
        thin: int = 1,
        *,
        keep_unknowns: bool | None = None,
        draws: int | None = None,
    ) -> None:
        """Begin a new record of these nodes, or of the default ones.

        With `keep_unknowns`, it holds the other unknowns too, if `draws` of them fit. Both default to the settings.
        """
        posterior = self.model.posterior
        self.monitors = monitor if isinstance(monitor, Monitors) else self.model.monitors(monitor)
        self.thin = thin
        self.recorded, self.continuous = self.monitors.nodes, continuous_rows(posterior, self.monitors)
        if self.settings.keep_unknowns if keep_unknowns is None else keep_unknowns:
            others = posterior.leaves[~np.isin(posterior.leaves, self.recorded)]
            draws = draws or (self.settings.iterations // thin if self.settings.iterations else USUAL_DRAWS)
            if others.size * self.settings.chains * draws <= MOST_KEPT_UNKNOWNS:
                self.recorded = np.concatenate([self.recorded, others])
        self.recorder = self.sampler.recorder(self.recorded)
        self.ensemble.watch(self.recorder)
        self._forget_draws(0)

    def _forget_draws(self, skipped: int) -> None:
        """The buffer is a new one, since results handed out earlier are views of the old."""
        self.before += self.sweeps + skipped
        self.ensemble.sweeps = 0
        for chain in self.ensemble.chains:
            self.sampler.begin_record(chain.memory)
        self.buffer = np.empty((self.recorded.size, self.settings.chains, 0))

    def _tune(self, ensemble: Ensemble, iterations: int, stage: str, detail: str = "") -> None:
        self.progress.begin(stage, detail)
        for fraction in ensemble.burn(iterations):
            self.progress.show(fraction)
            if not self.burnt:
                self.after_round()

    def _audition(self, iterations: int) -> Ensemble | None:
        """Chains with another plan or tuned anew, where these chains stand, if one is clearly better."""
        chain, choices = self.ensemble.chains[0], self.sampler.choices
        if self.auditions >= thresholds.MOST_AUDITIONS or iterations < thresholds.SHORTEST_BURNIN or chain.mixture:
            return None
        swept, better = self.before + self.sweeps + iterations, False
        for component in slow_components(chain):
            self.progress.begin("trying other updates")
            seeds = partial(self.seed_for, AUDITION, swept, component)
            audition = Audition(chain, component, choices, self.monitors.nodes, seeds)
            with np.errstate(all="ignore"):
                for _ in audition.hold(swept * self.settings.chains * self.sampler.work(chain.memory)):
                    self.progress.show(len(audition.trials) / len(STYLES))
                choices, better = audition.outcome(), better or audition.finds_better
        if not better and set(choices) == set(self.sampler.choices):
            return None
        positions = [chain.position() for chain in self.ensemble.chains]
        ensemble = self._chains(self.model.sampler(None, choices), positions, AUDITION, swept)
        self._tune(ensemble, thresholds.SHORTEST_BURNIN, "tuning the new updates")
        return ensemble

    def burn(self, iterations: int, goal: int | None = None, thin: int | None = None) -> None:
        """Tune and burn in, then begin the record afresh. If this is interrupted, the run is as it was before."""
        earlier = self.ensemble.states() if self.burnt else None
        try:
            self._tune(self.ensemble, iterations, "burn-in", f"to iteration {self.before + self.sweeps + iterations:,}")
            better = self._audition(iterations)
        except KeyboardInterrupt:
            if earlier:
                self.ensemble.restore(earlier)
            raise
        finally:
            self.progress.wipe()
        with uninterrupted():
            self.auditions += iterations >= thresholds.SHORTEST_BURNIN
            if better:
                better.sweeps, self.ensemble, self.sampler = self.sweeps, better, better.chains[0].sampler
                self.recorder = self.sampler.recorder(self.recorded)
                better.watch(self.recorder)
            self._forget_draws(iterations)
            self.burnt, self.goal, self.thin = True, goal or self.goal, thin or self.thin

    def reserve(self, sweeps: int) -> None:
        """Make room for a record of this length, or raise NoRoom."""
        rows, chains, room = self.buffer.shape
        if sweeps // self.thin > room:
            # Growing by a share, not by the need, keeps many small extensions linear in time.
            larger = allocate(rows, chains, max(sweeps // self.thin, room + room // 4))
            larger[:, :, : self.draws] = self.buffer[:, :, : self.draws]
            self.buffer = larger

    def sample(self, iterations: int) -> None:
        """Add this many iterations of each chain to the record."""
        done, until = self.sweeps, self.sweeps + iterations
        if iterations <= 0:
            return
        self.reserve(until)
        if not done:
            self.origin = self.ensemble.states()
        self.progress.begin("sampling", f"to iteration {self.before + until:,}")
        try:
            for _ in self.ensemble.sample(self.buffer, until, self.thin):
                self.progress.show((self.sweeps - done) / iterations)
                self.after_round()
        finally:
            self.progress.wipe()

    def thin_further(self, factor: int) -> None:
        """Keep only the draws that a run thinned this much more would have stored."""
        if factor > 1:
            self.buffer = self.buffer[:, :, factor - 1 : self.draws : factor].copy()
            self.thin *= factor

    def unknowns(self, width: int = 0, wanted: Nodes | None = None) -> Iterator[Floats]:
        """The sampled leaves at each stored draw, in blocks of (chains, draws, leaves), small enough for the caller
        to work out `width` values from each draw. `wanted` may name some leaves, and random nodes below the record's.

        If they were not all recorded, the chains are replayed from the start of the record, which is exact.
        """
        leaves, chains = self.model.posterior.leaves, self.settings.chains
        block = max(1, BLOCK_VALUES // (chains * max(leaves.size, width, 1)))
        sizes = [min(block, self.draws - first) for first in range(0, self.draws, block)]
        graph, wanted = self.model.posterior.graph, leaves if wanted is None else wanted
        stored = np.isin(wanted, np.intersect1d(self.recorded, leaves)).all()
        held = self.recorded if stored else np.append(leaves, random_nodes(graph, self.recorded))
        place = np.full(len(graph), -1)
        place[held] = np.arange(held.size)
        if stored:
            for index, size in enumerate(sizes):
                yield np.moveaxis(self.buffer[place[wanted], :, index * block : index * block + size], 0, -1)
        else:
            yield from (replayed[..., place[wanted]] for replayed in self._replay(sizes))

    def _replay(self, sizes: list[int]) -> Iterator[Floats]:
        if not self.origin:
            advice = "Run the model again, or monitor every unknown."
            raise UsageError(
                "this needs the unmonitored unknowns, which only the release that began the run can replay",
                advice=advice,
            )
        recorder, leaves_from = self.sampler.replayer(self.recorded, self.seed_for(REPLAY))
        ensemble = self._new_ensemble()
        ensemble.watch(recorder)
        ensemble.restore(self.origin)
        self.progress.begin("replaying the chains")
        try:
            for index, size in enumerate(sizes):
                out, ensemble.sweeps = np.empty((recorder.size, self.settings.chains, size)), 0
                for _ in ensemble.sample(out, size * self.thin, self.thin):
                    self.progress.show((index * sizes[0] + ensemble.sweeps / self.thin) / self.draws)
                # A draw of every chain at a time, so that random numbers do not depend on the size of the blocks.
                yield leaves_from(out.T).swapaxes(0, 1)
        finally:
            self.progress.wipe()

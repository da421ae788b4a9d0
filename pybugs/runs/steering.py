"""A run that a script steers one command at a time, as BUGS and JAGS are steered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np

from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError, warn
from pybugs.read.syntax import Datum, Values
from pybugs.results.criteria import Criterion
from pybugs.results.problems import Problem
from pybugs.runs import derived
from pybugs.runs.built import BuiltModel
from pybugs.runs.checkpoint import Arrays, Checkpoint, contents, reading, require, write
from pybugs.runs.ensemble import Floats
from pybugs.runs.inspection import Inspection, fall_back
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import Monitors, Positions, gather, select_nodes
from pybugs.runs.revival import Revived
from pybugs.runs.run import MOST_KEPT_UNKNOWNS, PREDICTIONS, Run
from pybugs.runs.settings import DEFAULT_BURNIN, MOST_CHAINS, Settings, whole
from pybugs.starts.inits import read_inits
from pybugs.system import FilePath

_SAVED = "script"
Keeper = Callable[[Floats], None]


class SteeredRun:
    """The chains are started when they are first needed, since seeds and starting values come after compiling.

    `iteration` counts updates as the script does: a thinned one once, and a burn-in that it did not ask for not at all.
    """

    def __init__(self, model: BuiltModel, chains: int, seed: int, threads: int | None) -> None:
        self.model = model
        self.chains = whole("the number of chains", chains, 1, MOST_CHAINS)
        self.seed = seed
        self.threads = threads
        self.iteration = 0
        self.inits: list[Values] = [{} for _ in range(self.chains)]
        self.continuous: set[str] = set()  # the stored nodes that ought to move
        self.findings: list[Problem] = []  # of the last update that was stored
        self._run: Run | None = None
        self._longest_burn = 0
        self._dic_sums: Floats | None = None
        self._dic_draws = 0

    def started(self) -> Run:
        """The live chains, which this starts if need be."""
        if self._run is None:
            given = max((chain + 1 for chain, values in enumerate(self.inits) if values), default=0)
            # Chains that start afresh in mid-script must not use the same random numbers again.
            settings = Settings(self.chains, self.seed + (self.iteration << 64), iterations=1)
            self._run = Run(self.model, settings, self.threads, inits=self.inits[:given])
            self._longest_burn = 0
        return self._run

    def _stop(self) -> None:
        """The next update makes new chains, from where these stand."""
        if self._run and self._run.burnt:
            self.inits = [{name: Datum(values) for name, values in state.items()} for state in self.states()]
        self._run = None

    def states(self) -> list[dict[str, Floats]]:
        """For each chain, the values of the unknown variables."""
        return [dict(state) for state in derived.unknown_values(self.started())]

    def set_seed(self, seed: int) -> None:
        self._stop()
        self.seed = seed

    def load_inits(self, chain: int, values: Values) -> bool:
        """Add to the starting values of a chain, counted from 1, and say whether every unknown now has one."""
        if chain > self.chains:
            raise UsageError(f"there is no chain {chain}: the model was compiled with {self.chains}")
        self._stop()
        held = self.inits[chain - 1]
        for name, datum in values.items():
            new = datum.values
            if name in held and held[name].values.shape == new.shape:
                new = np.where(np.isnan(new), held[name].values, new)
            held[name] = Datum(new, datum.place)
        _, given = read_inits(self.model.posterior, held)
        return bool(given.all())

    def elements(self, node: str) -> dict[str, Positions]:
        """What a text such as `b[2,]` names: a variable, and flat positions within it."""
        return select_nodes(self.model.posterior, [node])[1]

    def monitors(self, chosen: dict[str, Positions]) -> Monitors:
        if not chosen:
            return Monitors([], np.empty(0, np.int32), {})
        return gather(select_nodes(self.model.posterior, list(chosen))[0], chosen)

    def current_values(self, node: str) -> tuple[list[str], Floats]:
        """The names of a node's elements, and their values in each chain."""
        posterior, monitors = self.model.posterior, self.monitors(self.elements(node))
        nodes = posterior.without_cuts(monitors.nodes)
        evaluate = Evaluator(posterior.graph, nodes, posterior.leaves, self.started().seed_for(PREDICTIONS))
        return monitors.names, evaluate(np.array([chain.position() for chain in self.started().ensemble.chains]))

    def set_dic(self) -> None:
        """Begins afresh: after a restart with a new burn-in, R2OpenBUGS sets DIC again without clearing it."""
        derived.observations(self.model, "DIC")
        self.model.posterior.plug_in()
        self._dic_sums, self._dic_draws = np.zeros(()), 0

    def clear_dic(self) -> None:
        self._dic_sums = None

    def dic(self) -> Criterion:
        if self._dic_sums is None or not self._dic_draws:
            raise UsageError("there is no DIC to show", advice="Set it after burn-in, and then update.")
        return derived.dic_from(self.model, self._dic_sums / self._dic_draws)

    def _burn(self, sweeps: int) -> None:
        self.started().burn(sweeps)
        self._longest_burn = max(sweeps, self._longest_burn)

    def advance(self, updates: int, thin: int = 1) -> None:
        """Update with no monitors."""
        self.store(self.monitors({}), updates, thin, lambda values: None)

    def store(self, monitors: Monitors, updates: int, thin: int, keep: Keeper, keep_unknowns: bool = False) -> None:
        """Make `updates * thin` sweeps, and hand `keep` the audited draws, in stretches of (nodes, chains, draws).

        Ctrl-C keeps what has been drawn. With nothing to store, the sweeps may be used for tuning.
        With `keep_unknowns`, the run holds every unknown of the stretch that `keep` is given, as it does for DIC.
        """
        run = self.started()
        sweeps = whole("updates times thin", updates * thin, 0)
        if not sweeps:
            return
        # Tuning again from a short stretch would throw away what a longer one has learned.
        worth_tuning = not run.burnt or sweeps >= max(self._longest_burn, DEFAULT_BURNIN)
        keep_unknowns = keep_unknowns or self._dic_sums is not None
        if worth_tuning and not monitors.names and not keep_unknowns:
            self._burn(sweeps)
            self.iteration += updates
            return
        allocate(len(monitors.names), self.chains, updates, "Monitor fewer nodes, or make fewer updates and thin them.")
        # Draws from untuned moves mix badly, so a script with little burn-in or none gets one that is not counted.
        if not run.burnt or self._longest_burn < DEFAULT_BURNIN <= sweeps:
            self._burn(DEFAULT_BURNIN)
        # Stretches short enough to keep the unknowns save running the chains twice.
        unknowns = self.chains * self.model.posterior.leaves.size if keep_unknowns else 0
        stretch = max(1, MOST_KEPT_UNKNOWNS // unknowns) if unknowns else updates
        for done in range(0, updates, stretch):
            self._store_stretch(monitors, min(stretch, updates - done), thin, keep, keep_unknowns)

    def _store_stretch(self, monitors: Monitors, updates: int, thin: int, keep: Keeper, keep_unknowns: bool) -> None:
        run = self.started()

        def watch() -> None:
            run.watch(monitors, thin, keep_unknowns=keep_unknowns, draws=updates)

        watch()
        self.continuous.update(monitors.names[row] for row in run.continuous)
        try:
            run.sample(updates * thin)
            inspection = Inspection(run)
            inspection.refuse_runaways()
            if inspection.fault and not run.plain:
                fall_back(run, inspection.fault)
                watch()
                self._burn(max(self._longest_burn, DEFAULT_BURNIN))
                run.sample(updates * thin)
                inspection = Inspection(run)
            self.findings = [*inspection.problems, *([inspection.fault] if inspection.fault else [])]
        finally:
            # A view would keep the unknowns in memory too.
            keep(run.values.copy() if len(run.buffer) > len(run.values) else run.values)
            self.iteration += run.draws
            if self._dic_sums is not None and run.draws:
                self._dic_sums = self._dic_sums + derived.dic_sums(run)
                self._dic_draws += self.chains * run.draws

    def save(self, path: FilePath, own: Mapping[str, np.ndarray]) -> None:
        """Write an image: a checkpoint with the caller's own arrays in place of the run's draws."""
        self.started().watch(keep_unknowns=False)
        arrays = {**own, "iteration": np.array(self.iteration)}
        arrays["counts"] = np.array([self.seed, self._longest_burn, self._dic_draws])
        if self._dic_sums is not None:
            arrays["dic"] = self._dic_sums
        write(contents(self.started(), {_SAVED: arrays}), path)

    @staticmethod
    def saved_in(checkpoint: Checkpoint) -> Arrays | None:
        """The arrays of an image, or None for a checkpoint of another kind."""
        arrays = checkpoint.group(_SAVED, 0)
        return arrays if "counts" in arrays else None

    @classmethod
    def revived(cls, image: Checkpoint, threads: int | None) -> Self:
        arrays = image.group(_SAVED, 0)
        image.warn_if_from_faulty_release()
        run = Revived(image, threads, None)
        with reading(image.name):
            seed, longest_burn, dic_draws = (whole("count", count, 0, None) for count in arrays["counts"].tolist())
            steered = cls(run.model, run.settings.chains, seed, threads)
            steered.iteration = whole("iteration", arrays["iteration"].item(), 0)
            steered.inits[: len(run.inits)] = run.inits
            require(len(steered.inits) == steered.chains)
            if (sums := arrays.get("dic")) is not None:
                require(sums.dtype == np.float64, sums.ndim == bool(dic_draws))
        steered._run, steered._longest_burn = run, longest_burn
        steered._dic_sums, steered._dic_draws = sums, dic_draws
        run.wake()
        if sums is not None and dic_draws and not steered._fit_for_dic(sums / dic_draws):
            warn(f"the sums for DIC in {image.name} do not fit the model, so DIC begins again from here")
            steered.set_dic()
        return steered

    def _fit_for_dic(self, means: Floats) -> bool:
        """The means of the data's parents go to kernels, which rely on their intervals."""
        posterior = self.model.posterior
        parents = posterior.plug_in()[0]
        observed = sum(each.nodes.size for each in posterior.pointwise().values())
        if means.size != parents.size + observed:
            return False
        means = means[: parents.size]
        return bool(np.allclose(means, np.clip(means, posterior.graph.lo[parents], posterior.graph.hi[parents])))

"""A compiled model and its chains, steered as BUGS steers them: one update at a time."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np

from pybugs.algebra import store
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import ReadError, UsageError, warn
from pybugs.model import Model
from pybugs.posterior.inits import read_inits
from pybugs.posterior.likelihood import DEVIANCE
from pybugs.read.syntax import Datum, Values
from pybugs.results.criteria import Criterion
from pybugs.results.problems import Problem
from pybugs.runs import derived
from pybugs.runs.ensemble import Floats
from pybugs.runs.inspection import Inspection, fall_back
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import Monitors, Positions, gather, select_nodes
from pybugs.runs.run import MOST_KEPT_UNKNOWNS, PREDICTIONS, Run
from pybugs.runs.settings import DEFAULT_BURNIN, MOST_CHAINS, whole
from pybugs.scripts.record import Record

_SAVED = "script"


class Fit:
    """The chains are started when they are first needed, since seeds and starting values come after compiling."""

    def __init__(self, model: Model, chains: int, seed: int, threads: int | None) -> None:
        self.model, self.seed, self.threads = model, seed, threads
        self.chains = whole("the number of chains", chains, 1, MOST_CHAINS)
        shapes = {DEVIANCE: ()} | {name: values.shape for name, values in model.dag.data.items()}
        shapes |= {name: variable.nodes.shape for name, variable in model.dag.variables.items()}
        self.record = Record(shapes, chains)
        self.inits: list[Values] = [{} for _ in range(chains)]
        self.dic_sums: Floats | None = None
        self.dic_draws = 0
        self.continuous: set[str] = set()
        self.findings: list[Problem] = []  # of the last update that was stored
        self._run: Run | None = None
        self._longest_burn = 0

    @property
    def run(self) -> Run:
        if self._run is None:
            given = max((chain + 1 for chain, values in enumerate(self.inits) if values), default=0)
            self.model.inputs = replace(self.model.inputs, inits=tuple(self.inits[:given]))
            # Chains that start afresh in mid-script must not use the same random numbers again.
            seed = self.seed + (self.record.iteration << 64)
            self._run = self.model.start(chains=self.chains, seed=seed, threads=self.threads, iterations=1)
            self._longest_burn = 0
        return self._run

    def _stop(self) -> None:
        """The next update makes new chains, from where these stand."""
        if self._run and self._run.burnt:
            self.inits = [{name: Datum(values) for name, values in state.items()} for state in self.states()]
        self._run = None

    def states(self) -> list[dict[str, Floats]]:
        return [dict(state) for state in derived.unknown_values(self.run)]

    def set_seed(self, seed: int) -> None:
        self._stop()
        self.seed = seed

    def load_inits(self, chain: int, values: Values) -> bool:
        """Add to a chain's starting values, and say whether every unknown now has one."""
        if chain > self.chains:
            raise UsageError(f"there is no chain {chain}: the model was compiled with {self.chains}")
        self._stop()
        held = self.inits[chain - 1]
        for name, (new, place) in ((name, (datum.values, datum.place)) for name, datum in values.items()):
            fits = name in held and held[name].values.shape == new.shape
            held[name] = Datum(np.where(np.isnan(new), held[name].values, new) if fits else new, place)
        return bool(read_inits(self.model.posterior, held)[1].all())

    def elements(self, node: str) -> dict[str, Positions]:
        return select_nodes(self.model.posterior, [node])[1]

    def worth_monitoring(self, node: str) -> dict[str, Positions]:
        """Without data and constants such as `d[1] <- 0`. BUGS leaves them out, and R code counts on that.

        Constants inside the block that the others span are kept, since R's wrappers scramble an array with holes.
        """
        ((name, positions),) = self.elements(node).items()
        variable = self.model.dag.variables.get(name)
        if variable is None or positions.size == 1:
            return {name: positions}
        varies = self.model.dag.graph.op[variable.nodes.reshape(-1)[positions]] != store.CONSTANT
        spanned = [np.isin(index, index[varies]) for index in np.unravel_index(positions, variable.nodes.shape)]
        kept = varies | (np.all(spanned, axis=0) & ~variable.stochastic.reshape(-1)[positions])
        return {name: positions[kept] if kept.any() else positions}

    def _monitors(self, chosen: dict[str, Positions]) -> Monitors:
        if not chosen:
            return Monitors([], np.empty(0, np.int32), {})
        return gather(select_nodes(self.model.posterior, list(chosen))[0], chosen)

    def current_values(self, node: str) -> tuple[list[str], Floats]:
        """The names of a node's elements, and their values in each chain."""
        posterior, monitors = self.model.posterior, self._monitors(self.elements(node))
        nodes = posterior.graph.substitute(monitors.nodes, posterior.cut_leaves, posterior.cut_sources, linked=True)
        evaluate = Evaluator(posterior.graph, nodes, posterior.leaves, self.run.seed_for(PREDICTIONS))
        return monitors.names, evaluate(np.array([chain.position() for chain in self.run.ensemble.chains]))

    def set_dic(self) -> None:
        """Begins afresh: after a restart with a new burn-in, R2OpenBUGS sets DIC again without clearing it."""
        derived.observations(self.model, "DIC")
        self.model.posterior.plug_in()
        self.dic_sums, self.dic_draws = np.zeros(()), 0

    def dic(self) -> Criterion:
        if self.dic_sums is None or not self.dic_draws:
            raise UsageError("there is no DIC to show", advice="Set it after burn-in, and then update.")
        return derived.dic_from(self.model, self.dic_sums / self.dic_draws)

    def _burn(self, sweeps: int) -> None:
        self.run.burn(sweeps)
        self._longest_burn = max(sweeps, self._longest_burn)

    def update(self, updates: int, thin: int) -> None:
        """`updates * thin` sweeps, which count as `updates` iterations. Ctrl-C keeps what has been drawn."""
        run, chosen = self.run, self.record.monitored()
        sweeps, storing = whole("updates times thin", updates * thin, 0), bool(chosen) or self.dic_sums is not None
        if not sweeps:
            return
        # Tuning again from a short stretch would throw away what a longer one has learned.
        if not storing and (not run.burnt or sweeps >= max(self._longest_burn, DEFAULT_BURNIN)):
            self._burn(sweeps)
            self.record.iteration += updates
            return
        monitors = self._monitors(chosen)
        allocate(len(monitors.names), self.chains, updates, "Monitor fewer nodes, or make fewer updates and thin them.")
        # Draws from untuned moves mix badly, so a script with little burn-in or none gets one that is not counted.
        if not run.burnt or self._longest_burn < DEFAULT_BURNIN <= sweeps:
            self._burn(DEFAULT_BURNIN)
        # DIC needs every unknown. Stretches short enough to keep them save running the chains twice.
        unknowns = 0 if self.dic_sums is None else self.chains * self.model.posterior.leaves.size
        stretch = max(1, MOST_KEPT_UNKNOWNS // unknowns) if unknowns else updates
        for done in range(0, updates, stretch):
            self._store(monitors, min(stretch, updates - done), thin)

    def _store(self, monitors: Monitors, updates: int, thin: int) -> None:
        run = self.run
        run.settings.iterations, run.settings.keep_unknowns = updates * thin, self.dic_sums is not None
        run.watch(monitors, thin)
        self.continuous.update(monitors.names[row] for row in run.continuous)
        try:
            run.sample(updates * thin)
            self._audit(monitors, updates * thin)
        finally:
            self.record.add(run.values.copy() if len(run.buffer) > len(run.values) else run.values)
            if self.dic_sums is not None and run.draws:
                self.dic_sums = self.dic_sums + derived.dic_sums(run)
                self.dic_draws += self.chains * run.draws

    def _audit(self, monitors: Monitors, sweeps: int) -> None:
        run = self.run
        (inspection := Inspection(run)).refuse_runaways()
        if inspection.fault and not run.plain:
            fall_back(run, inspection.fault)
            run.watch(monitors, run.thin)
            self._burn(max(self._longest_burn, DEFAULT_BURNIN))
            run.sample(sweeps)
            inspection = Inspection(run)
        self.findings = [*inspection.problems, *([inspection.fault] if inspection.fault else [])]

    def save(self, path: str) -> None:
        """A checkpoint, with the script's monitors and their draws in place of the run's own."""
        from pybugs.runs.checkpoint import contents, write

        run = self.run
        run.settings.keep_unknowns = False
        run.watch()
        arrays = self.record.arrays() | {"counts": np.array([self.seed, self._longest_burn, self.dic_draws])}
        if self.dic_sums is not None:
            arrays["dic"] = self.dic_sums
        write(contents(run, {_SAVED: arrays}), path)

    @classmethod
    def load(cls, path: str, threads: int | None) -> Self:
        from pybugs.runs.checkpoint import Checkpoint, reading, require
        from pybugs.runs.revival import Revived

        try:
            checkpoint = Checkpoint.open(path)
        except ReadError as error:
            advice = "Only images that pybugs wrote with modelExternalize can be opened, not those of OpenBUGS."
            raise ReadError(error.cause, advice=error.advice and advice) from None
        arrays = checkpoint.group(_SAVED, 0)
        if "counts" not in arrays:
            raise ReadError(f"{path} was not written by modelExternalize", advice="Carry it on with pybugs resume.")
        run = Revived(checkpoint, threads, None)
        with reading(path):
            seed, longest_burn, dic_draws = (whole("count", count, 0, None) for count in arrays["counts"].tolist())
            fit = cls(run.model, run.settings.chains, seed, threads)
            fit._run, fit._longest_burn, fit.dic_sums, fit.dic_draws = run, longest_burn, arrays.get("dic"), dic_draws
            fit.inits[: len(run.model.inputs.inits)] = run.model.inputs.inits
            fit.record.restore(arrays)
            require(len(fit.inits) == fit.chains)
            if fit.dic_sums is not None:
                require(fit.dic_sums.dtype == np.float64, fit.dic_sums.ndim == bool(dic_draws))
        run.wake()
        if fit.dic_sums is not None and dic_draws and not fit._dic_fits(fit.dic_sums / dic_draws):
            warn(f"the sums for DIC in {path} do not fit the model, so DIC begins again from here")
            fit.set_dic()
        return fit

    def _dic_fits(self, means: Floats) -> bool:
        """The means of the data's parents go to kernels, which rely on their intervals."""
        posterior = self.model.posterior
        parents, observed = posterior.plug_in()[0], sum(each.nodes.size for each in posterior.pointwise().values())
        if means.size != parents.size + observed:
            return False
        lo, hi, means = posterior.graph.lo[parents], posterior.graph.hi[parents], means[: parents.size]
        return bool(np.allclose(means, np.clip(means, lo, hi)))

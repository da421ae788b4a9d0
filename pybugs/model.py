"""A model with its data, ready to be checked and sampled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pybugs.errors import Source, UsageError
from pybugs.read import read
from pybugs.read.syntax import Dialect
from pybugs.results.draws import Draws
from pybugs.runs.built import BuiltModel
from pybugs.runs.length import plan
from pybugs.runs.run import Run
from pybugs.runs.samples import Samples, carry_out
from pybugs.runs.settings import PRIOR_DRAWS, Settings, seed_or_new, whole
from pybugs.system import FilePath

AUTOMATIC_CHAINS = 4


class Model(BuiltModel):
    """Made by `load` or `loads`. It can be sampled any number of times, from one thread at a time."""

    def __repr__(self) -> str:
        return f"<pybugs.Model {self.source.name}: {', '.join(self.dag.variables)}>"

    def check(self, sampler: Mapping[str, str] | None = None) -> str:
        """What the model is, and which update each node gets. Faulty starting values raise an error here too."""
        from pybugs.runs.description import describe

        return describe(self.start(sampler=sampler, seed=0, chains=max(1, len(self.inputs.inits))))

    def start(
        self,
        *,
        chains: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        **settings: Any,
    ) -> Run:
        """Chains at their starting values, for callers that steer a run step by step."""
        if chains is None:
            chains = max(len(self.inputs.inits), AUTOMATIC_CHAINS if settings.get("iterations") is None else 1)
        given = {name: value for name, value in settings.items() if value is not None}
        return Run(self, Settings(chains, seed_or_new(seed), **given), threads, progress)

    def sample(
        self,
        iterations: int | None = None,
        *,
        burnin: int | None = None,
        chains: int | None = None,
        thin: int = 1,
        monitor: str | Sequence[str] | None = None,
        seed: int | None = None,
        sampler: Mapping[str, str] | None = None,
        until_precise: float | None = None,
        max_iterations: int | None = None,
        save: FilePath | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        keep_unknowns: bool = False,
    ) -> Samples:
        """Draw from the posterior. With no `iterations`, the run goes on until its results can be trusted.

        iterations: for each chain, after burn-in and before thinning.
        burnin: 1000 in a run of fixed length; otherwise extended until the chains agree.
        chains: 1 in a run of fixed length and 4 otherwise, or more if there are more sets of starting values.
        monitor: variables, elements or slices, such as "theta", "b[1,2]" and "b[2,]".
        seed: one seed gives the same draws on any number of threads. `Samples.seed` tells the one used.
        sampler: overrides the choice of updates, as in {"beta": "slice"}.
        until_precise: sample until the multivariate effective sample size passes the bound for this precision.
        max_iterations: the cap on a run that chooses its own length.
        save: a file for checkpoints, which `pybugs.resume` opens. The same call carries on from it.
        progress: whether to show a bar on standard error. By default, it shows on a terminal.
        keep_unknowns: also store unmonitored unknowns, memory allowing, so that `dic` or `loo` need no second pass.

        Ctrl-C returns what has been drawn, with a warning.
        """
        run = self.start(
            iterations=iterations,
            burnin=burnin,
            chains=chains,
            thin=thin,
            monitor=as_list(monitor),
            seed=seed,
            sampler=sampler,
            until_precise=until_precise,
            max_iterations=max_iterations,
            threads=threads,
            progress=progress,
            keep_unknowns=bool(keep_unknowns),
        )
        plan(run)
        return carry_out(run, save, any_seed=seed is None)

    def prior_predictive(
        self, draws: int = PRIOR_DRAWS, *, monitor: str | Sequence[str] | None = None, seed: int | None = None
    ) -> Draws:
        """Independent draws from the prior: by default, of the parameters and of the nodes that were observed."""
        from pybugs.runs.derived import prior_predictive

        return prior_predictive(self, whole("the number of draws", draws, 1), as_list(monitor), seed_or_new(seed))


def as_list(value: Any) -> list[Any]:
    """One item, or several, or none."""
    if value is None:
        return []
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def load(
    path: FilePath | Source,
    data: Any = None,
    inits: Any = None,
    *,
    dialect: Dialect | None = None,
    full_conditionals: bool = False,
    pick: int | Sequence[int] = (),
    seed: int | None = None,
) -> Model:
    """The model in a text file or an .odc document, with the data and starting values that the file holds.

    data: a path, a mapping, a DataFrame, or a list of them, added to the file's own. NaN means missing.
    inits: the same, with one item of the list for each chain. They replace the file's.
    dialect: "bugs", "jags", "jags3" or "nimble", where they conflict. By default it is worked out.
    full_conditionals: read the statements of a directed cycle as full conditionals.
    pick: the numbers of the blocks to use, where a document has two models or conflicting data.
    seed: for data that a JAGS data block simulates.
    """
    picked = as_list(pick)
    return Model(read(path, data, inits, dialect, picked), full_conditionals, picked, seed)


def loads(text: str, data: Any = None, inits: Any = None, **options: Any) -> Model:
    """As `load`, from the text itself."""
    if not isinstance(text, str):
        raise UsageError(
            f"loads takes the text of a model, not a {type(text).__name__}", advice="For a file, use load."
        )
    return load(Source("<model>", text), data, inits, **options)


def resume(
    path: FilePath, iterations: int | None = None, *, threads: int | None = None, progress: bool | None = None
) -> Samples:
    """The run in a checkpoint. With `iterations`, each chain runs that many more, and the file is updated."""
    from pybugs.runs.checkpoint import Checkpoint

    stored = Checkpoint.open(path, Model)
    stored.warn_if_from_faulty_release()
    samples = Samples(stored, threads, progress)
    return samples if iterations is None else samples.extend(iterations, save=path)

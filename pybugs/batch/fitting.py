"""`fit_many`: reads the data sets, skips those that the journal has, and gathers the rest from the workers."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from pybugs.batch.datasets import DataSets, gather
from pybugs.batch.dialect import settle_dialect
from pybugs.batch.dispatch import Dispatcher
from pybugs.batch.journal import Journal, open_journal
from pybugs.batch.records import Job, Outcome, Task, digest_of, digest_of_values, failure, seed_of
from pybugs.batch.table import Batch
from pybugs.errors import BugsWarning, ReadError, Source, UsageError, announce, collecting_warnings, warn
from pybugs.graph.wording import listed
from pybugs.model import Model, as_list
from pybugs.read import Template
from pybugs.read.syntax import Dialect
from pybugs.results.draws import Draws
from pybugs.results.statistics import percentages
from pybugs.runs.definitions import Definitions
from pybugs.runs.progress import Progress
from pybugs.runs.samples import ConvergenceWarning
from pybugs.runs.settings import Settings, seed_or_new, whole
from pybugs.runs.threads import uninterrupted
from pybugs.system import FilePath
from pybugs.system.writing import check_outputs

MOST_WORKERS = 100_000
MOST_NAMED, MOST_QUOTED = 6, 3


class _Entry(NamedTuple):
    """A data set as it was read. `failed` is its outcome if it could not be."""

    name: str
    digest: str = ""
    data: bytes = b""
    notes: Sequence[str] = ()
    failed: Outcome | None = None


def _printable(label: object) -> str:
    text = ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _read(name: str, item: Any, template: Template) -> _Entry:
    with collecting_warnings() as warnings:
        try:
            if item is None:
                raise UsageError("this data set is None")
            values = template.values_in(item() if callable(item) else item)
            if values and template.document.names.isdisjoint(values):
                names = listed([repr(name) for name in values], MOST_NAMED)
                raise ReadError(f"the model uses nothing in this data set: {names}", advice="Spell the names alike.")
        except Exception as error:
            return _Entry(name, failed=failure(error))
    return _Entry(name, digest_of_values(values), pickle.dumps(values), list(map(str, warnings)))


def _entries(datasets: DataSets, template: Template) -> Iterator[_Entry]:
    names: set[str] = set()
    try:
        for label, item in datasets.items:
            if (name := _printable(label)) in names:
                yield _Entry(f"{name} (again)", failed=failure(f"an earlier data set is also called {name}"))
            else:
                names.add(name)
                yield _read(name, item, template)
    except Exception as error:  # the user's generator, whose fault must not cost the fits so far
        if not names:
            raise
        yield _Entry("(the rest)", failed=failure(f"no more data sets could be made: {failure(error).error}"))


class _Ledger:
    """Every fit so far, in the order of the data sets."""

    def __init__(self, journal: Journal, job: str, seed: int) -> None:
        self.journal, self.job, self.seed = journal, job, seed
        self.fits: dict[int, tuple[str, int, Outcome]] = {}
        self.resumed = 0
        self._waiting: dict[int, tuple[str, Sequence[str]]] = {}
        self._node_lists: dict[tuple[str, ...], tuple[str, ...]] = {}

    def _keep(self, task: Task, outcome: Outcome, notes: Sequence[str]) -> None:
        nodes = self._node_lists.setdefault(tuple(outcome.nodes), tuple(outcome.nodes))
        self.fits[task.number] = task.name, task.seed, outcome._replace(nodes=nodes, notes=(*notes, *outcome.notes))

    def unfinished(self, entries: Iterator[_Entry]) -> Iterator[Task]:
        for number, entry in enumerate(entries):
            task = Task(number, entry.name, seed_of(self.seed, entry.name), entry.data)
            key = digest_of(self.job, task.seed, entry.digest)
            if outcome := entry.failed or self.journal.take(key):
                self.resumed += not entry.failed
                self._keep(task, outcome, entry.notes)
            else:
                self._waiting[number] = key, entry.notes
                yield task

    def record(self, finished: list[tuple[Task, Outcome]]) -> None:
        with uninterrupted():
            self.journal.add((self._waiting[task.number][0], outcome) for task, outcome in finished)
            for task, outcome in finished:
                self._keep(task, outcome, self._waiting.pop(task.number)[1])


def _warn_of(batch: Batch, fits: Sequence[tuple[str, int, Outcome]]) -> None:
    """Each message once, however many fits it concerns."""

    def some(names: Sequence[str]) -> str:
        return f"{len(names):,} of {len(fits):,} fits ({listed(names, MOST_NAMED)})"

    notes: dict[str, list[str]] = {}
    errors: dict[str, list[str]] = {}
    for name, _, outcome in fits:
        for note in dict.fromkeys(outcome.notes):
            notes.setdefault(note, []).append(name)
        if outcome.error:
            errors.setdefault(outcome.error, []).append(name)
    for note, names in islice(notes.items(), MOST_QUOTED):
        announce(BugsWarning(f"{note}\nThis concerns {some(names)}."), stacklevel=3)
    if len(notes) > MOST_QUOTED:
        warn("there are more warnings, in the table's warning column")
    if batch.unconverged:
        advice = "The table's warning column names the nodes."
        announce(ConvergenceWarning(f"{some(batch.unconverged)} cannot be trusted\n{advice}"), stacklevel=3)
    if errors:
        quoted = [f"In {listed(names, MOST_NAMED)}:\n{text}" for text, names in islice(errors.items(), MOST_QUOTED)]
        warn(f"{some(list(batch.errors))} failed: see the table's error column", advice="\n".join(quoted))


def _sampling(**given: Any) -> dict[str, Any]:
    """The arguments of `Model.sample`, checked before any work and in one spelling."""
    stated = {name: value for name, value in given.items() if value is not None}
    settings = Settings(stated.get("chains", 1), 0, **{name: x for name, x in stated.items() if name != "chains"})
    return {name: getattr(settings, name) for name in stated}


def fit_many(
    model: FilePath | Source | Model,
    datasets: Any,
    iterations: int | None = None,
    *,
    data: Any = None,
    inits: Any = None,
    by: str | None = None,
    rows: str | None = None,
    monitor: str | Sequence[str] | None = None,
    burnin: int | None = None,
    chains: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    sampler: Mapping[str, str] | None = None,
    until_precise: float | None = None,
    max_iterations: int | None = None,
    quantiles: Sequence[float] = (2.5, 50, 97.5),
    hpd: float | Sequence[float] | None = None,
    workers: int | None = None,
    executor: Any = None,
    journal: FilePath | Literal[False] | None = None,
    progress: bool | None = None,
    dialect: Dialect | None = None,
    full_conditionals: bool = False,
    pick: int | Sequence[int] = (),
) -> Batch:
    """Fit one model to many data sets, and give one table with a row for each fit and node.

    model: a file, the text of a model, or a `Model`.
    datasets: a list or generator of data sets or of (name, data set) tuples; a mapping from names to data sets;
        a folder or a pattern of files; or, with `by`, one long CSV file or DataFrame.
    data, inits: what all fits share. A variable in a data set replaces a shared one of its name.
    by, rows: the column that splits a long table, and the model's name for the number of rows in each part.
    seed: each fit's seed follows from this and the fit's name.
    workers: how many fits run at once. By default, one for each core, or for each thread of a Dask cluster.
    executor: a `concurrent.futures` executor or a Dask client, in place of processes on this machine.
    journal: a file to keep finished fits in. By default there is one in the cache until the batch ends.

    The other arguments are those of `load`, `Model.sample` and `Samples.summary`.
    Ctrl-C returns the finished fits, with a warning. The same call then carries on from them.
    """
    loaded = model if isinstance(model, Model) else None
    if isinstance(model, Model):
        dialect, pick = model.inputs.program.dialect, model.pick
        inits = list(model.inputs.inits) if inits is None else inits
        full_conditionals, model = model.full_conditionals, model.source
    elif isinstance(model, str) and "{" in model and ("~" in model or "<-" in model) and not os.path.exists(model):
        model = Source("<model>", model)
    template = Template(model, data, inits, dialect, as_list(pick), partial=True)
    if loaded:
        template.data = loaded.inputs.data | template.values_in(data)
    sampling = _sampling(
        iterations=iterations,
        burnin=burnin,
        chains=chains,
        thin=thin,
        monitor=as_list(monitor),
        sampler=sampler or None,
        until_precise=until_precise,
        max_iterations=max_iterations,
    )
    levels = percentages(quantiles, "quantiles"), percentages(hpd, "the level of an HPD set", level=True)
    definitions = Definitions(template.document.program)
    job = Job(template, definitions, bool(full_conditionals), as_list(pick), sampling, *levels)
    seed = None if seed is None else seed_or_new(seed)
    workers = None if workers is None else whole("the number of workers", workers, 1, MOST_WORKERS)
    others = [part for item in (model, data, inits) for part in (item if isinstance(item, list | tuple) else [item])]
    if journal is not None and journal is not False:
        if not isinstance(journal, str | os.PathLike):
            raise UsageError(f"journal is the name of a file, or False for none, not {journal!r}")
        check_outputs([journal])
    sets = gather(datasets, template, by, rows, [*others, journal])
    batch, fits = _run(job, sets, seed, journal, executor, workers, Progress(progress))
    _warn_of(batch, fits)
    return batch


def _run(
    job: Job,
    sets: DataSets,
    seed: int | None,
    journal_path: FilePath | Literal[False] | None,
    executor: Any,
    workers: int | None,
    progress: Progress,
) -> tuple[Batch, list[tuple[str, int, Outcome]]]:
    entries, interrupted = _entries(sets, job.template), False
    if (first := next(entries, None)) is None:
        raise UsageError("there are no data sets to fit")
    if not first.failed:
        settle_dialect(job, pickle.loads(first.data))
    digest = job.digest()
    headings = Draws([], np.empty((0, 1, 0)), {}, 1, 1).summary(job.quantiles, job.hpd, diagnostics=True).columns
    with ExitStack() as cleanup:
        dispatcher = Dispatcher(executor, workers, cleanup)
        journal = open_journal(journal_path, digest, seed, (first.name, first.digest))
        cleanup.callback(journal.close)
        journal.fits = {key: fit for key, fit in journal.fits.items() if fit.figures.shape[1] == len(headings)}
        ledger = _Ledger(journal, digest, seed_or_new(journal.seeds.get(digest) if seed is None else seed))
        journal.begin(digest, ledger.seed)
        tasks = ledger.unfinished(chain([first], entries))
        cleanup.callback(progress.wipe)
        progress.begin("")
        try:
            for finished in dispatcher.run(pickle.dumps(job), tasks, sets.total, proven=lambda: ledger.resumed > 0):
                ledger.record(finished)
                progress.count(len(ledger.fits), sets.total, "fits", skipped=ledger.resumed)
        except KeyboardInterrupt:
            interrupted = True
            if not ledger.fits:
                raise
    fits = [ledger.fits[number] for number in sorted(ledger.fits)]
    batch = Batch(fits, list(headings), ledger.seed)
    batch.resumed, batch.interrupted = ledger.resumed, interrupted
    if interrupted:
        advice = "Run the same batch again to carry on." if journal.path else None
        warn(f"interrupted after {len(fits):,} fits", advice=advice)
    elif journal_path is None:
        journal.remove()
    journal.warn_if_from_faulty_release()
    return batch, fits

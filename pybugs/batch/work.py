"""What a worker does, on any executor: fit a chunk of data sets, or try the model before the batch begins."""

from __future__ import annotations

import pickle
import time
from collections.abc import Generator
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from pybugs.batch.blame import lies_with_model
from pybugs.batch.family import Family, family_for
from pybugs.batch.records import Job, Outcome, Task, failure
from pybugs.errors import BugsError, UsageError, announce, collecting_warnings
from pybugs.model import Model
from pybugs.results.diagnostics import Diagnostics
from pybugs.results.summary import DIAGNOSTICS
from pybugs.runs import length
from pybugs.runs.run import Run
from pybugs.runs.samples import Samples, warn_if_not_finite
from pybugs.version import __version__

T = TypeVar("T")
Stages = Generator[None, None, T]
IN_STEP, MOST_WAITING_VALUES = 16, 100_000  # fits, and the draws that each may hold while it waits for the others
_TRIAL = {"iterations": 10, "burnin": 20, "thin": 1, "until_precise": None, "max_iterations": None}


@lru_cache(maxsize=2)
def _unpacked(version: str, packed: bytes) -> Job:
    if version != __version__:
        advice = "Install the same release on every machine."
        raise UsageError(f"the batch uses pybugs {version}, but a worker has {__version__}", advice=advice)
    job: Job = pickle.loads(packed)
    job.definitions.load()
    return job


def _in_step(works: list[Stages[T]]) -> list[T]:
    """Each takes a stage in turn, with warnings of its own. Code that was just run is twice as quick the next time."""
    going, results = {number: (copy_context(), work) for number, work in enumerate(works)}, {}
    try:
        while going:
            for number, (context, work) in list(going.items()):
                try:
                    context.run(next, work)
                except StopIteration as end:
                    results[number] = end.value
                    del going[number]
    finally:
        for context, work in going.values():
            context.run(work.close)
    return [results[number] for number in range(len(works))]


def _planned(model: Model, settings: dict[str, Any]) -> Run:
    run = model.start(**settings)
    length.plan(run)
    return run


def _by_family(family: Family, settings: dict[str, Any]) -> Stages[Run]:
    responses, run = family.starter.responses, _planned(family, settings)
    if run.buffer.size > MOST_WAITING_VALUES or run.choosing:
        length.complete(run)
        return run
    yield
    family.starter.responses = responses
    length.complete(run)
    yield
    return run


def _sample(job: Job, task: Task, **changes: Any) -> Stages[Samples]:
    """As `Model.sample`, but not yet judged. A fit that Ctrl-C cuts short does not pass for a finished one."""
    inputs = job.template.completed(own := pickle.loads(task.data))
    settings: dict[str, Any] = job.sampling | changes | {"seed": task.seed, "threads": 1, "progress": False}
    run = None
    # Faulty data are left to the model built by itself, which has the messages for them.
    with collecting_warnings() as warnings, job.definitions.installed():
        family = family_for(job, inputs, own)
    if family:
        with collecting_warnings() as more, suppress(BugsError):
            run = yield from _by_family(family, settings)
    if run is None:
        with job.definitions.installed():
            model = Model(inputs, job.full_conditionals, job.pick, task.seed)
        length.complete(run := _planned(model, settings))
    else:
        for warning in warnings + more:
            announce(warning, stacklevel=1)
    return Samples(run)


def _fit(job: Job, task: Task) -> Stages[Outcome]:
    with collecting_warnings() as warnings:
        try:
            samples = yield from _sample(job, task)
            warn_if_not_finite(samples)
            summary = samples.summary(job.quantiles, job.hpd, diagnostics=True)
            problems = samples.problems_given(Diagnostics(*(summary.columns[heading] for heading in DIAGNOSTICS)))
        except Exception as error:
            return failure(error)
    figures = np.array(list(summary.columns.values())).T
    return Outcome(summary.names, figures, list(map(str, warnings)), [problem.cause for problem in problems])


def fit_chunk(version: str, packed: bytes, tasks: list[Task]) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds that they took."""
    job, began = _unpacked(version, packed), time.perf_counter()
    groups = ([_fit(job, task) for task in tasks[first : first + IN_STEP]] for first in range(0, len(tasks), IN_STEP))
    return [outcome for group in groups for outcome in _in_step(group)], time.perf_counter() - began


def try_model(version: str, packed: bytes, tasks: list[Task]) -> BugsError | None:
    """Run a few iterations, which fills the kernel cache. Returns the error if it is the model that is at fault."""
    job, errors = _unpacked(version, packed), []
    with collecting_warnings():
        for task in tasks:
            try:
                _in_step([_sample(job, task, **_TRIAL)])
                return None
            except BugsError as error:
                errors.append((error, lies_with_model(error, job.template, set(pickle.loads(task.data)))))
            except Exception:  # the fit itself will report it
                return None
    alike = len({(error.place, error.cause) for error, _ in errors}) == 1
    return errors[0][0] if alike and all(blamed for _, blamed in errors) else None

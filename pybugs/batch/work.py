"""What a worker does, on any executor: fit a chunk of data sets, or try the model before the batch begins."""

from __future__ import annotations

import pickle
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from pybugs.batch.blame import lies_with_model
from pybugs.batch.family import family_for
from pybugs.batch.records import Job, Outcome, Task, failure
from pybugs.errors import BugsError, UsageError, announce, collecting_warnings
from pybugs.model import Model
from pybugs.results.diagnostics import Diagnostics
from pybugs.results.summary import DIAGNOSTICS
from pybugs.runs import length
from pybugs.runs.samples import Samples, warn_if_not_finite
from pybugs.version import __version__

_TRIAL = {"iterations": 10, "burnin": 20, "thin": 1, "until_precise": None, "max_iterations": None}


@lru_cache(maxsize=2)
def _unpacked(version: str, packed: bytes) -> Job:
    if version != __version__:
        advice = "Install the same release on every machine."
        raise UsageError(f"the batch uses pybugs {version}, but a worker has {__version__}", advice=advice)
    job: Job = pickle.loads(packed)
    job.definitions.load()
    return job


def _completed(model: Model, settings: dict[str, Any]) -> Samples:
    """As `Model.sample`, but not yet judged. A fit that Ctrl-C cuts short does not pass for a finished one."""
    run = model.start(**settings)
    length.plan(run)
    length.complete(run)
    return Samples(run)


def _sample(job: Job, task: Task, **changes: Any) -> Samples:
    inputs = job.template.completed(own := pickle.loads(task.data))
    settings: dict[str, Any] = job.sampling | changes | {"seed": task.seed, "threads": 1, "progress": False}
    samples = None
    # Faulty data are left to the model built by itself, which has the messages for them.
    with collecting_warnings() as warnings, job.definitions.installed():
        family = family_for(job, inputs, own)
    if family:
        with collecting_warnings() as more, suppress(BugsError):
            samples = _completed(family, settings)
    if samples is None:
        with job.definitions.installed():
            model = Model(inputs, job.full_conditionals, job.pick, task.seed)
        samples = _completed(model, settings)
    else:
        for warning in warnings + more:
            announce(warning, stacklevel=1)
    return samples


def _fit(job: Job, task: Task) -> Outcome:
    with collecting_warnings() as warnings:
        try:
            samples = _sample(job, task)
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
    return [_fit(job, task) for task in tasks], time.perf_counter() - began


def try_model(version: str, packed: bytes, tasks: list[Task]) -> BugsError | None:
    """Run a few iterations, which fills the kernel cache. Returns the error if it is the model that is at fault."""
    job, errors = _unpacked(version, packed), []
    with collecting_warnings():
        for task in tasks:
            try:
                _sample(job, task, **_TRIAL)
                return None
            except BugsError as error:
                errors.append((error, lies_with_model(error, job.template, set(pickle.loads(task.data)))))
            except Exception:  # the fit itself will report it
                return None
    alike = len({(error.place, error.cause) for error, _ in errors}) == 1
    return errors[0][0] if alike and all(blamed for _, blamed in errors) else None

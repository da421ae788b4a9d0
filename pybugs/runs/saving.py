"""Saving a run as it goes, to a file that may already hold this run, or another."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pybugs.errors import BugsError, warn
from pybugs.graph.outline import relations
from pybugs.read.syntax import Stochastic, Values
from pybugs.runs.checkpoint import Checkpoint, contents, stored_header, write
from pybugs.runs.essentials import model_text, used_values
from pybugs.runs.run import Run
from pybugs.runs.threads import uninterrupted
from pybugs.system import FilePath
from pybugs.system.writing import CannotWrite, KeptElsewhere, check_outputs, explaining, real_path, spare_names
from pybugs.version import __version__

LEAST_INTERVAL_SECONDS = 2.0
# Each checkpoint rewrites all the draws, so the gaps grow with the time that one takes.
INTERVAL_PER_WRITING_TIME = 20


def _plain(sets: Sequence[Values], names: Sequence[Values]) -> list[dict[str, object]]:
    return [
        {name: (x.values.shape, x.values.tobytes()) for name, x in values.items() if name in wanted}
        for values, wanted in zip(sets, names, strict=True)
    ]


def _same_job(stored: Checkpoint, run: Run) -> bool:
    """Whether all that decides the draws is the same, but for the seeds."""
    model, program = run.model, run.model.inputs.program
    values, theirs = used_values(run), [stored.data, *stored.inits]
    return (
        replace(stored.settings, seed=run.settings.seed, keep_unknowns=run.settings.keep_unknowns) == run.settings
        and (stored.dialect, stored.full_conditionals) == (program.dialect, model.full_conditionals)
        and model_text(stored.program()).strip() == model_text(program).strip()
        and stored.header.get("definitions", "") == model.definitions.digest
        and len(theirs) == len(values)
        and _plain(theirs, values) == _plain(values, values)
    )


def earlier_attempt(run: Run, path: FilePath, any_seed: bool, any_data_seed: bool) -> Checkpoint | None:
    """The checkpoint at this path, if the same command or call wrote it.

    A run that another release finished is not one: a user who repeats it after an upgrade wants this release's answer.
    """
    try:
        stored = Checkpoint.open(path, type(run.model))
        if stored.later_format or not (_same_job(stored, run) and (any_seed or stored.seed == run.settings.seed)):
            return None
    except BugsError:
        return None
    if stored.finished and stored.header.get("pybugs") != __version__:
        return None
    simulated = any(isinstance(x.statement, Stochastic) for x in relations(run.model.inputs.program.data_statements))
    if not simulated or stored.data_seed == run.model.seed:
        stored.model = run.model
    return stored if stored.model or any_data_seed else None


class Checkpointer:
    """Saves a run now and then. A failed write leaves the last checkpoint as it was, and the run goes on.

    `written` holds the hashes of the headers of this run's own checkpoints, which are the only files that it replaces.
    """

    def __init__(self, run: Run, path: FilePath, written: set[int]) -> None:
        inputs = run.model.inputs
        places = [x.place for values in (inputs.data, *run.inits) for x in values.values() if x.place]
        check_outputs([path], {run.model.source.name, *(place.source.name for place in places)})
        self.run, self.path, self.written = run, path, written
        self.failed = self._begun = False
        self._plain = run.plain
        self._spares: Sequence[Path] = ()
        self._due = time.monotonic() + LEAST_INTERVAL_SECONDS

    def _holds_other_work(self) -> bool:
        with suppress(BugsError):
            return hash(stored_header(self.path)) not in self.written
        return real_path(self.path).is_file() and real_path(self.path).stat().st_size > 0

    def _make_way(self) -> None:
        name, target = os.fspath(self.path), real_path(self.path)
        if not self._holds_other_work():
            return
        if not self._begun:
            with suppress(PermissionError):
                spare = spare_names([target], "earlier")[0]
                os.replace(target, spare)
                self._warn(f"{name} does not hold this run, so what it held is now in {spare}")
                self._create_like(spare)
                return
        self.path = spare_names([target], "new")[0]
        self._warn(f"another job is using {name}, so this run is saved in {self.path}")

    def _create_like(self, other: Path) -> None:
        """An empty file, whose permissions the checkpoint will take."""
        real_path(self.path).touch(other.stat().st_mode & 0o666 | 0o600)

    def _warn(self, cause: str, advice: str | None = None) -> None:
        self.run.progress.wipe()
        warn(cause, advice=advice)

    def _write(self) -> None:
        arrays = contents(self.run)
        if self.run.plain and not self._plain:  # the draws that failed their audit are kept under another name
            self.written.clear()
            self._plain, self._begun = True, False
        with explaining(self.path):
            self._make_way()
        self._begun = True
        self.written.add(hash(arrays["header"].tobytes()))
        write(arrays, self.path)

    def _keep_only(self, spares: Sequence[Path]) -> None:
        """Of the copies made while another program held the file, only the latest is of use, and under one name."""
        with suppress(OSError):
            if self._spares and spares:
                os.replace(spares[0], self._spares[0])
                return
            for spare in self._spares:
                spare.unlink()
        self._spares = spares

    def save(self) -> None:
        began = time.monotonic()
        failure: CannotWrite | None = None
        with uninterrupted():
            try:
                self._write()
                self._keep_only(())
            except KeptElsewhere as held:
                failure, advice = held, held.advice
                self._keep_only(held.paths)
            except CannotWrite as fault:
                failure = fault
                advice = "The last checkpoint, if there was one, is unharmed."
            if failure and not self.failed:
                self._warn(failure.cause, advice)
            self.failed = bool(failure)
        now = time.monotonic()
        self._due = now + max(LEAST_INTERVAL_SECONDS, INTERVAL_PER_WRITING_TIME * (now - began))

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

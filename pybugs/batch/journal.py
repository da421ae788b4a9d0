"""The journal of finished fits, from which an interrupted batch carries on.

It is text that is only ever added to. After the heading, each line is a checksum and a JSON object: either the `plan`
and `seed` of a batch that began, or one fit under a `key` that digests all that went into it.
"""

from __future__ import annotations

import contextlib
import json
import os
import platform
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from pybugs.batch.records import Outcome, digest_of
from pybugs.errors import BugsError, ReadError, warn
from pybugs.runs.settings import whole
from pybugs.system import FilePath
from pybugs.system.caching import cache_folder
from pybugs.version import FAULTS, __version__

FORMAT = 1
_TITLE = b"pybugs journal, format "
_HEADING = b"%s%d\n" % (_TITLE, FORMAT)


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _line(entry: dict[str, Any]) -> bytes:
    text = json.dumps(entry, separators=(",", ":")).encode()
    return b"%s %s\n" % (_checksum(text), text)


def _entry(key: str, fit: Outcome) -> dict[str, Any]:
    """Notes lose their indented lines, which quote the user's files and so their data."""
    notes = ["\n".join(line for line in note.split("\n") if not line.startswith("    ")) for note in fit.notes]
    result = {"nodes": fit.nodes, "figures": fit.figures.tolist(), "notes": notes, "problems": fit.problems}
    return {"key": key, **result, "pybugs": __version__}


class Journal:
    """With no path it keeps nothing. `seeds` holds the latest seed of each job, and `process` its last writer."""

    def __init__(self, path: FilePath | None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.seeds: dict[str, int] = {}
        self.fits: dict[str, Outcome] = {}
        self.process = os.getpid()
        self._undated: set[str] = set()  # the first two releases did not put their number on a fit
        self._undated_taken = 0
        self._file: BinaryIO | None = None
        self._opening = _HEADING
        if self.path and self.path.exists():
            try:
                with self.path.open("rb") as file:
                    self._read(file)
            except OSError as error:
                raise ReadError(f"cannot open {self.path}: {error.strerror}") from None

    def _read(self, file: BinaryIO) -> None:
        heading = file.readline(100)
        if heading.rstrip() != _HEADING.rstrip():
            if _HEADING.startswith(heading):  # empty, or torn in its first line
                self._opening = _HEADING[len(heading) :]
                return
            what = "a journal of another release of pybugs" if heading.startswith(_TITLE) else "not a pybugs journal"
            raise ReadError(f"{self.path} is {what}", advice="Choose another name for the journal.")
        line = heading
        for line in file:
            checksum, _, text = line.rstrip().partition(b" ")
            if checksum == _checksum(text):
                with contextlib.suppress(
                    ValueError, LookupError, TypeError, ArithmeticError, RecursionError, BugsError
                ):
                    self._note(json.loads(text))
        self._opening = b"" if line.endswith(b"\n") else b"\n"

    def _note(self, entry: dict[str, Any]) -> None:
        """Raises an exception for an entry that pybugs would not have written, which is then passed over."""
        if "plan" in entry:
            seed = whole("seed", entry["seed"], 0, None)
            process = whole("process", entry["process"], 0, 2**31 - 1)
            self.seeds[entry["plan"]], self.process = seed, process
            return
        nodes, notes, problems = texts = entry["nodes"], entry["notes"], entry["problems"]
        figures = np.array(entry["figures"], float)
        plain = all(isinstance(part, list) and all(isinstance(text, str) for text in part) for part in texts)
        if plain and nodes and figures.ndim == 2 and len(figures) == len(nodes):
            self.fits[entry["key"]] = Outcome(nodes, figures, notes, problems)
            if "pybugs" not in entry:
                self._undated.add(entry["key"])

    def take(self, key: str) -> Outcome | None:
        fit = self.fits.pop(key, None)
        self._undated_taken += fit is not None and key in self._undated
        return fit

    def warn_if_from_faulty_release(self) -> None:
        if count := self._undated_taken:
            # The cache's own journal is gone by the time that this is read.
            remedy = f"delete {self.path} and run" if self.path and self.path.exists() else "run"
            warn(f"{count:,} of the fits in the journal may come from {FAULTS}: to be safe, {remedy} the batch again")

    def _append(self, entries: Iterable[dict[str, Any]]) -> None:
        """A journal that cannot be written is no reason to lose the batch."""
        if self.path is None:
            return
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("ab")
            self._file.write(self._opening + b"".join(map(_line, entries)))
            self._file.flush()
            self._opening = b""
        except OSError as error:
            warn(f"cannot write {self.path}: {error.strerror}", advice="If the batch stops, later fits will be lost.")
            self.close()
            self.path = None

    def begin(self, job: str, seed: int) -> None:
        """This is written with the first fit, so a batch that never starts leaves no file."""
        self._opening += _line({"plan": job, "seed": seed, "process": os.getpid()})

    def add(self, fits: Iterable[tuple[str, Outcome]]) -> None:
        """Fits that failed are left out, to be tried again."""
        self._append(_entry(key, outcome) for key, outcome in fits if not outcome.error)

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def remove(self) -> None:
        if self.path:
            with contextlib.suppress(OSError):
                os.remove(self.path)


def _is_running(process: int) -> bool:
    import psutil

    return bool(psutil.pid_exists(process))


def open_journal(given: FilePath | Literal[False] | None, job: str, seed: int | None, first_fit: object) -> Journal:
    """The one that the user named, or none for False, or else this batch's own in the cache."""
    if given is not None:
        journal = Journal(given or None)
        if journal.fits and (job not in journal.seeds or seed not in (None, journal.seeds[job])):
            warn(f"{given} was last used with another model, seed, settings or shared data, so those fits are not used")
        return journal
    # Batches that run side by side with no seed are meant to be independent, so they must not take one another's.
    stem = cache_folder() / "batches" / digest_of(job, first_fit, platform.node() if seed is None else seed)
    journal = Journal(f"{stem}.journal")
    if seed is None and journal.process != os.getpid() and _is_running(journal.process):
        return Journal(f"{stem}-{os.getpid()}.journal")
    return journal

"""What passes between a batch and its workers: the job that all fits share, each fit's task, and its outcome."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import BugsError
from pybugs.read import Template
from pybugs.read.syntax import Values
from pybugs.runs.definitions import Definitions

# Fifteen digits, which a spreadsheet keeps.
SEED_BYTES = 6
# Part of every key in a journal of format 1, whatever the release.
_JOB_TAG = "0.1.0"


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def digest_of_values(values: Values) -> str:
    arrays = ((name, values[name].values) for name in sorted(values))
    return digest_of([(name, x.shape, hashlib.sha256(x.tobytes()).digest()) for name, x in arrays])


def seed_of(batch_seed: int, name: str) -> int:
    """A fit's seed depends on nothing else, so the other fits, their order and the workers make no difference."""
    return int(digest_of(batch_seed, name)[: 2 * SEED_BYTES], 16)


@dataclass(frozen=True)
class Job:
    """All that decides the results, but for the seed and each fit's own data. `sampling` is for `Model.sample`."""

    template: Template
    definitions: Definitions
    full_conditionals: bool
    pick: Sequence[int]
    sampling: dict[str, Any]
    quantiles: list[float]
    hpd: list[float]

    def digest(self) -> str:
        template, document = self.template, self.template.document
        model = document.text.source.text, document.program.dialect, self.definitions.description
        values = [digest_of_values(each) for each in (template.data, *template.inits)]
        settings = [getattr(self, field.name) for field in dataclasses.fields(self)[2:]]
        return digest_of(_JOB_TAG, model, values, settings)


class Task(NamedTuple):
    """`data` is pickled at once, since a generator may go on to change the arrays that it gave."""

    number: int
    name: str
    seed: int
    data: bytes


class Outcome(NamedTuple):
    """`figures` has a row for each node. `notes` are the fit's warnings, and `problems` its faults of convergence."""

    nodes: Sequence[str] = ()
    figures: NDArray[np.float64] = np.empty((0, 0))
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()
    error: str = ""


def failure(error: BaseException | str) -> Outcome:
    return Outcome(error=str(error) if isinstance(error, BugsError | str) else f"{type(error).__name__}: {error}")

"""Pickles and copies of models and results. Tapes hold addresses, so a copy is built afresh from its inputs."""

from __future__ import annotations

from typing import Any

from pybugs.errors import UsageError
from pybugs.runs.built import BuiltModel
from pybugs.runs.checkpoint import Arrays, Checkpoint, contents
from pybugs.runs.definitions import Definitions
from pybugs.runs.run import Run
from pybugs.runs.samples import Samples

Recipe = tuple[Any, ...]


def samples_recipe(source: Run | Checkpoint, threads: int | None, progress: bool | None, flags: Any) -> Recipe:
    """The pickle holds a checkpoint, so later releases open it as they do a saved run."""
    if isinstance(source, Checkpoint):
        return (
            rebuilt_samples,
            (source.name, source.arrays, source.model_class, source.definitions, threads, progress),
            flags,
        )
    try:
        definitions = source.model.definitions if source.model.definitions.packed else None
    except UsageError:  # they cannot travel, but the draws do not need them
        definitions = None
    return rebuilt_samples, ("this copy", contents(source), type(source.model), definitions, threads, progress), flags


def rebuilt_samples(
    name: str,
    arrays: Arrays,
    model_class: type[BuiltModel],
    definitions: Definitions | None,
    threads: int | None,
    progress: bool | None,
) -> Samples:
    stored = Checkpoint(name, arrays, model_class)
    stored.definitions = definitions
    return Samples(stored, threads, progress)

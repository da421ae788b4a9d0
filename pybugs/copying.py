"""Pickles and copies of models and results. Tapes hold addresses, so a copy is built afresh from its inputs."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from pybugs.batch.definitions import Definitions
from pybugs.errors import UsageError, collecting_warnings
from pybugs.model import Model
from pybugs.runs.checkpoint import Arrays, Checkpoint, contents
from pybugs.runs.run import Run
from pybugs.runs.samples import Samples

Recipe = tuple[Any, ...]


def model_recipe(model: Model, *arguments: Any) -> Recipe:
    """`arguments` are those of the constructor. The user's own functions and distributions go along."""
    return rebuilt_model, (model.definitions, *arguments)


def rebuilt_model(definitions: Definitions | None, *arguments: Any) -> Model:
    """Its warnings were given when it was first built."""
    with collecting_warnings(), definitions.applied() if definitions else nullcontext():
        model = Model(*arguments)
    model.definitions = definitions or model.definitions
    return model


def samples_recipe(source: Run | Checkpoint, threads: int | None, progress: bool | None, flags: Any) -> Recipe:
    """The pickle holds a checkpoint, so later releases open it as they do a saved run."""
    if isinstance(source, Checkpoint):
        return rebuilt_samples, (source.name, source.arrays, source.definitions, threads, progress), flags
    try:
        definitions = source.model.definitions if source.model.definitions.packed else None
    except UsageError:  # they cannot travel, but the draws do not need them
        definitions = None
    return rebuilt_samples, ("this copy", contents(source), definitions, threads, progress), flags


def rebuilt_samples(
    name: str, arrays: Arrays, definitions: Definitions | None, threads: int | None, progress: bool | None
) -> Samples:
    stored = Checkpoint(name, arrays)
    stored.definitions = definitions
    return Samples(stored, threads, progress)

"""An example as the book ran it, and the tables that set its figures beside ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pybugs.model import Model, load
from pybugs.read import read_values
from pybugs.resources import folder
from pybugs.results.table import Table, format_number
from pybugs.runs.built import BuiltModel
from pybugs.runs.samples import Samples


def model_file(name: str) -> Path:
    return folder("models") / "textbook" / f"{name}.bug"


def datum(model: BuiltModel, name: str) -> np.ndarray:
    return model.inputs.data[name].values


def with_data(model: BuiltModel, **changes: Any) -> Model:
    return Model(replace(model.inputs, data=model.inputs.data | read_values(changes)))


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str | float]], notes: Sequence[str] = ()) -> Table:
    """Text stands as it is, and numbers in BUGS's format."""
    cells = [[format_number(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    names, *columns = zip(*cells, strict=True)
    table = Table(names, dict(zip(headings[1:], columns, strict=True)), notes)
    table.label = headings[0]
    return table


@dataclass(frozen=True)
class Example:
    """`printed` has the book's row for each node: its figures under `headings`, apart by spaces."""

    name: str
    title: str
    printed: Mapping[str, str]
    extras: Callable[[Samples], Table]
    headings: Sequence[str] = ("mean", "sd", "val2.5pc", "median", "val97.5pc")
    quantiles: Sequence[float] = (2.5, 50, 97.5)
    burnin: int = 1000
    iterations: int = 100_000

    def sample(self, seed: int) -> Samples:
        model = load(model_file(self.name))
        return model.sample(self.iterations, burnin=self.burnin, monitor=list(self.printed), seed=seed)

    def beside_book(self, samples: Samples) -> Table:
        ours = samples.summary(self.quantiles)
        rows: list[list[str | float]] = []
        for node, figures in self.printed.items():
            book = dict(zip(self.headings, figures.split(), strict=True))
            rows.append([node, "pybugs", *ours[node].values()])
            if book:
                rows.append(["", "book", *(book.get(heading, "") for heading in ours.columns)])
        return text_table(["node", "from", *ours.columns], rows)

    def replay(self, seed: int) -> list[Table]:
        samples = self.sample(seed)
        return [self.beside_book(samples), self.extras(samples)]

"""The reading stage: files and Python objects in, a syntax tree and arrays of values out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, get_args

from pybugs.errors import Source, UsageError
from pybugs.read.arrays import merge
from pybugs.read.document import Document, Role
from pybugs.read.files import read_source
from pybugs.read.prose import check_prose
from pybugs.read.sources import Reader
from pybugs.read.syntax import Dialect, Inputs, Program, Values
from pybugs.system import FilePath

__all__ = ["Template", "extract", "merge", "parse_model", "read", "read_values"]


def _open(model: FilePath | Source, dialect: Dialect | None, pick: Sequence[int]) -> Document:
    if dialect not in (None, *get_args(Dialect)):
        raise UsageError(f"there is no dialect {dialect!r}", advice=f"Choose one of {', '.join(get_args(Dialect))}.")
    if not isinstance(model, str | os.PathLike | Source):
        raise UsageError(f"a model is the path of a file, not a {type(model).__name__}")
    return Document(model if isinstance(model, Source) else read_source(model), dialect, pick)


def read_values(item: Any, role: Role = "data") -> Values:
    """The arrays in a file, a mapping, a DataFrame, or a list of them."""
    reader = Reader()
    return reader.usable(reader.values(item, role))


def parse_model(source: FilePath | Source, dialect: Dialect | None = None) -> Program:
    """The model in a text or file, without its data."""
    document = _open(source, dialect, ())
    check_prose(document.text, document.blocks, ())
    return document.program


class Template:
    """A model with the values that all its fits share, read once. `partial` says that more data are to come."""

    def __init__(
        self,
        model: FilePath | Source,
        data: Any,
        inits: Any,
        dialect: Dialect | None,
        pick: Sequence[int],
        partial: bool = False,
    ) -> None:
        self.document = document = _open(model, dialect, pick)
        self.reader = reader = Reader(document.names)
        added = reader.values(data)
        if added or partial:
            document.drop_r_code()
        self.data = merge([document.data(), added])
        chains = reader.chains(inits) or map(document.values, document.inits_blocks())
        self.inits = tuple(map(reader.usable, chains))
        self.forms = document.forms() | reader.forms

    def values_in(self, item: Any) -> Values:
        """The numeric values of one more data set."""
        reader = Reader(self.document.names)
        values = reader.usable(reader.values(item))
        self.forms |= reader.forms
        return values

    def completed(self, own: Values) -> Inputs:
        """A variable in `own` replaces the whole of a shared one of its name."""
        document, data = self.document, self.data | own
        document.check_prose(data)
        document.check_spelling(data)
        self.reader.check_observed(document.program, data)
        return Inputs(document.program, self.reader.usable(data), self.inits, frozenset(self.forms))


def read(
    model: FilePath | Source,
    data: Any = (),
    inits: Any = (),
    dialect: Dialect | None = None,
    pick: Sequence[int] = (),
) -> Inputs:
    """A model with its values. `data` adds to the file's own; `inits`, one item for each chain, replace the file's.

    `pick` holds the numbers of the blocks to use where the file has two models or conflicting data.
    """
    return Template(model, data, inits, dialect, pick).completed({})


def extract(path: FilePath, pick: Sequence[int] = ()) -> str:
    """The text of a plain .bug file that runs as this document does: the chosen blocks, without the prose."""
    return _open(path, None, pick).plain_file()

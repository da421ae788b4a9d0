"""Reads whatever is given as data or starting values: a file of any format, a mapping, a DataFrame, or a list."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from typing import Any

from pybugs.errors import ReadError, Source, UsageError, warn
from pybugs.read.arrays import Unusable, merge
from pybugs.read.blocks import find_blocks
from pybugs.read.document import Role, values_in_text
from pybugs.read.files import FilePath, decode, read_bytes
from pybugs.read.objects import from_frame, from_mapping
from pybugs.read.syntax import Logical, Loop, Program, Statement, Stochastic, Values
from pybugs.read.text import Text

_OTHER_PROGRAMS = {
    **dict.fromkeys((".xls", ".ods", ".sav", ".dta", ".sas7bdat"), "Save it as CSV or .xlsx."),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "Write the values from R with dump() or dput()."),
    ".npy": "Save the arrays under their names, with numpy.savez.",
}


def _targets(statements: tuple[Statement, ...], kind: type[Stochastic | Logical]) -> set[str]:
    inner = (_targets(each.body, kind) for each in statements if isinstance(each, Loop))
    return {each.target.name for each in statements if isinstance(each, kind)}.union(*inner)


class Reader:
    """Reads values for a model with these names, which are None if the model is not known.

    `forms` gathers the forms of the blocks in the text files that gave data: "list", "table" or "dump".
    """

    def __init__(self, names: Set[str] | None = None) -> None:
        self.names = names
        self.forms: set[str] = set()
        self._idle: list[tuple[str, list[str]]] = []

    def values(self, item: Any, role: Role = "data") -> Values:
        """All that the item holds, with any columns of text, which `usable` removes."""
        if item is None:
            return {}
        if isinstance(item, str | os.PathLike):
            values = self._file(item, role)
            if role == "data" and self.names is not None and self.names.isdisjoint(values):
                self._idle.append((os.fspath(item), list(values)))
            return values
        if isinstance(item, Source):
            return self._text(item, role)
        if isinstance(item, Mapping):
            return from_mapping(item)
        if isinstance(item, list | tuple):
            return merge(self.values(part, role) for part in item)
        if hasattr(item, "columns") and hasattr(item, "items"):
            return from_frame(item)
        advice = "Give a path, a mapping from names to arrays, a DataFrame, or a list of them."
        raise UsageError(f"{role} cannot be read from a {type(item).__name__}", advice=advice)

    def chains(self, inits: Any) -> list[Values]:
        """The starting values of each chain."""
        items = inits if isinstance(inits, list | tuple) else [] if inits is None else [inits]
        return [self.values(item, "inits") for item in items]

    def usable(self, values: Values) -> Values:
        """The numeric values. Others are an error if the model names them, and a warning if it is not known."""
        unusable = {name: datum for name, datum in values.items() if isinstance(datum, Unusable)}
        for name, datum in unusable.items():
            if self.names is None:
                warn(f"{datum.cause}, so {name} is left out", datum.place)
            elif name in self.names:
                raise datum.error()
        return {name: datum for name, datum in values.items() if name not in unusable}

    def check_observed(self, program: Program, data: Values) -> None:
        """Refuse a data file that gave the model nothing, if the run would then print the prior."""
        if not self._idle:
            return
        nodes = _targets(program.statements, Stochastic)
        computed = _targets(program.statements + program.data_statements, Logical)
        if nodes.isdisjoint({*data, *computed, *_targets(program.data_statements, Stochastic)}):
            file, names = self._idle[0]
            held = f"has {', '.join(repr(name[:40]) for name in names[:8])}" if names else "holds no values"
            advice = f"The file {held}. The nodes that can be observed are {', '.join(sorted(nodes)[:20]) or 'none'}.\n"
            advice += "Spell the names alike or, to draw from the prior, leave the file out."
            raise ReadError(f"the model uses nothing in {file}, and no node is observed", advice=advice)

    def _file(self, path: FilePath, role: Role) -> Values:
        name, content = os.fspath(path), read_bytes(path)
        ending = os.path.splitext(name)[1].lower()
        if ending in _OTHER_PROGRAMS:
            raise ReadError(f"{name} is in a format that pybugs does not read", advice=_OTHER_PROGRAMS[ending])
        if ending in (".csv", ".tsv", ".json", ".npz", ".xlsx", ".xlsm"):
            from pybugs.read.formats import read_format

            return read_format(content, name, ending, role)
        return self._text(decode(content, name), role)

    def _text(self, source: Source, role: Role) -> Values:
        if role == "data":
            self.forms.update(block.form for block in find_blocks(Text(source)) if block.form != "model")
        return values_in_text(source, role)

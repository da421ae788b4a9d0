"""Reads whatever is given as data or starting values: a file of any format, a mapping, a DataFrame, or a list."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from pybugs.errors import ReadError, Source, UsageError, warn
from pybugs.read.arrays import Group, Unusable, merge, ungrouped
from pybugs.read.blocks import Block, find_blocks
from pybugs.read.cells import is_value
from pybugs.read.document import Role, values_in_text
from pybugs.read.files import DataFile, decode, read_bytes
from pybugs.read.model import levels
from pybugs.read.objects import from_frame, from_mapping
from pybugs.read.syntax import Logical, Loop, Name, Program, Statement, Stochastic, Values
from pybugs.read.text import Text
from pybugs.read.values import parse_r_output

FORMATS = (".csv", ".tsv", ".json", ".jsonl", ".npz", ".npy", ".xlsx", ".xlsm", ".rds", ".rda", ".rdata")
"""The endings that decide how a file is read. Any other file is text, in whichever form it turns out to have."""
_OTHER_PROGRAMS = (".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".parquet", ".feather", ".pkl", ".pickle", ".mat")


def names_of(program: Program) -> set[str]:
    """The model's variables, without the counters of its loops."""
    nodes = [node for level in levels(program) for node in level]
    counters = {node.counter for node in nodes if isinstance(node, Loop)}
    return {node.name for node in nodes if isinstance(node, Name) and (node.subscripts or node.name not in counters)}


def _for_role(objects: Values, role: Role) -> Values:
    """R's workspace may hold both the data and a list called inits."""
    inits: Values = {k: x for k, x in objects.items() if isinstance(x, Group) and re.search(r"(?i:\b|_)init|Init", k)}
    others = {name: x for name, x in objects.items() if name not in inits}
    return (inits if role == "inits" else others) or objects


def _chains_in(objects: Values) -> list[Values]:
    """A list that holds nothing but lists has one for each chain."""
    members = list(objects.values())
    if len(members) == 1 and isinstance(members[0], Group):
        return _chains_in(members[0].members)
    groups = [member for member in members if isinstance(member, Group)]
    return [ungrouped(x.members) for x in groups] if groups and len(groups) == len(members) else [ungrouped(objects)]


def _targets(statements: tuple[Statement, ...], *kinds: type[Stochastic | Logical]) -> set[str]:
    inner = (_targets(each.body, *kinds) for each in statements if isinstance(each, Loop))
    return {each.target.name for each in statements if isinstance(each, kinds)}.union(*inner)


class Reader:
    """Reads values for a model with these names, which are None if the model is not known.

    `forms` gathers the forms of the blocks in the text files that gave data: "list", "table" or "dump".
    """

    def __init__(self, names: Set[str] | None = None) -> None:
        self.names = names
        self.forms: set[str] = set()
        self._given: list[tuple[str, list[str]]] = []

    def values(self, item: Any, role: Role = "data") -> Values:
        """All that the item holds, with any columns of text, which `usable` removes."""
        if item is None:
            return {}
        if isinstance(item, str | os.PathLike):
            values, *others = self._file(DataFile.of(item), role)
            if others:
                raise ReadError(f"{os.fspath(item)} holds starting values for {len(others) + 1} chains, not for one")
            return self._noted(os.fspath(item), values, role)
        if isinstance(item, Source):
            return self._sets(self._text(item, DataFile(item.name), role), DataFile(item.name), role)[0]
        if isinstance(item, Mapping):
            return from_mapping(item)
        if isinstance(item, list | tuple):
            return self._merged([self.values(part, role) for part in item])
        if hasattr(item, "columns") and hasattr(item, "items"):
            return self._noted("the DataFrame", from_frame(item), role)
        advice = "Give a path, a mapping from names to arrays, a DataFrame, or a list of them."
        raise UsageError(f"{role} cannot be read from a {type(item).__name__}", advice=advice)

    def chains(self, inits: Any) -> list[Values]:
        """The starting values of each chain."""
        items = inits if isinstance(inits, list | tuple) else [] if inits is None else [inits]
        chains = []
        for item in items:
            is_path = isinstance(item, str | os.PathLike)
            chains += self._file(DataFile.of(item), "inits") if is_path else [self.values(item, "inits")]
        return chains

    def _noted(self, source: str, values: Values, role: Role) -> Values:
        self._given += [(source, list(values))] if role == "data" else []
        return values

    def _merged(self, sets: list[Values]) -> Values:
        """Two tables may each have their own `id`, if the model has no use for it."""
        unused = {k: x for values in sets for k, x in values.items() if self.names is not None and k not in self.names}
        return merge({k: x for k, x in values.items() if k not in unused} for values in sets) | unused

    def usable(self, values: Values) -> Values:
        """The numeric values. Others are an error if the model names them, and a warning if it is not known."""
        unusable = {name: datum for name, datum in values.items() if isinstance(datum, Unusable)}
        for name, datum in unusable.items():
            if self.names is None and not isinstance(datum, Group):
                warn(f"{datum.cause}, so {name} is left out", datum.place)
            elif name in (self.names or ()):
                raise datum.error()
        return {name: datum for name, datum in values.items() if name not in unusable}

    def check_observed(self, program: Program, data: Values) -> None:
        """Refuse a data file that gave the model nothing, if the run would then print the prior."""
        nodes = _targets(program.statements, Stochastic)
        computed = _targets(program.statements, Logical) | _targets(program.data_statements, Stochastic, Logical)
        if not self._given or not nodes.isdisjoint({*data, *computed}):
            return
        used = names_of(program)
        for source, names in self._given:
            if used.isdisjoint(names):
                held = f"has {', '.join(repr(name[:40]) for name in names[:8])}" if names else "holds no values"
                advice = f"It {held}. The nodes that can be observed are {', '.join(sorted(nodes)[:20]) or 'none'}.\n"
                advice += "Spell the names alike or, to draw from the prior, leave it out."
                raise ReadError(f"the model uses nothing in {source}, and no node is observed", advice=advice)

    def _file(self, file: DataFile, role: Role) -> list[Values]:
        content = read_bytes(file)
        if file.ending in _OTHER_PROGRAMS:
            raise ReadError(f"{file} is in a format that pybugs does not read", advice="Save it as CSV or .xlsx.")
        if file.ending not in FORMATS:
            return self._sets(self._text(decode(content, str(file)), file, role), file, role)
        from pybugs.read.formats import read_format

        return [self._understood(x) for x in self._sets(read_format(content, file, self.names, role), file, role)]

    def _understood(self, values: Values) -> Values:
        """Otherwise a file that was wholly misunderstood would pass for one that the model does not use."""
        faults = [datum for datum in values.values() if isinstance(datum, Unusable)]
        if faults and len(faults) == len(values) and (self.names or set()).isdisjoint(values):
            raise faults[0].error()
        return values

    def _sets(self, objects: Values, file: DataFile, role: Role) -> list[Values]:
        """One set of values, or one for each chain, from the objects in a file."""
        if "" in objects and not isinstance(objects[""], Group):
            objects = {name or file.array_name(self.names): datum for name, datum in objects.items()}
        objects = _for_role(objects, role)
        return _chains_in(objects) if role == "inits" else [ungrouped(objects)]

    def _text(self, source: Source, file: DataFile, role: Role) -> Values:
        text = Text(source)
        blocks, code = find_blocks(text), text.code.lstrip()
        self.forms.update(block.form for block in blocks if block.form != "model" and role == "data")
        labelled = any(block.form == "model" or (block.headed and "#" in text.plain) for block in blocks)
        has_objects = code.startswith(("c(", "structure(")) or code.find("list(", 1) > 0
        if not labelled and (has_objects or (blocks and 'c("' in code)):
            with suppress(ReadError):  # then it is not all R's output, and its blocks are read one by one
                return parse_r_output(text.source)
        if not blocks and code and not re.search(r"(?m)^(?!sep=)[ \t]*+[^\s,;=<]++ *+(?:=|<-)", code[:10_000]):
            from pybugs.read.sheets import Table

            table = Table(source, self.names, file)
            if table.used or re.search(r"\n[^\n]*[0-9]", code):  # else it is prose
                return self._understood(table.values())
        values = values_in_text(source, role)
        self._check_no_table(text, blocks, values)
        return values

    def _check_no_table(self, text: Text, blocks: list[Block], values: Values) -> None:
        """Beside a block, a table with plain headings would pass for prose."""
        wanted = set(self.names or ()).difference(values)
        ends = [0, *(offset for block in blocks for offset in block.span), len(text.code)]
        for start, end in zip(ends[::2], ends[1::2], strict=True):
            for found in re.compile(r"(?m)^([^\n]++)\n(?=([^\n]++))").finditer(text.code, start, end):
                headings, row = (re.findall(r'[^\s,;"]+', line) for line in found.groups())
                if len(headings) != len(row) or headings[:1] == ["node"]:  # that heads pasted results
                    continue
                if any(name in wanted and is_value(cell) for name, cell in zip(headings, row, strict=True)):
                    cause = "this table cannot share a file with other values"
                    advice = "Give it a file of its own, or head its columns as BUGS does: y[] x[]."
                    raise ReadError(cause, text.place(found.start()), advice)

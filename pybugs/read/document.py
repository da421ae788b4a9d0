"""Chooses the model, the data and each chain's starting values from the blocks of one text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from pybugs.errors import ReadError, Source, UsageError, warn
from pybugs.read.arrays import ConflictError, merge
from pybugs.read.blocks import Block, find_blocks
from pybugs.read.model import nodes_of, parse_program
from pybugs.read.prose import check_prose
from pybugs.read.syntax import Dialect, Logical, Loop, Name, Program, Stochastic, Values, lifted_name
from pybugs.read.text import Text
from pybugs.read.values import parse_values

Role = Literal["model", "data", "inits"]


class Document:
    """A text with a model in it. Blocks are numbered from 1, and parsed only when they are needed."""

    def __init__(self, source: Source, dialect: Dialect | None = None, pick: Sequence[int] = ()) -> None:
        self.text = Text(source)
        self.blocks = find_blocks(self.text)
        self._values: dict[Block, Values] = {}
        for number in pick:
            if not 1 <= number <= len(self.blocks):
                raise UsageError(f"{source.name} has no block {number} to pick", advice=self._listing() or None)
        self._picked = {self.blocks[number - 1] for number in pick}
        self.model_block = self._choose_model()
        if self.model_block.in_script:
            self._fill_arrays_as_r_does()
        self.program: Program = parse_program(self.text, self.model_block, dialect)
        nodes = nodes_of(self.program)
        self.names = {node.name for node in nodes if isinstance(node, Name)}
        self._stochastic = {node.target.name for node in nodes if isinstance(node, Stochastic)}
        self._stochastic |= {lifted_name(node) for node in nodes if isinstance(node, Stochastic) and node.link}
        self.names |= self._stochastic
        defined = {node.target.name for node in nodes if isinstance(node, Stochastic | Logical)}
        self._constants = (
            self.names - defined - self._stochastic - {node.counter for node in nodes if isinstance(node, Loop)}
        )

    def _fill_arrays_as_r_does(self) -> None:
        """The tag `.Data =` makes a BUGS list fill by row. R ignores it, so it is blanked in a script's lists."""
        text, pieces, position = self.text, [], 0
        for block in self.blocks:
            is_code = text.code[max(0, block.start - 200) : block.start].rstrip().endswith(("<-", "=", "(", ","))
            if block.form == "list" and is_code:
                for tag in re.compile(r"\.Data\s*+=").finditer(text.code, *block.span):
                    pieces += [text.code[position : tag.start()], re.sub(r"\S", " ", tag[0])]
                    position = tag.end()
        text.code = "".join([*pieces, text.code[position:]])

    def check_prose(self, given: Values) -> None:
        """Refuse a mistyped block, or a value that the model needs and only the prose gives."""
        last = self.blocks[-1]
        if last.form == "list" and self.text.code.count("(", last.start) > self.text.code.count(")", last.start):
            self.values(last)  # a list that is never closed may have swallowed other blocks
        check_prose(self.text, self.blocks, self.names.difference(given))

    def check_spelling(self, given: Values) -> None:
        """Refuse data that observe nothing only because a name such as `Y` or `y (kg)` is not quite the model's."""
        if self._stochastic.intersection(given):
            return
        nodes = {name.lower(): name for name in sorted(self._stochastic)}
        for name, datum in given.items():
            if name not in self.names and (node := nodes.get(re.split(r"[\s(]", name.lower())[0])):
                cause = f"the data have '{name}' where the model has '{node}', so nothing would be observed"
                raise ReadError(cause, datum.place, "Spell the two alike, capitals included.")

    def drop_r_code(self) -> None:
        """Pass over the lists of an R script that hold code, such as list(y = y), in place of numbers."""
        for block in self.blocks if self.model_block.in_script else ():
            try:
                if block.form != "model":
                    self.values(block)
            except ReadError:
                self._values[block] = {}

    def _choose_model(self) -> Block:
        models = self._keep_picked([block for block in self.blocks if block.form == "model"])
        if not models:
            advice = f"A model starts on a new line with 'model {{' and ends with '}}'.\n{self._listing()}"
            raise ReadError("there is no model in this file", self.text.place(0), advice.strip())
        if len(models) > 1:
            advice = f"{self._listing()}\nChoose one with --pick N (in Python, pick=[N])."
            raise ReadError(f"this file holds {len(models)} models", self.text.place(models[1].start), advice)
        return models[0]

    def _keep_picked(self, blocks: list[Block]) -> list[Block]:
        return [block for block in blocks if block in self._picked] or blocks

    def _listing(self) -> str:
        lines = []
        for number, block in enumerate(self.blocks[:100], 1):
            # R code is known by its name, which stands before its braces.
            start = (
                max(self.text.code.rfind("\n", 0, block.start), block.start - 50, 0) if block.wrapper else block.start
            )
            opening = " ".join(self.text.code[start : min(block.end, block.start + 200)].split())[:60]
            role = "model" if block.form == "model" else block.label or "values"
            lines.append(f"  {number}: {role} at line {self.text.place(block.start).line}: {opening}")
        return "\n".join(["Its blocks are:", *lines]) if lines else ""

    def values(self, block: Block) -> Values:
        if block not in self._values:
            try:
                self._values[block] = parse_values(self.text, block.span)
            except ReadError as error:
                if not self.model_block.in_script:
                    raise
                if block.label == "inits":
                    warn("these starting values are R code, which is not run", self.text.place(block.start))
                    return self._values.setdefault(block, {})
                advice = "R code is not run. Save the data with dump() or dput(), and give that file with --data."
                raise ReadError(error.cause, error.place, advice) from None
        return self._values[block]

    def _strangers(self, block: Block) -> list[str]:
        """The names that the block gives values to, but the model no distribution."""
        given = self.values(block).items()
        return [name for name, datum in given if name not in self._stochastic and not np.isnan(datum.values).all()]

    @cached_property
    def _roles(self) -> dict[Block, Role]:
        roles: dict[Block, Role] = {}
        label = None
        for block in self.blocks:
            if block.form != "model":
                label = block.label or label
                if block.label == "inits" and not block.headed and self._gives_constants(block):
                    label = "data"  # as under "initial weights of the rats"
                roles[block] = label or self._guess_role(block, list(roles))
        return roles

    def _gives_constants(self, block: Block) -> bool:
        return not self._constants.isdisjoint(self.values(block))

    def _guess_role(self, block: Block, earlier: list[Block]) -> Role:
        """With no label to go by, a later block that names only stochastic nodes holds starting values."""
        if not earlier or self._strangers(block) or any(other.label == "inits" for other in self.blocks):
            return "data"
        if not self.values(block) or any(self._stochastic.intersection(self.values(other)) for other in earlier):
            return "inits"
        if block.form == "table":  # sizes in a list, and then the observations
            return "data"
        cause = "this block has no label, and is taken as starting values, so that nothing in this file is observed"
        warn(cause, self.text.place(block.start), "Put a line that says DATA or INITS above it.")
        return "inits"

    def _chosen(self, role: Role) -> list[Block]:
        return self._keep_picked([block for block, its_role in self._roles.items() if its_role == role])

    def data_blocks(self) -> list[Block]:
        return self._chosen("data")

    def data(self) -> Values:
        sets = [self.values(block) for block in self.data_blocks()]
        try:
            return merge(sets)
        except ConflictError as error:
            advice = f"{self._listing()}\nName each block of data to use with --pick N (in Python, pick=[N, ...])."
            raise ConflictError(error.cause, error.place, advice) from None

    def inits_blocks(self) -> list[Block]:
        """One block for each chain. If some fit the model, those written for another version of it are left out."""
        blocks = [block for block in self._chosen("inits") if self.values(block) or not self.model_block.in_script]
        fitting = [block for block in blocks if block in self._picked or not self._strangers(block)]
        if not fitting:
            return blocks
        for block in (block for block in blocks if block not in fitting):
            cause = f"these starting values are not used: the model gives {self._strangers(block)[0]} no distribution"
            warn(cause, self.text.place(block.start))
        return fitting

    def forms(self) -> set[str]:
        """Those of the document's own data. A list in an R script is as much JAGS's as BUGS's."""
        forms: set[str] = {"odc"} if self.text.source.name.lower().endswith(".odc") else set()
        forms.update(block.form for block in self.data_blocks())
        return forms - {"list"} if self.model_block.in_script else forms

    def plain_file(self) -> str:
        """The chosen blocks without the prose, or without the code of an R script."""
        model = self.model_block
        if model.in_script:
            self.drop_r_code()
            if any(not self.values(block) for block in self.data_blocks()):
                cause = "the script's data are R code, which is not run, so they are left out"
                warn(cause, advice="Save them with dump() or dput(), and give that file with --data.")
        else:
            self.check_prose(self.data())
        frame = {"function": "model {}", "nimbleCode": "nimbleCode({})", None: "{}"}[model.wrapper]
        parts = [frame.format(self.text.plain[model.start : model.end].rstrip())]
        text = self.text.code if model.in_script else self.text.plain
        for label, blocks in (("DATA", self.data_blocks()), ("INITS", self.inits_blocks())):
            kept = (block for block in blocks if self.values(block) or not model.in_script)
            parts += [f"{label}\n{text[block.start : block.end].rstrip()}" for block in kept]
        return "\n".join(f"{part}\n" for part in parts)


def values_in_text(source: Source, role: Role) -> Values:
    """All the values in a file of data or of one chain's starting values, but for blocks headed as the other kind."""
    text = Text(source)
    blocks = find_blocks(text)
    has_model = any(block.form == "model" for block in blocks)
    check_prose(text, blocks, () if has_model else None)
    values = [block for block in blocks if block.form != "model"]
    if not values and text.code.strip():
        advice = "Give a list(...), R's dump output, or a table with the model's names above its columns. "
        advice += "Excel, JSON, R and NumPy files are known by the endings of their names."
        raise ReadError("there are no values in this file", text.place(0), advice)
    wanted, label = [], None
    for block in values:
        label = block.label if block.label and (block.headed or has_model) else label
        if label in (role, None):
            wanted.append(block)
    return merge(parse_values(text, block.span) for block in wanted or values)

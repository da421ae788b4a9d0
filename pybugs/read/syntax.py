"""What the readers produce: the syntax tree of a model, and arrays of data, each with its place in the source."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import Place
from pybugs.system.records import read_only

if TYPE_CHECKING:
    from pybugs.read.blocks import Block
    from pybugs.read.text import Text

Dialect = Literal["bugs", "jags", "jags3", "nimble"]
"""jags3 has JAGS's meanings and BUGS's colon."""

PART, BLANK = "[", "[]"
"""`(a %*% b)[i, ]` is a call of PART on the value, `i`, and a call of BLANK."""

POSITIVE = "(positive)"
"""A function that no model can spell, which gives its argument and rules out a negative one."""


@dataclass(frozen=True, slots=True)
class Number:
    place: Place
    value: float


@dataclass(frozen=True, slots=True)
class Name:
    """`x` has subscripts None; in `x[i, ]` the empty subscript is None."""

    place: Place
    name: str
    subscripts: tuple[Expression | None, ...] | None = None


@dataclass(frozen=True, slots=True)
class Range:
    """`first:last`, already grouped as the dialect demands."""

    place: Place
    first: Expression
    last: Expression


@dataclass(frozen=True, slots=True)
class Call:
    """A function, or an operator under its own spelling: `^ %*% %% %/% < <= > >= == != && || !`, and `neg`.

    If any argument has a name, `names` has one for each, which is empty for those that go by position.
    """

    place: Place
    function: str
    arguments: tuple[Expression, ...]
    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Chain:
    """A run of `+` and `-`, or of `*` and `/`, read from the left. It is flat, so a long sum nests no deeper."""

    place: Place
    first: Expression
    rest: tuple[tuple[str, Expression], ...]


Expression = Number | Name | Range | Call | Chain


@dataclass(frozen=True, slots=True)
class Bounds:
    place: Place
    kind: Literal["I", "C", "T"]
    lower: Expression | None
    upper: Expression | None
    around: bool = False  # written around the distribution, as in NIMBLE


@dataclass(frozen=True, slots=True)
class Stochastic:
    """`target ~ distribution(...) bounds`, or NIMBLE's `link(target) ~ ...`."""

    place: Place
    target: Name
    distribution: Call
    bounds: Bounds | None = None
    link: str | None = None


def lifted_name(statement: Stochastic) -> str:
    """NIMBLE's name for the node that `logit(p) ~ ...` gives a distribution to."""
    return f"{statement.link}_{statement.target.name}"


@dataclass(frozen=True, slots=True)
class Logical:
    """`target <- value`, or `link(target) <- value`. In `D(target, t) <- value` the link is D and `t` is `wrt`."""

    place: Place
    target: Name
    value: Expression
    link: str | None = None
    wrt: Name | None = None


@dataclass(frozen=True, slots=True)
class Loop:
    """`over` is a Range or, as JAGS allows, any vector."""

    place: Place
    counter: str
    over: Expression
    body: tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Conditional(Loop):
    """`if (over) body[:split] else body[split:]`. Until the data choose, it passes for a loop around both branches."""

    split: int


Statement = Stochastic | Logical | Loop
Node = Statement | Expression | Bounds


Setting = Literal["loop", "subscript", "value"]


def is_tight(dialect: Dialect, setting: Setting) -> bool:
    """Whether a colon binds as in R."""
    return dialect == "jags" or (dialect == "nimble" and setting == "value")


class LooseColon(NamedTuple):
    """A range with an operator beside it, as it is written and with the brackets that each grouping implies."""

    place: Place
    setting: Setting
    written: str
    loose: str
    tight: str

    def meaning(self, dialect: Dialect) -> str:
        return self.tight if is_tight(dialect, self.setting) else self.loose


@read_only
class Notation:
    """How a model was written, where its tree does not show it. `settled` says that its dialect is not in doubt."""

    text: Text
    block: Block
    settled: bool
    colons: tuple[LooseColon, ...]
    equals_sign: Place | None  # the first `=` that stands for `<-`
    statements: tuple[Statement, ...]
    nodes: list[Node]  # all that the tree had with those statements, so that it is walked only once


@dataclass(frozen=True, slots=True)
class Program:
    """A model. `declarations` are the names of a JAGS `var` line, with their sizes as subscripts."""

    place: Place
    statements: tuple[Statement, ...]
    dialect: Dialect = "bugs"
    declarations: tuple[Name, ...] = ()
    data_statements: tuple[Statement, ...] = ()
    translated: bool = False  # NIMBLE's additions have been turned into plain BUGS
    notation: Notation | None = field(default=None, compare=False, repr=False)


@read_only
class Datum:
    """One named array of data or starting values, indexed as in the model but from 0. NaN stands for NA."""

    values: NDArray[np.float64]
    place: Place | None = None


Values = dict[str, Datum]


@read_only
class Inputs:
    """All that a run reads: the model, its merged data, and the starting values of the first chains.

    `forms` are those of the texts that gave the data: "list", "table", "dump" or "odc".
    """

    program: Program
    data: Values = field(default_factory=dict)
    inits: tuple[Values, ...] = ()
    forms: frozenset[str] = frozenset()

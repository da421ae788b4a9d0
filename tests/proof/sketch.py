"""A small model as plain data, which the oracle interprets and pybugs gets as text."""

import ast
import itertools
import re
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from .bases import CONSTANTS

STATEMENT = re.compile(r"(.+?) (~|<-) (.+?)(?: ([TI])\((.*),(.*)\))?(?: for (.+))?")
LOOP = re.compile(r"(\w+) in (\d+):(\d+)")
NAME = re.compile(r"[A-Za-z_]\w*")


@cache
def tree(expression):
    """With every range written out, as in p[1:3], an expression of BUGS is one of Python."""
    return ast.parse(expression.strip(), mode="eval").body


@dataclass(frozen=True)
class Statement:
    """Written on one line, with its loops last: `u[j] ~ dnorm(m, t) T(0,) for j in 1:4`."""

    target: str
    relation: str
    right: str
    bound: str = ""
    lower: str = ""
    upper: str = ""
    loops: str = ""

    @staticmethod
    def parse(line):
        return Statement(*(part.strip() for part in STATEMENT.fullmatch(line.strip()).groups("")))

    @property
    def name(self):
        return self.target.partition("[")[0]

    @property
    def subscripts(self):
        return self.target[len(self.name) :]

    @property
    def distribution(self):
        return self.right.partition("(")[0] if self.relation == "~" else None

    @property
    def arguments(self):
        return [ast.get_source_segment(self.right, argument) for argument in tree(self.right).args]

    @property
    def uses(self):
        return set(NAME.findall(f"{self.right} {self.lower} {self.upper}"))

    @property
    def plate(self):
        """The text that repeats another statement over the same loops."""
        return f" for {self.loops}" if self.loops else ""

    def counters(self):
        loops = LOOP.findall(self.loops)
        for values in itertools.product(*(range(int(first), int(last) + 1) for _, first, last in loops)):
            yield {loop[0]: value for loop, value in zip(loops, values, strict=True)}

    def with_argument(self, position, argument):
        arguments = self.arguments
        arguments[position] = argument
        return replace(self, right=f"{self.distribution}({', '.join(arguments)})")

    def written_out(self):
        """A statement for each pass through its loops."""
        for counters in self.counters():
            yield NAME.sub(lambda name, at=counters: str(at.get(name[0], name[0])), str(replace(self, loops="")))

    def __str__(self):
        text = f"{self.target} {self.relation} {self.right}"
        text += f" {self.bound}({self.lower},{self.upper})" if self.bound else ""
        for counter, first, last in reversed(LOOP.findall(self.loops)):
            text = f"for ({counter} in {first}:{last}) {{ {text} }}"
        return text


@dataclass
class Sketch:
    statements: list = field(default_factory=list)
    data: dict = field(default_factory=dict)
    shown: list = field(default_factory=list)  # logical nodes that are compared, beside every unknown
    sampler: dict = field(default_factory=dict)

    def add(self, lines, **data):
        """Lines are separated by new lines or semicolons."""
        added = [Statement.parse(line) for line in re.split("[;\n]", lines) if line.strip()]
        self.statements += added
        self.data.update(data)
        return added

    def swap(self, old, new):
        self.statements[self.statements.index(old)] = new
        return new

    def redirect(self, old, new):
        """Make the statements that use one variable use another, except those that define either."""
        pattern = re.compile(rf"\b{old}\b")
        self.statements = [
            s if s.name in (old, new) else replace(s, right=pattern.sub(new, s.right)) for s in self.statements
        ]

    @property
    def monitors(self):
        stochastic = dict.fromkeys(s.name for s in self.statements if s.distribution)
        return [name for name in stochastic if np.isnan(self.data.get(name, np.nan)).any()] + self.shown

    @property
    def text(self):
        return "model {\n" + "".join(f"  {statement}\n" for statement in self.statements) + "}\n"

    @property
    def text_without_loops(self):
        return "model {\n" + "".join(f"  {line}\n" for s in self.statements for line in s.written_out()) + "}\n"

    def __str__(self):
        """A file that `pybugs run` reads."""
        return f"{self.text}list({', '.join(f'{name} = {_written(x)}' for name, x in self.data.items())})\n"


def _written(value):
    value = np.asarray(value, float)
    numbers = ", ".join("NA" if np.isnan(x) else f"{x:g}" for x in value.ravel())
    if value.ndim < 2:
        return f"c({numbers})" if value.ndim else numbers
    return f"structure(.Data = c({numbers}), .Dim = c({', '.join(map(str, value.shape))}))"


def sketched(lines, shown=(), sampler=None, **data):
    """With the data given, and any of the usual constants that it uses."""
    sketch = Sketch(shown=list(shown), sampler=sampler or {})
    statements = sketch.add(lines)
    wanted = set().union(*(s.uses for s in statements)) - {s.name for s in statements}
    sketch.data = {name: value for name, value in CONSTANTS.items() if name in wanted} | data
    return sketch

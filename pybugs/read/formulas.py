"""An expression that a user types on its own, with or without a name, read by the model's grammar."""

import re

from pybugs.errors import Place, ReadError, Source
from pybugs.read.blocks import NAME, Block
from pybugs.read.model import parse_program
from pybugs.read.syntax import Dialect, Program
from pybugs.read.text import Text, make_plain

_HEAD, _TAIL = "{x<-(", ")}"
_NAMED = re.compile(rf"\s*+({NAME})\s*+(?:=(?!=)|<-)")


def name_of(text: str) -> str | None:
    """The name in `name=expression` or `name <- expression`."""
    named = _NAMED.match(make_plain(text))
    return named[1] if named else None


class _Framed(Text):
    """The expression as the one statement of a model. Places are still those of the user's text."""

    def __init__(self, text: str, named: bool) -> None:
        super().__init__(Source("<expression>", text))
        label = _NAMED.match(self.code) if named else None
        self._start = label.end() if label else 0
        self.own = self.code[self._start :].replace("\n", " ").rstrip()
        self.plain = self.code = _HEAD + self.own + _TAIL

    def place(self, offset: int) -> Place:
        return super().place(self._start + min(max(offset - len(_HEAD), 0), len(self.own)))


def _check_alone(text: _Framed) -> None:
    """The frame must not lend the expression a bracket, nor let it end the statement."""
    if not text.own:
        raise ReadError("the expression is empty", text.place(0), "Write one such as exp(d[2] - d[1]).")
    opened = []
    for sign in re.finditer(r"[][(){};~]|<-", text.own):
        offset = len(_HEAD) + sign.start()
        if sign[0] in "([":
            opened.append(offset)
        elif sign[0] not in ")]":
            advice = "To compare with a negative number, leave a space: x < -1."
            advice = advice if sign[0] == "<-" else "Give one expression, as on the right of '<-' in a model."
            raise ReadError(f"'{sign[0]}' cannot stand in an expression", text.place(offset), advice)
        elif opened:
            opened.pop()
        else:
            raise ReadError(f"this '{sign[0]}' closes nothing", text.place(offset), "Remove it.")
    if opened:
        raise ReadError(f"this '{text.code[opened[-1]]}' is never closed", text.place(opened[-1]))


def read_formula(text: str, dialect: Dialect, named: bool) -> Program:
    """A model whose one statement has the expression on its right."""
    framed = _Framed(text, named)
    _check_alone(framed)
    return parse_program(framed, Block("model", 0, len(framed.code)), dialect)

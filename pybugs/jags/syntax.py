"""The text of a JAGS script as a list of commands, each with its place."""

from typing import Any, NamedTuple

import lark

from pybugs.errors import Place, ReadError, Source
from pybugs.limits import MAX_SCRIPT_CHARACTERS
from pybugs.read.parsing import load_grammar

_FORM = 'A script has a command on each line, such as: model in "model.bug", or: monitor mu, thin(10).'


class Command(NamedTuple):
    """`monitor mu, thin(10)` has the words ("monitor", "mu") and the options {"thin": "10"}."""

    words: tuple[str, ...]
    options: dict[str, str]
    place: Place


class _JagsBuilder(lark.Transformer):
    start = command = list
    option = tuple


def _text(token: lark.Token) -> str:
    return token.strip("<>")[1:-1] if token.type == "STRING" else str(token)


def parse_script(source: Source) -> list[Command]:
    if len(source.text) > MAX_SCRIPT_CHARACTERS:
        raise ReadError(f"{source.name} has more than {MAX_SCRIPT_CHARACTERS:,} characters, the limit for a script")
    try:
        parsed: Any = load_grammar("jags", _JagsBuilder()).parse(source.text)
    except lark.UnexpectedInput as error:
        # Callers watch for these two words to learn that JAGS has stopped.
        raise ReadError("syntax error in the script", Place(source, error.line, error.column), _FORM) from None
    return [
        Command(
            tuple(_text(part) for part in parts if not isinstance(part, tuple)),
            {part[0].strip("( \t"): _text(part[1]) for part in parts if isinstance(part, tuple)},
            Place(source, parts[0].line, parts[0].column),
        )
        for parts in parsed
    ]

"""A script's text as a list of calls, each with its place."""

from typing import NamedTuple

import lark

from pybugs.errors import Place, ReadError, Source
from pybugs.limits import MAX_SCRIPT_CHARACTERS
from pybugs.read.parsing import load_grammar
from pybugs.read.text import Text, make_plain

_QUOTES = "'\"\u2018\u2019\u201c\u201d"
_FORM = "A script holds commands such as modelCheck('model.txt') or update(1000), and comments that start with #."


class Argument(NamedTuple):
    text: str
    place: Place


class Invocation(NamedTuple):
    name: str
    arguments: list[Argument]
    place: Place
    written: str


class _Builder(lark.Transformer):
    start = command = list


def _fault(error: lark.UnexpectedInput, source: Source) -> ReadError:
    place = Place(source, error.line, error.column)
    if isinstance(error, lark.UnexpectedCharacters):
        if error.char in _QUOTES:
            advice = "Close it on the same line with the same kind of quote, followed by a comma or ')'."
            return ReadError("this quotation does not end where an argument should", place, advice)
        return ReadError(f"a script cannot have {error.char!r} here", place, _FORM)
    assert isinstance(error, lark.UnexpectedToken)
    if "_LPAR" in error.expected:
        word = error.interactive_parser.parser_state.value_stack[-1]
        if word == "model":
            advice = f"For a model, use: pybugs run {source.name}. For a JAGS script, use pybugs-jags."
            return ReadError("this is not an OpenBUGS or WinBUGS script", Place(source, word.line, word.column), advice)
        return ReadError(f"{word[:40]} is not followed by '('", Place(source, word.line, word.column), _FORM)
    if error.token.type == "$END":
        return ReadError("the script ends inside a command", place, "A ')' is missing.")
    if "_COMMA" in error.expected:
        advice = "Look for a missing ')' just before it. A file name with a space in it needs quotes."
        return ReadError(f"found {error.token[:40]} where a comma or ')' should be", place, advice)
    return ReadError(f"'{error.token[:40]}' is out of place", place, _FORM)


def parse_script(source: Source) -> list[Invocation]:
    """The text is parsed as it stands, since making it plain could alter the names of files."""
    if len(source.text) > MAX_SCRIPT_CHARACTERS:
        raise ReadError(f"{source.name} has more than {MAX_SCRIPT_CHARACTERS:,} characters, the limit for a script")
    source = Text(source).source
    try:
        commands = load_grammar("script", _Builder()).parse(source.text)
    except lark.UnexpectedInput as error:
        raise _fault(error, source) from None
    calls = []
    for name, *tokens in commands:  # type: ignore[attr-defined]
        arguments = [
            Argument(token[1:-1] if token.type == "STRING" else str(token), Place(source, token.line, token.column))
            for token in tokens
        ]
        place = Place(source, name.line, name.column)
        calls.append(Invocation(make_plain(str(name)), arguments, place, f"{name}({','.join(tokens)})"))
    return calls

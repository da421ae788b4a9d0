"""Loads a Lark grammar through the cache and runs it over a stretch of text, matching brackets on the way."""

from __future__ import annotations

import contextlib
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import lark

from pybugs import resources
from pybugs.errors import Place, ReadError
from pybugs.limits import MAX_NESTING
from pybugs.read.text import Text
from pybugs.system import caching

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_OPENING = {"_LPAR", "_LSQB", "_LBRACE", "VECTOR_START"}
_CLOSING = {"_RPAR", "_RSQB", "_RBRACE"}


class Word:
    """A token that can say where it stands. Its type is UNKNOWN for a stray character, and $END at the end."""

    __slots__ = ("offset", "text", "type", "value")

    def __init__(self, kind: str, value: str, text: Text, offset: int) -> None:
        self.type, self.value, self.text, self.offset = kind, value, text, offset

    @property
    def place(self) -> Place:
        return self.text.place(self.offset)

    @property
    def bracket(self) -> str:
        return "(" if self.type == "VECTOR_START" else self.value

    def __str__(self) -> str:
        if self.type == "$END":
            return "the end of the text"
        if not self.value[0].isprintable() or (self.type == "UNKNOWN" and not self.value.isascii()):
            return f"the character U+{ord(self.value[0]):04X}"
        return "'c('" if self.type == "VECTOR_START" else f"'{self.value[:40]}'"


class Snag(NamedTuple):
    """Where a parse stopped: the word it could not take, what it could have taken, and what came before."""

    word: Word
    expected: set[str]
    before: list[Word]
    open_brackets: list[Word]


def load_grammar(name: str, builder: object) -> lark.Lark:
    """The LALR parser for a file in grammars/. It calls the builder's methods in place of making a Lark tree."""
    grammar = (resources.folder("grammars") / f"{name}.lark").read_text(encoding="utf-8")
    key = f"{zlib.crc32(f'{grammar}{type(builder)}'.encode()):08x}-{lark.__version__}-{sys.implementation.cache_tag}"
    cached = f"{name}-grammar-{key}.tables"
    if tables := caching.read(cached):
        with contextlib.suppress(AttributeError, ImportError):  # they name a builder that has changed since
            return lark.Lark.load(io.BytesIO(tables))
    parser, stream = lark.Lark(grammar, parser="lalr", lexer="basic", transformer=builder), io.BytesIO()
    parser.save(stream)
    caching.write(cached, stream.getvalue())
    return parser


def too_deep(place: Place) -> ReadError:
    return ReadError(
        f"this is nested more than {MAX_NESTING} levels deep, which is the limit",
        place,
        "Give the inner parts names of their own.",
    )


def _words(tokens: Iterator[lark.Token], text: Text, start: int, end: int) -> Iterator[Word]:
    try:
        for token in tokens:
            yield Word(token.type, token.value, text, start + (token.start_pos or 0))
    except lark.UnexpectedCharacters as error:
        yield Word("UNKNOWN", error.char, text, start + (error.pos_in_stream or 0))
    yield Word("$END", "", text, start + len(text.code[start:end].rstrip()))


def _bracket_fault(word: Word, open_brackets: list[Word]) -> ReadError | None:
    if not open_brackets:
        return ReadError(f"this {word} closes nothing", word.place, "Remove it.") if word.type in _CLOSING else None
    opener = open_brackets[-1]
    wanted = _CLOSERS[opener.bracket]
    if word.type == "$END":
        return ReadError(
            f"this '{opener.bracket}' is never closed", opener.place, f"A '{wanted}' is missing somewhere after it."
        )
    if word.type in _CLOSING and word.value != wanted:
        opened = opener.place
        return ReadError(
            f"found {word} where '{wanted}' must close the '{opener.bracket}' "
            f"at line {opened.line}, column {opened.column}",
            word.place,
            f"Write '{wanted}' here, or add the bracket that is missing before it.",
        )
    return None


def parse(
    parser: lark.Lark,
    text: Text,
    span: tuple[int, int],
    explain: Callable[[Snag], ReadError],
    retype: Callable[[Word, list[Word], int], None] | None = None,
) -> Any:
    """What the parser's builder makes of a span of the text.

    `retype` may change a word's type, given the words before it and the number of open brackets.
    """
    run = parser.parse_interactive(text.code[span[0] : span[1]])
    before: list[Word] = []
    open_brackets: list[Word] = []
    for word in _words(run.lexer_thread.lex(run.parser_state), text, *span):
        if retype:
            retype(word, before, len(open_brackets))
        try:
            result = run.feed_token(word)  # type: ignore[arg-type]
        except lark.UnexpectedToken as error:
            snag = Snag(word, set(error.expected), before, open_brackets)
            raise _bracket_fault(word, open_brackets) or explain(snag) from None
        before.append(word)
        if word.type in _OPENING:
            open_brackets.append(word)
            if len(open_brackets) > MAX_NESTING:
                raise too_deep(word.place)
        elif word.type in _CLOSING:
            open_brackets.pop()
    return result

"""Turns the text of a model into its syntax tree."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import lark

from pybugs.errors import ReadError, Source
from pybugs.limits import MAX_DIMENSIONS, MAX_MODEL_CHARACTERS, MAX_NESTING
from pybugs.read.blocks import Block
from pybugs.read.colons import loose_colons
from pybugs.read.parsing import Snag, Word, load_grammar, parse, too_deep
from pybugs.read.syntax import (
    BLANK,
    PART,
    Bounds,
    Call,
    Chain,
    Conditional,
    Dialect,
    Expression,
    Logical,
    Loop,
    Name,
    Node,
    Notation,
    Number,
    Program,
    Range,
    Setting,
    Statement,
    Stochastic,
    is_tight,
)
from pybugs.read.text import Text

_HEADER_WORDS = {"var": "_VAR", "data": "_DATA", "const": "_CONST"}
_SETTINGS: dict[str, Setting] = {"in": "loop", "_LSQB": "subscript"}
_SYNONYMS = {"**": "^", "&": "&&", "|": "||"}


class _Named(NamedTuple):
    name: Word
    value: Expression


def _flat(*parts: Any) -> tuple[Any, ...]:
    """Statements, with those in braces of their own set among the rest."""
    return tuple(each for part in parts if part for each in (part if isinstance(part, tuple) else [part]))


def _is_false(node: Expression) -> bool:
    return node.value == 0 if isinstance(node, Number) else isinstance(node, Name) and node.name in ("F", "FALSE")


class _Builder:
    """One method for each rule of grammars/model.lark."""

    def start(self, parts: list[Any]) -> Program:
        declared, data, keyword, _, constants, declared_after, statements = parts
        return Program(keyword.place, statements, "bugs", declared or declared_after or (), data or constants or ())

    def body(self, parts: list[Any]) -> tuple[Statement, ...]:
        return parts[0]

    def statements(self, parts: list[Any]) -> tuple[Any, ...]:
        return _flat(*parts)

    declarations = constants = statements

    def subscripts(self, parts: list[Any]) -> tuple[Expression | None, ...]:
        named = [part for part in parts if isinstance(part, _Named)]
        if not named:
            return tuple(parts)
        if named[0].name.value != "drop" or named[0] is not parts[-1] or len(parts) == 1:
            advice = "To compare two values, write == or equals(a, b)."
            raise ReadError("'=' cannot stand in a subscript", named[0].name.place, advice)
        keeps_axes = _is_false(named[0].value)
        return tuple(
            Range(part.place, part, part) if keeps_axes and part and not isinstance(part, Range) else part
            for part in parts[:-1]
        )

    data_block = body

    def stochastic(self, parts: list[Any]) -> Stochastic:
        target, law = parts[0], parts[1:] if len(parts) > 2 else parts[1]
        if isinstance(target, Name):
            return Stochastic(target.place, target, *law)
        link, target, wrt = target
        if wrt or link.value in ("D", "F"):
            raise ReadError(f"{link} cannot stand on the left of '~'", link.place, "Write '<-' in place of '~'.")
        return Stochastic(link.place, target, law[0], law[1], link.value)

    def bounds(self, parts: list[Any]) -> Bounds:
        kind, lower, upper = parts
        return Bounds(kind.place, kind.value[-1], lower, upper)

    def truncated(self, parts: list[Any]) -> tuple[Call, Bounds]:
        kind, distribution, *ends = parts
        names = [end.name.value if isinstance(end, _Named) else "" for end in ends]
        # NIMBLE takes the bounds by position, whatever their names.
        if kind.value[-1] == "C" or len(ends) > 2 or names[:1] in (["upper"], ["max"]):
            advice = "Write T(dnorm(mu, tau), lower, upper), and leave an open bound blank."
            raise ReadError("this is not a distribution followed by its two bounds", kind.place, advice)
        lower, upper, *_ = [*(end.value if isinstance(end, _Named) else end for end in ends), None, None]
        return distribution, Bounds(kind.place, "T", lower, upper, around=True)

    def logical(self, parts: list[Any]) -> Logical:
        return Logical(parts[0].place, parts[0], parts[-1])

    def linked(self, parts: list[Any]) -> Logical:
        link, target, wrt = parts[0]
        if (wrt is None) == (link.value == "D"):
            cause = "D takes a node and its time" if wrt is None else f"{link} takes one node on the left of '<-'"
            raise ReadError(cause, link.place, "Write logit(p[i]) <- ... for a link, D(x[1], t) <- ... for a rate.")
        return Logical(link.place, target, parts[-1], link.value, wrt)

    def link(self, parts: list[Any]) -> list[Any]:
        return parts

    def stray_arrow(self, parts: list[Any]) -> None:
        return None

    title = stray_arrow

    def loop(self, parts: list[Any]) -> Loop:
        keyword, counter, over, body = parts
        return Loop(keyword.place, counter.value, over, _flat(body))

    def conditional(self, parts: list[Any]) -> Conditional:
        keyword, condition, then, *otherwise = parts
        return Conditional(keyword.place, "", condition, _flat(then, *otherwise), len(_flat(then)))

    def range(self, parts: list[Any]) -> Range:
        return Range(parts[0].place, *parts)

    def binary(self, parts: list[Any]) -> Call:
        left, operator, right = parts
        return Call(operator.place, _SYNONYMS.get(operator.value, operator.value), (left, right))

    def chain(self, parts: list[Any]) -> Chain:
        operators = (operator.value for operator in parts[1::2])
        return Chain(parts[0].place, parts[0], tuple(zip(operators, parts[2::2], strict=True)))

    def prefix(self, parts: list[Any]) -> Expression:
        operator, operand = parts
        if operator.value == "+":
            return operand
        if operator.value == "-" and isinstance(operand, Number):
            return Number(operator.place, -operand.value)
        return Call(operator.place, "neg" if operator.value == "-" else "!", (operand,))

    def number(self, parts: list[Any]) -> Number:
        value = float(parts[0].value.removesuffix("L"))
        if math.isinf(value):
            raise ReadError(f"{parts[0]} is too large a number", parts[0].place, "The largest is about 1.8E308.")
        return Number(parts[0].place, value)

    def variable(self, parts: list[Any]) -> Name:
        name, subscripts = parts
        if subscripts and len(subscripts) > MAX_DIMENSIONS:
            raise ReadError(f"{name} has more than {MAX_DIMENSIONS} subscripts, which is the limit", name.place)
        return Name(name.place, name.value, subscripts)

    def part(self, parts: list[Any]) -> Call:
        value, subscripts = parts
        return Call(value.place, PART, (value, *(each or Call(value.place, BLANK, ()) for each in subscripts)))

    def named(self, parts: list[Any]) -> _Named:
        return _Named(*parts)

    def call(self, parts: list[Any]) -> Call:
        function, *arguments = parts
        if not any(isinstance(each, _Named) for each in arguments):
            return Call(function.place, function.value, tuple(arguments))
        names = tuple(each.name.value if isinstance(each, _Named) else "" for each in arguments)
        values = tuple(each.value if isinstance(each, _Named) else each for each in arguments)
        return Call(function.place, function.value, values, names)


@cache
def _parser() -> lark.Lark:
    return load_grammar("model", _Builder())


def _children(node: Node) -> tuple[Node | None, ...]:
    match node:
        case Name():
            return node.subscripts or ()
        case Number():
            return ()
        case Call():
            return node.arguments
        case Chain():
            return (node.first, *(operand for _, operand in node.rest))
        case Range():
            return (node.first, node.last)
        case Stochastic():
            return (node.target, node.distribution, node.bounds)
        case Logical():
            return (node.target, node.wrt, node.value)
        case Bounds():
            return (node.lower, node.upper)
        case Loop():
            return (node.over, *node.body)


def levels(program: Program) -> Iterator[list[Node]]:
    """Every node of the tree, a level at a time from the top."""
    level: list[Node] = [*program.declarations, *program.data_statements, *program.statements]
    while level:
        yield level
        level = [child for node in level for child in _children(node) if child is not None]


def nodes_of(program: Program) -> list[Node]:
    """Every node of the tree, each after the one that holds it."""
    if program.notation and program.notation.statements is program.statements:
        return program.notation.nodes
    return [node for level in levels(program) for node in level]


def _explain(snag: Snag) -> ReadError:
    from pybugs.read.slips import explain_model

    return explain_model(snag)


class _Retyper:
    """Gives words the types that depend on where they stand or on the dialect, and notes how the text is written."""

    def __init__(self, block: Block, dialect: Dialect) -> None:
        self.block, self.dialect = block, dialect
        self.words: list[Word] = []
        self.colons: list[tuple[int, Setting]] = []  # with each one's number among the words
        self.equals_sign: Word | None = None
        self._angled = False
        self._brackets: list[str] = []  # that are open, with "in" for the head of a loop

    def __call__(self, word: Word, before: list[Word], depth: int) -> None:
        self.words, brackets = before, self._brackets
        if depth > len(brackets):
            brackets.append(before[-1].type)
        elif depth < len(brackets):
            brackets.pop()
        if not depth:
            self._outside_braces(word, before)
        elif word.type == "_IN":
            brackets[-1] = "in"
        elif word.type == "_BUGS_COLON":
            setting = _SETTINGS.get(brackets[-1], "value")
            self.colons.append((len(before), setting))
            word.type = "_JAGS_COLON" if is_tight(self.dialect, setting) else word.type
        elif word.type == "_EQUALS" and brackets[-1] == "_LBRACE":
            self.equals_sign = self.equals_sign or word
        elif word.type == "GREATER" and self._angled and word.offset == self.block.end - 1:
            word.type = "_RBRACE"
        elif word.type == "NUMBER" and word.value[-1] == "L" and not self.block.wrapper:
            advice = f"For a product write {word.value[:-1]} * L, and for a whole number {word.value[:-1]}."
            raise ReadError(f"{word} is not a number", word.place, advice)

    def _outside_braces(self, word: Word, before: list[Word]) -> None:
        if word.type == "LESS":
            word.type, self._angled = "_LBRACE", True
        elif word.type == "NAME" and not (before and before[-1].type in ("_VAR", "_CONST", "_COMMA", "MODEL")):
            word.type = "MODEL" if "model" in word.value.lower() else _HEADER_WORDS.get(word.value.lower(), "NAME")


def opens_as_jags(text: Text, block: Block) -> bool:
    return text.code[block.start : block.start + 4].lower().startswith(("var", "data"))


def parse_program(text: Text, block: Block, dialect: Dialect | None) -> Program:
    """The model in a block. Unless a dialect is given or its wrapper has one, the reading is only a first guess."""
    if block.end - block.start > MAX_MODEL_CHARACTERS:
        raise ReadError(
            f"this model is longer than {MAX_MODEL_CHARACTERS:,} characters, which is the limit",
            text.place(block.start),
            "Use loops for repeated statements, and put numbers in the data.",
        )
    if dialect or block.wrapper == "nimbleCode":
        return _parsed(text, block, dialect or "nimble", settled=True)
    try:
        return _parsed(text, block, "jags" if opens_as_jags(text, block) else "bugs", settled=False)
    except ReadError:
        with suppress(ReadError):  # 1:3 + 4:6 has no reading in BUGS
            return _parsed(text, block, "jags", settled=False)
        raise


def read_as(program: Program, dialect: Dialect) -> Program:
    """The same text in one dialect for good."""
    if not (notation := program.notation):
        return replace(program, dialect=dialect)
    if any(colon.meaning(dialect) != colon.meaning(program.dialect) for colon in notation.colons):
        return _parsed(notation.text, notation.block, dialect, settled=True)
    return replace(program, dialect=dialect, notation=replace(notation, settled=True))


def _parsed(text: Text, block: Block, dialect: Dialect, settled: bool) -> Program:
    retyper = _Retyper(block, dialect)
    program = parse(_parser(), text, block.span, _explain, retyper)
    if not isinstance(program, Program):
        program = Program(text.place(block.start), program)
    nodes: list[Node] = []
    for depth, level in enumerate(levels(program)):
        if depth > MAX_NESTING:
            raise too_deep(level[0].place)
        nodes += level
    colons, sign = loose_colons(retyper.words, retyper.colons), retyper.equals_sign
    notation = Notation(text, block, settled, colons, sign.place if sign else None, program.statements, nodes)
    return replace(program, dialect=dialect, notation=notation)


@cache
def parse_formula(formula: str) -> Expression:
    """One of pybugs's own formulas."""
    text = Text(Source("<pybugs>", f"{{ x <- {formula} }}"))
    (statement,) = _parsed(text, Block("model", 0, len(text.code)), "jags", settled=True).statements
    assert isinstance(statement, Logical)
    return statement.value

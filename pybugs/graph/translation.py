"""Turns NIMBLE's additions into plain BUGS: `if`, named arguments, links on `~`, and R's constants."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from pybugs import library
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.forms import SPECIAL_FORMS
from pybugs.graph.lanes import OUTSIDE_LOOPS
from pybugs.graph.lowering import Lowering
from pybugs.graph.outline import names_in, relations
from pybugs.graph.table import Table
from pybugs.graph.wording import listed, written
from pybugs.library import keywords
from pybugs.library.keywords import Spelling
from pybugs.library.registry import LINKS, has_call
from pybugs.read.model import nodes_of, parse_formula
from pybugs.read.syntax import (
    POSITIVE,
    Call,
    Chain,
    Conditional,
    Expression,
    Logical,
    Loop,
    Name,
    Number,
    Program,
    Range,
    Statement,
    Stochastic,
    Values,
    lifted_name,
)

EXTENDING = "pybugs does not run R. Write it in Python under the same name, as docs/extending.md shows."
MAX_NESTED_FORMULAS = 6  # a formula may repeat an argument, so each level multiplies the size
_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "Inf": math.inf}
_R_CODE = r"(?<![\w.])([\w.]++)[\"'`]?\s*+(?:<<?-|=)\s*+(?:nimble::)?(nimbleFunction|nimbleRcall|nimbleExternalCall)\b"


def _with_parts(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    match node:
        case Name(subscripts=tuple(parts)):
            return replace(node, subscripts=tuple(part and change(part) for part in parts))
        case Call():
            return replace(node, arguments=tuple(map(change, node.arguments)))
        case Chain():
            return Chain(node.place, change(node.first), tuple((sign, change(part)) for sign, part in node.rest))
        case Range():
            return Range(node.place, change(node.first), change(node.last))
    return node


def _matched(call: Call, formals: list[str]) -> dict[str, Expression] | None:
    """As R does it: by whole names, then by their beginnings, then by position. None if something is left over."""
    bound: dict[str, Expression] = {}
    pairs = zip(call.names or [""] * len(call.arguments), call.arguments, strict=True)
    for name, argument in sorted(pairs, key=lambda pair: (not pair[0], pair[0] not in formals)):
        free = [formal for formal in formals if formal.startswith(name) and formal not in bound]
        free = [name] * (name in free) if name in formals else free
        if not free or (name and len(free) > 1):
            return None
        bound[free[0]] = argument
    return bound


def _spelling_of(call: Call, spellings: list[Spelling]) -> tuple[Spelling, dict[str, Expression]] | None:
    bound = _matched(call, list({name: None for spelling in spellings for name in spelling.defaults}))
    if bound is None:
        return None
    for spelling in spellings:
        required = {name for name, default in spelling.defaults.items() if default is None}
        if required <= bound.keys() <= spelling.defaults.keys():
            return spelling, bound
    return None


def _misnamed(call: Call, spellings: list[Spelling]) -> ModelError:
    given = listed([f"{name} =" for name in call.names if name])
    if not spellings:
        advice = "To compare two values, write == or equals(a, b)."
        return ModelError(f"{call.function} takes no named arguments, such as {given}", call.place, advice)
    forms = " or ".join(f"{call.function}({spelling})" for spelling in spellings)
    return ModelError(f"{call.function} has no form with these arguments", call.place, f"Write {forms}.")


class _Translator:
    def __init__(self, program: Program, data: Values) -> None:
        self.dialect, self.data = program.dialect, data
        found = list(relations(program.data_statements + program.statements))
        self.defined = {each.name for each in found} | {loop.counter for each in found for loop in each.loops}
        self.constants = {name: x for name, x in _CONSTANTS.items() if name not in self.defined and name not in data}
        self.formulas = 0  # the calls around the present one that will be replaced by formulas
        code = program.notation.text.code if program.notation else ""
        self.r_code: dict[str, str] = dict(re.findall(_R_CODE, code)) if "nimble" in code else {}

    def statements(self, statements: tuple[Statement, ...], counters: tuple[str, ...] = ()) -> tuple[Statement, ...]:
        return tuple(plain for statement in statements for plain in self._statement(statement, counters))

    def _statement(self, statement: Statement, counters: tuple[str, ...]) -> Iterator[Statement]:
        if isinstance(statement, Conditional):
            yield from self._branches(statement, counters)
        elif isinstance(statement, Loop):
            body = self.statements(statement.body, (*counters, statement.counter))
            yield replace(statement, over=self.expression(statement.over), body=body)
        elif isinstance(statement, Logical):
            yield replace(statement, target=self._target(statement.target), value=self.expression(statement.value))
        else:
            yield from self._stochastic(statement)

    def _branches(self, statement: Conditional, counters: tuple[str, ...]) -> Iterator[Statement]:
        """The branch that the data choose or, if the choice varies within a loop, each as a loop of 0 or 1 passes."""
        condition = self.expression(statement.over)
        place = statement.place
        role = "the condition of this 'if'"
        then = statement.body[: statement.split]
        otherwise = statement.body[statement.split :]
        names = names_in([condition], counters)
        if names == names_in([condition]):
            yield from self.statements(then if self._holds(condition, role) else otherwise, counters)
            return
        self._require_data(names, condition, role)
        for branch, comparison in ((then, "!="), (otherwise, "==")):
            passes = Range(place, Number(place, 1.0), Call(place, comparison, (condition, Number(place, 0.0))))
            yield Loop(place, "if", passes, self.statements(branch, counters))

    def _target(self, target: Name) -> Name:
        plain = _with_parts(target, self.expression)
        assert isinstance(plain, Name)
        return plain

    def _stochastic(self, statement: Stochastic) -> Iterator[Statement]:
        target, bounds = self._target(statement.target), statement.bounds
        if bounds:
            bounds = replace(
                bounds, lower=self._bound(bounds.lower, -math.inf), upper=self._bound(bounds.upper, math.inf)
            )
        distribution = self._call(statement.distribution, after_tilde=True)
        assert isinstance(distribution, Call)
        if statement.link:
            if target.name in self.data or statement.link not in LINKS:
                advice = "Give the transformed value a name: z <- log(y), then z ~ dnorm(mu, tau)."
                cause = "only a node, or a link function of an unobserved one, can stand on the left of '~'"
                raise ModelError(cause, statement.place, advice)
            lifted = replace(target, name=lifted_name(statement))
            yield Logical(statement.place, target, lifted, statement.link)
            target = lifted
        yield Stochastic(statement.place, target, distribution, bounds)

    def _bound(self, node: Expression | None, none: float) -> Expression | None:
        node = node and self.expression(node)
        return None if isinstance(node, Number) and node.value == none else node

    def expression(self, node: Expression) -> Expression:
        if isinstance(node, Name) and node.subscripts is None and node.name in self.constants:
            return Number(node.place, self.constants[node.name])
        if isinstance(node, Call) and node.function[0].isalpha():
            return self._call(node, after_tilde=False)
        return _with_parts(node, self.expression)

    def _call(self, call: Call, after_tilde: bool) -> Expression:
        name, spellings = call.function, []
        if name in self.r_code and not keywords.is_users(name):
            raise ModelError(f"{name} is a {self.r_code[name]}", call.place, EXTENDING)
        if is_nimbles := bool(call.names) or self.dialect == "nimble" or _is_only_nimbles(call, after_tilde):
            spellings = (keywords.distribution_spellings if after_tilde else keywords.function_spellings)(name)
        call = self._with_plain_arguments(call, bool(spellings))
        if name == "neg" and isinstance(number := call.arguments[0], Number):
            return Number(call.place, -number.value)
        if found := _spelling_of(call, spellings):
            return self._filled(parse_formula(found[0].formula), call, *found)
        if is_nimbles and not spellings:
            self._check_known(call, after_tilde)
        if call.names and name not in ("c", "nimC"):
            raise _misnamed(call, spellings)
        return replace(call, names=())

    def _with_plain_arguments(self, call: Call, has_formula: bool) -> Call:
        self.formulas += has_formula
        if self.formulas > MAX_NESTED_FORMULAS:
            cause = f"more than {MAX_NESTED_FORMULAS} of R's calls, such as {call.function}, are nested here"
            raise ModelError(f"{cause}, which is the limit", call.place, "Give the inner parts names of their own.")
        call = replace(call, arguments=tuple(map(self.expression, call.arguments)))
        self.formulas -= has_formula
        return call

    def _check_known(self, call: Call, after_tilde: bool) -> None:
        if call.function in SPECIAL_FORMS and not after_tilde:
            return
        try:
            find = library.find_distribution if after_tilde else library.find_function
            find(call.function, len(call.arguments), self.dialect)
        except LookupError as error:
            fault = faults.relayed(error, call.place)
            if self.dialect == "nimble" and fault.cause.startswith("there is no"):
                advice = fault.advice or f"It may be a nimbleFunction, or come from an R package. {EXTENDING}"
                fault = ModelError(fault.cause, call.place, advice)
            raise fault from None

    def _filled(self, node: Expression, call: Call, spelling: Spelling, bound: Mapping[str, Expression]) -> Expression:
        """A formula with the call's own arguments in it."""

        def fill(part: Expression) -> Expression:
            return self._filled(part, call, spelling, bound)

        match node:
            case Name():
                return bound.get(node.name) or fill(parse_formula(str(spelling.defaults[node.name])))
            case Call(function="when", arguments=(Name() as flag, then, otherwise)):
                return fill(then if self._holds(fill(flag), f"{flag.name} in {call.function}") else otherwise)
            case Call(function="positive", arguments=(Name() as argument,)):
                value = fill(argument)
                return Call(value.place, POSITIVE, (value,), (f"{argument.name} of {call.function}",))
        return replace(_with_parts(node, fill), place=call.place)

    def _require_data(self, names: tuple[str, ...], condition: Expression, role: str) -> None:
        for name in (name for name in names if name not in self.data):
            advice = "To choose by the value of a node, write x <- ifelse(condition, a, b)."
            cause = f"{role} must be decided by the data alone, and {name} is not in the data"
            raise ModelError(cause, condition.place, advice if name in self.defined else f"Give {name} a value there.")

    def _holds(self, condition: Expression, role: str) -> bool:
        if isinstance(condition, Name) and condition.name in ("T", "F") and condition.name not in self.data:
            return condition.name == "T"
        low, names = Lowering(self.dialect), names_in([condition])
        self._require_data(names, condition, role)
        low.tables = {name: Table(low.graph, name, self.data[name]) for name in names}
        (value,) = low.scalar(condition, OUTSIDE_LOOPS, role).known()
        if math.isnan(value):
            raise ModelError(f"{role}, {written(condition)}, is not a number", condition.place)
        return bool(value)


def _is_only_nimbles(call: Call, after_tilde: bool) -> bool:
    """Whether a call without names has a meaning in NIMBLE and none elsewhere."""
    name = call.function
    if has_call(name, len(call.arguments), after_tilde):
        return False
    # `y <- dnorm(0, 1)` is a slip for `~`, unless the text is known to be NIMBLE's.
    return after_tilde or (keywords.is_nimbles(name, False) and not has_call(name, len(call.arguments), True))


def _needs_translation(program: Program) -> bool:
    if program.dialect == "nimble":
        return True
    laws: set[int] = set()
    for node in nodes_of(program):
        if isinstance(node, Stochastic):
            laws.add(id(node.distribution))
            needed = bool(node.link)
        elif isinstance(node, Call):
            needed = bool(node.names) or _is_only_nimbles(node, id(node) in laws)
        else:
            needed = isinstance(node, Conditional) or (isinstance(node, Name) and node.name in _CONSTANTS)
        if needed:
            return True
    return False


def translated(program: Program, data: Values) -> Program:
    """A program with nothing in it but BUGS. Each call then has the one meaning that the library gives it."""
    if program.translated or not _needs_translation(program):
        return program
    translator = _Translator(program, data)
    before = translator.statements(program.data_statements)
    model = translator.statements(program.statements)
    return replace(program, data_statements=before, statements=model, translated=True)

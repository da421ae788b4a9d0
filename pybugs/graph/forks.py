"""The places where a text means one thing to one program and something else to another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pybugs.errors import Place
from pybugs.graph.dag import Dag
from pybugs.graph.wording import written
from pybugs.library import keywords
from pybugs.library.differences import FUNCTION_MEANINGS, NIMBLE_MEANINGS
from pybugs.library.registry import entry_for, has_call, signature
from pybugs.read.model import nodes_of
from pybugs.read.syntax import Call, Dialect, Program, Stochastic


class Fork(NamedTuple):
    """`meanings` has a clause for each dialect. A `conditional` one may come to nothing, depending on the data."""

    place: Place
    meanings: dict[Dialect, str]
    conditional: bool = False


def _meaning(call: Call, after_tilde: bool, dialect: Dialect) -> str:
    name = call.function
    entry = entry_for(name, len(call.arguments), after_tilde, dialect)
    if name in FUNCTION_MEANINGS:
        return f"{name} {FUNCTION_MEANINGS[name][str(entry.dialect)]}"
    if dialect == "nimble" and not keywords.is_users(name):
        if name in NIMBLE_MEANINGS:
            return f"{name} {NIMBLE_MEANINGS[name]}"
        if not after_tilde and keywords.differs_in_r(name):
            return f"{name} is R's {name}({keywords.function_spellings(name)[0]})"
    return f"{name} is {signature(name, entry)}"


def _bounds_meaning(statement: Stochastic, dialect: Dialect) -> str:
    effect = "is not renormalised" if dialect == "bugs" else "is renormalised, as T(,) is"
    return f"I(,) on {written(statement.target)} {effect}"


def _candidates(program: Program, dialects: Sequence[Dialect]) -> Iterator[Fork]:
    for colon in program.notation.colons if program.notation else ():
        yield Fork(colon.place, {each: f"{colon.written} means {colon.meaning(each)}" for each in dialects})
    laws: set[int] = set()
    plain: set[tuple[str, int, bool]] = set()
    for node in nodes_of(program):
        if isinstance(node, Stochastic):
            laws.add(id(node.distribution))
            if (bounds := node.bounds) and bounds.kind == "I":
                yield Fork(bounds.place, {each: _bounds_meaning(node, each) for each in dialects}, conditional=True)
        elif isinstance(node, Call) and not node.names:
            key = node.function, len(node.arguments), id(node) in laws
            if key not in plain and has_call(*key):
                meanings = {each: _meaning(node, key[2], each) for each in dialects}
                if len(set(meanings.values())) > 1:
                    yield Fork(node.place, meanings, node.function in FUNCTION_MEANINGS)
                    continue
            plain.add(key)


def forks_in(program: Program, dialects: Sequence[Dialect]) -> list[Fork]:
    return [fork for fork in _candidates(program, dialects) if len(set(fork.meanings.values())) > 1]


def that_matter(forks: list[Fork], dag: Dag, with_nimble: bool) -> list[Fork]:
    """Without those that give one result either way with these data, such as `equals` of whole numbers."""
    places = set(dag.forks)
    for plate in dag.plates:
        if (bounds := plate.statement.bounds) and bounds.kind == "I" and not plate.distribution.ndim:
            fixed_law = all(x.is_constant for x in plate.parameters)
            fixed_bounds = all(x is None or x.is_constant for x in (plate.lower, plate.upper))
            # JAGS has no reading of I(,) with unknown arguments, and NIMBLE truncates.
            if not fixed_bounds if fixed_law else with_nimble:
                places.add(bounds.place)
    return [fork for fork in forks if not fork.conditional or fork.place in places]

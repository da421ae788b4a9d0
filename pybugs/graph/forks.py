"""The places where a text means one thing to one program and something else to another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, as_expr, maximum, minimum, store
from pybugs.errors import Place
from pybugs.graph.dag import Dag
from pybugs.graph.translation import spelling_of
from pybugs.graph.wording import written
from pybugs.library import keywords
from pybugs.library.differences import FUNCTION_MEANINGS, NIMBLE_MEANINGS
from pybugs.library.registry import entry_for, has_call, signature
from pybugs.read.model import levels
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
    if dialect == "nimble" and keywords.is_nimbles(name, after_tilde) and not keywords.is_users(name):
        if name in NIMBLE_MEANINGS:
            return f"{name} {NIMBLE_MEANINGS[name]}"
        stem = f"d{name[1:]}"
        if (
            not after_tilde
            and keywords.differs_in_r(stem)
            and (found := spelling_of(call, keywords.function_spellings(name)))
        ):
            return f"{name} is R's {name}({', '.join(found[1])})"
    return f"{name} is {signature(name, entry)}"


def _bounds_meaning(statement: Stochastic, dialect: Dialect) -> str:
    effect = "is not renormalised" if dialect == "bugs" else "is renormalised, as T(,) is"
    return f"I(,) on {written(statement.target)} {effect}"


def _candidates(program: Program, dialects: Sequence[Dialect]) -> Iterator[Fork]:
    for colon in program.notation.colons if program.notation else ():
        yield Fork(colon.place, {each: f"{colon.written} means {colon.meaning(each)}" for each in dialects})
    laws: set[int] = set()
    plain: set[tuple[str, int, bool]] = set()
    for node in (node for level in levels(program) for node in level):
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


def open_doubts(dag: Dag, doubts: list[tuple[Place, Nodes]]) -> frozenset[Place]:
    """The places whose nodes can be other than 0, with each unknown inside the support of its distribution."""
    graph = dag.graph
    doubts = [(place, nodes) for place, nodes in doubts if (nodes != store.ZERO).any()]
    if not doubts:
        return frozenset()
    nodes = np.concatenate([nodes for _, nodes in doubts])
    leaves, old, new = graph.leaves_of(nodes), [], []
    for plate in dag.plates:
        if not plate.distribution.ndim and (used := np.isin(plate.value, leaves)).any():
            lo, hi = (as_expr(end) for end in plate.distribution.support(*plate.parameters))
            lo = lo if plate.lower is None else maximum(lo, plate.lower)
            hi = hi if plate.upper is None else minimum(hi, plate.upper)
            ends = (np.broadcast_to(end, used.shape)[used] for end in (lo.interval()[0], hi.interval()[1]))
            old.append(plate.value[used])
            new.append(graph.leaves(old[-1].size, *ends))
    if old:
        nodes = graph.substitute(nodes, np.concatenate(old), np.concatenate(new))
    parts = np.split(nodes != store.ZERO, np.cumsum([part.size for _, part in doubts]))
    return frozenset(place for (place, _), part in zip(doubts, parts, strict=False) if part.any())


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

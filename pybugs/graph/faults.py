"""The messages about names, shapes and subscripts. Each names the first element at fault and counts the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.errors import ModelError, Place
from pybugs.graph.lanes import Integers, Lanes
from pybugs.graph.outline import names_in, walk
from pybugs.graph.table import Claim, Index, Table
from pybugs.graph.wording import (
    LONGEST_LIST,
    and_others,
    counted,
    first_of,
    near_miss,
    number,
    sized,
    when,
    written,
)
from pybugs.read.syntax import Expression, Logical, Name, Stochastic

Mask = NDArray[np.bool_]

R_CONSTANTS = {
    "pi": "For the constant, add pi <- 3.141592653589793. A node of this name needs data or a definition.",
    "NA": "A missing value belongs in the data. Leave an element undefined if it is never used.",
}


def _when(node: Expression, lanes: Lanes, lane: int) -> str:
    used = names_in([node])
    return when({name: value for name, value in lanes.at(lane).items() if name in used})


def relayed(error: Exception, place: Place, subject: str = "") -> ModelError:
    """A sentence from the library, at the place that it is about."""
    cause, _, advice = str(error.args[0]).partition("\n")
    return ModelError(subject + cause, place, advice or None)


def unknown_name(name: Name, tables: Mapping[str, Table]) -> ModelError:
    advice = f"Give {name.name} a value in the data, or define it with '~' or '<-'."
    if name.subscripts is None and name.name in ("i", "j", "k", "t"):
        advice = f"If {name.name} is a loop counter, this statement is outside its loop: check the braces."
    if name.subscripts is None and name.name in R_CONSTANTS:
        advice = f"BUGS has no built-in {name.name}. {R_CONSTANTS[name.name]}"
    cause = f"{name.name} is neither defined in the model nor given in the data"
    return ModelError(cause, name.place, near_miss(name.name, tables) + advice)


def never_defined(name: Name, table: Table) -> ModelError:
    if table.datum is not None:
        return ModelError(f"{name.name} is empty in the data", name.place, "Give it at least one value.")
    cause = f"{name.name} is used here, but every statement that defines it is in an empty loop"
    return ModelError(cause, name.place, "A loop such as 1:0 is never entered. Check the loop bounds in the data.")


def size_unknown(name: Name) -> ModelError:
    advice = f"Write the range in full, as in {name.name}[1:K], or put the statement in a loop."
    return ModelError(f"the size of {written(name)} cannot be worked out", name.place, advice)


def counter_defined(name: Name) -> ModelError:
    cause = f"{name.name} is the counter of a loop around this statement, so it cannot be defined here"
    return ModelError(cause, name.place, "Give the node or the counter another name.")


def not_single(node: Expression, shape: tuple[int, ...], role: str) -> ModelError:
    cause = f"{written(node)} is {sized(shape)}, but {role} must be a single value"
    return ModelError(cause, node.place, "Add the subscripts that pick one element.")


def not_constant(node: Expression, lanes: Lanes, faulty: Mask, role: str) -> ModelError:
    subject = written(node, lanes.at(first_of(faulty)[0]))
    return ModelError(
        f"{subject} is not known before sampling, but {role} must be{and_others(faulty.sum())}",
        node.place,
        "Give it in the data, with no NA. If it is meant to vary, run over all the possible values and "
        "switch terms off with step() or equals().",
    )


def not_whole(node: Expression, lanes: Lanes, values: NDArray[np.float64], faulty: Mask, role: str) -> ModelError:
    at = first_of(faulty)
    subject, value = written(node, lanes.at(at[0])), number(values[at])
    cause = f"{value} is not" if subject == value else f"{subject} is {value}, which is not"
    return ModelError(
        f"{cause} a whole number, as {role} must be{and_others(faulty.sum())}",
        node.place,
        "Check the data that it comes from, or say how to round it with round() or trunc().",
    )


def empty_range(node: Expression, lanes: Lanes) -> ModelError:
    return ModelError(
        f"the range {written(node)} is empty{_when(node, lanes, 0)}, because it ends before it starts",
        node.place,
        "Only a loop may have an empty range. Give this case a statement of its own.",
    )


def wrong_rank(name: Name, table: Table) -> ModelError:
    rank = table.rank or 0
    if table.fixed:
        other = f"{'it is declared as' if table.declared else 'in the data it is'} {sized(table.shape)}"
    elif claims := [claim for claim in table.claims if claim.relation.statement.target.subscripts]:
        other = f"line {claims[0].relation.statement.place.line} defines it with {counted(rank, 'subscript')}"
    else:
        other = f"it is defined with {counted(rank, 'subscript')}"
    advice = "Use the same number of subscripts everywhere."
    if table.datum is not None and len(name.subscripts or ()) > max(rank, 1):
        advice = f"Give the data their dimensions, as in {name.name} = structure(.Data = c(...), .Dim = c(...))."
    cause = f"{name.name} has {counted(len(name.subscripts or ()), 'subscript')} here, but {other}"
    return ModelError(cause, name.place, advice)


def declared_otherwise(name: Name, shape: tuple[int, ...], table: Table) -> ModelError:
    cause = f"{name.name} is declared as {sized(shape)}, but in the data it is {sized(table.shape)}"
    return ModelError(cause, name.place, "Make the declaration and the data agree.")


def out_of_range(name: Name, table: Table, axis: int, values: Integers, lanes: Lanes) -> ModelError:
    node, size = (name.subscripts or ())[axis], table.shape[axis]
    assert node is not None
    faulty = values < 1 if values.min() < 1 else values > size
    at = first_of(faulty)
    value, counters = int(values[at]), lanes.at(at[0])
    shown = [
        str(value) if k == axis else written(s, counters) if s else "" for k, s in enumerate(name.subscripts or ())
    ]
    from_data = any(isinstance(part, Name) and part.subscripts for part in walk([node]))
    source = f"{written(node, counters)} is {value}, so " if from_data and values.ndim == 1 else ""
    cause = f"{source}{name.name}[{','.join(shown)}] is needed{'' if source else _when(name, lanes, at[0])}, but "
    if value < 1:
        cause += "subscripts start at 1"
        advice = "Start the loop later, and give the first element a statement of its own."
        if from_data:
            advice = f"Number the groups from 1 in the data, or write {written(node)} + {1 - int(values.min())}."
        elif not names_in([node]):
            advice = "Number the elements from 1."
    elif table.datum is not None:
        cause += f"in the data {name.name} is only {sized(table.shape)}"
        advice = f"Check the loop bounds against the data, and that no value of {name.name} was left out."
        if len(table.shape) == 2 and values.max() == table.shape[1 - axis]:
            advice = f"Check whether the rows and columns of {name.name} are the wrong way round."
        elif from_data:
            advice = f"Check the codes in {written(node)}, and that no value of {name.name} was left out."
    else:
        cause += f"{name.name} is {'declared' if table.declared else 'defined'} only as {sized(table.shape)}"
        advice = f"Define {name.name} up to {values.max()}, or check the loop bounds and {written(node)}."
    return ModelError(cause + and_others(faulty.sum()), name.place, advice)


def undefined(name: Name, table: Table, index: Index, faulty: Mask, lanes: Lanes) -> ModelError:
    at = first_of(faulty)
    subject = table.element(table.cell(index, at))
    others = and_others(np.unique(table.positions(index)[faulty]).size)
    cause = f"{subject} is needed{_when(name, lanes, at[0])}, but "
    if table.datum is not None:
        advice = f"Fill in the value, leave that case out, or give {name.name} a distribution so that it is imputed."
        return ModelError(f"{cause}it is NA in the data and has no distribution{others}", name.place, advice)
    advice = f"Define it, as in {subject} <- 0 for a reference level, or check the loop bounds and subscripts."
    return ModelError(f"{cause}no statement defines it{others}", name.place, advice)


def sides_differ(statement: Stochastic | Logical, left: tuple[int, ...], right: tuple[int, ...]) -> ModelError:
    cause = f"{written(statement.target)} is {sized(left)}, but the right-hand side is {sized(right)}"
    return ModelError(cause, statement.place, "Check that no subscript is left off, and that the ranges agree.")


def defined_twice(table: Table, claim: Claim, again: Mask) -> ModelError:
    cell = table.cell(claim.index, first_of(again))
    statement = claim.relation.statement
    (first, one), (second, other) = [d for d in table.definitions(cell) if d[0].stochastic == claim.stochastic][:2]
    cause = f"{table.element(cell)} is defined twice"
    others = and_others(again.sum())
    if first.relation is not second.relation:
        cause += f": here{when(second.lanes.at(other))}, and on line {first.relation.statement.place.line}"
        return ModelError(cause + others, statement.place, "Remove one definition, or keep their subscripts apart.")
    before, after = first.lanes.at(one), second.lanes.at(other)
    unused = [name for name in before if before[name] != after[name] and name not in names_in([statement.target])]
    advice = "Each pass through a loop must define other elements: check the subscripts on the left."
    if unused:
        advice = f"Add {unused[0]} to its subscripts, or move the statement out of the loop over {unused[0]}."
    cause += f":{when(before)} and{when(after)}" if before != after else ""
    return ModelError(cause + others, statement.place, advice)


def data_for_logical(table: Table, claim: Claim, given: Mask) -> ModelError:
    cell = table.cell(claim.index, first_of(given))
    return ModelError(
        f"{table.element(cell)} is defined by '<-', but the data also give it the value "
        f"{number(table.values[cell])}{and_others(given.sum())}",
        claim.relation.statement.place,
        "Only a node with a distribution can be observed. Remove it from the data or write NA, or model it with '~'.",
    )


def _places(table: Table, cell: tuple[int, ...]) -> dict[bool, Place]:
    """Where a cell is defined, by whether the statement is stochastic."""
    return {claim.stochastic: claim.relation.statement.place for claim, _ in table.definitions(cell)}


def both_kinds(table: Table, cell: tuple[int, ...]) -> ModelError:
    places = _places(table, cell)
    return ModelError(
        f"{table.element(cell)} is defined twice: by '<-' here, and by '~' on line {places[True].line}",
        places[False],
        "A node may have both only if it is computed from data alone, with none missing. Remove one of the two.",
    )


def not_a_number(table: Table, cell: tuple[int, ...], count: int) -> ModelError:
    cause = f"{table.element(cell)} is computed as data, but the result is not a number{and_others(count)}"
    advice = "Look for 0 / 0, or the log or square root of a negative value."
    return ModelError(cause, next(iter(sorted(_places(table, cell).items())))[1], advice)


def cycle(tables: list[Table], leaves: Nodes) -> ModelError:
    def find(leaf: int) -> tuple[Table, Any]:
        return next(
            (t, first_of(t.stand_ins == leaf)) for t in tables if t.stand_ins is not None and leaf in t.stand_ins
        )

    members = [find(leaf) for leaf in leaves[:LONGEST_LIST]]
    names = [table.element(cell) for table, cell in members]
    rest = f", and so on through {leaves.size - len(names):,} more" if leaves.size > len(names) else ""
    path = f": {names[0]} needs {', which needs '.join(names[1:])}{rest}, which needs {names[0]}"
    return ModelError(
        f"{names[0]} is defined in terms of itself{path if len(names) > 1 else ''}",
        _places(*members[0])[False],
        "A model is a set of definitions, not a sequence of steps: give each new value a name or subscript of its own.",
    )

"""Left-hand sides: the cells that a statement defines, the shapes that follow, and the rule of one definition each."""

import math
from functools import partial
from typing import Any

import numpy as np

from pybugs import library
from pybugs.algebra import Expr, store
from pybugs.graph import faults
from pybugs.graph.as_written import settled
from pybugs.graph.context import with_own_shape
from pybugs.graph.lanes import Lanes, grouped
from pybugs.graph.lowering import Lowering, from_library, squeezed
from pybugs.graph.outline import Relation
from pybugs.graph.plates import distribution_of, implied_shape, parameters
from pybugs.graph.subscripts import ONLY_CELL, check_rank, check_within, crossed, subscript
from pybugs.graph.table import Claim, Index, Table
from pybugs.graph.wording import check_size
from pybugs.read.syntax import Logical, Stochastic

Shape = tuple[int, ...]


def right_side(low: Lowering, statement: Logical, lanes: Lanes) -> Expr:
    with low.graph.as_written(id(statement) in low.as_written):
        value = low.value(statement.value, lanes)
        if statement.link is not None:
            value = from_library(library.find_link, statement.place, statement.link)(value)
        return settled(value)


def assign(table: Table, claim: Claim, value: Expr) -> None:
    if squeezed(value.shape[1:]) != squeezed(claim.shape[1:]):
        raise faults.sides_differ(claim.relation.statement, claim.shape[1:], value.shape[1:])
    table.write(claim.index, with_own_shape(value, claim.shape[1:]))


def locate(low: Lowering, relation: Relation, table: Table, guessing: bool) -> list[tuple[Claim, Expr | None]]:
    """A statement's cells, each group with its value if that was needed to learn its shape.

    With `guessing`, blank subscripts span what other statements define, and a lone name is taken to be a scalar.
    """
    lanes = low.lanes(relation.loops)
    if not lanes.count:
        return []
    groups = grouped(partial(_cells, low, relation.statement, table, guessing), lanes)
    return [
        (Claim(relation, lanes if rows is None else lanes.take(rows), index), value) for rows, (index, value) in groups
    ]


def _cells(
    low: Lowering, statement: Stochastic | Logical, table: Table, guessing: bool, lanes: Lanes
) -> tuple[Index, Expr | None]:
    target, value = statement.target, None
    if target.subscripts is None and target.name in lanes.counters:
        raise faults.counter_defined(target)
    check_rank(target, table)
    parts: list[Any] = []
    for axis, node in enumerate(target.subscripts or [None] * (table.rank or 0)):
        parts.append(None if node is None else subscript(low, node, lanes, "a subscript on the left"))
        if node is not None:
            check_within(target, table, axis, parts[-1], lanes, growing=not table.fixed)
    if table.rank is None or any(part is None for part in parts):
        if table.fixed or (guessing and (table.rank is None or table.ready.size)):
            sizes = table.shape if table.rank else ()
        else:
            shape, value = _shape_on_right(low, statement, lanes)
            sizes = shape if table.rank is None else _blank_sizes(statement, parts, shape)
        if table.rank is None:
            table.shape_as((0,) * len(sizes))
            parts = [None] * len(sizes)
        for axis, part in enumerate(parts):
            if part is None:
                parts[axis] = np.arange(1, sizes[axis] + 1)[None]
                table.reach[axis] = max(table.reach[axis], sizes[axis])
    index = [part - 1 for part in crossed(parts, target)] or list(ONLY_CELL)
    shape = (lanes.count, *map(max, zip(*(axis.shape[1:] for axis in index), strict=True)))
    check_size(math.prod(shape), target.name, target.place)
    return tuple(axis if axis.shape == shape else np.broadcast_to(axis, shape) for axis in index), value


def _shape_on_right(low: Lowering, statement: Stochastic | Logical, lanes: Lanes) -> tuple[Shape, Expr | None]:
    if isinstance(statement, Logical):
        value = right_side(low, statement, lanes)
        if not value.size:
            raise faults.empty_range(statement.value, lanes)
        return value.shape[1:], value
    distribution = distribution_of(low, statement)
    shape = implied_shape(distribution, parameters(low, statement, distribution, lanes)) if distribution.ndim else ()
    if shape is None or not (distribution.ndim or statement.target.subscripts is None):
        raise faults.size_unknown(statement.target)
    return shape, None


def _blank_sizes(statement: Stochastic | Logical, parts: list[Any], shape: Shape) -> Shape:
    """For each subscript, the length that it has if the left-hand side is to have this shape."""
    spanning = [axis for axis, part in enumerate(parts) if part is None or part.ndim == 2]
    if len(shape) != len(spanning):
        spanning = [axis for axis in spanning if parts[axis] is None or parts[axis].shape[1] > 1]
        shape = squeezed(shape) or (1,) * len(spanning)
    if len(shape) != len(spanning):
        raise faults.size_unknown(statement.target)
    lengths = dict(zip(spanning, shape, strict=True))
    return tuple(lengths.get(axis, 1) for axis in range(len(parts)))


def enter(table: Table, claim: Claim) -> None:
    """Record a definition. A cell may have one `<-` and one `~`, which is how data are transformed."""
    table.claims.append(claim)
    index = claim.index
    marks = table.stochastic if claim.stochastic else table.logical
    again = marks[index]
    if again.size > 1 and not again.any():
        positions = table.positions(index).reshape(-1)
        if not (positions[1:] > positions[:-1]).all():
            again = np.ones(claim.shape, bool)
            again.reshape(-1)[np.unique(positions, return_index=True)[1]] = False
    if again.any():
        raise faults.defined_twice(table, claim, again)
    if table.datum is not None and not claim.stochastic and (given := table.ready[index]).any():
        raise faults.data_for_logical(table, claim, given)
    marks[index] = True


def add_unknowns(low: Lowering, table: Table) -> None:
    """Once all of a variable's cells are known, give a leaf to each stochastic one that has no value."""
    for claim in table.claims:
        statement = claim.relation.statement
        if statement.target.subscripts is None and claim.index[0].size != table.ready.size:
            raise faults.wrong_rank(statement.target, table)
        if isinstance(statement, Stochastic):
            missing = ~(table.ready[claim.index] | table.logical[claim.index])
            if count := np.count_nonzero(missing):
                whole = store.WHOLE if distribution_of(low, statement).discrete else store.NOT_WHOLE
                index = tuple(axis[missing] for axis in claim.index)
                table.as_nodes()[index] = low.graph.leaves(int(count), whole=whole)
                table.ready[index] = True

"""Subscripts: the cells that a name refers to, and look-ups where a subscript is an unknown."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, floor, store, where
from pybugs.algebra.calculus import linear_parts
from pybugs.graph import faults
from pybugs.graph.context import ROUNDING, Context
from pybugs.graph.lanes import Integers, Lanes, Uneven
from pybugs.graph.table import Index, NotYet, Table
from pybugs.graph.wording import check_size
from pybugs.read.syntax import Expression, Name, Range

Subscript = Integers | Expr
"""Counts from 1. It is (lanes,) for a single element and (lanes, length) for several, and an Expr if unknown."""


ONLY_CELL: Index = (np.zeros(1, np.intp),)


def subscript(low: Context, node: Expression, lanes: Lanes, fixed_role: str | None = None) -> Subscript:
    """`fixed_role` names the subscript's part in a message, where it may not be an unknown."""
    if isinstance(node, Name) and node.subscripts is None and node.name in lanes.counters:
        return lanes.counters[node.name]
    result: Subscript
    if isinstance(node, Range):
        result = low.sequence(node, lanes)
    else:
        result = value = low.value(node, lanes)
        if value.ndim > 2:
            raise faults.not_single(node, value.shape[1:], "a subscript that is not a vector")
        known: Any = np.True_ if value.is_constant else low.graph.op[value.nodes(low.graph)] == store.CONSTANT
        if fixed_role or known.all():
            result = low.integers(node, lanes, fixed_role or "a subscript", value)
        elif (known := known.reshape(len(known), -1).all(1)).any():
            raise Uneven(known)
    if not result.size:
        raise faults.empty_range(node, lanes)
    return result


def check_within(name: Name, table: Table, axis: int, values: Integers, lanes: Lanes, growing: bool = False) -> None:
    low, high = (int(values.flat[0]),) * 2 if values.size == 1 else (int(values.min()), int(values.max()))
    if low < 1 or (high > table.shape[axis] and not growing):
        error = faults.out_of_range(name, table, axis, values, lanes)
        raise NotYet(error) if low >= 1 and table.unplaced and not table.fixed else error
    table.reach[axis] = max(table.reach[axis], high)


def crossed(parts: list[Any], name: Name) -> list[Any]:
    """Give each subscript of several elements an axis of its own, so that together they broadcast."""
    lengths = [part.shape[1] for part in parts if part.ndim == 2]
    if not lengths:
        return parts
    check_size(math.prod(lengths) * max(part.shape[0] for part in parts), f"this use of {name.name}", name.place)
    shaped, axis = [], 0
    for part in parts:
        shape = [part.shape[0], *[1] * len(lengths)]
        if part.ndim == 2:
            axis += 1
            shape[axis] = part.shape[1]
        shaped.append(part.reshape(shape))
    return shaped


def check_rank(name: Name, table: Table) -> None:
    if name.subscripts is None or len(name.subscripts) == len(table.shape):
        return
    if table.ready.size == 1 and table.datum is not None and not table.claims:
        # R writes a 1 by 1 matrix as a plain number.
        table.shape_as((1,) * len(name.subscripts), table.values)
    elif table.rank is not None:
        raise faults.wrong_rank(name, table)


def entire_shape(name: Name, table: Table) -> tuple[int, ...]:
    """The table's shape, for a use that depends on all of it."""
    if table.unplaced and not table.fixed:
        raise NotYet(faults.size_unknown(name))
    if not table.ready.size:
        raise faults.never_defined(name, table)
    return table.shape


def subscripts(low: Context, name: Name, table: Table, lanes: Lanes, fixed_role: str | None = None) -> list[Subscript]:
    """The subscripts of a name on a right-hand side, checked against its shape and ready to broadcast."""
    if not table.ready.size:
        entire_shape(name, table)
    if name.subscripts is None and entire_shape(name, table) == (1,):
        table.reach[0] = 1
        return [ONLY_CELL[0] + 1]
    check_rank(name, table)
    parts: list[Subscript] = []
    for axis, node in enumerate(name.subscripts or [None] * len(table.shape)):
        part = None if node is None else subscript(low, node, lanes, fixed_role)
        if isinstance(part, np.ndarray):
            check_within(name, table, axis, part, lanes)
        else:
            table.reach[axis] = size = entire_shape(name, table)[axis]
            part = np.arange(1, size + 1)[None] if part is None else part
        parts.append(part)
    return crossed(parts, name)


def reference(low: Context, name: Name, lanes: Lanes) -> Expr:
    value = _stored_value(low, name, lanes)
    return value if low.graph.writing else value.relaxed()


def _stored_value(low: Context, name: Name, lanes: Lanes) -> Expr:
    table = low.table(name)
    parts = subscripts(low, name, table, lanes)
    if any(isinstance(part, Expr) for part in parts):
        return _look_up(low, name, table, parts, lanes)
    index: Any = tuple(part - 1 for part in parts)
    value = table.read_ready(index)
    if value is not None:
        return value
    if not (defined := table.defined(index)).all():
        error = faults.undefined(name, table, index, ~defined, lanes)
        raise NotYet(error) if table.unplaced else error
    return table.read(index)


def slices(table: Table, parts: list[Any], free: list[int]) -> tuple[Index, Integers]:
    """The distinct slices through the free axes, as (slices, cells in each), and the one that each lane picks."""
    fixed = tuple(ONLY_CELL[0] if axis in free else part - 1 for axis, part in enumerate(parts))
    corners = table.positions(fixed)
    distinct, which = np.unique(corners, return_inverse=True)
    inner = np.indices([size if axis in free else 1 for axis, size in enumerate(table.shape)])
    offsets = table.positions(tuple(inner)).reshape(-1)
    return np.unravel_index(distinct[:, None] + offsets, table.shape), which.reshape(corners.shape)


def _opened(graph: Graph, index: Expr) -> Nodes:
    """As one flat sum, in which the review can see whether an unknown's multiple is whole."""
    nodes = index.relaxed().nodes(graph)
    if index.is_whole():
        return nodes
    parts = linear_parts(graph, nodes, None, offsets=True)
    with graph.as_written(False):
        terms = parts.coefficients * Expr.of(graph, parts.atoms)
        return terms.sum_by(parts.rows, nodes.size).nodes(graph).reshape(nodes.shape)


def _mended(index: Expr) -> Expr:
    """An unknown subscript may miss a whole number by as much as a known one."""
    if index.graph is None or index.graph.whole[index.nodes(index.graph)].all():
        return index
    nearest = floor(index + 0.5)
    return where(abs(index - nearest) <= ROUNDING, nearest, index)


def _look_up(low: Context, name: Name, table: Table, parts: list[Any], lanes: Lanes) -> Expr:
    graph = low.graph
    free = [axis for axis, part in enumerate(parts) if isinstance(part, Expr)]
    cells, which = slices(table, parts, free)
    if table.unplaced:
        raise NotYet(faults.size_unknown(name))
    if (blank := ~np.asarray(table.defined(cells).any(1))).any():
        raise faults.undefined(name, table, tuple(axis[which, 0] for axis in cells), blank[which], lanes)
    low.choices += [(name, axis, table.shape[axis], _opened(graph, parts[axis])) for axis in free]
    parts = [_mended(part) if axis in free else part for axis, part in enumerate(parts)]
    position: Expr = parts[free[0]]
    if len(free) > 1:
        # With the later subscripts in range, the position is outside the table whenever the first is not.
        valid = floor(position) == position
        for axis in free[1:]:
            part, size = parts[axis], table.shape[axis]
            valid = valid & (part >= 1) & (part <= size) & (floor(part) == part)
            position = (position - 1) * size + part
        position = where(valid, position, math.nan)
    packs = graph.add_rows(store.PACK, table.read(cells).nodes(graph))
    pairs = np.stack(np.broadcast_arrays(position.nodes(graph), packs[which]), -1)
    return Expr.of(graph, graph.add_rows(store.LOOKUP, pairs))

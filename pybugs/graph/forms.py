"""Special forms: functions that need more than their arguments' values, and so receive the call unevaluated."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pybugs.algebra import Expr, store, where
from pybugs.errors import ModelError
from pybugs.graph.context import Context
from pybugs.graph.dummies import NEW_DUMMY, SOLVERS
from pybugs.graph.lanes import Lanes
from pybugs.graph.outline import walk
from pybugs.graph.predictive import Query, Replicate
from pybugs.graph.subscripts import crossed, subscript, subscripts
from pybugs.graph.table import Index, NotYet, Table
from pybugs.graph.wording import counted, first_of, sized, written
from pybugs.library.vectors import combine
from pybugs.read.syntax import BLANK, PART, POSITIVE, Call, Expression, Name


def _arguments(call: Call, count: int) -> tuple[Expression, ...]:
    if len(call.arguments) != count:
        raise ModelError(f"{call.function} takes {counted(count, 'argument')}, not {len(call.arguments)}", call.place)
    return call.arguments


def _shape(low: Context, call: Call, lanes: Lanes) -> tuple[int, ...]:
    """The shape of the argument, which may well have missing or undefined elements."""
    (node,) = _arguments(call, 1)
    if not isinstance(node, Name) or (node.subscripts is None and node.name in lanes.counters):
        return low.value(node, lanes).shape[1:] or (1,)
    parts = subscripts(low, node, low.table(node), lanes)
    return np.broadcast_shapes(*(part.shape for part in parts))[1:] or (1,)


def _length(low: Context, call: Call, lanes: Lanes) -> Expr:
    return Expr([math.prod(_shape(low, call, lanes))])


def _dim(low: Context, call: Call, lanes: Lanes) -> Expr:
    return Expr([_shape(low, call, lanes)])


def _part(low: Context, call: Call, lanes: Lanes) -> Expr:
    """Subscripts on an expression. A product of R's has two axes, where ours drops those of length 1."""
    value, parts = low.value(call.arguments[0], lanes), call.arguments[1:]
    blank = [isinstance(part, Call) and part.function == BLANK for part in parts]
    indexes = [
        None if empty else subscript(low, part, lanes, "a subscript of an expression")
        for part, empty in zip(parts, blank, strict=True)
    ]
    shape = value.shape[1:]
    if len(parts) == 1:
        value = combine(value)
    elif len(parts) == 2 and len(shape) < 2:
        is_row = _is_row(low, call.arguments[0], lanes) if shape else False
        value = value.reshape(value.shape[0], *((1, -1) if is_row else (-1, 1)))
    if value.ndim - 1 != len(parts):
        raise ModelError(
            f"{written(call.arguments[0])} is {sized(shape)}, so it cannot take {counted(len(parts), 'subscript')}",
            call.place,
        )
    chosen: list[Any] = []
    for node, index, size in zip(parts, indexes, value.shape[1:], strict=True):
        index = np.arange(1, size + 1)[None] if index is None else np.asarray(index)
        if index.min() < 1 or index.max() > size:
            cause = f"{written(call.arguments[0])} is {sized(value.shape[1:])}, so {written(node)} is out of range"
            raise ModelError(cause, node.place)
        chosen.append(index - 1)
    lane, *cells = crossed([np.arange(value.shape[0]), *chosen], Name(call.place, written(call)))
    return value[(lane, *cells)]


def _is_row(low: Context, node: Expression, lanes: Lanes) -> bool:
    """Whether a vector comes from a vector times a matrix."""
    products = (part for part in walk([node]) if isinstance(part, Call) and part.function == "%*%")
    return (product := next(products, None)) is not None and low.value(product.arguments[0], lanes).ndim < 3


def _positive(low: Context, call: Call, lanes: Lanes) -> Expr:
    """A scale or a variance on its way to becoming a precision, whose sign would otherwise be lost."""
    value = low.value(call.arguments[0], lanes)
    if (wrong := (known := value.known())[known <= 0]).size:
        cause = f"the argument {call.names[0]} must be positive, but {written(call.arguments[0])} is {wrong[0]:g}"
        raise ModelError(cause, call.place, "Check the data and the formulas that this argument comes from.")
    return where(value >= 0, value, math.nan)


def _cut(low: Context, call: Call, lanes: Lanes) -> Expr:
    value, graph = low.value(_arguments(call, 1)[0], lanes), low.graph
    if value.is_constant:
        return value
    nodes = value.nodes(graph).copy()
    unknown = graph.op[nodes] != store.CONSTANT
    new = np.setdiff1d(nodes[unknown], low.cut_sources)
    leaves = graph.leaves(new.size)
    graph.whole[leaves] = graph.whole[new]
    low.cut_leaves = np.append(low.cut_leaves, leaves)
    low.cut_sources = np.append(low.cut_sources, new)
    order = np.argsort(low.cut_sources)
    nodes[unknown] = low.cut_leaves[order[np.searchsorted(low.cut_sources, nodes[unknown], sorter=order)]]
    return Expr.of(graph, nodes)


def stochastic_cells(low: Context, call: Call, lanes: Lanes) -> tuple[Table, Index]:
    """The cells of a first argument that stands for its distribution."""
    node = call.arguments[0]
    advice = "Give it a node that stands on the left of '~'."
    if not isinstance(node, Name):
        raise ModelError(f"{call.function} needs a stochastic node, not {written(node)}", node.place, advice)
    table = low.table(node)
    index: Any = tuple(part - 1 for part in subscripts(low, node, table, lanes, f"a subscript in {call.function}"))
    plain = ~table.stochastic[index]
    if plain.any() or table.unplaced:
        cause = f"{call.function} needs a stochastic node, and {table.element(table.cell(index, first_of(plain)))}"
        error = ModelError(f"{cause} has no distribution", node.place, advice)
        raise NotYet(error) if table.unplaced else error
    return table, index


def _query(low: Context, call: Call, lanes: Lanes) -> Expr:
    point = low.scalar(_arguments(call, 2)[1], lanes, f"the second argument of {call.function}")
    table, index = stochastic_cells(low, call, lanes)
    positions = table.positions(index)
    if positions.size != len(positions):
        raise Query.needs_scalar(call)
    positions, points = np.broadcast_arrays(positions.reshape(-1), point.nodes(low.graph))
    answers = low.graph.leaves(positions.size)
    low.queries.append(Query(call, table.name, positions, points.copy(), answers))
    return Expr.of(low.graph, answers)


def _replicate(low: Context, call: Call, lanes: Lanes) -> Expr:
    _arguments(call, 1)
    table, index = stochastic_cells(low, call, lanes)
    positions = table.positions(index)
    positions = np.broadcast_to(positions, (lanes.count, *positions.shape[1:]))
    leaves = low.graph.leaves(positions.size, whole=store.MAYBE_WHOLE)
    # Each use of an element is a draw of its own: the first uses make one replicate, the second uses another.
    flat = positions.reshape(-1)
    order = np.argsort(flat, kind="stable")
    turns = np.arange(flat.size) - np.searchsorted(flat[order], flat[order])
    for uses in np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1]):
        low.replicates.append(Replicate(call, table.name, flat[uses], leaves[uses]))
    return Expr.of(low.graph, leaves.reshape(positions.shape))


def _p_value(low: Context, call: Call, lanes: Lanes) -> Expr:
    return _replicate(low, call, lanes) < low.value(call.arguments[0], lanes)


RANDOM_FORMS = {
    **dict.fromkeys(("replicate.post", "replicate.postM", "replicate.prior", "replicate.priorM"), _replicate),
    **dict.fromkeys(("post.p.value", "prior.p.value", "p.valueM"), _p_value),
}


def _functional(low: Context, call: Call, lanes: Lanes) -> Expr:
    from pybugs.graph.functionals import lower_functional

    return lower_functional(low, call, lanes)


SPECIAL_FORMS: dict[str, Callable[[Context, Call, Lanes], Expr]] = {
    "length": _length,
    "dim": _dim,
    "cut": _cut,
    PART: _part,
    POSITIVE: _positive,
    **dict.fromkeys((*SOLVERS, "piecewise", "D", "F", NEW_DUMMY), _functional),
    **dict.fromkeys(("cumulative", "density", "deviance"), _query),
    **RANDOM_FORMS,
}

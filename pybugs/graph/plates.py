"""Turns `~` statements into plates, with each argument in the shape that its distribution asks for."""

import math
from collections.abc import Iterator

from pybugs import library
from pybugs.algebra import Expr
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.as_written import compares, settled
from pybugs.graph.chosen_rows import with_chosen_row
from pybugs.graph.context import with_own_shape
from pybugs.graph.dag import Plate, Variable
from pybugs.graph.lanes import Lanes, grouped
from pybugs.graph.layouts import laid_out
from pybugs.graph.lowering import Lowering, from_library, squeezed
from pybugs.graph.observed_sums import sum_plates
from pybugs.graph.rounding import mended_argument, mended_counts
from pybugs.graph.table import Claim, Table
from pybugs.graph.wording import sized, written
from pybugs.library.distribution import Distribution
from pybugs.library.observable import Sum
from pybugs.read.syntax import Expression, Stochastic

Shape = tuple[int, ...]
KINDS = ("a single value", "a vector", "a matrix", "an array with 3 subscripts")


def distribution_of(low: Lowering, statement: Stochastic) -> Distribution:
    call = statement.distribution
    return from_library(library.find_distribution, call.place, call.function, len(call.arguments), low.dialect)


def _with_axes(shape: Shape, count: int) -> Shape | None:
    """The same elements with so many axes, if adding or dropping axes of length 1 is enough."""
    if len(shape) == count:
        return shape
    if math.prod(shape) == 1:
        return (1,) * count
    return squeezed(shape) if len(squeezed(shape)) == count else None


def _argument(low: Lowering, statement: Stochastic, node: Expression, lanes: Lanes) -> Expr:
    """A distribution's parameter or bound."""
    if id(statement) not in low.as_written:
        return low.value(node, lanes)
    with low.graph.as_written():
        value = settled(low.value(node, lanes))
    return value if compares(statement.distribution) else value.relaxed()


def parameters(low: Lowering, statement: Stochastic, distribution: Distribution, lanes: Lanes) -> tuple[Expr, ...]:
    values: list[Expr] = []
    for node, (role, domain) in zip(statement.distribution.arguments, distribution.parameters.items(), strict=True):
        value = _argument(low, statement, node, lanes)
        shape = _with_axes(value.shape[1:], domain.ndim)
        if shape is None:
            cause = f"{role} in {statement.distribution.function} must be {KINDS[domain.ndim]}"
            advice = "Give it one subscript for each dimension, with a range or a blank where several values are meant."
            raise ModelError(f"{cause}, but {written(node)} is {sized(value.shape[1:])}", node.place, advice)
        value = mended_argument(low.graph, distribution, domain, with_own_shape(value, shape))
        values.append(laid_out(low, statement.distribution, distribution, lanes, value, len(values)))
    return tuple(values)


def implied_shape(distribution: Distribution, values: tuple[Expr, ...]) -> Shape | None:
    """The shape of a node that has none of its own: that of the first argument that the distribution accepts."""
    if stated := distribution.stated_shape(*values):
        return stated
    shapes = [value.shape[1:] for value in values]
    candidates = [shape for shape in shapes if len(shape) == distribution.ndim]
    for shape in candidates:
        try:
            distribution.check_shapes(shape, *shapes)
        except ValueError:
            continue
        return shape
    return candidates[0] if candidates else None


def _bound(low: Lowering, statement: Stochastic, node: Expression | None, shape: Shape, lanes: Lanes) -> Expr | None:
    if node is None:
        return None
    value = _argument(low, statement, node, lanes)
    if squeezed(value.shape[1:]) == squeezed(shape):
        return with_own_shape(value, shape)
    if squeezed(value.shape[1:]):
        cause = f"the bound {written(node)} is {sized(value.shape[1:])}, but the node is {sized(shape)}"
        raise ModelError(cause, node.place, "Give one bound for each element of the node.")
    return with_own_shape(value, (1,) * len(shape)).broadcast_to((value.shape[0], *shape))


def plates_of(low: Lowering, table: Table, variable: Variable, claim: Claim, family: int) -> Iterator[Plate]:
    statement = claim.relation.statement
    assert isinstance(statement, Stochastic)
    distribution, bounds = distribution_of(low, statement), statement.bounds
    if isinstance(distribution, Sum):
        yield from sum_plates(low, table, variable, claim, distribution)
        return
    shape = _with_axes(claim.shape[1:], distribution.ndim)
    if shape is None:
        advice = "Write the node with a range of subscripts, as in x[1:K]."
        cause = f"{statement.distribution.function} is a distribution for {KINDS[distribution.ndim]}"
        raise ModelError(
            f"{cause}, but {written(statement.target)} is {sized(claim.shape[1:])}",
            statement.place,
            advice if distribution.ndim else "Put the statement in a loop, with a subscript for each dimension.",
        )

    def inputs(lanes: Lanes) -> tuple[Distribution, tuple[Expr, ...], list[Expr | None]]:
        ends = (bounds.lower, bounds.upper) if bounds else (None, None)
        if chosen := with_chosen_row(low, statement, distribution, lanes):
            return *chosen, [None, None]
        return (
            distribution,
            parameters(low, statement, distribution, lanes),
            [_bound(low, statement, end, shape, lanes) for end in ends],
        )

    for rows, (own, values, (lower, upper)) in grouped(inputs, claim.lanes):
        try:
            own.check_shapes(shape, *(value.shape[1:] for value in values))
            own.check_sizes(shape, *values)
            given, values = own.given(*values).restated(*values)
        except ValueError as error:
            node = written(statement.target, claim.take(rows).lanes.at(0))
            raise faults.relayed(error, statement.distribution.place, f"{node}: ") from None
        positions = table.positions(claim.take(rows).index).reshape(-1, *shape)
        kind = bounds.kind if bounds and (lower is not None or upper is not None) else None
        renormalises = low.dialect == "nimble" or (low.dialect != "bugs" and all(x.is_constant for x in values))
        if kind == "I" and renormalises and not distribution.ndim:
            kind = "T"
        nodes = variable.nodes.reshape(-1)[positions]
        if distribution.discrete and not distribution.deterministic:
            nodes = mended_counts(low.graph, nodes)
        yield Plate(statement, given, variable, positions, nodes, values, kind, lower, upper, family)

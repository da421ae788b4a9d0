"""`~ dsum(...)` and `~ sum(...)` on arrays, as plates whose lanes are each one sum of single numbers."""

import math
from collections.abc import Iterator

from pybugs.algebra import Expr
from pybugs.errors import ModelError
from pybugs.graph.dag import Plate, Variable
from pybugs.graph.lanes import Lanes, grouped
from pybugs.graph.lowering import Lowering, squeezed
from pybugs.graph.table import Claim, Table
from pybugs.graph.wording import sized, written
from pybugs.library.observable import Sum, Total
from pybugs.read.syntax import Expression, Stochastic


def sum_plates(low: Lowering, table: Table, variable: Variable, claim: Claim, stated: Sum) -> Iterator[Plate]:
    statement, shape = claim.relation.statement, claim.shape[1:]
    assert isinstance(statement, Stochastic)
    call = statement.distribution
    size = math.prod(shape)
    target = written(statement.target)
    if statement.bounds:
        cause = f"{call.function} cannot have bounds"
        raise ModelError(cause, statement.bounds.place, "Remove them, or put them on the terms.")
    if isinstance(stated, Total) and size != 1:
        cause = f"sum gives a single value, but {target} is {sized(shape)}"
        raise ModelError(cause, statement.place, "To add arrays element by element, write dsum.")

    def term(node: Expression, lanes: Lanes) -> Expr:
        value = low.value(node, lanes)
        flat = value.reshape(value.shape[0], math.prod(value.shape[1:]))
        if isinstance(stated, Total):
            return flat.sum()
        if squeezed(value.shape[1:]) != squeezed(shape):
            cause = f"dsum adds element by element, but {written(node)} is {sized(value.shape[1:])}"
            advice = "Give each term the shape of the total. To add up the elements of an array, write ~ sum(...)."
            raise ModelError(f"{cause} and {target} is {sized(shape)}", node.place, advice)
        return (flat if size == 1 else flat.broadcast_to((lanes.count, size))).reshape(-1)

    distribution = Sum().varied(parameters=stated.parameters)
    for rows, terms in grouped(lambda lanes: tuple(term(node, lanes) for node in call.arguments), claim.lanes):
        positions = table.positions(claim.take(rows).index).reshape(-1)
        yield Plate(statement, distribution, variable, positions, variable.nodes.reshape(-1)[positions], terms)

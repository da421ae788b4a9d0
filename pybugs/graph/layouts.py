"""Arguments that lay a node out: maps and coordinates, the field that a prediction continues, and group labels."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, store
from pybugs.algebra.graph import spans
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.dag import Plate
from pybugs.graph.forms import stochastic_cells
from pybugs.graph.lanes import Lanes, Uneven, of_rows
from pybugs.graph.lowering import Lowering
from pybugs.graph.wording import written
from pybugs.library.distribution import Distribution
from pybugs.read.syntax import Call, Name


def _shared(value: Expr) -> Expr:
    """The one lane that all have, or else a request to take the lanes in groups."""
    if (value.offset != value.offset[0]).any():
        raise Uneven(np.unique(value.offset, axis=0, return_inverse=True)[1].reshape(-1))
    return value[:1]


def laid_out(low: Lowering, call: Call, distribution: Distribution, lanes: Lanes, value: Expr, number: int) -> Expr:
    """An argument as its plate keeps it. A continued node is its positions, until `join_predictions` has run."""
    role = list(distribution.parameters)[number]
    node = call.arguments[number]
    if role == distribution.continues:
        table, index = stochastic_cells(low, replace(call, arguments=(node,)), lanes)
        positions = table.positions(index)
        return _shared(Expr(positions.reshape(len(positions), -1)))
    if role not in distribution.fixed:
        return value
    if not np.isfinite(known := value.known()).all():
        cause = f"{role} in {call.function} must be data, or computed from data alone, and finite"
        raise ModelError(f"{cause}, but {written(node)} is not", node.place)
    return _shared(Expr(known)) if value.ndim > 1 else Expr(known)


def _joined(low: Lowering, plate: Plate, plates: list[Plate]) -> Plate:
    call = plate.statement.distribution
    number = list(plate.distribution.parameters).index(plate.distribution.continues)
    node = call.arguments[number]
    wanted = plate.parameters[number].offset[0]
    assert isinstance(node, Name)
    for source in (source for source in plates if source.variable.name == node.name):
        positions = source.positions.reshape(len(source.positions), -1)
        if positions.shape[1] == wanted.size and (lane := np.flatnonzero((positions == wanted).all(1))).size:
            try:
                distribution = plate.distribution.continuing(source.distribution)
            except ValueError as error:
                raise faults.relayed(error, node.place) from None
            own = list(plate.parameters)
            own[number] = Expr.of(low.graph, source.value[lane])
            inherited = (of_rows(value, lane) for value in source.parameters)
            return replace(plate, distribution=distribution, parameters=(*own, *inherited))
    cause = f"{call.function} needs the whole of one spatial node, and {written(node)} is not that"
    raise ModelError(cause, node.place, "Write it as it stands on the left of its own '~'.")


def join_predictions(low: Lowering, plates: list[Plate]) -> list[Plate]:
    """Give each prediction the values and the arguments of the node that it continues."""
    return [_joined(low, plate, plates) if plate.distribution.continues else plate for plate in plates]


def _labelled(low: Lowering, plate: Plate) -> Plate:
    graph, most = low.graph, plate.distribution.labels
    for name, _, size, nodes in low.choices:
        shifted = nodes[graph.op[nodes] == store.LINEAR]
        if np.isin(
            graph.arg[spans(graph.start[shifted], graph.widths(shifted))], plate.value[graph.op[plate.value] > 0]
        ).any():
            cause = f"a label from {plate.distribution.name} cannot be shifted or scaled in a subscript of {name.name}"
            raise ModelError(cause, name.place, "Use the label itself, in an array with one element for each group.")
        if np.isin(nodes[graph.op[nodes] == store.LEAF], plate.value).any():
            most = min(most, size)
    return replace(plate, distribution=plate.distribution.varied(labels=most))


def count_labels(low: Lowering, plates: list[Plate]) -> list[Plate]:
    """Tell each distribution of labels how many there are: as many as the groups that have parameters."""
    return [_labelled(low, plate) if plate.distribution.labels else plate for plate in plates]

"""Functions of a node's distribution: its density and distribution function at a point, and its replicates."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pybugs.algebra import CycleError, Expr, Graph, Nodes, exp, floor, maximum, minimum, store, where
from pybugs.errors import ModelError
from pybugs.graph.as_written import settled
from pybugs.graph.dag import UNDEFINED, Dag, Plate, Variable
from pybugs.graph.lanes import Integers, of_rows
from pybugs.graph.wording import written
from pybugs.read.syntax import Call
from pybugs.system.records import read_only


@read_only
class Query:
    """`density`, `cumulative` or `deviance` of some elements at some points. `answers` stand in for the results."""

    call: Call
    name: str
    positions: Integers
    points: Nodes
    answers: Nodes

    @staticmethod
    def needs_scalar(call: Call) -> ModelError:
        cause = f"{call.function} needs a node with a distribution of one value, not {written(call.arguments[0])}"
        return ModelError(cause, call.place)


@read_only
class Replicate:
    """Fresh unknowns with the distributions of a variable's elements: a leaf for each of some positions."""

    call: Call
    name: str
    positions: Integers
    leaves: Nodes


def _with_inputs(plate: Plate, change: Callable[[Expr], Expr]) -> Plate:
    lower, upper = (None if bound is None else change(bound) for bound in (plate.lower, plate.upper))
    return replace(plate, parameters=tuple(map(change, plate.parameters)), lower=lower, upper=upper)


def _some_lanes(plate: Plate, rows: Integers) -> Plate:
    return replace(
        _with_inputs(plate, lambda value: of_rows(value, rows)),
        positions=plate.positions[rows],
        value=plate.value[rows],
    )


def _rewritten(graph: Graph, plate: Plate, old: Nodes, new: Nodes) -> Plate:
    def change(value: Expr) -> Expr:
        return value if value.is_constant else Expr.of(graph, graph.substitute(value.nodes(graph), old, new))

    return _with_inputs(plate, change)


def _answer(function: str, plate: Plate, x: Expr) -> Expr:
    distribution, parameters = plate.distribution, plate.parameters
    lowest, highest = distribution.support(*parameters)
    lower, upper, log_total = Expr(-math.inf), Expr(math.inf), Expr(0.0)
    if plate.bounds == "T" and distribution.proper:
        lower = lower if plate.lower is None else plate.lower
        upper = upper if plate.upper is None else plate.upper
        log_total = distribution.log_mass(lower, upper, *parameters)
    above = x >= maximum(lower, lowest)
    if function == "cumulative":
        return where(above, exp(distribution.log_mass(lower, minimum(x, upper), *parameters) - log_total), 0)
    inside = above & (x <= minimum(upper, highest))
    if distribution.discrete:
        inside = inside & (floor(x) == x)
    log_density = where(inside, distribution.log_density(x, *parameters) - log_total, -math.inf)
    return exp(log_density) if function == "density" else -2 * log_density


def answer_queries(dag: Dag, queries: list[Query]) -> Dag:
    graph, stand_ins, answers = dag.graph, [], []
    for query in queries:
        for plate in (plate for plate in dag.plates if plate.variable.name == query.name):
            lane = np.full(plate.variable.nodes.size, -1)
            lane[plate.positions.reshape(-1)] = np.arange(plate.positions.size)
            asked = np.flatnonzero(lane[query.positions] >= 0)
            if not asked.size:
                continue
            if plate.distribution.ndim:
                raise Query.needs_scalar(query.call)
            lanes = _some_lanes(plate, lane[query.positions[asked]])
            try:
                with graph.as_written():
                    answer = settled(_answer(query.call.function, lanes, Expr.of(graph, query.points[asked])))
            except (NotImplementedError, ValueError):
                cause = f"{query.call.function} is not available for {plate.distribution.name}"
                raise ModelError(cause, query.call.place) from None
            stand_ins.append(query.answers[asked])
            answers.append(answer.broadcast_to(asked.shape).nodes(graph))
    old = np.concatenate(stand_ins)
    try:
        new = graph.substitute(old, old, np.concatenate(answers), linked=True)
    except CycleError as cycle:
        call = next(query.call for query in queries if cycle.leaves[0] in query.answers)
        advice = "Neither the point nor the node's parameters may be computed from the result."
        raise ModelError(f"{written(call)} is defined in terms of itself", call.place, advice) from None
    for variable in dag.variables.values():
        if variable.logical.any():
            variable.nodes[variable.logical] = graph.substitute(variable.nodes[variable.logical], old, new)
    plates = [_rewritten(graph, plate, old, new) for plate in dag.plates]
    return replace(dag, plates=plates, cut_sources=graph.substitute(dag.cut_sources, old, new))


def _copy(graph: Graph, plate: Plate, call: Call, leaves: Nodes) -> Plate | None:
    """The lanes of a plate that have any of the leaves, as the plate of a hidden variable."""
    rows = np.flatnonzero((leaves[plate.positions] != UNDEFINED).reshape(len(plate.positions), -1).any(1))
    if not rows.size:
        return None
    if not plate.distribution.can_draw:
        cause = f"{written(call)} needs a draw from {plate.distribution.name}, which cannot be drawn from"
        raise ModelError(cause, call.place, f"Give {plate.variable.name} a proper distribution from the library.")
    plate = _some_lanes(plate, rows)
    lacking = plate.positions[leaves[plate.positions] == UNDEFINED]
    leaves[lacking] = graph.leaves(lacking.size)
    graph.whole[leaves[plate.positions]] = store.WHOLE if plate.distribution.discrete else store.NOT_WHOLE
    nodes = leaves.reshape(plate.variable.nodes.shape)
    hidden = Variable(f"{call.function}({plate.variable.name})", nodes, nodes != UNDEFINED, np.zeros(nodes.shape, bool))
    plate = replace(plate, variable=hidden, value=leaves[plate.positions])
    # Censoring is something observed about the original, which says nothing about a replicate.
    return plate if plate.bounds == "T" else replace(plate, bounds=None, lower=None, upper=None)


def replicate_plates(dag: Dag, replicate: Replicate) -> list[Plate]:
    """The hidden plates behind a replicate. The `prior` kinds first redraw the node's unobserved parents."""
    graph, call = dag.graph, replicate.call
    fresh = np.full(dag.variables[replicate.name].nodes.size, UNDEFINED, np.int32)
    fresh[replicate.positions] = replicate.leaves
    own = (_copy(graph, plate, call, fresh) for plate in dag.plates if plate.variable.name == replicate.name)
    copies = [plate for plate in own if plate is not None]
    if "prior" not in call.function:
        return copies
    inputs = [value for p in copies for value in (*p.parameters, p.lower, p.upper) if value is not None]
    parents = graph.leaves_of(np.concatenate([np.empty(0), *(value.nodes(graph).reshape(-1) for value in inputs)]))
    redrawn, old, new = [], [], []
    for plate in dag.plates:
        if (wanted := plate.positions[np.isin(plate.value, parents)]).size:
            leaves = np.full(plate.variable.nodes.size, UNDEFINED, np.int32)
            leaves[wanted] = graph.leaves(wanted.size)
            redrawn.append(_copy(graph, plate, call, leaves))
            old.append(plate.variable.nodes.reshape(-1)[wanted])
            new.append(leaves[wanted])
    if not redrawn:
        return copies
    plates = [plate for plate in redrawn if plate is not None] + copies
    return [_rewritten(graph, plate, np.concatenate(old), np.concatenate(new)) for plate in plates]

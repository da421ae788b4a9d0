"""The values of a JAGS `data` block: its formulas worked out, and one draw of each of its unobserved nodes."""

import math

import numpy as np

from pybugs.algebra import CycleError, Expr, store
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.dag import UNDEFINED, Dag, Plate
from pybugs.graph.lowering import Lowering
from pybugs.graph.wording import first_of
from pybugs.read.syntax import Datum, Values


def computed_data(dag: Dag, low: Lowering, seed: int | None) -> Values:
    graph, data = dag.graph, {}
    roots = np.concatenate([np.empty(0, np.int32), *(v.nodes[v.nodes != UNDEFINED] for v in dag.variables.values())])
    flat = _simulate(dag, roots, seed) if graph.op[roots].any() else graph.lo[roots]
    for name, variable in dag.variables.items():
        defined = variable.nodes != UNDEFINED
        values = np.full(variable.nodes.shape, math.nan)
        values[defined], flat = flat[: defined.sum()], flat[defined.sum() :]
        table = low.tables[name]
        # NaN would pass for a missing value.
        if (faulty := (np.isnan(values) & defined).reshape(table.shape)).any():
            raise faults.not_a_number(table, first_of(faulty), int(faulty.sum()))
        data[name] = Datum(values, table.claims[0].relation.statement.place)
    return data


def _draw(dag: Dag, plate: Plate) -> Expr:
    from pybugs.library.draws import Random

    distribution = plate.distribution
    rng = Random(dag.graph, plate.value.shape)
    try:
        if plate.bounds is None:
            return distribution.draw(rng, *plate.parameters)
        lower = Expr(-math.inf) if plate.lower is None else plate.lower
        upper = Expr(math.inf) if plate.upper is None else plate.upper
        return distribution.draw_between(rng, lower, upper, *plate.parameters)
    except (NotImplementedError, ValueError):
        cause = f"a data block cannot draw {plate.variable.name} from {distribution.name}"
        raise ModelError(cause, plate.statement.place, "Give its values in the data.") from None


def _simulate(dag: Dag, roots: np.ndarray, seed: int | None) -> np.ndarray:
    from pybugs.engine.evaluator import Evaluator

    graph = dag.graph
    old = [dag.cut_leaves]
    new = [dag.cut_sources]
    rules = []
    for plate in dag.plates:
        unknown = graph.op[plate.value] == store.LEAF
        if not unknown.any():
            continue
        if (unknown != unknown.any(tuple(range(1, unknown.ndim)), keepdims=True)).any():
            cause = f"a data block cannot draw the missing part of {plate.variable.name}"
            raise ModelError(cause, plate.statement.place, "Move the statement to the model.")
        old.append(plate.value[unknown])
        new.append(_draw(dag, plate).broadcast_to(unknown.shape).nodes(graph)[unknown])
        domains = zip(plate.distribution.parameters.items(), plate.parameters, strict=True)
        rules += [(plate, f"{role} must be {domain.rule}", domain.holds(value)) for (role, domain), value in domains]
        rules += [(plate, rule, holds) for rule, holds in plate.distribution.conditions(*plate.parameters)]
    wanted = [roots, *(holds.nodes(graph).reshape(-1) for _, _, holds in rules)]
    try:
        nodes = graph.substitute(np.concatenate(wanted), np.concatenate(old), np.concatenate(new), linked=True)
    except CycleError as cycle:
        plate = next(plate for plate in dag.plates if np.isin(plate.value, cycle.leaves).any())
        raise ModelError(f"{plate.variable.name} is defined in terms of itself", plate.statement.place) from None
    # The extra word keeps this stream apart from those of the chains.
    stream = np.random.SeedSequence(None if seed is None else [seed, 1])
    values, *checks = np.split(Evaluator(graph, nodes, seed=stream)(), np.cumsum([part.size for part in wanted]))
    for (plate, rule, _), holds in zip(rules, checks, strict=False):
        if not (holds == 1).all():
            cause = f"{plate.variable.name} cannot be drawn: in {plate.distribution.name}, {rule}"
            raise ModelError(cause, plate.statement.distribution.place)
    return values

"""A user's expression as nodes of a posterior's graph, as if it had been one more statement of the model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes
from pybugs.errors import ModelError, UsageError
from pybugs.graph.dag import UNDEFINED, Dag, Plate, Variable
from pybugs.graph.dummies import SOLVERS
from pybugs.graph.lanes import OUTSIDE_LOOPS
from pybugs.graph.lowering import Lowering
from pybugs.graph.outline import walk
from pybugs.graph.predictive import Query, Replicate, answer_queries, replicate_plates
from pybugs.graph.table import Table
from pybugs.graph.translation import translated
from pybugs.graph.wording import listed, near_miss
from pybugs.posterior.likelihood import drawn
from pybugs.posterior.parts import Part, Role
from pybugs.posterior.target import Posterior
from pybugs.read.formulas import read_formula
from pybugs.read.syntax import Call, Datum, Expression, Logical, Name

# These read other statements of the model, or redraw its unknowns.
_ONLY_IN_MODELS = {*SOLVERS, "piecewise", "D", "F", "replicate.prior", "replicate.priorM", "prior.p.value"}


def parsed(dag: Dag, text: str, named: bool) -> Expression:
    program = read_formula(text, dag.program.dialect, named)
    taken = {name: Datum(dag.data.get(name, np.empty(0))) for name in (*dag.variables, *dag.data)}
    (statement,) = translated(program, taken).statements
    assert isinstance(statement, Logical)
    return statement.value


def _table(dag: Dag, name: Name, values: Mapping[str, Nodes]) -> Table:
    if name.name in dag.inner:
        raise UsageError(f"{name.name} has no single value, since it varies inside a solver", name.place)
    if name.name not in values and name.name not in dag.data:
        known = [*values, *dag.data]
        advice = near_miss(name.name, known).strip() or f"There are {listed(known, 12)}."
        raise UsageError(f"there is no node called {name.name}", name.place, advice)
    if name.name in dag.data and name.name not in dag.variables:
        return Table(dag.graph, name.name, Datum(dag.data[name.name]))
    table, nodes = Table(dag.graph, name.name), values[name.name]
    table.shape_as(nodes.shape)
    table.nodes, table.declared = nodes.reshape(table.shape), True
    table.ready = table.nodes != UNDEFINED
    if variable := dag.variables.get(name.name):
        table.stochastic = variable.stochastic.reshape(table.shape)
    return table


def _as_plate(posterior: Posterior, part: Part) -> Plate:
    lower, upper = part.truncation or (None, None)
    own = {"positions": part.positions, "value": part.value.nodes(posterior.graph), "parameters": part.parameters}
    return replace(part.plate, bounds="T" if part.truncation else None, lower=lower, upper=upper, **own)  # type: ignore[arg-type]


def _with_distributions(posterior: Posterior, low: Lowering, nodes: Nodes) -> Nodes:
    """Fill in what the expression asks of a node's distribution: a density, a tail or a replicate."""
    asked: list[Query | Replicate] = [*low.queries, *low.replicates]
    graph, names = posterior.graph, {each.name for each in asked}
    plates = [_as_plate(posterior, part) for part in posterior.parts if part.plate.variable.name in names]
    if not plates:
        call = asked[0].call
        raise UsageError(f"{call.function} cannot be used here", call.place, "Give it a name in the model.")
    dag = replace(posterior.dag, plates=plates, cut_sources=nodes.reshape(-1)[:0])
    if low.queries:
        result = Variable("", nodes.flatten(), np.zeros(nodes.size, bool), np.ones(nodes.size, bool))
        answer_queries(replace(dag, variables={"": result}), low.queries)
        nodes = result.nodes.reshape(nodes.shape)
    for plate in (plate for replicate in low.replicates for plate in replicate_plates(dag, replicate)):
        part = Part(plate, np.arange(len(plate.value)), Role.FORWARD, Expr.of(graph, plate.value), plate.parameters)
        between = None if plate.lower is None or plate.upper is None else (plate.lower, plate.upper)
        nodes = graph.substitute(nodes, plate.value, drawn(graph, part, between))
    return nodes


def formula_nodes(posterior: Posterior, expression: Expression, values: Mapping[str, Nodes]) -> Nodes:
    """In the expression's own shape. `values` has the nodes of the variables that it may name, beside the data."""
    dag, graph = posterior.dag, posterior.graph
    low = Lowering(dag.program.dialect)
    low.graph = graph
    for node in walk([expression]):
        if isinstance(node, Name) and node.name not in low.tables:
            low.tables[node.name] = _table(dag, node, values)
        elif isinstance(node, Call) and node.function in _ONLY_IN_MODELS:
            advice = "Give the result a name in the model, and use that name here."
            raise UsageError(f"{node.function} can only be used inside a model", node.place, advice)
    try:
        with graph.as_written(), np.errstate(all="ignore"):
            nodes = np.array(low.value(expression, OUTSIDE_LOOPS).nodes(graph)[0])
        if low.queries or low.replicates:
            nodes = _with_distributions(posterior, low, nodes)
    except ModelError as fault:
        raise UsageError(fault.cause, fault.place, fault.advice) from None
    if not nodes.size:
        raise UsageError("this expression has no elements", expression.place, "A range such as 3:1 is empty.")
    return graph.substitute(nodes, low.cut_leaves, low.cut_sources, linked=True) if low.cut_leaves.size else nodes

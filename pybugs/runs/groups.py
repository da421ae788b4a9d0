"""Groups of observations, such as a participant's or a study's, which WAIC and LOO can score as wholes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Nodes, store
from pybugs.errors import UsageError
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.graph.wording import listed, sized
from pybugs.posterior.parts import gathered
from pybugs.read.syntax import Name, Stochastic
from pybugs.results.names import element_names
from pybugs.runs.built import BuiltModel
from pybugs.runs.derived import observations
from pybugs.runs.monitors import one_quantity

_ADVICE = "Name a variable of the data with a label for each observation or each row, or a loop's counter, such as i."


class Groups(NamedTuple):
    """`totals` are the groups' log likelihoods.

    `by_element` has the number of each element's group over each flattened variable, or -1 if it is no observation.
    """

    names: list[str]
    totals: Nodes
    by_element: dict[str, NDArray[np.intp]]
    note: str


def _by_counter(dag: Dag, variable: str, counter: str) -> NDArray[Any] | None:
    """The subscript that the counter is, in every statement that gives the variable a distribution."""
    axes = {
        tuple(
            isinstance(x, Name) and (x.name, x.subscripts) == (counter, None) for x in statement.target.subscripts or ()
        )
        for statement in (relation.statement for relation in dag.relations if relation.name == variable)
        if isinstance(statement, Stochastic)
    }
    if len(axes) != 1 or True not in (marks := axes.pop()):
        return None
    return np.asarray(np.indices(dag.variables[variable].nodes.shape)[marks.index(True)] + 1)


def _known_values(model: BuiltModel, text: str) -> NDArray[np.float64]:
    graph = model.posterior.graph
    nodes = one_quantity(model.posterior, text, model.posterior.values)
    if (graph.op[nodes[nodes != UNDEFINED]] != store.CONSTANT).any():
        raise UsageError(f"groups must be fixed by the data, and {text} is not", advice=_ADVICE)
    return np.where(nodes == UNDEFINED, np.nan, graph.lo[nodes])


def _labels(model: BuiltModel, variable: str, by: Any) -> NDArray[Any] | None:
    """In the variable's shape, or None if they do not fit its first axes."""
    dag, shape = model.dag, model.dag.variables[variable].nodes.shape
    counters = {loop.counter for relation in dag.relations for loop in relation.loops}
    if isinstance(by, str) and by in counters.difference(dag.variables, dag.data):
        return _by_counter(dag, variable, by)
    try:
        labels = _known_values(model, by) if isinstance(by, str) else np.asarray(by)
    except ValueError:
        raise UsageError("the labels of groups must make a vector or an array", advice=_ADVICE) from None
    if not labels.ndim or labels.shape != shape[: labels.ndim]:
        return None
    return np.broadcast_to(labels.reshape(labels.shape + (1,) * (len(shape) - labels.ndim)), shape)


def _group_name(label: Any, observation: str) -> str:
    if label is None or str(label).lower() in ("nan", "<na>", "nat"):
        raise UsageError(f"{observation} has no group, since its label is missing")
    return f"group[{int(label) if isinstance(label, float) and label.is_integer() else label}]"


def groups_of(model: BuiltModel, by: Any, purpose: str) -> Groups:
    """`by` is labels, BUGS text that gives them, a loop's counter, or a mapping from observed variables to those."""
    observed, variables = observations(model, purpose), model.dag.variables
    each = by if isinstance(by, Mapping) else dict.fromkeys(observed, by)
    if strangers := [str(name) for name in each if name not in observed]:
        raise UsageError(f"{strangers[0]} is not observed", advice=f"The observed variables are {listed([*observed])}.")
    labels = {name: found for name in each if (found := _labels(model, name, each[name])) is not None}
    if not labels or (each is by and len(labels) < len(each)):
        misfits = [f"{name} ({sized(variables[name].nodes.shape)})" for name in each or observed if name not in labels]
        raise UsageError(f"these groups do not fit {listed(misfits)}", advice=_ADVICE)
    members: list[str] = []
    for name, own in observed.items():
        names = element_names(name, variables[name].nodes.shape, own.positions)
        members += (
            map(_group_name, labels[name].reshape(-1)[own.positions].tolist(), names) if name in labels else names
        )
    number = {group: index for index, group in enumerate(dict.fromkeys(members))}
    note = f"The observations of {listed([*labels])} are scored by group"
    if alone := [name for name in observed if name not in labels]:
        note += f", and those of {listed(alone)} one at a time"
    of = np.array([number[group] for group in members], np.intp)
    by_element, first = {name: np.full(variables[name].nodes.size, -1) for name in observed}, 0
    for name, own in observed.items():
        by_element[name][own.positions] = of[first : first + own.positions.size]
        first += own.positions.size
    graph = model.posterior.graph
    totals = Expr.of(graph, gathered(own.nodes for own in observed.values())).sum_by(of, len(number)).nodes(graph)
    return Groups(list(number), totals, by_element, note + ".")

"""Drops from the DAG the nodes that have values only inside a solver."""

from dataclasses import replace

import numpy as np

from pybugs.graph.context import Context
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.graph.dummies import SOLVERS, calls_in
from pybugs.graph.outline import names_in
from pybugs.graph.wording import written


def without_dummies(dag: Dag, low: Context) -> Dag:
    """The DAG without the nodes that depend on dummies. Nothing outside a solver may need one."""
    if not low.dummies.names:
        return dag
    graph, leaves = low.dummies.graph, np.array(list(low.dummies.names))
    inside = graph.highest(np.arange(len(graph), dtype=np.int32), leaves, 0) == 0
    for plate in dag.plates:
        values = [value for value in (*plate.parameters, plate.lower, plate.upper) if value is not None]
        nodes = np.concatenate([np.empty(0, np.int32), *(value.nodes(graph).reshape(-1) for value in values)])
        low.dummies.refuse(nodes, f"the distribution of {written(plate.statement.target)}", plate.statement.place)
    for query in low.queries:
        low.dummies.refuse(query.points, written(query.call), query.call.place)
    for relation in dag.relations if inside[dag.cut_sources].any() else ():
        for call in calls_in(relation, ("cut",)):
            low.dummies.refuse(low.value(call.arguments[0], low.lanes(relation.loops)).nodes(graph), "cut", call.place)
    _check_results(dag, low)
    hidden = {f"{head}({name})" for name, head in low.dummies.heads.items()}
    variables = {}
    for name, variable in dag.variables.items():
        gone = (variable.nodes != UNDEFINED) & inside[variable.nodes]
        if not gone.any() and name not in hidden:
            variables[name] = variable
        elif name not in hidden and (nodes := np.where(gone, np.int32(UNDEFINED), variable.nodes)).max() >= 0:
            variables[name] = replace(variable, nodes=nodes, logical=variable.logical & ~gone)
    return replace(dag, variables=variables, inner=frozenset(dag.variables.keys() - variables.keys()))


def _check_results(dag: Dag, low: Context) -> None:
    """A solver's result may depend on a dummy only if it serves another solver's formulas."""
    calls = {relation: calls_in(relation, SOLVERS) for relation in dag.relations}
    serving = {*low.dummies.heads, *names_in(c for own in calls.values() for c in own if c.function == "ode.block")}
    while more := {p for r in dag.relations if r.name in serving for p in r.parents} - serving:
        serving |= more
    for relation in dag.relations:
        if calls[relation] and relation.name not in serving and relation.name in dag.variables:
            for claim in low.tables[relation.name].claims:
                if claim.relation.statement is relation.statement:
                    nodes = low.tables[relation.name].as_nodes()[claim.index]
                    low.dummies.refuse(nodes, written(relation.statement.target), calls[relation][0].place)

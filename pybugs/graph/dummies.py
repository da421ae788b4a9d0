"""Dummy variables: the states and time of `D(,)`, and the argument of `F()`, which have values only inside a solver.

Each is a leaf while the model is unrolled, so logical nodes may depend on it. None is left in the finished DAG.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.errors import ModelError, Place
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.graph.outline import Relation, names_in, walk
from pybugs.graph.wording import written
from pybugs.read.syntax import Call, Logical, Name, Values

if TYPE_CHECKING:
    from pybugs.graph.lowering import Lowering

NEW_DUMMY = "a dummy variable"  # the name of a special form that no model can spell
SOLVERS = ("ode", "ode.solution", "ode.block", "integral", "solution")


def formula_name(head: str, dummy: Name) -> Name:
    """The hidden variable that holds the right-hand sides of `D(dummy, t)` or `F(dummy)`."""
    return replace(dummy, name=f"{head}({dummy.name})")


def calls_in(relation: Relation, functions: Iterable[str]) -> list[Call]:
    statement = relation.statement
    parts = walk([statement.value if isinstance(statement, Logical) else statement.distribution])
    return [part for part in parts if isinstance(part, Call) and part.function in functions]


class Dummies:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.heads: dict[str, str] = {}  # D or F, for each variable that stands in one on the left
        self.times: dict[str, int] = {}  # t and t[i] are alike the time of whichever system is being solved
        self.names: dict[int, str] = {}  # of all the leaves
        self.pieces: dict[int, Place] = {}  # the first call of piecewise with each number of values
        self._block: int | None = None

    def new(self, name: str, count: int) -> Nodes:
        leaves = self.graph.leaves(count)
        self.names.update(dict.fromkeys(leaves.tolist(), name))
        return leaves

    @property
    def block(self) -> int:
        """The leaf for the number of the present block, from 1."""
        if self._block is None:
            self._block = int(self.new("piecewise", 1)[0])
            self.graph.whole[self._block] = store.WHOLE
        return self._block

    def time(self, name: Name) -> Expr:
        return Expr.of(self.graph, [self.times[name.name]])

    def declared(self, model: list[Relation], data: Values) -> list[Relation]:
        """The model, with two plain statements for each D or F: one makes the dummy, and one keeps the formula."""
        special = {r: s for r in model if isinstance(s := r.statement, Logical) and s.link in ("D", "F")}
        if not special:
            return model
        defined = {relation.name for relation in model if relation not in special}
        for relation, statement in special.items():
            self._enter(relation, statement, defined, data)
        rewritten = []
        for relation in model:
            dummies = [(c.function, c.arguments[0]) for c in calls_in(relation, ("D", "F")) if c.arguments]
            needs = tuple(formula_name(head, dummy).name for head, dummy in dummies if isinstance(dummy, Name))
            if relation in special:
                plain = replace(special[relation], link=None, wrt=None)
                maker = replace(plain, value=Call(plain.place, NEW_DUMMY, (plain.target,)))
                rewritten.append(replace(relation, statement=maker, parents=()))
                target = formula_name(self.heads[relation.name], plain.target)
                relation = replace(relation, statement=replace(plain, target=target))
            rewritten.append(replace(relation, parents=relation.parents + needs) if needs else relation)
        return rewritten

    def _enter(self, relation: Relation, statement: Logical, defined: set[str], data: Values) -> None:
        head, target, time = str(statement.link), statement.target, statement.wrt
        roles = [(target, "a state of a differential equation" if time else "the argument of F")]
        roles += [(time, "the time of a differential equation")] if time else []
        for name, role in roles:
            if name.name in data:
                clash = "it is also in the data"
            elif any(loop.counter == name.name for loop in relation.loops):
                clash = "it is also the counter of a loop around this statement"
            elif name.name in defined or (
                name.name in (*self.heads, target.name)
                if name is time
                else name.name in self.times or self.heads.get(name.name, head) != head
            ):
                clash = "the model also defines it in another way"
            else:
                continue
            advice = f"The solver sets {name.name} itself. Give one of the two another name."
            raise ModelError(f"{name.name} is {role}, but {clash}", name.place, advice)
        self.heads[target.name] = head
        if time and time.name not in self.times:
            self.times[time.name] = int(self.new(time.name, 1)[0])

    def among(self, nodes: Nodes) -> list[str]:
        """The names of the dummies that the nodes depend on."""
        leaves = self.graph.leaves_of(nodes).tolist()
        return list(dict.fromkeys(self.names[leaf] for leaf in leaves if leaf in self.names))

    def refuse(self, nodes: Nodes, subject: str, place: Place) -> None:
        if names := self.among(nodes):
            raise self.stray(names[0], subject, place)

    def stray(self, name: str, subject: str, place: Place) -> ModelError:
        if self.heads.get(name) == "F":
            where, advice = "its own integral or solution", "Use the result of integral or solution in its place."
        else:
            where = "its own differential equations"
            advice = "Use the result of ode in its place, or solve the equations together, in one call."
        return ModelError(f"{subject} depends on {name}, which has a value only inside {where}", place, advice)

    def removed(self, dag: Dag, low: Lowering) -> Dag:
        """The DAG without the nodes that depend on dummies. Nothing outside a solver may need one."""
        if not self.names:
            return dag
        graph, leaves = self.graph, np.array(list(self.names))
        inside = graph.highest(np.arange(len(graph), dtype=np.int32), leaves, 0) == 0
        for plate in dag.plates:
            values = [value for value in (*plate.parameters, plate.lower, plate.upper) if value is not None]
            nodes = np.concatenate([np.empty(0, np.int32), *(value.nodes(graph).reshape(-1) for value in values)])
            self.refuse(nodes, f"the distribution of {written(plate.statement.target)}", plate.statement.place)
        for query in low.queries:
            self.refuse(query.points, written(query.call), query.call.place)
        for relation in dag.relations if inside[dag.cut_sources].any() else ():
            for call in calls_in(relation, ("cut",)):
                self.refuse(low.value(call.arguments[0], low.lanes(relation.loops)).nodes(graph), "cut", call.place)
        self._check_results(dag, low)
        hidden, variables = {f"{head}({name})" for name, head in self.heads.items()}, {}
        for name, variable in dag.variables.items():
            gone = (variable.nodes != UNDEFINED) & inside[variable.nodes]
            if not gone.any() and name not in hidden:
                variables[name] = variable
            elif name not in hidden and (nodes := np.where(gone, np.int32(UNDEFINED), variable.nodes)).max() >= 0:
                variables[name] = replace(variable, nodes=nodes, logical=variable.logical & ~gone)
        return replace(dag, variables=variables, inner=frozenset(dag.variables.keys() - variables.keys()))

    def _check_results(self, dag: Dag, low: Lowering) -> None:
        """A solver's result may depend on a dummy only if it serves another solver's formulas."""
        calls = {relation: calls_in(relation, SOLVERS) for relation in dag.relations}
        serving = {*self.heads, *names_in(c for own in calls.values() for c in own if c.function == "ode.block")}
        while more := {p for r in dag.relations if r.name in serving for p in r.parents} - serving:
            serving |= more
        for relation in dag.relations:
            if calls[relation] and relation.name not in serving and relation.name in dag.variables:
                for claim in low.tables[relation.name].claims:
                    if claim.relation.statement is relation.statement:
                        nodes = low.tables[relation.name].as_nodes()[claim.index]
                        self.refuse(nodes, written(relation.statement.target), calls[relation][0].place)

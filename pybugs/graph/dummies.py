"""Dummy variables: the states and time of `D(,)`, and the argument of `F()`, which have values only inside a solver.

Each is a leaf while the model is unrolled, so logical nodes may depend on it. None is left in the finished DAG.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.errors import ModelError, Place
from pybugs.graph.outline import Relation, walk
from pybugs.read.syntax import Call, Logical, Name, Values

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
        head = str(statement.link)
        target = statement.target
        time = statement.wrt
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
            where = "its own integral or solution"
            advice = "Use the result of integral or solution in its place."
        else:
            where = "its own differential equations"
            advice = "Use the result of ode in its place, or solve the equations together, in one call."
        return ModelError(f"{subject} depends on {name}, which has a value only inside {where}", place, advice)

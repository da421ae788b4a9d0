"""A model with its loops unrolled: every element of every variable is a node of one expression graph."""

from dataclasses import field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes
from pybugs.errors import Place, UsageError
from pybugs.graph.outline import Relation
from pybugs.graph.selection import select
from pybugs.graph.wording import element
from pybugs.library.distribution import Distribution
from pybugs.read.syntax import Logical, Program, Stochastic
from pybugs.system.records import read_only

UNDEFINED = -1


@read_only
class Variable:
    """`nodes` has the variable's shape. An element is a constant, a leaf (unobserved), a formula, or UNDEFINED."""

    name: str
    nodes: Nodes
    stochastic: NDArray[np.bool_]
    logical: NDArray[np.bool_]

    def element(self, position: int) -> str:
        """The name, such as `b[1,2]`, of the element at a position in the flattened array."""
        return element(self.name, np.unravel_index(position, self.nodes.shape) if self.nodes.ndim else ())


@read_only
class Plate:
    """The nodes of one `~` statement that share their shapes, as lanes. A ragged statement makes several plates.

    `positions` and `value` are (lanes, ...the value's own axes): places in the flattened variable, and nodes, which
    are constants where observed and otherwise leaves. Parameters and bounds have as many lanes, or one for all.
    """

    statement: Stochastic
    distribution: Distribution
    variable: Variable
    positions: NDArray[np.intp]
    value: Nodes
    parameters: tuple[Expr, ...]
    bounds: Literal["I", "C", "T"] | None = None
    lower: Expr | None = None
    upper: Expr | None = None
    family: int = 0  # above 0, it is shared with many statements that one loop could have written


@read_only
class Dag:
    """`cut(x)` is a leaf of its own: `cut_leaves[k]` takes its value from `cut_sources[k]`.

    `variables` are those that statements define, and `data` the rest, which never become nodes. The plate of a
    replicate has a hidden variable, in neither. `relations` give each statement's loops and parents, by name.
    """

    program: Program
    graph: Graph
    variables: dict[str, Variable]
    plates: list[Plate]
    cut_leaves: Nodes = field(default_factory=lambda: np.empty(0, np.int32))
    cut_sources: Nodes = field(default_factory=lambda: np.empty(0, np.int32))
    data: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    inner: frozenset[str] = frozenset()  # variables that have values only inside a solver
    forks: frozenset[Place] = frozenset()  # calls of functions that another dialect could give other values

    @cached_property
    def formulas(self) -> dict[str, list[Logical]]:
        """The `<-` statements of each variable that has any."""
        found: dict[str, list[Logical]] = {}
        for relation in self.relations:
            if isinstance(relation.statement, Logical):
                found.setdefault(relation.name, []).append(relation.statement)
        return found

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {name: variable.nodes.shape for name, variable in self.variables.items()}
        return shapes | {name: values.shape for name, values in self.data.items()}

    def select(self, text: str) -> tuple[Variable, NDArray[np.intp]]:
        """The variable that a monitor names, and the flat positions of the defined elements that it picks."""
        if text.partition("[")[0].strip() in self.inner:
            advice = "Monitor the result of ode, integral or solution, or a node computed from it."
            raise UsageError(f"{text} has no single value, since it varies inside a solver", advice=advice)
        name, positions = select(text, self._shapes)
        variable = self.variables.get(name)
        if variable is None:
            values, neither = self.data[name], np.zeros(self.data[name].shape, bool)
            nodes = np.where(np.isnan(values), np.int32(UNDEFINED), self.graph.constants(values))
            variable = Variable(name, nodes, neither, neither)
        positions = positions.reshape(-1)
        positions = positions[variable.nodes.reshape(-1)[positions] != UNDEFINED]
        if not positions.size:
            raise UsageError(f"the model does not define {text}")
        return variable, positions

"""The special forms that run a solver: `ode`, `ode.block`, `integral` and `solution`, with `piecewise`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Nodes, concatenate, lookup, store
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.extraction import solved
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.context import Context
from pybugs.graph.dummies import NEW_DUMMY, formula_name
from pybugs.graph.lanes import Lanes
from pybugs.graph.subscripts import subscript, subscripts
from pybugs.graph.table import NotYet
from pybugs.graph.wording import check_size, counted, first_of, number, sized, when, written
from pybugs.library.solvers.ode import MOST_STEPS, system_solver
from pybugs.library.solvers.quadrature import INTEGRAL
from pybugs.library.solvers.roots import ROOT
from pybugs.read.syntax import Call, Expression, Name

USAGE = {
    "ode": "init[], grid[], D(C[], t), origin, tol",
    "ode.solution": "init[], grid[], D(C[], t), origin, tol",
    "ode.block": "inits[,], grid[], D(C[], t), origins[], tol",
    "integral": "F(x), lower, upper, tol",
    "solution": "F(x), lower, upper, tol",
    "piecewise": "values[]",
}
FAILURES = {
    "integral": "Check that the function is finite between the limits, and that its integral is.",
    "solution": "The function must be continuous between the two ends, and have opposite signs at them.",
    "ode": f"Check that the rates and the solution stay finite, and that {MOST_STEPS:,} steps can be enough.",
}


class _Use:
    """One call, in some lanes."""

    def __init__(self, low: Context, call: Call, lanes: Lanes) -> None:
        self.low = low
        self.call = call
        self.lanes = lanes
        self.graph = low.graph
        self.dummies = low.dummies
        self.usage = f"Write {call.function}({USAGE[call.function]})."
        if len(call.arguments) != (count := USAGE[call.function].replace("D(C[], t)", "D").count(", ") + 1):
            cause = f"{call.function} takes {counted(count, 'argument')}, not {len(call.arguments)}"
            raise ModelError(cause, call.place, self.usage)

    def _vector(self, node: Expression) -> Expr:
        value = self.low.value(node, self.lanes)
        if sum(size > 1 for size in value.shape[1:]) > 1:
            cause = f"{written(node)} is {sized(value.shape[1:])}, but {self.call.function} needs a vector here"
            raise ModelError(cause, node.place, self.usage)
        return value.reshape(value.shape[0], -1)

    def _require(self, node: Expression, value: Expr, faulty: NDArray[np.bool_], rule: str) -> None:
        if faulty.any():
            at = first_of(faulty)
            shown = number(np.broadcast_to(value.known(), faulty.shape)[at])
            subject = written(node, self.lanes.at(at[0]))
            cause = rule if subject == shown else f"{rule}, but {subject} has the value {shown}"
            raise ModelError(cause, node.place)

    def _tolerances(self, most: int) -> Expr:
        node = self.call.arguments[-1]
        value = self._vector(node)
        if value.shape[1] > most:
            raise faults.not_single(node, value.shape[1:], "the tolerance")
        known = value.known()
        self._require(node, value, (known[:, :1] <= 0) | (known < 0), "the tolerance must be positive")
        return value

    def _settled(self, nodes: Nodes) -> Nodes:
        """A stand-in may hide a dependence on the dummies."""
        if self.low.awaits(nodes):
            cause = f"the formulas of this {self.call.function} are defined in terms of its own result"
            raise NotYet(ModelError(cause, self.call.place, "Write them in terms of the variables inside D or F."))
        return nodes

    def _formulas(self, node: Expression, head: str) -> tuple[Nodes, Nodes]:
        """The dummies that D or F names, and their formulas, with a row for each lane."""
        parts = node.arguments if isinstance(node, Call) and node.function == head else ()
        dummy = parts[0] if len(parts) == 1 + (head == "D") and isinstance(parts[-1], Name) else None
        if not isinstance(dummy, Name):
            raise ModelError(
                f"{self.call.function} needs {head}(...) here, not {written(node)}", node.place, self.usage
            )
        if self.dummies.heads.get(dummy.name) != head or (head == "D" and _name(parts[1]) not in self.dummies.times):
            advice = f"Put {head}(...) <- ... in the model, with the same names inside the brackets."
            raise ModelError(f"no statement defines {written(node)}", node.place, advice)
        subscripts(self.low, dummy, self.low.table(dummy), self.lanes, f"a subscript in {head}")
        values = (self.low.value(name, self.lanes) for name in (dummy, formula_name(head, dummy)))
        leaves, formulas = (self._settled(value.nodes(self.graph).reshape(value.shape[0], -1)) for value in values)
        if (np.diff(np.sort(leaves)) == 0).any():
            raise ModelError(f"{written(dummy)} names one state twice", dummy.place)
        return leaves, formulas

    def _result(self, nodes: Nodes, advice: str) -> Expr:
        """Lanes that depend on no unknown are solved now."""
        graph = self.graph
        if (fixed := ~graph.depends(nodes[:, 0], graph.leaves_of(nodes[:, 0]))).any():
            values = Evaluator(graph, nodes[fixed])()
            if (failed := np.isnan(values).any(1)).any():
                lane = when(self.lanes.at(np.flatnonzero(fixed)[failed][0]))
                raise ModelError(f"{self.call.function} finds no answer{lane}", self.call.place, advice)
            nodes[fixed] = graph.constants(values)
        return Expr.of(graph, nodes)

    def _side_by_side(self, *parts: Expr) -> Nodes:
        count = max(part.shape[0] for part in parts)
        return concatenate([part.broadcast_to((count, part.shape[1])) for part in parts]).nodes(self.graph)

    def scalar(self) -> Expr:
        function, (formula, *ends, _) = self.call.function, self.call.arguments
        leaves, formulas = self._formulas(formula, "F")
        if leaves.shape[1] > 1:
            raise faults.not_single(formula, leaves.shape[1:], f"the function in {function}")
        limits = [self.low.scalar(end, self.lanes, f"a limit of {function}")[:, None] for end in ends]
        given = self._side_by_side(*limits, self._tolerances(1))
        # A leaf that nothing uses fills the place of the block, which belongs to any system around this call.
        variables = np.hstack([leaves, np.broadcast_to(self.graph.leaves(1), leaves.shape)])
        solver = INTEGRAL if function == "integral" else ROOT
        nodes = solved(self.graph, solver, variables, formulas, formulas[:, :0], given, 1)
        return self._result(nodes, FAILURES[function])[:, 0]

    def _inits(self, node: Expression, size: int, blocks: int) -> Nodes:
        """The first state, and then each block's jumps. A jump that nothing defines is 0."""
        low, graph = self.low, self.graph
        if blocks > 1 and isinstance(node, Name) and node.subscripts and not (table := low.table(node)).unplaced:
            index: Any = tuple(part - 1 for part in subscripts(low, node, table, self.lanes, "a subscript of inits"))
            blank, value = ~table.defined(index), table.read(index)
            if (faulty := blank & (np.arange(blank[0].size) < size).reshape(blank.shape[1:])).any():
                raise faults.undefined(node, table, index, faulty, self.lanes)
            nodes = np.where(blank, np.int32(store.ZERO), value.nodes(graph))
        else:
            nodes = low.value(node, self.lanes).nodes(graph)
        shape = nodes.shape[1:]
        rows, spare = divmod(math.prod(shape), size)
        if spare or rows > blocks or (rows > 1 and len(shape) > 1 and size not in (1, shape[-1])):
            origins = f" and {counted(blocks, 'origin')}" if self.call.function == "ode.block" else ""
            cause = f"{written(node)} is {sized(shape)}, but the system has {counted(size, 'equation')}{origins}"
            advice = "Give a column for each equation, and at most a row for each origin."
            raise ModelError(cause, node.place, advice if origins else "Give one starting value for each equation.")
        return nodes.reshape(len(nodes), -1)

    def _check_pieces(self, nodes: Nodes, blocks: int) -> None:
        graph = self.graph
        cone = graph.cone(nodes)
        choices = cone[graph.op[cone] == store.LOOKUP]
        counts = graph.widths(graph.argument(choices[graph.argument(choices, 0) == self.dummies.block], 1))
        for count in counts[counts != blocks].tolist():
            cause = f"piecewise has {counted(count, 'value')}, but the {self.call.function} on line "
            cause += f"{self.call.place.line} has {counted(blocks, 'origin')}"
            raise ModelError(cause, self.dummies.pieces[count], "Give one value for each origin of ode.block.")

    def system(self) -> Expr:
        graph, dummies, (init, times, rates, start, _) = self.graph, self.dummies, self.call.arguments
        states, formulas = self._formulas(rates, "D")
        grid, size = self._vector(times), states.shape[1]
        if self.call.function == "ode.block":
            origins = self._vector(start)
        else:
            origins = self.low.scalar(start, self.lanes, "the origin")[:, None]
        blocks, count = origins.shape[1], grid.shape[1]
        check_size(float(self.lanes.count) * count * size, "this solution", self.call.place)
        self._require(start, origins[:, 1:], np.diff(origins.known()) < 0, "the origins must be in increasing order")
        self._require(times, grid, grid.known() < origins.known()[:, :1], "no time may come before the origin")
        inits = self._inits(init, size, blocks)
        jumps = self._settled(inits[:, size:])
        self._check_pieces(np.append(formulas, jumps), blocks)
        # The solver starts again whenever a time is earlier than the last, so known times are put in order.
        order = np.argsort(grid.known(), kind="stable") if grid.is_constant else np.indices(grid.shape)[1]
        grid = grid.rearranged(lambda array: np.take_along_axis(array, order, 1))
        tolerances = self._tolerances(2)
        sizes = Expr([[0, blocks, count][tolerances.shape[1] - 1 :]])
        given = self._side_by_side(tolerances, sizes, Expr.of(graph, inits[:, :size]), origins, grid)
        assert isinstance(rates, Call)
        clock = np.broadcast_to([dummies.times[_name(rates.arguments[1])], dummies.block], (len(states), 2))
        variables = np.hstack([clock, states]).astype(np.int32)
        nodes = solved(graph, system_solver(size, count + blocks), variables, formulas, jumps, given, count * size)
        for name in dummies.among(nodes[:, 0]):
            if dummies.heads.get(name) != "F":
                subject = f"this {self.call.function}"
                advice = f"Check that {written(rates)} covers every state in the rates, and that only rates use them."
                cause = f"{subject} depends on a value of {name} that it does not solve for"
                raise ModelError(cause, self.call.place, advice)
        places = np.argsort(order)[:, :, None]
        result = self._result(nodes, FAILURES["ode"]).reshape(-1, count, size)
        return result.rearranged(lambda array: np.take_along_axis(array, places, 1))

    def piecewise(self) -> Expr:
        values = self._vector(self.call.arguments[0])
        self.dummies.pieces.setdefault(values.shape[1], self.call.place)
        return lookup(Expr.of(self.graph, [self.dummies.block]), values)


def _name(node: Expression) -> str:
    return node.name if isinstance(node, Name) else ""


def _new_dummy(low: Context, target: Name, lanes: Lanes) -> Expr:
    shape = [lanes.count]
    for node in target.subscripts or ():
        if node is None:
            raise faults.size_unknown(target)
        shape += subscript(low, node, lanes, "a subscript on the left").shape[1:]
    return Expr.of(low.graph, low.dummies.new(target.name, math.prod(shape)).reshape(shape))


def lower_functional(low: Context, call: Call, lanes: Lanes) -> Expr:
    if call.function == NEW_DUMMY:
        assert isinstance(call.arguments[0], Name)
        return _new_dummy(low, call.arguments[0], lanes)
    if call.function in ("D", "F"):
        users = "ode and ode.block" if call.function == "D" else "integral and solution"
        cause = f"{call.function}(...) may stand only on the left of '<-', and as an argument of {users}"
        raise ModelError(cause, call.place, f"If {call.function} is an array, write its subscripts in square brackets.")
    use = _Use(low, call, lanes)
    return use.piecewise() if call.function == "piecewise" else use.system() if "ode" in call.function else use.scalar()

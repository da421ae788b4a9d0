"""Lifts formulas out of the graph into subroutines, and makes the nodes that run a solver on them.

Whatever does not depend on the solver's variables stays in the graph, as an argument of the new node. So do the
constants, which lets lanes that differ only in their data share one subroutine.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.algebra.calculus import linear_parts
from pybugs.algebra.graph import Operations, as_nodes, spans
from pybugs.engine import pulses
from pybugs.engine.subroutines import (
    EDGE,
    EDGE_CELLS,
    END,
    INSIDE,
    ONE_SIDE,
    QUOTIENT,
    SHARE,
    SOLVE,
    SUM,
    TIME,
    directory_of,
)
from pybugs.native.jit import Kernel

NUMBER = -1  # in place of a node, for a register that starts with a plain number
TIME_ONLY, STATE_TOO = range(2)
WORD_COST = 0.4
KINKS = (store.MINIMUM, store.MAXIMUM, store.ABS)


@dataclass(frozen=True)
class Solver:
    """`room` is what the kernel needs after the registers, and `calls` is roughly how often it runs the code."""

    kernel: Kernel
    room: int
    calls: float


class _Formulas:
    """The nodes that depend on any lane's variables, as Python lists, which are quicker to walk than arrays."""

    def __init__(self, graph: Graph, roots: Nodes, variables: Nodes) -> None:
        self.graph, cone = graph, graph.cone(roots)
        labels = np.where(np.arange(variables.shape[1]) < 2, TIME_ONLY, STATE_TOO)
        label = graph.highest(cone, variables, np.tile(labels, len(variables)))
        nodes = cone[(label[cone] >= 0) & (graph.op[cone] != store.LEAF)]
        widths = graph.widths(nodes)
        edges, ends = spans(graph.start[nodes], widths), np.cumsum(widths).tolist()
        args, weights = graph.arg[edges].tolist(), graph.weight[edges].tolist()
        rows = zip(nodes.tolist(), graph.op[nodes].tolist(), [0, *ends], ends, strict=False)
        self.steps = {node: (op, args[first:end], weights[first:end]) for node, op, first, end in rows}
        self.varies = label >= 0
        self.timed = set(nodes[label[nodes] == TIME_ONLY].tolist())

    def factors(self, node: int) -> list[int]:
        op, args, _ = self.steps.get(node, (store.LEAF, [], []))
        return args if op == store.MULTIPLY else args * 2 if op == store.SQUARE else [store.ONE, node]

    def is_shifted_state(self, node: int) -> bool:
        """As Km + C is. A solution cannot cross the pole of C / (Km + C), but with a small Km a step could."""
        waiting, seen, shifted = [node], {node}, False
        while waiting:
            op, args, _ = self.steps.get(waiting.pop(), (store.LEAF, [], []))
            inner = [arg for arg in args if self.varies[arg]]
            scaled = len(inner) == 1 and (op == store.MULTIPLY or (op == store.DIVIDE and inner[0] == args[0]))
            if not (scaled or op in (store.LEAF, store.LINEAR)):
                return False
            shifted |= op == store.LINEAR and len(inner) < len(args)
            waiting += set(inner) - seen
            seen.update(inner)
        return shifted and node not in self.timed

    def role(self, node: int) -> int:
        """In a survey. A product with a switch or a fixed number bends no more than its other factor."""
        op, args, _ = self.steps[node]
        if op in (store.LINEAR, store.PACK, store.LOOKUP, store.WHERE):
            return pulses.STRAIGHT
        if Operations.flat[op] or op in (store.MINIMUM, store.MAXIMUM):
            return pulses.SHARP
        factors = args if op == store.MULTIPLY else args[1:] if op == store.DIVIDE else []
        if any(Operations.flat[self.graph.op[arg]] or not self.varies[arg] for arg in factors):
            return pulses.STRAIGHT
        return pulses.PERIODIC if Operations.primitives[op].periodic else pulses.CURVED

    def needed(self, roots: Iterable[int]) -> list[int]:
        """In order. Products that are only terms of sums are left to the sums."""
        found, waiting = set(), list(roots)
        while waiting:
            if (node := waiting.pop()) in self.steps and node not in found:
                found.add(node)
                op, args, _ = self.steps[node]
                waiting += [factor for arg in args for factor in self.factors(arg)] if op == store.LINEAR else args
        return sorted(found)


class _Assembler:
    """One lane's code. `nodes` and `numbers` say what each register holds at the start."""

    def __init__(self, formulas: _Formulas, variables: list[int]) -> None:
        self.formulas, self.graph = formulas, formulas.graph
        self.nodes, self.numbers = [NUMBER] * len(variables), [0.0] * len(variables)
        self.variables, self.register = set(variables), {node: k for k, node in enumerate(variables)}
        self.words: dict[int, list[int]] = {}
        self.edges: list[int] = []
        self.cost = 0.0

    def _new(self, number: float = 0.0, node: int = NUMBER) -> int:
        self.nodes.append(node)
        self.numbers.append(number)
        return len(self.nodes) - 1

    def _reserve(self, size: int) -> int:
        self.nodes += [NUMBER] * size
        self.numbers += [0.0] * size
        return len(self.nodes) - size

    def _vector(self, elements: list[int]) -> tuple[int, list[int]]:
        """The register that points at a new vector, and the code that copies in the elements that vary."""
        pointer, words = self._new(len(self.nodes) + 2), []
        self._new(len(elements))
        first = self._reserve(len(elements))
        for register, node in enumerate(elements, first):
            if node in self.formulas.steps or node in self.variables:
                words += self._sum(register, [node], [1.0])
            else:
                self.nodes[register] = node
        return pointer, words

    def place(self, node: int) -> int:
        if node not in self.register:
            graph = self.graph
            if graph.op[node] == store.PACK:
                self.register[node] = self._vector(graph.arg[graph.start[node] : graph.start[node + 1]].tolist())[0]
            else:
                self.register[node] = self._new(node=node)
        return self.register[node]

    def _sum(self, target: int, terms: list[int], weights: list[float], opened: bool = False) -> list[int]:
        words = [SUM, target, len(terms)]
        for term, weight in zip(terms, weights, strict=True):
            words += self._new(weight), *map(self.place, self.formulas.factors(term) if opened else (store.ONE, term))
        return words

    def _call(self, op: int, target: int, operands: list[int]) -> list[int]:
        primitive = Operations.primitives[op]
        self.cost += 4 + 4 * primitive.cost if primitive.vectorises else 4 + primitive.cost
        return [primitive.kernel.address, len(operands) + 4, 1, target, *operands]

    def _guarded(self, op: int, target: int, operands: list[int]) -> list[int]:
        """A root, power or log of something that depends on a system's state."""
        self.edges.append(edge := self._reserve(EDGE_CELLS))
        words = [EDGE, edge, operands[0], op != store.LOG, *self._call(op, target, [edge + INSIDE, *operands[1:]])]
        return words if op == store.LOG else [*words, SUM, target, 1, self.place(store.ONE), target, edge + SHARE]

    def _instruction(self, node: int) -> tuple[int, list[int]]:
        op, args, weights = self.formulas.steps[node]
        if op == store.PACK:
            return self._vector(args)
        if op in (store.LINEAR, store.MULTIPLY, store.SQUARE):
            terms, scales = (args, weights) if op == store.LINEAR else ([node], [1.0])
            return (target := self._new()), self._sum(target, terms, scales, opened=True)
        primitive = Operations.primitives[op]
        operands = [self.place(arg) for arg in args[: len(primitive.operands)]]
        target = self._vector([NUMBER] * int(self.graph.lo[args[-1]]))[0] if primitive.fills else self._new()
        if op == store.DIVIDE and self.formulas.is_shifted_state(args[1]):
            side = self._reserve(2)
            return target, [ONE_SIDE, side, operands[1], QUOTIENT, target, operands[0], side]
        if op == store.DIVIDE:
            return target, [QUOTIENT, target, *operands]
        fractional = op == store.POWER and self.graph.whole[args[1]] != store.WHOLE and self.formulas.varies[args[0]]
        if (fractional or op in (store.SQRT, store.LOG)) and node not in self.formulas.timed:
            return target, self._guarded(op, target, operands)
        if primitive.link:
            link = primitive.link(self.graph, as_nodes(node), self._reserve)
            operands += link.words[:-1].tolist()
            self.cost += link.cost
        return target, self._call(op, target, operands)

    def code(self, roots: list[int]) -> list[int]:
        words = []
        for node in self.formulas.needed(roots):
            if node not in self.words:
                self.register[node], self.words[node] = self._instruction(node)
            words += self.words[node]
        return words

    def piece(self, roots: list[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (*self.code(roots), END), tuple(map(self.place, roots))

    def regime(self) -> tuple[tuple[int, ...], int]:
        """A sum of the switches that depend on time alone, with weights that cannot cancel."""
        steps = self.formulas.steps
        timed = [node for node in self.words if node in self.formulas.timed and steps[node][0] > store.PACK]
        flat = [node for node in timed if (p := Operations.primitives[steps[node][0]]).flat and not p.fills]
        kinks = [[*steps[node][1], store.ZERO][:2] for node in timed if steps[node][0] in KINKS]
        if not (flat or kinks):
            return (END,), 0
        words, switches = self.code(flat + [arg for pair in kinks for arg in pair]), list(map(self.place, flat))
        for pair in kinks:
            switches.append(self._new())
            words += self._call(store.LESS, switches[-1], list(map(self.place, pair)))
        words += SUM, (target := self._new()), len(switches)
        for k, switch in enumerate(switches):
            words += self._new(1 / (k + math.pi)), self.place(store.ONE), switch
        return (*words, END), target

    def surveyed(self, roots: list[int], time: int) -> tuple[tuple[int, ...], tuple[int, ...], int]:
        """The code and the parts for a survey, and its own cells. Switches on straight lines need none."""
        formulas, graph = self.formulas, self.graph
        used = formulas.needed(roots)
        opened = (arg for node in used for arg in formulas.steps[node][1])
        roles = {node: formulas.role(node) for node in sorted(formulas.timed.intersection([*used, *opened]))}
        if all(role == pulses.STRAIGHT or Operations.flat[graph.op[node]] for node, role in roles.items()):
            return (END,), (END,), 0
        code, cells = self.code(list(roles)), {node: self._reserve(pulses.CELL_COUNT) for node in (time, *roles)}
        parts = [pulses.BY_ENDS, pulses.STRAIGHT, TIME, cells[time], 0]
        for node, role in roles.items():
            op, args, weights = formulas.steps[node]
            if op == store.LINEAR:
                method = pulses.BY_TERMS
            elif Operations.treatment[op] == store.FOLDS and len(args) <= pulses.MOST_OPERANDS:
                method = Operations.primitives[op].kernel.address
            else:
                method, args = pulses.BY_ENDS, []
            parts += method, role, self.register[node], cells[node], len(args)
            for arg, weight in zip(args, weights, strict=False):
                ends = (
                    (cells[arg] + pulses.LEAST, cells[arg] + pulses.GREATEST) if arg in cells else [self.place(arg)] * 2
                )
                parts += *ends, self._new(weight) if op == store.LINEAR else 0
        return (*code, END), (*parts, END), self._reserve(pulses.SURVEY_CELLS)


def _collected(graph: Graph, roots: Nodes, variables: Nodes) -> Nodes:
    """The roots as sums of coefficients times what varies, if that is no longer. Coefficients are computed once."""
    cone = graph.cone(roots)
    edges = graph.widths(cone[graph.highest(cone, variables, 0)[cone] == 0]).sum()
    parts = linear_parts(graph, roots, variables, offsets=True)
    if not 0 < parts.atoms.size <= edges + roots.size:
        return roots
    terms = parts.coefficients * Expr.of(graph, parts.atoms)
    return terms.sum_by(parts.rows, roots.size).nodes(graph).reshape(roots.shape)


def solved(
    graph: Graph, solver: Solver, variables: Nodes, formulas: Nodes, jumps: Nodes, given: Nodes, size: int
) -> Nodes:
    """The solver's results, (lanes, size). Each array has a row for each lane, or one for all.

    `variables` are the leaves for the time, the block and the states.
    """
    count = max(len(variables), len(formulas), len(jumps))
    with graph.as_written(False):
        arrays = variables, _collected(graph, graph.relax(formulas), variables), graph.relax(jumps)
    variables, formulas, jumps = (np.broadcast_to(a, (count, a.shape[1])) for a in arrays)
    steps, directory = _Formulas(graph, np.hstack([formulas, jumps]), variables), directory_of(graph)
    numbers, starts, nodes, values = [], [0], [], []
    for own, results, changes in zip(variables.tolist(), formulas.tolist(), jumps.tolist(), strict=True):
        lane = _Assembler(steps, own)
        code, places = lane.piece(results)
        cost = solver.calls * (8 + 2 * len(results) + WORD_COST * len(code) + lane.cost)
        foresight = *lane.regime(), *lane.surveyed(results, own[TIME]), len(lane.edges), tuple(lane.edges)
        pieces = len(results), code, places, len(changes), *lane.piece(changes), *foresight
        registers = len(lane.nodes)
        numbers.append(directory.number((solver.kernel.address, registers, *pieces), registers + solver.room, cost))
        nodes += lane.nodes
        values += lane.numbers
        starts.append(len(nodes))
    images = graph.add(store.PACK, starts, np.where(as_nodes(nodes) == NUMBER, graph.constants(values), nodes))
    operands = graph.constants(numbers), images, graph.add_rows(store.PACK, given), graph.constants(size)
    vectors = graph.add_rows(SOLVE.op, np.stack(np.broadcast_arrays(*operands), -1))
    pairs = np.broadcast_arrays(graph.constants(np.arange(1, size + 1)), vectors[:, None])
    return graph.add_rows(store.LOOKUP, np.stack(pairs, -1))

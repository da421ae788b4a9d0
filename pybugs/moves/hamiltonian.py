"""Hamiltonian Monte Carlo for a smooth block, in the coordinates of a Gaussian approximation to it.

The Gaussian terms enter the approximation exactly, at the current variances. The others enter by their mean
curvature, learned in burn-in. The Gaussian's own dynamics are a rotation and need no small steps (Shahbaba and
others 2014), so a few gradients give a nearly independent draw however the model is parameterised.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes
from pybugs.algebra.calculus import gradient
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.quadratic import Entries, Quadratic
from pybugs.analysis.structure import distinct_rows, pairs_within
from pybugs.analysis.terms import Terms
from pybugs.engine.cholesky import Pattern
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, copy_block
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.field import Assembly, Field, carriers, switches_on, with_switches
from pybugs.moves.kernels.hamiltonian import CONTROLS, QUARTER_TURN, Flight, fly
from pybugs.moves.kernels.tally import GRADIENTS, TALLY, TRIES
from pybugs.moves.move import Array, Move, Paced
from pybugs.moves.sites import Singly, singly
from pybugs.moves.step import Step
from pybugs.moves.tuning.approximation import Approximation
from pybugs.moves.tuning.hamiltonian import WHILE_ARRIVING, ShapeTuner
from pybugs.moves.tuning.paths import PathLength
from pybugs.native.jit import record
from pybugs.system.records import read_only

USUAL_GRADIENTS = 3
STATES_FITTED = 100  # in a first burn-in, roughly
SPARE_STEPS = 1e7
DEAR_ASSEMBLY = 2e4  # nanoseconds
FEWEST_TO_SLICE = 20_000  # terms


class Hamiltonian(Move):
    tally: Slots

    def __init__(self, layout: Layout, step: "HamiltonianBlock") -> None:
        graph, terms, leaves, n = layout.graph, step.terms, step.leaves, step.leaves.size
        scales = np.concatenate(step.carried)
        field = Field(layout, leaves, Assembly(layout, step.entries, scales), step.pattern, True)
        # With no variances in it, the factor changes only when burn-in refits it.
        steady = not layout.changing(np.append(step.entries.q.nodes(graph), step.entries.b.nodes(graph))).size
        rows: list[Terms] = []
        if len(terms) >= FEWEST_TO_SLICE:
            from pybugs.moves.slices import sliced, with_slices

            rows, terms = sliced(terms, leaves, scales)
        outputs = [field.log_density(terms, scales), gradient(graph, terms.nodes, terms.weights, leaves)]
        compiled = compile_tapes(layout, outputs, np.concatenate([leaves, scales, field.penalty]))
        given_scales = Tape()
        # Where the scales feed much work, such as a matrix's inverse, a path's gradients leave that out.
        if field.assembly.body.cost > max(DEAR_ASSEMBLY, compiled.body.cost / 8):
            alone = compile_tapes(layout, outputs[1:], leaves)
            own, offsets = [compiled.shared + compiled.own[0], alone.body], [compiled.offsets[0], *alone.offsets]
            compiled, given_scales = replace(compiled, shared=Tape(), own=own, offsets=offsets), alone.prelude
        if rows:
            compiled = with_slices(layout, compiled, rows, leaves, scales)
        fit = Approximation(
            field,
            field.assembly.entries,
            field.assembly.tape + given_scales,
            compiled,
            layout.slots(layout.changing(step.terms.nodes)),
            *step.hessian,
        )
        control = layout.named(CONTROLS, contents=[1.0, QUARTER_TURN, QUARTER_TURN, 0, 0, 0, 0, 0])
        self.tally = layout.named(TALLY)
        carrying = [field.carrying(own, fit.density, fit.density, fit.density_at) for own in step.carried if own.size]
        inner: list[Move] = [*carrying]
        if carrying:
            measure = Tape.joining(*(move.tape + field.place for move in carrying[:-1]), carrying[-1].tape)
            current = carrying[-1].block.current
        else:
            current = layout.reserve(1)
            measure = fit.density + Tape.calling(copy_block, 1, current, fit.density_at)
        flight = record(
            Flight,
            place=field.place.words,
            density_tape=fit.density.words,
            gradient_tape=fit.slope.words,
            density=fit.density_at,
            gradient=fit.slope_at,
            current=current,
            **{name: layout.reserve(n) for name in ("momentum", "force", "first_momentum", "start", "end")},
            control=control.offset,
            tally=self.tally.offset,
        )
        self.fitting_cost = STATES_FITTED * fit.cost
        self._step_cost = fit.slope.cost + 2 * field.solve_cost
        path_cost = USUAL_GRADIENTS * self._step_cost + fit.density.cost + 4 * n
        tape = compiled.prelude if steady else compiled.prelude + field.assembly.tape + field.refactor
        tape += field.standardise + measure + given_scales
        tape += Tape.calling(fly, None, field.words, flight, cost=path_cost)
        fallback = None
        if step.fallback:
            slices = step.fallback.compile(layout)
            inner.append(fallback := Paced(layout, [slices], min(1.0, WHILE_ARRIVING * tape.cost / slices.tape.cost)))
        self.tuner = ShapeTuner(fit, control, fallback, tape.cost, scales.size, PathLength(layout, control, n))
        super().__init__(leaves, tape + fallback.tape if fallback else tape, tuple(inner))

    def work(self, memory: Array) -> float:
        tally = self.tally.of(memory)
        more_steps = tally[GRADIENTS] / tally[TRIES] - USUAL_GRADIENTS if tally[TRIES] else 0.0
        more_inside = sum(move.work(memory) - move.tape.cost for move in self.inner)
        return float(self.tape.cost + more_steps * self._step_cost + more_inside)


@read_only
class HamiltonianBlock(Step):
    """`hessian` has the rows and columns of its entries. The `fallback` runs now and then, in case it mixes badly."""

    entries: Entries
    hessian: tuple[NDArray[np.int64], NDArray[np.int64]]
    pattern: Pattern
    carried: tuple[Nodes, ...]
    fallback: Singly | None
    passes = 10.0

    @property
    def inner(self) -> tuple[Step, ...]:
        return carriers(self, self.carried)

    def compile(self, layout: Layout) -> Move:
        return Hamiltonian(layout, self)


def _fallback(component: Component, leaves: Nodes) -> Singly | None:
    terms = component.terms
    if len(terms) >= thresholds.MOST_TERMS_BACKED:
        return None
    affordable = component.graph.incidence(terms.nodes, leaves, thresholds.FALLBACK_BUDGET) is not None
    return singly(component, leaves, "in case the block mixes badly") if affordable else None


def _affordable_operations(component: Component, pairs: float) -> float:
    """For a factorisation. Where it fills in, as under crossed effects, gradients alone soon do better.

    They do not where many terms each join many `pairs` of leaves, as running sums do.
    """
    if component.style.block != "judged":
        return thresholds.MOST_OPERATIONS
    graph = component.graph
    edges = int(graph.widths(graph.cone(component.terms.nodes)).sum())
    return min(
        max(thresholds.FEW_OPERATIONS, thresholds.OPERATIONS_PER_EDGE * edges + pairs), thresholds.MOST_OPERATIONS
    )


def hamiltonian(component: Component, leaves: Nodes, carried: Nodes, reason: str) -> Step | None:
    """None if the Hessian is too full to factorise."""
    graph, n, most = component.graph, leaves.size, thresholds.MOST_ENTRIES
    quadratic = Quadratic(component.terms.parts(leaves), leaves)
    found = graph.incidence(quadratic.rest, leaves, thresholds.ENTANGLED * len(graph) + SPARE_STEPS)
    if found is None and n <= thresholds.MOST_TAKEN_AS_FULL:
        found = np.zeros(n, np.int32), np.arange(n, dtype=np.int32)
    if found is None or quadratic.pair_count > thresholds.MOST_PAIRS:
        return None
    rows, members = distinct_rows(*found)
    del found
    widths = np.bincount(rows).astype(float)
    affordable = _affordable_operations(component, pairs := np.square(widths).sum())
    if pairs > 2 * most or widths.max(initial=0) ** 3 / 6 > affordable:
        return None
    a, b = (members[side].astype(np.int64) for side in pairs_within(rows))
    entries = quadratic.entries()
    keys = [np.maximum(a, b) * n + np.minimum(a, b), entries.rows * n + entries.columns, np.arange(n) * (n + 1)]
    i, j = np.divmod(distinct(np.concatenate(keys)), n)
    pattern = Pattern.of(n, i, j, most)
    if pattern is None or pattern.operations > affordable:
        return None
    kind, switches = f"Hamiltonian block of {n}, shaped by its curvature", switches_on(component, quadratic, entries)
    terms, fallback = with_switches(component, switches), _fallback(component, leaves)
    return HamiltonianBlock(
        kind, reason, leaves, terms, component.density, entries, (i, j), pattern, (carried, switches), fallback
    )

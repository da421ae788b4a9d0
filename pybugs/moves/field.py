"""A block of leaves seen through a Gaussian with precision Q = L L' and mean Q^-1 b, exact or approximate.

The standardised leaves are z = L'x - L^-1 b. Changing the variances with z held still carries the whole block
along, which frees them from it: for an exact Gaussian, that is an update with the block integrated out.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate
from pybugs.algebra.graph import as_nodes
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.quadratic import Entries, Quadratic
from pybugs.analysis.terms import Terms, total
from pybugs.engine.cholesky import Factor, Pattern
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, copy_block
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.field import STATUS, Space, place, refactor, standardise
from pybugs.moves.metropolis import Density, Metropolis
from pybugs.moves.step import Step
from pybugs.native.jit import Record, record

CARRYING = "Metropolis that carries the block along (scale move)"


def carriers(block: Step, sets: tuple[Nodes, ...]) -> tuple[Step, ...]:
    """For the plan to show. They are compiled as part of the block."""
    reason = "it would mix slowly with the block held still"
    return tuple(Step(CARRYING, reason, leaves, block.terms, block.density) for leaves in sets if leaves.size)


def switches_on(component: Component, quadratic: Quadratic, entries: Entries) -> Nodes:
    """Switches that act on a block's Gaussian terms can only flip freely if they carry it too."""
    graph, states, most, size = component.graph, component.states, thresholds.MOST_SWITCHES, quadratic.leaves.size
    if states.size:
        states = states[np.isin(states, graph.cone(concatenate([entries.q, entries.b]).nodes(graph)))]
        states = states[np.isin(states, quadratic.strong_scale_leaves) | ~np.isin(states, quadratic.scale_leaves)]
    return states if states.size <= min(most, 2 * size) and states.size * size <= 2 * most**2 else states[:0]


def with_switches(component: Component, switches: Nodes) -> Terms:
    """The terms for a move that changes these too."""
    outside = component.outside
    if not (switches.size and outside):
        return component.terms
    return component.terms.plus(outside.values)


class Assembly:
    """The tapes that compute the exact entries of Q and then b, side by side at `offset`."""

    def __init__(self, layout: Layout, entries: Entries, scales: Nodes) -> None:
        self.entries = entries
        compiled = compile_tapes(layout, [concatenate([entries.q, entries.b]).nodes(layout.graph)], varying=scales)
        self.body, self.tape, self.offset = compiled.body, compiled.prelude + compiled.body, compiled.offsets[0]


class Field:
    def __init__(self, layout: Layout, leaves: Nodes, assembly: Assembly, pattern: Pattern, approximate: bool) -> None:
        graph, n, size = layout.graph, leaves.size, pattern.keys.size
        self.layout, self.leaves, self.assembly, self.pattern = layout, leaves, assembly, pattern
        self.penalty = graph.leaves(1)
        self._state_size = size + n + STATUS
        self._state = layout.reserve(self._state_size)
        layout.slots(leaves)
        ordered = leaves[np.argsort(pattern.rank)]
        self.space = record(
            Space,
            factor=record(Factor, **pattern.arrays(layout.reserve), values=self._state, work=layout.reserve(n)),
            slots=layout.slots(ordered),
            lo=graph.lo[ordered],
            hi=graph.hi[ordered],
            rank=as_nodes(pattern.rank),
            given=assembly.entries.rows.size,
            places=pattern.places(assembly.entries.rows, assembly.entries.columns),
            exact=assembly.offset,
            approximate=approximate,
            learned=layout.reserve((size + n) * approximate),
            centre=self._state + size,
            status=self._state + size + n,
            z=layout.reserve(n),
            penalty=layout.slots(self.penalty)[0],
        )
        self.words = Record(self.space)
        self.solve_cost = 10 + 3.0 * n + 0.7 * size
        self.refactor = Tape.calling(refactor, self.words, cost=self.solve_cost + 20 + 6 * n + 3 * size + pattern.cost)
        self.standardise = Tape.calling(standardise, None, self.words, cost=self.solve_cost)
        self.place = Tape.calling(place, None, self.words, cost=self.solve_cost)

    def log_density(self, terms: Terms, scales: Nodes) -> Nodes:
        """Of z and the scales."""
        own = terms[terms.touch(np.append(self.leaves, scales))]
        return (total(own.parts(self.leaves, offsets=scales.size > 0)) - Expr.of(own.graph, self.penalty)).nodes(
            own.graph
        )

    def carrying(self, scales: Nodes, first: Tape, density: Tape, offset: int) -> Metropolis:
        """The update of the scales. It leaves the factor and z current, but x must be placed afterwards."""
        saved, size = self.layout.reserve(self._state_size), self._state_size
        keep, undo = (Tape.calling(copy_block, size, *pair) for pair in ((saved, self._state), (self._state, saved)))
        body = self.assembly.body + self.refactor + self.place + density
        move = Metropolis(self.layout, scales[None], Density(first, body, offset, keep, undo))
        move.kind = CARRYING
        return move

"""Exact draws for leaves that are jointly Gaussian given the rest.

There are three ways, from cheap to strong: one leaf at a time, the whole block, and the block with its variances.
"""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes, row_starts
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.quadratic import Entries, Quadratic
from pybugs.analysis.terms import Group, leaves_of
from pybugs.engine.cholesky import Pattern
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.field import Assembly, Field, carriers, switches_on, with_switches
from pybugs.moves.kernels.gaussian import BLOCK, CARRIED, OWED, WAYS, Rows, draw_block, draw_singly
from pybugs.moves.move import Array, Move
from pybugs.moves.nuts import nuts
from pybugs.moves.step import Rest, Step
from pybugs.moves.tuning.gaussian import WayTuner
from pybugs.native.jit import record
from pybugs.system.records import read_only

MOST_TRACED, LAST_TRACED = 2000, 20  # the last leaves are the smallest groups, such as an intercept
NO_DEARER = 100  # nanoseconds, within which a block draw is not worth weighing against single ones
REASON = "they are jointly Gaussian given the rest"


def _singly(layout: Layout, leaves: Nodes, assembly: Assembly) -> Tape:
    graph, entries, slots = layout.graph, assembly.entries, layout.slots(leaves)
    off = np.flatnonzero(entries.rows != entries.columns)
    own, other = np.append(entries.rows[off], entries.columns[off]), np.append(entries.columns[off], entries.rows[off])
    order = np.argsort(own, kind="stable")
    rows = record(
        Rows,
        size=leaves.size,
        slots=slots,
        lo=graph.lo[leaves],
        hi=graph.hi[leaves],
        q=assembly.offset,
        b=assembly.offset + entries.rows.size,
        diagonal=as_nodes(np.flatnonzero(entries.rows == entries.columns)),
        starts=row_starts(as_nodes(own), leaves.size),
        neighbours=slots[other[order]],
        entries=as_nodes(np.tile(off, 2)[order]),
    )
    return Tape.calling(draw_singly, None, rows, cost=10 + 7.0 * leaves.size + 2 * off.size)


class Gaussian(Move):
    def __init__(self, layout: Layout, step: "GaussianBlock") -> None:
        leaves, scales = step.leaves, np.concatenate([step.leaves[:0], *step.carried])
        assembly = Assembly(layout, step.entries, scales)
        singly, field = _singly(layout, leaves, assembly), Field(layout, leaves, assembly, step.pattern, False)
        inner = []
        if scales.size:
            varying = np.concatenate([leaves, scales, field.penalty])
            density = compile_tapes(layout, [field.log_density(step.terms, scales)], varying)
            tapes = density.prelude + density.body, density.body
            inner = [field.carrying(own, *tapes, density.offsets[0]) for own in step.carried if own.size]
        carry = Tape.joining(*(move.tape + field.place for move in inner))
        block_cost = field.refactor.cost + field.solve_cost + 3 * leaves.size
        self._costs = costs = np.array([singly.cost, block_cost, block_cost + carry.cost])
        self._rates = layout.named(WAYS + OWED, contents=[0, 1, bool(scales.size), 0, 0])
        ways = field.refactor, singly, field.standardise, carry
        arguments = field.words, *(tape.words for tape in ways), self._rates.offset
        draw = Tape.calling(draw_block, None, *arguments, kept=ways, cost=costs[CARRIED])
        super().__init__(leaves, assembly.tape + draw, tuple(inner))
        if scales.size or block_cost > singly.cost + NO_DEARER:
            traced = np.concatenate([leaves[:: 1 + leaves.size // MOST_TRACED], leaves[-LAST_TRACED:], scales])
            self.tuner = WayTuner(layout, layout.slots(traced), self._rates, costs, [move.tuner for move in inner])

    def work(self, memory: Array) -> float:
        rates, (singly, block, carried) = self._rates.of(memory), self._costs
        carrying = min(rates[BLOCK], rates[CARRIED]) * sum(move.work(memory) for move in self.inner)
        return float(self.tape.cost - carried + (1 - rates[BLOCK]) * singly + rates[BLOCK] * block + carrying)


@read_only
class NormalDraws(Step):
    """One leaf at a time. `entries` hold the whole diagonal."""

    entries: Entries

    @property
    def exact(self) -> bool:
        return self.entries.rows.size == self.leaves.size and bool((self.entries.q.interval()[0] >= 0).all())

    def compile(self, layout: Layout) -> Move:
        assembly = Assembly(layout, self.entries, self.leaves[:0])
        return Move(self.leaves, assembly.tape + _singly(layout, self.leaves, assembly))


@read_only
class GaussianBlock(Step):
    """Each of `carried` is a set of leaves in Q that may carry the block."""

    entries: Entries
    pattern: Pattern
    carried: tuple[Nodes, ...]
    passes = 4.0

    @property
    def inner(self) -> tuple[Step, ...]:
        return carriers(self, self.carried)

    def compile(self, layout: Layout) -> Move:
        return Gaussian(layout, self)


def _fills_in(component: Component, pattern: Pattern, entries: Entries) -> bool:
    """As under crossed effects, where single draws mix well enough and a factor grows with the cube."""
    corner, given = pattern.corner_size, entries.rows.size
    dear = corner**3 / 6 > max(thresholds.CORNER_OPERATIONS_PER_ENTRY * given, pattern.operations / 2)
    return dear and 8 * given < corner**2 and component.style.carries != "all"


def _step_for(component: Component, block: list[Group], quadratic: Quadratic, scales: list[Group]) -> Step:
    leaves = leaves_of(block)
    if quadratic.pair_count > min(thresholds.MOST_PAIRS, thresholds.PAIRS_PER_SLOPE * quadratic.slope_count + 1e5):
        return nuts(component, leaves, "their precision matrix would be too dear to assemble")
    carried = component.carried(component.among([g for g in scales if g not in block], quadratic.scale_leaves), leaves)
    entries = quadratic.entries()
    switches, pattern = switches_on(component, quadratic, entries), None
    if carried.size or switches.size or entries.rows.size > leaves.size:
        pattern = Pattern.of(leaves.size, entries.rows, entries.columns, thresholds.MOST_ENTRIES)
    if pattern is None or pattern.operations > thresholds.MOST_OPERATIONS or _fills_in(component, pattern, entries):
        return NormalDraws(
            *Step.basics(component, "conjugate normal draw", "it is Gaussian given the rest", leaves), entries
        )
    terms = with_switches(component, switches)
    kind = f"Gaussian block of {leaves.size}"
    return GaussianBlock(kind, REASON, leaves, terms, component.density, entries, pattern, (carried, switches))


def _largest_block(component: Component, groups: list[Group]) -> tuple[list[Group], Quadratic]:
    """The first group, and all that stay Gaussian together with it."""
    block, terms = groups[:1], component.terms
    for group in groups[1:]:
        in_precision = np.concatenate([component.conditional(g).quadratic.scale_leaves for g in block])
        if not component.among([group], in_precision):
            block.append(group)
    if len(block) > 1 and not (joint := Quadratic(terms.parts(leaves_of(block)), leaves_of(block))).rest.size:
        return block, joint
    return groups[:1], component.conditional(groups[0]).quadratic


def gaussian_blocks(component: Component, rest: Rest) -> list[Step] | None:
    """If all else is conjugate, or they are most of the component."""
    if not component.is_smooth_and_intact or component.style.block not in ("judged", "none"):
        return None
    scales, small = component.scales, thresholds.SMALL
    gaussian = [g for g in component.groups if component.conditional(g).gaussian]
    hard = [g for g in component.groups if g not in gaussian and not component.conditional(g).exact]
    # A plate of local scales, as in a horseshoe prior, is updated in lanes beside its Gaussian block.
    hard = [g for g in hard if g not in scales or g.size <= small or not gaussian]
    hard_size, large = component.size_of(hard), component.size_of(component.groups) > small
    mostly_gaussian = hard_size <= small and hard_size < component.size_of(gaussian) and (scales or large)
    if hard and not mostly_gaussian and component.style.block == "judged":
        return None
    steps, left = [], gaussian
    while left:
        block, quadratic = _largest_block(component, left)
        steps.append(_step_for(component, block, quadratic, scales + [g for g in hard if g not in scales]))
        left = [group for group in left if group not in block]
    return steps + rest(component.without(gaussian))

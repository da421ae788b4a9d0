"""Large counts that depend on one another, moved together with their rates along a Hamiltonian path.

Each sweep spreads the counts into reals, moves those, and rounds them. The path follows a smooth density and the exact
one accepts it. Counts that are often at a limit would spoil most paths, so burn-in holds them out for other updates.
"""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes, where
from pybugs.algebra.graph import distinct
from pybugs.analysis.component import Component
from pybugs.analysis.relaxing import Relaxation, nearly_continuous, relaxed
from pybugs.analysis.terms import Group
from pybugs.engine.compiler import assignment
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.gradients import gradient_block
from pybugs.moves.hamiltonian import HamiltonianBlock
from pybugs.moves.move import Array, Enclosing, Move, Paced
from pybugs.moves.sites import singly
from pybugs.moves.step import Rest, Step, compiled
from pybugs.moves.tuning.hamiltonian import ShapeTuner
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.moves.tuning.relaxed import RelaxedTuner
from pybugs.system.records import read_only

WHILE_HELD, AS_INSURANCE, WHILE_ARRIVING = 0.5, 0.03, 0.3  # the single updates' time, as a multiple of the block's


class Pacing(Tuner):
    """Sets how often the counts, and the rates, are also updated singly."""

    def __init__(self, inner: RelaxedTuner, block: Move, singles: tuple[Paced, Paced]) -> None:
        self.inner, self.traced, self.block, self.singles = inner, inner.traced, block, singles

    def _pace(self, memory: Array, least: float) -> None:
        shares = WHILE_HELD * (1 - memory[self.inner.free].mean()) ** 0.5, 0.0
        for paced, share in zip(self.singles, shares, strict=True):
            paced.set_rate(memory, min(1.0, max(share, least) * self.block.work(memory) / max(paced.once.cost, 1.0)))

    def begin(self, memory: Array) -> None:
        self.inner.begin(memory)
        self._pace(memory, WHILE_ARRIVING)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        self.inner.learn(memory, seen, window)
        self._pace(memory, WHILE_ARRIVING if window.phase == Phase.ARRIVING else AS_INSURANCE)


def _unless_undefined(layout: Layout, tape: Tape, leaves: Nodes) -> Tape:
    """While a switch or a cut makes a rate 0, the block has no Gaussian to follow, and must leave its leaves alone."""
    graph = layout.graph
    kept, new = graph.leaves(leaves.size), Expr.of(graph, graph.leaves(leaves.size))
    restored = where(abs(new.sum()) < np.inf, new, Expr.of(graph, kept)).nodes(graph)
    afterwards = assignment(layout, new.nodes(graph), leaves) + assignment(layout, leaves, restored)
    return assignment(layout, kept, leaves) + tape + afterwards


@read_only
class Relaxed(Step):
    """The `block` moves the reals and the rates. `singles` update the counts, and those rates, one at a time."""

    relaxation: Relaxation
    block: Step
    singles: tuple[tuple[Step, ...], tuple[Step, ...]]
    passes = 20.0

    @property
    def inner(self) -> tuple[Step, ...]:
        return *self.block.inner, *self.singles[0]

    def compile(self, layout: Layout) -> Move:
        found, (block,) = self.relaxation, compiled((self.block,), layout)
        layout.preset(layout.slots(np.append(found.free, found.exactness)), 1.0)
        counts, rates = (Paced(layout, compiled(steps, layout), 1.0) for steps in self.singles)
        assert isinstance(block.tuner, ShapeTuner)
        moved = np.concatenate([move.leaves for move in block.family()])
        tuner, block.tuner = RelaxedTuner(layout, found, block.tuner, moved), None
        tape = tuner.spread + _unless_undefined(layout, block.tape, distinct(moved))
        tape += assignment(layout, found.counts, found.rounded) + counts.tape + rates.tape
        move = Enclosing(np.append(self.leaves, found.reals), tape, (block, counts, rates))
        move.tuner = Pacing(tuner, block, (counts, rates))
        return move


def _one_block(component: Component, counts: list[Group], found: Relaxation) -> Step | None:
    """Planned on the smooth density, and judged by the exact one. None unless it takes all the reals."""
    places = np.split(found.reals, np.cumsum([group.size for group in counts])[:-1])
    reals = [
        replace(g, leaves=own.reshape(g.leaves.shape), form="scalar") for g, own in zip(counts, places, strict=True)
    ]
    groups = sorted(reals + component.smooth, key=lambda group: -group.size)
    smooth = component.rewritten(
        found.smooth, groups, intact=True, may_defer=False, density=component.density, known={}
    )
    smooth = smooth if found.centred else replace(smooth, style=replace(smooth.style, block="hamiltonian"))
    steps = gradient_block(smooth, lambda _: [])
    if not steps or len(steps) > 1:
        return None
    (block,) = steps
    if not isinstance(block, HamiltonianBlock) or not np.isin(found.reals, block.leaves).all():
        return None
    return replace(block, terms=found.terms, fallback=None)


def relaxed_block(component: Component, rest: Rest) -> list[Step] | None:
    if not (counts := nearly_continuous(component.terms, component.discrete)):
        return None
    found = relaxed(component.terms, counts, centred=component.style.block == "judged")
    if (block := _one_block(component, counts, found)) is None:
        return None
    rates = block.leaves[~np.isin(block.leaves, found.reals)]
    leaves = np.append(found.counts, rates)
    left: list[Group] = [g[~np.isin(g.leaves, leaves).all(1)] for g in component.groups if g.size]
    backing = (singly(component, rates, "in case the block mixes badly"),) if rates.size else ()
    singles = tuple(rest(component.only(counts, may_defer=False))), backing
    kind, reason = f"{block.kind}, with its counts spread out", "large counts and their rates would pin one another"
    step = Relaxed(*Step.basics(component, kind, reason, leaves), found, block, singles)
    return [step, *rest(component.only([group for group in left if group.size], may_defer=False))]

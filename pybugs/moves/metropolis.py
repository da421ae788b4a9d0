"""Metropolis updates of small blocks, many independent lanes at a time.

Burn-in fits a multivariate t to each lane. Where the fit is good, proposals drawn from it give nearly independent
draws for one evaluation each. Shorter moves cover the rest, and get a chain out of the tails.
"""

from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.structure import components, independent_sets
from pybugs.analysis.terms import Terms, leaves_of, owners, totals
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import proposals
from pybugs.moves.kernels.proposals import AFAR, BATCH, CONTROLS, FREEDOM, JUMP, KNOWN, LEAP, WALK, Block
from pybugs.moves.kernels.tally import TALLY
from pybugs.moves.move import Array, Move
from pybugs.moves.step import Rest, Step
from pybugs.moves.tuning.metropolis import AFFORDABLE, CHEAP, FREEDOMS, FitState, FitTuner
from pybugs.native.jit import Record, record
from pybugs.system.records import read_only

FIRST_STEP, FIRST_REACH = 0.1, 0.5  # small, so that a chain climbs the hill that it starts on before it looks further
MOST_EFFORT = 4
DEAR = 1000.0  # nanoseconds for a try, from which it pays to screen jumps
BATCHED_SHARE = 0.4  # of a single try's cost


class Density(NamedTuple):
    """`first` leaves each lane's log density at `offset`, and `body` does so again after the block has changed.

    A body with side effects supplies `keep`, run on each accepted state, and `undo`, which returns to that state.
    If the density depends on no other leaves, `alone` holds its nodes.
    """

    first: Tape
    body: Tape
    offset: int
    keep: Tape = Move.NOTHING
    undo: Tape = Move.NOTHING
    alone: Nodes | None = None


def lane_density(layout: Layout, terms: Terms, leaves: Nodes) -> Density:
    graph, parts = terms.graph, terms.parts(leaves)
    nodes = totals(parts, owners(graph, parts.atoms, leaves)[0], len(leaves)).nodes(graph)
    compiled = compile_tapes(layout, [nodes], varying=leaves)
    alone = np.isin(layout.changing(nodes), leaves).all()
    return Density(compiled.prelude + compiled.body, compiled.body, compiled.offsets[0], alone=nodes if alone else None)


class Metropolis(Move):
    """`leaves` is (lanes, width). Without `fitting` it is the plain componentwise random walk."""

    adapts = True

    def __init__(self, layout: Layout, leaves: Nodes, density: Density, fitting: bool = True) -> None:
        graph, flat, (lanes, d) = layout.graph, as_nodes(leaves), leaves.shape
        whole, alone = bool((graph.whole[flat] == store.WHOLE).all()), density.alone is not None
        self._batched = fitting and not whole and alone and lanes == 1 and density.body.cost < CHEAP
        self._first_cost = 0.0 if alone else density.first.cost
        self._try_cost = try_cost = density.body.cost + lanes * (40 + 4 * d + d * d / 2)
        effort, control = int(np.clip(AFFORDABLE / (d * try_cost), 1, MOST_EFFORT)), np.zeros(CONTROLS)
        control[WALK], control[FREEDOM] = d * (effort if fitting else 1), FREEDOMS[0]
        if fitting and whole and d == 1 and np.isfinite(graph.lo[flat]).all():
            control[JUMP] = (graph.hi[flat] - graph.lo[flat]).max() > 1
        self._state = state = FitState(
            control=layout.named(CONTROLS, contents=control),
            accepted=layout.named(lanes),
            mean=layout.named(lanes, d),
            axes=layout.named(lanes, d, d, contents=np.tile(np.eye(d).ravel(), lanes)),
            steps=layout.named(lanes, d, contents=1.0 if whole else FIRST_STEP),
        )
        self.tally = layout.named(TALLY)
        self.block = record(
            Block,
            lanes=lanes,
            width=d,
            whole=whole,
            alone=alone,
            batched=self._batched,
            slots=layout.slots(flat),
            lo=graph.lo[flat],
            hi=graph.hi[flat],
            density=density.offset,
            reach=layout.reserve(lanes, FIRST_REACH),
            tally=self.tally.offset,
            **{name: slots.offset for name, slots in state._asdict().items()},
            **{name: getattr(density, name).words for name in ("first", "body", "keep", "undo")},
            **{name: layout.reserve(lanes) for name in ("current", "fit", "offered")},
            **{name: layout.reserve(lanes * d) for name in ("held", "work")},
        )
        self._words = Record(self.block)
        tries = control[WALK] + control[JUMP]
        if fitting and not whole:
            tries, self.tuner = 2, FitTuner(self.block, state, effort, try_cost, lone=alone and lanes == 1)
        tape = Tape.calling(
            proposals.update, None, self._words, kept=(density,), cost=density.first.cost + tries * try_cost
        )
        super().__init__(flat, tape + self._batches(layout, flat, density) if self._batched else tape)
        self.remembered = [state.control.offset + KNOWN]

    def _batches(self, layout: Layout, leaves: Nodes, density: Density) -> Tape:
        assert density.alone is not None
        copies, nodes = layout.graph.replicate(density.alone, leaves, BATCH)
        slots, batch = layout.slots(copies.reshape(-1)), compile_tapes(layout, [nodes])
        body, scratch = batch.body, (layout.reserve(BATCH), layout.reserve(BATCH))
        arguments = self._words, slots, body.words, batch.offsets[0], *scratch
        return Tape.calling(proposals.jump_in_batches, None, *arguments, kept=(body,))

    def share_leaves(self, carried: bool) -> None:
        self._words.words[Block._fields.index("alone")] = 0
        if isinstance(self.tuner, FitTuner):
            self.tuner.seconded = carried

    def work(self, memory: Array) -> float:
        control = self._state.control.of(memory)
        tries = control[[WALK, LEAP, AFAR]].sum() + control[JUMP] * (BATCHED_SHARE if self._batched else 1)
        return float(self._first_cost + tries * self._try_cost)


@read_only
class MetropolisBlock(Step):
    """Its leaves are in lanes of this `width`, which share no term."""

    width: int
    fitting: bool
    passes = 3.0

    @property
    def fits_a_t(self) -> bool:
        return self.fitting and not (self.terms.graph.whole[self.leaves] == store.WHOLE).all()

    def compile(self, layout: Layout) -> Move:
        leaves = self.leaves.reshape(-1, self.width)
        move = Metropolis(layout, leaves, lane_density(layout, self.terms, leaves), self.fitting)
        if not (isinstance(move.tuner, FitTuner) and move.tuner.lone and move.tuner.try_cost > DEAR):
            return move
        from pybugs.moves.screen import screened

        move.kind = self.kind
        return screened(layout, move, move.tuner)


def block(component: Component, leaves: Nodes, reason: str, fitting: bool = True) -> Step:
    """`leaves` has a row for each lane."""
    width, kind = leaves.shape[1], "random-walk Metropolis"
    if fitting and not (component.graph.whole[leaves] == store.WHOLE).all():
        kind = "Metropolis with a fitted t proposal" + (f", in blocks of {width}" if width > 1 else "")
    return MetropolisBlock(*Step.basics(component, kind, reason, as_nodes(leaves)), width, fitting)


def in_lanes(component: Component, leaves: Nodes, reason: str, fitting: bool = True) -> list[Step]:
    """A step for each set of rows that share no term, or none if that takes too many."""
    sets = independent_sets(component.graph, component.terms.parts(leaves).atoms, leaves, thresholds.MOST_COLOURS)
    return [block(component, leaves[chosen], reason, fitting) for chosen in sets or ()]


def _spread_by_a_few_switches(component: Component) -> bool:
    """Such a switch can flip only if it carries all the copies with it."""
    if not 0 < thresholds.PLATE * component.states.size < component.copies:
        return False
    scales = (component.conditional(group).quadratic.scale_leaves for group in component.groups)
    return any(np.isin(component.states, leaves).any() for leaves in scales)


def small_component(component: Component, rest: Rest) -> list[Step] | None:
    if not component.is_smooth_and_intact or component.style.block not in ("judged", "fitted"):
        return None
    if component.style.block == "fitted":
        most = thresholds.LARGEST_FITTED
    elif _spread_by_a_few_switches(component):
        return None
    else:
        is_funnel = component.scales and component.copies <= thresholds.SMALL
        most = thresholds.TINY_HIERARCHY if is_funnel else thresholds.SMALL
    if component.size_of(component.groups) > most:
        return None
    return [block(component, component.by_copy(), "they are few, and not conjugate")]


def few_leaves(component: Component, rest: Rest) -> list[Step] | None:
    small = [group for group in component.smooth if group.size <= thresholds.SMALL]
    if not 0 < leaves_of(small).size <= thresholds.SMALL:
        return None
    return [
        block(component, leaves_of(small)[None], "they are few, and not conjugate"),
        *rest(component.without(small)),
    ]


def small_units(component: Component, rest: Rest) -> list[Step] | None:
    """Leaves that fall into small independent sets of one size, such as each subject's."""
    if not (leaves := leaves_of(component.smooth)).size:
        return None
    atoms = component.terms.parts(leaves).atoms
    label = components(component.graph, atoms, leaves)
    sizes = np.bincount(label)[label]
    if not 1 < sizes.min() == sizes.max() <= thresholds.SMALL:
        return None
    units = leaves[np.argsort(label, kind="stable")].reshape(-1, sizes[0])
    step = block(component, units, "they fall into small sets that are independent given the rest")
    return [step, *rest(component.without(component.smooth))]


def plates(component: Component, rest: Rest) -> list[Step] | None:
    reason = "its elements share no term, or few"
    steps = {g: in_lanes(component, g.leaves, reason) for g in component.groups if not component.is_finite(g)}
    if not (done := [group for group in steps if steps[group]]):
        return None
    return [step for group in done for step in steps[group]] + rest(component.without(done))

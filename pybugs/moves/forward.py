"""Small counts that depend on the last ones, summed out along each population by the forward algorithm.

A population is summed over the sizes up to its cap if it keeps within that, and held still if not. Both leave it on
its side of the cap, so this is exact however poor the cap, and plain updates cross it. Burn-in sets the caps.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pybugs.algebra import Expr, Nodes, where
from pybugs.algebra.graph import as_nodes
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.forward import ForwardSums
from pybugs.analysis.nodes import highest_by
from pybugs.analysis.populations import populations
from pybugs.analysis.terms import Group, leaves_of, totals
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.move import Array, Move, Paced
from pybugs.moves.step import Rest, Step, compiled
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.system.records import read_only

FIRST_SPAN, FIRST_MARGIN = 2, 15  # times the most seen, and more: a first cap
MOST_FITTED = 7  # other leaves, beyond which gradients repay their backward pass
SHRINKAGE = 0.88  # of a cap in one early window, at most
CROSSING_RATE = 0.05  # of the plain updates, while every population keeps within its cap


class CapTuner(Tuner):
    """`tops` are the slots of each population's highest size. `redraw` puts every population within its cap."""

    def __init__(self, tops: Nodes, caps: Nodes, highest: int, redraw: Tape, crossing: Paced) -> None:
        self.traced, self.caps, self.highest, self.redraw, self.crossing = tops, caps, highest, redraw, crossing

    def begin(self, memory: Array) -> None:
        self.redraw(memory)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        top, caps = seen.max(0), memory[self.caps[:-1]]
        wanted = np.ceil(top + np.sqrt(top) + 1)
        if window.phase < Phase.SETTLING:  # a short window may not have seen the highest
            wanted = np.where(top >= caps, 1.5 * top // 1, np.maximum(wanted, SHRINKAGE * caps // 1))
        caps = np.minimum(wanted, self.highest)
        memory[self.caps] = np.append(caps, caps.max())
        self.crossing.set_rate(memory, 1.0 if (top >= self.highest).any() else CROSSING_RATE)


@read_only
class Forward(Step):
    """`drawn` are new counts within the caps, and `values` those or the present ones, as each population lies.

    The last of the `caps` is the highest of the others.
    """

    values: Nodes
    drawn: Nodes
    tops: Nodes
    caps: Nodes
    first_caps: Array
    crossing: tuple[Step, ...]
    passes = 10.0

    @property
    def inner(self) -> tuple[Step, ...]:
        return self.crossing

    def compile(self, layout: Layout) -> Move:
        caps, tops = layout.slots(self.caps), compile_tapes(layout, [self.tops])
        layout.preset(caps, self.first_caps)
        crossing = Paced(layout, compiled(self.crossing, layout), CROSSING_RATE)
        tape = assignment(layout, self.leaves, self.values) + crossing.tape + tops.body
        move, highest = Move(self.leaves, tape, (crossing,)), int(layout.graph.hi[self.caps[0]])
        traced = as_nodes(tops.offsets[0] + np.arange(self.tops.size))
        move.tuner = CapTuner(traced, caps, highest, assignment(layout, self.leaves, self.drawn), crossing)
        return move


def summed_forward(component: Component, counts: list[Group], rest: Rest) -> list[Step] | None:
    graph, style, parameters = component.graph, component.style, leaves_of(component.smooth).size
    if not (found := populations(component.terms, counts)) or not (sums := ForwardSums.of(found, style.window)):
        return None
    if parameters > thresholds.LARGEST_FITTED and not sums.is_smooth:
        return None
    current, site, count = Expr.of(graph, found.leaves), sums.site, sums.count
    sizes = current.sum_by(found.size_of, site.size)
    tops = highest_by(sizes, site, count)
    inside, possible = tops <= Expr.of(graph, sums.caps[:-1]), sums.totals > -np.inf
    seen = replace(found.seen, atoms=graph.substitute(found.seen.atoms, found.sizes, sizes.nodes(graph)))
    held = totals(seen, site[seen.rows], count) + found.turnover.sum_by(site, count)
    if sums.is_smooth and parameters > MOST_FITTED:
        terms = found.others.plus(where(inside, sums.totals + sums.slopes(), held))
        block: Any = "hamiltonian" if parameters <= thresholds.SMALL else "judged"
    else:
        terms, block = found.others.plus(where(inside, sums.totals, held)), "fitted"

    drawn, lane = sums.draws(), site[found.size_of]
    values, anew = (where(test[lane], drawn, current).nodes(graph) for test in (possible & inside, possible))
    first_caps = np.minimum(FIRST_SPAN * sums.seen + FIRST_MARGIN, sums.room - 1)
    first_caps = np.append(first_caps, first_caps.max())
    kind, reason = "summed out by the forward algorithm, then drawn", "each is survivors plus arrivals, and small"
    crossing = tuple(rest(component.only(counts, may_defer=False, style=replace(style, block="none"))))
    basics = Step.basics(component, kind, reason, found.leaves)
    step = Forward(*basics, values, anew, tops.nodes(graph), sums.caps, first_caps, crossing)
    others = [group for group in component.groups if group not in counts]
    style = replace(style, block=block) if style.block == "judged" else style
    return [*rest(component.rewritten(terms, others, may_defer=False, density=component.density, style=style)), step]

"""The way back to a possible state, for leaves below a cut whose new values have ruled their present ones out."""

import math

import numpy as np

from pybugs.algebra import Expr, Nodes, maximum, square, store, where
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Terms
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.distant import distant_count
from pybugs.moves.kernels.sites import Sites, density_at
from pybugs.moves.move import Move
from pybugs.moves.sites import Wiring
from pybugs.moves.step import Step
from pybugs.native.jit import Memory, floor, kernel, routine
from pybugs.native.maths import exp
from pybugs.native.random import uniform
from pybugs.system.records import read_only

MOST_ROUNDS, TRIES = 1000, 10
ROUNDS_ALONE = 3  # in which only the leaves at fault move
# On the log scale: the first round's longest step, how it grows with each round, and the range of a round's steps.
SHORTEST, GROWTH, RANGE = math.log(1e-3), 0.5, 8.0
ROUNDS_OF_GROWTH = 60
LEAST_FAULT, LARGEST_WHOLE = 1e-9, 1e15


@routine
def _candidate(v: Memory, p: Sites, site: int, x: float, longest: float) -> float:
    if p.whole[site] and p.lo[site] > -math.inf and uniform(v) < 0.3:
        return distant_count(v, p.lo[site], p.hi[site])
    length = exp(longest - RANGE * uniform(v))
    return x + math.copysign(floor(length) + 1.0 if p.whole[site] else length, uniform(v) - 0.5)


@routine
def _nearest(v: Memory, p: Sites, site: int, worse: float, better: float, height: float) -> float:
    """A count on the way between the two that is as good. From a distant one, short steps would not come back."""
    while abs(better - worse) > 1.0 and abs(better) + abs(worse) < LARGEST_WHOLE:
        middle = floor(0.5 * (better + worse))
        if density_at(v, p, site, middle) >= height:
            better = middle
        else:
            worse = middle
    return better


@kernel
def _recover(v: Memory, p: Sites) -> int:
    """A greedy search, with short steps first so that it ends nearby. The moves that follow forget where it ended."""
    run(v, p.prelude)
    run(v, p.body)
    for turn in range(MOST_ROUNDS):
        possible = True
        for site in range(p.size):
            x = v[p.slots[site]]
            best = density_at(v, p, site, x)
            possible &= best == 0.0
            if best == 0.0 and p.whole[site] and turn >= ROUNDS_ALONE:  # it may be what holds another back
                tried = x + math.copysign(1.0, uniform(v) - 0.5)
                x = tried if density_at(v, p, site, tried) == 0.0 else x
            for _ in range(TRIES):
                if best == 0.0:
                    break
                tried = _candidate(v, p, site, x, SHORTEST + GROWTH * (turn % ROUNDS_OF_GROWTH))
                height = density_at(v, p, site, tried)
                # A count may drift along a level stretch, in case another must change too.
                if height > best or (p.whole[site] != 0 and height == best and best < 0.0 and abs(tried - x) == 1.0):
                    x = _nearest(v, p, site, x, tried, height) if p.whole[site] else tried
                    best = density_at(v, p, site, x)
            density_at(v, p, site, x)
        if possible:
            break
    return 0


def _faults(terms: Terms) -> Nodes:
    """0 for each term that is possible, and otherwise negative: the more so, the further a comparison is from true."""
    graph, sizes = terms.graph, np.full(len(terms), store.ONE, np.int32)
    walls = np.flatnonzero(graph.op[terms.nodes] == store.REQUIRE)
    tests = graph.argument(terms.nodes[walls], 0)
    tests = np.where(graph.op[tests] == store.LINEAR, graph.argument(tests, 0), tests)
    compares = np.isin(graph.op[tests], (store.AT_MOST, store.LESS, store.EQUAL))
    if compares.any():
        left, right = (Expr.of(graph, graph.argument(tests[compares], side)) for side in (0, 1))
        sizes[walls[compares]] = maximum(square(left - right), LEAST_FAULT).nodes(graph)
    possible = Expr.of(graph, terms.nodes) * terms.weights > -math.inf
    return where(possible, 0.0, -Expr.of(graph, sizes)).nodes(graph)


@read_only
class Recovery(Step):
    limits: Terms

    def compile(self, layout: Layout) -> Move:
        wiring = Wiring.of(layout, _faults(self.limits), self.leaves)
        return Move(self.leaves, Tape.calling(_recover, None, wiring.sites, kept=(wiring,), cost=2 * wiring.cost))


def recovery(component: Component, cuts: Nodes) -> list[Step]:
    """No step, if no cut can rule a state out."""
    limits = component.terms[component.terms.limiting()]
    leaves = component.leaves[np.isin(component.leaves, component.graph.leaves_of(limits.nodes))]
    if not (leaves.size and limits.touch(cuts).any()):
        return []
    kind, reason = "search for a possible state", "a new value of the cut can rule the present one out"
    return [Recovery(*Step.basics(component, kind, reason, leaves), limits)]

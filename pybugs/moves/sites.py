"""The update that suits any leaf: one at a time, by slice sampling or enumeration, rerunning only what it affects."""

import math
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes
from pybugs.engine.compiler import compile_singly
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import TUNING, Layout
from pybugs.moves.distant import distant_count, log_chance
from pybugs.moves.move import Move
from pybugs.moves.structure import row_starts
from pybugs.moves.terms import Terms, products
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, floor, jump, kernel, record, routine
from pybugs.native.maths import log
from pybugs.native.random import exponential, uniform

MOST_ORDERED, MOST_CATEGORIES = 16, 1000  # values to enumerate. A slice does better on counts, which have an order
MOST_STEPS_OUT = 40
MOST_SHRINKS = 300


class Plan(NamedTuple):
    size: int
    slots: Ints
    lo: Floats
    hi: Floats
    whole: Ints
    prelude: Longs
    body: Longs
    step_starts: Ints
    steps: Ints  # where in the body each affected instruction starts
    term_starts: Ints
    terms: Ints


@routine
def _density(v: Memory, p: Plan, site: int) -> float:
    total = 0.0
    for k in range(p.term_starts[site], p.term_starts[site + 1]):
        total += v[p.terms[k]]
    return total if total < math.inf else -math.inf


@routine
def set_site(v: Memory, p: Plan, site: int, x: float) -> None:
    if v[p.slots[site]] != x:
        v[p.slots[site]] = x
        for k in range(p.step_starts[site], p.step_starts[site + 1]):
            instruction = p.body + p.steps[k]
            jump(instruction[0], v, instruction + 2)


@routine
def density_at(v: Memory, p: Plan, site: int, x: float) -> float:
    """The sum of the site's terms, once it is set to x. A value beyond its limits is not set."""
    x = floor(x) if p.whole[site] else x
    if not p.lo[site] <= x <= p.hi[site]:
        return -math.inf
    set_site(v, p, site, x)
    return _density(v, p, site)


@routine
def _enumerate(v: Memory, p: Plan, site: int) -> float:
    """The value whose density plus Gumbel noise is highest is an exact draw."""
    start = v[p.slots[site]]
    chosen, best = start, _density(v, p, site) - log(exponential(v))
    for k in range(int(p.hi[site] - p.lo[site]) + 1):
        x = p.lo[site] + k
        if x != start:
            score = density_at(v, p, site, x) - log(exponential(v))
            if score > best:
                chosen, best = x, score
    return chosen


@routine
def _slice(v: Memory, p: Plan, site: int, widths: Own) -> float:
    """Stepping out and shrinking (Neal 2003). A count is spread over the unit interval above it."""
    start = v[p.slots[site]] + (uniform(v) if p.whole[site] else 0.0)
    level, width = _density(v, p, site) - exponential(v), widths[site]
    left = start - width * uniform(v)
    right, to_left = left + width, int(MOST_STEPS_OUT * uniform(v))
    to_right = MOST_STEPS_OUT - 1 - to_left
    while to_left and density_at(v, p, site, left) > level:
        left, to_left = left - width, to_left - 1
    while to_right and density_at(v, p, site, right) > level:
        right, to_right = right + width, to_right - 1
    for _ in range(MOST_SHRINKS):
        x = left + (right - left) * uniform(v)
        if density_at(v, p, site, x) > level:
            wanted = min(max(3.0 * abs(x - start), float(p.whole[site])), 1e100)
            widths[site] += 0.2 * v[TUNING] * (wanted - width)
            return x
        left, right = (x, right) if x < start else (left, x)
    return start


@routine
def _try_afar(v: Memory, p: Plan, site: int) -> float:
    start, lo = v[p.slots[site]], p.lo[site]
    level = _density(v, p, site) - log_chance(start, lo) - exponential(v)
    offered = distant_count(v, lo, p.hi[site])
    return offered if density_at(v, p, site, offered) - log_chance(offered, lo) > level else start


@kernel
def _update(v: Memory, p: Plan, few: Ints, widths: Own) -> int:
    run(v, p.prelude)
    run(v, p.body)
    for site in range(p.size):
        density_at(v, p, site, _enumerate(v, p, site) if few[site] else _slice(v, p, site, widths))
        if p.whole[site] and not few[site] and p.lo[site] > -math.inf:
            density_at(v, p, site, _try_afar(v, p, site))
    return 0


class Wiring(NamedTuple):
    """How to rerun what each site affects. `terms` numbers the plan's terms, and `work` is a rerun's cost by site."""

    plan: Plan
    nodes: Nodes
    terms: Nodes
    work: np.ndarray
    prelude: Tape
    body: Tape

    @property
    def cost(self) -> float:
        """Of bringing every term up to date."""
        return self.prelude.cost + self.body.cost

    @staticmethod
    def within(
        budget: float, layout: Layout, roots: Nodes, leaves: Nodes, private: tuple[Nodes, Nodes] | None = None
    ) -> "Wiring | None":
        """None if a sweep would take more than `budget` steps. `private` pairs leaves with roots for them alone."""
        graph = layout.graph
        if (shared := graph.incidence(roots, leaves, budget)) is None:
            return None
        term, term_site = shared
        if private is not None:
            term = np.append(term, roots.size + np.arange(private[1].size))
            term_site = np.append(term_site, np.argmax(private[0][:, None] == leaves, 1))
            roots = np.append(roots, private[1])
        prelude, body, nodes, words, root_slots = compile_singly(layout, as_nodes(roots), leaves)
        affected = graph.incidence(nodes, leaves)
        assert affected
        step, step_site = affected
        terms = as_nodes(term[np.argsort(term_site, kind="stable")])
        plan = record(
            Plan,
            size=leaves.size,
            slots=layout.slots(leaves),
            lo=graph.lo[leaves],
            hi=graph.hi[leaves],
            whole=as_nodes(graph.whole[leaves] == store.WHOLE),
            prelude=prelude.words,
            body=body.words,
            step_starts=row_starts(step_site, leaves.size),
            steps=words[step[np.argsort(step_site, kind="stable")]],
            term_starts=row_starts(term_site, leaves.size),
            terms=root_slots[terms],
        )
        work = np.bincount(step_site, 8 + graph.widths(nodes)[step], leaves.size) + 10
        return Wiring(plan, nodes, terms, work, prelude, body)


class Sites(Move):
    learns = True

    @staticmethod
    def within(
        budget: float, layout: Layout, terms: Terms, leaves: Nodes, private: tuple[Nodes, Nodes] | None = None
    ) -> "Sites | None":
        """The arguments are those of `Wiring.within`."""
        graph = terms.graph
        wiring = Wiring.within(budget, layout, products(terms.parts(leaves)).nodes(graph), leaves, private)
        if wiring is None:
            return None
        whole, spread = graph.whole[leaves] == store.WHOLE, graph.hi[leaves] - graph.lo[leaves]
        indexes = graph.argument(wiring.nodes[graph.op[wiring.nodes] == store.LOOKUP], 0)
        few = whole & (spread < np.where(np.isin(leaves, graph.cone(indexes)), MOST_CATEGORIES, MOST_ORDERED))
        widths = layout.reserve(leaves.size, np.where(whole, 4.0, 1.0))
        cost = wiring.cost + float(wiring.work @ np.where(few, spread + 1, 6 + whole))
        how = "enumeration" if few.all() else "slice sampling or enumeration" if few.any() else "slice sampling"
        tape = Tape.calling(_update, None, wiring.plan, as_nodes(few), widths, kept=(wiring,), cost=cost)
        return Sites(leaves, how, tape)

    @staticmethod
    def of(layout: Layout, terms: Terms, leaves: Nodes, private: tuple[Nodes, Nodes] | None = None) -> "Sites":
        move = Sites.within(math.inf, layout, terms, leaves, private)
        assert move
        return move

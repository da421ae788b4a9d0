"""Steps of several discrete leaves at once, for those that limit one another, as under an observed total.

Such leaves may be unable to move alone. Any step of a few neighbours can be proposed here, and so can its reverse.
"""

import math
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout
from pybugs.moves.distant import distant_count, log_chance
from pybugs.moves.move import Move
from pybugs.moves.sites import Plan, Wiring, set_site
from pybugs.moves.structure import row_starts
from pybugs.moves.terms import Terms, products
from pybugs.native.jit import Floats, Ints, Memory, Own, floor, kernel, local_floats, local_ints, record, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, uniform

MOST_AT_ONCE = 8
WIDEST_STEP = 1000.0
TRIES_FOR_EACH, SHARE_AFAR = 3, 0.4
MOST_STEPS_TO_PLAN = 2e7


class Ties(NamedTuple):
    """The limits that each site is under, and the sites that each limit has."""

    own_starts: Ints
    own: Ints
    member_starts: Ints
    members: Ints
    terms: Ints  # the number of each entry of the plan's terms
    counted: Own


@routine
def _any_of(v: Memory, starts: Ints, entries: Ints, row: int) -> int:
    return entries[starts[row] + int(uniform(v) * (starts[row + 1] - starts[row]))]


@routine
def _density(v: Memory, p: Plan, t: Ties, count: int, sites: Ints) -> float:
    """Terms that several of the sites share count once."""
    total = 0.0
    for mark in (1.0, 0.0):
        for j in range(count):
            for k in range(p.term_starts[sites[j]], p.term_starts[sites[j] + 1]):
                if mark > t.counted[t.terms[k]]:
                    total += v[p.terms[k]]
                t.counted[t.terms[k]] = mark
    return total if total < math.inf else -math.inf


@routine
def _choose(v: Memory, p: Plan, t: Ties, sites: Ints, steps: Floats) -> int:
    """Some neighbours and their steps, whatever the state. Most steps are of one size, and alternate in sign."""
    sites[0], count = int(uniform(v) * p.size), 1
    span = min(p.hi[sites[0]] - p.lo[sites[0]], WIDEST_STEP)
    step = 1.0 if uniform(v) < 0.5 else floor(exp(uniform(v) * log(span + 1.0)))
    step = step if uniform(v) < 0.5 else -step
    steps[0] = step * floor(1.0 / math.sqrt(uniform(v)))
    for attempt in range(2 * MOST_AT_ONCE):
        if count == MOST_AT_ONCE or (count > 1 and uniform(v) < 0.5 / (1 + attempt // MOST_AT_ONCE)):
            break
        site = _any_of(v, t.member_starts, t.members, _any_of(v, t.own_starts, t.own, int(sites[count - 1])))
        new = True
        for j in range(count):
            new &= sites[j] != site
        if new:
            step = -step if uniform(v) < 0.7 else step
            sites[count], steps[count] = site, step * floor(1.0 / math.sqrt(uniform(v)))
            count += 1
    return count


@routine
def _step_afar(v: Memory, p: Plan, count: int, sites: Ints, steps: Floats) -> float:
    """Steps to values drawn afresh, as when a switch and its count must reach 0 together. Returns their log odds."""
    odds = 0.0
    for j in range(count):
        x, lo = v[p.slots[sites[j]]], p.lo[sites[j]]
        if lo > -math.inf:
            offered = distant_count(v, lo, p.hi[sites[j]])
            steps[j], odds = offered - x, odds + log_chance(offered, lo) - log_chance(x, lo)
    return odds


@kernel
def _update(v: Memory, p: Plan, t: Ties, tries: int) -> int:
    sites, steps = local_ints(MOST_AT_ONCE), local_floats(MOST_AT_ONCE)
    run(v, p.prelude)
    run(v, p.body)
    for _ in range(tries):
        count, inside = _choose(v, p, t, sites, steps), True
        odds = _step_afar(v, p, count, sites, steps) if uniform(v) < SHARE_AFAR else 0.0
        for j in range(count):
            inside &= p.lo[sites[j]] <= v[p.slots[sites[j]]] + steps[j] <= p.hi[sites[j]]
        if inside:
            before = _density(v, p, t, count, sites) + odds
            for j in range(count):
                set_site(v, p, int(sites[j]), v[p.slots[sites[j]]] + steps[j])
            if not _density(v, p, t, count, sites) > before - exponential(v):
                for j in range(count):
                    set_site(v, p, int(sites[j]), v[p.slots[sites[j]]] - steps[j])
    return 0


class Tied(Move):
    """`rigid` are the leaves that an equation ties, which no other move may be able to change."""

    rigid: Nodes

    @staticmethod
    def of(layout: Layout, terms: Terms, leaves: Nodes) -> "Tied | None":
        """None if no limit has two of these discrete leaves."""
        graph = terms.graph
        leaves = leaves[graph.lo[leaves] < graph.hi[leaves]]
        if leaves.size < 2 or not (limits := terms[terms.limiting()].nodes).size:
            return None
        if (found := graph.incidence(limits, leaves, MOST_STEPS_TO_PLAN)) is None:
            return None
        shared = np.bincount(found[0])[found[0]] > 1
        if not shared.any():
            return None
        rows, tied = found[0][shared], distinct(found[1][shared])
        members, leaves = as_nodes(np.searchsorted(tied, found[1][shared])), leaves[tied]
        wiring = Wiring.within(MOST_STEPS_TO_PLAN, layout, products(terms.parts(leaves)).nodes(graph), leaves)
        if wiring is None:
            return None
        ties = record(
            Ties,
            own_starts=row_starts(members, leaves.size),
            own=rows[np.argsort(members, kind="stable")],
            member_starts=row_starts(rows, 0),
            members=members,
            terms=wiring.terms,
            counted=layout.reserve(int(wiring.terms.max()) + 1),
        )
        cost = wiring.cost + TRIES_FOR_EACH * (3 * wiring.work.sum() + 40 * leaves.size)
        tape = Tape.calling(_update, None, wiring.plan, ties, TRIES_FOR_EACH * leaves.size, kept=(wiring,), cost=cost)
        move = Tied(leaves, "steps of several tied nodes at once", tape)
        move.rigid = in_equations(terms, leaves)
        return move


def in_equations(terms: Terms, leaves: Nodes) -> Nodes:
    """The leaves that meet another in a test of equality, exact or within rounding."""
    graph = terms.graph
    cone = graph.cone(terms.nodes[terms.limiting()])
    tests = cone[np.isin(graph.op[cone], (store.EQUAL, store.ABS))]
    found = graph.incidence(tests, leaves) if tests.size else None
    return leaves[:0] if found is None else leaves[distinct(found[1][np.bincount(found[0])[found[0]] > 1])]

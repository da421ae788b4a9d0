"""The kernel of joint steps. Any step of a few neighbours can be proposed, and so can its reverse."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.moves.kernels.distant import distant_count, log_chance
from pybugs.moves.kernels.sites import Sites, set_site
from pybugs.moves.kernels.tally import SUCCESSES, TRIES
from pybugs.native.jit import Floats, Ints, Memory, Own, floor, kernel, local_floats, local_ints, routine
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, uniform

MOST_AT_ONCE = 8
WIDEST_STEP = 1000.0
SHARE_AFAR = 0.4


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
def _density(v: Memory, p: Sites, t: Ties, count: int, sites: Ints) -> float:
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
def _choose(v: Memory, p: Sites, t: Ties, sites: Ints, steps: Floats) -> int:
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
def _step_afar(v: Memory, p: Sites, count: int, sites: Ints, steps: Floats) -> float:
    """Steps to values drawn afresh, as when a switch and its count must reach 0 together. Returns their log odds."""
    odds = 0.0
    for j in range(count):
        x, lo = v[p.slots[sites[j]]], p.lo[sites[j]]
        if lo > -math.inf:
            offered = distant_count(v, lo, p.hi[sites[j]])
            steps[j], odds = offered - x, odds + log_chance(offered, lo) - log_chance(x, lo)
    return odds


@kernel
def update(v: Memory, p: Sites, t: Ties, tries: int, tally: Own) -> int:
    sites, steps = local_ints(MOST_AT_ONCE), local_floats(MOST_AT_ONCE)
    run(v, p.prelude)
    run(v, p.body)
    tally[TRIES] += tries
    for _ in range(tries):
        count, inside = _choose(v, p, t, sites, steps), True
        odds = _step_afar(v, p, count, sites, steps) if uniform(v) < SHARE_AFAR else 0.0
        for j in range(count):
            inside &= p.lo[sites[j]] <= v[p.slots[sites[j]]] + steps[j] <= p.hi[sites[j]]
        if inside:
            before = _density(v, p, t, count, sites) + odds
            for j in range(count):
                set_site(v, p, int(sites[j]), v[p.slots[sites[j]]] + steps[j])
            if _density(v, p, t, count, sites) > before - exponential(v):
                tally[SUCCESSES] += 1.0
            else:
                for j in range(count):
                    set_site(v, p, int(sites[j]), v[p.slots[sites[j]]] - steps[j])
    return 0

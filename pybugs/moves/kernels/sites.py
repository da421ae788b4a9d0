"""The kernels that change one leaf at a time, and rerun only what it affects."""

import math
from typing import NamedTuple

from pybugs.engine.instructions import run
from pybugs.engine.layout import TUNING
from pybugs.moves.kernels.distant import distant_count, log_chance
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, floor, jump, kernel, routine
from pybugs.native.maths import log
from pybugs.native.random import exponential, uniform

MOST_STEPS_OUT = 40
MOST_SHRINKS = 300


class Sites(NamedTuple):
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
def _density(v: Memory, p: Sites, site: int) -> float:
    total = 0.0
    for k in range(p.term_starts[site], p.term_starts[site + 1]):
        total += v[p.terms[k]]
    return total if total < math.inf else -math.inf


@routine
def set_site(v: Memory, p: Sites, site: int, x: float) -> None:
    if v[p.slots[site]] != x:
        v[p.slots[site]] = x
        for k in range(p.step_starts[site], p.step_starts[site + 1]):
            instruction = p.body + p.steps[k]
            jump(instruction[0], v, instruction + 2)


@routine
def density_at(v: Memory, p: Sites, site: int, x: float) -> float:
    """The sum of the site's terms, once it is set to x. A value beyond its limits is not set."""
    x = floor(x) if p.whole[site] else x
    if not p.lo[site] <= x <= p.hi[site]:
        return -math.inf
    set_site(v, p, site, x)
    return _density(v, p, site)


@routine
def _enumerate(v: Memory, p: Sites, site: int) -> float:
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
def _slice(v: Memory, p: Sites, site: int, widths: Own) -> float:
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
def _try_afar(v: Memory, p: Sites, site: int) -> float:
    start, lo = v[p.slots[site]], p.lo[site]
    level = _density(v, p, site) - log_chance(start, lo) - exponential(v)
    offered = distant_count(v, lo, p.hi[site])
    return offered if density_at(v, p, site, offered) - log_chance(offered, lo) > level else start


@kernel
def update(v: Memory, p: Sites, few: Ints, widths: Own) -> int:
    run(v, p.prelude)
    run(v, p.body)
    for site in range(p.size):
        density_at(v, p, site, _enumerate(v, p, site) if few[site] else _slice(v, p, site, widths))
        if p.whole[site] and not few[site] and p.lo[site] > -math.inf:
            density_at(v, p, site, _try_afar(v, p, site))
    return 0

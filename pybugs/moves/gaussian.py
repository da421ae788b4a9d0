"""Exact draws for leaves that are jointly Gaussian given the rest.

There are three ways, from cheap to strong: one leaf at a time, the whole block, and the block with its variances.
Burn-in tries each, and the cheapest that mixes well does most of the work.
"""

import math
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape, run
from pybugs.engine.layout import Layout
from pybugs.library.draws import scalar_normal_between as normal_between
from pybugs.moves.cholesky import Pattern
from pybugs.moves.field import LOG_DET, MOST_ENTRIES, SOUND, Assembly, Field, Space, locate
from pybugs.moves.move import Array, Move, Window, autocorrelation_times
from pybugs.moves.quadratic import Entries
from pybugs.moves.slopes import draw_on_slope
from pybugs.moves.structure import row_starts
from pybugs.moves.terms import Terms
from pybugs.native.jit import Floats, Ints, Longs, Memory, Own, kernel, record, routine
from pybugs.native.random import exponential, normal

SINGLY, BLOCK, CARRIED = range(3)
SHARE_OF_STRONGER = 0.1  # of the time, kept as insurance against a trap that burn-in never met
SLOWEST_CHEAP = 4.0  # the autocorrelation time up to which a cheaper way is considered
TRIES_WITHIN_BOUNDS = 3
MOST_OPERATIONS = 2e9
FAR_OUT = 1e4  # in sds. Beyond this, a mean plus a deviation would lose the digits that matter


class Rows(NamedTuple):
    size: int
    slots: Ints
    lo: Floats
    hi: Floats
    q: Own
    b: Own
    diagonal: Ints
    starts: Ints
    neighbours: Ints  # slots
    entries: Ints


@routine
def _step_on_tangent(v: Memory, x: float, pull: float, q: float, lo: float, hi: float) -> float:
    """A Metropolis step for exp(pull x - q x^2 / 2) where that is no bell between the limits. Exact if q is 0."""
    touch = min(max(pull / q if q > 0.0 else 0.0, lo), hi)
    offered = draw_on_slope(v, pull - q * touch, lo, hi)
    if not abs(offered) < math.inf:  # it has no integral, and a chain that wanders shows that
        offered = x + normal(v)
        return offered if lo <= offered <= hi and q == 0.0 and pull == 0.0 else x
    fall = 0.5 * q * (offered - x) * (offered + x - 2.0 * touch)
    return min(max(offered, lo), hi) if fall < exponential(v) else x


@kernel
def _draw_singly(v: Memory, r: Rows) -> int:
    for i in range(r.size):
        pull, q, lo, hi = r.b[i], r.q[r.diagonal[i]], r.lo[i], r.hi[i]
        for k in range(r.starts[i], r.starts[i + 1]):
            pull -= r.q[r.entries[k]] * v[r.neighbours[k]]
        variance = 1.0 / q
        mean, sd = pull * variance, math.sqrt(abs(variance))
        if 0.0 < variance < math.inf and max(lo - mean, mean - hi) < FAR_OUT * sd and sd < FAR_OUT * (hi - lo):
            x = mean + sd * normal(v)
            if not lo <= x <= hi:
                x = mean + sd * normal_between(v, (lo - mean) / sd, (hi - mean) / sd)
            if abs(x) < math.inf:
                v[r.slots[i]] = min(max(x, lo), hi)
        else:
            v[r.slots[i]] = _step_on_tangent(v, v[r.slots[i]], pull, q, lo, hi)
    return 0


@routine
def _draw_together(v: Memory, s: Space) -> bool:
    """Whether a draw fell within bounds. That depends on the variances, but not on the block's present values."""
    for _ in range(TRIES_WITHIN_BOUNDS if s.status[SOUND] else 0):
        for j in range(s.factor.size):
            s.z[j] = normal(v)
        if locate(s):
            for j in range(s.factor.size):
                v[s.slots[j]] = s.factor.work[j]
            s.penalty[0] = s.status[LOG_DET]
            return True
    return False


@kernel
def _draw_block(v: Memory, s: Space, refactor: Longs, singly: Longs, measure: Longs, carry: Longs, rates: Own) -> int:
    """rates[BLOCK] and rates[CARRIED] are shares of the sweeps; their fractions are carried two places on."""
    rates[BLOCK + 2] += rates[BLOCK]
    rates[CARRIED + 2] += rates[CARRIED]
    if rates[BLOCK + 2] < 1.0:
        run(v, singly)
        return 0
    rates[BLOCK + 2] -= 1.0
    run(v, refactor)
    drawn = _draw_together(v, s)
    if not drawn:
        run(v, singly)
    # The variances move whether or not the draw succeeded, or they would linger where it tends to fail.
    if rates[CARRIED + 2] >= 1.0:
        rates[CARRIED + 2] %= 1.0
        if abs(s.status[LOG_DET]) < math.inf:  # no move ends where this fails
            if not drawn:
                run(v, measure)
            run(v, carry)
    return 0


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
    return Tape.calling(_draw_singly, None, rows, cost=10 + 7.0 * leaves.size + 2 * off.size)


class Gaussian(Move):
    """`entries` must hold the whole diagonal. Each of `carriers` is a set of leaves in Q that may carry the block."""

    def __init__(self, layout: Layout, terms: Terms, leaves: Nodes, entries: Entries, carriers: list[Nodes]) -> None:
        scales = np.concatenate([leaves[:0], *carriers])
        assembly = Assembly(layout, entries, scales)
        singly = _singly(layout, leaves, assembly)
        diagonal = entries.rows.size == leaves.size
        pattern = (
            None
            if diagonal and not scales.size
            else Pattern.of(leaves.size, entries.rows, entries.columns, MOST_ENTRIES)
        )
        if pattern is None or pattern.operations > MOST_OPERATIONS:
            super().__init__(leaves, "conjugate normal draw", assembly.tape + singly)
            self.fresh = diagonal and bool((entries.q.interval()[0] >= 0).all())
            return
        field = Field(layout, leaves, assembly, pattern, approximate=False)
        inner = []
        if scales.size:
            varying = np.concatenate([leaves, scales, field.penalty])
            density = compile_tapes(layout, [field.log_density(terms, scales)], varying)
            tapes = density.prelude + density.body, density.body
            inner = [field.carrying(own, *tapes, density.offsets[0]) for own in carriers if own.size]
        carry = Tape.joining(*(move.tape + field.place for move in inner))
        block_cost = field.refactor.cost + field.solve_cost + 3 * leaves.size
        self.costs = np.array([singly.cost, block_cost, block_cost + carry.cost])
        self.rates, self.times = layout.reserve(5, [0, 1, bool(scales.size), 0, 0]), layout.reserve(3, math.inf)
        ways = field.refactor, singly, field.standardise, carry
        draw = Tape.calling(
            _draw_block, None, field.words, *(t.words for t in ways), self.rates, kept=ways, cost=self.costs[2]
        )
        super().__init__(leaves, f"Gaussian block of {leaves.size}", assembly.tape + draw, tuple(inner))
        self.strongest = CARRIED if scales.size else BLOCK
        self.learns = bool(scales.size) or block_cost > singly.cost + 100
        self.traced = layout.slots(np.concatenate([leaves[:: 1 + leaves.size // 2000], leaves[-20:], scales]))
        self.jumps = layout.reserve(3 * self.traced.size)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        rates, times = memory[self.rates : self.rates + 3], memory[self.times : self.times + 3]
        jumps = memory[self.jumps : self.jumps + 3 * self.traced.size].reshape(3, -1)
        if window.remaining > 5 or not window.remaining:
            return
        tried = CARRIED if rates[CARRIED] == 1 else BLOCK if rates[BLOCK] == 1 else SINGLY
        if len(seen) >= 50 and window.remaining != 2:
            times[tried] = autocorrelation_times(seen).max()
            jumps[tried] = np.square(np.diff(seen, axis=0)).mean(0) * len(seen) / window.sweeps
        # A short burn-in is too precious for trials.
        trial = {5: SINGLY, 4: BLOCK}.get(window.remaining, self.strongest) if len(seen) >= 50 else self.strongest
        rates[BLOCK:] = trial >= BLOCK, trial == CARRIED
        if window.remaining == 1:
            totals = self.costs + window.cost - self.costs[CARRIED] + 30
            # A trial may never have met the neck of a funnel. The strongest way has shown how far there is to go.
            slowest = np.maximum(times, (4 * seen.var(0) / jumps - 1).max(1) / 1.5)
            price = np.where(slowest <= SLOWEST_CHEAP, times * totals, math.inf)
            price[self.strongest] = min(times[self.strongest], 1e9) * totals[self.strongest]
            best = int(np.argmin(price[: self.strongest + 1]))
            for way in range(best + 1, self.strongest + 1):
                rates[way] = min(0.9, SHARE_OF_STRONGER * totals[best] / self.costs[way])

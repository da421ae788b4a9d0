"""A local search for a state that no factor rules out.

In each round, every violated factor nominates one of its leaves, and nominees that share no factor try new values
together. Factors gain weight for as long as they stay violated, which pushes a conflict along a chain of states until
it falls off the end (the breakout method, Morris 1993).
"""

from collections.abc import Callable

import numpy as np

from pybugs.algebra import Graph, Nodes
from pybugs.algebra.graph import spans
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.parts import Array, Mask

MOST_STEPS = 2e8  # of finding which leaves each factor has
PATIENCE = 2e9  # nanoseconds of search without progress
RESPECT = 60  # rounds without progress before the user's own values may change
SMALL_RANGE = 30
RARE = 100  # with this many factors for each violated one, their neighbourhood is searched on its own
HOPS, MOST_LINKS = 25, 60  # how far it extends, and through leaves of how many factors
ABSURD = -1e15  # a log density that is finite but useless
SLIGHT = 2.0**-30  # what it counts for, beside an impossible one


def _violations(factors: Array) -> Array:
    return np.where(np.isfinite(factors), SLIGHT * (factors <= ABSURD), 1.0)


class Repair:
    def __init__(self, graph: Graph, factors: Nodes, leaves: Nodes, evaluate: Evaluator) -> None:
        self._problem = graph, factors, leaves
        self.lo = graph.lo[leaves]
        self.hi = graph.hi[leaves]
        self.whole = graph.whole[leaves] > 0
        self._violations: Callable[[Array], Array] = lambda state: _violations(evaluate(state))
        pairs = graph.incidence(factors, leaves, MOST_STEPS)
        count = factors.size
        if pairs is None:  # under a long recursion, count the violations as one factor of every leaf
            pairs = (np.zeros(leaves.size, np.int32), np.arange(leaves.size, dtype=np.int32))
            count = 1
            self._violations = lambda state: _violations(evaluate(state)).sum(keepdims=True)
        rows, self._leaves = pairs
        self._widths, self._degrees = (
            np.bincount(rows, minlength=count),
            np.bincount(self._leaves, minlength=leaves.size),
        )
        self._factors = rows[np.argsort(self._leaves, kind="stable")]
        self._leaves_at, self._factors_at = (np.cumsum(n) - n for n in (self._widths, self._degrees))
        self._patience = int(np.clip(PATIENCE / (evaluate.cost + 5 * (count + leaves.size)), 3 * RESPECT, 4000))

    def _nominate(self, violated: Nodes, protected: Mask, rng: np.random.Generator) -> Nodes:
        """Leaves with few factors are preferred, and protected ones are a last resort."""
        widths = self._widths[violated]
        leaves = self._leaves[spans(self._leaves_at[violated], widths)]
        delay = rng.exponential(size=leaves.size) * self._degrees[leaves] ** rng.choice([0.0, 1.0, 1.0])
        delay *= np.where(protected[leaves], 1e30, 1.0) * np.where(self.lo[leaves] == self.hi[leaves], 1e60, 1.0)
        earliest = np.minimum.reduceat(delay, np.cumsum(widths) - widths)
        return np.unique(leaves[delay == np.repeat(earliest, widths)])

    def _apart(self, nominees: Nodes, rng: np.random.Generator) -> Nodes:
        """Those that outrank all with which they share a factor. Now and then the best connected go first."""
        degrees = self._degrees[nominees]
        rank = np.repeat(rng.random(nominees.size) + degrees * (rng.random() < 0.2), degrees)
        factors = self._factors[spans(self._factors_at[nominees], degrees)]
        best = np.zeros(self._widths.size)
        np.maximum.at(best, factors, rank)
        return nominees[np.logical_and.reduceat(best[factors] == rank, np.cumsum(degrees) - degrees)]

    def _propose(
        self, leaves: Nodes, current: Array, anchor: Array, boldness: float, rng: np.random.Generator
    ) -> Array:
        lo = self.lo[leaves]
        hi = self.hi[leaves]
        whole = self.whole[leaves]
        size = leaves.size
        kind, u = rng.random(size), rng.random(size)
        step = rng.choice([-1.0, 1.0], size) * 10 ** rng.uniform(-1.5, boldness, size)
        tried = np.where(kind < 0.5, current, anchor) + np.where(whole, np.sign(step) * np.ceil(np.abs(step)), step)
        tried = np.where((kind > 0.9) & ~whole, current * 10 ** (-3 * u), tried)
        anywhere = (tried < lo) | (tried > hi) | ((kind < 0.2) & (boldness > 1))
        tried = np.where(anywhere, np.where(np.isfinite(hi - lo), lo + u * (hi - lo), 2 * current - tried), tried)
        another = lo + (current - lo + 1 + np.floor(u * (hi - lo))) % (hi - lo + 1)
        tried = np.where(whole, np.where(hi - lo < SMALL_RANGE, another, np.round(tried)), tried)
        return np.where((lo <= tried) & (tried <= hi), tried, current)

    def _search_near(self, state: Array, violated: Nodes, protected: Mask, rng: np.random.Generator) -> None:
        """The last conflicts take most of the rounds, which should not each cost a pass over a large model."""
        graph, factors, leaves = self._problem
        near = np.zeros(factors.size, bool)
        free = np.zeros(leaves.size, bool)
        front = violated
        for _ in range(HOPS):
            found = np.unique(self._leaves[spans(self._leaves_at[front], self._widths[front])])
            found = found[~free[found] & (self._degrees[found] <= MOST_LINKS)]
            front = np.unique(self._factors[spans(self._factors_at[found], self._degrees[found])])
            front = front[~near[front]]
            free[found] = near[front] = True
        if 0 < 2 * near.sum() < near.size:
            some = graph.substitute(factors[near], leaves[~free], graph.constants(state[~free]))
            repair = Repair(graph, some, leaves[free], Evaluator(graph, some, leaves[free]))
            state[free] = repair(state[free], protected[free], rng)[0]

    def __call__(self, start: Array, protected: Mask, rng: np.random.Generator) -> tuple[Array, bool]:
        """The best state found, and whether it is possible."""
        state, violations = start.copy(), self._violations(start)
        weights = np.ones(violations.size)
        best = start
        fewest = violations.sum()
        stalled = 0
        narrowed = False
        while fewest and stalled < (self._patience if fewest >= 1 else RESPECT):
            violated = np.flatnonzero(violations).astype(np.int32)
            if not self._widths[violated].all():
                break
            if not narrowed and RARE * max(violated.size, 10) < violations.size:
                self._search_near(state, violated, protected, rng)
                violations, narrowed = self._violations(state), True
                if (total := violations.sum()) < fewest:
                    best, fewest = state.copy(), total
                continue
            leaves = self._apart(self._nominate(violated, protected & (stalled < RESPECT), rng), rng)
            current, degrees = state[leaves], self._degrees[leaves]
            state[leaves] = self._propose(leaves, current, start[leaves], min(0.5 + stalled / 25, 7.0), rng)
            after = self._violations(state)
            factors = self._factors[spans(self._factors_at[leaves], degrees)]
            gain = np.add.reduceat(weights[factors] * (violations - after)[factors], np.cumsum(degrees) - degrees)
            # Sideways steps stay near the start, or long searches would end far from anything typical.
            near = np.abs(state[leaves] - start[leaves]) <= np.maximum(
                2 + stalled / 20, np.abs(current - start[leaves])
            )
            accepted = (gain > 0) | ((gain == 0) & near & (self.whole[leaves] | (stalled > RESPECT // 4)))
            state[leaves[~accepted]] = current[~accepted]
            changed = factors[np.repeat(accepted, degrees)]
            violations[changed] = after[changed]
            stuck = factors[np.repeat(gain <= 0, degrees)]
            weights[stuck] += violations[stuck] > 0
            stalled += 1
            if (total := violations.sum()) < fewest:
                best, fewest, stalled = state.copy(), total, 0
        return best, fewest < 1

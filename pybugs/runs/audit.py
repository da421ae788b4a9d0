"""A test of a run's states against the density as the model states it, before any of the sampler's rewrites.

If the states follow the posterior, a Metropolis step of one leaf moves as much mass up any function as down it. The
audit works out the chance of a step each way from some stored states, and compares the two flows.
"""

from typing import NamedTuple

import numpy as np

from pybugs.algebra import Expr, store
from pybugs.algebra.forks import scratch
from pybugs.analysis.priors import LARGEST
from pybugs.engine.evaluator import Evaluator, Total
from pybugs.planning import Sampler
from pybugs.runs.ensemble import Floats

LARGEST_Z = 4.5
MOST_STATEMENTS, LEAVES_OF_EACH = 12, 4
MOST_TRIALS, FEWEST_TRIALS, PILOT_TRIALS = 512, 64, 4  # for each statement
BATCHES = 16
IMPOSSIBLE_SHARE = 0.005  # of the states, which allows for an overflow far out in a vague prior
BLOCK_VALUES = 1_000_000


class Fault(NamedTuple):
    """`leaf` is a place among the posterior's leaves, or None if the states are impossible."""

    leaf: int | None
    z: float


class Auditor:
    """States are rows of the posterior's leaves, and then of its cuts. It belongs to one thread."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, posterior, graph = sampler, sampler.posterior, sampler.posterior.graph
        leaves, factors, cuts = posterior.leaves, posterior.factors, posterior.cut_leaves
        wanted = np.append(leaves, posterior.without_cuts(cuts))
        if cuts.size:
            factors = factors[graph.depends(factors, leaves)]  # a cut takes no notice of the others
        with scratch(sampler.graph):
            completed = sampler.completed(wanted)
            same = np.array_equal(completed, sampler.live)
            self._complete = None if same else Evaluator(sampler.graph, completed, sampler.live)
        with scratch(graph):
            self._density = Total(graph, Expr.of(graph, factors), np.append(leaves, cuts))
        self.cost = self._density.cost + 4.0 * wanted.size + 30
        self._lo, self._hi, self._whole = graph.lo[leaves], graph.hi[leaves], graph.whole[leaves] == store.WHOLE
        ends = posterior.leaf_starts.tolist()
        # Full conditionals need not be those of any joint distribution.
        tested = [] if posterior.private_leaves.size else posterior.unknowns
        self._statements = [(ends[k], ends[k + 1]) for k, x in enumerate(tested) if x.name not in posterior.held]

    def states(self, glimpses: Floats, seed: np.random.SeedSequence) -> Floats:
        if self._complete is None:
            return glimpses
        self._complete.reseed(seed)
        return self._complete(glimpses)

    def heights(self, states: Floats) -> Floats:
        heights = self._density(states)
        return np.where(np.isnan(heights), -np.inf, heights)

    def can_replay(self, glimpses: Floats, states: Floats) -> bool:
        """A chaotic recursion cannot be rebuilt from its innovations, so the density as written is only noise."""
        sampler, leaves = self.sampler, self.sampler.posterior.leaves
        for formulas, live in sampler.states:
            stored = glimpses[:, np.argmax(live[:, None] == sampler.live, 1)]
            rebuilt = Evaluator(sampler.graph, formulas, leaves)(states[:, : leaves.size])
            if not np.allclose(rebuilt, stored, rtol=1e-6, atol=1e-6):
                return False
        return True

    def _rises(self, states: Floats, heights: Floats, rows: np.ndarray, leaves: np.ndarray, steps: Floats) -> Floats:
        """(2, trials): the change in the log density from a step up and a step down."""
        offered = states[rows, leaves] + np.array([steps, -steps])
        inside = (self._lo[leaves] <= offered) & (offered <= self._hi[leaves])
        rises, (sides, trials) = np.full(offered.shape, -np.inf), np.nonzero(inside)
        block = max(1, BLOCK_VALUES // states.shape[1])
        for first in range(0, trials.size, block):
            side, trial = sides[first : first + block], trials[first : first + block]
            changed = states[rows[trial]]
            changed[np.arange(trial.size), leaves[trial]] = offered[side, trial]
            rises[side, trial] = self.heights(changed) - heights[rows[trial]]
        return np.where(rises < np.inf, rises, -np.inf)

    def _rounded(self, steps: Floats, leaves: np.ndarray) -> Floats:
        return np.where(self._whole[leaves], np.maximum(np.round(steps), 1), steps)

    def _steps(self, states: Floats, heights: Floats, leaves: np.ndarray, widths: Floats) -> Floats:
        """About one and a half sds of each leaf given the rest, from how fast the density falls."""
        rows = np.tile(np.arange(PILOT_TRIALS) * (len(states) // PILOT_TRIALS), leaves.size)
        tried, steps = np.repeat(leaves, PILOT_TRIALS), 1.5 * widths
        for _ in range(2):
            rises = self._rises(states, heights, rows, tried, self._rounded(np.repeat(steps, PILOT_TRIALS), tried))
            falls = np.sort(-rises.max(0).reshape(-1, PILOT_TRIALS))[:, PILOT_TRIALS // 2]
            steps = steps * np.where(falls < np.inf, 1 / np.sqrt(np.maximum(falls, 1.0)), 0.2)
        return steps

    def _flows(
        self, states: Floats, heights: Floats, leaves: np.ndarray, trials: int, rng: np.random.Generator
    ) -> Fault:
        """`leaves` has a row for each statement. The functions are a leaf's size, its distance, and the density."""
        flat = leaves.reshape(-1)
        low, middle, high = np.sort(states[:, flat], 0)[[len(states) // 6, len(states) // 2, -1 - len(states) // 6]]
        widths = np.where(high > low, (high - low) / 2, 1.0)
        picks = (np.arange(flat.size).reshape(leaves.shape)[:, np.arange(trials) % leaves.shape[1]]).reshape(-1)
        rows = np.tile(np.arange(trials) * len(states) // trials, len(leaves))
        steps = self._steps(states, heights, flat, widths)[picks] * np.exp(0.4 * rng.standard_normal(picks.size))
        steps = self._rounded(steps, flat[picks])
        rises = self._rises(states, heights, rows, flat[picks], steps)
        offsets, scale = states[rows, flat[picks]] - middle[picks], 1.5 * widths[picks]
        here, there = np.tanh(offsets / scale), np.tanh((offsets + np.array([steps, -steps])) / scale)
        changes = np.array([there - here, there * there - here * here, np.clip(rises, -3, 3)])
        flows = changes / (1 + np.exp(-rises))
        net, shape = flows.sum(1), (len(changes), len(leaves), -1)
        by_batch = net.reshape(*shape[:2], BATCHES, -1).sum(-1)
        # The second allows for a rare value that no state has, and the third for states that are alike.
        variance = np.maximum(
            np.square(net).reshape(shape).sum(-1), (flows * changes).sum(1).reshape(shape).sum(-1) / 2
        )
        variance = np.maximum(variance, BATCHES * by_batch.var(-1, ddof=1))
        z = np.nan_to_num(np.abs(by_batch.sum(-1)) / np.sqrt(variance + 1e-20)).max(0)
        return Fault(int(leaves[z.argmax(), 0]), float(z.max()))

    def worst(self, states: Floats, heights: Floats, evaluations: float, rng: np.random.Generator) -> Fault:
        """The gravest sign of a fault that about so many evaluations find. The states are in the order of the run."""
        # A very vague prior's draw may be beyond any float, and is then held at a limit where it fits no density.
        as_drawn = (np.abs(states) != LARGEST).all(1)
        states, heights = states[as_drawn], heights[as_drawn]
        possible = np.isfinite(heights)
        if (~possible).sum() > max(1, IMPOSSIBLE_SHARE * possible.size):
            return Fault(None, np.inf)
        count = min(len(self._statements), MOST_STATEMENTS, int(evaluations / (3 * FEWEST_TRIALS)))
        if not count or possible.sum() < BATCHES:
            return Fault(None, 0.0)
        chosen = np.array(self._statements)[rng.permutation(len(self._statements))[:count]]
        # A state is used again only for another leaf.
        trials = min(
            evaluations / (3 * count), MOST_TRIALS, possible.sum() * min(np.diff(chosen).min(), LEAVES_OF_EACH)
        )
        leaves = rng.integers(chosen[:, :1], chosen[:, 1:], (count, LEAVES_OF_EACH))
        states, heights, trials = states[possible], heights[possible], int(trials) // BATCHES * BATCHES
        if (fault := self._flows(states, heights, leaves, trials, rng)).z <= LARGEST_Z:
            return fault
        # Plain updates may miss what the usual ones reach, so an alarm is checked on the states between those used.
        others = np.roll(np.arange(len(states)), -max(1, len(states) // (2 * trials)))
        return fault._replace(z=(fault.z + self._flows(states[others], heights[others], leaves, trials, rng).z) / 2)

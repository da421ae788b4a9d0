"""Burn-in tries other plans for a component that mixes slowly for its cost, and keeps the best.

Plans are compared by effective draws for counted work. Nothing is timed, so one seed gives one choice.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pybugs.analysis import thresholds
from pybugs.moves.move import Array
from pybugs.planning.chain import Chain
from pybugs.planning.mixing import compared, effective_draws
from pybugs.planning.plan import Choice, make_plan
from pybugs.planning.sampler import Sampler, watched_places
from pybugs.planning.styles import STYLES, USUAL

FEWEST_SWEEPS, MOST_TUNING, MOST_DRAWS = 100, 3000, 2000  # of a trial
TIMES_TO_MEASURE = 30  # autocorrelation times
TOO_FEW = 6  # effective draws, which say only that a plan is no better than that
MOST_COMPONENTS = 3
PLANNING_COST, PLANNING_COST_OF_NODE = 1e7, 2000  # nanoseconds, with the tuners' own work


@dataclass(frozen=True)
class Trial:
    """`seen` has a row of the watched leaves for each `thin` sweeps, which took `work` nanoseconds each."""

    choices: tuple[Choice, ...]
    seen: Array
    thin: int
    work: float
    position: Array

    @property
    def total(self) -> float:
        return len(self.seen) * self.thin * self.work


def slow_components(chain: Chain) -> list[int]:
    """By what the chain's last burn-in saw, the slowest first."""
    sampler, seen = chain.sampler, chain.recent
    if sampler.overrides or not sampler.plan.components or len(seen) < FEWEST_SWEEPS / 2 or not seen.size:
        return []
    work, one_pass = sampler.work(chain.memory), thresholds.NODE_NANOSECONDS * sampler.size
    with np.errstate(all="ignore"):
        sizes = effective_draws(seen)
    prices = work * chain.recent_thin * len(seen) / sizes
    slow = (prices > max(thresholds.SLOW_PASSES * one_pass, thresholds.WORTH_TRYING)) | (sizes < TOO_FEW)
    if not slow.any():
        return []
    leaves = sampler.posterior.leaves[np.intersect1d(sampler.live_places, watched_places(sampler.posterior))]
    worst = [prices[slow & np.isin(leaves, own)].max(initial=0) for own in sampler.plan.components]
    return [int(number) for number in np.argsort(worst)[::-1][:MOST_COMPONENTS] if worst[number]]


class Audition:
    """Of one component, with the rest of the plan as it is. `work_done` by the run so far may raise its budget."""

    def __init__(
        self, chain: Chain, component: int, choices: tuple[Choice, ...], seed: Callable[[int], np.random.SeedSequence]
    ) -> None:
        self.chain, self.component, self.seed = chain, component, seed
        self.sampler, self.posterior = chain.sampler, chain.sampler.posterior
        self.others = tuple(choice for choice in choices if choice.component != component)
        self.present = tuple(choice for choice in choices if choice.component == component)
        leaves = self.posterior.leaves[watched_places(self.posterior)]
        self.leaves = leaves[np.isin(leaves, self.sampler.plan.components[component])]
        self.trials: list[Trial] = []

    def _measure(self, chain: Chain, choices: tuple[Choice, ...], sweeps: float) -> Iterator[None]:
        thin = math.ceil(sweeps / MOST_DRAWS)
        seen = np.empty((self.leaves.size, int(sweeps / thin)))
        chain.sampler.begin_record(chain.memory)
        chain.watch(chain.sampler.recorder(self.leaves))
        for first, last in chain.chunks(seen.shape[1], thin):
            chain.draw(seen[:, first:last], thin)
            yield
        self.trials.append(Trial(choices, seen.T, thin, chain.sampler.work(chain.memory), chain.position()))

    def _rates(self) -> Array:
        """(trials, leaves): effective draws for each nanosecond, without the leaves that no plan moves enough."""
        sizes = np.array(compared([trial.seen for trial in self.trials]))
        judged = sizes.max(0) >= TOO_FEW
        sizes = sizes[:, judged] if (judged & np.isfinite(sizes).all(0)).any() else sizes
        lengths = np.array([[len(trial.seen)] for trial in self.trials])
        return np.minimum(sizes, lengths) / np.array([[trial.total] for trial in self.trials])

    def _best(self) -> tuple[Trial, float]:
        """With its nanoseconds for an effective draw. The present plan stays unless another is clearly better."""
        scores = self._rates().min(1)
        best = int(scores.argmax()) if scores.max() > thresholds.CLEAR_GAIN * scores[0] else 0
        return self.trials[best], float(1 / scores[best])

    def _candidates(self) -> Iterator[tuple[tuple[Choice, ...], Sampler | None]]:
        """Those whose plans are the same as an earlier one's have no sampler."""
        known = [self.sampler.plan.outline()]
        for name in STYLES:
            choices = () if name == USUAL.name else (Choice(self.component, name),)
            if choices != self.present:
                plan = make_plan(self.posterior, {}, self.others + choices)
                is_new = plan.outline() not in known
                known.append(plan.outline())
                yield choices, Sampler(self.posterior, {}, self.others + choices, plan) if is_new else None

    def _try(self, sampler: Sampler, choices: tuple[Choice, ...], start: Array, budget: float) -> Iterator[None]:
        chain = Chain(sampler, start, self.seed(len(self.trials)))
        for _ in chain.burn(int(min(budget / 2 / sampler.cost, MOST_TUNING)), brief=True):
            yield
        yield from self._measure(chain, choices, max(budget / 2 / sampler.work(chain.memory), FEWEST_SWEEPS / 2))

    def hold(self, work_done: float) -> Iterator[None]:
        """Yields now and then. Each trial gets the work in which the best plan so far makes some effective draws."""
        own = Chain(self.sampler, self.chain.position(), self.seed(0))
        own.take_over(self.chain)
        slowest = len(self.chain.recent) * self.chain.recent_thin / effective_draws(self.chain.recent).min()
        most, work = max(thresholds.MOST_FOR_A_TRIAL, work_done / 4), self.sampler.work(own.memory)
        yield from self._measure(
            own, self.present, max(min(TIMES_TO_MEASURE * slowest, most / 4 / work), FEWEST_SWEEPS)
        )
        spent, planning = 0.0, PLANNING_COST + PLANNING_COST_OF_NODE * self.sampler.size
        candidates = self._candidates()
        while True:
            best, price = self._best()
            if price * TOO_FEW > best.total:  # it is at least this dear
                price *= TIMES_TO_MEASURE
            left = min(thresholds.DRAWS_FOR_ALL * price, max(thresholds.MOST_FOR_ALL, work_done)) - spent
            if price < thresholds.WORTH_TRYING or left < planning or not (candidate := next(candidates, None)):
                return
            choices, sampler = candidate
            budget = min(thresholds.DRAWS_FOR_A_TRIAL * price, most, left)
            spent += planning / 4
            if sampler and FEWEST_SWEEPS * sampler.cost < budget:
                yield from self._try(sampler, choices, best.position, budget)
                spent += planning + 2 * self.trials[-1].total

    def _repeated(self, trial: Trial, work: float) -> tuple[Choice, ...]:
        """A cheap plan runs until it has done this much work, or has made about one effective draw."""
        sweeps_for_one = len(trial.seen) * trial.thin / compared([trial.seen])[0].min()
        repeats = int(np.clip(min(work / trial.work, sweeps_for_one / 2), 1, thresholds.MOST_REPEATS))
        if len(trial.choices) > 1 or (repeats == 1 and not trial.choices):
            return trial.choices
        choice = trial.choices[0] if trial.choices else Choice(self.component, USUAL.name)
        return (choice._replace(repeats=choice.repeats * repeats),)

    def outcome(self) -> tuple[Choice, ...]:
        """The choices for all components. Two plans share the work if each is best on other leaves."""
        (best, price), rates = self._best(), self._rates()
        pairs = [
            pair for pair in combinations(range(len(rates)), 2) if all(len(self.trials[k].choices) < 2 for k in pair)
        ]
        together = [rates[list(pair)].mean(0).min() for pair in pairs]
        if together and max(together) * price > thresholds.CLEAR_GAIN:
            both = [self.trials[k] for k in pairs[int(np.argmax(together))]]
            usual, work = (Choice(self.component, USUAL.name),), max(trial.work for trial in both)
            return self.others + tuple(choice for trial in both for choice in self._repeated(trial, work) or usual)
        return self.others + (self.present if best is self.trials[0] else self._repeated(best, self.trials[0].work))

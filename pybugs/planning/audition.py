"""Burn-in tries other plans for a component that mixes slowly for its cost, and keeps the best.

Plans are compared by effective draws for counted work. Nothing is timed, so one seed gives one choice.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from pybugs.algebra import Nodes
from pybugs.analysis import thresholds
from pybugs.moves.hamiltonian import HamiltonianBlock
from pybugs.moves.move import Array
from pybugs.moves.nuts import NutsBlock
from pybugs.moves.sites import Singly
from pybugs.moves.tuning.phases import autocorrelation_times
from pybugs.planning.chain import Chain
from pybugs.planning.mixing import compared, effective_draws
from pybugs.planning.plan import Choice, Plan, make_plan
from pybugs.planning.sampler import MOST_WATCHED, Sampler, watched_places
from pybugs.planning.styles import STYLES, USUAL
from pybugs.posterior.parts import gathered
from pybugs.system.records import read_only

FEWEST_SWEEPS, MOST_TUNING, MOST_DRAWS = 100, 3000, 2000  # of a trial
NUTS_TUNING, USUAL_SWEEPS = 300, 400
LONGEST_TRIAL, SHORT_WORK = 6000, 5e7  # sweeps, or nanoseconds if that is more
LONGER_PATHS = 4  # times the usual cost of a Hamiltonian block
OVERRUN = 1.5  # times its budget
UNMEASURED = 10  # times the least that a plan can cost, if it has too few effective draws to say more
TIMES_TO_MEASURE = 30  # autocorrelation times
TOO_FEW = 6  # effective draws, which say only that a plan is no better than that
MOST_COMPONENTS = 3
ROUGHLY = 2  # by how much the quick look at a burn-in may flatter it
Seeds = Callable[[int], np.random.SeedSequence]
PLANNING_COST, PLANNING_COST_OF_NODE = 1e7, 2000  # nanoseconds, with the tuners' own work


@read_only
class Trial:
    """`seen` has a row of the watched nodes for each `thin` sweeps, which took `work` nanoseconds each."""

    choices: tuple[Choice, ...]
    seen: Array
    thin: int
    work: float
    position: Array

    @property
    def total(self) -> float:
        return len(self.seen) * self.thin * self.work


def _least_price(sampler: Sampler) -> float:
    """The nanoseconds for an effective draw from which other plans are worth trying."""
    return max(thresholds.SLOW_PASSES * thresholds.NODE_NANOSECONDS * sampler.size, thresholds.WORTH_TRYING)


def _is_entangled(plan: Plan) -> bool:
    """Whether single updates each reach most terms, as through a shared sum. Wiring them takes quadratic memory."""
    graph, steps = plan.graph, [step for step in plan.all_steps() if isinstance(step, Singly)]
    budget = graph.affordable_steps + thresholds.MOST_STEPS_TO_TRY
    return any(graph.incidence(step.terms.parts(step.leaves).atoms, step.leaves, budget) is None for step in steps)


def slow_components(chain: Chain) -> list[int]:
    """By what the chain's last burn-in saw, the slowest first."""
    sampler, seen = chain.sampler, chain.recent
    if sampler.overrides or not sampler.plan.components or len(seen) < FEWEST_SWEEPS / 2 or not seen.size:
        return []
    with np.errstate(all="ignore"):
        sizes = len(seen) / autocorrelation_times(seen)
    prices = sampler.work(chain.memory) * chain.recent_thin * len(seen) / sizes
    slow = (ROUGHLY * prices > _least_price(sampler)) | (sizes < ROUGHLY * TOO_FEW)
    if not slow.any():
        return []
    leaves = sampler.posterior.leaves[np.intersect1d(sampler.live_places, watched_places(sampler.posterior))]
    if len(seen) * chain.recent_thin < thresholds.PATIENT_SWEEPS:
        good = gathered(step.leaves for step in sampler.plan.all_steps() if step.seldom_beaten)
        for own in sampler.plan.components:
            slow &= ~(np.isin(leaves, own) & np.isin(sampler.restated(own), good).any())
    worst = [prices[slow & np.isin(leaves, own)].max(initial=0) for own in sampler.plan.components]
    return [int(number) for number in np.argsort(worst)[::-1][:MOST_COMPONENTS] if worst[number]]


class Audition:
    """Of one component, with the rest of the plan as it is.

    It is judged by those of the `wanted` nodes that depend on it, or if none are wanted yet, by its own leaves.
    """

    def __init__(self, chain: Chain, component: int, choices: tuple[Choice, ...], wanted: Nodes, seed: Seeds) -> None:
        self.chain, self.component, self.seed = chain, component, seed
        self.sampler, self.posterior = chain.sampler, chain.sampler.posterior
        self.others = tuple(choice for choice in choices if choice.component != component)
        self.present = tuple(choice for choice in choices if choice.component == component)
        nodes = wanted if wanted.size else self.posterior.leaves[watched_places(self.posterior)]
        nodes = nodes[self.posterior.graph.depends(nodes, self.sampler.plan.components[component])]
        self.nodes = nodes[:: 1 + nodes.size // MOST_WATCHED]
        self.trials: list[Trial] = []

    def _measure(self, chain: Chain, choices: tuple[Choice, ...], sweeps: float) -> Iterator[None]:
        thin = math.ceil(sweeps / MOST_DRAWS)
        seen = np.empty((self.nodes.size, int(sweeps / thin)))
        chain.sampler.begin_record(chain.memory)
        chain.watch(chain.sampler.recorder(self.nodes))
        for first, last in chain.chunks(seen.shape[1], thin):
            chain.draw(seen[:, first:last], thin)
            yield
        self.trials.append(Trial(choices, seen.T, thin, chain.sampler.work(chain.memory), chain.position()))

    def _rates(self, lenient: bool = False) -> Array:
        """(trials, nodes): effective draws for each nanosecond.

        The `lenient` rates leave out the few nodes that no plan moves enough to judge, which may be unidentified.
        """
        lengths = np.array([[len(trial.seen)] for trial in self.trials])
        sizes = np.minimum(compared([trial.seen for trial in self.trials]), lengths)
        judged = sizes.max(0) >= TOO_FEW
        if lenient and judged.mean() > 0.5:
            sizes = sizes[:, judged]
        return np.asarray(sizes / np.array([[trial.total] for trial in self.trials]))

    def _best(self, lenient: bool = False) -> tuple[Trial, float]:
        """With its nanoseconds for an effective draw. The present plan stays unless another is clearly better."""
        scores = self._rates(lenient).min(1)
        sizes = scores * [trial.total for trial in self.trials]
        measured, noise = sizes >= TOO_FEW, 2 / np.sqrt(sizes)
        gain = thresholds.CLEAR_GAIN * (1 + noise + noise[0]) if measured[0] else 1 / UNMEASURED
        best = int(np.where(measured & (scores > gain * scores[0]), scores, 0).argmax())
        return self.trials[best], float((1 if measured[best] else UNMEASURED) / scores[best])

    def _candidates(self) -> Iterator[tuple[tuple[Choice, ...], Sampler | None]]:
        """Those whose plans are the same as an earlier one's, or too dear to compile, have no sampler.

        The present plan comes first, since a chain that arrived late may have tuned it badly.
        """
        if self.sampler.adapts:
            yield self.present, self.sampler
        known = [self.sampler.plan.outline()]
        for name in STYLES:
            choices = () if name == USUAL.name else (Choice(self.component, name),)
            if choices != self.present:
                plan = make_plan(self.posterior, {}, self.others + choices)
                is_new = plan.outline() not in known and (not _is_entangled(plan) or _is_entangled(self.sampler.plan))
                known.append(plan.outline())
                yield choices, Sampler(self.posterior, {}, self.others + choices, plan) if is_new else None

    def _try(self, sampler: Sampler, choices: tuple[Choice, ...], start: Array, budget: float) -> Iterator[None]:
        """Half of the budget is for tuning. Paths of unforeseen length may use it up, which ends the trial."""
        chain, sweeps = Chain(sampler, start, self.seed(len(self.trials))), self._tuning_sweeps(sampler, budget)
        for share in chain.burn(sweeps, brief=True):
            yield
            if (work := share * sweeps * sampler.work(chain.memory)) > OVERRUN * budget:
                self._spent += work
                return
        work = sampler.work(chain.memory)
        longest = max(LONGEST_TRIAL, SHORT_WORK / work)
        yield from self._measure(chain, choices, max(min(budget / 2 / work, longest), FEWEST_SWEEPS / 2))
        self._spent += sweeps * work + self.trials[-1].total

    @staticmethod
    def _tuning_sweeps(sampler: Sampler, budget: float) -> int:
        """Paths may be far longer than their cost allows for, and NUTS gains little from a long burn-in."""
        sweeps, steps = budget / 2 / sampler.cost, list(sampler.plan.all_steps())
        if any(isinstance(step, NutsBlock) for step in steps):
            return int(min(sweeps, NUTS_TUNING))
        if any(isinstance(step, HamiltonianBlock) for step in steps):
            sweeps = min(sweeps, max(sweeps / LONGER_PATHS, NUTS_TUNING))
        return int(min(sweeps, MOST_TUNING))

    def hold(self, work_done: float) -> Iterator[None]:
        """Yields now and then. Each trial gets the work in which the best plan so far makes some effective draws."""
        if not self.nodes.size:
            return
        own = Chain(self.sampler, self.chain.position(), self.seed(0))
        own.take_over(self.chain)
        slowest = len(self.chain.recent) * self.chain.recent_thin / effective_draws(self.chain.recent).min()
        sweeps = min(
            max(TIMES_TO_MEASURE * slowest, USUAL_SWEEPS),
            max(SHORT_WORK, work_done / 2) / self.sampler.work(own.memory),
        )
        yield from self._measure(own, self.present, max(sweeps, FEWEST_SWEEPS))
        self._spent, planning = 0.0, PLANNING_COST + PLANNING_COST_OF_NODE * self.sampler.size
        affordable = max(thresholds.TIMES_THE_BURNIN * work_done, thresholds.ALWAYS_AFFORDED)
        candidates, most = self._candidates(), max(min(affordable, thresholds.MOST_FOR_ALL), work_done)
        while True:
            best, price = self._best()
            left = min(thresholds.DRAWS_FOR_ALL * price, most) - self._spent
            if price < _least_price(self.sampler) or left < planning or not (candidate := next(candidates, None)):
                return
            choices, sampler = candidate
            budget = min(thresholds.DRAWS_FOR_A_TRIAL * price, most / 2, left)
            self._spent += planning / 4
            fitting = sum(move.fitting_cost for move in sampler.moves) if sampler else 0.0
            if sampler and FEWEST_SWEEPS * sampler.cost < budget and fitting < max(left, SHORT_WORK):
                self._spent += planning + fitting
                yield from self._try(sampler, choices, best.position, budget)

    def _repeated(self, trial: Trial, work: float) -> tuple[Choice, ...]:
        """A cheap plan runs until it has done this much work, or has made about one effective draw."""
        sweeps_for_one = len(trial.seen) * trial.thin / compared([trial.seen])[0].min()
        repeats = int(np.clip(min(work / trial.work, sweeps_for_one / 2), 1, thresholds.MOST_REPEATS))
        if len(trial.choices) > 1 or (repeats == 1 and not trial.choices):
            return trial.choices
        choice = trial.choices[0] if trial.choices else Choice(self.component, USUAL.name)
        return (choice._replace(repeats=choice.repeats * repeats),)

    @property
    def finds_better(self) -> bool:
        """Than the present plan as it is tuned. That may be the same plan, tuned anew."""
        return len(self.trials) > 1 and self._best(lenient=True)[0] is not self.trials[0]

    def outcome(self) -> tuple[Choice, ...]:
        """The choices for all components. Two plans share the work if each is best on other leaves."""
        if len(self.trials) < 2:
            return self.others + self.present
        (best, price), rates = self._best(lenient=True), self._rates(lenient=True)
        pairs = [
            pair for pair in combinations(range(len(rates)), 2) if all(len(self.trials[k].choices) < 2 for k in pair)
        ]
        together = [rates[list(pair)].mean(0).min() for pair in pairs]
        measured = price * TOO_FEW <= best.total
        if together and measured and max(together) * price > thresholds.PAIR_GAIN:
            both = [self.trials[k] for k in pairs[int(np.argmax(together))]]
            usual, work = (Choice(self.component, USUAL.name),), max(trial.work for trial in both)
            return self.others + tuple(choice for trial in both for choice in self._repeated(trial, work) or usual)
        return self.others + (
            self.present if best.choices == self.present else self._repeated(best, self.trials[0].work)
        )

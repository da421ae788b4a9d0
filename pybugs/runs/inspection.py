"""Checks of a run that look past its monitored nodes, at glimpses of the chains' whole states."""

import math
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np

from pybugs.algebra import store
from pybugs.errors import ModelError, warn
from pybugs.graph.wording import listed
from pybugs.moves.collapsed import Collapsed
from pybugs.planning import Sampler
from pybugs.posterior.parts import gathered
from pybugs.posterior.target import Unknown
from pybugs.results.problems import MOST_NAMED, Problem, apart_from_others
from pybugs.runs.audit import LARGEST_Z, Auditor
from pybugs.runs.ensemble import Floats
from pybugs.runs.run import AUDIT, LARGE_GRAPH, Run
from pybugs.runs.solver_failures import has_solver, lost_to_solvers
from pybugs.runs.verdict import FEWEST_TO_JUDGE, NEVER_MOVED_ADVICE

SHARE_OF_TIME = 0.02
LOADING_NANOSECONDS, NODE_NANOSECONDS = 8e6, 1000  # the time to load a model, and more for each node of its graph
ONE_FIT_IN = 16  # of a batch's fits that share a sampler
FEWEST_GLIMPSES = 16  # of each chain, to judge the density or a discrete leaf
DENSITY_RHAT, DENSITY_Z = 1.1, 4.0
HUGE, ENDLESS = 1e10, 1e100
_auditors: WeakKeyDictionary[Sampler, Auditor] = WeakKeyDictionary()


def owner_of(run: Run, place: int) -> tuple[Unknown, int]:
    """The unknown and the lane that have this place among the posterior's leaves."""
    posterior = run.model.posterior
    number = int(posterior.owners(place))
    unknown = posterior.unknowns[number]
    return unknown, (place - int(posterior.leaf_starts[number])) // unknown.coordinates.leaves[0].size


def names_of(run: Run, columns: np.ndarray) -> tuple[str, ...]:
    """The nodes that some of the live leaves belong to. Only the first few are named."""
    owners = (owner_of(run, place) for place in run.sampler.live_places[columns[: 10 * MOST_NAMED]].tolist())
    return tuple(dict.fromkeys(unknown.part.name(lane) for unknown, lane in owners))


def fall_back(run: Run, fault: Problem) -> None:
    advice = "This is slower, and points to a fault in one of the usual updates. Please report it, with the model."
    warn(f"{fault.cause}, so the run is made again with plain updates", advice=advice)
    run.use_plain_updates()


class Inspection:
    def __init__(self, run: Run) -> None:
        self.run, self.glimpses = run, run.glimpses
        work = (run.before + run.sweeps) * run.settings.chains * run.sampler.cost
        self._nanoseconds = SHARE_OF_TIME * (work + LOADING_NANOSECONDS + NODE_NANOSECONDS * run.sampler.size)
        self._judged = run.draws >= FEWEST_TO_JUDGE and self.glimpses.size > 0
        self._in_full = self._judged and not (run.model.posterior.held and run.settings.seed % ONE_FIT_IN)

    @cached_property
    def _auditor(self) -> Auditor:
        sampler = self.run.sampler
        auditor = _auditors.get(sampler) or Auditor(proxy(sampler))
        if sampler.size < LARGE_GRAPH / 100:
            _auditors[sampler] = auditor
        return auditor

    @cached_property
    def _sample(self) -> tuple[Floats, Floats, Floats]:
        """As many glimpses as can be afforded, their states and their heights, each (chains, glimpses, ...)."""
        auditor, (chains, count, _) = self._auditor, self.glimpses.shape
        wanted = max(0.3 * self._nanoseconds / (auditor.cost * chains), FEWEST_GLIMPSES)
        glimpses = self.glimpses[:, :: max(1, int(count / wanted))]
        states = auditor.states(glimpses, self.run.seed_for(AUDIT))
        return glimpses, states, auditor.heights(states)

    def _can_replay(self) -> bool:
        glimpses, states, _ = self._sample
        return self._auditor.can_replay(glimpses[:, -1], states[:, -1])

    def refuse_runaways(self) -> None:
        """Raise an error if a chain is far out where the density still does not fall, as only a flat prior allows."""
        glimpses, graph = self.glimpses, self.run.sampler.graph
        if not glimpses.size or not (largest := np.abs(glimpses).max((0, 1))).max() > HUGE:
            return
        if all(unknown.part.distribution.proper for unknown in self.run.model.posterior.unknowns):
            return
        live = self.run.sampler.live
        far = (largest > HUGE) & (graph.whole[live] != store.WHOLE) & np.isinf(graph.hi[live] - graph.lo[live])
        column = int(np.argmax(np.where(far, largest, 0)))
        here = glimpses.reshape(-1, live.size)[np.abs(glimpses[..., column]).argmax()]
        if largest[column] < ENDLESS and far.any():
            beyond = np.where(far & (np.abs(here) > HUGE), here * (ENDLESS / largest[column]), here)
            heights = self._auditor.heights(self._auditor.states(np.array([here, beyond]), self.run.seed_for(AUDIT)))
            far &= heights[1] > heights[0] - 20
        if far.any():
            unknown, lane = owner_of(self.run, int(self.run.sampler.live_places[column]))
            raise ModelError(
                f"there is no posterior: {unknown.part.name(lane)} drifts without limit, since neither its prior nor "
                "the data bound it",
                unknown.plate.statement.place,
                "Give it a proper prior, such as dnorm(0, 0.1). In a logistic model, look for a covariate that "
                "separates the outcomes.",
            )

    def _frozen(self) -> np.ndarray:
        """A discrete leaf may be all but certain. It is frozen if chains keep to different values of it, or if an
        equation ties it and none that are tied ever moved."""
        sampler, glimpses = self.run.sampler, self.glimpses
        graph, live = sampler.graph, sampler.live
        still = (glimpses == glimpses[:, :1]).all(1) & ~np.isin(live, sampler.layout.fixed)
        still &= graph.lo[live] < graph.hi[live]
        if glimpses.shape[1] < 2 or not still.any():
            return np.empty(0, np.intp)
        whole, first = graph.whole[live] == store.WHOLE, glimpses[:, 0]
        frozen = ~whole & (still.any(0) if glimpses.shape[1] >= FEWEST_GLIMPSES else still.all(0))
        if glimpses.shape[1] >= FEWEST_GLIMPSES:
            # Chains may number their clusters differently. Whether that matters shows in the monitored nodes.
            labels = gathered(step.leaves for step in sampler.plan.all_steps() if isinstance(step, Collapsed))
            frozen |= whole & still.all(0) & (first != first[0]).any(0) & ~np.isin(live, labels)
            if (rigid := np.isin(live, sampler.rigid)).any() and still[:, rigid].all():
                frozen |= rigid
        return np.flatnonzero(frozen)

    def _density_problem(self) -> Problem | None:
        """Split R-hat on ranks, which must also be beyond what chance gives so few glimpses."""
        heights = self._sample[2]
        chains, half = len(heights), heights.shape[1] // 2
        if 2 * half < FEWEST_GLIMPSES or not np.ptp(heights) > 1e-6:
            return None
        ordered = np.sort(heights, None)
        ranks = np.searchsorted(ordered, heights) + np.searchsorted(ordered, heights, "right")
        halves = ranks[:, -2 * half :].reshape(2 * chains, half)
        ratio = halves.mean(1).var(ddof=1) / (halves.var(1, ddof=1).mean() + 1e-9)
        # The cube root of a chi-square is close to normal (Wilson and Hilferty 1931).
        spread = 2 / (9 * (2 * chains - 1))
        z, rhat = ((half * ratio) ** (1 / 3) - 1 + spread) / math.sqrt(spread), math.sqrt((half - 1) / half + ratio)
        if rhat <= DENSITY_RHAT or z <= DENSITY_Z or not self._can_replay():
            return None
        cause = f"the run has not converged for the log density (R-hat {min(rhat, 99):.2f})"
        advice = "Some unknown is still drifting, or the chains are in different places. Run longer, and monitor more."
        return Problem("unconverged", ("log density",), cause + apart_from_others(heights[None]), advice)

    @cached_property
    def problems(self) -> list[Problem]:
        found = []
        if self._judged and (frozen := self._frozen()).size:
            names = names_of(self.run, frozen)
            cause = f"a chain never moved for {listed(names, MOST_NAMED)}"
            found.append(Problem("stuck", names, cause, NEVER_MOVED_ADVICE))
        with np.errstate(all="ignore"):
            if self._in_full and (problem := self._density_problem()):
                found.append(problem)
        if self._in_full and has_solver(posterior := self.run.model.posterior):
            states, rng = self._sample[1], np.random.default_rng(self.run.seed_for(AUDIT))
            if problem := lost_to_solvers(posterior, states.reshape(-1, states.shape[-1]), rng):
                found.append(problem)
        return found

    @cached_property
    def fault(self) -> Problem | None:
        """None if the draws pass the audit."""
        if not self._in_full:
            return None
        _, states, heights = self._sample
        rng, evaluations = np.random.default_rng(self.run.seed_for(AUDIT)), self._nanoseconds / self._auditor.cost
        with np.errstate(all="ignore"):
            fault = self._auditor.worst(states.reshape(heights.size, -1), heights.reshape(-1), evaluations, rng)
        if fault.z <= LARGEST_Z or not self._can_replay():
            return None
        advice = "Do not use these summaries. Try a longer burn-in, and check that the posterior is proper."
        if fault.leaf is None:
            return Problem("audit", (), "some of the draws are impossible under the model", advice)
        name = owner_of(self.run, fault.leaf)[0].plate.variable.name
        return Problem("audit", (name,), f"the draws of {name} do not fit the model's density", advice)

"""The integral of a posterior's density: over each separate place that holds mass, by a bridge or else a ladder."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from pybugs.algebra import Nodes
from pybugs.errors import ModelError, UsageError
from pybugs.planning import Sampler
from pybugs.planning.chain import Chain
from pybugs.runs.ensemble import Ensemble, Floats
from pybugs.runs.evidence.bridge import FAILED, Estimate, bridge, error_of, have_mixed
from pybugs.runs.evidence.integrand import Integrand
from pybugs.runs.evidence.proposals import MOST_DENSE, Effects, Layered, Plain, find_effects
from pybugs.runs.evidence.relabelling import Relabellings
from pybugs.runs.evidence.unbounded import Unbounded
from pybugs.runs.evidence.walk import Walk, burnt
from pybugs.runs.places import Place, gather, weighty
from pybugs.runs.progress import Progress
from pybugs.starts.starting import Starter

if TYPE_CHECKING:
    from pybugs.analysis.landscape import Landscape

AIM = 0.012  # an error that is sought for as many sweeps as the run made
POOR, SPARE_NANOSECONDS = 0.016, 3e8  # one that is worth this much work, however short the run was
BAD, PATIENCE, PATIENT_NANOSECONDS = 0.025, 4, 2e10  # one that is worth several short runs, and then tempering
WORST = 0.3  # beyond this the error is itself unsure, and no figure is given
FIRST_SWEEPS, LEAST_RUN = 2400, 4000
HUGE = 1e100  # draws beyond this come from a tail in which densities overflow
MOST_CHAINS, MOST_ATTEMPTS = 4, 3
FIRST_SCOUTS, MORE_SCOUTS, SCOUT_BURNIN, SCOUT_DRAWS, MOST_PLACES = 4, 24, 300, 200, 8
NEGLIGIBLE = 7.0  # in log mass
MODES_ADVICE = "If the modes are relabellings or changes of sign, add an order or sign constraint."


def new_chains(sampler: Sampler, starter: Starter, count: int, rng: np.random.Generator, threads: int) -> Ensemble:
    """From opposite pairs of far-off starts."""
    seeds = np.random.SeedSequence(int(rng.integers(2**62))).spawn(count)
    starts = [starter.start(None, seeds[k // 2], (1.0, -1.0, 0.5, -0.5)[k % 4]) for k in range(count)]
    return Ensemble(sampler, starts, seeds, threads)


class Integration:
    """`ensemble` has chains that stand in the posterior, and may be moved. A run of them took `sweeps` in all."""

    def __init__(self, ensemble: Ensemble, sweeps: int, rng: np.random.Generator, progress: Progress) -> None:
        self._rng, self._progress, self._allowance = rng, progress, max(sweeps, LEAST_RUN)
        # A run that had to be long has a tail that a short walk would not even show.
        self._thin = max(1, sweeps // (PATIENCE * FIRST_SWEEPS))
        self._home = self._walk(ensemble, self._thin).reach(self._thin * FIRST_SWEEPS)
        self._prepare()

    def draws_of(self, leaves: Nodes) -> Floats:
        return np.concatenate(list(self._home.values(leaves)))

    def _prepare(self) -> None:
        self.integrand = Integrand(self._home.sampler.posterior, self.draws_of)
        vars(self).pop("_effects", None)
        if self.integrand.leaves.size:
            self._labels = Relabellings(self.integrand, self._home.values(self.integrand.leaves))

    def _walk(self, ensemble: Ensemble, thin: int = 1) -> Walk:
        return Walk(ensemble, np.random.SeedSequence(int(self._rng.integers(2**62))), thin)

    def _states(self, walk: Walk) -> Floats:
        return self._labels.sorted(walk.values(self.integrand.leaves))

    @cached_property
    def _effects(self) -> Effects | None:
        return find_effects(self.integrand)

    def _bridged(self, states: Floats, effects: Effects | None) -> Estimate:
        """The proposal is fitted to the first half of each chain, and the bridge stands on the second."""
        width, rng = states.shape[-1], self._rng
        if width - (effects.columns.size if effects else 0) > MOST_DENSE:
            return FAILED
        target = Unbounded(self.integrand, self._labels, states.reshape(-1, width))
        first, second = np.array_split(target.points(states, rng), 2, axis=1)
        first, points = first.reshape(-1, width), second.reshape(-1, width)
        try:
            proposal = Layered(target, effects, first, rng) if effects else Plain(first, rng)
        except np.linalg.LinAlgError:  # some leaves have not moved
            return FAILED
        offered, densities = proposal.draw(rng, len(points))
        upper = (target.heights(points) - proposal.log_density(points)).reshape(second.shape[:2])
        span = bridge(upper, np.nan_to_num(target.heights(offered) - densities, nan=-np.inf, neginf=-np.inf))
        return Estimate(span.value, error_of(span)) if span else FAILED

    def _by_bridge(self, walk: Walk) -> tuple[Estimate, bool]:
        """And whether the chains have mixed."""
        plain = layered = True
        first = sweeps = max(FIRST_SWEEPS, walk.sweeps)
        spare = max(self._allowance, SPARE_NANOSECONDS / walk.sampler.cost)
        longest = max(min(PATIENCE * self._allowance, PATIENT_NANOSECONDS / walk.sampler.cost), spare)
        while True:
            if not (np.abs(states := self._states(walk.reach(sweeps))) < HUGE).all():
                return FAILED, False
            estimate, mixed, aim = self._bridged(states, None) if plain else FAILED, have_mixed(states), AIM
            if layered and estimate.error > AIM and self._effects:
                other = self._bridged(states, self._effects)
                # The plain proposal is the cheaper, and gains more from further draws.
                plain, layered = estimate.error <= 2 * other.error, other.error <= estimate.error
                estimate, aim = (other, POOR) if layered else (estimate, AIM)
            limit = self._allowance if estimate.error < POOR else spare if estimate.error < BAD else longest
            limit = limit if mixed else longest
            hopeless = mixed and sweeps > first and estimate.error * math.sqrt(sweeps / longest) > WORST
            if (mixed and estimate.error < aim) or 1.5 * sweeps > limit or hopeless:
                return estimate, mixed
            sweeps = int(min(sweeps * np.clip(1.2 * (estimate.error / aim) ** 2, 2, 5), limit))
            self._progress.show(sweeps / longest)

    def _over(self, walk: Walk, alone: bool) -> Estimate:
        """Tempered chains would stray from one place to another, so a ladder serves only a place that is alone."""
        estimate, mixed = self._by_bridge(walk)
        if not mixed:
            return FAILED
        if estimate.error > BAD and alone and not walk.chains[0].mixture:
            from pybugs.runs.evidence.tempering import Ladder

            self._progress.begin("tempering for the evidence")
            states = np.concatenate(list(self._states(walk)))
            ladder = Ladder(self.integrand, self._labels.walls(), states, self._rng, walk.ensemble.threads)
            estimate = min(estimate, ladder.descend(self._progress), key=lambda found: found.error)
        return estimate

    def _place(self, states: Floats, chains: Sequence[Chain]) -> Place:
        return Place(cast("Landscape", self.integrand), np.concatenate(list(states)), list(chains))

    def _gathered(self, places: list[Place], walk: Walk) -> list[Place]:
        return weighty(gather(places, cast("Landscape", self.integrand), walk.chains, self._states(walk)))

    def _places(self, starter: Starter | None) -> list[Place]:
        """Those of the chains, and with a `starter` those of scouts, who go out until they find nothing new."""
        home, states = self._home, self._states(self._home)
        places = [self._place(states, home.chains)] if have_mixed(states) else self._gathered([], home)
        count = FIRST_SCOUTS
        with suppress(ModelError):  # only the user's starting values will do
            while starter and len(places) <= MOST_PLACES:
                scouts = new_chains(home.sampler, starter, count, self._rng, home.ensemble.threads)
                walk = self._walk(burnt(scouts, SCOUT_BURNIN)).reach(count * SCOUT_DRAWS)
                known, places = len(places), self._gathered(places, walk)
                top = max(place.log_mass for place in places)
                if sum(x.log_mass > top - NEGLIGIBLE for x in places) == 1 or (
                    len(places) <= known and count > FIRST_SCOUTS
                ):
                    break
                count = MORE_SCOUTS
        if len(places) > MOST_PLACES:
            raise UsageError("the evidence cannot be estimated: the posterior has many modes", advice=MODES_ADVICE)
        return places

    def _walk_in(self, place: Place) -> Walk:
        """The run's own chains are the best tuned, and may jump among modes that scouts keep apart."""
        own = [chain for chain in place.chains if chain in self._home.chains]
        if len(own) == len(self._home.chains):
            return self._home
        ensemble = self._home.ensemble.copy(own or place.chains[:MOST_CHAINS])
        return self._walk(ensemble if own else burnt(ensemble, 3 * SCOUT_BURNIN))

    def total(self, starter: Starter | None) -> Estimate:
        for _ in range(MOST_ATTEMPTS):
            whole = self._attempt(starter)
            if self.integrand.covers(self.draws_of):
                return whole
            self._prepare()
        return FAILED

    def _attempt(self, starter: Starter | None) -> Estimate:
        if not self.integrand.leaves.size:
            return Estimate(float(self.integrand.heights(np.empty((1, 0)))[0]), 0.0, "summation")
        places = self._places(starter)
        if len(places) == 1:
            at_home = any(chain in self._home.chains for chain in places[0].chains)
            whole = self._over(self._home if at_home else self._walk_in(places[0]), alone=True)
        else:
            whole = self._over_places(places)
        return whole._replace(value=whole.value + self._labels.log_count)

    def _over_places(self, places: list[Place]) -> Estimate:
        top, found, covered = max(place.log_mass for place in places), list[Estimate](), list[Place]()
        for place in sorted(places, key=lambda place: -place.log_mass):
            estimate = self._over(walk := self._walk_in(place), alone=False)
            reached = self._place(self._states(walk), walk.chains)
            if estimate.error > WORST and place.log_mass > top - NEGLIGIBLE:
                cause = "the evidence cannot be estimated: the posterior has separate modes, which could not be weighed"
                raise UsageError(cause, advice=MODES_ADVICE)
            # With time, chains may show that two places are one.
            if estimate.error <= WORST and all(reached.gaps(other).size for other in covered):
                found.append(estimate)
                covered.append(reached)
        values, errors = np.array([estimate[:2] for estimate in found]).T
        total = float(np.logaddexp.reduce(values))
        method = "bridge sampling" + f" over {len(found)} separate modes" * (len(found) > 1)
        return Estimate(total, float(np.linalg.norm(np.exp(values - total) * errors)), method)

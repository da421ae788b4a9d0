"""Brings a default run's chains to all of the posterior's mass, in proportion, or says that it could not.

Chains in a place of no mass are moved out of it. Places that do hold mass are joined by jumps.
"""

from itertools import combinations

import numpy as np

from pybugs.analysis.landscape import Landscape
from pybugs.errors import warn
from pybugs.graph.wording import listed
from pybugs.moves.jumps import MOST_FRESH
from pybugs.moves.mixture import Mixture
from pybugs.moves.tuning.phases import autocorrelation_times
from pybugs.results.problems import FEWEST_EFFECTIVE, MODES_ADVICE, MOST_NAMED, Problem
from pybugs.runs import scouts
from pybugs.runs.ensemble import Floats
from pybugs.runs.inspection import names_of
from pybugs.runs.mirrors import Mirrors
from pybugs.runs.passage import try_passage
from pybugs.runs.places import Place, gather, weighty
from pybugs.runs.run import SURVEY, Run
from pybugs.runs.survey import OneFit, survey

MOST_SCOUTS, MORE_SCOUTS, MOST_RAYS = 6, 24, 4
MOST_PLACES, MOST_LEADS, MOST_LABELS = 4, 8, 20
EARLY_BURNIN, SCOUT_BURNIN, SCOUT_DRAWS, FEWEST_AWAY, COMPARED_DRAWS = 60, 500, 200, 20, 500
# Nanoseconds for a first search, and for making sure of the places once there is more than one.
SEARCH_BUDGET, SURE_BUDGET = 1e9, 2e10
MISSED_SHARE, NOTABLE = 0.003, 0.02


def _vary_separately(places: list[Place]) -> bool:
    """Leaves that each have modes of their own have them in every combination, so a list of three lacks some."""
    gaps = [set(places[0].gaps(other).tolist()) for other in places[1:]]
    separate = sum(not one & other for one, other in combinations(gaps, 2))
    return separate > (len(places) == MOST_PLACES)


def has_a_lost_chain(run: Run) -> bool:
    """Whether some chain has spent the record in a place of no mass, from which more burn-in may not bring it."""
    if run.glimpses.shape[1] < FEWEST_AWAY or not (run.sampler.live.size and (landscape := run.sampler.landscape)):
        return False
    with np.errstate(all="ignore"):
        places = gather([], landscape, run.ensemble.chains, run.glimpses)
        return len(weighty(places)) < len(places)


class Search:
    """One look at where a run's chains are. `chains_differ` if their draws disagree."""

    def __init__(self, run: Run, landscape: Landscape, chains_differ: bool) -> None:
        self.run, self.landscape, self.chains_differ = run, landscape, chains_differ
        self.chains = run.ensemble.chains
        self.seen = run.glimpses.reshape(-1, landscape.live.size)
        self.home = Place(landscape, self.seen, self.chains)
        self.surveyable = 0 < landscape.smooth.size <= MOST_FRESH and not landscape.pinned.size
        self.leads: list[Mixture] = []  # where a survey should look, besides the places
        self._sent = 0
        self._mirrors = Mirrors(run, landscape, 0.02 * SEARCH_BUDGET / landscape.cost)

    def _affordable(self, budget: float, most: int) -> int:
        return min(most, int(budget / (SCOUT_BURNIN * self.run.sampler.cost)))

    def _note_leads(self, seen: Floats) -> None:
        """A scout may only pass through a place, and leave it for one that is known."""
        for states in seen if self.surveyable else ():
            away = states[self.home.outside(states[:, self.landscape.smooth])]
            if len(away) >= FEWEST_AWAY and not self.home.dwarfs(place := Place(self.landscape, away, [])):
                self.leads.append(place.fit)

    def _with_scouts(self, places: list[Place], starts: list[Floats], states: list[Floats]) -> list[Place]:
        if not (starts or states):
            return places
        self._sent += 1
        if self.surveyable:  # before they are tuned for long steps
            scouts.settle(self.run, early := scouts.send(self.run, starts, states, self._sent), EARLY_BURNIN)
            self._note_leads(early.walk(EARLY_BURNIN))
        # A place with few states needs those of the scouts that come to it.
        known = [place for place in places if place is self.home or len(place.states) >= 2 * SCOUT_DRAWS]
        scouts.settle(self.run, sent := scouts.send(self.run, starts, states, self._sent), SCOUT_BURNIN, known)
        if not sent.chains:
            return weighty(places)
        self._note_leads(seen := sent.walk(SCOUT_DRAWS))
        found = weighty(gather(places, self.landscape, sent.chains, seen))
        heaviest = max(found, key=lambda place: place.log_mass)
        return [place for place in found if place.chains[0] not in sent.chains or not self._is_trap(place, heaviest)]

    def _is_trap(self, place: Place, heaviest: Place) -> bool:
        """A plan that was chosen for the bulk may hold a scout in the neck of a funnel, which is high but light."""
        if not self.run.sampler.choices or heaviest.log_mass - place.log_mass < place.margin:
            return False
        return scouts.usual_plan_leads(self.run, place.chains[0], heaviest, SCOUT_BURNIN)

    def _with_missed(self, places: list[Place]) -> list[Place]:
        run, landscape = self.run, self.landscape
        found = scouts.along_leaves(run, landscape, places[0].states, 0.1 * SEARCH_BUDGET / landscape.cost)[:MOST_RAYS]
        self.leads += [self._stretched(column, state) for column, state in found if self.surveyable]
        count = self._affordable(SEARCH_BUDGET, MOST_SCOUTS)
        if count and (scouts.has_a_symmetry(run) or scouts.has_a_threshold(run) or scouts.has_a_valley(run)):
            places = self._with_scouts(places, scouts.far_starts(run, 0, count), [])
        states = [state for _, state in found[: self._affordable(SURE_BUDGET, MOST_RAYS)]]
        return self._with_mirrored(self._with_scouts(places, [], states))

    def _with_mirrored(self, places: list[Place]) -> list[Place]:
        """One more place than can be weighed is enough to know."""
        count = self._affordable(SURE_BUDGET, MOST_PLACES + 1 - len(places))
        return self._with_scouts(places, [], self._mirrors.unknown_to(places, count)) if count > 0 else places

    def _stretched(self, column: int, state: Floats) -> Mixture:
        """Home, moved and widened along one leaf."""
        points = self.seen[:, self.landscape.smooth].copy()
        at = np.searchsorted(self.landscape.smooth, column)
        reach = np.abs(state[column] - points[:, at].mean()) / 2
        points[:, at] = state[column] + reach * np.resize([-1.0, 1.0], len(points))
        return Mixture.around(points)

    def _all_places(self, places: list[Place]) -> list[Place] | None:
        """More scouts, until a whole party of them finds nothing new. None if that cannot be reached."""
        if self._affordable(SURE_BUDGET, MORE_SCOUTS) < MORE_SCOUTS:
            return None
        while len(places) <= MOST_PLACES and not self._are_relabellings(places):
            starts = scouts.far_starts(self.run, MORE_SCOUTS * (self._sent + 1), MORE_SCOUTS)
            known, places = len(places), self._with_scouts(places, starts, [])
            if len(places) <= known:
                return None if _vary_separately(places) else places
            places = self._with_mirrored(places)
        return None

    def _are_relabellings(self, places: list[Place]) -> bool:
        """Three or more labels have so many orders that some would go unfound, and the rest be weighed wrongly."""
        owners = self.run.model.posterior.owners(self.run.sampler.live_places)
        for other in places[1:]:
            for owner in set(owners[places[0].gaps(other)].tolist()):
                ours, theirs = (place.states[:, owners == owner] for place in (places[0], other))
                alike = np.abs(np.sort(ours.mean(0)) - np.sort(theirs.mean(0))).max() < ours.std(0).max()
                if 2 < ours.shape[1] <= MOST_LABELS and alike:
                    return True
        return False

    def _surveyed(self, places: list[Place]) -> Mixture | None:
        """None if there is one place, and next to no mass that the chains would reach only seldom."""
        one = OneFit(self.landscape, self.seen) if self.run.sampler.has_fitted_proposals else None
        needed = len(places) > 1 or self.chains_differ
        if not (needed or self.leads or (one and one.doubtful)):
            return None
        parts = [place.fit for place in places] + self.leads[:MOST_LEADS]
        rng = np.random.default_rng(self.run.seed_for(SURVEY, self.run.before))
        seen = np.concatenate([*(place.states for place in places), self.seen])
        if (found := survey(self.landscape, Mixture.joining(parts), seen, rng)) is None:
            return None
        if len(places) > 1 and NOTABLE < found.weights[places[0].outside(found.points)].sum() < 1 - NOTABLE:
            self._mention(places)
        missed = max(found.weights[self.home.outside(found.points)].sum(), one.neglected_share(found) if one else 0)
        return found.mixture if needed or missed > MISSED_SHARE else None

    def _matter(self, places: list[Place]) -> bool:
        """Whether any monitored node differs among the places. It need not, if they are relabellings."""
        if self.chains_differ:
            return True
        party, run = self.run.ensemble.copy([place.chains[0] for place in places]), self.run
        seen = np.empty((run.recorded.size, len(places), COMPARED_DRAWS))
        party.watch(run.recorder)
        for _ in party.sample(seen, COMPARED_DRAWS, 1):
            pass
        ours = run.values[:, :, :: 1 + run.draws // COMPARED_DRAWS].reshape(len(run.values), -1)
        theirs, (low, high) = seen[: len(ours)], np.quantile(ours, [0.01, 0.99], axis=1)[..., None]
        times = autocorrelation_times(theirs.reshape(-1, COMPARED_DRAWS).T).reshape(len(ours), -1)
        errors = ours.std(1, keepdims=True) * np.sqrt(times / COMPARED_DRAWS + 1 / FEWEST_EFFECTIVE)
        middles, rounding = np.median(theirs, axis=2), 1e-9 * np.abs(high)
        shifted = np.abs(theirs.mean(2) - ours.mean(1, keepdims=True)) > 5 * errors + rounding
        return bool((shifted | (middles < low - rounding) | (middles > high + rounding)).any())

    def _names(self, places: list[Place]) -> tuple[str, ...]:
        return names_of(self.run, np.concatenate([places[0].gaps(other) for other in places[1:]]))

    def _mention(self, places: list[Place]) -> None:
        advice = "They are weighed in proportion, so a mean may fall between them. Look at the densities."
        warn(f"the posterior has separate modes for {listed(self._names(places), MOST_NAMED)}", advice=advice)

    def _give_up(self, places: list[Place]) -> bool:
        """Chains that differ show it themselves, and may yet come together."""
        if not self.chains_differ:
            names = self._names(places)
            cause = f"the posterior has separate modes, which could not be weighed, for {listed(names, MOST_NAMED)}"
            self.run.unweighed = [Problem("modes", names, cause, MODES_ADVICE)]
        return False

    def _call_back(self, own: list[Place], kept: list[Place]) -> bool:
        """Chains in places that were not kept go to one that was, and take over its tuning."""
        placed = [chain for place in kept for chain in place.chains]
        lost = [chain for place in own for chain in place.chains if chain not in placed]
        for chain in lost:
            chain.take_over(kept[0].chains[0])
        return bool(lost)

    def _install(self, mixture: Mixture | None) -> bool:
        for chain in self.chains if mixture else ():
            chain.take_jumps(mixture)
        return mixture is not None

    def _weigh_few_leaves(self, places: list[Place]) -> bool:
        found = self._all_places(places) if len(places) > 1 else places
        if found and self._install(self._surveyed(found)):
            return True
        return len(places) > 1 and self._give_up(places)

    def _weigh_many_leaves(self, own: list[Place], places: list[Place]) -> bool:
        if not (passage := try_passage(self.run.ensemble, places)):
            return self._give_up(places)
        if len(passage.kept) == 1:
            return self._call_back(own, passage.kept)
        if not (found := self._all_places(passage.kept)) or not (passage := try_passage(self.run.ensemble, found)):
            return self._give_up(places)
        self._call_back(own, passage.kept)
        if len(passage.kept) > 1:
            self._mention(passage.kept)
        return self._install(passage.mixture)

    def mend(self, settled: bool) -> bool:
        """Whether the chains were changed, so that the record must begin again.

        Chains that differ may each have `settled`, or may only be slow.
        """
        own = [self.home]
        if self.chains_differ:
            own = gather([], self.landscape, self.chains, self.run.ensemble.copy().walk(2 * SCOUT_DRAWS))
        if self._call_back(own, weighty(own)):
            return True
        if not (settled or self.surveyable):
            return False
        places = self._with_missed(own)
        if len(places) > 1 and not self._matter(places):
            places = own
        if len(places) == 1 and self._call_back(own, places):
            return True
        if self.surveyable:
            return self._weigh_few_leaves(places)
        return len(places) > 1 and self._weigh_many_leaves(own, places)

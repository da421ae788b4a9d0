"""A trial of jumps among places of many dimensions, where nothing but a trial can tell whether they work."""

from typing import NamedTuple

import numpy as np

from pybugs.moves.mixture import Mixture
from pybugs.runs.ensemble import Ensemble, Floats
from pybugs.runs.places import Place

FITTING_SWEEPS, TRIAL_SWEEPS, MOST_VALUES = 2000, 2000, 4_000_000


class Passage(NamedTuple):
    """The places that are `kept` may hold mass. The heaviest comes first."""

    mixture: Mixture
    kept: list[Place]


def _visits(states: Floats, place: Place, other: Place) -> np.ndarray:
    """Which states are nearer to one place than to another."""
    if not (columns := place.gaps(other)).size:  # further chains have shown them to be one
        return np.zeros(states.shape[:-1], bool)
    ours, theirs = (np.abs(states[..., columns] - end.states[:, columns].mean(0)) for end in (place, other))
    return np.asarray((ours < theirs).mean(-1) > 0.5)


def try_passage(ensemble: Ensemble, places: list[Place]) -> Passage | None:
    """None unless the jumps take a chain from each place to the heaviest."""
    landscape = places[0].landscape
    if not landscape.smooth.size:
        return None
    party, most = ensemble.copy([place.chains[0] for place in places]), max(100, MOST_VALUES // landscape.live.size)
    seen = party.walk(min(FITTING_SWEEPS, most))
    fuller = [Place(landscape, states, []) for states in seen]
    mixture = Mixture.joining([place.fit for place in fuller])
    for chain in party.chains:
        chain.take_jumps(mixture)
    seen, best = party.walk(min(TRIAL_SWEEPS, most)), int(np.argmax([place.log_mass for place in fuller]))
    kept = [places[best]]
    for number, place in enumerate(places):
        if number != best:
            there = _visits(seen, place, places[best])
            if there[number].all():
                return None
            light = fuller[best].log_mass - fuller[number].log_mass > place.margin
            if not light or there[:, there.shape[1] // 2 :].any():
                kept.append(place)
    return Passage(mixture, kept)

"""The separate places in which chains have settled, and roughly how much of the posterior each holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybugs.analysis.landscape import Landscape
from pybugs.moves.mixture import MOST_CORRELATED, Mixture
from pybugs.planning.chain import Chain
from pybugs.runs.ensemble import Floats

MOST_HEIGHTS, STATES_FOR_EACH_LEAF = 64, 5
STRAYED = 0.1  # of a chain's states
NEGLIGIBLE, DOUBT_FOR_EACH_LEAF = 10.0, 1.0  # in log mass. The second is times the root of the number of leaves


@dataclass(eq=False)
class Place:
    """`states` are rows of the live leaves, from the `chains` that are there."""

    landscape: Landscape
    states: Floats
    chains: list[Chain]

    @cached_property
    def _heights(self) -> Floats:
        return self.landscape.heights(self.states[:: 1 + len(self.states) // MOST_HEIGHTS])

    @cached_property
    def height(self) -> float:
        return float(self._heights.mean())

    @cached_property
    def fit(self) -> Mixture:
        return Mixture.around(self.states[:, self.landscape.smooth])

    @cached_property
    def _ranges(self) -> Floats:
        """The least, the first and ninth deciles, and the greatest."""
        tenth = len(self.states) // 10
        return np.sort(self.states, 0)[[0, tenth, -1 - tenth, -1]]

    def gaps(self, other: "Place") -> np.ndarray:
        """The leaves in which each place's states lie mostly beyond all of the other's."""
        ours, theirs = self._ranges, other._ranges
        above = (ours[1] > theirs[3]) & (ours[0] > theirs[2])
        below = (ours[2] < theirs[0]) & (ours[3] < theirs[1])
        return np.flatnonzero(above | below)

    def outside(self, points: Floats) -> np.ndarray:
        """Which rows of the smooth leaves are beyond this place's range in some leaf, by a fifth of it."""
        least, most = self._ranges[[0, 3]][:, self.landscape.smooth]
        margin = (most - least) / 5
        return np.asarray(((points < least - margin) | (points > most + margin)).any(1))

    def holds(self, state: Floats) -> bool:
        """Whether a state is within this place's range in every leaf, to a fifth of it, and is no lower."""
        least, most = self._ranges[[0, 3]]
        margin = (most - least) / 5
        inside = ((least - margin <= state) & (state <= most + margin)).all()
        return bool(inside and self.landscape.heights(state[None])[0] >= self._heights.min())

    def straddles(self, other: "Place") -> bool:
        return bool(other.outside(self.states[:, self.landscape.smooth]).mean() > STRAYED)

    @cached_property
    def log_mass(self) -> float:
        """Up to a constant, and if the place is Gaussian."""
        points, volume = self.states[:, self.landscape.smooth], float(self.fit.log_volumes[0])
        count, width = points.shape
        if 1 < width <= min(MOST_CORRELATED, count / STATES_FOR_EACH_LEAF):
            # The fit's shrunk correlations make a long thin ridge far too thick. The last term offsets the plain bias.
            sign, plain = np.linalg.slogdet(np.cov(points.T))
            volume = min(volume, plain / 2 + width**2 / count) if sign > 0 else volume
        return self.height + volume

    @property
    def margin(self) -> float:
        return NEGLIGIBLE + DOUBT_FOR_EACH_LEAF * float(np.sqrt(self.states.shape[1]))

    def dwarfs(self, other: "Place") -> bool:
        """The other is far lower, and not wide enough to make up for it. Either test alone could misjudge a funnel."""
        return self.height - other.height > self.margin and self.log_mass - other.log_mass > self.margin

    def meets(self, other: "Place") -> bool:
        """Where a symmetry sweeps every leaf through its range, only the density may tell a minor mode."""
        low, high = sorted((self, other), key=lambda place: place.height)
        below = np.quantile(low._heights, 0.9) < high._heights.min() if high.dwarfs(low) else False
        return not (below or self.gaps(other).size)


def gather(places: list[Place], landscape: Landscape, chains: list[Chain], seen: Floats) -> list[Place]:
    """The places, and any new ones among these chains, whose states were `seen`. The highest comes first."""
    places = list(places)
    for chain, states in zip(chains, seen, strict=True):
        new = Place(landscape, states, [chain])
        met = [k for k, place in enumerate(places) if place.meets(new)]
        # A chain that has been in two places must not make them one.
        if len(met) == 1 and not new.straddles(known := places[met[0]]):
            places[met[0]] = Place(landscape, np.concatenate([known.states, states]), [*known.chains, chain])
        elif not met:
            places.append(new)
    return sorted(places, key=lambda place: -place.height)


def weighty(places: list[Place]) -> list[Place]:
    return [place for place in places if not any(other.dwarfs(place) for other in places if other is not place)]

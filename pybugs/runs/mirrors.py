"""Mirror images of the places that chains have found: the same values, with like unknowns in each other's roles.

No valley need show on the way to one, and a far-off start is as likely to lead home. But an image can be written down,
and tried for the price of one density. The priors need not be alike, since it is only a start for a scout.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import combinations, islice

import numpy as np

from pybugs.algebra import Expr, Nodes
from pybugs.analysis.landscape import Landscape
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.parts import gathered
from pybugs.runs.ensemble import Floats
from pybugs.runs.labels import FLIP, Axis, axes_by_length, permuted
from pybugs.runs.places import Place
from pybugs.runs.run import SCOUTS, Run

LARGEST_SPLIT = 8  # elements of a variable that may each have a role of its own
MOST_SWAPS, MOST_IMAGES = 32, 256
LEVELS = 0.3, 0.6  # values that most unknowns can take
DIP = 1.0  # in the log density, halfway between two states, which no single Gaussian hill has
Change = Callable[[Floats], Floats]


def _combined(state: Floats, changes: Sequence[Change], most: int) -> Floats:
    """The state under each subset of the changes. Of too many, those are kept that are nearest to none or to all."""
    images, made = state[None], np.zeros(1)
    for tried, change in enumerate(changes, 1):
        images, made = np.concatenate([images, change(images)]), np.concatenate([made, made + 1])
        if len(images) > most:
            kept = np.argsort(np.minimum(made, 2 * (tried - made)), kind="stable")[:most]
            images, made = images[kept], made[kept]
    return images[made > 0]


def _assigned(columns: np.ndarray, leaves: Floats, states: Floats) -> Floats:
    states = states.copy()
    states[:, columns] = leaves
    return states


def _reordered(axis: Axis, order: np.ndarray, states: Floats) -> Floats:
    return permuted(states, (axis,), np.broadcast_to(order, (len(states), order.size)))


class Mirrors:
    """Each look may take about so many `evaluations` of the density."""

    def __init__(self, run: Run, landscape: Landscape, evaluations: float) -> None:
        self.run, self.landscape, self.most = run, landscape, int(min(MOST_IMAGES, max(evaluations, 8)))
        self.posterior = posterior = run.model.posterior
        self._column = np.full(len(posterior.graph), -1)
        self._column[posterior.leaves[run.sampler.live_places[landscape.smooth]]] = landscape.smooth
        self._axes = axes_by_length(posterior, self._columns)
        self._scalars = [
            unknown
            for unknown in posterior.unknowns
            if unknown.coordinates.form == "scalar" and (self._columns(unknown.coordinates.leaves) >= 0).all()
        ]
        self._own = [self._columns(unknown.coordinates.leaves[:, 0]) for unknown in self._scalars]

    def _columns(self, leaves: Nodes) -> np.ndarray:
        return self._column[leaves]

    @cached_property
    def _values(self) -> Evaluator:
        """From leaves to values, for the scalars, which like unknowns may have on different scales."""
        graph, scalars = self.posterior.graph, [unknown.coordinates for unknown in self._scalars]
        return Evaluator(graph, gathered(x.value.nodes(graph) for x in scalars), gathered(x.leaves for x in scalars))

    def _as_values(self, state: Floats) -> Floats:
        columns = np.concatenate(self._own)
        return _assigned(columns, self._values(state[columns]), state[None])[0]

    def _as_leaves(self, values: Floats) -> Floats:
        state = values.copy()
        for unknown, columns in zip(self._scalars, self._own, strict=True):
            state[columns] = unknown.coordinates.free(Expr(values[columns])).offset[:, 0]
        return state

    def _roles(self) -> list[tuple[str, np.ndarray]]:
        """The columns of each element of a small variable, and of all of any variable, with its name."""
        variables: dict[str, list[np.ndarray]] = {}
        for unknown, columns in zip(self._scalars, self._own, strict=True):
            variables.setdefault(unknown.name, []).append(columns)
        whole = [(name, np.concatenate(parts)) for name, parts in variables.items()]
        split = [(name, one) for name, all_ in whole if all_.size <= LARGEST_SPLIT for one in all_[:, None]]
        return [*split, *((name, columns) for name, columns in whole if columns.size > LARGEST_SPLIT)][: self.most // 2]

    def _level(self, state: Floats, value: float) -> Floats:
        """Every scalar at one value, or just within its limits. Vectors are at the origin, which no order changes."""
        smooth, lo, hi = self.landscape.smooth, self.landscape.lo, self.landscape.hi
        level = self._as_leaves(_assigned(smooth, np.zeros(smooth.size), state[None])[0] + value * self._is_scalar)
        within = np.where(lo > -np.inf, lo + value * np.minimum(hi - lo, 1), np.minimum(hi, 1) - value)
        return _assigned(smooth, np.where((lo < level) & (level < hi), level, within)[smooth], state[None])[0]

    @cached_property
    def _is_scalar(self) -> np.ndarray:
        return np.isin(np.arange(self.landscape.live.size), np.concatenate(self._own))

    def _alike(self, roles: list[tuple[str, np.ndarray]], low: Floats, high: Floats) -> np.ndarray:
        """For each pair, whether the density treats the two alike when all else is level, or else cannot tell.

        Each is raised among low ones, and lowered among high ones. Priors of one unknown add the same to every sum.
        """
        raised = np.zeros((len(roles), low.size), bool)
        for row, (_, columns) in zip(raised, roles, strict=True):
            row[columns] = True
        heights = self.landscape.heights(np.array([np.where(raised, high, low), np.where(raised, low, high)]))
        sums = heights.sum(0)
        return ~(np.abs(sums - sums[:, None]) > 1e-11 * np.abs(heights).sum(0))

    @cached_property
    def _pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The columns of roles that may be exchangeable."""
        if len(roles := self._roles()) < 2:
            return []
        low, high = (self._level(self.run.glimpses[0, -1], value) for value in LEVELS)
        alike = self._alike(roles, low, high)
        if shares := [grid.columns.item() for grid, axis in self._axes.get(2, ()) if axis == FLIP]:
            low[shares] = high[shares] = 0  # a half, for a weight that changes sides with the labels
            others = ~np.isin([columns[0] for _, columns in roles], shares)
            alike |= self._alike(roles, low, high) & others & others[:, None]
        vectors = {grid.name for grid, _ in self._axes.get(2, ()) if grid.columns.size == 2}  # swapped as an axis
        pairs = (
            (ours, theirs)
            for (i, (name, ours)), (j, (other, theirs)) in combinations(enumerate(roles), 2)
            if alike[i, j] and ours.size == theirs.size and not (name == other and name in vectors)
        )
        return list(islice(pairs, MOST_SWAPS))

    def _swaps(self, state: Floats) -> Iterator[Change]:
        values = self._as_values(state) if self._pairs else state
        for ours, theirs in self._pairs:
            columns = np.append(ours, theirs)
            swapped = _assigned(columns, values[np.append(theirs, ours)], values[None])[0]
            yield partial(_assigned, columns, self._as_leaves(swapped)[columns])

    def _images(self, state: Floats) -> Floats:
        """A swap of the first two labels and a rotation lead, in turn, to every order."""
        pools: list[list[Change]] = [list(self._swaps(state))]
        pools[0] += [partial(_reordered, axis, np.array([1, 0])) for axis in self._axes.get(2, ())]
        for labels, axes in self._axes.items():
            for order in (np.r_[1, 0, 2:labels], np.roll(np.arange(labels), 1)) if labels > 2 else ():
                pools.append([partial(_reordered, axis, order) for axis in axes])
        return np.concatenate([_combined(state, changes, self.most) for changes in pools])

    def _apart(self, states: Floats, heights: Floats, other: Floats) -> np.ndarray:
        between = np.tile(other, (len(states), 1))
        between[:, self.landscape.smooth] = (states + other)[:, self.landscape.smooth] / 2
        lower = np.minimum(heights, self.landscape.heights(other[None]))
        return np.asarray(self.landscape.heights(between) < lower - DIP)

    def unknown_to(self, places: Sequence[Place], most: int) -> list[Floats]:
        """States about as high as these places, in none of them, and each on a hill of its own."""
        landscape, known = self.landscape, [place.states[-1] for place in places]
        for state in known:  # which grows, since an image has images
            images = self._images(state)
            heights = landscape.heights(images)
            new = heights > landscape.heights(state[None]) - places[0].margin
            for place in places if new.any() else ():
                new &= place.outside(images[:, landscape.smooth])
            order, compared = np.flatnonzero(new)[np.argsort(-heights[new], kind="stable")], 0
            while order.size and len(known) < len(places) + most:
                if compared == len(known):
                    known.append(images[order[0]])
                order, compared = order[self._apart(images[order], heights[order], known[compared])], compared + 1
        found = known[len(places) :]
        return list(landscape.redrawn(np.array(found), self.run.seed_for(SCOUTS, self.run.before))) if found else []

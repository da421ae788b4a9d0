"""Puts unknowns between limits that are themselves unknown, as in a chain of cut points."""

import numpy as np

from pybugs.algebra import Expr, fold, maximum, minimum, stack
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.parts import Array, Mask, gathered
from pybugs.posterior.target import Posterior

MOST_STEPS = 20_000
MOST_WORK = 2e9  # nanoseconds


class Ordering:
    """Each limited unknown moves towards the middle of its limits, until all of them are strictly inside."""

    def __init__(self, posterior: Posterior) -> None:
        graph, start = posterior.graph, 0
        self._groups, places, rows = [], [], []
        for unknown in posterior.unknowns:
            leaves = unknown.coordinates.leaves
            if not unknown.part.distribution.ndim:
                floors, ceilings = unknown.part.limits()
                if not all(limit.is_constant for limit in floors + ceilings):
                    value = unknown.coordinates.value
                    limits = fold(maximum, stack(floors)), fold(minimum, stack(ceilings))
                    rows.append(stack([limits[0], value, limits[1]]).nodes(graph))
                    places.append(start + np.arange(leaves.size, dtype=np.int32))
                    self._groups.append(unknown.coordinates)
            start += leaves.size
        self._places = gathered(places)
        if rows:
            self._whole = graph.whole[posterior.leaves[self._places]] > 0
            self._evaluate = Evaluator(graph, posterior.without_cuts(np.concatenate(rows)), posterior.leaves)

    def settle(self, state: Array, movable: Mask) -> None:
        if not self._places.size:
            return
        movable = movable[self._places]
        cuts = np.cumsum([len(coordinates.leaves) for coordinates in self._groups])[:-1]
        previous = None
        for _ in range(int(min(MOST_STEPS, 10 + MOST_WORK / (self._evaluate.cost + 50_000 * len(self._groups))))):
            low, x, high = self._evaluate(state).T
            inside = np.where(self._whole, (low <= x) & (x <= high), (low < x) & (x < high))
            if (inside | ~movable).all() or (previous is not None and np.allclose(x, previous, 1e-13, 0, True)):
                return
            between = np.isfinite(low) & np.isfinite(high)
            aim = np.where(between, (low + high) / 2, np.fmin(np.fmax(x, low + 1), high - 1))
            aim = np.where(self._whole, np.fmin(np.fmax(x, np.ceil(low)), np.floor(high)), (x + 3 * aim) / 4)
            pieces = zip(self._groups, np.split(aim, cuts), strict=True)
            free = np.concatenate([coordinates.free(Expr(some)).offset[:, 0] for coordinates, some in pieces])
            moved = movable & np.isfinite(free)
            state[self._places[moved]], previous = free[moved], x

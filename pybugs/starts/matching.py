"""A search for rates under which the mean path of a population passes near the data.

At typical rates it may die out or explode within a few steps, and its counts would then pin those rates for good.
"""

from collections.abc import Callable

import numpy as np

from pybugs.posterior.parts import Array

TRIES_FOR_EACH, MOST_TRIES = 30, 400  # for each statement of rates
IMPOSSIBLE = 1e4  # what such a factor counts for, in log density
FIRST_STEP = 0.5  # of a rate's width


def matched(
    factors_at: Callable[[Array], Array],
    offsets: Array,
    directions: list[Array],
    tries: float,
    rng: np.random.Generator,
) -> Array:
    """Better offsets, by steps along each direction in turn, and along the way that the last round went."""

    def height(offsets: Array) -> float:
        factors = factors_at(offsets)
        return float(np.where(np.isfinite(factors), factors, -IMPOSSIBLE).sum())

    best, steps, before = height(offsets), FIRST_STEP * rng.choice([-1.0, 1.0], len(directions)), offsets
    for turn in range(int(min(TRIES_FOR_EACH * len(directions), MOST_TRIES, tries))):
        k = turn % (len(directions) + 1)
        if k == len(directions):
            tried, before = 2 * offsets - before, offsets
        else:
            tried = offsets + steps[k] * directions[k]
        better = best < (new := height(tried))
        if better:
            offsets, best = tried, new
        if k < len(directions):
            steps[k] *= 1.5 if better else -0.6
    return offsets

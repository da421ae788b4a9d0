"""The probability of a record under each of nimbleEcology's families, by listing every value of the hidden states."""

import itertools
import math

import numpy as np
from scipy import stats

RNG = np.random.default_rng(0)


def paths(first, moves, times):
    """Each path of states, counted from 0, with its probability. `moves` has time last."""
    for path in itertools.product(range(len(first)), repeat=times):
        yield np.array(path), first[path[0]] * math.prod(moves[path[t], path[t + 1], t] for t in range(times - 1))


def over_time(values, times, axes=0):
    values = np.asarray(values, float)
    return np.stack([values] * times, -1) if values.ndim == axes else values


def bernoulli(x, p):
    return np.where(x == 1, p, 1 - p)


def hidden_markov(x, init, observing, moving, *_):
    times, observing = len(x), over_time(observing, len(x), 2)
    every = paths(init, over_time(moving, times, 2), times)
    return sum(chance * observing[z, x - 1, np.arange(times)].prod() for z, chance in every)


def capture(x, survives, caught, _):
    survives, caught = over_time(survives, len(x)), over_time(caught, len(x))
    every = paths([0, 1], np.array([[1 + 0 * survives, 0 * survives], [1 - survives, survives]]), len(x))
    return x[0] * sum(chance * bernoulli(x, z * caught)[1:].prod() for z, chance in every)


def occupancy(x, occupied, p, _):
    return occupied * bernoulli(x, np.asarray(p)).prod() + (1 - occupied) * (not x.any())


def dynamic_occupancy(x, init, persists, colonised, p, start, end):
    seasons, visits = x.shape
    up = np.array([over_time(chances, seasons)[: seasons - 1] for chances in (colonised, persists)])
    made = (np.arange(1, visits + 1) >= np.c_[start]) & (np.arange(1, visits + 1) <= np.c_[end])
    every, p = paths([1 - init, init], np.stack([1 - up, up], 1), seasons), np.c_[p] if np.ndim(p) else p
    return sum(chance * bernoulli(x, z[:, None] * p)[made].prod() for z, chance in every) * (not x[~made].any())


def abundance(x, mean, p, least=-1, most=-1, theta=None, s=None):
    n, p = np.arange(max(least, 0), (most if most >= 0 else 400) + 1), np.asarray(p)
    population = stats.poisson(mean) if theta is None else stats.nbinom(1 / theta, 1 / (1 + theta * mean))
    counts = stats.binom(n[:, None], p) if s is None else stats.betabinom(n[:, None], s * p, s * (1 - p))
    return population.pmf(n) @ counts.pmf(x).prod(1)


def beta_binomials(x, n, a, b, _):
    return stats.betabinom(n, a, b).pmf(x).prod()


def rows(*shape):
    """Probabilities that add to 1 along the second axis, with some zeros."""
    weights = RNG.random(shape) * (np.indices(shape)[0] <= np.indices(shape)[1])
    return weights / weights.sum(1, keepdims=True)


def _cases():
    """Each variant's name, arguments, reference and shape, and the range of each element."""
    for name, by_time in {"dHMM": (0, 0), "dHMMo": (1, 0), "dDHMM": (0, 1), "dDHMMo": (1, 1)}.items():
        matrices = rows(2, 3, *[3] * by_time[0]), rows(2, 2, *[2] * by_time[1])
        yield name, ([0.7, 0.3], *matrices, 3, 1), hidden_markov, (3,), range(1, 4)
    for a, b in itertools.product("sv", "sv"):
        chances = {"s": 0.7, "v": [0.9, 0.5, 0.7]}[a], {"s": 0.4, "v": [0, 0.3, 1, 0.6]}[b]
        yield f"dCJS_{a}{b}", (*chances, 4), capture, (4,), range(2)
    yield "dOcc_s", (0.6, 0.3, 3), occupancy, (3,), range(2)
    yield "dOcc_v", (0.6, [0.3, 0, 0.8], 0), occupancy, (3,), range(2)
    for a, b, c in itertools.product("sv", "sv", "svm"):
        p = {"s": 0.4, "v": [0.3, 0.5, 0.8], "m": RNG.random((3, 2))}[c]
        chances = 0.6, {"s": 0.7, "v": [0.9, 0.5]}[a], {"s": 0.2, "v": [0.1, 0.4, 0.9]}[b], p
        yield f"dDynOcc_{a}{b}{c}", (*chances, [1, 1, 2], [2, 0, 2]), dynamic_occupancy, (3, 2), range(2)
    kinds = {"": (None, None), "_BNB": (0.4, None), "_BBP": (None, 6), "_BBNB": (0.4, 6)}
    for (kind, (theta, s)), ending in itertools.product(kinds.items(), ("s", "v", "oneObs")):
        p, shape = [0.3, 0.6] if ending == "v" else 0.4, () if ending == "oneObs" else (2,)
        if kind or shape:
            arguments = [x for x in (1.2, theta, p, s, -1, -1, *shape) if x is not None]
            known = {"mean": 1.2, "p": p, "theta": theta, "s": s}
            yield f"dNmixture{kind}_{ending}", arguments, lambda x, *_, k=known: abundance(x, **k), shape, range(5)
    yield "dBetaBinom_s", (3, 0.5, 2, 2), beta_binomials, (2,), range(4)
    yield "dBetaBinom_v", (3, [0.5, 4], [2, 1], 2), beta_binomials, (2,), range(4)


CASES = list(_cases())

"""Makes a model from a seed. Consecutive seeds go through every pair of features on every base."""

import itertools
from typing import NamedTuple

import numpy as np

from pybugs.planning.styles import STYLES

from .bases import BASES
from .features import FEATURES, Draft, is_observed
from .oracle import Particles, effective_size
from .sketch import Sketch
from .thresholds import choose_lowered

PAIRS = list(itertools.combinations(FEATURES, 2))
ROUND = len(PAIRS) * len(BASES)
THIRD_FEATURE = 0.25
STYLE_COUNTS = (0.5, 0.3, 0.2)  # the chances of the usual plan, of another, and of two in turn
PILOT, LEAST_SHARE = 1500, 0.03  # particles, and the share of them that the data must leave effective
PILOT_OF_A_CUT, MOST_BIAS = 15_000, 0.03  # in sds. The run that decides has more particles, and less bias
ATTEMPTS = 40


class Case(NamedTuple):
    seed: int
    base: str
    features: tuple
    sketch: Sketch
    lowered: tuple
    styles: tuple  # candidate plans with their repeats, or none for the usual plan


def _simulate(draft, rng):
    """Data from one particle of the prior that meets the constraints."""
    pilot = Particles(draft, 200, rng)
    keys = [key for key, (statement, _) in pilot.definitions.items() if is_observed(statement)]
    values = np.array([np.broadcast_to(pilot.values[key], pilot.count) for key in keys])
    usable = np.flatnonzero((pilot.log_weights.sum(0) > -np.inf) & np.isfinite(values).all(0))
    if not usable.size:
        raise FloatingPointError("the features contradict each other")
    data = {}
    for name in dict.fromkeys(key[0] for key in keys):
        data[name] = np.full(np.max([key[1:] for key in keys if key[0] == name], 0).astype(int), np.nan)
    for key, value in zip(keys, values[:, usable[0]], strict=True):
        data[key[0]][tuple(k - 1 for k in key[1:])] = np.round(value, 2)
    for edit in draft.edits:
        edit(data)
    used = set().union(*(s.uses | {s.name} for s in draft.statements))
    data.update((name, value) for name, value in draft.data.items() if name in used)
    return Sketch(draft.statements, data, draft.shown, draft.sampler)


def _has_an_answer(sketch, rng):
    """The oracle must keep enough particles, and nothing that is compared or predicted may be undefined."""
    pilot = Particles(sketch, PILOT, rng)
    if pilot.compares_undefined:
        return False
    weights = pilot.weights()
    columns = [column for name in sketch.monitors for column in pilot.of(name).values()]
    if effective_size(weights) < LEAST_SHARE * PILOT or not np.isfinite(np.array(columns)[:, weights > 0]).all():
        return False
    if pilot.cut is None:
        return True
    pilot = Particles(sketch, PILOT_OF_A_CUT, rng)
    return (weights := pilot.weights()).any() and pilot.bias(weights) < MOST_BIAS


def _choose_styles(rng):
    names = rng.choice(list(STYLES), rng.choice(len(STYLE_COUNTS), p=STYLE_COUNTS), replace=False).tolist()
    return tuple((name, int(rng.integers(1, 3))) for name in names)


def recipe(seed):
    """A base and a pair of features."""
    turn, place = divmod(seed, len(PAIRS))
    return list(BASES)[(turn + place) % len(BASES)], PAIRS[place]


def generate(seed):
    """None if these features leave this base no model that the oracle can answer. pybugs has no say in that."""
    rng = np.random.default_rng([seed, 0])
    base, pair = recipe(seed)
    for _ in range(ATTEMPTS):
        third = [name for name in FEATURES if name not in pair][rng.integers(len(FEATURES) - 2)]
        features = tuple(rng.permutation([*pair, third][: 2 + (rng.random() < THIRD_FEATURE)]).tolist())
        draft = Draft(BASES[base].lines, rng)
        try:
            for feature in features:
                FEATURES[feature](draft)
            if _has_an_answer(sketch := _simulate(draft, rng), rng):
                wanted = BASES[base].lowered + ("thresholds.LONG",) * ("recursion" in features)
                return Case(seed, base, features, sketch, choose_lowered(rng, wanted), _choose_styles(rng))
        except FloatingPointError:
            continue
    return None

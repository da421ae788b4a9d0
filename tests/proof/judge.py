"""Compares pybugs's draws with the oracle's particles, in Monte Carlo errors of both.

The statistics are the means of every monitored node and of every product of two, each node first standardised and
clipped, so that heavy tails do no harm. Errors come from batches. A short run screens; only a model that it doubts
gets a long run with new seeds, and that decides.
"""

import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np

import pybugs
from pybugs.errors import BugsError
from pybugs.moves import cuts
from pybugs.planning.plan import Choice

from .oracle import Particles, effective_size
from .paths import moves_of, watching
from .thresholds import WRITTEN_OUT, lowering

BATCHES, CLIP = 50, 2.5
DOUBTED, WRONG = 4.0, 6.0  # in errors
LOOSE = 0.08  # an error, in posterior sds, above which a run shows too little
PARTICLES, EFFECTIVE, MOST_PARTICLES = 12_000, 3000, 50_000
SWEEPS, FEWEST_SWEEPS, NANOSECONDS = 8000, 1500, 1.2e7
BURNIN, LONGER = 300, 12
SCREENING_REPEATS = 60  # below a cut. If these are too few, the long run has all that burn-in asks for
RARE = 3.0  # how many events a sample may hold where the other has none


class Verdict(NamedTuple):
    """`outcome` is right, wrong, slow (too slow to judge), refused or crashed."""

    outcome: str
    detail: str = ""
    errors: float = 0.0  # the largest gap
    precision: float = 0.0  # the largest error of a mean, in posterior sds
    retried: bool = False
    paths: tuple = ()  # the moves and rewrites


def _reference(sketch, effort, rng):
    """The names of the monitored nodes, their values in each particle, and the weights."""
    particles = Particles(sketch, int(PARTICLES * min(effort, 3)), rng)
    weights = particles.weights()
    if (share := effort * EFFECTIVE / effective_size(weights)) > 1.5:
        particles = Particles(sketch, int(min(share * particles.count, effort * MOST_PARTICLES)), rng)
        weights = particles.weights()
    columns = {label: column for name in sketch.monitors for label, column in particles.of(name).items()}
    kept = np.flatnonzero(weights > 1e-12)
    return list(columns), np.array([column[kept] for column in columns.values()]), weights[kept]


def _moments(values, weights):
    """The means of all products of two rows, with a row of ones first, and their squared errors."""
    size = values.shape[1] // BATCHES
    rows = np.vstack([np.ones(values.shape[1]), values])[:, : size * BATCHES].reshape(-1, BATCHES, size)
    rows = rows.transpose(1, 0, 2)
    sums = (rows * weights[: size * BATCHES].reshape(BATCHES, 1, size)) @ rows.transpose(0, 2, 1)
    totals = sums[:, :1, :1]
    means = sums.sum(0) / totals.sum()
    return means, np.square(sums - means * totals).sum(0) / totals.sum() ** 2 * BATCHES / (BATCHES - 1)


def _compare(names, draws, values, weights):
    mean = values @ weights / weights.sum()
    sd = np.sqrt(np.square(values - mean[:, None]) @ weights / weights.sum())
    # A rare state is not magnified, and the rounding of a constant is not taken for spread.
    scale = np.where((values == np.round(values)).all(1), np.maximum(sd, 0.4), np.maximum(sd, 1e-6))
    (ours, our_noise), (theirs, their_noise) = (
        _moments(np.clip((x - mean[:, None]) / scale[:, None], -CLIP, CLIP), w)
        for x, w in ((draws, np.ones(draws.shape[1])), (values, weights))
    )
    floor = RARE * CLIP * (1 / draws.shape[1] + 1 / effective_size(weights)) / 2
    errors = np.sqrt(our_noise + their_noise + floor**2)
    gaps = abs(ours - theirs) / errors
    i, j = np.unravel_index(np.argmax(gaps), gaps.shape)
    detail = "; ".join(
        f"{names[k]} has mean {draws[k].mean():.4g} and sd {draws[k].std():.4g}, not {mean[k]:.4g} and {sd[k]:.4g}"
        for k in sorted({i - 1, j - 1} - {-1})
    )
    return float(gaps.max()), float(errors[0].max()), detail


def _sweeps(run):
    """As many as a fixed amount of counted work allows. Below a cut, burn-in decides how much work a sweep is."""
    memory = run.ensemble.chains[0].memory
    repeats = max((t.move.rate(memory) for t in run.sampler.tuners if isinstance(t, cuts.RepeatsTuner)), default=0)
    dearer = max(repeats / cuts.FIRST_REPEATS, 1)
    return max(np.clip(NANOSECONDS / run.sampler.cost, FEWEST_SWEEPS, SWEEPS) / dearer, 2 * BATCHES)


def _trial(model, chosen, choices, sketch, seed, effort):
    """One chain of the plan as it is: no audition, no audit and no second attempt that could hide a fault."""
    run = model.start(iterations=1, sampler=chosen, seed=seed, threads=1, progress=False)
    run.use_choices(choices)
    run.watch(sketch.monitors)
    run.burn(BURNIN)
    run.sample(int(effort * _sweeps(run)))
    names, values, weights = _reference(sketch, effort, np.random.default_rng([seed, 1]))
    rows = {name: row for row, name in enumerate(run.monitors.names)}
    draws = run.values[[rows[name] for name in names], 0]
    defined = np.isfinite(values).all(1)
    if broken := [
        name for name, row, sound in zip(names, draws, defined, strict=True) if sound and np.isnan(row).any()
    ]:
        return Verdict("wrong", f"{broken[0]} has draws that are not numbers", np.inf)
    errors, precision, detail = _compare(np.array(names)[defined], draws[defined], values[defined], weights)
    outcome = "wrong" if errors > WRONG else "slow" if precision > LOOSE else "right"
    return Verdict(outcome, detail, errors, precision)


def judge(sketch, lowered=(), seed=0, effort=1, styles=()):
    """`effort` multiplies the length of both samples. Every component gets the `styles`, each with its repeats."""
    with lowering(lowered), watching() as rewrites, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            text = sketch.text_without_loops if WRITTEN_OUT in lowered else sketch.text
            model = pybugs.loads(text, sketch.data, dialect="bugs")
            at_load = set(rewrites)
            sampled = {unknown.name for unknown in model.posterior.unknowns}
            chosen = {name: kind for name, kind in sketch.sampler.items() if name in sampled}
            components = range(len(model.sampler().plan.components) if styles and not chosen else 0)
            rewrites &= at_load
            choices = [Choice(number, *style) for number in components for style in styles]
            with mock.patch.object(cuts, "MOST_REPEATS", SCREENING_REPEATS):
                verdict = _trial(model, chosen, choices, sketch, 2 * seed, effort)
            if verdict.errors > DOUBTED or verdict.outcome != "right":
                verdict = _trial(model, chosen, choices, sketch, 2 * seed + 1, LONGER * effort)._replace(retried=True)
        except BugsError as error:
            return Verdict("refused", str(error))
        plans = {f"plan: {choice.style}" for choice in choices} | (
            {"two plans in turn"} if len(styles) > 1 and choices else set()
        )
        return verdict._replace(
            paths=tuple(sorted(moves_of(model.sampler(chosen, choices).updates) | rewrites | plans))
        )

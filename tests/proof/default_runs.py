"""A default run against the oracle, with its audit, its search for modes and its checks of convergence."""

import warnings
from unittest import mock

import numpy as np

import pybugs
from pybugs.runs import length

from .judge import DOUBTED, LONGER, WRONG, Verdict, _compare, _reference

CAP_NANOSECONDS = 2e8  # for each chain. A run that would take longer ends with a warning


def judge_default(sketch, seed=0):
    """`outcome` is right, wrong, warned (it did not claim to converge) or redone (it failed its audit)."""
    with warnings.catch_warnings(), mock.patch.object(length, "CAP_NANOSECONDS", CAP_NANOSECONDS):
        warnings.simplefilter("ignore")
        model = pybugs.loads(sketch.text, sketch.data, dialect="bugs")
        samples = model.sample(monitor=sketch.monitors, seed=seed, threads=1, progress=False)
    if samples.run.plain:
        return Verdict("redone")
    if not samples.converged:
        return Verdict("warned", samples.problems[0].cause)
    for effort in (1, LONGER):
        names, values, weights = _reference(sketch, effort, np.random.default_rng([seed, effort]))
        draws = np.array([samples[name].ravel() for name in names])
        errors, precision, detail = _compare(names, draws, values, weights)
        if errors <= DOUBTED:
            break
    return Verdict("right" if errors <= WRONG else "wrong", detail, errors, precision, effort > 1)

"""Measures the curvature of a regression's likelihood, for the proposals of variable selection."""

from typing import Any

import numpy as np

from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Slots
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window

NUDGE = 1e-4  # in a predictor
FLATTEST = 1e-10  # of any direction, as a share of its columns' own curvature


class CurvatureTuner(Tuner):
    """`regression` is the kernel's `Regression`."""

    def __init__(self, regression: Any, refresh: Tape, body: Tape) -> None:
        self.regression, self.refresh, self.body = regression, refresh, body

    def begin(self, memory: Array) -> None:
        self._fit(memory, 0.0)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase < Phase.CHECKING:
            self._fit(memory, 0.6 if window.phase > Phase.FIRST_TRIAL else 0.0)

    def _measure(self, memory: Array) -> Array:
        """By differences of the gradient along each column. Central ones tell calendar years from an intercept."""
        r = self.regression
        sums, slopes = (Slots(offset, (r.rows,)).of(memory) for offset in (r.offered_sums, r.offered_slopes))
        self.refresh(memory)
        centre, falls = sums.copy(), np.zeros((r.size, r.rows))
        for k, column in enumerate(r.columns):
            for step in np.array([NUDGE, -NUDGE]) / np.abs(column).max():
                sums[:] = centre + step * column
                self.body(memory)
                falls[k] -= slopes / (2 * step)
        return np.asarray(np.nan_to_num(falls, nan=0, posinf=0, neginf=0) @ r.columns.T)

    def _fit(self, memory: Array, kept: float) -> None:
        r, measured = self.regression, self._measure(memory)
        curvature, nearest = (Slots(offset, (r.size, r.size)).of(memory) for offset in (r.curvature, r.nearest))
        # Limits hold a coefficient in, even where neither the data nor its prior bend.
        measured = (measured + measured.T) / 2 + np.diag(4 / np.square(r.hi - r.lo))
        scales = np.sqrt(np.abs(measured.diagonal())) + 1e-100
        scales = np.outer(scales, scales)
        if not np.isfinite(measured / scales).all():
            return
        values, vectors = np.linalg.eigh(measured / scales)
        measured = (vectors * (np.abs(values) + FLATTEST)) @ vectors.T * scales
        curvature[:] = kept * curvature + (1 - kept) * measured
        closeness = np.square(curvature) / curvature.diagonal()
        np.fill_diagonal(closeness, np.inf)
        nearest[:] = np.argsort(-closeness, axis=1, kind="stable")

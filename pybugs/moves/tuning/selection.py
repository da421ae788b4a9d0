"""Measures the curvature of a regression's likelihood, for the proposals of variable selection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Slots
from pybugs.moves.kernels.selection import PRIOR_ROWS
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window

NUDGE = 1e-4  # in a predictor
FLATTEST = 1e-10  # of any direction, as a share of its columns' own curvature
MOST_NEWTON_STEPS, FAR = 50, 10  # and the squared distance in sds, for each coefficient, from which they are taken
MULTIPLES = np.append(0, 2.0 ** np.arange(-24, 6))


class CurvatureTuner(Tuner):
    """`regression` is the kernel's `Regression`."""

    def __init__(self, regression: Any, refresh: Tape, body: Tape) -> None:
        self.regression, self.refresh, self.body = regression, refresh, body

    def begin(self, memory: Array) -> None:
        self._climb(memory)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        if window.phase <= Phase.ARRIVED:
            self._climb(memory)
        elif window.phase < Phase.CHECKING:
            self._fit(memory, 0.6 if window.phase > Phase.FIRST_TRIAL else 0.0)

    def _climb(self, memory: Array) -> None:
        """Newton steps from a distant start, where no proposal could be reversed and so none is accepted."""
        r = self.regression
        for _ in range(MOST_NEWTON_STEPS):
            self._fit(memory, 0.0)
            slopes, pulls, precisions = Slots(r.prior + 1, (PRIOR_ROWS, r.size)).of(memory)
            on, curvature = slopes != 0, Slots(r.curvature, (r.size, r.size)).of(memory)
            rise = slopes * (r.columns @ Slots(r.slopes, (r.rows,)).of(memory)) + pulls - precisions * memory[r.slots]
            precision = (np.outer(slopes, slopes) * curvature + np.diag(precisions))[on][:, on]
            try:
                step = np.linalg.solve(precision, rise[on])
            except np.linalg.LinAlgError:
                return
            if not (step @ rise[on] > FAR * (1 + on.sum()) and self._advance(memory, on, step)):
                return

    def _advance(self, memory: Array, on: NDArray[np.bool_], step: Array) -> bool:
        """To the best of some multiples of the step. Whether that is clearly higher."""
        r = self.regression
        slots, start, heights = r.slots[on], memory[r.slots[on]], []
        points = np.clip(start + MULTIPLES[:, None] * step, r.lo[on], r.hi[on])
        for point in points:
            memory[slots] = point
            self.refresh(memory)
            heights.append(memory[r.density] if memory[r.density] < np.inf else -np.inf)
        memory[slots] = points[np.argmax(heights)]
        return bool(max(heights) > heights[0] + 1)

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

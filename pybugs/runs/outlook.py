"""What a run that chooses its own length is waiting for, and for how long. This has no bearing on the draws."""

import math
import time
from collections.abc import Callable

from pybugs.results.problems import slowest
from pybugs.runs.precision import precision_of
from pybugs.runs.progress import Forecast
from pybugs.runs.run import Run

LEAST_GAP_SECONDS, GAP_PER_LOOKING_TIME = 1.0, 50
SECONDS_FOR_A_VALUE = 3e-8  # until a look has been timed
FEWEST_DRAWS = 50


class Outlook:
    """`aim` is the effective draws that each node needs, and `cap` gives the most iterations for a chain."""

    def __init__(self, run: Run, aim: int, cap: Callable[[], int]) -> None:
        self.run, self.aim, self.cap = run, aim, cap
        self._began = self._looked = time.perf_counter()
        self._took = 0.0
        self._awaited, self._needed = "", 0.0  # the second in sweeps of the record
        self._record, self._pace = -1, 0.0

    def _look(self) -> None:
        run, began = self.run, time.perf_counter()
        gap = GAP_PER_LOOKING_TIME * (self._took or SECONDS_FOR_A_VALUE * run.values.size)
        if run.draws < FEWEST_DRAWS or began - self._looked < max(gap, LEAST_GAP_SECONDS):
            return
        row, size = slowest(run.values, self.aim)
        share, self._awaited = size / self.aim, ""
        if share < 1:
            self._awaited = f"slowest {run.monitors.names[row]}, ESS {size:,.0f} of {self.aim:,}"
        if (eps := run.settings.until_precise) and (joint := precision_of(run.values, eps)).ess < share * joint.bound:
            share = joint.ess / joint.bound
            self._awaited = f"multivariate ESS {joint.ess:,.0f} of {joint.bound:,}" * (share < 1)
        self._needed, self._record = run.sweeps / max(share, 1e-9), run.before
        self._looked = time.perf_counter()
        self._took = self._looked - began

    def _length(self, goal: int, before: int) -> float:
        """Of the last record. It doubles until it is long enough, unless a stopping rule sets it."""
        growth = max(self._needed / goal, 1)
        growth = growth if self.run.settings.until_precise else 2 ** math.ceil(math.log2(growth))
        return max(min(growth * goal, self.cap() - before), goal)

    def __call__(self, stage_seconds: float) -> Forecast | None:
        """From the time that the present stage still needs. None if the run is not known to be short of anything."""
        run = self.run
        if sampling := run.burnt and run.sweeps < run.goal:
            self._pace = stage_seconds / (run.goal - run.sweeps)
            self._look()
        if not self._awaited or self._record != run.before:
            return None
        if sampling:
            later = self._length(run.goal, run.before) - run.goal
        else:  # the record is about to be made again
            before = run.before + 2 * run.sweeps
            later = max(min(self._length(2 * run.sweeps, before), self.cap() - before), 0)
        left, spent = stage_seconds + self._pace * later, time.perf_counter() - self._began
        return Forecast(self._awaited, left, spent / (spent + left))

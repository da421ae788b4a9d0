"""Fits a multivariate t to each lane of a Metropolis block, and sets its rates of walks, leaps and jumps."""

import math
from typing import Any, NamedTuple

import numpy as np

from pybugs.engine.layout import Slots
from pybugs.moves.kernels.proposals import AFAR, FOUND, JUMP, KNOWN, LEAP, NEXT, PROBING, TRIED, WALK
from pybugs.moves.kernels.tuning import Tails, adopt_fit, heights_at, take_moments
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window, autocorrelation_times
from pybugs.native.jit import Record, record

FREEDOMS = np.array([4.0, 6.0, 10.0, 20.0, 40.0])
SLOW, AFFORDABLE = 1.5, 2000.0  # an autocorrelation time, and nanoseconds a sweep to spend against it
# Shares of jumps accepted: at which only the last window need refit, walks can be few, and jumps are no use.
GOOD_FIT, FAIR_FIT, USELESS_FIT = 0.7, 0.3, 0.02
NEARLY_GAUSSIAN = 0.5  # the sd of a quadratic's errors in the log density
CHEAP = 300.0  # nanoseconds, below which dispatch is most of a density's cost
FEWEST_TO_JUDGE, MOST_TO_COMPARE = 100, 24  # draws
PROBES, MOST_PROBES, MOST_AFAR = 40, 0.5, 2  # for each leaf; and the most of those, and of real tries, for each sweep
FAR_SHARE = 1e-4  # of probes that would go far, which a plateau with a tenth of a percent of the mass gives
MUCH_FAR, LEAST_AFAR = 3e-3, 0.1  # a share that gets the most tries, and the least part of those that any gets
SECONDED_SHARE = 0.1  # of a sweep, for a move whose leaves have another that is dearer and does more
TRUSTED = 4  # effective draws for each three entries of the covariance, with which the moments need no help


class FitState(NamedTuple):
    control: Slots
    accepted: Slots
    mean: Slots
    axes: Slots
    steps: Slots


class FitTuner(Tuner):
    """`block` is the kernel's `Block`, and `effort` the tries for each sweep.

    It is `lone` if there is one lane, whose density depends on no other leaves.
    """

    seconded = False

    def __init__(self, block: Any, state: FitState, effort: int, try_cost: float, lone: bool) -> None:
        self.block, self.state, self.effort, self.try_cost, self.lone = block, state, effort, try_cost, lone
        self.lanes, self.width = state.mean.shape
        self.traced = np.asarray(block.slots)
        d, boxed = self.width, np.isfinite(np.subtract(block.hi, block.lo)).all()
        constants = [math.lgamma((f + d) / 2) - math.lgamma(f / 2) - d / 2 * math.log(f - 2) for f in FREEDOMS]
        unsettled = FREEDOMS[min(d // 4 + 1, 3)]
        tails = record(Tails, freedoms=FREEDOMS, constants=np.array(constants), unsettled=unsettled, boxed=boxed)
        self.words, self._tails = Record(block), Record(tails)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        control, accepted = self.state.control.of(memory), self.state.accepted.of(memory)
        tried = control[TRIED + WALK : TRIED + JUMP + 1]
        if not any(tried.tolist()):
            return
        share = float((np.sort(accepted) if self.lanes > 1 else accepted)[self.lanes // 20] / max(tried[JUMP], 1))
        if window.phase == Phase.CHECKING:
            control[[WALK, LEAP, JUMP]] = self._final_rates(seen, share, window)
        else:
            if share < GOOD_FIT or window.phase == Phase.LAST_FIT:
                settled = window.phase >= Phase.SETTLING and tried[JUMP] > 0
                self._fit(memory, seen, settled)
            effort = 1 if window.thrifty else self.effort
            jumps = effort if len(seen) > 4 * self.width + 10 else 0
            control[WALK] = effort if share > FAIR_FIT else effort * self.width
            control[LEAP], control[JUMP] = jumps if share < GOOD_FIT else 0, jumps
        self._look_afar(control, window)
        tried[:] = accepted[:] = control[KNOWN] = control[NEXT] = 0

    def _look_afar(self, control: Array, window: Window) -> None:
        """One window only probes, so that no visit to a plateau spoils the fit. Tries go on if it found any mass."""
        if window.phase == Phase.SETTLING and control[JUMP]:
            control[[AFAR, PROBING, FOUND]] = min(PROBES * self.width / window.sweeps, MOST_PROBES), 1, 0
        elif control[PROBING]:
            share = control[FOUND] * self.width / max(control[TRIED + AFAR] * self.lanes, 1)
            need = min(max(share / MUCH_FAR, LEAST_AFAR), 1.0) * (share > FAR_SHARE)
            control[[AFAR, PROBING]] = min(self.width, MOST_AFAR) * need, 0

    def sees_far_mass(self, memory: Array) -> bool:
        control = self.state.control.of(memory)
        return bool(control[AFAR] and not control[PROBING])

    def _final_rates(self, seen: Array, share: float, window: Window) -> Array:
        """Walks, leaps and jumps for each sweep, given the share of jumps that are accepted."""
        d = self.width
        if share < min(0.2, 0.4 / d):
            walks = d * min(self.effort, 2)
            rates = np.array([walks, walks / 2 if d > 1 else 0, share > USELESS_FIT], float)
        else:
            # A sweep has other costs to spread, so cheap tries are repeated until most sweeps move.
            # The more that are accepted, the less another adds.
            cheap = self.try_cost < max(min(0.25, (1 - share) / 2) * window.cost, CHEAP)
            jumps = min(max((1.6 if cheap else 0.7) / share, 1.0), 6.0)
            # The more that are rejected, and the more axes, the likelier a corner that the fit has missed.
            insurance = jumps * min(max(0.25 * d * (1 - share) ** 2, 0.1), 1.0)
            rates = np.array([insurance / 2, insurance / 2, jumps])
        # Slow mixing despite these means a shape that the fit has missed, which only local moves can follow.
        if (
            len(seen) >= FEWEST_TO_JUDGE
            and self.lanes == 1
            and (excess := autocorrelation_times(seen).max() / SLOW) > 1
        ):
            rates[[WALK, LEAP]] += min(excess * d, AFFORDABLE / self.try_cost) / 2
        if self.seconded:
            rates *= min(1.0, max(1.0, SECONDED_SHARE * window.cost / self.try_cost) / rates.sum())
        return rates

    def heights_at(self, memory: Array, points: Array) -> Array:
        heights = np.empty(len(points))
        heights_at(memory, self.words, len(points), np.ascontiguousarray(points), heights)
        return heights

    def _local_shape(self, memory: Array, centre: Array, axes: Array, seen: Array) -> tuple[Array, Array] | None:
        """Along the axes, the mean and covariance of the Gaussian that matches the density one unit around.

        None unless it also matches at some of the states that were seen, which are given along the axes too.
        """
        d = self.width
        i, j = np.tril_indices(d, -1)
        offsets = np.vstack([np.zeros(d), np.eye(d), np.eye(d)[i] + np.eye(d)[j]])
        ahead, behind = (self.heights_at(memory, centre + side @ axes.T) for side in (offsets, -offsets))
        falls, slope = 2 * ahead[0] - ahead - behind, (ahead - behind)[1 : d + 1] / 2
        precision = np.diag(falls[1 : d + 1])
        precision[i, j] = precision[j, i] = (falls[d + 1 :] - falls[1 + i] - falls[1 + j]) / 2
        seen = seen[:: 1 + len(seen) // MOST_TO_COMPARE]
        errors = self.heights_at(memory, centre + seen @ axes.T) - seen @ slope + ((seen @ precision) * seen).sum(1) / 2
        if not (errors.std() < NEARLY_GAUSSIAN and np.linalg.eigvalsh(precision)[0] > 1e-3):
            return None
        covariance = np.linalg.inv(precision)
        return covariance @ slope, covariance

    def _helped(self, memory: Array, z: Array, centre: Array, axes: Array, turn: Array) -> tuple[Array, Array]:
        """The moments, blended with the density's own shape."""
        d, count = z.shape
        trust = count / autocorrelation_times(z.T).mean() / (3 * d * d)
        shape = (
            self._local_shape(memory, centre, axes @ turn, np.asarray(np.linalg.solve(turn, z)).T)
            if trust < TRUSTED
            else None
        )
        if shape is None:
            return centre, turn
        shift, covariance = shape
        blend = np.linalg.cholesky((trust * np.eye(d) + covariance) / (1 + trust))
        return centre + axes @ turn @ shift / (1 + trust), turn @ blend

    def _fit(self, memory: Array, seen: Array, settled: bool) -> None:
        d, recent = self.width, seen[0 if settled else len(seen) // 3 :]
        z = recent.T.copy().reshape(self.lanes, d, -1)
        centre, turn = np.empty((self.lanes, d)), np.zeros((self.lanes, d, d))
        if not take_moments(memory, self.words, len(recent), settled, z, centre, turn):
            return
        # Few draws give poor moments in many dimensions.
        if self.lone and d > 2 and len(recent) >= 2 * d and self.try_cost > CHEAP:
            try:
                centre[0], turn[0] = self._helped(memory, z[0], centre[0], self.state.axes.of(memory)[0], turn[0])
            except np.linalg.LinAlgError:
                return
        adopt_fit(memory, self.words, self._tails, len(recent), settled, z, centre, turn)

"""Fits a multivariate t to each lane of a Metropolis block, and sets its rates of walks, leaps and jumps."""

import math
from typing import Any, NamedTuple

import numpy as np

from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Slots
from pybugs.moves.kernels.proposals import AFAR, FOUND, FREEDOM, JUMP, KNOWN, LEAP, NEXT, PROBING, TRIED, WALK
from pybugs.moves.tuning.phases import Array, Phase, Tuner, Window, autocorrelation_times

BEST_STEP = 2.3  # in conditional sds
FREEDOMS = np.array([4.0, 6.0, 10.0, 20.0, 40.0])
SLOW, AFFORDABLE = 1.5, 2000.0  # an autocorrelation time, and nanoseconds a sweep to spend against it
# Shares of jumps accepted: at which only the last window need refit, walks can be few, and jumps are no use.
GOOD_FIT, FAIR_FIT, USELESS_FIT = 0.7, 0.3, 0.02
NEARLY_GAUSSIAN = 0.5  # the sd of a quadratic's errors in the log density
CHEAP = 300.0  # nanoseconds, below which dispatch is most of a density's cost
FEWEST_TO_JUDGE, MOST_TO_SCORE, MOST_TO_COMPARE = 100, 2000, 24  # draws
PROBES, MOST_PROBES, MOST_AFAR = 40, 0.5, 2  # for each leaf; and the most of those, and of real tries, for each sweep
FAR_SHARE = 1e-4  # of probes that would go far, which a plateau with a tenth of a percent of the mass gives
TRUSTED = 4  # effective draws for each three entries of the covariance, with which the moments need no help


class FitState(NamedTuple):
    control: Slots
    accepted: Slots
    mean: Slots
    axes: Slots
    steps: Slots


class FitTuner(Tuner):
    """`block` is the kernel's `Block`, and `effort` the tries for each sweep.

    `heights` gives the density, if there is one lane and it depends on no other leaves.
    """

    def __init__(self, block: Any, state: FitState, effort: int, try_cost: float, heights: Tape | None) -> None:
        self.block, self.state, self.effort, self.try_cost, self.heights = block, state, effort, try_cost, heights
        self.lanes, self.width = state.mean.shape
        self.traced = np.asarray(block.slots)
        self.boxed = bool(np.isfinite(np.subtract(block.hi, block.lo)).all())

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        control, accepted = self.state.control.of(memory), self.state.accepted.of(memory)
        tried = control[TRIED + WALK : TRIED + JUMP + 1]
        if not tried.any():
            return
        share = float(np.sort(accepted)[self.lanes // 20] / max(tried[JUMP], 1))
        if window.phase == Phase.CHECKING:
            control[[WALK, LEAP, JUMP]] = self._final_rates(seen, share, window)
        else:
            if share < GOOD_FIT or window.phase == Phase.LAST_FIT:
                settled = window.phase >= Phase.SETTLING and tried[JUMP] > 0
                self._fit(memory, seen.reshape(-1, self.lanes, self.width), settled)
            jumps = self.effort if len(seen) > 4 * self.width + 10 else 0
            control[WALK] = self.effort if share > FAIR_FIT else self.effort * self.width
            control[LEAP], control[JUMP] = jumps if share < GOOD_FIT else 0, jumps
        self._look_afar(control, window)
        tried[:] = accepted[:] = control[[KNOWN, NEXT]] = 0

    def _look_afar(self, control: Array, window: Window) -> None:
        """One window only probes, so that no visit to a plateau spoils the fit. Tries go on if it found any mass."""
        if window.phase == Phase.SETTLING and control[JUMP]:
            control[[AFAR, PROBING, FOUND]] = min(PROBES * self.width / window.sweeps, MOST_PROBES), 1, 0
        elif control[PROBING]:
            share = control[FOUND] * self.width / max(control[TRIED + AFAR] * self.lanes, 1)
            control[[AFAR, PROBING]] = min(self.width, MOST_AFAR) * (share > FAR_SHARE), 0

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
            cheap = self.try_cost < max(0.25 * window.cost, CHEAP)
            jumps = float(np.clip((1.6 if cheap else 0.7) / share, 1, 6))
            # The more that are rejected, and the more axes, the likelier a corner that the fit has missed.
            insurance = jumps * float(np.clip(0.25 * d * (1 - share) ** 2, 0.1, 1.0))
            rates = np.array([insurance / 2, insurance / 2, jumps])
        # Slow mixing despite these means a shape that the fit has missed, which only local moves can follow.
        if (
            len(seen) >= FEWEST_TO_JUDGE
            and self.lanes == 1
            and (excess := autocorrelation_times(seen).max() / SLOW) > 1
        ):
            rates[[WALK, LEAP]] += min(excess * d, AFFORDABLE / self.try_cost) / 2
        return rates

    def _heights_at(self, memory: Array, points: Array) -> Array:
        assert self.heights
        block, slots = self.block, self.traced
        heights, here = np.full(len(points), np.nan), memory[slots]
        for k in np.flatnonzero(((block.lo <= points) & (points <= block.hi)).all(1)):
            memory[slots] = points[k]
            self.heights(memory)
            heights[k] = memory[block.density]
        memory[slots] = here
        return heights

    def _local_shape(self, memory: Array, centre: Array, axes: Array, seen: Array) -> tuple[Array, Array] | None:
        """Along the axes, the mean and covariance of the Gaussian that matches the density one unit around.

        None unless it also matches at some of the states that were seen, which are given along the axes too.
        """
        d = self.width
        i, j = np.tril_indices(d, -1)
        offsets = np.vstack([np.zeros(d), np.eye(d), np.eye(d)[i] + np.eye(d)[j]])
        ahead, behind = (self._heights_at(memory, centre + side @ axes.T) for side in (offsets, -offsets))
        falls, slope = 2 * ahead[0] - ahead - behind, (ahead - behind)[1 : d + 1] / 2
        precision = np.diag(falls[1 : d + 1])
        precision[i, j] = precision[j, i] = (falls[d + 1 :] - falls[1 + i] - falls[1 + j]) / 2
        seen = seen[:: 1 + len(seen) // MOST_TO_COMPARE]
        errors = (
            self._heights_at(memory, centre + seen @ axes.T) - seen @ slope + ((seen @ precision) * seen).sum(1) / 2
        )
        if not (errors.std() < NEARLY_GAUSSIAN and np.linalg.eigvalsh(precision)[0] > 1e-3):
            return None
        covariance = np.linalg.inv(precision)
        return covariance @ slope, covariance

    def _helped(self, memory: Array, z: Array, centre: Array, axes: Array, turn: Array) -> tuple[Array, Array]:
        """Few draws give poor moments in many dimensions, so the density's own shape makes up for them."""
        d, count = z.shape
        if self.heights is None or d <= 2 or count < 2 * d or self.try_cost <= CHEAP:
            return centre, turn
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

    def _tails(self, z: Array, turn: Array) -> tuple[float, float]:
        """The degrees of freedom that suit the draws, and a factor to widen the fit by."""
        d, nu = self.width, FREEDOMS[:, None, None]
        some = z[..., :: 1 + z.shape[-1] * self.lanes // MOST_TO_SCORE]
        radii = np.square(np.linalg.inv(turn) @ some).sum(1)
        constants = [math.lgamma((f + d) / 2) - math.lgamma(f / 2) - d / 2 * math.log(f - 2) for f in FREEDOMS]
        scores = np.array(constants) - ((nu + d) / 2 * np.log1p(radii / (nu - 2))).mean((1, 2))
        # One step heavier than the best fit, since a light tail makes an independence sampler stick.
        freedom = FREEDOMS[max(int(np.argmax(scores)) - 1, 0)]
        if radii.var() >= d:
            return freedom, 1.0
        # A flat-topped density, whose shoulders the fit must cover. In a box a normal will do, and is quicker to draw.
        return math.inf if self.boxed else freedom, 1 + 0.4 / d

    def _fit(self, memory: Array, seen: Array, settled: bool) -> None:
        """Moments are taken along the old axes, where a narrow ridge is already nearly round."""
        d, (control, _, mean, axes, steps) = self.width, (slots.of(memory) for slots in self.state)
        seen = seen.transpose(1, 2, 0)[..., 0 if settled else len(seen) // 3 :]
        count, centre = seen.shape[-1], seen.mean(-1)
        z = np.linalg.inv(axes) @ (seen - centre[..., None])
        # The step sizes tell the conditional sds even where few proposals have yet been accepted.
        weight, guess = (0.2 * count, np.ones_like(steps)) if settled else (d + 2.0, np.square(steps / BEST_STEP))
        covariance = (z @ z.transpose(0, 2, 1) + weight * guess[..., None] * np.eye(d)) / (count + weight)
        try:
            turn = np.linalg.cholesky(covariance)
            centre[0], turn[0] = self._helped(memory, z[0], centre[0], axes[0], turn[0])
        except np.linalg.LinAlgError:
            return
        freedom, widening = self._tails(z, turn) if settled else (FREEDOMS[min(d // 4 + 1, 3)], 1.0)
        if not self.boxed:  # burn-in may have missed a long tail, as vague priors give to variances
            freedom = min(freedom, 2.0 + 2 * d)
        turn *= widening * math.sqrt(1 - 1 / freedom)
        if np.isfinite(fitted := axes @ turn).all() and fitted.diagonal(axis1=1, axis2=2).min() > 1e-150:
            steps[:] = np.minimum(steps / turn.diagonal(axis1=1, axis2=2), BEST_STEP * (1.5 if d == 1 else 1))
            mean[:], axes[:], control[FREEDOM] = centre, fitted, freedom

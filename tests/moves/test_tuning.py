"""What burn-in learns, against answers in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybugs
from pybugs.moves.kernels.proposals import FREEDOM
from pybugs.moves.tuning.hamiltonian import ShapeTuner
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.moves.tuning.phases import autocorrelation_times, squared_jumps


def tuner_of(kind, text, data):
    run = pybugs.loads(f"model {{ {text} }}", data).start(iterations=1, seed=1)
    (tuner,) = (tuner for tuner in run.sampler.tuners if isinstance(tuner, kind))
    return tuner, run.ensemble.chains[0].memory


def test_autocorrelation_times_are_those_of_an_autoregression():
    seen, rho = np.random.default_rng(1).normal(size=(20_000, 4)), np.array([0.5, 0.8, -0.5, 0])
    for k in range(1, len(seen)):
        seen[k] += rho * seen[k - 1]
    seen[:, 3] = 2
    error = 2 * np.sqrt((1 - rho[:2] ** 2) / len(seen)) / (1 - rho[:2]) ** 2
    times = autocorrelation_times(seen)
    assert (np.abs(times[:2] - [3, 9]) < 4.5 * error).all()
    assert times[2:].tolist() == [1, len(seen)]


def test_each_lane_is_fitted_to_its_own_draws():
    text = "for (j in 1:9) { a[j] ~ dt(0, 1, 3)  b[j] ~ dt(0, 1, 3)  y[j] ~ dt(a[j] * b[j], 1, 3) }"
    tuner, memory = tuner_of(FitTuner, text, {"y": np.arange(9)})
    lanes, d, rng = tuner.lanes, tuner.width, np.random.default_rng(1)
    assert lanes > 1 < d
    draws = rng.normal(size=(lanes, 3000, d)) @ rng.normal(size=(lanes, d, d)) + rng.normal(size=(lanes, 1, d))
    # The old axes count for a little, so the second fit is free of them.
    for _ in range(2):
        tuner._fit(memory, draws.swapaxes(0, 1).reshape(3000, -1), settled=False)
    axes, used = tuner.state.axes.of(memory), draws[:, 1000:]
    assert_allclose(tuner.state.mean.of(memory), used.mean(1))
    freedom = tuner.state.control.of(memory)[FREEDOM]
    covariances = np.array([np.cov(own.T) for own in used])
    assert_allclose(axes @ axes.swapaxes(1, 2), covariances * (1 - 1 / freedom), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("states", [1, 3])
def test_a_field_is_approximated_by_its_mean_curvature_and_slope(states):
    n, rng = 30, np.random.default_rng(1)
    y, text = rng.poisson(3, n), "a ~ dnorm(0, 1)  for (i in 1:30) { u[i] ~ dnorm(0, 2)  y[i] ~ dpois(exp(a + u[i])) }"
    tuner, memory = tuner_of(ShapeTuner, text, {"y": y})
    fit, seen = tuner.fit, rng.normal(0, 0.5, (states, n + 1))
    order = np.argsort(fit.slots)
    assert fit.state.tolist() == fit.slots[order].tolist()
    fit.fit(memory, seen)
    fit._height(memory, np.zeros(n + 1))
    design = np.column_stack([np.ones(n), np.eye(n)])
    rates = np.exp(seen @ design.T).mean(0)
    curvature = design.T * rates @ design
    mode = np.linalg.solve(curvature + np.diag([1] + [2] * n), design.T @ (y - rates) + curvature @ seen.mean(0))
    assert_allclose(memory[fit.state], mode, atol=1e-6)


def test_squared_jumps_and_the_times_that_they_imply():
    seen = 1e6 + np.random.default_rng(1).normal(size=(50, 3)).cumsum(0) * [1, 5, 0]
    jumps, times = squared_jumps(seen)
    assert_allclose(jumps, np.square(np.diff(seen, axis=0)).mean(0))
    assert_allclose(times, [*(4 * seen.var(0)[:2] / jumps[:2] - 1), 0])

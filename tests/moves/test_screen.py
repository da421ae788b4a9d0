"""Screened jumps serve only a block whose density depends on nothing else, so they are tested against exact answers."""

import numpy as np
import pytest
from monte_carlo import LIMIT, misses, moments
from scipy import stats

import pybugs
from pybugs.moves import metropolis
from pybugs.moves.kernels.screen import RATE
from pybugs.moves.tuning import screen

# A curved ridge, with a limit on one side and a wall across it.
MODEL = """model {
    a ~ dnorm(0, 1) T(-1.5,)  b ~ dlogis(0, 1)
    y ~ dlogis(b - a * a, 3)  one ~ dbern(step(4 - a - b))
}"""
A, B = np.meshgrid(np.arange(-1.4975, 5, 0.005), np.arange(-5.001, 6, 0.005))
HEIGHTS = stats.norm.logpdf(A) + stats.logistic.logpdf(B) + stats.logistic.logpdf(0.3, B - A * A, 1 / 3)
HEIGHTS[A + B > 4] = -np.inf


@pytest.fixture(autouse=True)
def every_block_is_dear(monkeypatch):
    monkeypatch.setattr(metropolis, "DEAR", 0.0)
    monkeypatch.setattr(screen, "COST_OF_TERM", 1.0)


def tuner_of(samples):
    return next(tuner for tuner in samples.run.sampler.tuners if isinstance(tuner, screen.ScreenTuner))


def screened_run():
    samples = pybugs.loads(MODEL, {"y": 0.3, "one": 1}).sample(60_000, chains=1, monitor=["a", "b"], seed=1)
    assert tuner_of(samples).state.control.of(samples.run.ensemble.chains[0].memory)[RATE] >= 1
    assert misses(samples["a"], *moments(A, HEIGHTS)) < LIMIT
    assert misses(samples["b"], *moments(B, HEIGHTS)) < LIMIT
    return samples


def test_a_screen_follows_a_curved_ridge():
    draws = screened_run()["a"].ravel()
    assert np.mean(draws[1:] != draws[:-1]) > 0.7


def test_leaves_on_the_log_scale():
    text = "model { a ~ dnorm(2, 4) T(0,)  b ~ dnorm(3, 3) T(0,)  y ~ dlogis(a * b, 30) }"
    samples = pybugs.loads(text, {"y": 6}).sample(60_000, chains=1, monitor=["a"], seed=1)
    assert tuner_of(samples).state.logged.of(samples.run.ensemble.chains[0].memory).all()
    a, b = np.meshgrid(np.arange(0.5, 6, 0.005), np.arange(0.5, 7, 0.003))
    heights = -2 * np.square(a - 2) - 1.5 * np.square(b - 3) + stats.logistic.logpdf(6, a * b, 1 / 30)
    assert misses(samples["a"], *moments(a, heights)) < LIMIT


def test_a_wrong_polynomial_costs_only_time(monkeypatch):
    right = screen.ScreenTuner._fit

    def wrong(self, memory):
        right(self, memory)
        coefficients = self.state.coefficients.of(memory)
        coefficients += 0.3 * np.sin(np.arange(coefficients.size))
        return True

    monkeypatch.setattr(screen.ScreenTuner, "_fit", wrong)
    monkeypatch.setattr(screen, "WORTH_KEEPING", 0.0)
    screened_run()


def test_many_parameters_of_one_equation():
    """The solution is linear in them, so their posterior is normal, and far narrower than the start."""
    times = np.arange(1.0, 25.0) / 4
    x = np.column_stack([np.ones(times.size), np.sin(times[:, None] * np.arange(1, 12) / 3) * 3 / np.arange(1, 12)])
    y = x @ np.linspace(-1, 1, 12) + np.random.default_rng(1).normal(0, 0.05, times.size)
    text = """model {
        z[1:24, 1:1] <- ode(b[1:1], times[], D(C[1:1], t), 0, 1.0E-4)
        D(C[1], t) <- RATE
        for (j in 1:12) { b[j] ~ dnorm(0, 1) }
        for (i in 1:24) { y[i] ~ dnorm(z[i, 1], 400) }
    }""".replace("RATE", " + ".join(f"b[{j + 1}] * cos({j} * t / 3)" for j in range(1, 12)))
    model = pybugs.loads(text, {"times": times, "y": y})
    assert all("from the summit" in how for _, how in model.sampler().updates)
    draws = model.sample(3000, burnin=400, chains=1, monitor=["b"], seed=1)["b"][0]
    covariance = np.linalg.inv(400 * x.T @ x + np.eye(12))
    for k, mean in enumerate(400 * covariance @ x.T @ y):
        assert misses(draws[:, k], mean, np.sqrt(covariance[k, k])) < LIMIT

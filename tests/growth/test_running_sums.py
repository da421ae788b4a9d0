"""Running sums of Gaussian steps, against the exact posterior."""

import numpy as np
import pytest

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")


@pytest.mark.parametrize(
    ("mean", "design"),
    [
        ("sum(x[1:i])", lambda w: np.tri(w.size)),
        ("sum(x[i:n])", lambda w: np.tri(w.size).T),
        ("inprod(w[1:i], x[1:i])", lambda w: np.tri(w.size) * w),
    ],
)
def test_a_walk_written_as_a_running_sum(mean, design):
    n, draws, rng = 160, 4000, np.random.default_rng(1)
    w = rng.normal(size=n) * (np.arange(n) % 7 > 0)
    y = design(w) @ rng.normal(size=n) + rng.normal(size=n)
    text = f"model {{ for (i in 1:n) {{ x[i] ~ dnorm(0.1, 2); y[i] ~ dnorm({mean}, 1) }} }}"
    model = pybugs.loads(text, {"n": n, "y": y} | ({"w": w} if "w" in mean else {}))
    assert "restated as states" in model.check()
    x = model.sample(draws, burnin=0, monitor="x", seed=1)["x"].reshape(draws, n)
    covariance = np.linalg.inv(2 * np.eye(n) + design(w).T @ design(w))
    centre, sd = covariance @ (0.2 + design(w).T @ y), np.sqrt(covariance.diagonal())
    assert abs((x.mean(0) - centre) / sd).max() * np.sqrt(draws) < 5
    assert abs(x.std(0) / sd - 1).max() * np.sqrt(2 * draws) < 5


@pytest.mark.parametrize("step", ["e[i]", "s * e[i]"])
@pytest.mark.parametrize(
    "states",
    [
        "for (i in 1:n) { d[i] <- STEP; v[i] <- sum(d[1:i]); x[i] <- sum(v[1:i]) }",
        "v[1] <- s * e[1]; x[1] <- v[1]; for (i in 2:n) { v[i] <- v[i - 1] + STEP; x[i] <- x[i - 1] + v[i] }",
    ],
)
def test_a_sum_of_running_sums(states, step):
    n, draws, rng = 240, 2000, np.random.default_rng(1)
    y, design = rng.normal(size=n).cumsum().cumsum(), np.tri(n) @ np.tri(n)
    # The scale is unknown, and all but fixed at 1.
    rest = "s ~ dgamma(1.0E10, 1.0E10); for (i in 1:n) { e[i] ~ dnorm(0, 2); y[i] ~ dnorm(x[i], 1) }"
    model = pybugs.loads(f"model {{ {states.replace('STEP', step)}; {rest} }}", {"n": n, "y": y})
    assert max(step.pattern.keys.size for step in model.sampler().plan.steps if hasattr(step, "pattern")) < 12 * n
    samples = model.sample(draws, burnin=0, monitor=["e", "v", "x"], seed=1)
    covariance = np.linalg.inv(2 * np.eye(n) + design.T @ design)
    for name, matrix in {"e": np.eye(n), "v": np.tri(n), "x": design}.items():
        centre, sd = matrix @ covariance @ design.T @ y, np.sqrt((matrix @ covariance @ matrix.T).diagonal())
        assert abs((samples[name][0].mean(0) - centre) / sd).max() * np.sqrt(draws) < 5
        assert abs(samples[name][0].std(0) / sd - 1).max() * np.sqrt(2 * draws) < 5

"""Running sums of Gaussian steps, against the exact posterior."""

import numpy as np
import pytest

import pybugs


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

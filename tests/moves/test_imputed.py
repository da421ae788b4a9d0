"""Gaps in a covariate, which take turns with the coefficients."""

import numpy as np
from monte_carlo import LIMIT, misses, moments
from scipy import stats

import pybugs

TEXT = (
    "model { m ~ dnorm(0, 1)  b ~ dnorm(0, 1)"
    " for (i in 1:40) { x[i] ~ dnorm(m, 1)  y[i] ~ dnorm(b * (x[i] - 0.5), 4) } }"
)


def test_imputation_matches_quadrature():
    rng = np.random.default_rng(2)
    x = rng.normal(1, 1, 40)
    y, gaps = 0.8 * (x - 0.5) + rng.normal(0, 0.5, 40), np.arange(40) % 3 == 0
    model = pybugs.loads(TEXT, {"x": np.where(gaps, np.nan, x), "y": y})
    assert not any(np.isin(model.posterior.leaves, step.leaves).all() for step in model.sampler().plan.steps)
    m, b = (axis[..., None] for axis in np.meshgrid(np.linspace(-1, 3, 150), np.linspace(0, 2, 150)))
    density = stats.norm.logpdf
    logs = (density(m) + density(b))[..., 0] + density(y[gaps], b * (m - 0.5), np.hypot(b, 0.5)).sum(-1)
    logs += (density(x[~gaps], m) + density(y[~gaps], b * (x[~gaps] - 0.5), 0.5)).sum(-1)
    samples = model.sample(20_000, chains=1, monitor=["m", "b"], seed=1)
    assert max(misses(samples[name], *moments(grid[..., 0], logs)) for name, grid in (("m", m), ("b", b))) < LIMIT

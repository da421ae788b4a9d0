"""Geweke's (2004) test of an update.

The data `y` are left unobserved and given a slice sampler of their own, so the other nodes are updated given `y`
just as they would be given data. If every update is right, the chain has the distribution of the forward draws.
"""

import numpy as np
from monte_carlo import error_of

import pybugs

X = {"x": [-1.0, -0.3, 0.4, 1.2], "I2": np.eye(2), "o": [0.0, 0.0], "a3": [1.0, 2.0, 1.5]}


def features(samples, names):
    """Bounded functions of the first and last element of each variable, and their products with the first datum's."""
    columns = []
    for name in names:
        draws = samples[name][0].reshape(samples[name].shape[1], -1)
        draws = draws[:, np.isfinite(draws[0])]
        columns += [np.tanh(draws[:, k] / 2) for k in {0, draws.shape[1] - 1}]
    return [*columns, *(c * c for c in columns), *(c * columns[0] for c in columns[1:])]


def worst_gap(text, words, overrides=None, draws=100_000):
    forward = pybugs.loads(f"model {{ {text} }}", X)
    names = ["y", *(v.name for v in forward.dag.variables.values() if v.stochastic.any() and v.name != "y")]
    # Evidence too faint to matter, which keeps y and its parents from being drawn forward.
    model = pybugs.loads(f"model {{ {text}  zero <- 0  zero ~ dloglik(1.0E-200 * sum(y)) }}", X)
    sampler = {"y": "slice", **(overrides or {})}
    assert any(words in how for name, how in model.sampler(sampler).updates if not name.startswith("y"))
    chain = features(model.sample(draws, monitor=names, sampler=sampler, seed=1), names)
    exact = features(forward.sample(draws, monitor=names, seed=2), names)
    assert all(error_of(c) < 0.05 * c.std() for c in chain), "too slow to notice a fault"
    return max(abs(a.mean() - b.mean()) / np.hypot(error_of(a), error_of(b)) for a, b in zip(chain, exact, strict=True))

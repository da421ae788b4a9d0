"""Long traces are computed for many draws at once, and keep the text's own rounding."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pybugs
from pybugs.engine import across

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
CYCLES = 150
TRACE = """model {
  for (j in 1:3) { P[j, 1:3] ~ ddirch(A[j, ])  c[j] ~ dgamma(10, 0.01)  x[1, j] <- equals(j, 1) }
  b ~ dnorm(0, 1)  y ~ dpois(exp(b))  z ~ dbern(0.5)
  for (k in 2:n) { for (j in 1:3) { x[k, j] <- inprod(x[k - 1, ], P[, j]) } }
  for (k in 1:n) { cost[k] <- (x[k, 1] * c[z + 1] + x[k, 2] * z * b + 0.1) / (1 + k / 7) }
  total <- sum(cost[])
  place[1:3] <- rank(x[n, ])
  chosen <- x[n, z + 1]
}"""
WATCHED = ["P", "c", "b", "z", "total", "place", "chosen"]


def sampled(*lengths):
    model = pybugs.loads(TRACE, {"n": CYCLES, "A": 1 + 20 * np.eye(3), "y": 3})
    samples = model.sample(lengths[0], burnin=50, monitor=WATCHED, seed=1)
    for more in lengths[1:]:
        samples = samples.extend(more)
    return {name: samples[name][0] for name in WATCHED}


def test_a_trace_is_as_written_to_the_last_bit(monkeypatch):
    compiled, compile_ = [], across.Across.compile
    monkeypatch.setattr(across.Across, "compile", lambda *given: compiled.append(1) or compile_(*given))
    draws = sampled(50)
    assert compiled
    p, z, each = draws["P"], draws["z"].astype(int), np.arange(50)
    x, total = np.tile([1.0, 0, 0], (50, 1)), 0.0
    for k in range(1, CYCLES + 1):
        x = x if k == 1 else x[:, :1] * p[:, 0] + x[:, 1:2] * p[:, 1] + x[:, 2:] * p[:, 2]
        total = total + (x[:, 0] * draws["c"][each, z] + x[:, 1] * z * draws["b"] + 0.1) / (1 + k / 7)
    assert_array_equal(draws["total"], total)
    assert_array_equal(draws["chosen"], x[each, z])
    assert_array_equal(draws["place"], x.argsort(1).argsort(1) + 1)
    assert np.unique(draws["total"]).size == 50


def test_the_draws_do_not_depend_on_where_a_run_pauses():
    whole, pieces = sampled(40), sampled(7, 1, 20, 12)
    for name in WATCHED:
        assert_array_equal(whole[name], pieces[name])

"""Rows of data that the samplers pool still belong to their own groups."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pybugs
from pybugs.library import multivariate
from pybugs.runs import effects
from pybugs.runs.groups import groups_of

MODEL = """model {
  for (i in 1:60) { y[i, 1:2] ~ dmnorm(u[g[i], ], P[, ]) }
  for (j in 1:3) { for (k in 1:2) { u[j, k] ~ dnorm(0, 1) } }
  P[1:2, 1:2] ~ dwish(R[, ], 3)
}"""


@pytest.mark.parametrize("most", [0, 10_000])
def test_each_group_owns_its_effects_and_no_more(most, monkeypatch):
    monkeypatch.setattr(multivariate, "MOST_PRODUCTS", most)
    y = np.random.default_rng(1).normal(size=(60, 2))
    model = pybugs.loads(MODEL, {"y": y, "g": 1 + np.arange(60) % 3, "R": np.eye(2)})
    assert (model.posterior.factors.size < 60) == (most == 0)
    owners = effects._ownership(model.posterior, groups_of(model, "g", "LOO")).group_of_lane
    assert_array_equal(owners, [0, 0, 1, 1, 2, 2, effects.SHARED])

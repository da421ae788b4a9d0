"""A batch has one reading of its model."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import pybugs
from pybugs.errors import ModelError, collecting_warnings

MODEL = "model{ s <- sum(b[k+1:3]); m ~ dnorm(s, 1.0E6); y ~ dnorm(m, 1.0E-6) }"
SHARED = {"b": [1, 2, 4, 8, 16, 32, 64]}


def fitted(model, ks):
    with ThreadPoolExecutor(1) as executor, collecting_warnings() as said:
        sets = [{"k": k, "y": 1} for k in ks]
        batch = pybugs.fit_many(model, sets, 50, data=SHARED, burnin=10, seed=1, executor=executor, journal=False)
    return batch, [str(warning) for warning in said if "read as" in str(warning).partition("\n")[0]]


def test_the_first_data_set_decides_for_all():
    batch, notes = fitted(MODEL, [3, 2])
    assert batch.to_pandas()["mean"].round().tolist() == [56, 28]
    assert len(notes) == 1


def test_a_batch_with_no_evidence_does_not_start():
    with pytest.raises(ModelError, match="more than one valid reading"):
        fitted(MODEL, [2, 3])

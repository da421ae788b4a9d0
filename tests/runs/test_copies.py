"""Copies and pickles of models and results, as joblib and multiprocessing make them."""

import copy
import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from run_models import HIERARCHY

import pybugs
from pybugs.library.registry import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
WAYS = pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])


@WAYS
@pytest.mark.parametrize("text", [HIERARCHY, "data { y ~ dnorm(0, 1) }  model { y ~ dnorm(mu, 1)  mu ~ dflat() }"])
def test_a_copy_of_a_model_outlives_it_and_gives_its_draws(duplicate, text):
    model = pybugs.loads(text, inits={"mu": 0.5})
    first, other = model.sample(200, seed=1).values, duplicate(model)
    del model
    gc.collect()
    assert_array_equal(other.sample(200, seed=1).values, first)


@WAYS
def test_a_copy_of_samples_is_whole_and_apart(duplicate):
    samples = pybugs.loads(HIERARCHY).sample(200, chains=2, monitor="mu")
    other = duplicate(duplicate(samples))
    assert (other.seed, str(other.dic())) == (samples.seed, str(samples.dic()))
    other.extend(100)
    assert samples.length == 200
    assert_array_equal(other.values, samples.extend(100).values)


def test_another_process_gets_the_users_own_functions(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "tripled", [])

    @pybugs.function
    def tripled(x):
        return 3 * x

    model = pybugs.loads("model { mu ~ dnorm(0, 1)  y ~ dnorm(tripled(mu), 1) }", {"y": 2})
    code = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer).sample(500, seed=1), sys.stdout.buffer)"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(model), capture_output=True, check=True)
    del FUNCTIONS["tripled"][:]
    assert np.array_equal(pickle.loads(done.stdout).extend(100).values, model.sample(600, seed=1).values)

"""Burn-in replaces a plan that mixes slowly, by measurement, and leaves a good one alone."""

import numpy as np
import pytest
from scipy import signal

import pybugs
from pybugs.planning import audition, mixing
from pybugs.planning.plan import Choice

T_INTERCEPT = """model { for (i in 1:N) { y[i] ~ dnorm(a + inprod(X[i, ], b[]), prec) }
                         for (k in 1:12) { b[k] ~ dnorm(0, 0.01) }  a ~ dt(0, 0.01, 3)  prec ~ dt(0, 1, 3) T(0,) }"""


def regression():
    rng = np.random.default_rng(0)
    design = rng.normal(30, 1, (150, 12))
    return pybugs.loads(T_INTERCEPT, {"N": 150, "X": design, "y": rng.normal(size=150) + 0.1 * design[:, 0]})


def test_a_slow_plan_is_replaced_and_the_run_can_be_resumed(tmp_path):
    samples = regression().sample(4000, monitor=["a", "b[1]"], seed=1)
    assert samples.run.sampler.choices and samples.converged
    assert np.array_equal(samples.values, regression().sample(4000, monitor=["a", "b[1]"], seed=1, threads=1).values)
    samples.save(tmp_path / "a.run")
    assert np.array_equal(pybugs.resume(tmp_path / "a.run", 100).values, samples.extend(100).values)


def test_a_model_that_mixes_at_once_holds_no_audition(monkeypatch):
    monkeypatch.setattr(audition.Audition, "hold", None)
    text = "model { a ~ dnorm(0, 0.1)  b ~ dnorm(0, 0.1)  for (i in 1:5) { y[i] ~ dpois(exp(a + b * i)) } }"
    assert pybugs.loads(text, {"y": [1, 2, 2, 4, 6]}).sample(seed=1).converged


def test_the_users_choice_is_never_replaced():
    with pytest.warns(pybugs.ConvergenceWarning):
        samples = regression().sample(1000, monitor="a", sampler={"a": "slice", "b": "slice"}, seed=1)
    assert not samples.run.sampler.choices


def test_two_plans_in_turn_keep_the_posterior():
    text = "model { a ~ dexp(1)  for (j in 1:3) { r[j] ~ dgamma(a, 1)  y[j] ~ dpois(r[j]) } }"
    run = pybugs.loads(text, {"y": [0, 0, 0]}).start(iterations=1, seed=1)
    run.use_choices([Choice(0, "usual", 2), Choice(0, "slices")])
    run.watch(["a"])
    run.burn(1000)
    run.sample(40_000)
    batches = run.values.reshape(100, -1).mean(1)  # a is exponential, with rate 1 + 3 log 2
    assert abs(batches.mean() - 1 / (1 + 3 * np.log(2))) < 4.5 * batches.std() / 10


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.95])
def test_effective_draws_of_an_autoregression(correlation):
    series = signal.lfilter([1], [1, -correlation], np.random.default_rng(1).normal(size=(20_000, 20)), axis=0)
    assert mixing.effective_draws(series).mean() == pytest.approx(
        20_000 * (1 - correlation) / (1 + correlation), rel=0.1
    )


def test_a_sampler_that_stays_near_its_start_is_not_taken_to_mix():
    rng = np.random.default_rng(1)
    wide = np.column_stack([rng.normal(size=2000), rng.random(2000) < 0.1])
    narrow = np.column_stack([rng.normal(0, 0.01, 2000), np.zeros(2000)])
    good, stuck = mixing.compared([wide, narrow])
    assert (good > 1000).all() and (stuck == 1).all()

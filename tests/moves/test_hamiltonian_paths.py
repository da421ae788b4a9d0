"""Paths that are lost, that bounce, or that must be long, against known distributions."""

import pytest
from monte_carlo import LIMIT, error_of, misses
from scipy import stats

import pybugs
from pybugs.moves.hamiltonian import Hamiltonian
from pybugs.moves.kernels.hamiltonian import LONGEST, QUARTER_TURN, STEP
from pybugs.planning.plan import Choice

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


def one_block(text, monitor):
    """A burnt-in run of the prior, with no slices behind its block."""
    model = pybugs.loads(f"model {{ {text}  zero ~ dloglik(1.0E-200 * sum(x)) }}", {"zero": 0})
    run = model.start(iterations=1, chains=1, seed=1, threads=1, progress=False)
    run.use_choices([Choice(0, "one Hamiltonian block")])
    run.watch(monitor)
    run.burn(499)
    memory = run.ensemble.chains[0].memory
    (block,) = (move for move in run.sampler.moves if isinstance(move, Hamiltonian))
    block.tuner.fallback.set_rate(memory, 0.0)
    return run, block.tuner.control.of(memory)


def test_retries_reach_the_neck_of_a_funnel_with_steps_that_are_far_too_long():
    run, control = one_block("v ~ dnorm(0, 1)  for (i in 1:6) { x[i] ~ dnorm(0, exp(v)) }", ["v"])
    control[STEP] = 1.5
    run.sample(200_000)
    assert misses(run.values[0], 0, 1) < LIMIT
    neck = run.values[0, 0] > 2
    assert abs(neck.mean() - stats.norm.sf(2)) < LIMIT * error_of(neck * 1.0)


def test_paths_bounce_off_limits_that_the_mass_leans_on():
    text = "v ~ dnorm(0, 1) T(1, 3)  for (i in 1:3) { x[i] ~ dlogis(v, 1) }"
    run, _ = one_block(text, ["v"])
    run.sample(100_000)
    exact = stats.truncnorm(1, 3)
    assert misses(run.values[0], exact.mean(), exact.std()) < LIMIT


def test_paths_grow_along_a_curved_ridge():
    run, control = one_block("v ~ dnorm(0, 1)  for (i in 1:3) { x[i] ~ dlogis(v * v, 8) }", ["v"])
    assert control[LONGEST] > 2 * QUARTER_TURN
    run.sample(50_000)
    assert misses(run.values[0], 0, 1) < LIMIT

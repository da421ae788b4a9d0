"""The plans of smooth blocks whose Hessian is too dear to find or to factorise."""

import numpy as np
import pytest

import pybugs
from pybugs.analysis import thresholds
from pybugs.moves import hamiltonian
from pybugs.planning.audition import Audition
from pybugs.planning.mixing import effective_draws

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")


def assert_moments(draws, centre, sd):
    for values, expected in (draws, centre), (np.square(draws - centre), sd**2):
        assert (sizes := effective_draws(values)).min() > 100
        assert abs((values.mean(0) - expected) / values.std(0) * np.sqrt(sizes)).max() < 5


@pytest.mark.parametrize(("covariates", "singly"), [(2, True), (12, False)])
def test_crossed_effects_move_singly_unless_many_coefficients_share_their_terms(covariates, singly):
    n, rng = 8000, np.random.default_rng(1)
    text = """model {
      for (i in 1:n) { y[i] ~ dbern(ilogit(u[a[i]] + v[c[i]] + inprod(x[i, ], b[]))) }
      for (j in 1:800) { u[j] ~ dnorm(0, s); v[j] ~ dnorm(0, t) }
      for (k in 1:K) { b[k] ~ dnorm(0, 1) }
      s ~ dgamma(1, 1); t ~ dgamma(1, 1)
    }"""
    a, c = 1 + rng.integers(800, size=(2, n))
    data = {"n": n, "a": a, "c": c, "x": rng.normal(size=(n, covariates)), "y": rng.integers(2, size=n)}
    plan = pybugs.loads(text, data | {"K": covariates}).check()
    assert ("NUTS" not in plan, "fitted t proposal" in plan) == (singly, singly)


def test_sorted_thresholds_take_a_full_hessian(monkeypatch):
    """Sorted logistic thresholds give the categories a flat Dirichlet prior."""
    monkeypatch.setattr(thresholds, "ENTANGLED", 0)
    monkeypatch.setattr(hamiltonian, "SPARE_STEPS", 0)
    text = """model {
      for (k in 1:13) { loose[k] ~ dlogis(0, 1); Q[k] <- ilogit(c[k]) }
      c <- sort(loose); p[1] <- Q[1]; p[14] <- 1 - Q[13]
      for (k in 2:13) { p[k] <- Q[k] - Q[k - 1] }
      y[1:14] ~ dmulti(p[], 105)
    }"""
    model = pybugs.loads(text, {"y": (y := np.arange(1, 15))}, [{"loose": np.linspace(-3, 2, 13)}])
    assert "Hamiltonian block of 13" in model.check()
    p, mean = model.sample(8000, burnin=400, monitor="p", seed=1)["p"][0], (y + 1) / 119
    assert_moments(p, mean, np.sqrt(mean * (1 - mean) / 120))


def test_a_running_sum_of_positive_steps_moves_in_logs(monkeypatch):
    """The limit is over six sds from each step, so the posterior is all but Gaussian."""
    monkeypatch.setattr(thresholds, "ENTANGLED", 1)
    monkeypatch.setattr(thresholds, "DEEP", 10)
    n, rng = 120, np.random.default_rng(1)
    y, design = rng.normal(rng.normal(5, 0.7, n).cumsum(), 3), np.tri(n)
    text = "model { for (i in 1:n) { x[i] ~ dnorm(5, 2) T(0, ); y[i] ~ dnorm(sum(x[1:i]), 0.1) } }"
    model = pybugs.loads(text, {"n": n, "y": y})
    assert "restated in logs" in model.check()
    x = model.sample(1500, burnin=400, chains=1, monitor="x", seed=1)["x"][0]
    covariance = np.linalg.inv(2 * np.eye(n) + 0.1 * design.T @ design)
    assert_moments(x, covariance @ (10 + 0.1 * design.T @ y), np.sqrt(covariance.diagonal()))


def test_an_audition_does_not_wire_single_updates_through_a_shared_sum():
    text = "model { for (i in 1:2000) { u[i] ~ dnorm(0, s); y[i] ~ dt(u[i] - mean(u[]), 1, 4) }; s ~ dgamma(1, 1) }"
    run = pybugs.loads(text, {"y": np.random.default_rng(1).normal(size=2000)}).start(chains=1, seed=1)
    audition = Audition(run.ensemble.chains[0], 0, (), run.sampler.live[:0], run.seed_for)
    kinds = {step.kind for _, sampler in audition._candidates() if sampler for step in sampler.plan.all_steps()}
    assert kinds
    assert "slice sampling" not in kinds

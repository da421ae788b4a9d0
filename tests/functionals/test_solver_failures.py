"""A solver's failures are reported if, and only if, they take mass from the posterior."""

import numpy as np
import pytest
from test_solvers import load

from pybugs.engine.evaluator import Evaluator
from pybugs.runs.solver_failures import lost_to_solvers

ROOT = "y <- solution(F(x), 0, 2, 1.0E-6); F(x) <- x * x * x - k; z ~ dnorm(y, precision)\n"
EXPLODES = "y <- ode(1, 1, D(C, t), 0, 1.0E-6); D(C, t) <- k * C * C; z ~ dnorm(y, precision)\n"
DRAINS = "y <- ode(1, 1, D(C, t), 0, 1.0E-6); D(C, t) <- -sqrt(C) - k; z ~ dnorm(y, precision)\n"


@pytest.mark.parametrize(
    ("statements", "z", "precision", "reported"),
    [
        (ROOT + "k ~ dnorm(4, 0.1)", 1.9, 9, True),
        (ROOT + "k ~ dnorm(4, 0.1)", 1.8, 100, True),  # 3% of the mass lies beyond the bracket
        (ROOT + "k ~ dnorm(4, 0.1)", 1.3, 100, False),
        (ROOT + "k ~ dunif(0, 8)", 1.9, 9, False),
        (ROOT + "k ~ dnorm(4, 0.1); b ~ dunif(7, 8); one <- 1; one ~ dbern(step(k) * step(b - k))", 1.9, 9, False),
        (ROOT + "k <- 1 + 9 * b; b ~ dbern(0.5)", 1.5, 9, True),
        (EXPLODES + "k ~ dnorm(0, 1)", 5, 0.1, False),
        (DRAINS + "k ~ dexp(1)", 0.05, 100, True),
    ],
)
def test_failures_beside_the_mass_are_reported(statements, z, precision, reported):
    posterior = load(statements, z=z, precision=precision).posterior
    graph, leaves, rng = posterior.graph, posterior.leaves, np.random.default_rng(1)
    grid = rng.uniform(np.maximum(graph.lo[leaves], -9), np.minimum(graph.hi[leaves], 9), (4000, leaves.size))
    grid = np.where(graph.whole[leaves], np.round(grid), grid)
    weights = np.nan_to_num(np.exp(Evaluator(graph, posterior.factors, leaves)(grid).sum(1)))
    problem = lost_to_solvers(posterior, rng.choice(grid, 200, p=weights / weights.sum()), rng)
    assert (problem is not None) == reported
    assert not reported or "for y on line 2 finds no answer" in problem.cause

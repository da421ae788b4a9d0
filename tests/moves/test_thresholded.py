"""Values that matter only by the side of a threshold, which are integrated out."""

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from planned import is_planned

import pybugs

KIND = "drawn on its side"
CASES = {
    "a falling test with a moving threshold": (
        "c ~ dnorm(0, 2)  m ~ dnorm(0, 1)"
        " for (i in 1:4) { t[i] ~ dlogis(m, 2)  y[i] ~ dnorm(2 * step(c + x[i] - 2 * t[i]), 1) }"
    ),
    "a threshold that may be outside the support": (
        "r ~ dgamma(4, 3)  c ~ dnorm(0, 4)  for (i in 1:4) { z[i] ~ dbern(0.6)  t[i] ~ dweib(1.5, r * (1 + z[i]))"
        " y[i] ~ dnorm(z[i] * (t[i] > x[i] + c) + (1 - z[i]) / 2, 4) }"
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.mark.parametrize("name", CASES)
def test_the_integral_keeps_the_joint_distribution(name):
    assert worst_gap(CASES[name], KIND, draws=40_000) < LIMIT


def searches(more=""):
    text = (
        "model { psi ~ dunif(0, 1)  r ~ dgamma(2, 2)  for (i in 1:8) { z[i] ~ dbern(psi)  t[i] ~ dexp(r)"
        f" missed[i] ~ dbern(z[i] * step(t[i] - 2) + 1 - z[i]) {more} }}  late <- step(t[8] - 2) }}"
    )
    data = {"t": [0.3, 1.2, 0.9, *[np.nan] * 5], "missed": [0] * 3 + [1] * 5, **({"w": np.ones(8)} if more else {})}
    return pybugs.loads(text, data)


def test_times_to_detection_match_quadrature():
    psi, r = np.meshgrid(np.linspace(0, 1, 401)[1:] - 1 / 800, np.linspace(0, 8, 801)[1:] - 1 / 200)
    unseen = 1 - psi + psi * np.exp(-2 * r)
    logs = 3 * np.log(psi) + 4 * np.log(r) - 4.4 * r + 5 * np.log(unseen)
    late = moments(np.exp(-2 * r) / unseen, logs)[0]
    model = searches()
    assert is_planned(model, KIND)
    samples = model.sample(30_000, chains=1, monitor=["psi", "r", "late"], seed=1)
    assert max(misses(samples[name], *moments(grid, logs)) for name, grid in (("psi", psi), ("r", r))) < LIMIT
    assert misses(samples["late"], late, np.sqrt(late * (1 - late))) < LIMIT


@pytest.mark.parametrize(
    "more", ["w[i] ~ dnorm(t[i], 1)", "w[i] ~ dnorm(step(t[i] - 3), 1)"], ids=["seen", "two tests"]
)
def test_a_value_that_matters_otherwise_is_declined(more):
    assert not is_planned(searches(more), KIND)

"""Users' own functions and distributions, and the two pages that describe the library."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from evaluating import assert_follows, assert_mean, constants, drawn

import pybugs
import pybugs.math
from pybugs.library import find_distribution, registry
from pybugs.math import POSITIVE, VECTOR, log, log1mexp

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def forget_definitions():
    tables = [(table, dict(table)) for table in (registry.DISTRIBUTIONS, registry.FUNCTIONS)]
    yield
    for table, before in tables:
        table.clear()
        table.update(before)


def batch_means(draws):
    return draws.reshape(40, -1).mean(1)


def test_the_reference_page_is_current():
    made = subprocess.run(
        [sys.executable, "-m", "pybugs.library.reference"], capture_output=True, text=True, check=True
    )
    assert made.stdout == (DOCS / "reference.md").read_text("utf-8")


def test_the_guide_runs_and_lists_all_of_pybugs_math():
    guide, scope = (DOCS / "extending.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.S)), scope)
    y, z = (scope["samples"][name].ravel() for name in "yz")
    assert_follows(y, lambda x: 1 - (1 - x**2) ** 3)
    assert np.allclose(z, 10 * y / (0.5 + y))
    model = pybugs.loads("model { m <- weighted.mean(x[], w[]) + y; y ~ dbern(0) }", data={"x": [1, 5], "w": [3, 1]})
    assert (model.sample(10, monitor=["m"], seed=1)["m"] == 2).all()
    assert [name for name in pybugs.math.__all__ if f"`{name}`" not in guide] == []


def define_exponential(**options):
    @pybugs.distribution(name="dwait", support=(0, np.inf), rate=POSITIVE, **options)
    def wait(x, rate):
        return log(rate) - rate * x


def test_a_density_alone_serves_as_likelihood_and_as_prior():
    define_exponential()
    text = "model { for (i in 1:4) { y[i] ~ dwait(rate) }; rate ~ dgamma(2, 1); free ~ dwait(4) }"
    samples = pybugs.loads(text, data={"y": [1, 2, 3, np.nan]}).sample(4000, monitor=["rate", "y", "free"], seed=1)
    for name, mean in (("rate", 5 / 7), ("y[4]", 7 / 4), ("free", 1 / 4)):
        assert_mean(batch_means(samples[name]), mean)


def test_truncation_without_a_distribution_function_is_refused():
    define_exponential()
    with pytest.raises(pybugs.ModelError, match="dwait"):
        pybugs.loads("model { y ~ dwait(rate) T(1, ); rate ~ dgamma(2, 1) }", data={"y": 2}).sample(10)


def test_a_distribution_function_gives_draws():
    define_exponential()
    define_exponential(log_cdf=lambda x, rate: log1mexp(-rate * x))
    wait = find_distribution("dwait", 1)
    draws = drawn(lambda rng: wait.draw_between(rng, *constants(3, np.inf, 2)), 4000)
    assert_follows(draws, lambda x: 1 - np.exp(-2 * (x - 3)))


def test_mistakes_are_named():
    with pytest.raises(pybugs.UsageError, match="dnorm is already part of the language"):
        pybugs.distribution(lambda x: -x, name="dnorm")
    with pytest.raises(pybugs.UsageError, match="cannot be a name"):
        pybugs.function(lambda x: x)
    with pytest.raises(pybugs.UsageError, match="scale= must name a parameter of dwait"):
        define_exponential(scale=POSITIVE)
    pybugs.function(lambda x: x if x > 0 else 0, name="ramp")
    with pytest.raises(pybugs.ModelError, match=r"ramp cannot be compiled.*use where"):
        pybugs.loads("model { x ~ dnorm(0, 1); y <- ramp(x) }")


def define_spherical(**more):
    def dspherical(x, mu, tau):
        return spherical_margin(x, 1, mu, tau)

    pybugs.distribution(dspherical, axes=1, mu=VECTOR, tau=POSITIVE, **more)


def spherical_margin(x, seen, mu, tau):
    return 0.5 * (seen * (log(tau[:, None] / (2 * np.pi)) - tau[:, None] * (x - mu) ** 2)).sum()


PARTLY = "model { for (i in 1:2) { y[i, 1:3] ~ dspherical(c(0, 1, 2), tau) }  tau ~ dgamma(2, 1) }"
ROWS = {"y": [[1, np.nan, 2], [0, 3, 1]]}


def test_a_distribution_of_vectors_with_a_missing_element():
    define_spherical(log_margin=spherical_margin)
    samples = pybugs.loads(PARTLY, ROWS).sample(20_000, chains=1, monitor=["tau", "y", "deviance"], seed=1)
    tau = samples["tau"].ravel()
    assert_mean(batch_means(tau), (2 + 5 / 2) / (1 + 6 / 2))
    assert_mean(batch_means(samples["y"][..., 0, 1]), 1)
    assert samples["deviance"].ravel() == pytest.approx(6 * tau - 5 * np.log(tau / (2 * np.pi)))


def test_without_a_margin_a_partly_observed_vector_is_sampled_but_has_no_deviance():
    define_spherical()
    model = pybugs.loads(PARTLY, ROWS)
    assert_mean(batch_means(model.sample(20_000, chains=1, seed=1)["tau"]), (2 + 5 / 2) / (1 + 6 / 2))
    with pytest.raises(pybugs.UsageError, match=r"y\[1,1:3\] is only partly observed and dspherical has no density"):
        model.sample(10, monitor=["deviance"])


@pytest.mark.parametrize("draw", [None, lambda rng, mu, tau: mu + rng.normal() * tau[:, None] ** -0.5])
def test_an_unobserved_vector_is_drawn_or_sampled(draw):
    define_spherical(draw=draw)
    x = pybugs.loads("model { x ~ dspherical(c(0, 5), 4) }").sample(20_000, chains=1, monitor=["x"], seed=1)["x"]
    assert_mean(batch_means(np.square(x[..., 1] - 5)), 0.25)


def test_a_distribution_of_matrices():
    pybugs.distribution(lambda x, m: -0.5 * ((x - m) ** 2).sum().sum(), name="dcells", axes=2, m=pybugs.math.MATRIX)
    model = pybugs.loads("model { x ~ dcells(m)  y ~ dnorm(x[2, 3], 1) }", {"m": np.ones((2, 3)), "y": 5})
    assert_mean(batch_means(model.sample(8000, chains=1, monitor=["x"], seed=1)["x"][..., 1, 2]), 3)


def test_shapes_that_a_users_formula_cannot_take_are_named():
    define_spherical()
    with pytest.raises(pybugs.ModelError, match="dspherical fails for a vector of 3, where mu is a vector of 2"):
        pybugs.loads("model { x[1:3] ~ dspherical(c(0, 5), 4) }")
    pybugs.distribution(lambda x: -(x**2), name="dloose", axes=1)
    with pytest.raises(pybugs.ModelError, match="dloose must give one log density for the whole of its value"):
        pybugs.loads("model { x[1:3] ~ dloose() }")

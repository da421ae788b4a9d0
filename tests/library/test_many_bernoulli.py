"""Many Bernoulli data with a logit link are weighed without nodes for 1 - p."""

import pytest

import pybugs
from pybugs.engine.evaluator import Evaluator


@pytest.mark.parametrize("slope", ["b", "exp(b)"])
def test_many_bernoulli_data_have_the_same_density_with_fewer_nodes(monkeypatch, slope):
    text = f"model {{ b ~ dnorm(0, 1); for (i in 1:4) {{ y[i] ~ dbern(ilogit({slope} * x[i])) }} }}"

    def factors():
        posterior = pybugs.loads(text, {"x": [1, -2, 3, 0.5], "y": [0, 1, 1, 0]}).posterior
        return Evaluator(posterior.graph, posterior.factors, posterior.leaves)([[0.3], [-50], [600]])

    expected = factors()
    monkeypatch.setattr("pybugs.library.discrete.MANY", 0)
    assert factors() == pytest.approx(expected, rel=1e-14)

"""rjags's pD and popt, against exact values."""

import numpy as np
import pytest
from scipy.special import digamma

import pybugs
from pybugs.runs.penalty import Penalties


def penalties(text, chains=4, **data):
    return Penalties(pybugs.loads(text, data).sample(5000, chains=chains, seed=1).run)


def test_a_normal_mean():
    y = np.array([0.1, -0.4, np.nan, 0.6, 0.2, -0.1, 0.3, 0.0, -0.5, 0.4, 0.2])
    found = penalties("model { for (i in 1:11) { y[i] ~ dnorm(mu, 1) }  mu ~ dflat() }", y=y)
    seen = y[~np.isnan(y)]
    spread = (seen - seen.mean()) ** 2
    assert found.names[:3] == ["y[1]", "y[2]", "y[4]"]
    assert found.deviance == pytest.approx(np.log(2 * np.pi) + spread + 1 / 10, rel=0.01)
    assert found.waic == pytest.approx(spread / 10 + 1 / 200, rel=0.1)
    assert found.pd == pytest.approx(np.full(10, 1 / 10), rel=0.1)
    assert found.popt == pytest.approx(np.full(10, 2 / 9), rel=0.15)
    assert found.pd_by_draw.mean() == pytest.approx(found.pd.sum())


def test_counts_and_a_multivariate_node():
    text = """model {
        k ~ dpois(rate)  rate ~ dgamma(2, 1)
        r ~ dbin(p, 20)  p ~ dbeta(1, 1)
        z[1:2] ~ dmnorm(m[], P[,])  for (j in 1:2) { m[j] ~ dnorm(0, 1) }
    }"""
    found = penalties(text, k=5, r=6, z=[0.5, -1], P=np.eye(2))
    # In an exponential family, pD is the covariance of the mean with the natural parameter.
    binomial = 20 * 7 / 22 * (digamma(8) - digamma(7))
    exact = {"k": 1 / 2, "r": binomial, "z[1:2]": 1.0}
    assert dict(zip(found.names, found.pd, strict=True)) == pytest.approx(exact, rel=0.08)


def test_a_support_that_moves_gives_an_infinite_penalty():
    assert penalties("model { y ~ dunif(0, top)  top ~ dunif(1, 5) }", y=0.5).pd.tolist() == [np.inf]


def test_censored_nodes_count():
    text = "model { for (i in 1:2) { t[i] ~ dexp(rate)C(c[i], ) }  rate ~ dgamma(3, 1) }"
    found = penalties(text, t=[1.0, np.nan], c=[0, 2.0])
    assert found.pd == pytest.approx([1 / 3, 1 / 3], rel=0.15)  # the posterior's shape is 4


def test_one_chain_is_refused():
    with pytest.raises(pybugs.UsageError, match="two or more"):
        _ = penalties("model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 1) }", chains=1, y=1).pd

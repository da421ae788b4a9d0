"""Collapsed Gibbs sampling, by Geweke's test and against enumeration of the labels."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from geweke import worst_gap
from monte_carlo import LIMIT, misses, moments
from planned import is_planned
from scipy.special import betaln, gammaln

import pybugs
from pybugs.algebra.forks import fork
from pybugs.analysis.tallies import normalisers
from pybugs.analysis.terms import Group
from pybugs.moves import collapsed

KIND = "collapsed Gibbs"
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.fixture(autouse=True)
def small_models_too(monkeypatch):
    monkeypatch.setattr(collapsed, "FEWEST_SHARES", 0)


def log_dirichlet(counts):
    return gammaln(counts).sum() - gammaln(counts.sum(-1)).sum()


def draws_of(text, data, name):
    model = pybugs.loads(text, data)
    assert all(KIND in how for node, how in model.sampler().updates if node.startswith("z"))
    return model.sample(40_000, chains=1, monitor=[name], seed=1)[name][0]


def test_labels_keep_the_joint_distribution_beside_other_parameters():
    text = (
        "c ~ dgamma(4, 2)  for (k in 1:3) { a[k] <- c * a3[k] }  m ~ dnorm(1, 2)"
        " for (d in 1:2) { w[d, 1:3] ~ ddirch(a[])"
        " for (n in 1:3) { z[d, n] ~ dcat(w[d, ])  y[d, n] ~ dnorm(m * z[d, n], 1) } }"
    )
    assert worst_gap(text, KIND, draws=40_000) < LIMIT


def test_a_topic_model_matches_enumeration():
    text = (
        "model { for (k in 1:2) { topic[k, 1:3] ~ ddirch(eta[k, ]) } for (d in 1:2) { mix[d, 1:2] ~ ddirch(al[])"
        " for (n in 1:4) { z[d, n] ~ dcat(mix[d, ])  word[d, n] ~ dcat(topic[z[d, n], ]) } } }"
    )
    word, eta, al = np.array([[1, 1, 2, 3], [3, 3, 3, 1]]), np.array([[0.5, 0.3, 0.1], [0.2, 0.2, 0.9]]), [0.7, 0.4]
    logs, means, squares = [], [], []
    for z in itertools.product([0, 1], repeat=8):
        topics, mixes = eta.copy(), np.tile(al, (2, 1))
        np.add.at(topics, (z, word.ravel() - 1), 1)
        np.add.at(mixes, (np.arange(8) // 4, z), 1)
        logs.append(log_dirichlet(topics) + log_dirichlet(mixes))
        means.append(topics[0, 2] / topics[0].sum())
        squares.append(means[-1] * (topics[0, 2] + 1) / (topics[0].sum() + 1))
    mean, square = (moments(np.array(x), np.array(logs))[0] for x in (means, squares))
    draws = draws_of(text, {"word": word, "eta": eta, "al": al}, "topic")[:, 0, 2]
    assert misses(draws, mean, np.sqrt(square - mean**2)) < LIMIT


@pytest.mark.parametrize("chance", ["p[z[i] + 1]", "z[i] * p[2] + (1 - z[i]) * p[1]"])
def test_counts_that_repeat_in_a_row_match_enumeration(chance):
    text = (
        "model { q ~ dunif(0, 1)  p[1] ~ dbeta(1, 3)  p[2] ~ dbeta(2, 1)"
        f" for (i in 1:6) {{ z[i] ~ dbern(q)  y[i] ~ dbin({chance}, 4) }} }}"
    )
    y, z = np.array([0, 1, 2, 2, 4, 3]), np.array(list(itertools.product([0, 1], repeat=6)))
    logs = betaln(1 + z.sum(1), 7 - z.sum(1)) + betaln(1 + (1 - z) @ y, 3 + (1 - z) @ (4 - y))
    logs += betaln(2 + z @ y, 1 + z @ (4 - y))
    draws = draws_of(text, {"y": y}, "z")
    assert max(misses(draws[:, k], *moments(z[:, k], logs)) for k in (1, 2, 5)) < LIMIT


def test_two_equal_options_do_not_alternate():
    text = "model { q ~ dunif(0, 1)  z ~ dbern(q)  y ~ dnorm(z, 1) }"
    assert misses(draws_of(text, {"y": 0.5}, "z")[::2], 0.5, 0.5) < LIMIT


def test_starting_values_of_the_rows_choose_the_mode():
    text = (
        "model { for (k in 1:2) { for (j in 1:8) { p[k, j] ~ dbeta(1, 1) } }"
        " for (i in 1:40) { z[i] ~ dbern(0.5)  for (j in 1:8) { y[i, j] ~ dbern(p[z[i] + 1, j]) } } }"
    )
    y = np.repeat([[0] * 8, [1] * 8], 20, 0)
    for first in (0.2, 0.8):
        model = pybugs.loads(text, {"y": y}, {"p": np.repeat([[first], [1 - first]], 8, 1)})
        assert abs(model.sample(200, chains=1, monitor=["p"], seed=1)["p"][0, :, 0].mean() - first) < 0.25


@pytest.mark.parametrize(
    "statements",
    [
        "p ~ dbeta(1, 1) T(0.2,)  for (i in 1:3) { z[i] ~ dbern(p)  y[i] ~ dnorm(z[i], 1) }",
        "p ~ dbeta(1, 1)  for (i in 1:3) { z[i] ~ dbern(p / 2)  y[i] ~ dnorm(z[i], 1) }",
        "p ~ dbeta(1, 1)  for (i in 1:3) { z[i] ~ dbern(p)  y[i] ~ dnorm(z[i] + p, 1) }",
        "p ~ dbeta(1, 1)  for (i in 1:3) { z[i] ~ dbern(p)  y[i] ~ dnorm(sum(z), 1) }",
    ],
    ids=["bound", "scaled", "in a mean", "shared term"],
)
def test_anything_but_counts_is_declined(statements):
    model = pybugs.loads(f"model {{ {statements} }}", {"y": [0.1, 0.9, 0.4]})
    assert not is_planned(model, KIND)


def test_chains_that_number_their_clusters_differently_have_converged():
    text = (
        "model { for (k in 1:2) { for (j in 1:20) { p[k, j] ~ dbeta(1, 1) } }  gap <- abs(p[1, 1] - p[2, 1])"
        " for (i in 1:20) { z[i] ~ dbern(0.5)  for (j in 1:20) { y[i, j] ~ dbern(p[z[i] + 1, j]) } } }"
    )
    inits = [{"p": np.repeat([[first], [1 - first]], 20, 1)} for first in (0.2, 0.8)]
    model = pybugs.loads(text, {"y": np.repeat([[0] * 20, [1] * 20], 10, 0)}, inits)
    assert model.sample(monitor=["gap"], seed=1).converged


def test_a_restated_vector_is_no_row_of_shares():
    text = "model { for (j in 1:2) { u[j, 1:2] ~ dmnorm(o[], R[,])  y[j] ~ dpois(exp(u[j, 1] + u[j, 2])) } }"
    posterior = pybugs.loads(text, {"o": [0, 0], "R": np.eye(2), "y": [1, 2]}).posterior
    assert normalisers(fork(posterior.graph), replace(Group.of(posterior.unknowns[0]), form="scalar")) is None

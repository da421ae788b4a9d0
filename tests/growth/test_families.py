"""Statements that a loop could have written are weighed and planned together, and keep their own names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pybugs
from pybugs.engine.evaluator import Evaluator
from pybugs.graph import families
from pybugs.planning.plan import make_plan

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
N = 15
TOP = "a ~ dnorm(0, 0.1)  t ~ dgamma(1, 1)"
UNITS = {
    "logistic": "u# ~ dnorm(a, t)  logit(p#) <- u# + 0.#  y# ~ dbin(p#, 2#)",
    "rates with zeros": "u# ~ dgamma(1#, t)  y# ~ dpois(u# * exp(a))",
    "bounds": "u# ~ dnorm(a, t) T(-#, t + 5)  y# ~ dnorm(u#, 1) I(, 9)",
    "t effects": "u# ~ dt(a, t, 4)  y# ~ dnorm(u#, 1)",
    "counts": "u# ~ dpois(t + #)  y# ~ dbin(ilogit(a), u#)",
    "shares": "u#[1:3] ~ ddirch(c(1, t, 1#))  z# ~ dcat(u#[])  y# ~ dnorm(a + z#, 1)",
    "subscripts": "u[#] ~ dunif(0, 1#)  y# ~ dnorm(u[#] + a, t)",
    "inner loops": "for (j in 1:#) { u#[j] ~ dnorm(a, t) }  y# ~ dnorm(mean(u#[]), 1)",
}
DATA = {f"y{k}": k % 4 for k in range(1, N + 1)}


def written_out(unit, data=DATA, inits=None):
    lines = [unit.replace("#", str(k)) for k in range(1, N + 1)]
    return pybugs.loads("\n".join(["model {", *lines, TOP, "}"]), data, inits, dialect="jags")


def by_statement(posterior):
    """The factors of each lane, at one state."""
    graph, leaves, totals, start = posterior.graph, posterior.leaves, {}, 0
    state = np.clip(0.5 + np.sin(np.arange(leaves.size)) / 4, graph.lo[leaves], graph.hi[leaves])
    values = Evaluator(graph, posterior.factors, leaves)(np.where(graph.whole[leaves], np.ceil(state), state))
    for part, lanes in posterior.origins:
        for lane, value in zip(lanes, values[start:], strict=False):
            key = part.name(lane), part.distribution.name
            totals[key] = totals.get(key, 0) + value
        start += lanes.size
    return totals


@pytest.mark.parametrize("name", UNITS)
def test_the_density_is_that_of_the_statements_apart(name, monkeypatch):
    rolled = written_out(UNITS[name]).posterior
    assert len(make_plan(rolled, {}).steps) < 9
    monkeypatch.setattr(families, "FEWEST", 1000)
    apart = written_out(UNITS[name]).posterior
    ours, theirs = by_statement(rolled), by_statement(apart)
    assert ours.keys() == theirs.keys()
    assert_allclose([ours[key] for key in theirs], list(theirs.values()))
    assert_allclose(list(rolled.constants.values()), list(apart.constants.values()))


def test_a_fault_is_worded_by_its_own_statement():
    with pytest.raises(pybugs.ModelError, match=r"(?s)(?=.*y7\b)(?=.*\b8\b)") as raised:
        written_out(UNITS["logistic"], DATA | {"y7": 99})
    assert raised.value.place.line == 8


def test_one_member_may_have_its_own_sampler_and_start():
    model = written_out(UNITS["logistic"], inits={"u3": 4.0})
    updates = dict(model.sampler({"u5": "slice"}).updates)
    assert "slice" in updates["u5"] and "slice" not in updates["u1"]
    start = model.starter.start(model.inputs.inits[0], np.random.SeedSequence(0))
    assert start[2] == 4


def test_each_member_has_its_own_posterior():
    draws = 4000
    samples = written_out("u# ~ dgamma(#, 2)  y# ~ dpois(u# * #)").sample(draws, burnin=0, seed=1)
    for k in range(1, N + 1):
        shape, rate = k + k % 4, 2 + k
        assert abs(samples[f"u{k}"].mean() - shape / rate) < 4.5 * np.sqrt(shape / draws) / rate


def test_parameters_with_other_roles_stay_apart():
    plates = written_out("u# ~ dnorm(0, 1)  v# ~ dnorm(0, 1)  y# ~ dnorm(u#, exp(v#))").dag.plates
    kinds = {plate.variable.name: plate.family for plate in plates}
    assert kinds["u1"] == kinds["u9"] != kinds["v1"] == kinds["v9"] != kinds["a"] == 0

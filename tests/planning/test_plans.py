"""Plans as data: snapshots of the choices, and what planning may not do to the model."""

from pathlib import Path

import numpy as np
import pytest

import pybugs
from pybugs.analysis.component import Style
from pybugs.planning import plan
from pybugs.planning.plan import Choice, make_plan

EFFECTS = "m ~ dnorm(0, 1)  s ~ dunif(0, 5)  for (j in 1:12) { u[j] ~ dnorm(m, pow(s, -2))  y[j] ~ LAW }"
CARRYING = "Metropolis that carries the block along (scale move)"
FITTED = "Metropolis with a fitted t proposal"
SNAPSHOTS = {
    "m ~ dnorm(0, 1)  t ~ dgamma(1, 1)  for (j in 1:12) { y[j] ~ dnorm(m, t) }": [
        ("conjugate normal draw", 1),
        ("conjugate gamma draw", 1),
    ],
    EFFECTS.replace("LAW", "dnorm(u[j], 1)"): [
        ("Gaussian block of 13", 13),
        (CARRYING, 1),
        ("conjugate gamma draw", 1),
    ],
    EFFECTS.replace("LAW", "dpois(exp(u[j]))"): [
        ("Hamiltonian block of 13, shaped by its curvature", 13),
        (CARRYING, 1),
        ("conjugate gamma draw", 1),
    ],
    "a ~ dexp(1)  for (j in 1:12) { r[j] ~ dgamma(a, 1)  y[j] ~ dpois(r[j]) }": [
        (FITTED, 1),
        ("integrated out, then a gamma draw", 12),
    ],
    "q ~ dbeta(1, 1)  r ~ dexp(1)  for (j in 1:12) { z[j] ~ dbern(q)  y[j] ~ dpois(0.1 + z[j] * r) }": [
        (f"{FITTED}, in blocks of 2", 2),
        ("summed out, then drawn exactly", 12),
    ],
    "r ~ dexp(0.1)  for (j in 1:12) { n[j] ~ dpois(r)  y[j] ~ dbin(0.5, n[j]) }": [
        (FITTED, 1),
        ("summed out by a series, then drawn exactly", 12),
    ],
    "r ~ dbeta(2, 2)  for (j in 1:12) { n[j] ~ dnegbin(r, 3)  y[j] ~ dbin(0.5, n[j]) }": [
        (FITTED, 1),
        ("summed out over its likely values, then drawn", 12),
        ("random-walk Metropolis", 12),
    ],
}
DATA = {"y": np.arange(12) % 4}


def load(text, data=DATA):
    return pybugs.loads(f"model {{ {text} }}", data)


@pytest.mark.parametrize("text", SNAPSHOTS)
def test_the_plan_is_as_it_was(text):
    steps = list(make_plan(load(text).posterior, {}).all_steps())
    assert [(step.kind, step.leaves.size) for step in steps] == SNAPSHOTS[text]
    assert all(step.reason and (step.cost > 0 or step.deferred) for step in steps)


def test_check_gives_each_choice_with_its_reason():
    lines = load(EFFECTS.replace("LAW", "dnorm(u[j], 1)")).check().splitlines()
    assert any("Gaussian block of 13" in line and "jointly Gaussian given the rest" in line for line in lines)


def test_one_hard_component_costs_the_others_nothing():
    text = """q ~ dbeta(1, 1)  r ~ dexp(1)  for (j in 1:12) { z[j] ~ dbern(q)  y[j] ~ dpois(0.1 + z[j] * r) }
              for (k in 1:20) { x[k] ~ dbern(0.5) }  w ~ dlogis(sum(x[]), 1)"""
    updates = dict(load(text, DATA | {"w": 3}).sampler().updates)
    assert updates["z[1] to z[12]"].startswith("summed out") and "enumeration" in updates["x[1] to x[20]"]


def test_a_new_move_is_one_function_and_one_line(monkeypatch):
    page, example = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8"), {}
    exec(page.split("```python")[1].split("```")[0], example)
    monkeypatch.setattr(plan, "MATCHERS", [example["mirrored"], *plan.MATCHERS])
    model = load("m ~ dnorm(1, 0.1)  y ~ dnorm(m * m, 100)", {"y": 9})
    assert "change of sign" in model.check()
    # The signs alternate, so they are no worse than independent.
    share = (model.sample(4000, seed=1, monitor="m")["m"] > 0).mean()
    assert share == pytest.approx(1 / (1 + np.exp(-0.6)), abs=4 * 0.5 / 4000**0.5)


@pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
def test_what_was_done_with_a_model_does_not_change_its_draws():
    text = """b ~ dnorm(0, 1)  one ~ dbern(step(b))  q ~ dbeta(1, 1)  new ~ dpois(b + 1)
              for (j in 1:12) { z[j] ~ dbern(q)  y[j] ~ dpois(0.5 + z[j] * b) }"""
    used, fresh = (load(text, DATA | {"one": 1}) for _ in range(2))
    graph = used.posterior.graph
    limits = graph.lo[: graph.frozen].copy(), graph.hi[: graph.frozen].copy()
    used.prior_predictive(10)
    used.sample(200, sampler={"b": "slice"}, monitor="deviance").loo()
    used.sample(monitor=["z[3]", "q"]).predictive()
    used.sampler(None, [Choice(0, "one NUTS block")])
    ours, theirs = (model.sample(300, monitor=["b", "z", "new"], seed=1) for model in (used, fresh))
    assert np.array_equal(ours.values, theirs.values)
    assert used.sampler().signature == fresh.sampler().signature
    assert np.array_equal(limits, (graph.lo[: graph.frozen], graph.hi[: graph.frozen]))


def test_the_usual_style_leaves_everything_to_judgement():
    assert plan.STYLES["usual"] == Style()
    assert len({tuple(vars(style).values())[1:] for style in plan.STYLES.values()}) == len(plan.STYLES)


def test_bounded_coefficients_join_the_block_and_positions_do_not():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=(30, 12)), "y": rng.integers(2, size=30)}
    regression = "for (j in 1:12) { b[j] ~ dunif(-5, 5) } for (i in 1:30) { y[i] ~ dbern(ilogit(inprod(x[i, ], b[]))) }"
    assert dict(load(regression, data).sampler().updates)["b[1] to b[12]"].startswith("Hamiltonian")
    homes = """r ~ dlnorm(0, 1)  for (i in 1:12) { s[i] ~ dunif(-1, 5)
        for (j in 1:4) { y[i, j] ~ dpois(r * exp(-pow(s[i] - j, 2))) } }"""
    plan = dict(load(homes, {"y": rng.integers(2, size=(12, 4))}).sampler().updates)
    assert plan["s[1] to s[12]"] == FITTED

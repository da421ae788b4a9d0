"""The checks that look past the monitored nodes: the audit, frozen unknowns, the density and runaway chains."""

import numpy as np
import pytest
from scipy import stats

import pybugs
from pybugs.analysis import conjugacy
from pybugs.moves import cuts, tied
from pybugs.runs.audit import Auditor

POISSON = "model { r ~ dgamma(2, 1)  for (i in 1:4) { y[i] ~ dpois(r) }  s <- 2 * r }", {"y": [3, 1, 4, 2]}


@pytest.fixture
def faulty_gamma(monkeypatch):
    """The conjugate draw gets a rate that is a quarter too high."""
    draw = conjugacy._LOG_GAMMA
    monkeypatch.setattr(
        conjugacy, "_LOG_GAMMA", lambda slope, rate, *rest, **more: draw(slope, 1.25 * rate, *rest, **more)
    )


@pytest.mark.parametrize("iterations", [None, 10_000])
def test_a_run_that_fails_its_audit_is_made_again_with_plain_updates(faulty_gamma, iterations, tmp_path):
    with pytest.warns(pybugs.BugsWarning, match="draws of r do not fit .* again with plain updates"):
        samples = pybugs.loads(*POISSON).sample(iterations, monitor="s", seed=1)
    assert samples.converged and samples.chains * samples.length == 10_000
    assert abs(samples["s"].mean() - 4.8) < 4.5 * samples.summary()["s", "MC error"]
    samples.save(tmp_path / "a.run")
    assert np.array_equal(pybugs.resume(tmp_path / "a.run", 50).values, samples.extend(50).values)


def test_a_script_is_audited_too(faulty_gamma, tmp_path, monkeypatch, capsys):
    from pybugs.cli import execute

    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.txt").write_text(POISSON[0])
    (tmp_path / "d.txt").write_text("list(y = c(3, 1, 4, 2))")
    commands = "check('m.txt') data('d.txt') compile(2) gen.inits() update(1000) set(s) update(5000) stats(s)"
    (tmp_path / "s.txt").write_text("\n".join(commands.split()))
    assert execute(["script", "s.txt"]) == 0
    said = capsys.readouterr()
    assert "plain updates" in said.out + said.err
    assert abs(float(next(line for line in said.out.splitlines() if line.split()[:1] == ["s"]).split()[1]) - 4.8) < 0.1


def test_impossible_states_that_plain_updates_keep_too_are_a_problem(monkeypatch):
    monkeypatch.setattr(cuts, "recovery", lambda *arguments: [])
    monkeypatch.setattr(cuts, "MOST_REPEATS", 2)
    text = (
        "model { a ~ dnorm(0, 0.01)  w ~ dnorm(a, 0.01)  b ~ dnorm(0, 0.01)  y ~ dunif(cut(a) + b, cut(a) + b + 0.01) }"
    )
    with pytest.warns(pybugs.BugsWarning) as caught:
        samples = pybugs.loads(text, {"w": 0, "y": 0}).sample(200, burnin=100, seed=1)
    assert "audit" in [problem.kind for problem in samples.problems]
    assert any("impossible under the model" in str(warning.message) for warning in caught)


def test_an_unmonitored_unknown_that_never_moves_is_reported(monkeypatch):
    monkeypatch.setattr(tied, "_joint_steps", lambda *arguments: [])
    text = """model { m ~ dnorm(0, 1)  y ~ dnorm(m, 1)  one ~ dbern(equals(sum(z[]), 7))
                      for (i in 1:14) { z[i] ~ dbern(0.5) } }"""
    inits = [{"z": np.roll(np.arange(14) < 7, shift) * 1.0} for shift in (0, 3)]
    with pytest.warns(pybugs.ConvergenceWarning, match=r"never moved for z\[1\]"):
        samples = pybugs.loads(text, {"y": 0, "one": 1}, inits).sample(2000, monitor="m", seed=1)
    assert not samples.converged


def test_the_log_density_is_checked_though_the_monitored_node_is_fine():
    text = "model { m ~ dnorm(0, 1)  y ~ dnorm(m, 1)  a ~ dnorm(0, 1)  b ~ dnorm(a, 1.0E8)  w ~ dnorm(b, 1) }"
    model = pybugs.loads(text, {"y": 0, "w": 0}, [{"a": 0, "b": 0}, {"a": 9, "b": 9}])
    with pytest.warns(pybugs.ConvergenceWarning, match="not converged for the log density"):
        model.sample(2000, monitor="m", sampler={"a": "slice", "b": "slice"}, seed=1)


@pytest.mark.parametrize("iterations", [None, 500])
@pytest.mark.parametrize(
    ("statements", "node"),
    [
        ("b ~ dflat()  for (i in 1:2) { y[i] ~ dbern(ilogit(b * (i - 1.5))) }", "b"),
        ("a ~ dnorm(0, 1)  y[2] ~ dpois(exp(a))  c[1] ~ dflat()  y[1] ~ dpois(exp(a + c[1]))", r"c\[1\]"),
    ],
)
def test_a_chain_that_runs_away_is_refused(statements, node, iterations):
    with pytest.raises(pybugs.ModelError, match=f"no posterior: {node} drifts"):
        pybugs.loads(f"model {{ {statements} }}", {"y": [0, 1]}).sample(iterations, seed=1)


@pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
def test_proper_priors_are_never_said_to_give_no_posterior():
    text = "model { x ~ dnorm(0, t)  t ~ dgamma(0.001, 0.001)  y ~ dbern(ilogit(x)) }"
    assert (pybugs.loads(text, {"y": 1}).sample(5000, monitor="x", seed=1)["x"] > 0).mean() > 0.9


def test_huge_values_with_a_posterior_are_not_refused():
    samples = pybugs.loads("model { m ~ dflat()  y ~ dnorm(m, 1.0E-26) }", {"y": 3e14}).sample(seed=1)
    assert abs(samples["m"].mean() - 3e14) < 4.5e11


@pytest.mark.parametrize("monitor", [["rate", "new"], ["rate[3]", "new"], ["total"]])
def test_results_pair_with_the_stored_draws_whatever_is_monitored(monitor):
    y = np.array([0, 3, 1, 2, 12, 7.0])
    text = """model { a ~ dexp(1)  b ~ dgamma(1, 1)  new ~ dgamma(a, b)  total <- rate[3] + 0 * new
                      for (i in 1:6) { rate[i] ~ dgamma(a, b)  y[i] ~ dpois(rate[i]) } }"""
    samples = pybugs.loads(text, {"y": y}).sample(3000, monitor=monitor, seed=1)
    rate = samples["total" if "total" in monitor else "rate[3]"]
    assert np.allclose(samples.log_likelihood()["y"][..., 2], stats.poisson.logpmf(1, rate))


def test_states_that_are_summed_out_pair_with_the_stored_draws():
    y = np.array([-1, 0.2, 0.4, 1.5, 2.0, 0.9])
    text = """model { p ~ dbeta(2, 2)  new ~ dbern(p)
                      for (i in 1:6) { z[i] ~ dbern(p)  y[i] ~ dnorm(z[i], 1) } }"""
    samples = pybugs.loads(text, {"y": y}).sample(2000, monitor=["z[2]", "z[5]", "new"], seed=1)
    for k in (2, 5):
        assert np.allclose(samples.log_likelihood()["y"][..., k - 1], stats.norm.logpdf(y[k - 1], samples[f"z[{k}]"]))


def test_a_chain_that_overflows_during_an_audition_is_refused():
    text = "model { b ~ dflat()  for (i in 1:4) { y[i] ~ dbern(p[i])  logit(p[i]) <- b * x[i] } }"
    with pytest.raises(pybugs.ModelError, match="no posterior: b drifts"):
        pybugs.loads(text, {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}).sample(seed=1)


def test_an_alarm_that_other_states_do_not_confirm_keeps_the_usual_updates(monkeypatch):
    flows, calls = Auditor._flows, []

    def unlucky_at_first(*arguments):
        calls.append(fault := flows(*arguments))
        return fault._replace(z=5.0) if len(calls) == 1 else fault

    monkeypatch.setattr(Auditor, "_flows", unlucky_at_first)
    samples = pybugs.loads("model { m ~ dnorm(0, 1)  y ~ dnorm(m, 1) }", {"y": 1}).sample(seed=1)
    assert len(calls) == 2 and samples.converged and not samples.run.plain

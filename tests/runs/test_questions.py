"""Expressions and unmonitored nodes, asked for during a run and after it."""

import pickle

import numpy as np
import pytest
from run_models import HIERARCHY, NORMAL, Y
from scipy import stats

import pybugs
from pybugs.runs import questions, run

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")

# z is summed out of the sweep. All below `size` is drawn forward.
MIXTURE = """model {
  for (i in 1:6) {
    z[i] ~ dbern(w)
    m[i] <- mu + 3 * z[i]
    y[i] ~ dnorm(m[i], 1)
  }
  w ~ dbeta(2, 2)
  mu ~ dnorm(0, 1)
  total <- sum(z[])
  size ~ dpois(5 + total)
  new ~ dnorm(mu, 1)
  above <- step(new - mu)
  hits ~ dbin(w, size)
  share[1:3] ~ ddirch(one[])
  split[1:3] ~ dmulti(share[], 10)
  later ~ dnorm(new, 1.0E+6)
  last <- later + hits
}
DATA
list(y = c(0.3, 1.4, 1.7, 2.9, -0.4, 1.2), one = c(1, 1, 1), price = 20)
"""


def sampled(text, monitor, iterations=400, **more):
    return pybugs.loads(text).sample(iterations, burnin=200, chains=2, monitor=monitor, seed=1, **more)


@pytest.fixture(scope="module")
def hierarchy():
    return sampled(HIERARCHY, ["mu", "b[1:3]"])


@pytest.fixture(scope="module")
def mixture():
    with pytest.warns(pybugs.BugsWarning, match="price"):
        return sampled(MIXTURE, ["mu", "total", "above", "hits", "split[1]"], 1000)


def test_expressions_are_evaluated_as_written(hierarchy):
    b, mu = hierarchy["b[1:3]"], hierarchy["mu"]
    first, second, third = np.moveaxis(b, 2, 0)
    for text, expected in {
        "b[2] - b[1]": second - first,
        "(b[1] + 1.0E+10) - 1.0E+10": (first + 1e10) - 1e10,
        "b[1] / 3 * 7 + mu": first / 3 * 7 + mu,
        "step(b[2] - b[3])": second >= third,
        "equals(max(b[1:3]), b[2])": b.max(axis=2) == second,
        "equals((mu + b[1]) - b[1], mu)": (mu + first) - first == mu,
        "b[1:3] \u2212 mu  # typeset": b - mu[..., None],
        "b[1 + step(mu)]": np.where(mu >= 0, second, first),
        "r[2] + length(b)": np.full(mu.shape, 15),
        "cut(mu)": mu,
    }.items():
        np.testing.assert_array_equal(hierarchy.evaluate(text), expected, text)
    np.testing.assert_allclose(hierarchy.evaluate("exp(b[2] - b[1])"), np.exp(second - first), rtol=1e-14)


def test_an_unmonitored_node_is_what_monitoring_would_have_stored(hierarchy):
    everything = sampled(HIERARCHY, ["p", "tau", "deviance", "b"])
    for text in ("p", "p[5]", "tau", "deviance", "b[2:5]"):
        np.testing.assert_allclose(hierarchy.evaluate(text), everything[text], rtol=1e-12)
    again = hierarchy.draws_of(["p[2:3]", "sd=1/sqrt(tau)", "twice <- 2 * sd"])
    assert again.names == ("p[2]", "p[3]", "sd", "twice")
    np.testing.assert_allclose(again["twice"], 2 / np.sqrt(everything["tau"]), rtol=1e-12)


def test_forward_and_summed_out_nodes_pair_with_the_record(mixture):
    ask = mixture.evaluate
    assert (ask("z").sum(axis=2) == mixture["total"]).all()
    assert ((ask("new") >= mixture["mu"]) == mixture["above"]).all()
    assert (ask("size") >= mixture["hits"]).all()
    assert (ask("sum(split[])") == 10).all()
    np.testing.assert_allclose(ask("m"), mixture["mu"][..., None] + 3 * ask("z"), atol=1e-12)
    np.testing.assert_allclose(ask("last"), ask("later") + mixture["hits"], atol=1e-12)
    assert stats.kstest(1000 * ask("later - new").ravel(), "norm").pvalue > 1e-4
    assert np.corrcoef(ask("share[1]").ravel(), mixture["split[1]"].ravel())[0, 1] > 0.8


@pytest.mark.parametrize("monitor", [["mu"], ["hits"], ["z[1]", "later"]])
def test_answers_do_not_depend_on_what_else_is_asked(monitor, monkeypatch, tmp_path):
    samples = sampled(MIXTURE.replace(", price = 20", ""), monitor, 150)
    names = ["z", "size", "last", "split"]
    apart = {name: samples.evaluate(name) for name in names}
    samples.loo()
    samples.save(tmp_path / "a.run")
    for module in (run, questions):
        monkeypatch.setattr(module, "BLOCK_VALUES", 3000)
    for other in (samples, pybugs.resume(tmp_path / "a.run"), pickle.loads(pickle.dumps(samples)).extend(50)):
        together = other.draws_of(names)
        for name in names:
            np.testing.assert_allclose(together[name][:, :150], apart[name], rtol=1e-12, err_msg=name)


def test_a_monitored_expression_has_the_exact_posterior():
    spread = "spread=replicate.post(y[1]) - replicate.post(y[2])"
    samples = sampled(NORMAL, ["high=step(mu - 10)", "residual = y[] - mu", "p=post.p.value(y[1])", spread], 4000)
    table = samples.summary()
    exact = {"high": stats.norm.sf(10, Y.mean(), 8**-0.5), "residual[3]": Y[2] - Y.mean()}
    exact["p"] = stats.norm.cdf(Y[0], Y.mean(), (9 / 8) ** 0.5)
    for name, value in exact.items():
        assert table[name, "mean"] == pytest.approx(value, abs=4 * table[name, "MC error"])
    np.testing.assert_array_equal(samples.evaluate("residual[3] * high"), samples["residual[3]"] * samples["high"])
    mu = samples.evaluate("mu")
    np.testing.assert_allclose(samples.evaluate("density(y[1], 9)"), stats.norm.pdf(9, mu))
    np.testing.assert_allclose(samples.evaluate("cumulative(new, mu + 1)"), stats.norm.cdf(1))
    assert stats.kstest(samples.evaluate("replicate.post(y[1]) - mu").ravel(), "norm").pvalue > 1e-4
    assert samples["spread"].var() == pytest.approx(2, rel=0.07)


def test_a_saved_run_keeps_the_data_of_its_expressions(tmp_path):
    with pytest.warns(pybugs.BugsWarning, match="price"):
        samples = sampled(MIXTURE, ["cost=price * size"], 50, save=tmp_path / "a.run")
    longer = pybugs.resume(tmp_path / "a.run", 30)
    np.testing.assert_array_equal(longer["cost"], samples.extend(30)["cost"])
    np.testing.assert_array_equal(longer["cost"], 20 * longer.evaluate("size"))


def test_a_file_from_elsewhere_gives_true_draws_or_refuses(hierarchy, tmp_path):
    samples = sampled(HIERARCHY, ["b", "sigma", "new"], 50)
    samples.save(tmp_path / "a.run")
    foreign = pybugs.resume(tmp_path / "a.run")
    foreign._source.signature = "another release"
    np.testing.assert_allclose(foreign.evaluate("p[2] * tau"), samples.evaluate("p[2] * tau"), rtol=1e-9)
    np.testing.assert_array_equal(foreign.evaluate("new - b[1]"), samples["new"] - samples["b[1]"])
    with pytest.raises(pybugs.UsageError, match="cannot be replayed"):
        foreign.evaluate("mu")


def test_cuts_constants_and_gaps():
    text = """model {
      a ~ dnorm(0, 1)  x ~ dnorm(a, 1)  c <- cut(a)  y ~ dnorm(c + b, 1)  b ~ dnorm(0, 1)  new ~ dnorm(c, 1.0E+8)
      K <- 2  d[1] <- 0  d[2] <- b  d[4] <- a
    } list(x = 1, y = 2)"""
    samples = sampled(text, ["a", "K", "d"], 50)
    np.testing.assert_allclose(samples.evaluate("c"), samples["a"], rtol=1e-12)
    np.testing.assert_allclose(samples.evaluate("new"), samples["a"], atol=1e-3)
    np.testing.assert_array_equal(samples.evaluate("sum(d[1:K])"), samples["d[2]"])
    np.testing.assert_array_equal(samples.evaluate("d"), samples["d"])
    with pytest.raises(pybugs.UsageError, match=r"d\[3\]"):
        samples.evaluate("sum(d[])")


def test_draws_of_an_earlier_record_are_not_paired_with_a_later_one():
    chains = pybugs.loads(HIERARCHY).start(chains=1, seed=1)
    chains.burn(100)
    chains.watch(["mu"])
    chains.sample(20)
    first = pybugs.Samples(chains)
    chains.watch(["mu"])
    chains.sample(20)
    np.testing.assert_array_equal(first.evaluate("-mu"), -first["mu"])
    with pytest.raises(pybugs.UsageError, match="moved on"):
        first.evaluate("sigma")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  ", "1:1: the expression is empty"),
        ("mu +", r"1:5: a value is missing after '\+'"),
        ("exp(mu", r"1:4: this '\(' is never closed"),
        ("mu) + (1", r"1:3: this '\)' closes nothing"),
        ("mu sigma", "1:4: something is missing between 'mu' and 'sigma'"),
        ("mu; x <- 1", "1:3: ';' cannot stand in an expression"),
        ("mu<-1", "leave a space"),
        ("2 * sigm", "(?s)1:5: there is no node called sigm.*Did you mean sigma"),
        ("1 + b[7]", r"1:\d: .*b\[7\]"),
        ("b[1:2] + b[1:3]", "1:10: "),
        ("expp(mu)", "(?s)expp.*exp"),
        ("__import__('os')", "has no meaning here"),
        ("replicate.prior(r[1])", "only be used inside a model"),
        ("(" * 5000 + "1" + ")" * 5000, "which is the limit"),
        (3, "an expression is text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_in_an_expression(hierarchy, text, message):
    with pytest.raises(pybugs.BugsError, match=message):
        hierarchy.evaluate(text)


@pytest.mark.parametrize(
    ("monitor", "message"),
    [
        (["b[2]-b[1]"], "needs a plain name"),
        (["or[2]=exp(b[2])"], "needs a plain name"),
        (["mu=2*sigma"], "name is in use"),
        (["a=mu", "a=sigma"], "name is in use"),
        (["gap="], "1:5: the expression is empty"),
        (["gap = 2 * nu"], "1:11: there is no node called nu"),
    ],
)
def test_faults_in_a_monitor(monitor, message):
    with pytest.raises(pybugs.BugsError, match=message):
        sampled(HIERARCHY, monitor)


def test_expressions_in_a_batch_and_under_the_prior():
    text = "model { for (i in 1:2) { y[i] ~ dnorm(mu, 1) }  mu ~ dnorm(0, 1) }"
    fits = pybugs.fit_many(text, [{"y": [1, 2]}, {"y": [5, 3]}], 50, monitor=["total=sum(y[])"], seed=1)
    assert fits.to_pandas()["mean"].tolist() == [3, 8]
    prior = pybugs.loads(text, {"y": [1, 2]}).prior_predictive(monitor=["mu", "y", "gap=y[1]-mu"], seed=1)
    np.testing.assert_allclose(prior["gap"], prior["y[1]"] - prior["mu"], atol=1e-12)

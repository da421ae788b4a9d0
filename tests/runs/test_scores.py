"""Criteria by group, DIC's penalties, leverages and the predictive plot, against linear models' closed forms."""

import numpy as np
import pytest
from run_models import NORMAL, Y
from scipy import stats

import pybugs
from pybugs.runs import effects, groups

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")

X = np.array([-3.0, -1, -0.5, 0, 0.5, 1, 1.5, 4])
LINE = "model { for (i in 1:8) { y[i] ~ dnorm(a + b * x[i], 1) }  a ~ dflat()  b ~ dflat() }"
ROWS = """model {
  for (i in 1:12) {
    for (j in 1:3) { y[i, j] ~ dnorm(mu, 1) }
    z[i] ~ dnorm(mu, 1)
  }
  w ~ dnorm(mu, 1)
  mu ~ dflat()
}"""


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=(12, 3)), "z": rng.normal(size=12), "w": 0.3}
    data["y"][0, 1] = np.nan
    return data, pybugs.loads(ROWS, data).sample(10_000, chains=2, seed=1, monitor="mu")


def held_out(group, rest):
    """The log density of some N(mu, 1) values given others, under a flat prior."""
    covariance = np.eye(group.size) + 1 / rest.size
    return stats.multivariate_normal(np.full(group.size, rest.mean()), covariance).logpdf(group)


def test_leaving_out_a_group(rows):
    data, samples = rows
    both = np.column_stack([data["y"], data["z"]])
    exact = []
    for row in range(12):
        own, rest = both[row], np.append(np.delete(both, row, axis=0), data["w"])
        exact.append(held_out(own[~np.isnan(own)], rest[~np.isnan(rest)]))
    exact.append(held_out(np.array([data["w"]]), both[~np.isnan(both)]))
    loo = samples.loo(by="i")
    assert loo.pointwise.names == (*(f"group[{k}]" for k in range(1, 13)), "w")
    assert loo.notes == ("The observations of y and z are scored by group, and those of w one at a time.",)
    np.testing.assert_allclose(loo.pointwise.column("elpd"), exact, atol=0.02)
    np.testing.assert_allclose(samples.waic(by="i").pointwise.column("elpd"), exact, atol=0.03)
    for by in ("1:12", np.arange(1, 13), {"y": "i", "z": range(1, 13)}):
        assert samples.loo(by=by).difference(loo) == pytest.approx((0, 0), abs=1e-9)


def test_groups_by_labels_and_by_columns(rows):
    _, samples = rows
    each = samples.log_likelihood()
    towns = samples.waic(by={"z": ["New York", "Oslo"] * 6}).pointwise
    assert towns["group[New York]", "p"] == pytest.approx(each["z"][..., ::2].sum(axis=2).var(ddof=1))
    columns = samples.waic(by="j").pointwise
    assert columns["group[2]", "p"] == pytest.approx(np.nansum(each["y"][..., 1], axis=2).var(ddof=1))


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("1:5", r"do not fit y \(a 12 by 3 matrix\)"),
        ({"y": "i", "z": "j"}, "do not fit z"),
        ({"mu": "i"}, "mu is not observed"),
        ("mu", "must be fixed by the data"),
        ("id", "no node called id"),
        ([1] * 11 + [np.nan], r"y\[12,1\] has no group"),
        ([[1], [1, 2]], "must make a vector"),
    ],
)
def test_groups_that_do_not_fit(rows, by, message):
    with pytest.raises(pybugs.UsageError, match=message):
        rows[1].loo(by=by)


@pytest.fixture(scope="module")
def line():
    return pybugs.loads(LINE, {"y": Y, "x": X}).sample(20_000, chains=2, seed=1, monitor="deviance")


def test_leverages_are_those_of_the_hat_matrix(line):
    design = np.column_stack([np.ones(8), X])
    hat = design @ np.linalg.pinv(design)
    table = line.leverage()
    np.testing.assert_allclose(table.column("leverage"), np.diag(hat), rtol=0.04)
    np.testing.assert_allclose(table.column("Dhat"), -2 * stats.norm.logpdf(Y - hat @ Y), atol=0.03)
    assert table.column("leverage").sum() == pytest.approx(line.dic()["total", "pD"])


def test_each_penalty_counts_the_parameters(line):
    table = line.penalties()
    assert table["plug-in", "DIC"] == pytest.approx(line.dic()["total", "DIC"])
    assert table["pV", "penalty"] == pytest.approx(line["deviance"].var(axis=1, ddof=1).mean() / 2)
    assert [table[kind, "penalty"] for kind in ("plug-in", "pV", "pD")] == pytest.approx([2, 2, 2], rel=0.06)
    assert table["popt", "penalty"] > 4


def test_penalties_that_do_not_apply_leave_the_others():
    text = "model { z ~ dbern(0.5)  y ~ dnorm(z, 1) } list(y = 1)"
    table = pybugs.loads(text).sample(20_000, seed=1).penalties()
    chance = 1 / (1 + np.exp(-0.5))
    assert table["pV", "penalty"] == pytest.approx(chance * (1 - chance) / 2, rel=0.02)
    assert np.isnan([table[kind, "DIC"] for kind in ("plug-in", "pD", "popt")]).all()
    assert ("discrete node z" in table.notes[0], "two or more" in table.notes[1]) == (True, True)


def test_the_predictive_plot_marks_an_outlier():
    samples = pybugs.loads(NORMAL.replace("11.2", "14")).sample(2000, seed=1)
    intervals, curves = samples.plot("predictive", detached=True).axes
    assert "1 of 8 lie outside their 95% sets" in intervals.get_xlabel()
    ends = np.array(intervals.collections[0].get_segments())[..., 1].mean(axis=0)
    np.testing.assert_allclose(ends, stats.norm.interval(0.95, Y.mean() + 0.35, (9 / 8) ** 0.5), atol=0.15)
    assert curves.lines[-1].get_xdata().max() == 14
    with pytest.raises(pybugs.UsageError, match="mu has no observed values"):
        samples.plot("predictive", "mu")


@pytest.mark.parametrize(
    "effect",
    [
        "u[i] ~ dnorm(mu, 0.25)",
        "u[i] <- mu + 2 * b[i]  b[i] ~ dnorm(0, 1)",
        "u[i] ~ dnorm(b[i], 0.5)  b[i] ~ dnorm(mu, 0.5)",
        "u[i] <- log(b[i])  b[i] ~ dlnorm(mu, 0.25)",
    ],
)
def test_a_group_is_left_out_with_its_own_effects(effect):
    rng = np.random.default_rng(0)
    y = rng.normal(0, 2, (15, 1)) + rng.normal(size=(15, 4))
    text = f"model {{ for (i in 1:15) {{ {effect}  for (j in 1:4) {{ y[i, j] ~ dnorm(u[i], 1) }} }}  mu ~ dflat() }}"
    loo = pybugs.loads(text, {"y": y}).sample(5000, chains=2, seed=1, monitor="mu").loo(by="i")
    covariance = np.eye(4) + 4 + 4.25 / 14
    exact = [
        stats.multivariate_normal(np.full(4, np.delete(y, k, 0).mean()), covariance).logpdf(y[k]) for k in range(15)
    ]
    np.testing.assert_allclose(loo.pointwise.column("elpd"), exact, atol=0.05)
    assert len(loo.notes) == 1


def test_effects_that_are_shared_or_walled_keep_their_prior():
    text = """model {
      for (i in 1:4) { y[i] ~ dnorm(u[i], 1)  u[i] ~ dnorm(0, 1) }
      x[1] ~ dnorm(u[2] + u[3], 1)
      x[4] ~ dunif(u[4] - 0.5, u[4] + 0.5)
    } list(y = c(1, 2, 0, 1), x = c(1, NA, NA, 0.5))"""
    samples = pybugs.loads(text).sample(4000, seed=1)
    found = groups.groups_of(samples.model, "1:4", "LOO")
    plain, rival = effects.with_effects_out(samples.run, found)
    assert found.names[:2] == ["group[1]", "group[2]"]
    assert (plain != rival).any(axis=(1, 2)).tolist() == [True, False, False, False]


def test_a_model_with_no_likelihood_still_has_its_data_and_prior(monkeypatch):
    monkeypatch.setattr("pybugs.library.multivariate.Multinomial.has_margins", False)
    text = "model { y[1:3] ~ dmulti(p[], 10)  p[1:3] ~ ddirch(a[]) } list(y = c(1, NA, NA), a = c(1, 1, 1))"
    model = pybugs.loads(text)
    assert (model.prior_predictive(5)["y"].sum(axis=2) == 10).all()
    pytest.importorskip("arviz")
    with pytest.warns(pybugs.BugsWarning, match="log likelihood is left out"):
        assert model.sample(50, seed=1).to_arviz().observed_data["y"].values.tolist() == [1]

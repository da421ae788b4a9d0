"""Power-scaling against quadrature, and the diagnoses on cases whose answer is plain."""

import math

import numpy as np
import pytest
from scipy import stats

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.BugsWarning")
Y = np.array([0.3, -0.2, 0.9, 0.1, 0.5])
CENTRED = "for (j in 1:5) { y[j] ~ dnorm(theta[j], 6); theta[j] ~ dnorm(mu, tau) }; mu ~ dnorm(0, 1.0E-6); "


def sample(text, data, iterations=10_000, **settings):
    return pybugs.loads(f"model {{ {text} }}", data).sample(iterations, chains=4, seed=1, threads=1, **settings)


def exact_distance(x, log_density, log_factor):
    """The definition, with a step of 1% in the power, on a grid that spans the draws."""
    p, q = (np.exp(logs - logs.max()) for logs in (log_density, log_density + 0.01 * log_factor))

    def one_way(order):
        a, b = (np.cumsum(weights[order]) / weights.sum() for weights in (p, q))
        return math.sqrt((a * np.log2(2 * a / (a + b)) + b * np.log2(2 * b / (a + b))).sum() / (a + b).sum())

    return max(one_way(np.argsort(x)), one_way(np.argsort(-x))) / math.log2(1.01)


@pytest.mark.parametrize(
    ("y", "precision", "diagnosis"),
    [(5, 1, "conflict"), (1, 1, "prior matters"), (1, 0.01, "weak data"), (1, 100, "-")],
)
def test_a_normal_mean(y, precision, diagnosis):
    samples = sample(f"y ~ dnorm(mu, {precision}); mu ~ dnorm(0, 1)", {"y": y})
    row, x = samples.sensitivity()["mu"], np.linspace(samples["mu"].min(), samples["mu"].max(), 4000)
    prior, likelihood = -0.5 * x * x, -0.5 * precision * (y - x) ** 2
    # From 40,000 draws a distance has an error of about 2% of its size.
    assert row["prior"] == pytest.approx(exact_distance(x, prior + likelihood, prior), rel=0.08)
    assert row["likelihood"] == pytest.approx(exact_distance(x, prior + likelihood, likelihood), rel=0.08)
    assert row["shift"] == pytest.approx(-math.log(2) * precision * y / (1 + precision) ** 1.5, rel=0.03, abs=0.02)
    assert row["diagnosis"] == diagnosis


def test_a_vague_gamma_on_the_precision_of_five_effects_is_caught():
    table = sample(CENTRED + "tau ~ dgamma(0.001, 0.001); u <- log(tau)", {"y": Y}).sensitivity()
    u = np.linspace(-12, 10, 5000)
    variance, prior = 1 / 6 + np.exp(-u), stats.gamma.logpdf(np.exp(u), 0.001, scale=1000)
    weights = np.exp(prior + u - 2 * np.log(variance) - 2.5 * Y.var() / variance)
    moments = np.cov(u, prior, aweights=weights, ddof=0)
    assert table["u", "shift"] == pytest.approx(math.log(2) * moments[0, 1] / math.sqrt(moments[0, 0]), rel=0.05)
    assert [table[node, "strongest"] for node in ("tau", "theta[2]", "theta[3]")] == ["tau"] * 3
    assert list(table.by_prior.columns) == ["mu", "tau"]
    assert table.by_prior.column("mu").max() < 0.001
    assert table.notes[0].startswith("The prior of tau moves") and "conflict" not in str(table)


@pytest.mark.parametrize("level", ["b[j] ~ dnorm(0, 1 / (sd * sd))", "b[j] <- sd * z[j]; z[j] ~ dnorm(0, 1)"])
def test_levels_of_a_hierarchy_are_not_priors(level):
    text = f"for (j in 1:5) {{ y[j] ~ dnorm(mu + b[j], 6); {level} }}; mu ~ dt(0, 0.01, 3); sd ~ dnorm(0, 0.01) T(0, )"
    table = sample(text, {"y": Y}, 2500).sensitivity()
    assert set(table.by_prior.columns) == {"mu", "sd"}
    assert set(table.column("diagnosis")) == {"-"}


def test_noise_from_many_priors_is_not_taken_for_sensitivity():
    text = "for (i in 1:2000) { p[i] ~ dbeta(8, 8); r[i] ~ dbern(p[i]) }; y ~ dnorm(mu, 1); mu ~ dnorm(0, 1.0E-6)"
    table = sample(text, {"r": np.arange(2000) % 2, "y": 0}, 200, monitor="mu").sensitivity()
    assert table["mu", "diagnosis"] == "-"
    assert "too few" in str(table)


@pytest.mark.parametrize(("top", "note"), [(0.5, "reach the end"), (1, "reach the end"), (100, "flat prior")])
def test_what_a_power_cannot_test_is_said(top, note):
    text = CENTRED + f"sd ~ dunif(0, {top}); tau <- 1 / (sd * sd); cost ~ dgamma(2, 1)"
    notes = " ".join(sample(text, {"y": 2 * Y}, 500).sensitivity().notes)
    assert note in notes and "No data bear on cost" in notes


def test_constant_discrete_and_infinite_nodes():
    text = "z ~ dbern(0.02); y ~ dnorm(3 * z, 1); fixed <- 2; wild <- 1 / z"
    table = sample(text, {"y": 3}, 1000, monitor=["z", "fixed", "wild"]).sensitivity()
    assert table["z", "strongest"] == "z" and table["z", "shift"] < -1
    assert table["fixed", "prior"] == 0 and math.isnan(table["wild", "prior"])


def test_a_saved_run_whose_priors_were_not_monitored(tmp_path):
    samples = sample(CENTRED + "tau ~ dgamma(0.001, 0.001)", {"y": Y}, 1000, monitor="theta", save=tmp_path / "run")
    table = pybugs.resume(tmp_path / "run").sensitivity()
    assert table.to_csv() == samples.sensitivity().to_csv()
    assert table["theta[3]", "strongest"] == "tau"
    asked = pybugs.resume(tmp_path / "run").sensitivity(["theta[3]", "down=-theta[3]"])
    assert asked["theta[3]"] == table["theta[3]"]
    assert asked["down", "shift"] == pytest.approx(-table["theta[3]", "shift"])


@pytest.mark.parametrize(
    ("text", "iterations", "cause"),
    [
        ("m ~ dnorm(0, 1); c <- cut(m); y ~ dnorm(c, 1)", 200, "cut"),
        ("m ~ dnorm(y, 1)", 200, "needs observed nodes"),
        ("m ~ dnorm(0, 1); y ~ dnorm(0, 1)", 200, "needs a prior"),
        ("m ~ dnorm(0, 1); y ~ dnorm(m, 1)", 20, "at least 400 draws"),
    ],
)
def test_refusals(text, iterations, cause):
    with pytest.raises(pybugs.UsageError, match=cause):
        sample(text, {"y": 1}, iterations).sensitivity()

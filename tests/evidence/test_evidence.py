"""The evidence against exact values. `benchmarks/evidence.py` runs the same families with more seeds."""

import math

import numpy as np
import pytest
from known_evidence import FAMILIES, case_of
from scipy import stats
from scipy.special import log_ndtr, logsumexp, ndtr

import pybugs
from pybugs.runs.evidence import bridge, integration

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.BugsWarning")
GRID, STEP = np.linspace(-6, 6, 12_001), math.log(0.001)


def evidence_of(text, data=None, iterations=None, **settings):
    model = pybugs.loads(text if text.startswith("model") else f"model {{ {text} }}", data)
    return model.sample(iterations, seed=1, threads=1, **settings).evidence()


def assert_right(found, exact, worst=0.025):
    assert found.se < worst
    assert found["model", "log_evidence"] == pytest.approx(exact, abs=4 * found.se + 0.002)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(FAMILIES)))
def test_default_runs(seed, name):
    case = case_of(name, seed)
    found = evidence_of(case.text, case.data)
    assert_right(found, case.exact)
    assert abs(found.log_evidence - case.exact) < 0.05


def test_the_stated_error_is_neither_too_small_nor_too_large():
    case = case_of("regression", 1)
    model = pybugs.loads(case.text, case.data)
    found = [model.sample(500, chains=2, seed=seed, threads=1).evidence() for seed in range(40)]
    squares = sum(((each.log_evidence - case.exact) / each.se) ** 2 for each in found)
    assert 0.001 < stats.chi2.cdf(squares, len(found)) < 0.999


@pytest.mark.parametrize(
    "name", ["random_slopes", "population_size", "observed_total", "variable_selection", "mixture"]
)
def test_tempering_takes_over_from_a_bridge_that_fails(name, monkeypatch):
    monkeypatch.setattr(integration.Integration, "_bridged", lambda *_: bridge.FAILED)
    case = case_of(name, 1)
    found = evidence_of(case.text, case.data, 500, chains=4)
    assert found.method == "tempering"
    assert_right(found, case.exact, worst=0.05)


@pytest.mark.parametrize(
    ("prior", "node"),
    [
        ("T[1:3, 1:3] ~ dinvwish(R[, ], 5)", "T[1, 2]"),
        ("T[1:3, 1:3] ~ dlkj_corr_cholesky(2, 3)", "T[1, 2]"),
        ("x[1:3] ~ dmt(v[], R[, ], 4)", "x[1]"),
        ("x[1:3] ~ dmnorm(v[], R[, ]) I(v[], )", "x[1]"),
        ("x[1:3] ~ dsample(v[], 2)", "x[1]"),
        ("x[1:3] ~ dmulti(v[], 7)", "x[1]"),
        ("x ~ dpois(3) I(2, )", "x"),
        ("x ~ dgamma(0.001, 0.001)", "x"),
        ("x ~ dnorm(0, 1); unused ~ dnorm(0, 1) I(1, )", "x"),
        ("a ~ dnorm(0, 1); b ~ dnorm(0, 1) I(a, )", "b"),
        ("a ~ dnorm(0, 1); b ~ dnorm(0, 1) T(a, )", "b"),
        ("a ~ dnorm(0, 1); b ~ dunif(a, a + 2)", "b"),
        ("for (i in 1:5) { x[i] ~ dnorm(m, t) I(0, ) }; m ~ dnorm(0, 1); t ~ dgamma(2, 2)", "sum(x[])"),
        ("a ~ dnorm(0, 1); b ~ dnorm(0, 1); c <- 1; c ~ dconstraint(a + b > 1)", "b"),
        ("a ~ dnorm(0, 1); b ~ dnorm(0, 1); c <- 1; c ~ dinterval(a - b, 0)", "b"),
        ("a ~ dnorm(0, 1); one <- 1; one ~ dinterval(a, 1)", "a"),
        ("a ~ dnorm(0.2, 1); one <- 1; one ~ dbern(step(abs(a) - 3))", "a"),
        ("a ~ dnorm(0, 1); c <- 0; c ~ dbern(step(a + 1))", "a"),
    ],
)
def test_every_prior_has_a_mass_of_one(prior, node):
    data = {"y": 0, "R": np.eye(3), "v": [1, 2, 3]}
    assert_right(evidence_of(f"{prior}; y ~ dbern(0.5 + 1.0E-9 * ilogit({node}))", data, 1000), math.log(0.5))


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("a ~ dnorm(0, 1); y ~ dinterval(a, 1)", stats.norm.logsf(1)),
        ("a ~ dnorm(0, 1) I(0, ); y ~ dinterval(a, 1)", stats.norm.logsf(1) + math.log(2)),
        ("a ~ dnorm(0, 1); y ~ dround(a, 0)", math.log(ndtr(1.5) - ndtr(0.5))),
        ("z ~ dbern(0.3); y ~ dbern(0.1 + 0.8 * z)", math.log(0.34)),
        ("z ~ dbern(0.3); w ~ dbern(0.5); y ~ dbern(0.8 * z)", math.log(0.24)),
    ],
)
def test_with_no_continuous_unknown_it_is_exact(text, exact):
    found = evidence_of(text, {"y": 1}, 10)
    assert (found.log_evidence, found.se) == (pytest.approx(exact, abs=1e-12), 0)


def test_censored_nodes_that_share_their_arguments_each_count():
    text = "y ~ dexp(rate); for (i in 1:4) { late[i] ~ dexp(rate) I(2, ) }; rate ~ dexp(1)"
    assert_right(evidence_of(text, {"y": 1}, 1000), -2 * math.log(10))


def test_a_figure_that_cannot_be_trusted_is_not_given(monkeypatch):
    monkeypatch.setattr(integration, "have_mixed", lambda draws: False)
    with pytest.raises(pybugs.UsageError, match="cannot be estimated reliably"):
        evidence_of("m ~ dnorm(0, 1); y ~ dnorm(m, 1)", {"y": 1}, 100)


def test_densities_that_do_not_overlap_give_no_bridge():
    rng = np.random.default_rng(1)
    assert bridge.bridge(rng.normal(50, 10, (4, 500)), rng.normal(-50, 10, 2000)) is None


def test_latent_normals_behind_binary_data():
    y = np.arange(12) % 3 == 0
    text = "for (i in 1:12) { z[i] ~ dnorm(m, 1); y[i] ~ dbern(step(z[i])) }; m ~ dnorm(0, 1)"
    exact = logsumexp(stats.norm.logpdf(GRID) + 4 * log_ndtr(GRID) + 8 * log_ndtr(-GRID)) + STEP
    assert_right(evidence_of(text, {"y": y}, 1000), exact)


def test_a_partly_observed_vector():
    text = "y[1:3] ~ dmnorm(m[], R[, ]); for (i in 1:3) { m[i] <- a }; a ~ dnorm(0, 1)"
    exact = stats.multivariate_normal.logpdf([1, 2], None, np.eye(2) + 1)
    assert_right(evidence_of(text, {"y": [1, np.nan, 2], "R": np.eye(3)}, 1000), exact)


def test_relabellings_and_modes_that_one_short_chain_never_visits():
    case = case_of("mixture", 0)
    assert_right(evidence_of(case.text, case.data, 100), case.exact)
    text = "a ~ dnorm(1, 0.01); b ~ dnorm(-1, 0.01); for (i in 1:2) { z[i] ~ dbern(0.5); "
    text += "y[i] ~ dnorm(z[i] * a + (1 - z[i]) * b, 4) }"
    exact = logsumexp(stats.norm.logpdf([[8, 8], [10, 10]], 0, 100.25**0.5).sum(1)) + math.log(0.25)
    found = evidence_of(text, {"y": [-9, 9]}, 100)
    assert "2 separate modes" in found.method
    assert_right(found, exact)


def test_more_modes_than_can_be_weighed_are_refused():
    text = "for (k in 1:8) { x[k] ~ dnorm(0.2, 1); y[k] ~ dnorm(x[k] * x[k], 1.0E4) }"
    with pytest.raises(pybugs.UsageError, match="modes"):
        evidence_of(text, {"y": 4 + np.arange(8) / 10}, 100, sampler={"x": "slice"})


@pytest.mark.parametrize(
    ("text", "data", "cause"),
    [
        ("m ~ dflat(); y ~ dnorm(m, 1)", {"y": 1}, "m ~ dflat is improper"),
        ("m ~ dflat() T(0, ); y ~ dnorm(m, 1)", {"y": 1}, "m ~ dflat is improper"),
        ("m ~ dnorm(0, 1); c <- cut(m); y ~ dnorm(c, 1)", {"y": 1}, "cut"),
        ("m ~ dnorm(0, 1); zero <- 0; zero ~ dpois(m * m + 1000)", None, "zeros trick"),
        ("m ~ dnorm(0, 1); ones ~ dbern(exp(-m * m) / 1000)", {"ones": 1}, "ones trick"),
        ("m ~ dnorm(0, 1)", None, "needs observed nodes"),
        ("x[1:3] ~ drw1(1, t[]); y ~ dnorm(x[1], 1)", {"y": 1, "t": [1, 2, 3]}, "only up to a constant"),
    ],
)
def test_refusals(text, data, cause):
    with pytest.raises(pybugs.UsageError, match=cause):
        evidence_of(text, data, 100)


def test_full_conditionals_are_refused():
    model = pybugs.loads("model { a ~ dnorm(b / 2, 1); b ~ dnorm(a / 2, 1) }", full_conditionals=True)
    with pytest.raises(pybugs.UsageError, match="full conditionals"):
        model.sample(100, seed=1).evidence()


def test_real_counts_that_are_all_zero_or_one_are_data():
    text = "p ~ dunif(0, 1); m ~ dexp(1); for (i in 1:3) { y[i] ~ dbern(p); n[i] ~ dpois(m) }"
    assert_right(evidence_of(text, {"y": [1, 1, 1], "n": [0, 0, 0]}, 1000), -math.log(16))


def test_a_bayes_factor_and_the_line_on_vague_priors():
    narrow, wide, wider = (evidence_of(f"m ~ dnorm(0, {w}); y ~ dnorm(m, 1)", {"y": 1}, 1000) for w in (1, 1e-4, 1e-6))
    factor, se = wide.difference(wider)
    assert factor == pytest.approx(math.log(10), abs=4 * se + 1e-3)
    assert not narrow.notes
    assert "Vague priors (m)" in wide.notes[0] and "by about 2.3" in wide.notes[0]


def test_a_saved_run_gives_the_same_figure_and_goes_on_unchanged(tmp_path):
    case = case_of("hierarchy_with_bounded_sd", 28)
    asked, untouched = (pybugs.loads(case.text, case.data).sample(300, seed=1, monitor="mu") for _ in range(2))
    asked.save(tmp_path / "run")
    assert pybugs.resume(tmp_path / "run").evidence().log_evidence == asked.evidence().log_evidence
    assert np.array_equal(asked.extend(100)["mu"], untouched.extend(100)["mu"])

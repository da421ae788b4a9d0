"""The derived density against slow evaluations and exact answers."""

import numpy as np
import pytest
from random_models import random_model
from scipy import stats

from pybugs.algebra import store
from pybugs.errors import ModelError

LINE = np.linspace(-12, 12, 4801)
COARSE = np.linspace(-7, 7, 281)


@pytest.mark.parametrize("seed", range(50))
def test_random_models_match_the_slow_density(derived, seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    m = derived(model.text, **model.data)
    assert m.names <= set(model.unknowns)
    whole = m.graph.whole[m.leaves] > 0
    nodes = np.concatenate([m.posterior.values[name] for name in model.unknowns])
    cuts = np.cumsum([model.truth[name].size for name in model.unknowns])[:-1]
    continuous = m.graph.whole[nodes] == 0
    start, gaps = m.start(**{name: model.truth[name] for name in model.unknowns}), []
    for scale in (0, 0.05, 0.1, 0.3, 0.6, 1):
        step = scale * rng.normal(size=start.size)
        state = start + np.where(whole, np.round(step), step)
        values = m.at(nodes, state)
        slow = model.log_density(dict(zip(model.unknowns, np.split(values, cuts), strict=True)))
        assert np.isfinite(slow) == np.isfinite(m.log_density(state))
        if np.isfinite(slow):
            slopes = (m.at(nodes, state + 1e-6 * ~whole) - m.at(nodes, state - 1e-6 * ~whole)) / 2e-6
            gaps.append(m.log_density(state) - slow - np.log(np.abs(slopes[continuous])).sum())
    assert np.ptp(gaps) < 1e-5
    m.start(seed, spread=(-1) ** seed)


@pytest.mark.parametrize(
    ("prior", "value", "lo", "hi"),
    [
        ("dnorm(0, 1)", 0.3, -np.inf, np.inf),
        ("dgamma(2, 1)", np.exp(0.3), -np.inf, np.inf),
        ("dpar(2, 3)", 3 + np.exp(0.3), -np.inf, np.inf),
        ("dlogis(0, 1) T(-1, )", 0.3, -1, np.inf),
        ("dlogis(0, 1) T(, -1)", -1 - np.exp(0.3), -np.inf, np.inf),
        ("dnorm(0, 1) T(0, )", 0.3, 0, np.inf),
        ("dflat() T(0, 1)", 0.3, 0, 1),
        ("dbeta(2, 2) T(0.5, )", 1 / (1 + np.exp(-0.3)), 0, np.inf),
        ("dunif(-1, 2)", 0.3, -1, 2),
        ("dunif(0, 10)", np.exp(0.3), -np.inf, np.log(10)),
        ("dunif(2, 4)", 2 + 2 / (1 + np.exp(-0.3)), -np.inf, np.inf),
    ],
)
def test_coordinates_keep_to_their_conventions(derived, prior, value, lo, hi):
    m = derived(f"x ~ {prior}; y ~ dnorm(x, 1)", y=1)
    assert m.at("x", [0.3]) == pytest.approx(value)
    assert (m.graph.lo[m.leaves[0]], m.graph.hi[m.leaves[0]]) == pytest.approx((lo, hi))
    assert store.REQUIRE not in m.graph.op[m.graph.cone(m.posterior.factors)]


def test_only_nodes_with_evidence_below_are_sampled(derived):
    m = derived("a ~ dnorm(0, 1); b ~ dnorm(a, 1); y ~ dnorm(b, 1); c ~ dnorm(b, 1); d ~ dnorm(c, 1) T(0, )", y=1)
    assert m.names == {"a", "b"}
    assert m.at("c", np.tile([0.0, 5.0], (4000, 1))).mean() == pytest.approx(5, abs=4 / 4000**0.5)


def test_a_cut_passes_no_evidence_but_keeps_its_source(derived):
    m = derived("a ~ dnorm(0, 1); b ~ dnorm(0, 1); y ~ dnorm(cut(a) + b, 1); c ~ dnorm(0, 1); d <- cut(c)", y=1)
    assert m.names == {"a", "b"}
    assert m.posterior.values["d"] == m.posterior.values["c"]
    below = m.graph.depends(m.posterior.factors, m.posterior.cut_leaves)
    assert below.sum() == 1
    assert not m.graph.depends(m.posterior.factors[below], m.posterior.cut_sources).any()


@pytest.mark.parametrize("censored", ["t ~ dexp(r) I(4, )", "t ~ dexp(r) C(4, )", "t ~ dexp(r); y ~ dinterval(t, 4)"])
def test_a_censored_node_is_integrated_out(derived, censored):
    m = derived(f"r ~ dgamma(3, 1); {censored}", **({"y": 1} if "dinterval" in censored else {}))
    assert m.names == {"r"}
    assert m.mean("r", LINE) == pytest.approx(3 / 5)
    assert (m.at("t", np.zeros((100, 1))) >= 4).all()
    assert m.at("deviance", [0.0]) == pytest.approx(8)


def test_an_interval_on_a_count_excludes_its_lower_cut(derived):
    m = derived("n ~ dpois(3); y ~ dinterval(n, c[]); w ~ dnorm(n, 1.0E-12)", y=1, c=[2, 4], w=0)
    p = stats.poisson(3).pmf([3, 4])
    assert m.mean("n", np.arange(10)) == pytest.approx(p @ [3, 4] / p.sum())


def test_rounding_censors(derived):
    m = derived("mu ~ dflat(); t ~ dnorm(mu, 1); y ~ dround(t, 0)", y=2)
    assert m.names == {"mu"}
    assert m.at("deviance", [2.0]) == pytest.approx(-2 * np.log(2 * stats.norm.cdf(0.5) - 1))


@pytest.mark.parametrize("bound", ["I", "T"])
def test_mutual_bounds_are_an_order_constraint(derived, bound):
    m = derived(f"a ~ dnorm(0, 1) {bound}(, b); b ~ dnorm(0, 1) {bound}(a, )")
    assert m.mean("b", COARSE, COARSE + 0.025) == pytest.approx(np.pi**-0.5, abs=1e-3)


def test_uniforms_that_limit_each_other_are_flat(derived):
    m = derived("a ~ dunif(0, b); b ~ dunif(a, 3)")
    grid = np.linspace(0, 3, 301)
    assert m.mean("b", grid, grid - 0.005) == pytest.approx(2, abs=0.01)


def test_a_latent_t_is_a_scale_mixture_with_the_same_margin(derived):
    m = derived("x ~ dt(1, 4, 5); y ~ dnorm(x, 1)", y=3)
    weights = stats.t(5, 1, 0.5).pdf(COARSE) * stats.norm(3).pdf(COARSE)
    assert m.mean("x", COARSE, LINE[::20]) == pytest.approx(np.average(COARSE, weights=weights))


def test_observed_sums_leave_a_remainder(derived):
    m = derived("a ~ dpois(1); b ~ dpois(3); s ~ dsum(a, b)", s=8)
    assert m.names == {"a"}
    assert m.mean("b", np.arange(20)) == pytest.approx(6)


def test_the_margins_of_a_table_share_their_terms(derived):
    text = """for (i in 1:2) { for (j in 1:2) { x[i, j] ~ dpois(1) }
        r[i] ~ dsum(x[i, 1], x[i, 2]); c[i] ~ dsum(x[1, i], x[2, i]) }"""
    assert derived(text, r=[3, 5], c=[6, 2]).mean("x", np.arange(9)) == pytest.approx(np.outer([3, 5], [6, 2]) / 8)
    with pytest.raises(ModelError, match="the other data make this sum 2"):
        derived(text, r=[3, 5], c=[6, 3])


def test_missing_multinomial_counts_share_what_is_left(derived):
    m = derived("y[1:3] ~ dmulti(p[], 10)", y=[np.nan, 4, np.nan], p=[0.1, 0.7, 0.2])
    assert m.mean("y", np.arange(11)) == pytest.approx([2, 4, 4])


def test_a_partly_observed_normal_is_imputed_and_only_its_data_count(derived):
    covariance = np.array([[1, 0.6], [0.6, 2]])
    m = derived("y[1:2] ~ dmnorm(m[], P[,])", y=[1, np.nan], m=[0, 0], P=np.linalg.inv(covariance))
    assert m.mean("y", LINE) == pytest.approx([1, 0.6])
    assert m.at("deviance", [5.0]) == pytest.approx(-2 * stats.norm.logpdf(1))


def test_dirichlet_rows_may_have_different_zeros(derived):
    text = "for (i in 1:2) { p[i, 1:3] ~ ddirch(a[i, ]); y[i] ~ dcat(p[i, ]) }"
    m = derived(text, a=[[1, 1, 0], [0, 2, 1]], y=[1, 3])
    assert m.mean("p", LINE[::20], LINE[::20]) == pytest.approx(np.array([[4, 2, 0], [0, 3, 3]]) / 6, abs=1e-4)


def test_data_narrow_counts_and_fix_states(derived):
    m = derived("N ~ dpois(5); for (j in 1:2) { y[j] ~ dbin(0.5, N) }", y=[3, 7])
    assert m.graph.lo[m.leaves] == [7]
    text = "z[1] ~ dbern(0.5); for (t in 2:4) { z[t] ~ dbern(0.8 * z[t-1]); y[t] ~ dbern(0.5 * z[t]) }"
    m = derived(text, y=[np.nan, 0, 1, 0])
    assert m.mean("z", np.arange(2)) == pytest.approx([1, 1, 1, 0.4 / 0.6])


def test_only_the_zeros_trick_allows_a_negative_poisson_mean(derived):
    text = "a ~ dnorm(0, 1); for (i in 1:2) { y[i] ~ dpois(a + x[i]) }"
    assert np.isfinite(derived(text.replace("y[i]", "zeros[i]"), zeros=[0, 0], x=[0, 5]).log_density([-1]))
    assert not np.isfinite(derived(text, y=[0, 0], x=[0, 5]).log_density([-1]))
    assert derived(text, y=[0, 3], x=[0, 5]).log_density([-1]) == -np.inf


def test_full_conditionals_bear_on_their_own_nodes(derived):
    m = derived("a ~ dnorm(0.5 * b, 1); b ~ dnorm(0.5 * a + 1, 1)", full_conditionals=True)
    assert not m.posterior.factors.size
    assert m.posterior.private_leaves.tolist() == m.leaves.tolist()
    change = m.at(m.posterior.private_factors, [2.0, 0.0]) - m.at(m.posterior.private_factors, [0.0, 0.0])
    assert change == pytest.approx([-2, -1.5])


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("a ~ dnorm(b, 1); b ~ dnorm(a, 1)", {}, "a depends on b, which depends on a"),
        ("a ~ dunif(0, b); b ~ dnorm(a, 1)", {}, "cycle"),
        ("p ~ dbeta(1, 1); y ~ dbin(20, p)", {"y": 7}, r"but is 20(?s:.*)dbin\(p, n\)"),
        ("for (i in 1:3) { y[i] ~ dnorm(0, t[i]) }", {"t": [1, -2, -3]}, r"y\[2\].*-2 \(and 1 more"),
        ("r ~ dexp(1); for (i in 1:3) { y[i] ~ dpois(r) }", {"y": [1, 2, -9]}, r"y\[3\] is -9"),
        ("p ~ dbeta(1, 1); y ~ dbern(p)", {"y": 0.5}, "whole numbers"),
        ("y ~ dcat(p[])", {"y": 0, "p": [1, 1]}, "numbered from 1"),
        ("y ~ dcat(p[])", {"y": 1, "p": [0, 1]}, "probability zero"),
        ("m ~ dnorm(0, 1); y ~ dnorm(m, 1) I(2, )", {"y": 1}, "its bounds only allow values of at least 2"),
        ("b ~ dbeta(1, 1); y ~ dunif(0, b)", {"y": 5}, "probability zero to the value 5"),
        ("x ~ dgamma(1, 1) T(, -1)", {}, "x has no room"),
        ("x ~ dunif(3, 2); y ~ dnorm(x, 1)", {"y": 1}, "a must be less than b"),
        ("x ~ dflat(); z ~ dnorm(x, 1)", {}, "x has the improper distribution dflat"),
        ("p[1:2] ~ ddirch(a[])", {"p": [0.5, np.nan], "a": [1, 1]}, "partly observed"),
    ],
)
def test_faults_are_named(derived, text, data, message):
    with pytest.raises(ModelError, match=message) as caught:
        derived(text, **data)
    assert str(caught.value).startswith("test.bug:2:")


def test_a_truncated_density_is_not_lost_in_rounding(derived):
    m = derived("u ~ dnorm(0, 1); y ~ dexp(exp(u)) T(0.4, )", y=0.4)
    near, far = m.log_density([[0.0], [1.0]]), m.log_density(np.linspace(30, 700, 200)[:, None])
    assert near[1] - near[0] == pytest.approx(0.5)
    assert (far < near[0] - 400).all()

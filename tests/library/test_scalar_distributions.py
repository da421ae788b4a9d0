"""Densities, tails, quantiles and draws of the scalar distributions, against SciPy and closed forms."""

import math

import numpy as np
import pytest
from evaluating import assert_follows, assert_mean, constants, drawn, evaluated, folded, unknowns
from numpy.testing import assert_allclose
from scalar_references import CASES
from scipy import integrate, stats

from pybugs.algebra import Expr, Graph, exp, log
from pybugs.algebra.calculus import gradient
from pybugs.engine.evaluator import Evaluator
from pybugs.library import find_distribution, find_function

every_case = pytest.mark.parametrize(
    ("name", "dialect", "arguments", "reference"), CASES, ids=[f"{case[0]}{case[2]}" for case in CASES]
)
both_ways = pytest.mark.parametrize("value_of", [evaluated, folded])
BY_QUADRATURE = {"dnt", "dnchisqr", "dstable"}
DRAWS = 40_000


def bound(name, *arguments, dialect="bugs"):
    return find_distribution(name, len(arguments), dialect), constants(*arguments)


def points(name, dialect, arguments):
    """From far in the left tail to far in the right."""
    distribution, parameters = bound(name, *arguments, dialect=dialect)
    tails = np.array([2e-3, 0.1, 0.4] if name == "dstable" else [1e-8, 1e-4, 0.1, 0.4])
    p = np.concatenate([tails, 1 - tails[::-1]])
    return p, distribution.quantile(log(p), log(1 - p), *parameters).offset


@every_case
@both_ways
def test_density_and_both_tails(name, dialect, arguments, reference, value_of):
    distribution, _ = bound(name, *arguments, dialect=dialect)
    _, x = points(name, dialect, arguments)
    given = [x, *(np.array([a], float) for a in arguments)]
    tolerance = {"rtol": 1e-6, "atol": 1e-6} if name in BY_QUADRATURE else {"rtol": 1e-7, "atol": 1e-9}
    density = reference.logpmf(x) if distribution.discrete else np.log(reference.pdf(x))
    assert_allclose(value_of(distribution.log_density, *given), density, **tolerance)
    for upper, expected in ((False, reference.cdf(x)), (True, reference.sf(x))):
        found = np.exp(value_of(lambda *all, upper=upper: distribution.log_tail(upper, *all), *given))
        assert_allclose(found, expected, rtol=tolerance["rtol"], atol=1e-14)


@every_case
def test_quantiles_undo_the_distribution_function(name, dialect, arguments, reference):
    p, x = points(name, dialect, arguments)
    if find_distribution(name, len(arguments), dialect).discrete:
        assert (reference.cdf(x) >= p).all() and (reference.cdf(x - 1) < p).all()
    else:
        assert_allclose(np.where(p < 0.5, reference.cdf(x), reference.sf(x)), np.minimum(p, 1 - p), rtol=1e-4)


@every_case
def test_support_is_the_references(name, dialect, arguments, reference):
    distribution, parameters = bound(name, *arguments, dialect=dialect)
    lo, hi = ((Expr(0) + limit).offset.item() for limit in distribution.support(*parameters))
    if name != "dstable":
        assert_allclose((lo, hi), reference.support())
    assert folded(lambda *given: distribution.log_mass(Expr([lo]), Expr([hi]), *parameters)) == 0


@every_case
def test_draws(name, dialect, arguments, reference):
    distribution, parameters = bound(name, *arguments, dialect=dialect)
    draws = drawn(lambda rng: distribution.draw(rng, *parameters), DRAWS)
    assert_follows(draws, reference.cdf, distribution.discrete)


@every_case
@pytest.mark.parametrize("ends", [(None, 1), (-3, None), (2, -2)])
def test_truncation(name, dialect, arguments, reference, ends):
    distribution, parameters = bound(name, *arguments, dialect=dialect)
    _, x = points(name, dialect, arguments)
    lower, upper = (-math.inf if ends[0] is None else x[ends[0]]), (math.inf if ends[1] is None else x[ends[1]])
    before = 0 if ends[0] is None else reference.cdf(lower - distribution.discrete)
    mass = (1 if ends[1] is None else reference.cdf(upper)) - before
    limits = constants(lower, upper)
    assert_allclose(distribution.log_mass(*limits, *parameters).offset, math.log(mass), atol=1e-6)
    assert_allclose(
        evaluated(lambda a, b: distribution.log_mass(a, b, *parameters), [lower], [upper]), math.log(mass), atol=1e-6
    )
    count = 200 if name in BY_QUADRATURE else 4000
    draws = drawn(lambda rng: distribution.draw_between(rng, *limits, *parameters), count)
    assert lower <= draws.min() and draws.max() <= upper
    assert_follows(draws, lambda x: np.maximum(reference.cdf(x) - before, 0) / mass, distribution.discrete)


@pytest.mark.parametrize(
    ("name", "arguments", "lower", "upper", "reference"),
    [
        ("dnorm", (0, 1), 40, 42, stats.norm()),
        ("dnorm", (0, 1), -300.001, -300, stats.norm()),
        ("dnorm", (0, 1), -0.5, 1.2, stats.norm()),
        ("dgamma", (2, 1), 2000, 2040, stats.gamma(2)),
        ("dgamma", (400, 1), 1, 1.1, stats.gamma(400)),
        ("dbeta", (500, 2), 0.01, 0.011, stats.beta(500, 2)),
        ("dt", (0, 1, 200), 1000, 1200, stats.t(200)),
        ("dweib", (2, 1), 40, 41, stats.weibull_min(2)),
        ("dlnorm", (0, 100), 100, 110, stats.lognorm(0.1)),
    ],
)
def test_tails_beyond_the_range_of_floats(name, arguments, lower, upper, reference):
    distribution, parameters = bound(name, *arguments)
    x = np.linspace(lower, upper, 20_001)
    heights = reference.logpdf(x)
    areas = integrate.cumulative_simpson(np.exp(heights - heights.max()), x=x, initial=0)
    limits = constants(lower, upper)
    assert_allclose(distribution.log_mass(*limits, *parameters).offset, heights.max() + math.log(areas[-1]), atol=1e-6)
    draws = drawn(lambda rng: distribution.draw_between(rng, *limits, *parameters), DRAWS)
    assert_follows(draws, lambda points: np.interp(points, x, areas / areas[-1]))


def test_a_count_far_in_its_tail():
    poisson, parameters = bound("dpois", 2)
    values = np.arange(400, 420)
    logs = stats.poisson(2).logpmf(values)
    limits = constants(400, math.inf)
    assert_allclose(poisson.log_mass(*limits, *parameters).offset, np.logaddexp.reduce(logs))
    draws = drawn(lambda rng: poisson.draw_between(rng, *limits, *parameters), 8000)
    assert_mean(draws, np.average(values, weights=np.exp(logs - logs[0])))


def test_bounds_on_counts_are_inclusive_and_may_be_fractions():
    poisson, parameters = bound("dpois", 2)
    found = poisson.log_mass(Expr([1, 0.5, 2, 2.2, -3]), Expr([3, 3.9, 2, 2.8, 0]), *parameters).offset
    mass = stats.poisson(2).pmf(np.arange(4))
    assert_allclose(np.exp(found), [mass[1:].sum(), mass[1:].sum(), mass[2], 0, mass[0]])


def test_a_censored_weibull_is_a_plain_product():
    graph = Graph()
    v, rate = Expr.of(graph, graph.leaves(1, 1e-300)), Expr.of(graph, graph.leaves(1, 1e-300))
    c = Expr([2.0, 5.0])
    found = find_distribution("dweib", 2).log_mass(c, Expr([math.inf]), v, rate)
    assert (found.nodes(graph) == (-(rate * exp(v * log(c)))).nodes(graph)).all()


def test_data_may_stretch_a_formula_but_unknown_counts_may_not():
    poisson, binomial = find_distribution("dpois", 1), find_distribution("dbin", 2)
    assert evaluated(lambda mean: poisson.log_density(Expr([0.0]), mean), [-3.0]) == 3
    assert not evaluated(lambda mean: poisson.log_density(Expr([1.0]), mean), [-3.0]) > -math.inf
    assert evaluated(poisson.log_density, [0.0], [-3.0]) == -math.inf
    expected = math.lgamma(4.5) - math.lgamma(2.5) - math.lgamma(3) + 3.5 * math.log(0.5)
    assert_allclose(folded(binomial.log_density, [1.5], [0.5], [3.5]), expected)
    assert evaluated(binomial.log_density, [1.0], [0.5], [3.5]) == -math.inf


@pytest.mark.parametrize(
    ("name", "arguments", "x"),
    [("dbern", (0,), 0), ("dbern", (1,), 1), ("dbin", (1, 7), 7), ("dbin", (0.4, 0), 0), ("dpois", (0,), 0),
     ("dnegbin", (1, 3), 0), ("dnegbin", (0.5, 0), 0), ("dgeom", (1,), 1)],
)  # fmt: skip
def test_certain_outcomes(name, arguments, x):
    distribution, parameters = bound(name, *arguments)
    assert abs(evaluated(distribution.log_density, [x], *([a] for a in arguments))) < 1e-13
    assert (drawn(lambda rng: distribution.draw(rng, *parameters), 100) == x).all()


@pytest.mark.parametrize("name", ["dgamma", "dbeta"])
def test_vague_priors_draw_inside_the_support(name):
    distribution, parameters = bound(name, 0.001, 0.001)
    draws = drawn(lambda rng: distribution.draw(rng, *parameters), 4000)
    assert np.isfinite(distribution.log_density(Expr(draws), *parameters).offset).all()


@pytest.mark.parametrize(
    ("link", "expected"), [("ilogit", -800.0), ("phi", stats.norm.logcdf(-800)), ("icloglog", None)]
)
def test_links_keep_far_tails(link, expected):
    inverse, bernoulli = find_function(link, 1), find_distribution("dbern", 1)
    eta, expected = (30, -math.exp(30)) if expected is None else (800, expected)
    assert_allclose(evaluated(lambda eta: bernoulli.log_density(Expr([0.0]), inverse(eta)), [eta]), expected)


def test_improper_densities():
    assert (folded(find_distribution("dflat", 0).log_density, [1.0, -5.0]) == 0).all()
    assert (evaluated(find_distribution("dloglik", 1).log_density, [0.0, 0.0], [1.5, -5.0]) == [1.5, -5]).all()
    assert not find_distribution("dflat", 0).can_draw
    half = find_distribution("dhalfflat", 0)
    assert not half.can_draw and half.support() == (0, math.inf) and folded(half.log_density, [3.0]) == 0


@both_ways
def test_observable_functions_are_indicators(value_of):
    def holds(name, *arrays):
        return (value_of(find_distribution(name, len(arrays) - 1).log_density, *arrays) == 0).tolist()

    assert holds("dinterval", [0, 1, 1, 2, 0, 2], [1, 1, 2, 2.5, 1.5, 2], [[1, 2]]) == [1, 0, 1, 1, 0, 0]
    assert holds("dsum", [0.6, 7], [0.1, 1], [0.2, 2], [0.3, 3]) == [1, 0]
    assert holds("dconstraint", [1, 1, 1, 0], [1, 0, -2, 0]) == [1, 0, 1, 1]
    assert holds("dround", [1.2, 1.2, 1.2], [1.16, 1.24, 1.26], [1]) == [1, 1, 0]
    assert value_of(find_function("dinterval", 2), [0.5, 2, 3], [[1, 2]]).tolist() == [0, 1, 2]
    assert value_of(find_function("dround", 2), [1.26, -1.26], [1]).tolist() == pytest.approx([1.3, -1.3])


@pytest.mark.parametrize(
    ("name", "x", "arguments", "data"),
    [
        ("dwiener", [-0.9, 0.3, 2], (1.5, 0.2, 0.3, 0.8), ()),
        ("dzipf", [1, 7], (2.5,), ()),
        ("dordered.probit", [1, 2, 3], (0.4,), ([-1, 1],)),
        ("dNmixture_BNB_s", [[3, 5], [0, 0]], (8, 0.4, 0.3), (-1, -1, 2)),
    ],
)
def test_gradients_of_the_densities_that_are_series(name, x, arguments, data):
    distribution, graph = find_distribution(name, len(arguments) + len(data)), Graph()
    leaves, parameters = unknowns(graph, [[a] for a in arguments])
    terms = distribution.log_density(Expr(x), *parameters, *constants(*data)).nodes(graph)
    density, steps = Evaluator(graph, terms, leaves), 1e-6 * np.eye(leaves.size)
    expected = [(density(arguments + step) - density(arguments - step)).sum() / 2e-6 for step in steps]
    found = Evaluator(graph, gradient(graph, terms, 1.0, leaves), leaves)(np.array(arguments, float))
    assert_allclose(found, expected, rtol=1e-5)


@both_ways
@pytest.mark.parametrize("name", ["dlnorm", "dinvgamma", "dbs", "dinv.gauss", "dinv.weib", "dflex.weib"])
def test_densities_that_vanish_at_zero(name, value_of):
    assert value_of(find_function(name, 3), [0.0], [1.5], [2.0]) == 0

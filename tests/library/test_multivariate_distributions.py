"""The distributions of vectors and matrices, their coordinates, and the proof that weights add to 1."""

import itertools
import math

import numpy as np
import pytest
from evaluating import assert_follows, assert_mean, constants, drawn, evaluated, folded
from numpy.testing import assert_allclose
from scalar_references import CASES
from scipy import stats

from pybugs.algebra import Expr, Graph, exp, ilogit, lookup, stack, store, where
from pybugs.engine.evaluator import Evaluator
from pybugs.library import DISTRIBUTIONS, find_distribution
from pybugs.library.matrices import logdet
from pybugs.library.totals import total

MU, T = np.array([1.0, -2.0, 0.5]), np.array([[2.0, 0.6, 0.0], [0.6, 1.0, -0.4], [0.0, -0.4, 3.0]])
SIGMA, SHARES = np.linalg.inv(T), np.array([0.2, 0.5, 0.3])
REFERENCES = {
    "dmnorm": ((MU, T), stats.multivariate_normal(MU, SIGMA)),
    "dmnorm.vcov": ((MU, T), stats.multivariate_normal(MU, T)),
    "dmt": ((MU, T, 7), stats.multivariate_t(MU, SIGMA, 7)),
    "dwish": ((T, 4.5), stats.wishart(4.5, SIGMA)),
    "dinvwish": ((T, 4.5), stats.invwishart(4.5, T)),
    "ddirch": (([0.5, 2, 3],), stats.dirichlet([0.5, 2, 3])),
    "dmulti": ((4 * SHARES, 30), stats.multinomial(30, SHARES)),
}
TESTED_APART = ("pybugs.library.extending", "pybugs.library.spatial", "pybugs.library.ecology")
TESTED_ONE_BY_ONE = {"dflat", "dhalfflat", "dloglik", "dinterval", "dsum", "sum", "dround", "dconstraint", "dsample"}
TESTED_ONE_BY_ONE |= {"dscaled.wishart", "dlkj_corr_cholesky", "dCRP"}


def test_every_distribution_has_a_reference():
    covered = {find_distribution(name, len(arguments), dialect) for name, dialect, arguments, _ in CASES}
    entries = {d for found in DISTRIBUTIONS.values() for d in found if type(d).__module__.startswith("pybugs.library.")}
    entries = {d for d in entries if not type(d).__module__.startswith(TESTED_APART)}
    assert {d.name for d in entries - covered} == REFERENCES.keys() | TESTED_ONE_BY_ONE


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("value_of", [evaluated, folded])
def test_density(name, value_of):
    arguments, reference = REFERENCES[name]
    x = reference.rvs(size=5, random_state=1)
    expected = [reference.logpmf(row) if name == "dmulti" else reference.logpdf(row) for row in x]
    found = value_of(find_distribution(name, len(arguments)).log_density, x, *(np.array([a], float) for a in arguments))
    assert_allclose(found, expected, rtol=1e-10)


@pytest.mark.parametrize("name", REFERENCES)
def test_draws_match_the_references_along_random_directions(name):
    arguments, reference = REFERENCES[name]
    distribution, theirs = find_distribution(name, len(arguments)), reference.rvs(size=20_000, random_state=1)
    ours = drawn(lambda rng: distribution.draw(rng, *constants(*arguments)), 20_000, theirs.shape[1:])
    for direction in np.random.default_rng(0).normal(size=(5, theirs[0].size)):
        projections = [(x.reshape(len(x), -1) @ direction).round(9) for x in (ours, theirs)]
        assert stats.ks_2samp(*projections, method="asymp").pvalue > 1e-6


def test_a_wishart_draw_has_chi_square_quadratic_forms():
    draws = drawn(lambda rng: find_distribution("dwish", 2).draw(rng, *constants(T, 2.5)), 40_000, (3, 3))
    assert_follows(draws @ MU @ MU / (MU @ SIGMA @ MU), stats.chi2(2.5).cdf)


def test_sampling_without_replacement():
    sample, weights = find_distribution("dsample", 2), np.array([1.0, 2.0, 30.0, 0.5])
    exact = {}
    for first, second in itertools.permutations(range(4), 2):
        marks = tuple(float(k in (first, second)) for k in range(4))
        chance = weights[first] / weights.sum() * weights[second] / (weights.sum() - weights[first])
        exact[marks] = exact.get(marks, 0) + chance
    x, chances = np.array(list(exact)), np.array(list(exact.values()))
    assert_allclose(
        np.exp(evaluated(lambda p: sample.log_density(Expr(x), p, Expr([2])), [weights])), chances, rtol=1e-8
    )
    assert_mean(drawn(lambda rng: sample.draw(rng, *constants(weights, 2)), 20_000, (4,)), chances @ x)


def test_zero_weights_fix_shares_and_counts_at_zero():
    dirichlet, multinomial = find_distribution("ddirch", 1), find_distribution("dmulti", 2)
    weights = constants([2, 0, 3, 0])
    shares = drawn(lambda rng: dirichlet.draw(rng, *weights), 8000, (4,))
    assert_follows(shares[:, 0], stats.beta(2, 3).cdf)
    assert not shares[:, 1::2].any()
    assert_allclose(dirichlet.log_density(Expr(shares[:5]), *weights).offset, stats.beta(2, 3).logpdf(shares[:5, 0]))
    counts = drawn(lambda rng: multinomial.draw(rng, *weights, Expr([9])), 8000, (4,))
    assert_mean(counts, [3.6, 0, 5.4, 0])


def test_impossible_values_and_parameters():
    multinomial, normal = find_distribution("dmulti", 2), find_distribution("dmnorm", 2)
    assert folded(multinomial.log_density, [[1, 2, 3]], [SHARES], [7]) == -math.inf
    assert folded(find_distribution("ddirch", 1).log_density, [[0.5, 0.6]], [[1, 1]]) == -math.inf
    assert folded(find_distribution("dwish", 2).log_density, [[[1, 2], [2, 1]]], [np.eye(2)], [3]) == -math.inf
    assert np.isnan(evaluated(normal.log_density, [MU], [MU], [T - 2.5 * np.eye(3)]))
    for matrix, broken in ((T, []), (-T, ["T must be positive definite"]), (np.tril(T), ["T must be symmetric"])):
        assert [rule for rule, holds in normal.conditions(*constants(MU, matrix)) if not holds.offset.all()] == broken


def test_shapes_that_do_not_fit():
    with pytest.raises(ValueError, match="the argument T of dmnorm must be a 3 x 3 matrix, not a 2 x 2 matrix"):
        find_distribution("dmnorm", 2).check_shapes((3,), (3,), (2, 2))
    with pytest.raises(ValueError, match="dwish describes a square matrix"):
        find_distribution("dwish", 2).check_shapes((3,), (3, 3), ())


@pytest.mark.parametrize(
    ("name", "arguments", "shape", "free"),
    [
        ("ddirch", ([1, 0, 2, 3],), (4,), ([0, 2],)),
        ("dwish", (T, 4), (3, 3), np.tril_indices(3)),
        ("dinvwish", (T, 4), (3, 3), np.tril_indices(3)),
        ("dlkj_corr_cholesky", (2, 4), (4, 4), np.triu_indices(4, 1)),
    ],
)
def test_coordinates_invert_and_have_the_right_jacobian(name, arguments, shape, free):
    graph = Graph()
    coordinates = find_distribution(name, len(arguments)).coordinates(graph, (1, *shape), *constants(*arguments))
    value = Evaluator(graph, coordinates.value[0].nodes(graph), coordinates.leaves)
    u = np.random.default_rng(0).normal(size=coordinates.leaves.size)
    assert_allclose(folded(coordinates.free, value(u)[None])[0], u)
    assert_allclose(evaluated(coordinates.free, value(u)[None])[0], u)
    jacobian = [(value(u + step)[free] - value(u - step)[free]) / 2e-6 for step in 1e-6 * np.eye(u.size)]
    found = Evaluator(graph, coordinates.log_jacobian.nodes(graph), coordinates.leaves)(u)
    assert_allclose(found, np.linalg.slogdet(jacobian)[1], atol=1e-7)


def test_a_precision_has_one_held_determinant_and_needs_no_checks():
    graph = Graph()
    precision = find_distribution("dwish", 2).coordinates(graph, (1, 3, 3), *constants(T, 4)).value
    node = logdet(precision).nodes(graph)
    assert graph.op[node] == store.HOLD and logdet(precision.broadcast_to((5, 3, 3))).nodes(graph) == node
    assert node in graph.cone(logdet(0.1 * precision).nodes(graph))
    assert all(holds.known() == 1 for _, holds in find_distribution("dmnorm", 2).conditions(Expr([MU]), precision))


def test_weights_that_must_add_to_one_lose_their_normaliser():
    graph = Graph()
    rows = find_distribution("ddirch", 1).coordinates(graph, (3, 30), *constants(np.ones(30))).value
    a, b, z = (Expr.of(graph, graph.leaves(1)) for _ in range(3))
    survives, seen, scores = ilogit(a), ilogit(b), stack([exp(a), exp(b), exp(z), 1])
    fates = stack([survives * seen, survives * (1 - seen), 1 - survives])
    picked = lookup(z[:, None], rows.swapaxes(0, 1))
    for p in (rows, picked, fates, scores / scores.sum()[:, None], where(z[:, None] > 0, fates, [0.25, 0.25, 0.5])):
        assert (total(p).known() == 1).all()
    nearly = stack([survives * (1 - 1e-12), 1 - survives])
    for p in (rows[:, 1:], rows.swapaxes(0, 1), picked[:, 1:], fates[:, 1:], scores, nearly, 2 * fates):
        assert not (total(p).known() == 1).any()

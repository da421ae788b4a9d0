"""The scaled Wishart and the LKJ prior, against the mixtures and margins that define them."""

import math

import numpy as np
import pytest
from evaluating import assert_follows, constants, drawn, evaluated, folded
from numpy.testing import assert_allclose
from scipy import special, stats

from pybugs.library import find_distribution

both_ways = pytest.mark.parametrize("value_of", [evaluated, folded])
SCALED, LKJ = find_distribution("dscaled.wishart", 2), find_distribution("dlkj_corr_cholesky", 2)


@both_ways
def test_a_scaled_wishart_is_a_mixture_of_wisharts(value_of):
    x, s, df = np.array([[2, 0.5], [0.5, 1]]), np.array([1, 2.0]), 3
    # Its rates are 2 df a, where each a is gamma with shape 1/2 and scale s^2. The integral over them factorises.
    k, a = df + 1, np.exp(np.arange(-20, 6, 0.1))[:, None]
    relative = (2 * df * a) ** (k / 2) * np.exp(-(2 * df * a - 1) * x.diagonal() / 2)
    integrals = (relative * stats.gamma(0.5, scale=s**2).pdf(a) * a * 0.1).sum(0)
    expected = stats.wishart(k, np.eye(2)).logpdf(x) + np.log(integrals).sum()
    assert_allclose(value_of(SCALED.log_density, [x], [s], [df]), expected)


def test_a_scaled_wishart_has_half_t_deviations_and_beta_correlations():
    covariances = np.linalg.inv(drawn(lambda rng: SCALED.draw(rng, *constants([1, 2, 5], 4)), 20_000, (3, 3)))
    sd = np.sqrt(covariances.diagonal(0, 1, 2))
    for column, scale in zip(sd.T, [1, 2, 5], strict=True):
        assert_follows(column / scale, lambda x: 2 * stats.t(4).cdf(x) - 1)
    assert_follows(covariances[:, 0, 2] / sd[:, 0] / sd[:, 2], stats.beta(2, 2, -1, 2).cdf)


@both_ways
def test_the_lkj_density_is_that_of_the_correlations_times_the_jacobian(value_of):
    size, eta, (i, j) = 4, 1.7, np.triu_indices(4, 1)
    correlations = np.corrcoef(np.random.default_rng(0).normal(size=(size, 9)))
    factor = np.linalg.cholesky(correlations).T

    def correlations_of(free):
        upper = np.zeros((size, size))
        upper[i, j] = free
        upper += np.diag(np.sqrt(1 - np.square(upper).sum(0)))
        return (upper.T @ upper)[i, j]

    slopes = [(correlations_of(factor[i, j] + h) - correlations_of(factor[i, j] - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    left = size - np.arange(1, size)  # equation 16 of Lewandowski, Kurowicka and Joe
    volume = left @ ((2 * eta - 2 + left) * math.log(2) + special.betaln(eta + (left - 1) / 2, eta + (left - 1) / 2))
    expected = (eta - 1) * np.linalg.slogdet(correlations)[1] - volume + np.linalg.slogdet(slopes)[1]
    assert_allclose(value_of(LKJ.log_density, [factor], [eta], [size]), expected, atol=1e-7)
    assert folded(LKJ.log_density, [2 * factor], [eta], [size]) == -math.inf


def test_lkj_draws_have_beta_correlations():
    factors = drawn(lambda rng: LKJ.draw(rng, *constants(1.5, 4)), 20_000, (4, 4))
    correlations = factors.swapaxes(1, 2) @ factors
    assert not np.tril(factors, -1).any()
    assert_allclose(correlations.diagonal(0, 1, 2), 1)
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        assert_follows(correlations[:, i, j], stats.beta(2.5, 2.5, -1, 2).cdf)

"""Priors for precision, covariance and correlation matrices, other than the Wishart."""

# mypy: disable-error-code="override"

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Graph, concatenate, exp, log, require, softplus, sqrt, square, where
from pybugs.library.add_ons import add_on
from pybugs.library.distribution import (
    COUNT,
    MATRIX,
    POSITIVE,
    POSITIVES,
    VECTOR,
    Coordinates,
    Domain,
    Mixture,
    all_of,
)
from pybugs.library.draws import Random
from pybugs.library.elementwise import tanh
from pybugs.library.matrices import declare_inverse, diagonal, inverse, is_symmetric, logdet, mirrored
from pybugs.library.multivariate import Multivariate, PositiveDefinite, Wishart, log_multigamma, matrix_conditions
from pybugs.library.special import LOG_2, LOG_PI, lgamma, log1p
from pybugs.library.totals import running_totals

AT_LEAST_ONE = Domain("at least 1", lambda df: df >= 1)
ROUNDED_LENGTH = 0.02  # how far from 1 the squares in an observed column may add up, having been rounded


def _wishart_arguments(s: Expr, df: Expr, weights: Expr) -> tuple[Expr, Expr]:
    return ((df[:, None] * square(s)) * weights)[:, None] * np.eye(s.shape[1]), df + (s.shape[1] - 1)


class ScaledWishartGivenWeights(PositiveDefinite):
    """dscaled.wishart made conjugate, by a weight for each variable that is a priori dgamma(0.5, 0.5)."""

    name, parameters = "dscaled.wishart", {"s": POSITIVES, "df": AT_LEAST_ONE, "weights": VECTOR}

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        return Wishart().log_density(x, *_wishart_arguments(*parameters))


@add_on
class ScaledWishart(PositiveDefinite):
    """A prior for a precision matrix, under which each standard deviation is half-t with scale s[i], on df degrees of
    freedom. With df = 2 each correlation is uniform (Huang and Wand 2013)."""

    name, parameters = "dscaled.wishart", {"s": POSITIVES, "df": AT_LEAST_ONE}

    def stated_shape(self, s: Expr, df: Expr) -> tuple[int, ...]:
        return s.shape[1], s.shape[1]

    def log_density(self, x: Expr, s: Expr, df: Expr) -> Expr:
        d = x.shape[1]
        k, scales = df + (d - 1), df[:, None] * square(s)
        each = 0.5 * k[:, None] * log(scales) - 0.5 * (k[:, None] + 1) * log1p(scales * diagonal(x))
        constant = d * (lgamma(0.5 * (k + 1)) - 0.5 * LOG_PI) - log_multigamma(0.5 * k, d)
        return 0.5 * (df - 2) * logdet(mirrored(x)) + each.sum() + constant + self.valid(x)

    def draw(self, rng: Random, s: Expr, df: Expr) -> Expr:
        return Wishart().draw(rng, *_wishart_arguments(s, df, 2 * rng.shaped(*rng.shape[:2]).gamma(0.5)))

    def as_mixture(self, s: Expr, df: Expr) -> Mixture:
        return Mixture(s.shape[1], Expr([0.5]), ScaledWishartGivenWeights(), lambda weights: (s, df, weights))


@add_on
class InverseWishart(PositiveDefinite):
    """inverse(x) is dwish(S, df). The mean is S / (df - d - 1), for a d x d matrix."""

    name, aliases, parameters = "dinvwish", ("dinvwishart",), {"S": MATRIX, "df": POSITIVE}

    def conditions(self, scale: Expr, df: Expr) -> list[tuple[str, Expr]]:
        d = scale.shape[1]
        return [*matrix_conditions("S", scale), (f"df must be more than {d - 1}, for a {d} x {d} matrix", df > d - 1)]

    def log_density(self, x: Expr, scale: Expr, df: Expr) -> Expr:
        precision = inverse(mirrored(x))
        symmetric = require(is_symmetric(x)) if x.is_constant else 0
        return Wishart().log_density(precision, scale, df) + (x.shape[1] + 1) * logdet(precision) + symmetric

    def draw(self, rng: Random, scale: Expr, df: Expr) -> Expr:
        return inverse(Wishart().draw(rng, scale, df))

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        own = super().coordinates(graph, shape)
        value = declare_inverse(own.value)
        jacobian = own.log_jacobian - (shape[1] + 1) * logdet(own.value)
        return replace(own, value=value, log_jacobian=jacobian, free=lambda x: own.free(inverse(x)), inverse=own.value)


def _left_after(used: Expr) -> Expr:
    """Along the last axis, the total of the earlier elements."""
    return concatenate([np.zeros((*used.shape[:-1], 1)), running_totals(used)[..., :-1]])


@add_on
class CorrelationFactor(Multivariate):
    """x is the upper triangular Cholesky factor of a p x p correlation matrix t(x) %*% x, whose density is
    proportional to its determinant to the power eta - 1 (Lewandowski, Kurowicka and Joe 2009)."""

    name, parameters, ndim, fixed = "dlkj_corr_cholesky", {"eta": POSITIVE, "p": COUNT}, 2, ("p",)

    def check_sizes(self, shape: tuple[int, ...], eta: Expr, p: Expr) -> None:
        if (wrong := p.offset[p.offset != shape[0]]).size:
            raise ValueError(f"p in {self.name} must be the number of rows, {shape[0]}, but is {wrong[0]:g}")

    def support(self, eta: Expr, p: Expr) -> tuple[Expr, Expr]:
        upper = np.tri(int(p.offset[0])).T[None]
        return Expr(np.where(np.triu(upper, 1), -1.0, 0.0)), Expr(upper)

    def _shapes(self, eta: Expr, size: int) -> Expr:
        """Column k is a direction made of k - 1 normals and the root of twice a gamma with this shape."""
        return eta[:, None] + 0.5 * (size - 1 - np.arange(size))

    def log_density(self, x: Expr, eta: Expr, p: Expr) -> Expr:
        shapes, above = self._shapes(eta, x.shape[1])[:, 1:], np.arange(1, x.shape[1])
        normalisers = lgamma(shapes + 0.5 * above) - lgamma(shapes) - 0.5 * LOG_PI * above
        valid = require(all_of(abs(square(x).sum(1) - 1) < ROUNDED_LENGTH)) if x.is_constant else 0
        return (2 * (shapes - 1) * log(diagonal(x)[:, 1:]) + normalisers).sum() + valid

    def draw(self, rng: Random, eta: Expr, p: Expr) -> Expr:
        lanes, size, _ = rng.shape
        roots = exp(0.5 * (LOG_2 + rng.shaped(lanes, size).log_gamma(self._shapes(eta, size))))
        columns = where(np.eye(size), roots[:, None], rng.normal().rearranged(np.triu))
        return columns / sqrt(square(columns).sum(1))[:, None]

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        """Going down a column, each element is a share tanh(u) of the length that the earlier ones have left."""
        lanes, size, _ = shape
        i, j = np.triu_indices(size, 1)
        leaves, nodes = graph.leaves(lanes * i.size).reshape(lanes, i.size), np.zeros(shape, np.int32)
        u = Expr.of(graph, leaves)
        log_slopes = 2 * (LOG_2 + u - softplus(2 * u))  # of tanh
        nodes[:, j, i] = log_slopes.nodes(graph)
        log_lengths = 0.5 * _left_after(Expr.of(graph, nodes.copy())).swapaxes(1, 2)
        nodes[:] = graph.constants(np.eye(size))
        nodes[:, i, j] = tanh(u).nodes(graph)

        def free(value: Expr) -> Expr:
            shares = value[:, i, j] / sqrt(1 - _left_after(square(value).swapaxes(1, 2))[:, j, i])
            return 0.5 * (log1p(shares) - log1p(-shares))

        value, jacobian = Expr.of(graph, nodes) * exp(log_lengths), (log_slopes + log_lengths[:, i, j]).sum()
        return Coordinates("correlations", leaves, value, jacobian, free)

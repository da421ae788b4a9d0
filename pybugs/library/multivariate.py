"""The distributions of vectors and matrices."""

# mypy: disable-error-code="override"

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import (
    Expr,
    Graph,
    concatenate,
    exp,
    hold,
    log,
    log1mexp,
    logsumexp,
    maximum,
    minimum,
    require,
    sqrt,
    square,
    stack,
    where,
)
from pybugs.library import large
from pybugs.library.continuous import SHAPE_AT_ZERO, SMALLEST
from pybugs.library.distribution import (
    COUNT,
    MATRIX,
    NON_NEGATIVE,
    POSITIVE,
    POSITIVES,
    VECTOR,
    WEIGHTS,
    Coordinates,
    Distribution,
    Mask,
    Values,
)
from pybugs.library.draws import Random
from pybugs.library.function import describe_shape
from pybugs.library.matrices import (
    cholesky,
    diagonal,
    gram,
    inverse,
    inverted,
    is_symmetric,
    logdet,
    mirrored,
    pattern,
    product,
    scaled_root,
    solve_transposed,
)
from pybugs.library.registry import register
from pybugs.library.scatter import scatter
from pybugs.library.special import LOG_2, LOG_PI, LOG_ROOT_2PI, lgamma, log1p, log_choose
from pybugs.library.totals import declare_simplex, running_totals, total
from pybugs.library.vectors import ranks
from pybugs.library.whitening import regression_form, whitened

MOST_PRODUCTS = 10_000  # of residuals, in rows of data that keep a term each
ROUNDED_SHARES = 0.02  # how far from 1 observed shares may add up, having been rounded


class Multivariate(Distribution):
    """All the axes of the value and the parameters have one length."""

    ndim = 1

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        if len(shape) != self.ndim or len(set(shape)) != 1:
            wanted = "a vector, such as x[1:K]" if self.ndim == 1 else "a square matrix, such as x[1:K, 1:K]"
            raise ValueError(f"{self.name} describes {wanted}, not {describe_shape(shape)}")
        for (name, domain), given in zip(self.parameters.items(), shapes, strict=True):
            if given != (needed := shape[:1] * domain.ndim):
                raise ValueError(
                    f"for {describe_shape(shape)}, the argument {name} of {self.name} must be "
                    f"{describe_shape(needed)}, not {describe_shape(given)}"
                )


def by_pattern(margin: Callable[..., Expr], x: Expr, seen: Mask, *parameters: Expr) -> Expr:
    """Call `margin(kept, x, *parameters)` on each set of lanes that have the same elements seen."""
    patterns, keys = np.unique(seen, axis=0, return_inverse=True)
    keys, margins = keys.reshape(-1), []
    for key, pattern_seen in enumerate(patterns):
        own = (p if p.shape[0] == 1 else p[keys == key] for p in (x, *parameters))
        margins.append(margin(np.flatnonzero(pattern_seen), *own))
    return concatenate(margins)[np.argsort(np.argsort(keys, kind="stable"))]


class Elliptical(Multivariate):
    """Any of its elements have a distribution of the same kind."""

    located = True

    def deviation(self, mu: Expr, precision: Expr, *_: Expr) -> Values:
        return np.asarray(np.abs(diagonal(precision).known()).max(1) ** -0.5)

    def restricted(self, kept: NDArray[np.intp], *parameters: Expr) -> tuple[Expr, ...]:
        """The parameters of those elements. Unless a subclass differs, they begin with a mean and a precision."""
        mu, precision, *rest = parameters
        return mu[:, kept], inverse(inverse(precision)[:, kept[:, None], kept]), *rest

    def log_margin(self, x: Expr, seen: Mask, *parameters: Expr) -> Expr:
        def margin(kept: NDArray[np.intp], x: Expr, *own: Expr) -> Expr:
            return self.log_density(x[:, kept], *self.restricted(kept, *own))

        return by_pattern(margin, x, seen, *parameters)


def matrix_conditions(name: str, matrix: Expr) -> list[tuple[str, Expr]]:
    """An unknown matrix that is not positive definite makes the density NaN, so it needs no test of its own."""
    conditions = [(f"{name} must be symmetric", is_symmetric(matrix))]
    if matrix.is_constant:
        conditions.append((f"{name} must be positive definite", logdet(mirrored(matrix)) > -math.inf))
    return conditions


def quadratic_terms(matrix: Expr, r: Expr) -> Expr:
    """The terms of r' matrix r."""
    i, j = np.nonzero(np.tril(pattern(matrix), -1))
    products = concatenate([square(r), r[:, i] * r[:, j]])
    return concatenate([diagonal(matrix), matrix[:, i, j]]) * products * np.repeat([1.0, 2.0], [r.shape[1], i.size])


class Gaussian(Elliptical):
    """Its parameters are a mean and a matrix."""

    pools = True

    def precision(self, matrix: Expr) -> tuple[Expr, Expr]:
        """With the log of its determinant."""
        raise NotImplementedError

    def _from_terms(self, x: Expr, mu: Expr, matrix: Expr) -> Expr:
        precision, log_det = self.precision(matrix)
        return 0.5 * log_det + (-0.5 * quadratic_terms(precision, x - mu)).sum() - x.shape[1] * LOG_ROOT_2PI

    def _are_many(self, x: Expr, matrix: Expr) -> bool:
        """Whether the lanes are data with one matrix, and too many for a node for each product of residuals."""
        shared = x.is_constant and x.shape[0] > 1 and matrix.shape[0] == 1
        return shared and x.shape[0] * int(pattern(matrix).sum()) > MOST_PRODUCTS and bool(np.isfinite(x.offset).all())

    def log_density(self, x: Expr, mu: Expr, matrix: Expr) -> Expr:
        if not (x.shape[1] > large.MOST_ROWS and self._are_many(x, matrix)):
            return self._from_terms(x, mu, matrix)
        (precision, log_det), r = self.precision(matrix), x - mu
        return 0.5 * (log_det - (r * product(r[None], mirrored(precision))[0]).sum()) - x.shape[1] * LOG_ROOT_2PI

    def log_factors(self, x: Expr, mu: Expr, matrix: Expr) -> Expr:
        """Many rows of data are pooled into the first lane."""
        varies = not (mu.is_constant and matrix.is_constant)
        if not (varies and self._are_many(x, matrix) and (found := scatter(x.offset, mu))):
            return self._from_terms(x, mu, matrix) if varies else self.log_density(x, mu, matrix)
        (spread, rows), (precision, log_det), (lanes, d) = found, self.precision(matrix), x.shape
        i, j = np.nonzero(np.tril(pattern(precision)))
        squares = (precision[0, i, j] * (spread[i, j] * np.where(i == j, 1.0, 2.0))).sum()
        if rows.size:
            squares = squares + quadratic_terms(precision, rows).sum().sum()
        return (lanes * (0.5 * log_det - d * LOG_ROOT_2PI) - 0.5 * squares) * (np.arange(lanes) == 0)


@register
class MultivariateNormal(Gaussian):
    """(2 pi)^(-d / 2) det(T)^(1 / 2) exp(-(x - mu)' T (x - mu) / 2); T is the precision matrix."""

    name, parameters = "dmnorm", {"mu": VECTOR, "T": MATRIX}

    def conditions(self, mu: Expr, precision: Expr) -> list[tuple[str, Expr]]:
        return matrix_conditions("T", precision)

    def precision(self, matrix: Expr) -> tuple[Expr, Expr]:
        return matrix, logdet(mirrored(matrix))

    def restated(self, mu: Expr, precision: Expr) -> tuple[Distribution, tuple[Expr, ...]]:
        """The inverse of a nearly singular covariance matrix is often not positive definite, by rounding alone."""
        covariance = inverted(precision)
        return (self, (mu, precision)) if covariance is None else (NormalByCovariance(), (mu, covariance))

    def draw(self, rng: Random, mu: Expr, precision: Expr) -> Expr:
        return mu + solve_transposed(cholesky(precision), rng.normal())


@register
class NormalByCovariance(Gaussian):
    """dmnorm(mu, inverse(Sigma)); Sigma is the covariance matrix."""

    name, parameters = "dmnorm.vcov", {"mu": VECTOR, "Sigma": MATRIX}

    def conditions(self, mu: Expr, covariance: Expr) -> list[tuple[str, Expr]]:
        return matrix_conditions("Sigma", covariance)

    def precision(self, matrix: Expr) -> tuple[Expr, Expr]:
        return inverse(mirrored(matrix)), -logdet(mirrored(matrix))

    def _from_terms(self, x: Expr, mu: Expr, covariance: Expr) -> Expr:
        """Under a large matrix, as in a Gaussian process, data need only its factor and not its inverse."""
        found = scaled_root(mirrored(covariance)) if x.is_constant and x.shape[1] > large.MOST_ROWS else None
        if found is None or regression_form(x - mu) is None:
            return super()._from_terms(x, mu, covariance)
        scale, root = found
        squares = square(whitened(root, x - mu)) * (-0.5 / scale[:, None])
        return squares.sum() - root.log_diagonal.sum() - root.size * (0.5 * log(scale) + LOG_ROOT_2PI)

    def deviation(self, mu: Expr, covariance: Expr) -> Values:
        return np.asarray(np.sqrt(np.abs(diagonal(covariance).known()).min(1)))

    def restricted(self, kept: NDArray[np.intp], mu: Expr, covariance: Expr) -> tuple[Expr, ...]:
        return mu[:, kept], covariance[:, kept[:, None], kept]

    def draw(self, rng: Random, mu: Expr, covariance: Expr) -> Expr:
        return mu + (cholesky(covariance) * rng.normal()[:, None]).sum()


@register
class MultivariateT(Elliptical):
    """Proportional to det(T)^(1 / 2) (1 + (x - mu)' T (x - mu) / k)^(-(k + d) / 2), in d dimensions."""

    name, parameters = "dmt", MultivariateNormal.parameters | {"k": POSITIVE}

    def conditions(self, mu: Expr, precision: Expr, k: Expr) -> list[tuple[str, Expr]]:
        return matrix_conditions("T", precision)

    def log_density(self, x: Expr, mu: Expr, precision: Expr, k: Expr) -> Expr:
        d = x.shape[1]
        constant = lgamma(0.5 * (k + d)) - lgamma(0.5 * k) - 0.5 * d * (log(k) + LOG_PI)
        spread = log1p(quadratic_terms(precision, x - mu).sum() / k)
        return constant + 0.5 * logdet(mirrored(precision)) - 0.5 * (k + d) * spread

    def draw(self, rng: Random, mu: Expr, precision: Expr, k: Expr) -> Expr:
        scale = sqrt(0.5 * k / rng.shaped(rng.shape[0]).gamma(0.5 * k))
        return mu + solve_transposed(cholesky(precision), rng.normal()) * scale[:, None]


def log_multigamma(a: Expr, d: int) -> Expr:
    return 0.25 * d * (d - 1) * LOG_PI + lgamma(a[:, None] - 0.5 * np.arange(d)).sum()


class PositiveDefinite(Multivariate):
    """The first parameter has a row, or an element, for each row of the value."""

    ndim = 2

    def support(self, *parameters: Expr) -> tuple[Expr, float]:
        return Expr(np.where(np.eye(parameters[0].shape[1]), 0.0, -math.inf)[None]), math.inf

    def valid(self, x: Expr) -> Expr | float:
        """The determinant's power may be 0, which would hide data that are not positive definite."""
        return require(is_symmetric(x) & (logdet(mirrored(x)) > -math.inf)) if x.is_constant else 0.0

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        lanes, d, _ = shape
        i, j = np.tril_indices(d)
        leaves = graph.leaves(lanes * i.size).reshape(lanes, i.size)
        u, nodes = Expr.of(graph, leaves), np.zeros(shape, np.int32)
        nodes[:, i, j] = where(i == j, exp(u), u).nodes(graph)
        lower = Expr.of(graph, nodes)

        def free(value: Expr) -> Expr:
            packed = cholesky(value)[:, i, j].broadcast_to((value.shape[0], i.size))
            return where(i == j, log(packed), packed)

        log_jacobian = (u[:, i == j] * (d + 1 - np.arange(d))).sum() + d * LOG_2
        value = hold(gram(lower))
        return Coordinates("precision", leaves, value, log_jacobian, free)


def wishart_factor(rng: Random, rate: Expr, half_df: Expr) -> Expr:
    """The lower Cholesky factor of a draw, by Bartlett's decomposition."""
    lanes, d, _ = rng.shape
    (i, j), nodes = np.tril_indices(d, -1), np.zeros(rng.shape, np.int32)
    nodes[:, i, j] = rng.shaped(lanes, i.size).normal().nodes(rng.graph)
    roots = sqrt(2 * rng.shaped(lanes, d).gamma(half_df[:, None] - 0.5 * np.arange(d)))
    nodes[:, np.arange(d), np.arange(d)] = roots.nodes(rng.graph)
    return product(cholesky(inverse(rate)), Expr.of(rng.graph, nodes)).rearranged(np.tril)


@register
class Wishart(PositiveDefinite):
    """Proportional to det(R)^(k / 2) det(x)^((k - d - 1) / 2) exp(-trace(R x) / 2). The mean is k inverse(R)."""

    name, parameters = "dwish", {"R": MATRIX, "k": POSITIVE}

    def conditions(self, rate: Expr, k: Expr) -> list[tuple[str, Expr]]:
        d = rate.shape[1]
        return [*matrix_conditions("R", rate), (f"k must be more than {d - 1}, for a {d} x {d} matrix", k > d - 1)]

    def log_density(self, x: Expr, rate: Expr, k: Expr) -> Expr:
        d = x.shape[1]
        i, j = np.tril_indices(d)
        trace = (rate[:, i, j] * x[:, i, j] * np.where(i == j, -0.5, -1.0)).sum()
        density = 0.5 * (k - d - 1) * logdet(mirrored(x)) + trace + 0.5 * k * (logdet(mirrored(rate)) - d * LOG_2)
        return density - log_multigamma(0.5 * k, d) + self.valid(x)

    def draw(self, rng: Random, rate: Expr, k: Expr) -> Expr:
        return gram(wishart_factor(rng, rate, 0.5 * k))


@register
class Dirichlet(Multivariate):
    """Proportional to prod(x^(alpha - 1)), for shares x that add to 1. A weight of 0 fixes its share at 0."""

    name, aliases, parameters = "ddirch", ("ddirich",), {"alpha": WEIGHTS}
    shapes_at_edges = SHAPE_AT_ZERO

    def conditions(self, alpha: Expr) -> list[tuple[str, Expr]]:
        return [("alpha must not be all zeros", alpha.sum() > 0)]

    def support(self, alpha: Expr) -> tuple[float, Expr]:
        return 0.0, Expr(alpha.known() != 0)

    def log_density(self, x: Expr, alpha: Expr) -> Expr:
        used = alpha.known() != 0
        shapes = where(used, alpha, 1.0)
        valid = require(abs(x.sum() - 1) < ROUNDED_SHARES) if x.is_constant else 0
        return ((shapes - 1) * log(x) - lgamma(shapes)).sum() + lgamma(alpha.sum()) + valid

    def impossible_advice(self, x: Values, alpha: Values) -> str | None:
        return f"The shares must add up to 1, and these add up to {x.sum():.10g}." if abs(x.sum() - 1) > 1e-8 else None

    def draw(self, rng: Random, alpha: Expr) -> Expr:
        used = alpha.known() != 0
        logs = where(used, rng.log_gamma(alpha), -math.inf)
        return where(used, exp(maximum(logs - logsumexp(logs)[:, None], math.log(SMALLEST))), 0.0)

    def structure(self, alpha: Expr) -> Mask:
        return np.asarray(alpha.known() == 0)

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        lanes, used = shape[0], np.flatnonzero(parameters[0].known()[0] != 0)
        leaves = graph.leaves(lanes * (used.size - 1)).reshape(lanes, used.size - 1)
        u = concatenate([Expr.of(graph, leaves), np.zeros((lanes, 1))])
        normaliser = hold(logsumexp(u))
        logs, nodes = u - normaliser[:, None], np.zeros(shape, np.int32)
        nodes[:, used] = exp(logs).nodes(graph)
        if used.size > 1:
            declare_simplex(graph, exp(logs))

        def free(value: Expr) -> Expr:
            return log(value[:, used[:-1]]) - log(value[:, used[-1:]])

        return Coordinates("simplex", leaves, Expr.of(graph, nodes), logs.sum(), free, normaliser)


@register
class Multinomial(Multivariate):
    """n! prod((p / sum(p))^x / x!), for counts x that add to n."""

    name, parameters, discrete = "dmulti", {"p": WEIGHTS, "n": NON_NEGATIVE}, True
    fractional_data = True

    def conditions(self, p: Expr, n: Expr) -> list[tuple[str, Expr]]:
        return [("p must not be all zeros", (total(p) > 0) | (n == 0))]

    def support(self, p: Expr, n: Expr) -> tuple[float, Expr]:
        return 0.0, n[:, None]

    def log_density(self, x: Expr, p: Expr, n: Expr) -> Expr:
        count = x.sum()
        adds_up = abs(count - n) < 1e-8 if count.is_constant else count == n
        return (x * log(p) - lgamma(x + 1)).sum() - n * log(total(p)) + lgamma(n + 1) + require(adds_up)

    def shared_total(self, p: Expr, n: Expr) -> tuple[Expr, Expr]:
        return p, n

    def log_margin(self, x: Expr, seen: Mask, p: Expr, n: Expr) -> Expr:
        """The missing categories are pooled into one."""
        counts = np.where(seen, x.known(), 0.0)
        pooled = concatenate([counts, (n - counts.sum(1))[:, None]])
        return self.log_density(pooled, concatenate([p * seen, (p * ~seen).sum()[:, None]]), n)

    def impossible_advice(self, x: Values, p: Values, n: Values) -> str | None:
        adds_up = not abs(x.sum() - n) > 1e-8
        return None if adds_up else f"The counts must add up to n, and these add up to {x.sum():.10g}."

    def draw(self, rng: Random, p: Expr, n: Expr) -> Expr:
        """Each count is a binomial share of what the earlier ones left."""
        chances = minimum(p / running_totals(p[:, ::-1])[:, ::-1], 1.0)
        rng, counts = rng.shaped(rng.shape[0]), []
        for k in range(p.shape[1] - 1):
            counts.append(rng.binomial(n, chances[:, k]))
            n = hold(n - counts[-1])
        return stack([*counts, n.broadcast_to(rng.shape)])


@register
class Sample(Multivariate):
    """x marks with 1 the n items that are drawn in turn, without replacement, with chances in proportion to p."""

    name, parameters, discrete = "dsample", {"p": POSITIVES, "n": COUNT}, True

    def conditions(self, p: Expr, n: Expr) -> list[tuple[str, Expr]]:
        return [("n must not exceed the length of p", n <= p.shape[1])]

    def support(self, p: Expr, n: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_density(self, x: Expr, p: Expr, n: Expr) -> Expr:
        """Give each item an exponential time. The marked come before the first of the rest, at time exp(y)."""
        size = p.shape[1]
        step, rest = 0.4 / math.sqrt(size + 1), (p * (1 - x)).sum()
        y = np.arange(-6 - 30 / (float(n.interval()[0].min().clip(0)) + 1), math.log(size + 40), step)
        in_time = log1mexp(-(p / rest[:, None])[:, None] * np.exp(y)[:, None])
        integral = logsumexp((x[:, None] * in_time).sum() + (y - np.exp(y))) + math.log(step)
        return where(n == size, 0.0, integral) + require(x.sum() == n)

    def draw(self, rng: Random, p: Expr, n: Expr) -> Expr:
        return ranks(rng.exponential() / p) <= n[:, None]

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        """The marks go to the n smallest of some numbers in (0, 1), so every sample takes up the same volume."""
        leaves, n = graph.leaves(math.prod(shape), 0.0, 1.0).reshape(shape), parameters[1]
        value, volumes = ranks(Expr.of(graph, leaves)) <= n[:, None], log_choose(shape[1], n).broadcast_to(shape[:1])
        return Coordinates("vector", leaves, value, volumes, lambda x: 0.75 - 0.5 * x)

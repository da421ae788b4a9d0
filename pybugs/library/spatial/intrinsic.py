"""Intrinsic conditional autoregressions: priors on the differences between neighbours."""

# mypy: disable-error-code="override"

import math
from functools import lru_cache

import numpy as np

from pybugs.algebra import Expr, Graph, log, square, where
from pybugs.library.add_ons import add_on
from pybugs.library.distribution import MATRIX, POSITIVE, REAL, VECTOR, Coordinates, Distribution, Mixture, everywhere
from pybugs.library.draws import Random
from pybugs.library.function import describe_shape
from pybugs.library.matrices import cholesky, logdet, mirrored, solve_transposed
from pybugs.library.multivariate import matrix_conditions
from pybugs.library.registry import register
from pybugs.library.spatial.adjacency import MOST_DENSE, Map, WholeMap, check_areas, define_on_maps, read_map, refuse
from pybugs.library.spatial.flows import spanning_tree, summing_to_zero
from pybugs.library.special import LOG_2, LOG_ROOT_2PI

LISTS = {"adj": VECTOR, "weights": VECTOR, "num": VECTOR}
NEGLIGIBLE = 2e-15  # an eigenvalue, relative to the largest


@lru_cache(maxsize=8)
def _rank(areas: Map) -> int:
    """The number of directions that the prior restrains. Only negative weights can free more than the levels."""
    if (areas.weights > 0).all():
        return areas.linked.size - spanning_tree(areas).components
    values = areas.eigenvalues(areas.totals(areas.weights), -areas.weights)
    refuse(
        "the negative weights are too large to give a distribution",
        (areas.weights < 0) & (values[0] < -math.sqrt(NEGLIGIBLE) * values[-1]),
        "areas {} and {} have {}",
        *(areas.second + 1, areas.first + 1, areas.weights),
        advice="The weighted sum of squared differences between neighbours must never be negative.",
    )
    return int((values > NEGLIGIBLE * values[-1]).sum())


def _differences(areas: Map, x: Expr) -> Expr:
    return x[..., areas.first] - x[..., areas.second]


def _standard_draw(rng: Random, areas: Map) -> Expr:
    """With a precision of 1, along the last axis."""
    laplacian = areas.matrix(areas.totals(areas.weights), -areas.weights)
    values, vectors = np.linalg.eigh(laplacian[np.ix_(areas.linked, areas.linked)])
    root = np.zeros((areas.size, values.size - 1))
    root[areas.linked] = (vectors[:, 1:] - vectors[:, 1:].mean(0)) / np.sqrt(values[1:])
    return (rng.shaped(*rng.shape[:-1], 1, root.shape[1]).normal() * root).sum()


class Intrinsic(Distribution):
    """The effects of areas with neighbours add to zero, and those of islands are zero."""

    ndim, parameters, fixed = 1, LISTS | {"tau": POSITIVE}, tuple(LISTS)

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        check_areas(self.name, shape[-1], shapes[2])

    def given(self, *parameters: Expr) -> Distribution:
        areas = read_map(*parameters[:3])
        proper = _rank(areas) == areas.linked.size - 1
        return self.varied(proper=proper, too_large_to_draw=areas.size > MOST_DENSE)

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates | None:
        return summing_to_zero(graph, read_map(*parameters[:3]), shape)


def _normal_density(areas: Map, rank: Expr | int, x: Expr, tau: Expr) -> Expr:
    terms = tau[:, None] * square(_differences(areas, x)) * (-0.5 * areas.weights)
    return rank * (0.5 * log(tau) - LOG_ROOT_2PI) + terms.sum()


@register
class IntrinsicNormal(Intrinsic):
    """Proportional to tau^(r / 2) exp(-tau sum(weights (x[i] - x[j])^2) / 2) over pairs of neighbours; sum(x) = 0."""

    name = "car.normal"

    def log_density(self, x: Expr, adj: Expr, weights: Expr, num: Expr, tau: Expr) -> Expr:
        areas = read_map(adj, weights, num)
        return _normal_density(areas, _rank(areas), x, tau)

    def draw(self, rng: Random, adj: Expr, weights: Expr, num: Expr, tau: Expr) -> Expr:
        return _standard_draw(rng, read_map(adj, weights, num)) * (tau**-0.5)[:, None]


@lru_cache(maxsize=8)
def _with_islands(areas: Map) -> Map:
    return WholeMap(areas.size, areas.first, areas.second, areas.weights)


def _pieces(areas: Map) -> int:
    return spanning_tree(_with_islands(areas)).components


@add_on
class NimbleIntrinsicNormal(Intrinsic):
    """car.normal with r = length(x) - c, and with flat priors on islands. sum(x) = 0 only if zero_mean is 1.
    Without c, or if it is -1, it is the number of pieces in the map."""

    name, parameters = "dcar_normal", Intrinsic.parameters | {"c": REAL, "zero_mean": REAL}
    fixed = (*LISTS, "c", "zero_mean")

    def _power(self, areas: Map, c: Expr) -> Expr:
        return areas.size - where(c == -1, _pieces(areas), c)

    def check_sizes(self, shape: tuple[int, ...], *parameters: Expr) -> None:
        c, zero_mean = (x.offset for x in parameters[4:])
        if ((c < -1) | (c >= shape[0]) | (c != np.floor(c))).any():
            raise ValueError(f"c in dcar_normal must be a whole number from 0 to {shape[0] - 1}")
        if zero_mean[0] not in (0, 1) or (zero_mean != zero_mean[0]).any():
            raise ValueError("zero_mean in dcar_normal must be 0 or 1, and the same for all nodes of a statement")

    def given(self, *parameters: Expr) -> Distribution:
        areas, (c, zero_mean) = read_map(*parameters[:3]), parameters[4:]
        restrained = _rank(areas) == areas.size - 1 and everywhere(self._power(areas, c) == areas.size - 1)
        return self.varied(proper=restrained and everywhere(zero_mean), too_large_to_draw=areas.size > MOST_DENSE)

    def log_density(self, x: Expr, adj: Expr, weights: Expr, num: Expr, tau: Expr, c: Expr, zero_mean: Expr) -> Expr:
        areas = read_map(adj, weights, num)
        return _normal_density(areas, self._power(areas, c), x, tau)

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        return IntrinsicNormal().draw(rng, *parameters[:4])

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates | None:
        areas = _with_islands(read_map(*parameters[:3]))
        return summing_to_zero(graph, areas, shape) if everywhere(parameters[5]) else None


@register
class IntrinsicLaplace(Intrinsic):
    """Proportional to tau^r exp(-tau sum(weights abs(x[i] - x[j]))) over pairs of neighbours; sum(x) = 0."""

    name = "car.l1"

    def given(self, *parameters: Expr) -> Distribution:
        areas = read_map(*parameters[:3])
        pairs = "areas {} and {} have {}", areas.second + 1, areas.first + 1, areas.weights
        advice = "For a second-order random walk, use car.normal."
        refuse("the weights of car.l1 cannot be negative", areas.weights < 0, *pairs, advice=advice)
        return super().given(*parameters)

    def log_density(self, x: Expr, adj: Expr, weights: Expr, num: Expr, tau: Expr) -> Expr:
        areas = read_map(adj, weights, num)
        terms = tau[:, None] * abs(_differences(areas, x)) * -areas.weights
        return _rank(areas) * (log(tau) - LOG_2) + terms.sum()

    def as_mixture(self, *parameters: Expr) -> Mixture:
        pairs = read_map(*parameters[:3]).weights.size
        return Mixture(pairs, Expr([0.5]), LaplaceGivenVariances(), lambda variances: (*parameters, variances))


class LaplaceGivenVariances(Distribution):
    """car.l1 made Gaussian, by a variance for each pair of neighbours that is a priori dgamma(0.5, 0.5).

    The mean of exp(-d^2 / 2v) over such a v is exp(-abs(d)).
    """

    name, ndim, parameters = IntrinsicLaplace.name, 1, IntrinsicLaplace.parameters | {"variances": VECTOR}

    def log_density(self, x: Expr, adj: Expr, weights: Expr, num: Expr, tau: Expr, variances: Expr) -> Expr:
        areas = read_map(adj, weights, num)
        terms = (square(tau)[:, None] / variances) * square(_differences(areas, x)) * (-0.5 * areas.weights**2)
        return _rank(areas) * (log(tau) - LOG_2) + terms.sum()


@register
class MultivariateIntrinsic(Intrinsic):
    """car.normal for x[variable, area], with the precision matrix omega between variables. Each row adds to 0."""

    name, parameters, ndim = "mv.car", LISTS | {"omega": MATRIX}, 2

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        if shape[:1] == shapes[2] != shape[1:]:
            raise ValueError("mv.car needs a row for each variable and a column for each area\nSwap the subscripts.")
        super().check_shapes(shape, *shapes)
        if shapes[3] != (needed := shape[:1] * 2):
            raise ValueError(f"omega in mv.car must be {describe_shape(needed)}, not {describe_shape(shapes[3])}")

    def conditions(self, adj: Expr, weights: Expr, num: Expr, omega: Expr) -> list[tuple[str, Expr]]:
        return matrix_conditions("omega", omega)

    def log_density(self, x: Expr, adj: Expr, weights: Expr, num: Expr, omega: Expr) -> Expr:
        areas = read_map(adj, weights, num)
        d, (i, j) = _differences(areas, x), np.tril_indices(x.shape[1])
        terms = omega[:, i, j, None] * (d[:, i] * d[:, j]) * np.outer(np.where(i == j, -0.5, -1.0), areas.weights)
        normaliser = 0.5 * logdet(mirrored(omega)) - x.shape[1] * LOG_ROOT_2PI
        return _rank(areas) * normaliser + terms.reshape(terms.shape[0], -1).sum()

    def draw(self, rng: Random, adj: Expr, weights: Expr, num: Expr, omega: Expr) -> Expr:
        independent = _standard_draw(rng, read_map(adj, weights, num))
        return solve_transposed(cholesky(omega)[:, None], independent.swapaxes(1, 2)).swapaxes(1, 2)


def _count_pieces(adj: Expr, num: Expr) -> int:
    return _pieces(read_map(adj, Expr(np.ones(adj.shape)), num))


define_on_maps("CAR_calcNumIslands", "adj num", _count_pieces, "the number of pieces in a map, counting islands")

"""The proper conditional autoregression, and the limits on its dependence parameter."""

# mypy: disable-error-code="override"

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, log, square, where
from pybugs.library.distribution import POSITIVE, REAL, VECTOR, Distribution, Mask
from pybugs.library.draws import Random
from pybugs.library.matrices import inverse, logdet
from pybugs.library.multivariate import by_pattern, quadratic_terms
from pybugs.library.registry import register
from pybugs.library.spatial.adjacency import MOST_DENSE, Array, Map, check_areas, define_on_maps, read_map
from pybugs.library.spatial.spectrum import Spectrum, spectrum
from pybugs.library.special import LOG_ROOT_2PI


def _symmetric_weights(areas: Map, variances: Array) -> Array:
    """Those of M^(-1/2) C M^(1/2), which has the eigenvalues of C."""
    return areas.weights * np.sqrt(variances[areas.first] * variances[areas.second])


@lru_cache(maxsize=8)
def _spectrum(areas: Map, variances: bytes) -> Spectrum:
    return spectrum(areas, _symmetric_weights(areas, np.frombuffer(variances)))


def _spectrum_of(weights: Expr, adj: Expr, num: Expr, variances: Expr) -> Spectrum:
    return _spectrum(read_map(adj, weights, num, variances), variances.offset[0].tobytes())


@register
class ProperNormal(Distribution):
    """Normal with mean mu and covariance inverse(I - gamma C) diag(M) / tau, where C is listed as adj is."""

    name, aliases, ndim, fixed = "car.proper", ("dcar_proper",), 1, ("C", "adj", "num", "M")
    parameters = dict.fromkeys(("mu", *fixed), VECTOR) | {"tau": POSITIVE, "gamma": REAL}

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        check_areas(self.name, shape[0], shapes[3])
        if shapes[0] != shape:
            raise ValueError(f"mu has {shapes[0][0]} values, but there are {shape[0]} areas")

    def given(self, mu: Expr, weights: Expr, adj: Expr, num: Expr, variances: Expr, *_: Expr) -> Distribution:
        return self.varied(too_large_to_draw=read_map(adj, weights, num, variances).size > MOST_DENSE)

    def conditions(self, *parameters: Expr) -> list[tuple[str, Expr]]:
        (lowest, highest), gamma = _bounds(*parameters[1:5]), parameters[6]
        rule = f"gamma must be between {lowest:.6g} and {highest:.6g}, which min.bound and max.bound give"
        return [(rule, (gamma > lowest) & (gamma < highest))]

    def log_density(
        self, x: Expr, mu: Expr, weights: Expr, adj: Expr, num: Expr, variances: Expr, tau: Expr, gamma: Expr
    ) -> Expr:
        areas, r = read_map(adj, weights, num, variances), x - mu
        own = tau[:, None] * square(r) * (-0.5 / variances.offset[0])
        shared = (tau * gamma)[:, None] * (r[:, areas.first] * r[:, areas.second]) * areas.weights
        values, counts = _spectrum_of(weights, adj, num, variances)
        log_det = (log(1 - gamma[:, None] * values) * counts).sum() - log(variances).sum()
        return areas.size * (0.5 * log(tau) - LOG_ROOT_2PI) + 0.5 * log_det + own.sum() + shared.sum()

    def log_margin(self, x: Expr, seen: Mask, *parameters: Expr) -> Expr:
        return by_pattern(self._margin, x, seen, *parameters)

    def _margin(self, kept: NDArray[np.intp], x: Expr, *parameters: Expr) -> Expr:
        """The density with the missing elements at their prior means, times the Gaussian integral about those."""
        mu, weights, adj, num, variances, tau, gamma = parameters
        areas, seen = read_map(adj, weights, num, variances), np.isin(np.arange(x.shape[1]), kept)
        if seen.all():
            return self.log_density(x, *parameters)
        neighbours = areas.matrix(np.zeros(areas.size), areas.weights)[~seen]
        precision = np.diag(1 / variances.offset[0, ~seen]) - gamma[:, None, None] * neighbours[:, ~seen]
        pull = gamma[:, None] * ((x - mu)[:, None, kept] * neighbours[:, seen]).sum()
        integral = 0.5 * (tau * quadratic_terms(inverse(precision), pull).sum() - logdet(precision))
        scale = (~seen).sum() * (LOG_ROOT_2PI - 0.5 * log(tau))
        return self.log_density(where(seen, x, mu), *parameters) + integral + scale

    def draw(
        self, rng: Random, mu: Expr, weights: Expr, adj: Expr, num: Expr, variances: Expr, tau: Expr, gamma: Expr
    ) -> Expr:
        areas, scales = read_map(adj, weights, num, variances), variances.offset[0]
        values, vectors = np.linalg.eigh(areas.matrix(np.zeros(areas.size), _symmetric_weights(areas, scales)))
        modes = rng.normal() * (tau[:, None] * (1 - gamma[:, None] * values)) ** -0.5
        return mu + (modes[:, None] * (np.sqrt(scales)[:, None] * vectors)).sum()


def _bounds(*lists: Expr) -> Array:
    return 1 / _spectrum_of(*lists).values[[0, -1]]


_LISTS = "C adj num M"
define_on_maps("min.bound carMinBound", _LISTS, lambda *x: _bounds(*x)[0], "the lower limit of gamma in car.proper")
define_on_maps("max.bound carMaxBound", _LISTS, lambda *x: _bounds(*x)[1], "the upper limit of gamma in car.proper")
define_on_maps("carBounds", _LISTS, _bounds, "min.bound and max.bound, as a vector")

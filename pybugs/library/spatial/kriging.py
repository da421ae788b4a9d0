"""Gaussian fields at points in the plane, and their prediction at other points."""

# mypy: disable-error-code="override"

import math

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, concatenate, exp, log, maximum, minimum, sqrt, square
from pybugs.library.continuous import Normal
from pybugs.library.distribution import POSITIVE, REAL, VECTOR, Distribution, Domain
from pybugs.library.draws import Random
from pybugs.library.elementwise import arccos
from pybugs.library.matrices import cholesky, inverse
from pybugs.library.multivariate import Elliptical, Multivariate, quadratic_terms
from pybugs.library.registry import register
from pybugs.library.spatial.adjacency import Array, refuse
from pybugs.library.special import LOG_ROOT_2PI
from pybugs.library.whitening import Lower, regression_form, root_of, whitened

SITES = {"mu": VECTOR, "x": VECTOR, "y": VECTOR}
NUGGET = 1e-10  # of the variance, added at predicted points so that they may coincide with others
NORMAL = Normal()


def _points(x: Expr, y: Expr) -> Array:
    """As complex numbers, whose differences give distances."""
    return x.offset + 1j * y.offset


def _log_density(log_diagonal: Expr, tau: Expr, terms: Expr) -> Expr:
    """For the covariance L L' / tau, given the logs of L's diagonal and the terms of the quadratic form."""
    normaliser = log_diagonal.shape[1] * (0.5 * log(tau) - LOG_ROOT_2PI) - log_diagonal.sum()
    return normaliser - 0.5 * (tau[:, None] * terms).sum()


def _draw(rng: Random, mu: Expr, lower: Expr, tau: Expr) -> Expr:
    return mu + (lower * rng.normal()[:, None]).sum() / sqrt(tau)[:, None]


class Field(Elliptical):
    """Normal with variance 1 / tau, and a correlation that depends on distance."""

    fixed, located = ("x", "y"), False

    def correlation(self, distance: Array, *shape: Expr) -> Expr:
        """Distances are (lanes, pairs), and each parameter (lanes, 1)."""
        raise NotImplementedError

    def between(self, a: Array, b: Array, *shape: Expr) -> Expr:
        """The correlations of points a (lanes, m) with points b (lanes, n), as (lanes, m, n)."""
        distances = abs(a[:, :, None] - b[:, None])
        flat = self.correlation(distances.reshape(len(distances), -1), *(x[:, None] for x in shape))
        return flat.reshape(-1, *distances.shape[1:])

    def restricted(self, kept: NDArray[np.intp], *parameters: Expr) -> tuple[Expr, ...]:
        return tuple(x[:, kept] if x.ndim > 1 else x for x in parameters)

    def given(self, mu: Expr, x: Expr, y: Expr, *_: Expr) -> Distribution:
        points = _points(x, y)[0]
        firsts, which = np.unique(points, return_index=True, return_inverse=True)[1:]
        own = np.arange(points.size)
        refuse(
            f"the points of {self.name} must all differ",
            firsts[which] != own,
            "points {} and {} are both at ({}, {})",
            *(firsts[which] + 1, own + 1, points.real, points.imag),
            advice="Give the field one value for each place, and let repeated measurements have errors about it.",
        )
        return self

    def log_density(self, value: Expr, mu: Expr, x: Expr, y: Expr, tau: Expr, *shape: Expr) -> Expr:
        matrix, r = self.between(_points(x, y), _points(x, y), *shape), value - mu
        root = root_of(matrix)
        # Whitening is cheaper, but a field that is itself unknown must show its precision matrix to the samplers.
        terms = square(whitened(root, r)) if regression_form(r) else quadratic_terms(inverse(matrix), r)
        return _log_density(root.log_diagonal, tau, terms)

    def draw(self, rng: Random, mu: Expr, x: Expr, y: Expr, tau: Expr, *shape: Expr) -> Expr:
        return _draw(rng, mu, cholesky(self.between(_points(x, y), _points(x, y), *shape)), tau)


@register
class PoweredExponential(Field):
    """Normal with mean mu, variance 1 / tau, and correlation exp(-(phi d)^kappa) between points a distance d apart."""

    name = "spatial.exp"
    parameters = SITES | {
        "tau": POSITIVE,
        "phi": POSITIVE,
        "kappa": Domain("above 0 and at most 2", lambda kappa: (kappa > 0) & (kappa <= 2)),
    }

    def correlation(self, distance: Array, phi: Expr, kappa: Expr) -> Expr:
        apart = distance > 0
        return exp(-exp(kappa * log(phi) + kappa * np.log(np.where(apart, distance, 1.0))) * apart)


@register
class Disc(Field):
    """Normal with mean mu and variance 1 / tau. The correlation is the overlap of two discs of diameter alpha."""

    name, parameters = "spatial.disc", SITES | {"tau": POSITIVE, "alpha": POSITIVE}

    def correlation(self, distance: Array, alpha: Expr) -> Expr:
        ratio = minimum(distance / alpha, 1.0)
        return (arccos(ratio) - ratio * sqrt(1 - square(ratio))) / (math.pi / 2)


class Prediction(Distribution):
    """Its arguments are followed by those of `source`, the distribution of the field S."""

    fixed, continues = ("x", "y"), "S"
    source: Field

    def continuing(self, source: Distribution) -> Distribution:
        if not isinstance(source, Field):
            raise ValueError(f"{self.name} continues a spatial.exp or spatial.disc node, not a {source.name} one")
        inherited = {f"{name} of S": domain for name, domain in source.parameters.items()}
        return self.varied(source=source, parameters=self.parameters | inherited)


@register
class JointPrediction(Prediction, Multivariate):
    """The spatial.exp or spatial.disc field S at further points (x, y) with means mu, jointly, given S."""

    name, parameters = "spatial.pred", SITES | {"S": VECTOR}

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        super().check_shapes(shape, *shapes[:3], shape)

    def _given_field(self, mu: Expr, x: Expr, y: Expr, field: Expr, *source: Expr) -> tuple[Expr, Expr, Expr]:
        """The mean, the factor and tau. The factor of all the points together holds the first two."""
        (field_mu, field_x, field_y, tau, *shape), n = source, field.shape[1]
        points = _points(concatenate([field_x, x]), concatenate([field_y, y]))
        nugget = np.diag(NUGGET * (np.arange(points.shape[1]) >= n))
        lower = cholesky(self.source.between(points, points, *shape) + nugget)
        mean = mu + (lower[:, n:, :n] * whitened(Lower(lower[:, :n, :n]), field - field_mu)[:, None]).sum()
        return mean, lower[:, n:, n:], tau

    def log_density(self, value: Expr, *parameters: Expr) -> Expr:
        mean, lower, tau = self._given_field(*parameters)
        root = Lower(lower)
        return _log_density(root.log_diagonal, tau, square(whitened(root, value - mean)))

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        return _draw(rng, *self._given_field(*parameters))


@register
class SitePrediction(Prediction):
    """The spatial.exp or spatial.disc field S at one further point (x, y) with mean mu, given S."""

    name, parameters = "spatial.unipred", dict.fromkeys(SITES, REAL) | {"S": VECTOR}

    def _given_field(self, mu: Expr, x: Expr, y: Expr, field: Expr, *source: Expr) -> tuple[Expr, Expr]:
        """The mean and precision."""
        field_mu, field_x, field_y, tau, *shape = source
        points = _points(field_x, field_y)
        root = root_of(self.source.between(points, points, *shape))
        loadings = root.solve(self.source.between(_points(x, y)[:, None], points, *shape))[:, 0]
        mean = mu + (loadings * whitened(root, field - field_mu)).sum()
        return mean, tau / maximum(1 - square(loadings).sum(), NUGGET)

    def log_density(self, value: Expr, *parameters: Expr) -> Expr:
        return NORMAL.log_density(value, *self._given_field(*parameters))

    def log_cdf(self, value: Expr, *parameters: Expr) -> Expr:
        return NORMAL.log_cdf(value, *self._given_field(*parameters))

    def log_survival(self, value: Expr, *parameters: Expr) -> Expr:
        return NORMAL.log_survival(value, *self._given_field(*parameters))

    def quantile(self, below: Expr, above: Expr, *parameters: Expr) -> Expr:
        return NORMAL.quantile(below, above, *self._given_field(*parameters))

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        return NORMAL.draw(rng, *self._given_field(*parameters))

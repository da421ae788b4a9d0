"""The distributions of extreme values."""

# mypy: disable-error-code="override"

import math

from pybugs.algebra import Expr, exp, log, where
from pybugs.library.distribution import POSITIVE, REAL, Distribution, Typical
from pybugs.library.registry import register
from pybugs.library.special import expm1, log1p


@register
class Pareto(Distribution):
    """alpha c^alpha x^-(alpha + 1), for x > c."""

    name, aliases, parameters = "dpar", ("dpar1",), {"alpha": POSITIVE, "c": POSITIVE}

    def support(self, alpha: Expr, c: Expr) -> tuple[Expr, float]:
        return c, math.inf

    def log_density(self, x: Expr, alpha: Expr, c: Expr) -> Expr:
        return log(alpha) + alpha * log(c) - (alpha + 1) * log(x)

    def log_survival(self, x: Expr, alpha: Expr, c: Expr) -> Expr:
        return alpha * (log(c) - log(x))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, c: Expr) -> Expr:
        return c * exp(-above / alpha)

    def typical(self, alpha: Expr, c: Expr) -> Typical:
        return Typical(None, math.inf)


def _unbent(x: Expr, mu: Expr, sigma: Expr, eta: Expr) -> Expr:
    """log(1 + eta z) / eta for z = (x - mu) / sigma, and its limit at eta = 0."""
    z = (x - mu) / sigma
    return where(eta == 0, z, log1p(eta * z) / eta)


def _bent(y: Expr, mu: Expr, sigma: Expr, eta: Expr) -> Expr:
    return mu + sigma * where(eta == 0, y, expm1(eta * y) / eta)


@register
class ExtremeValue(Distribution):
    """Generalised extreme value: P(X <= x) = exp(-(1 + eta (x - mu) / sigma)^(-1 / eta))."""

    name, parameters = "dgev", {"mu": REAL, "sigma": POSITIVE, "eta": REAL}

    def support(self, mu: Expr, sigma: Expr, eta: Expr) -> tuple[Expr, Expr]:
        return where(eta > 0, mu - sigma / eta, -math.inf), where(eta < 0, mu - sigma / eta, math.inf)

    def log_density(self, x: Expr, mu: Expr, sigma: Expr, eta: Expr) -> Expr:
        y = _unbent(x, mu, sigma, eta)
        return -log(sigma) - (1 + eta) * y - exp(-y)

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return -exp(-_unbent(x, *parameters))

    def quantile(self, below: Expr, above: Expr, *parameters: Expr) -> Expr:
        return _bent(-log(-below), *parameters)


@register
class GeneralisedPareto(Distribution):
    """Generalised Pareto: P(X > x) = (1 + eta (x - mu) / sigma)^(-1 / eta), for x > mu."""

    name, parameters = "dgpar", ExtremeValue.parameters

    def support(self, mu: Expr, sigma: Expr, eta: Expr) -> tuple[Expr, Expr]:
        return mu, where(eta < 0, mu - sigma / eta, math.inf)

    def log_density(self, x: Expr, mu: Expr, sigma: Expr, eta: Expr) -> Expr:
        return -log(sigma) - (1 + eta) * _unbent(x, mu, sigma, eta)

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return -_unbent(x, *parameters)

    def quantile(self, below: Expr, above: Expr, *parameters: Expr) -> Expr:
        return _bent(-above, *parameters)

"""The heavy-tailed priors of runjags's module: the Pareto family and the half-Cauchy."""

# mypy: disable-error-code="override"

import math

from pybugs.algebra import Expr, exp, log, log1mexp, softplus, square, where
from pybugs.library.add_ons import add_on
from pybugs.library.continuous import Positive, SpecialCase
from pybugs.library.distribution import POSITIVE, REAL, Distribution, Typical
from pybugs.library.elementwise import arctan, tan
from pybugs.library.extremes import GeneralisedPareto
from pybugs.library.special import log1p


@add_on
class ParetoIV(Distribution):
    """Pareto type IV: P(X > x) = (1 + ((x - mu) / sigma)^(1 / gamma))^-alpha, for x > mu."""

    name, parameters = "dpar4", {"alpha": POSITIVE, "sigma": POSITIVE, "mu": REAL, "gamma": POSITIVE}

    def support(self, alpha: Expr, sigma: Expr, mu: Expr, gamma: Expr) -> tuple[Expr, float]:
        return mu, math.inf

    def log_density(self, x: Expr, alpha: Expr, sigma: Expr, mu: Expr, gamma: Expr) -> Expr:
        z = log(x - mu) - log(sigma)
        return log(alpha) - log(gamma) - log(sigma) + (1 / gamma - 1) * z - (alpha + 1) * softplus(z / gamma)

    def log_survival(self, x: Expr, alpha: Expr, sigma: Expr, mu: Expr, gamma: Expr) -> Expr:
        return -(alpha * softplus((log(x - mu) - log(sigma)) / gamma))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, sigma: Expr, mu: Expr, gamma: Expr) -> Expr:
        return mu + sigma * exp(gamma * (log1mexp(above / alpha) - above / alpha))

    def typical(self, alpha: Expr, sigma: Expr, mu: Expr, gamma: Expr) -> Typical:
        return Typical(mu + sigma * (1 + alpha) ** -gamma, 0.5)


@add_on
class ParetoIII(SpecialCase):
    """Pareto type III: dpar4(1, sigma, mu, gamma)."""

    name, parameters, general = "dpar3", {"sigma": POSITIVE, "mu": REAL, "gamma": POSITIVE}, ParetoIV()

    def widened(self, sigma: Expr, mu: Expr, gamma: Expr) -> tuple[Expr, ...]:
        return Expr(1), sigma, mu, gamma


@add_on
class ParetoII(SpecialCase):
    """Pareto type II: dpar4(alpha, sigma, mu, 1)."""

    name, parameters, general = "dpar2", {"alpha": POSITIVE, "sigma": POSITIVE, "mu": REAL}, ParetoIV()

    def widened(self, alpha: Expr, sigma: Expr, mu: Expr) -> tuple[Expr, ...]:
        return alpha, sigma, mu, Expr(1)


@add_on
class Lomax(SpecialCase):
    """P(X > x) = (1 + x / sigma)^-alpha, for x > 0."""

    name, parameters, general = "dlomax", {"alpha": POSITIVE, "sigma": POSITIVE}, ParetoIV()

    def widened(self, alpha: Expr, sigma: Expr) -> tuple[Expr, ...]:
        return alpha, sigma, Expr(0), Expr(1)


@add_on
class DuMouchel(SpecialCase):
    """sigma / (x + sigma)^2, for x > 0: DuMouchel's prior for a standard deviation."""

    name, parameters, general = "dmouch", {"sigma": POSITIVE}, ParetoIV()

    def widened(self, sigma: Expr) -> tuple[Expr, ...]:
        return Expr(1), sigma, Expr(0), Expr(1)


@add_on
class GeneralisedParetoScaleFirst(SpecialCase):
    """dgpar(mu, sigma, xi), with the scale first."""

    name, parameters, general = "dgenpar", {"sigma": POSITIVE, "mu": REAL, "xi": REAL}, GeneralisedPareto()

    def widened(self, sigma: Expr, mu: Expr, xi: Expr) -> tuple[Expr, ...]:
        return mu, sigma, xi


@add_on
class HalfCauchy(Positive):
    """2 sigma / (pi (x^2 + sigma^2)), for x > 0; sigma is a scale."""

    name, parameters = "dhalfcauchy", {"sigma": POSITIVE}

    def log_density(self, x: Expr, sigma: Expr) -> Expr:
        return math.log(2 / math.pi) - log(sigma) - log1p(square(x / sigma))

    def log_cdf(self, x: Expr, sigma: Expr) -> Expr:
        return log(arctan(x / sigma) * (2 / math.pi))

    def log_survival(self, x: Expr, sigma: Expr) -> Expr:
        return self.log_cdf(sigma, x)

    def quantile(self, below: Expr, above: Expr, sigma: Expr) -> Expr:
        ratio = tan(0.5 * math.pi * exp(where(below < above, below, above)))
        return sigma * where(below < above, ratio, 1 / ratio)

    def typical(self, sigma: Expr) -> Typical:
        return Typical(sigma / (1 + 0.5 * sigma), 0.5)

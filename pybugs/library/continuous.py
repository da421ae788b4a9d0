"""The continuous scalar distributions of BUGS and JAGS."""

# mypy: disable-error-code="override"

import math

import numpy as np

from pybugs.algebra import Expr, exp, ilogit, log, log1mexp, maximum, minimum, softplus, sqrt, square, where
from pybugs.library.add_ons import add_on
from pybugs.library.distribution import POSITIVE, REAL, Distribution, Mixture, Typical, Values, clip, known_or
from pybugs.library.draws import Random
from pybugs.library.incomplete import beta_quantile, beta_tail, gamma_quantile, gamma_tail
from pybugs.library.registry import register
from pybugs.library.special import (
    LOG_2,
    LOG_PI,
    LOG_ROOT_2PI,
    lgamma,
    log1p,
    log_beta,
    log_phi,
    logit,
    normal_quantile,
)

SMALLEST = 1e-300  # draws that underflow are kept here, inside the open support
SHAPE_AT_ZERO = {0: 0}


class Positive(Distribution):
    def support(self, *parameters: Expr) -> tuple[float, float]:
        return 0.0, math.inf


@register
class Flat(Distribution):
    """Constant on the whole line. It is improper, so data must inform the node."""

    name, parameters, proper = "dflat", {}, False
    stays_linear = True

    def log_density(self, x: Expr) -> Expr:
        return 0 * x


class Located(Distribution):
    """Its first parameters are a centre and a power of a scale."""

    located, scale_power = True, -2.0

    def deviation(self, mu: Expr, tau: Expr, *_: Expr) -> Values:
        return known_or(tau, 0) ** (1 / self.scale_power)


@add_on
class HalfFlat(Positive):
    """Constant for x > 0. It is improper, so data must inform the node."""

    name, parameters, proper = "dhalfflat", {}, False

    def log_density(self, x: Expr) -> Expr:
        return 0 * x


@register
class LogLikelihood(Distribution):
    """exp(lambda), whatever x is: it adds lambda to the log likelihood."""

    name, parameters, proper = "dloglik", {"lambda": REAL}, False
    ignores_value = True

    def log_density(self, x: Expr, value: Expr) -> Expr:
        return value + 0 * x


@register
class Uniform(Distribution):
    """1 / (b - a), for a < x < b."""

    name, parameters = "dunif", {"a": REAL, "b": REAL}
    limited_by_parameters = True

    def conditions(self, a: Expr, b: Expr) -> list[tuple[str, Expr]]:
        return [("a must be less than b", a < b)]

    def support(self, a: Expr, b: Expr) -> tuple[Expr, Expr]:
        return a, b

    def log_density(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return 0 * x - log(b - a)

    def log_cdf(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return log(x - a) - log(b - a)

    def log_survival(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return log(b - x) - log(b - a)

    def quantile(self, below: Expr, above: Expr, a: Expr, b: Expr) -> Expr:
        return a + (b - a) * exp(below)

    def draw(self, rng: Random, a: Expr, b: Expr) -> Expr:
        return a + (b - a) * rng.uniform()


@register
class Normal(Located):
    """sqrt(tau / (2 pi)) exp(-tau (x - mu)^2 / 2); tau is the precision, 1 / variance."""

    name, parameters = "dnorm", {"mu": REAL, "tau": POSITIVE}
    stays_linear = vague_at_zero = True

    def log_density(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return 0.5 * log(tau) - 0.5 * (tau * square(x - mu)) - LOG_ROOT_2PI

    def log_cdf(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return log_phi((x - mu) * sqrt(tau))

    def log_survival(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return log_phi((mu - x) * sqrt(tau))

    def quantile(self, below: Expr, above: Expr, mu: Expr, tau: Expr) -> Expr:
        return mu + normal_quantile(below, above) / sqrt(tau)

    def draw(self, rng: Random, mu: Expr, tau: Expr) -> Expr:
        return mu + rng.normal() / sqrt(tau)

    def draw_between(self, rng: Random, lower: Expr, upper: Expr, mu: Expr, tau: Expr) -> Expr:
        root = sqrt(tau)
        return clip(mu + rng.normal_between((lower - mu) * root, (upper - mu) * root) / root, lower, upper)


@register
class LogNormal(Located, Positive):
    """log(x) is dnorm(mu, tau)."""

    name, parameters, of_logs = "dlnorm", Normal.parameters, True
    vanishes_at_zero = True

    def log_density(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return Normal().log_density(log(x), mu, tau) - log(x)

    def log_cdf(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return Normal().log_cdf(log(x), mu, tau)

    def log_survival(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return Normal().log_survival(log(x), mu, tau)

    def quantile(self, below: Expr, above: Expr, mu: Expr, tau: Expr) -> Expr:
        return exp(Normal().quantile(below, above, mu, tau))

    def draw(self, rng: Random, mu: Expr, tau: Expr) -> Expr:
        return exp(Normal().draw(rng, mu, tau))


@register
class Logistic(Located):
    """tau exp(tau (x - mu)) / (1 + exp(tau (x - mu)))^2; tau is 1 / scale."""

    name, parameters, scale_power = "dlogis", Normal.parameters, -1.0

    def log_density(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        z = tau * (x - mu)
        return log(tau) + z - 2 * softplus(z)

    def log_cdf(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return -softplus(tau * (mu - x))

    def log_survival(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return -softplus(tau * (x - mu))

    def quantile(self, below: Expr, above: Expr, mu: Expr, tau: Expr) -> Expr:
        return mu + (below - above) / tau


class Symmetric(Located):
    """Symmetric about its first parameter, and given by the log probability of a greater distance from it."""

    def log_beyond(self, distance: Expr, *parameters: Expr) -> Expr:
        raise NotImplementedError

    def distance(self, beyond: Expr, *parameters: Expr) -> Expr:
        raise NotImplementedError

    def log_cdf(self, x: Expr, mu: Expr, *parameters: Expr) -> Expr:
        tail = self.log_beyond(abs(x - mu), *parameters) - LOG_2
        return where(x <= mu, tail, log1mexp(tail))

    def log_survival(self, x: Expr, mu: Expr, *parameters: Expr) -> Expr:
        return self.log_cdf(mu, x, *parameters)

    def quantile(self, below: Expr, above: Expr, mu: Expr, *parameters: Expr) -> Expr:
        distance = self.distance(minimum(minimum(below, above) + LOG_2, 0), *parameters)
        return mu + where(below < above, -distance, distance)


@register
class DoubleExponential(Symmetric):
    """(tau / 2) exp(-tau abs(x - mu)); tau is 1 / scale."""

    name, parameters, scale_power = "ddexp", Normal.parameters, -1.0

    def log_density(self, x: Expr, mu: Expr, tau: Expr) -> Expr:
        return log(tau) - tau * abs(x - mu) - LOG_2

    def log_beyond(self, distance: Expr, tau: Expr) -> Expr:
        return -tau * distance

    def distance(self, beyond: Expr, tau: Expr) -> Expr:
        return -beyond / tau


@register
class Student(Symmetric):
    """(x - mu) sqrt(tau) is Student's t on k degrees of freedom."""

    name, parameters = "dt", Normal.parameters | {"k": POSITIVE}

    def log_density(self, x: Expr, mu: Expr, tau: Expr, k: Expr) -> Expr:
        constant = lgamma(0.5 * (k + 1)) - lgamma(0.5 * k) - 0.5 * (log(k) + LOG_PI)
        return constant + 0.5 * log(tau) - 0.5 * (k + 1) * log1p(tau / k * square(x - mu))

    def log_beyond(self, distance: Expr, tau: Expr, k: Expr) -> Expr:
        return beta_tail(0.5 * k, 0.5, log(k) - log(tau) - 2 * log(distance))

    def distance(self, beyond: Expr, tau: Expr, k: Expr) -> Expr:
        return sqrt(k / tau) * exp(-0.5 * beta_quantile(beyond, log1mexp(beyond), 0.5 * k, 0.5))

    def draw(self, rng: Random, mu: Expr, tau: Expr, k: Expr) -> Expr:
        return mu + rng.normal() * sqrt(k / (2 * tau * rng.gamma(0.5 * k)))

    def as_mixture(self, mu: Expr, tau: Expr, k: Expr) -> Mixture | None:
        if not k.is_constant or not np.isfinite(k.offset).all():
            return None
        return Mixture(1, k * 0.5, Normal(), lambda weights: (mu, tau * weights[:, 0]))


@register
class Exponential(Positive):
    """lambda exp(-lambda x); lambda is a rate."""

    name, parameters = "dexp", {"lambda": POSITIVE}

    def log_density(self, x: Expr, rate: Expr) -> Expr:
        return log(rate) - rate * x

    def log_survival(self, x: Expr, rate: Expr) -> Expr:
        return -rate * x

    def quantile(self, below: Expr, above: Expr, rate: Expr) -> Expr:
        return -above / rate

    def typical(self, rate: Expr) -> Typical:
        return Gamma().typical(Expr([1.0]), rate)


@register
class Weibull(Positive):
    """v lambda x^(v - 1) exp(-lambda x^v)."""

    name, aliases, parameters = "dweib", ("dweibull",), {"v": POSITIVE, "lambda": POSITIVE}
    shapes_at_edges = SHAPE_AT_ZERO

    def log_density(self, x: Expr, v: Expr, rate: Expr) -> Expr:
        return log(v) + log(rate) + (v - 1) * log(x) + self.log_survival(x, v, rate)

    def log_survival(self, x: Expr, v: Expr, rate: Expr) -> Expr:
        return -(rate * exp(v * log(x)))

    def quantile(self, below: Expr, above: Expr, v: Expr, rate: Expr) -> Expr:
        return exp((log(-above) - log(rate)) / v)


@register
class Gamma(Positive):
    """mu^r x^(r - 1) exp(-mu x) / Gamma(r); mu is a rate."""

    name, parameters = "dgamma", {"r": POSITIVE, "mu": POSITIVE}
    shapes_at_edges, vague_at_zero = SHAPE_AT_ZERO, True

    def log_density(self, x: Expr, r: Expr, mu: Expr) -> Expr:
        return r * log(mu) + (r - 1) * log(x) - mu * x - lgamma(r)

    def log_cdf(self, x: Expr, r: Expr, mu: Expr) -> Expr:
        return gamma_tail(r, log(mu) + log(x), 0)

    def log_survival(self, x: Expr, r: Expr, mu: Expr) -> Expr:
        return gamma_tail(r, log(mu) + log(x), 1)

    def quantile(self, below: Expr, above: Expr, r: Expr, mu: Expr) -> Expr:
        return exp(gamma_quantile(below, above, r)) / mu

    def draw(self, rng: Random, r: Expr, mu: Expr) -> Expr:
        return maximum(rng.gamma(r) / mu, SMALLEST)

    def draw_between(self, rng: Random, lower: Expr, upper: Expr, r: Expr, mu: Expr) -> Expr:
        return clip(rng.gamma_between(r, lower * mu, upper * mu) / mu, maximum(lower, SMALLEST), upper)

    def typical(self, r: Expr, mu: Expr) -> Typical:
        """With a shape up to 1 the density is highest near 0, and a huge mean only says that little is known."""
        vague = (r <= 1) & (mu < r) | (r < 0.5) if r.is_constant and mu.is_constant else 0
        return Typical(where(vague, 1.0, r / mu), 1 / np.sqrt(known_or(r, 1)))


@add_on
class InverseGamma(Positive):
    """1 / x is dgamma(shape, scale)."""

    name, parameters = "dinvgamma", {"shape": POSITIVE, "scale": POSITIVE}
    vanishes_at_zero = True

    def log_density(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return shape * log(scale) - (shape + 1) * log(x) - scale * (1 / x) - lgamma(shape)

    def log_cdf(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return gamma_tail(shape, log(scale) - log(x), 1)

    def log_survival(self, x: Expr, shape: Expr, scale: Expr) -> Expr:
        return gamma_tail(shape, log(scale) - log(x), 0)

    def quantile(self, below: Expr, above: Expr, shape: Expr, scale: Expr) -> Expr:
        return minimum(scale * exp(-gamma_quantile(above, below, shape)), 1 / SMALLEST)

    def draw(self, rng: Random, shape: Expr, scale: Expr) -> Expr:
        return 1 / Gamma().draw(rng, shape, scale)

    def typical(self, shape: Expr, scale: Expr) -> Typical:
        precision = Gamma().typical(shape, scale)
        assert precision.centre is not None
        return Typical(1 / precision.centre, precision.sd)


class SpecialCase(Distribution):
    """Another distribution, with parameters made from these."""

    general: Distribution

    def widened(self, *parameters: Expr) -> tuple[Expr, ...]:
        raise NotImplementedError

    def support(self, *parameters: Expr) -> tuple[object, object]:
        return self.general.support(*self.widened(*parameters))

    def conditions(self, *parameters: Expr) -> list[tuple[str, Expr]]:
        return self.general.conditions(*self.widened(*parameters))

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        return self.general.log_density(x, *self.widened(*parameters))

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return self.general.log_cdf(x, *self.widened(*parameters))

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return self.general.log_survival(x, *self.widened(*parameters))

    def quantile(self, below: Expr, above: Expr, *parameters: Expr) -> Expr:
        return self.general.quantile(below, above, *self.widened(*parameters))

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        return self.general.draw(rng, *self.widened(*parameters))

    def typical(self, *parameters: Expr) -> Typical | None:
        return self.general.typical(*self.widened(*parameters))


@register
class ChiSquare(SpecialCase):
    """dgamma(k / 2, 1 / 2)."""

    name, aliases, parameters, general = "dchisqr", ("dchisq",), {"k": POSITIVE}, Gamma()
    shapes_at_edges = SHAPE_AT_ZERO

    def widened(self, k: Expr) -> tuple[Expr, ...]:
        return 0.5 * k, Expr(0.5)


@register
class GeneralisedGamma(Positive):
    """(mu x)^beta is dgamma(r, 1)."""

    name, aliases = "dggamma", ("dgen.gamma", "gen.gamma")
    parameters = Gamma.parameters | {"beta": POSITIVE}

    def log_density(self, x: Expr, r: Expr, mu: Expr, beta: Expr) -> Expr:
        return log(beta) + (beta * r) * log(mu) + (beta * r - 1) * log(x) - exp(beta * (log(mu) + log(x))) - lgamma(r)

    def log_cdf(self, x: Expr, r: Expr, mu: Expr, beta: Expr) -> Expr:
        return gamma_tail(r, beta * (log(mu) + log(x)), 0)

    def log_survival(self, x: Expr, r: Expr, mu: Expr, beta: Expr) -> Expr:
        return gamma_tail(r, beta * (log(mu) + log(x)), 1)

    def quantile(self, below: Expr, above: Expr, r: Expr, mu: Expr, beta: Expr) -> Expr:
        return exp(gamma_quantile(below, above, r) / beta) / mu

    def draw(self, rng: Random, r: Expr, mu: Expr, beta: Expr) -> Expr:
        return maximum(exp(rng.log_gamma(r) / beta) / mu, SMALLEST)


@register
class Beta(Distribution):
    """x^(a - 1) (1 - x)^(b - 1) / B(a, b), for 0 < x < 1."""

    name, parameters = "dbeta", {"a": POSITIVE, "b": POSITIVE}
    shapes_at_edges, stays_logit, vague_at_zero = {0: 0, 1: 1}, True, True

    def support(self, a: Expr, b: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_density(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b)

    def log_cdf(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return beta_tail(a, b, logit(x))

    def log_survival(self, x: Expr, a: Expr, b: Expr) -> Expr:
        return beta_tail(b, a, -logit(x))

    def quantile(self, below: Expr, above: Expr, a: Expr, b: Expr) -> Expr:
        return ilogit(beta_quantile(below, above, a, b))

    def draw(self, rng: Random, a: Expr, b: Expr) -> Expr:
        return ilogit(clip(rng.log_gamma(a) - rng.log_gamma(b), math.log(SMALLEST), 36))

    def typical(self, *parameters: Expr) -> Typical:
        a, b = (known_or(x, 1) for x in parameters)
        return Typical(Expr(a / (a + b)), np.sqrt(1 / a + 1 / b))


@register
class ShiftedF(Distribution):
    """(x - mu) sqrt(tau) is Fisher's F on n and m degrees of freedom."""

    name, parameters = "df", {"n": POSITIVE, "m": POSITIVE} | Normal.parameters

    def support(self, n: Expr, m: Expr, mu: Expr, tau: Expr) -> tuple[Expr, float]:
        return mu, math.inf

    def _log_rate(self, n: Expr, m: Expr, tau: Expr) -> Expr:
        return log(n) - log(m) + 0.5 * log(tau)

    def log_density(self, x: Expr, n: Expr, m: Expr, mu: Expr, tau: Expr) -> Expr:
        rate = self._log_rate(n, m, tau)
        tail = 0.5 * (n + m) * softplus(rate + log(x - mu))
        return 0.5 * n * rate + (0.5 * n - 1) * log(x - mu) - tail - log_beta(0.5 * n, 0.5 * m)

    def log_cdf(self, x: Expr, n: Expr, m: Expr, mu: Expr, tau: Expr) -> Expr:
        return beta_tail(0.5 * n, 0.5 * m, self._log_rate(n, m, tau) + log(x - mu))

    def log_survival(self, x: Expr, n: Expr, m: Expr, mu: Expr, tau: Expr) -> Expr:
        return beta_tail(0.5 * m, 0.5 * n, -self._log_rate(n, m, tau) - log(x - mu))

    def quantile(self, below: Expr, above: Expr, n: Expr, m: Expr, mu: Expr, tau: Expr) -> Expr:
        return mu + exp(beta_quantile(below, above, 0.5 * n, 0.5 * m) - self._log_rate(n, m, tau))

    def draw(self, rng: Random, n: Expr, m: Expr, mu: Expr, tau: Expr) -> Expr:
        return mu + exp(rng.log_gamma(0.5 * n) - rng.log_gamma(0.5 * m) - self._log_rate(n, m, tau))


@register
class F(SpecialCase):
    """Fisher's F on n and m degrees of freedom."""

    name, parameters, general = "df", {"n": POSITIVE, "m": POSITIVE}, ShiftedF()

    def widened(self, n: Expr, m: Expr) -> tuple[Expr, ...]:
        return n, m, Expr(0), Expr(1)


@register
class ScaledGamma(SpecialCase):
    """A prior for a precision: 1 / sqrt(x) is half-t with scale s, on df degrees of freedom."""

    name, parameters, general = "dscaled.gamma", {"s": POSITIVE, "df": POSITIVE}, ShiftedF()

    def widened(self, s: Expr, df: Expr) -> tuple[Expr, ...]:
        return df, Expr(1), Expr(0), square(square(s))

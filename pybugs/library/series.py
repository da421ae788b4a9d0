"""The distributions whose densities or tails are sums: over counts, or by the trapezoid rule over a scale."""

# mypy: disable-error-code="override"

import math
from functools import partial

from pybugs import algebra
from pybugs.algebra import Expr, Primitive, floor, maximum, minimum, sqrt, square
from pybugs.library.continuous import Positive, SpecialCase
from pybugs.library.discrete import Count
from pybugs.library.distribution import COUNT, NON_NEGATIVE, POSITIVE, REAL, Distribution, clip
from pybugs.library.draws import Random
from pybugs.library.incomplete import called_lgamma, scalar_gamma_tail
from pybugs.library.registry import register
from pybugs.library.special import LOG_2, LOG_ROOT_2PI, lgamma, log_beta, log_choose, scalar_log_phi, slope
from pybugs.native import jit
from pybugs.native.jit import routine
from pybugs.native.maths import exp, log, logaddexp

HYPERGEOMETRIC, BETA_BINOMIAL, T_DENSITY, T_TAIL, GAMMA_DENSITY, GAMMA_TAIL = range(6)
NEGLIGIBLE, MOST_TERMS = 37.0, 10**7


@routine
def _log_term(kind: float, u: float, a: float, b: float, c: float, d: float) -> float:
    """Without the factors that do not depend on u."""
    if kind == HYPERGEOMETRIC:
        first = called_lgamma(u + 1.0) + called_lgamma(a - u + 1.0)
        return u * d - first - called_lgamma(c - u + 1.0) - called_lgamma(b - c + u + 1.0)
    if kind == BETA_BINOMIAL:
        return called_lgamma(u + a) + called_lgamma(c - u + b) - called_lgamma(u + 1.0) - called_lgamma(c - u + 1.0)
    if kind <= T_TAIL:
        scale = exp(u)
        z = a * scale - b
        return c * (u - 0.5 * scale * scale) + (u - 0.5 * z * z if kind == T_DENSITY else scalar_log_phi(z))
    weight = (u * log(c) if u else 0.0) - called_lgamma(u + 1.0)
    return weight + (u * a - called_lgamma(u + b) if kind == GAMMA_DENSITY else scalar_gamma_tail(u + b, a, d))


@routine
def _log_sum(
    kind: float, start: float, step: float, lo: float, hi: float, a: float, b: float, c: float, d: float
) -> float:
    """Walk outwards from the start. Terms that have one peak, as all but the beta-binomial's do, can stop early."""
    total = -math.inf
    for side in range(2):
        for k in range(side, MOST_TERMS):
            u = start + (1 - 2 * side) * k * step
            if not lo <= u <= hi:
                break
            term = _log_term(kind, u, a, b, c, d)
            total = logaddexp(total, term)
            if kind != BETA_BINOMIAL and (not term > total - NEGLIGIBLE or abs(term) > 1e14):
                break
    return total + log(step)


@routine
def _log_tables(n1: float, n2: float, m: float, z: float) -> float:
    """The hypergeometric normaliser at a log odds ratio."""
    lo, hi = max(m - n2, 0.0), min(n1, m)
    start = min(max(jit.floor(m * n1 / (n1 + (n2 + 1.0) * exp(-z))), lo), hi)
    return _log_sum(float(HYPERGEOMETRIC), start, 1.0, lo, hi, n1, n2, m, z)


log_sum = Primitive(_log_sum, cost=3000)
log_tables: Primitive = Primitive(
    _log_tables, lambda out, n1, n2, m, z: (None, None, None, slope(partial(log_tables, n1, n2, m), z, 1)), cost=1500
)


@register
class Hypergeometric(Count):
    """Proportional to choose(n1, x) choose(n2, m - x) psi^x; psi is an odds ratio."""

    name, dialect, parameters = "dhyper", "jags", {"n1": COUNT, "n2": COUNT, "m": COUNT, "psi": POSITIVE}

    def conditions(self, n1: Expr, n2: Expr, m: Expr, psi: Expr) -> list[tuple[str, Expr]]:
        return [("neither margin may exceed the total", m <= n1 + n2)]

    def support(self, n1: Expr, n2: Expr, m: Expr, psi: Expr) -> tuple[Expr, Expr]:
        return maximum(m - n2, 0), minimum(n1, m)

    def log_density(self, x: Expr, n1: Expr, n2: Expr, m: Expr, psi: Expr) -> Expr:
        factorials = lgamma(x + 1) + lgamma(n1 - x + 1) + lgamma(m - x + 1) + lgamma(n2 - m + x + 1)
        return x * algebra.log(psi) - factorials - log_tables(n1, n2, m, algebra.log(psi))

    def log_cdf(self, x: Expr, n1: Expr, n2: Expr, m: Expr, psi: Expr) -> Expr:
        lo, hi = self.support(n1, n2, m, psi)
        last, margins = minimum(x, hi), (n1, n2, m, algebra.log(psi))
        return minimum(log_sum(HYPERGEOMETRIC, last, 1, lo, last, *margins) - log_tables(*margins), 0)

    def log_survival(self, x: Expr, n1: Expr, n2: Expr, m: Expr, psi: Expr) -> Expr:
        return self.log_cdf(m - x - 1, n2, n1, m, 1 / psi)


@register
class HypergeometricByTotal(SpecialCase):
    """Proportional to choose(n, x) choose(N - n, m - x) psi^x: a cell of a 2 x 2 table with margins n and m."""

    name, dialect, parameters = "dhyper", "bugs", {"n": COUNT, "m": COUNT, "N": COUNT, "psi": POSITIVE}
    discrete, general = True, Hypergeometric()

    def conditions(self, n: Expr, m: Expr, total: Expr, psi: Expr) -> list[tuple[str, Expr]]:
        advice = "If these are JAGS's arguments, dhyper(n1, n2, m, psi), use --dialect jags."
        return [(f"neither n nor m may exceed N\n{advice}", (n <= total) & (m <= total))]

    def widened(self, n: Expr, m: Expr, total: Expr, psi: Expr) -> tuple[Expr, ...]:
        return n, total - n, m, psi


@register
class BetaBinomial(Count):
    """dbin(p, n), where p is dbeta(a, b)."""

    name, aliases, parameters = "dbetabin", ("dbetabinom",), {"a": POSITIVE, "b": POSITIVE, "n": COUNT}

    def support(self, a: Expr, b: Expr, n: Expr) -> tuple[float, Expr]:
        return 0.0, n

    def log_density(self, x: Expr, a: Expr, b: Expr, n: Expr) -> Expr:
        return log_choose(n, x) + log_beta(x + a, n - x + b) - log_beta(a, b)

    def log_cdf(self, x: Expr, a: Expr, b: Expr, n: Expr) -> Expr:
        terms = log_sum(BETA_BINOMIAL, 0, 1, 0, minimum(x, n), a, b, n, 0)
        return minimum(terms + lgamma(n + 1) - lgamma(n + a + b) - log_beta(a, b), 0)

    def log_survival(self, x: Expr, a: Expr, b: Expr, n: Expr) -> Expr:
        return self.log_cdf(n - x - 1, b, a, n)

    def draw(self, rng: Random, a: Expr, b: Expr, n: Expr) -> Expr:
        return rng.binomial(n, algebra.ilogit(rng.log_gamma(a) - rng.log_gamma(b)))


@register
class NoncentralT(Distribution):
    """u / sqrt(v / k), where u is dnorm(mu, tau) and v is dchisqr(k)."""

    name, parameters = "dnt", {"mu": REAL, "tau": POSITIVE, "k": POSITIVE}

    def _integral(self, kind: int, x: Expr, mu: Expr, tau: Expr, k: Expr) -> Expr:
        """Over the log of the denominator, starting where the density's integrand peaks."""
        t, delta = clip(x * sqrt(tau), -1e100, 1e100), mu * sqrt(tau)
        peak = 2 * (k + 1) / (sqrt(square(t * delta) + 4 * (square(t) + k) * (k + 1)) - t * delta)
        step = 0.35 / sqrt(2 * k + square(delta) + 4)
        constant = LOG_2 + 0.5 * k * (algebra.log(k) - LOG_2) - lgamma(0.5 * k)
        return log_sum(kind, algebra.log(peak), step, -math.inf, math.inf, t, delta, k, 0) + constant

    def log_density(self, x: Expr, mu: Expr, tau: Expr, k: Expr) -> Expr:
        return self._integral(T_DENSITY, x, mu, tau, k) + 0.5 * algebra.log(tau) - LOG_ROOT_2PI

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return minimum(self._integral(T_TAIL, x, *parameters), 0)

    def log_survival(self, x: Expr, mu: Expr, tau: Expr, k: Expr) -> Expr:
        return self.log_cdf(-x, -mu, tau, k)

    def draw(self, rng: Random, mu: Expr, tau: Expr, k: Expr) -> Expr:
        return (mu + rng.normal() / sqrt(tau)) * sqrt(0.5 * k / rng.gamma(0.5 * k))


@register
class NoncentralChiSquare(Positive):
    """dchisqr(k + 2 j), where j is dpois(delta / 2)."""

    name, aliases, parameters = "dnchisqr", ("dnchisq",), {"k": POSITIVE, "delta": NON_NEGATIVE}

    def _mixture(self, kind: int, upper: bool, x: Expr, k: Expr, delta: Expr) -> Expr:
        """Over j, in strides where the peak is wide."""
        peak = 0.25 * (sqrt(square(k) + 4 * delta * x) - k)
        if kind == GAMMA_TAIL:
            peak = (maximum if upper else minimum)(peak, 0.5 * delta)
        start, step = floor(maximum(peak, 0)), maximum(floor(0.25 * sqrt(maximum(peak, 0))), 1)
        return log_sum(kind, start, step, 0, math.inf, algebra.log(0.5 * x), 0.5 * k, 0.5 * delta, upper) - 0.5 * delta

    def log_density(self, x: Expr, k: Expr, delta: Expr) -> Expr:
        return self._mixture(GAMMA_DENSITY, False, x, k, delta) + (0.5 * k - 1) * algebra.log(0.5 * x) - 0.5 * x - LOG_2

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return minimum(self._mixture(GAMMA_TAIL, False, x, *parameters), 0)

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return minimum(self._mixture(GAMMA_TAIL, True, x, *parameters), 0)

    def draw(self, rng: Random, k: Expr, delta: Expr) -> Expr:
        return 2 * rng.gamma(0.5 * k + rng.poisson(0.5 * delta))

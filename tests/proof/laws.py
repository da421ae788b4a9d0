"""The oracle's distributions. The last axis of every array runs over particles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.special import gammaln, xlog1py, xlogy


class Law(NamedTuple):
    valid: Callable
    draw: Callable  # takes a generator and a count before the arguments
    log_density: Callable | None = None  # None if it is never observed
    cdf: Callable | None = None
    whole: bool = False


def _scaled(draw, log_density, cdf):
    """A law with a location, and the inverse of a scale."""
    return Law(
        lambda m, t: (t > 0) & np.isfinite(m + t),
        lambda rng, n, m, t: m + draw(rng, n) / t,
        lambda x, m, t: log_density((x - m) * t) + np.log(t),
        lambda x, m, t: cdf((x - m) * t),
    )


def _normal_density(x, m, t):
    return 0.5 * np.log(t / (2 * np.pi)) - 0.5 * t * (x - m) ** 2


def _student_density(x, m, t, k):
    constant = gammaln((k + 1) / 2) - gammaln(k / 2) + 0.5 * np.log(t / (k * np.pi))
    return constant - (k + 1) / 2 * np.log1p(t * (x - m) ** 2 / k)


def _binomial_density(x, p, n):
    ways = gammaln(n + 1) - gammaln(x + 1) - gammaln(n - x + 1)
    return np.where((x >= 0) & (x <= n), ways + xlogy(x, p) + xlog1py(n - x, -p), -np.inf)


def _binomial_cdf(x, p, n):
    return np.where(x < 0, 0.0, np.where(x >= n, 1.0, special.betainc(n - x, x + 1, 1 - p)))


def _category(rng, n, p):
    return 1.0 + (np.cumsum(p, 0)[:-1] < rng.random(n) * p.sum(0)).sum(0)


def _dirichlet(rng, n, a):
    gammas = rng.standard_gamma(a, (len(a), n))
    return gammas / gammas.sum(0)


def _multinomial(rng, n, p, total):
    return rng.multinomial(np.broadcast_to(total, n).astype(int), (p / p.sum(0)).T).T.astype(float)


def determinant(m):
    """Matrices are two by two."""
    return m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0]


def _binormal(rng, n, m, t):
    second = rng.standard_normal(n) * np.sqrt(t[0, 0] / determinant(t))
    return m + np.stack([rng.standard_normal(n) / np.sqrt(t[0, 0]) - t[0, 1] / t[0, 0] * second, second])


def _binormal_density(x, m, t):
    a, b = x - m
    return 0.5 * (np.log(determinant(t)) - t[0, 0] * a * a - 2 * t[0, 1] * a * b - t[1, 1] * b * b)


def _wishart(rng, n, r, k):
    """By its definition, for whole degrees of freedom."""
    return sum(x[:, None] * x for x in (_binormal(rng, n, 0.0, r) for _ in range(int(k))))


def _is_probability(p):
    return (p >= 0) & (p <= 1)


def _are_weights(p):
    return (p >= 0).all(0) & (p.sum(0) > 0)


LAWS = {
    "dnorm": Law(
        lambda m, t: (t > 0) & np.isfinite(m + t),
        lambda rng, n, m, t: m + rng.standard_normal(n) / np.sqrt(t),
        _normal_density,
        lambda x, m, t: special.ndtr((x - m) * np.sqrt(t)),
    ),
    "dlnorm": Law(
        lambda m, t: (t > 0) & np.isfinite(m + t),
        lambda rng, n, m, t: np.exp(m + rng.standard_normal(n) / np.sqrt(t)),
        lambda x, m, t: _normal_density(np.log(x), m, t) - np.log(x),
        lambda x, m, t: special.ndtr((np.log(np.maximum(x, 0)) - m) * np.sqrt(t)),
    ),
    "dt": Law(
        lambda m, t, k: (t > 0) & (k > 0) & np.isfinite(m + t),
        lambda rng, n, m, t, k: m + rng.standard_t(k, n) / np.sqrt(t),
        _student_density,
        lambda x, m, t, k: special.stdtr(k, (x - m) * np.sqrt(t)),
    ),
    "dlogis": _scaled(lambda rng, n: rng.logistic(size=n), lambda z: z - 2 * np.logaddexp(0, z), special.expit),
    "ddexp": _scaled(
        lambda rng, n: rng.laplace(size=n),
        lambda z: -abs(z) - np.log(2),
        lambda z: 0.5 - 0.5 * np.sign(z) * np.expm1(-abs(z)),
    ),
    "dgamma": Law(
        lambda a, b: (a > 0) & (b > 0),
        lambda rng, n, a, b: rng.standard_gamma(a, n) / b,
        lambda x, a, b: np.where(x > 0, a * np.log(b) + xlogy(a - 1, x) - b * x - gammaln(a), -np.inf),
        lambda x, a, b: special.gammainc(a, b * np.maximum(x, 0)),
    ),
    "dexp": Law(
        lambda b: b > 0,
        lambda rng, n, b: rng.standard_exponential(n) / b,
        lambda x, b: np.where(x >= 0, np.log(b) - b * x, -np.inf),
        lambda x, b: -np.expm1(-b * np.maximum(x, 0)),
    ),
    "dweib": Law(
        lambda v, b: (v > 0) & (b > 0),
        lambda rng, n, v, b: (rng.standard_exponential(n) / b) ** (1 / v),
        lambda x, v, b: np.log(v * b) + (v - 1) * np.log(x) - b * x**v,
        lambda x, v, b: -np.expm1(-b * np.maximum(x, 0) ** v),
    ),
    "dpar": Law(
        lambda a, c: (a > 0) & (c > 0),
        lambda rng, n, a, c: c * np.exp(rng.standard_exponential(n) / a),
        lambda x, a, c: np.where(x >= c, np.log(a / x) + a * np.log(c / x), -np.inf),
        lambda x, a, c: 1 - (c / np.maximum(x, c)) ** a,
    ),
    "dbeta": Law(
        lambda a, b: (a > 0) & (b > 0),
        lambda rng, n, a, b: rng.beta(a, b, n),
        lambda x, a, b: xlogy(a - 1, x) + xlog1py(b - 1, -x) - special.betaln(a, b),
        lambda x, a, b: special.betainc(a, b, np.clip(x, 0, 1)),
    ),
    "dunif": Law(
        lambda a, b: a < b,
        lambda rng, n, a, b: a + (b - a) * rng.random(n),
        lambda x, a, b: np.where((a <= x) & (x <= b), -np.log(b - a), -np.inf),
        lambda x, a, b: np.clip((x - a) / (b - a), 0, 1),
    ),
    "dbern": Law(
        _is_probability, lambda rng, n, p: rng.random(n) < p, lambda x, p: np.log(p if x else 1 - p), whole=True
    ),
    "dbin": Law(
        lambda p, total: _is_probability(p) & (total >= 0),
        lambda rng, n, p, total: rng.binomial(np.asarray(total, int), p, n),
        _binomial_density,
        _binomial_cdf,
        whole=True,
    ),
    "dpois": Law(
        lambda m: (m >= 0) & (m < 1e15),
        lambda rng, n, m: rng.poisson(m, n),
        lambda x, m: xlogy(x, m) - m - gammaln(x + 1),
        lambda x, m: np.where(x < 0, 0.0, special.gammaincc(x + 1, m)),
        whole=True,
    ),
    "dnegbin": Law(
        lambda p, r: (p > 0) & (p <= 1) & (r > 0),
        lambda rng, n, p, r: rng.negative_binomial(r, p, n),
        lambda x, p, r: gammaln(x + r) - gammaln(r) - gammaln(x + 1) + r * np.log(p) + xlog1py(x, -p),
        lambda x, p, r: np.where(x < 0, 0.0, special.betainc(r, x + 1, p)),
        whole=True,
    ),
    "dcat": Law(_are_weights, _category, lambda x, p: np.log(p[int(x) - 1] / p.sum(0)), whole=True),
    "dmulti": Law(
        lambda p, total: _are_weights(p) & (total >= 0),
        _multinomial,
        lambda x, p, total: xlogy(x, p / p.sum(0)).sum(0) + np.log(1.0 * (x.sum(0) == total)),
        whole=True,
    ),
    "ddirch": Law(lambda a: (a > 0).all(0), _dirichlet),
    "dmnorm": Law(lambda m, t: np.isfinite(m).all(0) & (determinant(t) > 0), _binormal, _binormal_density),
    "dwish": Law(lambda r, k: determinant(r) > 0, _wishart),
    "dsum": Law(
        lambda *terms: np.isfinite(sum(terms)),
        lambda rng, n, *terms: sum(terms),
        lambda x, *terms: np.log(1.0 * (abs(sum(terms) - x) < 1e-9)),
    ),
    "dinterval": Law(
        lambda t, edge: np.isfinite(t),
        lambda rng, n, t, edge: t > edge,
        lambda x, t, edge: np.log(1.0 * ((t > edge) == x)),
        whole=True,
    ),
}

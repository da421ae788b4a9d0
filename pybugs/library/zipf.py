"""Zipf's power law, and the zeta function that normalises it."""

# mypy: disable-error-code="override"

import math

import numpy as np

from pybugs.algebra import Expr, Primitive, as_expr, exp, log, minimum, square
from pybugs.library.add_ons import add_on
from pybugs.library.discrete import Count
from pybugs.library.distribution import Domain
from pybugs.library.draws import Random
from pybugs.native import maths
from pybugs.native.jit import Memory, floor, routine
from pybugs.native.random import exponential, uniform

TERMS = 12
BERNOULLI = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)  # B(2k) / (2k)!
LOG_LARGEST = 690.0  # of a draw, which would otherwise overflow when alpha is near 1


def _log_zeta(s: Expr, first: Expr) -> Expr:
    """The log of the sum of k^-s from `first` on: a few terms, and the Euler-Maclaurin formula for the rest."""
    terms = exp(s[..., None] * -log(1 + np.arange(TERMS + 1) / first[..., None]))
    last = first + TERMS
    rest, rising = last / (s - 1) - 0.5, s / last
    for k, coefficient in enumerate(BERNOULLI):
        rest = rest + coefficient * rising
        rising = rising * ((s + 2 * k + 1) * (s + 2 * k + 2) / square(last))
    return log(terms.sum() + terms[..., -1] * rest) - s * log(first)


@routine
def _draw(v: Memory, alpha: float) -> float:
    """Rejection from the whole part of a Pareto variable (Devroye 1986, section X.6)."""
    if not alpha > 1.0:
        return math.nan
    while True:
        x = floor(maths.exp(min(exponential(v) / (alpha - 1.0), LOG_LARGEST)))
        if uniform(v) * x * math.expm1((1.0 - alpha) * math.log1p(1.0 / x)) >= math.expm1(
            (1.0 - alpha) * math.log(2.0)
        ):
            return x


_DRAW = Primitive(_draw, lo=1, whole=True, cost=90)


@add_on
class Zipf(Count):
    """Proportional to x^-alpha, for x = 1, 2, ..."""

    name, parameters = "dzipf", {"alpha": Domain("above 1", lambda alpha: alpha > 1)}

    def support(self, alpha: Expr) -> tuple[float, float]:
        return 1.0, math.inf

    def log_density(self, x: Expr, alpha: Expr) -> Expr:
        return -(alpha * log(x)) - _log_zeta(alpha, as_expr(1))

    def log_survival(self, x: Expr, alpha: Expr) -> Expr:
        return minimum(_log_zeta(alpha, x + 1) - _log_zeta(alpha, as_expr(1)), 0)

    def draw(self, rng: Random, alpha: Expr) -> Expr:
        return _DRAW(alpha, shape=rng.shape, graph=rng.graph)

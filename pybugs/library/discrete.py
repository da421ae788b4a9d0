"""The scalar distributions of counts and categories."""

# mypy: disable-error-code="override"

import math

import numpy as np

from pybugs.algebra import Expr, floor, log, lookup, require, softplus, store, where
from pybugs.library.distribution import (
    NON_NEGATIVE,
    PROBABILITY,
    REAL,
    WEIGHTS,
    Distribution,
    Domain,
    Typical,
    known_or,
)
from pybugs.library.draws import Random
from pybugs.library.incomplete import BINOMIAL, NEGATIVE_BINOMIAL, POISSON, beta_tail, count_quantile, gamma_tail
from pybugs.library.registry import register
from pybugs.library.special import lgamma, log_choose, logit
from pybugs.library.totals import running_totals, total
from pybugs.library.vectors import pick

MANY = 10_000  # data, from which needless nodes matter
SUCCESS = Domain("above 0 and at most 1", lambda p: (p > 0) & (p <= 1))


class Count(Distribution):
    discrete = True

    def support(self, *parameters: Expr) -> tuple[object, object]:
        return 0.0, math.inf


def _unless_observed(x: Expr, condition: Expr) -> Expr:
    """BUGS applies a formula to data even where it is no distribution. An unknown count needs a real one."""
    return 0 * x if x.is_constant else require(condition | ~np.isnan(x.known()))


def _log_odds(p: Expr) -> Expr | None:
    """None unless every element is an inverse logit."""
    if (graph := p.graph) is None or not (graph.op[nodes := p.nodes(graph)] == store.ILOGIT).all():
        return None
    return Expr.of(graph, graph.argument(nodes, 0))


def _swap_advice(name: str, p: Expr, n: Expr) -> str | None:
    looks_swapped = p.interval()[0].min() > 1 and not n.interval()[0].min() > 1
    return f"BUGS puts the probability first: write {name}(p, n), which is not R's order." if looks_swapped else None


@register
class Bernoulli(Count):
    """p^x (1 - p)^(1 - x), for x = 0 or 1."""

    name, parameters, needs_chance = "dbern", {"p": PROBABILITY}, True

    def support(self, p: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_density(self, x: Expr, p: Expr) -> Expr:
        if x.is_constant and p.size >= MANY and (odds := _log_odds(p)) is not None:
            # As the rules give it, with no node for 1 - p. The softplus comes first, so its nodes are in row order.
            return (x - 1) * softplus(odds) + log(x * p + (1 - x))
        if x.is_constant:  # one log for each datum, not two
            return log((2 * x - 1) * p + (1 - x))
        return x * log(p) + (1 - x) * log(1 - p)

    def log_cdf(self, x: Expr, p: Expr) -> Expr:
        return log(1 - p)

    def log_survival(self, x: Expr, p: Expr) -> Expr:
        return log(p)

    def draw(self, rng: Random, p: Expr) -> Expr:
        return rng.uniform() < p

    def range_advice(self, x: float, highest: float) -> str | None:
        return "Code the two outcomes as 0 and 1." if x == 2 else None


@register
class Binomial(Count):
    """choose(n, x) p^x (1 - p)^(n - x), for x = 0, ..., n. Where x is observed, x and n may be fractions."""

    name, aliases, parameters = "dbin", ("dbinom",), {"p": PROBABILITY, "n": NON_NEGATIVE}
    fractional_data = needs_chance = True

    def support(self, p: Expr, n: Expr) -> tuple[float, Expr]:
        return 0.0, n

    def log_density(self, x: Expr, p: Expr, n: Expr) -> Expr:
        return x * log(p) + (n - x) * log(1 - p) + log_choose(n, x) + _unless_observed(x, floor(n) == n)

    def log_cdf(self, x: Expr, p: Expr, n: Expr) -> Expr:
        return beta_tail(n - x, x + 1, -logit(p))

    def log_survival(self, x: Expr, p: Expr, n: Expr) -> Expr:
        return beta_tail(x + 1, n - x, logit(p))

    def quantile(self, below: Expr, above: Expr, p: Expr, n: Expr) -> Expr:
        return count_quantile(below, above, BINOMIAL, n, logit(p))

    def draw(self, rng: Random, p: Expr, n: Expr) -> Expr:
        return rng.binomial(n, p)

    def typical(self, p: Expr, n: Expr) -> Typical:
        return Typical(p * n, 0.5 * np.sqrt(known_or(n, 1)))

    def range_advice(self, x: float, highest: float) -> str | None:
        advice = "There cannot be more events than trials. Check both numbers, and that the columns are not swapped."
        return advice if x > highest else None

    def argument_advice(self, p: Expr, n: Expr) -> str | None:
        return _swap_advice(self.name, p, n)


@register
class Poisson(Count):
    """exp(-lambda) lambda^x / x!. An observed x may be a fraction. Only the zeros trick may have lambda < 0."""

    name, parameters = "dpois", {"lambda": REAL}
    fractional_data, needs_chance, unless_zeros_trick = True, True, {"lambda": NON_NEGATIVE}

    def log_density(self, x: Expr, mean: Expr) -> Expr:
        return x * log(mean) - mean - lgamma(x + 1) + _unless_observed(x, mean >= 0)

    def log_cdf(self, x: Expr, mean: Expr) -> Expr:
        return -mean + 0 * x if x.is_constant and not x.offset.any() else gamma_tail(x + 1, log(mean), 1)

    def log_survival(self, x: Expr, mean: Expr) -> Expr:
        if x.is_constant and not x.offset.any():
            return super().log_survival(x, mean)
        return gamma_tail(x + 1, log(mean), 0)

    def quantile(self, below: Expr, above: Expr, mean: Expr) -> Expr:
        return count_quantile(below, above, POISSON, 0, log(mean))

    def draw(self, rng: Random, mean: Expr) -> Expr:
        return rng.poisson(mean)

    def typical(self, mean: Expr) -> Typical:
        return Typical(mean, np.sqrt(np.abs(known_or(mean, 1))))


@register
class NegativeBinomial(Count):
    """choose(x + r - 1, x) p^r (1 - p)^x: the failures before the r-th success. r may be a fraction."""

    name, aliases, parameters = "dnegbin", ("dnbinom",), {"p": SUCCESS, "r": NON_NEGATIVE}
    fractional_data = True

    def log_density(self, x: Expr, p: Expr, r: Expr) -> Expr:
        rising = where((r <= 0) & (x == 0), 0.0, lgamma(x + r) - lgamma(r))
        return r * log(p) + x * log(1 - p) + rising - lgamma(x + 1)

    def log_cdf(self, x: Expr, p: Expr, r: Expr) -> Expr:
        return where(r > 0, beta_tail(r, x + 1, logit(p)), 0.0)

    def log_survival(self, x: Expr, p: Expr, r: Expr) -> Expr:
        return where(r > 0, beta_tail(x + 1, r, -logit(p)), -math.inf)

    def quantile(self, below: Expr, above: Expr, p: Expr, r: Expr) -> Expr:
        return count_quantile(below, above, NEGATIVE_BINOMIAL, r, logit(p))

    def draw(self, rng: Random, p: Expr, r: Expr) -> Expr:
        return rng.poisson(rng.gamma(r) * ((1 - p) / p))

    def argument_advice(self, p: Expr, n: Expr) -> str | None:
        return _swap_advice(self.name, p, n)


@register
class Failures(Count):
    """p (1 - p)^x, for x = 0, 1, ...: the failures before the first success."""

    name, parameters = "dgeom0", {"p": SUCCESS}
    first = 0.0

    def support(self, p: Expr) -> tuple[float, float]:
        return self.first, math.inf

    def log_density(self, x: Expr, p: Expr) -> Expr:
        return log(p) + (x - self.first) * log(1 - p)

    def log_survival(self, x: Expr, p: Expr) -> Expr:
        return (x + 1 - self.first) * log(1 - p)

    def quantile(self, below: Expr, above: Expr, p: Expr) -> Expr:
        return floor((1 - 1e-12) * above / log(1 - p)) + self.first


@register
class Trials(Failures):
    """p (1 - p)^(x - 1), for x = 1, 2, ...: the trials up to the first success."""

    name, aliases, first = "dgeom", ("dgeom1",), 1.0


@register
class Categorical(Count):
    """p[x] / sum(p), for x = 1, ..., length(p)."""

    name, parameters = "dcat", {"p": WEIGHTS}

    def conditions(self, p: Expr) -> list[tuple[str, Expr]]:
        return [("p must not be all zeros", total(p) > 0)]

    def support(self, p: Expr) -> tuple[float, float]:
        return 1.0, float(p.shape[-1])

    def log_density(self, x: Expr, p: Expr) -> Expr:
        return (log(pick(x, p)) if x.is_constant else lookup(x, log(p))) - log(total(p))

    def log_cdf(self, x: Expr, p: Expr) -> Expr:
        return log(lookup(x, running_totals(p))) - log(total(p))

    def log_survival(self, x: Expr, p: Expr) -> Expr:
        return log(lookup(p.shape[-1] - x, running_totals(p[..., ::-1]))) - log(total(p))

    def draw(self, rng: Random, p: Expr) -> Expr:
        return rng.categorical(p)

    def typical(self, p: Expr) -> Typical:
        return Typical(None, p.shape[-1])

    def draw_between(self, rng: Random, lower: Expr, upper: Expr, p: Expr) -> Expr:
        values = np.arange(1, p.shape[-1] + 1)
        return rng.categorical(where((lower[..., None] <= values) & (upper[..., None] >= values), p, 0))

"""The functions that each distribution brings: for dnorm, these are dnorm, pnorm, qnorm and logdensity.norm."""

import math
from collections.abc import Callable
from functools import partial

from pybugs.algebra import Expr, as_expr, exp, floor, log, where
from pybugs.library.distribution import Distribution, all_of, clip
from pybugs.library.function import Function


def _log_density(distribution: Distribution, x: Expr, *parameters: Expr) -> Expr:
    if distribution.ndim:
        distribution.check_sizes(x.shape[1:], *parameters)
    lo, hi = distribution.support(*parameters)
    inside = (
        (x > lo if distribution.vanishes_at_zero else x >= lo)
        & (x <= hi)
        & (floor(x) == x if distribution.discrete else 1)
    )
    return where(all_of(inside), distribution.log_density(x, *parameters), -math.inf)


def _density(distribution: Distribution, x: Expr, *parameters: Expr) -> Expr:
    return exp(_log_density(distribution, x, *parameters))


def _probability(distribution: Distribution, x: Expr, *parameters: Expr) -> Expr:
    return exp(distribution.log_tail(False, x, *parameters))


def _quantile(distribution: Distribution, p: Expr, *parameters: Expr) -> Expr:
    lo, hi = distribution.support(*parameters)
    x = clip(distribution.quantile(log(p), log(1 - p), *parameters), lo, hi)
    return where((p > 0) & (p < 1), x, where(p == 0, lo, where(p == 1, hi, math.nan)))


def _checked(body: Callable[..., Expr], distribution: Distribution, x: Expr, *parameters: Expr) -> Expr:
    """NaN where the parameters are invalid."""
    if distribution.ndim or any(domain.ndim for domain in distribution.parameters.values()):
        distribution.check_shapes(x.shape[1:], *(p.shape[1:] for p in parameters))
    for name, parameter in zip(distribution.parameters, parameters, strict=True):
        if name in distribution.fixed and not parameter.is_constant:
            raise ValueError(f"{name} in {distribution.name} must be data, or computed from data alone")
    valid = as_expr(1.0)
    for domain, parameter in zip(distribution.parameters.values(), parameters, strict=True):
        holds = domain.holds(parameter)
        valid &= all_of(holds) if domain.ndim else holds
    for _, holds in distribution.conditions(*parameters):
        valid &= holds
    return where(valid, body(distribution, x, *parameters), math.nan)


def _elementwise(body: Callable[..., Expr], *arguments: Expr) -> Expr:
    """Each element of an array becomes a lane of its own."""
    if arguments[0].ndim == 1:
        return body(*arguments)
    shape = tuple(map(max, zip(*(x.shape for x in arguments), strict=True)))
    return body(*(x.broadcast_to(shape).reshape(-1) for x in arguments)).reshape(shape)


def _log_tail(upper: bool, distribution: Distribution, x: Expr, *parameters: Expr) -> Expr:
    return distribution.log_tail(upper, x, *parameters)


_TAILS: dict[str, Callable[..., Expr]] = {"p": _probability, "q": _quantile}
_TAILS |= {"logcdf.": partial(_log_tail, False), "logsurvival.": partial(_log_tail, True)}
_BODIES = {"d": _density, "logdensity.": _log_density} | _TAILS


def density_function(distribution: Distribution) -> Callable[..., Expr]:
    """The body of a function that gives the log density of a distribution whose arguments are single numbers."""
    return partial(_elementwise, partial(_checked, _log_density, distribution))


def derived_function(prefix: str, distribution: Distribution) -> Function | None:
    if prefix not in _BODIES or (prefix in _TAILS and not distribution.has_tails):
        return None
    if distribution.deterministic and (prefix == "d" or distribution.variadic):  # that name is the function itself
        return None
    name, body = prefix + distribution.name[1:], partial(_checked, _BODIES[prefix], distribution)
    parameters = ("probability" if prefix == "q" else "x", *distribution.parameters)
    axes = (distribution.ndim, *(domain.ndim for domain in distribution.parameters.values()))
    if any(axes):
        return Function(name, parameters, body, "", axes, dialect=distribution.dialect)
    return Function(name, parameters, partial(_elementwise, body), "", dialect=distribution.dialect)

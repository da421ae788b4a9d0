"""The operators, the links, and the functions that act on each element."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from pybugs.algebra import Expr, Primitive, exp, floor, ilogit, log, sqrt, square, store, where
from pybugs.algebra.expr import graph_of
from pybugs.library.function import Function
from pybugs.library.incomplete import gamma_tail
from pybugs.library.registry import FUNCTIONS, LINKS, add
from pybugs.library.special import digamma, expm1, log1p, loggam, logit, normal_quantile, phi, trigamma
from pybugs.native.jit import inline


@inline
def _sin(x: float) -> float:
    return math.sin(x)


@inline
def _cos(x: float) -> float:
    return math.cos(x)


@inline
def _arcsin(x: float) -> float:
    return math.asin(x)


@inline
def _arccos(x: float) -> float:
    return math.acos(x)


@inline
def _arctan(x: float) -> float:
    return math.atan(x)


@inline
def _tanh(x: float) -> float:
    return math.tanh(x)


@inline
def _arcsinh(x: float) -> float:
    return math.asinh(x)


sin: Primitive = Primitive(_sin, lambda out, x: (cos(x),), lo=-1, hi=1, periodic=True)
cos: Primitive = Primitive(_cos, lambda out, x: (-sin(x),), lo=-1, hi=1, periodic=True)
arcsin = Primitive(_arcsin, lambda out, x: (1 / sqrt(1 - square(x)),), lo=-math.pi / 2, hi=math.pi / 2)
arccos = Primitive(_arccos, lambda out, x: (-1 / sqrt(1 - square(x)),), lo=0, hi=math.pi)
arctan = Primitive(_arctan, lambda out, x: (1 / (1 + square(x)),), lo=-math.pi / 2, hi=math.pi / 2)
tanh = Primitive(_tanh, lambda out, x: (1 - square(out),), lo=-1, hi=1)
arcsinh = Primitive(_arcsinh, lambda out, x: (1 / sqrt(1 + square(x)),))


def tan(x: Expr) -> Expr:
    return sin(x) / cos(x)


def sinh(x: Expr) -> Expr:
    return 0.5 * (expm1(x) - expm1(-x))


def probit(p: Expr) -> Expr:
    return normal_quantile(log(p), log(1 - p))


def _kept_together(sign: Callable[[Expr, Expr], Expr], x: Expr, y: Expr) -> Expr:
    """0.1 * (n - k) and max(a, b) - a can be exactly 0, and must not be rearranged into something just below it."""
    graph = graph_of(x, y)
    if graph is None or graph.writing or not any(graph.is_lumpy(nodes).any() for _, nodes in x.terms + y.terms):
        return sign(x, y)
    x, y = (side if side.is_constant else Expr.of(graph, side.nodes(graph)) for side in (x, y))
    with graph.as_written():
        return Expr.of(graph, sign(x, y).nodes(graph))


def _plus(x: Expr, y: Expr) -> Expr:
    """-z + 1 is a difference too."""
    numbers = [x.offset, y.offset, *(weight for weight, _ in x.terms[-1:] + y.terms)]
    return _kept_together(operator.add, x, y) if any(n.size == 1 and n.item() < 0 for n in numbers) else x + y


def _nearly_equal(x: Expr, y: Expr) -> Expr:
    if x.is_whole() and y.is_whole():
        return x == y
    return (x == y) | (abs(x - y) <= 8 * 2.0**-52)


def _truth(x: Expr) -> Expr:
    if x.graph is not None:
        nodes = x.nodes(x.graph)
        if ((x.graph.whole[nodes] == store.WHOLE) & (x.graph.lo[nodes] >= 0) & (x.graph.hi[nodes] <= 1)).all():
            return x
    return x != 0


def define(names: str, parameters: str, body: Callable[..., Any], summary: str, **traits: Any) -> Function:
    """Names after the first are other spellings."""
    name, *aliases = names.split()
    return add(FUNCTIONS, Function(name, tuple(parameters.split()), body, summary, aliases=tuple(aliases), **traits))


define("+", "x y", _plus, "x + y")
define("-", "x y", partial(_kept_together, operator.sub), "x - y")
define("*", "x y", operator.mul, "x * y; zero times anything is zero")
define("/", "x y", operator.truediv, "x / y")
define("^ **", "x y", operator.pow, "x to the power y")
define("%%", "x y", lambda x, y: x - y * floor(x / y), "the remainder, with the sign of y")
define("%/%", "x y", lambda x, y: floor(x / y), "x / y, rounded down")
define("neg", "x", operator.neg, "-x")
define("<", "x y", operator.lt, "1 if x < y, else 0")
define("<=", "x y", operator.le, "1 if x <= y, else 0")
define(">", "x y", operator.gt, "1 if x > y, else 0")
define(">=", "x y", operator.ge, "1 if x >= y, else 0")
define("==", "x y", operator.eq, "1 if x equals y exactly, else 0")
define("!=", "x y", operator.ne, "0 if x equals y exactly, else 1")
define("&&", "x y", lambda x, y: _truth(x) & _truth(y), "1 if neither is 0, else 0")
define("||", "x y", lambda x, y: _truth(x) | _truth(y), "0 if both are 0, else 1")
define("!", "x", lambda x: ~_truth(x), "1 if x is 0, else 0")

define("abs", "x", abs, "absolute value")
define("arccos acos", "x", arccos, "inverse cosine")
define("arccosh acosh", "x", lambda x: arcsinh(sqrt(x - 1) * sqrt(x + 1)), "inverse hyperbolic cosine")
define("arcsin asin", "x", arcsin, "inverse sine")
define("arcsinh asinh", "x", arcsinh, "inverse hyperbolic sine")
define("arctan atan", "x", arctan, "inverse tangent")
define("arctanh atanh", "x", lambda x: 0.5 * (log1p(x) - log1p(-x)), "inverse hyperbolic tangent")
define("cloglog", "p", lambda p: log(-log1p(-p)), "log(-log(1 - p))")
define("cos", "x", cos, "cosine")
define("cosh", "x", lambda x: 0.5 * (exp(x) + exp(-x)), "hyperbolic cosine")
define("digamma", "x", digamma, "the derivative of loggam")
define("equals", "x y", operator.eq, "1 if x equals y exactly, else 0", dialect="bugs")
define("equals", "x y", _nearly_equal, "1 if x and y differ by at most 1.8e-15, else 0", dialect="jags")
LINKS["log"] = define("exp", "x", exp, "e to the power x")
define("gammap", "a x", lambda a, x: exp(gamma_tail(a, log(x), 0)), "the regularised lower incomplete gamma function")
LINKS["cloglog"] = define("icloglog", "x", lambda x: 1 - exp(-exp(x)), "1 - exp(-exp(x))")
define("ifelse", "test x y", where, "y if test is 0, else x")
LINKS["logit"] = define("ilogit", "x", ilogit, "1 / (1 + exp(-x))")
define("log", "x", log, "natural logarithm")
define("logfact", "x", lambda x: loggam(x + 1), "log(x!)")
define("loggam", "x", loggam, "the log of the gamma function, for x > 0")
define("logit", "p", logit, "log(p / (1 - p))")
LINKS["probit"] = define("phi", "x", phi, "the standard normal distribution function")
define("pow", "x y", operator.pow, "x to the power y")
define("probit", "p", probit, "the inverse of phi")
define("round", "x", lambda x: floor(x + 0.5), "the nearest whole number; halves go up")
define("sin", "x", sin, "sine")
define("sinh", "x", sinh, "hyperbolic sine")
define("sqrt", "x", sqrt, "square root")
define("step", "x", lambda x: x >= 0, "1 if x >= 0, else 0")
define("tan", "x", tan, "tangent")
define("tanh", "x", tanh, "hyperbolic tangent")
define("trigamma", "x", trigamma, "the derivative of digamma")
define("trunc", "x", lambda x: where(x >= 0, floor(x), -floor(-x)), "x without its fraction")

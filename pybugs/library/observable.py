"""Functions that may be observed. As a distribution each is an indicator, and it may also stand after `<-`."""

# mypy: disable-error-code="override"

import math

import numpy as np

from pybugs.algebra import Expr, concatenate, floor, require, where
from pybugs.library.add_ons import add_on
from pybugs.library.distribution import REAL, VECTOR, Distribution, Domain, Mask, Values
from pybugs.library.elementwise import define
from pybugs.library.registry import register
from pybugs.library.vectors import pick

WHOLE = Domain("a whole number", lambda n: floor(n) == n)


def _interval(t: Expr, cuts: Expr) -> Expr:
    return (t[:, None] > cuts).sum()


def _sum(*terms: Expr) -> Expr:
    return sum(terms[1:], terms[0])


def _round(t: Expr, digits: Expr) -> Expr:
    """Halves go to the even neighbour."""
    scaled = t * 10**digits
    nearest = floor(scaled + 0.5)
    return where(nearest - scaled == 0.5, 2 * floor(0.5 * nearest), nearest) / 10**digits


class Confining(Distribution):
    """Observing it confines its first argument to an interval, which its second argument helps to place."""

    deterministic = True

    def confines(self, x: Values, detail: Expr, continuous: Mask) -> Mask:
        """The lanes for which `limits` says all that x does. `continuous` tells which first arguments are."""
        raise NotImplementedError

    def limits(self, x: Expr, detail: Expr) -> tuple[Expr, Expr]:
        raise NotImplementedError


@register
class Interval(Confining):
    """x is the number of cutpoints below t. Observing it confines t to one interval, which censors it."""

    name, parameters, discrete = "dinterval", {"t": REAL, "cuts": VECTOR}, True

    def conditions(self, t: Expr, cuts: Expr) -> list[tuple[str, Expr]]:
        return [("the cutpoints must be in increasing order", (cuts[:, 1:] < cuts[:, :-1]).sum() <= 0)]

    def support(self, t: Expr, cuts: Expr) -> tuple[float, float]:
        return 0.0, float(cuts.shape[1])

    def confines(self, x: Values, cuts: Expr, continuous: Mask) -> Mask:
        return np.asarray((x == np.floor(x)) & (x >= 0) & (x <= cuts.shape[1]))

    def limits(self, x: Expr, cuts: Expr) -> tuple[Expr, Expr]:
        """x says that lower < t <= upper."""
        end = np.full((cuts.shape[0], 1), math.inf)
        edges = concatenate([-end, cuts, end])
        return pick(x + 1, edges), pick(x + 2, edges)

    def log_density(self, x: Expr, t: Expr, cuts: Expr) -> Expr:
        lower, upper = self.limits(x, cuts)
        return require((t > lower) | (x == 0)) + require(t <= upper)

    def impossible_advice(self, x: Values, *parameters: Values) -> str:
        return "A value at or below the first cutpoint counts as 0. Write NA for a censored value, not its limit."

    def draw(self, rng: object, t: Expr, cuts: Expr) -> Expr:
        return _interval(t, cuts)


@register
class Sum(Distribution):
    """x is the sum of the arguments, element by element. Observing it constrains them."""

    name, parameters, deterministic, variadic = "dsum", {"term": REAL}, True, True

    def log_density(self, x: Expr, *terms: Expr) -> Expr:
        return require(abs(x - _sum(*terms)) <= 1e-8 + 1e-12 * abs(x))

    def draw(self, rng: object, *terms: Expr) -> Expr:
        return _sum(*terms)


@register
class Total(Sum):
    """x is the sum of all the elements of the arguments. Observing it constrains them."""

    name = "sum"


@add_on
class Constraint(Distribution):
    """x is 1 if the condition holds, else 0. Observing a 1 imposes the condition, and a 0 imposes nothing."""

    name, parameters, discrete, deterministic = "dconstraint", {"cond": REAL}, True, True

    def support(self, condition: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_density(self, x: Expr, condition: Expr) -> Expr:
        return require(where(x, abs(condition), (condition == 0) | (x.known() == 0)))

    def impossible_advice(self, x: Values, condition: Values) -> str:
        return "The data and the priors leave no way for the condition to hold."

    def draw(self, rng: object, condition: Expr) -> Expr:
        return condition != 0


@register
class Rounded(Confining):
    """x is t rounded to a number of decimal places. Observing it confines t to the values that round to x."""

    name, parameters = "dround", {"t": REAL, "digits": WHOLE}

    def confines(self, x: Values, digits: Expr, continuous: Mask) -> Mask:
        """Which way a count rounds at a tie is left to the density."""
        return continuous

    def limits(self, x: Expr, digits: Expr) -> tuple[Expr, Expr]:
        return x - 0.5 / 10**digits, x + 0.5 / 10**digits

    def log_density(self, x: Expr, t: Expr, digits: Expr) -> Expr:
        lower, upper = self.limits(x, digits)
        even = abs(x * 10**digits - 2 * floor(0.5 * x * 10**digits + 0.5)) < 0.5
        return require(where(even, t >= lower, t > lower)) + require(where(even, t <= upper, t < upper))

    def draw(self, rng: object, t: Expr, digits: Expr) -> Expr:
        return _round(t, digits)


define("dinterval", "t cuts", _interval, "the number of cutpoints below t", axes=(0, 1))
define("dround", "t digits", _round, "t rounded to a number of decimal places; halves go to the even neighbour")
define("dsum", "term", _sum, "the sum of the arguments, element by element", variadic=True)

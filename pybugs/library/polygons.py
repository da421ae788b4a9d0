"""Densities made of straight lines, as elicited from a lowest, a likeliest and a highest value."""

# mypy: disable-error-code="override"

from pybugs.algebra import Expr, exp, log, maximum, minimum, sqrt, where
from pybugs.library.add_ons import add_on
from pybugs.library.continuous import SpecialCase
from pybugs.library.distribution import REAL, Distribution, Typical, clip


def _slope(distance: Expr, width: Expr) -> Expr:
    """The height at a distance from the foot of a side, which may be vertical."""
    return where(width > 0, minimum(distance / width, 1), 1.0)


def _area(a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
    return 0.5 * (c + d - a - b)


@add_on
class Trapezium(Distribution):
    """Rises in a straight line from 0 at a to b, is level from b to c, and falls to 0 at d."""

    name, parameters = "dtrap", dict.fromkeys("abcd", REAL)

    def conditions(self, a: Expr, b: Expr, c: Expr, d: Expr) -> list[tuple[str, Expr]]:
        rule = "the arguments must be in increasing order, and not all equal"
        return [(rule, holds) for holds in (a <= b, b <= c, c <= d, a < d)]

    def support(self, a: Expr, b: Expr, c: Expr, d: Expr) -> tuple[Expr, Expr]:
        return a, d

    def log_density(self, x: Expr, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        return log(minimum(_slope(x - a, b - a), _slope(d - x, d - c))) - log(_area(a, b, c, d))

    def log_cdf(self, x: Expr, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        up, down = minimum(x, b) - a, maximum(x - c, 0)
        covered = 0.5 * up * _slope(up, b - a) + (clip(x, b, c) - b) + down * (1 - 0.5 * _slope(down, d - c))
        return minimum(log(covered) - log(_area(a, b, c, d)), 0)

    def log_survival(self, x: Expr, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        return self.log_cdf(-x, -d, -c, -b, -a)

    def quantile(self, below: Expr, above: Expr, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        left, right = (2 * _area(a, b, c, d) * exp(tail) for tail in (below, above))
        later = where(right < d - c, d - sqrt(right * (d - c)), 0.5 * (a + b + left))
        return where(left < b - a, a + sqrt(left * (b - a)), later)

    def typical(self, a: Expr, b: Expr, c: Expr, d: Expr) -> Typical:
        return Typical(0.25 * (a + b + c + d), 0.5)


@add_on
class Triangle(SpecialCase):
    """Rises in a straight line from 0 at a to its peak at b, and falls to 0 at c."""

    name, parameters, general = "dtriang", dict.fromkeys("abc", REAL), Trapezium()

    def widened(self, a: Expr, b: Expr, c: Expr) -> tuple[Expr, ...]:
        return a, b, b, c

"""Categories whose chances come from a formula: ordered responses, and the states of a Markov process."""

# mypy: disable-error-code="override"

import math

import numpy as np

from pybugs.algebra import Expr, concatenate, log, log1mexp, lookup, maximum, minimum, softplus
from pybugs.library.add_ons import add_on
from pybugs.library.discrete import Categorical, Count
from pybugs.library.distribution import COUNT, MATRIX, NON_NEGATIVE, REAL, VECTOR, all_of
from pybugs.library.draws import Random
from pybugs.library.function import describe_shape
from pybugs.library.matrices import exponential
from pybugs.library.special import log_phi, normal_quantile
from pybugs.library.vectors import pick

UNBALANCED = 1e-6  # how far from 0 a row of rates may add up


class Ordered(Count):
    """x is 1 more than the number of cutpoints below mu plus a symmetric error."""

    def log_below(self, z: Expr) -> Expr:
        """Of the error."""
        raise NotImplementedError

    def log_between(self, mu: Expr, lower: Expr, upper: Expr) -> Expr:
        raise NotImplementedError

    def error(self, below: Expr, above: Expr) -> Expr:
        raise NotImplementedError

    def conditions(self, mu: Expr, cuts: Expr) -> list[tuple[str, Expr]]:
        rising = cuts[:, :-1] <= cuts[:, 1:]
        return [("the cutpoints must be in increasing order", rising[:, k]) for k in range(rising.shape[1])]

    def support(self, mu: Expr, cuts: Expr) -> tuple[float, float]:
        return 1.0, cuts.shape[1] + 1.0

    def log_density(self, x: Expr, mu: Expr, cuts: Expr) -> Expr:
        end = np.full((cuts.shape[0], 1), math.inf)
        lower, upper = concatenate([-end, cuts]), concatenate([cuts, end])
        if x.is_constant:
            return self.log_between(mu, pick(x, lower), pick(x, upper))
        return lookup(x, self.log_between(mu[:, None], lower, upper))

    def log_cdf(self, x: Expr, mu: Expr, cuts: Expr) -> Expr:
        return self.log_below(pick(x, cuts) - mu)

    def log_survival(self, x: Expr, mu: Expr, cuts: Expr) -> Expr:
        return self.log_below(mu - pick(x, cuts))

    def quantile(self, below: Expr, above: Expr, mu: Expr, cuts: Expr) -> Expr:
        return 1 + ((mu + self.error(below, above))[:, None] > cuts).sum()


@add_on
class OrderedLogit(Ordered):
    """P(X <= x) = ilogit(cuts[x] - mu), for x = 1, ..., length(cuts) + 1. The cutpoints are in increasing order."""

    name, parameters = "dordered.logit", {"mu": REAL, "cuts": VECTOR}

    def log_below(self, z: Expr) -> Expr:
        return -softplus(-z)

    def log_between(self, mu: Expr, lower: Expr, upper: Expr) -> Expr:
        """The difference of two logistic curves factorises, so nothing cancels."""
        return self.log_below(upper - mu) + self.log_below(mu - lower) + log1mexp(lower - upper)

    def error(self, below: Expr, above: Expr) -> Expr:
        return below - above


@add_on
class OrderedProbit(Ordered):
    """P(X <= x) = phi(cuts[x] - mu), for x = 1, ..., length(cuts) + 1. The cutpoints are in increasing order."""

    name, parameters = "dordered.probit", OrderedLogit.parameters

    def log_below(self, z: Expr) -> Expr:
        return log_phi(z)

    def log_between(self, mu: Expr, lower: Expr, upper: Expr) -> Expr:
        """The interval is mirrored into the left tail, where nothing cancels."""
        larger = log_phi(minimum(upper - mu, mu - lower))
        smaller = log_phi(minimum(lower - mu, mu - upper))
        return larger + log1mexp(smaller - larger)

    def error(self, below: Expr, above: Expr) -> Expr:
        return normal_quantile(below, above)


@add_on
class MarkovState(Count):
    """mexp(time Q)[from, x]: the state of a Markov process after a time. Q holds its rates, and its rows add to 0."""

    name, parameters = "dmstate", {"from": COUNT, "time": NON_NEGATIVE, "Q": MATRIX}

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        if len(set(shapes[2])) != 1:
            raise ValueError(f"Q in dmstate must be a square matrix, not {describe_shape(shapes[2])}")

    def conditions(self, first: Expr, time: Expr, rates: Expr) -> list[tuple[str, Expr]]:
        states = rates.shape[1]
        between = rates[:, ~np.eye(states, dtype=bool)]
        balance = "each row of Q must add to 0\nMake each Q[i, i] minus the sum of the rest of its row."
        return [
            (f"from must be a state, from 1 to {states}", (first >= 1) & (first <= states)),
            ("Q must not be negative off its diagonal", all_of(between >= 0)),
            (balance, all_of(abs(rates.sum()) <= UNBALANCED * maximum(between.sum(), 1)[:, None])),
        ]

    def support(self, first: Expr, time: Expr, rates: Expr) -> tuple[float, float]:
        return 1.0, float(rates.shape[1])

    def _chances(self, first: Expr, time: Expr, rates: Expr) -> Expr:
        return maximum(lookup(first[:, None], exponential(time[:, None, None] * rates).swapaxes(1, 2)), 0)

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        return lookup(x, log(self._chances(*parameters)))

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return Categorical().log_cdf(x, self._chances(*parameters))

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return Categorical().log_survival(x, self._chances(*parameters))

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        return rng.categorical(self._chances(*parameters))

    def draw_between(self, rng: Random, lower: Expr, upper: Expr, *parameters: Expr) -> Expr:
        return Categorical().draw_between(rng, lower, upper, self._chances(*parameters))

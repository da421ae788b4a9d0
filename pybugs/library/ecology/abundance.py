"""N-mixtures: repeated counts of a population whose size is summed out."""

# mypy: disable-error-code="override"

import math
from dataclasses import replace
from typing import Any, NamedTuple

from pybugs import algebra
from pybugs.algebra import Expr, Primitive, concatenate, fold, maximum, stack, where
from pybugs.library.discrete import NegativeBinomial, Poisson
from pybugs.library.distribution import COUNT, NON_NEGATIVE, POSITIVE, Distribution, Domain, Mask
from pybugs.library.draws import Random
from pybugs.library.ecology.records import AXES, LENGTH, Record, chances, padded, variant
from pybugs.library.series import BetaBinomial
from pybugs.library.special import log_choose, slope
from pybugs.native.jit import Vector, inline, length, routine
from pybugs.native.maths import exp, log

LIMIT = Domain("a whole number, or -1 for no limit", lambda n: (n >= -1) & (algebra.floor(n) == n))
MOST_UNSEEN = 10**6  # animals. A state that needs more is ruled out, since each takes a turn of a loop
NEGLIGIBLE, HUGE = 1e-16, 1e150
LOG_SUM, MEAN = 0.0, 1.0
HEAD = 3


@inline
def _growth(n: float, rate: float, size: float) -> float:
    """The ratio of the weights of n and n - 1 animals. An infinite size stands for the Poisson."""
    return rate * (n + size - 1.0 if size < math.inf else 1.0) / n


@routine
def _series(log_rate: float, size: float, wanted: float, row: Vector) -> float:
    """Over the numbers of animals from the least, whose term is 1. It gives the log of the sum, or the mean excess.

    The row holds the least and the most, and s, which is infinite for binomial counts. Then comes each count with
    the second shape of its beta distribution.
    """
    least, most, s, rate = row[0], row[1], row[2], exp(log_rate)
    if not (most - least <= MOST_UNSEEN or _growth(least + MOST_UNSEEN, rate, size) < 1.0):
        return math.nan
    term, total, moment, taken_out = 1.0, 1.0, 0.0, 0.0
    for excess in range(1, MOST_UNSEEN + 2):
        n = least + excess
        if n > most:
            break
        if excess > MOST_UNSEEN:
            return math.nan
        ratio = growth = _growth(n, rate, size)
        for k in range(HEAD, length(row), 2):
            ratio *= n / (n - row[k])
            if s < math.inf:
                ratio *= (n - 1.0 + row[k + 1] - row[k]) / (n - 1.0 + s)
        term *= ratio
        total, moment = total + term, moment + excess * term
        if total > HUGE:
            term, moment, taken_out, total = term / total, moment / total, taken_out + log(total), 1.0
        if not (growth >= 1.0 or term > NEGLIGIBLE * total * (1.0 - ratio)):
            break
    return moment / total if wanted == MEAN else taken_out + log(total)


def _partials(out: Expr, log_rate: Expr, size: Expr, wanted: Expr, row: Expr) -> tuple[Expr | None, ...]:
    def again(*arguments: Any) -> Expr:
        """The row is already one node, which a call would pack a second time."""
        assert row.graph is not None
        return Expr.of(row.graph, row.graph.add_rows(_SERIES.op, stack([*arguments, row]).nodes(row.graph)))

    in_size = slope(lambda x: again(log_rate, x, wanted), size) if not size.is_constant else Expr(0)
    return again(log_rate, size, MEAN) if (wanted.offset == LOG_SUM).all() else None, in_size, None, None


_SERIES: Primitive = Primitive(_series, _partials, cost=150)


class Arguments(NamedTuple):
    """`theta` and `s` are None in the variants that lack them."""

    mean: Expr
    theta: Expr | None
    p: Expr
    s: Expr | None
    least: Expr
    most: Expr

    def population(self) -> tuple[Distribution, tuple[Expr, ...]]:
        if self.theta is None:
            return Poisson(), (self.mean,)
        return NegativeBinomial(), (1 / (1 + self.theta * self.mean), 1 / self.theta)


class Abundance(Record):
    """Each x[j] is dbin(prob[j], N), where N is dpois(lambda), summed from Nmin to Nmax. With theta, N is negative
    binomial with variance lambda + theta lambda^2. With s, x[j] is dbetabin(s prob[j], s (1 - prob[j]), N)."""

    fixed = ("Nmin", "Nmax", "len")

    def _named(self, parameters: tuple[Expr, ...]) -> Arguments:
        own = dict(zip(self.parameters, parameters, strict=True))
        most = where(own["Nmax"] < 0, math.inf, own["Nmax"])
        return Arguments(own["lambda"], own.get("theta"), padded(own["prob"], 2), own.get("s"), own["Nmin"], most)

    def check_sizes(self, shape: tuple[int, ...], *parameters: Expr) -> None:
        if self.ndim:
            super().check_sizes(shape, *parameters)

    def conditions(self, *parameters: Expr) -> list[tuple[str, Expr]]:
        own = self._named(parameters)
        return [("Nmin must not exceed Nmax", own.least <= own.most)]

    def support(self, *parameters: Expr) -> tuple[float, Expr]:
        return 0.0, padded(self._named(parameters).most, self.ndim + 1)

    def log_margin(self, x: Expr, seen: Mask, *parameters: Expr) -> Expr:
        own, x, seen = self._named(parameters), padded(x * seen, 2), seen.reshape(len(seen), -1)
        mean, theta, p, s, least, most = own
        least, (population, shapes) = maximum(fold(maximum, x), least), own.population()
        n, log_rate, size = least[:, None], algebra.log(mean), Expr(math.inf)
        if theta is not None:
            log_rate, size = algebra.log(theta * mean) + algebra.log(shapes[0]), shapes[1]
        if s is None:
            missed, second = algebra.log(1 - p) * seen, Expr(0)
            counted = x * algebra.log(p) + (n - x) * missed + log_choose(n, x)
            log_rate = log_rate + missed.sum()
        else:
            second = s[:, None] * where(seen, 1 - p, 1.0)
            counted = where(seen, BetaBinomial().log_density(x, s[:, None] * p, s[:, None] * (1 - p), n), 0.0)
        lanes = counted.shape[0], log_rate.shape[0], most.shape[0]
        head = stack([least, most, math.inf if s is None else s]).broadcast_to((max(lanes), HEAD))
        pairs = stack([x, second]).broadcast_to((max(lanes), x.shape[1], 2)).reshape(max(lanes), -1)
        rest = _SERIES(log_rate, size, LOG_SUM, concatenate([head, pairs]))
        return population.log_density(least, *shapes) + counted.sum() + rest

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        own, each = self._named(parameters), rng.shaped(rng.shape[0], math.prod(rng.shape[1:]))
        population, shapes = own.population()
        n = population.draw_between(rng.shaped(rng.shape[0]), own.least, own.most, *shapes)[:, None]
        if own.s is None:
            return each.binomial(n, own.p).reshape(rng.shape)
        return BetaBinomial().draw(each, own.s[:, None] * own.p, own.s[:, None] * (1 - own.p), n).reshape(rng.shape)


class BetaBinomials(Record):
    """Each x[j] is dbetabin(shape1[j], shape2[j], N)."""

    def support(self, n: Expr, *_: Expr) -> tuple[float, Expr]:
        return 0.0, n[:, None]

    def log_margin(self, x: Expr, seen: Mask, n: Expr, a: Expr, b: Expr, _: Expr) -> Expr:
        return where(seen, BetaBinomial().log_density(x, padded(a, 2), padded(b, 2), n[:, None]), 0.0).sum()

    def draw(self, rng: Random, n: Expr, a: Expr, b: Expr, _: Expr) -> Expr:
        return BetaBinomial().draw(rng, padded(a, 2), padded(b, 2), n[:, None])


def _add_mixtures(kind: str, dispersion: dict[str, Domain], spread: dict[str, Domain]) -> None:
    for ending in ("s", "v", "oneObs") if kind else "sv":
        single, p = ending == "oneObs", chances("v" if ending == "v" else "s")
        parameters = {"lambda": NON_NEGATIVE} | dispersion | {"prob": p} | spread | {"Nmin": LIMIT, "Nmax": LIMIT}
        traits = {"ndim": int(not single), "aliases": (f"dNmixtureAD{kind}_{ending}",)}
        variant(Abundance, f"dNmixture{kind}_{ending}", parameters | ({} if single else LENGTH), **traits)


_add_mixtures("", {}, {})
_add_mixtures("_BNB", {"theta": POSITIVE}, {})
_add_mixtures("_BBP", {}, {"s": POSITIVE})
_add_mixtures("_BBNB", {"theta": POSITIVE}, {"s": POSITIVE})
for _a in "sv":
    _shapes = dict.fromkeys(("shape1", "shape2"), replace(POSITIVE, ndim=AXES[_a]))
    variant(BetaBinomials, f"dBetaBinom_{_a}", {"N": COUNT} | _shapes | LENGTH)

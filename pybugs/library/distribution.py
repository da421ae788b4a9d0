"""What a distribution is. Checks, densities, draws, the reference page and the tests all derive from one entry.

Every argument is an `Expr` with a leading axis of lanes, one for each node of a statement or of length 1, and then
the argument's own axes. Results have the axis of lanes too.
"""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, as_expr, exp, floor, log, log1mexp, logaddexp, maximum, minimum, where
from pybugs.system.records import read_only

Form = Literal["scalar", "discrete", "vector", "simplex", "precision", "flows", "correlations"]
Mask = NDArray[np.bool_]
Values = NDArray[np.float64]
ROUNDING = 1e-12  # by which a computed probability or count may miss its range, as 1 - 0.9 - 0.1 does


@dataclass(frozen=True)
class Domain:
    """The values that a parameter may take. `holds` gives 0 or 1 for each element; `rule` follows "must be"."""

    rule: str
    holds: Callable[[Expr], Expr]
    ndim: int = 0


def _slack(x: Expr) -> Values:
    """0, unless x is a fraction that can sit exactly on a limit. So walls and intervals are otherwise exact."""
    return np.asarray(ROUNDING * x.may_just_miss())


REAL = Domain("a number", lambda x: Expr(np.ones(x.shape)))
POSITIVE = Domain("positive", lambda x: x > 0)
NON_NEGATIVE = Domain("at least 0", lambda x: x >= -_slack(x))
PROBABILITY = Domain("between 0 and 1", lambda p: (p >= -_slack(p)) & (p <= 1 + _slack(p)))
COUNT = Domain("a whole number, at least 0", lambda n: (n >= 0) & (floor(n) == n))
VECTOR = Domain("numbers", REAL.holds, 1)
WEIGHTS = Domain(NON_NEGATIVE.rule, NON_NEGATIVE.holds, 1)
POSITIVES = Domain(POSITIVE.rule, POSITIVE.holds, 1)
MATRIX = Domain("numbers", REAL.holds, 2)


@read_only
class Coordinates:
    """Unknowns as functions of leaves that samplers can move freely, within each leaf's interval.

    `leaves` is (lanes, coordinates), `free` maps values back to them, and `log_jacobian` is one for each lane.
    A simplex is exp(u - normaliser), with a last u of 0 and a held normaliser. A precision matrix has held elements
    of L L', and its leaves are L's lower triangle, row by row, with the diagonal as logs. A covariance matrix has the
    coordinates of its `inverse`, which is such a precision.
    """

    form: Form
    leaves: Nodes
    value: Expr
    log_jacobian: Expr
    free: Callable[[Expr], Expr]
    normaliser: Expr | None = None
    inverse: Expr | None = None

    @property
    def precision(self) -> Expr:
        return self.value if self.inverse is None else self.inverse


class Typical(NamedTuple):
    """Where to start a scalar. `sd` is on the log or logit scale if the support is limited, except for a count."""

    centre: Expr | None
    sd: Values | float


@read_only
class Mixture:
    """A distribution as the mean of a conjugate one over independent dgamma(shape, shape) weights, `count` a lane.

    `arguments` gives those of `conditional`, from the weights, which are (lanes, count).
    """

    count: int
    shape: Expr
    conditional: "Distribution"
    arguments: Callable[[Expr], tuple[Expr, ...]]


def everywhere(condition: Expr) -> bool:
    """Whether a condition is known to hold for every element."""
    return condition.is_constant and bool(condition.offset.all())


def known_or(x: Expr, otherwise: float) -> Values:
    values = x.known()
    return np.where(np.isnan(values), otherwise, values)


def all_of(condition: Expr) -> Expr:
    """For each lane, whether a condition holds for all of its elements."""
    return condition if condition.ndim == 1 else (~condition).reshape(condition.shape[0], -1).sum() <= 0


def clip(x: Any, lower: Any, upper: Any) -> Expr:
    return minimum(maximum(x, lower), upper)


class Distribution:
    """A subclass's docstring is its entry in the reference page.

    A scalar one that gives `log_cdf` or `log_survival` can be censored, truncated and drawn from.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    dialect: ClassVar[str | None] = None  # set where the other dialect reads the same call differently
    parameters: ClassVar[dict[str, Domain]]
    ndim: ClassVar[int] = 0  # axes of the value
    discrete: ClassVar[bool] = False
    proper: ClassVar[bool] = True  # an improper one cannot be drawn from
    fractional_data: ClassVar[bool] = False  # it is discrete, yet its formula is applied to any observed value
    deterministic: ClassVar[bool] = False  # the density is an indicator of `draw`, which uses no random numbers
    variadic: ClassVar[bool] = False  # the one parameter stands for any number of them
    fixed: ClassVar[tuple[str, ...]] = ()  # parameters that must be data; a plate's lanes share those that are vectors
    continues: ClassVar[str] = ""  # a parameter that names a node, whose own arguments `continuing` adds to these
    too_large_to_draw: ClassVar[bool] = False
    pools: ClassVar[bool] = False  # `log_factors` gains from seeing all of a plate's lanes at once
    labels: ClassVar[float] = 0  # if its values only name groups: how many names the arrays that they subscript allow
    located: ClassVar[bool] = False  # the first parameter is the centre, and `deviation` gives the spread about it
    of_logs: ClassVar[bool] = False  # that centre and spread are those of log(x)
    limited_by_parameters: ClassVar[bool] = False  # they are its two ends, and it is flat between them
    ignores_value: ClassVar[bool] = False  # the density is only a term of the likelihood
    needs_chance: ClassVar[bool] = False  # a value above 0 rules out a first parameter of 0
    stays_linear: ClassVar[bool] = False  # between bounds it keeps its own scale, on which it is conjugate
    stays_logit: ClassVar[bool] = False  # likewise for the logit scale
    vanishes_at_zero: ClassVar[bool] = False  # the density is 0 there, where its formula is undefined
    vague_at_zero: ClassVar[bool] = False  # people write a parameter of 0 when they mean a vague prior
    shapes_at_edges: ClassVar[Mapping[int, int]] = {}  # for each edge, the parameter that is the power of x there
    unless_zeros_trick: ClassVar[Mapping[str, Domain]] = {}  # stricter domains, from which only that trick is free

    def varied(self, **traits: Any) -> "Distribution":
        other = copy.copy(self)
        vars(other).update(traits)
        return other

    def restated(self, *parameters: Expr) -> tuple["Distribution", tuple[Expr, ...]]:
        """The same law, by other arguments if those can be computed with more digits."""
        return self, parameters

    def given(self, *parameters: Expr) -> "Distribution":
        """What it is for these `fixed` arguments. Raise ValueError, with a sentence for the user, at a fault."""
        return self

    def continuing(self, source: "Distribution") -> "Distribution":
        raise NotImplementedError

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        """Raise ValueError, with a sentence for the user, if the value's and the arguments' own axes do not fit."""

    def stated_shape(self, *parameters: Expr) -> tuple[int, ...] | None:
        """The value's own axes, where they follow from the arguments and are not simply those of one of them."""
        return None

    def check_sizes(self, shape: tuple[int, ...], *parameters: Expr) -> None:
        """As `check_shapes`, for constant arguments that state or subscript the value's own axes."""

    def conditions(self, *parameters: Expr) -> list[tuple[str, Expr]]:
        """Rules that bind several parameters or elements together, each with a 0 or 1 for every lane."""
        return []

    def support(self, *parameters: Expr) -> tuple[Any, Any]:
        """The lowest and highest value of each element."""
        return -math.inf, math.inf

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        """With all constants. The parameters may be taken as valid, and x as inside the support."""
        raise NotImplementedError

    def log_factors(self, x: Expr, *parameters: Expr) -> Expr:
        """For the samplers: a term for each lane, with the total of `log_density`. If it `pools`, they may differ."""
        return self.log_density(x, *parameters)

    def impossible_advice(self, x: Values, *parameters: Values) -> str | None:
        """What to do about one lane's data that have probability zero. NaN stands for all that is unknown."""
        return None

    def range_advice(self, x: float, highest: float) -> str | None:
        """What to do about a datum outside the support."""
        return None

    def argument_advice(self, *parameters: Expr) -> str | None:
        """What to do about one lane's arguments, of which one is outside its domain."""
        return None

    def log_margin(self, x: Expr, seen: Mask, *parameters: Expr) -> Expr:
        """The log density of the elements that are `seen`, in each lane. The others may hold anything."""
        raise NotImplementedError

    @property
    def has_margins(self) -> bool:
        return type(self).log_margin is not Distribution.log_margin

    def ignored(self, shape: tuple[int, ...], *parameters: Expr) -> Mask:
        """Elements of the value that only pad it. A missing one is taken as 0, and not sampled."""
        return np.zeros(shape, bool)

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        """log P(X <= x), for x inside the support and short of its top."""
        if not self.has_tails:
            raise ValueError(f"{self.name} has no distribution function")
        return log1mexp(self.log_survival(x, *parameters))

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        """log P(X > x), likewise."""
        return log1mexp(self.log_cdf(x, *parameters))

    @property
    def has_tails(self) -> bool:
        kind = type(self)
        return kind.log_cdf is not Distribution.log_cdf or kind.log_survival is not Distribution.log_survival

    @property
    def can_draw(self) -> bool:
        """False for an improper distribution, and for a user's own that gives only a density."""
        has_method = self.has_tails or type(self).draw is not Distribution.draw
        return self.proper and has_method and not self.too_large_to_draw

    def log_tail(self, upper: bool, x: Expr, *parameters: Expr) -> Expr:
        """`log_survival` or `log_cdf`, for any x."""
        lo, hi = self.support(*parameters)
        x = floor(x) if self.discrete else x
        before, after = x < lo if self.discrete else x <= lo, x >= hi
        first, last = (0.0, -math.inf) if upper else (-math.inf, 0.0)
        if everywhere(before | after):
            return where(before, first, last)
        inside = self.log_survival(x, *parameters) if upper else self.log_cdf(x, *parameters)
        return where(before, first, where(after, last, inside))

    def _short_of(self, lower: Expr) -> Expr:
        """The x for which X > x means X >= lower."""
        return -floor(-lower) - 1 if self.discrete else lower

    def log_mass(self, lower: Expr, upper: Expr, *parameters: Expr) -> Expr:
        """The log probability of lower <= x <= upper. Absent limits are constant infinities."""
        lo, hi = self.support(*parameters)
        lower, upper = as_expr(lower), as_expr(upper)
        no_lower, no_upper, lower = lower <= lo, upper >= hi, self._short_of(lower)
        if everywhere(no_upper):
            return where(no_upper, self.log_tail(True, lower, *parameters), 0.0)
        below = self.log_tail(False, upper, *parameters)
        if everywhere(no_lower):
            return where(no_lower, below, 0.0)
        # The difference is taken in the smaller tail, where nothing cancels.
        above = self.log_tail(True, lower, *parameters)
        larger = minimum(above, below)
        smaller = where(
            above < below, self.log_tail(True, upper, *parameters), self.log_tail(False, lower, *parameters)
        )
        between = where(smaller < larger, larger + log1mexp(smaller - larger), -math.inf)
        return where(no_upper, above, where(no_lower, below, between))

    def quantile(self, below: Expr, above: Expr, *parameters: Expr) -> Expr:
        """The least x that has log P(X <= x) >= below. `above` is the log of the other tail. This one bisects."""
        lo, hi = (as_expr(limit) for limit in self.support(*parameters))
        upper = above < below

        def reached(x: Expr) -> Expr:
            return where(
                upper, self.log_tail(True, x, *parameters) <= above, self.log_tail(False, x, *parameters) >= below
            )

        if self.discrete:
            x = maximum(lo, -(2.0**40)) - 1
            widest = min(float(hi.interval()[1].max() - x.interval()[0].min()), 2.0**42)
            for bit in reversed(range(int(widest).bit_length())):
                x = where(reached(x + 2.0**bit), x, x + 2.0**bit)
            return minimum(x + 1, hi)
        # On a log scale from a finite lower limit, or from 0 in both directions, which spans every size of number.
        bounded, z = lo > -math.inf, as_expr(0.0)

        def place(z: Expr) -> Expr:
            return where(bounded, lo + exp(z), 1e-30 * (exp(z) - exp(-z)))

        for bit in range(9, -45, -1):
            z = where(reached(place(z)), z - 2.0**bit, z + 2.0**bit)
        return minimum(place(z), hi)

    def draw(self, rng: Any, *parameters: Expr) -> Expr:
        """`rng` is a `library.draws.Random(graph, shape)`, whose shape is that of all the lanes' values."""
        above = -rng.exponential()
        return self.quantile(log1mexp(above), above, *parameters)

    def draw_between(self, rng: Any, lower: Expr, upper: Expr, *parameters: Expr) -> Expr:
        """By inversion, with both tails kept on the log scale."""
        lo, hi = self.support(*parameters)
        lower, upper = as_expr(lower), as_expr(upper)
        if everywhere(upper >= hi):
            if everywhere(lower <= lo):
                return self.draw(rng, *parameters)
            above = self.log_mass(lower, upper, *parameters) - rng.exponential()
            below = log1mexp(above)
        else:
            u, mass = rng.uniform(), self.log_mass(lower, upper, *parameters)
            left = logaddexp(self.log_tail(False, self._short_of(lower), *parameters), mass + log(u))
            right = logaddexp(self.log_tail(True, upper, *parameters), mass + log(1 - u))
            below, above = where(left < right, left, log1mexp(right)), where(left < right, log1mexp(left), right)
        if self.discrete:
            lower, upper = -floor(-lower), floor(upper)
        return clip(self.quantile(below, above, *parameters), lower, upper)

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates | None:
        """For a value with structure. None means that each element is a coordinate within its own support."""
        return None

    def structure(self, *parameters: Expr) -> Mask | None:
        """A row for each lane, if only lanes with equal rows can be given their `coordinates` together."""
        return None

    def shared_total(self, *parameters: Expr) -> tuple[Expr, Expr] | None:
        """For counts that must add to a total: their weights, and that total."""
        return None

    def as_mixture(self, *parameters: Expr) -> Mixture | None:
        """How to sample an unknown that has no bounds, if helpers make it conjugate."""
        return None

    def typical(self, *parameters: Expr) -> Typical | None:
        """A moderate value of a scalar, where a draw from a vague prior would not be one."""
        return None

    def deviation(self, *parameters: Expr) -> Values:
        """For each lane of one that is `located`: roughly its least standard deviation. Unknown is inf or NaN."""
        raise NotImplementedError

"""When, and on which side, a drifting Brownian motion leaves an interval: the diffusion model of response times.

The kernels are for the lower end of (0, 1), from a start at w. Each has one series for early times, from reflections
in the ends, and one for late times, from the interval's modes (Navarro and Fuss 2009).
"""

# mypy: disable-error-code="override"

import math
from collections.abc import Callable

from pybugs import algebra
from pybugs.algebra import Expr, Primitive, maximum, require, square, where
from pybugs.library.add_ons import ADD_ONS, add_on
from pybugs.library.continuous import SpecialCase
from pybugs.library.derived import density_function
from pybugs.library.distribution import NON_NEGATIVE, POSITIVE, REAL, Distribution, Domain, Values
from pybugs.library.elementwise import define
from pybugs.library.special import LOG_PI, LOG_ROOT_2PI, scalar_log_phi, slope
from pybugs.native.jit import routine
from pybugs.native.maths import exp, log, log1mexp

LATE, REFLECTIONS, MODES = 0.3, 2, 5  # with these, the first term that is left out is below 1e-16 of the sum
DECAY = 0.5 * math.pi**2
INSIDE = Domain("above 0 and below 1", lambda w: (w > 0) & (w < 1))


@routine
def _log_passage(t: float, w: float) -> float:
    """The density of leaving at time t, with no drift."""
    if not t > 0.0:
        return -math.inf
    total = 0.0
    if t < LATE:
        for k in range(-REFLECTIONS, REFLECTIONS + 1):
            total += (w + 2 * k) * exp(-2 * k * (w + k) / t)
        return log(total / (t * math.sqrt(t))) - 0.5 * w * w / t - LOG_ROOT_2PI
    # Recurrences give each sin(k pi w) and exp(-DECAY t (k^2 - 1)).
    before, sine, twice_cosine = 0.0, math.sin(math.pi * w), 2.0 * math.cos(math.pi * w)
    weight = 1.0
    step = fall = exp(-DECAY * t)
    for k in range(1, MODES + 1):
        total += k * sine * weight
        before, sine = sine, twice_cosine * sine - before
        step *= fall * fall
        weight *= step
    return log(total) - DECAY * t + LOG_PI


@routine
def _log_later(t: float, w: float, v: float) -> float:
    """The probability of leaving at the lower end, and after time t, with drift v."""
    speed, total = abs(v), 0.0
    if t >= LATE:
        for k in range(1, MODES + 1):
            total += k * math.sin(k * math.pi * w) * exp(-DECAY * t * (k * k - 1)) / (0.5 * v * v + DECAY * k * k)
        return log(total) - (DECAY + 0.5 * v * v) * t - v * w + LOG_PI
    ever = log(math.expm1(-2.0 * speed * (1.0 - w)) / math.expm1(-2.0 * speed) if speed > 1e-100 else 1.0 - w)
    if t > 0.0:
        root = math.sqrt(t)
        for k in range(-REFLECTIONS - 1, REFLECTIONS + 2):
            distance = abs(w + 2 * k)
            near = exp(speed * (w - distance) + scalar_log_phi((speed * t - distance) / root))
            far = exp(speed * (w + distance) + scalar_log_phi(-(speed * t + distance) / root))
            total += near + far if k >= 0 else -(near + far)
    return ever + log1mexp(min(log(total) - ever, 0.0)) - (v + speed) * w


@routine
def _time(later: float, w: float, v: float) -> float:
    """The inverse of `_log_later`, by bisection on a log scale."""
    z, step = 0.0, 16.0
    for _ in range(48):
        z += step if _log_later(exp(z), w, v) > later else -step
        step *= 0.5
    return exp(z) if later + w + v < math.inf else math.nan


def _slopes(primitive: Primitive, arguments: tuple[Expr, ...], scales: tuple[Expr | float, ...]) -> list[Expr]:
    def in_one(k: int) -> Callable[[Expr], Expr]:
        return lambda x: primitive(*arguments[:k], x, *arguments[k + 1 :])

    return [slope(in_one(k), arguments[k], scale) for k, scale in enumerate(scales)]


log_passage: Primitive = Primitive(
    _log_passage, lambda out, t, w: _slopes(log_passage, (t, w), (t, w * (1 - w))), cost=61
)
log_later: Primitive = Primitive(
    _log_later, lambda out, t, w, v: _slopes(log_later, (t, w, v), (1, w * (1 - w), 1)), hi=0, cost=400
)
time_of = Primitive(_time, lo=0, cost=15_000)


def _mirrored(upper: Expr, beta: Expr, delta: Expr) -> tuple[Expr, Expr]:
    """The start and the drift, as seen from the end that is reached."""
    return where(upper, 1 - beta, beta), (1 - 2 * upper) * delta


@add_on
class Wiener(Distribution):
    """abs(x) - tau is the time at which a Brownian motion with drift delta, started at alpha beta, leaves (0, alpha).
    x is negative if it leaves at 0."""

    name, parameters = "dwiener", {"alpha": POSITIVE, "tau": NON_NEGATIVE, "beta": INSIDE, "delta": REAL}

    def log_density(self, x: Expr, alpha: Expr, tau: Expr, beta: Expr, delta: Expr) -> Expr:
        t, (w, v) = abs(x) - tau, _mirrored(x > 0, beta, delta)
        driftless = log_passage(t / square(alpha), w) - 2 * algebra.log(alpha)
        return driftless - v * (alpha * w) - 0.5 * (t * square(delta)) + require(tau < abs(x))

    def impossible_advice(self, x: Values, alpha: Values, tau: Values, *_: Values) -> str | None:
        return "A response time must be longer than tau, and in the same unit." if abs(x) <= tau else None

    def log_cdf(self, x: Expr, alpha: Expr, tau: Expr, beta: Expr, delta: Expr) -> Expr:
        w, v = _mirrored(x > tau, beta, delta)
        beyond = log_later(maximum(abs(x) - tau, 0) / square(alpha), w, v * alpha)
        # 1 less the far tail may round to less than the whole of the lower end.
        return where(x > tau, maximum(algebra.log1mexp(beyond), log_later(0, beta, delta * alpha)), beyond)

    def log_survival(self, x: Expr, alpha: Expr, tau: Expr, beta: Expr, delta: Expr) -> Expr:
        return self.log_cdf(-x, alpha, tau, 1 - beta, -delta)

    def quantile(self, below: Expr, above: Expr, alpha: Expr, tau: Expr, beta: Expr, delta: Expr) -> Expr:
        upper = below > log_later(0, beta, delta * alpha)
        w, v = _mirrored(upper, beta, delta)
        return (2 * upper - 1) * (tau + square(alpha) * time_of(where(upper, above, below), w, v * alpha))


@add_on
class ScaledWiener(SpecialCase):
    """dwiener(alpha / s, tau, beta, delta / s): the motion's standard deviation is s after one unit of time."""

    name, parameters, general = "dwieners", Wiener.parameters | {"s": POSITIVE}, Wiener()

    def widened(self, alpha: Expr, tau: Expr, beta: Expr, delta: Expr, s: Expr) -> tuple[Expr, ...]:
        return alpha / s, tau, beta, delta / s


ADD_ONS.add("dlogwiener")
define("dlogwiener", "x alpha tau beta delta", density_function(Wiener()), "the log density of dwiener")

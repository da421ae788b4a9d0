"""The lifetime distributions of ReliaBUGS. F is P(X <= x), and S is 1 - F."""

# mypy: disable-error-code="override"

from pybugs.algebra import Expr, exp, log, log1mexp, logaddexp, minimum, softplus, sqrt, square, where
from pybugs.library.continuous import Positive, SpecialCase
from pybugs.library.distribution import NON_NEGATIVE, POSITIVE, REAL, Distribution, Domain
from pybugs.library.draws import Random
from pybugs.library.elementwise import arcsinh
from pybugs.library.extremes import ExtremeValue
from pybugs.library.registry import register
from pybugs.library.special import LOG_2, LOG_ROOT_2PI, expm1, log1p, log_normal_density, log_phi, normal_quantile

FAR = 40.0  # exp(-FAR) is lost beside 1


def _positive(names: str) -> dict[str, Domain]:
    return dict.fromkeys(names.split(), POSITIVE)


def _log_expm1(x: Expr) -> Expr:
    return x + log1mexp(-x)


class ByHazard(Positive):
    def log_hazard(self, x: Expr, *parameters: Expr) -> Expr:
        raise NotImplementedError

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        return self.log_hazard(x, *parameters) + self.log_survival(x, *parameters)


class ByOdds(Positive):
    def log_odds(self, x: Expr, *parameters: Expr) -> tuple[Expr, Expr]:
        """log(F / S), and the log of its derivative."""
        raise NotImplementedError

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        y, log_slope = self.log_odds(x, *parameters)
        return log_slope + y - 2 * softplus(y)

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return -softplus(-self.log_odds(x, *parameters)[0])

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return -softplus(self.log_odds(x, *parameters)[0])


class PoweredWeibull(Positive):
    """F = (1 - exp(-(rate x)^shape))^power."""

    def log_density(self, x: Expr, shape: Expr, rate: Expr, power: Expr) -> Expr:
        y = shape * (log(rate) + log(x))
        return log(power) + log(shape) + y - log(x) - exp(y) + (power - 1) * self.log_cdf(x, shape, rate, Expr(1))

    def log_cdf(self, x: Expr, shape: Expr, rate: Expr, power: Expr) -> Expr:
        y = shape * (log(rate) + log(x))
        return power * where(y < -FAR, y, log1mexp(-exp(y)))

    def log_survival(self, x: Expr, shape: Expr, rate: Expr, power: Expr) -> Expr:
        hazard = exp(shape * (log(rate) + log(x)))
        return where(hazard > 10 * FAR, log(power) - hazard, log1mexp(self.log_cdf(x, shape, rate, power)))

    def quantile(self, below: Expr, above: Expr, shape: Expr, rate: Expr, power: Expr) -> Expr:
        hazard = where(above < -10 * FAR, log(power) - above, -log1mexp(below / power))
        return exp(where(below / power < -FAR, below / power, log(hazard)) / shape) / rate


class TiltedWeibull(ByOdds):
    """Marshall and Olkin's family: F / S = (exp((rate x)^shape) - 1) / tilt."""

    def log_odds(self, x: Expr, shape: Expr, rate: Expr, tilt: Expr) -> tuple[Expr, Expr]:
        y = shape * (log(rate) + log(x))
        return _log_expm1(exp(y)) - log(tilt), log(shape) + y - log(x) - log1mexp(-exp(y))

    def quantile(self, below: Expr, above: Expr, shape: Expr, rate: Expr, tilt: Expr) -> Expr:
        return exp(log(softplus(below - above + log(tilt))) / shape) / rate


@register
class BirnbaumSaunders(Positive):
    """Birnbaum-Saunders: F = phi((sqrt(x / beta) - sqrt(beta / x)) / alpha)."""

    name, parameters = "dbs", _positive("alpha beta")
    vanishes_at_zero = True

    def _score(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return (x - beta) / (alpha * sqrt(beta) * sqrt(x))

    def log_density(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        log_slope = log(x + beta) - log(alpha) - 0.5 * log(beta) - 1.5 * log(x) - LOG_2
        return log_normal_density(self._score(x, alpha, beta)) + log_slope

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        return log_phi(self._score(x, *parameters))

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        return log_phi(-self._score(x, *parameters))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, beta: Expr) -> Expr:
        return beta * exp(2 * arcsinh(0.5 * alpha * normal_quantile(below, above)))


@register
class BurrX(SpecialCase):
    """Burr X: F = (1 - exp(-(lambda x)^2))^alpha."""

    name, parameters, general = "dburrX", _positive("alpha lambda"), PoweredWeibull()

    def widened(self, alpha: Expr, rate: Expr) -> tuple[Expr, ...]:
        return Expr(2), rate, alpha


@register
class BurrXII(ByHazard):
    """Burr XII: S = (1 + x^beta)^-alpha."""

    name, parameters = "dburrXII", _positive("alpha beta")

    def log_hazard(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return log(alpha) + log(beta) + (beta - 1) * log(x) - softplus(beta * log(x))

    def log_survival(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return -alpha * softplus(beta * log(x))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, beta: Expr) -> Expr:
        return exp(_log_expm1(-above / alpha) / beta)


@register
class ExponentialPower(ByHazard):
    """Exponential power: S = exp(1 - exp((lambda x)^alpha))."""

    name, parameters = "dexp.power", _positive("alpha lambda")

    def log_hazard(self, x: Expr, alpha: Expr, rate: Expr) -> Expr:
        y = alpha * (log(rate) + log(x))
        return log(alpha) + y - log(x) + exp(y)

    def log_survival(self, x: Expr, alpha: Expr, rate: Expr) -> Expr:
        return -expm1(exp(alpha * (log(rate) + log(x))))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, rate: Expr) -> Expr:
        return exp(log(log1p(-above)) / alpha) / rate


@register
class ExponentiatedWeibull(SpecialCase):
    """Exponentiated Weibull: F = (1 - exp(-x^alpha))^theta."""

    name, parameters, general = "dexp.weib", _positive("alpha theta"), PoweredWeibull()

    def widened(self, alpha: Expr, theta: Expr) -> tuple[Expr, ...]:
        return alpha, Expr(1), theta


@register
class ExtendedExponential(SpecialCase):
    """Extended exponential: S = alpha / (exp(lambda x) - 1 + alpha)."""

    name, parameters, general = "dext.exp", _positive("alpha lambda"), TiltedWeibull()

    def widened(self, alpha: Expr, rate: Expr) -> tuple[Expr, ...]:
        return Expr(1), rate, alpha


@register
class ExtendedWeibull(SpecialCase):
    """Extended Weibull: S = lambda / (exp(x^alpha) - 1 + lambda)."""

    name, parameters, general = "dext.weib", _positive("alpha lambda"), TiltedWeibull()

    def widened(self, alpha: Expr, tilt: Expr) -> tuple[Expr, ...]:
        return alpha, Expr(1), tilt


@register
class FlexibleWeibull(ByHazard):
    """Flexible Weibull: S = exp(-exp(alpha x - beta / x))."""

    name, parameters = "dflex.weib", _positive("alpha beta")
    vanishes_at_zero = True

    def log_hazard(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return log(alpha + beta / square(x)) + alpha * x - beta / x

    def log_survival(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return -exp(alpha * x - beta / x)

    def quantile(self, below: Expr, above: Expr, alpha: Expr, beta: Expr) -> Expr:
        return sqrt(beta / alpha) * exp(arcsinh(0.5 * log(-above) / sqrt(alpha * beta)))


@register
class GeneralisedExponential(SpecialCase):
    """Generalised exponential: F = (1 - exp(-lambda x))^alpha."""

    name, parameters, general = "dgen.exp", _positive("alpha lambda"), PoweredWeibull()

    def widened(self, alpha: Expr, rate: Expr) -> tuple[Expr, ...]:
        return Expr(1), rate, alpha


@register
class PowerWeibull(ByHazard):
    """Generalised power Weibull: S = exp(1 - (1 + x^alpha)^theta)."""

    name, parameters = "dgp.weib", _positive("alpha theta")

    def log_hazard(self, x: Expr, alpha: Expr, theta: Expr) -> Expr:
        return log(alpha) + log(theta) + (alpha - 1) * log(x) + (theta - 1) * softplus(alpha * log(x))

    def log_survival(self, x: Expr, alpha: Expr, theta: Expr) -> Expr:
        return -expm1(theta * softplus(alpha * log(x)))

    def quantile(self, below: Expr, above: Expr, alpha: Expr, theta: Expr) -> Expr:
        return exp(_log_expm1(log1p(-above) / theta) / alpha)


@register
class Gompertz(ByHazard):
    """Gompertz: the hazard is theta exp(alpha x)."""

    name, parameters = "dgpz", _positive("alpha theta")

    def log_hazard(self, x: Expr, alpha: Expr, theta: Expr) -> Expr:
        return log(theta) + alpha * x

    def log_survival(self, x: Expr, alpha: Expr, theta: Expr) -> Expr:
        return -theta * (expm1(alpha * x) / alpha)

    def quantile(self, below: Expr, above: Expr, alpha: Expr, theta: Expr) -> Expr:
        return log1p(-above * alpha / theta) / alpha


@register
class Gumbel(SpecialCase):
    """Gumbel: F = exp(-exp(-(x - alpha) / tau)); tau is a scale."""

    name, parameters, general = "dgumbel", {"alpha": REAL, "tau": POSITIVE}, ExtremeValue()

    def widened(self, alpha: Expr, tau: Expr) -> tuple[Expr, ...]:
        return alpha, tau, Expr(0)


@register
class InverseGaussian(Positive):
    """Inverse Gaussian: the density is sqrt(lambda / (2 pi x^3)) exp(-lambda (x - mu)^2 / (2 mu^2 x))."""

    name, parameters = "dinv.gauss", _positive("mu lambda")
    vanishes_at_zero = True

    def log_density(self, x: Expr, mu: Expr, shape: Expr) -> Expr:
        return 0.5 * log(shape) - 1.5 * log(x) - 0.5 * shape * (square(x / mu - 1) / x) - LOG_ROOT_2PI

    def _parts(self, x: Expr, mu: Expr, shape: Expr) -> tuple[Expr, Expr]:
        root = sqrt(shape / x)
        return root * (x / mu - 1), 2 * shape / mu + log_phi(-root * (x / mu + 1))

    def log_cdf(self, x: Expr, *parameters: Expr) -> Expr:
        z, reflected = self._parts(x, *parameters)
        return logaddexp(log_phi(z), reflected)

    def log_survival(self, x: Expr, *parameters: Expr) -> Expr:
        z, reflected = self._parts(x, *parameters)
        return log_phi(-z) + log1mexp(minimum(reflected - log_phi(-z), 0))

    def draw(self, rng: Random, mu: Expr, shape: Expr) -> Expr:
        """Michael, Schucany and Haas (1976)."""
        ratio = exp(2 * arcsinh(0.5 * sqrt(mu / shape) * rng.normal()))
        return mu * where(rng.uniform() * (1 + ratio) < 1, ratio, 1 / ratio)


@register
class InverseWeibull(Positive):
    """Inverse Weibull: F = exp(-(lambda / x)^beta)."""

    name, parameters = "dinv.weib", _positive("beta lambda")
    vanishes_at_zero = True

    def log_density(self, x: Expr, beta: Expr, scale: Expr) -> Expr:
        return log(beta) + beta * log(scale) - (beta + 1) * log(x) + self.log_cdf(x, beta, scale)

    def log_cdf(self, x: Expr, beta: Expr, scale: Expr) -> Expr:
        return -exp(beta * (log(scale) - log(x)))

    def quantile(self, below: Expr, above: Expr, beta: Expr, scale: Expr) -> Expr:
        return scale * exp(-log(-below) / beta)


@register
class LinearFailureRate(ByHazard):
    """Linear failure rate: the hazard is alpha + beta x."""

    name, parameters = "dlin.fr", {"alpha": NON_NEGATIVE, "beta": NON_NEGATIVE}

    def conditions(self, alpha: Expr, beta: Expr) -> list[tuple[str, Expr]]:
        return [("alpha and beta must not both be 0", alpha + beta > 0)]

    def log_hazard(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return log(alpha + beta * x)

    def log_survival(self, x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return -alpha * x - 0.5 * beta * square(x)

    def quantile(self, below: Expr, above: Expr, alpha: Expr, beta: Expr) -> Expr:
        return -2 * above / (alpha + sqrt(square(alpha) - 2 * beta * above))


@register
class LogisticExponential(ByOdds):
    """Logistic-exponential: F / S = (exp(lambda x) - 1)^alpha."""

    name, parameters = "dlogistic.exp", _positive("alpha lambda")

    def log_odds(self, x: Expr, alpha: Expr, rate: Expr) -> tuple[Expr, Expr]:
        return alpha * _log_expm1(rate * x), log(alpha) + log(rate) - log1mexp(-rate * x)

    def quantile(self, below: Expr, above: Expr, alpha: Expr, rate: Expr) -> Expr:
        return softplus((below - above) / alpha) / rate


@register
class LogLogistic(ByOdds):
    """Log-logistic: F / S = (x / theta)^beta."""

    name, parameters = "dlog.logis", _positive("beta theta")

    def log_odds(self, x: Expr, beta: Expr, theta: Expr) -> tuple[Expr, Expr]:
        return beta * (log(x) - log(theta)), log(beta) - log(x)

    def quantile(self, below: Expr, above: Expr, beta: Expr, theta: Expr) -> Expr:
        return theta * exp((below - above) / beta)


@register
class LogWeibull(Distribution):
    """Log-Weibull: S = exp(-exp((x - mu) / sigma))."""

    name, parameters = "dlog.weib", {"mu": REAL, "sigma": POSITIVE}

    def log_density(self, x: Expr, mu: Expr, sigma: Expr) -> Expr:
        return (x - mu) / sigma - log(sigma) + self.log_survival(x, mu, sigma)

    def log_survival(self, x: Expr, mu: Expr, sigma: Expr) -> Expr:
        return -exp((x - mu) / sigma)

    def quantile(self, below: Expr, above: Expr, mu: Expr, sigma: Expr) -> Expr:
        return mu + sigma * log(-above)


@register
class ModifiedWeibull(ByHazard):
    """Modified Weibull: S = exp(-alpha x^beta exp(lambda x))."""

    name, parameters = "dweib.modified", _positive("alpha beta") | {"lambda": NON_NEGATIVE}

    def log_hazard(self, x: Expr, alpha: Expr, beta: Expr, rate: Expr) -> Expr:
        return log(alpha) + log(beta + rate * x) + (beta - 1) * log(x) + rate * x

    def log_survival(self, x: Expr, alpha: Expr, beta: Expr, rate: Expr) -> Expr:
        return -alpha * exp(beta * log(x) + rate * x)

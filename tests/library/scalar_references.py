"""An independent reference for each scalar distribution: its name, dialect, arguments and a SciPy distribution."""

import math

import numpy as np
from numpy import exp, expm1, log1p
from scipy import linalg, special, stats


class Lifetime(stats.rv_continuous):
    """Given by its cumulative hazard, whose derivative is taken by a complex step."""

    def _logsf(self, x):
        return -self.hazard(x)

    def _sf(self, x):
        return exp(-self.hazard(x))

    def _cdf(self, x):
        return -expm1(-self.hazard(x))

    def _pdf(self, x):
        return self.hazard(x + 1e-30j * x).imag / (1e-30 * x) * self._sf(x)


def lifetime(hazard):
    distribution = Lifetime(a=0)
    distribution.hazard = hazard
    return distribution


def table(first, weights):
    return stats.rv_discrete(values=(first + np.arange(len(weights)), np.divide(weights, sum(weights))))


def stable(alpha, beta, location, scale):
    eta = beta * min(alpha, 2 - alpha) * math.pi / 2
    skew = math.tan(eta) / math.tan(math.pi * alpha / 2)
    return stats.levy_stable(alpha, skew, location, scale * math.cos(eta) ** (1 / alpha))


class Mixed(stats.rv_continuous):
    parts = ((0.25, stats.norm(-1, 0.5)), (0.75, stats.norm(4, 2)))

    def _pdf(self, x):
        return sum(weight * part.pdf(x) for weight, part in self.parts)

    def _cdf(self, x):
        return sum(weight * part.cdf(x) for weight, part in self.parts)

    def _sf(self, x):
        return sum(weight * part.sf(x) for weight, part in self.parts)


class Passage(stats.rv_continuous):
    """Feller's series in the modes of the interval, with far more terms than it needs, and its integral."""

    def __init__(self, width, delay, start, drift):
        super().__init__()
        self.given = width, delay, start, drift

    def _series(self, x, integrated):
        a, delay, w, v = self.given
        x, k = np.asarray(x)[..., None], np.arange(1, 2000)
        w, v, t = np.where(x > delay, 1 - w, w), np.where(x > delay, -v, v), np.maximum(abs(x) - delay, 1e-4)
        rates = (v**2 + (k * math.pi / a) ** 2) / 2
        return (math.pi / a**2 * k * np.sin(k * math.pi * w) * exp(-v * a * w - rates * t) / rates**integrated).sum(-1)

    def _pdf(self, x):
        return self._series(x, False)

    def _cdf(self, x):
        return np.where(x > self.given[1], 1 - self._series(x, True), self._series(x, True))

    def _sf(self, x):
        return np.where(x > self.given[1], self._series(x, True), 1 - self._series(x, True))


class Zipf(stats.rv_discrete):
    """SciPy's own finds its tails by adding up terms."""

    def _pmf(self, x):
        return stats.zipf.pmf(x, 2.5)

    def _sf(self, x):
        return special.zeta(2.5, np.floor(x) + 1) / special.zeta(2.5)

    def _cdf(self, x):
        return 1 - self._sf(x)


def ordered(error, mu, cuts):
    return table(1, np.diff([0, *error.cdf(np.subtract(cuts, mu)), 1]))


RATES = np.array([[-0.5, 0.4, 0.1], [0.3, -1.0, 0.7], [0, 0, 0]])
BUGS = [
    ("dbern", (0.3,), stats.bernoulli(0.3)),
    ("dbeta", (2.5, 0.7), stats.beta(2.5, 0.7)),
    ("dbeta", (300, 2000), stats.beta(300, 2000)),
    ("dbetabin", (0.6, 0.8, 17), stats.betabinom(17, 0.6, 0.8)),
    ("dbin", (0.3, 12), stats.binom(12, 0.3)),
    ("dbin", (0.8, 60), stats.binom(60, 0.8)),
    ("dbin", (0.4, 100_000), stats.binom(100_000, 0.4)),
    ("dbs", (0.7, 3), stats.fatiguelife(0.7, scale=3)),
    ("dburrX", (1.7, 0.4), stats.exponweib(1.7, 2, scale=2.5)),
    ("dburrXII", (1.7, 2.4), stats.burr12(2.4, 1.7)),
    ("dcat", ([2, 0, 5, 1, 3],), table(1, [2, 0, 5, 1, 3])),
    ("dchisqr", (3,), stats.chi2(3)),
    ("ddexp", (1, 4), stats.laplace(1, 0.25)),
    ("dexp", (4,), stats.expon(scale=0.25)),
    ("dexp.power", (1.7, 0.4), stats.exponpow(1.7, scale=2.5)),
    ("dexp.weib", (1.7, 0.6), stats.exponweib(0.6, 1.7)),
    ("dext.exp", (3, 0.4), lifetime(lambda x: log1p(expm1(0.4 * x) / 3))),
    ("dext.weib", (1.5, 4), lifetime(lambda x: log1p(expm1(x**1.5) / 4))),
    ("df", (3, 7), stats.f(3, 7)),
    ("df", (5, 4, 1, 4), stats.f(5, 4, 1, 0.5)),
    ("dflex.weib", (0.3, 2), lifetime(lambda x: exp(0.3 * x - 2 / x))),
    ("dgamma", (2, 1), stats.gamma(2)),
    ("dgamma", (0.1, 4), stats.gamma(0.1, scale=0.25)),
    ("dgamma", (5000, 4), stats.gamma(5000, scale=0.25)),
    ("dgen.exp", (2.3, 0.4), stats.exponweib(2.3, 1, scale=2.5)),
    ("dgenpar", (2, 1, 0.3), stats.genpareto(0.3, 1, 2)),
    ("dgeom", (0.2,), stats.geom(0.2)),
    ("dgeom0", (0.2,), stats.geom(0.2, -1)),
    ("dgev", (1, 2, 0.3), stats.genextreme(-0.3, 1, 2)),
    ("dgev", (1, 2, -0.3), stats.genextreme(0.3, 1, 2)),
    ("dgev", (1, 2, 0), stats.gumbel_r(1, 2)),
    ("dggamma", (2, 4, 1.5), stats.gengamma(2, 1.5, scale=0.25)),
    ("dgp.weib", (1.5, 0.6), lifetime(lambda x: expm1(0.6 * log1p(x**1.5)))),
    ("dgpar", (0, 2, 0.3), stats.genpareto(0.3, 0, 2)),
    ("dgpar", (1, 2, -0.3), stats.genpareto(-0.3, 1, 2)),
    ("dgpz", (0.5, 0.2), stats.gompertz(0.4, scale=2)),
    ("dgumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("dhalfcauchy", (2.5,), stats.halfcauchy(scale=2.5)),
    ("dhyper", (20, 25, 32, 1.8), stats.nchypergeom_fisher(32, 20, 25, 1.8)),
    ("dinv.gauss", (2, 5), stats.invgauss(0.4, scale=5)),
    ("dinv.weib", (3, 2), stats.invweibull(3, scale=2)),
    ("dinvgamma", (2.5, 4), stats.invgamma(2.5, scale=4)),
    ("dlin.fr", (0.3, 2), lifetime(lambda x: 0.3 * x + x * x)),
    ("dlnorm", (1, 4), stats.lognorm(0.5, scale=math.e)),
    ("dlog.logis", (3, 2), stats.fisk(3, scale=2)),
    ("dlog.weib", (1, 2), stats.gumbel_l(1, 2)),
    ("dlogis", (1, 4), stats.logistic(1, 0.25)),
    ("dlogistic.exp", (1.5, 0.4), lifetime(lambda x: log1p(expm1(0.4 * x) ** 1.5))),
    ("dlomax", (1.5, 2), stats.lomax(1.5, scale=2)),
    ("dmouch", (2,), stats.lomax(1, scale=2)),
    ("dmstate", (2, 1.5, RATES), table(1, linalg.expm(1.5 * RATES)[1])),
    ("dnchisqr", (3, 2.5), stats.ncx2(3, 2.5)),
    ("dnchisqr", (0.7, 900), stats.ncx2(0.7, 900)),
    ("dnegbin", (0.3, 2.5), stats.nbinom(2.5, 0.3)),
    ("dnorm", (1, 4), stats.norm(1, 0.5)),
    ("dnormmix", ([-1, 4], [4, 0.25], [1, 3]), Mixed()),
    ("dnt", (0.7, 4, 5), stats.nct(5, 1.4, scale=0.5)),
    ("dordered.logit", (0.4, [-1, 0.2, 0.5, 3]), ordered(stats.logistic, 0.4, [-1, 0.2, 0.5, 3])),
    ("dordered.probit", (0.4, [-1, 0.2, 0.5, 3]), ordered(stats.norm, 0.4, [-1, 0.2, 0.5, 3])),
    ("dpar", (3, 2), stats.pareto(3, scale=2)),
    ("dpar2", (3, 2, -1), stats.lomax(3, -1, 2)),
    ("dpar3", (2, -1, 0.4), stats.fisk(2.5, -1, 2)),
    ("dpar4", (3, 2, -1, 0.4), stats.burr12(2.5, 3, -1, 2)),
    ("dpois", (2.5,), stats.poisson(2.5)),
    ("dpois", (11,), stats.poisson(11)),
    ("dpois", (1e5,), stats.poisson(1e5)),
    ("dscaled.gamma", (2, 3), stats.f(3, 1, scale=0.25)),
    ("dstable", (1.6, 0.5, 1, 2), stable(1.6, 0.5, 1, 2)),
    ("dstable", (0.5, 1, 0, 2), stats.levy(0, 1)),
    ("dstable", (1, 0, 1, 2), stats.cauchy(1, 2)),
    ("dstable", (2, 0.3, 1, 2), stats.norm(1, 8**0.5)),
    ("dt", (1, 4, 3), stats.t(3, 1, 0.5)),
    ("dt", (0, 1, 0.7), stats.t(0.7)),
    ("dtrap", (-1, 0, 2, 4), stats.trapezoid(0.2, 0.6, -1, 5)),
    ("dtrap", (1, 1, 2, 5), stats.trapezoid(0, 0.25, 1, 4)),
    ("dtriang", (1, 2, 5), stats.triang(0.25, 1, 4)),
    ("dtriang", (0, 2, 2), stats.triang(1, 0, 2)),
    ("dunif", (0, 3), stats.uniform(0, 3)),
    ("dweib", (1.5, 8), stats.weibull_min(1.5, scale=0.25)),
    ("dweib.modified", (0.3, 0.8, 0.5), lifetime(lambda x: 0.3 * x**0.8 * exp(0.5 * x))),
    ("dwiener", (1.5, 0.2, 0.3, 0.8), Passage(1.5, 0.2, 0.3, 0.8)),
    ("dwiener", (2, 0.3, 0.55, 0), Passage(2, 0.3, 0.55, 0)),
    ("dwieners", (0.2, 0.2, 0.4, -0.3, 0.1), Passage(2, 0.2, 0.4, -3)),
    ("dzipf", (2.5,), Zipf(a=1)),
]
JAGS = [("dhyper", (20, 12, 25, 1.8), stats.nchypergeom_fisher(32, 20, 25, 1.8))]
CASES = [(name, "bugs", *rest) for name, *rest in BUGS] + [(name, "jags", *rest) for name, *rest in JAGS]

"""Random models whose evidence is known from a closed form, an enumeration or quadrature. None of it uses pybugs."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import betaln, expit, gammaln, logsumexp, multigammaln

FAMILIES = {}


class Case(NamedTuple):
    text: str
    data: dict
    exact: float


def family(make):
    FAMILIES[make.__name__] = make
    return make


def generate(seed):
    """Seeds take the families in turn."""
    name = list(FAMILIES)[seed % len(FAMILIES)]
    return name, case_of(name, seed)


def case_of(name, seed):
    text, data, exact = FAMILIES[name](np.random.default_rng(seed))
    return Case(f"model {{\n{text}\n}}", data, float(exact))


def grid(lo, hi, count=2000):
    """Midpoints, and the log of their spacing."""
    return lo + (np.arange(count) + 0.5) * (hi - lo) / count, math.log((hi - lo) / count)


def normal_means(y, variances, prior_variance):
    """The log density of y[j] ~ N(mu, variances[..., j]), with mu ~ N(0, prior_variance) integrated out."""
    precision, pull = (1 / variances).sum(-1) + 1 / prior_variance, (y / variances).sum(-1)
    spread = np.log(2 * np.pi * variances).sum(-1) + np.log(precision * prior_variance)
    return -0.5 * (spread + (y * y / variances).sum(-1) - pull**2 / precision)


def gamma_poisson(y, exposure, a, b):
    return stats.nbinom.logpmf(y, a, b / (b + exposure))


@family
def proportions(rng):
    k, a, b = rng.choice([1, 3, 40]), rng.choice([0.5, 1, 3]), rng.choice([0.5, 1, 3])
    n = rng.integers(5, 60, k)
    r = rng.binomial(n, rng.beta(a, b, k))
    text = f"for (i in 1:{k}) {{ p[i] ~ dbeta({a}, {b}); r[i] ~ dbin(p[i], n[i]) }}"
    return text, {"r": r, "n": n}, stats.betabinom.logpmf(r, n, a, b).sum()


@family
def regression(rng):
    n, p, a, g = rng.choice([20, 200]), rng.choice([2, 5, 15]), rng.choice([0.001, 2]), rng.choice([0.001, 1])
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = x @ rng.normal(size=p) + rng.normal(size=n)
    text = f"""for (i in 1:{n}) {{ y[i] ~ dnorm(inprod(x[i, ], b[]), tau) }}
    for (j in 1:{p}) {{ b[j] ~ dnorm(0, {g} * tau) }}
    tau ~ dgamma({a}, {a})"""
    return text, {"x": x, "y": y}, stats.multivariate_t.logpdf(y, None, np.eye(n) + x @ x.T / g, 2 * a)


def _studies(rng):
    count = rng.choice([5, 8, 30, 300])
    se = rng.uniform(0.3, 1.5, count)
    return count, se, rng.normal(1, np.hypot(se, rng.choice([0.1, 0.7, 2])))


@family
def hierarchy_with_vague_precision(rng):
    count, se, y = _studies(rng)
    text = f"""for (j in 1:{count}) {{ y[j] ~ dnorm(theta[j], w[j]); theta[j] ~ dnorm(mu, tau) }}
    mu ~ dnorm(0, 1.0E-4); tau ~ dgamma(0.001, 0.001)"""
    u, step = grid(-20, 12)
    prior = stats.gamma.logpdf(np.exp(u), 0.001, scale=1000) + u
    return text, {"y": y, "w": se**-2}, logsumexp(prior + normal_means(y, se**2 + np.exp(-u)[:, None], 1e4)) + step


@family
def hierarchy_with_bounded_sd(rng):
    count, se, y = _studies(rng)
    sd, step = grid(0, 10, 5000)
    prior, log_prior = [
        ("dunif(0, 10)", -math.log(10)),
        ("dnorm(0, 1) I(0, )", stats.halfnorm.logpdf(sd)),
        ("dt(0, 1, 1) T(0, 10)", stats.cauchy.logpdf(sd) - math.log(math.atan(10) / math.pi)),
    ][rng.integers(3)]
    level = rng.choice(["theta[j] ~ dnorm(mu, 1 / (sd * sd))", "z[j] ~ dnorm(0, 1); theta[j] <- mu + sd * z[j]"])
    text = f"for (j in 1:{count}) {{ y[j] ~ dnorm(theta[j], w[j]); {level} }}\nmu ~ dnorm(0, 0.01)\nsd ~ {prior}"
    return text, {"y": y, "w": se**-2}, logsumexp(log_prior + normal_means(y, se**2 + sd[:, None] ** 2, 100)) + step


@family
def logistic_hierarchy(rng):
    count, n = rng.choice([6, 25, 150]), rng.choice([4, 20])
    r = rng.binomial(n, expit(rng.normal(-0.5, 0.8, count)))
    text = f"""for (j in 1:{count}) {{ r[j] ~ dbin(p[j], {n}); logit(p[j]) <- mu + b[j]; b[j] ~ dnorm(0, tau) }}
    mu ~ dnorm(0, 1); sd ~ dunif(0, 2); tau <- 1 / (sd * sd)"""
    (mu, mu_step), (sd, sd_step), (z, z_step) = grid(-4, 4, 160), grid(0, 2, 60), grid(-6, 6, 90)
    p, total = expit(mu[:, None, None] + sd[:, None] * z), stats.norm.logpdf(mu)[:, None] - math.log(2)
    for value, times in zip(*np.unique(r, return_counts=True), strict=True):
        chances = math.comb(n, value) * p**value * (1 - p) ** (n - value)
        total = total + times * (np.log(chances @ stats.norm.pdf(z)) + z_step)
    return text, {"r": r}, logsumexp(total) + mu_step + sd_step


@family
def poisson_hierarchy(rng):
    count = rng.choice([10, 60])
    t = rng.uniform(1, 30, count)
    y = rng.poisson(t * rng.gamma(1.5, 0.5, count))
    text = f"""for (i in 1:{count}) {{ y[i] ~ dpois(rate[i] * t[i]); rate[i] ~ dgamma(a, b) }}
    a ~ dexp(1); b ~ dgamma(0.5, 1)"""
    u, step = grid(-6, 4, 130)
    a, b = np.exp(u)[:, None], np.exp(u)
    prior = -a + np.log(a) + stats.gamma.logpdf(b, 0.5) + np.log(b)
    return text, {"y": y, "t": t}, logsumexp(prior + gamma_poisson(y, t, a[..., None], b[:, None]).sum(-1)) + 2 * step


@family
def random_slopes(rng):
    count, x = rng.choice([6, 40]), np.arange(4.0)
    y = rng.normal(size=(count, 1)) + rng.normal(0, 0.5, (count, 1)) * x + rng.normal(size=(count, 4))
    text = f"""for (i in 1:{count}) {{ a[i] ~ dnorm(0, ta); b[i] ~ dnorm(0, tb)
    for (j in 1:4) {{ y[i, j] ~ dnorm(a[i] + b[i] * x[j], 1) }} }}
    ta ~ dgamma(1, 0.1); tb ~ dgamma(1, 0.1)"""
    u, step = grid(-6, 6, 120)
    variance, prior = np.exp(-u)[:, None, None], stats.expon.logpdf(np.exp(u), scale=10) + u
    covariance = np.eye(4) + variance[:, None] + variance * np.outer(x, x)
    fit = count * np.linalg.slogdet(2 * np.pi * covariance)[1] + (np.linalg.inv(covariance) * (y.T @ y)).sum((2, 3))
    return text, {"y": y, "x": x}, logsumexp(prior[:, None] + prior - fit / 2) + 2 * step


@family
def state_space(rng):
    n = rng.choice([15, 120])
    y = rng.normal(0, 0.5, n).cumsum() + rng.normal(size=n)
    text = f"""x[1] ~ dnorm(0, 1); for (t in 2:{n}) {{ x[t] ~ dnorm(x[t - 1], 1 / (sd * sd)) }}
    for (t in 1:{n}) {{ y[t] ~ dnorm(x[t], 1) }}; sd ~ dunif(0, 3)"""
    sd, step = grid(0, 3)
    mean, variance, total = 0.0, 1.0, -math.log(3)
    for value in y:
        total = total + stats.norm.logpdf(value, mean, np.sqrt(variance + 1))
        mean, variance = mean + variance / (variance + 1) * (value - mean), variance / (variance + 1) + sd**2
    return text, {"y": y}, logsumexp(total) + step


def _mixture_by_enumeration(y, alpha, centres):
    """Each component is N(mu, 1 / tau), with tau ~ dgamma(3, 2) and mu ~ N(centre, 50 / tau)."""
    k = len(alpha)
    member = np.array(list(itertools.product(range(k), repeat=y.size)))[:, None] == np.arange(k)[:, None]
    n, rest = member.sum(-1), y - centres[:, None]
    squares = (member * rest**2).sum(-1) - (member * rest).sum(-1) ** 2 / (n + 0.02)
    parts = gammaln(3 + n / 2) - gammaln(3) + 3 * math.log(2) - (3 + n / 2) * np.log(2 + squares / 2)
    parts += 0.5 * np.log(0.02 / (0.02 + n)) - n / 2 * math.log(2 * math.pi) + gammaln(alpha + n) - gammaln(alpha)
    return logsumexp(parts.sum(1)) + gammaln(alpha.sum()) - gammaln(alpha.sum() + y.size)


def _mixture(rng, k, centres):
    y, alpha = rng.normal(rng.choice([3, 10]) * (np.arange(9) % k - 1), 0.8), np.full(k, 2.0)
    text = f"""for (i in 1:9) {{ z[i] ~ dcat(p[]); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }}
    for (k in 1:{k}) {{ mu[k] ~ dnorm(centre[k], 0.02 * tau[k]); tau[k] ~ dgamma(3, 2) }}
    p[1:{k}] ~ ddirch(alpha[])"""
    return text, {"y": y, "alpha": alpha, "centre": centres}, _mixture_by_enumeration(y, alpha, centres)


@family
def mixture(rng):
    k = rng.choice([2, 3])
    return _mixture(rng, k, np.zeros(k))


@family
def mixture_with_unequal_priors(rng):
    return _mixture(rng, 2, np.array([-1.0, 1.0]))


@family
def large_mixture(rng):
    y = rng.poisson(np.where(rng.random(200) < 0.4, 2, 10))
    text = """for (i in 1:200) { z[i] ~ dbern(w); y[i] ~ dpois(rate[z[i] + 1]) }
    for (k in 1:2) { rate[k] ~ dgamma(1, 0.1) }; w ~ dunif(0, 1)"""
    (low, a), (high, b), (w, c) = grid(0.5, 4, 50), grid(7, 13, 50), grid(0.1, 0.7, 50)
    total = 2 * math.log(0.1) - 0.1 * (low[:, None, None] + high[:, None])
    for value, times in zip(*np.unique(y, return_counts=True), strict=True):
        first, second = stats.poisson.pmf(value, low)[:, None, None], stats.poisson.pmf(value, high)[:, None]
        total = total + times * np.log(w * first + (1 - w) * second)
    return text, {"y": y}, logsumexp(total) + a + b + c + math.log(2)


@family
def separate_modes(rng):
    y, centre = rng.normal(4, 1, 12), rng.choice([0, 0.2, 0.5])
    x, step = grid(-4, 4, 8000)
    text = f"for (i in 1:12) {{ y[i] ~ dnorm(x * x, 1) }}; x ~ dnorm({centre}, 1)"
    return text, {"y": y}, logsumexp(stats.norm.logpdf(x, centre) + stats.norm.logpdf(y[:, None], x * x).sum(0)) + step


@family
def bounded_prior(rng):
    y, lo, bound = rng.normal(0.5, 1, 6), rng.choice([0, 0.7]), rng.choice(["I", "T", "C"])
    x, step = grid(lo, 3)
    prior, log_prior = [
        ("dnorm(0, 1)", stats.truncnorm.logpdf(x, lo, 3)),
        ("dexp(2)", stats.truncexpon.logpdf(x, 2 * (3 - lo), lo, 0.5)),
        ("dflat()", -math.log(3 - lo)),
    ][rng.integers(3)]
    text = f"for (i in 1:6) {{ y[i] ~ dnorm(x, 1) }}; x ~ {prior} {bound}({lo}, 3)"
    return text, {"y": y}, logsumexp(log_prior + stats.norm.logpdf(y[:, None], x).sum(0)) + step


@family
def order_constraint(rng):
    r, way = np.sort(rng.binomial(20, [0.3, 0.4, 0.5])), rng.integers(4)
    text = (
        "for (k in 1:3) { r[k] ~ dbin(p[k], 20) }\n"
        + [
            "p[1] ~ dbeta(1, 1) I(, p[2]); p[2] ~ dbeta(1, 1) I(p[1], p[3]); p[3] ~ dbeta(1, 1) I(p[2], )",
            "p[1] ~ dunif(0, p[2]); p[2] ~ dunif(p[1], p[3]); p[3] ~ dunif(p[2], 1)",
            "for (k in 1:3) { q[k] ~ dunif(0, 1) }; p[1:3] <- sort(q[])",
            "for (k in 1:3) { p[k] ~ dunif(0, 1) }; one <- 1; one ~ dbern(step(p[2] - p[1]) * step(p[3] - p[2]))",
        ][way]
    )
    p, step = grid(0, 1, 20_000)
    first, second, third = stats.binom.pmf(r[:, None], 20, p)
    return text, {"r": r}, math.log(6 * (second * first.cumsum() * third[::-1].cumsum()[::-1]).sum()) + 3 * step


@family
def censoring(rng):
    t = rng.exponential(2, 25)
    seen, way = t < 2.5, rng.integers(2)
    data = {"t": np.where(seen, t, np.nan)} | ({"late": 1 - seen} if way else {"c": np.where(seen, 0, 2.5)})
    node = "t[i] ~ dexp(rate); late[i] ~ dinterval(t[i], 2.5)" if way else "t[i] ~ dexp(rate) I(c[i], )"
    exact = gammaln(2 + seen.sum()) - (2 + seen.sum()) * math.log(1 + np.minimum(t, 2.5).sum())
    return f"for (i in 1:25) {{ {node} }}; rate ~ dgamma(2, 1)", data, exact


@family
def truncated_data(rng):
    y = 1 + rng.exponential(0.7, 10)
    x, step = grid(-8, 6)
    fit = (stats.norm.logpdf(y[:, None], x) - stats.norm.logsf(1, x)).sum(0)
    text = "for (i in 1:10) { y[i] ~ dnorm(x, 1) T(1, ) }; x ~ dnorm(0, 1)"
    return text, {"y": y}, logsumexp(fit + stats.norm.logpdf(x)) + step


@family
def observed_total(rng):
    if rng.integers(2):
        total, weight = rng.normal(0, 4), rng.choice([1, 3])
        text = f"a ~ dnorm(0, 1); b ~ dnorm(0, 0.25); u <- 2 * a; v <- {weight} * b; total ~ dsum(u, v)"
        return text, {"total": total}, stats.norm.logpdf(total, 0, math.hypot(2, 2 * weight))
    total = rng.integers(3, 40)
    text = "a ~ dpois(rate); b ~ dpois(2 * rate); total ~ dsum(a, b); rate ~ dgamma(2, 0.5)"
    return text, {"total": total}, gamma_poisson(total, 3, 2, 0.5)


@family
def occupancy(rng):
    sites = rng.choice([20, 200])
    y = rng.binomial(4, 0.4 * (rng.random(sites) < 0.6))
    text = f"for (i in 1:{sites}) {{ z[i] ~ dbern(psi); y[i] ~ dbin(z[i] * p, 4) }}; psi ~ dunif(0, 1); p ~ dunif(0, 1)"
    p, step = grid(0, 1, 400)
    chances = p[:, None, None] * stats.binom.pmf(np.arange(5), 4, p[:, None]) + np.outer(1 - p, np.eye(5)[0])[:, None]
    return text, {"y": y}, logsumexp(np.log(chances) @ np.bincount(y, minlength=5)) + 2 * step


@family
def abundance(rng):
    y = rng.binomial(rng.poisson(5, (20, 1)), 0.5, (20, 3))
    text = """for (i in 1:20) { N[i] ~ dpois(rate); for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) } }
    rate ~ dgamma(5, 1); p ~ dbeta(4, 4)"""
    (rate, a), (p, b), n = grid(0, 25, 200), grid(0, 1, 150), np.arange(70)
    seen = stats.binom.pmf(y[..., None, None], n[:, None], p).prod(1)
    fit = np.log(stats.poisson.pmf(n, rate[:, None]) @ seen + 1e-300).sum(0)
    return text, {"y": y}, logsumexp(fit + stats.gamma.logpdf(rate, 5)[:, None] + stats.beta.logpdf(p, 4, 4)) + a + b


@family
def population_size(rng):
    y, mean = rng.binomial(400, 0.2, 3), 400
    text = f"for (i in 1:3) {{ y[i] ~ dbin(p, N) }}; N ~ dpois({mean}); p ~ dbeta(2, 2)"
    n = np.arange(y.max(), 800)
    ways = (gammaln(n + 1) - gammaln(y + 1)[:, None] - gammaln(n - y[:, None] + 1)).sum(0)
    fit = ways + betaln(2 + y.sum(), 2 + 3 * n - y.sum()) - betaln(2, 2)
    return text, {"y": y}, logsumexp(fit + stats.poisson.logpmf(n, mean))


@family
def heavy_tailed_effects(rng):
    count = rng.choice([3, 20])
    y = rng.standard_t(4, count) + rng.normal(size=count)
    text = f"for (j in 1:{count}) {{ y[j] ~ dnorm(b[j], 1); b[j] ~ dt(mu, 1, 4) }}; mu ~ dnorm(0, 1)"
    (mu, a), (b, step) = grid(-6, 6, 300), grid(-25, 25, 500)
    fit = np.log(stats.norm.pdf(y[:, None], b) @ stats.t.pdf(b[:, None] - mu, 4)) + step
    return text, {"y": y}, logsumexp(fit.sum(0) + stats.norm.logpdf(mu)) + a


@family
def wishart(rng):
    d, n = rng.choice([2, 4]), 15
    y, k = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)), d + 1
    text = f"for (i in 1:{n}) {{ y[i, 1:{d}] ~ dmnorm(m[], T[, ]) }}; T[1:{d}, 1:{d}] ~ dwish(R[, ], {k})"
    exact = multigammaln((k + n) / 2, d) - multigammaln(k / 2, d) - n * d / 2 * math.log(math.pi)
    exact += k * d / 2 * math.log(2) - (k + n) / 2 * np.linalg.slogdet(2 * np.eye(d) + y.T @ y)[1]
    return text, {"y": y, "m": np.zeros(d), "R": 2 * np.eye(d)}, exact


@family
def multinomial(rng):
    k = rng.choice([3, 12])
    alpha, y = rng.choice([0.5, 1, 4], k), rng.multinomial(40, rng.dirichlet(np.ones(k)))
    text = f"y[1:{k}] ~ dmulti(p[], 40); p[1:{k}] ~ ddirch(alpha[])"
    return text, {"y": y, "alpha": alpha}, stats.dirichlet_multinomial.logpmf(y, alpha, 40)


@family
def hidden_states(rng):
    y = rng.normal(2.0 * (np.cumsum(rng.random(40) < 0.15) % 2))
    text = """z[1] ~ dbern(0.5); for (t in 2:40) { z[t] ~ dbern(z[t - 1] * stay + (1 - z[t - 1]) * (1 - stay)) }
    for (t in 1:40) { y[t] ~ dnorm(gap * z[t], 1) }; stay ~ dbeta(4, 1); gap ~ dnorm(2, 1)"""
    (stay, a), (gap, b) = grid(0, 1, 300), grid(-3, 7, 200)
    on, total = 0.5, stats.beta.logpdf(stay, 4, 1)[:, None] + stats.norm.logpdf(gap, 2)
    for value in y:
        joint = on * stats.norm.pdf(value, gap)
        chance = joint + (1 - on) * stats.norm.pdf(value)
        total, on = total + np.log(chance), 1 - stay[:, None] + (2 * stay[:, None] - 1) * joint / chance
    return text, {"y": y}, logsumexp(total) + a + b


@family
def variable_selection(rng):
    p = rng.choice([3, 11])
    x = rng.normal(size=(30, p))
    y = x[:, :2] @ [1, 0.4] + rng.normal(size=30)
    text = f"""for (i in 1:30) {{ y[i] ~ dnorm(inprod(x[i, ], effect[]), 1) }}
    for (j in 1:{p}) {{ on[j] ~ dbern(0.5); b[j] ~ dnorm(0, 1); effect[j] <- on[j] * b[j] }}"""
    on = np.array(list(itertools.product((0, 1), repeat=p)))
    precision, pull = np.eye(p) + on[:, None] * (x.T @ x) * on[..., None], on * (x.T @ y)
    gain = (pull * np.linalg.solve(precision, pull[..., None])[..., 0]).sum(1) - np.linalg.slogdet(precision)[1]
    return text, {"x": x, "y": y}, logsumexp(gain / 2) + stats.norm.logpdf(y).sum() - p * math.log(2)

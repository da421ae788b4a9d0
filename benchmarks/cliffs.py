"""Sweeps the size of ten kinds of model across the planner's thresholds, in search of a cliff.

Each figure is the smallest ESS for each CPU second of sampling, after a burn-in of 2,000 with its auditions. The last
column is the worst ratio of one size's figure to that of the size before, which is at most a third smaller.
"""

import sys
import time
import warnings
from itertools import pairwise

import numpy as np
from scipy.special import expit

import pybugs
from benchmarks.harness import Report, figure, parse_options
from benchmarks.scores import effective_sizes

SECONDS, LONGEST_SECONDS, ENOUGH, BURNIN = 0.3, 2.5, 300, 2000
NORMAL = "s ~ dunif(0, 10)  t <- pow(s, -2)"


def counts(n, rng):
    text = """r ~ dgamma(1, 0.01)  p ~ dunif(0, 1)
              for (i in 1:40) { N[i] ~ dpois(r)  for (j in 1:4) { y[i, j] ~ dbin(p, N[i]) } }"""
    return text, {"y": rng.binomial(rng.poisson(n, (40, 1)), 0.6, (40, 4))}, ["r", "p"]


def switches(n, rng):
    x = rng.normal(size=(100, n))
    text = f"""for (k in 1:{n}) {{ g[k] ~ dbern(0.5)  b[k] ~ dnorm(0, 1)  c[k] <- g[k] * b[k] }}  {NORMAL}
               for (i in 1:100) {{ y[i] ~ dnorm(inprod(x[i, ], c[]), t) }}  on <- sum(g[])"""
    return text, {"x": x, "y": 0.3 * x[:, :3].sum(1) + rng.normal(size=100)}, ["on", "s"]


def groups(n, rng):
    text = f"m ~ dnorm(0, 0.1)  {NORMAL}  for (j in 1:{n}) {{ u[j] ~ dnorm(m, t)  y[j] ~ dbin(ilogit(u[j]), 20) }}"
    return text, {"y": rng.binomial(20, expit(np.linspace(-1.5, 1.5, n)))}, ["m", "s"]


def categories(n, rng):
    text = f"""for (k in 1:{n}) {{ m[k] <- b * k  w[k] <- 1 }}  b ~ dunif(0.5, 2)  {NORMAL}
               for (i in 1:50) {{ z[i] ~ dcat(w[])  y[i] ~ dnorm(m[z[i]], t)  v[i] ~ dnorm(z[i], 0.5) }}"""
    z = rng.integers(1, n + 1, 50)
    return text, {"y": rng.normal(z), "v": rng.normal(z, 1.4)}, ["b", "s"]


def series(n, rng):
    text = f"""{NORMAL}  x[1] ~ dnorm(0, 1)  for (i in 1:{n}) {{ y[i] ~ dpois(exp(2 + x[i])) }}
               for (i in 2:{n}) {{ e[i] ~ dnorm(0, t)  x[i] <- 0.9 * x[i - 1] + e[i] }}"""
    return text, {"y": rng.poisson(np.exp(2 + np.sin(np.arange(n) / 2)))}, ["s", "x[1]"]


def coefficients(n, rng):
    x = rng.normal(size=(200, n))
    text = (
        f"for (k in 1:{n}) {{ b[k] ~ dnorm(0, 0.1) }}  for (i in 1:200) {{ y[i] ~ dbern(ilogit(inprod(x[i, ], b[]))) }}"
    )
    return text, {"x": x, "y": rng.binomial(1, expit(x[:, 0]))}, ["b"]


def variances(n, rng):
    text = f"""for (k in 1:{n}) {{ s[k] ~ dunif(0, 5)
                 for (j in 1:8) {{ u[k, j] ~ dnorm(m, pow(s[k], -2))  y[k, j] ~ dnorm(u[k, j], 1) }} }}
               m ~ dnorm(0, 0.1)"""
    return text, {"y": rng.normal(0, 1.3, (n, 8))}, ["s", "m"]


def totals(n, rng):
    text = f"""p ~ dbeta(2, 2)
               for (k in 1:{n}) {{ N[k] ~ dpois(300)  for (j in 1:3) {{ y[k, j] ~ dbin(p, N[k]) }} }}"""
    return text, {"y": rng.binomial(rng.poisson(300, (n, 1)), 0.5, (n, 3))}, ["p", "N[1]"]


def change_points(n, rng):
    text = f"""for (k in 1:2) {{ r[k] ~ dgamma(1, 0.1) }}  at ~ dcat(w[])
               for (i in 1:{n}) {{ w[i] <- 1  y[i] ~ dpois(r[1 + step(i - at - 0.5)]) }}"""
    return text, {"y": rng.poisson(np.where(np.arange(n) < n // 3, 3, 5))}, ["r", "at"]


def subjects(n, rng):
    times = np.arange(1, 7)
    text = f"""{NORMAL}  for (j in 1:{n}) {{ a[j] ~ dlnorm(2, 1)  k[j] ~ dlnorm(-1, 1)
                 for (i in 1:6) {{ y[j, i] ~ dnorm(a[j] * exp(-k[j] * i), t) }} }}"""
    return text, {"y": rng.normal(8 * np.exp(-0.3 * times), 0.3, (n, 6))}, ["s", "k[1]"]


KINDS = {
    counts: (27, 36, 48, 60, 75),
    switches: (6, 8, 10, 13, 17),
    groups: (3, 4, 5, 6, 8, 10, 13),
    categories: (3, 4, 5, 7, 9),
    series: (9, 12, 15, 20, 26, 34),
    coefficients: (6, 8, 10, 11, 14),
    variances: (8, 10, 12, 14, 17, 20, 24),
    totals: (4, 5, 7, 9, 12, 16, 20, 24, 30),
    change_points: (150, 200, 256, 300),
    subjects: (3, 4, 5, 6, 8, 11),
}


def speed(text, data, monitor):
    run = pybugs.loads(f"model {{ {text} }}", data).start(iterations=1, seed=1, threads=1, progress=False)
    run.watch(monitor, max(1, int(SECONDS * 1e9 / run.sampler.cost / 20_000)))
    run.burn(BURNIN)
    spent, size = 0.0, 0.0
    while spent < SECONDS or (size < ENOUGH and spent < LONGEST_SECONDS):
        began = time.process_time()
        run.sample(max(100, run.draws // 2) * run.thin)
        spent += time.process_time() - began
        size = float(np.nanmin(effective_sizes(run.values[:, 0]))) if spent >= SECONDS else 0.0
    return size / spent


def main() -> int:
    sys.argv.append("--no-jags")
    options = parse_options(__doc__, [kind.__name__ for kind in KINDS])
    warnings.simplefilter("ignore")
    report = Report("Kind", "Size: ESS per second", "Worst step")
    for kind, sizes in KINDS.items():
        if kind.__name__ in options.cases:
            sizes = sizes[:2] if options.quick else sizes
            speeds = [speed(*kind(size, np.random.default_rng(1))) for size in sizes]
            figures = "; ".join(f"{size}: {figure(each)}" for size, each in zip(sizes, speeds, strict=True))
            report.row(kind.__name__, figures, min(after / before for before, after in pairwise(speeds)))
    return report.status


if __name__ == "__main__":
    sys.exit(main())

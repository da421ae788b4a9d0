"""Kinds of model that have moves of their own, each with a usual size and the power of its job, as in `wide`."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks import hard, wide
from benchmarks.engines import Job
from benchmarks.sweeps import Maker
from benchmarks.wide import SCALES, Case, job_of

CASES: dict[str, Case] = {}
case = partial(wide.case, among=CASES)


def _hard(name: str) -> Maker:
    """Its size is a percentage of the usual one."""
    return lambda _, percent: hard.hard_job(name, percent / 100)


CASES |= {name: Case(_hard(name), 100) for name in hard.SIMULATORS if name != "markov_trace"}


def _factors(rng: Generator, people: int, items: int) -> Job:
    each = "f[i, 1:2] ~ dmnorm(zero[], P[, ]); for (j in 1:J) { y[i, j] ~ dnorm(m[j] + l[j] * f[i, of[j]], t[j]) }"
    own = "for (j in 1:J) { m[j] ~ dnorm(0, 0.01); t[j] ~ dgamma(1, 1) }; for (j in 3:J) { l[j] ~ dnorm(1, 0.25) }"
    text = f"for (i in 1:n) {{ {each} }}; {own}; l[1] <- 1; l[2] <- 1; P[1:2, 1:2] ~ dwish(R[, ], 3)"
    of, f = np.arange(items) % 2, rng.normal(size=(people, 2)) + rng.normal(0, 0.6, (people, 1))
    data = {"n": people, "J": items, "of": of + 1, "zero": [0, 0], "R": np.eye(2), "y": rng.normal(f[:, of], 0.7)}
    return job_of(text, data, "l[3] t[1] P[1,2]")


@case(300)
def factors_by_people(rng: Generator, n: int) -> Job:
    return _factors(rng, n, 8)


@case(8)
def factors_by_items(rng: Generator, n: int) -> Job:
    return _factors(rng, 200, n)


@case(20)
def short_series(rng: Generator, n: int) -> Job:
    step = "for (j in 2:12) { x[i, j] ~ dnorm(x[i, j - 1] + r[i] * (1 - exp(x[i, j - 1]) / 50), s) }"
    each = f"x[i, 1] ~ dnorm(2, 1); r[i] ~ dnorm(0.4, 25); {step}; for (j in 1:12) {{ y[i, j] ~ dnorm(x[i, j], t) }}"
    x = np.full((n, 12), 2.0)
    for j in range(1, 12):
        x[:, j] = rng.normal(x[:, j - 1] + 0.4 * (1 - np.exp(x[:, j - 1]) / 50), 0.15)
    return job_of(f"for (i in 1:n) {{ {each} }}; {SCALES}", {"n": n, "y": rng.normal(x, 0.2)}, "s t r[1]")


@case(20)
def series_with_own_scales(rng: Generator, n: int) -> Job:
    step = "for (j in 2:12) { e[i, j] ~ dnorm(r[i], s[i]); x[i, j] <- x[i, j - 1] * e[i, j] }"
    own = "x[i, 1] ~ dnorm(10, 0.1); r[i] ~ dnorm(1, 10); s[i] ~ dgamma(2, 0.02); t[i] ~ dgamma(2, 2)"
    text = f"for (i in 1:n) {{ {own}; {step}; for (j in 1:12) {{ y[i, j] ~ dnorm(x[i, j], t[i]) }} }}"
    return job_of(text, {"n": n, "y": rng.normal(10 * rng.normal(1.03, 0.1, (n, 12)).cumprod(1))}, "r[1] s[1]")


@case(30)
def variable_selection(rng: Generator, n: int) -> Job:
    x = rng.normal(size=(200, n))
    each = "g[j] ~ dbern(t); b[j] ~ dnorm(0, 1); c[j] <- g[j] * b[j]"
    rows = "for (i in 1:200) { y[i] ~ dbern(ilogit(a + inprod(x[i, ], c[]))) }"
    text = f"for (j in 1:n) {{ {each} }}; {rows}; a ~ dnorm(0, 0.1); t ~ dbeta(1, 5)"
    return job_of(text, {"n": n, "x": x, "y": rng.binomial(1, expit(x[:, :3].sum(1)))}, "t c[1]")


def _traps(rng: Generator, n: int, counts: str, marked: bool) -> Job:
    """About a third of the n animals exist, around 25 traps."""
    traps, homes = np.indices((5, 5)).reshape(2, -1), rng.uniform(-2, 6, (n // 3, 2, 1))
    y = rng.poisson(2 * np.exp(-np.square(homes - traps).sum(1) / 0.72))
    y = np.vstack([seen := y[y.any(1)], np.zeros((n - len(seen), 25))]) if marked else y.sum(0)
    rate = "h[i, j] <- z[i] * r * exp(-(pow(u[i] - east[j], 2) + pow(v[i] - north[j], 2)) / (2 * s * s))"
    each = f"z[i] ~ dbern(t); u[i] ~ dunif(-2, 6); v[i] ~ dunif(-2, 6); for (j in 1:25) {{ {rate} }}"
    rest = "t ~ dunif(0, 1); r ~ dunif(0, 5); s ~ dgamma(12, 20); N <- sum(z[])"
    data = {"n": n, "east": traps[0], "north": traps[1], "y": y}
    return job_of(f"for (i in 1:n) {{ {each} }}; {counts}; {rest}", data, "N s r", z=np.ones(n), s=1, r=1)


@case(100)
def spatial_recapture(rng: Generator, n: int) -> Job:
    return _traps(rng, n, "for (i in 1:n) { for (j in 1:25) { y[i, j] ~ dpois(h[i, j]) } }", marked=True)


@case(60)
def unmarked_animals(rng: Generator, n: int) -> Job:
    return _traps(rng, n, "for (j in 1:25) { y[j] ~ dpois(sum(h[, j])) }", marked=False)


@case(100)
def vocabulary(rng: Generator, n: int) -> Job:
    """A topic model, with five words of text for each word of its vocabulary."""
    each = "p[d, 1:5] ~ ddirch(a[1:5]); for (i in 1:50) { z[d, i] ~ dcat(p[d, ]); w[d, i] ~ dcat(q[z[d, i], ]) }"
    text = f"for (d in 1:(n / 10)) {{ {each} }}; for (k in 1:5) {{ q[k, 1:n] ~ ddirch(a[]) }}"
    words = 1 + 5 * rng.integers(n // 5, size=(n // 10, 50)) + rng.binomial(1, 0.3, (n // 10, 50))
    return job_of(text, {"n": n, "a": np.full(n, 0.5), "w": words + rng.integers(4, size=(n // 10, 1))}, "p[1,1]")


@case(100)
def switching_walk(rng: Generator, n: int) -> Job:
    step = "for (i in 2:n) { z[i] ~ dcat(P[z[i - 1], ]); x[i] ~ dnorm(x[i - 1] + d[z[i]], s) }"
    own = "for (k in 1:2) { P[k, 1:2] ~ ddirch(a[]); d[k] ~ dnorm(2 * k - 3, 1) }; z[1] ~ dcat(a[]); x[1] ~ dnorm(0, 1)"
    x = rng.normal(2 * (rng.binomial(1, 0.1, n).cumsum() % 2) - 1, 0.5).cumsum()
    text = f"{step}; {own}; for (i in 1:n) {{ y[i] ~ dnorm(x[i], t) }}; {SCALES}"
    return job_of(text, {"n": n, "a": [1, 1], "y": rng.normal(x, 0.5)}, "d s t")


@case(10, power=2)
def latent_positions(rng: Generator, n: int) -> Job:
    pair = "y[i, j] ~ dnorm(sqrt(pow(x[i, 1] - x[j, 1], 2) + pow(x[i, 2] - x[j, 2], 2)), t)"
    text = f"for (i in 2:n) {{ for (j in 1:(i - 1)) {{ {pair} }} }}; t ~ dgamma(1, 0.1); "
    x = rng.normal(size=(2, n))
    y = rng.normal(np.hypot(*(x[:, None] - x[..., None])), 0.3)
    return job_of(text + "for (i in 1:n) { for (k in 1:2) { x[i, k] ~ dnorm(0, 1) } }", {"n": n, "y": y})


@case(100)
def rising_curve(rng: Generator, n: int) -> Job:
    each = "x[i] ~ dnorm(0, s) T(0, ); y[i] ~ dnorm(sum(x[1:i]), t)"
    return job_of(f"for (i in 1:n) {{ {each} }}; {SCALES}", {"n": n, "y": rng.normal(abs(rng.normal(size=n)).cumsum())})

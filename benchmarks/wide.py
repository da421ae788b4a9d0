"""Constructs that are wide or long rather than plain plates, each with a usual size and the power of its job.

The power says how the least work that an iteration needs grows with the size: 3 for a matrix that must be factorised.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.engines import Job
from benchmarks.harness import Values
from benchmarks.sweeps import Maker


class Case(NamedTuple):
    make: Maker
    usual: int
    power: float = 1.0


CASES: dict[str, Case] = {}
SCALES = "s ~ dgamma(1, 1); t ~ dgamma(1, 1)"


def case(usual: int, power: float = 1.0, among: dict[str, Case] = CASES) -> Callable[[Maker], Maker]:
    def add(maker: Maker) -> Maker:
        among[maker.__name__] = Case(maker, usual, power)
        return maker

    return add


def job_of(text: str, data: Values, monitor: str = "t", **inits: object) -> Job:
    return Job(f"model {{\n{text}\n}}".replace("; ", "\n"), data, monitor.split(), inits)


def _walk(rng: Generator, n: int) -> Values:
    return {"n": n, "y": rng.normal(rng.normal(size=n).cumsum())}


@case(300)
def running_sum(rng: Generator, n: int) -> Job:
    return job_of(f"for (i in 1:n) {{ x[i] ~ dnorm(0, s); y[i] ~ dnorm(sum(x[1:i]), t) }}; {SCALES}", _walk(rng, n))


@case(300)
def moving_sum(rng: Generator, n: int) -> Job:
    each = "for (i in 1:n) { y[i] ~ dnorm(mean(x[i:(i + 11)]), t) }; for (i in 1:(n + 11)) { x[i] ~ dnorm(0, s) }"
    return job_of(f"{each}; {SCALES}", _walk(rng, n))


@case(200)
def smooth_trend(rng: Generator, n: int) -> Job:
    each = "e[i] ~ dnorm(0, s); slope[i] <- slope[i - 1] + e[i]; level[i] <- level[i - 1] + slope[i - 1]"
    first = "slope[1] ~ dnorm(0, 1); level[1] ~ dnorm(0, 1)"
    y = rng.normal(rng.normal(0, 0.3, n).cumsum().cumsum())
    text = f"for (i in 2:n) {{ {each} }}; for (i in 1:n) {{ y[i] ~ dnorm(level[i], t) }}; {first}; {SCALES}"
    return job_of(text, {"n": n, "y": y})


@case(200)
def survival_curve(rng: Generator, n: int) -> Job:
    each = "h[i] ~ dbeta(1, t); d[i] ~ dbin(h[i], 200); S[i] <- prod(1 - h[1:i])"
    return job_of(f"for (i in 1:n) {{ {each} }}; t ~ dgamma(1, 0.01)", {"n": n, "d": rng.binomial(200, 0.01, n)}, "t S")


@case(200)
def named_units(rng: Generator, n: int) -> Job:
    units = (f"u{i} ~ dnorm(a, t); logit(p{i}) <- u{i}; y{i} ~ dbin(p{i}, 20)" for i in range(n))
    data = {f"y{i}": y for i, y in enumerate(rng.binomial(20, rng.beta(4, 6, n)))}
    return job_of("; ".join([*units, "a ~ dnorm(0, 0.1); t ~ dgamma(1, 1)"]), data)


@case(200)
def written_out(rng: Generator, n: int) -> Job:
    units = (f"u[{i}] ~ dgamma(s, t); y[{i}] ~ dpois(u[{i}] * {1 + i % 7})" for i in range(1, n + 1))
    return job_of("; ".join([*units, SCALES]), {"y": rng.poisson(rng.gamma(2, 1, n) * (1 + np.arange(1, n + 1) % 7))})


@case(100)
def softmax(rng: Generator, n: int) -> Job:
    each = "p[k] <- e[k] / sum(e[]); e[k] <- exp(b[k]); b[k] ~ dnorm(0, t)"
    data = {"n": n, "y": 1 + rng.choice(n, 20 * n, p=rng.dirichlet(np.full(n, 3)))}
    return job_of(f"for (i in 1:(20 * n)) {{ y[i] ~ dcat(p[]) }}; for (k in 1:n) {{ {each} }}; t ~ dgamma(2, 2)", data)


@case(1000)
def centred_effects(rng: Generator, n: int) -> Job:
    each = "u[i] ~ dnorm(0, s); y[i] ~ dnorm(a + u[i] - mean(u[]), t)"
    return job_of(f"for (i in 1:n) {{ {each} }}; a ~ dnorm(0, 0.01); {SCALES}", {"n": n, "y": rng.normal(0, 2, n)})


@case(300)
def centred_counts(rng: Generator, n: int) -> Job:
    each = "u[i] ~ dnorm(0, t); y[i] ~ dpois(exp(a + u[i] - mean(u[])))"
    data = {"n": n, "y": rng.poisson(np.exp(rng.normal(2, 0.5, n)))}
    return job_of(f"for (i in 1:n) {{ {each} }}; a ~ dnorm(0, 0.01); t ~ dgamma(1, 1)", data)


@case(300)
def sum_to_zero(rng: Generator, n: int) -> Job:
    effects = "u[1] <- -sum(u[2:n]); for (i in 2:n) { u[i] ~ dnorm(0, s) }"
    text = f"{effects}; for (i in 1:n) {{ for (j in 1:3) {{ y[i, j] ~ dnorm(u[i], t) }} }}; {SCALES}"
    return job_of(text, {"n": n, "y": rng.normal(rng.normal(size=(n, 1)), 1, (n, 3))})


def _crossed(rng: Generator, n: int, likelihood: str, noise: Callable[[np.ndarray], np.ndarray]) -> Job:
    sizes = n // 10, n // 20, n // 50
    a, b, c = groups = [rng.integers(size, size=n) for size in sizes]
    effects = sum(rng.normal(0, 0.5, size)[group] for size, group in zip(sizes, groups, strict=True))
    priors = [f"for (j in 1:K[{k}]) {{ {x}[j] ~ dnorm(0, t[{k}]) }}" for k, x in enumerate("uvw", 1)]
    text = f"for (i in 1:n) {{ eta[i] <- m + u[a[i]] + v[b[i]] + w[c[i]]; y[i] ~ {likelihood} }}; m ~ dnorm(0, 0.1)"
    data = {"n": n, "K": sizes, "a": a + 1, "b": b + 1, "c": c + 1, "y": noise(effects)}
    return job_of("; ".join([text, *priors, "for (k in 1:3) { t[k] ~ dgamma(1, 1) }"]), data, "t m")


@case(2000)
def crossed_logistic(rng: Generator, n: int) -> Job:
    return _crossed(rng, n, "dbern(ilogit(eta[i]))", lambda eta: rng.binomial(1, 1 / (1 + np.exp(-eta))))


@case(2000)
def crossed_normal(rng: Generator, n: int) -> Job:
    return _crossed(rng, n, "dnorm(eta[i], 1)", rng.normal)


@case(50, power=3)
def many_covariates(rng: Generator, n: int) -> Job:
    x = rng.normal(size=(2 * n, n))
    text = "for (i in 1:(2 * n)) { y[i] ~ dnorm(inprod(x[i, ], b[]), t) }; for (j in 1:n) { b[j] ~ dnorm(0, s) }"
    return job_of(f"{text}; {SCALES}", {"n": n, "x": x, "y": rng.normal(x @ rng.normal(0, 0.3, n))})


@case(30, power=3)
def wishart(rng: Generator, n: int) -> Job:
    text = "for (i in 1:100) { y[i, 1:n] ~ dmnorm(m[], P[, ]) }; for (k in 1:n) { m[k] ~ dnorm(0, 0.01) }"
    data = {"n": n, "R": np.eye(n), "y": rng.normal(size=(100, n))}
    return job_of(f"{text}; P[1:n, 1:n] ~ dwish(R[, ], n + 1)", data, "P[1,1]")


@case(6, power=2)
def missing_columns(rng: Generator, n: int) -> Job:
    job = wishart(rng, n)
    job.data["y"][rng.random((100, n)) < 0.03] = np.nan
    return job


@case(6, power=2)
def correlated_effects(rng: Generator, n: int) -> Job:
    each = "u[i, 1:n] ~ dmnorm(zero[], P[, ]); for (k in 1:n) { y[i, k] ~ dnorm(u[i, k], t) }"
    data = {"n": n, "zero": np.zeros(n), "R": np.eye(n), "y": rng.normal(0, 2, (100, n))}
    return job_of(f"for (i in 1:100) {{ {each} }}; P[1:n, 1:n] ~ dwish(R[, ], n + 1); t ~ dgamma(1, 1)", data)


@case(6)
def ordered_thresholds(rng: Generator, n: int) -> Job:
    each = "y[i] ~ dcat(p[i, ]); for (k in 1:(n - 1)) { logit(Q[i, k]) <- c[k] - t * x[i] }; p[i, 1] <- Q[i, 1]; "
    each += "for (k in 2:(n - 1)) { p[i, k] <- Q[i, k] - Q[i, k - 1] }; p[i, n] <- 1 - Q[i, n - 1]"
    rest = "for (k in 1:(n - 1)) { loose[k] ~ dnorm(0, 0.3) }; c <- sort(loose); t ~ dnorm(0, 1)"
    data = {"n": n, "x": rng.normal(size=500), "y": 1 + rng.integers(n, size=500)}
    return job_of(f"for (i in 1:500) {{ {each} }}; {rest}", data, loose=np.linspace(-2, 2, n - 1))


def _field(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, their distances, and a draw of a field on them."""
    points = rng.uniform(0, 5, (2, n))
    distances = np.hypot(*(points[:, :, None] - points[:, None]))
    return points, distances, np.linalg.cholesky(np.exp(-distances)) @ rng.normal(size=n)


FIELD_PRIORS = f"for (i in 1:n) {{ m[i] <- a }}; a ~ dnorm(0, 0.01); phi ~ dgamma(2, 2); {SCALES}"
FIELD_START = {"a": 0, "phi": 1, "s": 1, "t": 1}


@case(100, power=3)
def gaussian_process(rng: Generator, n: int) -> Job:
    _, distances, field = _field(rng, n)
    kernel = "for (i in 1:n) { for (j in 1:n) { K[i, j] <- s * exp(-phi * D[i, j]) + equals(i, j) / t } }"
    text = f"{kernel}; P[1:n, 1:n] <- inverse(K[, ]); y[1:n] ~ dmnorm(m[], P[, ]); {FIELD_PRIORS}"
    return job_of(text, {"n": n, "D": distances, "y": rng.normal(field, 0.5)}, "a phi s t", **FIELD_START)


@case(40, power=3)
def latent_field(rng: Generator, n: int) -> Job:
    (x, y), _, field = _field(rng, n)
    text = "f[1:n] ~ spatial.exp(m[], x[], y[], t, phi, 1); for (i in 1:n) { z[i] ~ dpois(exp(f[i])) }; " + FIELD_PRIORS
    return job_of(text, {"n": n, "x": x, "y": y, "z": rng.poisson(np.exp(1 + field))}, "a phi t", **FIELD_START)


@case(1000, power=1.5)
def car_proper(rng: Generator, n: int) -> Job:
    side = round(n**0.5)
    row, column = np.divmod(np.arange(n := side * side), side)
    inside = np.stack([row > 0, column > 0, column < side - 1, row < side - 1], 1)
    adj, num = (np.arange(1, n + 1)[:, None] + [-side, -1, 1, side])[inside], inside.sum(1)
    lists = "C[], adj[], num[], M[]"
    text = f"for (i in 1:n) {{ y[i] ~ dpois(exp(S[i])); m[i] <- a }}; S[1:n] ~ car.proper(m[], {lists}, t, g); "
    text += f"a ~ dnorm(0, 0.01); t ~ dgamma(1, 1); g ~ dunif(min.bound({lists}), max.bound({lists}))"
    y = rng.poisson(np.exp(rng.normal(2, 0.4, n)))
    return job_of(text, {"n": n, "adj": adj, "num": num, "C": np.repeat(1 / num, num), "M": 1 / num, "y": y}, "t g")


@case(200)
def many_categories(rng: Generator, n: int) -> Job:
    text = "for (i in 1:(10 * n)) { y[i] ~ dcat(p[]) }; p[1:n] ~ ddirch(a[]); new ~ dcat(p[]); z[1:n] ~ dmulti(p[], 50)"
    return job_of(text, {"n": n, "a": np.ones(n), "y": 1 + rng.integers(n, size=10 * n)}, "p[1] new z[1]")


@case(200)
def best_of_many(rng: Generator, n: int) -> Job:
    each = "u[i] ~ dnorm(0, t); y[i] ~ dnorm(u[i], 1); best[i] <- equals(u[i], max(u[])); sorted[i] <- ranked(u[], i); "
    each += "z[i] <- (u[i] - mean(u[])) / sd(u[])"
    return job_of(f"for (i in 1:n) {{ {each} }}; t ~ dgamma(1, 1)", {"n": n, "y": rng.normal(0, 2, n)}, "best sorted z")


@case(200)
def discrete_change_point(rng: Generator, n: int) -> Job:
    text = "for (i in 1:n) { y[i] ~ dpois(r[1 + step(i - k)]); p[i] <- 1 / n }; k ~ dcat(p[]); "
    data = {"n": n, "y": rng.poisson(2 + (np.arange(n) > n / 3))}
    return job_of(text + "r[1] ~ dgamma(1, 1); r[2] ~ dgamma(1, 1)", data, "k r", k=n // 2)


@case(20)
def stick_breaking(rng: Generator, n: int) -> Job:
    sticks = "p[1] <- v[1]; for (k in 2:n) { p[k] <- v[k] * (1 - v[k - 1]) * p[k - 1] / v[k - 1] }; "
    sticks += "for (k in 1:n) { v[k] ~ dbeta(1, t); m[k] ~ dnorm(0, 0.04); w[k] <- p[k] / sum(p[]) }; "
    each = "for (i in 1:200) { z[i] ~ dcat(w[]); y[i] ~ dnorm(m[z[i]], 1) }; t ~ dunif(0.5, 5)"
    return job_of(sticks + each, {"n": n, "y": rng.normal(4 * rng.integers(-1, 2, 200))})


def _cohort(transitions: str, cell: str, n: int, states: int = 6) -> Job:
    step = f"for (k in 2:n) {{ for (j in 1:S) {{ x[k, j] <- inprod(x[k - 1, ], {cell}) }} }}"
    values = "for (j in 1:S) { x[1, j] <- equals(j, 1); c[j] ~ dgamma(10, 0.01); u[j] ~ dbeta(8, 2) }"
    each = "cost[k] <- inprod(x[k, ], c[]) / pow(1.003, k - 1); gain[k] <- inprod(x[k, ], u[]) / pow(1.003, k - 1)"
    text = f"{transitions}; {step}; {values}; for (k in 1:n) {{ {each} }}; net <- 20000 * sum(gain[]) - sum(cost[])"
    return job_of(text, {"n": n, "S": states, "A": 1 + 50 * np.eye(states)}, "net")


@case(100)
def markov_trace(_: Generator, n: int) -> Job:
    return _cohort("for (j in 1:S) { P[j, 1:S] ~ ddirch(A[j, ]) }", "P[, j]", n)


@case(100)
def ageing_cohort(_: Generator, n: int) -> Job:
    """Death, the last state, grows likelier with each cycle."""
    alive = "for (j in 1:(S - 1)) { P[k, i, j] <- Q[i, j] * (1 - d[k]) }; P[k, i, S] <- d[k]"
    dead = "for (j in 1:S) { P[k, S, j] <- equals(j, S) }"
    risk = "d[k] <- 1 - exp(-h * exp(b * k / n))"
    text = f"for (k in 2:n) {{ {risk}; {dead}; for (i in 1:(S - 1)) {{ {alive} }} }}; "
    text += "h ~ dgamma(20, 20 * n); b ~ dnorm(2, 25); "
    return _cohort(text + "for (j in 1:(S - 1)) { Q[j, 1:(S - 1)] ~ ddirch(A[j, 1:(S - 1)]) }", "P[k, , j]", n)


@case(100)
def three_state_trace(_: Generator, n: int) -> Job:
    """Scalar recursions, as in a spreadsheet, for two treatments."""
    step = "well[a, k] <- well[a, k - 1] * (1 - p[a] - q); "
    step += "ill[a, k] <- ill[a, k - 1] * (1 - r) + well[a, k - 1] * p[a]; "
    step += "total[a, k] <- total[a, k - 1] + (well[a, k] * 100 + ill[a, k] * c) / pow(1.003, k)"
    arms = f"well[a, 1] <- 1; ill[a, 1] <- 0; total[a, 1] <- 0; p[a] ~ dbeta(10, 900); for (k in 2:n) {{ {step} }}"
    rest = "q ~ dbeta(2, 900); r ~ dbeta(20, 900); c ~ dgamma(10, 0.01); net <- total[2, n] - total[1, n]"
    return job_of(f"for (a in 1:2) {{ {arms} }}; {rest}", {"n": n}, "net")

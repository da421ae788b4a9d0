"""Recursions, a hidden Markov chain and cohorts' traces: the CPU time to load each, and for one sweep, by length.

Both should grow in proportion to the steps. The last state is monitored, so no engine can skip the states. JAGS
shows the better of its times with and without the glm module. It needs minutes for 10,000 innovations.
"""

import sys

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.engines import Job
from benchmarks.sweeps import tabulate
from benchmarks.wide import ageing_cohort, markov_trace, three_state_trace


def deterministic(rng: Generator, n: int) -> Job:
    model = """model {
      stock[1] <- K
      for (t in 2:n) { stock[t] <- stock[t - 1] + r * stock[t - 1] * (1 - stock[t - 1] / K) - h[t] * stock[t - 1] }
      for (t in 1:n) { y[t] ~ dnorm(stock[t], tau) }
      r ~ dunif(0.2, 1)
      K ~ dunif(50, 200)
      tau ~ dgamma(0.001, 0.001)
    }"""
    harvest, stock = rng.uniform(0, 0.2, n), np.full(n, 100.0)
    for t in range(1, n):
        stock[t] = stock[t - 1] * (1 + 0.4 * (1 - stock[t - 1] / 100) - harvest[t])
    data = {"n": n, "h": harvest, "y": rng.normal(stock, 5)}
    return Job(model, data, ["r", "K", f"stock[{n}]"], {"r": 0.5, "K": 110, "tau": 1})


def _autoregression(states: str, rng: Generator, n: int) -> Job:
    model = f"""model {{
      x[1] ~ dnorm(0, 1)
      for (t in 2:n) {{ {states} }}
      for (t in 1:n) {{ y[t] ~ dnorm(x[t], tau.y) }}
      rho ~ dunif(-1, 1)
      tau.x ~ dgamma(0.01, 0.01)
      tau.y ~ dgamma(0.01, 0.01)
    }}"""
    data = {"n": n, "y": rng.normal(lfilter([1], [1, -0.8], rng.normal(0, 0.5, n)), 0.5)}
    return Job(model, data, ["rho", "tau.x", f"x[{n}]"], {"rho": 0.5, "tau.x": 1, "tau.y": 1})


def centred(rng: Generator, n: int) -> Job:
    return _autoregression("x[t] ~ dnorm(rho * x[t - 1], tau.x)", rng, n)


def innovations(rng: Generator, n: int) -> Job:
    return _autoregression("x[t] <- rho * x[t - 1] + e[t]\n e[t] ~ dnorm(0, tau.x)", rng, n)


def hidden_markov(rng: Generator, n: int) -> Job:
    model = """model {
      z[1] ~ dcat(ones[])
      for (t in 2:n) { z[t] ~ dcat(P[z[t - 1], ]) }
      for (t in 1:n) { y[t] ~ dnorm(mu[z[t]], tau) }
      for (k in 1:3) {
        P[k, 1:3] ~ ddirch(ones[])
        mu[k] ~ dnorm(0, 0.01)
      }
      tau ~ dgamma(0.01, 0.01)
    }"""
    states = rng.choice(3, n, p=[0.9, 0.05, 0.05]).cumsum() % 3
    data = {"n": n, "ones": np.ones(3), "y": rng.normal(3 * states, 1)}
    return Job(model, data, ["mu", "tau", f"z[{n}]"], {"mu": [0, 3, 6], "tau": 1})


TRACES = markov_trace, ageing_cohort, three_state_trace
MAKERS = {maker.__name__: maker for maker in (deterministic, centred, innovations, hidden_markov, *TRACES)}

if __name__ == "__main__":
    sys.exit(tabulate(__doc__, MAKERS, sizes=(1000, 10_000), quick=(50, 300)))

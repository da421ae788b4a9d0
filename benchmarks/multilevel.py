"""Multilevel logistic regression with 5 uncentred covariates and groups of 50, by the number of rows.

Each engine runs one chain in a process of its own, from arrays in memory. Times are CPU seconds. The ESS is the
smallest of the coefficients' and the group sd's, over the time spent sampling after burn-in. JAGS is run up to
100,000 rows, where it can take half an hour: --no-jags leaves it out.
"""

import math
import sys
from dataclasses import replace

import numpy as np

from benchmarks.engines import JAGS, Job, Timing, fill_cache, run_pybugs_apart
from benchmarks.harness import Comparison, parse_options
from benchmarks.scores import effective_sizes

MODEL = """model {
  for (i in 1:N) {
    y[i] ~ dbern(p[i])
    logit(p[i]) <- b0 + inprod(b[], X[i, ]) + u[group[i]]
  }
  for (j in 1:J) { u[j] ~ dnorm(0, tau) }
  for (k in 1:5) { b[k] ~ dnorm(0, 0.0001) }
  b0 ~ dnorm(0, 0.0001)
  sigma ~ dunif(0, 10)
  tau <- pow(sigma, -2)
}"""
GROUP, MOST_FOR_JAGS, ENOUGH_FOR_TILES = 50, 100_000, 50_000


def multilevel_job(rows: int, burnin: int) -> Job:
    rng, group = np.random.default_rng(1), np.arange(rows) // GROUP
    covariates = rng.normal([0, 1, 2, 0.5, 3], 1, (rows, 5))
    log_odds = -0.5 + covariates @ [0.5, -0.4, 0.3, 0, -0.1] + rng.normal(0, 0.7, rows // GROUP)[group]
    data = {"N": rows, "J": rows // GROUP, "X": covariates, "group": group + 1, "y": rng.logistic(log_odds) > 0}
    return Job(MODEL, data, ["b0", "b", "sigma"], {"b0": 0, "b": np.zeros(5), "sigma": 1}, burnin)


def _ess_rate(timing: Timing) -> float:
    return effective_sizes(timing.draws).min() / timing.sampling if timing.draws.size else math.nan


def _measure(report: Comparison, rows: int, length: int, with_jags: bool) -> None:
    job, label = multilevel_job(rows, length // 2), f"{rows:,} rows"
    fill_cache(multilevel_job(min(rows, ENOUGH_FOR_TILES), job.burnin))
    first, ours = run_pybugs_apart(replace(job, burnin=0), 1), run_pybugs_apart(job, length)
    theirs = [report.attempt(label, run, job, length, True) or Timing() for run in JAGS.values() if with_jags]
    report.cost(f"{label}: seconds to the first draw", [x.load + x.sweep for x in theirs], first.total)
    report.cost(f"{label}: seconds to the end of burn-in", [x.load + x.burn for x in theirs], ours.load + ours.burn)
    report.cost(f"{label}: ms an iteration", [1e3 * x.sweep for x in theirs], 1e3 * ours.sweep)
    report.rate(f"{label}: ESS per second", map(_ess_rate, theirs), _ess_rate(ours))
    report.cost(f"{label}: peak MB", [x.megabytes for x in theirs], ours.megabytes)


def main() -> int:
    options = parse_options(__doc__, ["10000", "100000", "1000000"])
    report = Comparison()
    for rows in map(int, options.cases):
        size, length = (rows // 50, 200) if options.quick else (rows, 1000)
        report.attempt(f"{size} rows", _measure, report, size, length, options.jags and rows <= MOST_FOR_JAGS)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

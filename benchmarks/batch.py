"""Many fits of a small hierarchical model, to the same effective sample size, beside a loop over rjags.

Each engine runs one chain with the same burn-in. Its number of iterations comes from pilot fits: enough for the
median data set to reach the stated ESS on its worst monitored node. Times are wall times of whole processes, from
reading the data to writing the table. The loop uses one core, and computes no MC errors or diagnostics. The last
columns give the ESS that the worst tenth of the pilots would fall below, at those numbers of iterations.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.engines import JAGS, MODULES, Engine, Job
from benchmarks.harness import Report, Values, bugs_list, least, parse_options, r_dump
from benchmarks.processes import execute, rscript
from benchmarks.scores import effective_sizes
from pybugs.batch.family import Family
from pybugs.errors import Source
from pybugs.read import Template
from pybugs.system.cores import available_cores

BURNIN, PILOT_ITERATIONS = 500, 10_000
MONITORS = ["mu", "sigma"]
GROUPS, TRIALS = 10, 40
GROUP_OF = np.repeat(np.arange(GROUPS), 5)
PRIORS = """
  for (j in 1:J) { theta[j] ~ dnorm(mu, tau) }
  mu ~ dnorm(0, 0.01)
  sigma ~ dunif(0, 10)
  tau <- 1 / (sigma * sigma)
"""


class Study(NamedTuple):
    """`respond` draws y from the groups' effects."""

    likelihood: str
    shared: Values
    respond: Callable[[np.random.Generator, np.ndarray], np.ndarray]

    @property
    def model(self) -> str:
        return f"model {{\n  {self.likelihood}{PRIORS}}}\n"

    def simulate(self, fits: int) -> np.ndarray:
        rng = np.random.default_rng(1)
        return np.array([self.respond(rng, rng.normal(-0.5, 0.6, GROUPS)) for _ in range(fits)], float)


STUDIES = {
    "normal": Study(
        "for (i in 1:N) { y[i] ~ dnorm(theta[group[i]], precision) }\n  precision ~ dgamma(0.01, 0.01)",
        {"J": GROUPS, "N": GROUP_OF.size, "group": GROUP_OF + 1},
        lambda rng, theta: rng.normal(theta[GROUP_OF]),
    ),
    "binomial": Study(
        "for (j in 1:J) {\n    logit(p[j]) <- theta[j]\n    y[j] ~ dbin(p[j], n)\n  }",
        {"J": GROUPS, "n": TRIALS},
        lambda rng, theta: rng.binomial(TRIALS, 1 / (1 + np.exp(-theta))),
    ),
}


def _jags_pilots(engine: Engine, study: Study, pilots: int) -> Iterator[np.ndarray]:
    for y in study.simulate(pilots):
        yield engine(Job(study.model, study.shared | {"y": y}, MONITORS, burnin=BURNIN), PILOT_ITERATIONS).draws


def _our_pilots(study: Study, pilots: int) -> Iterator[np.ndarray]:
    """By a sampler that the fits share, since a batch tunes more briefly than a single run."""
    template = Template(Source("<model>", study.model), study.shared, None, None, (), partial=True)
    responses = [template.values_in({"y": y}) for y in study.simulate(pilots)]
    family = Family(replace(template.completed(responses[0]), data=template.data), responses[0])
    for seed, own in enumerate(responses):
        family.starter.responses = own
        yield family.sample(PILOT_ITERATIONS, burnin=BURNIN, monitor=MONITORS, seed=seed, progress=False).values[:, 0]


def _ess_per_iteration(pilots: Iterator[np.ndarray]) -> np.ndarray:
    return np.array([effective_sizes(draws).min() for draws in pilots]) / PILOT_ITERATIONS


def _write(study: Study, fits: int, folder: Path) -> None:
    responses = study.simulate(fits)
    np.savetxt(folder / "y.txt", responses)
    rows = "".join(f"{k},{y!r}\n" for k, row in enumerate(responses.tolist(), 1) for y in row)
    files = {"model.bug": study.model, "shared.R": r_dump(study.shared), "shared.txt": bugs_list(study.shared)}
    for name, text in (files | {"long.csv": f"sim,y\n{rows}"}).items():
        (folder / name).write_text(text)


def _ours(folder: Path, iterations: int, workers: int) -> float:
    command = [sys.executable, "-m", "pybugs", "batch", folder / "model.bug", folder / "long.csv", "--by", "sim"]
    command += ["--data", folder / "shared.txt", "--monitor", ",".join(MONITORS), "--seed", 1, "--workers", workers]
    return execute([*command, "--burnin", BURNIN, "--iter", iterations, "-o", folder / "ours.csv"]).seconds


def _measure(report: Report, name: str, options: argparse.Namespace) -> None:
    study, pilots = STUDIES[name], 1 if options.quick else 21
    engines = dict(zip(MODULES, JAGS.values(), strict=True)) if options.jags else {}
    rates = {key: _ess_per_iteration(_jags_pilots(engine, study, pilots)) for key, engine in engines.items()}
    rates["ours"] = _ess_per_iteration(_our_pilots(study, pilots))
    for fits, ess in [(20, 1000)] if options.quick else [(100, 1000), (1000, 1000)]:
        lengths = {key: math.ceil(ess / np.median(rate)) for key, rate in rates.items()}
        with tempfile.TemporaryDirectory() as folder:
            _write(study, fits, Path(folder))
            loops = {key: execute(rscript("batch.R", folder, key, BURNIN, lengths[key], *MONITORS)) for key in engines}
            theirs = least(loop.seconds for loop in loops.values())
            engines = {key: engines[key] for key in engines if loops[key].seconds == theirs}  # the faster goes on
            one, every = (_ours(Path(folder), lengths["ours"], workers) for workers in (1, available_cores()))
        worst = {key: lengths[key] * float(np.quantile(rates[key], 0.1)) for key in (*engines, "ours")}
        tenths = max((worst[key] for key in engines), default=math.nan), worst["ours"]
        report.row(name, f"{fits:,}", f"{ess:,}", theirs, one, every, theirs / every, *tenths)


def main() -> int:
    options = parse_options(__doc__, STUDIES)
    ours = "pybugs, 1 worker (s)", f"pybugs, {available_cores()} workers (s)"
    worst = "Worst tenth's ESS, rjags", "The same, pybugs"
    report = Report("Model", "Fits", "ESS", "rjags loop (s)", *ours, "Times better", *worst)
    for name in options.cases:
        report.attempt(name, _measure, report, name, options)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

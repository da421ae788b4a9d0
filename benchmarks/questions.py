"""What each question of a finished run costs, in seconds of processor time, beside the run itself.

The model is a trial in several centres, with a random effect for each. The best of three calls is shown.
"""

import argparse
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pybugs
from pybugs.results.table import Table

MODEL = """model {
  for (i in 1:N) {
    for (j in 1:10) { y[i, j] ~ dnorm(u[i] + d[arm[i, j]], tau) }
    u[i] ~ dnorm(mu, omega)
  }
  d[1] <- 0
  for (k in 2:K) { d[k] ~ dnorm(0, 0.01) }
  mu ~ dnorm(0, 0.01)
  tau ~ dgamma(1, 1)
  omega ~ dgamma(1, 1)
}"""
SIZES = {"small": (10, 5), "large": (1000, 100)}  # centres and treatments


def _questions(samples: pybugs.Samples, folder: Path) -> dict[str, Callable[[], object]]:
    return {
        "evaluate, monitored nodes": lambda: samples.evaluate("exp(d[] - d[2])"),
        "evaluate, by replay": lambda: samples.evaluate("u[1] - mu"),
        "ranks": lambda: samples.ranks("d"),
        "rankogram": lambda: samples.ranks("d").plot(folder / "ranks.png"),
        "contrasts": lambda: samples.contrasts("d"),
        "WAIC by group": lambda: samples.waic(by="i"),
        "LOO by group": lambda: samples.loo(by="i"),
        "penalties": lambda: pybugs.Samples(samples.run).penalties(),  # a Samples remembers its tables
        "leverage": lambda: pybugs.Samples(samples.run).leverage(),
        "CSV file": lambda: samples.write_csv(folder / "draws.csv"),
        "predictive plot": lambda: samples.plot("predictive", path=folder / "check.png"),
    }


def _seconds(centres: int, treatments: int, folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(1)
    arm = rng.integers(treatments, size=(centres, 10))
    y = rng.normal(size=(centres, 1)) + rng.normal(size=treatments)[arm] + rng.normal(size=arm.shape)
    model = pybugs.loads(MODEL, {"N": centres, "K": treatments, "arm": arm + 1, "y": y})
    began = time.process_time()
    samples = model.sample(2500, chains=4, monitor=["d", "mu"], seed=1, threads=1)
    seconds = {"the run, 4 x 2,500 draws": time.process_time() - began}
    for name, ask in _questions(samples, folder).items():
        seconds[name] = min(timeit.repeat(ask, timer=time.process_time, number=1, repeat=3))
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    warnings.simplefilter("ignore", pybugs.BugsWarning)
    with tempfile.TemporaryDirectory() as folder:
        found = {name: _seconds(*size, Path(folder)) for name, size in SIZES.items()}
    print(Table(list(found["small"]), {name: list(seconds.values()) for name, seconds in found.items()}).to_text(2))


if __name__ == "__main__":
    main()

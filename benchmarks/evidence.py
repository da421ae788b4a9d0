"""The evidence of default runs against exact values, and its cost beside the run's. docs/evidence.md has the results.

python -m benchmarks.evidence          # seeds 0 to 199
python -m benchmarks.evidence 25 50    # a slice
python -m benchmarks.evidence sizes    # the evidence and prior sensitivity, for small and large models
"""

import sys
import time
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import pybugs
from tests.evidence.known_evidence import generate


class Outcome(NamedTuple):
    error: float
    se: float
    run_seconds: float
    evidence_seconds: float


def measure(seed: int) -> tuple[str, Outcome]:
    name, case = generate(seed)
    began = time.process_time()
    samples = pybugs.loads(case.text, case.data).sample(seed=seed, threads=1, progress=False)
    sampled = time.process_time()
    try:
        found = samples.evidence()
        error, se, method = found.log_evidence - case.exact, found.se, found.method
    except pybugs.UsageError as refusal:
        error, se, method = np.nan, np.nan, refusal.cause
    outcome = Outcome(error, se, sampled - began, time.process_time() - sampled)
    print("{:4} {:31} {:+.3f} (se {:.3f}) {:5.2f} s + {:5.2f} s  {}".format(seed, name, *outcome, method), flush=True)
    return name, outcome


def report(outcomes: dict[str, list[Outcome]]) -> None:
    print("\n| Family | Largest error | Largest se | Median cost, in runs |\n|---|--:|--:|--:|")
    everything = [outcome for own in outcomes.values() for outcome in own]
    for name, own in (outcomes | {"all": everything}).items():
        errors, ses, runs, costs = np.array(own).T
        largest, ratio = np.abs(errors).max(), np.median(costs / runs)
        print(f"| {name.replace('_', ' ')} | {largest:.3f} | {ses.max():.3f} | {ratio:.2f} |")
    z = np.abs(errors[ses > 0] / ses[ses > 0])
    print(f"\n{(np.abs(errors) < 0.05).sum()} of {errors.size} within 0.05; {np.isnan(errors).sum()} refused.")
    print(f"Error over se: rms {np.sqrt((z * z).mean()):.2f}, {(z < 2).mean():.1%} within 2, largest {z.max():.1f}.")
    print(f"{costs.sum():.0f} CPU seconds beside {runs.sum():.0f} for the runs; cheaper in {(costs <= runs).sum()}.")


def sizes() -> None:
    rng = np.random.default_rng(1)
    priors = "for (k in 1:2) { b[k] ~ dnorm(0, 0.01) }; sd ~ dunif(0, 10); tau <- 1 / (sd * sd)"
    rows = {
        "Logistic regression": ("r[i] ~ dbin(ilogit(b[1] + b[2] * x[i]), 10)", (50, 50, 20_000)),
        "Normal random effects": ("x[i] ~ dnorm(u[i], 4); u[i] ~ dnorm(b[1], tau)", (10, 10, 10_000)),
        "Binomial random effects": ("r[i] ~ dbin(ilogit(b[1] + u[i]), 10); u[i] ~ dnorm(0, tau)", (10, 10, 2000)),
    }
    print("| Model | Rows | Run | Evidence | Its se | Sensitivity |\n|---|--:|--:|--:|--:|--:|")
    for name, (row, counts) in rows.items():
        for turn, count in enumerate(counts):  # the first turn only loads kernels and libraries
            x = rng.normal(size=count)
            data, clock = {"x": x, "r": rng.binomial(10, 1 / (1 + np.exp(-x)))}, [time.process_time()]
            samples = pybugs.loads(f"model {{ for (i in 1:{count}) {{ {row} }}; {priors} }}", data).sample(
                seed=1, threads=1
            )
            for step in (lambda: None, samples.evidence, samples.sensitivity):
                step()
                clock.append(time.process_time())
            run, evidence, sensitivity = np.diff(clock)
            if turn:
                se = samples.evidence().se
                print(f"| {name} | {count:,} | {run:.2f} | {evidence:.2f} | {se:.3f} | {sensitivity:.2f} |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", pybugs.BugsWarning)
    if sys.argv[1:] == ["sizes"]:
        return sizes()
    outcomes = defaultdict(list)
    for name, outcome in map(measure, range(*map(int, sys.argv[1:] or [200]))):
        outcomes[name].append(outcome)
    report(outcomes)


if __name__ == "__main__":
    main()

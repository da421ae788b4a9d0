"""How the cost of each construct grows, from a usual size to ten times that, beside the growth of its job.

Load, plan and sweep are CPU times in Python, and the plan includes finding starting values. The command is a whole
`pybugs run` of 100 iterations after 100 of burn-in, in wall time, with its peak memory. Each cell gives the figure at
the larger size, and then how many times the smaller that is. It needs no JAGS.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import pybugs
from benchmarks import constructs, recursions, wide
from benchmarks.engines import Job
from benchmarks.harness import Report, bugs_list, figure, parse_with_cases
from benchmarks.processes import execute
from benchmarks.wide import Case

CASES = {name: Case(make, 1000) for name, make in (constructs.MAKERS | recursions.MAKERS).items()} | wide.CASES
SWEEPS, SECONDS, MOST_SWEEPS = 100, 0.05, 100_000


def in_python(job: Job) -> list[float]:
    """Milliseconds to load and to plan, and microseconds for a sweep."""
    clock = [time.process_time()]
    model = pybugs.loads(job.model, job.data, [job.inits] if job.inits else [])
    clock.append(time.process_time())
    run = model.start(chains=1, seed=1, iterations=MOST_SWEEPS, progress=False, threads=1)
    run.watch(job.monitor)
    clock.append(time.process_time())
    run.burn(SWEEPS)
    began, done = time.process_time(), 0
    while time.process_time() - began < SECONDS and 2 * done < MOST_SWEEPS:
        run.sample(more := max(10, done))
        done += more
    return [*(1e3 * np.diff(clock)), 1e6 * (time.process_time() - began) / done]


def by_command(job: Job) -> list[float]:
    """Seconds and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        files = {"model": job.model, "data": bugs_list(job.data), "inits": bugs_list(job.inits)}
        for name, text in files.items():
            (Path(folder) / name).write_text(text)
        words = ["--data", f"{folder}/data", *(["--inits", f"{folder}/inits"] if job.inits else [])]
        words += ["--iter", SWEEPS, "--burnin", SWEEPS, "--seed", 1, *(f"--monitor={node}" for node in job.monitor)]
        finished = execute([sys.executable, "-m", "pybugs", "run", f"{folder}/model", *words], memory=True)
    return [finished.seconds, finished.megabytes]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="twice the usual size, to see that it works")
    parser.add_argument("--command", action="store_true", help="time the command line, in place of Python")
    options = parse_with_cases(parser, CASES)
    warnings.simplefilter("ignore", pybugs.BugsWarning)
    measure, times = by_command if options.command else in_python, 2 if options.quick else 10
    headings = ("Seconds", "Peak MB") if options.command else ("Load, ms", "Plan, ms", "Sweep, us")
    report = Report("Model", "Size", "Job grows", *headings)
    for name in options.cases:
        make, usual, power = CASES[name]
        small, large = (make(np.random.default_rng(size), size) for size in (usual, times * usual))
        report.attempt(name, in_python, small)  # which loads and compiles the kernels
        first, second = (report.attempt(name, measure, job) for job in (small, large))
        if first and second:
            cells = (f"{figure(b)} ({b / a:.1f})" for a, b in zip(first, second, strict=True))
            report.row(name, f"{times * usual:,}", times**power, *cells)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

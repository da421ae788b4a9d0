"""How the cost of each construct grows, from a usual size to ten times that, beside the growth of its job.

The first figures are CPU times for one chain in Python: to load, plan and find starting values; for a burn-in of 500,
with any auditions of other plans; and for a sweep after that. The command is a whole `pybugs run` of one chain, with
100 iterations after 100 of burn-in, in wall time and with its peak memory. Each cell gives the figure at the larger
size, and then how many times the smaller that is. It needs no JAGS.
"""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import pybugs
from benchmarks import constructs, kinds, recursions, wide
from benchmarks.engines import Job
from benchmarks.harness import Report, bugs_list, figure, parse_with_cases
from benchmarks.processes import execute
from benchmarks.wide import Case

CASES = {name: Case(make, 1000) for name, make in (constructs.MAKERS | recursions.MAKERS).items()} | wide.CASES
CASES |= kinds.CASES
BURNIN, SWEEPS, SECONDS, MOST_SWEEPS = 500, 100, 0.1, 100_000


def in_python(job: Job, burnin: int = BURNIN) -> list[float]:
    """Seconds to start and to burn in, and milliseconds for a sweep."""
    clock = [time.process_time()]
    model = pybugs.loads(job.model, job.data, [job.inits] if job.inits else [])
    run = model.start(chains=1, seed=1, iterations=MOST_SWEEPS, progress=False, threads=1)
    run.watch(job.monitor)
    clock.append(time.process_time())
    run.burn(burnin)
    clock.append(time.process_time())
    done = 0
    while time.process_time() - clock[-1] < SECONDS and 2 * done < MOST_SWEEPS:
        run.sample(more := max(10, done))
        done += more
    return [*np.diff(clock), 1e3 * (time.process_time() - clock[-1]) / done]


def by_command(job: Job) -> list[float]:
    """Seconds and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        files = {"model": job.model, "data": bugs_list(job.data), "inits": bugs_list(job.inits)}
        for name, text in files.items():
            (Path(folder) / name).write_text(text)
        words = ["--data", f"{folder}/data", *(["--inits", f"{folder}/inits"] if job.inits else [])]
        words += ["--iter", SWEEPS, "--burnin", SWEEPS, "--chains", 1, "--seed", 1]
        words += [f"--monitor={node}" for node in job.monitor]
        finished = execute([sys.executable, "-m", "pybugs", "run", f"{folder}/model", *words], memory=True)
    return [finished.seconds, finished.megabytes]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="twice the usual size, to see that it works")
    parser.add_argument("--command", action="store_true", help="time the command line too")
    options = parse_with_cases(parser, CASES)
    warnings.simplefilter("ignore", pybugs.BugsWarning)
    times, headings = 2 if options.quick else 10, ["Command, s", "Peak MB"] if options.command else []
    report = Report("Model", "Size", "Job grows", "Start, s", "Burn-in, s", "Sweep, ms", *headings)

    def measure(job: Job) -> list[float]:
        return in_python(job) + (by_command(job) if options.command else [])

    for name in options.cases:
        make, usual, power = CASES[name]
        small, large = (make(np.random.default_rng(size), size) for size in (usual, times * usual))
        report.attempt(name, in_python, small, SWEEPS)  # which loads and compiles the kernels
        first, second = (report.attempt(name, measure, job) for job in (small, large))
        if first and second:
            cells = (f"{figure(b)} ({b / a:.1f})" for a, b in zip(first, second, strict=True))
            report.row(name, f"{times * usual:,}", times**power, *cells)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

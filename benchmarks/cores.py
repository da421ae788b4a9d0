"""Two chains on one core and on two: wall seconds, the best of three, and the speed-up.

pybugs runs its chains on threads, and is timed over burn-in and sampling. A JAGS process uses one core, so JAGS runs
as two processes, in turn or at once. Each engine gets as many iterations as keep one chain busy for a few seconds.
The case `one_large_chain` is a single chain of `benchmarks.multilevel` at 1,000,000 rows, timed over 100 draws.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pybugs
from benchmarks.engines import JAGS, Engine, Job
from benchmarks.gallery import LONGEST, gallery_job
from benchmarks.harness import GALLERY, Failed, Report, parse_options
from benchmarks.multilevel import multilevel_job
from benchmarks.scores import run_for, run_warm_for

CHAINS, LARGE = 2, "one_large_chain"


def _on_threads(job: Job, iterations: int, cores: int) -> float:
    model = pybugs.loads(job.model, job.data, [job.inits] * CHAINS)
    run = model.start(chains=CHAINS, seed=1, iterations=iterations, threads=cores, progress=False)
    run.watch(job.monitor)
    began = time.perf_counter()
    run.burn(job.burnin)
    run.sample(iterations)
    return time.perf_counter() - began


def _in_processes(engine: Engine, job: Job, iterations: int, cores: int) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(engine, [job] * CHAINS, [iterations] * CHAINS))
    return time.perf_counter() - began


def _speed_up(wall_time: Callable[[int], float], repeats: int) -> list[float]:
    one, two = (min(wall_time(cores) for _ in range(repeats)) for cores in (1, CHAINS))
    return [one, two, one / two]


def _one_large_chain(report: Report, name: str, options: argparse.Namespace) -> None:
    job, draws = multilevel_job(300_000 if options.quick else 1_000_000, 100), []
    run = pybugs.loads(job.model, job.data, [job.inits]).start(chains=1, seed=1, iterations=100, progress=False)
    run.watch(job.monitor)
    run.burn(job.burnin)
    start = run.ensemble.states()

    def wall_time(cores: int) -> float:
        run.ensemble.restore(start)
        run.watch(job.monitor)
        run.ensemble.threads, began = cores, time.perf_counter()
        run.sample(100)
        draws.append(run.values.tobytes())
        return time.perf_counter() - began

    report.row(name, *[math.nan] * 3, *_speed_up(wall_time, 3))
    if len(set(draws)) > 1:
        raise Failed("the draws depend on the number of threads")


def _measure(report: Report, name: str, options: argparse.Namespace) -> None:
    seconds, repeats = (0.1, 1) if options.quick else (2.0, 3)
    job, theirs = gallery_job(GALLERY / f"{name}.bug", burnin=200), [math.nan] * 3
    if options.jags:
        trials = {engine: run_for(seconds, engine, job, 100, LONGEST) for engine in JAGS.values()}
        engine = min(trials, key=lambda each: trials[each].sweep)
        theirs = _speed_up(partial(_in_processes, engine, job, trials[engine].iterations), repeats)
    iterations = run_warm_for(seconds, job, 100, LONGEST).iterations
    report.row(name, *theirs, *_speed_up(partial(_on_threads, job, iterations), repeats))


def main() -> int:
    options = parse_options(__doc__, ["network_meta_analysis", "occupancy", "item_response", LARGE])
    report = Report("Model", "JAGS: one core", "two", "speed-up", "pybugs: one core", "two", "speed-up")
    for name in options.cases:
        report.attempt(name, _one_large_chain if name == LARGE else _measure, report, name, options)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

"""Races pybugs against a peer on any set of jobs: for effective draws per second, or for the time to a table."""

import argparse
import contextlib
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.engines import Job, Timing, run_default, run_jags, run_pybugs
from benchmarks.harness import Failed, Report, figure
from benchmarks.processes import call_apart
from benchmarks.scores import AGREEMENT, FEWEST_TO_COMPARE, discrepancies, effective_sizes, ess_per_second, run_for
from pybugs.runs.length import AIMED_EFFECTIVE_DRAWS

METHOD = """
Each engine runs one chain from the same starting values. The score is the smallest ESS of the monitored nodes per CPU
second of loading, burn-in and sampling, less burn-in's share of the iterations.

With --table, pybugs makes a default run, up to a table that has passed its checks. The peer is charged for loading, the
burn-in of one chain, and the sampling that its measured rate needs for the same ESS, or for the ESS that a default run
aims at. A time is marked + if it is extrapolated beyond the peer's run.

A ratio is marked ~ if either ESS is under 50, and so rough: a chain that short mostly looks better than it is.
The last column is the widest gap between the two posteriors in Monte Carlo errors, among the nodes that mixed well
enough to compare. A gap over 4.5 is a failure, as is a run of pybugs that is refused, stopped or unconverged.
A failure counts as 0.01 times the peer.
"""
FEWEST, LONGEST = 500, 200_000
FAILURE_RATIO = 0.01


@dataclass(frozen=True)
class Peer:
    """`run` samples the job of a name for about so many CPU seconds."""

    name: str
    run: Callable[[str, Job, float], Timing]


def _best_of_jags(name: str, job: Job, seconds: float) -> Timing:
    timings = [run_jags("glm", job, LONGEST, seconds=seconds)]
    if timings[0].used_glm:  # otherwise the same samplers would run again
        with contextlib.suppress(Failed):  # a few distributions exist only in the glm module
            timings.append(run_jags("default", job, LONGEST, seconds=seconds))
    return max(timings, key=lambda timing: ess_per_second(timing, job.burnin))


JAGS = Peer("JAGS", _best_of_jags)


def race_parser(purpose: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=f"{purpose}{METHOD}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--table", action="store_true", help="time a default run, in place of the race for effective draws")
    add("--seconds", type=float, default=2, help="of sampling, for pybugs (default: 2)")
    add("--peer-seconds", type=float, default=4, help="of sampling, for the peer (default: 4)")
    add("--patience", type=float, default=30, help="CPU seconds after which pybugs is stopped (default: 30)")
    add("--seed", type=int, default=1, help="for pybugs (default: 1)")
    add("--keep", type=Path, metavar="DIR", help="store the peer's runs here, and reuse those of unchanged jobs")
    return parser


def _peer_timing(peer: Peer, name: str, job: Job, options: argparse.Namespace) -> Timing:
    if not options.keep:
        return peer.run(name, job, options.peer_seconds)
    values = [{key: np.asarray(x, float).tolist() for key, x in part.items()} for part in (job.data, job.inits)]
    identity = repr((peer.name, job.model, job.monitor, job.burnin, values))
    path = options.keep / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.npz"
    if not path.exists():
        options.keep.mkdir(parents=True, exist_ok=True)
        np.savez(path, **vars(peer.run(name, job, options.peer_seconds)))
    with np.load(path) as stored:
        return Timing(**{key: stored[key][()] for key in stored})


def _our_timing(job: Job, options: argparse.Namespace) -> Timing:
    if options.table:
        return call_apart(options.patience, run_default, job, options.seed)
    engine = partial(run_pybugs, seed=options.seed)
    return call_apart(options.patience, run_for, options.seconds, engine, job, FEWEST, LONGEST)


def smallest_ess(timing: Timing, other: Timing) -> float:
    """A node that moves only in the other chain has one effective draw, where a true constant has them all."""
    if not timing.draws.size:
        return math.nan
    sizes = effective_sizes(timing.draws)
    if other.draws.size:
        sizes[(np.ptp(timing.draws, axis=1) == 0) & (other.draws.std(axis=1) > 1e-9)] = 1
    return float(sizes.min())


def agreement(report: Report, name: str, ours: Timing, theirs: Timing) -> tuple[bool, str]:
    """Whether no gap is too wide, and the cell that gives the widest."""
    if not (ours.draws.size and theirs.draws.size):
        return True, "-"
    gaps = discrepancies(ours.draws, theirs.draws)
    widest = np.fmax.reduce(gaps)
    if widest > AGREEMENT:
        row = np.nanargmax(gaps)
        mine, peers = (np.quantile(timing.draws[row], [0.1, 0.5, 0.9]) for timing in (ours, theirs))
        report.fail(name, f"monitored node {row + 1} has 10th, 50th and 90th percentiles {mine}, against {peers}")
    return not widest > AGREEMENT, f"{figure(widest)} ({np.isfinite(gaps).sum()} of {gaps.size})"


def overall(ratios: Mapping[str, float], peer: str) -> str:
    values, worst = list(ratios.values()), min(ratios, key=ratios.__getitem__)
    return (
        f"geometric mean {figure(math.exp(np.log(values).mean()))} times {peer}, median {figure(np.median(values))}, "
        f"worst {figure(ratios[worst])} ({worst}), of {len(values)} models."
    )


def _rates(job: Job, ours: Timing, theirs: Timing) -> tuple[list[str | float], list[float]]:
    mine, peers = (
        smallest_ess(x, other) * (x.iterations + job.burnin) / (x.total * x.iterations)
        for x, other in ((ours, theirs), (theirs, ours))
    )
    return [peers, mine], [mine / peers]


def _waits(job: Job, ours: Timing, theirs: Timing) -> tuple[list[str | float], list[float]]:
    reached, measured = smallest_ess(ours, theirs), smallest_ess(theirs, ours)
    same, aim = (
        theirs.load + theirs.burn + theirs.sampling * size / measured for size in (reached, AIMED_EFFECTIVE_DRAWS)
    )
    return [reached, figure(same) + "+" * bool(reached > measured), ours.total], [same / ours.total, aim / ours.total]


def race(jobs: Mapping[str, Job], options: argparse.Namespace, peer: Peer = JAGS) -> int:
    """Print the table and its summary, and return the exit status."""
    if options.table:
        measure, headings = _waits, ["CPU seconds to a table", "ESS", peer.name, "pybugs"]
        ratios: dict[str, dict[str, float]] = {"Ratio": {}, f"Ratio at ESS {AIMED_EFFECTIVE_DRAWS:,}": {}}
    else:
        measure, headings, ratios = _rates, ["ESS per CPU second", peer.name, "pybugs"], {"Ratio": {}}
    report = Report(*headings, *ratios, "Widest gap (nodes)")
    for name, job in jobs.items():
        theirs = report.attempt(f"{name} in {peer.name}", _peer_timing, peer, name, job, options) or Timing()
        ours = report.attempt(name, _our_timing, job, options) or Timing()
        agreed, gap = agreement(report, name, ours, theirs)
        cells, found = measure(job, ours, theirs)
        rough = any(smallest_ess(*pair) < FEWEST_TO_COMPARE for pair in ((ours, theirs), (theirs, ours)))
        report.row(name, *cells, *("~" * bool(rough and x > 0) + figure(x) for x in found), gap)
        if theirs.draws.size:
            for column, ratio in zip(ratios.values(), found, strict=True):
                column[name] = ratio if agreed and ratio > 0 else FAILURE_RATIO
    for title, column in ratios.items():
        if column:
            print(f"\n{title}: {overall(column, peer.name)}")
    return report.status

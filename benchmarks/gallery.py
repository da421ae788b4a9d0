"""The gallery race: the smallest effective sample size of each model's monitored nodes, per CPU second.

Each engine runs one chain from the file's starting values, for about 3 seconds. The clock covers loading, burn-in and
sampling, less burn-in's share of the iterations. JAGS keeps the better of its scores with and without the glm module.
A JAGS chain with under 100 effective draws is run again for up to 20 seconds. If either engine ends with under 50,
its ESS is a rough estimate, and the ratio is marked ~.

The last column is the widest gap between the two posteriors in Monte Carlo errors, and the number of nodes that
mixed well enough to compare. A gap over 4.5 is a failure.

Models marked * are held out: written after the samplers were tuned. They also get a geometric mean of their own.
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.engines import JAGS, Engine, Job, Timing
from benchmarks.harness import GALLERY, Report, figure, monitors_of, parse_options
from benchmarks.scores import (
    AGREEMENT,
    FEWEST_TO_COMPARE,
    discrepancies,
    effective_sizes,
    ess_per_second,
    run_for,
    run_warm_for,
)

BURNIN, LONGEST = 2000, 400_000


def gallery_job(path: Path, burnin: int = BURNIN) -> Job:
    return Job.from_file(path, monitors_of(path.read_text()), burnin)


def is_held_out(name: str) -> bool:
    return "\n# held out:" in (GALLERY / f"{name}.bug").read_text()


def _run_jags(engine: Engine, job: Job, seconds: float, fewest: int, patience: float) -> Timing:
    timing = run_for(seconds, engine, job, fewest, LONGEST)
    shortfall = 2 * FEWEST_TO_COMPARE / effective_sizes(timing.draws).min()
    growth = min(2 * shortfall, patience / max(timing.sampling, 1e-3))
    return engine(job, int(growth * timing.iterations)) if shortfall > 1 and growth > 1.5 else timing


def _agreement(report: Report, name: str, ours: Timing, theirs: Timing) -> str:
    if not (ours.draws.size and theirs.draws.size):
        return "-"
    gaps = discrepancies(ours.draws, theirs.draws)
    widest = np.fmax.reduce(gaps)
    if widest > AGREEMENT:
        report.fail(name, f"the posteriors of monitored node {np.nanargmax(gaps) + 1} differ by {widest:.1f} errors")
    return f"{figure(widest)} ({np.isfinite(gaps).sum()} of {gaps.size})"


def _overall(title: str, ratios: dict[str, float]) -> str:
    mean, worst = math.exp(np.log(list(ratios.values())).mean()), min(ratios, key=ratios.__getitem__)
    return f"\n{title}: {figure(mean)} times JAGS. Worst: {worst}, {figure(ratios[worst])} times."


def main() -> int:
    options = parse_options(__doc__, sorted(path.stem for path in GALLERY.glob("*.bug")))
    seconds, patience, burnin, fewest = (0.2, 0, 500, 500) if options.quick else (3.0, 20, BURNIN, 2000)
    report, ratios = Report("ESS per CPU second", *JAGS, "pybugs", "Ratio", "Widest gap (nodes)"), {}
    for name in options.cases:
        job = gallery_job(GALLERY / f"{name}.bug", burnin)
        peers = [
            (options.jags and report.attempt(name, _run_jags, engine, job, seconds, fewest, patience)) or Timing()
            for engine in JAGS.values()
        ]
        ours = report.attempt(name, run_warm_for, seconds, job, fewest, LONGEST) or Timing()
        *theirs, score = (ess_per_second(timing, burnin) for timing in (*peers, ours))
        best = int(np.nan_to_num(theirs).argmax())
        ratios[name] = score / theirs[best]
        rough = (
            ratios[name] > 0 and min(effective_sizes(x.draws).min() for x in (ours, peers[best])) < FEWEST_TO_COMPARE
        )
        label, ratio = name + " *" * is_held_out(name), "~" * int(rough) + figure(ratios[name])
        report.row(label, *theirs, score, ratio, _agreement(report, name, ours, peers[best]))
    if options.jags and not report.status:
        print(_overall("Geometric mean", ratios))
        if held_out := {name: ratio for name, ratio in ratios.items() if is_held_out(name)}:
            print(_overall("Held out (*) alone", held_out))
    return report.status


if __name__ == "__main__":
    sys.exit(main())

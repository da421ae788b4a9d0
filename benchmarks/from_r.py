"""One jagsUI script on JAGS and on the stand-in, and the cost of the R adapter. All times are CPU seconds.

`small` and `large` are logistic regressions with random intercepts. For each engine the script is run afresh with more
iterations until its smallest ESS reaches 1,000, and that run is reported, from starting R to the finished fit.
`adapter` sets pybugs::run beside the same calls in Python, without the time that R itself takes to start.

It needs the R package jagsUI, and installs this checkout's R package into a temporary library.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import pybugs
from benchmarks.harness import HERE, Comparison, Failed, bugs_list, parse_options
from pybugs.r.install import install

SIZES = {"small": (200, 20), "large": (10_000, 200)}
WANTED_ESS, FIRST_DRAWS = 1000, 400
FIRST_RUN = (
    "pybugs.loads('model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 1) }', {'y': 1}).sample(seed=1).summary(diagnostics=True)"
)
RATES = """model {
    for (i in 1:100) { y[i] ~ dpois(theta[i])  theta[i] ~ dgamma(shape, rate) }
    shape ~ dexp(1)  rate ~ dexp(1)
}
"""


def _cpu(folder: Path, r: psutil.Process) -> float:
    """R's Python is not its child, but has a file of R's temporary folder on its command line."""
    helpers = [x for x in psutil.process_iter(["cmdline"]) if str(folder / "Rtmp") in " ".join(x.info["cmdline"] or ())]
    return sum(sum(process.cpu_times()[:2]) for process in (r, *helpers))


def _marks(library: Path, *arguments: object) -> list[tuple[float, float]]:
    """The CPU time so far at each of the script's marks, and the figure that it gave there."""
    paths = os.pathsep.join([str(library), os.environ.get("R_LIBS", "")])
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as said:
        environment = os.environ | {"R_LIBS": paths, "TMPDIR": folder, "PYTHONPATH": str(HERE.parent)}
        command, marks = ["Rscript", HERE / "from_r.R", *map(str, arguments)], []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": said}
        with psutil.Popen(command, env=environment, text=True, **pipes) as r:
            for line in r.stdout:
                if line.startswith("MARK"):
                    marks.append((_cpu(Path(folder), r), float(line.split()[1])))
                    print(file=r.stdin, flush=True)
        if r.returncode:
            said.seek(0)
            raise Failed(said.read())
    return marks


def _to_same_ess(library: Path, engine: str, case: str, quick: bool) -> tuple[float, float, float]:
    """Seconds, draws in each chain, and ESS."""
    draws, rows, groups = FIRST_DRAWS, *(size // 10 if quick and case == "large" else size for size in SIZES[case])
    while True:
        ((seconds, ess),) = _marks(library, engine, rows, groups, draws)
        if ess >= WANTED_ESS or quick:
            return seconds, draws, ess
        draws = math.ceil(1.15 * draws * WANTED_ESS / ess)


def _race(report: Comparison, library: Path, case: str, options: argparse.Namespace) -> None:
    ours = _to_same_ess(library, "pybugs", case, options.quick)
    theirs = _to_same_ess(library, "jags", case, options.quick) if options.jags else (math.nan,) * 3
    report.cost(f"{case}: seconds", theirs[:1], ours[0])
    report.row(f"{case}: draws in each chain", theirs[1], ours[1], "")
    report.row(f"{case}: smallest ESS", theirs[2], ours[2], "")


def _adapter(report: Comparison, library: Path) -> None:
    model = library / "rates.bug"
    model.write_text(RATES + bugs_list({"y": np.random.default_rng(1).negative_binomial(3, 0.4, 100)}))
    code = f"import time, pybugs; {FIRST_RUN}; print(time.process_time())"
    alone = float(subprocess.run([sys.executable, "-c", code], cwd=HERE.parent, capture_output=True).stdout)
    (started, _), (first, _), (fitted, _), (moved, draws) = _marks(library, "adapter", model)
    for _ in range(2):  # the first loads the kernels
        began = time.process_time()
        samples = pybugs.load(model).sample(2500, chains=4, monitor="theta", seed=1)
        made = time.process_time() - began
    samples.summary(diagnostics=True)
    summarised = time.process_time() - began
    for measure, seconds in {
        "a first small run, in Python": alone,
        "the same from R": first - started,
        f"making {draws:,.0f} draws, in Python": made,
        "moving them to R": moved - fitted,
        "making and summarising them, in Python": summarised,
        "the same from R, with the draws and a checkpoint moved": fitted - first,
    }.items():
        report.row(f"adapter: {measure}", math.nan, seconds, "")


def main() -> int:
    options = parse_options(__doc__, [*SIZES, "adapter"])
    report = Comparison()
    with tempfile.TemporaryDirectory() as folder:
        library = Path(install(folder))
        report.attempt("filling the cache", _marks, library, "pybugs", *SIZES["small"], FIRST_DRAWS)
        for case in options.cases:
            if case == "adapter":
                report.attempt(case, _adapter, report, library)
            else:
                report.attempt(case, _race, report, library, case, options)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

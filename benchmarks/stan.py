"""Races pybugs against Stan on six models of the gallery, and checks that the posteriors agree. For Linux and macOS.

    micromamba create -y -p ~/stan -c conda-forge cmdstan
    python -m benchmarks.stan --stan ~/stan

pybugs runs the BUGS file as it is. Each program in stan_programs has the same posterior, but is written for Stan: it is
vectorised, its covariates are centred and its discrete unknowns are summed out. Stan has its default settings. The C++
compiler takes about a minute for each program, which is not counted, and the executables are kept beside CmdStan.
"""

import hashlib
import json
import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.engines import Job, Timing
from benchmarks.gallery import gallery_job
from benchmarks.harness import GALLERY, HERE, Values, parse_with_cases
from benchmarks.processes import execute
from benchmarks.race import LONGEST, Peer, race, race_parser
from benchmarks.scores import run_for

PROGRAMS = HERE / "stan_programs"
WARMUP = FEWEST = 1000
MISSING = -1
# From Stan's random starts, a chain can settle in a minor mode of these.
STARTS: dict[str, Values] = {
    "mixture": {"first": 15, "steps": [12, 12], "tau": [0.1] * 3, "share": [0.3, 0.3, 0.4]},
    "pharmacokinetics": {"level": [1, 3, 0], "theta": [[1, 3, 0]] * 24},
}


def _compiled(prefix: Path, name: str) -> Path:
    text = (PROGRAMS / f"{name}.stan").read_bytes()
    program = prefix / "programs" / f"{name}_{hashlib.sha256(text).hexdigest()[:8]}"
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        program.with_suffix(".stan").write_bytes(text)
        compiler = next(prefix.glob("bin/*-*-c++"), "c++")  # conda's own, which CmdStan's objects were built with
        flags = f"CXX={compiler}", f"LDFLAGS=-pthread -Wl,-rpath,{prefix}/lib"
        execute(["make", "-C", prefix / "bin" / "cmdstan", *flags, program])
    return program


def _as_json(values: Values) -> str:
    arrays = {name: np.nan_to_num(np.asarray(x, float), nan=MISSING) for name, x in values.items()}
    return json.dumps({name: (x if (x % 1).any() else x.astype(int)).tolist() for name, x in arrays.items()})


def _columns(headings: list[str], monitor: str) -> list[int]:
    """Stan writes `sd_word` for `sd.word`, and `x.1` for `x[1]`."""
    name = monitor.replace(".", "_").replace("[", ".").rstrip("]")
    return [k for k, heading in enumerate(headings) if f"{heading}.".startswith(f"{name}.")]


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_stan(program: Path, starts: Values, job: Job, iterations: int) -> Timing:
    """The process's CPU time is shared between warm-up and sampling as Stan reports its wall time."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.json").write_text(_as_json(job.data))
        (folder / "starts.json").write_text(_as_json(starts))
        lengths = f"num_warmup={job.burnin}", f"num_samples={iterations}"
        rest = "data", "file=data.json", "init=starts.json", "random", "seed=1", "output", "refresh=0"
        began = _children_seconds()
        execute([program, "sample", *lengths, *rest], folder=folder)
        seconds = _children_seconds() - began
        text = (folder / "output.csv").read_text()
    headings, *rows = (line for line in text.splitlines() if line and not line.startswith("#"))
    columns = [k for monitor in job.monitor for k in _columns(headings.split(","), monitor)]
    walls = np.array(re.findall(r"(\S+) seconds \((?:Warm-up|Sampling)\)", text), float)
    burn, sampling = (seconds * walls / walls.sum()).tolist()
    return Timing(0, burn, sampling, np.loadtxt(rows, delimiter=",", usecols=columns, ndmin=2).T)


def main() -> int:
    parser = race_parser(__doc__)
    parser.add_argument("--stan", type=Path, required=True, metavar="DIR", help="the conda environment with CmdStan")
    options = parse_with_cases(parser, sorted(path.stem for path in PROGRAMS.glob("*.stan")))
    prefix = options.stan.resolve()
    if not (prefix / "bin" / "cmdstan").is_dir():
        parser.error(f"there is no CmdStan in {prefix}: see --help for how to install it")

    def run(name: str, job: Job, seconds: float) -> Timing:
        engine = partial(run_stan, _compiled(prefix, name), STARTS.get(name, {}))
        return run_for(seconds, engine, job, FEWEST, LONGEST)

    return race(
        {name: gallery_job(GALLERY / f"{name}.bug", WARMUP) for name in options.cases}, options, Peer("Stan", run)
    )


if __name__ == "__main__":
    sys.exit(main())

"""One chain of one job, timed in the same way in pybugs and in JAGS."""

import math
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

import pybugs
from benchmarks.harness import Failed, Values, model_part
from benchmarks.processes import execute, rscript
from pybugs.read import read


@dataclass(frozen=True)
class Job:
    """`monitor` names variables and their elements.

    Where the dialects differ, `jags_model` is a port and `jags_data` what it needs besides `data`.
    """

    model: str
    data: Values
    monitor: list[str]
    inits: Values = field(default_factory=dict)
    burnin: int = 1000
    jags_model: str | None = None
    jags_data: Values = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path, monitor: list[str], burnin: int) -> "Job":
        inputs = read(path)
        data, inits = ({name: x.values for name, x in block.items()} for block in (inputs.data, inputs.inits[0]))
        return cls(model_part(path.read_text()), data, monitor, inits, burnin)


@dataclass(frozen=True)
class Timing:
    """CPU seconds: `load` goes from text and arrays in memory to a chain that is ready to run.

    `draws` has a row for each monitored node, in the order of the job's monitors.
    """

    load: float = math.nan
    burn: float = math.nan
    sampling: float = math.nan
    draws: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    megabytes: float = math.nan
    used_glm: bool = False

    @property
    def total(self) -> float:
        return self.load + self.burn + self.sampling

    @property
    def iterations(self) -> int:
        return self.draws.shape[1]

    @property
    def sweep(self) -> float:
        return self.sampling / self.iterations


Engine = Callable[[Job, int], Timing]


def _rows(samples: pybugs.Samples, job: Job) -> np.ndarray:
    arrays = [samples[node] for node in job.monitor]
    return np.concatenate([x.reshape(x.shape[0] * x.shape[1], -1).T for x in arrays])


def run_pybugs(job: Job, iterations: int, seed: int = 1) -> Timing:
    clock = [time.process_time()]
    model = pybugs.loads(job.model, job.data, [job.inits] if job.inits else [])
    run = model.start(chains=1, seed=seed, iterations=iterations, progress=False)
    run.watch(job.monitor)
    clock.append(time.process_time())
    run.burn(job.burnin)
    clock.append(time.process_time())
    run.sample(iterations)
    clock.append(time.process_time())
    load, burn, sampling = np.diff(clock).tolist()
    return Timing(load, burn, sampling, _rows(pybugs.Samples(run), job))


def run_default(job: Job, seed: int) -> Timing:
    """A run that chooses its own length, up to its printed table. Its chains are put end to end."""
    began = time.process_time()
    model = pybugs.loads(job.model, job.data, [job.inits] if job.inits else [])
    loaded = time.process_time()
    samples = model.sample(monitor=job.monitor, seed=seed, threads=1, progress=False)
    str(samples.summary())
    if not samples.converged:
        raise Failed(f"the run ended after {time.process_time() - began:.0f} CPU seconds, and had not converged")
    return Timing(loaded - began, 0, time.process_time() - loaded, _rows(samples, job))


def fill_cache(job: Job) -> None:
    """Compile the kernels that a job needs, as a user's first run does once."""
    run_pybugs(replace(job, burnin=min(job.burnin, 200)), 10)


def run_pybugs_apart(job: Job, iterations: int) -> Timing:
    """In a new process, whose peak memory is then the job's alone."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange"
        exchange.write_bytes(pickle.dumps((vars(job), iterations)))
        finished = execute([sys.executable, "-m", "benchmarks.engines", exchange], memory=True)
        return replace(Timing(**pickle.loads(exchange.read_bytes())), megabytes=finished.megabytes)


def _write_for_r(folder: Path, values: Values) -> None:
    folder.mkdir()
    for name, value in values.items():
        array = np.asarray(value, float)
        np.concatenate([[array.ndim], array.shape, array.ravel(order="F")]).tofile(folder / name)


def run_jags(
    modules: str,
    job: Job,
    iterations: int,
    memory: bool = False,
    patience: float | None = None,
    seconds: float = math.inf,
) -> Timing:
    """Sampling ends early, with the draws so far, after about `seconds` of CPU time."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(job.jags_model or job.model)
        _write_for_r(folder / "data", job.data | job.jags_data)
        _write_for_r(folder / "inits", job.inits)
        np.array(seconds, float).tofile(folder / "limit")
        finished = execute(
            rscript("jags.R", folder, modules, job.burnin, iterations, *job.monitor), memory, patience=patience
        )
        load, burn, sampling, done, used_glm = np.fromfile(folder / "figures").tolist()
        draws = [np.fromfile(folder / f"draws{k + 1}").reshape(int(done), -1).T for k in range(len(job.monitor))]
    return Timing(load, burn, sampling, np.concatenate(draws), finished.megabytes, bool(used_glm))


MODULES = ("default", "glm")
JAGS = {f"JAGS {modules}": partial(run_jags, modules) for modules in MODULES}

if __name__ == "__main__":
    path = Path(sys.argv[1])
    fields, length = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps(vars(run_pybugs(Job(**fields), length))))

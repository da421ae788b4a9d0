"""The gradient of `benchmarks.multilevel`'s model beside numba loops written for it alone: ms, the best of 30."""

import math
import sys
import time
from collections.abc import Callable

import numba
import numpy as np

import pybugs
from benchmarks.harness import Failed, Report, Values, parse_options
from benchmarks.multilevel import multilevel_job
from pybugs.analysis.quadratic import positions_in
from pybugs.moves.tuning.hamiltonian import ShapeTuner
from pybugs.native.jit import Floats, kernel, local_floats, reduction
from pybugs.native.maths import ilogit

Gradient = Callable[[np.ndarray, np.ndarray], np.ndarray]
BLOCK = 512


@numba.njit(fastmath=True, error_model="numpy")
def _by_rows(x: np.ndarray, group: np.ndarray, y: np.ndarray, b: np.ndarray, u: np.ndarray, out: np.ndarray) -> None:
    g0 = g1 = g2 = g3 = g4 = g5 = 0.0
    for i in range(y.size):
        x1, x2, x3, x4, x5 = x[i, 0], x[i, 1], x[i, 2], x[i, 3], x[i, 4]
        log_odds = b[0] + b[1] * x1 + b[2] * x2 + b[3] * x3 + b[4] * x4 + b[5] * x5 + u[group[i]]
        r = y[i] - 1 / (1 + math.exp(-log_odds))
        g0, g1, g2, g3, g4, g5 = g0 + r, g1 + r * x1, g2 + r * x2, g3 + r * x3, g4 + r * x4, g5 + r * x5
        out[6 + group[i]] += r
    out[0], out[1], out[2], out[3], out[4], out[5] = g0, g1, g2, g3, g4, g5


def _plain(data: Values) -> Gradient:
    """One pass over the rows, with the C library's exp: what a careful user of numba writes."""
    arrays = np.ascontiguousarray(data["X"]), (data["group"] - 1).astype(np.uint32), data["y"].astype(np.uint8)

    def slope(b: np.ndarray, u: np.ndarray) -> np.ndarray:
        _by_rows(*arrays, b, u, out := np.zeros(6 + u.size))
        return out

    return slope


@reduction
def _block(size: int, rows: int, x: Floats, b: Floats, p: Floats, out: Floats) -> None:
    b0, b1, b2, b3, b4, b5 = b[0], b[1], b[2], b[3], b[4], b[5]
    g0 = g1 = g2 = g3 = g4 = g5 = 0.0
    for k in range(size):
        x1, x2, x3, x4, x5 = x[k], x[rows + k], x[2 * rows + k], x[3 * rows + k], x[4 * rows + k]
        r = p[k] = ilogit(b0 + b1 * x1 + b2 * x2 + b3 * x3 + b4 * x4 + b5 * x5 + p[k])
        g0, g1, g2, g3, g4, g5 = g0 + r, g1 + r * x1, g2 + r * x2, g3 + r * x3, g4 + r * x4, g5 + r * x5
    out[0], out[1], out[2] = out[0] - g0, out[1] - g1, out[2] - g2
    out[3], out[4], out[5] = out[3] - g3, out[4] - g4, out[5] - g5


@reduction
def _total(size: int, p: Floats) -> float:
    total = 0.0
    for k in range(size):
        total += p[k]
    return total


@kernel
def _by_blocks(rows: int, each: int, x: Floats, b: Floats, u: Floats, out: Floats) -> int:
    p, groups = local_floats(512), BLOCK // each
    for block in range((rows // each + groups - 1) // groups):
        first = block * groups
        count = min(groups, rows // each - first)
        for j in range(count):
            own, effect = p + j * each, u[first + j]
            for k in range(each):
                own[k] = effect
        _block(count * each, rows, x + first * each, b, p, out)
        for j in range(count):
            out[6 + first + j] -= _total(each, p + j * each)
    return 0


def _tuned(data: Values) -> Gradient:
    """Knows that groups are equal and in order, sums y beforehand, and vectorises with pybugs's own exp."""
    columns, y = np.ascontiguousarray(data["X"].T), data["y"].astype(float)
    observed = np.concatenate([[y.sum()], columns @ y, np.bincount(data["group"] - 1, y)])

    def slope(b: np.ndarray, u: np.ndarray) -> np.ndarray:
        _by_blocks(y.size, y.size // u.size, columns, b, u, out := observed.copy())
        return out

    return slope


def _ours(model: pybugs.Model) -> Gradient:
    """The tape that the model's Hamiltonian block runs. It has the priors' terms too."""
    run, unknowns = model.start(chains=1, seed=1, threads=1), model.posterior.unknowns
    (fit,) = (tuner.fit for tuner in run.sampler.tuners if isinstance(tuner, ShapeTuner))
    leaves = {unknown.name: unknown.coordinates.leaves.reshape(-1) for unknown in unknowns}
    block, memory = np.concatenate([leaves[name] for name in ("b0", "b", "u")]), run.ensemble.chains[0].memory
    order = positions_in(fit.field.leaves, block)
    slots, slopes = fit.slots[order].astype(np.intp), (fit.slope_at + order).astype(np.intp)
    fit.prepare(memory)

    def slope(b: np.ndarray, u: np.ndarray) -> np.ndarray:
        memory[slots] = np.append(b, u)
        fit.slope(memory)
        return memory[slopes]

    return slope


def _milliseconds(slope: Gradient, b: np.ndarray, u: np.ndarray) -> float:
    def once() -> float:
        began = time.perf_counter()
        slope(b, u)
        return time.perf_counter() - began

    return 1e3 * min(once() for _ in range(30))


def _measure(report: Report, rows: int) -> None:
    job = multilevel_job(rows, 0)
    slopes = _plain(job.data), _tuned(job.data), _ours(pybugs.loads(job.model, job.data))
    b, u = np.arange(6) / 10, np.zeros(job.data["J"])  # where the priors' slopes are all but 0
    if not all(np.allclose(slope(b, u), slopes[0](b, u), atol=1e-3) for slope in slopes):
        raise Failed("the gradients differ")
    plain, tuned, ours = (_milliseconds(slope, b, u) for slope in slopes)
    report.row(f"{rows:,}", plain, tuned, ours, ours / plain, ours / tuned)


def main() -> int:
    options = parse_options(__doc__, ["100000", "1000000"])
    report = Report("Rows", "Plain loop", "Tuned loop", "pybugs", "Times the plain", "Times the tuned")
    for rows in map(int, options.cases):
        report.attempt(f"{rows} rows", _measure, report, rows // 50 if options.quick else rows)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

"""The Cormack-Jolly-Seber model of survival."""

# mypy: disable-error-code="override"

from itertools import product

import numpy as np

from pybugs.algebra import Expr, log, require, stack, where
from pybugs.library.distribution import Mask, Values
from pybugs.library.draws import Random
from pybugs.library.ecology.forward import draw_path, two_states
from pybugs.library.ecology.records import LENGTH, Record, Shape, chances, log_detections, padded, variant
from pybugs.library.totals import running_totals


def _by_interval(survives: Expr, caught: Expr, times: int) -> tuple[Expr, Expr]:
    """The chances of living through each interval, and of being caught at its end."""
    survives, caught = padded(survives, 2)[:, : times - 1], padded(caught, 2)[:, 1 - times :]
    return survives.broadcast_to((survives.shape[0], times - 1)), caught.broadcast_to((caught.shape[0], times - 1))


class CaptureHistory(Record):
    """x holds 1 for each capture, starting at the first. The animal lives from t to t + 1 with probSurvive[t], and is
    then caught with probCapture[t + 1]."""

    may_be_longer = ("probSurvive",)

    def needed(self, shape: Shape, *shapes: Shape) -> dict[str, Shape]:
        return {"probSurvive": (shape[0] - 1,), "probCapture": shape}

    def support(self, *parameters: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def impossible_advice(self, x: Values, *parameters: Values) -> str | None:
        return "Start each history at its first capture, as in y[i, first[i]:T]." if x[0] == 0 else None

    def log_margin(self, x: Expr, seen: Mask, survives: Expr, caught: Expr, _: Expr) -> Expr:
        released, times = require(where(seen[:, 0], x[:, 0], 1.0)), x.shape[1]
        if times == 1:
            return released
        survives, caught = _by_interval(survives, caught, times)
        x, seen = x[:, 1:] * seen[:, 1:], seen[:, 1:]
        missed, never = where(seen, 1 - caught, 1.0), [Expr(1.0)]
        for t in reversed(range(times - 1)):
            never.append(1 - survives[:, t] + survives[:, t] * missed[:, t] * never[-1])
        alive = running_totals(x[:, ::-1])[:, ::-1] > 0  # for certain, at the end of each interval
        last = stack([1, *(x[:, t] for t in range(times - 2))]) & ~alive
        lived = (alive * log(survives)).sum() + log_detections(x, alive * seen, caught)
        return released + lived + (last * log(stack(never[:0:-1]))).sum()

    def draw(self, rng: Random, survives: Expr, caught: Expr, _: Expr) -> Expr:
        alive = draw_path(rng, Expr([[1, 0]]), two_states(padded(survives, 2), 0.0)) == 1
        return where(np.arange(rng.shape[1]) == 0, 1.0, alive & (rng.uniform() < padded(caught, 2)))


for _a, _b in product("sv", "sv"):
    variant(CaptureHistory, f"dCJS_{_a}{_b}", {"probSurvive": chances(_a), "probCapture": chances(_b)} | LENGTH)

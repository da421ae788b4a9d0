"""Detections at a site that may be empty, in one season or in several."""

# mypy: disable-error-code="override"

from dataclasses import replace
from itertools import product

import numpy as np

from pybugs.algebra import Expr, exp, log, logaddexp, require, stack, where
from pybugs.library.distribution import COUNT, PROBABILITY, Mask
from pybugs.library.draws import Random
from pybugs.library.ecology.forward import draw_path, log_probability, two_states
from pybugs.library.ecology.records import LENGTH, Record, Shape, chances, log_detections, padded, variant


class Occupancy(Record):
    """Each x[j] is dbern(z probDetect[j]), where z is dbern(probOcc)."""

    def support(self, *parameters: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_margin(self, x: Expr, seen: Mask, occupied: Expr, p: Expr, _: Expr) -> Expr:
        empty = log(1 - occupied) + require((x * seen).sum() <= 0)
        return logaddexp(log(occupied) + log_detections(x, seen, padded(p, 2)), empty)

    def draw(self, rng: Random, occupied: Expr, p: Expr, _: Expr) -> Expr:
        return (rng.shaped(rng.shape[0]).uniform() < occupied)[:, None] & (rng.uniform() < padded(p, 2))


def _chain(init: Expr, persists: Expr, colonised: Expr, seasons: int) -> tuple[Expr, Expr]:
    steps = max(seasons - 1, 1)
    return stack([init, 1 - init]), two_states(padded(persists, 2)[:, :steps], padded(colonised, 2)[:, :steps])


class DynamicOccupancy(Record):
    """x[t, j] is dbern(z[t] p[t, j]) for j from start[t] to end[t], and is otherwise ignored. z[1] is dbern(init), and
    z[t + 1] is dbern(probPersist[t]) if z[t] is 1, else dbern(probColonize[t])."""

    ndim, fixed, may_be_longer = 2, (), ("probPersist", "probColonize")

    def needed(self, shape: Shape, *shapes: Shape) -> dict[str, Shape]:
        return super().needed(shape) | dict.fromkeys(self.may_be_longer, (shape[0] - 1,))

    def check_sizes(self, shape: tuple[int, ...], *parameters: Expr) -> None:
        if not all(x.is_constant for x in parameters[4:]):  # if they were `fixed`, each site would be a plate
            raise ValueError(f"start and end in {self.name} must be data, or computed from data alone")
        start, end = (x.offset for x in parameters[4:])
        if ((start <= end) & ((start < 1) | (end > shape[1]))).any():
            advice = "For a season with no visits, make end less than start."
            raise ValueError(f"start and end in {self.name} must be columns of x, from 1 to {shape[1]}\n{advice}")

    def ignored(self, shape: tuple[int, ...], *parameters: Expr) -> Mask:
        visit, (start, end) = np.arange(1, shape[2] + 1), (x.offset[..., None] for x in parameters[4:])
        return np.broadcast_to((visit < start) | (visit > end), np.broadcast_shapes(shape, start.shape, end.shape))

    def support(self, *parameters: Expr) -> tuple[float, float]:
        return 0.0, 1.0

    def log_margin(self, x: Expr, seen: Mask, *parameters: Expr) -> Expr:
        init, persists, colonised, p = parameters[:4]
        seen = seen & ~self.ignored(x.shape, *parameters)
        logs, detected = log_detections(x, seen, padded(p, 3)), (x * seen).sum() > 0
        # A detection settles the state, so that season's evidence can stay on the log scale.
        evidence = stack([where(detected, 1.0, exp(logs)), ~detected])
        return (detected * logs).sum() + log_probability(*_chain(init, persists, colonised, x.shape[1]), evidence)

    def draw(self, rng: Random, *parameters: Expr) -> Expr:
        init, persists, colonised, p = parameters[:4]
        occupied = draw_path(rng, *_chain(init, persists, colonised, rng.shape[1])) == 1
        return occupied[..., None] & (rng.uniform() < padded(p, 3)) & ~self.ignored(rng.shape, *parameters)


for _a in "sv":
    variant(Occupancy, f"dOcc_{_a}", {"probOcc": PROBABILITY, "probDetect": chances(_a)} | LENGTH)
for _a, _b, _c in product("sv", "sv", "svm"):
    _chances = {"init": PROBABILITY, "probPersist": chances(_a), "probColonize": chances(_b), "p": chances(_c)}
    variant(
        DynamicOccupancy, f"dDynOcc_{_a}{_b}{_c}", _chances | dict.fromkeys(("start", "end"), replace(COUNT, ndim=1))
    )

"""The random walk of JAGS: an intrinsic autoregression along a line."""

# mypy: disable-error-code="override"

from functools import lru_cache

import numpy as np

from pybugs.algebra import Expr, Graph, sqrt
from pybugs.library.add_ons import add_on
from pybugs.library.continuous import Normal
from pybugs.library.distribution import POSITIVE, VECTOR, Coordinates
from pybugs.library.draws import Random
from pybugs.library.multivariate import Multivariate
from pybugs.library.spatial.adjacency import Map
from pybugs.library.spatial.flows import summing_to_zero
from pybugs.library.totals import running_totals

UNEVEN = 1e-6


@lru_cache(maxsize=8)
def _line(size: int) -> Map:
    return Map(size, np.arange(1, size), np.arange(size - 1), np.ones(size - 1))


@add_on
class RandomWalk(Multivariate):
    """Each x[i] - x[i - 1] is dnorm(0, tau), and sum(x) = 0. The times must go up in steps of 1."""

    name, parameters, fixed = "drw1", {"tau": POSITIVE, "times": VECTOR}, ("times",)

    def check_sizes(self, shape: tuple[int, ...], tau: Expr, times: Expr) -> None:
        if shape[0] < 2 or (abs(np.diff(times.offset) - 1) > UNEVEN).any():
            advice = "For uneven steps, use car.normal with a weight of 1 / step between each time and the next."
            raise ValueError(f"drw1 needs two or more times that go up in steps of 1\n{advice}")

    def log_density(self, x: Expr, tau: Expr, times: Expr) -> Expr:
        return Normal().log_density(x[:, 1:], x[:, :-1], tau[:, None]).sum()

    def draw(self, rng: Random, tau: Expr, times: Expr) -> Expr:
        walk = running_totals(rng.normal())
        return (walk - (walk.sum() / walk.shape[1])[:, None]) / sqrt(tau)[:, None]

    def coordinates(self, graph: Graph, shape: tuple[int, ...], *parameters: Expr) -> Coordinates:
        return summing_to_zero(graph, _line(shape[1]), shape)

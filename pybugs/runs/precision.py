"""How a record stands under the stopping rule."""

import math
from typing import NamedTuple

from pybugs.runs.ensemble import Floats


class Precision(NamedTuple):
    """The multivariate effective sample size of the monitored nodes, and the bound that it had to pass."""

    ess: float
    bound: int
    eps: float
    nodes: int

    @property
    def reached(self) -> bool:
        return self.ess > self.bound

    def __str__(self) -> str:
        size = f"{self.ess:.0f}" if math.isfinite(self.ess) else "unknown"
        verdict = "passes" if self.reached else "has not reached"
        nodes = f"{self.nodes} node{'s' * (self.nodes != 1)}"
        return f"multivariate ESS {size} {verdict} the bound {self.bound} for {nodes} at precision {self.eps:g}"


def precision_of(values: Floats, eps: float) -> Precision:
    """Constant nodes do not count."""
    from pybugs.results.precision import minimum_ess, multivariate_ess

    nodes = max(1, int((values.min(axis=(1, 2)) != values.max(axis=(1, 2))).sum())) if values.size else len(values)
    return Precision(multivariate_ess(values), minimum_ess(nodes, eps), eps, nodes)

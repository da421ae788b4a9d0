"""The Chinese restaurant process, as a distribution of labels that gives every labelling of a partition one chance."""

# mypy: disable-error-code="override"

import math

from pybugs.algebra import Expr, Primitive, log
from pybugs.library.add_ons import add_on
from pybugs.library.discrete import Count
from pybugs.library.distribution import COUNT, POSITIVE
from pybugs.library.special import lgamma, scalar_lgamma
from pybugs.native.jit import Result, Vector, floor, length, routine

TOTALS = 2


@routine
def _tally(out: Result, labels: Vector) -> None:
    """The number of groups and the sum of their sizes' log gammas. The rest of the result counts each label."""
    for k in range(length(out)):
        out[k] = 0.0
    for i in range(length(labels)):
        if not (1.0 <= labels[i] <= length(out) - TOTALS and labels[i] == floor(labels[i])):
            out[1] = -math.inf
            return
        out[TOTALS - 1 + int(labels[i])] += 1.0
    for k in range(TOTALS, length(out)):
        out[0] += out[k] > 0.0
        if out[k] > 2.0:
            out[1] += scalar_lgamma(out[k])


_TALLY = Primitive(_tally, cost=300)


@add_on
class ChineseRestaurant(Count):
    """Items with equal x form a group. K groups of sizes n have a chance proportional to conc^K prod((n - 1)!). The
    labels are exchangeable, and go up to size, or to the length of the shortest array that they subscript."""

    name, parameters, ndim, fixed = "dCRP", {"conc": POSITIVE, "size": COUNT}, 1, ("size",)
    labels = math.inf

    def stated_shape(self, conc: Expr, size: Expr) -> tuple[int, ...]:
        return (int(size.offset[0]),)

    def check_sizes(self, shape: tuple[int, ...], conc: Expr, size: Expr) -> None:
        if (wrong := size.offset[size.offset != shape[0]]).size:
            raise ValueError(f"size in dCRP must be the number of elements, {shape[0]}, but is {wrong[0]:g}")

    def support(self, conc: Expr, size: Expr) -> tuple[float, float]:
        return 1.0, min(self.labels, size.offset[0])

    def log_density(self, x: Expr, conc: Expr, size: Expr) -> Expr:
        labels = int(self.support(conc, size)[1])
        tally = _TALLY(x, size=TOTALS + labels)
        groups = tally[:, 0]
        partition = groups * log(conc) + tally[:, 1] + lgamma(conc) - lgamma(conc + x.shape[1])
        return partition + lgamma(labels + 1 - groups) - math.lgamma(labels + 1)

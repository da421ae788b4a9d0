"""Plates split into parts, whose lanes all play one role in the posterior."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, as_expr, store
from pybugs.graph.dag import Plate
from pybugs.library.distribution import Distribution
from pybugs.system.records import read_only

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Lanes = NDArray[np.intp]


class Role(IntEnum):
    FORWARD = 0  # no evidence at or below it, so it is only drawn
    INTEGRATED = 1  # its censoring bounds are its only evidence
    SAMPLED = 2
    OBSERVED = 3
    DETERMINED = 4  # the data fix it, or make it a function of other unknowns
    ABSORBED = 5  # an observation that has become a constraint on its parents


class Side(IntEnum):
    """Which side of Bayes's rule a factor is on."""

    PRIOR = 0
    LIKELIHOOD = 1  # also of a value that the data fix, such as the remainder of an observed sum
    BOTH = 2  # a vector that is partly observed, or a sampled value that is known to be censored


@read_only
class Part:
    """`lower` and `upper` are all the bounds on the value. The density is renormalised between `truncation`.

    An `ordered` part is in a cycle of bounds, and a `private` one is a full conditional.
    `reported` says that it was censored by C or by an observation, and not by the ambiguous I.
    """

    plate: Plate
    lanes: Lanes
    role: Role
    value: Expr
    parameters: tuple[Expr, ...]
    lower: Expr | None = None
    upper: Expr | None = None
    truncation: tuple[Expr, Expr] | None = None
    ordered: bool = False
    private: bool = False
    reported: bool = False

    @property
    def distribution(self) -> Distribution:
        return self.plate.distribution

    @property
    def positions(self) -> Lanes:
        return self.plate.positions[self.lanes]

    @property
    def bounded(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def bounds(self) -> tuple[Expr, Expr]:
        return closed(self.lower, self.upper)

    def sides(self, graph: Graph) -> NDArray[np.uint8]:
        """The `Side` of each lane."""
        if self.role not in (Role.SAMPLED, Role.FORWARD):
            return np.full(self.lanes.size, Side.LIKELIHOOD, np.uint8)
        has_data = by_lane(is_constant(graph, self.plate.value[self.lanes])).any(1) & bool(self.distribution.ndim)
        return np.where(has_data | self.reported, Side.BOTH, Side.PRIOR).astype(np.uint8)

    def mapped(self, change: Callable[[Expr], Expr], **fields: Any) -> "Part":
        """The part with a function applied to each of its expressions, always in the same order."""
        return replace(
            self,
            value=change(self.value),
            parameters=tuple(map(change, self.parameters)),
            lower=None if self.lower is None else change(self.lower),
            upper=None if self.upper is None else change(self.upper),
            truncation=self.truncation and (change(self.truncation[0]), change(self.truncation[1])),
            **fields,
        )

    def subset(self, chosen: Lanes | slice) -> "Part":
        if isinstance(chosen, slice) and chosen == slice(None):
            return self
        return self.mapped(lambda x: pick(x, chosen), lanes=self.lanes[chosen])

    def limits(self) -> tuple[list[Expr], list[Expr]]:
        """What the value may not go below, and above: first its support, then any bounds."""
        low, high = self.distribution.support(*self.parameters)
        floors, ceilings = (
            [aligned(limit, self.value.ndim) for limit in side if limit is not None]
            for side in ((low, self.lower), (high, self.upper))
        )
        return floors, ceilings

    def name(self, lane: int) -> str:
        """Such as `y[3]`, or `b[2,1:3]` for a multivariate node."""
        return node_name(self.plate, int(self.lanes[lane]))


def node_name(plate: Plate, lane: int) -> str:
    variable, positions = plate.variable, plate.positions[lane].reshape(-1)
    if positions.size == 1:
        return variable.element(int(positions[0]))
    ends = [(k.min() + 1, k.max() + 1) for k in np.unravel_index(positions, variable.nodes.shape)]
    return f"{variable.name}[{','.join(str(a) if a == b else f'{a}:{b}' for a, b in ends)}]"


def closed(lower: Expr | None, upper: Expr | None) -> tuple[Expr, Expr]:
    return Expr([-math.inf]) if lower is None else lower, Expr([math.inf]) if upper is None else upper


def pick(x: Expr, lanes: Any) -> Expr:
    """Some lanes of an argument, which may have one lane for all."""
    return x if not x.ndim or x.shape[0] == 1 else x[lanes]


def aligned(limit: Any, ndim: int) -> Expr:
    """A limit for each lane, made to broadcast against the value's own axes."""
    x = as_expr(limit)
    return x.reshape(*x.shape, *(1,) * (ndim - x.ndim)) if 0 < x.ndim < ndim else x


def by_lane(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(len(array), -1)


def groups(keys: NDArray[Any]) -> list[tuple[int, Lanes | slice]]:
    """Each key with the lanes that have it."""
    if (keys == keys[0]).all():
        return [(int(keys[0]), slice(None))]
    return [(key, np.flatnonzero(keys == key)) for key in np.flatnonzero(np.bincount(keys)).tolist()]


def constant_limits(floors: list[Expr], ceilings: list[Expr], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The tightest of the limits that are constants."""
    lo, hi = np.full(shape, -math.inf), np.full(shape, math.inf)
    for limit in floors:
        np.fmax(lo, limit.known(), out=lo)
    for limit in ceilings:
        np.fmin(hi, limit.known(), out=hi)
    return lo, hi


def is_constant(graph: Graph, nodes: Nodes) -> Mask:
    return graph.op[nodes] == store.CONSTANT


def gathered(arrays: Any) -> Nodes:
    return np.concatenate([np.empty(0, np.int32), *(array.reshape(-1) for array in arrays)])

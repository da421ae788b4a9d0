"""Moderate values for unknowns, and how far from them is still plausible. Both are on the leaves' own scales.

A draw from a vague prior is useless as a start, so the common distributions are centred by formula.
"""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, store
from pybugs.algebra.store import Store
from pybugs.library.distribution import Typical
from pybugs.native.jit import Bytes, Floats, Ints, kernel
from pybugs.posterior.coordinates import MOST_SCALES
from pybugs.posterior.likelihood import drawn
from pybugs.posterior.parts import Array, Role, by_lane, gathered
from pybugs.posterior.target import Posterior, Unknown

MODERATE = 2.0  # on a log or logit scale
DEVIATIONS = 2.0  # the plausible range of a prior


@kernel
def _spread_leverage(g: Store, count: int, cone: Ints, leverage: Floats, steep: Bytes) -> int:
    """From predictions down: the largest multiplier on each node, and whether it is inside an exponential."""
    for k in range(count - 1, -1, -1):
        node = cone[k]
        op = g.op[node]
        inside = steep[node] != 0 or op == store.EXP or op == store.ILOGIT or op == store.PHI or op == store.POWER
        own = leverage[node] if op == store.LINEAR else 1.0
        for edge in range(g.start[node], g.start[node + 1]):
            below = g.arg[edge]
            leverage[below] = max(leverage[below], min(own * abs(g.weight[edge]), 1e12))
            if inside:
                steep[below] = 1
    return 0


class Scales:
    """What the data say of the sizes of unknowns. Nodes are named by the DAG's own leaves."""

    def __init__(self, posterior: Posterior) -> None:
        graph = posterior.graph
        weighed = [part for part in posterior.stated if part.role != Role.FORWARD]
        cone = graph.cone(gathered(x.nodes(graph) for part in weighed for x in part.parameters if not x.is_constant))
        self._leverage = np.ones(len(graph))
        self._steep = np.zeros(len(graph), np.uint8)
        _spread_leverage(graph.store, cone.size, cone, self._leverage, self._steep)
        self._size = self._range = MODERATE
        self.components: dict[int, tuple[float, float]] = {}  # a centre and a width for the means of mixtures
        for part in weighed:
            if part.value.is_constant and part.distribution.located and not part.distribution.of_logs:
                data = part.value.offset
                low, high = data.min(), data.max()
                self._size = max(self._size, -1.5 * low, 1.5 * high)
                self._range = max(self._range, (high - low) / 2)
                means = part.parameters[0].nodes(graph).reshape(-1)
                mean = means[(graph.op[means] == store.LOOKUP).argmax()]
                if graph.op[mean] == store.LOOKUP and graph.op[table := graph.argument(mean, 1)] == store.PACK:
                    self._share_out(graph.arg[graph.start[table] : graph.start[table + 1]], data)

    def _share_out(self, means: Nodes, data: Array) -> None:
        """A component that starts far from the data gets none of them, and then wanders off in its prior."""
        centres = np.quantile(data, (np.arange(means.size) + 0.5) / means.size)
        width = float(data.std()) / means.size
        self.components |= {mean: (centre, width) for mean, centre in zip(means.tolist(), centres, strict=True)}

    def reach(self, leaves: Nodes, of_differences: bool = False) -> Array:
        """How large each lane can be before predictions leave the region of the data."""
        size = self._range if of_differences else self._size
        return by_lane(np.where(self._steep[leaves], MODERATE, size) / self._leverage[leaves]).min(1)


def _count(graph: Graph, unknown: Unknown) -> tuple[Expr, Array]:
    part, leaves = unknown.part, unknown.coordinates.leaves[:, 0]
    distribution = part.distribution
    span = graph.hi[leaves] - graph.lo[leaves]
    if distribution.needs_chance and (span <= 1).all():
        # Presence is compatible with both detection and its absence.
        chance = part.parameters[0]
        sure = (chance.interval()[0] > 0).all()
        return Expr([1.0]) if sure else (chance > 0) * 1.0, np.full(1, 2.0)
    centre, sd = distribution.typical(*part.parameters) or Typical(None, MODERATE / DEVIATIONS)
    if centre is not None:
        return centre, np.atleast_1d(1 + DEVIATIONS * sd)
    if not distribution.can_draw:
        return Expr([1.0]), np.full(1, MODERATE)
    return Expr.of(graph, drawn(graph, part, None)), np.minimum(span, DEVIATIONS * sd)


def _uniform(unknown: Unknown, scales: Scales) -> Expr:
    """A uniform from 0 usually holds a standard deviation, and its top is only a large number."""
    part = unknown.part
    low, high = (x.known() for x in part.parameters)
    is_scale = (low == 0) & (high != 1) & (part.lanes.size <= MOST_SCALES)
    moderate = np.maximum(scales.reach(part.plate.value[part.lanes], of_differences=True), MODERATE)
    return Expr(np.where(is_scale, np.minimum(high, moderate), low + high) / 2)


def _component(unknown: Unknown, scales: Scales, sd: Array, width: Array) -> tuple[Expr, Array]:
    part = unknown.part
    prior = part.parameters[0].offset
    leaves = part.plate.value[part.lanes].tolist()
    centre, spread = np.array([scales.components.get(leaf, (np.nan, np.nan)) for leaf in leaves]).T
    plausible = np.abs(centre - prior) < DEVIATIONS * sd
    return Expr(np.where(plausible, centre, prior)), np.where(plausible, np.minimum(spread, width), width)


def _scalar(graph: Graph, unknown: Unknown, scales: Scales) -> tuple[Expr | None, Array]:
    """The centre as a value, or None for a leaf of 0, and the width for the leaf."""
    part, leaves = unknown.part, unknown.coordinates.leaves[:, 0]
    distribution, parameters = part.distribution, part.parameters
    identity = bool(graph.op[unknown.coordinates.value.nodes(graph)[0]] == store.LEAF)
    widest = scales.reach(part.plate.value[part.lanes]) if identity else np.full(1, MODERATE)
    if distribution.located:
        sd = distribution.deviation(*parameters)
        width = np.minimum(DEVIATIONS * sd, widest)
        if scales.components and identity and parameters[0].is_constant:
            return _component(unknown, scales, sd, width)
        return (parameters[0], width) if identity or distribution.of_logs else (None, widest)
    if distribution.limited_by_parameters:
        return None if identity else _uniform(unknown, scales), widest
    if typical := distribution.typical(*parameters):
        return typical.centre, np.minimum(DEVIATIONS * typical.sd, widest)
    if distribution.can_draw and (graph.lo[leaves] == -math.inf).all():
        return Expr.of(graph, drawn(graph, part, None)), np.full(1, 0.5)
    return None, widest


def centre_and_width(graph: Graph, unknown: Unknown, scales: Scales) -> tuple[Expr, Array]:
    """Both broadcast to the shape of the leaves. The centre may depend on the unknown's parents, and be random."""
    part, coordinates = unknown.part, unknown.coordinates
    distribution, zero = part.distribution, Expr(np.zeros((1, 1)))
    if unknown.helper:
        return zero, np.zeros(1)
    if distribution.ndim:
        width = scales.reach(part.plate.value[part.lanes])[:, None] if coordinates.form == "vector" else np.full(1, 0.5)
        if shared := distribution.shared_total(*part.parameters):
            weights, count = shared
            centre = weights * (count / weights.sum())[:, None]
        elif distribution.located:
            centre = part.parameters[0]
            width = np.fmin(width, DEVIATIONS * distribution.deviation(*part.parameters)[:, None])
        else:
            return zero, width
        return coordinates.free(centre.broadcast_to(part.value.shape)), width
    value, width = _count(graph, unknown) if coordinates.form == "discrete" else _scalar(graph, unknown, scales)
    if value is None:
        return zero, width[:, None]
    if distribution.of_logs and not part.bounded:
        return value[:, None], width[:, None]
    value = exp(value) if distribution.of_logs else value
    return coordinates.free(value.broadcast_to(part.value.shape)), width[:, None]

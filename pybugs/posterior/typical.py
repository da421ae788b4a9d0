"""Moderate values for unknowns, and how far from them is still plausible. Both are on the leaves' own scales.

A draw from a vague prior is useless as a start, so the common distributions are centred by formula.
"""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, store, where
from pybugs.algebra.store import Store
from pybugs.native.jit import Bytes, Floats, Ints, kernel
from pybugs.posterior.coordinates import MOST_SCALES
from pybugs.posterior.likelihood import drawn
from pybugs.posterior.parts import Array, Role, by_lane, gathered
from pybugs.posterior.target import Posterior, Unknown

MODERATE = 2.0  # on a log or logit scale
DEVIATIONS = 2.0  # the plausible range of a prior
SCALE_POWERS = {"dnorm": -0.5, "dt": -0.5, "dlnorm": -0.5, "ddexp": -1.0, "dlogis": -1.0}  # of the second argument
LOCATED = (*SCALE_POWERS, "dmnorm", "dmt", "dmnorm.vcov")  # the first argument is the centre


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
        self._leverage, self._steep = np.ones(len(graph)), np.zeros(len(graph), np.uint8)
        _spread_leverage(graph.store, cone.size, cone, self._leverage, self._steep)
        self._size = self._range = MODERATE
        self.components: dict[int, tuple[float, float]] = {}  # a centre and a width for the means of mixtures
        for part in weighed:
            if part.value.is_constant and part.distribution.name in LOCATED and part.distribution.name != "dlnorm":
                data = part.value.offset
                low, high = data.min(), data.max()
                self._size, self._range = max(self._size, -1.5 * low, 1.5 * high), max(self._range, (high - low) / 2)
                means = part.parameters[0].nodes(graph).reshape(-1)
                mean = means[(graph.op[means] == store.LOOKUP).argmax()]
                if graph.op[mean] == store.LOOKUP and graph.op[table := graph.argument(mean, 1)] == store.PACK:
                    self._share_out(graph.arg[graph.start[table] : graph.start[table + 1]], data)

    def _share_out(self, means: Nodes, data: Array) -> None:
        """A component that starts far from the data gets none of them, and then wanders off in its prior."""
        centres, width = np.quantile(data, (np.arange(means.size) + 0.5) / means.size), float(data.std()) / means.size
        self.components |= {mean: (centre, width) for mean, centre in zip(means.tolist(), centres, strict=True)}

    def reach(self, leaves: Nodes, of_differences: bool = False) -> Array:
        """How large each lane can be before predictions leave the region of the data."""
        size = self._range if of_differences else self._size
        return by_lane(np.where(self._steep[leaves], MODERATE, size) / self._leverage[leaves]).min(1)


def _gamma_like(name: str, parameters: tuple[Expr, ...]) -> tuple[Expr, Expr]:
    if name == "dgamma":
        return parameters[0], parameters[1]
    return (Expr([1.0]), parameters[0]) if name == "dexp" else (parameters[0] * 0.5, Expr([0.5]))


def _known(x: Expr, otherwise: float) -> Array:
    values = x.known()
    return np.where(np.isnan(values), otherwise, values)


def _count(graph: Graph, unknown: Unknown) -> tuple[Expr, Array]:
    part, leaves = unknown.part, unknown.coordinates.leaves[:, 0]
    name, span = part.distribution.name, graph.hi[leaves] - graph.lo[leaves]
    if name == "dbern" or (name == "dbin" and (span == 1).all()):
        # Presence is compatible with both detection and its absence.
        chance = part.parameters[0]
        sure = (chance.interval()[0] > 0).all()
        return Expr([1.0]) if sure else (chance > 0) * 1.0, np.full(1, 2.0)
    if name == "dpois":
        return part.parameters[0], 1 + DEVIATIONS * np.sqrt(np.abs(_known(part.parameters[0], 1)))
    if name == "dbin":
        return part.parameters[0] * part.parameters[1], 1 + np.sqrt(_known(part.parameters[1], 1))
    if not part.distribution.can_draw:
        return Expr([1.0]), np.full(1, MODERATE)
    return Expr.of(graph, drawn(graph, part, None)), np.minimum(span, 1000 if name == "dcat" else MODERATE)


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
    name, parameters = part.distribution.name, part.parameters
    identity = bool(graph.op[unknown.coordinates.value.nodes(graph)[0]] == store.LEAF)
    widest = scales.reach(part.plate.value[part.lanes]) if identity else np.full(1, MODERATE)
    if name in SCALE_POWERS:
        sd = _known(parameters[1], 0) ** SCALE_POWERS[name]
        width = np.minimum(DEVIATIONS * sd, widest)
        if scales.components and identity and parameters[0].is_constant:
            return _component(unknown, scales, sd, width)
        return (None, widest) if not identity and name != "dlnorm" else (parameters[0], width)
    if name in ("dgamma", "dexp", "dchisqr"):
        shape, rate = _gamma_like(name, parameters)
        # With a shape up to 1 the density is highest near 0, and a huge mean only says that little is known.
        fixed = shape.is_constant and rate.is_constant
        mean = where((shape <= 1) & (rate < shape) | (shape < 0.5), 1.0, shape / rate) if fixed else shape / rate
        return mean, np.minimum(DEVIATIONS / np.sqrt(_known(shape, 1)), widest)
    if name == "dbeta":
        a, b = (_known(x, 1) for x in parameters)
        return Expr(a / (a + b)), np.minimum(DEVIATIONS * np.sqrt(1 / a + 1 / b), widest)
    if name == "dunif":
        return None if identity else _uniform(unknown, scales), widest
    if (typical := part.distribution.typical(*parameters)) is not None:
        return typical, np.full(1, 0.5 if identity else 1.0)
    if part.distribution.can_draw and (graph.lo[leaves] == -math.inf).all() and name != "dpar":
        return Expr.of(graph, drawn(graph, part, None)), np.full(1, 0.5)
    return None, widest


def centre_and_width(graph: Graph, unknown: Unknown, scales: Scales) -> tuple[Expr, Array]:
    """Both broadcast to the shape of the leaves. The centre may depend on the unknown's parents, and be random."""
    part, coordinates = unknown.part, unknown.coordinates
    name, zero = part.distribution.name, Expr(np.zeros((1, 1)))
    if unknown.helper:
        return zero, np.zeros(1)
    if part.distribution.ndim:
        width = scales.reach(part.plate.value[part.lanes])[:, None] if coordinates.form == "vector" else np.full(1, 0.5)
        if name == "dmulti":
            weights, count = part.parameters
            centre = weights * (count / weights.sum())[:, None]
        elif name in LOCATED:
            centre, diagonal = part.parameters[0], np.abs(np.diagonal(part.parameters[1].known(), 0, -1, -2))
            sd = np.sqrt(diagonal.min(1) if name == "dmnorm.vcov" else 1 / diagonal.max(1))
            width = np.fmin(width, DEVIATIONS * sd[:, None])
        else:
            return zero, width
        return coordinates.free(centre.broadcast_to(part.value.shape)), width
    value, width = _count(graph, unknown) if coordinates.form == "discrete" else _scalar(graph, unknown, scales)
    if value is None:
        return zero, width[:, None]
    if name == "dlnorm" and not part.bounded:
        return value[:, None], width[:, None]
    value = exp(value) if name == "dlnorm" else value
    return coordinates.free(value.broadcast_to(part.value.shape)), width[:, None]

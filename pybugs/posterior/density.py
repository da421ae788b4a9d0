"""Turns parts into factors of the log density."""

import math

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, floor, require, store
from pybugs.errors import ModelError
from pybugs.graph.dag import Dag
from pybugs.library.distribution import POSITIVE, Coordinates
from pybugs.posterior.checks import (
    check_data,
    named_parameters,
    parameter_conditions,
    refuse_edge_data,
    refuse_empty,
    refuse_impossible,
)
from pybugs.posterior.parts import Array, Part, Role, Side, by_lane, constant_limits, gathered, is_constant
from pybugs.posterior.zeros import is_zeros_trick

MOST_LANES = 1 << 16  # at a time, which keeps the temporary arrays small
# Further out, a density and its truncated mass cancel into rounding noise, which can pass for a mode.
LEAST_LOG_KEPT = -1e12
Origin = tuple[Part, Nodes]  # a part, and the lane of it that each factor belongs to


def log_density(part: Part, pooled: bool = False) -> Expr:
    """For each lane, with all constants. If `pooled`, only the total over the lanes need be right."""
    distribution = part.distribution
    if part.ordered and distribution.limited_by_parameters:
        return Expr(np.zeros(part.lanes.size))
    if part.role == Role.INTEGRATED:
        total = distribution.log_mass(*part.bounds, *part.parameters)
    else:
        total = (distribution.log_factors if pooled else distribution.log_density)(part.value, *part.parameters)
    if not part.truncation:
        return total
    kept = _log_kept(part, *part.truncation)
    return total - kept if kept.is_constant else total - kept + require(kept > LEAST_LOG_KEPT)


def _log_kept(part: Part, lower: Expr, upper: Expr) -> Expr:
    if part.distribution.has_tails:
        return part.distribution.log_mass(lower, upper, *part.parameters)
    if all(x.is_constant for x in (lower, upper, *part.parameters)):
        return Expr(0.0)
    raise ModelError(
        f"{part.name(0)}: {part.distribution.name} cannot be truncated while its arguments or bounds are unknown",
        part.plate.statement.place,
        "Its distribution function is not available. I(,) bounds a node without renormalising its density.",
    )


def slices(part: Part) -> list[slice]:
    step = max(1, MOST_LANES * part.lanes.size // part.value.size)
    return [slice(None)] if part.lanes.size <= step else [slice(k, k + step) for k in range(0, part.lanes.size, step)]


def _finite_scales(graph: Graph, part: Part) -> list[Expr]:
    """A precision that a switch makes infinite gives an infinite density, which no chain would ever leave."""
    scales = [x for (_, domain), x in named_parameters(part) if domain is POSITIVE and not x.is_constant]
    return [x < math.inf for x in scales if (graph.traits[x.nodes(graph)] & store.INFINITE).any()]


class Factors:
    """Collects the factors that are not constant, each with the lane that it came from."""

    def __init__(self, dag: Dag, whole_leaves: Nodes) -> None:
        self.dag, self.graph, self._whole_leaves = dag, dag.graph, whole_leaves
        self.nodes: list[Nodes] = []
        self.origins: list[Origin] = []
        self.constants = np.zeros(len(Side))  # the totals of what is left out, by side

    def _keep(self, part: Part, nodes: Nodes, lanes: Nodes) -> None:
        if (varying := ~is_constant(self.graph, nodes)).any():
            self.nodes.append(nodes[varying])
            self.origins.append((part, lanes[varying]))

    def _require(self, part: Part, holds: Expr) -> None:
        if (never := np.atleast_1d(holds.known() == 0)).any():
            refuse_impossible(part, np.where(by_lane(never).any(1), -math.inf, 0.0))
        if holds.is_constant:
            return
        nodes = np.atleast_1d(require(holds).nodes(self.graph))
        if part.private:
            nodes = np.broadcast_to(nodes, (part.lanes.size, *nodes.shape[1:]))
            firsts = np.arange(nodes.size)
        else:
            firsts = np.unique(nodes, return_index=True)[1]
        self._keep(part, nodes.reshape(-1)[firsts], (firsts // (nodes.size // len(nodes))).astype(np.int32))

    def _narrow(self, x: Expr, limit: Array, sign: int) -> Array:
        """Where x is a scaled and shifted count, keep sign * x >= sign * limit by narrowing the count's interval.

        Returns the limit, infinite where that is done.
        """
        graph = self.graph
        nodes, limit = np.broadcast_arrays(x.nodes(graph), limit)
        linear, first, width = graph.op[nodes] == store.LINEAR, graph.start[nodes], graph.widths(nodes)
        shifted = linear & (width == 2) & (graph.arg[first + 1] == store.ONE)
        affine = shifted | (linear & (width == 1))
        leaves = np.where(affine, graph.arg[first], nodes)
        done = np.isin(leaves, self._whole_leaves) & np.isfinite(limit)
        scale = np.where(affine, graph.weight[first], 1.0)
        done &= np.abs(scale) == 1
        edge = (limit - np.where(shifted, graph.weight[first + 1], 0.0)) * scale
        rising, falling = done & (sign * scale > 0), done & (sign * scale < 0)
        np.maximum.at(graph.lo, leaves[rising], np.ceil(edge[rising]))
        np.minimum.at(graph.hi, leaves[falling], np.floor(edge[falling]))
        return np.where(done, -sign * math.inf, limit)

    def _order(self, part: Part, below: Expr, above: Expr) -> None:
        """Keep below <= above."""
        if self._whole_leaves.size and not part.private and below.is_constant != above.is_constant:
            if below.is_constant:
                below = Expr(self._narrow(above, below.offset, 1))
            else:
                above = Expr(self._narrow(below, above.offset, -1))
        self._require(part, below <= above)

    def limit(self, part: Part, ensured: tuple[Array, Array] | None) -> None:
        """Check the constants, and require what `ensured`, the interval that coordinates keep to, does not."""
        stricter = part.distribution.unless_zeros_trick
        conditions = parameter_conditions(part, {} if stricter and is_zeros_trick(self.dag, part.plate) else stricter)
        if part.role in (Role.FORWARD, Role.INTEGRATED) and part.bounded:
            lo, hi = constant_limits(*part.limits(), part.value.shape)
            refuse_empty(part, np.ceil(lo) > hi if part.distribution.discrete else lo >= hi, lo, hi)
        if part.role == Role.FORWARD:
            return
        for holds in (*conditions, *_finite_scales(self.graph, part)):
            self._require(part, holds)
        if part.role == Role.INTEGRATED and part.lower is not None and part.upper is not None:
            self._order(part, part.lower, part.upper)
        if part.role in (Role.INTEGRATED, Role.ABSORBED):
            return
        floors, ceilings = part.limits()
        if ensured is None or part.distribution.ndim:
            check_data(part, floors, ceilings)
            refuse_edge_data(part)
        lo, hi = ensured or (np.array(-math.inf), np.array(math.inf))
        for sign, limits, sure in ((1, floors, lo), (-1, ceilings, hi)):
            for limit in limits:
                if not (needless := sign * limit.known() <= sign * sure).all():
                    if needless.any() and not limit.is_constant:
                        infinite = self.graph.constants(-sign * math.inf)
                        limit = Expr.of(self.graph, np.where(needless, infinite, limit.nodes(self.graph)))
                    self._order(part, *(limit, part.value)[::sign])
        if part.role == Role.DETERMINED and part.distribution.discrete and not part.value.is_constant:
            self._require(part, floor(part.value) == part.value)

    def weigh(self, part: Part, coordinates: Coordinates | None) -> None:
        if part.role in (Role.FORWARD, Role.ABSORBED):
            return
        graph, lanes = self.graph, np.arange(part.lanes.size, dtype=np.int32)
        nodes, constants = np.zeros(lanes.size, np.int32), np.zeros(lanes.size)
        for chosen in [slice(None)] if part.distribution.pools else slices(part):
            total = log_density(part.subset(chosen), pooled=True)
            if coordinates is not None:
                jacobian = coordinates.log_jacobian
                total = total + (jacobian if chosen == slice(None) else jacobian[chosen])
            constants[chosen] = total.offset
            if not total.is_constant:
                nodes[chosen] = Expr(0.0, graph, total.terms, total.shape).nodes(graph)
        with np.errstate(invalid="ignore"):
            constants += np.where(is_constant(graph, nodes), graph.lo[nodes], 0.0)
        refuse_impossible(part, constants)
        self.constants += np.bincount(part.sides(graph), constants, len(Side))
        self._keep(part, nodes, lanes)

    def split(self, private: bool) -> tuple[Nodes, list[Origin]]:
        chosen = [k for k, (part, _) in enumerate(self.origins) if part.private == private]
        return gathered(self.nodes[k] for k in chosen), [self.origins[k] for k in chosen]


def narrow_counts(graph: Graph, part: Part, coordinates: Coordinates) -> None:
    """A count cannot pass the extremes of limits that are themselves unknown."""
    leaves = coordinates.leaves
    if part.distribution.ndim:
        if shared := part.distribution.shared_total(*part.parameters):
            graph.hi[leaves] = np.minimum(graph.hi[leaves], np.floor(by_lane(shared[1].interval()[1])))
        return
    floors, ceilings = part.limits()
    for limit in floors:
        graph.lo[leaves[:, 0]] = np.maximum(graph.lo[leaves[:, 0]], np.ceil(limit.interval()[0]))
    for limit in ceilings:
        graph.hi[leaves[:, 0]] = np.minimum(graph.hi[leaves[:, 0]], np.floor(limit.interval()[1]))
    lo, hi = graph.lo[leaves[:, 0]], graph.hi[leaves[:, 0]]
    refuse_empty(part, lo > hi, lo, hi)

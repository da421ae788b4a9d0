"""Gives unknowns their coordinates. The moves recognise conjugacy by these forms, so they are conventions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, exp, ilogit, log, softplus, store
from pybugs.errors import ModelError
from pybugs.library.distribution import Coordinates
from pybugs.posterior.checks import refuse_empty
from pybugs.posterior.parts import Array, Part, by_lane, constant_limits, groups, is_constant, pick

LINE, STRETCH, POSITIVE, CAPPED, ABOVE, BELOW, UNIT, BETWEEN = range(8)  # the first two are x = u
MOST_SCALES = 12  # a few nodes on (0, b) are likely to be standard deviations, and many to be positions

Placed = tuple[Part, Coordinates]


def _no_jacobian(part: Part) -> Expr:
    return Expr(np.zeros(part.lanes.size))


def _column(x: Expr) -> Expr:
    return x.reshape(-1, 1)


def _own_leaves(graph: Graph, leaves: Nodes, lo: Array, hi: Array) -> Nodes:
    """Reusing the model's leaves spares rebuilding all above them, which pays only if rules can learn a sign."""
    if ((lo >= 0) | (hi <= 0)).any():
        return graph.leaves(leaves.size, lo.reshape(-1), hi.reshape(-1)).reshape(leaves.shape)
    graph.lo[leaves], graph.hi[leaves] = lo, hi
    return leaves


def _conventions(
    part: Part, floors: list[Expr], ceilings: list[Expr], lo: Array, hi: Array
) -> tuple[np.ndarray, Array, Array]:
    """Each lane's convention, and the interval that its transformation covers."""
    a, b = lo, hi
    if not all(limit.is_constant for limit in floors + ceilings):
        moving = np.zeros(lo.shape, bool)
        for limit in floors + ceilings:
            moving |= np.isnan(limit.known())
        own_a, own_b = floors[0].known(), ceilings[0].known()
        shifting = np.isnan(own_a) | np.isnan(own_b)
        a = np.where(moving, np.where(shifting, -math.inf, own_a), lo)
        b = np.where(moving, np.where(shifting, math.inf, own_b), hi)
    bounded = (lo > -math.inf) | (hi < math.inf)
    if part.distribution.stays_linear:
        return bounded.astype(int), a, b
    if part.distribution.stays_logit:
        return np.full(lo.size, UNIT), np.zeros(lo.size), np.ones(lo.size)
    kinds = np.where(b == math.inf, ABOVE, np.where(a == -math.inf, BELOW, BETWEEN))
    kinds = np.where(a == 0, np.where(b == 1, UNIT, np.where(hi == math.inf, POSITIVE, CAPPED)), kinds)
    if part.lanes.size > MOST_SCALES:
        kinds[(kinds == CAPPED) & (b < math.inf)] = BETWEEN
    return np.where((a < 0) & (b > 0), bounded, kinds), a, b


def _continuous(graph: Graph, part: Part, kind: int, a: Array, b: Array, lo: Array, hi: Array) -> Coordinates:
    if kind <= STRETCH:
        leaves = part.value.nodes(graph)
        leaves = leaves if kind == LINE else _own_leaves(graph, leaves, lo, hi)
        return Coordinates("scalar", leaves[:, None], Expr.of(graph, leaves), _no_jacobian(part), _column)
    inverse: Callable[[Expr], Expr]
    if kind >= UNIT:
        inverse = lambda x: log(x - a) - log(b - x)  # noqa: E731
    else:
        inverse = (lambda x: log(b - x)) if kind == BELOW else (lambda x: log(x - a))
    if kind == CAPPED or (lo > a).any() or (hi < b).any():
        ends = inverse(Expr(lo)).offset, inverse(Expr(hi)).offset
        leaves = graph.leaves(lo.size, np.minimum(*ends), np.maximum(*ends))
    else:
        leaves = graph.leaves(lo.size)
    u = Expr.of(graph, leaves)
    if kind >= UNIT:
        value = ilogit(u) if kind == UNIT else a + (b - a) * ilogit(u)
        jacobian = u - 2 * softplus(u) + np.log(b - a)
    else:
        value, jacobian = b - exp(u) if kind == BELOW else a + exp(u) if kind == ABOVE else exp(u), u
    return Coordinates("scalar", leaves[:, None], value, jacobian, lambda x: _column(inverse(x)))


def _scalars(graph: Graph, part: Part) -> Iterator[Placed]:
    floors, ceilings = part.limits()
    lo, hi = constant_limits(floors, ceilings, part.value.shape)
    if part.distribution.discrete:
        lo, hi = np.ceil(lo), np.floor(hi)
        refuse_empty(part, lo > hi, lo, hi)
        leaves = graph.leaves(lo.size, lo, hi, store.WHOLE)
        yield part, Coordinates("discrete", leaves[:, None], Expr.of(graph, leaves), _no_jacobian(part), _column)
        return
    refuse_empty(part, lo >= hi, lo, hi)
    kinds, a, b = _conventions(part, floors, ceilings, lo, hi)
    for kind, chosen in groups(kinds):
        some = part.subset(chosen)
        yield some, _continuous(graph, some, kind, a[chosen], b[chosen], lo[chosen], hi[chosen])


def _picker(chosen: np.ndarray) -> Callable[[Expr], Expr]:
    return lambda x: x[chosen].reshape(len(chosen), -1)


def _elements(graph: Graph, part: Part) -> Iterator[Placed]:
    stated = part.value.nodes(graph)
    padding = part.distribution.ignored(stated.shape, *part.parameters) & ~is_constant(graph, stated)
    filled = np.where(padding, np.int32(store.ZERO), stated)
    for count, chosen in groups(by_lane(~is_constant(graph, filled)).sum(1)):
        some, nodes = part.subset(chosen), filled[chosen].copy()
        missing = ~is_constant(graph, nodes)
        lo, hi = constant_limits(*some.limits(), nodes.shape)
        refuse_empty(some, missing & (lo > hi), lo, hi)
        if discrete := part.distribution.discrete:
            nodes[missing] = graph.leaves(missing.sum(), np.ceil(lo[missing]), np.floor(hi[missing]), store.WHOLE)
        else:
            nodes[missing] = _own_leaves(graph, nodes[missing], lo[missing], hi[missing])
        leaves, value = nodes[missing].reshape(len(nodes), count), Expr.of(graph, nodes)
        yield (
            some,
            Coordinates("discrete" if discrete else "vector", leaves, value, _no_jacobian(some), _picker(missing)),
        )


def _counts(graph: Graph, part: Part, weights: Expr, totals: Expr) -> Iterator[Placed]:
    """Multinomial counts, of which the last free one is what the others leave."""
    possible = ~is_constant(graph, part.value.nodes(graph)) & (weights.known() != 0)
    for count, chosen in groups(possible.sum(1)):
        some, free = part.subset(chosen), possible[chosen].copy()
        nodes, total = some.value.nodes(graph).copy(), pick(totals, chosen)
        nodes[~is_constant(graph, nodes)] = store.ZERO
        last = np.arange(len(free)), free.shape[1] - 1 - free[:, ::-1].argmax(1)
        free[last] = False
        lo, hi = constant_limits(*some.limits(), nodes.shape)
        hi = np.fmin(hi, (total.known() - graph.lo[nodes].sum(1))[:, None])
        refuse_empty(some, free & (lo > hi), lo, hi)
        nodes[free] = graph.leaves(free.sum(), np.ceil(lo[free]), np.floor(hi[free]), store.WHOLE)
        leaves = nodes[free].reshape(len(nodes), max(count - 1, 0))
        if count:
            nodes[last] = (total - Expr.of(graph, nodes).sum()).nodes(graph)
        yield some, Coordinates("discrete", leaves, Expr.of(graph, nodes), _no_jacobian(some), _picker(free))


def _structured(graph: Graph, part: Part, coordinates: Coordinates) -> Placed:
    given = part.value.known()
    if (clash := ~np.isnan(given) & (given != coordinates.value.known())).any():
        raise ModelError(
            f"{part.name(int(by_lane(clash).any(1).argmax()))} is only partly observed, "
            f"which {part.distribution.name} does not allow",
            part.plate.statement.place,
            "Give all of its elements as data, or none.",
        )
    return part, coordinates


def give_coordinates(graph: Graph, part: Part) -> list[Placed]:
    distribution = part.distribution
    if not distribution.ndim:
        return list(_scalars(graph, part))
    if shared := distribution.shared_total(*part.parameters):
        return list(_counts(graph, part, *shared))
    if (structure := distribution.structure(*part.parameters)) is not None and (structure != structure[0]).any():
        patterns = np.unique(structure, axis=0, return_inverse=True)[1].reshape(-1)
        return [x for _, chosen in groups(patterns) for x in give_coordinates(graph, part.subset(chosen))]
    coordinates = distribution.coordinates(graph, part.value.shape, *part.parameters)
    return list(_elements(graph, part)) if coordinates is None else [_structured(graph, part, coordinates)]


def mixing_weights(graph: Graph, lanes: int) -> Coordinates:
    """Positive helpers, one for each lane."""
    leaves = graph.leaves(lanes)
    u = Expr.of(graph, leaves)
    return Coordinates("scalar", leaves[:, None], exp(u), u, lambda x: _column(log(x)))


def rewritten(coordinates: Coordinates, change: Callable[[Expr], Expr]) -> Coordinates:
    """Only values with structure can involve their parents."""
    if coordinates.value.ndim == 1:
        return coordinates
    normaliser = None if coordinates.normaliser is None else change(coordinates.normaliser)
    value, jacobian = change(coordinates.value), change(coordinates.log_jacobian)
    return replace(coordinates, value=value, log_jacobian=jacobian, normaliser=normaliser)

"""What model checks need of the observed nodes. Most runs ask for none of it, so all is built on demand."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.library.draws import Random
from pybugs.library.observable import Confining
from pybugs.posterior.density import log_density, slices
from pybugs.posterior.parts import Array, Lanes, Part, Role, by_lane, gathered, is_constant

DEVIANCE = "deviance"
PlugIn = tuple[Nodes, Callable[[Array], dict[str, float]]]


class Pointwise(NamedTuple):
    """One entry for each node, in the order of `positions`, which are places in the flattened variable.

    A multivariate node stands at its first element. `observed` is NaN for it and for a censored node.
    """

    positions: Lanes
    nodes: Nodes
    observed: Array


def drawn(graph: Graph, part: Part, between: tuple[Expr, Expr] | None) -> Nodes:
    rng, distribution = Random(graph, part.value.shape), part.distribution
    value = (
        distribution.draw_between(rng, *between, *part.parameters)
        if between
        else distribution.draw(rng, *part.parameters)
    )
    return np.broadcast_to(value.nodes(graph), part.value.shape)


def _evidence(graph: Graph, part: Part) -> Part | None:
    """The lanes of a part that count as data. I(,) also bounds priors, and those do not count."""
    if part.role == Role.OBSERVED:
        return None if isinstance(part.distribution, Confining) and part.parameters[0].is_constant else part
    has_data = is_constant(graph, part.plate.value)
    if part.role == Role.SAMPLED and part.distribution.ndim:
        partly = np.flatnonzero(by_lane(has_data[part.lanes]).any(1))
        return part.subset(partly) if partly.size and part.distribution.proper else None
    informs = has_data.any() or not all(x.is_constant for x in part.plate.parameters)
    if part.role == Role.INTEGRATED and informs:
        return part
    censored = part.role == Role.SAMPLED and part.reported and part.distribution.has_tails and has_data.any()
    return replace(part, role=Role.INTEGRATED) if censored else None


def _by_variable(graph: Graph, parts: list[Part]) -> dict[str, list[Part]]:
    found = defaultdict(list)
    for part in parts:
        if (evidence := _evidence(graph, part)) is not None:
            found[part.plate.variable.name].append(evidence)
    return found


def _log_likelihood(graph: Graph, part: Part) -> Expr:
    """Missing elements add nothing: a vector counts by the margin of those that were observed."""
    distribution = part.distribution
    if not distribution.ndim or (seen := is_constant(graph, part.plate.value[part.lanes])).all():
        return log_density(part)
    if not distribution.has_margins:
        raise UsageError(
            f"the likelihood is not available, because {part.name(int(by_lane(seen).all(1).argmin()))} is only partly "
            f"observed and {distribution.name} has no density for a part of its value",
            part.plate.statement.place,
            "Give all of its elements as data, or do without the deviance, DIC, WAIC and LOO.",
        )
    return distribution.log_margin(part.value, seen, *part.parameters)


def _log_likelihoods(graph: Graph, parts: list[Part]) -> Nodes:
    pieces = (part.subset(chosen) for part in parts for chosen in slices(part))
    return gathered(np.broadcast_to(_log_likelihood(graph, piece).nodes(graph), piece.lanes.size) for piece in pieces)


def _deviance(graph: Graph, log_likelihoods: Nodes) -> Nodes:
    return (-2 * Expr.of(graph, log_likelihoods)).sum().nodes(graph)


def pointwise(graph: Graph, parts: list[Part]) -> dict[str, Pointwise]:
    result = {}
    for name, own in _by_variable(graph, parts).items():
        positions = np.concatenate([by_lane(part.positions)[:, 0] for part in own])
        seen = [np.full(part.lanes.size, np.nan) if part.distribution.ndim else part.value.known() for part in own]
        order = np.argsort(positions)
        result[name] = Pointwise(positions[order], _log_likelihoods(graph, own)[order], np.concatenate(seen)[order])
    return result


def replicates(graph: Graph, parts: list[Part]) -> dict[str, Nodes]:
    """Censoring is not repeated: a replicate is the value itself."""
    result: dict[str, Nodes] = {}
    for name, own in _by_variable(graph, parts).items():
        for part in own:
            if part.distribution.can_draw and (part.distribution.has_tails or not part.truncation):
                nodes = result.setdefault(name, np.full(part.plate.variable.nodes.shape, UNDEFINED, np.int32))
                nodes.reshape(-1)[part.positions] = drawn(graph, part, part.truncation)
    return result


def plug_in(dag: Dag, stated: list[Part], parts: list[Part]) -> PlugIn:
    graph, evidence = dag.graph, _by_variable(dag.graph, stated)
    deviances = gathered(_deviance(graph, _log_likelihoods(graph, own)) for own in evidence.values())
    parents = graph.leaves_of(deviances)
    current = np.arange(len(graph), dtype=np.int32)
    for before, after in zip(stated, parts, strict=True):
        if not before.value.is_constant:
            leaves, values = before.value.nodes(graph), after.value.nodes(graph)
            current[leaves] = values
            used = by_lane(np.isin(leaves, parents) & ~is_constant(graph, values)).any(1)
            if before.distribution.discrete and used.any():
                raise UsageError(
                    f"DIC is not defined for this model, because the data depend directly on the discrete node "
                    f"{before.name(int(used.argmax()))}, whose mean is not a possible value",
                    before.plate.statement.place,
                    "Compare models by WAIC or LOO instead.",
                )
    evaluate = Evaluator(graph, deviances, parents)
    return current[parents], lambda means: dict(zip(evidence, evaluate(means).tolist(), strict=True))


class VariableNodes(Mapping[str, Nodes]):
    """The nodes of each variable, and `deviance` if the model has data and no variable of that name."""

    def __init__(self, graph: Graph, nodes: dict[str, Nodes], parts: list[Part]) -> None:
        self._graph, self._nodes, self._parts = graph, nodes, parts

    def __contains__(self, name: object) -> bool:
        return name in self._nodes or (name == DEVIANCE and bool(_by_variable(self._graph, self._parts)))

    def __getitem__(self, name: str) -> Nodes:
        if name not in self._nodes and name in self:
            parts = [part for own in _by_variable(self._graph, self._parts).values() for part in own]
            self._nodes[name] = _deviance(self._graph, _log_likelihoods(self._graph, parts))
        return self._nodes[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._nodes, *([DEVIANCE] if DEVIANCE not in self._nodes and DEVIANCE in self else [])])

    def __len__(self) -> int:
        return sum(1 for _ in self)

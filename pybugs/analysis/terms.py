"""A log density as a weighted sum of nodes, and groups of the leaves that it depends on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pybugs.algebra import Expr, Graph, Nodes, minimum, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import as_nodes
from pybugs.analysis import thresholds
from pybugs.posterior.target import Unknown
from pybugs.system.records import read_only

ROUNDING = 1e-13


@dataclass(frozen=True)
class Terms:
    graph: Graph
    nodes: Nodes
    weights: NDArray[np.float64]

    @staticmethod
    def adding(graph: Graph, nodes: ArrayLike, weights: ArrayLike = 1.0) -> "Terms":
        """Sums are opened, equal terms are merged, and constants are dropped."""
        parts = linear_parts(graph, nodes, None, weights)
        order = np.argsort(parts.atoms)
        return Terms(graph, parts.atoms[order], parts.weights[order])

    def __getitem__(self, index: Any) -> "Terms":
        return Terms(self.graph, self.nodes[index], self.weights[index])

    def __len__(self) -> int:
        return self.nodes.size

    @property
    def values(self) -> Expr:
        """Each term with its weight."""
        return Expr.of(self.graph, self.nodes) * self.weights

    def plus(self, more: Expr) -> "Terms":
        nodes = as_nodes(more.nodes(self.graph))
        return Terms.adding(self.graph, np.append(self.nodes, nodes), np.append(self.weights, np.ones(nodes.size)))

    def substituted(self, leaves: ArrayLike, formulas: ArrayLike, linked: bool = False) -> "Terms":
        return Terms.adding(
            self.graph, self.graph.substitute(self.nodes, leaves, formulas, linked=linked), self.weights
        )

    def still_have(self, leaves: Nodes) -> bool:
        """A formula from the posterior may name leaves that an earlier rewrite has taken away."""
        return bool(np.isin(leaves, self.graph.leaves_of(self.nodes)).all())

    def touch(self, leaves: ArrayLike) -> NDArray[np.bool_]:
        return self.graph.depends(self.nodes, leaves)

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one evaluation."""
        return thresholds.NODE_NANOSECONDS * self.graph.cone(self.nodes).size

    def limiting(self) -> NDArray[np.bool_]:
        """The terms that can rule a state out: by a requirement, or by the log or root of too little."""
        graph = self.graph
        cone = graph.cone(self.nodes)
        ops, lowest = graph.op[cone], graph.lo[graph.argument(cone, 0)]
        poles = (ops == store.REQUIRE) | ((ops == store.CONSTANT) & (graph.lo[cone] == -np.inf))
        poles |= ((ops == store.LOG) & (lowest <= 0)) | (((ops == store.SQRT) | (ops == store.POWER)) & (lowest < 0))
        return graph.depends(self.nodes, cone[poles])

    def parts(self, leaves: ArrayLike, offsets: bool = False, stops: ArrayLike = ()) -> Summands:
        """As atoms of the leaves. Their coefficients are the sufficient statistics, computed once for an update."""
        return linear_parts(self.graph, self.nodes, leaves, self.weights, offsets, stops)

    def replacing(self, leaves: ArrayLike, marginal: Expr) -> "Terms":
        """These terms, with all that depends on the leaves replaced."""
        touched = self.touch(leaves)
        parts = self[touched].parts(leaves, offsets=True)
        rest = parts[self.graph.op[parts.atoms] == 0].coefficients
        return self[~touched].plus(rest).plus(marginal)


def value_counts(graph: Graph, leaves: Nodes) -> np.ndarray:
    return graph.hi[leaves] - graph.lo[leaves] + 1


def unbounded(graph: Graph, leaves: Nodes) -> NDArray[np.bool_]:
    return np.asarray(np.isinf(graph.lo[leaves]) & np.isinf(graph.hi[leaves]))


def guarded(summands: Expr) -> Expr:
    """Take a bound on its rounding error off each summand that might be huge and positive.

    Far out in a tail, two such summands can cancel into noise that outweighs the prior: a false mode, which a chain
    that proposed it would never leave. Elsewhere the bound is too small to matter.
    """
    if (graph := summands.graph) is None or not any(graph.wild[nodes].any() for _, nodes in summands.terms):
        return summands
    nodes = summands.nodes(graph)
    if not (risky := (graph.wild[nodes] > 0) & (graph.hi[nodes] > store.TAME)).any():
        return summands
    nodes = nodes.copy()
    nodes[risky] = minimum(summands[risky], summands[risky] * (1 - ROUNDING)).nodes(graph)
    return Expr.of(graph, nodes)


def products(parts: Summands) -> Expr:
    """Each summand's value."""
    graph = parts.graph
    return guarded(Expr.of(graph, parts.factors) * Expr.of(graph, parts.atoms) * parts.weights)


def totals(parts: Summands, lanes: Nodes, count: int) -> Expr:
    """The sum of the parts in each lane. A factor that several share multiplies their sum."""
    graph = parts.graph
    keys, group = np.unique(lanes.astype(np.int64) << 32 | parts.factors, return_inverse=True)
    sums = guarded(Expr.of(graph, parts.atoms) * parts.weights).sum_by(group, keys.size)
    return guarded(Expr.of(graph, keys & 0xFFFFFFFF) * sums).sum_by(keys >> 32, count)


def total(parts: Summands) -> Expr:
    return totals(parts, np.zeros_like(parts.rows), 1)[0]


def owners(graph: Graph, nodes: Nodes, leaves: Nodes) -> tuple[Nodes, NDArray[np.bool_]]:
    """For each node, the last lane (row of `leaves`) that it depends on, and whether that is the only one."""
    cone, lanes = graph.cone(nodes), np.repeat(np.arange(len(leaves)), leaves.size // len(leaves))
    last = graph.highest(cone, leaves, lanes)[nodes]
    if len(leaves) == 1:
        return last, np.ones(nodes.size, bool)
    return last, last == len(leaves) - 1 - graph.highest(cone, leaves, len(leaves) - 1 - lanes)[nodes]


@read_only
class Group:
    """Some lanes of one unknown. `rows` are their places among its lanes."""

    unknown: Unknown
    rows: NDArray[np.intp]
    leaves: Nodes
    form: str

    @staticmethod
    def of(unknown: Unknown) -> "Group":
        """Only a simplex or a precision matrix needs its coordinates kept together."""
        leaves = as_nodes(unknown.coordinates.leaves)
        width = unknown.coordinates.leaves.shape[-1] if unknown.coordinates.form in ("simplex", "precision") else 1
        return Group(unknown, np.arange(leaves.size // width), leaves.reshape(-1, width), unknown.coordinates.form)

    def __getitem__(self, index: Any) -> "Group":
        return replace(self, rows=self.rows[index], leaves=self.leaves[index])

    @property
    def flat(self) -> Nodes:
        return self.leaves.reshape(-1)

    @property
    def size(self) -> int:
        return self.leaves.size


def leaves_of(groups: list[Group]) -> Nodes:
    return np.concatenate([np.empty(0, np.int32), *(group.flat for group in groups)])


def lanes_among(groups: list[Group], leaves: Nodes, invert: bool = False) -> list[Group]:
    """The lanes that have these leaves, or with `invert` the others."""
    found = [(group, np.isin(group.leaves[:, 0], leaves, invert=invert)) for group in groups]
    return [group if chosen.all() else group[chosen] for group, chosen in found if chosen.any()]

"""The priors of scalar leaves, for moves that draw from them or leave them out."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Graph, concatenate, maximum, minimum, store, where
from pybugs.algebra.forks import adopted
from pybugs.analysis.terms import Group, Terms, leaves_of
from pybugs.posterior.density import log_density
from pybugs.posterior.likelihood import drawn
from pybugs.posterior.parts import Part

LARGEST = 1e150  # draws are held within this, so that their squares are finite


def stated_prior(graph: Graph, group: Group) -> Part:
    """The group's own statement, in a plan's graph."""
    part = group.unknown.part.subset(group.rows)
    return part.mapped(lambda x: x if x.is_constant else Expr.of(graph, adopted(graph, x)))


def _renormalised(part: Part) -> Part:
    """Between all of its bounds, where that can be done."""
    return replace(part, truncation=part.bounds) if part.bounded and part.distribution.has_tails else part


def has_prior(group: Group) -> bool:
    """Whether its leaves are the posterior's own, each with a density to itself."""
    part, leaves = group.unknown.part, group.unknown.coordinates.leaves
    plain = group.form == "scalar" and not (part.distribution.ndim or part.private or part.ordered)
    return plain and bool((group.leaves == leaves[group.rows]).all())


def can_draw(graph: Graph, group: Group) -> bool:
    """Whether its prior adds up to 1 between its leaves' limits, which planning may have narrowed."""
    part, origin, leaves = group.unknown.part, graph.origin or graph, group.flat
    if not (has_prior(group) and part.distribution.proper and part.distribution.can_draw):
        return False
    narrowed = (graph.lo[leaves] != origin.lo[leaves]) | (graph.hi[leaves] != origin.hi[leaves])
    return not narrowed.any() and (part.distribution.has_tails or not part.bounded)


class Priors:
    """`logs` has the log density of each of the `leaves`, and `parents` are the other leaves that those read."""

    def __init__(self, graph: Graph, groups: list[Group]) -> None:
        self.graph, self.groups, self.leaves = graph, groups, leaves_of(groups)
        self.parts = [_renormalised(stated_prior(graph, group)) for group in groups]
        logs, arguments = [], [self.leaves[:0]]
        for group, part in zip(groups, self.parts, strict=True):
            jacobian = group.unknown.coordinates.log_jacobian[group.rows]
            logs.append((log_density(part) + Expr.of(graph, adopted(graph, jacobian))).broadcast_to(group.flat.shape))
            arguments += [x.nodes(graph).reshape(-1) for x in (*part.parameters, *part.bounds) if not x.is_constant]
        self.logs = concatenate(logs)
        self.parents = graph.leaves_of(np.concatenate(arguments))

    def removed_from(self, terms: Terms) -> Terms | None:
        """None if the terms do not hold them as they stand, since a rewrite has taken a parent away."""
        return terms.plus(-self.logs) if terms.still_have(self.parents) else None

    def draws(self, between: tuple[Expr, Expr] | None = None) -> Expr:
        """For groups that `can_draw`. Where a draw fails, the leaf stays as it is.

        A single group with no bounds of its own may be drawn `between` others, and then never reads its leaves.
        """
        graph, new = self.graph, []
        for group, part in zip(self.groups, self.parts, strict=True):
            coordinates = group.unknown.coordinates
            values = np.full(len(coordinates.leaves), store.ONE, np.int32)  # the map takes all of the unknown's lanes
            values[group.rows] = drawn(graph, part, part.bounds if part.bounded else between)
            new.append(coordinates.free(Expr.of(graph, values))[group.rows, 0])
        lo, hi = np.maximum(graph.lo[self.leaves], -LARGEST), np.minimum(graph.hi[self.leaves], LARGEST)
        draws = concatenate(new)
        kept = minimum(maximum(draws, lo), hi)
        return kept if between else where(draws >= -np.inf, kept, Expr.of(graph, self.leaves))

"""Restates leaves that follow one another, each in units of the Gaussian that it has given those before it.

In a nonlinear series that is its step's prior and its own observation. It is then nearly a standard normal whichever
of the two is the less noisy, so neither sd makes a funnel. In a ranking it is also kept above the one before.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate, log, log1mexp, maximum, require, softplus, sqrt, store
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.nodes import highest_by, positions_in
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.restating import Restatement, linear_walls
from pybugs.analysis.structure import independent_sets
from pybugs.analysis.terms import Group, Terms, leaves_of, owners, unbounded
from pybugs.system.records import read_only

TERMS_FOR_EACH_STEP = 8  # a model with more is not mainly a series
LEAST_GAP = 1e-300  # in sds, for a start that is tied with the one before


@read_only
class _Guide:
    """`floor` is what each leaf must stay above, if anything."""

    leaves: Nodes
    mean: Expr
    sd: Expr
    floor: Expr | None = None

    def value(self, z: Expr) -> tuple[Expr, Expr]:
        """With the log of its derivative. Near a floor, z becomes the log of the gap."""
        if self.floor is None:
            return self.mean + self.sd * z, log(self.sd)
        height = z + (self.mean - self.floor) / self.sd
        return self.floor + self.sd * softplus(height), log(self.sd) + height - softplus(height)

    def standardised(self, x: Expr) -> Expr:
        z = (x - self.mean) / self.sd
        return z if self.floor is None else z + log1mexp(-maximum((x - self.floor) / self.sd, LEAST_GAP))


def _guide(own: Terms, leaves: Nodes, scaled: bool) -> _Guide | None:
    """If they are Gaussian and independent in these terms. If they must be `scaled`, their precision is unknown."""
    quadratic = Quadratic(own.parts(leaves), leaves)
    if quadratic.rest.size or not quadratic.covers or (scaled and not quadratic.scale_leaves.size):
        return None
    entries = quadratic.entries()
    if not entries.is_positive_diagonal:
        return None
    return _Guide(leaves, entries.b / entries.q, 1 / sqrt(entries.q))


def _restatement(terms: Terms, guides: list[_Guide]) -> Restatement:
    graph, old = terms.graph, np.concatenate([guide.leaves for guide in guides])
    new = [graph.leaves(guide.leaves.size) for guide in guides]
    values = [guide.value(Expr.of(graph, z)) for guide, z in zip(guides, new, strict=True)]
    solved, slopes = (concatenate(column) for column in zip(*values, strict=True))
    walls = concatenate([require(graph.lo[old] <= solved), require(solved <= graph.hi[old])])
    kept = terms.plus(slopes).plus(walls)
    restated = kept.substituted(old, solved.nodes(graph), linked=True)
    starts = concatenate([guide.standardised(Expr.of(graph, guide.leaves)) for guide in guides])
    return Restatement(restated, old, solved.nodes(graph), starts.nodes(graph), np.concatenate(new))


def _series(terms: Terms, group: Group) -> list[_Guide] | None:
    graph, leaves = terms.graph, group.flat
    if group.size < thresholds.LONG / 3 or len(terms) > TERMS_FOR_EACH_STEP * group.size:
        return None
    if not unbounded(graph, leaves).all():
        return None
    last, alone = owners(graph, terms.nodes, group.leaves)
    if 2 * distinct(last[~alone & (last >= 0)]).size < leaves.size:
        return None
    if not Quadratic(terms.parts(leaves), leaves).rest.size:
        return None
    own, last, guides = terms[last >= 0], last[last >= 0], []
    for lanes in independent_sets(graph, own.nodes, group.leaves, thresholds.MOST_STAGES) or ():
        if not (guide := _guide(own[np.isin(last, lanes)], leaves[lanes], scaled=True)):
            return None
        guides.append(guide)
    return guides


def steps_from_their_guides(terms: Terms, series: Group, groups: list[Group]) -> Restatement | None:
    """Each step must be Gaussian in all the terms that reach no later step, and the series as a whole must not be."""
    if not (guides := _series(terms, series)):
        return None
    # Other Gaussian nodes, such as the first state, come before the series, and are guided by what is left.
    before = terms[~terms.touch(series.flat)]
    for group in sorted(groups, key=lambda group: -group.size):
        if group is not series and group.form == "scalar" and (guide := _guide(before, group.flat, scaled=True)):
            guides.append(guide)
            before = before[~before.touch(group.flat)]
    return _restatement(terms, guides)


def _orderings(terms: Terms, leaves: Nodes) -> tuple[np.ndarray, Nodes, Nodes, np.ndarray]:
    """The walls that keep one leaf above another: their places, the lower leaf, the upper, and the least gap."""
    walls, slopes, constants = linear_walls(terms)
    slopes = slopes[(np.bincount(slopes.rows, minlength=walls.size) == 2)[slopes.rows]]
    slopes = slopes[np.lexsort((slopes.weights, slopes.rows))]
    lower, upper = slopes[0::2], slopes[1::2]
    found = (lower.weights == -upper.weights) & np.isin(lower.atoms, leaves) & np.isin(upper.atoms, leaves)
    lower, upper = lower[found], upper[found]
    return walls[upper.rows], lower.atoms, upper.atoms, -constants[upper.rows] / upper.weights


def _levels(lower: Nodes, upper: Nodes, count: int) -> np.ndarray | None:
    """How many leaves stand in line below each."""
    level = np.zeros(count, np.intp)
    for _ in range(thresholds.MOST_STAGES):
        if (level[lower] < level[upper]).all():
            return level
        np.maximum.at(level, upper, level[lower] + 1)
    return None


def impressions_in_order(terms: Terms, groups: list[Group]) -> Restatement | None:
    """Many leaves must be kept in order, and be Gaussian but for that."""
    graph = terms.graph
    if (graph.op[terms.nodes] == store.REQUIRE).sum() <= thresholds.SMALL:
        return None
    walls, lower, upper, gaps = _orderings(terms, leaves_of(groups))
    leaves = distinct(np.append(lower, upper))
    above = positions_in(leaves, upper)
    if walls.size <= thresholds.SMALL or (level := _levels(positions_in(leaves, lower), above, leaves.size)) is None:
        return None
    terms, floors = terms[np.delete(np.arange(len(terms)), walls)], Expr.of(graph, lower) + gaps
    # The last in line may have been integrated out, which leaves a tail's mass on the one before it.
    curved = terms.touch(Quadratic(terms.parts(leaves), leaves).rest)
    if np.isin(lower, graph.leaves_of(terms.nodes[curved])).any():
        return None
    own, guides = terms[~curved], []
    last = graph.highest(graph.cone(own.nodes), leaves, level)[own.nodes]
    for stage in range(level.max() + 1):
        if not (guide := _guide(own[last == stage], leaves[level == stage], scaled=False)):
            return None
        if stage:
            here = level[above] == stage
            floor = highest_by(floors[here], positions_in(guide.leaves, upper[here]), guide.leaves.size)
            guide = _Guide(guide.leaves, guide.mean, guide.sd, maximum(floor, graph.lo[guide.leaves]))
        guides.append(guide)
    return _restatement(terms, guides)

"""Finds a regression in a density: coefficients with normal priors, which the rest sees only through a dense matrix.

Row r's predictor is offset[r] + sum_j columns[j, r] * scale[j] * coefficient[j]. The scales, and the priors' precisions
and means, are formulas of other leaves, so a model reads the same whether it is written centred or not.
"""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, concatenate, store, where
from pybugs.algebra.calculus import Summands, linear_parts, rough_nodes
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.nodes import arguments_of, positions_in
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.terms import Group, Terms, lanes_among, leaves_of, owners, total, totals
from pybugs.system.records import read_only


@read_only
class Design:
    """`rows` are the predictors as nodes of the density. `parts` are its summands, of which some `use` them."""

    groups: list[Group]
    rows: Nodes
    columns: NDArray[np.float64]
    scale: Nodes
    offset: Nodes
    parts: Summands
    use: NDArray[np.bool_]


@read_only
class DenseRegression:
    """The log density is `likelihood`, of the `predictors`, plus tilt * coefficient, plus the sum of the `heights`.

    There is a height for each coefficient, with its local scales, and a last one for the `shared` scales alone.
    """

    design: Design
    predictors: Nodes
    likelihood: Terms
    tilt: Nodes
    precision: Nodes
    mean: Nodes
    heights: Nodes
    local: list[tuple[Group, Nodes]]  # with the coefficient that each leaf belongs to
    shared: list[Group]

    @property
    def coefficients(self) -> Nodes:
        return leaves_of(self.design.groups)

    @property
    def has_own_scale(self) -> NDArray[np.bool_]:
        units = np.concatenate([self.coefficients[:0], *(units for _, units in self.local)])
        return np.bincount(units, minlength=self.coefficients.size) > 0

    @property
    def groups(self) -> list[Group]:
        return [*self.design.groups, *(group for group, _ in self.local), *self.shared]


def _linear_forms(graph: Graph, atoms: Nodes, leaves: Nodes) -> Nodes:
    """The highest sums below the atoms that are linear in the leaves, and any of the leaves that stand bare."""
    cone = graph.cone(atoms)
    varies = graph.highest(cone, leaves, 0) == 0
    cone = cone[varies[cone]]
    ops, left, right = graph.op[cone], varies[graph.argument(cone, 0)], varies[graph.argument(cone, 1)]
    scaling = ((ops == store.MULTIPLY) & (left != right)) | ((ops == store.DIVIDE) & ~right)
    bends = cone[~(scaling | (ops == store.LINEAR) | (ops == store.LEAF))]
    bent = graph.highest(graph.cone(atoms), bends, 0) == 0
    found, below = [], np.append(atoms, arguments_of(graph, cone[bent[cone]]))
    while (below := distinct(below[varies[below] & ~bent[below]])).size:
        ends = graph.op[below] <= store.LINEAR
        found.append(below[ends])
        below = arguments_of(graph, below[~ends])
    return distinct(np.concatenate([atoms[:0], *found]))


def _design(terms: Terms, groups: list[Group]) -> Design | None:
    graph, leaves = terms.graph, leaves_of(groups)
    parts = terms.parts(leaves, offsets=True)
    alone = owners(graph, parts.atoms, leaves[:, None])[1] | (parts.atoms == store.ONE)
    use = ~alone | np.isin(parts.atoms, Quadratic(parts[alone & (parts.atoms != store.ONE)], leaves).rest)
    rows = _linear_forms(graph, parts.atoms[use], leaves)
    if not 0 < rows.size * leaves.size <= thresholds.MOST_DESIGN_ENTRIES:
        return None
    entries = linear_parts(graph, rows, leaves, offsets=True)
    offsets, entries = entries[entries.atoms == store.ONE], entries[entries.atoms != store.ONE]
    place, scale = positions_in(leaves, entries.atoms), np.full(leaves.size, store.ONE, np.int32)
    scale[place] = entries.factors
    if (place < 0).any() or (scale[place] != entries.factors).any() or not np.isfinite(entries.weights).all():
        return None
    if place.size < thresholds.DENSE * leaves.size * rows.size:
        return None
    columns = np.zeros((leaves.size, rows.size))
    columns[place, entries.rows] = entries.weights
    offset = offsets.coefficients.sum_by(offsets.rows, rows.size).nodes(graph)
    return Design(groups, rows, columns, scale, offset, parts, use)


def _is_coefficient(graph: Graph, group: Group) -> bool:
    lo, hi = graph.lo[group.flat], graph.hi[group.flat]
    return group.form == "scalar" and bool((np.minimum(-lo, hi) >= thresholds.LOOSE / 2).all())


def _widened(terms: Terms, design: Design, others: list[Group]) -> Design:
    """With the other coefficients of the same predictors, such as an intercept, while the matrix stays dense."""
    graph = terms.graph
    others = lanes_among(others, graph.leaves_of(design.offset))
    bent = linear_parts(graph, design.offset, leaves_of(others)).atoms
    excluded = graph.leaves_of(np.append(design.scale, bent[graph.op[bent] != store.LEAF]))
    others = [group for group in others if not np.isin(group.flat, excluded).any()]
    for more in (others, [group for group in others if group.size <= thresholds.SMALL]):
        if more and (wider := _design(terms, design.groups + more)):
            return wider
    return design


def _local_scales(design: Design, groups: list[Group], own: Nodes, shared: Nodes) -> list[tuple[Group, Nodes]]:
    """The groups in which each leaf bears on the `own` formulas of one coefficient, and on none of the `shared`."""
    graph, found = design.parts.graph, []
    for group in groups:
        if group.form != "scalar" or graph.depends(shared, group.flat).any():
            continue
        leaf, alone = owners(graph, own.reshape(-1), group.leaves)
        unit = np.tile(np.arange(own.shape[1]), len(own))[leaf >= 0]
        units = np.full(group.size, -1, np.int32)
        units[leaf[leaf >= 0]] = unit
        one_each = alone[leaf >= 0].all() and (units[leaf[leaf >= 0]] == unit).all()
        if one_each and units.min() >= 0 and distinct(units).size == units.size:
            found.append((group, units))
    return found


def _heights(own: Summands, leaves: Nodes, local: list[tuple[Group, Nodes]]) -> Nodes | None:
    """None if a term joins the local scales of two coefficients."""
    graph, size = own.graph, leaves.size
    units = np.concatenate([np.arange(size), *(units for _, units in local)])
    leaves = np.append(leaves, leaves_of([group for group, _ in local]))
    summands = (Expr.of(graph, own.factors) * Expr.of(graph, own.atoms)).nodes(graph)
    parts = linear_parts(graph, summands, leaves, own.weights, offsets=True)
    cone = graph.cone(parts.atoms)
    last, first = (graph.highest(cone, leaves, labels)[parts.atoms] for labels in (units, size - units))
    if ((last >= 0) & (last != size - first)).any():
        return None
    return totals(parts, np.where(last < 0, size, last), size + 1).nodes(graph)


def _regression(component: Component, design: Design) -> DenseRegression | None:
    graph, leaves, parts = component.graph, leaves_of(design.groups), design.parts
    bare = graph.op[parts.atoms] == store.LEAF
    tilt = parts[bare].coefficients.sum_by(positions_in(leaves, parts.atoms[bare]), leaves.size).nodes(graph)
    own = parts[~bare & ~design.use]
    entries = Quadratic(own[own.atoms != store.ONE], leaves).entries()
    q = entries.q.sum_by(entries.rows, leaves.size)
    precision, mean = q.nodes(graph), where(q > 0, entries.b / q, 0).nodes(graph)
    # Where the graph cannot tell that a precision is positive, a coefficient may have no normal prior at all.
    if not (graph.lo[precision] >= 0).all():
        return None
    predictors, using = graph.leaves(design.rows.size), parts[design.use]
    summands = graph.substitute(np.stack([using.atoms, using.factors]), design.rows, predictors)
    likelihood = Terms.adding(
        graph, (Expr.of(graph, summands[0]) * Expr.of(graph, summands[1])).nodes(graph), using.weights
    )
    if likelihood.touch(leaves).any():
        return None
    if graph.depends(rough_nodes(graph, graph.cone(likelihood.nodes), jumps=False), predictors).any():
        return None
    shape = np.stack([precision, mean, design.scale])
    others = lanes_among(component.smooth, graph.leaves_of(shape))
    local = _local_scales(design, others, np.vstack([shape, tilt]), np.append(likelihood.nodes, design.offset))
    if (heights := _heights(own, leaves, local)) is None:
        return None
    taken = leaves_of(design.groups + [group for group, _ in local])
    shared: list[Group] = []
    above = graph.leaves_of(np.append(heights[:-1], design.scale))
    # With as many coefficients as rows, they could explain the noise too, and would pin its scale.
    noise = np.setdiff1d(graph.leaves_of(likelihood.nodes), predictors, assume_unique=True)
    above = np.append(above, noise) if leaves.size >= predictors.size and noise.size == 1 else above
    for group in sorted(lanes_among(component.smooth, above[~np.isin(above, taken)]), key=lambda group: group.size):
        if group.form == "scalar" and leaves_of([*shared, group]).size <= thresholds.SMALL:
            shared.append(group)
    last = Terms.adding(graph, heights[-1:])
    heights = np.append(heights[:-1], total(last.parts(leaves_of(shared))).nodes(graph))
    return DenseRegression(design, predictors, likelihood, tilt, precision, mean, heights, local, shared)


def regressions(component: Component) -> list[DenseRegression]:
    """Each is built around a large group of coefficients, and no leaf is a coefficient of two."""
    graph, terms = component.graph, component.terms
    free = sorted((g for g in component.groups if _is_coefficient(graph, g)), key=lambda group: -group.size)
    found: list[DenseRegression] = []
    for group in [group for group in free if group.size >= thresholds.WIDE]:
        if group in free and (design := _design(terms, [group])):
            design = _widened(terms, design, [other for other in free if other is not group])
            if regression := _regression(component, design):
                found.append(regression)
                free = lanes_among(free, leaves_of(regression.groups), invert=True)
    return found


def exact_curvature(regression: DenseRegression) -> tuple[Nodes, Nodes] | None:
    """The weight and pull of each row, if the likelihood is pull * predictor - weight * predictor^2 / 2."""
    predictors, graph = regression.predictors, regression.likelihood.graph
    quadratic = Quadratic(regression.likelihood.parts(predictors), predictors)
    if quadratic.rest.size or ((entries := quadratic.entries()).rows != entries.columns).any():
        return None
    weight, pull = np.split(concatenate([entries.q.sum_by(entries.rows, predictors.size), entries.b]).nodes(graph), 2)
    return weight, pull

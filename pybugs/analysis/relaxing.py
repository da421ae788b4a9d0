"""Spreads each count over the unit interval around it, so that together they have a nearly smooth density.

Within its interval a count leans as the smooth extension of the density does there. That extension then differs from
the exact density of the spread counts only by its curvature over half a unit, and can lend them its gradient.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import (
    Expr,
    Graph,
    Nodes,
    concatenate,
    floor,
    hold,
    ilogit,
    log,
    maximum,
    softplus,
    sqrt,
    square,
    store,
    where,
)
from pybugs.algebra.calculus import Summands, gradient, linear_parts, rough_nodes
from pybugs.algebra.graph import as_nodes
from pybugs.analysis.between_counts import KNEE, LOG_SHARE, OFFSET, POLE, SOFT_LGAMMA
from pybugs.analysis.nodes import positions_in, slopeless, successors
from pybugs.analysis.populations import suggested
from pybugs.analysis.priors import stated_prior
from pybugs.analysis.terms import Group, Terms, leaves_of, value_counts
from pybugs.analysis.ties import in_equations
from pybugs.library import special
from pybugs.library.draws import Random
from pybugs.library.ecology.turnover import count_moments
from pybugs.system.records import read_only

FEWEST_VALUES = 3
LEAST_SEEN = 2.0  # in the data, for each count
LEAST_VARIANCE, LARGEST = 0.5, 1e100


@read_only
class Relaxation:
    """Each of the `counts` has a leaf in `reals`, from which its `spread` value follows, and from that its `rounded`.

    If it is `boxed`, the real is a logit within its `ends`. If it is not `free`, it stays at `held`, and the real is
    only a standard normal. `drawn` gives the reals and `held` from the counts. `terms` are the `smooth` density and a
    `gap` with no gradient, which makes it exact. While `exactness` is 0, they are a density for Newton's method.

    Each row of `walls` is a sum of counts that is at least 0. In a running total, a count has a place `before` it.
    """

    counts: Nodes
    reals: Nodes
    free: Nodes
    held: Nodes
    exactness: Nodes
    boxed: NDArray[np.bool_]
    ends: NDArray[np.float64]
    centred: bool
    smooth: Terms
    terms: Terms
    gap: Nodes
    drawn: Nodes
    spread: Nodes
    rounded: Nodes
    walls: Summands
    before: Nodes


def _lgammas(graph: Graph, nodes: Nodes, counts: Nodes) -> Nodes:
    cone = graph.cone(nodes)
    found = cone[graph.op[cone] == special.limited_loggam.op]
    return found[graph.depends(found, counts)]


def _jagged(terms: Terms, leaves: Nodes) -> NDArray[np.bool_]:
    """The terms that take these leaves as subscripts, or otherwise have no slope in them."""
    graph = terms.graph
    rough = rough_nodes(graph, graph.cone(terms.nodes), jumps=False)
    return terms.touch(rough[graph.depends(rough, leaves)])


def _seem_small(terms: Terms, leaves: Nodes) -> bool:
    parts = terms.parts(leaves)
    seen = suggested(terms.graph, parts.atoms, parts.weights)
    return bool(0 < seen.sum() < LEAST_SEEN * leaves.size)


def nearly_continuous(terms: Terms, groups: list[Group]) -> list[Group]:
    """Those with many values, whose density has a slope wherever it meets another leaf."""
    graph, leaves = terms.graph, leaves_of(groups)
    soft = terms[graph.op[terms.nodes] != store.REQUIRE]
    if _seem_small(soft, leaves[value_counts(graph, leaves) >= FEWEST_VALUES]):
        return []
    barred = [in_equations(terms, leaves)]
    if (jagged := soft[_jagged(soft, leaves)].nodes).size:
        every = graph.leaves_of(jagged)
        if (found := graph.incidence(jagged, every, graph.affordable_steps)) is None:
            return []
        barred.append(every[found[1][np.bincount(found[0])[found[0]] > 1]])
    fit = leaves[(value_counts(graph, leaves) >= FEWEST_VALUES) & ~np.isin(leaves, np.concatenate(barred))]
    kept = [group[np.isin(group.leaves, fit).all(1)] for group in groups]
    return [group for group in kept if group.size]


def _box(graph: Graph, group: Group) -> NDArray[np.float64]:
    """A row of the lowest and of the highest values, if it is a category with known chances, and otherwise NaN."""
    if group.unknown.part.distribution.ndim:
        return np.full((2, group.size), np.nan)
    chances = stated_prior(graph, group).parameters[0]
    if chances.ndim != 2 or not chances.is_constant:
        return np.full((2, group.size), np.nan)
    possible = np.broadcast_to(chances.offset > 0, (group.size, chances.shape[1]))
    first, last = possible.argmax(1) + 1, possible.shape[1] - possible[:, ::-1].argmax(1)
    return np.array([np.maximum(first, graph.lo[group.flat]), np.minimum(last, graph.hi[group.flat])])


def _softened(terms: Terms, exactness: Expr) -> Terms:
    """Without the poles of factorials. That of a number of trials must not reward a negative one either."""
    graph, nodes = terms.graph, terms.nodes.copy()
    chosen = graph.op[nodes] == special.limited_loggam.op
    x, rising = Expr.of(graph, graph.argument(nodes[chosen], 0)), terms.weights[chosen] > 0
    nodes[chosen] = SOFT_LGAMMA(where(rising, maximum(x, KNEE), x), where(rising, 1.0, exactness)).nodes(graph)
    return Terms(graph, nodes, terms.weights)


def _extended(graph: Graph, nodes: Nodes, counts: Nodes, values: Nodes, floors: Nodes) -> Nodes:
    """As functions of `values`, which stand for the counts, and with nothing rounded."""
    unrounded = (Expr.of(graph, graph.argument(floors, 0)) - 0.5).nodes(graph)
    return graph.substitute(nodes, np.append(counts, floors), np.append(values, unrounded), linked=True)


def _walls(own: Terms, counts: Nodes) -> Summands:
    """The sums of several counts whose factorials are in the density. Atoms are places among the counts, or -1."""
    graph = own.graph
    sums = (Expr.of(graph, graph.argument(_lgammas(graph, own.nodes, counts), 0)) - 1).nodes(graph)
    parts = linear_parts(graph, sums, None, offsets=True)
    places = positions_in(counts, parts.atoms)
    unknown = np.bincount(parts.rows, (places < 0) & (parts.atoms != store.ONE), sums.size) > 0
    kept = (~unknown & (np.bincount(parts.rows, places >= 0, sums.size) > 1))[parts.rows]
    rows = as_nodes(np.cumsum(np.bincount(parts.rows, kept) > 0)[parts.rows] - 1)
    return Summands(graph, rows, places, parts.weights, parts.factors)[kept]


def _running_sums(walls: Summands, groups: list[Group], boxed: NDArray[np.bool_]) -> Nodes:
    """For each count, the one before it in a running total of its own statement's counts, or -1."""
    owner = np.repeat(np.arange(len(groups)), [group.size for group in groups])
    walls = walls[~np.append(boxed, True)[walls.atoms]]
    walls = walls[np.lexsort((walls.atoms, walls.rows))]
    alike = (np.diff(walls.rows) == 0) & (np.diff(walls.weights) == 0) & (np.diff(owner[walls.atoms]) == 0)
    before = np.full(owner.size, -1, np.int32)
    np.maximum.at(before, walls.atoms[1:][alike], walls.atoms[:-1][alike])
    return as_nodes(np.where(successors(before)[before] == np.arange(before.size), before, -1))


def _along(graph: Graph, links: Nodes, formula: Callable[[Expr], Expr]) -> tuple[Expr, Expr]:
    """For each count, the formula of that of the one which it links to, and that one's. With no link, it is 0."""
    if (links < 0).all():
        return formula(Expr(np.zeros(links.size))), Expr(np.zeros(links.size))
    names = graph.leaves(links.size)
    own = formula(Expr.of(graph, np.append(names, store.ZERO)[links])).nodes(graph)
    own = graph.substitute(names, names, own, linked=True)
    return Expr.of(graph, own), Expr.of(graph, np.append(own, store.ZERO)[links])


def _moments(graph: Graph, group: Group, known: Nodes) -> Expr:
    """A row of its prior means and one of variances; 0 and 1 if they are no formula of the `known` leaves."""
    law = group.unknown.part.distribution
    moments = None if law.ndim else count_moments(law, *stated_prior(graph, group).parameters)
    if moments is not None and np.isin(graph.leaves_of(moments.nodes(graph)), known).all():
        return moments.broadcast_to((2, group.size))
    return Expr(np.repeat([[0.0], [1.0]], group.size, 1))


def relaxed(terms: Terms, groups: list[Group], centred: bool) -> Relaxation:
    """Unless `centred`, a real counts sds from the prior mean, so that a change of rate carries the whole path."""
    graph, counts = terms.graph, leaves_of(groups)
    cone = graph.cone(terms.nodes[terms.touch(counts)])
    floors = cone[graph.op[cone] == store.FLOOR]
    floors = floors[~graph.depends(floors, counts)]  # a first size is often a rounded continuous node
    touched = terms.touch(np.append(counts, floors))
    own, others = terms[touched], terms[~touched]
    values, reals, held = graph.leaves(3 * counts.size).reshape(3, -1)
    free, exactness = np.split(graph.leaves(counts.size + 1, 0, 1), [counts.size])
    u, is_free, x = Expr.of(graph, reals), Expr.of(graph, free), Expr.of(graph, counts)

    def at(nodes: Nodes, new: Nodes) -> Expr:
        return Expr.of(graph, graph.substitute(nodes, values, new, linked=True))

    soft = own[graph.op[own.nodes] != store.REQUIRE]
    soft, is_exact = soft[~_jagged(soft, counts)], Expr.of(graph, exactness[0])
    extension = Terms.adding(graph, _extended(graph, soft.nodes, counts, values, floors), soft.weights)
    extension = _softened(extension, is_exact)
    slopes = gradient(graph, extension.nodes, extension.weights, values)

    box = np.hstack([_box(graph, group) for group in groups])
    boxed = ~np.isnan(box[0])
    start, width = Expr(np.where(boxed, box[0] - 0.5, 0.0)), Expr(np.where(boxed, box[1] - box[0] + 1, 1.0))
    walls = _walls(own, counts)
    before = _running_sums(walls, groups, boxed)
    centred = centred and 2 * (before >= 0).sum() < counts.size  # with running totals the Hessian is full anyway
    if not centred:
        moments = concatenate([_moments(graph, group, graph.leaves_of(terms.nodes)) for group in groups])
        mean, variance = (Expr.of(graph, row) for row in _extended(graph, moments.nodes(graph), counts, values, floors))
        mean, variance = (where(abs(x) < LARGEST, x, 0.0) for x in (mean, variance))
        start, width = start + mean, width * sqrt(maximum(variance, 0.0) + LEAST_VARIANCE * ~boxed)
    formulas = (is_free * (start + width * where(boxed, ilogit(u), u)) + Expr.of(graph, held)).nodes(graph)
    spread, extended = at(values, formulas), (at(extension.nodes, formulas) * extension.weights).sum()
    jacobian = at(log(width).nodes(graph), formulas) + boxed * (u - 2 * softplus(u))
    # The square is hidden, so that a block without variances need not factorise its precision in every sweep.
    smooth = extended + (is_free * jacobian - 0.5 * (1 - is_free) * square(hold(u))).sum()
    smooth_terms = others.plus(smooth if centred else hold(smooth))

    # Running totals are rounded, rather than their terms, whose errors would add up.
    later = _along(graph, successors(before), lambda following: where(is_free, Expr.of(graph, slopes), following))[1]
    slopes = (Expr.of(graph, slopes) - later).nodes(graph)
    total, earlier = _along(graph, before, lambda earlier: hold(earlier + spread) if before.max() >= 0 else spread)

    # Rules have taken the counts' limits on trust, so a rounded value is tested against them, and then kept within.
    nearest = floor(total + 0.5) - floor(earlier + 0.5)
    inside = (nearest >= graph.lo[counts]) & (nearest <= graph.hi[counts])
    rounded = where(inside, nearest, x).nodes(graph)
    exact = (Expr.of(graph, graph.substitute(own.nodes, counts, rounded)) * own.weights).sum()
    shares = is_free * LOG_SHARE(total - floor(total + 0.5), at(slopes, rounded)) + log(inside)
    gap = slopeless(is_exact * (exact + shares.sum() - extended))

    rng = Random(graph, counts.shape)
    offsets = is_exact * OFFSET(rng.uniform(), at(slopes, counts))
    offsets, earlier = _along(graph, before, lambda earlier: where(is_free, offsets, earlier))
    drawn = x + offsets - earlier + (1 - is_exact) * (1 - POLE) / 4 * (x <= 0)
    place = at(((Expr.of(graph, values) - start) / width).nodes(graph), drawn.nodes(graph))
    new = concatenate([where(is_free, where(boxed, special.logit(place), place), rng.normal()), (1 - is_free) * x])
    ends = np.where(boxed, box, [graph.lo[counts], graph.hi[counts]])
    return Relaxation(
        counts=counts,
        reals=reals,
        free=free,
        held=held,
        exactness=exactness,
        boxed=boxed,
        ends=ends,
        centred=centred,
        smooth=smooth_terms,
        terms=smooth_terms.plus(gap),
        gap=gap.nodes(graph),
        drawn=new.nodes(graph),
        spread=spread.nodes(graph),
        rounded=rounded,
        walls=walls,
        before=before,
    )

"""Reads counts as the sizes of populations, each of which is the survivors of the last one plus Poisson arrivals."""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, require, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis.nodes import edges_of, positions_in
from pybugs.analysis.priors import stated_prior
from pybugs.analysis.terms import Group, Terms, leaves_of, owners
from pybugs.library.ecology.turnover import is_arrivals, is_survivors
from pybugs.posterior.parts import Part, gathered
from pybugs.system.records import read_only

NONE = -1


@read_only
class Populations:
    """The counts `leaves` make up the new leaves `sizes`: `size_of` gives each one's place among those.

    A size with a place `before` it keeps each animal with a `chance`, and gains a `mean` number. Both may depend on
    that last size. `turnover` is the log density of that, for each size, and `seen` is the rest that depends
    on the counts, as atoms of one size each, which its rows name. `others` are the terms that do not.
    """

    leaves: Nodes
    size_of: Nodes
    survives: np.ndarray
    sizes: Nodes
    before: Nodes
    chance: Nodes
    mean: Nodes
    turnover: Expr
    others: Terms
    seen: Summands


def suggested(graph: Graph, atoms: Nodes, weights: np.ndarray) -> np.ndarray:
    """The datum in each atom of some counts, or 0. It is NaN if the atom measures them in a way that hides that."""
    ops, inner = graph.op[atoms], graph.argument(atoms, 0)
    first, last = graph.start[inner], graph.start[inner + 1] - 1
    is_sum = (ops > store.LEAF) & (graph.op[inner] == store.LINEAR) & (graph.op[graph.arg[first]] == store.LEAF)
    shifted = is_sum & (graph.arg[last] == store.ONE) & (ops != store.LOG) & (ops != store.MULTIPLY)
    shifted &= (ops == store.SQUARE) | (graph.weight[first] > 0)  # the factorial of what is left is no datum
    data = np.where(shifted, -graph.weight[last] / graph.weight[first], np.where(ops == store.LOG, weights, 0.0))
    hidden = (ops == store.SQUARE) & ~is_sum & (graph.op[inner] != store.LEAF)
    return np.where(hidden, np.nan, np.maximum(data, 0.0))


def _partners(graph: Graph, cone: Nodes, survivors: Nodes, arrivals: Nodes) -> Nodes:
    """For each of the survivors, the arrivals that a sum adds to it alone, or NONE."""
    sums = cone[graph.op[cone] == store.LINEAR]
    sums = sums[graph.widths(sums) <= 3]
    edges, rows = edges_of(graph, sums)
    found, weights = np.full((2, sums.size), NONE, np.int32), np.zeros((2, sums.size))
    for side, weight, leaves in zip(found, weights, (survivors, arrivals), strict=True):
        place = positions_in(leaves, graph.arg[edges])
        side[rows[place >= 0]], weight[rows[place >= 0]] = place[place >= 0], graph.weight[edges[place >= 0]]
    first, second = found[:, (found >= 0).all(0) & (weights[0] == weights[1])]
    partners = np.full(survivors.size, NONE, np.int32)
    partners[first] = second
    return partners


def _arguments(graph: Graph, parts: list[Part], position: int) -> Nodes:
    return gathered(part.parameters[position].broadcast_to(part.lanes.shape).nodes(graph) for part in parts)


def populations(terms: Terms, groups: list[Group]) -> Populations | None:
    """None unless the counts form chains, and all else sees each size by itself."""
    graph = terms.graph
    kinds = [[g for g in groups if test(g.unknown.part.distribution)] for test in (is_survivors, is_arrivals)]
    survivors, arrivals = map(leaves_of, kinds)
    firsts = leaves_of([group for group in groups if group not in kinds[0] + kinds[1]])
    arrivals = np.append(arrivals, firsts)
    leaves, count = np.append(survivors, arrivals), survivors.size
    binomials, poissons = ([stated_prior(graph, group) for group in kind] for kind in kinds)
    chance, number, mean = (_arguments(graph, *x) for x in ((binomials, 0), (binomials, 1), (poissons, 0)))
    mean = np.append(mean, np.full(firsts.size, store.ZERO, np.int32))
    if not graph.depends(np.append(number, mean), leaves).any():
        return None
    cone = graph.cone(terms.nodes)
    if not np.isin(graph.leaves_of(gathered([leaves, chance, number, mean])), cone).all():
        return None  # a rewrite has taken some away

    # One size for each count of arrivals, and one for each count of survivors that has none beside it.
    partners = _partners(graph, cone, survivors, arrivals)
    paired = partners >= 0
    size_of = np.append(np.where(paired, partners, arrivals.size + np.cumsum(~paired) - 1), np.arange(arrivals.size))
    if distinct(size_of[:count]).size < count:
        return None
    sizes = graph.leaves(int(size_of.max()) + 1, 0.0, np.inf, store.WHOLE)
    joined = np.isin(size_of, partners)
    if joined[leaves.size - firsts.size :].any() or (graph.lo[firsts] < 0).any():
        return None
    added = Expr.of(graph, survivors).sum_by(size_of[:count], sizes.size)
    values = np.append(
        np.where(paired, survivors, sizes[size_of[:count]]),
        (Expr.of(graph, sizes) - added).nodes(graph)[: arrivals.size],
    )

    def in_sizes(nodes: Nodes) -> Nodes:
        return graph.substitute(nodes, leaves, values)

    before = np.full(sizes.size, NONE, np.int32)
    rates = np.zeros((2, sizes.size), np.int32)
    rates[0, size_of[:count]], rates[1, : arrivals.size] = in_sizes(chance), in_sizes(mean)
    last, alone = owners(graph, rates.reshape(-1), sizes)
    last, alone = last.reshape(2, -1), alone | (last < 0)
    before[:] = last.max(0)
    before[size_of[:count]] = positions_in(sizes, in_sizes(number))
    follows = before[size_of] >= 0
    if not (alone.all() and ((last < 0) | (last == before)).all() and follows[joined].all()):
        return None
    if distinct(before[before >= 0]).size < (before >= 0).sum() or graph.depends(rates, survivors).any():
        return None
    # Limits on a part of a size must be only those that its distribution sets.
    natural = np.append(graph.hi[number], np.full(arrivals.size, np.inf))
    if ((graph.lo[leaves] > 0) | (graph.hi[leaves] < natural))[joined].any():
        return None

    parts = binomials + poissons
    priors = gathered(p.distribution.log_density(p.value, *p.parameters).nodes(graph) for p in parts)
    priors = np.append(priors, np.full(firsts.size, store.ZERO, np.int32))
    walls = gathered(
        require(holds).nodes(graph)
        for holds in (Expr.of(graph, survivors) <= Expr.of(graph, number), Expr.of(graph, mean) >= 0)
    )
    turnover = (Expr.of(graph, priors) * follows).sum_by(size_of, sizes.size)
    rest = terms.plus(-turnover)
    rest = rest[~(np.isin(rest.nodes, walls[follows]) & rest.touch(leaves))]
    own = rest[rest.touch(leaves)]
    seen = linear_parts(graph, in_sizes(own.nodes), np.append(sizes, survivors), own.weights, offsets=True)
    others = rest[~rest.touch(leaves)].plus(seen[seen.atoms == store.ONE].coefficients)
    seen = seen[seen.atoms != store.ONE]
    if graph.depends(seen.atoms, survivors).any() or not owners(graph, seen.atoms, sizes)[1].all():
        return None
    seen = Summands(graph, owners(graph, seen.atoms, sizes)[0], seen.atoms, seen.weights, seen.factors)
    survives = np.arange(leaves.size) < count
    return Populations(leaves, as_nodes(size_of), survives, sizes, before, rates[0], rates[1], turnover, others, seen)

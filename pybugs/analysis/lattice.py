"""Reads a density of counts as functions of their signed sums, and finds the short steps that change few such sums."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import as_nodes, distinct, row_starts, spans
from pybugs.analysis.nodes import arguments_of, positions_in
from pybugs.analysis.structure import pairs_within
from pybugs.analysis.terms import Terms, products
from pybugs.library.special import limited_loggam
from pybugs.system.records import read_only

Array = NDArray[np.float64]
PAIRED = 6  # members of one sum that step in pairs


@read_only
class Sparse:
    """Entries in the order of their rows."""

    rows: Nodes
    columns: Nodes
    values: Array

    @staticmethod
    def adding(rows: np.ndarray, columns: np.ndarray, values: Array) -> "Sparse":
        keys, which = np.unique(rows.astype(np.int64) << 32 | columns, return_inverse=True)
        sums = np.bincount(which, values)
        return Sparse(as_nodes(keys[sums != 0] >> 32), as_nodes(keys[sums != 0] & 0xFFFFFFFF), sums[sums != 0])

    def times(self, other: "Sparse", count: int) -> "Sparse":
        """The other has `count` rows."""
        starts = row_starts(other.rows, count)
        widths = np.diff(starts)[self.columns]
        at = spans(starts[self.columns], widths)
        return Sparse.adding(
            np.repeat(self.rows, widths), other.columns[at], np.repeat(self.values, widths) * other.values[at]
        )


@read_only
class Lattice:
    """The new leaves `sums` stand for the nodes `totals`, of which the first are the counts themselves.

    The density is `slopes` times the sums, plus `factorials` and the `rest`. A factorial has the place of its sum,
    and is power * lgamma(sign * sum + shift). Row k of `steps` has the change that step k makes in each sum.
    """

    sums: Nodes
    totals: Nodes
    slopes: Nodes
    factorials: tuple[Nodes, Array, Array, Array]
    rest: Nodes
    steps: Sparse


def _signed_sums(graph: Graph, roots: Nodes, counts: Nodes) -> tuple[Nodes, Nodes, Array, Array]:
    """The nodes that are a multiple of a signed sum of counts plus a constant; that sum, multiple and constant."""
    cone = graph.cone(roots)
    others = cone[(graph.op[cone] > store.LINEAR) | ((graph.op[cone] == store.LEAF) & ~np.isin(cone, counts))]
    nodes = cone[(graph.op[cone] == store.LINEAR) & ~graph.depends(cone, others)]
    users = np.setdiff1d(cone, nodes)
    nodes = nodes[np.isin(nodes, np.append(roots, arguments_of(graph, users)))]
    parts = linear_parts(graph, nodes, None, offsets=True)
    offsets = np.bincount(parts.rows, parts.weights * (parts.atoms == store.ONE), nodes.size)
    parts = parts[parts.atoms != store.ONE]
    parts, scales = parts[np.lexsort((parts.atoms, parts.rows))], np.ones(nodes.size)
    scales[parts.rows[::-1]] = parts.weights[::-1]
    signs = parts.weights / scales[parts.rows]
    plain = np.bincount(parts.rows, np.abs(signs) != 1, nodes.size) == 0
    plain &= np.bincount(parts.rows, minlength=nodes.size) > 1
    sums = (Expr.of(graph, parts.atoms) * signs).sum_by(parts.rows, nodes.size)
    return nodes[plain], sums.nodes(graph)[plain], scales[plain], offsets[plain]


def _without_implied_walls(parts: Summands) -> Summands:
    """A factorial of the margin has its pole there."""
    graph, atoms = parts.graph, parts.atoms
    tests = graph.argument(atoms, 0)
    walls = (graph.op[atoms] == store.REQUIRE) & (graph.op[tests] == store.AT_MOST)
    low, high = (Expr.of(graph, graph.argument(tests[walls], k)) for k in (0, 1))
    margins = (high - low + 1).nodes(graph)
    poles = tests[(graph.op[atoms] == limited_loggam.op) & (parts.factors == store.ONE)]
    walls[walls] = np.isin(margins, poles) & (graph.whole[margins] == store.WHOLE)
    return parts[~walls]


def _of_one_sum(graph: Graph, nodes: Nodes, sums: Nodes) -> tuple[Nodes, Array, Array]:
    """For each node that is a multiple of one of the sums plus a constant: the sum's place, or else -1; and those."""
    first, widths = graph.start[nodes], graph.widths(nodes)
    shifted = (graph.op[nodes] == store.LINEAR) & (widths == 2) & (graph.arg[first + 1] == store.ONE)
    scaled = shifted | ((graph.op[nodes] == store.LINEAR) & (widths == 1))
    place = positions_in(sums, np.where(scaled, graph.arg[first], nodes))
    return place, np.where(scaled, graph.weight[first], 1.0), np.where(shifted, graph.weight[first + 1], 0.0)


def _steps(members: Sparse, count: int) -> Sparse:
    """Each count alone, and pairs that cancel in a sum. Of a running total, only its latest members pair."""
    uses = np.bincount(members.columns, minlength=count)
    order = np.lexsort((uses[members.columns], members.rows))
    order = order[np.arange(order.size) - row_starts(members.rows, 0)[members.rows] < PAIRED]
    a, b = (order[side] for side in pairs_within(members.rows[order]))
    i, j = np.sort([members.columns[a], members.columns[b]], 0).astype(np.int64)
    pairs = distinct((((i * count + j) << 1) + (members.values[a] != members.values[b]))[i != j])
    rows = np.concatenate([np.arange(count), *[count + np.arange(pairs.size)] * 2])
    columns = np.concatenate([np.arange(count), *np.divmod(pairs >> 1, count)])
    steps = Sparse.adding(rows, columns, np.append(np.ones(count + pairs.size), 2.0 * (pairs & 1) - 1))
    return steps.times(Sparse.adding(members.columns, members.rows, members.values), count)


def lattice(terms: Terms, counts: Nodes) -> Lattice:
    graph, parts = terms.graph, _without_implied_walls(terms.parts(counts))
    nodes, totals, scales, offsets = _signed_sums(graph, parts.atoms, counts)
    totals, which = np.unique(totals, return_inverse=True)
    totals = np.append(counts, totals)
    sums = graph.leaves(totals.size, graph.lo[totals], graph.hi[totals], store.WHOLE)
    new = (Expr.of(graph, sums[counts.size + which]) * scales + offsets).nodes(graph)
    atoms = graph.substitute(parts.atoms, np.append(counts, nodes), np.append(sums[: counts.size], new))
    parts = Summands(graph, parts.rows, atoms, parts.weights, parts.factors)

    ops, first, second = graph.op[atoms], graph.argument(atoms, 0), graph.argument(atoms, 1)
    product = ops == store.MULTIPLY
    varies = graph.depends(np.where(product, [first, second], store.ONE), sums)
    inner = np.where(ops == store.LEAF, atoms, np.where(varies[1], second, first))
    factor = np.where(product, np.where(varies[1], first, second), store.ONE)
    place, sign, shift = _of_one_sum(graph, inner, sums)
    linear = (place >= 0) & ((ops == store.LEAF) | (product & ~varies.all(0)))
    tabled = (place >= 0) & (ops == limited_loggam.op) & (parts.factors == store.ONE)
    tabled &= (np.abs(sign) == 1) & (shift == np.round(shift))
    if (linear | tabled | (ops == store.CONSTANT)).all():  # the rest must have something to compile
        tabled[tabled.argmax()] = False
    slopes = parts[linear].coefficients * Expr.of(graph, factor[linear]) * sign[linear]
    order = np.flatnonzero(tabled)[np.argsort(place[tabled], kind="stable")]
    members = linear_parts(graph, totals, None)
    return Lattice(
        sums,
        totals,
        slopes.sum_by(place[linear], sums.size).nodes(graph),
        (place[order], sign[order], shift[order], parts.weights[order]),
        products(parts[~(linear | tabled)]).nodes(graph),
        _steps(Sparse(members.rows, positions_in(counts, members.atoms), members.weights), counts.size),
    )

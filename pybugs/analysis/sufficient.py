"""Shrinks sums of squares to their sufficient statistics, so that an update's cost does not grow with the data.

Other families need nothing here: their data are plain coefficients, which add up by themselves.
"""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Graph, Nodes, concatenate, square, store
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.graph import distinct, row_starts, spans
from pybugs.analysis.structure import row_digests
from pybugs.analysis.terms import Terms

FEWEST = 4  # terms worth the trouble
WIDEST_POOLED = 12
DEEPEST = 100


class _Products:
    """The terms of the form weight * scale * (left * right), where left and right are sums."""

    def __init__(self, terms: Terms) -> None:
        graph, nodes = terms.graph, terms.nodes
        self.graph = graph
        scale, product = np.full(nodes.size, store.ONE, np.int32), nodes.copy()
        for side in (0, 1):
            inner = graph.argument(nodes, side)
            scaled = (graph.op[nodes] == store.MULTIPLY) & self._is_product(
                np.where(graph.op[nodes] == store.MULTIPLY, inner, 0)
            )
            scale[scaled], product[scaled] = graph.argument(nodes[scaled], 1 - side), inner[scaled]
        self.found = np.flatnonzero(self._is_product(product) & (graph.depth[product] < DEEPEST))
        product, self.scale, self.weights = product[self.found], scale[self.found], terms.weights[self.found]
        self.sides = np.stack([graph.argument(product, 0), graph.arg[graph.start[product + 1] - 1]])

    def _is_product(self, nodes: Nodes) -> NDArray[np.bool_]:
        graph = self.graph
        found = (graph.op[nodes] == store.SQUARE) | (graph.op[nodes] == store.MULTIPLY)
        ends = graph.arg[np.stack([graph.start[nodes[found]], graph.start[nodes[found] + 1] - 1])]
        found[found] = (graph.op[ends] == store.LINEAR).all(0)
        return found


def _groups(*keys: np.ndarray) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """One member of each group, the group of each member, and the groups' sizes."""
    members = np.repeat(np.arange(keys[0].size), len(keys))
    spread = np.stack(keys, 1).astype(np.uint64) * np.uint64(len(keys)) + np.arange(len(keys), dtype=np.uint64)
    return np.unique(
        row_digests(members, spread.reshape(-1)), return_index=True, return_inverse=True, return_counts=True
    )[1:]


def _slopes_and_offsets(graph: Graph, forms: Nodes) -> tuple[Summands, np.ndarray]:
    parts = linear_parts(graph, forms, None, offsets=True)
    constant = parts.atoms == store.ONE
    return parts[~constant], np.bincount(parts.rows[constant], parts.weights[constant], forms.size)


def _centred(terms: Terms, products: _Products, crossed: NDArray[np.intp]) -> tuple[NDArray[np.intp], Expr]:
    """Products that differ only in their offsets, as one product about the mean offsets plus a constant."""
    graph, weights = terms.graph, products.weights[crossed]
    slopes, offsets = _slopes_and_offsets(graph, products.sides[:, crossed].reshape(-1))
    bases = (
        (Expr.of(graph, slopes.atoms) * slopes.weights).sum_by(slopes.rows, offsets.size).nodes(graph).reshape(2, -1)
    )
    offsets = np.take_along_axis(offsets.reshape(2, -1), order := np.argsort(bases, 0), 0)
    bases = np.take_along_axis(bases, order, 0)
    first, group, counts = _groups(products.scale[crossed], *bases, weights > 0)
    total = np.bincount(group, weights)
    means = np.stack([np.bincount(group, weights * side) / total for side in offsets])
    spread = np.bincount(group, weights * (offsets - means[:, group]).prod(0))
    left, right = (Expr.of(graph, bases[k, first]) + means[k] for k in (0, 1))
    scale = Expr.of(graph, products.scale[crossed][first])
    return crossed[counts[group] > 1], (scale * (left * right) * total + scale * spread)[counts > 1]


def _triangular(terms: Terms, products: _Products, squares: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[Expr]]:
    """Squares with one scale and the same unknowns, as the few rows of their QR decomposition."""
    graph, scale = terms.graph, products.scale[squares]
    slopes, offsets = _slopes_and_offsets(graph, products.sides[0, squares])
    # Where a scale has few unknowns in all, its squares are pooled although some lack a covariate.
    pairs = distinct(scale[slopes.rows].astype(np.int64) << 32 | slopes.atoms)
    scales, widths = np.unique(pairs >> 32, return_counts=True)
    pooled = widths[np.searchsorted(scales, scale).clip(max=scales.size - 1)] <= WIDEST_POOLED
    members = np.zeros(squares.size, np.uint64)
    members[distinct(slopes.rows)] = row_digests(slopes.rows, slopes.atoms)
    first, group, counts = _groups(scale, np.where(pooled, np.uint64(0), members))
    cells, column = np.unique(group[slopes.rows].astype(np.int64) << 32 | slopes.atoms, return_inverse=True)
    widths = np.bincount(cells >> 32, minlength=counts.size)
    column_starts, row = np.cumsum(widths) - widths, np.empty(squares.size, np.intp)
    row[np.argsort(group, kind="stable")] = np.arange(squares.size) - row_starts(group, 0)[:-1].repeat(counts)
    worthwhile, roots = (counts > widths) & (widths > 0), np.sqrt(-products.weights[squares])
    shapes, results = np.where(worthwhile, widths << 8 | np.ceil(np.log2(counts)).astype(int), 0), []
    for shape in distinct(shapes[worthwhile]):
        chosen, width = np.flatnonzero(shapes == shape), shape >> 8
        place = np.cumsum(shapes == shape) - 1
        design = np.zeros((chosen.size, counts[chosen].max(), width + 1))
        own, rows = shapes[group[slopes.rows]] == shape, np.flatnonzero(shapes[group] == shape)
        at = slopes.rows[own]
        design[place[group[at]], row[at], column[own] - column_starts[group[at]]] = slopes.weights[own] * roots[at]
        design[place[group[rows]], row[rows], width] = offsets[rows] * roots[rows]
        r = np.asarray(np.linalg.qr(design, mode="r"))
        r[..., :width][abs(r[..., :width]) < 1e-14 * np.linalg.norm(r[..., :width], axis=1, keepdims=True)] = 0.0
        atoms = (cells[spans(column_starts[chosen], widths[chosen])] & 0xFFFFFFFF).reshape(-1, 1, width)
        forms = (Expr.of(graph, atoms) * r[..., :width]).sum() + r[..., width]
        results.append(-(Expr.of(graph, scale[first[chosen], None]) * square(forms)).reshape(-1))
    return squares[worthwhile[group]], results


def compressed(terms: Terms) -> Terms:
    products = _Products(terms)
    is_square = (products.sides[0] == products.sides[1]) & (products.weights < 0)
    done, results = [np.empty(0, np.intp)], []
    if (crossed := np.flatnonzero(~is_square)).size >= FEWEST:
        used, result = _centred(terms, products, crossed)
        done, results = [*done, used], [result]
    if (squares := np.flatnonzero(is_square)).size >= FEWEST:
        used, more = _triangular(terms, products, squares)
        done, results = [*done, used], results + more
    kept = np.ones(len(terms), bool)
    kept[products.found[np.concatenate(done)]] = False
    return terms if kept.all() else terms[kept].plus(concatenate(results))

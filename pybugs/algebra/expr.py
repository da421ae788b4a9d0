"""Arrays of expressions, with NumPy's operators and broadcasting, and the primitives that act on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.algebra.direct import applied
from pybugs.algebra.graph import Graph, Nodes, Operations
from pybugs.native.jit import Kernel, Memory, Result, Vector

Shape = tuple[int, ...]
DEAR = 60  # nanoseconds. Dearer primitives serve few distributions, and are slow to compile
MANY, FEW = 256, 12
Term = tuple[NDArray[np.float64], Nodes]


class Expr:
    """An array of constants, or `offset + sum(weight * nodes)`: sums become nodes only when something needs them.

    Comparisons give 0 or 1, and `&`, `|` and `~` combine those. Zero times anything is zero, as in BUGS.
    While the graph is `writing`, a sum stays open only as far as adding its terms in order is what was asked for.
    """

    __slots__ = ("graph", "offset", "shape", "terms")
    __array_ufunc__ = None  # makes `ndarray * Expr` come here
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self, offset: Any, graph: Graph | None = None, terms: tuple[Term, ...] = (), shape: Shape | None = None
    ):
        self.offset: NDArray[np.float64] = np.asarray(offset, np.float64)
        self.graph, self.terms = graph, terms
        self.shape: Shape = self.offset.shape if shape is None else shape

    @staticmethod
    def of(graph: Graph, nodes: Any) -> Expr:
        nodes = np.asarray(nodes, np.int32)
        if not graph.op[nodes].any():
            return Expr(graph.lo[nodes])
        return Expr(_ZERO, graph, ((_ONE, nodes),), nodes.shape)

    @property
    def is_constant(self) -> bool:
        return self.graph is None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def nodes(self, graph: Graph) -> Nodes:
        if not self.terms:
            return graph.constants(self.offset)
        if len(self.terms) > 1 or self.terms[0][0] is not _ONE or self.offset is not _ZERO:
            self.terms = ((_ONE, graph.add_rows(store.LINEAR, *self._columns())),)
            self.offset = _ZERO
        return _spread(self.terms[0][1], self.shape)

    def relaxed(self) -> Expr:
        """In the form that suits a density; see `Graph.relax`."""
        graph = self.graph
        if graph is None or not any((graph.traits[nodes] & store.ABOVE_WRITTEN).any() for _, nodes in self.terms):
            return self
        return Expr.of(graph, graph.relax(self.nodes(graph)))

    def _in_order(self) -> tuple[Term, ...]:
        """The terms, with the offset as a weight of ONE."""
        return self.terms if self.offset is _ZERO else (*self.terms, (self.offset, np.asarray(store.ONE, np.int32)))

    def _closed(self, graph: Graph) -> tuple[Term, ...]:
        """As a single term."""
        return terms if len(terms := self._in_order()) == 1 else ((_ONE, self.nodes(graph)),)

    def _columns(self) -> tuple[Nodes, NDArray[np.float64]]:
        """The nodes and weights of the terms along a new last axis."""
        terms = self._in_order()
        nodes = np.empty((*self.shape, len(terms)), np.int32)
        weights = np.empty((*self.shape, len(terms)))
        for k, (weight, node) in enumerate(terms):
            nodes[..., k], weights[..., k] = node, weight
        return nodes, weights

    def known(self) -> NDArray[np.float64]:
        """The values of the constant elements, and NaN for the others."""
        if self.graph is None:
            return self.offset
        nodes = self.nodes(self.graph)
        return np.where(self.graph.op[nodes] == store.CONSTANT, self.graph.lo[nodes], math.nan)

    def interval(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Limits that each element is sure to keep within."""
        if self.graph is None:
            return self.offset, self.offset
        nodes = self.nodes(self.graph)
        return self.graph.lo[nodes], self.graph.hi[nodes]

    def is_whole(self) -> bool:
        """Whether every element is sure to be a whole number."""
        if self.graph is None:
            return bool((self.offset == np.floor(self.offset)).all())
        return bool((self.graph.whole[self.nodes(self.graph)] == store.WHOLE).all())

    def may_just_miss(self) -> NDArray[np.bool_]:
        """Which elements may often be meant to lie on a limit, and be rounded past it, as 1 - 0.9 * z - 0.1 * w is."""
        if self.graph is None:
            return np.zeros((), bool)
        nodes = self.nodes(self.graph)
        return self.graph.is_lumpy(nodes) & (self.graph.whole[nodes] != store.WHOLE)

    def rearranged(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Expr:
        """Apply a NumPy function that only moves or picks elements."""
        return Expr(move(self.offset)) if self.graph is None else Expr.of(self.graph, move(self.nodes(self.graph)))

    def __getitem__(self, index: Any) -> Expr:
        return self.rearranged(lambda a: a[index])

    def reshape(self, *shape: Any) -> Expr:
        return self.rearranged(lambda a: a.reshape(*shape))

    def swapaxes(self, first: int, second: int) -> Expr:
        return self.rearranged(lambda a: a.swapaxes(first, second))

    def broadcast_to(self, shape: Shape) -> Expr:
        return self.rearranged(lambda a: _spread(a, shape))

    def sum(self, axis: int = -1) -> Expr:
        if self.graph is None:
            return Expr(_added_in_order(self.offset, axis))
        if self.graph.writing:
            self._closed(self.graph)
        axis %= self.ndim
        shape = (*self.shape[:axis], *self.shape[axis + 1 :])
        if math.prod(shape) >= MANY and 0 < self.shape[axis] * len(self.terms) <= FEW:
            # An inner product in a predictor stays open, to become one node with the rest of it.
            columns = [[np.moveaxis(_spread(part, self.shape), axis, 0) for part in term] for term in self.terms]
            offset = _ZERO if self.offset is _ZERO else _spread(self.offset, self.shape).sum(axis)
            return Expr(offset, self.graph, tuple(term for pair in columns for term in zip(*pair, strict=True)), shape)
        nodes, weights = (np.moveaxis(a, axis, -2) for a in self._columns())
        width = nodes.shape[-2] * nodes.shape[-1]
        return Expr.of(self.graph, self.graph.add_rows(store.LINEAR, nodes.reshape(*shape, width), weights))

    def cumsum(self) -> Expr:
        """Running totals along the last axis, each from the one before, as a recursion would give them."""
        if self.graph is None:
            with np.errstate(all="ignore"):
                return Expr(self.offset.cumsum(-1))
        return Expr.of(self.graph, self.graph.add_running(self.nodes(self.graph)))

    def sum_by(self, groups: NDArray[Any], count: int) -> Expr:
        """The totals of a vector within groups numbered from 0."""
        if self.graph is None:
            return Expr(np.bincount(groups, self.offset, count))
        if self.graph.writing:
            self._closed(self.graph)
        order = np.argsort(groups, kind="stable")
        nodes, weights = self._columns()
        starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))]) * nodes.shape[-1]
        return Expr.of(self.graph, self.graph.add(store.LINEAR, starts, nodes[order], weights[order]))

    def __add__(self, other: Any) -> Expr:
        other = as_expr(other)
        shape = self.shape if self.shape == other.shape else np.broadcast_shapes(self.shape, other.shape)
        if (graph := graph_of(self, other)) is not None and graph.writing:
            first, second = (other, self) if len(self._in_order()) == 1 < len(other._in_order()) else (self, other)
            return Expr(_ZERO, graph, first._in_order() + second._closed(graph), shape)
        if self.offset is _ZERO or other.offset is _ZERO:
            offset = other.offset if self.offset is _ZERO else self.offset
        else:
            with np.errstate(all="ignore"):
                offset = self.offset + other.offset
        return Expr(offset, graph, self.terms + other.terms, shape)

    def __mul__(self, other: Any) -> Expr:
        other = as_expr(other)
        factor, rest = (other, self) if other.graph is None else (self, other)
        if factor.graph is not None or not (np.isfinite(factor.offset).all() and np.isfinite(rest.offset).all()):
            return _named(store.MULTIPLY)(self, other)
        scale = factor.offset
        if rest.graph is not None and rest.graph.writing:
            rest.nodes(rest.graph)
        with np.errstate(all="ignore"):
            terms = tuple((scale if weight is _ONE else weight * scale, nodes) for weight, nodes in rest.terms)
            offset = _ZERO if rest.offset is _ZERO else rest.offset * scale
        return Expr(offset, rest.graph, terms, np.broadcast_shapes(self.shape, other.shape))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expr:
        offset = _ZERO if self.offset is _ZERO else -self.offset
        return Expr(offset, self.graph, tuple((-weight, nodes) for weight, nodes in self.terms), self.shape)

    def __sub__(self, other: Any) -> Expr:
        return self + -as_expr(other)

    def __rsub__(self, other: Any) -> Expr:
        return -self + other

    def __truediv__(self, other: Any) -> Expr:
        return _named(store.DIVIDE)(self, other)

    def __rtruediv__(self, other: Any) -> Expr:
        return _named(store.DIVIDE)(other, self)

    def __pow__(self, other: Any) -> Expr:
        return _named(store.POWER)(self, other)

    def __rpow__(self, other: Any) -> Expr:
        return _named(store.POWER)(other, self)

    def __abs__(self) -> Expr:
        return _named(store.ABS)(self)

    def __le__(self, other: Any) -> Expr:
        return _named(store.AT_MOST)(self, other)

    def __ge__(self, other: Any) -> Expr:
        return _named(store.AT_MOST)(other, self)

    def __lt__(self, other: Any) -> Expr:
        return _named(store.LESS)(self, other)

    def __gt__(self, other: Any) -> Expr:
        return _named(store.LESS)(other, self)

    def __eq__(self, other: Any) -> Expr:  # type: ignore[override]
        return _named(store.EQUAL)(self, other)

    def __ne__(self, other: Any) -> Expr:  # type: ignore[override]
        return ~(self == other)

    __and__ = __rand__ = __mul__

    def __or__(self, other: Any) -> Expr:
        return _named(store.MAXIMUM)(self, other)

    def __invert__(self) -> Expr:
        return 1.0 - self

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value until it is sampled: use where(condition, a, b)")


_ZERO, _ONE = np.zeros(()), np.ones(())


def _spread(array: NDArray[Any], shape: Shape) -> NDArray[Any]:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _added_in_order(values: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
    """NumPy's own sum goes by pairs, so data would not give the total that equal draws do."""
    with np.errstate(all="ignore"):
        return values.cumsum(axis).take(-1, axis) if values.shape[axis] > 2 else values.sum(axis)


def _named(op: int) -> Primitive:
    return Operations.primitives[op]


def as_expr(value: Any) -> Expr:
    return value if isinstance(value, Expr) else Expr(value)


def graph_of(*exprs: Expr | Filled) -> Graph | None:
    return next((e.graph for e in exprs if e.graph is not None), None)


def joined(join: Callable[[list[NDArray[Any]]], NDArray[Any]], parts: Sequence[Any]) -> Expr:
    """Apply a NumPy function that builds one array from the elements of several."""
    exprs = [as_expr(part) for part in parts]
    graph = graph_of(*exprs)
    if graph is None:
        return Expr(join([e.offset for e in exprs]))
    return Expr.of(graph, join([e.nodes(graph) for e in exprs]))


def stack(parts: Sequence[Any], axis: int = -1) -> Expr:
    """Unlike NumPy's, this broadcasts the parts, and its new axis is the last by default."""
    return joined(lambda arrays: np.stack(np.broadcast_arrays(*arrays), axis), parts)


def concatenate(parts: Sequence[Any], axis: int = -1) -> Expr:
    return joined(lambda arrays: np.concatenate(arrays, axis), parts)


class Filled:
    """Vectors that a primitive fills, each one node. Another primitive can take them with no node for each element."""

    def __init__(self, graph: Graph, nodes: Nodes) -> None:
        self.graph, self.nodes = graph, nodes

    def at(self, positions: NDArray[np.intp]) -> Expr:
        """Some elements of each, counting from 0, along a new last axis."""
        parts = np.broadcast_arrays(self.graph.constants(positions + 1), self.nodes[..., None])
        return Expr.of(self.graph, self.graph.add_rows(store.LOOKUP, np.stack(parts, -1)))


class Primitive:
    """An operation that the engine runs as a kernel, made from a scalar function for numba.

    The function's `float` parameters are broadcast. A `Vector` parameter takes the last axis of its argument.
    With a `Result` parameter it fills a vector, whose length the caller gives as `size`. With a `Memory` parameter
    it draws random numbers, and the caller gives the `graph` and the `shape`.

    `partials(result, *arguments)` gives the derivative in each argument, or None for one that has none.
    A primitive that is `flat` has derivative 0 between its jumps. One that is `periodic` turns only at multiples of
    pi / 2. `cost` is rough nanoseconds per element.
    """

    # link(graph, nodes, reserve) gives a Tape of further words for these nodes' instruction, with its cost per node.
    link: Callable[..., Any] | None = None

    def __init__(
        self,
        function: Callable[..., Any],
        partials: Callable[..., Sequence[Any]] | None = None,
        *,
        op: int | None = None,
        lo: float = -math.inf,
        hi: float = math.inf,
        whole: bool = False,
        flat: bool = False,
        periodic: bool = False,
        vectorises: bool = False,
        cost: float = 20.0,
    ) -> None:
        self.kernel = Kernel(
            function, elementwise=True, rare=cost > DEAR or Result in function.__annotations__.values()
        )
        self.partials = partials
        self.flat = flat
        self.vectorises = vectorises
        self.cost = cost
        self.periodic, kinds = periodic, self.kernel.kinds
        self.operands = [kind for kind in kinds if kind not in (Memory, Result)]
        self.random, self.fills = Memory in kinds, Result in kinds
        self.scalar = set(kinds) == {float}
        self.op = max(store.FIRST_FREE - 1, *Operations.primitives, 0) + 1 if op is None else op
        Operations.primitives[self.op] = self
        Operations.treatment[self.op] = store.RANDOM if self.random else store.FOLDS if self.scalar else store.KEPT
        Operations.lo[self.op], Operations.hi[self.op], Operations.flat[self.op] = lo, hi, flat
        Operations.whole[self.op] = store.WHOLE if whole else store.NOT_WHOLE

    def __call__(self, *arguments: Any, size: int = 0, shape: Shape = (), graph: Graph | None = None) -> Expr:
        if len(arguments) != len(self.operands):
            raise TypeError(f"{self.kernel.function.__name__} takes {len(self.operands)} arguments")
        operands = [x if isinstance(x, Filled) else as_expr(x) for x in arguments]
        graph = graph_of(*operands) if graph is None else graph
        if graph is None:
            return Expr(applied(self.kernel, [as_expr(x).offset for x in operands], shape, size))
        nodes = self._nodes(graph, operands, size, shape)
        return Filled(graph, nodes).at(np.arange(size)) if self.fills else Expr.of(graph, nodes)

    def filled(self, *arguments: Any, size: int) -> Filled:
        """Its vectors as wholes. Some argument must be unknown."""
        operands = [x if isinstance(x, Filled) else as_expr(x) for x in arguments]
        graph = graph_of(*operands)
        assert graph is not None and self.fills
        return Filled(graph, self._nodes(graph, operands, size, ()))

    def _nodes(self, graph: Graph, operands: list[Expr | Filled], size: int, shape: Shape) -> Nodes:
        columns = []
        for kind, x in zip(self.operands, operands, strict=True):
            if isinstance(x, Filled):
                columns.append(x.nodes)
            else:
                columns.append(graph.add_rows(store.PACK, x.nodes(graph)) if kind is Vector else x.nodes(graph))
        columns += [graph.constants(size)] if self.fills else []
        rows = np.empty((*np.broadcast_shapes(shape, *(c.shape for c in columns)), len(columns)), np.int32)
        for k, column in enumerate(columns):
            rows[..., k] = column
        return graph.add_rows(self.op, rows)

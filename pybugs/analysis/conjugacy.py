"""Conjugacy, read off the log density: a family fits when the density is linear in that family's statistics.

No pair of distributions is listed anywhere. A gamma node is exp(u), so its statistics are u and exp(u); a uniform
prior on an sd gives u and exp(-2u), which is the same family.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pybugs.algebra import Expr, Nodes, Primitive, exp, log, store, where
from pybugs.algebra.calculus import Summands, linear_parts
from pybugs.algebra.expr import graph_of
from pybugs.algebra.forks import adopted
from pybugs.analysis.nodes import positions_in
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.terms import Group, Terms
from pybugs.library.draws import Random
from pybugs.library.matrices import logdet
from pybugs.library.multivariate import wishart_factor
from pybugs.library.special import lgamma
from pybugs.native import maths
from pybugs.native.jit import Memory, routine
from pybugs.native.random import draw_on_slope, exponential, gamma, log_gamma
from pybugs.system.records import read_only


@routine
def _draw_log_gamma(v: Memory, slope: float, rate: float, power: float, lo: float, hi: float, current: float) -> float:
    """From exp(slope u - rate exp(power u)) on [lo, hi]. Between limits, the rate may be 0 or negative."""
    shape = slope / power
    for _ in range(4 if shape > 0.0 and rate > 0.0 else 0):
        u = (maths.log(gamma(v, shape) / rate) if shape >= 1.0 else log_gamma(v, shape) - maths.log(rate)) / power
        if lo <= u <= hi and abs(u) < math.inf:
            return u
    # The limits bite. Slicing the second factor leaves a truncated exponential (Damien and Walker 2001).
    for _ in range(20):
        left, right = lo, hi
        level = maths.exp(power * current) + exponential(v) / rate
        if 0.0 < level < math.inf:
            edge = maths.log(level) / power
            if (rate > 0.0) == (power > 0.0):
                right = min(hi, edge)
            else:
                left = max(lo, edge)
        u = draw_on_slope(v, slope, left, right)
        current = u if lo <= u <= hi and abs(u) < math.inf else current
    return current


@routine
def _draw_logit_beta(v: Memory, a: float, b: float) -> float:
    return maths.log(gamma(v, a) / gamma(v, b)) if a >= 1.0 and b >= 1.0 else log_gamma(v, a) - log_gamma(v, b)


_LOG_GAMMA, _LOGIT_BETA = Primitive(_draw_log_gamma, cost=30), Primitive(_draw_logit_beta, cost=45)


@read_only
class Exact:
    """A draw of a group's leaves, and the log of their density's integral where that is known.

    A `fresh` draw owes nothing to the leaves' present values.
    """

    family: str
    draw: Callable[[], Expr]
    marginal: Callable[[], Expr] | None = None
    shape_and_rate: tuple[Expr, Expr] | None = None
    fresh: bool = True

    def missing_share(self, leaves: Nodes) -> float:
        """Roughly how much of this draw's information comes from these leaves, and so how slowly the two alternate."""
        if not self.shape_and_rate or (graph := self.shape_and_rate[1].graph) is None:
            return 1.0
        shape, rate = self.shape_and_rate
        found = graph.incidence(rate.nodes(graph), leaves, budget=100 * len(graph))
        counts = np.bincount(found[0], minlength=rate.size) if found else math.inf
        least, most = shape.interval()
        return float(np.max(counts / np.maximum(least + np.where(most < math.inf, most, least), 1e-9)))


class Conditional:
    """What a group's density looks like with all else held still."""

    def __init__(self, terms: Terms, group: Group) -> None:
        self.graph, self.terms, self.group = terms.graph, terms, group
        self.lo, self.hi = self.graph.lo[group.flat], self.graph.hi[group.flat]
        self.bounded = bool(np.isfinite(self.lo).any() or np.isfinite(self.hi).any())

    @cached_property
    def parts(self) -> Summands:
        return self.terms.parts(self.group.flat)

    @cached_property
    def quadratic(self) -> Quadratic:
        return Quadratic(self.parts, self.group.flat)

    @cached_property
    def gaussian(self) -> bool:
        return not self.quadratic.rest.size and self.quadratic.covers

    @cached_property
    def exact(self) -> Exact | None:
        """Of the families, only the gamma can keep to limits on its leaves."""
        if self.group.form == "simplex":
            return None if self.bounded else self._dirichlet()
        if self.group.form == "precision":
            return None if self.bounded else self._wishart()
        ops = self.graph.op[self.parts.atoms]
        curved = self.parts[ops != store.LEAF]
        if not curved.atoms.size or (ops[ops != store.LEAF] != (op := self.graph.op[curved.atoms[0]])).any():
            return None
        return self._gamma(curved) if op == store.EXP else self._beta(curved) if op == store.SOFTPLUS else None

    @staticmethod
    def _coefficients(parts: Summands, statistics: Nodes) -> Expr:
        """Zero for a statistic that the density lacks."""
        place = positions_in(statistics.reshape(-1), parts.atoms)
        return parts[place >= 0].coefficients.sum_by(place[place >= 0], statistics.size).reshape(statistics.shape)

    def _gamma(self, curved: Summands) -> Exact | None:
        graph, leaves = self.graph, self.group.flat
        exponents = linear_parts(graph, graph.argument(curved.atoms, 0), leaves, offsets=True)
        slopes, offsets = exponents[exponents.atoms != store.ONE], exponents[exponents.atoms == store.ONE]
        lanes, power = positions_in(leaves, slopes.atoms), np.zeros(leaves.size)
        if lanes.size != curved.atoms.size or (lanes < 0).any() or (slopes.factors != store.ONE).any():
            return None
        power[lanes] = slopes.weights
        if (power[lanes] != slopes.weights).any() or not power.all():
            return None
        slope, scaled = self._coefficients(self.parts, leaves), curved.coefficients
        if offsets.atoms.size:
            scaled = scaled * exp(offsets.coefficients.sum_by(offsets.rows, lanes.size))
        rate, shape = (-scaled).sum_by(lanes, leaves.size), slope * (1 / power)
        # The current value matters only where a plain draw cannot succeed.
        plain = not self.bounded and bool((shape.interval()[0] > 0).all())
        current = 0.0 if plain else Expr.of(graph, leaves)

        def draw() -> Expr:
            if plain and leaves.size > 2 and (shape.interval()[0] >= 1).all() and (rate.interval()[0] > 0).all():
                return log(Random(graph, leaves.shape).gamma(shape) / rate) * (1 / power)  # these logs vectorise
            return _LOG_GAMMA(slope, rate, power, self.lo, self.hi, current, graph=graph)

        marginal = (lambda: lgamma(shape) - shape * log(rate)) if plain else None
        return Exact("gamma", draw, marginal, (shape, rate), fresh=plain)

    def _beta(self, curved: Summands) -> Exact | None:
        graph, leaves = self.graph, self.group.flat
        lanes = positions_in(leaves, graph.argument(curved.atoms, 0))
        if self.bounded or (lanes < 0).any() or lanes.size < leaves.size:
            return None
        a, total = self._coefficients(self.parts, leaves), (-curved.coefficients).sum_by(lanes, leaves.size)
        b = _difference(total, a)
        return Exact("beta", lambda: _LOGIT_BETA(a, b, graph=graph), lambda: lgamma(a) + lgamma(b) - lgamma(total))

    def _only(self, statistics: Nodes) -> Summands | None:
        """The parts, if besides the leaves themselves they hold only these statistics."""
        parts = self.terms.parts(self.group.flat, stops=statistics)
        return parts if (positions_in(np.append(statistics, self.group.flat), parts.atoms) >= 0).all() else None

    def _dirichlet(self) -> Exact | None:
        graph, group, of_all_lanes = self.graph, self.group, self.group.unknown.coordinates.normaliser
        assert of_all_lanes is not None
        normaliser = adopted(graph, of_all_lanes).reshape(-1)[group.rows]
        if (parts := self._only(normaliser)) is None:
            return None
        a, total = self._coefficients(parts, group.leaves), -self._coefficients(parts, normaliser)
        last, rng = _difference(total, a.sum()), Random(graph, ())
        return Exact(
            "Dirichlet",
            lambda: rng.log_gamma(a) - rng.log_gamma(last)[:, None],
            lambda: lgamma(a).sum() + lgamma(last) - lgamma(total),
        )

    def _wishart(self) -> Exact | None:
        """The leaves appear bare only in the Jacobian, which a draw of the matrix itself does not need."""
        graph, matrix = self.graph, self.group.unknown.coordinates.precision[self.group.rows]
        size = matrix.shape[-1]
        i, j = np.tril_indices(size)
        elements, determinant = adopted(graph, matrix), adopted(graph, logdet(matrix))
        if (parts := self._only(np.append(elements, determinant))) is None:
            return None

        def draw() -> Expr:
            triangle = np.zeros((size, size), int)
            triangle[i, j] = triangle[j, i] = np.arange(i.size)
            rate = -self._coefficients(parts, elements[:, i, j])[:, triangle] * (1 + np.eye(size))
            half_df = self._coefficients(parts, determinant) + 0.5 * (size + 1)
            factor = wishart_factor(Random(graph, matrix.shape), rate, half_df)[:, i, j]
            return where(i == j, log(factor), factor)

        return Exact("Wishart", draw)


def _difference(a: Expr, b: Expr) -> Expr:
    """a - b with their common terms cancelled exactly, so that a small prior count survives beside large totals."""
    graph = graph_of(a, b)
    if graph is None:
        return a - b
    parts = linear_parts(graph, (a - b).nodes(graph), None, offsets=True)
    return (parts.coefficients * Expr.of(graph, parts.atoms)).sum_by(parts.rows, a.size)

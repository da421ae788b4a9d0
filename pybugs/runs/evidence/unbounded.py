"""The integrand over the whole of real space, where a Gaussian can be fitted to it."""

from functools import cached_property

import numpy as np

from pybugs.algebra.calculus import gradient
from pybugs.engine.evaluator import Evaluator
from pybugs.runs.ensemble import Floats
from pybugs.runs.evidence.integrand import Integrand
from pybugs.runs.evidence.relabelling import Relabellings

TINY = 1e-300


class Unbounded:
    """Points are states with a log or logit for each leaf whose limits the `states` come near.

    A count k is spread evenly from k to k + 1.
    """

    def __init__(self, integrand: Integrand, labels: Relabellings, states: Floats) -> None:
        self.integrand, self._labels = integrand, labels
        lo, hi, sd = integrand.lo, integrand.hi + integrand.whole, states.std(0) + integrand.whole
        below, above = states.min(0) - lo < sd, hi - states.max(0) < 2 * sd
        self._one, self._two = np.flatnonzero(below != above), np.flatnonzero(below & above)
        self._edge, self._side = np.where(below, lo, hi)[self._one], np.where(below, 1.0, -1.0)[self._one]
        self._start, self._width = lo[self._two], (hi - lo)[self._two]

    def points(self, states: Floats, rng: np.random.Generator) -> Floats:
        points, whole = states.copy(), self.integrand.whole
        points[..., whole] += rng.random(points[..., whole].shape)
        share = (points[..., self._two] - self._start) / self._width
        points[..., self._one] = np.log(np.maximum(self._side * (points[..., self._one] - self._edge), TINY))
        points[..., self._two] = np.log(np.maximum(share, TINY) / np.maximum(1 - share, 1e-16))
        return points

    def _states(self, points: Floats) -> tuple[Floats, Floats]:
        """And the log of the Jacobian."""
        states, logs, logits = points.copy(), points[:, self._one], points[:, self._two]
        shares = -np.logaddexp(0.0, -logits)
        states[:, self._one] = self._edge + self._side * np.exp(logs)
        states[:, self._two] = self._start + self._width * np.exp(shares)
        states[:, self.integrand.whole] = np.floor(states[:, self.integrand.whole])
        return states, logs.sum(1) + (2 * shares - logits + np.log(self._width)).sum(1)

    def heights(self, points: Floats) -> Floats:
        states, log_jacobians = self._states(points)
        heights = self.integrand.heights(states) + log_jacobians
        return np.where(self._labels.in_order(states) & (heights < np.inf), heights, -np.inf)

    @cached_property
    def _gradient(self) -> Evaluator:
        terms, leaves = self.integrand.terms, self.integrand.leaves
        return Evaluator(terms.graph, gradient(terms.graph, terms.nodes, terms.weights, leaves), leaves)

    def slopes(self, points: Floats) -> Floats:
        states = np.nan_to_num(self._states(points)[0], copy=False)
        slopes = self._gradient(np.clip(states, self.integrand.lo, self.integrand.hi))
        share = 1 / (1 + np.exp(-points[:, self._two]))
        slopes[:, self._one] = slopes[:, self._one] * self._side * np.exp(points[:, self._one]) + 1
        slopes[:, self._two] = slopes[:, self._two] * self._width * share * (1 - share) + 1 - 2 * share
        return slopes

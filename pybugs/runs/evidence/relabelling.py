"""Finds labels that can be permuted without changing the density, as those of a mixture's components can.

Chains visit few of the K! orders. So each draw is put in one order, and the integral over that order counts K! times.
"""

import itertools
import math

import numpy as np

from pybugs.algebra import Expr, Nodes, require, store
from pybugs.posterior.parts import gathered
from pybugs.runs.ensemble import Floats
from pybugs.runs.evidence.integrand import Integrand
from pybugs.runs.labels import FLIP, MOST_LABELS, Axis, Grid, axes_by_length, padded, permuted

MOST_AXES, MOST_ALWAYS_SORTED = 8, 4
PROBES = 4


def _is_symmetry(integrand: Integrand, probes: Floats, axes: tuple[Axis, ...], labels: int) -> bool:
    """A swap and a rotation together make every permutation."""
    heights = integrand.heights(probes)
    for order in ([1, 0, *range(2, labels)], np.roll(np.arange(labels), 1)):
        moved = integrand.heights(permuted(probes, axes, np.tile(order, (len(probes), 1))))
        if not np.allclose(moved, heights, rtol=1e-11, atol=1e-7):
            return False
    return True


def _clearest_key(integrand: Integrand, states: Floats, axes: tuple[Axis, ...]) -> np.ndarray | None:
    """A column for each label, of the continuous quantity that best tells the labels apart."""
    arrays, values = [array for array, _ in axes], padded(states)
    keys = [
        row
        for array, axis in axes
        if axis != FLIP and arrays.count(array) == 1
        for row in np.moveaxis(array.columns, axis, -1).reshape(-1, array.columns.shape[axis])
        if row.max() >= 0 and not integrand.whole[row[row >= 0]].any()
    ]

    def clarity(key: np.ndarray) -> float:
        gaps = np.diff(np.sort(values[:, key]))
        return float((gaps.mean(0) / gaps.std(0)).min())

    return max(keys[:MOST_LABELS], key=clarity, default=None)


def _orders_mix(keys: Floats) -> bool:
    """Whether, in each chain, every label has a middling rank on average."""
    labels = keys.shape[-1]
    return bool((np.abs(keys.argsort().argsort().mean(1) - (labels - 1) / 2) < labels / 8).all())


class Relabellings:
    """Found from `draws`, which are (chains, draws, leaves). The density has `log_count` equal parts, as a log."""

    def __init__(self, integrand: Integrand, draws: Floats) -> None:
        self._integrand, self._found = integrand, list[tuple[tuple[Axis, ...], np.ndarray]]()
        states = draws.reshape(-1, draws.shape[-1])
        probes, taken = states[:: -(-len(states) // PROBES)], set[Grid]()
        for labels, axes in axes_by_length(integrand.posterior, integrand.columns).items():
            sizes = range(1, len(axes) + 1) if len(axes) <= MOST_AXES else (1, 2, len(axes) - 1, len(axes))
            for chosen in (some for size in sizes for some in itertools.combinations(axes, size)):
                if any(array in taken for array, _ in chosen) or not _is_symmetry(integrand, probes, chosen, labels):
                    continue
                if (key := _clearest_key(integrand, states, chosen)) is None:
                    continue
                if labels <= MOST_ALWAYS_SORTED or not _orders_mix(
                    padded(states)[:, key].reshape(len(draws), -1, labels)
                ):
                    taken.update(array for array, _ in chosen)
                    self._found.append((chosen, key))
        self.log_count = sum(math.lgamma(key.size + 1) for _, key in self._found)

    def sorted(self, states: Floats) -> Floats:
        rows = states.reshape(-1, states.shape[-1])
        for axes, key in self._found:
            rows = permuted(rows, axes, padded(rows)[:, key].argsort())
        return rows.reshape(states.shape)

    def in_order(self, states: Floats) -> np.ndarray:
        holds = np.ones(len(states), bool)
        for _, key in self._found:
            holds &= (np.diff(padded(states)[:, key]) >= 0).all(1)
        return holds

    def walls(self) -> Nodes:
        """Terms that keep a state `in_order`."""
        graph, leaves = self._integrand.graph, np.append(self._integrand.leaves, np.int32(store.ZERO))
        keys = [Expr.of(graph, leaves[key]) for _, key in self._found]
        return gathered(require(key[:-1] <= key[1:]).nodes(graph) for key in keys)

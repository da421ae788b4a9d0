"""Finds labels that can be permuted without changing the density, as those of a mixture's components can.

Chains visit few of the K! orders. So each draw is put in one order, and the integral over that order counts K! times.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from pybugs.algebra import Expr, Nodes, require, store
from pybugs.posterior.parts import gathered
from pybugs.runs.ensemble import Floats
from pybugs.runs.evidence.integrand import Integrand

MOST_LABELS, MOST_AXES, MOST_ALWAYS_SORTED = 50, 8, 4
PROBES = 4
ABSENT, LAST_SHARE = -2, -1  # a simplex's last coordinate is 0, which is put after the end of a state
FLIP = -1  # as an axis: a probability p, which stands for the pair (p, 1 - p)


@dataclass(frozen=True, eq=False)
class _Array:
    """A variable, with the column of a state for each of its elements."""

    name: str
    columns: np.ndarray
    simplices: np.ndarray  # a row of flat positions for each


Axis = tuple[_Array, int]


def _arrays(integrand: Integrand) -> list[_Array]:
    columns: dict[str, np.ndarray] = {}
    simplices: dict[str, list[np.ndarray]] = {}
    for unknown in integrand.posterior.unknowns:
        form, own = unknown.coordinates.form, integrand.columns(unknown.coordinates.leaves)
        if (own < 0).any():
            continue
        name, positions = unknown.name, unknown.part.positions
        grid = columns.setdefault(name, np.full(unknown.plate.variable.nodes.shape, ABSENT)).reshape(-1)
        if form == "simplex" and positions.shape[1] == own.shape[1] + 1:
            grid[positions[:, :-1]], grid[positions[:, -1]] = own, LAST_SHARE
            simplices.setdefault(name, []).extend(positions)
        elif form == "precision":
            grid[positions[(slice(None), *np.tril_indices(positions.shape[1]))]] = own
        elif positions.size == own.size:
            grid[positions.reshape(-1)] = own.reshape(-1)
    even = [name for name in columns if len({row.size for row in simplices.get(name, ())}) < 2]
    return [_Array(name, columns[name], np.array(simplices.get(name, ()), np.intp)) for name in even]


def _axes(integrand: Integrand) -> dict[int, list[Axis]]:
    """By length, the axes along which every slice has unknowns in the same places."""
    found: dict[int, list[Axis]] = {}
    for array in _arrays(integrand):
        present = array.columns != ABSENT
        for axis, length in enumerate(present.shape if present.any() else ()):
            if 1 < length <= MOST_LABELS and (present == present.take([0], axis)).all():
                found.setdefault(length, []).append((array, axis))
        lo, hi = Expr.of(integrand.posterior.graph, integrand.posterior.values[array.name]).interval()
        if present.size == 1 and present.all() and lo.item() >= 0 and hi.item() <= 1:
            found.setdefault(2, []).append((array, FLIP))
    return found


def _padded(states: Floats) -> Floats:
    return np.concatenate([states, np.zeros((len(states), 1))], 1)


def _permuted(states: Floats, axes: tuple[Axis, ...], orders: np.ndarray) -> Floats:
    """With a row of `orders` for each state. These maps all keep volumes."""
    states = _padded(states)
    for array, axis in axes:
        values, present = states[:, np.maximum(array.columns, LAST_SHARE)], array.columns.reshape(-1) >= 0
        if axis == FLIP:
            values = values.reshape(-1) * (1 - 2 * orders[:, 0])
        else:
            shape = [len(states), *(-1 if k == axis else 1 for k in range(array.columns.ndim))]
            values = np.take_along_axis(values, orders.reshape(shape), axis + 1)
        values = values.reshape(len(states), -1)
        if array.simplices.size:
            values[:, array.simplices] -= values[:, array.simplices[:, -1:]]
        states[:, array.columns.reshape(-1)[present]] = values[:, present]
    return states[:, :-1]


def _is_symmetry(integrand: Integrand, probes: Floats, axes: tuple[Axis, ...], labels: int) -> bool:
    """A swap and a rotation together make every permutation."""
    heights = integrand.heights(probes)
    for order in ([1, 0, *range(2, labels)], np.roll(np.arange(labels), 1)):
        moved = integrand.heights(_permuted(probes, axes, np.tile(order, (len(probes), 1))))
        if not np.allclose(moved, heights, rtol=1e-11, atol=1e-7):
            return False
    return True


def _clearest_key(integrand: Integrand, states: Floats, axes: tuple[Axis, ...]) -> np.ndarray | None:
    """A column for each label, of the continuous quantity that best tells the labels apart."""
    arrays, padded = [array for array, _ in axes], _padded(states)
    keys = [
        row
        for array, axis in axes
        if axis != FLIP and arrays.count(array) == 1
        for row in np.moveaxis(array.columns, axis, -1).reshape(-1, array.columns.shape[axis])
        if row.max() >= 0 and not integrand.whole[row[row >= 0]].any()
    ]

    def clarity(key: np.ndarray) -> float:
        gaps = np.diff(np.sort(padded[:, key]))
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
        probes, taken = states[:: -(-len(states) // PROBES)], set[_Array]()
        for labels, axes in _axes(integrand).items():
            sizes = range(1, len(axes) + 1) if len(axes) <= MOST_AXES else (1, 2, len(axes) - 1, len(axes))
            for chosen in (some for size in sizes for some in itertools.combinations(axes, size)):
                if any(array in taken for array, _ in chosen) or not _is_symmetry(integrand, probes, chosen, labels):
                    continue
                if (key := _clearest_key(integrand, states, chosen)) is None:
                    continue
                if labels <= MOST_ALWAYS_SORTED or not _orders_mix(
                    _padded(states)[:, key].reshape(len(draws), -1, labels)
                ):
                    taken.update(array for array, _ in chosen)
                    self._found.append((chosen, key))
        self.log_count = sum(math.lgamma(key.size + 1) for _, key in self._found)

    def sorted(self, states: Floats) -> Floats:
        rows = states.reshape(-1, states.shape[-1])
        for axes, key in self._found:
            rows = _permuted(rows, axes, _padded(rows)[:, key].argsort())
        return rows.reshape(states.shape)

    def in_order(self, states: Floats) -> np.ndarray:
        holds = np.ones(len(states), bool)
        for _, key in self._found:
            holds &= (np.diff(_padded(states)[:, key]) >= 0).all(1)
        return holds

    def walls(self) -> Nodes:
        """Terms that keep a state `in_order`."""
        graph, leaves = self._integrand.graph, np.append(self._integrand.leaves, np.int32(store.ZERO))
        keys = [Expr.of(graph, leaves[key]) for _, key in self._found]
        return gathered(require(key[:-1] <= key[1:]).nodes(graph) for key in keys)

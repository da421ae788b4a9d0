"""The axes of unknown arrays that might number labels, as of a mixture's components, and states in other orders."""

from collections.abc import Callable

import numpy as np

from pybugs.algebra import Expr, Nodes
from pybugs.posterior.target import Posterior
from pybugs.runs.ensemble import Floats
from pybugs.system.records import read_only

MOST_LABELS = 50
ABSENT, LAST_SHARE = -2, -1  # a simplex's last coordinate is 0, which is put after the end of a state
FLIP = -1  # as an axis: a probability p, which stands for the pair (p, 1 - p)


@read_only
class Grid:
    """A variable, with the column of a state for each of its elements."""

    name: str
    columns: np.ndarray
    simplices: np.ndarray  # a row of flat positions for each


Axis = tuple[Grid, int]
Columns = Callable[[Nodes], np.ndarray]  # where leaves are in a state, or -1


def _grids(posterior: Posterior, columns_of: Columns) -> list[Grid]:
    columns: dict[str, np.ndarray] = {}
    simplices: dict[str, list[np.ndarray]] = {}
    for unknown in posterior.unknowns:
        form, own = unknown.coordinates.form, columns_of(unknown.coordinates.leaves)
        if unknown.helper or (own < 0).any():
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
    return [Grid(name, columns[name], np.array(simplices.get(name, ()), np.intp)) for name in even]


def axes_by_length(posterior: Posterior, columns_of: Columns) -> dict[int, list[Axis]]:
    """By length, the axes along which every slice has unknowns in the same places."""
    found: dict[int, list[Axis]] = {}
    for array in _grids(posterior, columns_of):
        present = array.columns != ABSENT
        for axis, length in enumerate(present.shape if present.any() else ()):
            if 1 < length <= MOST_LABELS and (present == present.take([0], axis)).all():
                found.setdefault(length, []).append((array, axis))
        lo, hi = Expr.of(posterior.graph, posterior.values[array.name]).interval()
        if present.size == 1 and present.all() and lo.item() >= 0 and hi.item() <= 1:
            found.setdefault(2, []).append((array, FLIP))
    return found


def padded(states: Floats) -> Floats:
    return np.concatenate([states, np.zeros((len(states), 1))], 1)


def permuted(states: Floats, axes: tuple[Axis, ...], orders: np.ndarray) -> Floats:
    """With a row of `orders` for each state. These maps all keep volumes."""
    states = padded(states)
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

"""A map, read from GeoBUGS's adjacency lists, and the faults that such lists can have."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr
from pybugs.library.add_ons import ADD_ONS
from pybugs.library.elementwise import define
from pybugs.library.function import VECTOR
from pybugs.system.records import read_only

Array = NDArray[np.float64]
Areas = NDArray[np.int64]

ROUNDING = 5e-3  # the relative gap between two weights that were typed with three decimals
MOST_NAMED = 5
MOST_DENSE = 1000  # areas, beyond which no full matrix is formed
LAYOUT = "adj lists the neighbours of area 1, then those of area 2, and so on; num says how many each area has."


@read_only
class Map:
    """Each pair of neighbours once, with `first` > `second`. Areas count from 0."""

    size: int
    first: Areas
    second: Areas
    weights: Array

    def totals(self, weights: Array) -> Array:
        """Each area's sum over the pairs that it is in."""
        return np.bincount(np.append(self.first, self.second), np.tile(weights, 2), self.size).astype(float)

    @cached_property
    def linked(self) -> Areas:
        """The areas that are not islands."""
        return np.flatnonzero(self.totals(abs(self.weights)))

    def matrix(self, diagonal: Array, pairs: Array) -> Array:
        matrix = np.diag(diagonal)
        matrix[self.first, self.second] = matrix[self.second, self.first] = pairs
        return matrix

    def eigenvalues(self, diagonal: Array, pairs: Array) -> Array:
        """Of `matrix`, in increasing order. A large map is first renumbered into a narrow band."""
        if self.size <= MOST_DENSE:
            return np.asarray(np.linalg.eigvalsh(self.matrix(diagonal, pairs)), float)
        from scipy.linalg import eigvals_banded
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        order = reverse_cuthill_mckee(csr_array((abs(pairs), (self.first, self.second)), (self.size, self.size)))
        i, j = np.argsort(order)[np.stack([self.first, self.second])]
        band = np.zeros((abs(i - j).max() + 1, self.size))
        band[0], band[abs(i - j), np.minimum(i, j)] = diagonal[order], pairs
        return np.asarray(eigvals_banded(band, lower=True, overwrite_a_band=True))


class WholeMap(Map):
    """A map whose islands take part in the constraint."""

    @cached_property
    def linked(self) -> Areas:
        return np.arange(self.size)


def refuse(cause: str, faults: NDArray[np.bool_], template: str, *columns: NDArray[np.number], advice: str) -> None:
    """Raise ValueError if there are faults, describing the first few by their rows of the columns."""
    if (at := np.flatnonzero(faults)).size:
        named = [template.format(*(f"{column[k]:.7g}" for column in columns)) for k in at[:MOST_NAMED]]
        more = f"; and {at.size - MOST_NAMED} more" if at.size > MOST_NAMED else ""
        raise ValueError(f"{cause}: {'; '.join(named)}{more}\n{advice}")


def _owners(adj: Array, num: Array) -> Areas:
    """The area in whose list each element of adj stands."""
    areas = np.arange(1, num.size + 1)
    uncountable = ~((num >= 0) & (num == np.floor(num)))
    refuse("num must hold whole numbers, at least 0", uncountable, "num[{}] is {}", areas, num, advice=LAYOUT)
    valid = (adj >= 1) & (adj <= num.size) & (adj == np.floor(adj))
    if num.sum() != adj.size:
        cause = f"num adds up to {num.sum():.0f}, but adj has {adj.size} values"
        if (adj == 0).sum() == (num == 0).sum() == adj.size - num.sum():
            raise ValueError(f"{cause}\nAn area with no neighbours takes no place in adj: remove the zeros.")
        # In sound lists an area appears as often as it has neighbours.
        seen = np.bincount(adj[valid].astype(np.int64) - 1, minlength=num.size)
        refuse(cause, seen != num, "num[{0}] is {1}, but adj lists area {0} {2} times", areas, num, seen, advice=LAYOUT)
        raise ValueError(f"{cause}\n{LAYOUT}")
    owners = np.repeat(areas - 1, num.astype(np.int64))
    entry = "area {} lists {} (adj[{}])", owners + 1, adj, np.arange(1, adj.size + 1)
    numbering = "Areas are numbered from 1: add 1 to a list that counts from 0." if (adj == 0).any() else LAYOUT
    refuse(f"adj must hold the numbers of areas, from 1 to {num.size}", ~valid, *entry, advice=numbering)
    refuse("an area cannot be its own neighbour", adj == owners + 1, *entry, advice=LAYOUT)
    return owners


@lru_cache(maxsize=8)
def _read(*packed: bytes) -> Map:
    adj, weights, num, variances = map(np.frombuffer, packed)
    name, size = "C" if variances.size else "weights", num.size
    owners = _owners(adj, num)
    if weights.size != adj.size:
        raise ValueError(f"{name} has {weights.size} values, but adj has {adj.size}\nGive one for each value in adj.")
    keys, pair, times = np.unique(owners * size + adj.astype(np.int64) - 1, return_inverse=True, return_counts=True)
    (i, j), weights = np.divmod(keys, size), np.bincount(pair, weights).astype(float)
    back = np.searchsorted(keys, j * size + i).clip(max=keys.size - 1)
    cause, mutual = "the adjacency list is not symmetric", "Neighbours list each other, once each."
    one_way = "area {0} lists area {1}, but area {1} does not list area {0}"
    refuse(cause, keys[back] != j * size + i, one_way, i + 1, j + 1, advice=mutual)
    refuse(cause, times > times[back], "area {} lists area {} {} times", i + 1, j + 1, times, advice=mutual)
    rule = "Both areas of a pair must give it one weight. Do not divide the weights by the number of neighbours."
    if variances.size:
        weights, name = weights / variances[i], "C / M"
        rule = "C[i, j] * M[j] must equal C[j, i] * M[i], as when C[i, j] and M[i] are both 1 / num[i]."
    unequal = (i < j) & (abs(weights - weights[back]) > ROUNDING * abs(weights))
    both_ways = "{2} from area {0} to area {1}, but {3} back", i + 1, j + 1, weights, weights[back]
    refuse(f"{name} must be symmetric", unequal, *both_ways, advice=rule)
    kept = (i > j) & (weights != 0)
    if not kept.any():
        raise ValueError(f"no area has a neighbour with a weight other than 0\n{LAYOUT}")
    return Map(size, i[kept], j[kept], 0.5 * (weights + weights[back])[kept])


def read_map(adj: Expr, weights: Expr, num: Expr, variances: Expr | None = None) -> Map:
    """The map of the first lane, or a ValueError. With `variances`, each area's weights are divided by its own."""
    scales = np.empty(0) if variances is None else variances.offset[0]
    if variances is not None and scales.size != num.shape[1]:
        raise ValueError(f"M has {scales.size} values, but num has {num.shape[1]}\nGive one for each area.")
    faults, areas = ~((scales > 0) & (scales < np.inf)), np.arange(1, scales.size + 1)
    advice = "M holds each area's conditional variance, before it is divided by tau."
    refuse("M must be positive and finite", faults, "M[{}] is {}", areas, scales, advice=advice)
    return _read(*(x.offset[0].tobytes() for x in (adj, weights, num)), scales.tobytes())


def check_areas(name: str, areas: int, counts: tuple[int, ...]) -> None:
    if counts != (areas,):
        raise ValueError(f"{name} is given {areas} areas, but num has {counts[0]} values\n{LAYOUT}")


def define_on_maps(names: str, parameters: str, body: Callable[..., Any], summary: str) -> None:
    """A function of lists that are data. Its body takes one lane of each, and gives numbers."""

    def each_lane(*lists: Expr) -> Expr:
        if not all(x.is_constant for x in lists):
            raise ValueError(f"the arguments of {' or '.join(names.split())} must be data, or computed from data alone")
        return Expr([body(*(x[k % x.shape[0], None] for x in lists)) for k in range(max(x.shape[0] for x in lists))])

    ADD_ONS.update(names.split())
    define(names, parameters, each_lane, summary, axes=(VECTOR,))


def _shares(adj: Expr, num: Expr) -> Array:
    return 1 / num.offset[0][_owners(adj.offset[0], num.offset[0])]


define_on_maps("CAR_calcC", "adj num", _shares, "the C of car.proper that gives an area's neighbours equal shares")
define_on_maps("CAR_calcM", "num", lambda num: (1 / num).offset[0], "the M that goes with it, 1 / num")

"""The weights of big sums, stored so that as few as possible come from main memory."""

import numpy as np
from numpy.typing import NDArray

from pybugs.native.jit import address_of

Array = NDArray[np.float64]
LINE = 8  # numbers in a line of the cache
SHORTEST_SHARED, LARGEST_BLOCK = 512, 1 << 22


def aligned_zeros(size: int) -> Array:
    """A vector load that straddles two lines of the cache costs as much as two."""
    room = np.zeros(size + LINE)
    return room[-address_of(room) // room.itemsize % LINE :][:size]


class Shelf:
    """Stores arrays end to end, in ever larger blocks. Main memory is quickest read in order, and from large pages."""

    def __init__(self) -> None:
        self._blocks: list[Array] = []
        self._free = np.empty(0)

    def store(self, values: Array) -> int:
        size = -(-values.size // LINE) * LINE
        if size > self._free.size:
            self._free = aligned_zeros(max(size, min(2 * sum(map(len, self._blocks)), LARGEST_BLOCK)))
            self._blocks.append(self._free)
        place, self._free = self._free[: values.size], self._free[size:]
        place[:] = values
        return address_of(place)


class Weights:
    """Stretches of weights. One that is level takes no room, and long ones that differ only in sign are kept once.

    So a predictor and its gradient read the same copy of a covariate, which the second finds in the cache.
    """

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._known: dict[bytes, int] = {}

    def add(self, weights: Array, sizes: NDArray[np.integer]) -> tuple[NDArray[np.int64], Array]:
        """Each stretch as a scale times the numbers at an address, or times ones if that is 0."""
        firsts = np.cumsum(sizes) - sizes
        level = np.minimum.reduceat(weights, firsts) == np.maximum.reduceat(weights, firsts)
        addresses, scales = np.zeros(sizes.size, np.int64), np.where(level, weights[firsts], 1.0)
        long = ~level & (sizes >= SHORTEST_SHARED)
        if (short := ~level & ~long).any():
            start = self._shelf.store(weights[np.repeat(short, sizes)])
            addresses[short] = start + weights.itemsize * (np.cumsum(sizes[short]) - sizes[short])
        for k in np.flatnonzero(long):
            values = weights[firsts[k] : firsts[k] + sizes[k]]
            scales[k] = -1.0 if values[0] < 0 else 1.0
            values = scales[k] * values + 0.0  # with no negative zeros
            if (key := values.tobytes()) not in self._known:
                self._known[key] = self._shelf.store(values)
            addresses[k] = self._known[key]
        return addresses, scales

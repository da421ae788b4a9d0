"""Room for draws. A request that will not fit is refused before any work is done."""

import contextlib
import math

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import UsageError
from pybugs.system.room import ALWAYS_FITS, room, size

# Summarising a node takes a few sorted and centred copies of its draws.
WORKING_COPIES = 4
USABLE_SHARE = 0.8


class NoRoom(UsageError):
    """The draws asked for need more memory than there is."""


def allocate(nodes: int, chains: int, draws: int, advice: str | None = None) -> NDArray[np.float64]:
    """An unfilled array of this shape, if there is room for it and for the work of summarising it."""
    shape = nodes, chains, draws
    needed, free = 8 * (math.prod(shape) + WORKING_COPIES * chains * draws), ""
    if needed > ALWAYS_FITS and needed > (spare := USABLE_SHARE * room().free):
        free = f", and only {size(spare)} can be spared"
    else:
        with contextlib.suppress(MemoryError):
            np.empty(needed, np.uint8)  # untouched, so it costs nothing, but it meets any limit set on the process
            return np.empty(shape)
    cause = f"{chains * draws:,} draws of {nodes:,} node{'s' * (nodes != 1)} need {size(needed)} of memory"
    advice = f"{advice or _LESS} Otherwise, {room().remedy}."
    raise NoRoom(cause + (free or ", which is more than this process may have"), advice=advice)


_LESS = "Monitor fewer nodes (--monitor), keep fewer draws (--thin), or run fewer iterations."

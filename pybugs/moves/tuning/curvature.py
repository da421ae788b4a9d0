"""Sparse Hessians from a few differences of the gradient: leaves that share no row are nudged together."""

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra.graph import Nodes, as_nodes, row_starts
from pybugs.analysis.structure import colouring
from pybugs.moves.kernels.approximation import Colouring
from pybugs.native.jit import record


def _colours(n: int, i: NDArray[np.int64], j: NDArray[np.int64]) -> tuple[Nodes, NDArray[np.bool_]]:
    """Hubs get a colour each. By symmetry their rows need no other, so the rest may ignore them."""
    degree = np.bincount(i, minlength=n) + np.bincount(j, minlength=n)

    def needed(limit: float) -> int:
        plain = (degree[i] <= limit) & (degree[j] <= limit)
        return int((degree > limit).sum() + np.bincount(np.append(i[plain], j[plain])).max(initial=0))

    falling = np.sort(degree)[::-1]
    drops = np.argsort(falling[1:] / falling[:-1])[:4] + 1
    hub = degree > min([falling[0], 0, *falling[drops]], key=needed)
    plain = ~(hub[i] | hub[j])
    rows, members = np.append(i[plain], j[plain]), np.append(j[plain], i[plain])
    order = np.argsort(rows, kind="stable")
    colour = colouring(as_nodes(rows[order]), as_nodes(members[order]), n, as_nodes(np.flatnonzero(~hub)))
    colour[hub] = colour.max() + 1 + np.arange(hub.sum())
    return colour, hub


def coloured(n: int, i: NDArray[np.int64], j: NDArray[np.int64]) -> Colouring:
    """For the entries (i, j), which must include the whole diagonal."""
    colour, hub = _colours(n, i, j)
    rows, columns, count = np.where(hub[i], j, i), np.where(hub[i], i, j), int(colour.max()) + 1
    found: Colouring = record(
        Colouring,
        colours=count,
        member_starts=row_starts(colour, count),
        members=as_nodes(np.argsort(colour, kind="stable")),
        entry_starts=row_starts(colour[columns], count),
        entries=as_nodes(np.argsort(colour[columns], kind="stable")),
        rows=as_nodes(rows),
        columns=as_nodes(columns),
    )
    return found

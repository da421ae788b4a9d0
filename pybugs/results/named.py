"""An array of draws with the names of its nodes: what tables, files and figures are made from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pybugs.errors import UsageError
from pybugs.graph.wording import listed
from pybugs.results.blocks import Array
from pybugs.results.names import ABSENT, Directory, Nodes, UnknownName


class NamedDraws:
    """`values` has shape (nodes, chains, draws). Draw k of a chain was made at iteration `start + k * thin`."""

    def __init__(
        self, names: Sequence[str], values: Array, shapes: Mapping[str, tuple[int, ...]], start: int = 1, thin: int = 1
    ) -> None:
        if values.ndim != 3 or len(values) != len(names):
            raise UsageError(f"draws of {len(names)} nodes need the shape (nodes, chains, draws), not {values.shape}")
        self.names, self.values, self.shapes, self.start, self.thin = tuple(names), values, dict(shapes), start, thin
        self._directory = Directory(self.names, self.shapes)

    @property
    def chains(self) -> int:
        return int(self.values.shape[1])

    @property
    def length(self) -> int:
        """The number of draws in each chain."""
        return int(self.values.shape[2])

    @property
    def iterations(self) -> np.ndarray:
        return self.start + self.thin * np.arange(self.length)

    def keys(self) -> list[str]:
        """The variables that have draws."""
        return list(self._directory.variables)

    def rows(self, nodes: Nodes = None) -> Sequence[int]:
        """Where in `names` and `values` some variables, elements or ranges are."""
        return self._directory.rows(nodes)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, node: str) -> bool:
        try:
            self._directory.locate(node)
        except UnknownName:
            return False
        return True

    def __getitem__(self, node: str) -> Array:
        """Shape (chains, draws, *shape of the node), with NaN for elements that have no draws."""
        grid = self._directory.locate(node)
        rows = grid.ravel()
        if rows[0] != ABSENT and (np.diff(rows) == 1).all():
            chosen = np.asarray(self.values[rows[0] : rows[-1] + 1])
        else:
            chosen = np.asarray(self.values[rows], float)
            chosen[rows == ABSENT] = np.nan
        return np.moveaxis(chosen, 0, 2).reshape(self.chains, self.length, *grid.shape)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {listed(self.keys(), 8)}: {self.chains} x {self.length} draws>"

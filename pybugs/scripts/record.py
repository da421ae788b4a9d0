"""The draws of monitors that are set and cleared at different iterations."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import UsageError
from pybugs.results.draws import Draws
from pybugs.results.names import element_names
from pybugs.runs.checkpoint import require
from pybugs.runs.ensemble import Floats
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import Positions
from pybugs.runs.steering import SteeredRun

TOOLS = ("samples", "summary", "ranks")
NEVER = np.iinfo(np.int64).max
Chosen = Mapping[str, Positions]
"""Elements of variables, as sorted positions in the flattened arrays."""


@dataclass
class Selection:
    """The iterations and chains that reports are made from, counted from 1 with both ends included."""

    beg: int = 1
    end: int = NEVER
    thin: int = 1
    first_chain: int = 1
    last_chain: int = NEVER


class Stretch(NamedTuple):
    """One update's draws of one variable: `values[element, chain, k]` is from iteration `first + k`."""

    first: int
    positions: Positions
    values: Floats


class Monitored:
    """`since[tool][variable]` has the first iteration that each element was monitored for, or NEVER."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], run: SteeredRun) -> None:
        self.shapes = shapes
        self.run = run
        self.since: dict[str, dict[str, NDArray[np.int64]]] = {tool: {} for tool in TOOLS}
        self.pieces: dict[str, list[Stretch]] = {}

    def set(self, tool: str, chosen: Chosen) -> None:
        for name, positions in chosen.items():
            since = self.since[tool].setdefault(name, np.full(np.prod(self.shapes[name], dtype=int), NEVER))
            since[positions] = np.minimum(since[positions], self.run.iteration + 1)

    def clear(self, tool: str, chosen: Chosen) -> None:
        for name in chosen.keys() & self.since[tool].keys():
            self.since[tool][name][chosen[name]] = NEVER
            needed = min(int(held[name].min()) for held in self.since.values() if name in held)
            self.pieces[name] = [piece for piece in self.pieces.get(name, ()) if piece.first >= needed]

    def monitored(self, tools: Iterable[str] = TOOLS) -> dict[str, Positions]:
        """In the order of OpenBUGS's tables."""
        masks: dict[str, Any] = {}
        for tool in tools:
            for name, since in self.since[tool].items():
                masks[name] = masks.get(name, False) | (since != NEVER)
        return {name: np.flatnonzero(masks[name]) for name in sorted(masks) if masks[name].any()}

    def add(self, values: Floats) -> None:
        """The next iterations of all that is `monitored`."""
        row = 0
        for name, positions in self.monitored().items():
            piece = Stretch(self.run.iteration + 1, positions, values[row : row + positions.size])
            self.pieces.setdefault(name, []).append(piece)
            row += positions.size

    def _draws(self, name: str, positions: Positions, iterations: range, chains: slice) -> Draws:
        parts = []
        for first, held, values in self.pieces[name]:
            skipped = max(0, -((iterations.start - first) // iterations.step))
            ahead = iterations[skipped:]
            if ahead and ahead.start - first < values.shape[2]:
                part = values[:, chains, ahead.start - first : ahead.stop - first : ahead.step]
                parts.append(part if held.size == positions.size else part[np.searchsorted(held, positions)])
        values = parts[0]
        if len(parts) > 1:
            room = allocate(positions.size, values.shape[1], len(iterations), "Thin the samples, or name fewer nodes.")
            values = np.concatenate(parts, axis=2, out=room)
        shape = self.shapes[name]
        return Draws(element_names(name, shape, positions), values, {name: shape}, iterations.start, iterations.step)

    def draws(self, tool: str, chosen: Chosen, selection: Selection) -> list[Draws]:
        """One for each run of a variable's elements that were monitored from the same iteration, if it has any."""
        chains = slice(selection.first_chain - 1, min(selection.last_chain, self.run.chains))
        if chains.start >= chains.stop:
            raise UsageError(f"no chain is selected: the first is {selection.first_chain}, and the last {chains.stop}")
        found = []
        for name in sorted(chosen.keys() & self.since[tool].keys()):
            positions = chosen[name][self.since[tool][name][chosen[name]] != NEVER]
            starts = np.maximum(self.since[tool][name][positions], selection.beg)
            ends = np.flatnonzero(np.diff(starts, append=0)) + 1
            for alike, start in zip(np.split(positions, ends), starts[ends - 1].tolist(), strict=False):
                if iterations := range(start, min(selection.end, self.run.iteration) + 1, selection.thin):
                    found.append(self._draws(name, alike, iterations, chains))
        return found

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that `restore` needs."""
        arrays: dict[str, NDArray[Any]] = {}
        arrays |= {f"since/{tool}/{name}": since for tool in TOOLS for name, since in self.since[tool].items()}
        for name, pieces in self.pieces.items():
            for first, positions, values in pieces:
                arrays |= {f"positions/{first}/{name}": positions, f"values/{first}/{name}": values}
        return arrays

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Raises an exception of any kind for arrays that do not fit together."""
        for key, array in arrays.items():
            match key.split("/"):
                case ["since", tool, name]:
                    require(array.dtype == np.int64, array.shape == (math.prod(self.shapes[name]),), (array > 0).all())
                    self.since[tool][name] = array
                case ["values", first, name]:
                    positions = arrays[f"positions/{first}/{name}"]
                    require(positions.dtype.kind == "i", positions.ndim == 1, (np.diff(positions) > 0).all())
                    require(
                        array.dtype == np.float64, array.ndim == 3, array.shape[:2] == (positions.size, self.run.chains)
                    )
                    self.pieces.setdefault(name, []).append(Stretch(int(first), positions, array))
        require(*(self._is_complete(name, since) for held in self.since.values() for name, since in held.items()))

    def _is_complete(self, name: str, since: NDArray[np.int64]) -> bool:
        """Whether the pieces hold each element's draws, from when it was first monitored up to now."""
        end = self.run.iteration + 1
        for first, positions, values in reversed(self.pieces.get(name, ())):
            wanted = np.flatnonzero(since < end)
            if wanted.size and not (first + values.shape[2] == end and np.isin(wanted, positions).all()):
                return False
            end = min(end, first)
        return not (since < end).any()

"""How a set of nodes rank among one another: probabilities, mean ranks, SUCRA (Salanti and others 2011), a picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pybugs.errors import UsageError
from pybugs.graph.wording import listed
from pybugs.results.blocks import Array
from pybugs.results.canvas import finish
from pybugs.results.named import NamedDraws
from pybugs.results.names import variable_of
from pybugs.results.table import Table
from pybugs.system import FilePath

MOST_RANKED, MOST_PRINTED_RANKS = 2000, 10
BLOCK_VALUES = 1 << 18
SUMMARIES = ("mean rank", "val2.5pc", "median", "val97.5pc", "SUCRA")


class Ranks(Table):
    """`probabilities[i, r]` is the probability that node i has rank r + 1. They are also the columns `rank1`, ..."""

    section = "Ranks"

    def __init__(self, names: tuple[str, ...], probabilities: Array, best: str) -> None:
        count, self.probabilities, self.best = len(names), probabilities, best
        mean, cumulative = probabilities @ np.arange(1, count + 1), probabilities.cumsum(axis=1)
        quantiles = [(cumulative > share + 1e-12).argmax(axis=1) + 1 for share in (0.025, 0.5, 0.975)]
        columns = dict(zip(SUMMARIES, [mean, *quantiles, (count - mean) / (count - 1)], strict=True))
        columns |= {f"rank{rank + 1}": probabilities[:, rank] for rank in range(count)}
        super().__init__(names, columns, [f"Rank 1 is the {best} value."])
        self.fixed_decimals = dict.fromkeys(columns, 3) | {"mean rank": 2}
        self.title = f"Ranks of {listed(list(dict.fromkeys(map(variable_of, names))))}"

    def _shown(self) -> tuple[Sequence[str], Sequence[str]]:
        note = f"The probabilities of ranks after {MOST_PRINTED_RANKS} are in the CSV and JSON forms."
        headings = list(self.columns)[: len(SUMMARIES) + MOST_PRINTED_RANKS]
        return headings, self.notes + (note,) * (len(headings) < len(self.columns))

    def plot(self, path: FilePath | None = None, cumulative: bool = False, detached: bool = False) -> Any:
        """The rankogram, as a Matplotlib figure. SUCRA is the mean height of the `cumulative` one before its end."""
        from pybugs.results.plots import rankogram

        return finish(
            rankogram(self.names, self.probabilities, self.best, cumulative, detached or path is not None), path
        )


def check_ranked(count: int, best: str) -> None:
    if best not in ("lowest", "highest"):
        raise UsageError(f'the best value is the "lowest" or the "highest", not {best!r}')
    if not 2 <= count <= MOST_RANKED:
        advice = "Name a vector, or a range such as d[1:5]."
        raise UsageError(f"ranks need from 2 to {MOST_RANKED:,} nodes, not {count:,}", advice=advice)


def _tied_counts(order: np.ndarray, level: np.ndarray) -> Array:
    """Nodes that tie share their ranks equally. `level` marks each sorted value that equals the one before it."""
    count = order.shape[1]
    run = np.cumsum(~level.ravel()) - 1
    first, sizes = np.flatnonzero(~level.ravel())[run] % count, np.bincount(run)[run]
    cells, room = order.ravel() * (count + 1) + first, count * (count + 1)

    def spread(weights: Array | None) -> Array:
        steps = np.bincount(cells, weights, room) - np.bincount(cells + sizes, weights, room)
        return steps.reshape(count, -1).cumsum(axis=1)[:, :-1]

    return np.where(spread(None) > 0, spread(1 / sizes), 0.0)  # whole counts tell a true 0 from rounding


def _counts(values: Array) -> Array:
    """How often each node has each rank, from (draws, nodes)."""
    count, order = values.shape[1], np.argsort(values, axis=1)
    ordered, level = np.take_along_axis(values, order, axis=1), np.zeros(values.shape, bool)
    level[:, 1:] = ordered[:, 1:] == ordered[:, :-1]
    tied = level.any(axis=1)
    counts = np.bincount((order[~tied] * count + np.arange(count)).ravel(), minlength=count**2).reshape(count, count)
    return counts + _tied_counts(order[tied], level[tied]) if tied.any() else counts.astype(float)


def ranks(draws: NamedDraws, best: str = "lowest") -> Ranks:
    count = len(draws.names)
    check_ranked(count, best)
    if not draws.length:
        raise UsageError("there are no draws to rank")
    if faulty := [draws.names[row] for row in np.flatnonzero(np.isnan(draws.values.min(axis=(1, 2))))]:
        raise UsageError(f"{listed(faulty)} cannot be ranked, since some draws are NaN")
    pooled, size = draws.values.reshape(count, -1), max(BLOCK_VALUES // count, count)
    counts = np.zeros((count, count))
    for first in range(0, pooled.shape[1], size):
        counts += _counts(np.ascontiguousarray(pooled[:, first : first + size].T))
    return Ranks(draws.names, (counts if best == "lowest" else counts[:, ::-1]) / pooled.shape[1], best)

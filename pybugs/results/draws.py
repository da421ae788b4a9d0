"""Draws of named nodes, and the doors to all that can be done with them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pybugs.results.blocks import Array, blocks
from pybugs.results.named import NamedDraws
from pybugs.results.names import ABSENT, Nodes, variable_of
from pybugs.results.statistics import order_statistics, set_ends
from pybugs.results.summary import Summary, summarise

if TYPE_CHECKING:
    from pybugs.results.contrasts import Contrasts
    from pybugs.results.ranks import Ranks


class Draws(NamedDraws):
    """Draws as users hold them, with methods for tables, files and figures."""

    def locate(self, node: str) -> np.ndarray:
        """The rows of a variable, element or range, in its shape, with -1 for elements that have no draws."""
        return self._directory.locate(node)

    def draws_of(self, nodes: str | Sequence[str]) -> Draws:
        """Only these variables, elements or ranges."""
        rows = list(self.rows(nodes))
        names = [self.names[row] for row in rows]
        shapes = {name: self.shapes[name] for name in map(variable_of, names) if name in self.shapes}
        return Draws(names, self.values[rows], shapes, self.start, self.thin)

    def summary(
        self,
        quantiles: Sequence[float] = (2.5, 50, 97.5),
        hpd: float | Sequence[float] | None = None,
        diagnostics: bool = False,
        nodes: Nodes = None,
    ) -> Summary:
        """The table. `quantiles` and `hpd` are in percent; `diagnostics` adds R-hat and effective sample sizes."""
        return summarise(self, quantiles, hpd, diagnostics, nodes)

    def interval(self, node: str, level: float = 95, kind: str = "equal") -> tuple[Any, Any]:
        """The ends of an equal-tail or "hpd" credible set: numbers for one element, arrays for a variable."""
        percents, levels = set_ends(level, kind)
        grid = self._directory.locate(node)
        held = np.flatnonzero(grid != ABSENT)
        ends = np.full((2, grid.size), np.nan)
        for at, block in blocks(self.values, self.rows(node)) if self.length else ():
            ends[:, held[at]] = order_statistics(block, percents, levels)
        lower, upper = ends.reshape(2, *grid.shape)
        return (lower, upper) if grid.ndim else (float(lower), float(upper))

    def ranks(self, nodes: str | Sequence[str], best: str = "lowest") -> Ranks:
        """Each node's mean rank, SUCRA, and probability of each rank. Rank 1 is the "lowest" or "highest" value."""
        from pybugs.results.ranks import ranks

        return ranks(self.draws_of(nodes), best)

    def contrasts(self, nodes: str | Sequence[str], ratios: bool = False, level: float = 95) -> Contrasts:
        """Each later node less each earlier one. With `ratios`, the exponential of that, as for log odds ratios."""
        from pybugs.results.contrasts import contrasts

        return contrasts(self.draws_of(nodes), ratios, level)

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        """A row for each draw, with its chain and iteration, and a column for each node."""
        from pybugs.results.spreadsheet import write_csv

        write_csv(self, path)

    def write_coda(self, stem: str | os.PathLike[str], form: str = "full", digits: int | None = None) -> list[str]:
        """Write `STEMCODAindex.txt`, `STEMCODAchain1.txt`, ... and return their paths. See `coda.write_coda`."""
        from pybugs.results.coda import write_coda

        return write_coda([self], stem, form, digits)

    def to_pandas(self, nodes: Nodes = None) -> Any:
        """A DataFrame with a column for each node, indexed by chain (from 1) and iteration."""
        from pybugs.results.exchange import to_pandas

        return to_pandas(self, nodes)

    def to_arviz(
        self,
        log_likelihood: Mapping[str, Array] | None = None,
        observed: Mapping[str, Array] | None = None,
        **more: Any,
    ) -> Any:
        """ArviZ's container for these draws. See `exchange.to_arviz` for the other groups, `dims` and `coords`."""
        from pybugs.results.exchange import to_arviz

        return to_arviz(self, log_likelihood, observed, **more)

    def plot(self, kind: str = "trace", nodes: Nodes = None, **options: Any) -> Any:
        """A Matplotlib figure: "trace", "density", "autocorrelation", "caterpillar" or "pairs". See `plots.plot`."""
        from pybugs.results.plots import plot

        return plot(self, kind, nodes, **options)

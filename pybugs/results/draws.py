"""Draws of named nodes, and the doors to all that can be done with them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pybugs.results.blocks import Array, blocks
from pybugs.results.named import NamedDraws
from pybugs.results.names import ABSENT, Nodes
from pybugs.results.statistics import order_statistics, set_ends
from pybugs.results.summary import Summary, summarise


class Draws(NamedDraws):
    """Draws as users hold them, with methods for tables, files and figures."""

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

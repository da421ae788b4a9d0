"""The table of posterior summaries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pybugs.results.blocks import blocks
from pybugs.results.named import NamedDraws
from pybugs.results.names import Nodes, variable_of
from pybugs.results.statistics import moments, order_statistics, percentages
from pybugs.results.table import Table

DIAGNOSTICS = ("Rhat", "ESS bulk", "ESS tail")


class Summary(Table):
    """A row for each node, under the headings of WinBUGS."""

    fixed_decimals: Mapping[str, int] = {"Rhat": 3, "ESS bulk": 0, "ESS tail": 0}

    def to_log(self, digits: int = 4, headings: Sequence[str] | None = None) -> str:
        """The tab-separated form of an OpenBUGS log, variables in alphabetical order, ending with a newline."""
        headings = headings or list(self.columns)
        rows = sorted(self._cells(headings, digits), key=lambda row: variable_of(row[0]))
        top = ("", *(heading.replace(" ", "_") for heading in headings))
        return "".join("\t" + "\t".join(row) + "\n" for row in [top, *rows])


def summarise(
    draws: NamedDraws, quantiles: Sequence[float], hpd: float | Sequence[float] | None, diagnostics: bool, nodes: Nodes
) -> Summary:
    percents, levels = percentages(quantiles, "quantiles"), percentages(hpd, "the level of an HPD set", level=True)
    headings = ["mean", "sd", "MC error", *("median" if p == 50 else f"val{p:.12g}pc" for p in percents)]
    headings += [f"hpd{level:.12g}{end}" for level in levels for end in ("lo", "hi")]
    rows = draws.rows(nodes)
    figures = np.full((len(headings), len(rows)), np.nan)
    for at, block in blocks(draws.values, rows) if draws.length else ():
        figures[:3, at] = moments(block)
        figures[3:, at] = order_statistics(block, percents, levels)
    columns = dict(zip(headings, figures, strict=True))
    columns |= {"start": np.full(len(rows), draws.start), "sample": np.full(len(rows), draws.chains * draws.length)}
    if diagnostics:
        from pybugs.results.diagnostics import rank_diagnostics

        columns |= zip(DIAGNOSTICS, rank_diagnostics(draws.values, rows), strict=True)
    return Summary([draws.names[row] for row in rows], columns)

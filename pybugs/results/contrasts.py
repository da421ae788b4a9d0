"""Every pairwise difference among some nodes, as a list and as a league table."""

from itertools import combinations

import numpy as np

from pybugs.errors import UsageError
from pybugs.results.named import NamedDraws
from pybugs.results.statistics import set_ends
from pybugs.results.summary import Summary, summarise
from pybugs.results.table import Table, format_number

MOST_CONTRASTED = 300


class Contrasts(Summary):
    """A row for each pair, such as `d[3]-d[1]` or `exp(d[3]-d[1])`. The last column is the chance that d[3] is more."""

    title = "Contrasts"
    nodes: tuple[str, ...]
    ratios: bool

    def league(self, digits: int = 3) -> Table:
        """A square of medians and credible sets, each for its row's node against its column's."""
        lower, median, upper = list(self.columns.values())[3:6]
        with np.errstate(divide="ignore", over="ignore"):
            opposite = [1 / x if self.ratios else -x for x in (median, upper, lower)]
        cells = np.full((len(self.nodes),) * 2, "", object)
        earlier, later = np.triu_indices(len(self.nodes), 1)
        for at, figures in (((later, earlier), (median, lower, upper)), ((earlier, later), opposite)):
            rows = np.transpose(figures).tolist()
            cells[at] = ["{} ({}, {})".format(*(format_number(x, digits) for x in row)) for row in rows]
        return Table(self.nodes, dict(zip(self.nodes, cells.astype(str).T, strict=True)))


def contrasts(draws: NamedDraws, ratios: bool = False, level: float = 95) -> Contrasts:
    if not 2 <= len(draws.names) <= MOST_CONTRASTED:
        advice = "Name a vector, or a range such as d[1:5]."
        raise UsageError(f"contrasts need from 2 to {MOST_CONTRASTED} nodes, not {len(draws.names):,}", advice=advice)
    lower, upper = set_ends(level, "equal")[0]
    parts, chances = [], []
    for first in range(len(draws.names) - 1):
        with np.errstate(all="ignore"):
            gaps = draws.values[first + 1 :] - draws.values[first]
            chances.append(np.where(np.isnan(gaps).any(axis=(1, 2)), np.nan, (gaps > 0).mean(axis=(1, 2))))
            gaps = np.exp(gaps, out=gaps) if ratios else gaps
        parts.append(
            summarise(NamedDraws(draws.names[first + 1 :], gaps, {}), (lower, 50, upper), None, False, None).columns
        )
    columns = {heading: np.concatenate([part[heading] for part in parts]) for heading in list(parts[0])[:6]}
    form = "exp({1}-{0})" if ratios else "{1}-{0}"
    names = [form.format(*pair) for pair in combinations(draws.names, 2)]
    table = Contrasts(names, columns | {"P(>1)" if ratios else "P(>0)": np.concatenate(chances)})
    table.nodes, table.ratios = draws.names, bool(ratios)
    return table

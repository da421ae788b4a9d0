"""Figures of several nodes: grids of panels, caterpillars and pairs."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from pybugs.errors import UsageError, warn
from pybugs.results import panels
from pybugs.results.blocks import Array, blocks
from pybugs.results.canvas import ACCENT, INK, finish, new_figure
from pybugs.results.named import NamedDraws
from pybugs.results.names import Nodes, UnknownName
from pybugs.results.statistics import order_statistics, set_ends
from pybugs.system import FilePath

PANELS = ("trace", "density", "autocorrelation")
# How many nodes each kind shows unasked, and at most.
CAPACITY = dict.fromkeys(PANELS, (12, 120)) | {"overview": (8, 60), "caterpillar": (200, 20_000), "pairs": (5, 12)}
MOST_LABELS = 50
MOST_POINTS = 2000
MOST_RANK_PANELS = 24


def representatives(draws: NamedDraws, most: int) -> list[int]:
    """Up to `most` rows: one of each variable, smallest variables first, then a second of each, and so on."""
    variables = sorted((draws.rows(variable) for variable in draws), key=len)
    turns = zip_longest(*(rows[:most] for rows in variables))
    return sorted([row for turn in turns for row in turn if row is not None][:most])


def panel_grid(rows: int, columns: int, size: tuple[float, float], gaps: tuple[float, float], detached: bool) -> Any:
    """Margins are fixed in inches, since Matplotlib's automatic layout doubles the time to draw."""
    left, right, top, bottom = 0.8, 0.3, 0.6, 0.6
    width = left + right + columns * (size[0] + gaps[0]) - gaps[0]
    height = top + bottom + rows * (size[1] + gaps[1]) - gaps[1]
    spacing = {"left": left / width, "right": 1 - right / width, "bottom": bottom / height, "top": 1 - top / height}
    spacing |= {"wspace": gaps[0] / size[0], "hspace": gaps[1] / size[1]}
    grid = new_figure(width, height, detached).subplots(rows, columns, squeeze=False, gridspec_kw=spacing)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.locator_params(nbins=4)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(8.5)
            axis.get_offset_text().set_fontsize(7)
    return grid


def _panel_figure(
    cells: Sequence[tuple[str, str, NamedDraws, str]],
    columns: int,
    level: float,
    interval: str,
    lags: int,
    detached: bool,
) -> Any:
    grid = panel_grid(
        math.ceil(len(cells) / columns), columns, (2.9 if columns > 1 else 5.5, 1.4), (0.7, 0.85), detached
    )
    legend: dict[str, Any] = {}
    for axes, (kind, title, draws, node) in zip(grid.flat, cells, strict=False):
        axes.set_title(title, fontsize=10, color=INK, parse_math=False, y=1)
        if kind == "trace":
            panels.trace(axes, draws[node], draws.iterations)
        elif kind == "density":
            panels.density(axes, draws[node], level, interval)
        else:
            panels.autocorrelation(axes, draws[node], lags)
        legend |= {label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure = grid[0, 0].figure
    for axes in grid.flat[len(cells) :]:
        axes.remove()
    if 1 < len(legend) <= 8:
        key = figure.legend(legend.values(), legend, loc="upper right", ncols=len(legend), fontsize=8, frameon=False)
        for line in key.get_lines():
            line.set(linewidth=2, alpha=1)
    return figure


def _caterpillar(
    draws: NamedDraws, rows: Sequence[int], level: float, interval: str, sort: bool, detached: bool
) -> Any:
    figures = np.empty((5, len(rows)))
    percents, levels = set_ends(level, interval)
    for at, block in blocks(draws.values, rows):
        figures[:, at] = order_statistics(block, [25, 50, 75, *percents], levels)
    order = np.argsort(figures[1], kind="stable") if sort else np.arange(len(rows))
    first, median, third, lower, upper = panels.drawable(figures[:, order])
    axes = panel_grid(1, 1, (6.5, 0.4 + 0.16 * min(len(rows), MOST_LABELS)), (0, 0), detached)[0, 0]
    heights, weight = np.arange(len(rows)), max(min(MOST_LABELS / len(rows), 1), 0.25)
    axes.hlines(heights, lower, upper, color=ACCENT, linewidth=1.1 * weight)
    axes.hlines(heights, first, third, color=ACCENT, linewidth=3.4 * weight)
    axes.plot(median, heights, "o", color=INK, markersize=4.5 * weight)
    labelled = heights[:: math.ceil(len(rows) / MOST_LABELS)]
    labels = [draws.names[rows[order[k]]] for k in labelled]
    axes.set_yticks(labelled, labels, parse_math=False)
    axes.set_position(
        axes.get_position().from_extents(
            min(0.04 + 0.0095 * max(map(len, labels)), 0.5), *axes.get_position().extents[1:3], 0.98
        )
    )
    name = "HPD" if interval == "hpd" else "credible"
    axes.set(ylim=(len(rows) - 0.3, -0.7), xlabel=f"median, quartiles and {level:g}% {name} set")
    axes.grid(axis="x", linewidth=0.4, alpha=0.6)
    return axes.figure


def _pairs(draws: NamedDraws, rows: Sequence[int], detached: bool) -> Any:
    side = max(5.5 / len(rows), 1.3)
    grid = panel_grid(len(rows), len(rows), (side, side), (0.2, 0.2), detached)
    step = max(draws.chains * draws.length // MOST_POINTS, 1)
    points = panels.drawable(draws.values[list(rows), :, ::step])
    spans = [panels.visible_range(x[np.isfinite(x)]) if np.isfinite(x).any() else (0, 0) for x in points]
    limits = [(low - (high - low) / 12, high + (high - low) / 12) if high > low else None for low, high in spans]
    for (down, across), axes in np.ndenumerate(grid):
        if across > down:
            axes.set_visible(False)
            continue
        if across == down:
            panels.density(axes, draws.values[rows[down]], level=None)
            axes.set_yticks([])
        else:
            for x, y in zip(points[across], points[down], strict=True):
                axes.plot(x, y, ".", markersize=2.5, markeredgewidth=0, alpha=0.5)
            axes.set_ylim(limits[down])
        axes.set_xlim(limits[across])
        axes.set_xlabel(draws.names[rows[across]], parse_math=False)
        axes.set_ylabel(draws.names[rows[down]], parse_math=False)
        axes.label_outer()
    return grid[0, 0].figure


def _rank_map(names: Sequence[str], heights: Array, order: np.ndarray, detached: bool) -> Any:
    """For too many nodes to have a panel each."""
    axes, count = panel_grid(1, 1, (6.5, 0.4 + 0.16 * min(len(names), MOST_LABELS)), (0, 0), detached)[0, 0], len(names)
    image = axes.imshow(
        heights[order], cmap="Blues", vmin=0, aspect="auto", extent=(0.5, count + 0.5, count - 0.5, -0.5)
    )
    labelled = np.arange(count)[:: math.ceil(count / MOST_LABELS)]
    axes.set_yticks(labelled, [names[row] for row in order[labelled]], parse_math=False)
    axes.figure.colorbar(image, ax=axes)
    return axes


def rankogram(names: Sequence[str], probabilities: Array, best: str, cumulative: bool, detached: bool) -> Any:
    """From the probability that each node has each rank."""
    count, ranks = len(names), np.arange(1, len(names) + 1)
    heights = probabilities.cumsum(axis=1) if cumulative else probabilities
    across, up = f"rank (1 is the {best})", "cumulative probability" if cumulative else "probability"
    if count > MOST_RANK_PANELS:
        axes = _rank_map(names, heights, np.argsort(probabilities @ ranks, kind="stable"), detached)
        axes.set(xlabel=across, title=up)
        return axes.figure
    columns = 2 if count == 4 else min(count, 3 if count <= 9 else 4)
    grid = panel_grid(math.ceil(count / columns), columns, (2.4, 1.4), (0.7, 0.85), detached)
    for axes, name, own in zip(grid.flat, names, heights, strict=False):
        axes.bar(ranks, own, 0.8, color=ACCENT)
        axes.set_title(name, fontsize=10, color=INK, parse_math=False, y=1)
        axes.set(xticks=ranks[:: math.ceil(count / 8)], ylim=(0, 1), xlabel=across)
    for axes in grid[:, 0]:
        axes.set_ylabel(up)
    for axes in grid.flat[count:]:
        axes.remove()
    return grid[0, 0].figure


def _chosen_rows(draws: NamedDraws, kind: str, nodes: Nodes) -> Sequence[int]:
    unasked, most = CAPACITY[kind]
    rows = representatives(draws, unasked) if nodes is None else draws.rows(nodes)
    if not rows or not draws.length:
        raise UsageError("there are no draws to plot")
    if len(rows) > most:
        raise UsageError(
            f"a {kind} plot holds at most {most} nodes, and {len(rows)} were asked for",
            advice="Name fewer, or a range such as b[1:10].",
        )
    if nodes is None and len(rows) < len(draws.names):
        warn(f"the {kind} plot shows {len(rows)} of {len(draws.names)} nodes", advice="Name nodes to see others.")
    return rows


def plot(
    draws: NamedDraws | Mapping[str, NamedDraws],
    kind: str = "trace",
    nodes: Nodes = None,
    *,
    path: FilePath | None = None,
    level: float = 95,
    interval: str = "equal",
    lags: int = 50,
    sort: bool = False,
    detached: bool = False,
) -> Any:
    """A Matplotlib figure, which is saved if there is a `path` and otherwise left for `pyplot.show`.

    "overview" is the trace, density and autocorrelation of each node. `level` and `interval` ("equal" or "hpd")
    choose the credible set, and `sort` orders a caterpillar by median. Given labelled runs in place of one, a trace,
    density or autocorrelation plot has a column for each. A `detached` figure is kept from pyplot.
    """
    if kind not in CAPACITY:
        raise UnknownName.among(f"there is no plot called {kind}", kind, CAPACITY)
    if lags < 1:
        raise UsageError(f"an autocorrelation plot needs at least 1 lag, not {lags}")
    set_ends(level, interval)
    detached = detached or path is not None
    runs = {"": draws} if isinstance(draws, NamedDraws) else dict(draws)
    if len(runs) != 1 and not (runs and kind in PANELS):
        raise UsageError(f"a {kind} plot cannot show {len(runs)} runs")
    first = next(iter(runs.values()))
    rows = _chosen_rows(first, kind, nodes)
    if kind == "caterpillar":
        return finish(_caterpillar(first, rows, level, interval, sort, detached), path)
    if kind == "pairs":
        return finish(_pairs(first, rows, detached), path)
    kinds = PANELS if kind == "overview" else [kind]
    cells = [
        (each, f"{name}: {label}" if label else name, run, name)
        for name in (first.names[row] for row in rows)
        for label, run in runs.items()
        for each in kinds
    ]
    columns = len(cells) // len(rows) if len(cells) > len(rows) else 2 if len(rows) == 4 else min(len(rows), 3)
    return finish(_panel_figure(cells, columns, level, interval, lags, detached), path)

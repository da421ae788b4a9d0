"""A picture of the data against the model's replicates of them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pybugs.results import panels
from pybugs.results.blocks import Array
from pybugs.results.canvas import ACCENT, INK, PALE, finish
from pybugs.results.plots import panel_grid
from pybugs.results.statistics import order_statistics, set_ends
from pybugs.system import FilePath

MOST_INTERVALS, MOST_CURVES, CURVE_POINTS = 200, 50, 400
OUTSIDE = "#b3471d"


def _intervals(axes: Any, data: Array, replicates: Array, level: float) -> None:
    lower, upper, first, median, third = order_statistics(replicates.copy(), [*set_ends(level, "equal")[0], 25, 50, 75])
    outside = (data < lower) | (data > upper)
    shown = np.argsort(median, kind="stable")[:: math.ceil(len(data) / MOST_INTERVALS)]
    places, weight = np.arange(1, len(shown) + 1), min(40 / len(shown), 1)
    axes.vlines(places, *panels.drawable(np.array([lower, upper])[:, shown]), color=PALE, linewidth=1 + 3 * weight)
    axes.vlines(places, *panels.drawable(np.array([first, third])[:, shown]), color=ACCENT, linewidth=1 + 3 * weight)
    axes.scatter(places, data[shown], 5 + 13 * weight, np.where(outside[shown], OUTSIDE, INK), linewidths=0, zorder=3)
    which = "observations" if len(shown) == len(data) else f"{len(shown)} of the observations"
    count = f"{outside.sum():,} of {len(data):,} lie outside their {level:g}% sets"
    axes.set(xticks=[], xlabel=f"{which}, in the order of their predictions\n{count}")


def _distributions(axes: Any, data: Array, replicates: Array) -> None:
    at = np.unique(np.linspace(0, len(data) - 1, CURVE_POINTS).round().astype(int))
    shares = np.append(0, at + 1) / len(data)
    some = replicates[:, :: math.ceil(replicates.shape[1] / MOST_CURVES)]
    for values, colour, width in ((some, PALE, 0.8), (data[:, None], INK, 1.5)):
        axes.step(
            panels.drawable(np.sort(values, axis=0)[np.append(0, at)]), shares, color=colour, lw=width, where="post"
        )
    axes.set(xlabel=f"the data (dark), and {some.shape[1]} replicates", ylabel="share at or below")


def plot_checks(
    checks: Mapping[str, tuple[Array, Array]],
    *,
    path: FilePath | None = None,
    level: float = 95,
    detached: bool = False,
) -> Any:
    """A row for each title, from its data (observations) and their replicates (observations, draws)."""
    grid = panel_grid(len(checks), 2, (4.2, 2.2), (0.9, 1.1), detached or path is not None)
    for (left, right), (title, (data, replicates)) in zip(grid, checks.items(), strict=True):
        _intervals(left, data, replicates, level)
        _distributions(right, data, replicates)
        for axes in (left, right):
            axes.set_title(title, fontsize=10, color=INK, parse_math=False, y=1)
    return finish(grid[0, 0].figure, path)

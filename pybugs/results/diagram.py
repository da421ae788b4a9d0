"""The picture of a model's graph, with its plates."""

from collections.abc import Collection
from typing import Any

import numpy as np

from pybugs.errors import UsageError
from pybugs.read.syntax import Program
from pybugs.results.canvas import INK, PALE, finish, new_figure
from pybugs.results.doodle import Plate, Vertex, read_doodle
from pybugs.results.layout import PADDING, Box, Item, arrange, plates_in
from pybugs.system import FilePath
from pybugs.system.extras import need

MOST_VARIABLES, MOST_EDGES = 250, 1500
POINTS_PER_INCH, MARGIN, KEY_HEIGHT, KEY_WIDTH = 72, 22, 22, 330
LABEL_SIZE, DETAIL_SIZE = 9.5, 7.5
GREY = "#66737f"
STYLES: dict[str, dict[str, Any]] = {
    "stochastic": {"facecolor": "white", "edgecolor": INK},
    "observed": {"facecolor": PALE, "edgecolor": INK},
    "logical": {"facecolor": "white", "edgecolor": GREY, "linestyle": (0, (3, 1.5))},
    "constant": {"facecolor": "#eceff1", "edgecolor": GREY},
}
BENDS = np.array([0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.42, -0.42, 0.56, -0.56, 0.75, -0.75])


def _width_of(item: Item) -> float:
    def measure(text: str, size: float) -> float:
        font = need("matplotlib.font_manager", "plot").FontProperties(size=size)
        return float(
            need("matplotlib.textpath", "plot").text_to_path.get_text_width_height_descent(text, font, False)[0]
        )

    if isinstance(item, Plate):
        return measure(item.label, DETAIL_SIZE)
    text = max(measure(item.label, LABEL_SIZE), measure(item.detail, DETAIL_SIZE))
    return text + 14 if item.kind == "constant" else max(1.2 * text + 16, 40)


def _route(start: Box, end: Box, others: np.ndarray) -> tuple[float, np.ndarray]:
    """The gentlest bend that keeps an edge clear of other vertices, rows of (x, y, width, height), and its path."""
    a, b, t = complex(start.x, start.y), complex(end.x, end.y), np.linspace(0, 1, 40)
    control = (a + b) / 2 + 1j * BENDS[:, None] * (b - a)
    paths = (1 - t) ** 2 * a + 2 * t * (1 - t) * control + t**2 * b
    x, y, width, height = others.T[:, :, None, None]
    hits = ((abs(paths.real - x) < width / 2 + 2) & (abs(paths.imag - y) < height / 2 + 2)).any(axis=2).sum(axis=0)
    best = hits.argmin()
    return float(BENDS[best]), paths[best]


def _draw_vertex(axes: Any, patches: Any, vertex: Vertex, box: Box) -> Any:
    style = {"linewidth": 1, "zorder": 3, **STYLES[vertex.kind]}
    if vertex.kind == "constant":
        shape = patches.Rectangle((box.x - box.width / 2, box.y - 11), box.width, 22, **style)
    else:
        shape = patches.Ellipse((box.x, box.y), box.width, box.height, **style)
    centred = {"ha": "center", "va": "center", "zorder": 4, "parse_math": False}
    axes.text(box.x, box.y - (4 if vertex.detail else 0), vertex.label, fontsize=LABEL_SIZE, color=INK, **centred)
    axes.text(box.x, box.y + 7.5, vertex.detail, fontsize=DETAIL_SIZE, color=GREY, **centred)
    return axes.add_patch(shape)


def draw_graph(
    program: Program, data_names: Collection[str] = (), path: FilePath | None = None, detached: bool = False
) -> Any:
    """A Matplotlib figure with a vertex for each variable. `path` and `detached` are as in `plots.plot`."""
    patches = need("matplotlib.patches", "plot")
    doodle = read_doodle(program, data_names)
    if not 0 < len(doodle.vertices) <= MOST_VARIABLES or len(doodle.edges) > MOST_EDGES:
        raise UsageError(
            f"a graph is drawn for up to {MOST_VARIABLES} variables and {MOST_EDGES} arrows, "
            f"and this model has {len(doodle.vertices)} and {len(doodle.edges)}"
        )
    boxes = arrange(doodle, _width_of)
    figure = new_figure(1, 1, detached or path is not None)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    for plate in list(plates_in(doodle.root))[:-1]:
        box = boxes[plate]
        corner = box.x - box.width / 2, box.y - box.height / 2
        axes.add_patch(patches.Rectangle(corner, box.width, box.height, fill=False, edgecolor=GREY, linewidth=0.7))
        at = corner[0] + box.width - PADDING / 2, corner[1] + box.height - 3
        axes.text(*at, plate.label, ha="right", va="bottom", fontsize=DETAIL_SIZE, color=GREY, parse_math=False)
    shapes = {vertex: _draw_vertex(axes, patches, vertex, boxes[vertex]) for vertex in doodle.vertices}
    obstacles = np.array([(b.x, b.y, b.width, b.height) for b in map(boxes.__getitem__, doodle.vertices)])
    extent = [complex(b.x + side * b.width / 2, b.y + side * b.height / 2) for b in boxes.values() for side in (-1, 1)]
    for parent, child in doodle.edges:
        start, end = boxes[parent], boxes[child]
        if parent is child:
            side = start.x + 0.42 * start.width
            ends, bend, clip = [(side, start.y - 9), (side, start.y + 9)], -1.5, {}
        else:
            bend, curve = _route(start, end, obstacles[[v not in (parent, child) for v in doodle.vertices]])
            ends, clip = [(start.x, start.y), (end.x, end.y)], {"patchA": shapes[parent], "patchB": shapes[child]}
            extent += curve.tolist()
        look = {"color": GREY if child.kind == "logical" else INK, "linewidth": 0.8, "mutation_scale": 9, "zorder": 2}
        arrow = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "shrinkA": 0, "shrinkB": 0}
        axes.add_patch(patches.FancyArrowPatch(*ends, **arrow, **clip, **look))
    x, y = np.real(extent), np.imag(extent)
    middle, width = (x.min() + x.max()) / 2, max(np.ptp(x) + 2 * MARGIN, KEY_WIDTH)
    axes.set(xlim=(middle - width / 2, middle + width / 2), ylim=(y.max() + MARGIN + KEY_HEIGHT, y.min() - MARGIN))
    figure.set_size_inches(width / POINTS_PER_INCH, (np.ptp(y) + 2 * MARGIN + KEY_HEIGHT) / POINTS_PER_INCH)
    key = [patches.Patch(label=kind, **style) for kind, style in STYLES.items()]
    figure.legend(handles=key, loc="lower center", ncols=len(key), fontsize=DETAIL_SIZE, frameon=False)
    return finish(figure, path)

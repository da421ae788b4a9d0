"""Making and saving Matplotlib figures."""

import io
import os
from typing import Any

from pybugs.errors import UsageError
from pybugs.system import FilePath
from pybugs.system.extras import need
from pybugs.system.writing import write_files

INK, ACCENT, PALE = "#22303c", "#2b6ca3", "#c5dbec"
DOTS_PER_INCH = 110


def new_figure(width: float, height: float, detached: bool) -> Any:
    """Sizes are in inches. pyplot knows nothing of a detached figure, so it needs no screen and no closing."""
    make = need("matplotlib.figure", "plot").Figure if detached else need("matplotlib.pyplot", "plot").figure
    return make(figsize=(width, height))


def render(figure: Any, form: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=form, dpi=DOTS_PER_INCH)
    return content.getvalue()


def finish(figure: Any, path: FilePath | None) -> Any:
    """The figure, saved first if there is a path. Its suffix chooses the format."""
    if path is not None:
        form = os.path.splitext(path)[1][1:].lower()
        if form not in figure.canvas.get_supported_filetypes():
            raise UsageError(
                f"cannot tell what kind of picture {path} is", advice="End its name in .png, .svg or .pdf."
            )
        write_files({os.fspath(path): [render(figure, form)]})
    return figure

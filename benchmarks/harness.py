"""What every benchmark shares: its options, its Markdown table, and values written as BUGS text."""

import argparse
import math
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pybugs.errors import BugsError

HERE = Path(__file__).parent
GALLERY = HERE.parent / "models" / "gallery"

Values = dict[str, Any]
"""Numbers and arrays by name, with NaN for NA."""
Result = TypeVar("Result")


class Failed(Exception):
    """A program under test ended with an error."""


def parse_with_cases(parser: argparse.ArgumentParser, cases: Iterable[str]) -> argparse.Namespace:
    """The options, with the names that were chosen as `.cases`."""
    known = list(cases)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(known)}")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in known]:
        parser.error(f"there is no case {unknown[0]}: choose from {', '.join(known)}")
    options.cases = options.cases or known
    return options


def parse_options(purpose: str | None, cases: Iterable[str]) -> argparse.Namespace:
    """`.cases` are the chosen names, `.quick` asks for small sizes, and `.jags` is false if JAGS is left out."""
    parser = argparse.ArgumentParser(description=purpose, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="small sizes and short runs, to see that it works")
    parser.add_argument("--no-jags", dest="jags", action="store_false", help="time pybugs alone")
    options = parse_with_cases(parser, cases)
    if options.jags and not shutil.which("Rscript"):
        parser.error("Rscript is not on the path: install JAGS, R and rjags, or give --no-jags")
    return options


def figure(value: float) -> str:
    """Three significant figures, or a dash for what was not measured."""
    if not math.isfinite(value):
        return "-"
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


class Report:
    """A Markdown table, printed a row at a time. A case that fails leaves dashes in it, and sets `status`."""

    def __init__(self, *headings: str) -> None:
        self.status = 0
        self.row(*headings)
        print("|---" + "|--:" * (len(headings) - 1) + "|")

    def row(self, *cells: str | float) -> None:
        print("|", " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells), "|", flush=True)

    def fail(self, case: str, cause: object) -> None:
        print(f"{case}: {cause}", file=sys.stderr)
        self.status = 1

    def attempt(self, case: str, measure: Callable[..., Result], *arguments: Any) -> Result | None:
        try:
            return measure(*arguments)
        except (Failed, BugsError) as error:
            self.fail(case, error)
            return None


class Comparison(Report):
    """A row for each measure: the better of the peer's figures, ours, and how many times better ours is."""

    def __init__(self, peer: str = "JAGS") -> None:
        super().__init__("Measure", peer, "pybugs", "Times better")

    def cost(self, measure: str, theirs: Iterable[float], ours: float) -> None:
        best = least(theirs)
        self.row(measure, best, ours, best / ours)

    def rate(self, measure: str, theirs: Iterable[float], ours: float) -> None:
        best = -least(-x for x in theirs)
        self.row(measure, best, ours, ours / best)


def least(figures: Iterable[float]) -> float:
    """The least of those that were measured."""
    return min((x for x in figures if not math.isnan(x)), default=math.nan)


def model_part(text: str) -> str:
    """A file's text up to its DATA block."""
    return re.split(r"^DATA$", text, flags=re.MULTILINE)[0].rstrip() + "\n"


def monitors_of(text: str) -> list[str]:
    """The nodes on a model's `# monitor:` line."""
    (monitors,) = re.findall(r"^# monitor: (.*)", text, flags=re.MULTILINE)
    return monitors.split(", ")


def vector_text(values: Any) -> str:
    """`c(...)`, with the last index fastest."""
    numbers = np.asarray(values, float).ravel().tolist()
    return f"c({', '.join('NA' if math.isnan(x) else f'{x:.12g}' for x in numbers)})"


def r_dump(values: Values) -> str:
    """Scalars and vectors as JAGS reads them."""
    return "".join(f'"{name}" <- {vector_text(x)}\n' for name, x in values.items())


def bugs_list(values: Values) -> str:
    """`list(...)`, with a line for each name."""

    def text(array: np.ndarray) -> str:
        if array.ndim > 1:
            return f"structure(.Data = {vector_text(array)}, .Dim = {vector_text(array.shape)})"
        return vector_text(array) if array.ndim else vector_text(array)[2:-1]

    return "list(\n" + ",\n".join(f"  {name} = {text(np.asarray(x))}" for name, x in values.items()) + "\n)"

"""Tables, states and CODA files in the layouts of OpenBUGS and WinBUGS, which R's wrappers parse."""

import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from pybugs.graph.wording import listed
from pybugs.results.blocks import blocks
from pybugs.results.criteria import Criterion
from pybugs.results.draws import Draws
from pybugs.results.problems import MOST_NAMED, Problem
from pybugs.results.summary import Summary
from pybugs.runs.ensemble import Floats
from pybugs.runs.samples import ConvergenceWarning, warn_if_not_finite
from pybugs.runs.verdict import find_problems

STATISTICS = ("mean", "sd", "MC error", "val2.5pc", "median", "val97.5pc", "start", "sample")
SUMMARY = ("mean", "sd", "val2.5pc", "median", "val97.5pc", "sample")
RANKS = ("val2.5pc", "median", "val97.5pc")
_WINBUGS_HEADINGS = {"val2.5pc": "2.5%", "val97.5pc": "97.5%"}


def table(title: str, groups: Sequence[Draws], headings: Sequence[str], digits: int, winbugs: bool) -> str:
    parts = [group.summary() for group in groups]
    columns = {heading: np.concatenate([part.column(heading) for part in parts]) for heading in headings}
    top, _, rows = Summary([name for part in parts for name in part], columns).to_log(digits).partition("\n")
    if winbugs:
        top = "\t".join(["", "node", *(_WINBUGS_HEADINGS.get(heading, heading) for heading in headings)])
    return f"{title}\n{top}\n{rows}"


def dic_table(dic: Criterion, digits: int, winbugs: bool) -> str:
    """Models are compared by differences of a few units, so a large DIC keeps a decimal place."""
    largest = max((abs(x) for column in dic.columns.values() for x in column if math.isfinite(x)), default=0)
    digits = max(digits, len(f"{largest:.0f}") + 1)
    if not winbugs:
        return f"Deviance information\n{dic.to_log(digits)}"
    legend = "Dbar is the posterior mean of the deviance, and Dhat the deviance at the posterior means"
    return f"DIC\n{legend}\n{dic.to_log(digits, ('Dbar', 'Dhat', 'pD', 'DIC'))}"


def ranks_of(draws: Draws) -> Draws:
    """For each draw, how many of the elements are no larger than each."""
    ranks, count = np.empty(draws.values.shape), len(draws.names)
    for chain in range(draws.chains):
        order = np.argsort(draws.values[:, chain], axis=0)
        ordered = np.take_along_axis(draws.values[:, chain], order, axis=0)
        last_of_tie = np.diff(ordered, axis=0, append=np.nan) != 0
        tops = np.where(last_of_tie, np.arange(1.0, count + 1)[:, None], count)
        np.put_along_axis(ranks[:, chain], order, np.minimum.accumulate(tops[::-1])[::-1], axis=0)
    return Draws(draws.names, ranks, draws.shapes, draws.start, draws.thin)


def joined(groups: Sequence[Draws]) -> Draws:
    """Groups that cover the same iterations, as one."""
    shapes = {name: shape for group in groups for name, shape in group.shapes.items()}
    names = [name for group in groups for name in group.names]
    values = [group.values for group in groups]
    return Draws(names, np.concatenate(values), shapes, groups[0].start, groups[0].thin)


def digits_needed(groups: Sequence[Draws]) -> int:
    """Enough that no node is rounded in steps of more than a tenth of its sd. Four digits would flatten 2020.1."""
    needed = 1.0
    for group in groups:
        for _, block in blocks(group.values):
            with np.errstate(all="ignore"):
                size = np.abs(block.mean(axis=(1, 2)))
                spread = (block - block[:, :1, :1]).std(axis=(1, 2))
                digits = np.floor(np.log10(size + spread)) + 1 - np.floor(np.log10(spread / 10))
            needed = digits[np.isfinite(digits)].max(initial=needed)
    return int(needed)


def warn_of_problems(groups: Sequence[Draws], continuous: set[str], findings: Sequence[Problem]) -> None:
    """One warning of each kind, however many variables have it. `continuous` names nodes that ought to move."""
    by_kind: dict[str, list[Problem]] = {}
    for group in groups:
        warn_if_not_finite(group)
        for problem in find_problems(group, np.flatnonzero([name in continuous for name in group.names])):
            by_kind.setdefault(problem.kind, []).append(problem)
    for finding in findings:
        by_kind.setdefault(finding.kind, [finding])
    for first, *rest in by_kind.values():
        others = [name for problem in rest for name in problem.nodes]
        also = f"\nThe same goes for {listed(others, MOST_NAMED)}." if others else ""
        warnings.warn(f"{first}{also}", ConvergenceWarning, stacklevel=2)


def bugs_list(state: Mapping[str, Floats]) -> str:
    """Starting values at full precision, with numbers in the one form that OpenBUGS also reads."""

    def written(values: Floats) -> str:
        numbers = ", ".join(
            "NA" if math.isnan(x) else np.format_float_scientific(x, trim="0").upper() for x in values.flat
        )
        if values.ndim < 2:
            return f"c({numbers})" if values.ndim else numbers
        return f"structure(.Data = c({numbers}), .Dim = c({', '.join(map(str, values.shape))}))"

    return "list(\n" + ",\n".join(f"{name} = {written(values)}" for name, values in state.items()) + ")\n"

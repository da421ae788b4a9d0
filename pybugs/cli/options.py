"""Options that several commands take."""

import argparse
import os
import re
from collections.abc import Sequence
from typing import Any

import pybugs
from pybugs.errors import UsageError


def count(text: str) -> int:
    """A whole number, also as `1e5`, `100_000` or `100,000`."""
    head, *groups = text.split(",")
    digits = head + "".join(groups) if all(len(group) == 3 for group in groups) else text
    try:
        if digits.lstrip("-").isdecimal():
            return int(digits)
        if float(digits).is_integer():
            return int(float(digits))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def percentage(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 95") from None


def percentages(text: str) -> list[float]:
    return [percentage(part) for part in text.split(",")]


def names(text: str) -> list[str]:
    """Monitors, split at commas outside brackets: `mu,b[1,2],top=max(a,b)` is three."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[(") - (character in "])")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def _override(text: str) -> tuple[str, str]:
    name, equals, kind = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NODE=KIND, as in beta=slice")
    return name.strip(), kind.strip()


def _rows(text: str) -> list[int | str]:
    """Lines, ranges of lines and labels: `4,7-9,Total`."""
    rows: list[int | str] = []
    for part in map(str.strip, text.split(",")):
        lines = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,6}))?", part)
        rows += (range(int(lines[1]), int(lines[2] or lines[1]) + 1) or [0]) if lines else [part]
    return rows


_MARKS = {"point": ".", "comma": ","}
_TABLE_OPTIONS: dict[str, tuple[str, Any, str]] = {
    "header_row": ("N", lambda text: int(text) if text.isdecimal() else text, "the line that holds the headings"),
    "skip_rows": ("ROWS", _rows, "leave out these rows, given by line or label: 4,7-9,Total"),
    "keep_rows": ("ROWS", _rows, "these rows are observations, though they look like totals or gaps"),
    "decimal": ("MARK", lambda text: _MARKS.get(text, text), "point or comma; the other mark separates thousands"),
    "array": ("NAME", str, "the whole file is this one vector or matrix"),
}


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tables", "For one file of data, or with no FILE: for all. Each may be repeated.")
    for name, (value, _, purpose) in _TABLE_OPTIONS.items():
        option = f"--{name.replace('_', '-')}"
        group.add_argument(option, metavar=f"[FILE:]{value}", action="append", default=[], help=purpose)


def with_table_options(options: argparse.Namespace, data: Sequence[str], inits: Sequence[str]) -> tuple[list, list]:
    """The files, with the options for tables that concern each. Starting values get only those that name them."""
    settings: dict[str, dict[str, Any]] = {os.path.realpath(path): {} for path in (*data, *inits)}
    for name, (_, convert, _) in _TABLE_OPTIONS.items():
        for text in getattr(options, name):
            file, _, value = text.rpartition(":") if text[-1:] != ":" else ("", "", text)  # a label may end so
            if file and os.path.realpath(file) not in settings:
                raise UsageError(f"--{name.replace('_', '-')} names {file}, which is not one of the files of values")
            for own in (settings[os.path.realpath(path)] for path in ([file] if file else data)):
                own[name] = own.get(name, []) + convert(value) if convert is _rows else convert(value)

    def described(path: str) -> Any:
        own = settings[os.path.realpath(path)]
        return pybugs.DataFile(path, **own) if own else path

    return list(map(described, data)), list(map(described, inits))


def add_pick(parser: argparse._ActionsContainer) -> None:
    purpose = "use block N, where a document has two models or conflicting data; may be repeated"
    parser.add_argument("--pick", metavar="N", type=count, action="append", default=[], help=purpose)


def add_threads(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--threads", metavar="N", type=count, help="most threads to use (default: one for each core)")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the model, then optionally DATA and INITS blocks")
    group = parser.add_argument_group("the model")
    add = group.add_argument
    add("--data", metavar="FILE", action="append", default=[], help="add to the file's data; may be repeated")
    add(
        "--inits",
        metavar="FILE",
        action="append",
        default=[],
        help="starting values of a chain, or several; may be repeated",
    )
    add("--dialect", choices=("bugs", "jags", "jags3", "nimble"), help="the reading to take where they conflict")
    add("--full-conditionals", action="store_true", help="read the statements of a cycle as full conditionals")
    add_pick(group)
    purpose = "update a variable by slice, metropolis or nuts; may be repeated"
    add("--sampler", metavar="NODE=KIND", type=_override, action="append", default=[], help=purpose)
    _add_table_options(parser)


def add_run_options(parser: argparse.ArgumentParser) -> argparse._ActionsContainer:
    group = parser.add_argument_group("the run", "With no --iter, the run goes on until its results can be trusted.")
    add = group.add_argument
    purpose = "what to record: theta, b[1,2], b[2,], or a named expression, gap=d[2]-d[1]; may be repeated"
    add("--monitor", metavar="NODE", type=names, action="extend", default=[], help=purpose)
    add("--iter", metavar="N", type=count, help="iterations of each chain, after burn-in and before thinning")
    add("--burnin", metavar="N", type=count, help="default: 1000 with --iter, otherwise until the chains agree")
    add("--chains", metavar="N", type=count, help="default: 1 with --iter, otherwise 4; at least one for each inits")
    add("--thin", metavar="N", type=count, default=1, help="store every Nth iteration")
    add("--seed", metavar="N", type=count, help="makes the run repeatable")
    purpose = "sample until the multivariate ESS passes the bound for this precision, such as 0.05"
    add("--until-precise", metavar="EPS", type=float, help=purpose)
    add("--max-iter", metavar="N", type=count, help="the cap on a run that chooses its own length")
    return group


def run_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Model.sample` that these options give, but for the seed."""
    alike = {name: getattr(options, name) for name in ("burnin", "chains", "thin", "monitor", "until_precise")}
    return alike | {"iterations": options.iter, "max_iterations": options.max_iter, "sampler": dict(options.sampler)}


def add_summary_options(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--quantiles", metavar="P,P,...", type=percentages, default=[2.5, 50, 97.5], help="default: 2.5,50,97.5")
    add("--hpd", metavar="LEVEL", type=percentages, help="add the shortest credible set at this level, such as 95")


def load_model(options: argparse.Namespace, seed: int | None = None) -> "pybugs.Model":
    return pybugs.load(
        options.file,
        *with_table_options(options, options.data, options.inits),
        dialect=options.dialect,
        full_conditionals=options.full_conditionals,
        pick=options.pick,
        seed=seed,
    )

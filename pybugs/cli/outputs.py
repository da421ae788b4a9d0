"""What `run` and `resume` print and write, and the checks that are made on it before any sampling."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pybugs.cli import console
from pybugs.cli.options import add_summary_options
from pybugs.cli.tables import FurtherTables, add_table_options
from pybugs.errors import BugsError, UsageError
from pybugs.results import statistics
from pybugs.results.table import Table
from pybugs.runs.settings import PRIOR_DRAWS
from pybugs.system.extras import need
from pybugs.system.writing import check_outputs

if TYPE_CHECKING:
    from pybugs.results.draws import Draws
    from pybugs.runs.samples import Samples

PLOTS = ("overview", "trace", "density", "autocorrelation", "caterpillar", "pairs", "graph", "ranks", "predictive")


def _picture(text: str) -> tuple[str, str]:
    kind, equals, path = text.partition("=")
    if not (equals and kind.isalpha()):
        kind, path = PLOTS[0], text
    if kind not in PLOTS:
        raise argparse.ArgumentTypeError(f"there is no plot called {kind!r}: choose from {', '.join(PLOTS)}")
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        example = f"{path}={path}.png" if path in PLOTS else "trace=trace.png"
        raise argparse.ArgumentTypeError(f"a picture's name must end in .png, .svg or .pdf, as in {example}")
    return kind, path


def add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the results")
    add_summary_options(group)
    add = group.add_argument
    add("--diagnostics", action="store_true", help="add R-hat, and bulk and tail effective sample sizes")
    add("--format", choices=("table", "csv", "json"), default="table", help="CSV and JSON have full precision")
    add("--coda", metavar="STEM", help="write the draws to STEMCODAindex.txt, STEMCODAchain1.txt, ...")
    add("--draws", metavar="FILE", help="write the draws as CSV, with a column for each node")
    add("--predictive", metavar="STEM", help="write posterior predictive draws of the data, as CODA files")
    add("--prior-predictive", metavar="STEM", help="write prior draws of the parameters and data, as CODA files")
    purpose = f"draw a picture: {', '.join(PLOTS)} (default: {PLOTS[0]}); may be repeated"
    add("--plot", metavar="[KIND=]FILE", type=_picture, action="append", default=[], help=purpose)
    add("--report", metavar="FILE", help="write one HTML page with the table, the pictures and the seed")
    add_table_options(parser)


def _formatted(tables: dict[str, Table], form: str) -> str:
    if form == "table":
        return "\n".join(f"{table}\n" for table in tables.values())
    for table in tables.values():
        for note in table.notes:
            console.say(note)
    if form == "csv":
        return "\n".join(table.to_csv() for table in tables.values())
    if len(tables) == 1:
        return tables["summary"].to_json()
    return "{\n" + ",\n".join(f'"{name}": {table.to_json().rstrip()}' for name, table in tables.items()) + "\n}\n"


class Outputs:
    """One output that fails does not cost the others."""

    def __init__(
        self, options: argparse.Namespace, inputs: Sequence[str], save: str | None, shown: Sequence[str] = ()
    ) -> None:
        """`shown` are monitors to take the place of the run's own."""
        self.options, self.inputs, self.save, self.shown, self.failed = options, inputs, save, shown, False
        self.further = FurtherTables(options, shown)
        self.pictures = {kind for kind, _ in options.plot}
        self.need_replicates = options.predictive is not None or "predictive" in self.pictures
        self.need_unknowns = self.further.need_unknowns or self.need_replicates
        if "ranks" in self.pictures and len(options.ranks) != 1:
            raise UsageError("--plot ranks=FILE needs --ranks, given once", advice="For example, add --ranks d.")
        statistics.percentages(options.quantiles, "quantiles")
        statistics.percentages(options.hpd, "the level of an HPD set", level=True)
        self.check_places(chains=1)
        if options.plot or options.report:
            need("matplotlib", "plot")

    def check_places(self, chains: int) -> None:
        options, paths = self.options, []
        for stem, count in ((options.coda, chains), (options.predictive, chains), (options.prior_predictive, 1)):
            if stem is not None:
                from pybugs.results.coda import coda_paths

                paths += coda_paths(stem, count)
        files = (self.save, options.report, options.draws, *(path for _, path in options.plot))
        paths += [path for path in files if path is not None]
        check_outputs(paths, self.inputs)

    def check_model(self, samples: Samples) -> None:
        """Refuse now what the model could not give after the run. It is not built unless something needs it."""
        self.further.check(samples)
        if not self.need_replicates and self.options.prior_predictive is None:
            return
        from pybugs.runs import derived

        if self.need_replicates:
            derived.replicate_nodes(samples.model)
        if self.options.prior_predictive is not None:
            derived.prior_predictive(samples.model, 1, (), 0)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except BugsError as error:
            console.say(error)
            self.failed = True

    def write(self, samples: Samples) -> int:
        """Print the tables and write the files. Returns the exit status."""
        options = self.options
        shown = samples.draws_of(self.shown) if self.shown else samples
        if self.shown:
            samples.warn_of_problems(shown)
        summary = shown.summary(options.quantiles, options.hpd, options.diagnostics)
        summary.notes = (str(samples.precision),) if samples.precision else ()
        tables: dict[str, Table] = {}

        def add_table(name: str, make: Callable[[], Table]) -> None:
            tables[name] = make()

        for name, make in self.further.makers(samples, shown).items():
            self._attempt(partial(add_table, name, make))
        try:
            console.show(_formatted({"summary": summary} | tables, options.format))
        finally:  # a table that cannot be written is no reason to lose the files
            if samples.left_out and not self.shown:
                console.say(samples.left_out)
            self._write_files(samples, shown, tables)
        if self.failed or samples.unsaved:
            return console.BAD_INPUT
        if samples.interrupted:
            return console.INTERRUPTED
        return console.NOT_CONVERGED if samples.chose_length and samples.problems else console.DONE

    def _draw(self, samples: Samples, shown: Draws, tables: dict[str, Any], kind: str, path: str) -> None:
        if kind in ("graph", "predictive"):
            samples.plot(kind, path=path)
        elif kind != "ranks":
            hpd = self.options.hpd
            shown.plot(kind, path=path, **({"level": hpd[0], "interval": "hpd"} if hpd else {}))
        elif kind in tables:
            tables[kind].plot(path)

    def _write_files(self, samples: Samples, shown: Draws, tables: dict[str, Table]) -> None:
        options = self.options
        if options.coda is not None:
            self._attempt(lambda: shown.write_coda(options.coda))
        if options.draws is not None:
            self._attempt(lambda: shown.write_csv(options.draws))
        if options.predictive is not None:
            self._attempt(lambda: samples.predictive().write_coda(options.predictive))
        if (stem := options.prior_predictive) is not None:
            from pybugs.runs.derived import prior_predictive

            self._attempt(lambda: prior_predictive(samples.model, PRIOR_DRAWS, (), samples.seed).write_coda(stem))
        for kind, path in options.plot:
            self._attempt(partial(self._draw, samples, shown, tables, kind, path))
        if options.report is not None:
            page = partial(samples.report, options.report, list(tables.values()), options.quantiles, options.hpd)
            self._attempt(lambda: page(predictive="predictive" in self.pictures, draws=shown))

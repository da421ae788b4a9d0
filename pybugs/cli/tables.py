"""The tables that `run` and `resume` can print after the summary."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from pybugs.cli.options import names
from pybugs.errors import UsageError
from pybugs.read.formulas import name_of
from pybugs.results.names import variable_of

if TYPE_CHECKING:
    from pybugs.results.draws import Draws
    from pybugs.results.table import Table
    from pybugs.runs.samples import Samples

# Each is a switch, and the method of Samples that gives its table.
SWITCHES = {
    "dic": "the deviance information criterion",
    "penalties": "DIC as OpenBUGS, R2jags (pV) and rjags (pD, popt) each define it",
    "leverage": "each observation's deviance and leverage",
    "waic": "the widely applicable information criterion",
    "loo": "leave-one-out cross-validation, by importance sampling",
    "evidence": "the log marginal likelihood, for Bayes factors",
    "sensitivity": "which priors drive which results",
    "updates": "the acceptance rate and divergences of each update",
}
GROUPED = ("waic", "loo")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("further tables").add_argument
    purpose = "rank probabilities, mean ranks and SUCRA of a vector, or of a list of nodes; may be repeated"
    add("--ranks", metavar="NODE", type=names, action="append", default=[], help=purpose)
    add("--best", choices=("lowest", "highest"), help="the value that has rank 1 (default: lowest)")
    for name, purpose in SWITCHES.items():
        add(f"--{name}", action="store_true", help=purpose)
    add("--by", metavar="GROUP", help="WAIC and LOO for whole groups: a variable of the data, or a loop's counter")


class FurtherTables:
    def __init__(self, options: argparse.Namespace, shown: Sequence[str]) -> None:
        self.switches, self.shown = [name for name in SWITCHES if getattr(options, name)], shown
        self.by, self.best = options.by, options.best or "lowest"
        self.need_unknowns = any(name not in ("evidence", "updates") for name in self.switches)
        self.ranked: list[list[str]] = options.ranks
        if options.best and not options.ranks:
            raise UsageError("--best needs --ranks", advice="For example, add --ranks d.")
        if self.by is not None and not set(GROUPED) & set(self.switches):
            raise UsageError("--by needs --waic or --loo")

    def _newly_named(self, texts: Sequence[str]) -> bool:
        """What `resume --monitor` names is not among the run's own draws."""
        return bool({variable_of(text) for text in texts} & {name_of(text) for text in self.shown})

    def check(self, samples: Samples) -> None:
        if not (self.switches or self.ranked or self.shown):
            return
        from pybugs.results.ranks import check_ranked
        from pybugs.runs import derived, groups, questions

        model = samples.model
        if self.shown:
            questions.check(model.posterior, samples, self.shown)
        for texts in self.ranked:
            if not self._newly_named(texts):
                check_ranked(len(questions.check(model.posterior, samples, texts).names), self.best)
        for name in self.switches:
            if name in ("evidence", "sensitivity"):
                import_module(f"pybugs.runs.{name}").check(model.posterior)
            elif name != "updates":
                derived.observations(model, name.upper() if name in ("dic", *GROUPED) else f"--{name}")
        if {"dic", "leverage"} & set(self.switches):
            model.posterior.plug_in()
        if self.by is not None:
            groups.groups_of(model, self.by, "--by")

    def makers(self, samples: Samples, shown: Draws) -> dict[str, Callable[[], Table]]:
        """Under the names that the tables have in JSON."""
        makers: dict[str, Callable[[], Table]] = {}
        for number, texts in enumerate(self.ranked, 1):
            source = shown if self._newly_named(texts) else samples
            makers[f"ranks{number}" if number > 1 else "ranks"] = partial(source.ranks, texts, self.best)
        for name in self.switches:
            arguments = [self.by] if name in GROUPED else [self.shown] if name == "sensitivity" else []
            makers[name] = partial(getattr(samples, name), *arguments)
        return makers

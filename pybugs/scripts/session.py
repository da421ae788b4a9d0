"""What each command does. The methods are the actions that `commands.py` names, and return text for the log."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pybugs.errors import UsageError, warn
from pybugs.read import merge, parse_model
from pybugs.read.document import Role
from pybugs.read.sources import Reader, names_of
from pybugs.read.syntax import Inputs, Program, Values
from pybugs.results.draws import Draws
from pybugs.results.summary import Summary
from pybugs.runs.built import BuiltModel
from pybugs.runs.steering import SteeredRun
from pybugs.scripts import reports
from pybugs.scripts.commands import NO_WINDOWS
from pybugs.scripts.fit import Fit
from pybugs.scripts.folders import with_ending
from pybugs.scripts.record import Chosen, Selection
from pybugs.scripts.steps import IMAGE_ENDING, PICTURES
from pybugs.system.writing import write_files
from pybugs.version import __version__

USUAL_SEED, USUAL_DIGITS, MOST_DIGITS = 1, 4, 17


class Skipped(Exception):
    """A command that has nothing to do here. The text is the reason."""


class Session:
    """`winbugs` is true while the command in hand is one of WinBUGS's. A `seed` overrides the script's own."""

    def __init__(self, seed: int | None, threads: int | None, full_conditionals: bool) -> None:
        self.forced_seed = seed
        self.threads = threads
        self.full_conditionals = full_conditionals
        self.seed = USUAL_SEED if seed is None else seed
        self.log = [f"pybugs version {__version__}\n"]
        self.winbugs = False
        self.digits, self.thin, self.selection = USUAL_DIGITS, 1, Selection()
        self._program: Program | None = None
        self._data: Values = {}
        self._reader = Reader()
        self._fit: Fit | None = None
        self._next_chain = 1
        self._dic_refused = False
        self._examined: set[tuple[Any, ...]] = set()

    def _too_soon(self, missing: str, openbugs: str, winbugs: str) -> UsageError:
        return UsageError(f"no model has been {missing}", advice=f"Put {winbugs if self.winbugs else openbugs} first.")

    @property
    def program(self) -> Program:
        if self._program is None:
            raise self._too_soon("checked", "modelCheck", "check")
        return self._program

    @property
    def fit(self) -> Fit:
        if self._fit is None:
            raise self._too_soon("compiled", "modelCompile", "compile")
        return self._fit

    @property
    def run(self) -> SteeredRun:
        return self.fit.run

    def _take(self, fit: Fit | None) -> None:
        self._fit = fit
        self._next_chain = 1
        self._dic_refused = False
        self._examined = set()

    def _values(self, file: str, role: Role) -> Values:
        return self._reader.usable(self._reader.values(with_ending(file), role))

    def check(self, file: str) -> str:
        self._take(None)
        self._program, self._data = parse_model(with_ending(file), "bugs"), {}
        self._reader = Reader(names_of(self._program))
        return "model is syntactically correct"

    def data(self, file: str) -> str:
        if self.program and self._fit:
            raise UsageError("data cannot be loaded once the model is compiled", advice="Check the model again first.")
        self._data = merge([self._data, self._values(file, "data")])
        return "data loaded"

    def compile(self, chains: int = 1) -> str:
        self._reader.check_observed(self.program, self._data)
        model = BuiltModel(Inputs(self.program, self._data), self.full_conditionals, seed=self.seed)
        self._take(Fit(SteeredRun(model, chains, self.seed, self.threads)))
        return "model compiled"

    def inits(self, file: str, chain: int | None = None) -> str:
        chain = chain or self._next_chain
        complete = self.run.load_inits(chain, self._values(file, "inits"))
        self._next_chain = chain % self.run.chains + 1
        return "initial values loaded" + ("" if complete else " but chain contain uninitialized variables")

    def generate_inits(self, option: str = "") -> str:
        self.run.started()
        return "initial values generated, model initialized"

    def set_seed(self, seed: int) -> None:
        if self.forced_seed is None:
            self.seed = seed
            if self._fit:
                self._fit.run.set_seed(seed)

    def show_seed(self) -> str:
        return f"the seed is {self.seed}"

    def thin_updates(self, thin: int) -> None:
        self.thin = thin

    def update(self, updates: int, thin: int | None = None, refresh: int = 0, option: str = "") -> str:
        """As in the dialog box that the command fills in, a thin stays until another is given."""
        self.thin, began = thin or self.thin, time.perf_counter()
        self.fit.update(updates, self.thin)
        return f"{updates} updates took {time.perf_counter() - began:.0f} s"

    def set_precision(self, digits: int) -> None:
        self.digits = min(digits, MOST_DIGITS)

    def set(self, tool: str, node: str) -> str:
        self.fit.record.set(tool, self.run.elements(node) if tool == "ranks" else self.fit.worth_monitoring(node))
        return "monitor set"

    def _chosen(self, tool: str, node: str) -> Chosen:
        return self.fit.record.monitored([tool]) if node == "*" else self.run.elements(node)

    def clear(self, tool: str, node: str) -> str:
        self.fit.record.clear(tool, self._chosen(tool, node))
        return "monitor cleared"

    def select(self, field: str, **given: int) -> None:
        setattr(self.selection, field, *given.values())

    def _draws(self, tool: str, node: str, selection: Selection) -> list[Draws]:
        groups = self.fit.record.draws(tool, self._chosen(tool, node), selection)
        if not groups:
            cause = f"no {tool} monitor has draws" + ("" if node == "*" else f" of {node}")
            advice = "Set the monitor, and then update."
            if selection != Selection():
                advice += f" The last iteration is {self.run.iteration}: check the first and last selected."
            raise UsageError(cause, advice=advice)
        keys = [(group.names, group.start, group.thin, group.values.shape) for group in groups]
        if not self._examined.issuperset(keys):
            self._examined.update(keys)
            reports.warn_of_problems(groups, self.run.continuous, self.run.findings)
        return groups

    def _table(self, title: str, groups: list[Draws], headings: Sequence[str]) -> str:
        return reports.table(title, groups, headings, self.digits, self.winbugs)

    def statistics(self, node: str) -> str:
        return self._table("Node statistics", self._draws("samples", node, self.selection), reports.STATISTICS)

    def summary(self, node: str) -> str:
        return self._table("Summary statistics", self._draws("summary", node, Selection()), reports.SUMMARY)

    def means(self, node: str) -> str:
        return self._table("Summary means", self._draws("summary", node, Selection()), ["mean"])

    def ranks(self, node: str) -> str:
        groups = []
        for name in self._chosen("ranks", node):
            latest = max(group.start for group in self._draws("ranks", name, Selection()))
            groups.append(reports.ranks_of(reports.joined(self._draws("ranks", name, Selection(beg=latest)))))
        return self._table("Rank statistics", groups or self._draws("ranks", node, Selection()), reports.RANKS)

    def coda(self, node: str, stem: str | None = None) -> str:
        from pybugs.results.coda import write_coda

        if stem is None:
            raise Skipped(f"{NO_WINDOWS}: give a stem for the files as the second argument")
        groups = self._draws("samples", node, self.selection)
        digits = max(self.digits, reports.digits_needed(groups))
        write_coda(groups, stem, "winbugs" if self.winbugs else "openbugs", digits)
        return "CODA files written"

    def plot(self, kind: str, node: str, picture: str | None = None) -> str:
        if picture is None:
            raise Skipped(f"{NO_WINDOWS}: for a picture, give a {' or '.join(PICTURES)} file as the second argument")
        latest = max(group.start for group in self._draws("samples", node, self.selection))
        reports.joined(self._draws("samples", node, replace(self.selection, beg=latest))).plot(kind, path=picture)
        return "picture written"

    def set_dic(self) -> str:
        """R's wrappers ask for DIC by default, and fall back on another estimate where the log has none."""
        run = self.run
        try:
            run.set_dic()
        except UsageError as refusal:
            self._dic_refused = True
            warn(refusal.cause, refusal.place)
            return "DIC is not available for this model"
        return "deviance set"

    def clear_dic(self) -> str:
        self.run.clear_dic()
        return "deviance cleared"

    def dic(self) -> str:
        if self._dic_refused:
            return "DIC is not available for this model"
        dic = self.run.dic()
        for note in dic.notes:
            warn(note)
        return reports.dic_table(dic, self.digits, self.winbugs)

    def save_state(self, stem: str | None = None) -> str:
        lists = [reports.bugs_list(state) for state in self.run.states()]
        if stem is None:
            return "".join(lists)
        write_files({f"{stem}{chain}.txt": [text.encode()] for chain, text in enumerate(lists, 1)})
        return "chains written out"

    def externalize(self, output: str) -> str:
        self.fit.save(output)
        return "model externalized"

    def internalize(self, file: str) -> str:
        self._take(Fit.load(with_ending(file, [IMAGE_ENDING]), self.threads))
        self._program = self.run.model.inputs.program
        self._data = self.run.model.inputs.data
        self._reader = Reader(names_of(self._program))
        return "model internalized"

    def save_log(self, output: str) -> None:
        write_files({output: [text.encode(errors="backslashreplace") for text in self.log]})

    def show_updates(self, node: str = "") -> str:
        from pybugs.runs.description import describe

        return describe(self.run.started())

    def show_values(self, node: str) -> str:
        names, values = self.run.current_values(node)
        return Summary(names, {f"chain{chain}": row for chain, row in enumerate(values, 1)}).to_log(self.digits)

    def show_folder(self, folder: str) -> str:
        return folder

    def skip(self, reason: str, **ignored: Any) -> None:
        raise Skipped(reason)

    def _already_done(self, **ignored: Any) -> None:
        """Working out the script's steps has done all that these need."""

    set_folder = include = quit = _already_done

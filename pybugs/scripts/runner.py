"""Carries out a script's steps in order, and decides what goes on after a fault or Ctrl-C."""

import contextlib
from collections.abc import Callable, Iterable
from itertools import takewhile

from pybugs.errors import BugsError, Source, warn, without_repeated_warnings
from pybugs.scripts.protection import Protection
from pybugs.scripts.session import Session, Skipped
from pybugs.scripts.steps import Step, at, steps_of

# These change nothing that later steps rely on, so one that fails need not cost the others.
REPORTS = frozenset(
    ("statistics", "summary", "means", "ranks", "coda", "plot", "dic", "save_state", "externalize", "save_log")
)
NEW_MODEL = frozenset(("check", "compile", "internalize"))


class Runner:
    """`show` is given each addition to the log, and `say` each note and each error that does not end the script."""

    def __init__(self, session: Session, show: Callable[[str], None], say: Callable[[object], None]) -> None:
        self.session, self.show, self.say = session, show, say
        self.errors: list[BugsError] = []
        self.interrupted = False
        self._noted: set[str] = set()
        self._logs: list[str] = []

    def _log(self, text: str | None) -> None:
        if text:
            self.session.log.append(text if text.endswith("\n") else f"{text}\n")
            self.show(self.session.log[-1])

    def _fail(self, error: BugsError) -> None:
        self.errors.append(error)
        self.session.log.append(f"{error}\n")
        self.say(error)

    def _take(self, step: Step) -> None:
        command, call = step.command, step.call
        self.session.winbugs = command.winbugs
        if command.winbugs:
            self._log(call.written)
        try:
            with at(call.place):
                self._log(getattr(self.session, command.action)(**step.arguments))
        except Skipped as reason:
            if command.name not in self._noted:
                self._noted.add(command.name)
                self.say(f"{call.place}: note: {command.name} is skipped, since {reason}")
        except BugsError as error:
            if command.action not in REPORTS:
                raise
            self._fail(error)

    def _check_nodes(self, coming: Iterable[Step]) -> None:
        """A misspelt monitor should not wait until after the burn-in."""
        for step in takewhile(lambda step: step.command.action not in NEW_MODEL, coming):
            node, action = step.arguments.get("node"), step.command.action
            if node is not None and action != "skip" and (node != "*" or action == "set"):
                with at(step.call.place):
                    self.session.run.elements(node)

    def _finish_early(self, rest: Iterable[Step]) -> None:
        self.interrupted = True
        warn(f"interrupted at iteration {self.session.run.iteration:,}, which is where the results end")
        for step in takewhile(lambda step: step.command.action not in NEW_MODEL | {"clear"}, rest):
            if step.command.action in REPORTS | {"select", "set_precision"}:
                self._take(step)

    def _take_all(self, steps: list[Step], protection: Protection) -> None:
        for index, step in enumerate(steps):
            rest = map(steps.__getitem__, range(index + 1, len(steps)))
            try:
                self._take(step)
            except KeyboardInterrupt:
                if step.command.action != "update" or not any(self.session.fit.record.pieces.values()):
                    raise
                self._finish_early(rest)
                return
            if step.command.action == "internalize":
                protection.check(index + 1, self.session.run.chains)
            if step.command.action in ("compile", "internalize"):
                self._check_nodes(rest)

    def run(self, source: Source, home: str, anywhere: bool = False) -> None:
        """`home` is the script's folder. With `anywhere`, it may replace files outside that and the working one."""
        self.show(self.session.log[0])
        try:
            steps = steps_of(source, home)
            protection = Protection(steps, home, anywhere)
            protection.check()
            self._logs = [step.arguments["output"] for step in steps if step.command.action == "save_log"]
            with without_repeated_warnings():
                self._take_all(steps, protection)
        except BugsError as error:
            self._fail(error)

    def save_logs(self) -> None:
        """Write the script's logs although it failed."""
        for path in dict.fromkeys(self._logs):
            with contextlib.suppress(BugsError):
                self.session.save_log(path)

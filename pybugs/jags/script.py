"""Carries out a JAGS script. Callers read the log to follow a run, so its key phrases are those of JAGS."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from pybugs.errors import BugsError, Source, UsageError, warn
from pybugs.jags import seeds
from pybugs.jags.chains import Chains, data_of
from pybugs.jags.files import dump, write_monitors, write_texts
from pybugs.jags.monitors import AnyMonitor, new_monitor
from pybugs.jags.syntax import Command, parse_script
from pybugs.limits import MAX_NESTING, MAX_SCRIPT_COMMANDS
from pybugs.model import Model, load
from pybugs.read import parse_model, read_values
from pybugs.read.files import read_source
from pybugs.read.syntax import Values
from pybugs.runs.settings import MOST_CHAINS, whole

_OPTIONS = {
    "compile": ("nchains",),
    "parameters": ("chain",),
    "inits": ("chain",),
    "adapt": ("by",),
    "update": ("by",),
    "monitor": ("thin", "type"),
    "coda": ("stem",),
    "set": ("type",),
    "list": ("type",),
}
_COMMANDS = "model, data, compile, parameters, initialize, adapt, update, monitor, coda, samplers, run, cd and exit"


def _count(name: str, text: str, least: int, most: int = 10**15) -> int:
    try:
        return whole(name, float(text), least, most)
    except ValueError:
        raise UsageError(f"{name} must be a whole number, not {text}") from None


class Session:
    """Paths are taken from the working folder, which `cd` changes."""

    def __init__(self, log: Callable[[str], None], threads: int | None = None) -> None:
        self._log, self._threads = log, threads
        self._data: Values = {}
        self._read: list[str] = []  # files that must not be written over
        self._seed: int | None = None
        self._commands, self._ended = 0, False
        self._clear_model()

    def _clear_model(self) -> None:
        self._source: Source | None = None
        self._model: Model | None = None
        self._chains: Chains | None = None
        self._inits: list[Values] = []
        self._seeds: list[dict[str, Any]] = []
        self._monitors: dict[tuple[str, str], AnyMonitor] = {}

    def run(self, source: Source, depth: int = 0) -> None:
        """The first error ends the script, as in JAGS."""
        self._read.append(os.path.abspath(source.name))
        for command in parse_script(source):
            if self._ended:
                return
            try:
                self._commands += 1
                if self._commands > MAX_SCRIPT_COMMANDS or depth > MAX_NESTING:
                    raise UsageError(f"scripts are limited to {MAX_SCRIPT_COMMANDS:,} commands, {MAX_NESTING} deep")
                if strays := command.options.keys() - set(_OPTIONS.get(command.words[0], ())):
                    raise UsageError(f"{command.words[0]} has no option {min(strays)}")
                self._carry_out(command, depth)
            except BugsError as error:
                error.place = error.place or command.place
                raise

    def _carry_out(self, command: Command, depth: int) -> None:
        options = command.options
        match command.words:
            case ("model", "in", path):
                self._clear_model()
                parse_model(source := self._input(path), "jags")
                self._source = source
            case ("model", "clear"):
                self._log("Deleting model")
                self._clear_model()
            case ("data", "in", path):
                self._log(f"Reading data file {path}")
                self._data |= read_values(self._input(path))
            case ("data", "clear"):
                self._data = {}
            case ("data", "to", path):
                write_texts({path: dump(data_of(self._compiled()))}, self._read)
            case ("compile",):
                self._compile(_count("nchains", options.get("nchains", "1"), 1, MOST_CHAINS))
            case ("parameters" | "inits", "in", path):
                self._load_inits(path, options.get("chain"))
            case ("parameters" | "inits", "to", path):
                state = self._started().states()[self._chain(options.get("chain", "1"))]
                write_texts({path: dump(state)}, self._read)
            case ("initialize",):
                self._log("Initializing model")
                self._started()
            case ("adapt", count):
                self._log(f"Adapting {count}")
                self._started().adapt(_count("the number of iterations", count, 0))
                self._log("Adaptation successful")
            case ("update", count):
                self._log(f"Updating {count}")
                self._started().update(_count("the number of iterations", count, 0), list(self._monitors.values()))
            case ("monitor", "clear", node):
                self._monitors.pop(("".join(node.split()), options.get("type", "trace")), None)
            case ("monitor", "set", node) | ("monitor", node):
                self._monitor(node, options.get("type", "trace"), _count("thin", options.get("thin", "1"), 1))
            case ("coda", node):
                self._coda("".join(node.split()), options.get("stem", "CODA"))
            case ("samplers", "to", path):
                rows = enumerate(self._started().samplers(), 1)
                write_texts({path: "".join(f"{k}\t{how}\t{nodes}\n" for k, (how, nodes) in rows)}, self._read)
            case ("set", "seed", seed):
                self._seed = _count("the seed", seed, 0)
            case ("load" | "unload", _) | ("set", "factory", _, "on" | "off") | ("list", "modules" | "factories"):
                pass  # pybugs has all of its distributions at hand, and chooses its own samplers
            case ("run", path):
                self.run(read_source(path), depth + 1)
            case ("cd", path):
                self._change_folder(path)
            case ("pwd",):
                self._log(os.getcwd())
            case ("dir",):
                self._log("\n".join(sorted(os.listdir())))
            case ("exit",):
                self._ended = True
            case _:
                raise UsageError("syntax error: this is not a command of JAGS", advice=f"They include {_COMMANDS}.")

    def _input(self, path: str) -> Source:
        self._read.append(os.path.abspath(path))
        return read_source(path)

    def _change_folder(self, path: str) -> None:
        try:
            os.chdir(os.path.expanduser(path))
        except OSError as error:
            raise UsageError(f"cannot go to {path}: {error.strerror}") from None

    def _compile(self, chains: int) -> None:
        if self._source is None:
            raise UsageError("there is no model to compile", advice='First give: model in "FILE".')
        self._log("Compiling model graph")
        self._model = load(self._source, self._data, dialect="jags", seed=self._seed)
        self._inits, self._seeds = [{} for _ in range(chains)], [{} for _ in range(chains)]
        self._chains, self._monitors = None, {}

    def _compiled(self) -> Model:
        if self._model is None:
            raise UsageError("the model has not been compiled", advice="First give: compile.")
        return self._model

    def _chain(self, number: str) -> int:
        return _count("the chain", number, 1, len(self._inits)) - 1

    def _load_inits(self, path: str, chain: str | None) -> None:
        """With no chain named, they are for all."""
        if self._chains:
            raise UsageError("starting values must come before initialize")
        self._compiled()
        source = read_source(path)
        values = read_values(source, "inits")
        for index in [self._chain(chain)] if chain else range(len(self._inits)):
            self._inits[index] |= values
            self._seeds[index] |= seeds.entries_in(source.text)

    def _started(self) -> Chains:
        if self._chains is None:
            # Processes that share a script's `set seed` may still give each chain a seed of its own.
            own = [] if self._seed is None else [{".RNG.seed": self._seed}]
            self._chains = Chains(self._compiled(), self._inits, seeds.seed_from(self._seeds + own), self._threads)
        return self._chains

    def _monitor(self, node: str, kind: str, thin: int) -> None:
        chains = self._started()
        try:
            monitor = new_monitor(chains.steered, node, kind, chains.iteration + 1, thin)
        except UsageError as fault:
            warn(f"{node} cannot be monitored: {fault.cause}", advice=fault.advice)
        else:
            self._monitors.setdefault((monitor.text, kind), monitor)

    def _coda(self, node: str, stem: str) -> None:
        chosen = [monitor for monitor in self._monitors.values() if node in ("*", monitor.text) and monitor.count]
        if not chosen:
            self._log("There are no monitors" if node == "*" else f"There are no draws of {node}")
            return
        write_monitors(chosen, stem, self._read)
        self._started().warn_of_problems(chosen)

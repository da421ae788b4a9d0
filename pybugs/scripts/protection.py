"""Which files a script may write: none that it reads, and unless the user allows it, none that exists elsewhere."""

import os
from collections.abc import Hashable, Iterator, Sequence

from pybugs.results.coda import coda_paths
from pybugs.runs.settings import MOST_CHAINS
from pybugs.scripts.folders import with_ending
from pybugs.scripts.steps import IMAGE_ENDING, Step, at
from pybugs.system.writing import CannotWrite, check_outputs, identity, real_path

STANDARD_INPUT_NAME = "<script>"


def _written_by(step: Step, chains: int) -> list[str]:
    arguments = step.arguments
    if "stem" not in arguments:
        return [path for name in ("output", "picture") if (path := arguments.get(name))]
    if step.command.action == "save_state":
        return [f"{arguments['stem']}{chain + 1}.txt" for chain in range(chains)]
    return coda_paths(arguments["stem"], chains, "winbugs" if step.command.winbugs else "openbugs")


def _read_by(step: Step) -> list[Hashable]:
    """A file that is not there yet may come to have any of the endings."""
    if (path := step.arguments.get("file")) is None:
        return []
    endings = [IMAGE_ENDING] if step.command.action == "internalize" else [".txt", ".odc"]
    found = with_ending(path, endings)
    return [identity(name) for name in ([found] if os.path.isfile(found) else [path, *(path + x for x in endings)])]


class Protection:
    """`home` is the script's folder. With `anywhere`, the user allows files outside it to be replaced."""

    def __init__(self, steps: Sequence[Step], home: str, anywhere: bool) -> None:
        self._folders = None if anywhere else [real_path(home or os.curdir), real_path(os.curdir)]
        self._scripts = {identity(name) for name in {step.call.place.source.name for step in steps}}
        if steps[0].call.place.source.name == STANDARD_INPUT_NAME:
            self._scripts.add(identity(0))  # as in pybugs script - < script.txt
        self._steps = steps
        # For each file, the first step that reads it in each way.
        self._readers: dict[Hashable, dict[str, int]] = {}
        for index, step in enumerate(steps):
            for file in _read_by(step):
                self._readers.setdefault(file, {}).setdefault(step.command.action, index)
        self._first_written: dict[Hashable, int] = {}
        self._passed: set[tuple[str, str]] = set()

    def _outputs(self, first: int, chains: int) -> Iterator[tuple[int, Step, str]]:
        for index, step in enumerate(self._steps[first:], first):
            action = step.command.action
            if action == "internalize" and first:
                return
            if action in ("compile", "internalize"):
                chains = min(step.arguments.get("chains", 1), MOST_CHAINS)
            for path in _written_by(step, chains):
                if (action, path) not in self._passed:
                    self._passed.add((action, path))
                    yield index, step, path

    def _is_input(self, file: Hashable, action: str, index: int) -> bool:
        """A script may update the image that it restored, and may save states in order to load them."""
        readers = dict(self._readers.get(file, {}))
        if action == "externalize":
            readers.pop("internalize", None)
        if action == "save_state" and self._first_written.setdefault(file, index) < readers.get("inits", -1):
            del readers["inits"]
        return bool(readers) or file in self._scripts

    def _check(self, index: int, action: str, path: str) -> None:
        if self._is_input(identity(path), action, index):
            raise CannotWrite(f"cannot write {path}: it is read by this run", advice="Choose another name.")
        exists = os.path.isfile(path)
        if exists and self._folders and not any(map(real_path(path).is_relative_to, self._folders)):
            cause = f"{path} exists, and is outside both the script's folder and the working folder"
            raise CannotWrite(cause, advice="To let the script replace it, add --replace-outside.")
        check_outputs([path])
        if exists and action == "externalize":
            with open(path, "rb") as file:
                head = file.read(4096)
            if head and b"\0" not in head:
                raise CannotWrite(f"cannot write {path}: it is a text file, not an image", advice="Rename one.")

    def check(self, first: int = 0, chains: int = 1) -> None:
        """Refuse faulty outputs. How many chains an image has, and so their files, is known once it is restored."""
        for index, step, path in self._outputs(first, chains):
            with at(step.call.place):
                self._check(index, step.command.action, path)

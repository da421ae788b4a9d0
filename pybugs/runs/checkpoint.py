"""Checkpoints: a run, with its model and data, in one NumPy .npz archive that holds no pickle.

`draws`, and the `names`, `shapes`, `start` and `thin` of `header`, keep their meaning in every format, so that any
release can open the draws. The chains' states are good only for an engine with the same signature.
"""

from __future__ import annotations

import dataclasses
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from pybugs.errors import ReadError, Source, UsageError, collecting_warnings, warn
from pybugs.limits import MAX_NODES
from pybugs.planning.plan import Choice
from pybugs.planning.styles import STYLES
from pybugs.read.document import Document
from pybugs.read.syntax import Datum, Dialect, Program, Values
from pybugs.results.names import Directory
from pybugs.runs.built import BuiltModel
from pybugs.runs.definitions import Definitions
from pybugs.runs.derived import unknown_values
from pybugs.runs.essentials import model_text, used_values
from pybugs.runs.memory import NoRoom, allocate
from pybugs.runs.run import Run
from pybugs.runs.seal import seal_of
from pybugs.runs.settings import Settings, whole
from pybugs.system import FilePath
from pybugs.system.writing import replacing
from pybugs.version import FAULTS, FAULTY_RELEASE, __version__

FORMAT = 1
MOST_STORED_CHOICES, MOST_STORED_REPEATS = 100, 10_000
# The attributes of a run that say where it is in its plan, each with the value for a file that lacks it.
COURSE: dict[str, Any] = {
    "before": 0,
    "goal": 0,
    "burnt": False,
    "choosing": False,
    "chose_length": False,
    "plain": False,
    "auditions": 0,
    "searches": 0,
    "unweighed": [],
    "findings": [],
    "begun_by": "",
}
# Draws are large, and are checked before any kernel sees them.
_UNSEALED = ("draws", "unknowns", "seal")
Arrays = dict[str, NDArray[Any]]


def _filed(folder: str, groups: Sequence[Mapping[str, NDArray[Any]]]) -> Arrays:
    return {f"{folder}/{index}/{name}": array for index, group in enumerate(groups) for name, array in group.items()}


def _seal(arrays: Arrays) -> bytes:
    return seal_of({name: array for name, array in arrays.items() if name not in _UNSEALED})


def contents(run: Run, more: Mapping[str, Arrays] | None = None) -> Arrays:
    """`more` holds a caller's own groups of arrays, which `Checkpoint.group` gives back."""
    model, program = run.model, run.model.inputs.program
    data, *inits = used_values(run)
    header = {
        "format": FORMAT,
        "pybugs": __version__,
        "names": run.monitors.names,
        "shapes": run.monitors.shapes,
        "start": run.before + run.thin,
        "thin": run.thin,
        "settings": dataclasses.asdict(run.settings),
        "source": {"name": model.source.name, "text": model_text(program)},
        "dialect": program.dialect,
        "definitions": model.definitions.digest,
        "full_conditionals": model.full_conditionals,
        "pick": [],
        "data_seed": model.seed,
        "inits": len(inits),
        "signature": run.sampler.signature,
        "choices": run.sampler.choices,
        "continuous": run.continuous.tolist(),
        "left_out": run.monitors.left_out,
        "sweeps": run.sweeps,
        "course": {name: getattr(run, name) for name in COURSE},
    }
    arrays: Arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "draws": run.values}
    arrays["unknowns"] = run.buffer[len(run.monitors.names) :, :, : run.draws]
    for folder, groups in (("data", [data]), ("inits", inits)):
        arrays |= _filed(folder, [{name: datum.values for name, datum in group.items()} for group in groups])
    for folder, group in (more or {}).items():
        arrays |= _filed(folder, [group])
    if run.burnt:
        arrays |= _filed("state", run.ensemble.states()) | _filed("position", unknown_values(run))
        arrays |= _filed("origin", run.origin or [])
    return arrays | {"seal": np.frombuffer(_seal(arrays), np.uint8)}


def write(arrays: Mapping[str, Any], path: FilePath) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)


def damaged(name: str) -> ReadError:
    advice = "Give a file that was written by pybugs run --save."
    return ReadError(f"{name} is not a pybugs checkpoint, or is damaged", advice=advice)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever goes wrong in taking a file apart, in zipfile, NumPy, JSON or the checks here, is the file's fault."""
    try:
        yield
    except (NoRoom, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise ReadError(f"cannot open {name}: {error.strerror}") from None
        raise damaged(name) from None


def require(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError


def stored_header(path: FilePath) -> bytes:
    """Without reading the draws."""
    name = os.path.expanduser(path)
    with reading(name), open(name, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return archive["header"].tobytes()


class Checkpoint:
    """A checkpoint in memory, with its parts seen to fit together. Its draws need nothing else.

    Its model is built as a `model_class` when it is needed, unless `model` has been set to one that is known to be
    the same. `definitions` may be set to those that building it needs.
    """

    def __init__(self, name: str, arrays: Arrays, model_class: type[BuiltModel]) -> None:
        self.name, self.arrays = name, arrays
        self.model_class = model_class
        self.model: BuiltModel | None = None
        self.definitions: Definitions | None = None
        with reading(name):
            self.header = json.loads(arrays["header"].tobytes())
            self._read_draws()
            self._read_remarks()
            self.later_format = self.header["format"] > FORMAT
            if not self.later_format:
                self._read_model()
                self._read_run()

    @classmethod
    def open(cls, path: FilePath, model_class: type[BuiltModel] = BuiltModel) -> Self:
        name = os.path.expanduser(path)
        with reading(name), open(name, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            assert archive.zip
            size = sum(member.file_size for member in archive.zip.infolist())
            allocate(size // 8, 1, 1, "It can only be opened whole.")
            arrays = {member: np.asarray(archive[member]) for member in archive.files}
        return cls(name, arrays, model_class)

    @classmethod
    def of(cls, run: Run) -> Self:
        """A checkpoint for a copy or pickle, which takes the user's own definitions along if they can travel."""
        stored = cls("this copy", contents(run), type(run.model))
        with suppress(UsageError):  # the draws do not need them
            if run.model.definitions.packed:
                stored.definitions = run.model.definitions
        return stored

    def __reduce__(self) -> tuple[Any, ...]:
        return Checkpoint, (self.name, self.arrays, self.model_class), {"definitions": self.definitions}

    def warn_if_from_faulty_release(self) -> None:
        if self.course["begun_by"] == FAULTY_RELEASE:
            warn(f"{self.name} was begun by {FAULTS}: to be safe, run it anew from its model and data")

    def _read_draws(self) -> None:
        header, self.values = self.header, self.arrays["draws"]
        self.names = list(header["names"])
        self.start = whole("start", header["start"], 1)
        self.thin = whole("thin", header["thin"], 1)
        self.shapes = {name: tuple(whole("size", x, 0) for x in shape) for name, shape in header["shapes"].items()}
        require(self.values.dtype == np.float64, self.values.ndim == 3, len(self.values) == len(self.names) > 0)
        require(self.values.shape[1], *(math.prod(shape) <= MAX_NODES for shape in self.shapes.values()))
        directory = Directory(self.names, self.shapes)
        require(len(directory.rows(directory.variables)) == len(self.names))

    def _read_remarks(self) -> None:
        """These only add remarks to the table, so a later format may drop them."""
        header, settings = self.header, self.header.get("settings", {})
        self.course = {name: header.get("course", {}).get(name, usual) for name, usual in COURSE.items()}
        self.course["begun_by"] = self.course["begun_by"] or str(header.get("pybugs", ""))
        require(*(type(self.course[name]) is type(usual) for name, usual in COURSE.items()))
        self.seed = whole("seed", settings.get("seed", 0), 0, None)
        self.until_precise = settings.get("until_precise")
        self.left_out = {name: whole("size", size, 0) for name, size in header.get("left_out", {}).items()}
        rows = [whole("row", row, 0, len(self.names) - 1) for row in header.get("continuous", ())]
        self.continuous = np.array(rows, np.intp)
        self.sweeps = whole("sweeps", header.get("sweeps", 0), 0)
        self.chose_length = self.course["chose_length"]
        self.findings = self.course["findings"]
        for kind, nodes, cause, advice in (*self.findings, *self.course["unweighed"]):
            require(*(isinstance(text, str) for text in (kind, *nodes, cause, advice)))
        self.finished = not self.course["choosing"] and whole("goal", self.course["goal"], 0) <= self.sweeps
        require(self.until_precise is None or 0 < self.until_precise < 1)

    def _read_model(self) -> None:
        header = self.header
        self.source = Source(**header["source"])
        self.dialect = header["dialect"]
        require(isinstance(self.source.name, str), isinstance(self.source.text, str))
        require(self.dialect in get_args(Dialect))
        self.pick = tuple(whole("pick", number, 1) for number in header["pick"])
        self.full_conditionals = bool(header["full_conditionals"])
        self.data_seed = whole("seed", header["data_seed"], 0, None)
        self.data = self._values("data", 0)
        self.inits = tuple(self._values("inits", k) for k in range(whole("inits", header["inits"], 0, 100_000)))

    def _read_run(self) -> None:
        self.settings = settings = Settings(**self.header["settings"] | {"seed": self.seed})
        choices = (Choice(*choice) for choice in self.header.get("choices", ()))
        self.choices = [
            Choice(whole("component", number, 0), style, whole("repeats", repeats, 1, MOST_STORED_REPEATS))
            for number, style, repeats in choices
            if style in STYLES
        ]
        require(len(self.choices) <= MOST_STORED_CHOICES)
        self.signature = self.header["signature"]
        self.unknowns = self.arrays["unknowns"]
        self.positions = [self._values("position", index) for index in range(settings.chains)]
        require(isinstance(settings.monitor, list), *(isinstance(kind, str) for kind in settings.sampler.values()))
        require(self.values.shape[1:] == self.unknowns.shape[1:] == (settings.chains, self.sweeps // self.thin))
        require(self.unknowns.dtype == np.float64, self.start == self.course["before"] + self.thin)
        require(self.course["before"] >= (settings.burnin or 0) if self.course["burnt"] else not self.sweeps)
        require(self.course["before"] >= 0)

    @cached_property
    def _groups(self) -> dict[str, Arrays]:
        groups: dict[str, Arrays] = {}
        for key, array in self.arrays.items():
            match key.split("/", 2):
                case [folder, index, name]:
                    groups.setdefault(f"{folder}/{index}", {})[name] = array
        return groups

    def group(self, folder: str, index: int) -> Arrays:
        return self._groups.get(f"{folder}/{index}", {})

    def states(self, folder: str) -> list[Arrays]:
        """For each chain, or for none. Only sealed ones may be given to kernels."""
        return [state for index in range(self.settings.chains) if (state := self.group(folder, index))]

    def _values(self, folder: str, index: int) -> Values:
        arrays = self.group(folder, index)
        require(*(array.dtype == np.float64 for array in arrays.values()))
        return {name: Datum(np.asarray(array, order="C")) for name, array in arrays.items()}

    def program(self) -> Program:
        """In the dialect that it was run with. The first files of this format held the whole document."""
        with collecting_warnings():
            return Document(self.source, self.dialect, self.pick).program

    @cached_property
    def sealed(self) -> bool:
        """Whether this user's pybugs wrote the model and the chains' states just as they are."""
        return "seal" in self.arrays and self.arrays["seal"].tobytes() == _seal(self.arrays)

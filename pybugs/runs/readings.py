"""Works out which dialect a text is in, where that changes the model. docs/migrating.md states the rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pybugs.errors import BugsError, BugsWarning, ModelError, announce, collecting_warnings
from pybugs.graph.clues import NAMES, Clues, weigh
from pybugs.graph.dag import Dag
from pybugs.graph.forks import Fork, forks_in, that_matter
from pybugs.graph.wording import and_others
from pybugs.posterior import Posterior
from pybugs.read.model import read_as
from pybugs.read.syntax import Dialect, Inputs, Program
from pybugs.starts.starting import Starter

Built = tuple[Dag, Posterior]
Builder = Callable[[Program], Built]

# For each dialect, the others from the nearest to the farthest.
_FALLBACKS: dict[Dialect, tuple[Dialect, ...]] = {
    "bugs": ("jags3", "jags"),
    "jags": ("jags3", "bugs"),
    "jags3": ("jags", "bugs"),
    "nimble": ("jags", "jags3", "bugs"),
}


class ReadingNote(BugsWarning):
    """Says which of a text's readings was taken, and why."""


class AmbiguityError(ModelError):
    """A text has two valid readings, and nothing shows which is meant."""


class _Attempt(NamedTuple):
    built: Built | None
    error: BugsError | None
    warnings: list[BugsWarning]

    def taken(self) -> Built:
        for warning in self.warnings:
            announce(warning, stacklevel=4)
        if self.built is None:
            raise self.error or AssertionError
        return self.built


def _attempt(build: Builder, program: Program, dialect: Dialect) -> _Attempt:
    with collecting_warnings() as warnings:
        try:
            return _Attempt(build(read_as(program, dialect)), None, warnings)
        except BugsError as error:
            if isinstance(error.__context__, MemoryError):  # which says nothing about the reading
                raise
            return _Attempt(None, error, warnings)


def _can_start(built: Built, inputs: Inputs) -> bool:
    """Whether any state is possible. This adds to the graph, so a model that is to be sampled must be built again."""
    with collecting_warnings():
        try:
            Starter(built[1]).start(inputs.inits[0] if inputs.inits else None, np.random.SeedSequence(0))
        except BugsError:
            return False
    return True


def _jags_refuses(built: Built) -> bool:
    """JAGS takes I(,) only with fixed arguments, and has no nodes that bound each other."""
    dag, posterior = built
    if dag.program.dialect not in ("jags", "jags3"):
        return False
    return any(plate.bounds == "I" for plate in dag.plates) or any(part.ordered for part in posterior.stated)


def _distinct(dialects: tuple[Dialect, ...], forks: list[Fork]) -> list[Dialect]:
    """One dialect for each reading: the first, but JAGS rather than JAGS 3."""
    readings: dict[tuple[str, ...], Dialect] = {}
    for dialect in dialects:
        reading = tuple(fork.meanings[dialect] for fork in forks)
        if readings.setdefault(reading, dialect) == "jags3" and dialect == "jags" and dialects[0] != "jags3":
            readings[reading] = dialect
    return list(readings.values())


def _between(forks: list[Fork], dialects: list[Dialect]) -> list[Fork]:
    return [fork for fork in forks if len({fork.meanings[dialect] for dialect in dialects}) > 1]


def _options(dialects: list[Dialect]) -> str:
    return f'{" or ".join(f"--dialect {each}" for each in dialects)} (in Python, dialect="{dialects[0]}")'


def _ambiguous(forks: list[Fork], valid: list[Dialect]) -> AmbiguityError:
    forks = _between(forks, valid)
    shown = [forks[0], *_between(forks, valid[1:])[:1], *_between(forks, valid[:2])[:1]]
    lines = [f"Read as {NAMES[each]}, {' and '.join({fork.meanings[each]: None for fork in shown})}." for each in valid]
    cause = f"this has more than one valid reading, and nothing shows which is meant{and_others(len(forks))}"
    return AmbiguityError(cause, forks[0].place, "\n".join([*lines, f"Choose with {_options(valid)}."]))


def _add_advice(error: BugsError, advice: str) -> None:
    error.advice = f"{error.advice}\n{advice}" if error.advice else advice
    error.args = (error.cause, error.place, error.advice)


def _mention_other_faults(attempts: dict[Dialect, _Attempt], forks: list[Fork]) -> None:
    """Where no reading is valid, the fault that the author can see may be that of another than the first."""
    (first, error), *others = ((each, attempt.error) for each, attempt in attempts.items() if attempt.error)
    for dialect, other in others:
        if other.cause != error.cause:
            meaning = _between(forks, [first, dialect])[0].meanings[dialect]
            _add_advice(error, f"Read as {NAMES[dialect]}, where {meaning}, it fails too: {other.cause}.")
            return


def _dialects(first: Dialect, clues: Clues) -> tuple[Dialect, ...]:
    usual = (first, *_FALLBACKS[first])
    return (*usual, "nimble") if clues.nimble and first != "nimble" else usual


def _note_ranges_nimble_refuses(program: Program) -> None:
    """NIMBLE reads the head of a loop as BUGS does, and has no reading of such a range in a subscript."""
    colons = program.notation.colons if program.notation and program.dialect == "nimble" else ()
    if colon := next((colon for colon in colons if colon.setting == "subscript"), None):
        note = (
            f"{colon.place}: {colon.written} is read as {colon.loose}, as in BUGS, because NIMBLE wants brackets here"
        )
        announce(ReadingNote(note), stacklevel=5)


def is_in_doubt(inputs: Inputs) -> bool:
    """Whether the text may have more than one reading, as far as can be told without building it."""
    program = inputs.program
    if not program.notation or program.notation.settled:
        return False
    return bool(forks_in(program, _dialects("bugs", weigh(inputs))))


def worked_out(inputs: Inputs, build: Builder) -> Built:
    """The model under the one reading that is valid, or else under the one that the clues point to."""
    program = inputs.program
    if not program.notation or program.notation.settled:
        _note_ranges_nimble_refuses(program)
        try:
            return build(program)
        except ModelError as error:
            raise with_other_reading(error, inputs, build) from None
    clues = weigh(inputs)
    dialects = _dialects(clues.dialect or "bugs", clues)
    if not (forks := forks_in(program, dialects)):
        return build(read_as(program, dialects[0]))
    first = _attempt(build, program, dialects[0])
    if first.built:
        forks = that_matter(forks, first.built[0], clues.nimble)
    readings = _distinct(dialects, forks)
    attempts = {readings[0]: first} | {each: _attempt(build, program, each) for each in readings[1:]}
    built = {each: attempt.built for each, attempt in attempts.items() if attempt.built}
    if not built:
        _mention_other_faults(attempts, forks)
    if len(readings) == 1 or not built:
        return first.taken()
    valid = list(built)
    if len(valid) > 1:
        valid = [each for each in valid if not _jags_refuses(built[each])] or valid
    if probed := len(valid) > 1:
        valid = [each for each in valid if _can_start(built[each], inputs)] or valid
    if len(valid) > 1 and not clues.dialect:
        raise _ambiguous(forks, valid)
    chosen = valid[0]
    reason = clues.reason if len(valid) > 1 else "no other reading gives a valid model with these data"
    forks = _between(forks, valid if len(valid) > 1 else readings)
    note = f"{forks[0].place}: read as {NAMES[chosen]}, where {forks[0].meanings[chosen]}{and_others(len(forks))}"
    announce(ReadingNote(f"{note}, because {reason}"), stacklevel=4)
    if not probed:
        return attempts[chosen].taken()
    del first, attempts, built
    return build(read_as(program, chosen))


def with_other_reading(error: ModelError, inputs: Inputs, build: Builder) -> ModelError:
    """The error, with a word on any other dialect in which the model runs."""
    program = inputs.program
    if isinstance(error.__context__, MemoryError):
        return error
    dialects = _dialects(program.dialect, weigh(inputs))
    forks = forks_in(program, dialects)
    for dialect in _distinct(dialects, forks)[1:]:
        if (built := _attempt(build, program, dialect).built) and _can_start(built, inputs):
            meaning = _between(forks, [program.dialect, dialect])[0].meanings[dialect]
            alike = [each for each in NAMES if each in dialects and not _between(forks, [each, dialect])]
            _add_advice(
                error, f"The model runs when read as {NAMES[alike[0]]}, where {meaning}: use {_options(alike)}."
            )
            break
    return error

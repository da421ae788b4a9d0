"""The one family of exceptions for bad input, and the places in a file that they point at."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

WIDEST_EXCERPT = 160


@dataclass(frozen=True)
class Source:
    """A text as the user wrote it, under the name that messages call it by."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Place:
    """A position in a source. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line, or the part of a long one around this place, over a caret."""
        lines = self.source.text.split("\n", self.line)
        text = lines[self.line - 1].rstrip().replace("\t", " ") if self.line <= len(lines) else ""
        skipped = max(0, self.column - WIDEST_EXCERPT // 2) if len(text) > WIDEST_EXCERPT else 0
        shown = "".join(c if c.isprintable() else " " for c in text[skipped : skipped + WIDEST_EXCERPT])
        return f"    {shown}\n    {' ' * (self.column - 1 - skipped)}^"


def _compose(cause: str, place: Place | None, advice: str | None) -> str:
    lines = [f"{place}: {cause}", place.excerpt()] if place else [cause]
    return "\n".join([*lines, advice] if advice else lines)


class BugsError(Exception):
    """Input that pybugs cannot use. The text gives the place, the cause and what to try."""

    def __init__(self, cause: str, place: Place | None = None, advice: str | None = None) -> None:
        super().__init__(cause, place, advice)
        self.cause, self.place, self.advice = cause, place, advice

    def __str__(self) -> str:
        return _compose(self.cause, self.place, self.advice)


class ReadError(BugsError):
    """A file cannot be opened or parsed."""


class ModelError(BugsError):
    """The model, its data and its starting values do not fit together."""


class UsageError(BugsError):
    """An option or argument makes no sense."""


class BugsWarning(UserWarning):
    """Something that is probably a slip, but leaves the result well defined."""

    cause: str | None = None
    place: Place | None = None


_collected: ContextVar[list[BugsWarning]] = ContextVar("collected")
_first_places: ContextVar[dict[str, Place]] = ContextVar("first_places")


@contextmanager
def collecting_warnings() -> Iterator[list[BugsWarning]]:
    """This thread's warnings go to a list. `warnings.catch_warnings` would take those of other threads too."""
    token = _collected.set([])
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)


@contextmanager
def without_repeated_warnings() -> Iterator[None]:
    """A warning about one file is not given again for it, nor for another, such as the next chain's inits."""
    token = _first_places.set({})
    try:
        yield
    finally:
        _first_places.reset(token)


def _is_repeated(warning: BugsWarning) -> bool:
    first_places = _first_places.get(None)
    if first_places is None or not warning.cause or not warning.place:
        return False
    first = first_places.get(warning.cause)
    if first is None:
        first_places[warning.cause] = warning.place
        return False
    return first == warning.place or first.source.name != warning.place.source.name


def announce(warning: BugsWarning, stacklevel: int) -> None:
    if (collected := _collected.get(None)) is not None:
        collected.append(warning)
    elif not _is_repeated(warning):
        warnings.warn(warning, stacklevel=stacklevel + 1)


def warn(cause: str, place: Place | None = None, advice: str | None = None) -> None:
    warning = BugsWarning(_compose(cause, place, advice))
    warning.cause, warning.place = cause, place
    announce(warning, stacklevel=3)

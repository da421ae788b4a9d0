"""How much more memory this process may have. Linux kills one that takes too much, so large work asks first."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

from pybugs.errors import ModelError, Place
from pybugs.system import cgroups

ALWAYS_FITS = 64e6
# The least that building takes for an element of a model, and for the work that is still to come on a node of a graph.
BYTES_PER_ELEMENT = 48
BYTES_PER_NODE = 32


class Room(NamedTuple):
    """The bytes that are free under the tightest limit, and how the user can have more."""

    free: float
    remedy: str


class Shortage(MemoryError):
    """Work that was not begun, because it would not fit."""

    def __init__(self, needed: float, free: float) -> None:
        super().__init__(needed, free)

    def __str__(self) -> str:
        needed, free = self.args
        return f"at least {size(needed)} more memory, and only {size(free)} is free"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def room() -> Room:
    import psutil

    rooms = [
        Room(psutil.virtual_memory().available, "close other programs, or use a machine with more memory"),
        Room(cgroups.free_bytes(), "ask for more memory for this job or container"),
    ]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken, flag in ((psutil.RLIMIT_AS, used.vms, "-v"), (psutil.RLIMIT_DATA, used.data, "-d")):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(Room(limit - taken, f"raise the limit on this process's memory (ulimit {flag})"))
    free, remedy = min(rooms)
    return Room(max(0, free), remedy)


def require(needed: float) -> None:
    """Raise Shortage unless this many more bytes are free."""
    if needed > ALWAYS_FITS and needed > (free := room().free):
        raise Shortage(needed, free)


@contextlib.contextmanager
def building(place: Place | None, subject: str = "this model", less: str = "Fit part of the data") -> Iterator[None]:
    """Turns a lack of memory into an error that says what would help."""
    try:
        yield
    except MemoryError as lack:
        need = lack if isinstance(lack, Shortage) else "more memory than this process may have"
        advice = f"{less}. Otherwise, {room().remedy}."
        raise ModelError(f"{subject} is too big to build: it needs {need}", place, advice) from None

"""The progress bar, shown on standard error when that is a terminal."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

QUIET_SECONDS = 0.3
WIDEST_BAR, NARROWEST_BAR = 24, 6


class Forecast(NamedTuple):
    """For a whole run: what it waits for, the seconds left, and the share done."""

    awaited: str
    seconds: float
    fraction: float


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _columns() -> int:
    with contextlib.suppress(OSError, ValueError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


def _with_bar(fraction: float, text: str, room: int) -> str:
    """The bar takes the room that the text leaves."""
    text = f"{fraction:4.0%} {text}"
    width = min(room - len(text) - len("[] "), WIDEST_BAR)
    bar = ("#" * int(width * fraction)).ljust(width, "-")
    return f"[{bar}] {text}" if width >= NARROWEST_BAR else text[:room]


class Progress:
    """One line that is rewritten in place, and wiped at the end. A short run shows nothing."""

    def __init__(self, wanted: bool | None = None) -> None:
        self.wanted = sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted
        self._created = self._stage_began = time.perf_counter()
        self._stage, self._detail, self._width = "", "", 0
        self.outlook: Callable[[float], Forecast | None] | None = None  # it is given the seconds left in the stage

    def begin(self, stage: str, detail: str = "") -> None:
        """The detail gives way to a forecast."""
        self._stage, self._detail, self._stage_began = stage, detail, time.perf_counter()

    def show(self, fraction: float) -> None:
        now = time.perf_counter()
        if not self.wanted or now - self._created < QUIET_SECONDS:
            return
        text = f"{self._stage} {self._detail}".rstrip()
        if fraction > 0:
            seconds = (now - self._stage_began) * (1 - fraction) / fraction
            if forecast := self.outlook and self.outlook(seconds):
                text = f"{self._stage}: {forecast.awaited}, about {_duration(forecast.seconds)} left"
                fraction = forecast.fraction
            else:
                text += f", {_duration(seconds)} left"
        self._write(_with_bar(fraction, text, _columns() - 1))

    def count(self, done: int, total: int | None, things: str, skipped: int = 0) -> None:
        """For a job of many parts, of which `skipped` took no time. A bar needs their total."""
        if total:
            self._stage = f"{done:,} of {total:,} {things}"
            self.show((done - skipped) / max(total - skipped, 1))
        elif self.wanted:
            self._write(f"{done:,} {things}")

    def wipe(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        print(f"\r{line.ljust(self._width)}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)

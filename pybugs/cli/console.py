"""What every command shares: messages and warnings on standard error, and exit statuses."""

import argparse
import atexit
import contextlib
import errno
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from pybugs.errors import BugsError, BugsWarning, UsageError

DONE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED, PIPE_CLOSED, TERMINATED = 0, 2, 3, 130, 141, 143
# What has befallen the command in hand, as exit statuses.
_befallen: set[int] = set()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}", advice=f"See {self.prog} --help.")


def say(text: object) -> None:
    """A line on standard error. Losing it is no reason to lose the results."""
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _reader_has_gone(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (error.errno == errno.EINVAL and not error.filename)  # as on Windows


def show(text: str) -> None:
    """Text on standard output. A reader that has gone, as `head` does, is no reason to stop the work."""
    try:
        if PIPE_CLOSED not in _befallen:
            print(text, end="", flush=True)
    except OSError as error:
        if not _reader_has_gone(error):
            raise
        _befallen.add(PIPE_CLOSED)


@contextlib.contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        # A scheduler may signal both the process and its group, and the second must not cut the saving short.
        if TERMINATED not in _befallen:
            _befallen.add(TERMINATED)
            raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
    text = str(message)
    # A message about a place keeps FILE:LINE:COLUMN: at its head, where editors look for it.
    head, separator, rest = text.partition(": ")
    at_place = head.count(":") >= 2 and head.rpartition(":")[2].isdigit()
    say(f"{head}{separator}warning: {rest}" if at_place else f"warning: {text}")


def _status_of(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        finally:
            show("")
    except SystemExit as ending:  # --help and --version
        return int(ending.code or DONE)
    except KeyboardInterrupt:
        say("pybugs: interrupted")
        return INTERRUPTED
    except BugsError as error:
        say(error)
    except MemoryError:
        from pybugs.system.room import room

        say(f"pybugs: out of memory\nMake the job smaller. Otherwise, {room().remedy}.")
    except OSError as error:
        if _reader_has_gone(error):
            _befallen.add(PIPE_CLOSED)
            return DONE
        say(f"pybugs: {error.filename or 'cannot write the results'}: {error.strerror or error}")
    return BAD_INPUT


def reporting(command: Callable[[], int]) -> int:
    """A command's exit status, with all that the user could cause turned into a message."""
    _befallen.clear()
    with warnings.catch_warnings(), _sigterm_as_ctrl_c():
        warnings.showwarning = _show_warning
        warnings.simplefilter("default", BugsWarning)
        status = _status_of(command)
    if status == INTERRUPTED and TERMINATED in _befallen:
        return TERMINATED
    return PIPE_CLOSED if status == DONE and PIPE_CLOSED in _befallen else status


def prepare_streams() -> None:
    """Files and pipes get UTF-8, a console that lacks a character shows its code, and a closed stream is silent."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        else:
            as_it_is = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if as_it_is else "utf-8", errors="backslashreplace")


def leave(status: int) -> NoReturn:
    """End the process without taking the interpreter apart, which would be a tenth of a short run."""
    if PIPE_CLOSED in _befallen:
        sys.stdout = io.StringIO()  # or Python would try the pipe again
    if threading.active_count() > 1:
        sys.exit(status)
    atexit._run_exitfuncs()
    os._exit(status)

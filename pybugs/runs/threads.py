"""Running one job for each chain on threads, and putting off Ctrl-C until the chains are level."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pybugs.system.interrupts import pending


def in_parallel(job: Callable[[int], None], count: int, threads: int) -> None:
    """Call `job(0)` to `job(count - 1)`. The calling thread is one of the workers."""
    waiting = deque(range(count))
    failures: list[BaseException] = []

    def work() -> None:
        while not failures:
            try:
                index = waiting.popleft()
            except IndexError:
                return
            try:
                job(index)
            except BaseException as failure:
                failures.append(failure)

    others = [threading.Thread(target=work) for _ in range(min(threads, count) - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect at the end of this block, so that a run is never left between two states."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {int(number): handler for number in numbers if callable(handler := signal.getsignal(number))}
    for number in handlers:
        signal.signal(number, lambda number, frame: pending.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        # Also when the block failed: a terminal's Ctrl-C reaches the kernel compiler too, and ends it.
        received = [pending.pop(0) for _ in range(len(pending) if handlers else 0)]
        for number in dict.fromkeys(received):
            handlers[number](number, None)

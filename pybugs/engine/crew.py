"""Helper threads, which share the strands of a tape with the chain that runs it.

A strand writes only to places of its own, so the result is the same whoever runs it. Threads wait on the
interpreter's own locks, which work alike on every system, need no GIL, and put a waiting thread to sleep.
"""

import ctypes
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from pybugs.engine.instructions import Tape, run
from pybugs.native.jit import (
    Longs,
    Memory,
    Record,
    address_of,
    as_floats,
    as_longs,
    inline,
    invoke,
    jump,
    kernel,
    record,
    routine,
)

MOST_HELPERS = 63
WORTH_WAKING = 4e5  # of cost for each thread, so that the tens of microseconds of waking it are a small part
PATIENCE = 2000  # tries before sleeping, where the wait is likely to be shorter than a sleep
# A helper's desk starts with its locks. FREE is open while no chain has hired it, CALLED tells it to start, and DONE
# says that it has finished. A job lies on the desk of the first helper hired for it, where TURN guards NEXT.
FREE, CALLED, DONE, TURN = range(4)
FIRST_HIRED, HIRED_BEFORE, MEMORY, STRANDS, COUNT, NEXT = range(4, 10)
DESK = 16
STAFF, MOST_HIRED = range(2)

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_close = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))
_open = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_release_lock", ctypes.pythonapi))


class Office(NamedTuple):
    """The first three are the addresses of functions."""

    acquire: int
    release: int
    note: int
    numbers: Longs
    desks: Longs


@kernel
def _note(place: Longs, value: int) -> int:
    """Through `invoke`, this stores a pointer as a number."""
    place[0] = value
    return 0


@inline
def _acquire(office: Office, lock: int, wait: int) -> bool:
    return jump(office.acquire, as_floats(lock), as_longs(wait)) & 1 != 0


@inline
def _release(office: Office, lock: int) -> None:
    jump(office.release, as_floats(lock), as_longs(0))


@routine
def _acquire_soon(office: Office, lock: int) -> None:
    for _ in range(PATIENCE):
        if _acquire(office, lock, 0):
            return
    _acquire(office, lock, 1)


@routine
def _work(office: Office, job: Longs) -> None:
    while True:
        _acquire_soon(office, job[TURN])
        strand = job[NEXT]
        job[NEXT] = strand + 1
        _release(office, job[TURN])
        if strand >= job[COUNT]:
            return
        run(as_floats(job[MEMORY]), as_longs(as_longs(job[STRANDS])[strand]))


@kernel
def _serve(office: Office, desk: Longs) -> int:
    while True:
        _acquire(office, desk[CALLED], 1)
        if desk[FIRST_HIRED] < 0:
            return 0
        _work(office, office.desks + DESK * desk[FIRST_HIRED])
        _release(office, desk[DONE])


@kernel
def _dismiss(office: Office, desk: Longs) -> int:
    _acquire(office, desk[FREE], 1)
    desk[FIRST_HIRED] = -1
    _release(office, desk[CALLED])
    return 0


@kernel
def _share_out(v: Memory, office: Office, wanted: int, count: int, strands: int) -> int:
    first, last, wanted = -1, -1, min(wanted, office.numbers[MOST_HIRED])
    for helper in range(office.numbers[STAFF]):
        desk = office.desks + DESK * helper
        if wanted > 0 and _acquire(office, desk[FREE], 0):
            if first < 0:
                first, desk[STRANDS], desk[COUNT], desk[NEXT] = helper, strands, count, 0
                invoke(office.note, (desk + MEMORY, v))
            desk[FIRST_HIRED], desk[HIRED_BEFORE], last, wanted = first, last, helper, wanted - 1
            _release(office, desk[CALLED])
    if first < 0:
        for strand in range(count):
            run(v, as_longs(as_longs(strands)[strand]))
    else:
        _work(office, office.desks + DESK * first)
    while last >= 0:
        desk = office.desks + DESK * last
        if not _acquire(office, desk[CALLED], 0):  # or else it has yet to wake, and now need not
            _acquire_soon(office, desk[DONE])
        last = desk[HIRED_BEFORE]
        _release(office, desk[FREE])
    return 0


class Crew:
    """It has threads only inside `helping`. Otherwise each chain runs all of its own strands."""

    def __init__(self) -> None:
        self._desks, self._numbers = np.zeros((MOST_HELPERS, DESK), np.int64), np.zeros(2, np.int64)
        self._most_wanted = 0
        self._in_use = threading.Lock()
        acquire, release = (ctypes.cast(function, ctypes.c_void_p).value for function in (_close, _open))
        self._office = Record(
            record(
                Office, acquire=acquire, release=release, note=_note.address, numbers=self._numbers, desks=self._desks
            )
        )

    def sharing(self, strands: Sequence[Tape]) -> Tape:
        """One instruction that runs all the strands, in no set order."""
        if not (strands := [strand for strand in strands if strand.words[0]]):
            return Tape()
        cost = sum(strand.cost for strand in strands)
        wanted = min(int(cost / WORTH_WAKING), len(strands)) - 1
        self._most_wanted = max(self._most_wanted, wanted)
        table = np.array([address_of(strand.words) for strand in strands], np.int64)
        arguments = None, self._office, wanted, len(strands), address_of(table)
        return Tape.calling(_share_out, *arguments, kept=(self, table, *strands), cost=cost)

    def _furnish(self, desk: np.ndarray) -> None:
        for place in (FREE, CALLED, DONE, TURN):
            desk[place] = lock = _new_lock()
            weakref.finalize(self, _free_lock, lock).atexit = False
            if place != TURN:
                _close(lock, 0)

    @contextmanager
    def helping(self, chains: int, threads: int) -> Iterator[None]:
        """While so many chains run, each on a thread, let the rest of these threads help them."""
        with ExitStack() as stack:
            helpers = min(threads - chains, chains * self._most_wanted, MOST_HELPERS)
            if helpers > 0 and self._in_use.acquire(blocking=False):
                stack.callback(self._in_use.release)
                assert _serve.address and _dismiss.address  # loaded here, where a failure can be seen
                for desk in self._desks[:helpers]:
                    if not desk[FREE]:
                        self._furnish(desk)
                    thread = threading.Thread(target=_serve, args=(self._office, desk), daemon=True)
                    thread.start()
                    stack.callback(thread.join)
                    stack.callback(_dismiss, self._office, desk)
                    _open(int(desk[FREE]))
                self._numbers[:] = helpers, -(-helpers // chains)
                stack.callback(self._numbers.fill, 0)
            yield

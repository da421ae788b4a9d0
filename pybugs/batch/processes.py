"""An executor on this machine's cores. Run as a program, this file is one of its workers.

The standard pool would not do: it runs the user's script again in each worker, one death breaks all its workers, and
they outlive a parent that is killed. loky mends only the first. It also adds 0.2 s to a batch (0.66 s for 20 small
fits), cannot start where `sys.executable` is not Python, and runs a `signal.py` that lies in the working folder.
"""

import contextlib
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

from pybugs.system import interpreter

_IN_WORKER = "PYBUGS_BATCH_WORKER"
# What Python's start-up prints comes before this line, and is passed over.
_READY = b"pybugs worker ready\n"
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_WINDOWS_FLAGS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


class WorkerLost(Exception):
    """A worker died while it had work."""


def _send(pipe: Any, message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:  # closes the pipes, and waits
        pass


class Processes(ThreadPoolExecutor):
    """Each thread hands its calls to an idle process, and replaces one that dies. Shutting down ends them at once."""

    def __init__(self, python: str, workers: int) -> None:
        super().__init__(workers)
        self._python = python
        self._ready: set[subprocess.Popen[bytes]] = set()
        self._lock, self._closed = threading.Lock(), False
        self._living: set[subprocess.Popen[bytes]] = set()
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes] | None] = queue.SimpleQueue()
        for _ in range(workers):
            self._idle.put(self._spawn())

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise WorkerLost("the pool is shut down")
            process = subprocess.Popen(
                [self._python, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": interpreter.import_path(), _IN_WORKER: "1"},
                # In a group of its own, a worker does not get the terminal's Ctrl-C.
                start_new_session=True,
                creationflags=_WINDOWS_FLAGS,
            )
            self._living.add(process)
            return process

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        process = self._idle.get()
        try:
            process = process or self._spawn()
            assert process.stdout
            try:
                if process not in self._ready and any(line.endswith(_READY) for line in process.stdout):
                    self._ready.add(process)
                _send(process.stdin, (function, arguments))
                result, error = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                dead, process = process, None
                _end(dead)
                with self._lock:
                    self._living.discard(dead)
                raise WorkerLost(f"exit status {dead.returncode}") from None
        finally:
            self._idle.put(process)
        if error:
            raise error
        return result

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        return super().submit(self._call, function, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        with self._lock:
            self._closed = True
            for process in self._living:
                process.kill()
        super().shutdown(cancel_futures=True)
        for process in self._living:
            _end(process)


def local_executor(workers: int) -> ThreadPoolExecutor:
    """Processes, or a thread where there is no Python to start, or where a worker would be starting workers."""
    python = None if _IN_WORKER in os.environ else interpreter.executable()
    return Processes(python, workers) if python else ThreadPoolExecutor(1)


def _listen(requests: BinaryIO, waiting: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the parent dies, however it dies, and the worker then ends even in the middle of a fit."""
    try:
        while True:
            waiting.put(pickle.load(requests))
    finally:
        os._exit(1)


def _serve() -> None:
    # The pipes move out of the way of whatever a user's function prints or reads.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    sys.stdout = sys.stderr
    replies.write(_READY)
    replies.flush()
    # A worker has nothing to save, and a run then need not put the signal off at each step.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()
    import pybugs.batch.work  # noqa: F401 - loaded while the first worker tries the model

    gc.freeze()
    gc.enable()
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    while True:
        function, arguments = waiting.get()
        try:
            reply: tuple[Any, Exception | None] = function(*arguments), None
        except Exception as error:
            reply = None, error
        try:
            _send(replies, reply)
        except OSError:
            os._exit(1)


if __name__ == "__main__":
    _serve()

"""The process that an R session starts, and that works for it alone until it closes the connection.

Base R has no two-way pipe, so they talk over a socket on the loopback address. Its port and a password go into a file
in R's private folder. R sends one request at a time, and meanwhile may send NULL, which stands for Ctrl-C.
"""

from __future__ import annotations

import _thread
import contextlib
import io
import os
import queue
import secrets
import signal
import socket
import threading
import traceback
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from pybugs.errors import BugsError, UsageError, collecting_warnings

if TYPE_CHECKING:
    from pybugs.r.requests import Request

PROTOCOL = 1
"""Raise it, here and in the R package, when the two would no longer understand each other."""
PATIENCE_SECONDS, PASSWORD_SECONDS = 120, 5
MOST_SENT_BYTES = 1 << 20
"""R reads a file ten times as fast as a socket, so a larger answer is left in one."""
_WORKERS = ("fits", "rjags")


def _accept(address_file: str) -> socket.socket:
    password = secrets.token_hex(16)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        with open(f"{address_file}.new", "w", encoding="ascii") as file:
            file.write(f"{PROTOCOL}\n{listener.getsockname()[1]}\n{password}\n")
        os.replace(file.name, address_file)
        while True:
            connection, _ = listener.accept()
            connection.settimeout(PASSWORD_SECONDS)
            with contextlib.suppress(OSError), connection.makefile("rb", buffering=0) as stream:
                if secrets.compare_digest(stream.readline(len(password) + 1).strip(), password.encode()):
                    connection.settimeout(None)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return connection
            connection.close()


def _described(condition: BaseException) -> dict[str, Any]:
    """ModelError has the R classes pybugs_model_error and pybugs_error."""
    names = (kind.__name__ for kind in type(condition).__mro__ if kind.__module__.startswith("pybugs"))
    classes = ("".join(f"_{c.lower()}" if c.isupper() else c for c in x.removeprefix("Bugs")) for x in names)
    return {"message": str(condition), "classes": tuple(f"pybugs{name}" for name in classes)}


class _Console(io.TextIOBase):
    """Stands in for standard error, so that notices and the progress bar reach R's console."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def write(self, text: str) -> int:
        if text.strip("\n"):
            self._server.send({"bar" if text.startswith("\r") else "notice": text})
        return len(text)


class Server:
    def __init__(self, connection: socket.socket, parcel: str) -> None:
        self._parcel = parcel
        self._connection, self._out = connection, connection.makefile("wb")
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._sending = threading.Lock()
        self._objects: dict[str, Any] = {}
        self._working = self._cancelled = False

    def send(self, message: dict[str, Any]) -> None:
        from pybugs.r import wire
        from pybugs.runs.threads import uninterrupted

        pieces = wire.encoded(message)
        if sum(memoryview(piece).nbytes for piece in pieces) > MOST_SENT_BYTES:
            with contextlib.suppress(OSError):  # if the disk is full, the socket will do
                with open(self._parcel, "wb") as file:
                    file.writelines(pieces)
                pieces = wire.encoded({"parcel": self._parcel})
        with uninterrupted(), self._sending:
            self._out.writelines(pieces)
            self._out.flush()

    def _listen(self) -> None:
        from pybugs.r import wire

        try:
            stream = self._connection.makefile("rb")
            while True:
                message = wire.read(stream)
                self._cancelled = message is None
                if message is None:
                    _thread.interrupt_main()
                else:
                    self._requests.put(message)
        finally:
            os._exit(0)  # R has gone, and nobody is left to want the work in hand

    def _on_interrupt(self, number: int, frame: object) -> None:
        if self._working and self._cancelled:
            self._working = False
            raise KeyboardInterrupt

    def _carry_out(self, request: Request) -> dict[str, Any]:
        for key in request.strings("dropped"):
            self._objects.pop(key, None)
        home, _, operation = request["operation"].partition(".")
        assert home in _WORKERS
        with contextlib.chdir(request["folder"] or os.getcwd()):
            try:
                self._working = True
                self._on_interrupt(signal.SIGINT, None)  # it may have come before the work began
                value, held, kept = getattr(import_module(f"pybugs.r.{home}"), operation)(request)
            finally:
                self._working = False
        if held is None:
            return {"value": value}
        if self._objects.get(request["key"]) is held:
            request.release()
        self._objects[key := secrets.token_hex(8)] = held
        return {"value": value, "kept": {**kept, "key": key}}

    def _answer(self, request: Request) -> dict[str, Any]:
        from pybugs.r.requests import Gone

        try:
            return self._carry_out(request)
        except Gone:
            return {"gone": True}
        except KeyboardInterrupt:
            return {"interrupted": True}
        except BugsError as error:
            return {"error": _described(error)}
        except MemoryError:
            return {"error": _described(UsageError("pybugs ran out of memory", advice="Make the job smaller."))}
        except Exception:
            return {"error": _described(BugsError(f"pybugs failed. Please report this:\n{traceback.format_exc()}"))}

    def serve(self) -> NoReturn:
        from pybugs.r.requests import Request

        signal.signal(signal.SIGINT, self._on_interrupt)
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            request = Request(self._requests.get(), self._objects)
            with collecting_warnings() as warned, contextlib.redirect_stderr(_Console(self)):  # type: ignore[type-var]
                answer = self._answer(request)
            # Each chain's starting values may earn the same warning.
            self.send(answer | {"warnings": list({str(each): _described(each) for each in warned}.values())})
            del request, answer


def serve(address_file: str) -> NoReturn:
    if hasattr(os, "setsid"):
        with contextlib.suppress(OSError):
            os.setsid()  # the terminal's signals are for R, which passes on those that matter
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Server(_accept(address_file), f"{address_file}.parcel").serve()

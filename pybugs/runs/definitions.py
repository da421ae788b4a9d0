"""Carrying the user's own functions and distributions to workers, and noticing when they change."""

from __future__ import annotations

import hashlib
import io
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pybugs import math as toolkit
from pybugs.errors import UsageError
from pybugs.library.distribution import Distribution, Domain
from pybugs.library.extending import is_own
from pybugs.library.function import Function
from pybugs.library.registry import DISTRIBUTIONS, FUNCTIONS
from pybugs.read.model import levels
from pybugs.read.syntax import Call, Program
from pybugs.system import bytecode

_TABLES: dict[str, dict[str, list[Any]]] = {"function": FUNCTIONS, "distribution": DISTRIBUTIONS}
# These are the same objects on every worker, and some hold machine code, so they travel by name.
_TOOLS = {id(getattr(toolkit, name)): name for name in toolkit.__all__}
_LIBRARIES = {"pybugs", "numpy", "scipy", "pandas", *sys.stdlib_module_names}
# Where decorators, methods and partial functions keep what they call.
_WRAPPED = ("__wrapped__", "__func__", "__self__", "func", "args", "keywords")
_tables_lock = threading.Lock()


def _pack(value: Any) -> bytes:
    import cloudpickle

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            return _TOOLS.get(id(part))

    file = io.BytesIO()
    Packer(file).dump(value)
    return file.getvalue()


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return getattr(toolkit, name)


def _is_users(module: str | None) -> bool:
    return module == "__main__" or (module or "").partition(".")[0] not in _LIBRARIES


def _describe(value: Any, seen: dict[int, tuple[int, Any]]) -> Any:
    """Plain data that change when the value would act differently, and, unlike a pickle, not from run to run.

    Journals are keyed by it, so its form is part of their format.
    """
    if id(value) in _TOOLS or isinstance(value, ModuleType):
        return _TOOLS.get(id(value)) or value.__name__
    if value is None or isinstance(value, int | float | str | bytes):
        return value
    if isinstance(value, list | tuple | dict):
        return [_describe(part, seen) for part in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(part, seen)) for part in value)
    if isinstance(value, CodeType):
        return bytecode.described(value, lambda constant: _describe(constant, seen))
    if id(value) in seen:
        return "again", seen[id(value)][0]
    seen[id(value)] = len(seen), value
    if isinstance(value, FunctionType):
        used = bytecode.values_used(value, _is_users) if _is_users(value.__module__) else bytecode.closed_over(value)
        return _describe([value.__code__, value.__defaults__, value.__kwdefaults__, used], seen)
    if isinstance(value, Distribution):
        return _describe({name: getattr(value, name) for name in vars(type(value)) if name[0] != "_"}, seen)
    if isinstance(value, type) and _is_users(value.__module__):
        return _describe([value.__bases__, dict(vars(value))], seen)
    if isinstance(value, Function | Domain) or (_is_users(type(value).__module__) and hasattr(value, "__dict__")):
        return _describe([type(value), vars(value)], seen)
    if wrapped := [getattr(value, name) for name in _WRAPPED if hasattr(value, name)]:
        return _describe([getattr(value, "__name__", ""), wrapped], seen)
    try:
        return _pack(value)
    except Exception:  # a lock or the like, in a module that travels by name
        return type(value).__name__


def _called_by(program: Program) -> dict[tuple[str, str], list[Any]]:
    """The user's own definitions, by kind and name."""
    called = {node.function for level in levels(program) for node in level if isinstance(node, Call)}
    # pfoo, qfoo and logdensity.foo all need dfoo.
    called |= {f"d{stem}" for name in called for stem in (name[1:], name.removeprefix("logdensity."))}
    return {
        (kind, name): list(table[name])
        for kind, table in _TABLES.items()
        for name in sorted(called)
        if any(map(is_own, table.get(name, ())))
    }


class Definitions:
    """Those that one model calls, as they were when this was made. A pickle of it needs `load` before it is used."""

    def __init__(self, program: Program) -> None:
        self._entries = _called_by(program)

    @cached_property
    def description(self) -> str:
        """Stands for them in a journal's keys."""
        return "".join(repr(_describe(entries, {})) for entries in self._entries.values())

    @property
    def digest(self) -> str:
        return self.description and hashlib.sha256(self.description.encode()).hexdigest()

    @cached_property
    def packed(self) -> dict[tuple[str, str], bytes]:
        packed = {}
        for (kind, name), entries in self._entries.items():
            try:
                packed[kind, name] = _pack(entries)
            except Exception as error:
                advice = "Let it use only numbers, arrays and other functions: no open file, lock or connection."
                raise UsageError(f"your {kind} {name} cannot be sent to workers: {error}", advice=advice) from None
        return packed

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "description": self.description, "_entries": {}}

    def _unpack(self, kind: str, name: str) -> list[Any]:
        try:
            return list(_Unpacker(io.BytesIO(self.packed[kind, name])).load())
        except Exception as error:
            advice = "Define it in the script or notebook itself, or install its module where the workers run."
            raise UsageError(f"your {kind} {name} cannot be loaded by the workers: {error}", advice=advice) from None

    def load(self) -> None:
        with _tables_lock:
            self._entries = self._entries or {key: self._unpack(*key) for key in self.packed}

    def applied(self) -> AbstractContextManager[None]:
        self.load()
        return self.installed() if self._entries else nullcontext()

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Only while a model is built, since another batch on this worker may give the names other meanings."""
        with _tables_lock:
            before = {(kind, name): _TABLES[kind].get(name) for kind, name in self._entries}
            for (kind, name), entries in self._entries.items():
                _TABLES[kind][name] = entries
            try:
                yield
            finally:
                for (kind, name), earlier in before.items():
                    if earlier is None:
                        del _TABLES[kind][name]
                    else:
                        _TABLES[kind][name] = earlier

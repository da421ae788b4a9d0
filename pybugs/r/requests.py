"""One call from R, and its answer.

R refers to a live model or fit by a key. Each change gives the object a new key, and R a new copy of all that is needed
to rebuild it. So an R object whose key is unknown (it was saved, copied to a worker, or left behind by a change to its
twin) is simply rebuilt. Users save such objects, so each `revive` must go on accepting what earlier releases kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from pybugs.r.values import argument
from pybugs.r.wire import Vector


class Gone(Exception):
    """The key is not known here, so R is to have its object rebuilt."""


class Request:
    """`request[name]` is an argument as a Python value, and `raw[name]` is as R sent it."""

    def __init__(self, message: Vector, objects: dict[str, Any]) -> None:
        self.raw: dict[str, Any] = dict(zip(message.attribute("names"), message.items, strict=True))
        self._objects = objects

    def __getitem__(self, name: str) -> Any:
        return argument(self.raw.get(name))

    def strings(self, name: str) -> tuple[str, ...]:
        return tuple(map(str, self.raw[name].items)) if self.raw.get(name) else ()

    def lookup(self, key: str, if_unknown: Exception) -> Any:
        if key not in self._objects:
            raise if_unknown
        return self._objects[key]

    @property
    def held(self) -> Any:
        return self.lookup(self["key"], Gone())

    def release(self) -> Any:
        held = self.held
        del self._objects[self["key"]]
        return held


class Reply(NamedTuple):
    """`held` is an object that has been made or changed, and `kept` is what R stores beside its new key."""

    value: Any
    held: Any = None
    kept: Mapping[str, Any] = {}

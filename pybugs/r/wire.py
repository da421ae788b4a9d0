"""R's objects as bytes, so that R needs only its own `serialize` and `unserialize`.

This is version 2 of the format in "R Internals", section 1.8, in its little-endian form, for vectors and lists alone.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any

import numpy as np

SYMBOL, PAIR, STRING, LOGICAL, INTEGER, REAL, STRINGS, LIST, RAW, NULL, REFERENCE = (
    1,
    2,
    9,
    10,
    13,
    14,
    16,
    19,
    24,
    254,
    255,
)
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
INTEGER_NA, REAL_NA = -(2**31), np.uint64(0x7FF00000000007A2)
_HEADER = b"B\n" + struct.pack("<3i", 2, 0x030500, 0x020300)  # the format, its writer, and the oldest R to read it


@dataclass
class Vector:
    """`items` is a flat array (integers and logicals have INTEGER_NA), a tuple of strings, a list, or bytes."""

    items: Any
    attributes: dict[str, Any] = field(default_factory=dict)
    is_logical: bool = False

    def attribute(self, name: str) -> Any:
        return self.attributes[name].items if name in self.attributes else ()


class _Reader:
    def __init__(self, stream: BufferedIOBase) -> None:
        self.stream = stream
        self.symbols: list[str] = []

    def take(self, size: int) -> bytes:
        if len(taken := self.stream.read(size)) < size:
            raise EOFError
        return taken

    def integer(self) -> int:
        return int.from_bytes(self.take(4), "little", signed=True)

    def string(self) -> str | None:
        _flags, size = self.integer(), self.integer()
        return None if size < 0 else self.take(size).decode(errors="replace")

    def symbol(self) -> str:
        if (flags := self.integer()) & 0xFF == REFERENCE:
            return self.symbols[(flags >> 8) - 1]
        self.symbols.append(self.string() or "")
        return self.symbols[-1]

    def item(self) -> Vector | None:
        flags = self.integer()
        if (kind := flags & 0xFF) == NULL:
            return None
        size = self.integer()
        items: Any
        if kind == REAL:
            items = np.frombuffer(self.take(8 * size), "<f8")
        elif kind in (LOGICAL, INTEGER):
            items = np.frombuffer(self.take(4 * size), "<i4")
        elif kind == STRINGS:
            items = tuple(self.string() for _ in range(size))
        elif kind == LIST:
            items = [self.item() for _ in range(size)]
        elif kind == RAW:
            items = self.take(size)
        else:
            raise ValueError(f"R sent an object of type {kind}")
        vector = Vector(items, is_logical=kind == LOGICAL)
        while flags & HAS_ATTRIBUTES and self.integer() != NULL:
            name = self.symbol()
            vector.attributes[name] = self.item()
        return vector


def read(stream: BufferedIOBase) -> Vector | None:
    """The next object. Raises EOFError when R has gone."""
    reader = _Reader(stream)
    reader.take(len(_HEADER))
    return reader.item()


def _as_vector(value: Any) -> Vector:
    if isinstance(value, Vector):
        inner = _as_vector(value.items)
        return Vector(inner.items, inner.attributes | value.attributes)
    if isinstance(value, Mapping):
        return Vector(list(value.values()), {"names": tuple(value)})
    if isinstance(value, str):
        return Vector((value,))
    if isinstance(value, list | tuple | bytes):
        return Vector(value)
    array = np.asarray(value)
    flat = array.reshape(-1, order="F")
    items = flat if array.dtype.kind in "biuf" else tuple(map(str, flat.tolist()))
    return Vector(items, {"dim": np.array(array.shape)} if array.ndim > 1 else {})


def _string(text: str) -> bytes:
    encoded = text.replace("\0", " ").encode(errors="replace")
    return struct.pack("<2i", STRING | IS_UTF8, len(encoded)) + encoded


def _numbers(array: np.ndarray) -> tuple[int, np.ndarray]:
    if array.dtype.kind == "b":
        return LOGICAL, array.astype("<i4")
    if array.dtype.kind != "f" and (np.abs(array) < -INTEGER_NA).all():
        return INTEGER, array.astype("<i4")
    reals = np.ascontiguousarray(array, "<f8")
    return REAL, np.where(missing, REAL_NA, reals.view("<u8")) if (missing := np.isnan(reals)).any() else reals


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    if value is None:
        yield struct.pack("<i", NULL)
        return
    vector = _as_vector(value)
    items, attributes = vector.items, vector.attributes
    body: Any
    if isinstance(items, np.ndarray):
        kind, numbers = _numbers(items)
        body = [numbers.data]
    elif isinstance(items, tuple):
        kind, body = STRINGS, [b"".join(map(_string, items))]
    elif isinstance(items, list):
        kind, body = LIST, (piece for item in items for piece in _pieces(item))
    else:
        kind, body = RAW, [items]
    flags = kind | (HAS_ATTRIBUTES if attributes else 0) | (IS_OBJECT if "class" in attributes else 0)
    yield struct.pack("<2i", flags, len(items))
    yield from body
    for name, attribute in attributes.items():
        yield struct.pack("<2i", PAIR | HAS_TAG, SYMBOL) + _string(name)
        yield from _pieces(attribute)
    if attributes:
        yield struct.pack("<i", NULL)


def encoded(value: Any) -> list[bytes | memoryview]:
    """A mapping is a named list, a tuple a character vector, NaN is NA, and an array keeps its subscripts."""
    return [_HEADER, *_pieces(value)]

"""Calling kernels from Python. Other folders take from here all that `language.py` has for writing them, too."""

import ctypes
import struct
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pybugs.native.language import (
    JIT_OPTIONS,
    Bytes,
    Definition,
    Floats,
    Ints,
    Longs,
    Memory,
    Own,
    Pointer,
    Result,
    Vector,
    as_floats,
    as_longs,
    bits_of,
    choose,
    float_of,
    floor,
    fma,
    inline,
    invoke,
    jump,
    length,
    local_floats,
    local_ints,
    local_longs,
    reduction,
    routine,
    shift_right,
    wrapping_add,
    wrapping_multiply,
)

__all__ = [
    "JIT_OPTIONS",
    "Bytes",
    "Floats",
    "Ints",
    "Kernel",
    "Longs",
    "Memory",
    "Own",
    "Pointer",
    "Record",
    "Result",
    "Vector",
    "address_of",
    "as_floats",
    "as_longs",
    "bits_of",
    "choose",
    "float_of",
    "floor",
    "fma",
    "inline",
    "invoke",
    "jump",
    "kernel",
    "length",
    "local_floats",
    "local_ints",
    "local_longs",
    "record",
    "reduction",
    "routine",
    "shift_right",
    "to_words",
    "wrapping_add",
    "wrapping_multiply",
]
ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_char_p)


def address_of(array: np.ndarray) -> int:
    try:
        # Several times as quick. NumPy's types make an array a buffer only from Python 3.12.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type, unused-ignore]
    except (TypeError, ValueError):  # empty, read-only or with gaps
        return int(array.__array_interface__["data"][0])


class Record:
    """A NamedTuple of kernel arguments, laid out once as words."""

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        self.kept: list[object] = []
        kinds = type(fields).__annotations__.values()
        self.words = np.array(to_words(list(kinds), list(fields), self.kept), np.int64)
        self.address = address_of(self.words)


def record(kind: Any, **fields: Any) -> Any:
    """A NamedTuple of kernel arguments as Python holds them: arrays for pointers, and offsets for `Own`."""
    return kind(**fields)


def to_words(kinds: list[Any], values: list[Any], kept: list[object]) -> list[int]:
    """Arguments as integers. What they point at is added to `kept`, which must outlive every call."""
    words = []
    for kind, value in zip(kinds, values, strict=True):
        if kind is Memory:
            continue
        if kind is float:
            words.append(struct.unpack("q", struct.pack("d", value))[0])
        elif kind is int or kind is Own:
            words.append(int(value))
        elif issubclass(kind, tuple):
            record = value if isinstance(value, Record) else Record(value)
            kept.append(record)
            words.append(record.address)
        else:
            if value.dtype != kind.dtype or not value.flags.c_contiguous:
                raise TypeError(f"a kernel needs a contiguous {kind.dtype} array, not {value.dtype}")
            kept.append(value)
            words.append(address_of(value))
    return words


class Kernel(Definition):
    """A kernel that Python can call, or put on a tape. It is compiled on first use."""

    @cached_property
    def address(self) -> int:
        from pybugs.native.loading import load

        return load(self)

    @cached_property
    def entry(self) -> Callable[[int | None, bytes], int]:
        return ENTRY(self.address)

    def __call__(self, *arguments: Any) -> int:
        """Run the kernel without the GIL."""
        kept: list[object] = []
        words = to_words(self.kinds, list(arguments), kept)
        memory = None if self.memory_at is None else address_of(arguments[self.memory_at])
        return self.entry(memory, struct.pack(f"{len(words)}q", *words))


def kernel(function: Callable[..., int]) -> Kernel:
    return Kernel(function)

"""Reads R's .rds and .RData files, through the parser of the rdata package.

Its converter is not used, since one function or fitted model in a workspace would stop it.
"""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pybugs.limits import MAX_FILE_BYTES
from pybugs.read.arrays import Group, Unusable, check_size, merge
from pybugs.read.files import check_bytes
from pybugs.read.objects import to_datum
from pybugs.read.syntax import Datum, Values
from pybugs.system.extras import need

_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def _unpacked(content: bytes, name: str) -> bytes:
    while opener := next((opener for magic, opener in _COMPRESSIONS.items() if content.startswith(magic)), None):
        with opener(io.BytesIO(content)) as file:
            content = file.read(MAX_FILE_BYTES + 1)
        check_bytes(len(content), name)
    return content


def _pairs(chain: Any) -> Iterator[tuple[str, Any]]:
    """The names and values in a pairlist: a workspace, or an object's attributes."""
    while chain is not None and chain.info.type.name == "LIST":
        symbol = chain.tag.referenced_object or chain.tag
        yield symbol.value.value.decode(errors="replace"), chain.value[0]
        chain = chain.value[1]


def _strings(vector: Any) -> list[str]:
    return [(each.value or b"").decode(errors="replace") for each in vector.value] if vector else []


def _named(members: Iterator[tuple[str, Any]]) -> Values:
    """R hides names that start with a dot, such as those of its random seeds."""
    kept = ((name, x) for name, x in members if not name.startswith(".") and x.info.type.name != "NILVALUE")
    return merge({name: _datum(name, x)} for name, x in kept)


def _datum(name: str, thing: Any) -> Datum:
    kind, attributes = thing.info.type.name, dict(_pairs(thing.attributes))
    classes = _strings(attributes.get("class"))
    if kind == "VEC" and (not classes or "data.frame" in classes or "list" in classes):
        names = _strings(attributes.get("names")) or [""] * len(thing.value)
        members = _named(zip((x or str(k) for k, x in enumerate(names, 1)), thing.value, strict=True))
        return Group.of(name, members, is_table="data.frame" in classes)
    if kind not in ("LGL", "INT", "REAL") or "integer64" in classes:  # those are integers in the bits of reals
        return Unusable.because(f"{name or 'the object'} holds text or something else that is not numbers", None)
    # A vector of one is R's only kind of single number.
    shape = attributes["dim"].value.astype(int) if "dim" in attributes else () if thing.value.size == 1 else -1
    return to_datum(name, thing.value.reshape(shape, order="F"))


def read_r_file(content: bytes, name: str) -> Values:
    """The objects of a workspace, or the one object of an .rds file under the name ""."""
    parser = need("rdata.parser", "tables")
    made = 0

    def sequence(state: Any) -> tuple[Any, Any]:
        """R stores 5:1 as its length, start and step. rdata 1.1 drops the end of one that descends."""
        nonlocal made
        length, start, step = state.value
        check_size([made := made + length], name, None)
        return replace(state.info), start + step * np.arange(int(length))

    compact = dict(parser.DEFAULT_ALTREP_MAP) | dict.fromkeys((b"compact_intseq", b"compact_realseq"), sequence)
    top = parser.parse_data(_unpacked(content, name), altrep_constructor_dict=compact).object
    return _named(_pairs(top)) if top.info.type.name == "LIST" else {"": _datum("", top)}

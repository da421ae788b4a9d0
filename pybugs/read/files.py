"""Opens the user's files."""

import json
import os
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from pathlib import Path

from pybugs.errors import Place, ReadError, Source, UsageError
from pybugs.limits import MAX_FILE_BYTES
from pybugs.system import FilePath

ODC_SIGNATURE = b"CDOo"
# Bytes that are not UTF-8 arrive as lone surrogates, and stand for the characters that Windows gives them.
_WINDOWS = dict(enumerate(bytes(range(0x80, 0x100)).decode("cp1252", "replace"), 0xDC80))


@dataclass(frozen=True)
class DataFile:
    """A path, with the answers to what its table leaves open. It can stand wherever the path of data can.

    header_row: the line that holds the headings, counted from 1.
    skip_rows: rows to leave out, each given by its line or by the text of a cell, such as "Total".
    keep_rows: rows that are observations, though they look like totals, remarks or gaps.
    decimal: "." or ",". The other mark then separates thousands.
    array: the name of the one vector or matrix that the whole file holds.
    """

    path: FilePath
    _: KW_ONLY
    header_row: int | None = None
    skip_rows: Collection[int | str] = ()
    keep_rows: Collection[int | str] = ()
    decimal: str | None = None
    array: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise UsageError(f"DataFile takes the path of a file, not a {type(self.path).__name__}")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f'the decimal mark is point or comma (in Python, "." or ","), not {self.decimal!r}')
        if not isinstance(self.array, str | None):
            raise UsageError(f"array is a name in the model, not {self.array!r}")
        if self.header_row is not None and not _is_line(self.header_row):
            raise UsageError(f"the header row is a line, counted from 1, not {self.header_row!r}")
        for option in ("skip_rows", "keep_rows"):
            given = getattr(self, option)
            rows = tuple(given) if isinstance(given, Collection) and not isinstance(given, str) else (given,)
            if strays := [row for row in rows if not (_is_line(row) or (isinstance(row, str) and row))]:
                raise UsageError(f"a row is given by its line, counted from 1, or by its label, not {strays[0]!r}")
            object.__setattr__(self, option, frozenset(rows))

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__

    @classmethod
    def of(cls, path: FilePath) -> "DataFile":
        return path if isinstance(path, cls) else cls(path)

    @property
    def ending(self) -> str:
        return os.path.splitext(self)[1].lower()

    @property
    def stem(self) -> str:
        return Path(self).stem

    def option(self, name: str, value: str | int | list[int]) -> str:
        """How to give this file an option, for a message."""
        written = ",".join(map(str, value)) if isinstance(value, list) else {".": "point", ",": "comma"}.get(str(value))
        argument = f"{self}:{written or value}"
        argument = f'"{argument}"' if " " in argument else argument
        return f"--{name.replace('_', '-')} {argument} (in Python, pybugs.DataFile(path, {name}={value!r}))"

    def array_name(self, names: Collection[str] | None, table: Place | None = None) -> str:
        """The name of an array that the file gives without one."""
        if not self.array and names is not None and self.stem not in names:
            advice = "Save the values under the names that the model uses or, if they are all one array such as y,\n"
            advice += f"call the file y{self.ending} or add {self.option('array', 'y')}."
            cause = "this table has no headings" if table else f"{self} does not give names to its values"
            raise ReadError(cause, table, advice)
        return self.array or self.stem


def _is_line(row: object) -> bool:
    return isinstance(row, Integral) and int(row) >= 1


def check_bytes(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ReadError(f"{name} holds more than {MAX_FILE_BYTES // 10**6} MB, which is the limit")


def read_bytes(path: FilePath) -> bytes:
    name = os.fspath(path)
    try:
        with Path(name).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            check_bytes(size, name)
            content = file.read(size or MAX_FILE_BYTES + 1)  # a pipe reports no size
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ReadError(f"cannot open {name[:200]}: {reason}", advice="Check the file's name and folder.") from None
    check_bytes(len(content), name)
    return content


def decode(content: bytes, name: str) -> Source:
    """The text of a file, whether it is plain text or an .odc document."""
    if content.startswith(ODC_SIGNATURE):
        from pybugs.read.odc import odc_text

        return Source(name, odc_text(content, name))
    try:
        text = content.decode(json.detect_encoding(content), "surrogateescape")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise ReadError(f"{name} is not plain text or an .odc document", advice="Save it as plain text.")
    return Source(name, text if text.isascii() else text.translate(_WINDOWS))


def read_source(path: FilePath) -> Source:
    return decode(read_bytes(path), os.fspath(path))

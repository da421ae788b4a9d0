"""Draws as one CSV file, for a spreadsheet."""

import csv
import io
import os
from collections.abc import Iterator

import numpy as np

from pybugs.native.jit import Bytes, Floats, kernel
from pybugs.results.blocks import BLOCK_VALUES
from pybugs.results.decimals import FULL_PRECISION, LF, LONGEST_LINE, _put_integer, powers_of_ten, put_number
from pybugs.results.named import NamedDraws
from pybugs.system.writing import write_files

COMMA = ord(",")


@kernel
def _write_rows(
    out: Bytes, values: Floats, rows: int, nodes: int, chain: int, start: int, thin: int, powers: Floats
) -> int:
    """Returns the number of bytes."""
    at = 0
    for row in range(rows):
        at = _put_integer(out, at, chain, 1)
        out[at] = COMMA
        at = _put_integer(out, at + 1, start + row * thin, 1)
        for node in range(nodes):
            out[at] = COMMA
            at = put_number(out, at + 1, values[row * nodes + node], FULL_PRECISION, powers)
        out[at] = LF
        at += 1
    return at


def _unused(heading: str, draws: NamedDraws) -> str:
    """A model may have a node of its own called `chain`. No node's name starts with a point."""
    return f".{heading}" if heading in draws.names else heading


def _text(draws: NamedDraws) -> Iterator[bytes | memoryview]:
    heading, nodes = io.StringIO(), len(draws.names)
    csv.writer(heading, lineterminator="\n").writerow(
        [_unused("chain", draws), _unused("iteration", draws), *draws.names]
    )
    yield heading.getvalue().encode()
    size = max(BLOCK_VALUES // (nodes + 1), 16)
    out = np.empty(size * (nodes + 1) * LONGEST_LINE, np.uint8)
    for chain in range(draws.chains):
        for first in range(0, draws.length, size):
            rows = np.ascontiguousarray(draws.values[:, chain, first : first + size].T, float)
            start = draws.start + first * draws.thin
            yield out.data[: _write_rows(out, rows, *rows.shape, chain + 1, start, draws.thin, powers_of_ten())]


def write_csv(draws: NamedDraws, path: str | os.PathLike[str]) -> None:
    write_files({os.fspath(path): _text(draws)})

"""CODA files, which R's coda package and the R wrappers of BUGS read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pybugs.errors import UsageError, warn
from pybugs.results.blocks import BLOCK_VALUES, blocks
from pybugs.results.decimals import FULL_PRECISION, LONGEST_LINE, powers_of_ten, write_lines
from pybugs.results.named import NamedDraws
from pybugs.system.writing import write_files


class Form(NamedTuple):
    index_name: str
    chain_name: str
    digits: int
    line_end: str


FORMS = {
    "full": Form("CODAindex", "CODAchain", FULL_PRECISION, "\n"),
    "openbugs": Form("CODAindex", "CODAchain", 4, "\r\n"),
    "jags": Form("index", "chain", FULL_PRECISION, "\n"),
    "winbugs": Form("Index", "", 4, "\r\n"),
}


def coda_paths(stem: str | os.PathLike[str], chains: int, form: str = "full") -> list[str]:
    """The index, and then each chain's file."""
    names = [FORMS[form].index_name, *(f"{FORMS[form].chain_name}{chain + 1}" for chain in range(chains))]
    return [f"{os.fspath(stem)}{name}.txt" for name in names]


def _chain_text(groups: Sequence[NamedDraws], chain: int, form: Form) -> Iterator[memoryview]:
    out = np.empty(BLOCK_VALUES * LONGEST_LINE, np.uint8)
    for draws, block in ((each, block) for each in groups for _, block in blocks(each.values[:, chain : chain + 1])):
        for first in range(0, draws.length, BLOCK_VALUES):
            piece = np.ascontiguousarray(block[:, 0, first : first + BLOCK_VALUES])
            start, crlf = draws.start + first * draws.thin, form.line_end == "\r\n"
            used = write_lines(out, piece, *piece.shape, start, draws.thin, form.digits, crlf, powers_of_ten())
            yield out.data[:used]


def write_coda(
    groups: Sequence[NamedDraws], stem: str | os.PathLike[str], form: str = "full", digits: int | None = None
) -> list[str]:
    """Write the index and a file for each chain, all or none, and return their paths, the index first.

    The forms "openbugs" and "winbugs" have those programs' file names, line ends and 4 significant digits.
    The groups come from the same chains, but may cover different iterations.
    """
    if form not in FORMS:
        raise UsageError(f"the form of CODA files is one of {', '.join(FORMS)}, not {form!r}")
    if digits is not None and digits < 1:
        raise UsageError(f"CODA files need at least 1 significant digit, not {digits}")
    chosen = FORMS[form]._replace(digits=min(digits or FORMS[form].digits, FULL_PRECISION))
    index, *paths, stale = coda_paths(stem, groups[0].chains + 1, form)
    contents: dict[str, Iterable[bytes | memoryview]] = {
        path: _chain_text(groups, chain, chosen) for chain, path in enumerate(paths)
    }
    rows = [(name, draws.length) for draws in groups for name in draws.names]
    contents[index] = (
        f"{name}\t{last - length + 1}\t{last}{chosen.line_end}".encode()
        for (name, length), last in zip(rows, accumulate(length for _, length in rows), strict=True)
    )
    write_files(contents)
    if os.path.exists(stale):
        warn(f"{stale} is left from an earlier run with more chains", advice="Do not read it with the new files.")
    return [index, *paths]

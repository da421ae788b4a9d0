"""sum, mean and inprod over ranges whose lengths differ from lane to lane, without a group for each length."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, concatenate
from pybugs.algebra.graph import spans
from pybugs.errors import ModelError
from pybugs.graph.context import Context
from pybugs.graph.lanes import Integers, Lanes, Uneven
from pybugs.graph.subscripts import slices, subscripts
from pybugs.graph.wording import check_size
from pybugs.read.syntax import Call, Expression, Name, Range

ARGUMENTS = {"sum": 1, "mean": 1, "inprod": 2}
LONGEST_DIRECT = 64  # the mean length above which overlapping ranges share partial sums


def ragged_sum(low: Context, call: Call, lanes: Lanes) -> Expr | None:
    """None if the call is of another kind or is faulty: the general path then takes it, and words any message."""
    if ARGUMENTS.get(call.function) != len(call.arguments):
        return None
    found = [_only_range(argument) for argument in call.arguments]
    ranged = [each for each in found if each is not None]
    if len(ranged) < len(found):
        return None
    try:
        extents = [[np.broadcast_to(a, lanes.count) for a in low.extent(span, lanes)] for _, _, span in ranged]
    except Uneven:
        return None
    counts = extents[0][1]
    if not counts.all() or (counts != extents[-1][1]).any():
        return None
    total = None
    if len(ranged) == 1 and counts.mean() > LONGEST_DIRECT:
        total = _from_blocks(low, ranged[0][0], ranged[0][1], extents[0][0], counts, lanes)
    if total is None:
        check_size(counts.sum(dtype=float), f"this use of {call.function}", call.place)
        inner = lanes.nested(counts, {f"#{k}": spans(first, counts, np.intp) for k, (first, _) in enumerate(extents)})
        try:
            terms = [low.value(_with_counter(name, axis, f"#{k}"), inner) for k, (name, axis, _) in enumerate(ranged)]
        except (ModelError, Uneven):
            return None
        if any(term.ndim > 1 for term in terms):
            return None
        products = terms[0] * terms[1] if len(terms) > 1 else terms[0]
        total = products.sum_by(np.repeat(np.arange(lanes.count), counts), lanes.count)
    return total / counts if call.function == "mean" else total


def _only_range(node: Expression) -> tuple[Name, int, Range] | None:
    if not isinstance(node, Name) or node.subscripts is None or any(part is None for part in node.subscripts):
        return None
    ranges = [(node, axis, part) for axis, part in enumerate(node.subscripts) if isinstance(part, Range)]
    return ranges[0] if len(ranges) == 1 else None


def _with_counter(name: Name, axis: int, counter: str) -> Name:
    parts = list(name.subscripts or ())
    parts[axis] = Name(name.place, counter)
    return replace(name, subscripts=tuple(parts))


def _from_blocks(low: Context, name: Name, axis: int, first: Integers, counts: Integers, lanes: Lanes) -> Expr | None:
    """Each sum from aligned blocks of 1, 2, 4, ... elements, so that all of sum(x[1:t]) take T log T terms."""
    table, stop = low.table(name), first - 1 + counts
    try:
        parts = subscripts(low, _with_counter(name, axis, "#"), table, Lanes(lanes.count, lanes.counters | {"#": stop}))
    except (ModelError, Uneven):
        return None
    if first.min() < 1 or any(isinstance(part, Expr) or part.ndim > 1 for part in parts):
        return None
    cells, row = slices(table, parts, [axis])
    row, start = np.broadcast_to(row, lanes.count), first - 1
    gaps = np.pad(np.cumsum(~table.defined(cells), axis=1), ((0, 0), (1, 0)))
    if counts.sum() < 4 * cells[0].size or (gaps[row, stop] != gaps[row, start]).any():
        return None
    blocks, picks, owners = table.read(cells), [], []
    while (start < stop).any():
        left = np.flatnonzero((start < stop) & (start % 2 == 1))
        right = np.flatnonzero((start < stop) & (stop % 2 == 1))
        picks += [blocks[row[left], start[left]], blocks[row[right], stop[right] - 1]]
        owners += [left, right]
        start, stop = (start + 1) // 2, stop // 2
        blocks = blocks[:, 0:-1:2] + blocks[:, 1::2]
    return concatenate(picks).sum_by(np.concatenate(owners), lanes.count)

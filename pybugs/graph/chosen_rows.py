"""`dcat(p[z, ])` with an unknown z keeps its table whole, and so needs no look-up for each category of each lane."""

from typing import Any

import numpy as np

from pybugs.algebra import Expr
from pybugs.graph.lanes import Lanes
from pybugs.graph.lowering import Lowering
from pybugs.graph.rounding import mended_argument
from pybugs.graph.subscripts import subscripts
from pybugs.library.chosen_rows import ChosenRow
from pybugs.library.discrete import Categorical
from pybugs.library.distribution import WEIGHTS, Distribution
from pybugs.read.syntax import Name, Stochastic

FEWEST_CATEGORIES = 50  # with fewer, the look-ups cost little


def with_chosen_row(
    low: Lowering, statement: Stochastic, distribution: Distribution, lanes: Lanes
) -> tuple[Distribution, tuple[Expr, ...]] | None:
    """None unless one whole unknown picks a long row or column, from a matrix that all lanes share."""
    if type(distribution) is not Categorical or id(statement) in low.as_written or statement.bounds:
        return None
    name = statement.distribution.arguments[0]
    if not isinstance(name, Name) or len(name.subscripts or ()) != 2:
        return None
    table = low.table(name)
    if table.unplaced or max(table.shape, default=0) < FEWEST_CATEGORIES:
        return None
    parts: list[Any] = subscripts(low, name, table, lanes)
    axis = int(isinstance(parts[1], Expr))
    row, columns = parts[axis], parts[1 - axis]
    if not isinstance(row, Expr) or isinstance(columns, Expr) or not row.is_whole():
        return None
    if row.shape[1:] != (1,) or columns.shape[0] > 1 or columns.size < max(FEWEST_CATEGORIES, table.shape[axis]):
        return None
    first, second = np.broadcast_arrays(np.arange(table.shape[axis])[:, None], columns - 1)
    cells = (second, first) if axis else (first, second)
    if not table.defined(cells).all():
        return None
    low.choices.append((name, axis, table.shape[axis], row.relaxed().nodes(low.graph)))
    weights = mended_argument(low.graph, distribution, WEIGHTS, table.read(cells).relaxed())
    return ChosenRow(), (row[:, 0], weights[None])

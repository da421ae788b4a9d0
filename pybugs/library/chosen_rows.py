"""A category drawn by the row of a matrix that an unknown picks, as a word is by its topic."""

# mypy: disable-error-code="override"

import numpy as np

from pybugs.algebra import Expr, log, lookup, minimum, where
from pybugs.library.discrete import Categorical, Count
from pybugs.library.distribution import MATRIX, REAL, Typical, all_of, everywhere
from pybugs.library.draws import Random
from pybugs.library.totals import running_totals, total


def _valid(p: Expr) -> Expr:
    return all_of(p[0] >= 0) & (total(p[0]) > 0)


class ChosenRow(Count):
    """dcat(p[row, ]), where all lanes share the matrix p. It has no name of its own in a model."""

    name, parameters = Categorical.name, {"row": REAL, "p": MATRIX}

    def conditions(self, row: Expr, p: Expr) -> list[tuple[str, Expr]]:
        return [] if everywhere(valid := _valid(p)) else [("p must not be negative, or all zeros", lookup(row, valid))]

    def support(self, row: Expr, p: Expr) -> tuple[float, float]:
        return 1.0, float(p.shape[-1])

    def log_density(self, x: Expr, row: Expr, p: Expr) -> Expr:
        _, rows, width = p.shape
        logs = log(p[0]) - log(total(p[0]))[:, None]
        if x.is_constant and np.isin(x.offset, np.arange(1, width + 1)).all():
            return lookup(row, logs.swapaxes(0, 1)[x.offset.astype(np.intp) - 1])
        inside = (x >= 1) & (x <= width) & (row >= 1) & (row <= rows)
        return lookup(where(inside, (row - 1) * width + x, 0), logs.reshape(-1))

    def log_cdf(self, x: Expr, row: Expr, p: Expr) -> Expr:
        return Categorical().log_cdf(x, lookup(row[:, None], p.swapaxes(1, 2)))

    def log_survival(self, x: Expr, row: Expr, p: Expr) -> Expr:
        return Categorical().log_survival(x, lookup(row[:, None], p.swapaxes(1, 2)))

    def draw(self, rng: Random, row: Expr, p: Expr) -> Expr:
        """By bisection of the row's running totals."""
        width, running = p.shape[-1], running_totals(p[0])
        target, x = rng.uniform() * lookup(row, running[:, -1]), Expr(1.0)
        for bit in reversed(range((width - 1).bit_length())):
            reached = lookup((row - 1) * width + minimum(x + (2**bit - 1), width), running.reshape(-1))
            x = x + 2**bit * (reached < target)
        # A look-up past the end is NaN, yet keeps the draw's interval and wholeness.
        return lookup(lookup(row, _valid(p)), minimum(x, width)[:, None])

    def typical(self, row: Expr, p: Expr) -> Typical:
        return Typical(None, p.shape[-1])

"""Hidden Markov models, as used for multistate and multievent capture histories."""

# mypy: disable-error-code="override"

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, lookup, where
from pybugs.library.distribution import REAL, WEIGHTS, Mask, all_of
from pybugs.library.draws import Random
from pybugs.library.ecology.forward import draw_path, log_probability
from pybugs.library.ecology.records import LENGTH, Record, Shape, padded, variant
from pybugs.library.totals import total

UNBALANCED = 1e-6  # how far from 1 probabilities may add up


def _time_first(matrices: Expr) -> Expr:
    """As (lanes, times or 1, rows, columns)."""
    return padded(matrices, 4).rearranged(lambda a: np.moveaxis(a, 3, 1))


class HiddenMarkov(Record):
    """x[t] is dcat(probObs[z[t], ]), where z[1] is dcat(init) and z[t + 1] is dcat(probTrans[z[t], ]). Time is a third
    subscript of probTrans after the D, and of probObs with the o. Rows must add to 1 unless checkRowSums is 0."""

    fixed, may_be_longer = ("len", "checkRowSums"), ("probTrans",)

    def needed(self, shape: Shape, *shapes: Shape) -> dict[str, Shape]:
        (times,), (states,), observing, moving = shape, *shapes[:3]
        if moving[:2] != (states, states):  # only its axis of time may be longer
            raise ValueError(f"probTrans in {self.name} needs a row and a column for each of init's {states} states")
        return {
            "init": (states,),
            "probObs": (states, observing[1], times)[: len(observing)],
            "probTrans": (states, states, times - 1)[: len(moving)],
        }

    def conditions(self, init: Expr, observing: Expr, moving: Expr, _: Expr, check: Expr) -> list[tuple[str, Expr]]:
        advice = "A row is a present state, and a column is what is observed or the next state."
        sums = {
            "init must add to 1": init,
            f"each row of probObs must add to 1\n{advice}": _time_first(observing),
            f"each row of probTrans must add to 1\n{advice}": _time_first(moving),
        }
        return [(rule, all_of(abs(total(p) - 1) <= UNBALANCED) | (check == 0)) for rule, p in sums.items()]

    def support(self, init: Expr, observing: Expr, *_: Expr) -> tuple[float, float]:
        return 1.0, float(observing.shape[2])

    def log_margin(self, x: Expr, seen: Mask, init: Expr, observing: Expr, moving: Expr, *_: Expr) -> Expr:
        evidence = where(seen[..., None], lookup(x[..., None], _time_first(observing)), 1.0)
        return log_probability(init, _time_first(moving), evidence)

    def draw(self, rng: Random, init: Expr, observing: Expr, moving: Expr, *_: Expr) -> Expr:
        path = draw_path(rng, init, _time_first(moving))
        return rng.categorical(lookup(path[..., None], _time_first(observing).swapaxes(2, 3)))


for _name, _axes in {"dHMM": (2, 2), "dHMMo": (3, 2), "dDHMM": (2, 3), "dDHMMo": (3, 3)}.items():
    _matrices = {"probObs": replace(WEIGHTS, ndim=_axes[0]), "probTrans": replace(WEIGHTS, ndim=_axes[1])}
    variant(HiddenMarkov, _name, {"init": WEIGHTS} | _matrices | LENGTH | {"checkRowSums": REAL})

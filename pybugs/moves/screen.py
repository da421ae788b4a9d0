"""A small block with a dear density screens its jumps by a cheap polynomial, so that nearly all are accepted.

A t misses the skew and the bends of a posterior, and each jump that it wastes may be the solution of an ODE.
"""

import numpy as np

from pybugs.algebra.graph import as_nodes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.screen import BATCH, CONTROLS, RATE, Screen, screened_jumps
from pybugs.moves.move import Array, Move
from pybugs.moves.tuning.metropolis import FitTuner
from pybugs.moves.tuning.screen import HIGHEST_DEGREE, Monomials, ScreenState, ScreenTuner, monomials
from pybugs.native.jit import record

CANDIDATES, LEAF_COST, TERM_COST = 12, 5.0, 0.15  # for each that passes; and nanoseconds for each candidate


class Screened(Move):
    def __init__(self, layout: Layout, plain: Move, tuner: FitTuner, terms: Monomials) -> None:
        d, extended = tuner.width, {term[:-1] for term in terms}
        shapes = (len(terms) + 2,), (d,), (d,), (d, d), (CONTROLS,), (d,)
        self._state = state = ScreenState(*(layout.named(*shape) for shape in shapes))
        screen = record(
            Screen,
            terms=len(terms),
            monomials=as_nodes([(len(term), term[-1], term in extended) for term in terms]),
            **{name: slots.offset for name, slots in state._asdict().items()},
            **{name: layout.reserve((d + 2) * BATCH) for name in ("batch", "single", "squashed")},
            sums=layout.reserve((HIGHEST_DEGREE + 1) * BATCH),
        )
        self._try_cost = tuner.try_cost + CANDIDATES * (LEAF_COST * (d + 3) + TERM_COST * len(terms))
        self.tuner = ScreenTuner(tuner, state, terms)
        tape = plain.tape + Tape.calling(screened_jumps, None, tuner.words, screen)
        super().__init__(np.empty(0, np.int32), tape, (plain,))

    def work(self, memory: Array) -> float:
        return float(self.inner[0].work(memory) + self._state.control.of(memory)[RATE] * self._try_cost)


def screened(layout: Layout, plain: Move, tuner: FitTuner) -> Move:
    """For a lone block."""
    terms = monomials(tuner.width, tuner.try_cost)
    return Screened(layout, plain, tuner, terms) if terms else plain

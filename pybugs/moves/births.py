"""Data augmentation where units share their observations. A birth, death or move costs only its unit's own row."""

import numpy as np

from pybugs.algebra import Expr, concatenate
from pybugs.algebra.graph import as_nodes, row_starts
from pybugs.analysis.units import Units
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.kernels import births
from pybugs.moves.kernels.tally import TALLY
from pybugs.moves.move import Array, Move
from pybugs.moves.step import Step
from pybugs.moves.tuning.phases import Phase, Tuner, Window
from pybugs.native.jit import record
from pybugs.system.records import read_only

FIRST_STEP = 0.1
UNIT_COST, ENTRY_COST = 50, 1.5  # nanoseconds


class SlopeTuner(Tuner):
    """Regresses the carried leaves, which it traces first, on the log of the number present."""

    def __init__(self, traced: np.ndarray, absent: Array, slopes: Slots) -> None:
        self.traced, self.absent, self.slopes = traced, absent, slopes

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        carried, switches = np.split(seen, self.slopes.shape, axis=1)
        size = np.log1p((switches - self.absent).sum(1))
        if Phase.FIRST_TRIAL <= window.phase < Phase.CHECKING and np.ptp(size):
            self.slopes.of(memory)[:] = (size - size.mean()) @ carried / (len(size) * size.var())


@read_only
class Births(Step):
    units: Units
    passes, seldom_beaten = 3.0, True

    def compile(self, layout: Layout) -> Move:
        graph, units, shared = layout.graph, self.units, self.units.shared
        switches, carried, count, rows = units.switches, units.carried, units.switches.size, shared.leaves.size
        by_trait, by_entry = (np.argsort(x, kind="stable") for x in (units.trait_units, units.entry_units))
        traits, offered_sums = units.traits[by_trait], layout.slots(shared.leaves)[0]
        values = concatenate([units.own, units.priors, Expr.of(graph, shared.atoms[by_entry])]).nodes(graph)
        lower = compile_tapes(layout, [values], np.append(switches, traits))
        upper = compile_tapes(layout, [shared.root], np.append(shared.leaves, carried))
        bases, draws = compile_tapes(layout, [shared.bases]), compile_tapes(layout, [units.draws[by_trait]])
        tapes = {
            "first": bases.body + lower.prelude + upper.prelude,
            "draw": draws.body,
            "units_body": lower.body,
            "shared_body": upper.body,
        }
        lo, hi, slopes, tally = graph.lo[traits], graph.hi[traits], layout.named(carried.size), layout.named(TALLY)
        population = record(
            births.Population,
            units=count,
            rows=rows,
            carried=carried.size,
            switch_slots=layout.slots(switches),
            absent=graph.lo[switches],
            trait_starts=row_starts(units.trait_units, count),
            trait_slots=layout.slots(traits),
            lo=lo,
            hi=hi,
            spans=np.where(hi - lo < np.inf, hi - lo, 1 / FIRST_STEP),
            carried_slots=layout.slots(carried),
            carried_lo=graph.lo[carried],
            carried_hi=graph.hi[carried],
            entry_starts=row_starts(units.entry_units, count),
            entry_rows=shared.rows[by_entry],
            row_starts=row_starts(shared.rows, rows),
            row_entries=as_nodes(np.argsort(shared.rows[by_entry], kind="stable")),
            weights=shared.weights[by_entry],
            **{name: tape.words for name, tape in tapes.items()},
            bases=bases.offsets[0],
            draws=draws.offsets[0],
            offered_values=lower.offsets[0],
            offered_sums=offered_sums,
            offered_density=upper.offsets[0],
            values=layout.reserve(values.size),
            sums=layout.reserve(rows),
            traits=layout.reserve(traits.size),
            kinds=layout.reserve(count),
            steps=layout.reserve(count, FIRST_STEP),
            slopes=slopes.offset,
            held=layout.reserve(carried.size),
            tally=tally.offset,
        )
        once = lower.body.cost + ENTRY_COST * values.size
        cost = tapes["first"].cost + 2 * once + draws.body.cost + count * (UNIT_COST + upper.body.cost)
        move = Move(self.leaves, Tape.calling(births.update, None, population, kept=tuple(tapes.values()), cost=cost))
        move.adapts, move.tally = True, tally
        if carried.size:
            move.tuner = SlopeTuner(layout.slots(np.append(carried, switches)), graph.lo[switches], slopes)
        return move

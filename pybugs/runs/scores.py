"""The tables that score a model by its fit to the data, under the names that users ask for them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from pybugs.errors import UsageError
from pybugs.graph.wording import listed
from pybugs.results import criteria
from pybugs.results.table import Table
from pybugs.runs import derived, deviances
from pybugs.runs.effects import with_effects_out
from pybugs.runs.groups import groups_of
from pybugs.runs.recovery import NotHeld
from pybugs.runs.run import Run


def _predictive(name: str, run: Run, by: Any = None) -> criteria.Predictive:
    estimate = criteria.waic if name == "WAIC" else criteria.loo
    if by is None:
        return estimate(derived.log_likelihood(run, name, every_draw=False))
    groups = groups_of(run.model, by, name)
    if name == "LOO" and (both := with_effects_out(run, groups)):
        plain, rival = ({"groups": values.transpose(1, 2, 0)} for values in both)
        table = criteria.loo(plain, groups.names, rival)
    else:
        values = derived.at_draws(run, groups.totals, derived.criterion_step(run, len(groups.names)))
        table = estimate({"groups": values.transpose(1, 2, 0)}, groups.names)
    table.notes = (groups.note, *table.notes)
    return table


SCORES: dict[str, Callable[..., Table]] = {
    "dic": derived.dic,
    "penalties": deviances.penalties,
    "leverage": deviances.leverage,
    "waic": partial(_predictive, "WAIC"),
    "loo": partial(_predictive, "LOO"),
}


def _further_draws(run: Run) -> Run:
    """A stand-in whose replay goes on from where the chains stand. Criteria do not care which draws they get."""
    further = copy.copy(run)
    further.origin, further.recorded = run.ensemble.states(), run.recorded[:0]
    return further


def score(name: str, record: Run, live: Callable[[], Run], *options: Any) -> Table:
    """From the record or, if its unknowns cannot be had, from new draws of the live chains."""
    if name not in SCORES:
        raise UsageError(f"there is no criterion called {name!r}", advice=f"Choose from {listed([*SCORES])}.")
    try:
        return SCORES[name](record, *options)
    except NotHeld:
        table = SCORES[name](_further_draws(live()), *options)
        note = "This comes from as many new draws, since the file does not hold all the unknowns."
        table.notes = (*table.notes, note)
        return table

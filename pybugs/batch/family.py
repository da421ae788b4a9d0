"""One model and sampler for all small data sets that differ only in their responses, as in a simulation study.

Building them takes longer than a small fit does. So the responses become leaves that are held at each fit's values.
Whether a fit goes this way depends on its own data alone, so its result is the same on any worker.
"""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from pybugs.algebra import store
from pybugs.batch.records import Job, digest_of_values
from pybugs.errors import BugsError, ModelError, announce, collecting_warnings
from pybugs.graph import build
from pybugs.graph.outline import relations
from pybugs.model import Model
from pybugs.posterior import Starter, derive
from pybugs.posterior.inits import read_inits
from pybugs.posterior.parts import Array
from pybugs.read.syntax import Inputs, Program, Stochastic, Values
from pybugs.readings import Built, ReadingNote, worked_out

MOST_VALUES = 2000  # beyond this, folding the data into the model saves more than building it costs
_latest = threading.local()


class _HoldingStarter(Starter):
    responses: Values

    def start(self, inits: Values | None, seed: np.random.SeedSequence, spread: float = 0.0) -> Array:
        state = super().start((inits or {}) | self.responses, seed, spread)
        given, held = read_inits(self.posterior, self.responses)
        if (state[held] != given[held]).any():
            raise ModelError("the responses are impossible")
        return state


class Family(Model):
    """Raises a `BugsError` for a model that needs its responses to be constants."""

    def __init__(self, inputs: Inputs, responses: Values) -> None:
        self.inputs, self.full_conditionals, self.pick, self.seed, self._samplers = inputs, False, (), 0, {}

        def build_held(program: Program) -> Built:
            return (dag := build(program, inputs.data)), derive(dag, held=responses.keys())

        with collecting_warnings() as self.warnings:
            self.dag, posterior = worked_out(inputs, build_held)
        if any(isinstance(warning, ReadingNote) for warning in self.warnings):
            raise ModelError("the responses may bear on the dialect")
        for name, datum in responses.items():
            stochastic = self.dag.variables[name].stochastic
            if stochastic.shape != datum.values.shape or not stochastic.all():
                raise ModelError("the responses do not fill their array")
        for unknown in posterior.unknowns:
            held, distribution = unknown.name in responses, unknown.plate.distribution
            # Latent states need the data to start from, and fold with them into far smaller sums.
            if (
                (distribution.ndim or distribution.deterministic or not distribution.can_draw)
                if held
                else distribution.discrete
            ):
                raise ModelError("the model is not of the plain kind")
        values = {name: posterior.values[name] for name in self.dag.variables}
        hidden = {name: np.full_like(values[name], store.ZERO) for name in responses}
        self.posterior = replace(posterior, values=values | hidden)

    @cached_property
    def starter(self) -> _HoldingStarter:
        return _HoldingStarter(self.posterior)


def _responses(job: Job, inputs: Inputs, own: Values) -> Values:
    """The fit's variables that are complete, and are used only on the left of a `~`."""
    program, found = inputs.program, list(relations(inputs.program.statements))
    if job.full_conditionals or program.data_statements or program.declarations:
        return {}
    others = {name for r in found for name in (*r.parents, *r.layout)} | {
        r.name for r in found if not isinstance(r.statement, Stochastic)
    }
    others |= {text.split("[")[0].strip() for text in job.sampling.get("monitor", ())} | set(
        job.sampling.get("sampler", ())
    )
    names = {r.name for r in found} - others
    # An array of zeros may be the zeros trick, which has rules of its own.
    return {name: x for name, x in own.items() if name in names and np.isfinite(x.values).all() and x.values.any()}


def family_for(job: Job, inputs: Inputs, own: Values) -> Family | None:
    """This thread's model, set to a fit's responses, or None if the fit must be built by itself."""
    responses = _responses(job, inputs, own)
    if not 0 < sum(x.values.size for x in responses.values()) <= MOST_VALUES:
        return None
    design = digest_of_values({name: x for name, x in own.items() if name not in responses})
    key = design, [(name, x.values.shape) for name, x in responses.items()]
    if getattr(_latest, "job", None) is not job or _latest.key != key:
        try:
            rest = {name: x for name, x in inputs.data.items() if name not in responses}
            family = Family(replace(inputs, data=rest), responses)
        except BugsError:
            family = None
        _latest.job, _latest.key, _latest.family = job, key, family
    if family := _latest.family:
        family.starter.responses = responses
        for warning in family.warnings:
            announce(warning, stacklevel=1)
    return family

"""One model and sampler for all small data sets that differ only in their responses, as in a simulation study.

Building them takes longer than a small fit does. So the responses become leaves that are held at each fit's values.
Whether a fit goes this way depends on its own data alone, so its result is the same on any worker.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pybugs.batch.records import Job, digest_of_values
from pybugs.errors import BugsError, ModelError, announce, collecting_warnings
from pybugs.graph.dag import Dag
from pybugs.graph.outline import relations
from pybugs.model import Model
from pybugs.posterior import Posterior, derive
from pybugs.read.syntax import Inputs, Stochastic, Values
from pybugs.read.text import make_plain
from pybugs.runs.monitors import Monitors
from pybugs.runs.readings import ReadingNote
from pybugs.starts.holding import HoldingStarter, with_responses_hidden

MOST_VALUES = 2000  # beyond this, folding the data into the model saves more than building it costs
_latest = threading.local()


class Family(Model):
    """Raises a `BugsError` for a model that needs its responses to be constants."""

    def __init__(self, inputs: Inputs, responses: Values) -> None:
        self._responses = responses
        self._monitors: Monitors | None = None
        with collecting_warnings() as self.warnings:
            super().__init__(inputs, seed=0)
        if any(isinstance(warning, ReadingNote) for warning in self.warnings):
            raise ModelError("the responses may bear on the dialect")
        self.posterior = with_responses_hidden(self.posterior, responses)

    def derived(self, dag: Dag) -> Posterior:
        return derive(dag, held=self._responses.keys())

    @cached_property
    def starter(self) -> HoldingStarter:
        return HoldingStarter(self.posterior)

    def monitors(self, texts: Sequence[str]) -> Monitors:
        """All its fits have the same."""
        self._monitors = self._monitors or super().monitors(texts)
        return self._monitors


def _response_names(job: Job) -> set[str]:
    """The variables that are used only on the left of a `~`."""
    program = job.template.document.program
    if job.full_conditionals or program.data_statements or program.declarations:
        return set()
    found = list(relations(program.statements))
    names = {relation.name for relation in found}
    for relation in found:
        names -= {*relation.parents, *relation.layout}
        if not isinstance(relation.statement, Stochastic):
            names.discard(relation.name)
    names -= {name for text in job.sampling.get("monitor", ()) for name in re.findall(r"[\w.]+", make_plain(str(text)))}
    return names - set(job.sampling.get("sampler", ()))


def _responses(names: set[str], own: Values) -> Values:
    """Those that are complete."""
    # An array of zeros may be the zeros trick, which has rules of its own.
    return {name: x for name, x in own.items() if name in names and np.isfinite(x.values).all() and x.values.any()}


def family_for(job: Job, inputs: Inputs, own: Values) -> Family | None:
    """This thread's model, set to a fit's responses, or None if the fit must be built by itself."""
    if getattr(_latest, "job", None) is not job:
        _latest.job, _latest.names, _latest.key = job, _response_names(job), None
    responses = _responses(_latest.names, own)
    if not 0 < sum(x.values.size for x in responses.values()) <= MOST_VALUES:
        return None
    design = digest_of_values({name: x for name, x in own.items() if name not in responses})
    key = design, [(name, x.values.shape) for name, x in responses.items()]
    if _latest.key != key:
        try:
            rest = {name: x for name, x in inputs.data.items() if name not in responses}
            family = Family(replace(inputs, data=rest), responses)
        except BugsError:
            family = None
        _latest.key, _latest.family = key, family
    if family := _latest.family:
        family.starter.responses = responses
        for warning in family.warnings:
            announce(warning, stacklevel=1)
    return family

"""Responses that are leaves, held at their starting values, so that one posterior serves many data sets."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import store
from pybugs.errors import ModelError
from pybugs.posterior import Posterior, Unknown
from pybugs.posterior.parts import Array, Mask
from pybugs.read.syntax import Values
from pybugs.starts.starting import Starter


class HoldingStarter(Starter):
    """Set `responses` before each run."""

    responses: Values

    def start(self, inits: Values | None, seed: np.random.SeedSequence, spread: float = 0.0) -> Array:
        return super().start((inits or {}) | self.responses, seed, spread)

    def _report(self, changed: Mask, inits: Values) -> None:
        owners = self.posterior.owners(np.flatnonzero(changed))
        if any(self.posterior.unknowns[number].name in self.responses for number in owners):
            raise ModelError("the responses are impossible")
        super()._report(changed, inits)


def _is_plain(unknown: Unknown, held: bool) -> bool:
    distribution = unknown.plate.distribution
    if held:
        return distribution.can_draw and not distribution.ndim and not distribution.deterministic
    # Latent states need the data to start from, and fold with them into far smaller sums.
    return not distribution.discrete


def with_responses_hidden(posterior: Posterior, responses: Values) -> Posterior:
    """A posterior in which default monitors take the responses for data. Raises an error if they cannot be held."""
    variables = posterior.dag.variables
    for name, datum in responses.items():
        stochastic = variables[name].stochastic
        if stochastic.shape != datum.values.shape or not stochastic.all():
            raise ModelError("the responses do not fill their array")
    if not all(_is_plain(unknown, unknown.name in responses) for unknown in posterior.unknowns):
        raise ModelError("the model is not of the plain kind")
    values = {name: posterior.values[name] for name in variables}
    hidden = {name: np.full_like(values[name], store.ZERO) for name in responses}
    return replace(posterior, values=values | hidden)

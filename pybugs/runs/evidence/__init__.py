"""The evidence, or marginal likelihood: the probability of the data under a model, priors and all."""

import math

import numpy as np

from pybugs.errors import UsageError, collecting_warnings
from pybugs.graph import build
from pybugs.graph.wording import listed
from pybugs.library.continuous import LogLikelihood
from pybugs.planning import Sampler
from pybugs.posterior import derive
from pybugs.results.table import Table
from pybugs.runs import scouts
from pybugs.runs.evidence import constants
from pybugs.runs.evidence.bridge import FAILED, Estimate
from pybugs.runs.evidence.constants import check
from pybugs.runs.evidence.integration import MOST_CHAINS, WORST, Integration, new_chains
from pybugs.runs.evidence.vague import vague_note
from pybugs.runs.evidence.walk import burnt
from pybugs.runs.run import Run
from pybugs.runs.settings import DEFAULT_BURNIN
from pybugs.starts.starting import Starter

__all__ = ["Evidence", "check", "evidence"]
STREAM = 100  # among a run's random streams
MOST_NAMED, IMPRECISE = 6, 0.05


class Evidence(Table):
    """One row: the natural log of the marginal likelihood, and its Monte Carlo error. `method` tells how it was got."""

    label, title = "evidence", "Evidence"

    def __init__(self, estimate: Estimate, notes: list[str]) -> None:
        super().__init__(["model"], {"log_evidence": [estimate.value], "se": [estimate.error]}, notes)
        self.log_evidence, self.se, self.method = estimate
        self.fixed_decimals = dict.fromkeys(self.columns, 3)

    def difference(self, other: "Evidence") -> tuple[float, float]:
        """The log Bayes factor for this model against another of the same data, and its Monte Carlo error."""
        if not isinstance(other, Evidence):
            raise UsageError("a Bayes factor compares two evidences", advice="Pass `other.evidence()`.")
        return self.log_evidence - other.log_evidence, math.hypot(self.se, other.se)


def _log_prior_mass(run: Run, rng: np.random.Generator, constrained: bool) -> Estimate:
    """What bounds and constraints leave of the priors. In general that is the integral of the model with no data."""
    model = run.model
    if not constrained and (mass := constants.plain_log_mass(constants.bounded_priors(model.posterior))) is not None:
        return Estimate(mass, 0.0)
    with collecting_warnings():
        prior = derive(constants.without_data(model.posterior, build(model.dag.program, model.inputs.data, model.seed)))
    if not np.isin(prior.graph.leaves_of(prior.factors), prior.leaves).all():  # a bound depends on missing data
        return FAILED
    starter = Starter(prior)
    chains = burnt(new_chains(Sampler(prior), starter, MOST_CHAINS, rng, run.threads), DEFAULT_BURNIN)
    return Integration(chains, 0, rng, run.progress).total(starter if constrained else None)


def _estimate(run: Run) -> Evidence:
    posterior, rng = run.model.posterior, np.random.default_rng(run.seed_for(STREAM))
    jacobian = constants.log_jacobian_of_totals(posterior)
    constraints = [*{x.plate.variable.name: 0 for x in posterior.parts if constants.is_constraint(posterior, x)}]
    if (mass := _log_prior_mass(run, rng, bool(constraints))).error > WORST:
        cause = "the evidence cannot be estimated, because the priors' mass within their bounds could not be"
        raise UsageError(cause, advice="Use T(,) or sort() for the bounds, or less vague priors above them.")
    integration = Integration(run.ensemble.copy(), run.settings.chains * run.sweeps, rng, run.progress)
    may_have_modes = integration.integrand.leaves.size and (scouts.has_a_symmetry(run) or scouts.has_a_valley(run))
    joint = integration.total(run.model.starter if may_have_modes else None)
    if joint.error > WORST:
        cause = "the evidence cannot be estimated reliably: the chains mix too slowly, or the unknowns are too many"
        raise UsageError(cause, advice="A longer run allows it more work. Otherwise compare models by WAIC or LOO.")
    whole = joint._replace(value=joint.value + jacobian - mass.value, error=math.hypot(joint.error, mass.error))
    notes = vague_note(integration.integrand, integration.draws_of(integration.integrand.leaves))
    if constraints:
        notes.append(
            f"The constraint in {listed(constraints, MOST_NAMED)} counts as part of the prior, which is renormalised."
        )
    if any(isinstance(part.distribution, LogLikelihood) for part in posterior.parts):
        notes.append("dloglik is taken as written, so any constant that it leaves out is missing from the evidence.")
    if whole.error > IMPRECISE:
        notes.append(
            f"This is imprecise: a Bayes factor from it may be out by a factor of {math.exp(2 * whole.error):.2f}."
        )
    return Evidence(whole, notes)


def evidence(run: Run) -> Evidence:
    """From copies of a run's live chains, which are left as they were."""
    check(run.model.posterior)
    run.progress.begin("estimating the evidence")
    try:
        with np.errstate(all="ignore"):
            return _estimate(run)
    finally:
        run.progress.wipe()

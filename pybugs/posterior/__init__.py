"""The posterior stage: from the DAG to the density that samplers aim at."""

from pybugs.posterior.derivation import derive
from pybugs.posterior.prior import derive_prior
from pybugs.posterior.target import Posterior, Unknown

__all__ = ["Posterior", "Unknown", "derive", "derive_prior"]

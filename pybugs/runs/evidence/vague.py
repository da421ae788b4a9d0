"""Tells how much the evidence owes to the width of priors that are flat wherever the data allow."""

import math

import numpy as np

from pybugs.engine.evaluator import Evaluator
from pybugs.graph.wording import listed
from pybugs.posterior.density import log_density
from pybugs.posterior.levels import top_level
from pybugs.runs.ensemble import Floats
from pybugs.runs.evidence.integrand import Integrand

LOG_WIDTH = 0.5 * math.log(2 * math.pi * math.e)  # of a standard normal, by its entropy
VAGUE = math.log(0.02)  # the prior's mass across the posterior's width
FLAT = 0.15  # the sd of the log prior over the posterior
MOST_DRAWS, MOST_NAMED = 400, 6


def vague_note(integrand: Integrand, states: Floats) -> list[str]:
    graph, states = integrand.posterior.graph, states[:: 1 + len(states) // MOST_DRAWS]
    vague: dict[str, int] = {}
    for unknown in top_level(integrand.posterior):
        coordinates = unknown.coordinates
        lo, hi = coordinates.value.interval()
        if coordinates.form != "scalar" or ((lo >= -1) & (hi <= 1)).all():  # a probability's range cannot be widened
            continue
        density = log_density(unknown.part)
        nodes = [x.broadcast_to(lo.shape).nodes(graph) for x in (density, density + coordinates.log_jacobian)]
        if not np.isin(graph.leaves_of(nodes), integrand.leaves).all():
            continue
        of_values, of_leaves = np.moveaxis(Evaluator(graph, nodes, integrand.leaves)(states), 1, 0)
        sds, logged = states[:, integrand.columns(coordinates.leaves[:, 0])].std(0), (lo >= 0) & (hi == np.inf)
        # On a log scale a prior may be flat over many orders of magnitude, and then fall away.
        flat = (of_values.std(0) < FLAT) | (of_leaves.std(0) < np.where(logged & (sds > 1), 1, FLAT))
        if count := int((flat & (of_leaves.mean(0) + np.log(sds) + LOG_WIDTH < VAGUE)).sum()):
            vague[unknown.name] = vague.get(unknown.name, 0) + count
    if not vague:
        return []
    return [
        f"Vague priors ({listed(list(vague), MOST_NAMED)}): spreading each ten times as thinly would lower the log "
        f"evidence by about {math.log(10) * sum(vague.values()):.1f}, however little it moved the posterior. "
        "That cancels from a Bayes factor only for priors that both models have."
    ]

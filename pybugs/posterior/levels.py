"""Tells the priors that the user chose from the lower levels of a hierarchy, and from data."""

import numpy as np

from pybugs.algebra import store
from pybugs.errors import UsageError
from pybugs.graph.dag import Plate
from pybugs.posterior.parts import gathered, is_constant
from pybugs.posterior.target import Posterior, Unknown

FEWEST_EFFECTS = 2


def refuse_without_joint(posterior: Posterior, purpose: str) -> None:
    """For what is defined by a prior times a likelihood."""
    place = posterior.dag.program.place
    if posterior.cut_leaves.size:
        cause = f"{purpose} is not defined, because with cut() the draws come from no one joint distribution"
        raise UsageError(cause, place, "Remove the cut, or fit each stage on its own.")
    if posterior.private_leaves.size:
        cause = f"{purpose} is not defined, because full conditionals do not state a prior and a likelihood"
        raise UsageError(cause, place, "Write the model with no cycle.")


def has_data(posterior: Posterior, plate: Plate) -> bool:
    """Whether any stochastic element of a statement's variable is observed."""
    return bool(is_constant(posterior.graph, plate.variable.nodes[plate.variable.stochastic]).any())


def _are_standardised_effects(posterior: Posterior, unknown: Unknown) -> bool:
    """As in `b[i] <- sigma * z[i]`, where z ~ dnorm(0, 1) is a level of the hierarchy written another way."""
    graph, part, leaves = posterior.graph, unknown.part, unknown.coordinates.leaves.reshape(-1)
    if leaves.size < FEWEST_EFFECTS or len(part.parameters) < 2:
        return False
    if (part.parameters[0].known() != 0).any() or not np.isin(part.parameters[1].known(), (0, 1)).all():
        return False
    cone = graph.cone(gathered(x.nodes(graph) for other in posterior.parts for x in other.parameters))
    products = cone[np.isin(graph.op[cone], (store.MULTIPLY, store.DIVIDE))]
    sides = np.array([graph.argument(products, 0), graph.argument(products, 1)])
    is_scale = (graph.lo[sides] >= 0) & (graph.whole[sides] != store.WHOLE) & ~is_constant(graph, sides)
    return bool(np.isin(leaves, sides[is_scale[::-1]]).mean() > 0.5)


def top_level(posterior: Posterior) -> list[Unknown]:
    """The sampled unknowns whose priors have no unknown parameters, with their distributions as they were stated."""
    stated = {(id(part.plate.statement), part.positions.tobytes()): part for part in posterior.parts}
    found = []
    for unknown in (unknown for unknown in posterior.unknowns if not unknown.helper):
        part = stated[id(unknown.plate.statement), unknown.part.positions.tobytes()]
        unknown = Unknown(unknown.name, part.plate, unknown.lanes, unknown.coordinates, part)
        if not all(x.is_constant for x in part.parameters) or has_data(posterior, part.plate):
            continue
        if not _are_standardised_effects(posterior, unknown):
            found.append(unknown)
    return found

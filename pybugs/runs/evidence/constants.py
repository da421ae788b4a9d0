"""The constants that a model's text leaves unsaid, and the models whose constants cannot be known."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from pybugs.algebra import Expr, store
from pybugs.algebra.calculus import linear_parts
from pybugs.errors import UsageError
from pybugs.graph.dag import Dag, Plate
from pybugs.graph.outline import relations
from pybugs.library.continuous import LogLikelihood
from pybugs.library.discrete import Bernoulli, Poisson
from pybugs.library.observable import Constraint, Interval, Sum
from pybugs.library.spatial.intrinsic import Intrinsic
from pybugs.library.spatial.walk import RandomWalk
from pybugs.posterior.levels import has_data, refuse_without_joint
from pybugs.posterior.parts import Part, Role, closed, gathered, pick
from pybugs.posterior.target import Posterior
from pybugs.posterior.zeros import is_zeros_trick
from pybugs.read.syntax import Logical, Number

TRICK_NAMES = ("one", "zero", "dummy")
TRICK_ADVICE = "Write `dummy ~ dloglik(the log density with all its constants)`, or define the distribution in Python."


def _refuse(part: Part, cause: str, advice: str) -> NoReturn:
    raise UsageError(f"the evidence is not defined, because {cause}", part.plate.statement.place, advice)


def _all_ones(plate: Plate) -> bool:
    return bool((plate.variable.nodes[plate.variable.stochastic] == store.ONE).all())


def _is_made_up(dag: Dag, plate: Plate) -> bool:
    """Whether data are plainly no observations: by their name, or since the model assigns them."""
    name, statements = plate.variable.name, (*dag.relations, *relations(dag.program.data_statements))
    assigned = (r.statement.value for r in statements if r.name == name and isinstance(r.statement, Logical))
    return name.lower().startswith(TRICK_NAMES) or any(isinstance(value, Number) for value in assigned)


def is_constraint(posterior: Posterior, part: Part) -> bool:
    """An observation that only says that continuous unknowns meet a condition, as in `one ~ dbern(step(b - a))`."""
    graph, distribution = posterior.graph, part.distribution
    if part.role not in (Role.OBSERVED, Role.ABSORBED) or not isinstance(
        distribution, Bernoulli | Interval | Constraint
    ):
        return False
    if part.parameters[0].is_constant or isinstance(distribution, Constraint):
        return not part.parameters[0].is_constant
    subject = part.parameters[0].nodes(graph)
    if np.ptp(part.value.known()) or (
        isinstance(distribution, Bernoulli) and (graph.whole[subject] != store.WHOLE).any()
    ):
        return False
    if _is_made_up(posterior.dag, part.plate):
        return True
    on_states = (graph.whole[graph.leaves_of(subject)] == store.WHOLE).any()
    return part.role == Role.OBSERVED and _all_ones(part.plate) and not on_states


def _has_both_bounds(plate: Plate) -> bool:
    return all(x is not None and not np.isinf(x.known()).any() for x in (plate.lower, plate.upper))


def check(posterior: Posterior) -> None:
    """Refuse a model that has no evidence. This needs no draws."""
    refuse_without_joint(posterior, "the evidence")
    dag = posterior.dag
    if not posterior.pointwise() and not any(part.role == Role.ABSORBED for part in posterior.parts):
        raise UsageError("the evidence needs observed nodes, and this model has none")
    for part in (part for part in posterior.parts if part.role != Role.FORWARD):
        distribution, name, seen = part.distribution, part.plate.variable.name, part.role == Role.OBSERVED
        if isinstance(distribution, Intrinsic | RandomWalk):
            cause = f"the density of {name} ~ {distribution.name} is known only up to a constant"
            _refuse(part, cause, "Use a proper form, such as car.proper, or compare models by WAIC or LOO.")
        if not (
            distribution.proper or _has_both_bounds(part.plate) or (seen and isinstance(distribution, LogLikelihood))
        ):
            cause = f"{name} ~ {distribution.name} is improper"
            _refuse(part, cause, "Give it a proper prior that is no wider than you believe.")
        if seen and isinstance(distribution, Poisson) and is_zeros_trick(dag, part.plate):
            _refuse(part, f"the zeros trick in {name} multiplies the density by an unknown constant", TRICK_ADVICE)
        ones = seen and isinstance(distribution, Bernoulli) and _all_ones(part.plate)
        if ones and _is_made_up(dag, part.plate) and not is_constraint(posterior, part):
            _refuse(part, f"the ones trick in {name} multiplies the density by an unknown constant", TRICK_ADVICE)
        if part.truncation and not distribution.has_tails and has_data(posterior, part.plate):
            cause = f"{name} ~ {distribution.name} is truncated, and has no distribution function"
            _refuse(part, cause, "Use a distribution that has one.")


def _censors(posterior: Posterior, part: Part) -> bool:
    """Whether a statement's own bounds say what was observed. Otherwise they belong to its prior."""
    plate = part.plate
    informs = not all(x.is_constant for x in plate.parameters) and not part.ordered
    return has_data(posterior, plate) or (informs and (part.role == Role.INTEGRATED or plate.bounds == "C"))


def bounded_priors(posterior: Posterior) -> list[Part]:
    """The parts whose densities the posterior does not renormalise within their bounds."""
    return [
        part
        for part in posterior.parts
        if (part.plate.bounds or part.ordered) and part.role != Role.FORWARD and not _censors(posterior, part)
        if not (part.truncation and part.distribution.has_tails)
    ]


def plain_log_mass(parts: list[Part]) -> float | None:
    """The log of the priors' mass within their bounds. None unless distribution functions give it."""
    total = 0.0
    for part in parts:
        if part.ordered or not part.distribution.has_tails:
            return None
        bounds = (pick(x, part.lanes) for x in closed(part.plate.lower, part.plate.upper))
        if not (mass := part.distribution.log_mass(*bounds, *part.parameters)).is_constant:
            return None
        total += float(np.broadcast_to(mass.offset, part.lanes.shape).sum())
    return total


def without_data(posterior: Posterior, fresh: Dag) -> Dag:
    """A second build of the model's DAG, with only its priors and their constraints."""
    dropped = {
        id(part.plate)
        for part in posterior.parts
        if not is_constraint(posterior, part)
        if has_data(posterior, part.plate) or (part.plate.bounds in ("I", "C") and _censors(posterior, part))
    }
    pairs = zip(posterior.dag.plates, fresh.plates, strict=True)
    return replace(fresh, plates=[plate for own, plate in pairs if id(own) not in dropped])


def log_jacobian_of_totals(posterior: Posterior) -> float:
    """An observed total of continuous terms is solved for one of them, whose weight in it scales its density."""
    graph, stated = posterior.graph, posterior.stated
    sums = [part for part in stated if part.role == Role.ABSORBED and isinstance(part.distribution, Sum)]
    solved = gathered(x.value.nodes(graph) for x in stated if x.role == Role.DETERMINED and not x.distribution.discrete)
    if not (sums and solved.size):
        return 0.0
    from scipy.sparse import csc_array, linalg

    totals = [sum((x.reshape(x.shape[0], -1).sum() for x in part.parameters), Expr(0.0)) for part in sums]
    terms = linear_parts(graph, gathered(total.nodes(graph) for total in totals), None)
    terms = terms[np.isin(terms.atoms, solved)]
    rows, columns = (np.unique(x, return_inverse=True)[1] for x in (terms.rows, terms.atoms))
    if not terms.rows.size or rows.max() != columns.max():
        cause = "some observed totals of continuous nodes follow from the others, so that they have no joint density"
        _refuse(sums[0], cause, "Leave out those that follow.")
    return -float(np.log(np.abs(linalg.splu(csc_array((terms.weights, (rows, columns)))).U.diagonal())).sum())

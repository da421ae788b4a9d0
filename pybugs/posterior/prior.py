"""The model before any data: every stochastic node as a forward draw, for prior predictive checks."""

import warnings
from dataclasses import replace

import numpy as np

from pybugs.algebra import CycleError, Expr
from pybugs.errors import BugsWarning, ModelError, UsageError
from pybugs.graph import Dag, build
from pybugs.posterior.derivation import Substitution
from pybugs.posterior.likelihood import drawn
from pybugs.posterior.parts import Part, Role, closed, gathered, is_constant
from pybugs.posterior.target import Posterior
from pybugs.read.syntax import Values


def _unobserved(dag: Dag, data: Values) -> Dag:
    """The model without its observations, so that their children follow the draws.

    Some models need them as constants too, for a loop's length or a total. Those are kept for that purpose.
    """
    hidden = dict(data)
    for name, variable in dag.variables.items():
        if name in data and variable.stochastic.any():
            values = data[name].values.copy()
            if values.shape == variable.stochastic.shape:
                values[variable.stochastic] = np.nan
            else:
                values[...] = np.nan
            hidden[name] = replace(data[name], values=values)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BugsWarning)
            return build(dag.program, hidden)
    except ModelError:
        return dag


def _forward(dag: Dag, observed: set[str]) -> Posterior:
    graph, substitution, draws = dag.graph, Substitution(dag.graph), []
    substitution.define(dag.cut_leaves, dag.cut_sources)
    for plate in dag.plates:
        if not plate.value.size:
            continue
        part = Part(plate, np.arange(len(plate.value)), Role.FORWARD, Expr.of(graph, plate.value), plate.parameters)
        if not plate.distribution.can_draw:
            if part.value.is_constant or plate.distribution.ignores_value:
                continue
            raise UsageError(
                f"the prior cannot be drawn from, because {part.name(0)} ~ {plate.distribution.name} cannot",
                plate.statement.place,
                "Give it a proper prior for this check.",
            )
        # Bounds that censor say what was observed, and those on a parameter are part of its prior.
        censors = plate.bounds == "C" or (plate.bounds == "I" and plate.variable.name in observed)
        bounded = not censors and (plate.lower is not None or plate.upper is not None)
        if bounded and not plate.distribution.has_tails:
            raise UsageError(f"{plate.distribution.name} cannot be drawn between bounds", plate.statement.place)
        nodes = drawn(graph, part, closed(plate.lower, plate.upper) if bounded else None)
        substitution.define(plate.value, nodes)
        draws.append((plate, substitution.note(Expr.of(graph, nodes))))
    values = substitution.run(dag)
    for plate, draw in draws:
        values[plate.variable.name].reshape(-1)[plate.positions] = substitution.result(draw).nodes(graph)
    none = gathered([])
    return Posterior(dag, graph, [], none, values, none, none, none, none)


def derive_prior(dag: Dag, data: Values) -> Posterior:
    """A posterior with no unknowns and no factors, on a graph of its own if the model can do without its data."""
    observed = {plate.variable.name for plate in dag.plates if is_constant(dag.graph, plate.value).any()}
    for candidate in (_unobserved(dag, data), dag):
        try:
            return _forward(candidate, observed)
        except CycleError:
            continue
    raise UsageError(
        "the prior cannot be drawn from, because some nodes bound or depend on one another in a cycle",
        dag.program.place,
        "Run the model without its data instead.",
    )

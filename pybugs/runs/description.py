"""What `check` says of a model: its reading, its variables, and the update that each node gets."""

from collections.abc import Iterator, Sequence

import numpy as np

from pybugs.algebra import store
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.planning import Sampler
from pybugs.posterior.parts import Role
from pybugs.runs.run import Run

WIDEST_COLUMN = 54
_READINGS = {
    "bugs": "BUGS (1:n-1 means 1:(n-1))",
    "jags": "JAGS (1:n-1 means (1:n)-1)",
    "jags3": "JAGS 3 (1:n-1 means 1:(n-1))",
    "nimble": "NIMBLE",
}


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _variables(dag: Dag) -> Iterator[tuple[str, str, str, str]]:
    laws: dict[str, dict[str, None]] = {}
    for plate in dag.plates:
        law = plate.statement.distribution.function + (f" {plate.bounds}(,)" if plate.bounds else "")
        laws.setdefault(plate.variable.name, {})[law] = None
    for name, variable in dag.variables.items():
        defined = variable.nodes != UNDEFINED
        known = defined & (dag.graph.op[variable.nodes] == store.CONSTANT)
        kinds = {
            "unknown": variable.stochastic & ~known,
            "observed": variable.stochastic & known,
            "logical": variable.logical & ~variable.stochastic,
            "data": known & ~variable.stochastic & ~variable.logical,
            "undefined": ~defined,
        }
        nodes = ", ".join(f"{np.count_nonzero(mask):,} {kind}" for kind, mask in kinds.items() if mask.any())
        yield name, " x ".join(map(str, variable.nodes.shape)) or "1", nodes, ", ".join(laws.get(name, ()))


def _updates(sampler: Sampler) -> Iterator[tuple[str, str, str]]:
    for name, steps in sampler.updates_by_unknown():
        rows = list(dict.fromkeys((step.kind, step.reason) for step in steps)) or [("fixed by the data", "")]
        yield from ((name if number == 0 else "", *row) for number, row in enumerate(rows))


def describe(run: Run) -> str:
    model = run.model
    lines = [f"{model.source.name} is a valid model, read as {_READINGS[model.inputs.program.dialect]}.", ""]
    lines += _aligned([("variable", "size", "nodes", "distribution"), *_variables(model.dag)])
    updates = list(_updates(run.sampler))
    posterior = model.posterior
    sampled = {unknown.name for unknown in posterior.unknowns}
    forward = [
        name
        for name, variable in model.dag.variables.items()
        if name not in sampled and (model.dag.graph.op[variable.nodes[variable.stochastic]] != store.CONSTANT).any()
    ]
    if forward:
        censored = {part.plate.variable.name for part in posterior.parts if part.role == Role.INTEGRATED}
        for name in forward:
            reason = "it is integrated out where censored" if name in censored else "no data lie below it"
            updates.append((name, "drawn forward when stored", reason))
    lines += (
        ["", *_aligned([("nodes", "update", "because"), *updates])] if updates else ["", "There is nothing to sample."]
    )
    return "\n".join(lines)

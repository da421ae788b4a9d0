"""The deviance in more detail than DIC's table: under each program's penalty, and for each observation."""

from __future__ import annotations

import math

import numpy as np

from pybugs.algebra import Expr
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError
from pybugs.posterior import likelihood
from pybugs.posterior.parts import gathered
from pybugs.results.names import element_names
from pybugs.results.table import Table
from pybugs.runs import derived
from pybugs.runs.penalty import Penalties
from pybugs.runs.run import Run

PROGRAMS = {"plug-in": "WinBUGS, OpenBUGS", "pV": "R2jags, jagsUI", "pD": "rjags", "popt": "rjags"}


class PenalisedDeviances(Table):
    label, title, section = "kind", "DIC under each penalty", "Criteria"
    fixed_decimals = dict.fromkeys(("Dbar", "penalty", "DIC"), 2)


class Leverages(Table):
    title, section = "Deviance and leverage", "Criteria"
    fixed_decimals = dict.fromkeys(("Dbar", "Dhat", "leverage"), 3)


def penalties(run: Run) -> PenalisedDeviances:
    """A penalty that this model or run cannot give is NaN, with a note."""
    graph, observed = run.model.posterior.graph, derived.observations(run.model, "DIC")
    deviance = -2 * Expr.of(graph, gathered(own.nodes for own in observed.values())).sum()
    (draws,) = derived.at_draws(run, deviance.nodes(graph).reshape(1))
    found, notes = dict.fromkeys(PROGRAMS, math.nan), []
    if run.draws > 1:
        with np.errstate(invalid="ignore"):
            found["pV"] = draws.var(axis=1, ddof=1).mean() / 2  # within each chain, as R2jags takes it
    try:
        found["plug-in"] = derived.dic(run)["total", "pD"]
    except UsageError as refusal:
        notes.append(f"The plug-in {refusal.cause}.")
    try:
        divergences = Penalties(run)
        found |= {"pD": divergences.pd.sum(), "popt": divergences.popt.sum()}
    except UsageError as refusal:
        notes.append(f"{refusal.cause}.")
    mean, penalty = np.full(len(found), draws.mean()), np.array(list(found.values()))
    columns = {"Dbar": mean, "penalty": penalty, "DIC": mean + penalty, "as in": list(PROGRAMS.values())}
    return PenalisedDeviances(list(found), columns, notes)


def leverage(run: Run) -> Leverages:
    """Each observation's share of DIC's Dbar, Dhat and pD (Spiegelhalter and others 2002, section 6.3)."""
    posterior, graph = run.model.posterior, run.model.posterior.graph
    observed = derived.observations(run.model, "leverage")
    posterior.plug_in()  # which refuses discrete parents
    stated = gathered(own.nodes for own in likelihood.pointwise(graph, posterior.stated).values())
    parents = graph.leaves_of(stated)
    before, after = (gathered(x.value.nodes(graph) for x in parts) for parts in (posterior.stated, posterior.parts))
    current = np.arange(len(graph), dtype=np.int32)
    current[before] = after
    totals = derived.sums(run, gathered([current[parents], *(own.nodes for own in observed.values())]))
    means = totals / np.float64(run.settings.chains * run.draws)
    dbar, dhat = -2 * means[parents.size :], -2 * Evaluator(graph, stated, parents)(means[: parents.size])
    shapes = {name: run.model.dag.variables[name].nodes.shape for name in observed}
    names = [node for name, own in observed.items() for node in element_names(name, shapes[name], own.positions)]
    with np.errstate(invalid="ignore"):
        return Leverages(names, {"Dbar": dbar, "Dhat": dhat, "leverage": dbar - dhat})

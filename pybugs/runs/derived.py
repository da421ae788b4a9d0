"""What is worked out from a run's draws together with its model: criteria, log likelihoods and predictions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError, warn
from pybugs.graph.dag import UNDEFINED
from pybugs.posterior import derive_prior
from pybugs.posterior.parts import is_constant
from pybugs.results import criteria
from pybugs.results.draws import Draws
from pybugs.runs.built import BuiltModel
from pybugs.runs.ensemble import Floats
from pybugs.runs.memory import allocate
from pybugs.runs.monitors import choose_monitors, gather
from pybugs.runs.run import BLOCK_VALUES, PREDICTIONS, PRIOR, Run

if TYPE_CHECKING:
    from pybugs.posterior.likelihood import Pointwise

# WAIC and LOO use evenly spaced draws, so many that the log likelihoods stay within this many values.
MOST_LOG_LIKELIHOODS, FEWEST_CRITERION_DRAWS = 20_000_000, 1000
MOST_CHECKED, MOST_PICTURED, PICTURED_DRAWS = 8, 5000, 1000  # variables, observations of each, and draws
_THIN_MORE = "Thin the run (--thin), or run fewer iterations."


def observations(model: BuiltModel, purpose: str) -> dict[str, Pointwise]:
    if pointwise := model.posterior.pointwise():
        return pointwise
    raise UsageError(f"{purpose} needs observed nodes, and this model has none")


def observed_variables(model: BuiltModel) -> list[str]:
    """Also where the log likelihood cannot be had, as for some vectors that are partly observed."""
    try:
        return list(model.posterior.pointwise())
    except UsageError:
        plates = (plate for plate in model.dag.plates if is_constant(model.dag.graph, plate.value).any())
        return list(dict.fromkeys(plate.variable.name for plate in plates))


def _evaluated(run: Run, nodes: Nodes, step: int = 1) -> Iterator[Floats]:
    """Nodes at every `step`th stored draw, in blocks of (chains, draws, nodes)."""
    posterior = run.model.posterior
    nodes, leaves = posterior.without_cuts(nodes), posterior.leaves
    leaves = leaves[np.isin(leaves, posterior.graph.leaves_of(nodes))]
    evaluate = Evaluator(posterior.graph, nodes, leaves, run.seed_for(PREDICTIONS))
    seen = 0
    for block in run.unknowns(nodes.size, leaves):
        yield evaluate(block[:, -seen % step :: step])
        seen += block.shape[1]


def at_draws(run: Run, nodes: Nodes, step: int = 1) -> Floats:
    """Nodes at every `step`th stored draw: (nodes, chains, draws)."""
    out, filled = allocate(nodes.size, run.settings.chains, -(-run.draws // step), _THIN_MORE), 0
    for block in _evaluated(run, nodes, step):
        out[:, :, filled : filled + block.shape[1]] = np.moveaxis(block, -1, 0)
        filled += block.shape[1]
    return out


def criterion_step(run: Run, terms: int) -> int:
    return max(1, run.settings.chains * run.draws // max(MOST_LOG_LIKELIHOODS // terms, FEWEST_CRITERION_DRAWS))


def sums(run: Run, nodes: Nodes) -> Floats:
    return np.asarray(sum(block.sum(axis=(0, 1)) for block in _evaluated(run, nodes)))


def dic_sums(run: Run) -> Floats:
    """What DIC needs the means of, added over the run's draws."""
    observed = [each.nodes for each in observations(run.model, "DIC").values()]
    return sums(run, np.concatenate([run.model.posterior.plug_in()[0], *observed]))


def dic(run: Run) -> criteria.Criterion:
    return dic_from(run.model, dic_sums(run) / np.float64(run.settings.chains * run.draws))


def dic_from(model: BuiltModel, averages: Floats) -> criteria.Criterion:
    pointwise = observations(model, "DIC")
    parents, deviance_at = model.posterior.plug_in()
    ends = np.cumsum([parents.size, *(observed.nodes.size for observed in pointwise.values())])
    of_parents, *log_likelihoods = np.split(averages, ends[:-1])
    at_means = deviance_at(of_parents)
    return criteria.dic(
        {name: (-2 * mean.sum(), at_means[name]) for name, mean in zip(pointwise, log_likelihoods, strict=True)}
    )


def log_likelihood(run: Run, purpose: str, every_draw: bool) -> dict[str, Floats]:
    """By observed variable: (chains, draws, *shape), with NaN for elements that are not observations."""
    pointwise = observations(run.model, purpose)
    shapes = {name: run.model.dag.variables[name].nodes.shape for name in pointwise}
    grids = []
    for name, observed in pointwise.items():
        grids.append(np.full(math.prod(shapes[name]), UNDEFINED, np.int32))
        grids[-1][observed.positions] = observed.nodes
    nodes = np.concatenate(grids)
    step = 1 if every_draw else criterion_step(run, nodes.size)
    values = at_draws(run, np.where(nodes == UNDEFINED, nodes.max(), nodes), step)
    values[nodes == UNDEFINED] = np.nan
    pieces = np.split(values, np.cumsum([grid.size for grid in grids[:-1]], dtype=int))
    return {
        name: np.moveaxis(piece, 0, -1).reshape(*values.shape[1:], *shape)
        for (name, shape), piece in zip(shapes.items(), pieces, strict=True)
    }


def observed_data(model: BuiltModel) -> dict[str, Floats]:
    graph, found = model.dag.graph, {}
    for name in observed_variables(model):
        variable = model.dag.variables[name]
        known = variable.stochastic & (graph.op[variable.nodes] == store.CONSTANT)
        found[name] = np.where(known, graph.lo[variable.nodes], np.nan)
    return found


def replicate_nodes(model: BuiltModel) -> Mapping[str, Nodes]:
    if replicates := model.posterior.replicates():
        return replicates
    raise UsageError("predictive draws need observed nodes whose distribution can be drawn from; this model has none")


def posterior_predictive(run: Run) -> Draws:
    replicates = replicate_nodes(run.model)
    chosen = gather(replicates, {name: np.flatnonzero(nodes != UNDEFINED) for name, nodes in replicates.items()})
    return Draws(chosen.names, at_draws(run, chosen.nodes), chosen.shapes, run.before + run.thin, run.thin)


def predictive_checks(run: Run, texts: Sequence[str]) -> dict[str, tuple[Floats, Floats]]:
    """For a picture, by title: some observations, and their replicates at evenly spaced draws."""
    replicates, data, dag = replicate_nodes(run.model), observed_data(run.model), run.model.dag
    if not texts and len(replicates) > MOST_CHECKED:
        warn(
            f"the predictive plot shows {MOST_CHECKED} of {len(replicates)} variables",
            advice="Name others to see them.",
        )
    chosen = {}
    for text in texts or list(replicates)[:MOST_CHECKED]:
        variable, at = dag.select(text)
        if (name := variable.name) in replicates:
            at = at[(replicates[name].reshape(-1)[at] != UNDEFINED) & ~np.isnan(data[name].reshape(-1)[at])]
        if name in replicates and at.size:
            some = at[np.linspace(0, at.size - 1, min(at.size, MOST_PICTURED)).astype(int)]
            title = text if some.size == at.size else f"{text} ({some.size:,} of {at.size:,} observations)"
            chosen[title] = data[name].reshape(-1)[some], replicates[name].reshape(-1)[some]
        elif texts:
            raise UsageError(f"{text} has no observed values that can be replicated")
    if not (chosen and run.draws):
        raise UsageError("there are no observed values, or no draws, to plot")
    nodes = [own for _, own in chosen.values()]
    values = at_draws(run, np.concatenate(nodes), max(1, run.settings.chains * run.draws // PICTURED_DRAWS))
    pieces = np.split(values.reshape(len(values), -1), np.cumsum([own.size for own in nodes[:-1]], dtype=int))
    return {title: (seen, piece) for (title, (seen, _)), piece in zip(chosen.items(), pieces, strict=True)}


def prior_predictive(model: BuiltModel, draws: int, monitor: Sequence[str], seed: int) -> Draws:
    prior = derive_prior(model.dag, model.inputs.data)
    usual = [*choose_monitors(model.posterior, ()).shapes, *observed_variables(model)]
    chosen = choose_monitors(prior, monitor or usual)
    values = allocate(chosen.nodes.size, 1, draws, "Ask for fewer draws, or for fewer nodes.")
    evaluate = Evaluator(prior.graph, chosen.nodes, seed=np.random.SeedSequence(seed, spawn_key=[PRIOR]))
    size = max(1, BLOCK_VALUES // chosen.nodes.size)
    for block in (values[:, 0, first : first + size] for first in range(0, draws, size)):
        block[:] = evaluate(np.empty((block.shape[1], 0))).T
    return Draws(chosen.names, values, chosen.shapes)


def unknown_values(run: Run) -> list[Mapping[str, Floats]]:
    """Where each chain stands, in the form of starting values."""
    posterior, variables = run.model.posterior, run.model.dag.variables
    graph = posterior.graph
    names = [name for name in dict.fromkeys(unknown.name for unknown in posterior.unknowns) if name in variables]
    states = np.array([chain.position() for chain in run.ensemble.chains])
    chains: list[dict[str, Floats]] = [{} for _ in states]
    for name in names:
        variable = variables[name]
        free = variable.stochastic & (graph.op[variable.nodes] != store.CONSTANT)
        nodes = posterior.without_cuts(posterior.values[name][free])
        for chain, values in zip(chains, Evaluator(graph, nodes, posterior.leaves)(states), strict=True):
            chain[name] = np.full(free.shape, np.nan)
            chain[name][free] = values
    return list(chains)

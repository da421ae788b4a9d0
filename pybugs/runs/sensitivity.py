"""Which priors move which results, and where a prior conflicts with the data."""

from collections import defaultdict

import numpy as np

from pybugs.algebra import Expr, Nodes
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError
from pybugs.graph.wording import listed
from pybugs.posterior.density import log_density
from pybugs.posterior.levels import has_data, refuse_without_joint, top_level
from pybugs.posterior.parts import Role, gathered
from pybugs.posterior.target import Posterior, Unknown
from pybugs.results.draws import Draws
from pybugs.results.scaling import Scaling, disagreement
from pybugs.results.table import Table
from pybugs.runs.ensemble import Floats
from pybugs.runs.run import Run

SENSITIVE, SURE = 0.05, 2.0  # a distance, and its least ratio to the noise
CONFLICT = 2.5  # sds
FEWEST_DRAWS, MOST_DRAWS, MOST_LOOKS, MOST_NAMED = 400, 50_000, 1000, 6
NEAR_LIMIT, PRESSED = 0.05, 0.005  # the last share of a uniform's range, and the share of the draws in it


class Sensitivity(Table):
    """A row for each monitored node. `by_prior` has the same rows, and the sensitivity to each variable's prior."""

    title = "Sensitivity"
    fixed_decimals = dict.fromkeys(("prior", "likelihood", "shift"), 3)
    by_prior: Table


def check(posterior: Posterior) -> None:
    """Refuse a model that has no priors to weigh against data. This needs no draws."""
    refuse_without_joint(posterior, "prior sensitivity")
    if not posterior.pointwise():
        raise UsageError("prior sensitivity needs observed nodes, and this model has none")
    if not top_level(posterior):
        raise UsageError("prior sensitivity needs a prior that the data inform, and this model has none")


def _log_factors(posterior: Posterior, priors: list[Unknown]) -> tuple[list[str], Nodes]:
    """The variables with priors, and nodes for the log of each prior and then of the likelihood."""
    graph, by_name = posterior.graph, defaultdict(list)
    for prior in priors:
        by_name[prior.name].append(log_density(prior.part).broadcast_to(prior.lanes.shape).nodes(graph))
    groups = [*by_name.values(), [observed.nodes for observed in posterior.pointwise().values()]]
    return list(by_name), gathered(Expr.of(graph, gathered(group)).sum().nodes(graph) for group in groups)


def _at_draws(run: Run, factors: Nodes, details: Nodes, step: int) -> tuple[Floats, Floats]:
    """The factors as (nodes, draws) at every `step`th draw, and the details as (draws, nodes) at a few."""
    graph, sparse = run.model.posterior.graph, 1 + run.settings.chains * run.draws // MOST_LOOKS
    leaves = graph.leaves_of(np.append(factors, details))
    evaluate, look = Evaluator(graph, factors, leaves), Evaluator(graph, details, leaves)
    logs, looks, seen = [], [], 0
    for block in run.unknowns(factors.size, leaves):
        logs.append(evaluate(block[:, -seen % step :: step]))
        looks += list(look(block[:, -seen % sparse :: sparse]))
        seen += block.shape[1]
    return np.concatenate(logs, 1).reshape(-1, factors.size).T, np.concatenate(looks)


def _details(posterior: Posterior, scalars: list[Unknown]) -> Nodes:
    """Three rows: the scalars' values, their leaves, and the leaves' log priors."""
    rows = [
        [x.coordinates.value for x in scalars],
        [Expr.of(posterior.graph, x.coordinates.leaves) for x in scalars],
        [(log_density(x.part) + x.coordinates.log_jacobian).broadcast_to(x.lanes.shape) for x in scalars],
    ]
    return np.array([gathered(x.nodes(posterior.graph) for x in row) for row in rows])


def _is_flat(prior: Unknown) -> bool:
    return bool(np.isfinite(log_density(prior.part).known()).all())


def _is_pressed(posterior: Posterior, prior: Unknown, values: Floats) -> bool:
    """Whether draws reach an end of a uniform prior. 0 is a natural end, and so is 1, except for a scale."""
    if not prior.part.distribution.limited_by_parameters:
        return False
    lo, hi = (limit.known() for limit in prior.part.parameters)
    share = (values - lo) / (hi - lo)
    near = ((share < NEAR_LIMIT) & (lo != 0)) | (share > 1 - NEAR_LIMIT)
    spreads = gathered(x.parameters[1].nodes(posterior.graph) for x in posterior.parts if x.distribution.located)
    is_scale = np.isin(prior.coordinates.leaves[:, 0], posterior.graph.leaves_of(spreads))
    return bool(((near.mean(0) > PRESSED) & ~((hi == 1) & ((lo == -1) | ((lo == 0) & ~is_scale)))).any())


def _blind_spots(posterior: Posterior, scalars: list[Unknown], values: list[Floats]) -> list[str]:
    pressed = {x.name: 0 for x, own in zip(scalars, values, strict=True) if _is_pressed(posterior, x, own)}
    flat = {x.name: 0 for x in scalars if _is_flat(x) and x.name not in pressed}
    forward = [x for x in posterior.parts if x.role == Role.FORWARD and not has_data(posterior, x.plate)]
    alone = {x.plate.variable.name: 0 for x in forward if all(p.is_constant for p in x.parameters)}
    notes = {
        "The draws of {} reach the end of a uniform prior, so the results depend on where it was put.": pressed,
        "A power does not change a flat prior, so this does not test that of {}.": flat,
        "No data bear on {}, so the prior is all that is known there. The table leaves that out.": alone,
    }
    return [note.format(listed(list(names), MOST_NAMED)) for note, names in notes.items() if names]


def _table(nodes: list[str], names: list[str], responses: Floats, conflicts: set[str]) -> Sensitivity:
    """`responses` are (nodes, the fields of a response, factors): each prior, the likelihood, and all the priors."""
    distances, noises, shifts = np.moveaxis(responses, 1, 0)
    moved = (distances >= SENSITIVE) & (distances > SURE * noises)
    by_priors = moved[:, :-2]
    strongest, flagged = (distances[:, :-2] + by_priors).argmax(1), by_priors.any(1) | moved[:, -1]
    at_odds = (by_priors & np.isin(names, list(conflicts))).any(1)
    diagnosis = np.where(at_odds, "conflict", np.where(moved[:, -2], "prior matters", "weak data"))
    columns = {
        "prior": distances[:, -1],
        "likelihood": distances[:, -2],
        "strongest": np.where(flagged, np.array(names)[strongest], "-"),
        "shift": np.where(flagged, shifts[np.arange(len(nodes)), strongest], shifts[:, -1]),
        "diagnosis": np.where(flagged, diagnosis, "-"),
    }
    notes = []
    for k in np.flatnonzero(by_priors.any(0)).tolist():
        order = np.argsort(-distances[:, k])
        affected = listed([nodes[row] for row in order[by_priors[order, k]]], MOST_NAMED)
        verdict = "conflicts with the data, and moves" if names[k] in conflicts else "moves"
        notes.append(f"The prior of {names[k]} {verdict} {affected}.")
    if (noises[~flagged, :-2] > SENSITIVE / SURE).any():
        notes.append("The draws are too few to show every sensitivity. Run more iterations.")
    table = Sensitivity(
        nodes,
        columns,
        notes or ([] if flagged.any() else ["A small change in the power of a prior moves no result much."]),
    )
    table.by_prior = Table(nodes, dict(zip(names, distances.T, strict=False)))
    table.by_prior.fixed_decimals = dict.fromkeys(names, 3)
    return table


def sensitivity(run: Run, results: Draws) -> Sensitivity:
    """`results` pair with the run's stored draws."""
    posterior, total = run.model.posterior, run.settings.chains * run.draws
    check(posterior)
    if total < FEWEST_DRAWS:
        raise UsageError(f"prior sensitivity needs at least {FEWEST_DRAWS} draws, and this run has {total}")
    priors, step = top_level(posterior), -(-total // MOST_DRAWS)
    scalars = [prior for prior in priors if prior.coordinates.form == "scalar"]
    names, factors = _log_factors(posterior, priors)
    logs, looks = _at_draws(run, factors, _details(posterior, scalars), step)
    if not np.isfinite(logs).all():
        raise UsageError("prior sensitivity cannot be worked out, because a density is not finite at some draws")
    ends = np.cumsum([prior.lanes.size for prior in scalars], dtype=int)
    gaps = np.split(disagreement(looks[:, 1], looks[:, 2]), ends)
    conflicts = {prior.name for prior, gap in zip(scalars, gaps, strict=False) if (gap > CONFLICT).any()}
    scaling = Scaling(np.vstack([logs, logs[:-1].sum(0)]))
    responses = np.array([scaling.response(draws[:, ::step].reshape(-1)) for draws in results.values])
    table = _table(list(results.names), names, responses, conflicts)
    table.notes += tuple(_blind_spots(posterior, scalars, np.split(looks[:, 0], ends, axis=1)[:-1]))
    return table

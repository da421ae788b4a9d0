"""Leaving out a group that has random effects of its own, where plain importance sampling fails.

For effects u of the group's data y, shared unknowns s and any density q, the posterior mean of
q(u | s) / (p(y | u, s) p(u | s)) is 1 / p(y | the other groups) (Gelfand and Dey 1994). Plain LOO takes the prior
for q. A normal that is fitted to the draws of u given s makes the ratio nearly 1 / p(y | s), as if u were integrated
out.
"""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Nodes
from pybugs.engine.evaluator import Evaluator
from pybugs.posterior.density import Origin, log_density
from pybugs.posterior.parts import Role, Side, by_lane, gathered
from pybugs.posterior.target import Posterior, Unknown
from pybugs.runs import derived
from pybugs.runs.ensemble import Floats
from pybugs.runs.groups import Groups
from pybugs.runs.run import PREDICTIONS, Run

Indexes = NDArray[np.intp]
SHARED, DEEPEST, MOST_STEPS = -1, 100, 50_000_000
DRAWS_FOR_EACH_COEFFICIENT, TRIALS = 20, 1000
NARROWING = 0.9  # of q's standard deviations, since the ratio has a heavy tail wherever q is the wider


class _Ownership(NamedTuple):
    """The unknowns' lanes, end to end, each with its group or SHARED. `touched` pairs groups with leaves they use."""

    lane_of_leaf: Indexes
    group_of_lane: Indexes
    touched: tuple[Indexes, Indexes]


def _factors_by_lane(posterior: Posterior) -> tuple[Nodes, list[Origin]]:
    """The factors and their origins, with rows of data that were pooled taken apart again."""
    ends = np.cumsum([lanes.size for _, lanes in posterior.origins])
    nodes, origins = np.split(posterior.factors, ends)[:-1], list(posterior.origins)
    for part in {id(part): part for part, _ in origins if part.distribution.pools and part.value.is_constant}.values():
        nodes.append(np.broadcast_to(log_density(part).nodes(posterior.graph), part.lanes.size))
        origins.append((part, np.arange(part.lanes.size, dtype=np.int32)))
        for k, (other, lanes) in enumerate(posterior.origins):
            if other is part:
                nodes[k], origins[k] = nodes[k][:0], (part, lanes[:0])
    return gathered(nodes), origins


def _factor_owners(posterior: Posterior, origins: list[Origin], groups: Groups) -> Indexes:
    """For each factor: its group's number, or after those its unknown lane's, or SHARED."""
    sizes = [unknown.part.lanes.size for unknown in posterior.unknowns]
    starts = dict(
        zip((id(x.part) for x in posterior.unknowns), len(groups.names) + np.cumsum([0, *sizes]), strict=False)
    )
    owners = []
    for part, lanes in origins:
        if id(part) in starts:
            owners.append(starts[id(part)] + lanes)
        elif part.role in (Role.OBSERVED, Role.INTEGRATED) and (name := part.plate.variable.name) in groups.by_element:
            owners.append(groups.by_element[name][by_lane(part.positions)[lanes, 0]])
        else:
            owners.append(np.full(lanes.size, SHARED))
    return np.concatenate(owners)


def _ownership(posterior: Posterior, groups: Groups) -> _Ownership | None:
    """A lane is a group's own if all the evidence below it is in that group."""
    count = len(groups.names)
    widths = [np.full(len(x.coordinates.leaves), x.coordinates.leaves.shape[1]) for x in posterior.unknowns]
    lane_of_leaf = np.repeat(np.arange(sum(map(len, widths))), np.concatenate(widths))
    factors, origins = _factors_by_lane(posterior)
    if not (pairs := posterior.graph.incidence(factors, posterior.leaves, MOST_STEPS)):
        return None
    owners, parents = _factor_owners(posterior, origins, groups)[pairs[0]], count + lane_of_leaf[pairs[1]]
    # The least and greatest group below each owner. The last entry is the one that SHARED picks.
    least, most = np.full(count + lane_of_leaf[-1] + 2, count), np.full(count + lane_of_leaf[-1] + 2, SHARED)
    least[:count] = most[:count] = np.arange(count)
    least[SHARED] = SHARED
    for _ in range(DEEPEST):
        before = (most - least).sum()
        np.minimum.at(least, parents, least[owners])
        np.maximum.at(most, parents, most[owners])
        if (most - least).sum() == before:
            group = np.where(least == most, least, SHARED)
            return _Ownership(lane_of_leaf, group[count:-1], (group[owners], pairs[1].astype(np.intp)))
    return None


def _is_normalised(posterior: Posterior, unknown: Unknown) -> NDArray[np.bool_]:
    """The lanes whose factor is a prior that adds up to 1, whatever its parents are."""
    part = unknown.part
    return (part.sides(posterior.graph) == Side.PRIOR) & (
        part.distribution.proper and not (part.bounded or part.ordered)
    )


def _is_free(posterior: Posterior, unknown: Unknown) -> NDArray[np.bool_]:
    graph, leaves = posterior.graph, unknown.coordinates.leaves
    unbounded = (np.isinf(graph.lo[leaves]) & np.isinf(graph.hi[leaves])).all(axis=1)
    return np.asarray(unbounded & (unknown.coordinates.form in ("scalar", "vector")))


def _log_priors(posterior: Posterior, chosen: NDArray[np.bool_]) -> Nodes:
    nodes, first = [], 0
    for unknown in posterior.unknowns:
        size = unknown.part.lanes.size
        if (own := chosen[first : first + size]).any():
            density = log_density(unknown.part) + unknown.coordinates.log_jacobian
            nodes.append(np.broadcast_to(density.nodes(posterior.graph), size)[own])
        first += size
    return gathered(nodes)


def _fitted(effects: Floats, shared: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """From (draws, leaves): log q at each draw, and a draw from each q. Each half's q is fitted to the other half.

    Its means, and the logs of its scales, are linear in the shared leaves.
    """
    count = len(effects)
    design = np.column_stack([np.ones(count), (shared - shared.mean(axis=0)) / (shared.std(axis=0) + 1e-300)])
    log_q, new, halves = np.empty(count), np.empty_like(effects), (slice(count // 2), slice(count // 2, None))
    for own, other in (halves, halves[::-1]):
        means = design @ np.linalg.lstsq(design[other], effects[other], rcond=1e-8)[0]
        sizes = np.log(np.abs(effects - means)[other] + 1e-300)
        log_scales = design @ np.linalg.lstsq(design[other], sizes, rcond=1e-8)[0]
        residuals = (effects - means) * np.exp(-log_scales)
        root = NARROWING * np.linalg.cholesky(residuals[other].T @ residuals[other] / len(residuals[other]))
        scores = residuals[own] @ np.linalg.inv(root).T
        log_q[own] = -(scores**2 / 2 + math.log(2 * math.pi) / 2 + np.log(np.diag(root)) + log_scales[own]).sum(axis=1)
        new[own] = means[own] + rng.standard_normal(scores.shape) @ root.T * np.exp(log_scales[own])
    return log_q, new


def _members(group: Indexes, leaf: Indexes, count: int) -> list[Indexes]:
    """The distinct leaves that are paired with each group."""
    width = leaf.max(initial=0) + 1
    group, leaf = np.divmod(np.unique((group * width + leaf)[group != SHARED]), width)
    return np.split(leaf, np.searchsorted(group, np.arange(1, count)))


def _possible(posterior: Posterior, groups: Groups, found: _Ownership, states: Floats) -> NDArray[np.bool_]:
    """The groups whose data and effects have some density at all of these states."""
    graph, count = posterior.graph, len(groups.names)
    factors, origins = _factors_by_lane(posterior)
    whose = np.concatenate([np.arange(count), found.group_of_lane, [SHARED]])[
        _factor_owners(posterior, origins, groups)
    ]
    densities = Expr.of(graph, factors[whose != SHARED]).sum_by(whose[whose != SHARED], count)
    return np.asarray(np.isfinite(Evaluator(graph, densities.nodes(graph), posterior.leaves)(states)).all(axis=0))


def _effects(posterior: Posterior, found: _Ownership) -> Indexes:
    """The group of each lane whose prior q can replace, and SHARED for the rest."""
    owner = found.group_of_lane
    normalised = np.concatenate([_is_normalised(posterior, unknown) for unknown in posterior.unknowns])
    free = np.concatenate([_is_free(posterior, unknown) for unknown in posterior.unknowns])
    return np.where(free & ~np.isin(owner, owner[~normalised]), owner, SHARED)


def with_effects_out(run: Run, groups: Groups) -> tuple[Floats, Floats] | None:
    """The groups' log likelihoods, and the logs of the ratios above, inverted: (groups, chains, draws).

    A group that this does not suit has its log likelihood in both. None if it suits no group.
    """
    posterior, count = run.model.posterior, len(groups.names)
    graph, leaves = posterior.graph, posterior.leaves
    if posterior.cut_leaves.size or posterior.private_leaves.size or not (posterior.factors.size and leaves.size):
        return None
    if not (found := _ownership(posterior, groups)):
        return None
    owner = _effects(posterior, found)
    if not (chosen := owner != SHARED).any():
        return None
    priors = Expr.of(graph, _log_priors(posterior, chosen)).sum_by(owner[chosen], count)
    nodes = gathered([groups.totals, (priors + Expr.of(graph, groups.totals)).nodes(graph), leaves])
    values = derived.at_draws(run, nodes, derived.criterion_step(run, nodes.size))
    plain, ratios, states = np.split(values.reshape(len(values), -1), [count, 2 * count])

    users, used = found.touched
    shared = _members(np.where(found.group_of_lane[found.lane_of_leaf[used]] == SHARED, users, SHARED), used, count)
    effects = _members(owner[found.lane_of_leaf], np.arange(leaves.size), count)
    step, room = max(1, states.shape[1] // TRIALS), states.shape[1] // DRAWS_FOR_EACH_COEFFICIENT
    trials, fitted, rng = (
        states[:, ::step].copy(),
        np.zeros(count, bool),
        np.random.default_rng(run.seed_for(PREDICTIONS)),
    )
    for group, (own, others) in enumerate(zip(effects, shared, strict=True)):
        if 0 < own.size <= room:
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):  # as when an effect never moved
                log_q, new = _fitted(states[own].T, states[others[: room - own.size]].T, rng)
                ratios[group] -= log_q
                trials[own], fitted[group] = new[::step].T, np.isfinite(log_q).all()
    # Whatever mass q has on impossible values would be missed.
    unsuited = ~(fitted & _possible(posterior, groups, found, trials.T))
    ratios[unsuited] = plain[unsuited]
    return values[:count], values[count : 2 * count]

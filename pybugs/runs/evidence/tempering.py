"""A ladder of bridges from the posterior down to independent Gaussians fitted to it (Fan and others 2011).

Each rung is a posterior like any other, so it gets the engine's own moves: counts, ties and walls included.
"""

import math
from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes, floor, store, where
from pybugs.engine.evaluator import Evaluator
from pybugs.library.continuous import Normal
from pybugs.library.distribution import Coordinates, clip
from pybugs.library.draws import Random
from pybugs.planning import Sampler
from pybugs.posterior.parts import gathered
from pybugs.runs.ensemble import Ensemble, Floats
from pybugs.runs.evidence.bridge import FAILED, Bridge, Estimate, bridge, effective_draws, error_of, variance_of_mean
from pybugs.runs.evidence.integrand import Integrand
from pybugs.runs.evidence.walk import MOST_VALUES, Walk, burnt
from pybugs.runs.progress import Progress

POWER = "(power)"
CHAINS, BURNIN, FIRST_SWEEPS, MOST_SWEEPS = 4, 300, 2000, 64_000
AIMED_EFFECTIVE, FEWEST_EFFECTIVE, RUNG_NANOSECONDS = 8000, 100, 4e8
MOST_RUNGS, STRIDE, LAST_ERROR = 50, 1.3, 0.02  # a stride is in sds of the log ratio
REFERENCE_DRAWS, LEAST_COUNT_SD = 8000, 0.3


def _reference(integrand: Integrand, states: Floats) -> tuple[Nodes, Nodes]:
    """The log density of each leaf, and a draw of it: a Gaussian within its limits, rounded for a count."""
    graph, normal, whole = integrand.graph, Normal(), integrand.whole
    x, sd = Expr.of(graph, integrand.leaves), np.maximum(states.std(0), np.where(whole, LEAST_COUNT_SD, 1e-100))
    shape = Expr(states.mean(0)), Expr(sd**-2.0)
    lo, hi = Expr(integrand.lo - whole / 2), Expr(integrand.hi + whole / 2)
    height = where(whole, normal.log_mass(x - 0.5, x + 0.5, *shape), normal.log_density(x, *shape))
    drawn = normal.draw_between(Random(graph, x.shape), lo, hi, *shape)
    drawn = clip(where(whole, floor(drawn + 0.5), drawn), integrand.lo, integrand.hi)
    return (height - normal.log_mass(lo, hi, *shape)).nodes(graph), drawn.nodes(graph)


def _ladder_sampler(integrand: Integrand, reference: Nodes, walls: Nodes) -> Sampler:
    """For the integrand to a power, times the reference to the rest. The power is the last leaf, and is held."""
    graph, terms, posterior = integrand.graph, integrand.terms, integrand.posterior
    leaf = graph.leaves(1, 1e-300, 1.0)
    power, hard = Expr.of(graph, leaf), graph.op[terms.nodes] == store.REQUIRE
    soft = power * Expr.of(graph, terms.nodes[~hard]) * terms.weights[~hard], (1 - power) * Expr.of(graph, reference)
    unknowns = []
    for unknown in posterior.unknowns:
        leaves = unknown.coordinates.leaves
        if (left := integrand.columns(leaves) >= 0).any():
            leaves = leaves if left.all() else leaves[left][:, None]
            unknowns.append(replace(unknown, coordinates=replace(unknown.coordinates, leaves=leaves)))
    held = replace(unknowns[0], name=POWER, coordinates=Coordinates("scalar", leaf[None], power, 0 * power, abs))
    factors = gathered([walls, terms.nodes[hard], *(x.nodes(graph) for x in soft)])
    graph.freeze()
    rung = replace(posterior, graph=graph, unknowns=[*unknowns, held], factors=factors, held=frozenset([POWER]))
    return Sampler(rung)


class Ladder:
    def __init__(
        self, integrand: Integrand, walls: Nodes, states: Floats, rng: np.random.Generator, threads: int
    ) -> None:
        graph, self._integrand, self._rng, self._threads = integrand.graph, integrand, rng, threads
        heights, draws = _reference(integrand, states)
        # A state beyond the walls has no density at any power, which is the same as an infinite reference.
        below = Expr.of(graph, heights).sum() - Expr.of(graph, np.append(walls, np.int32(store.ZERO))).sum()
        self._below = Evaluator(graph, below.nodes(graph), integrand.leaves)
        self._sampler = _ladder_sampler(integrand, heights, walls)
        self._states = states[rng.choice(len(states), CHAINS)]
        count = min(REFERENCE_DRAWS, max(1000, MOST_VALUES // draws.size))
        self._ground = self._log_ratios(Evaluator(graph, draws, seed=self._seed())(np.empty((count, 0))))

    def _seed(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(int(self._rng.integers(2**62)))

    def _log_ratios(self, states: Floats) -> Floats:
        ratios = self._integrand.heights(states) - self._below(states)
        return np.where(ratios < np.inf, ratios, -np.inf)

    def _rung(self, power: float) -> Floats | None:
        """The log ratios at draws for this power, from chains that begin where the last rung's ended."""
        starts, seeds = [np.append(state, power) for state in self._states], [self._seed() for _ in self._states]
        walk = Walk(burnt(Ensemble(self._sampler, starts, seeds, self._threads), BURNIN), self._seed())
        most, sweeps = min(MOST_SWEEPS, RUNG_NANOSECONDS / self._sampler.cost), FIRST_SWEEPS
        while True:
            states = walk.reach(sweeps).values(self._integrand.leaves)
            ratios, self._states = self._log_ratios(states), states[:, -1]
            if not np.isfinite(ratios).all():
                return None
            effective = effective_draws(ratios)
            if effective > AIMED_EFFECTIVE or sweeps >= (most if effective > FEWEST_EFFECTIVE else 8 * max(most, 2000)):
                return ratios if effective > FEWEST_EFFECTIVE else None
            sweeps *= 2

    def descend(self, progress: Progress) -> Estimate:
        power, total, variance = 1.0, 0.0, 0.0
        above: Bridge | None = None
        ratios = self._rung(power)
        for rung in range(MOST_RUNGS):
            if ratios is None:
                break
            progress.show(max(1 - power, rung / MOST_RUNGS))
            step = min(STRIDE / (ratios.std() + 1e-300), 0.7 * power)
            last, lower = bridge(power * ratios, power * self._ground), None
            if not (last and (error_of(last) < LAST_ERROR or power * ratios.std() < STRIDE / 2)):
                last, lower = None, self._rung(power - step)
            if not (span := last or (lower is not None and bridge(step * ratios, step * lower))):
                break
            # A rung's draws serve the spans on both sides of it.
            variance += variance_of_mean(span.upper + (above.lower if above else 0.0))
            total += span.value
            if last:
                return Estimate(total, math.sqrt(variance + variance_of_mean(last.lower)), "tempering")
            power, ratios, above = power - step, lower, span
        return FAILED

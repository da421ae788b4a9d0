"""The mean deviance of each observed node, and the penalties that rjags adds to it: pD and popt.

Both compare what two independent chains predict for a node (Plummer 2002 and 2008). pD is the mean Kullback-Leibler
divergence between the two. popt is the sum of both directions, weighted so as to leave the node's own value out.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Expr, Nodes
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError
from pybugs.graph.dag import UNDEFINED
from pybugs.library.distribution import all_of
from pybugs.posterior import likelihood
from pybugs.posterior.parts import Part, Role, by_lane, gathered
from pybugs.posterior.target import Posterior
from pybugs.runs.derived import observations
from pybugs.runs.ensemble import Floats
from pybugs.runs.run import PREDICTIONS, Run


class _Divergences(NamedTuple):
    pd: Floats
    popt: Floats
    pd_by_draw: Floats


class _Replicates(NamedTuple):
    """`log_density` and `possible` have a node for each observed one, in terms of `leaves`, which stand for `drawn`."""

    drawn: Nodes
    leaves: Nodes
    log_density: Nodes
    possible: Nodes


def _within_support(part: Part) -> Expr:
    inside = Expr(np.ones(part.value.shape))
    for low, high in zip(*part.limits(), strict=True):
        inside = inside & (part.value >= low) & (part.value <= high)
    return all_of(inside)


def _replicates(posterior: Posterior, observed: dict[str, likelihood.Pointwise]) -> _Replicates:
    graph, replicates = posterior.graph, posterior.replicates()
    drawn, leaves, densities, possible = [], [], [], []
    for name, own in observed.items():
        grid = replicates[name].reshape(-1) if name in replicates else None
        if grid is None or (grid[own.positions] == UNDEFINED).any():
            raise UsageError(f"pD and popt need new values of {name}, whose distribution cannot be drawn from")
        stand_ins, inside, parts = grid.copy(), grid.copy(), []
        drawn.append(grid[grid != UNDEFINED])
        leaves.append(graph.leaves(drawn[-1].size, whole=graph.whole[drawn[-1]]))
        stand_ins[grid != UNDEFINED] = leaves[-1]
        for part in (each for each in posterior.parts if each.plate.variable.name == name):
            if (lanes := np.flatnonzero(np.isin(by_lane(part.positions)[:, 0], own.positions))).size:
                part = part.subset(lanes)
                # Censoring is not repeated, so only truncation bounds a new value.
                lower, upper = part.truncation or (None, None)
                value = Expr.of(graph, stand_ins[part.positions])
                parts.append(replace(part, value=value, role=Role.OBSERVED, lower=lower, upper=upper))
                inside[by_lane(part.positions)[:, 0]] = _within_support(parts[-1]).nodes(graph)
        densities.append(likelihood.pointwise(graph, parts)[name].nodes)
        possible.append(inside[own.positions])
    return _Replicates(*map(gathered, (drawn, leaves, densities, possible)))


class Penalties:
    """Figures for each observed node, over a run's record. They are in the order of `names`, and `variables` has the
    variable of each. All is worked out when it is first asked for, from the run as it then stands.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._posterior = run, run.model.posterior
        self._observed = observations(run.model, "a penalised deviance")
        self._log_likelihoods = gathered(own.nodes for own in self._observed.values())
        self.variables = [name for name, own in self._observed.items() for _ in own.positions]

    @cached_property
    def names(self) -> list[str]:
        """Such as `y[3]`, or `y[2,1:3]` for a multivariate node."""
        named = {
            (part.plate.variable.name, first): part.name(lane)
            for part in self._posterior.parts
            if part.plate.variable.name in self._observed
            for lane, first in enumerate(by_lane(part.positions)[:, 0].tolist())
        }
        return [named[name, first] for name, own in self._observed.items() for first in own.positions.tolist()]

    def _evaluator(self, nodes: list[Nodes], *more_leaves: Nodes) -> Evaluator:
        posterior = self._posterior
        whole = posterior.graph.substitute(gathered(nodes), posterior.cut_leaves, posterior.cut_sources, linked=True)
        leaves = gathered([posterior.leaves, *more_leaves])
        return Evaluator(posterior.graph, whole, leaves, self._run.seed_for(PREDICTIONS))

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The mean of each log likelihood, and its variance."""
        evaluate, count = self._evaluator([self._log_likelihoods]), self._run.draws * self._run.settings.chains
        origin, total, squares = np.zeros((3, len(self.variables)))
        for number, block in enumerate(map(evaluate, self._run.unknowns(len(self.variables)))):
            origin = origin if number else block[0, 0].copy()  # so that the squares do not cancel
            block -= origin
            total, squares = total + block.sum((0, 1)), squares + np.square(block).sum((0, 1))
        return total / count + origin, (squares - total**2 / count) / max(count - 1, 1)

    @property
    def deviance(self) -> Floats:
        return -2 * self._moments[0]

    @property
    def waic(self) -> Floats:
        """WAIC's penalty."""
        return self._moments[1]

    def _pairs(self) -> Iterator[tuple[Floats, Floats]]:
        """In blocks of (chains, draws, nodes): the divergence of each chain from the next, and the log of its weight.

        With r the log ratio of the two densities at a value drawn from the first, r tanh(r / 2) has the same mean over
        both orders of a pair as r itself. It is never negative, and has far less noise where the chains are close.
        """
        if self._run.settings.chains < 2:
            raise UsageError("pD and popt compare chains, so they need two or more")
        new, size = _replicates(self._posterior, self._observed), len(self.variables)
        draw = self._evaluator([self._log_likelihoods, new.drawn])
        judge = self._evaluator([new.log_density, new.possible], new.leaves)
        for states in self._run.unknowns(2 * new.drawn.size):
            fits, values = np.split(draw(states), [size], axis=2)
            own, other = (judge(np.concatenate([x, values], axis=2)) for x in (states, np.roll(states, 1, axis=0)))
            ratio = np.where(other[..., size:], own[..., :size] - other[..., :size], np.inf)
            # A new value can round to an end of its range, where neither density is finite.
            ratio[~np.isfinite(own[..., :size])] = 0
            yield ratio * np.tanh(ratio / 2), -fits - np.roll(fits, 1, axis=0)

    @cached_property
    def _divergences(self) -> _Divergences:
        total, weighted, weights = np.zeros((3, len(self.variables)))
        scale, by_draw = np.full(total.size, -np.inf), []
        with np.errstate(all="ignore"):
            for divergence, log_weight in self._pairs():
                by_draw.append(divergence.sum(2).mean(0))
                total += divergence.mean(0).sum(0)
                earlier, scale = scale, np.maximum(scale, log_weight.max((0, 1)))
                weight, shrink = np.exp(log_weight - scale), np.exp(earlier - scale)
                weighted = weighted * shrink + (weight * divergence).sum((0, 1))
                weights = weights * shrink + weight.sum((0, 1))
            return _Divergences(total / self._run.draws, 2 * weighted / weights, np.concatenate(by_draw))

    @property
    def pd(self) -> Floats:
        """Infinite for a node whose possible values differ between states of the chains."""
        return self._divergences.pd

    @property
    def popt(self) -> Floats:
        return self._divergences.popt

    @property
    def pd_by_draw(self) -> Floats:
        """The total over the nodes, at each stored draw."""
        return self._divergences.pd_by_draw

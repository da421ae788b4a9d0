"""Finds out whether a solver's failures cut off part of the posterior.

A failure rejects a proposal. Far out in a tail that does no harm, so counting failures would say little. Instead,
steps from some draws are followed up to where the solver first fails, and the density there is weighed.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, store
from pybugs.engine.evaluator import Evaluator
from pybugs.graph.dummies import SOLVERS, calls_in
from pybugs.posterior.target import Posterior
from pybugs.results.problems import Problem
from pybugs.runs.ensemble import Floats

STEPS, AT_ONCE, MOST_FOLLOWED, HALVINGS = 400, 50, 20, 8
STRIDE = 0.6  # of the difference between two draws
NOTICEABLE = 0.002  # the share of steps that would be taken but for a failure, which is about the mass that is lost


class _Probe:
    def __init__(self, posterior: Posterior, results: Nodes) -> None:
        graph, factors = posterior.graph, posterior.factors
        self.graph = graph
        self.results = results
        self.leaves = np.append(posterior.leaves, posterior.cut_leaves)
        solved = graph.depends(factors, results)
        totals = [Expr.of(graph, factors[chosen]).sum().nodes(graph) for chosen in (solved, ~solved)]
        self._evaluate = Evaluator(graph, np.append(totals, results), self.leaves)

    def __call__(self, states: Floats) -> tuple[Floats, Floats, np.ndarray]:
        """The log density's terms that need a solver, its other terms, and the result that failed, or -1."""
        values = self._evaluate(states)
        solved = values[..., 0]
        others = values[..., 1]
        lost = np.isnan(values[..., 2:])
        allowed = ((self.graph.lo[self.leaves] <= states) & (states <= self.graph.hi[self.leaves])).all(-1)
        failed = allowed & (others > -np.inf) & ~(solved > -np.inf) & lost.any(-1)
        return solved, others, np.where(failed, self.results[lost.argmax(-1)], -1)

    def steps(self, states: Floats, rng: np.random.Generator) -> Floats:
        """Most move all the continuous unknowns. The rest move one count by 1."""
        whole = self.graph.whole[self.leaves] == store.WHOLE
        steps = STRIDE * np.subtract(*rng.choice(states, (2, AT_ONCE))) * ~whole
        if (counts := np.flatnonzero(whole & np.isin(self.leaves, self.graph.leaves_of(self.results)))).size:
            for step in steps[::4]:
                step[:], step[rng.choice(counts)] = 0, rng.choice([-1, 1])
        return steps

    def chance_lost(self, start: Floats, step: Floats, result: int) -> float:
        """The chance that Metropolis would accept a step to where this result begins to fail."""
        step = step * np.isin(self.leaves, self.graph.leaves_of([result]))
        good, bad = start, start + step
        for _ in range(0 if (self.graph.whole[self.leaves[step != 0]] == store.WHOLE).any() else HALVINGS):
            middle = (good + bad) / 2
            good, bad = (good, middle) if self(middle)[2] >= 0 else (middle, bad)
        solved, others, failed = self(np.array([start, good, bad]))
        rise = solved[1] - solved[0] + others[2] - others[0]
        return float(np.exp(min(rise, 0.0))) if failed[2] >= 0 and not np.isnan(rise) else 0.0


def _problem(posterior: Posterior, result: int) -> Problem:
    from pybugs.graph.functionals import FAILURES

    graph = posterior.graph
    solve = posterior.graph.argument(np.array([result]), 1)
    uses = [(relation.name, call) for relation in posterior.dag.relations for call in calls_in(relation, SOLVERS)]
    shown = (use for use in uses if use[0] in posterior.dag.variables)
    held = ((use, posterior.values[use[0]].reshape(-1)) for use in shown)
    name, call = next((use for use, nodes in held if graph.depends(nodes[nodes >= 0], solve).any()), uses[0])
    cause = (
        f"the {call.function} for {name} on line {call.place.line} finds no answer at some plausible values of the "
        "unknowns, and the results leave those values out"
    )
    advice = f"{FAILURES[call.function.partition('.')[0]]} If such values are impossible, rule them out in the priors."
    return Problem("unsolved", (name,), cause, advice)


def has_solver(posterior: Posterior) -> bool:
    return any(calls_in(relation, SOLVERS) for relation in posterior.dag.relations)


def lost_to_solvers(posterior: Posterior, states: Floats, rng: np.random.Generator) -> Problem | None:
    """`states` are some draws, as rows of the posterior's leaves and then of its cuts."""
    from pybugs.engine.subroutines import SOLVE  # only a model with a solver pays for loading them

    graph = posterior.graph
    cone = graph.cone(posterior.factors)
    lookups = cone[graph.op[cone] == store.LOOKUP]
    if not (results := lookups[graph.op[graph.argument(lookups, 1)] == SOLVE.op]).size:
        return None
    probe, tried = _Probe(posterior, results), 0
    failures: list[tuple[Floats, Floats, int]] = []
    with np.errstate(all="ignore"):
        while tried < STEPS and len(failures) < MOST_FOLLOWED:
            starts = rng.choice(states, AT_ONCE)
            steps = probe.steps(states, rng)
            tried = tried + AT_ONCE
            failures += [each for each in zip(starts, steps, probe(starts + steps)[2], strict=True) if each[2] >= 0]
        chances = [probe.chance_lost(*failure) for failure in failures[:MOST_FOLLOWED]]
    if not chances or np.mean(chances) * len(failures) / tried < NOTICEABLE:
        return None
    return _problem(posterior, failures[int(np.argmax(chances))][2])

"""A model's chains, steered as JAGS steers them: adapt, update, and update again with monitors."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import announce
from pybugs.jags import seeds
from pybugs.jags.monitors import AnyMonitor, NodeMonitor, PooledMonitor
from pybugs.posterior.likelihood import DEVIANCE
from pybugs.posterior.parts import gathered
from pybugs.read.syntax import Values
from pybugs.results.draws import Draws
from pybugs.results.problems import Problem
from pybugs.runs.built import BuiltModel
from pybugs.runs.ensemble import Floats
from pybugs.runs.monitors import Positions
from pybugs.runs.penalty import Penalties
from pybugs.runs.run import PREDICTIONS
from pybugs.runs.samples import ConvergenceWarning
from pybugs.runs.settings import DEFAULT_BURNIN, whole
from pybugs.runs.steering import SteeredRun
from pybugs.runs.verdict import find_problems

# Monitors of means and variances exist to save memory, so their draws are made this many values at a time.
MOST_PASSING_VALUES = 25_000_000
# Callers make a draw or two just to learn the names, or to simulate data.
FEWEST_JUDGED = 10
_SAME_AS = {"modes": "unconverged"}  # one stretch of draws may show the one, and the next the other


class Chains:
    """`iteration` counts the iterations that were asked for. Tuning takes DEFAULT_BURNIN sweeps even if fewer were.

    `reported` marks the problems that the user has been warned of.
    """

    def __init__(self, model: BuiltModel, inits: Sequence[Values], seed: int, threads: int | None) -> None:
        self.model, self.steered = model, SteeredRun(model, len(inits), seed, threads)
        for chain, values in enumerate(inits, 1):
            self.steered.load_inits(chain, values)
        self.steered.started()
        self.iteration, self.adapting = 0, True
        self.reported: set[str] = set()
        self._tuned, self._postponed = False, 0

    def _advance(self, sweeps: int) -> None:
        self.steered.advance(sweeps if self._tuned else max(self._postponed + sweeps, DEFAULT_BURNIN))
        self._tuned = True

    def adapt(self, iterations: int) -> bool:
        """Whether tuning is in hand. A short adaptation joins the next update, since one long stretch tunes better."""
        iterations = whole("the number of iterations", iterations, 0)
        if self.adapting:
            if self._tuned or self._postponed + iterations >= DEFAULT_BURNIN:
                self._advance(iterations)
            else:
                self._postponed += iterations
            self.iteration += iterations
        return self._tuned or self._postponed > 0 or not self.adapting

    def update(self, iterations: int, monitors: Sequence[AnyMonitor] = ()) -> None:
        iterations = whole("the number of iterations", iterations, 0)
        if not iterations:
            return
        end, self.adapting = self.iteration + iterations, False
        if due := [monitor for monitor in monitors if monitor.due <= end]:
            first = min(monitor.due for monitor in due)
            step = math.gcd(*(monitor.thin for monitor in due), *(monitor.due - first for monitor in due))
            self._advance(0)
            self._store(due, range(first, end + 1, step))
        else:
            self._advance(iterations)
        self.iteration = end

    def _store(self, monitors: Sequence[AnyMonitor], iterations: range) -> None:
        of_nodes = [monitor for monitor in monitors if isinstance(monitor, NodeMonitor)]
        pooled = [monitor for monitor in monitors if isinstance(monitor, PooledMonitor)]
        # With nothing at all to store, the sweeps would be taken for tuning.
        chosen: dict[str, Positions] = {} if of_nodes else self.steered.elements(DEVIANCE)
        for monitor in of_nodes:
            chosen[monitor.variable] = np.union1d(chosen.get(monitor.variable, monitor.positions), monitor.positions)
        offsets = dict(zip(chosen, np.cumsum([0, *(each.size for each in chosen.values())]), strict=False))
        rows = [offsets[x.variable] + np.searchsorted(chosen[x.variable], x.positions) for x in of_nodes]
        passing = self.steered.chains * sum(x.positions.size for x in of_nodes if x.kind != "trace")
        stretch = max(1, MOST_PASSING_VALUES // passing) if passing else len(iterations)
        watched = self.steered.monitors(chosen)
        to_come = iterations

        def share(values: Floats) -> None:
            nonlocal to_come
            own, to_come = to_come[: values.shape[2]], to_come[values.shape[2] :]
            for monitor, its_rows in zip(of_nodes, rows, strict=True):
                monitor.take(values, its_rows, own)
            if pooled and own:
                penalties = Penalties(self.steered.started())
                for each in pooled:
                    each.take(penalties, own)

        while to_come:
            self.steered.store(watched, min(stretch, len(to_come)), iterations.step, share, keep_unknowns=bool(pooled))

    def warn_of_problems(self, monitors: Sequence[AnyMonitor]) -> None:
        """In one warning. Callers that ask for the same draws again and again hear of each kind of problem once."""
        judged = [monitor for monitor in monitors if monitor.count >= FEWEST_JUDGED]
        alike: dict[tuple[int, int, int], list[Draws]] = {}
        for monitor in judged:
            if isinstance(monitor, NodeMonitor) and monitor.kind == "trace":
                alike.setdefault((monitor.first, monitor.thin, monitor.count), []).append(monitor.draws())
        found: list[Problem] = [] if alike or not judged else list(self.steered.findings)
        for (first, thin, _), group in alike.items():
            names = [name for draws in group for name in draws.names]
            continuous = np.flatnonzero([name in self.steered.continuous for name in names])
            draws = Draws(names, np.concatenate([each.values for each in group]), {}, first, thin)
            found += find_problems(draws, continuous, self.steered.findings)
        asked = zlib.crc32(repr([(monitor.text, monitor.count) for monitor in judged]).encode())
        marks = {str(problem): f"{_SAME_AS.get(problem.kind, problem.kind)} {asked}" for problem in found}
        if text := "\n".join(words for words, mark in marks.items() if mark not in self.reported):
            self.reported.update(marks.values())
            announce(ConvergenceWarning(f"up to iteration {self.iteration}, {text}"), stacklevel=2)

    @cached_property
    def _free(self) -> dict[str, np.ndarray]:
        """For each variable that has any, which elements are stochastic and not observed."""
        dag = self.model.dag
        masks = {k: x.stochastic & (dag.graph.op[x.nodes] != store.CONSTANT) for k, x in sorted(dag.variables.items())}
        return {name: mask for name, mask in masks.items() if mask.any()}

    @cached_property
    def _evaluate_free(self) -> Evaluator:
        posterior = self.model.posterior
        nodes: Nodes = gathered(posterior.values[name][mask] for name, mask in self._free.items())
        nodes = posterior.graph.substitute(nodes, posterior.cut_leaves, posterior.cut_sources, linked=True)
        return Evaluator(posterior.graph, nodes, posterior.leaves, self.steered.started().seed_for(PREDICTIONS))

    def states(self) -> list[dict[str, Any]]:
        """Where each chain stands, as starting values with a seed. Predictions are among them, as in JAGS."""
        states = []
        for number, chain in enumerate(self.steered.started().ensemble.chains):
            state = seeds.entries_for(self.steered.seed, self.steered.iteration, number)
            values = self._evaluate_free(chain.position()) if self._free else np.empty(0)
            for name, mask in self._free.items():
                state[name] = np.full(mask.shape, np.nan)
                state[name][mask], values = np.split(values, [np.count_nonzero(mask)])
            states.append(state)
        return states

    def samplers(self) -> list[tuple[str, str]]:
        """Each kind of update, with the nodes that get it."""
        return [(f"pybugs::{how}", nodes) for nodes, how in self.steered.started().sampler.updates]


def data_of(model: BuiltModel) -> dict[str, Floats]:
    """The data that a model uses, with all that its data block has made."""
    dag = model.dag
    data = dict(dag.data)
    for name, variable in dag.variables.items():
        known = (variable.nodes >= 0) & (dag.graph.op[variable.nodes] == store.CONSTANT)
        if name in model.inputs.data:
            data[name] = model.inputs.data[name].values
        if (observed := known & variable.stochastic & ~variable.logical).any() and name not in data:
            data[name] = np.where(observed, dag.graph.lo[variable.nodes], np.nan)
    return dict(sorted(data.items()))

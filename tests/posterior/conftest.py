"""A model derived from text, with ways to read its nodes."""

import numpy as np
import pytest

from pybugs.engine.evaluator import Evaluator
from pybugs.errors import Source
from pybugs.graph import build
from pybugs.posterior import derive
from pybugs.read import read, read_values
from pybugs.starts.starting import Starter


class Derived:
    def __init__(self, text, full_conditionals=False, **data):
        self.inputs = read(Source("test.bug", text if text.startswith("model") else f"model{{\n{text}\n}}"), data)
        self.dag = build(self.inputs.program, self.inputs.data)
        self.posterior = derive(self.dag, full_conditionals)
        self.graph, self.leaves = self.posterior.graph, self.posterior.leaves

    @property
    def names(self):
        return {unknown.name for unknown in self.posterior.unknowns}

    def at(self, nodes, state):
        nodes = self.posterior.values[nodes] if isinstance(nodes, str) else nodes
        return Evaluator(self.graph, nodes, self.leaves)(state)

    def log_density(self, state):
        state = np.asarray(state, float)
        inside = ((self.graph.lo[self.leaves] <= state) & (state <= self.graph.hi[self.leaves])).all(-1)
        total = self.at(self.posterior.factors, state).sum(-1)
        return np.where(inside & ~np.isnan(total), total, -np.inf)

    def start(self, seed=1, spread=0.0, **inits):
        state = Starter(self.posterior).start(read_values(inits, "inits"), np.random.SeedSequence(seed), spread)
        assert np.isfinite(self.log_density(state))
        return state

    def mean(self, name, *grids):
        """By summing over a grid for each leaf."""
        states = np.stack(np.meshgrid(*grids, indexing="ij"), -1).reshape(-1, len(grids))
        logs = self.log_density(states)
        return np.average(self.at(name, states), 0, np.exp(logs - logs.max()))


@pytest.fixture
def derived():
    return Derived

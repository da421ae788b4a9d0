"""New draws from copies of some chains, so that a run is left as it was and its length does not limit the precision."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.forks import scratch
from pybugs.engine.evaluator import Evaluator
from pybugs.runs.ensemble import Ensemble, Floats

MOST_DRAWS, FEWEST_DRAWS, MOST_VALUES = 32_000, 1000, 4_000_000  # over all chains


class Walk:
    """Keeps the live leaves at evenly spaced sweeps, as many as memory allows."""

    def __init__(self, ensemble: Ensemble, seed: np.random.SeedSequence, thin: int = 1) -> None:
        self.ensemble, self.chains, self.sampler = ensemble, ensemble.chains, ensemble.chains[0].sampler
        self.sweeps, self._thin, self._seed = 0, thin, seed
        width = max(self.sampler.posterior.leaves.size, 1)
        self._room = max(min(MOST_DRAWS, MOST_VALUES // width), FEWEST_DRAWS) // len(self.chains) + 8
        self._seen = np.empty((len(self.chains), 0, self.sampler.live.size))
        self._completers: dict[bytes, Evaluator] = {}

    def reach(self, sweeps: int) -> "Walk":
        """Go on until the chains have made about this many sweeps between them."""
        each = sweeps // len(self.chains)
        while each // self._thin > self._room:
            self._seen, self._thin = self._seen[:, 1::2], 2 * self._thin
        pieces, stride = [self._seen], max(1, self._room // self._thin)
        for done in range(self._seen.shape[1], each // self._thin, stride):
            count = min(stride, each // self._thin - done)
            pieces.append(self.ensemble.walk(count * self._thin)[:, self._thin - 1 :: self._thin].copy())
        self._seen, self.sweeps = np.concatenate(pieces, 1), max(sweeps, self.sweeps)
        return self

    def values(self, nodes: Nodes) -> Floats:
        """(chains, draws, nodes). Leaves that the sweep integrates out are drawn afresh at each call."""
        if not nodes.size:
            return np.empty((*self._seen.shape[:2], 0))
        if (key := nodes.tobytes()) not in self._completers:
            sampler = self.sampler
            with scratch(sampler.graph):
                self._completers[key] = Evaluator(sampler.graph, sampler.completed(nodes), sampler.live, self._seed)
        return self._completers[key](self._seen)


def burnt(ensemble: Ensemble, sweeps: int) -> Ensemble:
    for _ in ensemble.burn(sweeps, brief=True):
        pass
    return ensemble

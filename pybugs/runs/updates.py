"""How each move fared over a run's record."""

import numpy as np

from pybugs.graph.wording import listed
from pybugs.moves.kernels.tally import DIVERGENCES, GRADIENTS, SUCCESSES, TALLY, TRIES
from pybugs.planning.sampler import name_of
from pybugs.results.table import Table
from pybugs.runs.run import Run

MOST_NAMED = 3


class Updates(Table):
    label = "nodes"


def updates_table(run: Run) -> Updates:
    """A row for each move that proposes and may reject, over all chains. Exact draws and slices never do."""
    sampler, names, kinds, tallies = run.sampler, [], [], []
    for move in sampler.moves:
        if move.tally:
            unknowns = sampler.posterior.unknowns
            own = [name_of(x) for x in unknowns if np.isin(sampler.restated(x.coordinates.leaves), move.leaves).any()]
            names.append(listed(own, MOST_NAMED))
            kinds.append(move.kind)
            tallies.append(np.sum([move.tally.of(chain.memory) for chain in run.ensemble.chains], 0))
    tries, successes, divergences, gradients = np.reshape(tallies, (-1, TALLY))[
        :, [TRIES, SUCCESSES, DIVERGENCES, GRADIENTS]
    ].T
    with np.errstate(all="ignore"):
        columns = {
            "update": np.array(kinds, object),
            "proposals": tries.astype(np.int64),
            "acceptance": successes / tries,
            "divergences": divergences.astype(np.int64),
            "gradients": gradients.astype(np.int64),
        }
    notes = () if names else ("Every update is an exact draw or a slice, which rejects nothing.",)
    return Updates(names, columns, notes)

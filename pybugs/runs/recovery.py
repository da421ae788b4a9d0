"""Working back from the draws of a model's variables to the leaves that its samplers move.

Draws mean the same in every release, so this gives criteria and predictions for chains that cannot be replayed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Expr, Nodes
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import UsageError, collecting_warnings
from pybugs.graph.dag import UNDEFINED
from pybugs.posterior.target import Posterior
from pybugs.read.syntax import Values
from pybugs.results.names import element_names
from pybugs.runs.ensemble import Floats
from pybugs.starts.inits import read_inits

# A draw that was rounded to the end of its range has an infinite log or logit. This one gives the same draw.
FARTHEST = 745.0


class NotHeld(UsageError):
    """The unknowns at each stored draw cannot be had."""


def possible(posterior: Posterior, leaves: Nodes, values: Iterable[Floats]) -> bool:
    """Whether each leaf's values are within the interval on which kernels rely to skip their checks."""
    graph = posterior.graph
    return all(
        not own.size or (lo <= own.min() and own.max() <= hi and not (whole and (own != np.floor(own)).any()))
        for own, lo, hi, whole in zip(values, graph.lo[leaves], graph.hi[leaves], graph.whole[leaves], strict=True)
    )


def _bearing_on_data(posterior: Posterior) -> NDArray[np.bool_]:
    """Which leaves any criterion or prediction depends on."""
    roots = [each.nodes for each in posterior.pointwise().values()] + [posterior.cut_sources]
    roots += [nodes[nodes != UNDEFINED] for nodes in posterior.replicates().values()]
    with suppress(UsageError):
        roots.append(posterior.plug_in()[0])
    return np.isin(posterior.leaves, posterior.graph.leaves_of(np.concatenate(roots)))


class Recovery:
    """The leaves as a function of the nodes with these names. `known` marks the leaves that they determine."""

    def __init__(self, posterior: Posterior, names: Sequence[str]) -> None:
        self.posterior, graph = posterior, posterior.graph
        row_of = {name: row for row, name in enumerate(names)}
        given = graph.leaves(len(names))
        formulas = [np.empty(0, np.int32)]
        for unknown in posterior.unknowns:
            coordinates = unknown.coordinates
            variable = unknown.plate.variable
            positions = unknown.part.positions
            if unknown.name != variable.name or not coordinates.leaves.size:
                formulas.append(coordinates.leaves.reshape(-1))
                continue
            elements = element_names(variable.name, variable.nodes.shape, positions.reshape(-1))
            rows = np.reshape([row_of.get(name, -1) for name in elements], positions.shape)
            nodes = np.where(rows < 0, coordinates.value.nodes(graph), given[rows])
            formulas.append(coordinates.free(Expr.of(graph, nodes)).nodes(graph).reshape(-1))
        leaves, nodes = posterior.leaves, np.concatenate(formulas)
        self.known = ~graph.depends(nodes, leaves)
        self._evaluate = Evaluator(graph, nodes[self.known], given)

    @property
    def suffices(self) -> bool:
        return bool(self.known[_bearing_on_data(self.posterior)].all())

    def __call__(self, draws: Floats, otherwise: Floats) -> Floats:
        """From (..., nodes) to (..., leaves). Those that are not known take their values from `otherwise`."""
        graph, leaves = self.posterior.graph, self.posterior.leaves[self.known]
        found = np.nan_to_num(self._evaluate(draws), nan=np.nan, posinf=FARTHEST, neginf=-FARTHEST)
        found = np.clip(found, graph.lo[leaves], graph.hi[leaves])
        if not possible(self.posterior, leaves, np.moveaxis(found, -1, 0)):
            raise NotHeld("the unknowns cannot be worked out from the stored draws", advice="Run the model again.")
        out = np.empty((*draws.shape[:-1], otherwise.size))
        out[...] = otherwise
        out[..., self.known] = found
        return out


def lie_around(posterior: Posterior, leaves: Nodes, values: Floats, positions: Sequence[Values]) -> bool:
    """Whether draws of some leaves, stored by another release, are on the scales and in the order that this one uses.

    The chains' last positions are stored as values of the variables, and should lie among them.
    """
    order = np.argsort(posterior.leaves)
    at = order[np.searchsorted(posterior.leaves, leaves, sorter=order)]
    with collecting_warnings(), np.errstate(all="ignore"):
        states = np.array([read_inits(posterior, position)[0][at] for position in positions])
        least, most = values.min(axis=(1, 2)), values.max(axis=(1, 2))
        margin = np.where(posterior.graph.whole[leaves], np.inf, most - least + 1e-6 * np.abs(most))
        return not ((states < least - margin) | (states > most + margin)).any()

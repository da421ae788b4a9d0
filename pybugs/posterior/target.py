"""What the samplers aim at: a log density over leaves that can move freely."""

from collections.abc import Mapping
from dataclasses import field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Graph, Nodes
from pybugs.graph.dag import Dag, Plate
from pybugs.library.distribution import Coordinates
from pybugs.posterior import likelihood
from pybugs.posterior.density import Origin
from pybugs.posterior.parts import Part, Side
from pybugs.system.records import read_only


@read_only
class Unknown:
    """Lanes of a plate that must be sampled, all with one form. `name` is their variable's, or else tells a helper.

    `part` has the lanes' distribution, arguments and bounds, as functions of the leaves.
    """

    name: str
    plate: Plate
    lanes: NDArray[np.intp]
    coordinates: Coordinates
    part: Part
    helper: bool = False


@read_only
class Posterior:
    """`factors` add up to the log density of the unknowns' leaves, Jacobians included, up to a constant.

    It is -inf or NaN wherever the model rules a state out, except that a leaf's own interval is left to the moves.
    `values` has the node of each element of each variable, `deviance` included, or UNDEFINED. Where no evidence lies
    at or below an element, its node is a random draw.

    Each `private_factors[k]`, a statement read as a full conditional, bears on `private_leaves[k]` alone.
    Each of `cut_leaves` takes its value from `cut_sources`, and sends nothing back.

    `stated` are all the stochastic nodes in terms of the DAG's leaves, and `parts` the same in terms of the unknowns'.
    `origins` tell where `factors`, and then `private_factors`, came from.
    """

    dag: Dag
    graph: Graph
    unknowns: list[Unknown]
    factors: Nodes
    values: Mapping[str, Nodes]
    private_leaves: Nodes
    private_factors: Nodes
    cut_leaves: Nodes
    cut_sources: Nodes
    stated: list[Part] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    held: frozenset[str] = frozenset()  # unknowns that are really data, and stay at their starting values
    constants: Mapping[Side, float] = field(default_factory=dict)  # the terms of the densities that `factors` lack

    @property
    def leaves(self) -> Nodes:
        """The order in which states are given."""
        return np.concatenate([np.empty(0, np.int32), *(u.coordinates.leaves.reshape(-1) for u in self.unknowns)])

    @cached_property
    def leaf_starts(self) -> NDArray[np.intp]:
        """The place among `leaves` of each unknown's first, and then their number."""
        return np.cumsum([0, *(unknown.coordinates.leaves.size for unknown in self.unknowns)])

    def owners(self, places: NDArray[np.intp] | int) -> NDArray[np.intp]:
        """For places among `leaves`, the numbers of their unknowns."""
        return np.asarray(np.searchsorted(self.leaf_starts, places, "right") - 1)

    def sides(self) -> NDArray[np.uint8]:
        """For each of `factors`, its `Side`: whether it belongs to the prior or to the likelihood."""
        sides = [part.sides(self.graph)[lanes] for part, lanes in self.origins if not part.private]
        return np.concatenate([np.empty(0, np.uint8), *sides])

    def without_cuts(self, nodes: Nodes) -> Nodes:
        """The nodes with each cut replaced by its source, so that they depend on the unknowns' leaves alone."""
        if not self.cut_leaves.size:
            return nodes
        return self.graph.substitute(nodes, self.cut_leaves, self.cut_sources, linked=True)

    def pointwise(self) -> dict[str, likelihood.Pointwise]:
        """By variable, for each observed or censored node: its positions, its log likelihood, and its data."""
        return likelihood.pointwise(self.graph, self.parts)

    def replicates(self) -> dict[str, Nodes]:
        """By variable, and in its shape: new draws of the observed nodes given their parents, or UNDEFINED."""
        return likelihood.replicates(self.graph, self.parts)

    def plug_in(self) -> likelihood.PlugIn:
        """The nodes whose posterior means DIC needs, and the function from those means to each variable's deviance."""
        return likelihood.plug_in(self.dag, self.stated, self.parts)

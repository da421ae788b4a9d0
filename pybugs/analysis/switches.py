"""What moves of switches share: which leaves they are, and a chance for them that can be integrated out."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, leaves_of, value_counts


def switches_of(component: Component) -> Nodes:
    """The leaves with two values, if a matcher may take some of them and leave the rest as a whole."""
    style = component.style
    if not (component.intact and style.integrates and style.sums == style.block == "judged"):
        return np.empty(0, np.int32)
    leaves = leaves_of([group for group in component.discrete if group.leaves.shape[1] == 1])
    return leaves[value_counts(component.graph, leaves) == 2]


def lanes_among(groups: list[Group], leaves: Nodes, invert: bool = False) -> list[Group]:
    """The lanes that have these leaves, or with `invert` the others."""
    found = [(group, np.isin(group.leaves[:, 0], leaves, invert=invert)) for group in groups]
    return [group if chosen.all() else group[chosen] for group, chosen in found if chosen.any()]

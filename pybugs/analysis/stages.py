"""The order in which unknowns must be updated, where cuts let values pass only one way."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import distinct
from pybugs.analysis.structure import components
from pybugs.analysis.terms import Group, Terms, leaves_of


def stages(terms: Terms, groups: list[Group], cuts: Nodes, sources: Nodes) -> list[list[Group]]:
    """The groups' lanes by the number of cuts between them and the top of the model."""
    graph, leaves = terms.graph, leaves_of(groups)
    widths = np.concatenate([np.full(len(g.leaves), g.leaves.shape[1]) for g in groups])
    lane = np.repeat(np.arange(widths.size, dtype=np.int32), widths)
    component, stage = components(graph, terms.nodes, leaves, lane), np.zeros(widths.size, int)
    cone = graph.cone(np.concatenate([terms.nodes, sources]))
    owner = graph.highest(cone, leaves, component[lane])[terms.nodes]
    owned, cut_stage = terms.nodes[owner >= 0], np.zeros(cuts.size, int)
    # A cut may feed the component that it comes from, and then the stages would rise for ever.
    for _ in range(min(distinct(component).size, cuts.size) + 1):
        labels, earlier = np.append(stage[lane] + 1, cut_stage), cut_stage
        cut_stage = np.maximum(graph.highest(cone, np.append(leaves, cuts), labels)[sources], 0)
        below = np.zeros(widths.size, int)
        np.maximum.at(below, owner[owner >= 0], graph.highest(cone, cuts, cut_stage)[owned])
        stage = below[component]
        if (cut_stage == earlier).all():
            break
    by_group = np.split(stage, np.cumsum([len(g.leaves) for g in groups])[:-1])
    return [
        [g[own == number] for g, own in zip(groups, by_group, strict=True) if (own == number).any()]
        for number in distinct(stage)
    ]

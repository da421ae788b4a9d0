"""Updates below a cut. One inexact step does not reach the cut distribution (Plummer 2015), so they are repeated."""

import numpy as np

from pybugs.algebra import Nodes
from pybugs.algebra.graph import distinct
from pybugs.engine.layout import Layout
from pybugs.engine.recorder import trace
from pybugs.moves.move import Array, Move, Paced, Window, autocorrelation_times
from pybugs.moves.structure import components
from pybugs.moves.terms import Group, Terms, leaves_of

FIRST_REPEATS, MOST_REPEATS = 20, 2000
TIMES_TO_FORGET = 5


class UntilForgotten(Paced):
    learns = True

    def __init__(self, layout: Layout, moves: list[Move], leaves: Nodes) -> None:
        super().__init__(layout, moves, FIRST_REPEATS)
        self.leaves, self.how, self.traced = (
            leaves,
            "repeated below the cut",
            layout.slots(leaves[:: 1 + leaves.size // 2000]),
        )

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        """Repeats must outlast the autocorrelation, and cross the distance that the cut's values move the target."""
        if window.remaining <= 3:
            still = np.empty((500, self.traced.size))
            trace(memory, self.once.words, 1, self.traced.size, self.traced, len(still), still)
            distance = np.nan_to_num(seen.std(0) / still.std(0), nan=1, posinf=1)
            times = autocorrelation_times(still)
            repeats = (TIMES_TO_FORGET * times + 4 * times * np.maximum(distance - 1, 0)).max()
            self.set_rate(memory, np.ceil(min(repeats, MOST_REPEATS)))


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

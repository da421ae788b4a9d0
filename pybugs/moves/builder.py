"""Collects the moves of a sweep, and makes the ones that need no special structure."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from pybugs.algebra import Nodes
from pybugs.algebra.graph import as_nodes
from pybugs.engine.compiler import assignment
from pybugs.engine.layout import Layout
from pybugs.moves.metropolis import Metropolis, lane_density
from pybugs.moves.move import Move, Paced
from pybugs.moves.sites import Sites
from pybugs.moves.structure import components, independent_sets
from pybugs.moves.terms import Group, Terms, leaves_of
from pybugs.moves.tied import Tied

MOST_COLOURS = 4  # each recomputes what the others changed, so beyond this one leaf at a time is cheaper
WIDEST_BLOCK = 10
# A share of the time and some nanoseconds more, where single steps can probably reach every state.
SHARE_FOR_TIES, SPARE_FOR_TIES = 0.25, 10_000


class Builder:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.graph = layout, layout.graph
        self.moves: list[Move] = []
        # Leaves that no move reads, with their draws. They are drawn only when something is stored.
        self.integrated: list[tuple[Nodes, Nodes, str]] = []
        self.may_defer = True
        self.density: list[Terms] = []  # of the other leaves, with those integrated out

    def add(self, move: Move) -> None:
        self.moves.append(move)

    def assign(self, leaves: Nodes, values: ArrayLike, how: str, fresh: bool = False) -> None:
        self.add(move := Move(leaves, how, assignment(self.layout, leaves, values)))
        move.fresh = fresh

    @contextmanager
    def integrating(self) -> Iterator[Callable[[Nodes, Nodes, str], None]]:
        """For leaves that the moves made inside do without. If other moves need them, they are drawn just after."""
        found: list[tuple[Nodes, Nodes, str]] = []
        defer = self.may_defer
        yield lambda leaves, draws, how: found.append((leaves, as_nodes(draws), how))
        if defer:
            self.integrated += found
        elif found:
            leaves, draws = (np.concatenate([entry[k] for entry in found]) for k in (0, 1))
            self.assign(leaves, self.graph.substitute(leaves, leaves, draws, linked=True), "")
            self.moves += [Move(entry[0], entry[2], Move.NOTHING) for entry in found]

    def block(self, terms: Terms, leaves: Nodes, fitting: bool = True) -> None:
        """Lanes that share no term."""
        self.add(Metropolis(self.layout, leaves, lane_density(self.layout, terms, leaves), fitting=fitting))

    def lanes(self, terms: Terms, leaves: Nodes, most: int = MOST_COLOURS, fitting: bool = True) -> bool:
        sets = independent_sets(self.graph, terms.parts(leaves).atoms, leaves, most)
        for chosen in sets or ():
            self.block(terms, leaves[chosen], fitting)
        return sets is not None

    def tie(self, terms: Terms, leaves: Nodes) -> None:
        """Add joint steps for any of these discrete leaves that limit one another."""
        if move := Tied.of(self.layout, terms, leaves):
            others = sum(other.tape.cost for other in self.moves)
            rate = 1.0 if move.rigid.size else min(1.0, (SHARE_FOR_TIES * others + SPARE_FOR_TIES) / move.tape.cost)
            self.add(Paced(self.layout, [move], rate))

    def _units(self, terms: Terms, leaves: Nodes) -> Nodes | None:
        """The leaves as rows, if they fall into small independent sets of one size, such as each subject's."""
        label = components(self.graph, terms.parts(leaves).atoms, leaves, np.arange(leaves.size, dtype=np.int32))
        sizes = np.bincount(label)[label]
        if not 1 < sizes.min() == sizes.max() <= WIDEST_BLOCK:
            return None
        return leaves[np.argsort(label, kind="stable")].reshape(-1, sizes[0])

    def generic(self, terms: Terms, groups: list[Group]) -> None:
        """Small groups go in one block and plates in lanes. What fits neither goes a leaf at a time."""
        small = [g for g in groups if g.size <= WIDEST_BLOCK and g.form != "discrete"]
        together = small if 0 < leaves_of(small).size <= WIDEST_BLOCK else []
        if together:
            self.block(terms, leaves_of(together)[None])
        plates = [g for g in groups if g not in together and g.form != "discrete"]
        if plates and (units := self._units(terms, leaves_of(plates))) is not None:
            self.block(terms, units)
            together = together + plates
        singly = [g for g in groups if g not in together and not self.lanes(terms, g.leaves)]
        if singly:
            self.add(Sites.of(self.layout, terms, leaves_of(singly)))

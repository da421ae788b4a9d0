"""A connected set of unknowns as the matchers see it: its density, and the leaves that still need a move."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pybugs.algebra import Graph, Nodes, store
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.conjugacy import Conditional
from pybugs.analysis.structure import components
from pybugs.analysis.terms import Group, Terms, leaves_of, value_counts
from pybugs.system.records import read_only

NO_LEAVES = np.empty(0, np.int32)


@dataclass(frozen=True)
class Style:
    """The answers to the questions that structure leaves open. Each style gives a candidate plan."""

    name: str = "usual"
    sums: Literal["judged", "always", "never"] = "judged"  # discrete states and small counts
    window: int = 1  # times the usual width
    restates: bool = True
    integrates: bool = True  # conjugate nodes beside others
    margins: Literal["judged", "always", "never"] = "judged"  # Gaussian effects in small units are integrated out
    carries: Literal["judged", "all", "none"] = "judged"  # which scales carry their block
    block: Literal["judged", "fitted", "hamiltonian", "nuts", "none"] = "judged"  # for all continuous leaves
    only_slices: bool = False


@read_only
class Component:
    """Some `copies` of one connected set, which `labels` tells apart by leaf. It is `intact` until a move takes any.

    While it `may_defer`, a leaf that is integrated out is drawn only for the record. `density` is then that of the
    leaves that the chains hold, and `terms` may go on to leave out others for some moves alone.
    """

    terms: Terms
    groups: list[Group]
    style: Style
    density: Terms
    may_defer: bool = True
    intact: bool = True
    below_cut: bool = False  # so that its density changes between sweeps
    fixed: Nodes = field(default_factory=lambda: NO_LEAVES)  # leaves that keep one value throughout a run
    chosen: dict[str, str] = field(default_factory=dict)  # the user's kind of update, by variable
    asked_whole: Nodes = field(default_factory=lambda: NO_LEAVES)  # discrete leaves that have had such a move
    private: tuple[Nodes, Nodes] = (NO_LEAVES, NO_LEAVES)  # leaves, and full conditionals for them alone
    states: Nodes = field(default_factory=lambda: NO_LEAVES)  # discrete leaves beside it, with moves of their own
    outside: Terms | None = None  # the other terms of those
    labels: tuple[Nodes, Nodes] | None = None
    likelihood: Callable[[], Nodes] = field(default=NO_LEAVES.copy)  # the model's factors for its data, unopened
    known: dict[Any, Any] = field(default_factory=dict)  # analyses, which hold while the terms do

    @property
    def graph(self) -> Graph:
        return self.terms.graph

    @property
    def leaves(self) -> Nodes:
        return leaves_of(self.groups)

    @property
    def smooth(self) -> list[Group]:
        return [group for group in self.groups if group.form != "discrete"]

    @property
    def discrete(self) -> list[Group]:
        return [group for group in self.groups if group.form == "discrete"]

    @property
    def is_smooth_and_intact(self) -> bool:
        """Whether a matcher may judge it as a whole."""
        return self.intact and not self.discrete

    @property
    def copies(self) -> int:
        return 1 if self.labels is None else distinct(self.labels[1]).size

    def size_of(self, groups: list[Group]) -> float:
        """In each copy."""
        return sum(group.size for group in groups) / self.copies

    def by_copy(self) -> Nodes:
        """The leaves, with a row for each copy."""
        leaves = self.leaves
        if self.labels is None:
            return leaves[None]
        label = np.zeros(len(self.graph), np.int32)
        label[self.labels[0]] = self.labels[1]
        return leaves[np.argsort(label[leaves], kind="stable")].reshape(self.copies, -1)

    def only(self, groups: list[Group], **changes: Any) -> "Component":
        """What is left for later matchers."""
        return replace(replace(self, groups=groups, intact=False), **changes)

    def without(self, groups: list[Group], **changes: Any) -> "Component":
        return self.only([group for group in self.groups if group not in groups], **changes)

    def rewritten(self, terms: Terms, groups: list[Group], **changes: Any) -> "Component":
        """With other terms, of other leaves or of fewer."""
        density = terms if self.may_defer else self.density
        known = {"scales": [g for g in self.known["scales"] if g in groups]} if "scales" in self.known else {}
        return replace(replace(self, terms=terms, groups=groups, density=density, known=known), **changes)

    def is_finite(self, group: Group) -> bool:
        return group.form == "discrete" and bool((value_counts(self.graph, group.flat) <= thresholds.MOST_VALUES).all())

    def changing_whole(self) -> Nodes:
        """The leaves in the terms that take whole values and may change, whatever changes them."""
        leaves = self.graph.leaves_of(self.terms.nodes)
        return leaves[(self.graph.whole[leaves] == store.WHOLE) & ~np.isin(leaves, self.fixed)]

    def among(self, groups: list[Group], leaves: Nodes) -> list[Group]:
        marked = np.zeros(len(self.graph), bool)
        marked[leaves] = True
        return [group for group in groups if marked[group.flat].any()]

    def conditional(self, group: Group) -> Conditional:
        if group not in self.known:
            self.known[group] = Conditional(self.terms, group)
        return self.known[group]

    def forget_conditionals(self) -> None:
        """They are as large as the data."""
        for key in [key for key in self.known if isinstance(key, Group)]:
            del self.known[key]

    @property
    def scales(self) -> list[Group]:
        """The groups that set the precision of a plate of Gaussian terms. Larger plates keep their own leaves."""
        if "scales" not in self.known:
            scales: list[Group] = []
            # Effects may also be written out one statement each.
            written_out = sum(group.size < thresholds.PLATE for group in self.groups) > thresholds.SMALL
            for group in self.groups:
                if group in scales or not (written_out or group.size >= thresholds.PLATE):
                    continue
                conditional = self.conditional(group)
                if not conditional.exact and conditional.quadratic.curves:
                    others = [g for g in self.groups if g.size <= group.size or self.conditional(g).exact]
                    scales += [
                        g for g in self.among(others, conditional.quadratic.strong_scale_leaves) if g not in scales
                    ]
            self.known["scales"] = scales
        return self.known["scales"]

    def carried(self, candidates: list[Group], block: Nodes) -> Nodes:
        """The scales that would mix slowly against a block, as many as one fitted proposal serves."""
        every = self.style.carries == "all"
        most = {"judged": thresholds.USUALLY_CARRIED, "all": thresholds.MOST_CARRIED, "none": 0}[self.style.carries]
        chosen: list[Group] = []
        for group in sorted(candidates, key=lambda g: g.size):
            exact = self.conditional(group).exact
            fits = leaves_of([*chosen, group]).size <= most
            if fits and (every or not exact or exact.missing_share(block) > thresholds.SLOW_SHARE):
                chosen.append(group)
        return leaves_of(chosen)


def alike_components(terms: Terms, groups: list[Group]) -> list[tuple[list[Group], tuple[Nodes, Nodes] | None]]:
    """The groups split where no term joins them. Components that are alike stay together, with a label for each leaf.

    Alike means the same number of lanes from each group.
    """
    lanes = [len(group.leaves) for group in groups]
    widths = np.repeat([group.leaves.shape[1] for group in groups], lanes)
    lane_of_leaf = np.repeat(np.arange(widths.size, dtype=np.int32), widths)
    label = components(terms.graph, terms.nodes, leaves_of(groups), lane_of_leaf)
    if not label.any():
        return [(groups, None)]
    owner = np.repeat(np.arange(len(groups)), lanes)
    marks = np.sin(np.arange(1.0, len(groups) + 1) ** 2) + 2  # no two selections of these have one sum
    kind = np.unique(np.bincount(label, marks[owner])[label].round(9), return_inverse=True)[1]
    kind = np.minimum(kind, thresholds.MOST_KINDS)
    found = []
    for number in range(kind.max() + 1):
        mine = kind == number
        members = [groups[k][mine[owner == k]] for k in distinct(owner[mine])]
        labels = leaves_of(members), np.repeat(label[mine], widths[mine])
        found.append((members, labels if number < thresholds.MOST_KINDS else None))
    return found

"""Chooses the moves for a connected set of continuous unknowns."""

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate, store
from pybugs.algebra.calculus import rough_nodes
from pybugs.algebra.graph import distinct
from pybugs.moves.builder import Builder
from pybugs.moves.conjugate import Conditional
from pybugs.moves.gaussian import Gaussian
from pybugs.moves.hamiltonian import MOST_TERMS_BACKED, Hamiltonian
from pybugs.moves.nuts import Nuts
from pybugs.moves.quadratic import Quadratic
from pybugs.moves.structure import components
from pybugs.moves.sufficient import compressed
from pybugs.moves.terms import Group, Terms, leaves_of

SMALL = 10  # the most leaves that one fitted proposal serves well
PLATE, TINY_HIERARCHY = 3, 4
MOST_SHARED = 32  # the most leaves that integrating a node out may tie together
MOST_PARTS = 12
MOST_SWITCHES = 40
MOST_PAIRS = 4e8
SLOW_SHARE = 0.35
DEEP, ENTANGLED = 100, 100  # a recursion's depth, and steps for each node to find which leaves its terms have
LOOSE = 20.0  # limits this far apart are seldom reached


def plan(builder: Builder, terms: Terms, groups: list[Group], states: Nodes) -> None:
    """`states` are discrete leaves with few values, which have moves of their own."""
    terms = compressed(terms)
    remaining = []
    for members, labels in _parts(terms, groups):
        own = terms.touch(leaves_of(members))
        part = _Part(builder, terms[own], members, labels, states, terms[~own])
        part.plan()
        remaining.append(part.terms)
    if builder.may_defer:
        builder.density = remaining


def _parts(terms: Terms, groups: list[Group]) -> list[tuple[list[Group], Nodes | None]]:
    """Independent components that are alike go together, with the component of each leaf if they can be lanes."""
    widths = np.concatenate([np.full(len(g.leaves), g.leaves.shape[1]) for g in groups])
    label = components(
        terms.graph, terms.nodes, leaves_of(groups), np.repeat(np.arange(widths.size, dtype=np.int32), widths)
    )
    if not label.any():
        return [(groups, None)]
    owner = np.repeat(np.arange(len(groups)), [len(g.leaves) for g in groups])
    # Alike means the same number of lanes from each group.
    marks = np.sin(np.arange(1.0, len(groups) + 1) ** 2) + 2
    kinds, kind = np.unique(np.bincount(label, marks[owner])[label].round(9), return_inverse=True)
    kind = np.minimum(kind, MOST_PARTS)
    parts: list[tuple[list[Group], Nodes | None]] = []
    for k in range(min(kinds.size, MOST_PARTS + 1)):
        mine = kind == k
        members = [groups[g][mine[owner == g]] for g in distinct(owner[mine])]
        parts.append(
            (
                members,
                np.repeat(label[mine], widths[mine]) if k < MOST_PARTS else np.zeros(widths[mine].sum(), np.int32),
            )
        )
    return parts


class _Part:
    """Some `copies` of one component. `outside` are the terms that do not touch it."""

    def __init__(
        self, builder: Builder, terms: Terms, groups: list[Group], labels: Nodes | None, states: Nodes, outside: Terms
    ) -> None:
        self.states, self.outside = states, outside
        self.builder, self.layout, self.graph = builder, builder.layout, terms.graph
        self.groups = sorted(groups, key=lambda g: -g.size)
        self.label = np.zeros(len(self.graph), np.int32)
        self.label[leaves_of(groups)] = 0 if labels is None else labels
        self.copies = 1 if labels is None else distinct(labels).size
        self._use(terms)

    def _use(self, terms: Terms) -> None:
        self.terms = terms
        self.conditional = {g: Conditional(terms, g) for g in self.groups}

    def _size(self, groups: list[Group]) -> float:
        return sum(g.size for g in groups) / self.copies

    def _among(self, groups: list[Group], leaves: Nodes) -> list[Group]:
        marked = np.zeros(len(self.graph), bool)
        marked[leaves] = True
        return [g for g in groups if marked[g.flat].any()]

    def plan(self) -> None:
        if self._entangled():
            return
        scales = self._scales()
        if all(c.exact or c.gaussian for c in self.conditional.values()):
            self._gibbs([g for g in self.groups if not self.conditional[g].exact], scales)
            return
        with self.builder.integrating() as integrate:
            for group in [g for g in self.groups if g not in scales]:
                exact = self.conditional[group].exact if len(self.groups) > 1 else None
                if exact and exact.marginal and self._narrow(group, marginal := exact.marginal()):
                    self.groups.remove(group)
                    integrate(group.flat, exact.draw().nodes(self.graph), f"integrated out, then a {exact.family} draw")
                    self._use(self.terms.replacing(group.flat, marginal))
            self._plan_the_rest(scales)

    def _plan_the_rest(self, scales: list[Group]) -> None:
        """Exact Gaussian blocks if they are most of it, one fitted block if it is small, and gradients otherwise."""
        gaussian = [g for g in self.groups if self.conditional[g].gaussian]
        hard = [g for g in self.groups if g not in gaussian and not self.conditional[g].exact]
        # A plate of local scales, as in a horseshoe prior, is updated in lanes beside its Gaussian block.
        hard = [g for g in hard if g not in scales or g.size <= SMALL or not gaussian]
        size, hard_size = self._size(self.groups), self._size(hard)
        mostly_gaussian = hard_size <= SMALL and hard_size < self._size(gaussian) and (scales or size > SMALL)
        # Even a small hierarchy is a funnel, which no one fit serves.
        small = size <= (TINY_HIERARCHY if scales and self.copies <= SMALL else SMALL)
        if mostly_gaussian or not hard:
            self._gibbs(gaussian, scales + [g for g in hard if g not in scales])
        elif small:
            leaves = leaves_of(self.groups)
            by_component = leaves[np.argsort(self.label[leaves], kind="stable")]
            self.builder.block(self.terms, by_component.reshape(self.copies, -1))
        else:
            self._by_gradient(self._smooth([g for g in self.groups if g not in scales]), scales)

    def _entangled(self) -> bool:
        """Under a long recursion each term depends on most leaves, and no analysis of pairs is affordable."""
        graph, terms = self.graph, self.terms
        if graph.depth[terms.nodes].max(initial=0) < DEEP:
            return False
        if graph.incidence(terms.nodes, leaves := leaves_of(self.groups), budget=ENTANGLED * len(graph)) is not None:
            return False
        if leaves.size <= SMALL:
            self.builder.block(terms, leaves[None])
        else:
            self._by_gradient(self._smooth(self.groups), [], shaped=False)
        return True

    def _scales(self) -> list[Group]:
        """The groups that set the precision of a plate of Gaussian terms. Larger plates keep their own leaves."""
        scales: list[Group] = []
        # Effects may also be written out one statement each.
        fewest = 1 if sum(g.size < PLATE for g in self.groups) > SMALL else PLATE
        for group in self.groups:
            conditional = self.conditional[group]
            if group.size >= fewest and not conditional.exact and group not in scales and conditional.quadratic.curves:
                others = [g for g in self.groups if g.size <= group.size or self.conditional[g].exact]
                scales += [g for g in self._among(others, conditional.quadratic.scale_leaves) if g not in scales]
        return scales

    def _narrow(self, group: Group, marginal: Expr) -> bool:
        others = leaves_of([g for g in self.groups if g is not group])
        if others.size <= MOST_SHARED:
            return True
        found = self.graph.incidence(
            Terms.adding(self.graph, marginal.nodes(self.graph)).nodes, others, 40 * len(self.graph)
        )
        return found is not None and bool(np.bincount(found[0]).max(initial=0) <= MOST_SHARED // 2)

    def _carried(self, candidates: list[Group], block: Nodes) -> Nodes:
        """The scales that would mix slowly against the block, as many as one fitted proposal serves."""
        chosen: list[Group] = []
        for group in sorted(candidates, key=lambda g: g.size):
            exact = self.conditional[group].exact
            if leaves_of([*chosen, group]).size <= SMALL and (not exact or exact.missing_share(block) > SLOW_SHARE):
                chosen.append(group)
        return leaves_of(chosen)

    def _gibbs(self, gaussian: list[Group], scales: list[Group]) -> None:
        """Gaussian blocks, as large as stay Gaussian, and then each other group given the rest."""
        left = list(gaussian)
        while left:
            block = [left.pop(0)]
            for group in list(left):
                if not self._among(
                    [group], np.concatenate([self.conditional[g].quadratic.scale_leaves for g in block])
                ):
                    block.append(group)
            leaves = leaves_of(block)
            quadratic = self.conditional[block[0]].quadratic
            if len(block) > 1 and not (joint := Quadratic(self.terms.parts(leaves), leaves)).rest.size:
                quadratic, left = joint, [g for g in left if g not in block]
            else:
                block, leaves = block[:1], block[0].flat
            if quadratic.pair_count > MOST_PAIRS:
                self._by_gradient(block, [], shaped=False, rest=False)
                continue
            carried = self._carried(self._among([g for g in scales if g not in block], quadratic.scale_leaves), leaves)
            # Switches that act on the block can only flip freely if they carry the block too.
            entries, switches, terms = quadratic.entries(), self.states, self.terms
            if switches.size:
                switches = switches[
                    np.isin(switches, self.graph.cone(concatenate([entries.q, entries.b]).nodes(self.graph)))
                ]
            if 0 < switches.size <= min(MOST_SWITCHES, 2 * leaves.size) and leaves.size <= 2 * MOST_SWITCHES:
                terms = terms.plus(Expr.of(self.graph, self.outside.nodes) * self.outside.weights)
            else:
                switches = switches[:0]
            self.builder.add(Gaussian(self.layout, terms, leaves, entries, [carried, switches]))
        self._each([g for g in self.groups if g not in gaussian])

    def _each(self, groups: list[Group]) -> None:
        for group in groups:
            if exact := self.conditional[group].exact:
                draws = exact.draw().nodes(self.graph)
                self.builder.assign(group.flat, draws, f"conjugate {exact.family} draw", exact.fresh)
        self.builder.generic(self.terms, [g for g in groups if not self.conditional[g].exact])

    def _smooth(self, groups: list[Group]) -> list[Group]:
        """Those whose density has a gradient, and that are not plates hemmed in by walls."""
        graph, terms = self.graph, self.terms
        is_wall = graph.op[terms.nodes] == store.REQUIRE
        # Most steps only guard a tail and never flip. If they do, the slice sampler that backs the block takes over.
        jagged = rough_nodes(graph, graph.cone(terms.nodes[~is_wall]), jumps=len(terms) >= MOST_TERMS_BACKED)
        rough = self._among(groups, graph.leaves_of(jagged))

        def hemmed(group: Group) -> bool:
            lo, hi = graph.lo[group.flat], graph.hi[group.flat]
            return group.size > SMALL and bool(((hi - lo < LOOSE) | (np.isfinite(lo) != np.isfinite(hi))).any())

        # Leaves that only walls hold, such as the ends of a uniform, give a gradient nothing to work with.
        sloped = self._among(groups, graph.leaves_of(terms.nodes[~is_wall & (graph.op[terms.nodes] != store.LOG)]))
        return [g for g in sloped if g not in rough and not hemmed(g)]

    def _by_gradient(self, groups: list[Group], scales: list[Group], shaped: bool = True, rest: bool = True) -> None:
        leaves = leaves_of(groups)
        others = [g for g in self.groups if (leaves.size <= 2 if g in groups else rest)]
        # Plates go first: parameters updated against a plate of equal starting values would run to an extreme.
        self._each(plates := [g for g in others if g.size > SMALL and g not in scales])
        carried = self._carried(scales, leaves)
        self._use(self.terms)  # frees the analyses, which are as large as the data
        if leaves.size > 2:
            move = Hamiltonian.of(self.layout, self.terms, leaves, carried) if shaped else None
            self.builder.add(move or Nuts(self.layout, self.terms, leaves))
        self._each([g for g in others if g not in plates])

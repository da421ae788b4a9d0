"""Matchers that give the smooth leaves of a component to one block that follows their gradient."""

import numpy as np

from pybugs.algebra import store
from pybugs.algebra.calculus import rough_nodes
from pybugs.algebra.graph import Operations
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.ranges import as_logs
from pybugs.analysis.terms import Group, leaves_of, owners
from pybugs.moves.hamiltonian import hamiltonian
from pybugs.moves.metropolis import block
from pybugs.moves.nuts import nuts
from pybugs.moves.restated import restated
from pybugs.moves.step import Rest, Step

FEWEST_LEAVES = 3  # fewer are left to a fitted proposal


def _hemmed(component: Component, group: Group) -> bool:
    """A path can bounce off a few limits, but not off many that the posterior leans on, as it often does on 0."""
    lo, hi = component.graph.lo[group.flat], component.graph.hi[group.flat]
    return group.size > thresholds.SMALL and bool((np.isfinite(lo) != np.isfinite(hi)).any())


def _roams(component: Component, group: Group) -> bool:
    """Whether it is a plate of positions, such as animals' homes, each of which may lie anywhere in its box."""
    if group.size <= thresholds.SMALL or not group.unknown.part.distribution.limited_by_parameters:
        return False
    graph, own = component.graph, component.terms[component.terms.touch(group.flat)]
    if component.style.block != "judged" or not owners(graph, own.nodes, group.leaves)[1].all():
        return False
    squares = (cone := graph.cone(own.nodes))[graph.op[cone] == store.SQUARE]
    others = (leaves := graph.leaves_of(own.nodes))[~np.isin(leaves, group.flat)]
    return bool((graph.depends(squares, group.flat) & ~graph.depends(squares, others)).sum() > 2 * group.size)


def _sloped(component: Component, groups: list[Group]) -> list[Group]:
    """Those whose density has a gradient, and that are not plates hemmed in by walls."""
    graph, nodes = component.graph, component.terms.nodes
    is_wall = graph.op[nodes] == store.REQUIRE
    # Most steps only guard a tail and never flip. If they do, the slice sampler that backs the block takes over.
    jagged = rough_nodes(graph, graph.cone(nodes[~is_wall]), jumps=nodes.size >= thresholds.MOST_TERMS_BACKED)
    rough = component.among(groups, graph.leaves_of(jagged))
    # Leaves that only walls hold, such as the ends of a uniform, give a gradient nothing to work with.
    sloped = component.among(groups, graph.leaves_of(nodes[~is_wall & (graph.op[nodes] != store.LOG)]))
    return [g for g in sloped if not (g in rough or _hemmed(component, g) or _roams(component, g))]


def _around(component: Component, groups: list[Group], scales: list[Group], step: Step, rest: Rest) -> list[Step]:
    """Plates go first: parameters updated against a plate of equal starting values would run to an extreme."""
    others = [group for group in component.groups if group not in groups]
    plates = [group for group in others if group.size > thresholds.SMALL and group not in scales]
    return [*rest(component.only(plates)), step, *rest(component.only([g for g in others if g not in plates]))]


def long_recursion(component: Component, rest: Rest) -> list[Step] | None:
    """Each term depends on most leaves, and no analysis of pairs is affordable."""
    graph, terms, leaves = component.graph, component.terms, component.leaves
    if not component.is_smooth_and_intact or graph.depth[terms.nodes].max(initial=0) < thresholds.DEEP:
        return None
    if graph.incidence(terms.nodes, leaves, thresholds.ENTANGLED * len(graph)) is not None:
        return None
    reason = "a long recursion makes each term depend on most of them"
    if leaves.size <= thresholds.SMALL and component.style.block != "nuts":
        return [block(component, leaves[None], reason)]
    if in_logs := hemmed_plates(component, lambda changed: long_recursion(changed, rest) or rest(changed)):
        return in_logs
    groups = _sloped(component, component.groups)
    if leaves_of(groups).size < FEWEST_LEAVES:
        return rest(component.only(component.groups))
    return _around(component, groups, [], nuts(component, leaves_of(groups), reason), rest)


def _meet_in_a_solver(component: Component) -> bool:
    """Whether one solution takes most of the leaves, so that moving them singly would save nothing."""
    graph, leaves = component.graph, component.leaves
    if leaves.size > thresholds.LARGEST_FITTED or component.copies > 1:
        return False
    cone = graph.cone(component.terms.nodes)
    solvers = [op for op, primitive in Operations.primitives.items() if primitive.link and primitive.fills]
    solved = cone[np.isin(graph.op[cone], solvers)]
    return bool(solved.size and 2 * np.isin(leaves, graph.leaves_of(solved[-1:])).sum() > leaves.size)


def hemmed_plates(component: Component, rest: Rest) -> list[Step] | None:
    """Only where no other move reads these leaves."""
    if not (component.is_smooth_and_intact and component.may_defer) or component.style.block in ("fitted", "none"):
        return None
    if not (hemmed := [group for group in component.groups if _hemmed(component, group)]):
        return None
    if not (hemmed := [group for group in hemmed if group not in component.scales]):
        return None
    reason = "many limits would stand in the way of a path"
    return restated(component, rest, lambda terms, _: as_logs(terms, leaves_of(hemmed)), "restated in logs", reason)


def _move_well_singly(component: Component, groups: list[Group]) -> bool:
    """As crossed effects do. Their scales then limit NUTS just as much, and its paths cost ten times more."""
    plates = [group for group in groups if group.size > thresholds.SMALL]
    if leaves_of([group for group in groups if group not in plates]).size > thresholds.SMALL:
        return False
    for group in plates:
        own = component.terms[component.terms.touch(group.flat)]
        alone = owners(component.graph, own.nodes, group.leaves)[1]
        if not alone.all() or len(own) > thresholds.MOST_TERMS_OF_EFFECT * group.size:
            return False
    return True


def gradient_block(component: Component, rest: Rest) -> list[Step] | None:
    """Usually the scales stay outside, and carry the block."""
    style = component.style
    if not component.is_smooth_and_intact or style.block in ("fitted", "none"):
        return None
    scales = component.scales if style.block == "judged" else []
    if style.block == "judged" and not scales and _meet_in_a_solver(component):
        from pybugs.moves.climbing import climbing_block

        return [climbing_block(component, "a change to any of them needs a solver, which gives no gradient")]
    groups = _sloped(component, [group for group in component.groups if group not in scales])
    if (leaves := leaves_of(groups)).size < FEWEST_LEAVES:
        return None
    carried = component.carried(scales, leaves)
    component.forget_conditionals()
    step = None
    if style.block != "nuts":
        step = hamiltonian(component, leaves, carried, "they are many, smooth and not conjugate")
    if step is None and scales and _move_well_singly(component, groups):
        return None
    reason = "it follows all their dependence" if style.block == "nuts" else "their Hessian is too full to factorise"
    return _around(component, groups, scales, step or nuts(component, leaves, reason), rest)

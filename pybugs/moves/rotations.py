"""Turns a set of positions or loadings whose orientation the density leaves free, as in scaling and latent spaces.

A chain that only drifts round would leave behind the orientation that burn-in tuned it for.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, square, where
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import total, unbounded
from pybugs.engine.evaluator import Evaluator
from pybugs.library.draws import Random
from pybugs.moves.step import Draw, Rest, Step

ALIKE = 1e-9  # relative to the terms' sizes


def _matrices(component: Component) -> dict[int, list[Nodes]]:
    """The variables that are matrices of unbounded leaves, with the shorter side as their rows, by its length."""
    graph, leaves = component.graph, component.leaves
    free = leaves[unbounded(graph, leaves)]
    found: dict[int, list[Nodes]] = {}
    for nodes in {g.unknown.name: g.unknown.plate.variable.nodes for g in component.groups}.values():
        if nodes.ndim == 2 and 2 <= min(nodes.shape) <= thresholds.MOST_TURNED and np.isin(nodes, free).all():
            found.setdefault(min(nodes.shape), []).append(nodes if nodes.shape[0] >= nodes.shape[1] else nodes.T)
    return found


def _looks_free(component: Component, points: Nodes) -> bool:
    """Whether the first point's terms are the same after one reflection, at one state. No draw relies on it."""
    graph, terms = component.graph, component.terms[component.terms.touch(points[0])]
    leaves = np.union1d(graph.leaves_of(terms.nodes), points)
    state = np.clip(0.5 + 0.3 * np.sin(np.arange(leaves.size) ** 2), graph.lo[leaves], graph.hi[leaves])
    turned, places = state.copy(), np.searchsorted(leaves, points)
    normal = np.sqrt(np.arange(1.0, points.shape[1] + 1))
    turned[places] -= 2 * np.outer(state[places] @ normal, normal) / (normal @ normal)
    before, after = Evaluator(graph, terms.nodes, leaves)([state, turned]) * terms.weights
    return bool(abs(before.sum() - after.sum()) < ALIKE * np.abs(before).sum())


def _reflection(component: Component, points: Nodes) -> Step:
    """In a random mirror. Half of the offers are declined, or handedness would alternate."""
    graph, leaves, rng = component.graph, points.reshape(-1), Random(component.graph, (1,))
    here, normal = Expr.of(graph, points), Random(graph, points.shape[1:]).normal()
    there = here - (2 * (here * normal).sum() / square(normal).sum())[:, None] * normal
    height = total(component.terms.parts(leaves))
    rise = Expr.of(graph, graph.substitute(height.nodes(graph), leaves, there.nodes(graph))) - height
    chosen = where((rise > -rng.exponential()) & (rng.uniform() < 0.5), there, here)
    basics = Step.basics(component, "random reflection", "the density does not fix its orientation", leaves)
    return Draw(*basics, chosen.nodes(graph).reshape(-1), fresh=False)


def free_orientation(component: Component, rest: Rest) -> list[Step] | None:
    """Later matchers must keep all the leaves."""
    if not component.is_smooth_and_intact:
        return None
    sets = [np.concatenate(matrices) for matrices in _matrices(component).values()]
    steps = [_reflection(component, points) for points in sets if _looks_free(component, points)]
    return [*rest(component), *steps] if steps else None

"""Whether a function that the dialects define differently can, in this model, reach the values where they differ."""

import numpy as np

from pybugs.algebra import Nodes, as_expr, maximum, minimum, store
from pybugs.errors import Place
from pybugs.graph.dag import Dag

FEWEST_TRIALS, MOST_TRIALS, TRIAL_VALUES = 10, 300, 300_000
WIDEST_TRIAL = 100


def _supports(dag: Dag, leaves: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """Limits for each of these sorted leaves, which are infinite where nothing is known."""
    limits = np.full(leaves.size, -np.inf), np.full(leaves.size, np.inf)
    for plate in dag.plates:
        if not plate.distribution.ndim and (used := np.isin(plate.value, leaves)).any():
            lo, hi = (as_expr(end) for end in plate.distribution.support(*plate.parameters))
            lo = lo if plate.lower is None else maximum(lo, plate.lower)
            hi = hi if plate.upper is None else minimum(hi, plate.upper)
            for limit, end in zip(limits, (lo.interval()[0], hi.interval()[1]), strict=True):
                limit[np.searchsorted(leaves, plate.value[used])] = np.broadcast_to(end, used.shape)[used]
    return limits


def _can_hold(dag: Dag, conditions: Nodes) -> bool:
    """For continuous unknowns, unless their supports rule it out. For discrete ones, if it does in some trial."""
    graph = dag.graph
    leaves = np.sort(graph.leaves_of(conditions))
    if not leaves.size:
        return bool((conditions == store.ONE).any())
    lo, hi = _supports(dag, leaves)
    if (graph.whole[leaves] != store.WHOLE).any():
        return bool((graph.substitute(conditions, leaves, graph.leaves(leaves.size, lo, hi)) != store.ZERO).any())
    from pybugs.engine.evaluator import Evaluator

    lo = np.ceil(np.where(np.isfinite(lo), lo, np.minimum(hi, 0)))
    widths = np.floor(np.clip(hi - lo, 0, WIDEST_TRIAL)).astype(np.intp)
    evaluate = Evaluator(graph, conditions, leaves)
    rng = np.random.default_rng(0)
    # Each trial has its own level, so that totals cover their whole range.
    levels = np.linspace(0, 1, min(max(TRIAL_VALUES // conditions.size // leaves.size, FEWEST_TRIALS), MOST_TRIALS))
    return any((evaluate(lo + rng.binomial(widths, level)) == 1).any() for level in levels)


def open_doubts(dag: Dag, doubts: list[tuple[Place, Nodes]]) -> frozenset[Place]:
    """The places of the calls whose conditions for a difference can hold."""
    left = ((place, nodes[nodes != store.ZERO]) for place, nodes in doubts)
    return frozenset(place for place, nodes in left if nodes.size and _can_hold(dag, nodes))

"""How the dialects differ over a call, in words, and whether that can matter for given arguments."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, store
from pybugs.library.function import Function

FUNCTION_MEANINGS = {
    "equals": {"bugs": "is exact", "jags": "allows for rounding"},
    "interp.lin": {"bugs": "extrapolates outside its grid", "jags": "holds its end values outside its grid"},
}
NIMBLE_MEANINGS = {"car.normal": "does not sum to zero"}
NEARLY_EQUAL = 8 * 2.0**-52


def _is_rounded_count(x: Expr) -> bool:
    """Whether x is a fraction worked out from discrete unknowns, as k * 0.1 is."""
    if x.graph is None:
        return False
    graph, nodes = x.graph, x.nodes(x.graph).reshape(-1)
    nodes = nodes[(graph.whole[nodes] == store.NOT_WHOLE) & ~np.isin(graph.op[nodes], (store.CONSTANT, store.LOOKUP))]
    return bool(nodes.size) and bool((graph.whole[graph.leaves_of(nodes)] == store.WHOLE).all())


def _near_tie(x: Expr, y: Expr) -> float:
    """Continuous unknowns tie only where one is a copy of the other, and then exactly."""
    first, second = x.known(), y.known()
    with np.errstate(invalid="ignore"):
        if ((first != second) & (abs(first - second) <= NEARLY_EQUAL)).any():
            return 1.0
    return float(first.any() and second.any() and (_is_rounded_count(x) or _is_rounded_count(y)))


def _off_the_grid(x: Expr, grid: Expr, values: Expr) -> Expr:
    return (x < grid[:, 0]) | (x > grid[:, -1])


def may_differ(function: Function, arguments: list[Expr]) -> Expr:
    """0 where BUGS and JAGS are sure to agree on one of these functions' value."""
    return replace(function, body=_near_tie if function.name == "equals" else _off_the_grid)(*arguments)

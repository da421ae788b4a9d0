"""How the dialects differ over a call, in words, and whether that can matter for given arguments."""

from dataclasses import replace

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
    nodes = nodes[(graph.whole[nodes] == store.NOT_WHOLE) & (graph.op[nodes] != store.CONSTANT)]
    return bool(nodes.size) and bool((graph.whole[graph.leaves_of(nodes)] == store.WHOLE).all())


def _near_tie(x: Expr, y: Expr) -> Expr:
    """Continuous unknowns tie only where one is a copy of the other, and then exactly."""
    if not (_is_rounded_count(x) or _is_rounded_count(y)):
        x, y = Expr(x.known()), Expr(y.known())
    return (abs(x - y) > 0) & (abs(x - y) <= NEARLY_EQUAL)


def _off_the_grid(x: Expr, grid: Expr, values: Expr) -> Expr:
    return (x < grid[:, 0]) | (x > grid[:, -1])


def may_differ(function: Function, arguments: list[Expr]) -> Expr:
    """0 where BUGS and JAGS agree on the value of one of these functions."""
    return replace(function, body=_near_tie if function.name == "equals" else _off_the_grid)(*arguments)

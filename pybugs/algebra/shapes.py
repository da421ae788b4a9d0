"""Questions about the shape of a node, which both sets of rules ask."""

import math

from pybugs.algebra import store
from pybugs.algebra.store import (
    CONSTANT,
    LINEAR,
    ONE,
    Store,
)
from pybugs.native.jit import Floats, Ints, floor, routine

LARGEST_EXACT = 1e7  # whole weights and constants up to this are added and multiplied without rounding


@routine
def is_count(g: Store, node: int) -> bool:
    """Arithmetic on these is exact, in any order."""
    small = g.op[node] != CONSTANT or abs(g.lo[node]) <= LARGEST_EXACT
    return g.whole[node] == store.WHOLE and small and not g.traits[node] & store.WRITTEN


@routine
def adds_counts(g: Store, n: int, args: Ints, weights: Floats) -> bool:
    for k in range(n):
        if not (is_count(g, int(args[k])) and weights[k] == floor(weights[k]) and abs(weights[k]) <= LARGEST_EXACT):
            return False
    return True


@routine
def absorbs(g: Store, offset: float, count: int, terms: Ints) -> bool:
    """Whether a sum is its constant. An infinite density must not outweigh a term that rules the state out."""
    for k in range(count if offset == math.inf else 0):
        if g.traits[terms[k]] & store.IRREGULAR:
            return False
    return not abs(offset) < math.inf


@routine
def affine(g: Store, node: int) -> tuple[float, int, float]:
    """A node as scale * inner + offset."""
    first, width = g.start[node], g.start[node + 1] - g.start[node]
    if g.op[node] == LINEAR and (width == 1 or (width == 2 and g.arg[first + 1] == ONE)):
        return g.weight[first], int(g.arg[first]), g.weight[first + 1] if width == 2 else 0.0
    return 1.0, node, 0.0


@routine
def can_cancel(g: Store, node: int) -> bool:
    """Whether a node is a sum such as 1 - z or max(a, b) - a, which is often exactly 0 if left whole."""
    adds = takes = False
    for edge in range(g.start[node], g.start[node + 1] if g.op[node] == LINEAR and g.traits[node] & store.LUMPY else 0):
        adds, takes = adds or g.weight[edge] > 0.0, takes or g.weight[edge] < 0.0
    return adds and takes

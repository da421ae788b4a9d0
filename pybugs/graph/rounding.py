"""Constants that arithmetic has left a hair outside the values that a distribution allows."""

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, store
from pybugs.library.distribution import COUNT, NON_NEGATIVE, PROBABILITY, ROUNDING, WEIGHTS, Distribution, Domain


def mended_counts(graph: Graph, nodes: Nodes) -> Nodes:
    """0.07 * 100 is a fair way to write the count 7."""
    values = np.where(graph.op[nodes] == store.CONSTANT, graph.lo[nodes], 0.0)
    with np.errstate(invalid="ignore"):
        whole = np.rint(values)
        near = (values != whole) & (np.abs(values - whole) <= ROUNDING * np.abs(whole))
    if near.any():
        nodes = nodes.copy()
        nodes[near] = graph.constants(whole[near])
    return nodes


def mended_argument(graph: Graph, distribution: Distribution, domain: Domain, value: Expr) -> Expr:
    if distribution.discrete and domain in (COUNT, NON_NEGATIVE) and value.is_constant:
        with np.errstate(invalid="ignore"):
            is_whole = (value.offset % 1 == 0).all()
        return value if is_whole else Expr.of(graph, mended_counts(graph, value.nodes(graph)))
    is_chance = domain.holds is PROBABILITY.holds
    if not (is_chance or (domain.ndim and domain.holds is WEIGHTS.holds)):
        return value
    known = value.known()
    inside = np.clip(known, 0, 1 if is_chance else np.inf)
    with np.errstate(invalid="ignore"):
        near = (known != inside) & (np.abs(known - inside) <= ROUNDING)
    if not near.any():
        return value
    return Expr.of(graph, np.where(near, graph.constants(np.where(near, inside, 0.0)), value.nodes(graph)))

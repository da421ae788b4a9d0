"""Which discrete leaves limit one another."""

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import distinct
from pybugs.analysis.terms import Terms


def in_equations(terms: Terms, leaves: Nodes) -> Nodes:
    """The leaves that meet another in a test of equality, exact or within rounding."""
    graph = terms.graph
    cone = graph.cone(terms.nodes[terms.limiting()])
    tests = cone[np.isin(graph.op[cone], (store.EQUAL, store.ABS))]
    found = graph.incidence(tests, leaves) if tests.size else None
    return leaves[:0] if found is None else leaves[distinct(found[1][np.bincount(found[0])[found[0]] > 1])]

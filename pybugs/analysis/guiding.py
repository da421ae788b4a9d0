"""Restates a nonlinear series so that each step is measured from where its past and its own observation put it.

Given its past, such a step is exactly Gaussian. In units of that Gaussian it is nearly a standard normal, whether
the process or the observation is the less noisy, so neither sd makes a funnel.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate, log, require, sqrt
from pybugs.algebra.graph import distinct
from pybugs.analysis import thresholds
from pybugs.analysis.quadratic import Quadratic
from pybugs.analysis.restating import Restatement
from pybugs.analysis.structure import independent_sets
from pybugs.analysis.terms import Group, Terms, owners
from pybugs.system.records import read_only

TERMS_FOR_EACH_STEP = 8  # a model with more is not mainly a series


@read_only
class _Guide:
    leaves: Nodes
    mean: Expr
    precision: Expr


def _guide(own: Terms, leaves: Nodes) -> _Guide | None:
    """If they are Gaussian and independent in these terms, with a precision that is unknown."""
    quadratic = Quadratic(own.parts(leaves), leaves)
    if quadratic.rest.size or not quadratic.covers or not quadratic.scale_leaves.size:
        return None
    entries = quadratic.entries()
    if entries.rows.size > leaves.size or not (entries.q.interval()[0] >= 0).all():
        return None
    return _Guide(leaves, entries.b / entries.q, entries.q)


def _series(terms: Terms, group: Group) -> list[_Guide] | None:
    graph, leaves = terms.graph, group.flat
    if group.size < thresholds.LONG / 3 or len(terms) > TERMS_FOR_EACH_STEP * group.size:
        return None
    if np.isfinite(graph.lo[leaves]).any() or np.isfinite(graph.hi[leaves]).any():
        return None
    last, alone = owners(graph, terms.nodes, group.leaves)
    if 2 * distinct(last[~alone & (last >= 0)]).size < leaves.size:
        return None
    if not Quadratic(terms.parts(leaves), leaves).rest.size:
        return None
    own, last, guides = terms[last >= 0], last[last >= 0], []
    for lanes in independent_sets(graph, own.nodes, group.leaves, thresholds.LARGEST_INTEGRATED) or ():
        if not (guide := _guide(own[np.isin(last, lanes)], leaves[lanes])):
            return None
        guides.append(guide)
    return guides


def steps_from_their_guides(terms: Terms, series: Group, groups: list[Group]) -> Restatement | None:
    graph = terms.graph
    if not (guides := _series(terms, series)):
        return None
    # Other Gaussian nodes, such as the first state, come before the series, and are guided by what is left.
    before = terms[~terms.touch(series.flat)]
    for group in sorted(groups, key=lambda group: -group.size):
        if group is not series and group.form == "scalar" and (guide := _guide(before, group.flat)):
            guides.append(guide)
            before = before[~before.touch(group.flat)]
    old = np.concatenate([guide.leaves for guide in guides])
    mean, precision = concatenate([g.mean for g in guides]), concatenate([g.precision for g in guides])
    new, x = graph.leaves(old.size), Expr.of(graph, old)
    solved = mean + Expr.of(graph, new) / sqrt(precision)
    walls = concatenate([require(graph.lo[old] <= solved), require(solved <= graph.hi[old])])
    kept, solved = terms.plus(-0.5 * log(precision)).plus(walls), solved.nodes(graph)
    restated = Terms.adding(graph, graph.substitute(kept.nodes, old, solved, linked=True), kept.weights)
    return Restatement(restated, old, solved, ((x - mean) * sqrt(precision)).nodes(graph), new)

"""Laplace priors as normals, each with a variance of its own that is drawn for the length of one move.

exp(-|a|) is a constant times the integral of w^-1/2 exp(-w - a^2 / 4w) over w (Andrews and Mallows 1974).
"""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate, exp, log, sqrt, square, store, where
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Group, owners
from pybugs.library.draws import Random


def _draw_variances(a: Expr, rng: Random) -> Expr:
    """Given a >= 0, 1 / w is inverse Gaussian: one of two roots (Michael, Schucany and Haas 1976)."""
    y = square(rng.normal()) / 4
    larger = a / 2 + y + sqrt(y * (y + a))
    return where(rng.uniform() * (larger + a / 2) < larger, larger, square(a) / (4 * larger))


def with_variances(component: Component, group: Group) -> tuple[Component, Nodes, Nodes] | None:
    """The component with a leaf for each log w, those leaves, and their draws. None unless many leaves have kinks."""
    graph, terms = component.graph, component.terms
    if group.size < 2 * thresholds.WIDE:
        return None
    if np.count_nonzero(graph.op[graph.cone(terms.nodes)] == store.ABS) < group.size:
        return None
    parts = terms.parts(group.flat)
    kinked = (graph.op[parts.atoms] == store.ABS) & owners(graph, parts.atoms, group.leaves)[1]
    kinked &= (parts.weights < 0) & (graph.lo[parts.factors] >= 0)
    if np.count_nonzero(kinked) != group.size:
        return None
    rate, atoms, leaves = -parts[kinked].coefficients, parts.atoms[kinked], graph.leaves(group.size)
    u = Expr.of(graph, leaves)
    normals = 0.5 * u - exp(u) - 0.25 * (square(rate) * exp(-u) * square(Expr.of(graph, graph.argument(atoms, 0))))
    others = parts[~kinked].coefficients * Expr.of(graph, parts.atoms[~kinked])
    terms = terms.replacing(group.flat, concatenate([others, normals]))
    draws = log(_draw_variances(rate * Expr.of(graph, atoms), Random(graph, (group.size,)))).nodes(graph)
    groups = [*component.groups, replace(group, leaves=leaves[:, None])]
    return replace(component, terms=terms, groups=groups, known={}), leaves, draws

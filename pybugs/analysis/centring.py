"""Centres a dense regression's columns, so that a change to one coefficient brings the intercept with it."""

from dataclasses import replace

import numpy as np

from pybugs.algebra import Expr, Nodes, store
from pybugs.analysis import thresholds
from pybugs.analysis.dense import DenseRegression
from pybugs.analysis.terms import unbounded

WORTH_CENTRING = 0.05  # of the columns' sum of squares


def centred(found: DenseRegression) -> tuple[DenseRegression, Nodes, Expr] | None:
    """The same density once some leaves have been raised by the amounts that come last, and those leaves.

    They are the few coefficients with no scale of their own. Each one's prior becomes another row of the likelihood.
    """
    graph, design, leaves = found.likelihood.graph, found.design, found.coefficients
    own, free = found.has_own_scale, unbounded(graph, leaves)
    fixed = np.flatnonzero(~own & free & (design.scale == store.ONE))
    if not (0 < fixed.size <= thresholds.SMALL and own.any() and np.isfinite(np.square(design.columns).sum())):
        return None
    shares = design.columns @ np.linalg.pinv(design.columns[fixed], 1e-8) * own[:, None]
    explained = shares @ design.columns[fixed]
    if np.square(explained).sum() <= WORTH_CENTRING * np.square(design.columns[own]).sum():
        return None
    priors = -shares
    priors[fixed, np.arange(fixed.size)] = 1.0
    rows, scale = graph.leaves(fixed.size), Expr.of(graph, design.scale)
    heights = Expr.of(graph, graph.substitute(found.heights[fixed], leaves[fixed], rows))
    tilt = Expr.of(graph, found.tilt) - scale * (Expr.of(graph, found.tilt[fixed])[None] * shares).sum()
    cleared = {name: getattr(found, name).copy() for name in ("precision", "mean", "heights")}
    for nodes in cleared.values():
        nodes[fixed] = store.ZERO
    columns, offset = np.hstack([design.columns - explained, priors]), np.append(design.offset, np.zeros_like(rows))
    changed = replace(
        found,
        design=replace(design, columns=columns, offset=offset),
        predictors=np.append(found.predictors, rows),
        likelihood=found.likelihood.plus(heights),
        tilt=tilt.nodes(graph),
        **cleared,
    )
    return changed, leaves[fixed], ((scale * Expr.of(graph, leaves))[None] * shares.T).sum()

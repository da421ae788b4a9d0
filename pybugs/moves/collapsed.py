"""Collapsed Gibbs sampling, for labels such as a topic model's."""

import numpy as np

from pybugs.algebra import Nodes, concatenate, exp, fold, maximum, where
from pybugs.algebra.graph import as_nodes, row_starts
from pybugs.analysis.component import Component
from pybugs.analysis.tallies import Tallies, as_tallies, normalisers
from pybugs.analysis.terms import leaves_of
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.kernels import collapsed
from pybugs.moves.move import Move
from pybugs.moves.step import Rest, Step
from pybugs.native.jit import record
from pybugs.system.records import read_only

LABEL_COST, ENTRY_COST, CELL_COST = 16.0, 2.0, 30.0  # nanoseconds
# With fewer shares, or more terms for each, it is better to sum the labels out.
FEWEST_SHARES, MOST_TERMS_FOR_EACH = 40, 300


def _earlier(options: Nodes, places: Nodes) -> Nodes:
    """For each entry, how many before it in its option have its place. Both must be sorted."""
    position = np.arange(options.size, dtype=np.int32)
    is_first = np.append(True, (options[1:] != options[:-1]) | (places[1:] != places[:-1]))
    return position - np.maximum.accumulate(position * is_first)


@read_only
class Collapsed(Step):
    tallies: Tallies

    def compile(self, layout: Layout) -> Move:
        graph, tallies = layout.graph, self.tallies
        rows, cells = tallies.row_starts.size - 1, int(tallies.row_starts[-1])
        row_of = np.repeat(np.arange(rows, dtype=np.int32), np.diff(tallies.row_starts))
        totals = cells + row_of[tallies.cells]
        repeats = np.stack([_earlier(tallies.options, tallies.cells), _earlier(tallies.options, totals)], 1)
        starts = row_starts(tallies.options, tallies.labels.size * tallies.width)
        scores = where(tallies.scores > -np.inf, tallies.scores, -np.inf)  # NaN is impossible too
        weights = exp(scores - fold(maximum, scores)[:, None])
        priors = concatenate([tallies.priors, tallies.priors.sum_by(row_of, rows)])
        given = compile_tapes(layout, [priors.nodes(graph), weights.nodes(graph)])
        shares = compile_tapes(layout, [tallies.shares.nodes(graph)])
        find_shares = shares.body
        table = record(
            collapsed.Table,
            labels=tallies.labels.size,
            width=tallies.width,
            rows=rows,
            cells=cells,
            repeated=repeats.any(),
            paired=(np.diff(starts) == 2).all() and not repeats.any(),
            label_slots=layout.slots(tallies.labels),
            lo=graph.lo[tallies.labels],
            starts=starts,
            entries=as_nodes(np.stack([tallies.cells, totals], 1)),
            repeats=(repeats if repeats.any() else repeats[:0]).astype(float),
            row_starts=tallies.row_starts,
            slots=layout.slots(tallies.leaves),
            find_shares=find_shares.words,
            shares=shares.offsets[0],
            begun=layout.reserve(1),
            priors=given.offsets[0],
            weights=given.offsets[1],
            counts=layout.reserve(cells + rows),
            running=layout.reserve(tallies.width + 1),
        )
        cost = LABEL_COST * tallies.labels.size + ENTRY_COST * tallies.cells.size + CELL_COST * cells
        update = Tape.calling(collapsed.update, None, table, kept=(find_shares,), cost=cost)
        return Move(self.leaves, given.body + update)


def labels_with_conjugate_rows(component: Component, rest: Rest) -> list[Step] | None:
    style, graph, terms = component.style, component.graph, component.terms
    states = [group for group in component.groups if component.is_finite(group)]
    if not (states and component.intact and style.integrates and style.sums != "always" and style.block == "judged"):
        return None
    if leaves_of(component.smooth).size < FEWEST_SHARES and style.sums == "judged":
        return None
    beside = component.among(component.smooth, graph.leaves_of(terms.nodes[terms.touch(leaves_of(states))]))
    rows = [(group, nodes) for group in beside if (nodes := normalisers(graph, group)) is not None]
    shares = leaves_of([group for group, _ in rows])
    others = leaves_of(beside).size - shares.size
    fewest = max(FEWEST_SHARES, others, len(terms) / MOST_TERMS_FOR_EACH) if style.sums == "judged" else 0
    if not rows or shares.size < fewest:
        return None
    labels = component.among(states, graph.leaves_of(terms.nodes[terms.touch(shares)]))
    # A switch on a count's mean could turn off only when the count is 0, so it is left to be summed out.
    counts = leaves_of([group for group in component.discrete if group not in states])
    if counts.size and terms[terms.touch(leaves_of(labels))].touch(counts).any():
        return None
    if (tallies := as_tallies(terms, leaves_of(labels), rows)) is None:
        return None
    kind, reason = "collapsed Gibbs", "labels only add to the counts of Dirichlet or beta rows"
    step = Collapsed(*Step.basics(component, kind, reason, np.append(tallies.labels, shares)), tallies)
    return [step, *rest(component.without([*labels, *(group for group, _ in rows)], intact=True, may_defer=False))]

"""A last look at the unrolled model, for slips that would otherwise change the answer without a word."""

import math

import numpy as np

from pybugs.algebra import as_expr, store
from pybugs.errors import ModelError, warn
from pybugs.graph.dag import Dag
from pybugs.graph.lowering import Lowering
from pybugs.graph.wording import and_others, first_of, listed, near_miss, sized, written
from pybugs.read.syntax import Values

OUT_OF_RANGE = "Such values get zero probability if data depend on the element, and otherwise make it NaN."


def check_choices(dag: Dag, low: Lowering) -> None:
    """A value of an unknown subscript that is out of range has zero density, which would silently cut its prior."""
    if not low.choices:
        return
    owner = np.full(len(dag.graph), -1, np.int32)
    chosen = np.zeros(len(dag.graph), bool)
    for k, plate in enumerate(dag.plates):
        owner[plate.value] = k
    for name, axis, size, nodes in low.choices:
        node = (name.subscripts or ())[axis]
        leaves = nodes[(dag.graph.op[nodes] == store.LEAF) & (owner[nodes] >= 0)]
        assert node is not None
        for plate in (dag.plates[k] for k in np.flatnonzero(np.bincount(owner[leaves]))):
            chosen[leaves] = True
            used = chosen[plate.value]
            chosen[leaves] = False
            subject = f"{plate.variable.element(int(plate.positions[used][0]))} is a subscript of {name.name}"
            distribution = plate.distribution
            if not distribution.discrete:
                cause = f"{subject}, but {distribution.name} does not give whole numbers"
                raise ModelError(cause, node.place, f"Use dcat, or write round({written(node)}).")
            if plate.bounds:
                continue
            ends = distribution.support(*plate.parameters)
            lowest, highest = (np.broadcast_to(as_expr(end).known(), used.shape)[used] for end in ends)
            if ((lowest == 0) & (highest == 1)).any():
                cause = f"{subject}, but {distribution.name} gives 0 or 1 and subscripts start at 1"
                raise ModelError(cause, node.place, f"Write {written(node)} + 1.")
            if (lowest < 1).any() or ((highest > size) & (highest < math.inf)).any():
                cause = f"{subject}, and {distribution.name} can give it values outside 1 to {size}"
                warn(cause, node.place, OUT_OF_RANGE)


def check_shifted_choices(dag: Dag, low: Lowering) -> None:
    """The same for a subscript such as k + 1."""
    graph = dag.graph
    for name, axis, size, nodes in low.choices:
        nodes = nodes[(graph.op[nodes] == store.LINEAR) & (graph.widths(nodes) == 2)]
        first = graph.start[nodes]
        first = first[(graph.arg[first + 1] == store.ONE) & (graph.op[graph.arg[first]] == store.LEAF)]
        for plate in dag.plates if first.size else ():
            if plate.bounds or plate.distribution.ndim or not plate.distribution.discrete:
                continue
            _, lanes, which = np.intersect1d(plate.value, graph.arg[first], return_indices=True)
            for end in plate.distribution.support(*plate.parameters) if lanes.size else ():
                extreme = np.broadcast_to(as_expr(end).known(), plate.value.shape)[lanes]
                reached = extreme * graph.weight[first[which]] + graph.weight[first[which] + 1]
                if (outside := reached[np.isfinite(reached) & ((reached < 1) | (reached > size))]).size:
                    node = (name.subscripts or ())[axis]
                    assert node is not None
                    cause = f"{written(node)} is a subscript of {name.name}, and can be {outside[0]:g}"
                    warn(f"{cause}, which is outside 1 to {size}", node.place, OUT_OF_RANGE)
                    return


def check_whole_choices(dag: Dag, low: Lowering) -> None:
    """A subscript such as (k + 1) / 2 would silently lose the values of k that make it a fraction."""
    if not low.choices:
        return
    graph = dag.graph
    drawn = np.zeros(len(graph), bool)
    for plate in dag.plates:
        drawn[plate.value] = True
    drawn &= graph.op[: len(graph)] == store.LEAF
    for name, axis, _, nodes in low.choices:
        nodes, steps, divisors = nodes.flatten(), np.ones(nodes.size), np.ones(nodes.size)
        at = graph.op[nodes] == store.DIVIDE
        at[at] = graph.op[graph.argument(nodes[at], 1)] == store.CONSTANT
        divisors[at], nodes[at] = graph.lo[graph.argument(nodes[at], 1)], graph.argument(nodes[at], 0)
        at = graph.op[nodes] == store.LINEAR
        # Only a multiple of one unknown, perhaps shifted: other terms could make the sum whole again.
        last = graph.arg[graph.start[nodes[at] + 1] - 1]
        at[at] = graph.widths(nodes[at]) == 1 + (last == store.ONE)
        steps[at], nodes[at] = graph.weight[graph.start[nodes[at]]], graph.argument(nodes[at], 0)
        if (drawn[nodes] & (steps % divisors != 0)).any():
            node = (name.subscripts or ())[axis]
            assert node is not None
            cause = f"{written(node)} is a subscript of {name.name}, and is not always a whole number"
            raise ModelError(
                cause, node.place, f"To drop the fraction, as OpenBUGS does, write trunc({written(node)})."
            )


def warn_of_unused(unused: list[str], data: Values, used: set[str], low: Lowering) -> None:
    if unused:
        unobserved = [name for name in used if name not in data and name in low.tables]
        advice = near_miss(unused[0], [name for name in unobserved if low.tables[name].stochastic.any()])
        warn(f"the model never uses {listed(unused)} from the data", data[unused[0]].place, advice.strip() or None)
    for name, table in low.tables.items():
        if table.datum is None or not table.rank or not table.claims or tuple(table.reach) == table.shape:
            continue
        beyond = np.count_nonzero(table.ready) - np.count_nonzero(table.ready[tuple(map(slice, table.reach))])
        # Ragged data are padded on purpose, so only a model that uses a whole block is suspect.
        if beyond and np.count_nonzero(table.stochastic) == math.prod(table.reach):
            warn(
                f"in the data {name} is {sized(table.shape)}, but the model goes only as far as "
                f"{table.element(tuple(n - 1 for n in table.reach))}, so {beyond:,} of its values "
                f"{'is' if beyond == 1 else 'are'} never used",
                table.claims[0].relation.statement.place,
                "If all of them are meant, check the loop bounds.",
            )


def warn_of_accidental_data(low: Lowering) -> None:
    """`b[1] <- 0` beside a prior whose loop starts at 1 is legal, and makes b[1] an observation."""
    for table in low.tables.values():
        literal = [claim for claim in table.claims if not claim.stochastic and not claim.relation.parents]
        for claim in literal:
            if not (both := table.stochastic[claim.index]).any():
                continue
            cell = table.cell(claim.index, first_of(both))
            prior = next(other for other, _ in table.definitions(cell) if other.stochastic)
            if low.graph.op[table.as_nodes()[prior.index]].any():
                warn(
                    f"{table.element(cell)} is set with '<-' and also has this distribution, "
                    f"so it counts as an observation{and_others(both.sum())}",
                    prior.relation.statement.place,
                    "If it is a constraint, such as a reference level, leave it out of this loop.",
                )
                break

"""Gives every variable its shape and every cell its value, in an order that lets constants fold first.

Variables that need one another, as in a recursion, are taken together. Their cells are read through stand-ins, and
one substitution ties them up, so the work is linear in the recursion's length.
"""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from pybugs.algebra import CycleError, Expr, Nodes, store
from pybugs.errors import ModelError
from pybugs.graph import faults
from pybugs.graph.dag import UNDEFINED
from pybugs.graph.lanes import OUTSIDE_LOOPS, grouped
from pybugs.graph.lowering import Lowering, squeezed
from pybugs.graph.outline import Relation, components, names_in
from pybugs.graph.plates import distribution_of
from pybugs.graph.table import Claim, NotYet, Table
from pybugs.graph.targets import add_unknowns, assign, enter, locate, right_side
from pybugs.graph.wording import check_limit, check_size, first_of
from pybugs.read.syntax import Logical, Name, Stochastic, Values


def unroll(low: Lowering, relations: list[Relation], declarations: tuple[Name, ...], data: Values) -> None:
    """Fill `low.tables`."""
    by_name: dict[str, list[Relation]] = defaultdict(list)
    for relation in relations:
        by_name[relation.name].append(relation)
    low.tables.update({name: Table(low.graph, name, data.get(name)) for name in (*by_name, *data)})
    declared = {name.name: name for name in declarations if name.name in low.tables}
    needs = {name: list(names_in(declaration.subscripts or ())) for name, declaration in declared.items()}
    for relation in relations:
        statement, table = relation.statement, low.tables[relation.name]
        target = statement.target
        table.unplaced += 1
        if table.rank is None and target.subscripts:
            table.shape_as((0,) * len(target.subscripts))
        uses_right = True
        if isinstance(statement, Stochastic):
            blank = target.subscripts is None or None in target.subscripts
            uses_right = bool(distribution_of(low, statement).ndim) and blank and not table.fixed
        needs.setdefault(relation.name, []).extend(relation.layout + (relation.parents if uses_right else ()))
    budget = _Budget()
    for names in components(needs):
        for name in names:
            if name in declared:
                _declare(low, low.tables[name], declared[name], budget)
        members = [relation for name in names for relation in by_name[name]]
        if len(names) > 1:
            members.sort(key=lambda relation: (relation.statement.place.line, relation.statement.place.column))
        _Group(low, [low.tables[name] for name in names], members, budget).finish()


class _Budget:
    """The number of elements in all the variables that the model defines."""

    elements = 0

    def spend(self, count: int, name: Name) -> None:
        check_size(count, name.name, name.place)
        self.elements += count
        check_limit(self.elements, f"with {name.name}, the model", name.place)


def _declare(low: Lowering, table: Table, name: Name, budget: _Budget) -> None:
    role, sizes = "a size in var", []
    for node in name.subscripts or ():
        if node is None:
            raise faults.size_unknown(name)
        try:
            sizes.append(int(low.integers(node, OUTSIDE_LOOPS, role, low.scalar(node, OUTSIDE_LOOPS, role))[0]))
        except NotYet as blocked:
            raise blocked.error from None
        if sizes[-1] < 1:
            raise ModelError(f"{name.name} is declared with a size of {sizes[-1]}", node.place, "Sizes start at 1.")
    if table.datum is None:
        budget.spend(math.prod(sizes), name)
    elif squeezed(table.shape) != squeezed(tuple(sizes)):
        raise faults.declared_otherwise(name, tuple(sizes), table)
    table.shape_as(tuple(sizes), None if table.datum is None else table.values)
    table.declared = True


class _Group:
    """Variables that need one another. Most are alone, and nearly all are finished in one pass."""

    def __init__(self, low: Lowering, tables: list[Table], relations: list[Relation], budget: _Budget) -> None:
        self.low = low
        self.tables = tables
        self.unplaced = relations
        self.budget = budget
        self.queues: list[list[Claim]] = []  # of logical cells that have no value yet, with the next at the end
        self.obstacle: ModelError | None = None
        self.recursive = False

    def finish(self) -> None:
        self.low.unfinished = self.tables
        stalls = 0
        while self.unplaced or self.queues:
            self.obstacle = None
            progress = self._place(stalls) | self._assign(thorough=stalls > 0) | self._tie_up()
            stalls = 0 if progress else stalls + 1
            if stalls > 2 and self.obstacle:
                raise self.obstacle
        if self.recursive:
            self._fold_constants()
        for table in self.tables:
            table.stand_ins = None
            self._check_transformed(table)

    def _place(self, stalls: int) -> bool:
        """Find the cells of each statement that can be found. After a pass in vain, guess at missing shapes."""
        low, waiting, found = self.low, [], []
        for relation in self.unplaced:
            table = low.tables[relation.name]
            try:
                found.append((relation, table, locate(low, relation, table, stalls > (table.rank is None))))
            except NotYet as blocked:
                self.obstacle = self.obstacle or blocked.error
                waiting.append(relation)
        self.unplaced = waiting
        for relation, table, claims in found:
            if claims and not table.fixed and (shape := tuple(max(1, n) for n in table.reach)) != table.shape:
                self.budget.spend(math.prod(shape) - table.ready.size, relation.statement.target)
                table.grow(shape)
            for claim, value in claims:
                enter(table, claim)
                if value is not None:
                    assign(table, claim, value)
                elif not claim.stochastic:
                    self.queues.append([claim])
            table.unplaced -= 1
            if not table.unplaced:
                add_unknowns(low, table)
        return bool(found)

    def _values(self, claim: Claim) -> list[tuple[Claim, Expr]]:
        statement = claim.relation.statement
        assert isinstance(statement, Logical)
        groups = grouped(partial(right_side, self.low, statement), claim.lanes)
        return [(claim.take(rows), value) for rows, value in groups]

    def _assign(self, thorough: bool) -> bool:
        """Give logical cells their values. Where a range needs an earlier lane's value, go on with fewer lanes."""
        progress = False
        for queue in self.queues:
            stuck: list[Claim] = []
            while queue and (thorough or not stuck):
                claim = queue.pop()
                try:
                    for part, value in self._values(claim):
                        assign(self.low.tables[claim.relation.name], part, value)
                    progress = True
                except NotYet as blocked:
                    self.obstacle = self.obstacle or blocked.error
                    if claim.lanes.count == 1 or (self.unplaced and not thorough):
                        stuck.append(claim)
                    else:
                        queue += map(claim.take, np.array_split(np.arange(claim.lanes.count), 2)[::-1])
            queue += stuck  # which reverses a thorough pass, to suit a recursion that runs backwards
        self.queues = [queue for queue in self.queues if queue]
        return progress

    def _links(self) -> list[tuple[Table, Any, Nodes, Nodes]]:
        """For each table, the cells that have both a stand-in and a value, with those."""
        links = []
        for table in self.tables:
            if table.stand_ins is not None and (cells := (table.stand_ins != UNDEFINED) & table.ready).any():
                links.append((table, cells, table.stand_ins[cells], table.as_nodes()[cells]))
        return links

    def _tie_up(self) -> bool:
        links, low = self._links(), self.low
        if not links:
            return False
        self.recursive = True
        holders = [(table.nodes, table.ready) for table in self.tables if table.nodes is not None]
        holders += [
            (nodes, np.ones(nodes.shape, bool)) for nodes in (low.cut_sources, *(q.points for q in low.queries))
        ]
        roots = [nodes[cells] for nodes, cells in holders]
        try:
            tied = self._substitute(np.concatenate(roots), links)
        except CycleError:
            raise self._cycle() from None
        for (nodes, cells), part in zip(holders, np.split(tied, np.cumsum([r.size for r in roots])), strict=False):
            nodes[cells] = part
        for table, cells, _, _ in links:
            table.stand_ins[cells] = UNDEFINED  # type: ignore[index]
        return True

    def _substitute(self, roots: Nodes, links: list[tuple[Table, Any, Nodes, Nodes]]) -> Nodes:
        old = np.concatenate([link[2] for link in links])
        new = np.concatenate([link[3] for link in links])
        return self.low.graph.substitute(roots, old, new, linked=True)

    def _logical_claims(self) -> list[Claim]:
        return [claim for table in self.tables for claim in table.claims if not claim.stochastic]

    def _cycle(self) -> ModelError:
        """Take the statements again with a stand-in for every cell, so that all of the cycle can be named."""
        for table in self.tables:
            table.ready &= ~table.logical
        values = []
        for claim in self._logical_claims():
            try:
                values += self._values(claim)
            except NotYet as blocked:
                return blocked.error
        for claim, value in values:
            assign(self.low.tables[claim.relation.name], claim, value)
        links = self._links()
        try:
            self._substitute(np.concatenate([link[2] for link in links]), links)
        except CycleError as cycle:
            return faults.cycle(self.tables, cycle.leaves)
        raise AssertionError("a cycle vanished when it was looked for again")

    def _fold_constants(self) -> None:
        """Substitution leaves matrix functions of constants unevaluated, and turns a faulty subscript into NaN."""
        graph = self.low.graph
        for table in self.tables:
            nodes = table.as_nodes()[table.logical]
            formulas = graph.op[nodes] != store.CONSTANT
            if formulas.any() and (fixed := formulas & ~graph.depends(nodes, graph.leaves_of(nodes))).any():
                from pybugs.engine.evaluator import Evaluator

                nodes[fixed] = graph.constants(Evaluator(graph, nodes[fixed])())
                table.as_nodes()[table.logical] = nodes
        for claim in self._logical_claims():
            if np.isnan(graph.lo[self.low.tables[claim.relation.name].as_nodes()[claim.index]]).any():
                self._values(claim)

    def _check_transformed(self, table: Table) -> None:
        """A cell with both `<-` and `~` is an observation, so it must be computed from data alone."""
        if (
            len({claim.stochastic for claim in table.claims}) < 2
            or not (both := table.logical & table.stochastic).any()
        ):
            return
        index = np.nonzero(both)
        value = table.read(index)
        if not value.is_constant:
            raise faults.both_kinds(table, table.cell(index, first_of(self.low.graph.op[table.as_nodes()[index]] != 0)))
        if (faulty := np.isnan(value.offset)).any():
            raise faults.not_a_number(table, table.cell(index, first_of(faulty)), int(faulty.sum()))

"""Builds the DAG: the data block first, then the model's variables, then its plates."""

from dataclasses import replace

from pybugs.errors import Place
from pybugs.graph import review
from pybugs.graph.as_written import statements_as_written
from pybugs.graph.dag import Dag, Plate
from pybugs.graph.data_block import computed_data
from pybugs.graph.doubts import open_doubts
from pybugs.graph.families import families
from pybugs.graph.inner import without_dummies
from pybugs.graph.layouts import count_labels, join_predictions
from pybugs.graph.lowering import Lowering
from pybugs.graph.outline import Relation, names_in, relations
from pybugs.graph.plates import plates_of
from pybugs.graph.predictive import answer_queries, replicate_plates
from pybugs.graph.translation import translated
from pybugs.graph.unrolling import unroll
from pybugs.read.syntax import Name, Program, Values
from pybugs.system import room


def build(program: Program, data: Values, seed: int | None = None) -> Dag:
    """Unroll a model. `seed` is for the random draws of a JAGS data block."""
    before = list(relations(program.data_statements))
    model = list(relations(program.statements))
    used = {name for each in before + model for name in (each.name, *each.parents, *each.layout)}
    used.update(name for declaration in program.declarations for name in names_in(declaration.subscripts or ()))
    unused, data = [name for name in data if name not in used], dict(data)
    if (plain := translated(program, data)) is not program:
        program = plain
        before = list(relations(plain.data_statements))
        model = list(relations(plain.statements))
    forks: frozenset[Place] = frozenset()
    with room.building(program.place):
        if before:
            defined = {relation.name for relation in before}
            declarations = tuple(name for name in program.declarations if name.name in defined)
            dag, low = _assemble(program, before, declarations, data)
            data = data | computed_data(dag, low, seed)
            forks = open_doubts(dag, low.doubts)
        dag, low = _assemble(program, model, program.declarations, data)
    review.check_choices(dag, low)
    review.check_whole_choices(dag, low)
    review.check_shifted_choices(dag, low)
    review.warn_of_unused(unused, data, used, low)
    review.warn_of_accidental_data(low)
    return replace(dag, forks=forks | open_doubts(dag, low.doubts))


def _assemble(
    program: Program, model: list[Relation], declared: tuple[Name, ...], data: Values
) -> tuple[Dag, Lowering]:
    low = Lowering(program.dialect)
    plain = low.dummies.declared(model, data)
    low.as_written = statements_as_written(plain)
    unroll(low, plain, declared, data)
    low.unfinished = []
    variables = {name: table.variable() for name, table in low.tables.items() if table.claims}
    order = {id(relation.statement): k for k, relation in enumerate(model)}
    claims = [claim for table in low.tables.values() for claim in table.claims if claim.stochastic]
    plates: list[Plate] = []
    alike = families(plain)
    for claim in sorted(claims, key=lambda claim: order[id(claim.relation.statement)]):
        name = claim.relation.name
        plates += plates_of(low, low.tables[name], variables[name], claim, alike.get(id(claim.relation.statement), 0))
    plates = count_labels(low, join_predictions(low, plates))
    pure = {name: datum.values for name, datum in data.items() if name not in variables}
    dag = Dag(program, low.graph, variables, plates, low.cut_leaves, low.cut_sources, pure, tuple(model))
    dag = without_dummies(dag, low)
    if low.queries:
        dag = answer_queries(dag, low.queries)
    hidden = [plate for replicate in low.replicates for plate in replicate_plates(dag, replicate)]
    return replace(dag, plates=dag.plates + hidden), low

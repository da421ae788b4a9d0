"""What a stored run or a report may hold of a model's inputs: its own text, and only the values that it uses."""

from __future__ import annotations

from pybugs.graph.outline import names_in, relations
from pybugs.read.model import levels
from pybugs.read.syntax import Loop, Name, Program, Values
from pybugs.runs.run import Run

_FRAMES = {None: "{}", "function": "model <- function() {}", "nimbleCode": "nimbleCode({})"}


def model_text(program: Program) -> str:
    """The model alone, without the data and prose around it, but at its own line so that messages point to it."""
    assert program.notation
    text, block = program.notation.text, program.notation.block
    own = _FRAMES[block.wrapper].format(text.plain[block.start : block.end])
    return "\n" * (text.place(block.start).line - 1) + own + "\n"


def _variables(program: Program) -> set[str]:
    nodes = [node for level in levels(program) for node in level]
    found = relations((*program.data_statements, *program.statements))
    used = {name for each in found for name in (each.name, *each.parents, *each.layout)}
    used.update(names_in(node.over for node in nodes if isinstance(node, Loop) and not node.body))
    # A column such as `id` is not used by a loop whose counter has the same name.
    counters = {node.counter for node in nodes if isinstance(node, Loop)}
    return used | ({node.name for node in nodes if isinstance(node, Name)} - counters)


def used_values(run: Run) -> list[Values]:
    """The data, and then each chain's starting values. Data that are monitored count as used."""
    inputs = run.model.inputs
    used = _variables(inputs.program).union(run.model.dag.variables, run.monitors.shapes, run.monitors.uses)
    return [{name: x for name, x in values.items() if name in used} for values in (inputs.data, *run.inits)]

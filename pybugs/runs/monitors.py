"""Which nodes a run records: those that the user names, or else those that a person would want to see."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import field, replace

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import Nodes, store
from pybugs.errors import UsageError
from pybugs.graph.dag import UNDEFINED
from pybugs.graph.outline import names_in
from pybugs.graph.selection import select
from pybugs.posterior.likelihood import DEVIANCE
from pybugs.posterior.target import Posterior
from pybugs.read.formulas import name_of
from pybugs.results.names import element_names, variable_of
from pybugs.system.records import read_only

LARGEST_DEFAULT_ARRAY = 50
MOST_DEFAULT_ROWS = 120
Positions = NDArray[np.intp]
_PLAIN_REFERENCE = re.compile(r"\s*+[^\W\d][\w.]*+\s*+(?:\[[0-9,:\s]*+\]\s*+)?")


@read_only
class Monitors:
    """`names[k]` is the name of `nodes[k]`. `left_out` has the size of each variable that the defaults passed over.

    `uses` are the variables and data in monitored expressions.
    """

    names: list[str]
    nodes: Nodes
    shapes: dict[str, tuple[int, ...]]
    left_out: dict[str, int] = field(default_factory=dict)
    uses: tuple[str, ...] = ()


def gather(values: Mapping[str, Nodes], chosen: Mapping[str, Positions]) -> Monitors:
    shapes = {name: values[name].shape for name in chosen}
    names = [element for name, at in chosen.items() for element in element_names(name, shapes[name], at)]
    return Monitors(names, np.concatenate([values[name].reshape(-1)[at] for name, at in chosen.items()]), shapes)


def _selected(posterior: Posterior, text: str, known: Mapping[str, Nodes]) -> tuple[str, Nodes, Positions]:
    """A variable's name and nodes, and the flat positions of those that the text picks."""
    dag, name = posterior.dag, variable_of(text).strip()
    if name not in dag.variables and name in known and (name == DEVIANCE or name not in dag.data):
        return name, known[name], select(text, {name: known[name].shape})[1].reshape(-1)
    if name == DEVIANCE and name not in dag.variables:
        raise UsageError("there is no deviance to monitor, since the model has no observed nodes")
    variable, positions = dag.select(text)
    return variable.name, known[variable.name] if variable.name in dag.variables else variable.nodes, positions


def select_nodes(posterior: Posterior, texts: Sequence[str]) -> tuple[dict[str, Nodes], dict[str, Positions]]:
    """The nodes of the variables that some monitors name, and the sorted positions that they pick."""
    return _select(posterior, texts, posterior.values, [])


def _formula(posterior: Posterior, text: str, known: Mapping[str, Nodes], uses: list[str], named: bool) -> Nodes:
    from pybugs.runs.formulas import formula_nodes, parsed

    expression = parsed(posterior.dag, text, named)
    uses += names_in([expression])
    return formula_nodes(posterior, expression, known)


def _check_monitor(posterior: Posterior, text: str, taken: Mapping[str, Nodes]) -> str | None:
    """The name that it gives to an expression, if it does."""
    if not isinstance(text, str):
        raise UsageError(f"a monitor is a name such as 'theta' or 'b[1,2]', not {text!r}")
    name = name_of(text)
    if name is None and re.search(r"[-+*/^(<>=]", text):
        advice = 'Write it like theta, b[1,2] or b[2,]. An expression needs a plain name, as in "gap=d[2]-d[1]".'
        raise UsageError(f"{text!r} does not name a node", advice=advice)
    if name is not None and (name in taken or name in posterior.values or name in posterior.dag.data):
        raise UsageError(f"{text!r} cannot be called {name}, since that name is in use", advice="Choose another name.")
    return name


def _select(
    posterior: Posterior, texts: Sequence[str], known: Mapping[str, Nodes], uses: list[str]
) -> tuple[dict[str, Nodes], dict[str, Positions]]:
    values: dict[str, Nodes] = {}
    chosen: dict[str, set[int]] = {}
    formulas: dict[str, Nodes] = {}
    scope = ChainMap(formulas, known)  # type: ignore[arg-type]
    for text in texts:
        if name := _check_monitor(posterior, text, formulas):
            formulas[name], text = _formula(posterior, text, scope, uses, named=True), name
        name, nodes, positions = _selected(posterior, text, scope)
        values[name] = nodes
        chosen.setdefault(name, set()).update(positions.tolist())
    return values, {name: np.array(sorted(positions)) for name, positions in chosen.items()}


def name_monitors(posterior: Posterior, texts: Sequence[str], known: Mapping[str, Nodes] | None = None) -> Monitors:
    """Each text is a variable, part of one, or `name=expression`. `known` replaces the posterior's own nodes."""
    uses: list[str] = []
    return replace(
        gather(*_select(posterior, texts, posterior.values if known is None else known, uses)), uses=(*uses,)
    )


def one_quantity(posterior: Posterior, text: str, known: Mapping[str, Nodes]) -> Nodes:
    """The nodes of an expression, in its shape. Only a plain part of a variable may have UNDEFINED ones."""
    if not isinstance(text, str):
        raise UsageError(f"an expression is text such as 'd[2] - d[1]', not {text!r}")
    if not _PLAIN_REFERENCE.fullmatch(text):
        return _formula(posterior, text, known, [], named=False)
    name, nodes, _ = _selected(posterior, text, known)
    return np.asarray(nodes.reshape(-1)[select(text, {name: nodes.shape})[1]])


def _defaults(posterior: Posterior) -> Monitors:
    """All scalars, then the smallest arrays that are parameters or end results, not steps on the way to the data."""
    dag = posterior.dag
    varying: dict[str, Positions] = {}
    for name in dag.variables:
        nodes = posterior.values[name].reshape(-1)
        positions = np.flatnonzero((nodes != UNDEFINED) & (posterior.graph.op[nodes] != store.CONSTANT))
        if positions.size:
            varying[name] = positions
    if not varying:
        computed = [name for name, variable in dag.variables.items() if variable.logical.any()]
        if not (computed or DEVIANCE in posterior.values):
            raise UsageError("the model has no nodes to monitor", dag.program.place)
        return name_monitors(posterior, sorted(computed, key=str.lower) or [DEVIANCE])
    parents = {name for relation in dag.relations for name in relation.parents if name != relation.name}
    by_size = sorted(varying, key=lambda name: varying[name].size)
    drawn = [name for name in by_size if dag.variables[name].stochastic.reshape(-1)[varying[name]].any()]
    shown = {name for name in by_size if varying[name].size == 1}
    rows = len(shown)
    for name in by_size:
        size = varying[name].size
        wanted = name not in shown and (name in drawn or name not in parents)
        if wanted and size <= LARGEST_DEFAULT_ARRAY and rows + size <= MOST_DEFAULT_ROWS:
            shown.add(name)
            rows += size
    shown = shown or {(drawn or by_size)[0]}
    order = sorted(varying, key=str.lower)
    left_out = {name: varying[name].size for name in order if name not in shown}
    return replace(
        gather(posterior.values, {name: varying[name] for name in order if name in shown}), left_out=left_out
    )


def choose_monitors(posterior: Posterior, texts: Sequence[str]) -> Monitors:
    return name_monitors(posterior, texts) if texts else _defaults(posterior)

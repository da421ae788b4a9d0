"""Which statements are evaluated as written, operation by operation, so that ties stay ties.

Every statement could be, since distributions take their arguments relaxed. But that builds each formula twice, so
those that only lead smoothly to a distribution are simplified at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from pybugs.algebra import Expr
from pybugs.graph.dummies import SOLVERS
from pybugs.graph.lanes import Lanes
from pybugs.graph.outline import Relation, names_in, walk
from pybugs.library import DISTRIBUTIONS
from pybugs.library.observable import Confining
from pybugs.read.syntax import BLANK, PART, POSITIVE, Call, Expression, Logical, Name, Stochastic

if TYPE_CHECKING:
    from pybugs.graph.lowering import Lowering

# A change in the last digit of an argument hardly changes these. Any other function is taken to have jumps.
CONTINUOUS = {
    *("neg", "^", "**", "pow", "sqrt", "abs", "exp", "log", "logfact", "loggam", "sin", "cos", "cut"),
    *("logit", "ilogit", "icloglog", "phi", "c", "t", "%*%", "inverse", "inprod", "inprod2"),
    *("sum", "prod", "mean", "sd", "max", "min", "D", "F", "piecewise", *SOLVERS),
    *("expit", "iprobit", "log1p", "lgamma", "lfactorial", "cube", "pmin", "pmax", "var", "diag", "chol", "solve"),
    *("from_cholesky", "backsolve", "forwardsolve", "asRow", "asCol", "stick_breaking", BLANK, POSITIVE),
}


def _compares(call: Call) -> bool:
    return any(isinstance(entry, Confining) for entry in DISTRIBUTIONS.get(call.function, ()))


def _decisive(statement: Logical | Stochastic, formulas: set[str]) -> Iterator[Expression | None]:
    """The parts of a statement's right-hand side on which a jump can depend."""
    roots: list[Expression | None]
    if isinstance(statement, Logical):
        roots = [statement.value]
    else:
        call, bounds = statement.distribution, statement.bounds
        roots = [call] if _compares(call) else list(call.arguments)
        roots += [bounds.lower, bounds.upper] if bounds else []
    for node in walk(roots):
        if isinstance(node, Name):
            yield from (part for part in node.subscripts or () if not isinstance(part, Name) or part.name in formulas)
        elif isinstance(node, Call) and node.function == PART:
            yield from node.arguments[1:]
        elif isinstance(node, Call) and node.function not in CONTINUOUS:
            yield from node.arguments


def _with_ancestors(names: Iterable[str], parents: dict[str, set[str]]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += parents.get(name, ())
    return found


def statements_as_written(relations: list[Relation]) -> set[int]:
    """The ids of those that compare unknowns, that are end results, or that lead to either."""
    defined = {relation.name for relation in relations}
    formulas = {relation.name for relation in relations if isinstance(relation.statement, Logical)}
    parents: dict[str, set[str]] = defaultdict(set)
    arguments: set[str] = set()
    chosen, compared = set(), set()
    for relation in relations:
        if isinstance(relation.statement, Logical):
            parents[relation.name].update(relation.parents)
        else:
            arguments.update(relation.parents)
        if names := defined.intersection(names_in(_decisive(relation.statement, formulas))):
            compared |= names
            chosen.add(id(relation.statement))
    results = formulas - _with_ancestors(arguments, parents)
    exact = _with_ancestors(compared | results, parents)
    return chosen | {id(r.statement) for r in relations if isinstance(r.statement, Logical) and r.name in exact}


def settled(value: Expr) -> Expr:
    """With any open sum made a node now, while the graph is still writing."""
    if value.graph is not None and value.graph.writing:
        value.nodes(value.graph)
    return value


def argument(low: Lowering, statement: Stochastic, node: Expression, lanes: Lanes) -> Expr:
    """A distribution's parameter or bound."""
    if id(statement) not in low.as_written:
        return low.value(node, lanes)
    with low.graph.as_written():
        value = settled(low.value(node, lanes))
    return value if _compares(statement.distribution) else value.relaxed()

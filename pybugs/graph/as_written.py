"""Which statements are evaluated as written, operation by operation, so that ties stay ties.

Every statement could be, since distributions take their arguments relaxed. But that builds each formula twice, so
those that only lead smoothly to a distribution are simplified at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pybugs.algebra import Expr
from pybugs.graph.dummies import SOLVERS
from pybugs.graph.outline import Relation, names_in, walk
from pybugs.library import DISTRIBUTIONS
from pybugs.library.observable import Confining
from pybugs.read.syntax import BLANK, PART, POSITIVE, Call, Expression, Logical, Name, Number, Stochastic

# A change in the last digit of an argument hardly changes these. Any other function is taken to have jumps.
CONTINUOUS = {
    *("neg", "^", "**", "pow", "sqrt", "abs", "exp", "log", "logfact", "loggam", "sin", "cos", "cut"),
    *("logit", "ilogit", "icloglog", "phi", "c", "t", "%*%", "inverse", "inprod", "inprod2"),
    *("sum", "prod", "mean", "sd", "max", "min", "D", "F", "piecewise", *SOLVERS),
    *("expit", "iprobit", "log1p", "lgamma", "lfactorial", "cube", "pmin", "pmax", "var", "diag", "chol", "solve"),
    *("from_cholesky", "backsolve", "forwardsolve", "asRow", "asCol", "stick_breaking", BLANK, POSITIVE),
}


def compares(call: Call) -> bool:
    return any(isinstance(entry, Confining) for entry in DISTRIBUTIONS.get(call.function, ()))


def _decisive(statement: Logical | Stochastic, formulas: set[str]) -> Iterator[Expression | None]:
    """The parts of a statement's right-hand side on which a jump can depend."""
    roots: list[Expression | None]
    if isinstance(statement, Logical):
        roots = [statement.value]
    else:
        call, bounds = statement.distribution, statement.bounds
        roots = [call] if compares(call) else list(call.arguments)
        roots += [bounds.lower, bounds.upper] if bounds else []
    for node in walk(roots):
        if isinstance(node, Name):
            yield from (part for part in node.subscripts or () if not isinstance(part, Name) or part.name in formulas)
        elif isinstance(node, Call) and node.function == PART:
            yield from node.arguments[1:]
        elif isinstance(node, Call) and node.function not in CONTINUOUS:
            yield from node.arguments


def _has_plateau(node: Expression) -> bool:
    """Whether a call can give one exact value over and over."""
    if not isinstance(node, Call):
        return False
    if laws := DISTRIBUTIONS.get(node.function):
        return laws[0].discrete
    return node.function not in CONTINUOUS or node.function in ("max", "min", "pmax", "pmin", "abs")


def _right_side(relation: Relation) -> Expression:
    statement = relation.statement
    return statement.value if isinstance(statement, Logical) else statement.distribution


def _lumpy_names(relations: list[Relation]) -> set[str]:
    children, sources = defaultdict(set), []
    for relation in relations:
        logical = isinstance(relation.statement, Logical)
        right = _right_side(relation)
        for parent in relation.parents if logical else ():
            children[parent].add(relation.name)
        if any(map(_has_plateau, walk([right]) if logical else [right])):
            sources.append(relation.name)
    return _reached(sources, children)


def _under_roots(relation: Relation, lumpy: set[str]) -> Iterator[Expression]:
    """A root jumps from 0 to NaN, which matters if its argument is often exactly 0, as 1 - min(a, b) / b is."""
    for node in walk([_right_side(relation)]):
        if isinstance(node, Call) and node.function in ("sqrt", "pow", "^", "**") and node.arguments:
            base, power = node.arguments[0], node.arguments[-1]
            whole = isinstance(power, Number) and power.value.is_integer()
            if not whole and (lumpy.intersection(names_in([base])) or any(map(_has_plateau, walk([base])))):
                yield base


def _reached(names: Iterable[str], links: dict[str, set[str]]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += links.get(name, ())
    return found


def statements_as_written(relations: list[Relation]) -> set[int]:
    """The ids of those that compare unknowns, that are end results, or that lead to either."""
    defined = {relation.name for relation in relations}
    formulas = {relation.name for relation in relations if isinstance(relation.statement, Logical)}
    parents: dict[str, set[str]] = defaultdict(set)
    arguments: set[str] = set()
    chosen, compared, lumpy = set(), set(), _lumpy_names(relations)
    for relation in relations:
        if isinstance(relation.statement, Logical):
            parents[relation.name].update(relation.parents)
        else:
            arguments.update(relation.parents)
        decisive = [*_decisive(relation.statement, formulas), *_under_roots(relation, lumpy)]
        if names := defined.intersection(names_in(decisive)):
            compared |= names
            chosen.add(id(relation.statement))
    results = formulas - _reached(arguments, parents)
    exact = _reached(compared | results, parents)
    return chosen | {id(r.statement) for r in relations if isinstance(r.statement, Logical) and r.name in exact}


def settled(value: Expr) -> Expr:
    """With any open sum made a node now, while the graph is still writing."""
    if value.graph is not None and value.graph.writing:
        value.nodes(value.graph)
    return value

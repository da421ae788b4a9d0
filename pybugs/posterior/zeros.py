"""Tells the zeros trick, whose Poisson "mean" is minus a log likelihood of either sign, from counts that are all 0."""

from collections.abc import Iterator

from pybugs.algebra import store
from pybugs.graph.dag import UNDEFINED, Dag, Plate
from pybugs.graph.outline import names_in, relations
from pybugs.read.syntax import Call, Chain, Expression, Logical, Name, Number

NAMES = ("zero", "dummy")  # what the trick's data are called
DENSITY_FUNCTIONS = ("loggam", "logfact", "lgamma", "lfactorial", "logdet", "logdensity")  # the starts of their names
MOST_DEPTH = 50


def is_zeros_trick(dag: Dag, plate: Plate) -> bool:
    """The data are all 0, and either they are plainly no counts, or their mean is written as a log likelihood is."""
    variable = plate.variable
    if (variable.nodes[variable.stochastic] != store.ZERO).any():
        return False
    assigned = variable.name in dag.formulas
    if assigned or variable.name in _defined_in_data_block(dag) or variable.name.lower().startswith(NAMES):
        return True
    return _Reader(dag).is_log_likelihood(plate.statement.distribution.arguments[0])


def _defined_in_data_block(dag: Dag) -> set[str]:
    """By a bare 0. A block may also compute or simulate real counts."""
    statements = (relation.statement for relation in relations(dag.program.data_statements))
    return {s.target.name for s in statements if isinstance(s, Logical) and isinstance(s.value, Number)}


class _Reader:
    def __init__(self, dag: Dag) -> None:
        self.dag = dag
        self.followed: set[str] = set()

    def _is_unknown(self, expression: Expression) -> bool:
        variables = (self.dag.variables.get(name) for name in names_in([expression]))
        return any(self.dag.graph.op[x.nodes[x.nodes != UNDEFINED]].any() for x in variables if x)

    def _formulas(self, name: str) -> Iterator[Expression]:
        if name not in self.followed:
            self.followed.add(name)
            yield from (statement.value for statement in self.dag.formulas.get(name, ()) if not statement.link)

    def is_log_likelihood(self, mean: Expression, leading: bool = True, depth: int = 0) -> bool:
        """It begins with a minus sign, or one of its terms is the log of an unknown or part of a density's constant.

        A term such as `b * log(dose)` is neither, also where the dose is unknown.
        """
        parts: list[Expression] = []
        if isinstance(mean, Number):
            return leading and mean.value < 0
        if isinstance(mean, Name):
            parts = list(self._formulas(mean.name))
        elif isinstance(mean, Call):
            if (leading and mean.function == "neg") or mean.function.startswith(DENSITY_FUNCTIONS):
                return True
            if mean.function == "log":
                return self._is_unknown(mean)
            parts = list(mean.arguments) if mean.function in ("neg", "sum", "ifelse") else []
        elif isinstance(mean, Chain):
            parts = [mean.first, *(operand for _, operand in mean.rest)]
            if mean.rest[0][0] in "+-":  # -d + r is a difference of two rates
                leading = leading and not any(isinstance(part, Name) and self._is_unknown(part) for part in parts[1:])
            elif sum(map(self._is_unknown, parts)) > 1:
                parts = parts[:1] if leading and not self._is_unknown(parts[0]) else []
        return depth < MOST_DEPTH and any(
            self.is_log_likelihood(part, leading and (k == 0 or isinstance(mean, Name)), depth + 1)
            for k, part in enumerate(parts)
        )

"""A model as it is written: each statement with its loops and the names it uses, and an order to take them in."""

from collections.abc import Iterable, Iterator, Mapping

from pybugs.read.syntax import Call, Chain, Expression, Logical, Loop, Name, Range, Statement, Stochastic
from pybugs.system.records import read_only


@read_only
class Relation:
    """One `~` or `<-`. `loops` run from the outermost, and `parents` are the variables on its right-hand side.

    `layout` holds the variables in its loop bounds and left-hand subscripts, which decide the elements it defines.
    """

    statement: Stochastic | Logical
    loops: tuple[Loop, ...]
    parents: tuple[str, ...]
    layout: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.statement.target.name


def walk(expressions: Iterable[Expression | None]) -> Iterator[Expression]:
    """The expressions and all their parts, from left to right."""
    stack = list(expressions)[::-1]
    while stack:
        node = stack.pop()
        if node is None:
            continue
        yield node
        if isinstance(node, Name):
            stack += (node.subscripts or ())[::-1]
        elif isinstance(node, Call):
            stack += node.arguments[::-1]
        elif isinstance(node, Chain):
            stack += [*(operand for _, operand in node.rest[::-1]), node.first]
        elif isinstance(node, Range):
            stack += node.last, node.first


def names_in(expressions: Iterable[Expression | None], counters: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The variables used. A counter hides a variable of its name, unless a subscript shows which is meant."""
    names = (node for node in walk(expressions) if isinstance(node, Name))
    return tuple({node.name: None for node in names if node.subscripts or node.name not in counters})


def relations(
    statements: Iterable[Statement], loops: tuple[Loop, ...] = (), in_bounds: tuple[str, ...] = ()
) -> Iterator[Relation]:
    counters = tuple(loop.counter for loop in loops)
    for statement in statements:
        if isinstance(statement, Loop):
            yield from relations(statement.body, (*loops, statement), in_bounds + names_in([statement.over], counters))
            continue
        right: list[Expression | None]
        if isinstance(statement, Logical):
            right = [statement.value]
        else:
            bounds = statement.bounds
            right = [statement.distribution, *((bounds.lower, bounds.upper) if bounds else ())]
        layout = in_bounds + names_in(statement.target.subscripts or (), counters)
        yield Relation(statement, loops, names_in(right, counters), layout)


def components(needs: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Groups of names that need one another, each after all that it needs: Tarjan's algorithm, without recursion."""
    lowest: dict[str, int] = {}
    path: list[str] = []
    for root in needs:
        if root in lowest:
            continue
        lowest[root] = 0
        path.append(root)
        stack = [(root, iter(needs[root]), 0)]
        while stack:
            name, others, height = stack[-1]
            for other in others:
                if other in lowest:
                    lowest[name] = min(lowest[name], lowest[other])
                elif other in needs:
                    lowest[other] = len(path)
                    stack.append((other, iter(needs[other]), len(path)))
                    path.append(other)
                    break
            else:
                stack.pop()
                if lowest[name] < height:
                    lowest[stack[-1][0]] = min(lowest[stack[-1][0]], lowest[name])
                    continue
                group, path[height:] = path[height:], []
                lowest.update(dict.fromkeys(group, len(needs)))
                yield group

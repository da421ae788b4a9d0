"""A step of a plan: plain data that say which leaves move, how and why. Nothing is compiled until `compile`."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from pybugs.algebra import Nodes
from pybugs.analysis.component import Component
from pybugs.analysis.terms import Terms
from pybugs.engine.compiler import assignment
from pybugs.engine.layout import Layout
from pybugs.moves.move import Move, Paced
from pybugs.system.records import read_only


@read_only
class Step:
    """`terms` are the density that it keeps, and `density` that of the leaves which its component's chains hold."""

    kind: str
    reason: str
    leaves: Nodes
    terms: Terms
    density: Terms

    passes: ClassVar[float] = 1.0  # over its terms, in a sweep
    seldom_beaten: ClassVar[bool] = False  # by another plan, so that its component gets no early audition

    @staticmethod
    def basics(component: Component, kind: str, reason: str, leaves: Nodes) -> tuple[str, str, Nodes, Terms, Terms]:
        return kind, reason, leaves, component.terms, component.density

    @property
    def exact(self) -> bool:
        """Whether it draws its leaves from their conditional distribution, whatever their present values."""
        return False

    @property
    def deferred(self) -> bool:
        """Whether its leaves are drawn only for the record, since no other step reads them."""
        return False

    @property
    def inner(self) -> tuple["Step", ...]:
        """The steps that it runs as part of its own move."""
        return ()

    @property
    def cost(self) -> float:
        """Rough nanoseconds for each sweep."""
        return 0.0 if self.deferred else self.passes * self.terms.cost

    def family(self) -> Iterator["Step"]:
        yield self
        for step in self.inner:
            yield from step.family()

    def compile(self, layout: Layout) -> Move:
        raise NotImplementedError


Rest = Callable[[Component], list[Step]]
"""Plans what a matcher has left, by the matchers after it."""
Matcher = Callable[[Component, Rest], list[Step] | None]
"""Gives the steps for a whole component, or None to decline it."""


@read_only
class Draw(Step):
    """Sets the leaves to `values`, which are random nodes. A `fresh` draw does not read the leaves themselves."""

    values: Nodes
    fresh: bool = True

    @property
    def exact(self) -> bool:
        return self.fresh

    def compile(self, layout: Layout) -> Move:
        return Move(self.leaves, assignment(layout, self.leaves, self.values))


@read_only
class Integrated(Draw):
    """A draw of leaves that the steps before it did without. Its values may depend on one another, but in no cycle."""

    for_record: bool = False

    @property
    def deferred(self) -> bool:
        return self.for_record

    def compile(self, layout: Layout) -> Move:
        values = layout.graph.substitute(self.leaves, self.leaves, self.values, linked=True)
        return Move(self.leaves, assignment(layout, self.leaves, values))


@read_only
class Repeated(Step):
    steps: tuple[Step, ...]
    rate: float

    @property
    def inner(self) -> tuple[Step, ...]:
        return self.steps

    @property
    def cost(self) -> float:
        return self.rate * sum(step.cost for step in self.steps)

    def compile(self, layout: Layout) -> Move:
        return Paced(layout, compiled(self.steps, layout), self.rate)


def compiled(steps: tuple[Step, ...], layout: Layout) -> list[Move]:
    moves = []
    for step in steps:
        if not step.deferred:
            moves.append(move := step.compile(layout))
            move.kind = step.kind
    return moves

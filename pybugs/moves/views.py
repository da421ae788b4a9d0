"""Runs some steps in other leaves than the chain holds, and converts the state there and back."""

from dataclasses import replace

from pybugs.analysis.component import Style
from pybugs.analysis.restating import Restatement
from pybugs.engine.compiler import assignment
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves.move import Enclosing, Move
from pybugs.moves.step import Step, compiled
from pybugs.system.records import read_only


def plainly(style: Style) -> Style:
    """For a second view: cheap updates, which neither remove nor replace any leaf."""
    return replace(style, sums="never", restates=False, integrates=False, margins="never", carries="none", block="none")


@read_only
class SecondView(Step):
    """The chain holds the restatement's new leaves, and `steps` work on its old ones."""

    restatement: Restatement
    steps: tuple[Step, ...]
    seldom_beaten = True

    @property
    def inner(self) -> tuple[Step, ...]:
        return self.steps

    def compile(self, layout: Layout) -> Move:
        found, moves = self.restatement, compiled(self.steps, layout)
        there = assignment(layout, found.old, found.applied(found.old))
        tape = Tape.joining(there, *(move.tape for move in moves), assignment(layout, found.new, found.starts))
        return Enclosing(self.leaves, tape, tuple(moves))

"""Gives all the fits of a batch one reading of the model, so that a faulty data set cannot get another."""

from pybugs.batch.records import Job
from pybugs.errors import BugsError, announce, collecting_warnings
from pybugs.model import Model
from pybugs.read.syntax import Values
from pybugs.runs.readings import AmbiguityError, ReadingNote, is_in_doubt


def settle_dialect(job: Job, first: Values) -> None:
    """By the first data set. If that cannot tell the readings apart, each fit is left to work out its own."""
    with collecting_warnings() as warnings:
        try:
            if not is_in_doubt(inputs := job.template.completed(first)):
                return
            model = Model(inputs, job.full_conditionals, job.pick, seed=0)
        except AmbiguityError:
            raise
        except BugsError:
            return
    for note in (warning for warning in warnings if isinstance(warning, ReadingNote)):
        job.template.document.program = model.inputs.program
        announce(note, stacklevel=4)

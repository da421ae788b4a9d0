"""`pybugs resume`: carry on a saved run, and print the table that an unbroken one would."""

import argparse

from pybugs.cli.options import add_threads, count, names
from pybugs.cli.outputs import Outputs, add_output_options
from pybugs.model import resume


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a checkpoint written by --save")
    purpose = "more iterations for each chain; 0 only summarises (default: finish the run as it was planned)"
    add("--iter", metavar="N", type=count, help=purpose)
    add("--save", metavar="FILE", help="where to write checkpoints (default: the file that is resumed)")
    purpose = "show these nodes or named expressions, monitored or not, in place of the run's own; may be repeated"
    add("--monitor", metavar="NODE", type=names, action="extend", default=[], help=purpose)
    add_threads(parser)
    add_output_options(parser)


def execute(options: argparse.Namespace) -> int:
    save = options.file if options.save is None else options.save
    outputs = Outputs(
        options, inputs=[options.file], save=None if save == options.file else save, shown=options.monitor
    )
    samples = resume(options.file, threads=options.threads)
    outputs.check_places(samples.chains)
    outputs.check_model(samples)
    if options.iter is None and not samples.finished:
        samples.complete(save)
    elif options.iter or not samples.length:
        samples.extend(options.iter, save)
    else:
        samples.warn_of_problems()
        if options.save is not None:
            checkpointer = samples.checkpointer(save)
            checkpointer.save()
            samples.unsaved = checkpointer.failed
    return outputs.write(samples)

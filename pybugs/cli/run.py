"""`pybugs run`: sample a model and print the table."""

import argparse

from pybugs.cli.options import add_model_options, add_run_options, add_threads, load_model, run_settings
from pybugs.cli.outputs import Outputs, add_output_options
from pybugs.runs.length import plan
from pybugs.runs.samples import Samples, carry_out


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    group = add_run_options(parser)
    group.add_argument("--save", metavar="FILE", help="write checkpoints, from which the same command carries on")
    add_threads(group)
    add_output_options(parser)


def execute(options: argparse.Namespace) -> int:
    outputs = Outputs(options, inputs=[options.file, *options.data, *options.inits], save=options.save)
    model = load_model(options, options.seed)
    run = model.start(
        **run_settings(options), seed=model.seed, threads=options.threads, keep_unknowns=outputs.need_unknowns
    )
    plan(run)
    outputs.check_places(run.settings.chains)
    # Only now, since what these checks add to the graph could change the sampler's rounding, and so the draws.
    outputs.check_model(Samples(run))
    unseeded = options.seed is None
    return outputs.write(carry_out(run, options.save, any_seed=unseeded, any_data_seed=unseeded))

"""The `pybugs` command. Each subcommand is a module here, with `configure(parser)` and `execute(options)`."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from pybugs.cli import console
from pybugs.version import __version__

COMMANDS = {
    "run": "sample a model and print the table",
    "check": "say what a model is, and which update each node gets",
    "batch": "fit one model to many data sets, and print one table",
    "resume": "carry on a run that was saved with --save",
    "script": "run an OpenBUGS or WinBUGS script",
    "extract": "write out the model, data and inits of a document as a plain file",
    "examples": "replay the textbook",
    "install-r": "install the R package",
}


def _parser(command: str | None) -> argparse.ArgumentParser:
    parser = console.Parser(prog="pybugs", description="An interpreter for the BUGS model language.")
    parser.add_argument("--version", action="version", version=f"pybugs {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    # The other commands are needed only to be listed, in the help or in an error.
    for name in [command] if command in COMMANDS else COMMANDS:
        purpose = COMMANDS[name]
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name == command:
            module = import_module(f"pybugs.cli.{name.replace('-', '_')}")
            module.configure(subparser)
            subparser.set_defaults(execute=module.execute)
    return parser


def execute(arguments: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""

    def command() -> int:
        first = arguments[0] if arguments else None
        parser = _parser(first)
        if first is None:
            parser.print_help(sys.stderr)
            return console.BAD_INPUT
        if first not in COMMANDS and os.path.isfile(first):
            parser.error(f"a command must come before the file, as in: pybugs run {first}")
        options = parser.parse_args(arguments)
        return int(options.execute(options))

    return console.reporting(command)


def main(program: Callable[[Sequence[str]], int] = execute) -> NoReturn:
    # The chains are the only threads worth having: BLAS's pool costs time to start, and then spins.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Importing makes many objects and no garbage.
    gc.set_threshold(500_000)
    console.prepare_streams()
    console.leave(program(sys.argv[1:]))

"""`pybugs script`, which runs an OpenBUGS or WinBUGS script, and `pybugs-openbugs`, which stands in for OpenBUGS."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from pybugs import cli
from pybugs.cli import console
from pybugs.cli.options import add_threads, count

STANDARD_INPUT = "-"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the script, as text or an .odc document; - is standard input")
    parser.add_argument("--seed", metavar="N", type=count, help="use this seed in place of the script's")
    purpose = "read the statements of a cycle as full conditionals"
    parser.add_argument("--full-conditionals", action="store_true", help=purpose)
    purpose = "let the script replace files outside its own folder and the working folder"
    parser.add_argument("--replace-outside", action="store_true", help=purpose)
    add_threads(parser)


def execute(options: argparse.Namespace, errors_in_log: bool = False) -> int:
    from pybugs.limits import MAX_FILE_BYTES
    from pybugs.read.files import decode, read_source
    from pybugs.runs.settings import whole
    from pybugs.scripts.protection import STANDARD_INPUT_NAME
    from pybugs.scripts.runner import Runner
    from pybugs.scripts.session import Session

    if options.file == STANDARD_INPUT:
        source = decode(sys.stdin.buffer.read(MAX_FILE_BYTES) if sys.stdin else b"", STANDARD_INPUT_NAME)
    else:
        source = read_source(options.file)
    seed = None if options.seed is None else whole("the seed", options.seed, 0)
    runner = Runner(Session(seed, options.threads, options.full_conditionals), console.show, console.say)
    runner.run(source, os.path.dirname(options.file), options.replace_outside)
    if errors_in_log and runner.errors:  # after a failure, R2OpenBUGS sends its user to the log
        runner.save_logs()
        console.show("" if sys.stdout.isatty() else "".join(f"{error}\n" for error in runner.errors))
    return console.INTERRUPTED if runner.interrupted else console.BAD_INPUT if runner.errors else console.DONE


def as_openbugs(arguments: Sequence[str]) -> int:
    """Carry out one of OpenBUGS's command lines: none at all, or `/PAR script /HEADLESS`."""

    def command() -> int:
        purpose = "Stand in for OpenBUGS. The script comes on standard input, or as in: /PAR script.txt /HEADLESS"
        parser = console.Parser(prog="pybugs-openbugs", description=purpose)
        configure(parser)
        # R2OpenBUGS leaves a lone slash where it does not ask for /HEADLESS.
        rest = [argument for argument in arguments if argument.upper() not in ("/PAR", "/HEADLESS", "/")]
        if not rest and sys.stdin and sys.stdin.isatty():
            parser.print_help(sys.stderr)
            return console.BAD_INPUT
        return execute(parser.parse_args(rest or [STANDARD_INPUT]), errors_in_log=True)

    return console.reporting(command)


def openbugs() -> NoReturn:
    cli.main(as_openbugs)

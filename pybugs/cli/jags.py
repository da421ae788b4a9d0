"""`pybugs-jags`, which takes the place of the `jags` program."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from pybugs import cli
from pybugs.cli import console
from pybugs.cli.options import add_threads
from pybugs.errors import without_repeated_warnings
from pybugs.jags import IMITATED_VERSION
from pybugs.version import __version__


def as_jags(arguments: Sequence[str]) -> int:
    def command() -> int:
        from pybugs.jags.script import Session
        from pybugs.limits import MAX_FILE_BYTES
        from pybugs.read.files import decode, read_source

        parser = console.Parser(prog="pybugs-jags", description="Run a script that was written for JAGS.")
        parser.add_argument("file", metavar="SCRIPT", nargs="?", help="by default, it comes on standard input")
        add_threads(parser)
        options = parser.parse_args(arguments)
        if not options.file and (not sys.stdin or sys.stdin.isatty()):
            parser.print_help(sys.stderr)
            return console.BAD_INPUT
        # Callers take the fourth word of this line for the version.
        console.show(f"Welcome to JAGS {IMITATED_VERSION} as imitated by pybugs {__version__}\n")
        source = read_source(options.file) if options.file else decode(sys.stdin.buffer.read(MAX_FILE_BYTES), "<stdin>")
        with without_repeated_warnings():
            Session(lambda line: console.show(f"{line}\n"), options.threads).run(source)
        return console.DONE

    status = console.reporting(command)
    if status != console.DONE:
        # runjags looks for the word "error", and waits for the last line even after one.
        console.show("The script was ended by an error\nDeleting model\n")
    return status


def main() -> NoReturn:
    cli.main(as_jags)

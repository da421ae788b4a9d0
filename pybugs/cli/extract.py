"""`pybugs extract`: the model, data and starting values of a document, as a plain file."""

import argparse

from pybugs.cli.console import DONE
from pybugs.cli.options import add_pick
from pybugs.read import extract
from pybugs.system.writing import check_outputs, replacing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an .odc document, or text with a model among prose")
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write (default: standard output)")
    add_pick(parser)


def execute(options: argparse.Namespace) -> int:
    text = extract(options.file, options.pick)
    if options.output is None:
        print(text, end="")
    else:
        check_outputs([options.output], [options.file])
        with replacing(options.output) as file:
            file.write(text.encode())
    return DONE

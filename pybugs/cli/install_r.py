"""`pybugs install-r`, which installs the R package."""

import argparse

from pybugs.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lib", metavar="DIR", help="the R library to install into; by default, R's usual one")
    parser.add_argument("--rscript", metavar="PATH", help="the Rscript of the R to use; by default, that on the PATH")


def execute(options: argparse.Namespace) -> int:
    from pybugs.r.install import install

    console.show(f"The R package pybugs is installed in {install(options.lib, options.rscript)}\n")
    return console.DONE

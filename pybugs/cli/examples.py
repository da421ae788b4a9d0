"""`pybugs examples`: replay the textbook, and print its figures beside ours."""

import argparse
from pathlib import Path

from pybugs.cli.console import DONE, say
from pybugs.cli.options import count
from pybugs.errors import UsageError
from pybugs.system.extras import need
from pybugs.textbook import oxygen
from pybugs.textbook.replay import model_file
from pybugs.textbook.vidakovic import EXAMPLES

TITLES = {name: example.title for name, example in EXAMPLES.items()} | {oxygen.NAME: oxygen.TITLE}


def _name(text: str) -> str:
    return text.lower().removesuffix(".bug")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", type=_name, choices=TITLES, help=f"default: all of {', '.join(TITLES)}")
    add("--seed", metavar="N", type=count, default=1, help="default: 1")
    add("--plots", metavar="FOLDER", type=Path, help="write the densities and autocorrelations of bod in this folder")


def _replay_oxygen(seed: int, plots: Path | None) -> None:
    runs = oxygen.sample(seed)
    print(*oxygen.tables(runs), sep="\n\n", flush=True)
    if plots is None:
        say("For the density and autocorrelation plots, add --plots FOLDER.")
    else:
        for path in oxygen.draw_plots(runs, plots):
            say(f"Wrote {path}")


def execute(options: argparse.Namespace) -> int:
    names = [options.name] if options.name else list(TITLES)
    if options.plots is not None:
        if oxygen.NAME not in names:
            advice = f"Plot any model with `pybugs run`. This one is {model_file(options.name)}"
            raise UsageError(f"only the {oxygen.NAME} example has plots", advice=advice)
        need("matplotlib", "plot")
        options.plots.mkdir(parents=True, exist_ok=True)
    for name in names:
        gap = "" if name == names[0] else "\n\n"
        print(f"{gap}{name}: {TITLES[name]}\n{model_file(name)}\n", flush=True)
        if name == oxygen.NAME:
            _replay_oxygen(options.seed, options.plots)
        else:
            print(*EXAMPLES[name].replay(options.seed), sep="\n\n")
    return DONE

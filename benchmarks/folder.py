"""Races pybugs against JAGS on your own models, and checks that the posteriors agree.

Each case is a folder with model.bug, data.R, optionally inits.R, and a case.json such as
{"monitor": ["beta", "N[1]"], "burnin": 1000}. JAGS keeps the better of its runs with and without the glm module.
"""

import json
import sys
from pathlib import Path

from benchmarks.engines import Job
from benchmarks.race import race, race_parser
from pybugs.read import read_values


def folder_job(folder: Path) -> Job:
    case = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    data, inits = (
        {name: x.values for name, x in read_values(path).items()} if path.exists() else {}
        for path in (folder / "data.R", folder / "inits.R")
    )
    return Job((folder / "model.bug").read_text(encoding="utf-8"), data, case["monitor"], inits, case["burnin"])


def main() -> int:
    parser = race_parser(__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a case, or a folder of cases")
    options = parser.parse_args()
    cases = [path.parent for folder in options.folders for path in sorted(folder.resolve().rglob("case.json"))]
    if not cases:
        parser.error("no case.json was found")
    return race({case.name: folder_job(case) for case in cases}, options)


if __name__ == "__main__":
    sys.exit(main())

"""Generated models against an oracle that shares no code with the engine. docs/testing.md gives the method.

python -m benchmarks.proof                        # every pair of features on every base
python -m benchmarks.proof 1000 2000 --log FILE   # a slice; seeds that are already in the log are not run again
python -m benchmarks.proof 0 1000 --default       # default runs, which also counts the audit's alarms
python -m benchmarks.proof --base topics ranking  # only the seeds of these bases
python -m benchmarks.proof --show 1234            # one model, with its verdict
"""

import argparse
import itertools
import json
import sys
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tests.proof.bases import BASES
from tests.proof.default_runs import judge_default
from tests.proof.generator import PAIRS, ROUND, generate, recipe
from tests.proof.judge import Verdict, judge

Record = dict[str, Any]
FAILURES = ("wrong", "refused", "crashed")


def run(seed: int, default: bool) -> Record:
    began, case = time.process_time(), generate(seed)
    if case is None:
        return {"seed": seed, "outcome": "no model", "seconds": time.process_time() - began}
    try:
        verdict = (
            judge_default(case.sketch, seed) if default else judge(case.sketch, case.lowered, seed, styles=case.styles)
        )
    except Exception:
        verdict = Verdict("crashed", " ".join(traceback.format_exc(-1).split()))
    found = {"seed": seed, "base": case.base, "features": sorted(case.features), **verdict._asdict()}
    return found | {"seconds": time.process_time() - began}


def show(seed: int) -> None:
    if (case := generate(seed)) is None:
        sys.exit("This seed gives no model.")
    print(f"# {case.base}, with {', '.join(case.features)}. Chosen samplers: {case.sketch.sampler}")
    print(f"# Lowered: {' '.join(case.lowered)}\n# Plans: {case.styles}\n{case.sketch}")
    verdict = judge(case.sketch, case.lowered, seed, styles=case.styles)
    print(f"# Met: {'; '.join(verdict.paths)}")
    print(f"# {verdict.outcome}, {verdict.errors:.1f} errors apart: {verdict.detail}")


def report(records: list[Record]) -> None:
    judged = [r for r in records if r.get("paths")]
    print(f"{len(records):,} seeds in {sum(r['seconds'] for r in records):.0f} CPU seconds:", end=" ")
    print(", ".join(f"{count:,} {outcome}" for outcome, count in Counter(r["outcome"] for r in records).most_common()))
    if not judged:
        return
    print(f"{sum(r['retried'] for r in judged):,} needed the long run.", end=" ")
    print(f"The median error of a model's worst mean is {np.median([r['precision'] for r in judged]):.3f} sds.\n")
    models, pairs = Counter(step for r in judged for step in r["paths"]), defaultdict(set)
    for record in judged:
        for step in record["paths"]:
            pairs[step].update(itertools.combinations(record["features"], 2))
    print(f"| Move or rewrite | Models | Pairs of features met, of {len(PAIRS)} |\n|---|--:|--:|")
    for step, count in models.most_common():
        print(f"| {step} | {count:,} | {len(pairs[step])} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("end", type=int, nargs="?", default=ROUND, help="the seed after the last")
    parser.add_argument("--log", type=Path, help="a file that gets a line of JSON for each model")
    parser.add_argument("--base", nargs="+", choices=BASES, default=BASES, metavar="NAME")
    parser.add_argument("--show", type=int, metavar="SEED")
    parser.add_argument("--default", action="store_true", help="judge default runs, at the usual thresholds")
    options = parser.parse_args()
    if options.show is not None:
        show(options.show)
        return 0
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    done, records = {record["seed"]: record for record in map(json.loads, lines)}, []
    for seed in (seed for seed in range(options.first, options.end) if recipe(seed)[0] in options.base):
        records.append(record := done.get(seed) or run(seed, options.default))
        if options.log and seed not in done:
            with options.log.open("a") as log:
                print(json.dumps(record), file=log)
        if record["outcome"] in (*FAILURES, "slow", "warned", "redone"):
            what = f"{record['base']}, with {', '.join(record['features'])}"
            print(f"{seed} {record['outcome']} ({what}): {record['detail']}", file=sys.stderr)
    report(records)
    return int(any(record["outcome"] in FAILURES for record in records))


if __name__ == "__main__":
    sys.exit(main())

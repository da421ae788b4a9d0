"""Plants faults in a copy of the source, one at a time, and runs the one test that should catch each.

    python -m benchmarks.faults            # all of them
    python -m benchmarks.faults Dirichlet  # those with this word in their description

The exit status is 1 if a fault survives, or if the text that it changes is no longer in the source.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.faults_planted import FAULTS, Fault

ROOT = Path(__file__).parent.parent
COPIED = ("pybugs", "grammars", "tests", "pyproject.toml")
# A fault that only crashes, or only changes the plan, says nothing about the test's power.
SIGNS = {"AssertionError: wrong": "caught", "AssertionError: redone": "caught by the run's audit"}


def run_tests(faults: list[Fault], copy: Path) -> subprocess.CompletedProcess[str]:
    names = {fault.test if fault.test.startswith("test_") else f"test_path[{fault.test}]" for fault in faults}
    tests = [f"tests/proof/test_paths.py::{name}" for name in sorted(names)]
    # Without bytecode, since a file that is changed and restored within a second could pass for unchanged.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", *tests]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def outcome(fault: Fault, copy: Path) -> str:
    sources = {path: path.read_text(encoding="utf-8") for path in (copy / "pybugs").rglob("*.py")}
    if sum(source.count(fault.old) for source in sources.values()) != 1:
        return "out of date"
    path, source = next(entry for entry in sources.items() if fault.old in entry[1])
    path.write_text(source.replace(fault.old, fault.new), encoding="utf-8")
    done = run_tests([fault], copy)
    path.write_text(source, encoding="utf-8")
    otherwise = "survives" if done.returncode == 0 else "the test fails for another reason"
    return next((verdict for sign, verdict in SIGNS.items() if sign in done.stdout), otherwise)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    chosen = [fault for fault in FAULTS if not words or any(word in fault.description for word in words)]
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        for name in COPIED:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, Path(folder, name))
        if (unchanged := run_tests(chosen, Path(folder))).returncode:
            sys.exit(f"The tests must pass before a fault is planted.\n{unchanged.stdout}")
        print("| Fault | Outcome |\n|---|---|")
        for fault in chosen:
            outcomes.append(outcome(fault, Path(folder)))
            print(f"| {fault.description} | {outcomes[-1]} |", flush=True)
    caught = sum(each in SIGNS.values() for each in outcomes)
    print(f"\n{caught} of {len(outcomes)} caught")
    return int(caught < len(outcomes))


if __name__ == "__main__":
    sys.exit(main())

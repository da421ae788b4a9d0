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
SIGN = "AssertionError: wrong"


def run_tests(faults: list[Fault], copy: Path) -> subprocess.CompletedProcess[str]:
    tests = {f"tests/proof/test_paths.py::test_path[{fault.test}]" for fault in faults}
    # Without bytecode, since a file that is changed and restored within a second could pass for unchanged.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", *sorted(tests)]
    return subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)


def outcome(fault: Fault, copy: Path) -> str:
    path = copy / "pybugs" / fault.file
    source = path.read_text(encoding="utf-8")
    if source.count(fault.old) != 1:
        return "out of date"
    path.write_text(source.replace(fault.old, fault.new), encoding="utf-8")
    done = run_tests([fault], copy)
    path.write_text(source, encoding="utf-8")
    if SIGN in done.stdout:
        return "caught"
    return "survives" if done.returncode == 0 else "the test fails for another reason"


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
        print("| Fault | File | Outcome |\n|---|---|---|")
        for fault in chosen:
            outcomes.append(outcome(fault, Path(folder)))
            print(f"| {fault.description} | `{fault.file}` | {outcomes[-1]} |", flush=True)
    print(f"\n{outcomes.count('caught')} of {len(outcomes)} caught")
    return int(outcomes.count("caught") < len(outcomes))


if __name__ == "__main__":
    sys.exit(main())

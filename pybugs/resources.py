"""Where the files that ship with pybugs are, where it keeps what it compiles, and the cores that it may use."""

import math
import os
from functools import cache
from pathlib import Path

from pybugs import cgroups


def folder(name: str) -> Path:
    """`grammars` or `models`: inside the package when it is installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path:
    """The user's cache for pybugs, or the folder that PYBUGS_CACHE names. It may be absent or unwritable."""
    return Path(os.environ.get("PYBUGS_CACHE") or user_cache_folder())


def user_cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("pybugs")


@cache
def _quota() -> float:
    return cgroups.cores()


def available_cores() -> int:
    """Those that the process may run on, or fewer if a quota would only let more threads wait."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _quota()))

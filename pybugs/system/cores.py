"""How many cores this process may use."""

import math
import os
from functools import cache

from pybugs.system import cgroups


@cache
def _quota() -> float:
    return cgroups.cores()


def available_cores() -> int:
    """Those that the process may run on, or fewer if a quota would only let more threads wait."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _quota()))

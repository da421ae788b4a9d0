"""The limits that Linux's control groups put on this process, as in a container or a cluster's job."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """The process's own group and its ancestors, whose limits all apply. A container sees only some of them."""
    try:
        lines = MEMBERSHIP.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        # Version 1 has a tree for each controller. Version 2 has one tree, and names no controller.
        if not controllers or controller in controllers.split(","):
            top = MOUNT / controller if controllers else MOUNT
            own = PurePosixPath(path.lstrip("/"))
            yield from (top / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Those in these files. No limit is written as "max" or -1, or is an absent file."""
    words = []
    for name in names:
        with contextlib.suppress(OSError):
            words += (group / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]


def _bytes_held(group: Path) -> int:
    """By a group and those below it. Cached files do not count, since they give way."""
    try:
        figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):
        return 0
    names = ("anon", "shmem") if "anon" in figures else ("total_rss", "total_shmem")
    return sum(int(figures.get(name, 0)) for name in names)


def free_bytes() -> float:
    free = math.inf
    for group in _groups("memory"):
        if limits := _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes"):
            free = min(free, min(limits) - _bytes_held(group))
    return free


def cores() -> float:
    """The quota of processor time, which may be a fraction of a core."""
    share = math.inf
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                share = min(share, quota / period)
    return share

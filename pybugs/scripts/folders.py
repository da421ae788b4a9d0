"""Where the files that a script names are, also when it was written on another machine."""

import os
import re
from collections.abc import Iterable

from pybugs.errors import Place, UsageError, warn

_DRIVE = re.compile(r"[A-Za-z]:(/|$)")
_HOME = re.compile(r"/(Users|home)/[^/]+(?=/)")


def with_ending(path: str, endings: Iterable[str] = (".txt", ".odc")) -> str:
    """BUGS lets a script leave the ending off a file that it reads."""
    return next((path + ending for ending in ("", *endings) if os.path.isfile(path + ending)), path)


class Folders:
    """`home` is the script's folder, and `working` the one that relative names start from."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.working: str | None = None
        self._stands_for: dict[str, str] = {}

    def _stand_in(self, folder: str, place: Place) -> str:
        """For a folder of another machine: the longest tail of it that is beside the script."""
        parts = [part for part in folder.split("/")[1:] if part]
        tails = (os.path.join(self.home or os.curdir, *parts[first:]) for first in range(len(parts) + 1))
        found = next(filter(os.path.isdir, tails))
        folder = "/".join([folder.partition("/")[0], *parts])
        if found not in self._stands_for:
            warn(f"there is no {folder} on this machine, so {os.path.abspath(found)} is used in its place", place)
        if (other := self._stands_for.setdefault(found, folder)).lower() != folder.lower():
            cause = f"neither {other} nor {folder} is on this machine, and one folder cannot stand for both"
            raise UsageError(cause, place, "Change the script to name folders that are here.")
        return found

    def _is_foreign(self, folder: str) -> bool:
        """Every Windows machine has a C:, so it is the folder that tells. Elsewhere it is the user's home."""
        if home := _HOME.match(f"{folder}/"):
            return not os.path.isdir(home[0])
        return bool(_DRIVE.match(folder)) and not os.path.isdir(f"{folder}/")

    def locate(self, written: str, place: Place, to_read: bool = False) -> str:
        """A final slash is kept, since the stem of CODA files may be a folder alone."""
        path = os.path.expanduser(written.replace("\\", "/"))
        folder, _, name = path.rpartition("/")
        if self._is_foreign(folder):
            return os.path.join(self._stand_in(folder, place), name)
        if self.working is None and to_read and not os.path.isabs(path):
            here, beside = (os.path.isfile(with_ending(os.path.join(start, path))) for start in ("", self.home))
            self.working = self.home if beside and not here else ""
        return os.path.join(self.working or "", path)

    def change(self, written: str, place: Place) -> None:
        self.working = ""
        candidates = [self.locate(f"{written}/" if written else "", place) or os.curdir]
        candidates.append(os.path.join(self.home, candidates[0]))
        self.working = next(filter(os.path.isdir, candidates), None)
        if self.working is None:
            raise UsageError(f"there is no folder {written[:200]}", place)

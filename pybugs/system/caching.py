"""The files in the cache that hold code. One is used only if it is intact, and nobody else could have written it."""

import contextlib
import hashlib
import hmac
import os
import stat
import sys
from functools import cache
from itertools import accumulate
from pathlib import Path

SEAL_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """The user's cache for pybugs, or the folder that PYBUGS_CACHE names. It may be absent or unwritable."""
    return _as_path(os.environ.get("PYBUGS_CACHE") or user_cache_folder())


_as_path = cache(Path)  # a run reads dozens of files, and making paths would be most of the work


@cache
def user_cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("pybugs")


def read(name: str) -> bytes | None:
    """What `write` stored under a name such as "kernels/exp.o", if it can be trusted."""
    with contextlib.suppress(OSError):
        if _shared_folder(name):
            return None
        with open(os.path.join(cache_folder(), name), "rb") as file:
            if _others_can_write(os.fstat(file.fileno())):
                return None
            seal, content = file.read(SEAL_SIZE), file.read()
        if seal == _seal(name, content):
            return content
    return None


def write(name: str, content: bytes) -> None:
    """Entirely or not at all. A cache that cannot be used only costs time."""
    with contextlib.suppress(OSError):
        _store(name, content)


def obstacle(folder: str) -> str | None:
    """Why nothing can be kept in this folder of the cache, if that is so."""
    trial = f"{folder}/{os.urandom(8).hex()}.trial"
    try:
        _store(trial, b"")
        (cache_folder() / trial).unlink()
    except _Shared as shared:
        return f"other users can write to {shared}"
    except OSError as error:
        return f"{cache_folder()} cannot be written ({error.strerror})"
    return None


class _Shared(OSError):
    """Its text is the folder that others can write to."""


def _store(name: str, content: bytes) -> None:
    for folder in _folders(name):
        folder.mkdir(0o755, parents=True, exist_ok=True)
        if _others_can_write(folder.stat()):
            raise _Shared(folder)
    path = cache_folder() / name
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}.partial")
    try:
        partial.touch(0o644, exist_ok=False)
        partial.write_bytes(_seal(name, content) + content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _folders(name: str) -> list[Path]:
    """From the cache itself down to the one that holds a file."""
    return list(accumulate(name.split("/")[:-1], _as_path, initial=cache_folder()))


def _shared_folder(name: str) -> bool:
    return any(_others_can_write(folder.stat()) for folder in _folders(name))


def _seal(name: str, content: bytes) -> bytes:
    return hmac.digest(_secret(), name.encode() + content, "sha256")


if sys.platform == "win32":
    # Python cannot read Windows's permissions, so files are signed with a secret that is kept in the user's profile.

    def _others_can_write(status: os.stat_result) -> bool:
        return False

    @cache
    def _secret() -> bytes:
        path = user_cache_folder() / "secret"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{os.urandom(8).hex()}.partial")
            partial.write_bytes(os.urandom(SEAL_SIZE))
            with contextlib.suppress(FileExistsError):  # another process was first
                partial.rename(path)
            partial.unlink(missing_ok=True)
        return path.read_bytes()

else:

    def _others_can_write(status: os.stat_result) -> bool:
        if status.st_uid not in (0, os.geteuid()) or status.st_mode & stat.S_IWOTH:
            return True
        return bool(status.st_mode & stat.S_IWGRP) and not _is_personal_group(status.st_gid)

    @cache
    def _is_personal_group(number: int) -> bool:
        """Many systems give each user a group of the same name, and let that group write to every new folder."""
        import grp
        import pwd

        try:
            group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:
            return False
        return {group.gr_name, *group.gr_mem} == {user}

    def _secret() -> bytes:
        return b""

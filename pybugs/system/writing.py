"""Writing so that nothing is lost: places are tried before the work, and a file is replaced whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import BinaryIO

from pybugs.errors import UsageError
from pybugs.system import FilePath


class CannotWrite(UsageError):
    def __init__(self, cause: str, place: None = None, advice: str | None = None) -> None:
        super().__init__(cause, place, advice or "Choose another name or folder, or make room on the disk.")


class KeptElsewhere(CannotWrite):
    """The files were finished but could not take the old ones' places, so they are at `paths`."""

    paths: Sequence[Path] = ()


def real_path(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def identity(path: FilePath | int) -> Hashable:
    """The same for all names of one file, as on a disk that ignores letter case. A number is an open descriptor."""
    with contextlib.suppress(OSError, ValueError):
        found = os.stat(path if isinstance(path, int) else real_path(path))
        if found.st_ino:
            return found.st_dev, found.st_ino
    with contextlib.suppress(ValueError):
        return path if isinstance(path, int) else os.path.normcase(real_path(path))
    return str(path)


def spare_names(paths: Sequence[Path], word: str) -> list[Path]:
    """Unused names beside some files. A set of files keeps its endings, by which R finds CODA's chains."""
    for number in count(1):
        tag = f"{word}-{number}"
        names = [x.with_name(f"{tag}-{x.name}" if len(paths) > 1 else f"{x.stem}.{tag}{x.suffix}") for x in paths]
        if not any(map(os.path.lexists, names)):
            break
    return names


@contextlib.contextmanager
def explaining(path: FilePath) -> Iterator[None]:
    name = os.fspath(path)
    try:
        yield
    except FileNotFoundError:
        raise CannotWrite(f"cannot write {name}: its folder does not exist", advice="Make the folder first.") from None
    except (OSError, ValueError) as error:
        raise CannotWrite(f"cannot write {name}: {getattr(error, 'strerror', None) or error}") from None


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")


@contextlib.contextmanager
def _partial_beside(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """A scratch file's path, and the real path that it is to replace."""
    name = os.fspath(path)
    with explaining(name):
        target = real_path(name)
        if name.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise CannotWrite(f"cannot write {name}: it is a folder or a device, not a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise CannotWrite(f"cannot write {name}: it is read-only")
        partial = _scratch_beside(target)
        try:
            yield partial, target
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _create(partial: Path, target: Path) -> Iterator[BinaryIO]:
    """The new file is never open to more people than the one that it replaces."""
    old = target.stat() if target.exists() else None
    with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
        if old:
            mode = stat.S_IMODE(old.st_mode)
            if hasattr(os, "chown") and partial.stat().st_gid != old.st_gid:
                try:
                    os.chown(partial, -1, old.st_gid)
                except OSError:  # the group's rights must not pass to another group
                    mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
            with contextlib.suppress(OSError):  # some shared disks have no permissions
                partial.chmod(mode)
        yield file


def _held(name: FilePath, error: OSError) -> str:
    return f"cannot replace {os.fspath(name)}, which may be open in another program: {error.strerror}"


def _swap(moves: Sequence[tuple[Path, Path]]) -> None:
    """Give all the new files their names, or none. Windows refuses to move a file that a program has open."""
    if len(moves) == 1:
        os.replace(*moves[0])
        return
    clearing = [(target, _scratch_beside(target)) for _, target in moves if target.exists()]
    with contextlib.ExitStack() as undo:
        for source, destination in (*clearing, *moves):
            os.replace(source, destination)
            undo.callback(os.replace, destination, source)
        undo.pop_all()
    for _, old in clearing:
        with contextlib.suppress(OSError):
            old.unlink()


def _put_in_place(moves: Sequence[tuple[Path, Path]]) -> None:
    try:
        _swap(moves)
    except PermissionError as error:
        targets = [target for _, target in moves]
        spares = spare_names(targets, "new")
        for (partial, _), spare in zip(moves, spares, strict=True):
            partial.replace(spare)
        held = next((target for target in targets if os.fspath(target) == error.filename), targets[0])
        advice = f"Nothing was replaced. The new results are in {spares[0]}"
        failure = KeptElsewhere(_held(held, error), advice=advice + (" and beside it." if spares[1:] else "."))
        failure.paths = spares
        raise failure from None


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is safely on the disk."""
    with _partial_beside(path) as (partial, target):
        with _create(partial, target) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _put_in_place([(partial, target)])


def write_files(contents: Mapping[str, Iterable[bytes | memoryview]]) -> None:
    """Write each path's pieces. The files get their names only when all are complete."""
    with contextlib.ExitStack() as stack:
        moves = []
        for path, pieces in contents.items():
            partial, target = stack.enter_context(_partial_beside(path))
            with _create(partial, target) as file:
                file.writelines(pieces)
            moves.append((partial, target))
        _put_in_place(moves)


def check_outputs(outputs: Iterable[FilePath], inputs: Iterable[FilePath] = ()) -> None:
    """Refuse places that cannot be written, or that would overwrite an input or one another."""
    taken = {identity(path): "is read by this run" for path in inputs}
    for path in outputs:
        with _partial_beside(path) as (partial, target):
            if use := taken.get(identity(target)):
                raise CannotWrite(f"cannot write {os.fspath(path)}: it {use}", advice="Choose another name.")
            taken[identity(target)] = "is named for two outputs"
            partial.touch()
            try:
                if target.exists():
                    os.replace(target, target)  # changes nothing, but fails where replacing it would
            except PermissionError as error:
                raise CannotWrite(_held(path, error), advice="Close it there, or choose another name.") from None

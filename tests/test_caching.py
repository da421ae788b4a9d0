"""Code is taken from the cache only if it is whole and nobody else could have put it there."""

import os
import sys

import pytest

from pybugs.system import caching

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path / "cache"))
    caching.write("kernels/a", b"code")
    assert caching.read("kernels/a") == b"code"
    return tmp_path / "cache"


def test_a_file_that_was_altered_or_renamed_is_not_used(cache):
    stored = (cache / "kernels/a").read_bytes()
    (cache / "kernels/b").write_bytes(stored)
    (cache / "kernels/a").write_bytes(stored + b"more")
    assert caching.read("kernels/a") is caching.read("kernels/b") is None


def test_trying_the_cache_leaves_nothing_in_it(cache):
    assert caching.obstacle("kernels") is None
    assert os.listdir(cache / "kernels") == ["a"]


@posix
@pytest.mark.parametrize("part", [".", "kernels", "kernels/a"])
@pytest.mark.parametrize("mode", [0o757, 0o1777])
def test_what_everyone_can_write_to_is_not_used(cache, part, mode):
    (cache / part).chmod(mode)
    assert caching.read("kernels/a") is None


@posix
@pytest.mark.parametrize(
    ("name", "members", "used"), [("ann", [], True), ("ann", ["ann", "bob"], False), ("staff", [], False)]
)
def test_a_group_may_write_only_if_it_is_the_user_alone(cache, monkeypatch, name, members, used):
    import grp
    import pwd

    monkeypatch.setattr(grp, "getgrgid", lambda number: grp.struct_group((name, "", number, members)))
    monkeypatch.setattr(pwd, "getpwuid", lambda number: pwd.struct_passwd(("ann", "", number, 0, "", "", "")))
    monkeypatch.setattr(caching, "_is_personal_group", caching._is_personal_group.__wrapped__)
    cache.chmod(0o775)
    assert (caching.read("kernels/a") == b"code") == used


@posix
def test_another_users_cache_is_not_used(cache, monkeypatch):
    if os.geteuid() == 0:
        os.chown(cache, 4321, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 4321)
    assert caching.read("kernels/a") is None
    assert caching.obstacle("kernels") == f"other users can write to {cache}"


@posix
def test_a_generous_umask_does_not_open_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path / "cache"))
    usual = os.umask(0)
    try:
        caching.write("kernels/a", b"code")
    finally:
        os.umask(usual)
    assert caching.read("kernels/a") == b"code"


@pytest.mark.skipif(sys.platform != "win32", reason="files are signed only on Windows")
def test_a_file_signed_by_another_user_is_not_used(cache, monkeypatch):
    monkeypatch.setattr(caching, "_secret", lambda: b"another")
    assert caching.read("kernels/a") is None

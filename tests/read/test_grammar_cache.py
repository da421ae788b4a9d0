"""The cache of parse tables: a reader works whatever state it is in."""

import subprocess
import sys

import lark
import pytest

from pybugs.read.parsing import load_grammar


def parses():
    return load_grammar("values", None).parse("list(n = 1)").data == "bugs_list"


def test_the_second_load_builds_no_tables(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path / "new"))
    assert parses()
    monkeypatch.setattr(lark.lark, "load_grammar", lambda *_: pytest.fail("the grammar was compiled again"))
    assert parses()


def test_a_damaged_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path))
    assert parses()
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:500])
    assert parses()
    monkeypatch.setenv("PYBUGS_CACHE", str(cached / "under a file"))
    assert parses()


def test_first_runs_at_once_leave_one_cache_and_import_nothing_heavy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path))
    program = (
        "import sys; from pybugs.errors import Source; from pybugs.read import read;"
        "read(Source('m', 'model{ y ~ dexp(1) } list(y = 1)'));"
        "sys.exit(bool({'pandas', 'scipy', 'numba', 'openpyxl'} & set(sys.modules)))"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_pickle_put_in_the_cache_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBUGS_CACHE", str(tmp_path))
    assert parses()
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(b"cbuiltins\nexit\n(tR.")
    assert parses()

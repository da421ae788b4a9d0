"""The files that a script may replace, and scripts from other machines."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from script_files import DATA, LOAD, MODEL

from pybugs.scripts import folders

RUN = "samplesSet(centre)\nmodelUpdate(20)\n"


@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        ("modelInits('inits2')", "coda(*, 'inits')"),
        ("modelInits('inits2.txt', 2)", "modelSaveState('inits')"),
        ("modelInits('inits1.txt')", "modelSaveLog('./inits1.txt')"),
        ("", "modelSaveLog('inits1.txt')\nmodelInits('inits1')"),
        ("", "modelExternalize('data.txt')"),
        ("", "modelSaveLog('model.txt')"),
        ("modelExternalize('a')\nmodelInternalize('a')\nmodelInits('inits2')", "coda(*, 'inits')"),
        ("modelExternalize('a')\nmodelInternalize('a')", "modelSaveLog('a.bug')"),
    ],
)
def test_no_command_replaces_what_the_script_reads(script, folder, reads, writes):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    _, messages = script(f"{LOAD}{reads}\n{RUN}{writes}", status=2)
    assert "is read by this run" in messages
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_script_on_standard_input_is_not_replaced(folder):
    Path("s.txt").write_text("modelSaveLog('s.txt')")
    with open("s.txt") as file:
        done = subprocess.run([sys.executable, "-m", "pybugs", "script", "-"], stdin=file, capture_output=True)
    assert done.returncode == 2 and Path("s.txt").read_text() == "modelSaveLog('s.txt')"


def test_states_may_be_saved_in_order_to_be_loaded(script):
    for _ in range(2):
        log, _ = script(f"{LOAD}{RUN}modelSaveState('s')\nmodelInits('s2')\nmodelSaveState('s')")
        assert log.count("chains written out") == 2


@pytest.mark.parametrize("command", ["modelSaveLog('{}/x2.txt')", "modelSetWD('{}')\ncoda(*, 'x')"])
def test_a_file_elsewhere_is_replaced_only_by_leave(script, tmp_path_factory, command):
    outside = tmp_path_factory.mktemp("outside")
    text = LOAD + RUN + command.format(outside)
    script(text)
    (outside / "x1.txt").unlink(missing_ok=True)
    (outside / "xIndex.txt").unlink(missing_ok=True)
    (outside / "x2.txt").write_text("mine")
    assert "--replace-outside" in script(text, status=2)[1] and (outside / "x2.txt").read_text() == "mine"
    script(text, "--replace-outside")
    assert (outside / "x2.txt").read_text() != "mine"


@pytest.mark.skipif(os.name != "posix", reason="makes a symbolic link")
def test_a_link_does_not_bring_a_file_inside(script, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "mine.txt"
    outside.write_text("mine")
    Path("log.txt").symlink_to(outside)
    assert "outside" in script("modelSaveLog('log.txt')", status=2)[1]


@pytest.mark.parametrize("theirs", [r"C:\Users\a.colleague\rats", "/Users/a.colleague/rats"])
def test_a_colleagues_folder_is_found_beside_the_script(script, folder, monkeypatch, theirs):
    is_folder = os.path.isdir
    monkeypatch.setattr(folders.os.path, "isdir", lambda path: path in ("C:/", "C:/Users/") or is_folder(path))
    Path("rats").mkdir()
    Path("rats/m.txt").write_text(MODEL)
    Path("rats/d.txt").write_text(DATA)
    script(f"check('{theirs}/m.txt')\ndata('{theirs}/d')\ncompile(1)\n{RUN}coda(*, '{theirs}/out')")
    assert Path("rats/out1.txt").exists()

"""Installs the R package and runs the scripts in `scripts/`. PYBUGS_TEST_R_LIBRARY names a copy to use instead."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import pybugs
from pybugs.cli import execute
from pybugs.r import install, server

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(coda)"], capture_output=True).returncode
    ):
        pytest.skip("R or its coda package is not installed")
    if library := os.environ.get("PYBUGS_TEST_R_LIBRARY"):
        return os.environ | {"R_LIBS": library}
    library = tmp_path_factory.mktemp("r") / "a library"
    assert execute(["install-r", "--lib", str(library)]) == 0
    return os.environ | {"R_LIBS": str(library), "PYTHONPATH": str(Path(pybugs.__file__).parents[1])}


def start(name, environment, folder):
    """Python's address file is under TMPDIR, which so marks the processes that work for this script."""
    (folder / "test.R").write_text((SCRIPTS / "helpers.R").read_text() + (SCRIPTS / f"{name}.R").read_text())
    environment = environment | {"TMPDIR": str(folder)}
    return subprocess.Popen(["Rscript", "test.R"], cwd=folder, env=environment, stderr=subprocess.PIPE)


def servers_end(folder):
    for _ in range(300):
        if not any(str(folder) in " ".join(x.info["cmdline"] or ()) for x in psutil.process_iter(["cmdline"])):
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize("name", ["data", "run", "methods", "rjags", "workers"])
def test_script(name, environment, tmp_path):
    process = start(name, environment, tmp_path)
    _, said = process.communicate()
    assert process.returncode == 0, said.decode()
    assert servers_end(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="a test cannot press Ctrl-C there")
def test_ctrl_c(environment, tmp_path):
    process = start("interrupts", environment, tmp_path)
    for words in (b"sampling to", b"second", b"burn-in to"):
        said = b""
        while words not in said:
            more = process.stderr.read(1)
            assert more, said.decode()
            said += more
        if words != b"second":
            process.send_signal(signal.SIGINT)
    _, said = process.communicate()
    assert process.returncode == 0, said.decode()


def test_a_long_default_run_says_what_it_waits_for(environment, tmp_path):
    with start("waiting", environment, tmp_path) as process:
        said = b""
        try:
            while not re.search(rb"slowest b\[[12]\], ESS \d+ of 1,000, about .* left", said):
                more = process.stderr.read(1)
                assert more, said.decode()
                said += more
        finally:
            process.kill()
    assert servers_end(tmp_path)


@pytest.mark.parametrize("python", ["no-such-python", sys.executable])
def test_a_python_that_cannot_serve_is_named(python, environment, tmp_path):
    (tmp_path / "pybugs.py").write_text("raise ImportError('broken')")
    environment = environment | {"PYBUGS_PYTHON": python, "PYTHONPATH": str(tmp_path)}
    command = ["Rscript", "-e", "pybugs::run('model {}')"]
    said = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert python in said and "pybugs install-r" in said


def test_a_missing_r_is_explained(capsys, tmp_path):
    assert execute(["install-r", "--rscript", str(tmp_path / "Rscript")]) == 2
    assert "Install R" in capsys.readouterr().err


def test_the_two_sides_agree():
    package = install.PACKAGES / "pybugs"
    assert f'PROTOCOL <- "{server.PROTOCOL}"' in (package / "R" / "process.R").read_text()
    assert f"Version: {pybugs.__version__}\n" in (package / "DESCRIPTION").read_text()

"""The command as a process of its own: signals, pipes, terminals, encodings and imports."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pybugs import resume

COMMAND = [sys.executable, "-m", "pybugs"]
LONG_RUN = [*COMMAND, "run", "model.bug", "--iter", "1e10", "--thin", "1e4", "--chains", "2", "--seed", "1"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends signals or opens a pseudo-terminal")


@contextlib.contextmanager
def checkpointed_run():
    with subprocess.Popen([*LONG_RUN, "--save", "s"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            while run.poll() is None and not (Path("s").exists() and resume("s").length):
                time.sleep(0.05)
            yield run
        finally:
            run.kill()


@posix_only
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_ctrl_c_and_sigterm_stop_summarise_and_save(folder, number, status):
    with checkpointed_run() as run:
        run.send_signal(number)
        out, err = run.communicate()
    assert run.returncode == status and "interrupted after" in err
    assert int(out.split()[-1]) == 2 * resume("s").length


@posix_only
@pytest.mark.parametrize("line", ["resume s --iter 900", "script s.txt", "batch model.bug d.json --iter 100"])
def test_sigterm_stops_every_command_though_sent_twice(pybugs, monkeypatch, line):
    def terminated(*arguments):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)

    pybugs("run model.bug --iter 100 --save s")
    Path("s.txt").write_text("check(model.bug) data(model.bug) compile(1) set(mu) update(900) stats(*)")
    Path("d.json").write_text('{"y": [1, 2, 3, 4, 5]}')
    monkeypatch.setattr("pybugs.runs.progress.Progress.show", terminated)
    monkeypatch.setattr("pybugs.batch.journal.cache_folder", Path.cwd)
    assert pybugs(line).status == 143
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_killed_run_resumes_exactly(pybugs):
    with checkpointed_run():
        pass
    total = resume("s").run.sweeps + 20_000
    unbroken = pybugs(f"run model.bug --iter {total} --thin 1e4 --chains 2 --seed 1 --format csv").out
    assert pybugs("resume s --iter 20000 --format csv").out == unbroken


def on_a_terminal(command, until, columns=80):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    with subprocess.Popen(command, stderr=theirs) as run:
        os.close(theirs)
        shown = ""
        try:
            while not re.search(until, shown):
                shown += os.read(ours, 1000).decode()
        finally:
            run.kill()
    os.close(ours)
    return shown


@posix_only
def test_a_terminal_gets_a_progress_bar(folder):
    assert "\r[" in on_a_terminal(LONG_RUN, "sampling to iteration")


@posix_only
def test_a_long_default_run_says_on_a_terminal_what_it_waits_for(folder):
    Path("ridge.bug").write_text(
        "model { for (k in 1:2) { b[k] ~ dnorm(0, 1) }  y ~ dnorm(b[1] + b[2], 1.0E9) }\nlist(y = 1)"
    )
    command = [*COMMAND, "run", "ridge.bug", "--sampler", "b=slice", "--max-iter", "1e12", "--threads", "1"]
    shown = on_a_terminal(command, r"slowest b\[[12]\], ESS \d+ of 1,000, about [\d.]+ (s|min|h) left", columns=76)
    assert max(map(len, shown.splitlines())) < 76


@pytest.mark.parametrize("line", ["run model.bug --coda x", "script s.txt"])
def test_a_closed_pipe_loses_no_files_and_is_no_error(folder, line):
    Path("s.txt").write_text("check(model.bug) data(model.bug) compile(1) set(mu) update(2000) samplesCoda(*, x)")
    with subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        messages = run.stderr.read()
    assert run.returncode == 141 and b"Error" not in messages and b"cannot" not in messages
    assert Path("xCODAindex.txt").exists()


def test_redirected_output_is_utf8_in_any_locale(folder):
    Path("m.bug").write_text("model { \u03b8 ~ dnorm(0, 1) }", "utf-8")
    narrow = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*COMMAND, "run", "m.bug", "--format=csv"], capture_output=True, env=narrow)
    assert "\n\u03b8," in done.stdout.decode()


def test_a_narrow_console_shows_any_name(folder):
    Path("\u03b8.bug").write_text("model { x ~ dnorm(0, 1) }")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, "check", "\u03b8.bug"], capture_output=True, env=ascii_only)
    assert (done.returncode, done.stdout[:10]) == (0, rb"\u03b8.bug")


def test_a_plain_run_imports_no_heavy_package(folder):
    line = [sys.executable, "-X", "importtime", "-m", "pybugs", "run", "model.bug"]
    lines = subprocess.run(line, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "pandas", "matplotlib", "arviz", "psutil"}

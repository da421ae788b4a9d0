"""The cache of compiled kernels, from fresh processes."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from pybugs.native.jit import inline, kernel
STEP = {step}
@inline
def stepped(x): return x + STEP
@kernel
def answer(x: int) -> int: return stepped(x)
"""
USE = "import own; print(own.answer(40), 'numba' in sys.modules)"


@pytest.fixture
def launch(tmp_path):
    def launch(step=2, cache="cache", before="", start_up="", **environment):
        (folder := tmp_path / str(step)).mkdir(exist_ok=True)
        if not (folder / "own.py").exists():
            (folder / "own.py").write_text(KERNEL.format(step=step))
        (folder / "sitecustomize.py").write_text(start_up)
        settings = (
            os.environ
            | environment
            | {
                "PYBUGS_CACHE": str(tmp_path / cache),
                "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
            }
        )
        return subprocess.Popen(
            [sys.executable, "-c", f"import sys\n{before}\n{USE}"], env=settings, stdout=-1, stderr=-1, text=True
        )

    return launch


def outcome(process):
    """What it printed, and whether it compiled."""
    out, err = process.communicate()
    return out.strip(), "compiling" in err


def test_two_first_runs_at_once_leave_a_cache_that_needs_no_numba(launch):
    assert [outcome(process)[0] for process in (launch(), launch())] == ["42 False"] * 2
    assert outcome(launch()) == ("42 False", False)


def test_a_killed_run_and_a_damaged_file_are_recovered_from(launch, tmp_path):
    killed = launch()
    assert "compiling" in killed.stderr.readline()
    killed.kill()
    killed.communicate()
    assert outcome(launch()) == ("42 False", True)
    (stored,) = (tmp_path / "cache").rglob("*.o")
    stored.write_bytes(stored.read_bytes()[:-40])
    assert outcome(launch()) == ("42 False", True)
    assert outcome(launch()) == ("42 False", False)


def test_an_upgrade_that_changes_only_a_constant_is_noticed(launch):
    assert outcome(launch(2)) == ("42 False", True)
    assert outcome(launch(3)) == ("43 False", True)


def test_a_cache_that_cannot_be_written_only_costs_time_and_says_so(launch, tmp_path):
    (tmp_path / "file").touch()
    out, err = launch(cache="file/cache").communicate()
    assert out.strip() == "42 False"
    assert "cannot be written" in err and "PYBUGS_CACHE" in err and "once" not in err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_no_kernel_is_loaded_from_a_folder_that_others_can_write_to(launch, tmp_path):
    assert outcome(launch()) == ("42 False", True)
    (tmp_path / "cache").chmod(0o777)
    out, err = launch().communicate()
    assert out.strip() == "42 False"
    assert f"other users can write to {tmp_path / 'cache'}" in err and "once" not in err


def test_a_path_object_and_a_talkative_start_up_do_no_harm(launch):
    before = "import pathlib; sys.path += [pathlib.Path('..'), None]"
    talk = "import os; os.write(1, b'Hello'); print('Welcome ', end='')"
    assert outcome(launch(before=before, start_up=talk)) == ("HelloWelcome 42 False", True)


@pytest.mark.parametrize("executable", ["''", "'R'"])
def test_an_embedded_python_finds_its_own_program(launch, executable):
    assert outcome(launch(before=f"sys.executable = {executable}")) == ("42 False", True)


def test_a_frozen_application_compiles_for_itself_and_keeps_its_numba_settings(launch):
    before = """
sys.frozen = True
import own, numba
own.answer(0)
assert numba.config.DISABLE_JIT and numba.config.OPT == 3
"""
    assert outcome(launch(before=before, NUMBA_DISABLE_JIT="1")) == ("42 True", True)
    assert outcome(launch(before="sys.frozen = True")) == ("42 False", False)


def test_a_python_that_does_not_start_is_done_without(launch, tmp_path):
    (broken := tmp_path / "python.exe").touch()
    assert outcome(launch(before=f"sys.executable = {str(broken)!r}")) == ("42 True", True)


def test_a_worker_starts_no_workers(launch, tmp_path):
    start_up = f"""
with open({str(tmp_path / "starts")!r}, "a") as starts:
    starts.write("x")
    assert starts.tell() < 5
import own; own.answer(0)
"""
    assert outcome(launch(start_up=start_up)) == ("42 False", True)
    assert (tmp_path / "starts").read_text() == "xx"


def test_code_that_changed_under_a_running_program_is_not_taken_for_the_old(launch):
    before = "import own; own.STEP = 5"
    assert outcome(launch(before=before)) == ("45 True", True)


def test_a_new_model_of_known_distributions_compiles_nothing(tmp_path):
    def compiles(text):
        (path := tmp_path / "model.bug").write_text(text)
        done = subprocess.run(
            [sys.executable, "-m", "pybugs", "run", path, "--iter", "500"], capture_output=True, text=True, check=True
        )
        return "compiling" in done.stderr

    compiles("model { y ~ dnorm(m, t)  m ~ dnorm(0, 1)  t ~ dgamma(2, 2) } DATA list(y = 1)")
    assert not compiles(
        "model { for (j in 1:5) { u[j] ~ dnorm(0, w)  y[j] ~ dnorm(b * j + u[j], 1) }"
        " b ~ dnorm(0, 1)  w ~ dgamma(3, 1) } DATA list(y = c(1, 3, 2, 5, 4))"
    )

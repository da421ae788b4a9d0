"""Carrying on from a journal: after Ctrl-C, a kill or a torn line, and never with another batch's results."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from batch_cases import MODEL, SHORT, datasets

import pybugs
from pybugs import BugsWarning, fit_many


@pytest.fixture
def fit(threads):
    return lambda model=MODEL, sets=None, **options: fit_many(
        model, sets or datasets(3), **SHORT | {"journal": "j", "executor": threads} | options
    )


def test_ctrl_c_keeps_the_finished_fits_with_no_journal_or_seed_given(fit, tmp_path):
    def pressed():
        yield from datasets(25).items()
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.warns(BugsWarning, match="interrupted after"):
        patch.setattr("pybugs.batch.dispatch.MOST_IN_CHUNK", 2)
        first = fit(sets=pressed(), journal=None, seed=None, iterations=3000)
    second = fit(sets=datasets(30), journal=None, seed=None, iterations=3000)
    assert first.interrupted and second.resumed == len(first) > 0
    assert second.to_csv() == fit(sets=datasets(30), journal=False, seed=first.seed, iterations=3000).to_csv()
    assert not list(tmp_path.glob("cache/batches/*"))


def test_a_batch_with_no_seed_does_not_take_that_of_one_still_running(fit, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.getpid", os.getppid)
        patch.setattr("pybugs.batch.journal.Journal.remove", lambda self: None)
        other = fit(journal=None, seed=None, iterations=3000)
    batch = fit(journal=None, seed=None, iterations=3000)
    assert batch.resumed == 0 and batch.seed != other.seed


def test_a_killed_command_carries_on_and_leaves_no_workers(threads):
    Path("m.bug").write_text(MODEL + "DATA\nlist(N = 1, prec = 1)")
    Path("long.csv").write_text("sim,y\n" + "".join(f"{k},{k}\n" for k in range(150)))
    words = "-m pybugs batch m.bug long.csv --by sim --iter 2000 --seed 1 --workers 1 --journal j"
    environment = os.environ | {"PYTHONPATH": str(Path(pybugs.__file__).parent.parent)}
    with subprocess.Popen([sys.executable, *words.split()], env=environment) as process:
        while process.poll() is None and not (Path("j").exists() and Path("j").read_text().count("\n") > 3):
            time.sleep(0.005)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    batch = fit_many("m.bug", "long.csv", 2000, by="sim", seed=1, journal="j", executor=threads)
    assert 0 < batch.resumed < 150
    assert batch.column("mean") == pytest.approx([k / 2 for k in range(150)], abs=4.5 / 4000**0.5)


def test_a_journal_torn_anywhere_gives_the_same_table(fit):
    whole, content = fit().to_csv(), Path("j").read_bytes()
    for size in (0, 9, 24, 25, 50, len(content) // 2, len(content) - 2, len(content) - 1):
        Path("j").write_bytes(content[:size])
        assert fit().to_csv() == whole
        assert fit().resumed == 3


def test_a_damaged_line_is_recomputed(fit):
    whole = fit().to_csv()
    Path("j").write_bytes(Path("j").read_bytes().replace(b"1000.0", b"1001.0", 1))
    again = fit()
    assert again.resumed == 2 and again.to_csv() == whole


def test_only_changed_data_are_fitted_again(fit):
    fit()
    batch = fit(sets=datasets(4) | {"set1": {"y": [9, 9, 9, 9]}})
    assert batch.resumed == 2 and batch["set1", "mu", "mean"] == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(
    "change",
    [
        {"model": MODEL.replace("0, prec", "1, prec")},
        {"data": {"N": 4, "prec": 2}},
        {"inits": {"mu": 3}},
        {"burnin": 51},
        {"seed": 2},
        {"quantiles": [5, 50, 95]},
    ],
)
def test_another_batchs_results_are_not_used(fit, change):
    fit()
    with pytest.warns(BugsWarning, match="last used with another"):
        assert fit(**change).resumed == 0


def test_a_changed_function_is_noticed_but_a_repeated_one_is_not(fit):
    def fit_with(offset):
        scope = {"OFFSET": offset, "__name__": "__main__"}
        exec("def helper(x): return x + OFFSET\ndef moved(x): return helper(x)", scope)
        pybugs.function(scope["moved"])
        pybugs.distribution(lambda x, m: -((x - m) ** 2) / 2, name="dbell")
        return fit(MODEL.replace("0, prec", "moved(0), prec").replace("dnorm(mu, 1)", "dbell(mu)"), iterations=4000)

    fit_with(1)
    assert fit_with(1).resumed == 3
    with pytest.warns(BugsWarning, match="last used with another"):
        assert fit_with(2).resumed == 0


@pytest.mark.parametrize(("content", "cause"), [("y\n1\n", "not a pybugs"), ("pybugs journal, format 2\n", "release")])
def test_other_files_are_refused_and_left_alone(fit, content, cause):
    Path("j").write_text(content)
    with pytest.raises(pybugs.ReadError, match=cause):
        fit()
    assert Path("j").read_text() == content


def test_workers_start_whatever_pythons_start_up_prints(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', end='', flush=True)")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path, tmp_path])
    assert not fit_many(MODEL, datasets(2), **SHORT | {"workers": 1}).errors


def test_a_frozen_program_fits_in_its_own_process(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(subprocess, "Popen", None)
    assert not fit_many(MODEL, datasets(2), **SHORT).errors

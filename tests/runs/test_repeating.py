"""A file that already holds a run: the same job carries on from it, and no other job costs it a draw."""

import os
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from run_models import HIERARCHY, NORMAL

import pybugs
from pybugs.cli import execute
from pybugs.library.registry import FUNCTIONS
from pybugs.runs import ensemble, saving

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.BugsWarning")
SIMULATED = "data { y ~ dnorm(0, 1.0E-4) }  model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 1.0E-6) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stop_next_run(monkeypatch):
    original = ensemble.Ensemble.sample

    def stopping(self, out, until, thin):
        monkeypatch.setattr(ensemble.Ensemble, "sample", original)
        yield from original(self, out, until // 3, thin)
        raise KeyboardInterrupt

    monkeypatch.setattr(ensemble.Ensemble, "sample", stopping)


@pytest.mark.parametrize("options", [{"iterations": 900, "seed": 3}, {"iterations": 900, "chains": 2}, {}])
def test_the_same_call_carries_on(stop_next_run, options):
    first = pybugs.loads(HIERARCHY).sample(save="a.run", **options)
    with pytest.warns(pybugs.BugsWarning, match="carried on"):
        second = pybugs.loads(HIERARCHY).sample(save="a.run", **options)
    with pytest.warns(pybugs.BugsWarning, match="finished"):
        third = pybugs.loads(HIERARCHY).sample(save="a.run", **options)
    unbroken = pybugs.loads(HIERARCHY).sample(**options | {"seed": first.seed})
    assert first.interrupted and os.listdir() == ["a.run"]
    assert_array_equal(second.values, unbroken.values)
    assert_array_equal(third.values, unbroken.values)


def test_the_same_command_keeps_its_simulated_data(stop_next_run, capsys):
    Path("m.bug").write_text(SIMULATED)
    assert [execute(["run", "m.bug", "--iter=900", "--save=a.run", *more]) for more in ([], ["--dic"])] == [130, 0]
    saved = pybugs.resume("a.run")
    assert_array_equal(saved.values, pybugs.load("m.bug", seed=saved.seed).sample(900, seed=saved.seed).values)
    assert sorted(os.listdir()) == ["a.run", "m.bug"]


@pytest.mark.parametrize(
    ("loading", "sampling"),
    [
        ({"text": NORMAL.replace("mu, 1) }", "mu, 2) }")}, {}),
        ({"text": NORMAL.replace("9.1", "9.2")}, {}),
        ({"inits": {"mu": 1}}, {}),
        ({"dialect": "jags"}, {}),
        ({}, {"iterations": 100}),
        ({}, {"seed": 2}),
        ({}, {"monitor": "mu"}),
    ],
)
def test_another_job_sets_the_draws_aside(loading, sampling):
    first = pybugs.loads(NORMAL).sample(200, seed=1, save="a.run")
    os.chmod("a.run", 0o600)
    mode = stat.S_IMODE(os.stat("a.run").st_mode)
    with pytest.warns(pybugs.BugsWarning, match="a.earlier-1.run"):
        second = pybugs.loads(**{"text": NORMAL} | loading).sample(save="a.run", **{"iterations": 200} | sampling)
    assert_array_equal(pybugs.resume("a.earlier-1.run").values, first.values)
    assert_array_equal(pybugs.resume("a.run").values, second.values)
    assert stat.S_IMODE(os.stat("a.run").st_mode) == mode


def test_other_simulated_data_or_definitions_make_another_job(monkeypatch):
    means = [pybugs.loads(SIMULATED, seed=seed).sample(100, seed=1, save="a.run")["mu"].mean() for seed in (1, 2)]
    assert means[0] != means[1]
    monkeypatch.setitem(FUNCTIONS, "moved", [])
    for offset in (0, 100):
        define(offset)
        samples = pybugs.loads("model { x ~ dnorm(moved(0), 1) }").sample(100, seed=1, save="b.run")
        assert samples["x"].mean() == pytest.approx(offset, abs=0.5)


def define(offset):
    @pybugs.function
    def moved(x):
        return x + offset


def test_a_file_that_is_no_checkpoint_is_kept():
    Path("notes.txt").write_text("mine")
    pybugs.loads(NORMAL).sample(100, save="notes.txt")
    assert Path("notes.earlier-1.txt").read_text() == "mine"


def test_resuming_into_a_longer_run_keeps_it(capsys):
    pybugs.loads(NORMAL).sample(100, save="a.run")
    for more in ("900", "100", "0"):
        assert execute(["resume", "a.run", "--iter", more, "--save", "b.run"]) == 0
    assert sorted(pybugs.resume(path).length for path in Path().glob("b*")) == [100, 200, 1000]


def test_two_jobs_at_once_each_keep_their_draws():
    ours, theirs = (pybugs.loads(NORMAL).sample(100, seed=seed) for seed in (1, 2))
    checkpointer = ours.checkpointer("a.run")
    checkpointer.save()
    theirs.save("a.run")
    checkpointer.save()
    checkpointer.save()
    assert [pybugs.resume(path).seed for path in sorted(os.listdir())] == [1, 2]


def test_a_held_checkpoint_does_not_lose_the_run(monkeypatch):
    samples = pybugs.loads(NORMAL).sample(100, seed=1, save="a.run")
    replace = os.replace

    def held_after_the_check(source, target):
        if Path(target).name == "a.run" and source != target:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held_after_the_check)
    monkeypatch.setattr(saving, "LEAST_INTERVAL_SECONDS", 0)
    with pytest.warns(pybugs.BugsWarning, match="a.new-1.run"):
        samples.extend(100, save="a.run")
    assert samples.unsaved and [pybugs.resume(path).length for path in sorted(os.listdir())] == [200, 100]
    assert np.array_equal(pybugs.resume("a.new-1.run").values, samples.values)

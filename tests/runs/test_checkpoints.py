"""Extending, saving, interrupting and resuming: nothing is lost, and the draws are those of an unbroken run."""

import errno
import json
import signal

import numpy as np
import pytest
from run_models import HIERARCHY, NORMAL, ONE_AT_A_TIME, UNIDENTIFIED, Y

import pybugs
from pybugs.runs import ensemble, saving

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
OPTIONS = {"chains": 2, "thin": 7, "seed": 4}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.pybugs"


def rewrite_header(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes()) | changes
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def press_ctrl_c(monkeypatch, at_round):
    rounds, original = [], ensemble.in_parallel

    def pressing(*arguments):
        rounds.append(None)
        if len(rounds) == at_round:
            signal.raise_signal(signal.SIGINT)
        original(*arguments)

    monkeypatch.setattr(ensemble, "in_parallel", pressing)
    monkeypatch.setattr(ensemble, "FIRST_ROUND_NANOSECONDS", 1e4)
    monkeypatch.setattr(ensemble, "ROUND_SECONDS", 60)


def test_extending_and_resuming_are_exact(path):
    unbroken = pybugs.loads(HIERARCHY).sample(1500, **OPTIONS)
    samples = pybugs.loads(HIERARCHY).sample(500, **OPTIONS).extend(3).extend(497)
    samples.save(path)
    assert np.array_equal(pybugs.resume(path).values, samples.values)
    resumed = pybugs.resume(path, 500)
    assert np.array_equal(resumed.values, unbroken.values)
    assert str(pybugs.resume(path).summary()) == str(unbroken.summary())
    assert str(resumed.dic()) == str(unbroken.dic())


def test_a_checkpoint_holds_the_data_and_no_pickle(path):
    pybugs.loads(NORMAL.partition("DATA")[0], {"y": Y}).sample(100, save=path, seed=1)
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)
        assert json.loads(archive["header"].tobytes())["format"] == 1
    assert np.array_equal(pybugs.resume(path, 100).values, pybugs.loads(NORMAL).sample(200, seed=1).values)


def test_simulated_data_are_the_same_after_resuming(path):
    text = "data { y ~ dnorm(0, 1.0E-4) }  model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 1.0E-6) }"
    samples = pybugs.loads(text).sample(100, save=path)
    assert np.array_equal(pybugs.resume(path, 100).values, samples.extend(100).values)
    first, second = (pybugs.loads(text, seed=2).sample(10, seed=1) for _ in range(2))
    assert np.array_equal(first.values, second.values)


def test_ctrl_c_returns_the_draws_so_far_and_the_run_can_be_finished(monkeypatch, path):
    unbroken = pybugs.loads(HIERARCHY).sample(20_000, **OPTIONS)
    press_ctrl_c(monkeypatch, at_round=4)
    with pytest.warns(pybugs.BugsWarning, match="interrupted after"):
        samples = pybugs.loads(HIERARCHY).sample(20_000, save=path, **OPTIONS)
    assert samples.interrupted
    assert 0 < samples.length < unbroken.length
    assert np.array_equal(samples.values, unbroken.values[:, :, : samples.length])
    assert np.array_equal(pybugs.resume(path).complete().values, unbroken.values)


@pytest.mark.filterwarnings("ignore:interrupted")
@pytest.mark.parametrize("at_round", [3, 6, 7])
def test_an_interrupted_default_run_goes_on_to_the_same_end(monkeypatch, path, at_round):
    options = {"sampler": ONE_AT_A_TIME, "max_iterations": 60_000, "seed": 2}
    unbroken = pybugs.loads(UNIDENTIFIED).sample(**options)
    press_ctrl_c(monkeypatch, at_round)
    assert pybugs.loads(UNIDENTIFIED).sample(save=path, **options).interrupted
    finished = pybugs.resume(path).complete()
    assert finished.start == unbroken.start
    assert np.array_equal(finished.values, unbroken.values)


def test_a_checkpoint_from_the_burn_in_starts_again_exactly(monkeypatch, path):
    monkeypatch.setattr(saving, "LEAST_INTERVAL_SECONDS", 0)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(ensemble.Ensemble, "sample", lambda *_: signal.raise_signal(signal.SIGINT))
        pybugs.loads(HIERARCHY).sample(700, save=path, **OPTIONS)
    assert pybugs.resume(path).length == 0
    assert np.array_equal(pybugs.resume(path).complete().values, pybugs.loads(HIERARCHY).sample(700, **OPTIONS).values)


def test_a_full_disk_leaves_the_last_checkpoint(monkeypatch, path):
    samples = pybugs.loads(NORMAL).sample(100, save=path)

    def fill_the_disk(file, **arrays):
        file.write(b"PK half of an archive")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.warns(pybugs.BugsWarning, match="No space left"):
        samples.extend(100, save=path)
    assert (samples.length, samples.unsaved, pybugs.resume(path).length) == (200, True, 100)
    assert list(path.parent.iterdir()) == [path]


def test_another_engine_goes_on_from_where_the_chains_stood(path):
    saved = pybugs.loads(NORMAL).sample(1000, chains=2, monitor="new", save=path, seed=1)
    rewrite_header(path, signature="another")
    with pytest.warns(pybugs.BugsWarning, match="another release"):
        resumed = pybugs.resume(path, 1000)
    assert np.array_equal(resumed.values[:, :, :1000], saved.values)
    assert len(np.unique(resumed["new"])) == 4000
    assert abs(resumed["new"].mean() - Y.mean()) < 4 * np.sqrt(1.125 / 4000)
    assert resumed.dic()["y", "pD"] == pytest.approx(1, abs=4 * np.sqrt(2 / 4000))
    with pytest.raises(pybugs.UsageError, match="replayed"):
        resumed.predictive()


def test_the_draws_of_a_later_format_still_open(path):
    saved = pybugs.loads(NORMAL).sample(100, save=path)
    rewrite_header(path, format=2, source=None)
    assert np.array_equal(pybugs.resume(path)["mu"], saved["mu"])
    with pytest.raises(pybugs.ReadError, match="Upgrade"):
        pybugs.resume(path, 10)


def test_a_damaged_checkpoint_gets_a_message(path):
    pybugs.loads(NORMAL).sample(100, save=path)
    whole = path.read_bytes()
    for damaged in (b"", NORMAL.encode(), whole[: len(whole) // 2], whole[:2000] + b"\0" * 50 + whole[2050:]):
        path.write_bytes(damaged)
        with pytest.raises(pybugs.ReadError, match="not a pybugs checkpoint"):
            pybugs.resume(path)

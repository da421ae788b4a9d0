"""The race on any set of jobs: what it counts as a failure, and what it reads and stores."""

import json
import os
import shutil
import time

import numpy as np
import pytest

import pybugs
from benchmarks.engines import Job, Timing, run_jags, run_pybugs
from benchmarks.folder import folder_job
from benchmarks.hard import SIMULATORS, hard_job
from benchmarks.harness import Failed
from benchmarks.processes import call_apart
from benchmarks.race import Peer, race, race_parser, smallest_ess

NORMAL = Job("model { x ~ dnorm(0, 1)\n y ~ dnorm(x, 1) }", {"y": 2}, ["x"], burnin=100)


def exact_peer(mean, calls):
    """It makes 1,000 independent draws a second, after 3 seconds of loading and burn-in."""

    def run(name, job, seconds):
        calls.append(name)
        return Timing(1, 2, 2, np.random.default_rng(1).normal(mean, np.sqrt(0.5), (1, 2000)))

    return Peer("Exact", run)


def options(*words):
    return race_parser("").parse_args(["--seconds", "0", *map(str, words)])


def test_a_disagreement_fails_and_counts_against_pybugs(capsys):
    assert race({"normal": NORMAL}, options(), exact_peer(1.5, [])) == 1
    assert "worst 0.01 (normal)" in capsys.readouterr().out


def test_a_peer_runs_again_only_for_a_changed_job(tmp_path):
    calls = []
    changed = Job(NORMAL.model, {"y": 2.001}, ["x"], burnin=100)
    jobs = {"first": NORMAL, "same": NORMAL, "changed": changed}
    assert race(jobs, options("--keep", tmp_path), exact_peer(1, calls)) == 0
    assert calls == ["first", "changed"]


def test_the_peer_is_charged_for_the_same_effective_size(capsys):
    assert race({"normal": NORMAL}, options("--table"), exact_peer(1, [])) == 0
    size, seconds = capsys.readouterr().out.splitlines()[2].split(" | ")[1:3]
    assert seconds.endswith("+")
    assert float(seconds[:-1]) == pytest.approx(3 + float(size.replace(",", "")) / 1000, rel=0.15)


def test_a_stuck_node_is_told_from_a_constant():
    noise = np.random.default_rng(1).normal(size=(2, 1000))
    still = Timing(draws=noise * [[1], [0]])
    assert smallest_ess(still, still) > 500
    assert smallest_ess(still, Timing(draws=noise)) == 1


def test_a_crash_or_an_overrun_fails_one_call():
    with pytest.raises(Failed, match="crashed, with exit status 7"):
        call_apart(60, os._exit, 7)
    with pytest.raises(Failed, match="stopped after 0 CPU seconds"):
        call_apart(0, time.sleep, 60)


@pytest.mark.skipif(not (shutil.which("Rscript") and shutil.which("jags")), reason="needs JAGS and rjags")
def test_both_engines_give_a_folder_s_matrix_in_one_order(tmp_path):
    model = "model { for (i in 1:2) { for (j in 1:3) { x[i, j] ~ dnorm(M[i, j], 1.0E+8) } } }"
    (tmp_path / "model.bug").write_text(model)
    (tmp_path / "data.R").write_text("M <- structure(c(1, 4, 2, 5, 3, 6), .Dim = c(2, 3))\n")
    (tmp_path / "case.json").write_text(json.dumps({"monitor": ["x"], "burnin": 10}))
    job = folder_job(tmp_path)
    for timing in (run_pybugs(job, 50), run_jags("default", job, 50, seconds=60)):
        assert timing.draws == pytest.approx(np.tile(np.arange(1, 7)[:, None], 50), abs=0.01)


@pytest.mark.parametrize("name", SIMULATORS)
def test_a_hard_model_is_valid_at_its_smallest_size(name):
    job = hard_job(name, 0.1)
    assert "is a valid model" in pybugs.loads(job.model, job.data, [job.inits] if job.inits else []).check()

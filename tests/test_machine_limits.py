"""Memory and cores under the limits of a container, a cluster's job or a shell."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import pybugs
from pybugs.system import cgroups, cores, room

GB = 10**9
NO_LIMIT = 9223372036854771712  # as version 1 writes it
LONG_LOOP = "model{\n for (i in 1:40000000) { u[i] ~ dnorm(0, 1) } }"


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Puts this process in control groups that have these files."""

    def lay_out(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    return lay_out


def test_no_groups_mean_no_limits(groups):
    assert cgroups.free_bytes() == cgroups.cores() == math.inf
    groups("0::/job", {"job/memory.max": "max", "job/cpu.max": "max 100000"})
    assert cgroups.free_bytes() == cgroups.cores() == math.inf


def test_version_2_follows_the_tightest_ancestor(groups):
    files = {
        "slurm/memory.max": 9 * GB,
        "slurm/job/memory.max": 4 * GB,
        "slurm/job/memory.stat": f"anon {2 * GB}\nfile {2 * GB}\nshmem {GB}",
        "slurm/job/cpu.max": "150000 100000",
        "slurm/job/step/memory.max": 3 * GB,
        "slurm/job/step/memory.stat": f"anon {GB}",
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/other/memory.max": 1,
    }
    groups("0::/slurm/job/step", files)
    assert (cgroups.free_bytes(), cgroups.cores()) == (GB, 1.5)


def test_version_1_has_a_tree_for_each_controller(groups):
    files = {
        "memory/memory.limit_in_bytes": NO_LIMIT,
        "memory/job/memory.limit_in_bytes": 4 * GB,
        "memory/job/memory.stat": f"rss 0\ntotal_cache {GB}\ntotal_rss {GB}",
        "memory/job/step/memory.limit_in_bytes": NO_LIMIT,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "cpu/task/cpu.cfs_quota_us": 300000,
        "cpu/task/cpu.cfs_period_us": 100000,
    }
    groups("5:cpuset:/elsewhere\n4:memory:/job/step\n3:cpu,cpuacct:/task\n1:name=systemd:/a:b\n0::/", files)
    assert (cgroups.free_bytes(), cgroups.cores()) == (3 * GB, 3)


def test_a_container_sees_its_own_group_at_the_top(groups):
    groups("4:memory:/docker/3f9a", {"memory/memory.limit_in_bytes": GB})
    assert cgroups.free_bytes() == GB


@pytest.mark.parametrize(("quota", "threads"), [(20000, 1), (250000, 3), (9900000, 8)])
def test_the_default_number_of_threads_follows_a_quota(groups, monkeypatch, quota, threads):
    groups("0::/", {"cpu.max": f"{quota} 100000"})
    monkeypatch.setattr(cores, "_quota", cgroups.cores)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    assert pybugs.loads("model{ x ~ dnorm(0, 1) }").start().threads == threads


def test_draws_that_do_not_fit_in_a_job_are_refused(groups):
    groups("0::/job", {"job/memory.max": GB // 10})
    with pytest.raises(pybugs.UsageError, match=r"(?s)only 80 MB can be spared.*--thin.*this job"):
        pybugs.loads("model{ x ~ dnorm(0, 1) }").sample(10**7)


@pytest.mark.parametrize("text", [LONG_LOOP, "var\n u[40000000]; model{ u[1] ~ dnorm(0, 1) }"])
def test_a_model_that_does_not_fit_in_a_job_is_refused_before_it_is_built(groups, text):
    groups("0::/job", {"job/memory.max": GB // 10})
    with pytest.raises(pybugs.ModelError, match="40,000,000 elements, is too big to build") as refusal:
        pybugs.loads(text)
    assert refusal.value.place.line == 2
    assert "this job" in refusal.value.advice and "onitor" not in refusal.value.advice


def test_a_graph_that_outgrows_a_job_is_refused(groups):
    groups("0::/job", {"job/memory.max": 7 * 10**7})
    text = "model{ for (i in 1:500000) { u[i] ~ dnorm(0, 1)  v[i] ~ dnorm(exp(sin(cos(u[i]))), 1) } }"
    with pytest.raises(pybugs.ModelError, match=r"(?s)this model is too big to build.*70 MB is free.*this job"):
        pybugs.loads(text)


def test_chains_that_do_not_fit_in_a_job_are_refused(groups):
    groups("0::/job", {"job/memory.max": 10**7})
    text = "model{ for (i in 1:20000) { y[i] ~ dt(b * x[i], 1, 4) }  b ~ dnorm(0, 1) }"
    model = pybugs.loads(text, {"x": np.linspace(0, 1, 20000), "y": np.linspace(0, 2, 20000)})
    with pytest.raises(pybugs.ModelError, match=r"(?s)200 chains.*Run fewer chains"):
        model.start(chains=200)


def test_memory_that_runs_out_is_blamed_on_the_model():
    with pytest.raises(pybugs.ModelError, match="this model is too big to build"), room.building(None):
        raise MemoryError


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "flag"), [("RLIMIT_AS", "-v"), ("RLIMIT_DATA", "-d")])
def test_a_shells_limit_is_named(tmp_path, limit, flag):
    (tmp_path / "m.bug").write_text(LONG_LOOP)
    code = f"import resource as r; r.setrlimit(r.{limit}, (15 * 10**8,) * 2); from pybugs.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "run", tmp_path / "m.bug"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "too big to build" in done.stderr and f"ulimit {flag}" in done.stderr

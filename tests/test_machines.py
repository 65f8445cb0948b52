"""Machines with limits, read-only folders, damaged caches, or no file locks."""

import errno
import fcntl
import os
import platform
import subprocess
import sys

import pytest
import zarr

import coexa
from coexa.engine.core import machine
from coexa.engine.core.compute import Compute
from coexa.engine.store import disk
from tests.report.cases import planted

GB = 10**9
VERSION_1 = {
    "membership": "4:memory:/slurm/job/step\n1:cpu,cpuacct:/slurm/job/step",
    "memory/slurm/job/step/memory.limit_in_bytes": 2**63 - 4096,
    "memory/slurm/job/step/memory.usage_in_bytes": GB,
    "memory/slurm/job/memory.limit_in_bytes": 2 * GB,
    "memory/slurm/job/memory.usage_in_bytes": 3 * GB // 2,
    "memory/slurm/job/memory.stat": f"cache 7\ntotal_cache {GB // 2}",
    "cpu,cpuacct/slurm/job/step/cpu.cfs_quota_us": -1,
    "cpu,cpuacct/slurm/job/step/cpu.cfs_period_us": 100_000,
    "cpu,cpuacct/slurm/cpu.cfs_quota_us": 250_000,
    "cpu,cpuacct/slurm/cpu.cfs_period_us": 100_000,
}
VERSION_2_IN_DOCKER = {
    "membership": "0::/a/path/of/the/host",
    "memory.max": 2 * GB,
    "memory.current": 3 * GB // 2,
    "memory.stat": f"anon 7\nfile {GB // 2}",
    "cpu.max": "250000 100000",
}


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """A machine of 64 cores, whose cgroups are the files that are given."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2_IN_DOCKER])
def test_a_cgroups_limits_bound_the_plan(cgroups, files):
    cgroups(files)
    compute = Compute.choose("cpu")
    assert (compute.memory, compute.workers) == (GB, 3)


def test_slurms_limits_count_without_a_cgroup(cgroups, monkeypatch):
    cgroups({"membership": "0::/", "memory.max": "max", "memory.current": 1, "cpu.max": "max 1"})
    assert machine.cores() == 64
    for name, value in {"CPUS_PER_TASK": 4, "CPUS_ON_NODE": 4, "MEM_PER_CPU": 1000}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert machine.cores() == 4
    assert 1 < machine.free_memory() < 4000 << 20


def test_a_users_zarr_defaults_do_not_change_the_store(tmp_path):
    with zarr.config.set({"default_zarr_format": 2, "array.order": "F"}):
        study = coexa.import_study({"a": planted()}, tmp_path / "study")
        assert study.expression("a").to_numpy().tolist() == planted().to_numpy().tolist()
    assert not list(study.path.rglob(".z*"))
    assert len(coexa.network(study.path).edges)


@pytest.mark.parametrize("refusal", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_dead_jobs_lock_expires_and_a_live_ones_does_not(
    tmp_path, monkeypatch, refusal
):
    def flock(*_):
        raise OSError(refusal, "no locks here")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(disk, "_LEASE_SECONDS", 0.6)
    with disk.locked(tmp_path):
        claim = (tmp_path / ".lease").read_text()
        with pytest.raises(coexa.CoexaError, match="being written by"), disk.locked(tmp_path):
            pass
    # As a job on another node leaves it, whose process cannot be looked for.
    (tmp_path / ".lease").write_text(claim.replace(os.uname().nodename, "another-node"))
    with disk.locked(tmp_path):
        assert "another-node" not in (tmp_path / ".lease").read_text()


KERNEL = """
from coexa.kernels.cpu.compiling import kernel

@kernel()
def answer():
    return 42

print(answer(), len(answer.dispatcher.stats.cache_hits))
"""


def run_kernel(folder, **settings):
    (folder / "script.py").write_text(KERNEL)
    command, environment = [sys.executable, folder / "script.py"], os.environ | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_cache_is_rebuilt(tmp_path, suffix):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    run_kernel(tmp_path, **cache)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert [run_kernel(tmp_path, **cache).stdout for _ in range(2)] == ["42 0\n", "42 1\n"]


def test_kernels_run_with_no_writable_folder(tmp_path):
    # Not even root can make a folder where a file is.
    (tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/x")
    done = run_kernel(tmp_path, **nowhere)
    assert done.stdout == "42 0\n" and "NUMBA_CACHE_DIR" in done.stderr


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is told")
@pytest.mark.parametrize(("memory", "is_given_back"), [("1GB", True), ("100GB", False)])
def test_with_little_memory_what_is_freed_is_given_back(memory, is_given_back):
    script = f"""
import numpy as np, psutil
from coexa.engine.core.compute import Compute
Compute.choose("cpu", {memory!r})
np.ones(3_000_000)  # after which glibc would keep arrays of this size
arrays = [np.ones(1_000_000) for _ in range(20)]
held = psutil.Process().memory_info().rss
del arrays[::2]  # which leaves holes, and not a free end of the heap
print(held - psutil.Process().memory_info().rss > 50e6)
"""
    # Dask's clusters leave settings of their own in the environment.
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    finished = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=env
    )
    assert finished.stdout.strip() == str(is_given_back), finished.stderr

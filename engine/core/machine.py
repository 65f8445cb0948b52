"""The cores and the memory that this process may use, within its cgroups' and SLURM's limits."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The files of a cgroup's limit and its usage, and the entry of memory.stat that could be freed.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
)
_has_one_blas_thread: ContextVar[bool] = ContextVar("has_one_blas_thread", default=False)


def cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for folder in _cgroups("cpu"):
        # Version 2 has both numbers in one file.
        words = _words(folder, "cpu.max") or _words(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdecimal():
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(*limits, _slurm("SLURM_CPUS_PER_TASK") or limits[0]))


def free_memory() -> int:
    """In bytes."""
    limits = [int(psutil.virtual_memory().available)]
    for folder in _cgroups("memory"):
        for limit_file, usage_file, files in _MEMORY_FILES:
            words, stat = _words(folder, limit_file, usage_file), _words(folder, "memory.stat")
            if len(words) == 2 and words[0].isdecimal():
                cached = int(stat[stat.index(files) + 1]) if files in stat else 0
                limits.append(int(words[0]) - int(words[1]) + cached)
    # Some clusters enforce these by watching the job, and not through a cgroup.
    per_cpu = _slurm("SLURM_MEM_PER_CPU") * (_slurm("SLURM_CPUS_ON_NODE") or 1)
    if mebibytes := _slurm("SLURM_MEM_PER_NODE") or per_cpu:
        limits.append((mebibytes << 20) - psutil.Process().memory_info().rss)
    return max(min(limits), 1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would compete with the tasks, and round differently on each machine.

    The limit is the whole process's, so only the outermost block sets it.
    """
    from threadpoolctl import threadpool_limits

    with nullcontext() if _has_one_blas_thread.get() else threadpool_limits(1):
        token = _has_one_blas_thread.set(True)
        try:
            yield
        finally:
            _has_one_blas_thread.reset(token)


def _cgroups(controller: str) -> Iterator[Path]:
    """The process's cgroups and those above them, any of which may set the limit.

    In a container the path may be the host's, and only the top folder then exists.
    """
    for line in _words(_MEMBERSHIP.parent, _MEMBERSHIP.name):
        _, controllers, path = [*line.split(":", 2), "", ""][:3]
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / part for part in (own, *own.parents))


def _words(folder: Path, *files: str) -> list[str]:
    """Of those files in turn, or none if one of them cannot be read."""
    with suppress(OSError):
        return [word for file in files for word in (folder / file).read_text().split()]
    return []


def _slurm(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0

"""Where work runs: the device, the memory budget, and the one way to run in parallel."""

import gc
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, Protocol, TypeVar

from coexa.engine.core import messages, progress
from coexa.engine.core.allocator import keep_little_freed_memory
from coexa.engine.core.errors import CoexaError, require_choice, require_whole
from coexa.engine.core.machine import cores, free_memory
from coexa.kernels import devices

DeviceChoice = Literal["auto", "cpu", "gpu"]
Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads only feed a GPU; more of them than this queue for the GIL.
GPU_FEEDERS = 4
AMPLE_MEMORY = 6_000_000_000  # with less, a run saves memory where it could save time
_HALVINGS = 6
_UNLIMITED = 1 << 62
# How many parallel maps the running code is inside.
nesting: ContextVar[int] = ContextVar("nesting", default=0)
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


class Cluster(Protocol):
    """Workers in other processes."""

    def map(
        self, label: str | None, function: Callable[[Item], Result], items: list[Item], at_once: int
    ) -> list[Result]: ...


@dataclass(frozen=True)
class Compute:
    """`memory` is the host's, in bytes, for all tasks together; `workers` is how many run at once.

    Tasks that work on the `device` plan by `on_device`, which heeds the GPU's `device_memory` too.
    With a `cluster`, each of its `processes` has what `remote` says.
    """

    device: devices.Device
    memory: int
    workers: int
    device_asked: DeviceChoice = "auto"
    memory_asked: int | None = None
    scheduler: str | None = None
    cluster: Cluster | None = None
    remote: "Compute | None" = None
    processes: int = 1
    device_memory: int = _UNLIMITED
    gpu_name: str = ""
    no_gpu_reason: str = ""  # why a GPU that is present cannot be used

    @staticmethod
    def choose(
        device: DeviceChoice = "auto",
        memory: int | str | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> "Compute":
        """Check the options that every analysis takes, and fill in their defaults."""
        require_choice("device", device, ("auto", "cpu", "gpu"))
        workers = None if workers is None else require_whole("workers", workers, 1)
        gpu, reason = None, ""
        if device != "cpu":
            try:
                gpu = devices.find_gpu()
            except devices.NoGpuError as error:
                if device == "gpu" and not scheduler:  # whose workers may have what this lacks
                    raise CoexaError(
                        f'there is no GPU to use: {error}. `device="cpu"` gives the same answers'
                    ) from error
                reason = str(error) if devices.has_nvidia_driver() else ""
        asked = None if memory is None else parse_size(memory)
        host = Compute("cpu", asked or free_memory(), workers or cores(), device, asked, scheduler)
        if host.memory < AMPLE_MEMORY:
            keep_little_freed_memory()
        if gpu:
            return replace(host, device="gpu", device_memory=gpu.free_bytes, gpu_name=gpu.name)
        return replace(host, no_gpu_reason=reason)

    @property
    def on_device(self) -> "Compute":
        """The memory and the threads for tasks that work on the device."""
        own = replace(self, remote=self.remote.on_device) if self.remote else self
        if self.device == "cpu":
            return own
        memory, workers = min(self.memory, self.device_memory), min(self.workers, GPU_FEEDERS)
        return replace(own, memory=memory, workers=workers)

    @property
    def on_cpu(self) -> "Compute":
        """The same, without any GPU."""
        remote = self.remote and self.remote.on_cpu
        return replace(self, device="cpu", device_memory=_UNLIMITED, gpu_name="", remote=remote)

    @property
    def uses_gpu(self) -> bool:
        return "gpu" in (self.device, self.for_tasks.device)

    @property
    def for_tasks(self) -> "Compute":
        """What a distributed task has where it runs."""
        return self.remote or self

    def __reduce__(self) -> tuple[Any, ...]:
        """In a task that is sent to a worker, it becomes that worker's."""
        each = self.for_tasks
        build = partial(Compute, device_memory=each.device_memory)
        return build, (each.device, each.memory, each.workers)

    def require_device_memory(self, needed: int) -> None:
        """Work that the GPU has no room for goes to the CPU, as it does after any `GpuError`."""
        if needed > (free := self.for_tasks.device_memory):
            raise devices.GpuError(
                f"has {free / 1e6:,.0f} MB free, and a task needs {needed / 1e6:,.0f} MB"
            )

    def within(self, task_bytes: int) -> "Compute":
        """With no more tasks at once than fit in half of the memory."""
        return replace(self, workers=max(1, min(self.workers, self.memory // 2 // task_bytes)))

    def shrinking(self, job: Callable[["Compute"], Result]) -> Result:
        """Run `job`, and whenever memory runs out, again with half as much to plan for."""
        compute = self
        for _ in range(_HALVINGS):
            each = compute.for_tasks
            try:
                return job(compute)
            except devices.GpuMemoryError:
                each = replace(each, device_memory=each.on_device.memory // 2)
            except MemoryError:
                each = replace(each, memory=each.on_device.memory // 2)
            gc.collect()
            if compute.device == "gpu":
                devices.release_memory()
            compute = replace(compute, remote=each) if compute.cluster else each
            text = f"Out of memory: going on in batches of {each.on_device.memory / 1e9:.3g} GB"
            messages.show(messages.Message(text, is_warning=True))
        if compute.uses_gpu:
            raise devices.GpuMemoryError
        raise CoexaError("memory ran out even in small batches: close other programs")

    def map(
        self,
        label: str | None,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        distributed: bool = False,
        at_once: int | None = None,
    ) -> list[Result]:
        """`function` of each item, on threads, begun and returned in order.

        Args:
            label: For the progress bar, or None for no bar.
            distributed: Run on the cluster, if there is one. Such tasks may change nothing but
                their checkpoints.
            at_once: The most tasks that a process may run at a time, if fewer than its workers.
        """
        _raise_if_stopped()
        work, depth = list(items), nesting.get()
        if distributed and self.cluster:
            return self.cluster.map(label, function, work, at_once or self.for_tasks.workers)

        failed = threading.Event()

        def task(item: Item) -> Any:
            nesting.set(depth + 1)
            try:
                _raise_if_stopped()
                result = None if failed.is_set() else function(item)
            except BaseException:
                failed.set()
                raise
            advance(1)
            return result

        with ExitStack() as stack:
            advance = stack.enter_context(progress.step(None if depth else label, len(work)))
            if len(work) < 2 or depth > 1 or self is ONE_THREAD:
                return [function(item) for item in work]
            # Maps within tasks share one pool, so that even a single task keeps every core busy.
            threads = min(self.workers, at_once or self.workers)
            pool = _pool(threads) if depth else stack.enter_context(ThreadPoolExecutor(threads))
            futures = [pool.submit(copy_context().run, task, item) for item in work]
            try:
                return [future.result() for future in futures]
            finally:
                failed.set()
                wait(futures)  # so that no task is still writing when an error is raised


ONE_THREAD = Compute("cpu", memory=_UNLIMITED, workers=1)


@contextmanager
def stopped_by(stop: threading.Event) -> Iterator[None]:
    """Once `stop` is set, this block's parallel work raises. Ctrl-C reaches no other thread."""
    token = _stop.set(stop)
    try:
        _raise_if_stopped()
        yield
    finally:
        _stop.reset(token)


def _raise_if_stopped() -> None:
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parse_size(size: int | str) -> int:
    """Bytes, from a number of them or from text such as 2GB or 512MiB."""
    from dask.utils import parse_bytes

    try:
        # A bare number typed as text is more likely gigabytes than bytes: refuse it.
        unitless = isinstance(size, str) and not re.search(r"\d.*[A-Za-z]", size)
        parsed = 0 if unitless else parse_bytes(str(size))
    except ValueError:
        parsed = 0
    if parsed <= 0:
        raise CoexaError(f"`memory` is {size!r}; give a size with its unit, such as 2GB or 500MB")
    return parsed

"""Where work runs: the device, the memory budget and the Dask tasks."""

import os
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

import psutil

from coexa.engine import progress
from coexa.engine.errors import CoexaError, require_choice
from coexa.kernels import devices

DeviceChoice = Literal["auto", "cpu", "gpu"]
Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads only feed a GPU; more of them than this queue for the GIL.
_GPU_FEEDERS = 4


@dataclass(frozen=True)
class Compute:
    """`memory` is in bytes, for all tasks together; `workers` is how many run at once."""

    device: devices.Device
    memory: int
    workers: int

    @staticmethod
    def choose(
        device: DeviceChoice = "auto", memory: int | str | None = None, workers: int | None = None
    ) -> "Compute":
        """Check the options that every analysis takes, and fill in their defaults."""
        require_choice("device", device, ("auto", "cpu", "gpu"))
        if workers is not None and workers < 1:
            raise CoexaError(f"workers is {workers}; it must be at least 1")
        gpu = None
        if device != "cpu":
            try:
                gpu = devices.find_gpu()
            except devices.NoGpuError as error:
                if device == "gpu":
                    raise CoexaError(
                        f"--device gpu: {error}. --device cpu gives the same answers"
                    ) from error
        budget = psutil.virtual_memory().available if memory is None else parse_size(memory)
        if gpu:
            return Compute(
                "gpu", min(budget, gpu.free_bytes), workers or min(cores(), _GPU_FEEDERS)
            )
        return Compute("cpu", budget, workers or cores())

    def map(
        self, label: str, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """`function` of each item as a Dask task, begun and returned in the items' order."""
        import dask.threaded

        work = list(items)
        failed = threading.Event()

        def task(item: Item) -> Result | None:
            if failed.is_set():
                return None
            result = function(item)
            advance(1)
            return result

        # Dask begins the independent tasks of a graph in falling order of their keys.
        graph = {
            f"task-{len(work) - at:09}": (partial(task, item),) for at, item in enumerate(work)
        }
        # Leaving the pool waits for running tasks, so that none writes after an error is raised.
        with progress.step(label, len(work)) as advance, ThreadPoolExecutor(self.workers) as pool:
            try:
                return list(dask.threaded.get(graph, list(graph), pool=pool))
            except BaseException:
                failed.set()
                raise


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parse_size(size: int | str) -> int:
    """Bytes, from a number of them or from text such as 2GB or 512MiB."""
    from dask.utils import parse_bytes

    try:
        # A bare number typed as text is more likely gigabytes than bytes: refuse it.
        unitless = isinstance(size, str) and not re.search(r"\d.*[A-Za-z]", size)
        parsed = 0 if unitless else parse_bytes(size)
    except ValueError:
        parsed = 0
    if parsed <= 0:
        raise CoexaError(f"memory is {size!r}; give a size with its unit, such as 2GB or 500MB")
    return parsed

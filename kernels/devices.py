"""Finding the hardware, and the kernels that suit it."""

import ctypes
import importlib.util
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Device = Literal["cpu", "gpu"]


class NoGpuError(RuntimeError):
    """No usable GPU. The message says what is missing and how to mend it."""


@dataclass(frozen=True)
class Gpu:
    name: str
    free_bytes: int
    total_bytes: int


def has_nvidia_driver() -> bool:
    # /dev/dxg is how WSL passes a GPU through.
    return any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/dxg"))


def visible_gpus() -> list[str]:
    """What to set CUDA_VISIBLE_DEVICES to, for each GPU that this process may use."""
    import cupy

    count, listed = cupy.cuda.runtime.getDeviceCount(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def wake_gpu() -> None:
    """Have the driver start up, which takes up to a second, while Python imports libraries."""

    def wake() -> None:
        with suppress(OSError):  # `find_gpu` reports what is wrong
            driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
            if not driver.cuInit(0) and not driver.cuDeviceGet(ctypes.byref(device), 0):
                driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)

    if has_nvidia_driver() and importlib.util.find_spec("cupy"):
        threading.Thread(target=wake).start()


def find_gpu() -> Gpu:
    """The GPU that CuPy would use."""
    if importlib.util.find_spec("cupy") is None:
        driver = "" if has_nvidia_driver() else "no NVIDIA driver was found, and "
        raise NoGpuError(
            f"{driver}CuPy is not installed. With an NVIDIA GPU and its driver (`nvidia-smi` must "
            'work; in Docker add `--gpus all`), run `pip install ".[cuda13]"` in the coexa folder, '
            'or `pip install ".[cuda12]"` if the driver is older than 580'
        )
    try:
        import cupy

        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        free, total = cupy.cuda.runtime.memGetInfo()
    except (ImportError, RuntimeError) as error:
        raise NoGpuError(
            f"CuPy cannot reach a GPU ({str(error).strip().splitlines()[0]}). Install or update "
            "the NVIDIA driver until `nvidia-smi` works (the cuda13 extra needs 580 or later, "
            "cuda12 needs 525), check CUDA_VISIBLE_DEVICES, and in Docker add `--gpus all`"
        ) from error
    reusable = cupy.get_default_memory_pool().free_bytes()
    return Gpu(properties["name"].decode(), free + reusable, total)

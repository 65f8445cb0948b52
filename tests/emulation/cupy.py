"""A stand-in for the part of CuPy that the launchers use. It runs their .cu source on the CPU."""

import ctypes
import re
import subprocess
import tempfile
import threading
from contextlib import AbstractContextManager
from functools import wraps
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_HEADER = Path(__file__).with_name("cuda_on_cpu.hpp")
_one_launch_at_a_time = threading.Lock()


class ndarray(np.ndarray):
    """An array "on the device". Kernels refuse any other, as a GPU would."""

    def get(self):
        return np.array(self)

    def set(self, values):
        assert values.shape == self.shape and values.dtype == self.dtype
        self[...] = values


def asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return values.astype(dtype or values.dtype, copy=False)
    return np.array(values, dtype).view(ndarray)


def empty(shape, dtype=float):
    """Poisoned, so that a read of unwritten memory shows."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 0xFF
    return array.view(ndarray)


def asnumpy(values):
    return np.array(values)


def __getattr__(name):
    found = getattr(np, name)
    if isinstance(found, type) or not callable(found):
        return found

    @wraps(found)
    def on_device(*arguments, **options):
        result = found(*arguments, **options)
        return result.view(ndarray) if isinstance(result, np.ndarray) else result

    return on_device


class _Stream(AbstractContextManager):
    def __init__(self, non_blocking=False):
        pass

    def __exit__(self, *_):
        pass

    def synchronize(self):
        pass


cuda = SimpleNamespace(
    Stream=_Stream,
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"emulated GPU", "multiProcessorCount": 2},
        memGetInfo=lambda: (1 << 33, 1 << 33),
    ),
)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


class RawModule:
    def __init__(self, code, options=()):
        entries = "".join(
            f'extern "C" bool launch_{name}(unsigned* shape, void** arguments, int* sizes) '
            f"{{ return emulation::launch({name}, shape, arguments, sizes); }}\n"
            for name in re.findall(r'extern "C" __global__[^{;]*?void\s+(\w+)\(', code)
        )
        command = ["g++", "-std=c++20", "-O1", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"]
        command += ["-shared", "-fPIC", "-fno-gnu-unique", "-include", _HEADER]
        command += [option for option in options if option.startswith("-D")]
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "kernels.so"
            command += ["-x", "c++", "-", "-o", library]
            subprocess.run(command, input=code + entries, text=True, check=True)
            self._library = ctypes.CDLL(str(library))

    def get_function(self, name):
        entry = getattr(self._library, f"launch_{name}")
        entry.restype = ctypes.c_bool

        def launch(grid, block, arguments):
            cells = [_as_cell(argument) for argument in arguments]
            pointers = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
            sizes = (ctypes.c_int * (len(cells) + 1))(*(cell.nbytes for cell in cells), 0)
            shape = (ctypes.c_uint * 4)(*(*grid, 1, 1)[:3], block[0])
            assert all(shape) and max(shape[1:3]) < 1 << 16, "not a grid that CUDA accepts"
            with _one_launch_at_a_time:
                assert entry(shape, pointers, sizes), f"these are not the arguments of {name}"

        return launch


def _as_cell(argument):
    if isinstance(argument, np.ndarray):
        assert isinstance(argument, ndarray), "a host array was passed to a kernel"
        assert argument.flags.c_contiguous, "a strided array was passed to a kernel"
        return np.array(argument.ctypes.data)
    return np.array(argument)

"""Compiling and launching the .cu files beside this one."""

import itertools
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

DeviceArray = Any
_compiling = threading.Lock()


class Program(NamedTuple):
    """Some .cu files, compiled as one in this order, and their macros, such as ("WIDTH=16",)."""

    files: tuple[str, ...]
    macros: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return "".join(Path(__file__).with_name(file).read_text("utf-8") for file in self.files)

    @property
    def options(self) -> tuple[str, ...]:
        return ("-std=c++17", *(f"-D{macro}" for macro in self.macros))

    def launch(self, kernel: str, grid: tuple[int, ...], threads: int, *arguments: object) -> None:
        """A Python int is passed as `int` and a Python float as `float`; use NumPy's for others."""
        if all(grid):
            with _compiling:
                function = _function(self, kernel)
            function(grid, (threads,), tuple(map(_narrowed, arguments)))


@cache
def _module(program: Program) -> Any:
    return cupy.RawModule(code=program.source, options=program.options)


@cache
def _function(program: Program, kernel: str) -> Callable[..., None]:
    function: Callable[..., None] = _module(program).get_function(kernel)
    return function


def _narrowed(argument: object) -> object:
    if type(argument) is int or type(argument) is bool:
        return np.int32(argument)
    return np.float32(argument) if type(argument) is float else argument


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


@cache
def multiprocessors() -> int:
    runtime = cupy.cuda.runtime
    return int(runtime.getDeviceProperties(runtime.getDevice())["multiProcessorCount"])


def next_stream() -> Any:
    """One of a few lasting streams: CuPy reuses memory only within a stream."""
    return next(_streams())


@cache
def _streams() -> Iterator[Any]:
    return itertools.cycle([cupy.cuda.Stream(non_blocking=True) for _ in range(4)])
